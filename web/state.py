"""What the requests to one app share, and who is making the current one."""

import threading
import time
from dataclasses import dataclass, field
from typing import Literal

from flask import current_app, g

from graphingest.api import BusyError, Operations, Rights
from graphingest.api.operations import Operation
from graphingest.api.served import Caller, ServedWorkspace
from graphingest.web.settings import ServerSettings

_MOST_WAITING = 12


@dataclass(frozen=True)
class User:
    """Who is asking. The public has no `name`, nor has the operator of a server without accounts.

    An admin who `is_viewing` the site as someone else has that one's `rights`. A user of the identity
    provider has a `subject` there.
    """

    name: str | None
    kind: Literal["operator", "account", "token", "provider", "public"]
    rights: Rights
    is_viewing: bool = False
    subject: str | None = None

    @property
    def is_admin(self) -> bool:
        """Whether the user may see sources and change things."""
        return self.rights.role == "admin"


OPERATOR = User(None, "operator", Rights("", "admin", (), ()))
_NOBODY = Rights("", "member", (), ())


@dataclass
class Server:
    """The workspace that is served, with the monotonic times of the latest request and the latest action."""

    workspace: ServedWorkspace
    settings: ServerSettings
    stopping: threading.Event
    last_used: float = field(default_factory=time.monotonic)
    last_action: float = 0
    _waiting: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(_MOST_WAITING))

    @property
    def operations(self) -> Operations:
        """The long work."""
        return self.workspace.operations

    def wait(self, id: str, seconds: float) -> Operation:
        """An operation at its end or after so long. Each request that waits takes a thread, so few may."""
        if (operation := self.operations[id]).status != "running" or not seconds:
            return operation
        if not self._waiting.acquire(blocking=False):
            raise BusyError("Too many requests are waiting for operations.", "Ask again, or without `wait`.")
        try:
            return self.operations.wait(id, seconds)
        finally:
            self._waiting.release()

    def close(self) -> None:
        """End the app's child processes."""
        self.stopping.set()
        self.workspace.close()


def current_server() -> Server:
    """The state of the app that has the current request."""
    server: Server = current_app.extensions["graphingest"]
    return server


def current_user() -> User | None:
    """None until the request is authenticated."""
    user: User | None = g.get("user")
    return user


def is_admin() -> bool:
    """Whether the current user is an admin."""
    user = current_user()
    return bool(user and user.is_admin)


def current_caller() -> Caller:
    """What the current user may read and edit. Until the request is authenticated, that is nothing."""
    user = current_user()
    return (user.rights if user else _NOBODY).caller


def current_author() -> tuple[str, str | None]:
    """Tells the current user from all others, for keeping what only they may see again."""
    user = current_user()
    return (user.kind, user.subject or user.name) if user else ("public", None)


def current_workspace() -> ServedWorkspace:
    """The workspace as the current user may see it, with the server's limits."""
    return current_server().workspace.seen_by(current_caller())
