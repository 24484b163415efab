"""The pages on which long work is watched and cancelled."""

from typing import Annotated

from pydantic import Field

from graphingest.api import NotFoundError, Workspace
from graphingest.web.operations import OperationStatus, is_shown, status_of
from graphingest.web.routes import Routes
from graphingest.web.state import current_server

routes = Routes("operations")


@routes.view("/operations", "manage/operations.html", role="editor")
def operations(workspace: Workspace) -> list[OperationStatus]:
    """The long work that is running, and the latest that has ended. Newest first."""
    return [status_of(each) for each in current_server().operations.list() if is_shown(each.id)]


@routes.view("/operations/<id>", "manage/operation.html", role="editor")
def operation(
    workspace: Workspace, id: str, wait: Annotated[float, Field(ge=0, le=30)] = 0
) -> OperationStatus:
    """An operation's progress, and at last its result or problem. `wait` is how long to wait for its end."""
    return status_of(current_server().wait(_shown(id), wait))


@routes.action("/operations/<id>/cancel", page=".operation", role="editor")
def cancel(workspace: Workspace, id: str) -> OperationStatus:
    """Stop an operation, and give it as it has ended."""
    return status_of(current_server().operations.cancel(_shown(id)))


def _shown(id: str) -> str:
    if not is_shown(id):
        raise NotFoundError(f'There is no operation "{id}".')
    return id
