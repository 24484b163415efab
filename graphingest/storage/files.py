"""The data store's files, which have relative keys and are never changed or renamed."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from graphingest.errors import WorkspaceError


@dataclass(frozen=True)
class StoredFile:
    """A finished file in the data store."""

    key: str
    size: int
    sha256: str


@dataclass(frozen=True)
class DataStore:
    """A folder of immutable files. A durable one forces each file to disk before it is recorded.

    A temporary one can also read the files of the data store that it stands `beside`.
    """

    root: Path
    durable: bool = True
    beside: Path | None = None

    def new_path(self, key: str) -> Path:
        """Where to write the file with this key. Call `seal` when it is whole."""
        path = self.root / key
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def seal(self, key: str) -> StoredFile:
        """Describe a file that has been written."""
        with (self.root / key).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            if self.durable:
                os.fsync(file.fileno())
            return StoredFile(key, file.tell(), digest)

    def write_text(self, key: str, text: str) -> StoredFile:
        """Write and seal a small file."""
        self.new_path(key).write_text(text, encoding="utf-8")
        return self.seal(key)

    def path(self, file: StoredFile) -> Path:
        """Where to read a recorded file."""
        path = self.root / file.key
        path = self.beside / file.key if self.beside and not path.exists() else path
        if not path.is_file() or path.stat().st_size != file.size:
            raise _damaged(path)
        return path

    def verify(self, file: StoredFile) -> None:
        """Raise unless a recorded file still has its checksum."""
        with (path := self.path(file)).open("rb") as content:
            if hashlib.file_digest(content, "sha256").hexdigest() != file.sha256:
                raise _damaged(path)

    def sweep(self, folder: str, keep: Collection[str]) -> None:
        """Delete the files under a folder whose keys are not kept, then the folders left empty."""
        for parent, _, names in os.walk(self.root / folder, topdown=False):
            for name in names:
                if (path := Path(parent, name)).relative_to(self.root).as_posix() not in keep:
                    path.unlink()
            if not any(Path(parent).iterdir()):
                Path(parent).rmdir()


def _damaged(path: Path) -> WorkspaceError:
    return WorkspaceError(
        f"The data file {path} is missing or damaged.",
        "Restore it from a backup, or remove the dataset and ingest it again.",
    )


def plain_names(names: Iterable[str]) -> list[str]:
    """Names close to those given that DuckDB and file systems, which may ignore case, cannot confuse."""
    chosen: dict[str, str] = {}
    for name in names:
        candidate = stem = re.sub(r"\W", "_", name)[:50] or "_"
        number = 1
        while candidate.casefold() in chosen:
            number += 1
            candidate = f"{stem}_{number}"
        chosen[candidate.casefold()] = candidate
    return list(chosen.values())
