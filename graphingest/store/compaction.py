"""Merges a generation's files, and remembers that it has."""

from pathlib import Path

from graphingest.store.generations import Draft

_MARK = "COMPACTED"  # A checkpoint takes only RocksDB's own files, so the next generation lacks this.


def compact(draft: Draft) -> None:
    """Merge the files, for faster queries."""
    draft.store.optimize()
    (draft.folder / _MARK).touch()


def is_compact(generation: Path) -> bool:
    """Whether nothing has been written since the last merge."""
    return (generation / _MARK).exists()
