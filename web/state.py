"""What the requests to one app share, and who is making the current one."""

from dataclasses import dataclass
from typing import Literal

from flask import current_app, g

from graphingest.api import Workspace
from graphingest.api.operations import Operations

Role = Literal["reader", "admin"]


@dataclass(frozen=True)
class User:
    """Who is asking. `name` is None on a server without accounts."""

    name: str | None
    role: Role

    @property
    def is_admin(self) -> bool:
        """Whether the user may see sources and change things."""
        return self.role == "admin"


@dataclass(frozen=True)
class Server:
    """The workspace that is served, and the long work on it."""

    workspace: Workspace
    operations: Operations

    def close(self) -> None:
        """End the app's child processes."""
        self.operations.close()
        self.workspace.close()


def current_server() -> Server:
    """The state of the app that has the current request."""
    server: Server = current_app.extensions["graphingest"]
    return server


def current_user() -> User | None:
    """None until the request is authenticated."""
    user: User | None = g.get("user")
    return user


def current_workspace() -> Workspace:
    """The workspace, with the limits that hold for the current user."""
    return current_server().workspace
