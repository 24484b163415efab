"""Accounts and tokens. Their hashes are in a file of their own, so that changing one waits for no writer."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from graphingest.errors import WorkspaceError
from graphingest.records.database import from_json, to_json
from graphingest.storage.places import durable_file

ACCOUNTS_FILE = "access.json"
Role = Literal["reader", "admin"]


@dataclass(frozen=True)
class Credential:
    """An account or a token, without its secret."""

    name: str
    kind: Literal["account", "token"]
    role: Role
    created: datetime


@dataclass(frozen=True)
class HashedCredential:
    """A credential with the hash of its password or token."""

    credential: Credential
    hash: str


Credentials = dict[str, HashedCredential]


class CredentialFile:
    """Only its owner can read it."""

    def __init__(self, workspace: Path) -> None:
        self._path = workspace / ACCOUNTS_FILE
        self._read: tuple[bytes, Credentials] = b"{}", {}

    def read(self) -> Credentials:
        """All by name, as they are now."""
        try:
            document = self._path.read_bytes()
            if (read := self._read)[0] != document:
                read = self._read = document, from_json(Credentials, document.decode())
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except ValueError:
            raise WorkspaceError(
                f"{self._path} is damaged.", "Delete it, and add the accounts and tokens again."
            ) from None
        return read[1]

    @contextmanager
    def editing(self) -> Iterator[Credentials]:
        """A copy to change, which then replaces the file."""
        with open(self._path.with_suffix(".lock"), "wb", opener=_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield (credentials := dict(self.read()))
            with durable_file(self._path, private=True) as file:
                file.write(to_json(credentials, Credentials).encode())


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
