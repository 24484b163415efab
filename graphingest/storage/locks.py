"""Shared and exclusive file locks. The system releases them when their process dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def shared_lock(folder: Path) -> Iterator[None]:
    """Hold a folder against `exclusive_lock`, waiting while that is held."""
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield


@contextmanager
def exclusive_lock(folder: Path) -> Iterator[bool]:
    """Try to be the folder's only holder, without waiting. Gives whether that succeeded."""
    with _opened(folder) as descriptor:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            held = False
        else:
            held = True
        yield held


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    # Locking the folder itself needs no write access and no free space.
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
