"""Local copies of a bucket's files, which DuckDB reads in their stead."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from graphingest.storage.locks import exclusive_lock
from graphingest.storage.places import Copy, Folder
from graphingest.storage.readers import without_readers


@dataclass(frozen=True)
class Cache:
    """It may pass its limit while it is in use. The writer holds a shared lock on `root`."""

    root: Path
    limit_bytes: int

    @property
    def files(self) -> Folder:
        """The copies, under their keys."""
        return Folder(self.root / "files", "cache")

    @property
    def _grown(self) -> Path:
        return self.root / "grown"

    @property
    def has_grown(self) -> bool:
        """Whether it may be over its limit."""
        return self._grown.exists()

    def mark_grown(self) -> None:
        """Ask for a trim. This also makes the folders, which the user may have deleted."""
        self.files.path.mkdir(parents=True, exist_ok=True)
        self._grown.touch()

    def find(self, key: str, size: int) -> Path | None:
        """A file's copy, which now counts as recently used."""
        path = self.files.path / key
        try:
            if path.stat().st_size != size:
                return None
        except FileNotFoundError:
            return None
        with suppress(PermissionError):
            os.utime(path)
        return path

    def new_path(self, key: str) -> Path:
        """Where to put a file's copy."""
        self.mark_grown()
        path = self.files.path / key
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def trim(self, data_root: Path) -> None:
        """Delete the least recently used files down to the limit, unless the data store is in use."""
        with exclusive_lock(self.root) as no_writer, without_readers(data_root) as no_reader:
            if not (no_writer and no_reader):
                return
            room = self.limit_bytes
            for copy in sorted(self.files.copies(), key=self._last_use, reverse=True):
                # What a killed reader has left half fetched is of no use.
                if copy.key.endswith(".partial") or copy.size > room:
                    self.files.remove(copy.key)
                else:
                    room -= copy.size
            self._grown.unlink(missing_ok=True)

    def _last_use(self, copy: Copy) -> int:
        return (self.files.path / copy.key).stat().st_mtime_ns
