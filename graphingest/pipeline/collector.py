"""The one place that deletes: whatever in this workspace nothing reaches any more."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from graphingest.progress import Progress
from graphingest.records.editions import current_generation
from graphingest.records.files import files_to_keep, finish_sweeps
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.graphmarts import current_blends
from graphingest.records.runs import mark_interrupted
from graphingest.storage.locks import exclusive_lock
from graphingest.store.generations import remove_generations


@contextmanager
def exclusive_work(folder: WorkspaceFolder, progress: Progress, *, create: bool = False) -> Iterator[None]:
    """Be the only writer. Leftovers go before the work, in case its forerunner was killed, and after it."""
    with folder.writing(progress, create=create):
        collect(folder)
        try:
            yield
        finally:
            collect(folder)


def collect(folder: WorkspaceFolder) -> None:
    """Delete leftovers. Only the writer may call this. What cannot be deleted now waits for the next time."""
    # Files go before records are written, since on a full disk that is what makes room.
    with suppress(OSError, sqlite3.OperationalError, sa.exc.OperationalError):
        with folder.transaction() as connection:
            generation, keep = current_generation(connection).name, files_to_keep(connection)
            blends = [f"generation-of-blend-{each}" for each in current_blends(connection)]
        for leftover in folder.scratch.iterdir():
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        remove_generations(folder.store, (*filter(None, [generation]), *blends))
        with exclusive_lock(folder.data.root) as no_export_is_reading:
            for subfolder, keys in keep.items() if no_export_is_reading else ():
                folder.data.sweep(subfolder, keys)
        if keep:
            with folder.transaction(write=True) as connection:
                mark_interrupted(connection)
                if no_export_is_reading:
                    finish_sweeps(connection)
