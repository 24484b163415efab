"""Generations of the Oxigraph store. Each is a folder that never changes once it is recorded."""

import secrets
import shutil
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


def write_generation(root: Path, previous: str | None, change: Callable[[Store], None]) -> str:
    """Make a generation from a checkpoint of the previous one, or from nothing, and give its name."""
    folder = root / f"generation-{secrets.token_hex(6)}"
    if previous:
        Store.read_only(str(root / previous)).backup(folder)  # Hard links, so size does not matter.
    store = Store(folder)
    change(store)
    store.flush()
    return folder.name  # The store closes here, with its last reference.


def remove_generations(root: Path, keep: str | None) -> None:
    """Delete every other generation that no query is reading."""
    for folder in root.glob("generation-*"):
        if folder.name != keep:
            with exclusive_lock(folder) as held:
                if held:
                    # RocksDB opens nothing without this file, so a half-deleted folder is never read.
                    (folder / "CURRENT").unlink(missing_ok=True)
                    shutil.rmtree(folder)
