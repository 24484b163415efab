"""Where a workspace is being served. The server holds a lock on the file, so one left by a crash is void."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graphingest.storage.locks import is_held, shared_lock

_FILE = "server.url"


@contextmanager
def announced(workspace: Path, url: str) -> Iterator[None]:
    """Let other processes find the address meanwhile."""
    (path := workspace / _FILE).write_text(url, encoding="utf-8")
    try:
        with shared_lock(path):
            yield
    finally:
        path.unlink(missing_ok=True)


def server_address(workspace: Path) -> str | None:
    """The URL of the running server, if there is one."""
    with suppress(FileNotFoundError):
        if is_held(path := workspace / _FILE):
            return path.read_text(encoding="utf-8")
    return None
