"""Generations of the Oxigraph store. Each is a folder that never changes once it is recorded."""

import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from pyoxigraph import Store

from graphingest.index.checksums import copy_generation, open_generation, seal_generation
from graphingest.records.database import from_json, to_json
from graphingest.storage.locks import exclusive_lock, shared_lock

_WEAR = "wear.json"


def is_readable(folder: Path) -> bool:
    """Whether a generation is there and opens."""
    try:
        open_generation(folder)
    except (OSError, RuntimeError):
        return False
    return True


class GenerationDraft:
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


def write_generation(root: Path, previous: str | None, change: Callable[[GenerationDraft], None]) -> str:
    """Make a generation from a checkpoint of the previous one, or from nothing, and give its name."""
    draft = GenerationDraft(_new_folder(root))
    draft.folder.mkdir()
    if previous:
        copy_generation(root / previous, draft.folder)
    try:
        change(draft)
        draft.store.flush()
    finally:
        draft.close()
    seal_generation(draft.folder, root / previous if previous else None)
    return draft.folder.name


@contextmanager
def drafting_folder(root: Path) -> Iterator[Path]:
    """A locked folder in which a query makes a store beside the writer. After a kill, it is collected."""
    while True:
        with TemporaryDirectory(prefix="generation-draft-", dir=root) as name, ExitStack() as lock:
            with suppress(FileNotFoundError):
                lock.enter_context(shared_lock(Path(name)))
            if Path(name).is_dir():  # Until it was locked, the collector could take it for a leftover.
                yield Path(name)
                return


def _new_folder(root: Path) -> Path:
    return root / f"generation-{secrets.token_hex(6)}"


def unwanted_generations(root: Path, keep: tuple[str, ...]) -> list[Path]:
    """The generations whose names begin with none of `keep`."""
    return [folder for folder in root.glob("generation-*") if not folder.name.startswith(keep)]


def remove_generations(root: Path, keep: tuple[str, ...]) -> None:
    """Delete the unwanted generations that no query is reading."""
    for folder in unwanted_generations(root, keep):
        remove_generation(folder)


def remove_generation(folder: Path) -> None:
    """Delete a generation, unless a query is reading it."""
    with suppress(FileNotFoundError), exclusive_lock(folder) as held:  # A query may remove its own draft.
        if held:
            # A past run's store has a fixed name, under which a kill must not leave half a store.
            shutil.rmtree(folder.rename(_new_folder(folder.parent)))


@dataclass(frozen=True)
class CompactionState:
    """Whether a generation's files are `merged`, and how many triples it has lost since it was empty.

    The strings of those triples stay on disk until it is loaded afresh.
    """

    removed: int = 0
    merged: bool = False

    @classmethod
    def of(cls, folder: Path) -> "CompactionState":
        """What is noted in a generation."""
        try:
            return from_json(cls, (folder / _WEAR).read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return cls()

    def note(self, draft: GenerationDraft) -> None:
        """Leave this in a generation that is being written."""
        (draft.folder / _WEAR).write_text(to_json(self), encoding="utf-8")

    def stale_share(self, triples: int) -> float:
        """The share of all triples ever loaded that have gone, if it is enough to pay for a fresh load."""
        return self.removed / (self.removed + triples) if 2 * self.removed > triples else 0
