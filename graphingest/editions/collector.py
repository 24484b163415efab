"""The one place that deletes: whatever in this workspace nothing reaches any more."""

import shutil
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from graphingest.editions.run_folder import MANIFEST, describe_again
from graphingest.errors import StorageError, UsageError
from graphingest.index.catch_up import wanted_generations
from graphingest.index.generations import remove_generations, unwanted_generations
from graphingest.progress import Progress
from graphingest.records.editions import delete_edition, unused_editions
from graphingest.records.files import Sweep, date_sweeps, finish_sweeps, pending_sweeps
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.runs import mark_interrupted, run_of_folder
from graphingest.storage.locks import exclusive_lock
from graphingest.storage.readers import current_epoch, oldest_reader, outlast_readers

_POLL_SECONDS = 0.05


@contextmanager
def exclusive_work(folder: WorkspaceFolder, progress: Progress, *, create: bool = False) -> Iterator[None]:
    """Be the only writer. Leftovers go before the work, in case its forerunner was killed, and after it."""
    with folder.writing(progress, create=create):
        collect(folder)
        try:
            yield
        finally:
            collect(folder)


def collect(folder: WorkspaceFolder, patience: float = 0) -> bool:
    """Delete leftovers, waiting up to so many seconds for their readers. Only the writer may call this.

    What cannot be deleted now waits for the next time. Gives whether nothing does.
    """
    deadline = time.monotonic() + patience
    with suppress(OSError, StorageError, UsageError, sqlite3.OperationalError, sa.exc.OperationalError):
        # Files go before records are written, since on a full disk that is what makes room.
        for leftover in folder.scratch.iterdir():
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        is_clear = _clear_index(folder)
        with folder.transaction() as connection:
            sweeps = pending_sweeps(connection)
        is_swept = not sweeps or _sweep(folder, sweeps, patience)
        while not is_clear and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            is_clear = _clear_index(folder)
        return is_swept and is_clear
    return False


def _clear_index(folder: WorkspaceFolder) -> bool:
    """Delete unwanted generations, and the editions that only they had. Gives whether none is left."""
    with exclusive_lock(folder.store) as held:
        if not held:  # The index is catching up, and its draft is not yet recorded.
            return False
        with folder.transaction() as connection:
            wanted, unused = wanted_generations(connection, folder.store), unused_editions(connection)
        remove_generations(folder.store, wanted)
        for each in unused:
            with folder.transaction(write=True) as connection:
                delete_edition(connection, each)
        if unused:  # Their text indexes go with them.
            with folder.transaction() as connection:
                wanted = wanted_generations(connection, folder.store)
            remove_generations(folder.store, wanted)
        return not unwanted_generations(folder.store, wanted)


def _sweep(folder: WorkspaceFolder, sweeps: Sequence[Sweep], patience: float) -> bool:
    outdated = {each.folder for each in sweeps if each.outdated and f"{each.folder}/{MANIFEST}" in each.keep}
    with suppress(OSError, StorageError):  # Without room for them, they wait until the sweep has made some.
        describe_again(folder, map(run_of_folder, outdated))
        outdated = set()
    root, epoch = folder.data.root, None
    if not outlast_readers(root, patience) and (oldest := oldest_reader(root)) is not None:
        due = [each for each in sweeps if each.epoch is not None and each.epoch <= oldest]
        epoch = current_epoch(root)
    else:
        due = list(sweeps)
    for each in due:
        folder.data.sweep(each.folder, each.keep)
    with folder.transaction(write=True) as connection:
        mark_interrupted(connection)
        finish_sweeps(connection, (each.folder for each in due if each.folder not in outdated))
        if epoch:
            date_sweeps(connection, epoch)
    return len(due) == len(sweeps) and not outdated
