"""Where a workspace is being served. The server holds a lock on the file, so one left by a crash is void."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graphingest.storage.locks import is_held, shared_lock
from graphingest.storage.places import durable_file

_FILE = "server.url"
_TOKEN_FILE = "server.token"


@contextmanager
def announced(workspace: Path, url: str, token: str | None) -> Iterator[None]:
    """Let other processes find the address meanwhile, and the owner's the start-up token."""
    (workspace / _TOKEN_FILE).unlink(missing_ok=True)  # A crash may have left one.
    if token:
        with durable_file(workspace / _TOKEN_FILE, private=True) as file:
            file.write(token.encode())
    (path := workspace / _FILE).write_text(url, encoding="utf-8")
    try:
        with shared_lock(path):
            yield
    finally:
        path.unlink(missing_ok=True)
        (workspace / _TOKEN_FILE).unlink(missing_ok=True)


def startup_token(workspace: Path) -> str | None:
    """The token of the running server, if it has one."""
    with suppress(FileNotFoundError):
        if server_address(workspace):
            return (workspace / _TOKEN_FILE).read_text(encoding="utf-8")
    return None


def server_address(workspace: Path) -> str | None:
    """The URL of the running server, if there is one."""
    with suppress(FileNotFoundError):
        if is_held(path := workspace / _FILE):
            return path.read_text(encoding="utf-8")
    return None
