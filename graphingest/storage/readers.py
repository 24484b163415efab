"""Keeps files from being deleted under a reader, without letting a stream of readers put that off for ever.

A reader holds a shared lock on the newest epoch, which is an empty folder, before it looks at the records.
The collector begins a new epoch after a commit. Once the earlier ones have no holder, nobody can know of the
files that the commit released. Epoch 0 is the data store's own folder, so reading needs no write access.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from graphingest.storage.locks import exclusive_lock, shared_lock

_EPOCHS = "readers"
_POLL_SECONDS = 0.02


@contextmanager
def pinned(root: Path) -> Iterator[None]:
    """Keep the files that the records name from now on in the data store at `root`."""
    while True:
        with ExitStack() as stack:
            epoch = current_epoch(root)
            try:
                stack.enter_context(shared_lock(_folder(root, epoch)))
            except FileNotFoundError:
                if not epoch:
                    raise
            if _folder(root, epoch).is_dir():  # Otherwise it has ended since it was listed.
                yield
                return


def current_epoch(root: Path) -> int:
    """The epoch that new readers join."""
    return _epochs(root)[-1]


def oldest_reader(root: Path) -> int | None:
    """The epoch of the earliest reader, if there is any. Only the writer may call this."""
    epochs = _epochs(root)
    for epoch in epochs:
        with exclusive_lock(_folder(root, epoch)) as is_idle:
            if not is_idle:
                return epoch
            if epoch not in (0, epochs[-1]):
                _folder(root, epoch).rmdir()
    return None


def outlast_readers(root: Path, patience: float) -> bool:
    """Wait up to so many seconds for the present readers to end. Only the writer may call this.

    Gives whether they have. If not, a new epoch has begun that tells later readers from them.
    """
    if oldest_reader(root) is None:
        return True
    epoch, deadline = current_epoch(root) + 1, time.monotonic() + patience
    _folder(root, epoch).mkdir(parents=True)
    while (oldest := oldest_reader(root)) is not None and oldest < epoch:
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


@contextmanager
def without_readers(root: Path) -> Iterator[bool]:
    """Try to keep all readers out, without waiting. Gives whether that succeeded. Writer only."""
    with ExitStack() as stack:
        yield all(stack.enter_context(exclusive_lock(_folder(root, each))) for each in _epochs(root))


def _epochs(root: Path) -> list[int]:
    with suppress(FileNotFoundError):
        return sorted([0, *(int(each.name) for each in (root / _EPOCHS).iterdir() if each.name.isdecimal())])
    return [0]


def _folder(root: Path, epoch: int) -> Path:
    return root / _EPOCHS / str(epoch) if epoch else root
