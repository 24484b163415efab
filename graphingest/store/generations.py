"""Generations of the Oxigraph store. Each is a folder that never changes once it is recorded."""

import secrets
import shutil
import threading
from collections.abc import Callable
from pathlib import Path

from pyoxigraph import Store

from graphingest.storage.locks import exclusive_lock


def is_readable(folder: Path) -> bool:
    """Whether a generation is there and opens."""
    try:
        Store.read_only(str(folder))
    except (OSError, RuntimeError):
        return False
    return True


class Draft:
    """A generation being written. It can be closed for a while, to let another process write to it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._store: Store | None = None
        self._opening = threading.Lock()

    @property
    def store(self) -> Store:
        """The open store. Callers keep no reference to it, since it closes with the last one."""
        with self._opening:
            if self._store is None:
                self._store = Store(self.folder)
            return self._store

    def close(self) -> None:
        """Let go of the store."""
        self._store = None


def write_generation(root: Path, previous: str | None, change: Callable[[Draft], None]) -> str:
    """Make a generation from a checkpoint of the previous one, or from nothing, and give its name."""
    draft = Draft(root / f"generation-{secrets.token_hex(6)}")
    if previous:
        Store.read_only(str(root / previous)).backup(draft.folder)  # Hard links, so size does not matter.
    else:
        draft.folder.mkdir()
    try:
        change(draft)
        draft.store.flush()
    finally:
        draft.close()
    return draft.folder.name


def remove_generations(root: Path, keep: tuple[str, ...]) -> None:
    """Delete the generations that no query is reading, unless their names begin with one of `keep`."""
    for folder in root.glob("generation-*"):
        if not folder.name.startswith(keep):
            with exclusive_lock(folder) as held:
                if held:
                    # RocksDB opens nothing without this file, so a half-deleted folder is never read.
                    (folder / "CURRENT").unlink(missing_ok=True)
                    shutil.rmtree(folder)
