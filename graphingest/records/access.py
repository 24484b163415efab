"""Accounts, tokens, groups and grants. With a file of their own, a change waits for no writer."""

import fcntl
import json
import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from graphingest.errors import WorkspaceError
from graphingest.options.access import GrantRole, Role
from graphingest.records.database import from_json, to_json
from graphingest.storage.places import durable_file

ACCOUNTS_FILE = "accounts.json"
# Version 0.1.0 would call a newer file of its own name damaged, and advise deleting it.
_FORMAT_1_FILE = "access.json"
ACCOUNTS_FILES = (ACCOUNTS_FILE, _FORMAT_1_FILE)
PUBLIC = "public"  # In place of a name: everybody, also without signing in.
_VERSION = 2


@dataclass(frozen=True)
class Credential:
    """An account or a token, without its secret."""

    name: str
    kind: Literal["account", "token"]
    role: Role
    created: datetime
    expires: datetime | None = None

    @property
    def has_expired(self) -> bool:
        """Whether its time is over."""
        return self.expires is not None and self.expires <= datetime.now(UTC)


@dataclass(frozen=True)
class HashedCredential:
    """A credential with the hash of its password or token."""

    credential: Credential
    hash: str


@dataclass(frozen=True)
class Group:
    """Its `members` have its grants, and at least its role.

    So do the identity provider's users whose groups include its `claim` or, without one, its name.
    """

    name: str
    role: Role = "member"
    members: tuple[str, ...] = ()
    claim: str = ""


@dataclass(frozen=True)
class Provider:
    """An OpenID Connect provider, and this server as its client. See `ProviderOptions`."""

    issuer: str
    client_id: str
    groups_claim: str = "groups"
    scopes: tuple[str, ...] = ()
    audience: str | None = None
    any_client: bool = False

    @property
    def host(self) -> str:
        """Where people sign in."""
        return urlsplit(self.issuer).netloc


@dataclass(frozen=True)
class Grant:
    """What an account, a token, a group or the public may do with a dataset or a graphmart."""

    name: str
    target: str
    role: GrantRole


@dataclass(frozen=True)
class TargetGrants:
    """The roles by name. With the target's `identity`, they do not pass to another that takes its name."""

    identity: str
    roles: dict[str, GrantRole]


@dataclass
class AccessList:
    """All of the file. `grants` go by target. Accounts, tokens and groups share their names."""

    version: int
    credentials: dict[str, HashedCredential] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    grants: dict[str, TargetGrants] = field(default_factory=dict)
    provider: Provider | None = None

    @cached_property
    def tokens(self) -> dict[str, HashedCredential]:
        """The tokens by their hashes."""
        return {each.hash: each for each in self.credentials.values() if each.credential.kind == "token"}

    @cached_property
    def _groups_by_member(self) -> dict[str, list[Group]]:
        found: dict[str, list[Group]] = {}
        for group in self.groups.values():
            for name in group.members:
                found.setdefault(name, []).append(group)
        return found

    @cached_property
    def _grants_by_name(self) -> dict[str, list[Grant]]:
        found: dict[str, list[Grant]] = {}
        for target, grants in self.grants.items():
            for name, role in grants.roles.items():
                found.setdefault(name, []).append(Grant(name, target, role))
        return found

    def groups_of(self, name: str) -> list[Group]:
        """The groups that an account or a token is in."""
        return self._groups_by_member.get(name, [])

    def groups_claimed(self, claims: Iterable[str]) -> list[Group]:
        """The groups that a user of the identity provider is in."""
        claimed = set(claims)
        return [each for each in self.groups.values() if (each.claim or each.name) in claimed]

    def grants_to(self, names: Iterable[str]) -> list[Grant]:
        """The grants that name one of these, also on targets that have gone."""
        return [each for name in names for each in self._grants_by_name.get(name, ())]


_EMPTY = AccessList(_VERSION)


class AccessFile:
    """Only its owner can read it."""

    def __init__(self, workspace: Path) -> None:
        self._path, self._former = workspace / ACCOUNTS_FILE, workspace / _FORMAT_1_FILE
        self._read: tuple[object, AccessList] = None, _EMPTY

    def read(self) -> AccessList:
        """The list as it is now. It is the same object until the file changes, and must not be changed."""
        for path in (self._path, self._former, self._path):  # The first change may come in between.
            with suppress(FileNotFoundError, NotADirectoryError):
                if (read := self._read)[0] != _stamp(path.stat()):
                    with path.open("rb") as file:
                        read = _stamp(os.fstat(file.fileno())), self._parsed(path, file.read())
                        # Each change is a new file. While this one is open, no other can have its inode.
                        weakref.finalize(read[1], os.close, os.dup(file.fileno()))
                    self._read = read
                return read[1]
        return _EMPTY

    def _parsed(self, path: Path, document: bytes) -> AccessList:
        try:
            if json.loads(document).get("version") == _VERSION:
                return from_json(AccessList, document.decode())
            # Format 1 has only the credentials.
            return AccessList(_VERSION, from_json(dict[str, HashedCredential], document.decode()))
        except (ValueError, AttributeError):
            raise WorkspaceError(
                f"{path} is damaged.", "Delete it, and add the accounts, tokens and grants again."
            ) from None

    @contextmanager
    def editing(self) -> Iterator[AccessList]:
        """A copy to change, which then replaces the file."""
        with open(self._former.with_suffix(".lock"), "wb", opener=_private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            path = self._path if self._path.exists() else self._former
            yield (copy := self._parsed(path, path.read_bytes() if path.exists() else b"{}"))
            with durable_file(self._path, private=True) as file:
                file.write(to_json(copy).encode())
            self._former.unlink(missing_ok=True)


def _stamp(status: os.stat_result) -> object:
    return status.st_ino, status.st_mtime_ns, status.st_size


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
