"""Slow results, which child processes work out while a page shows their progress."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from flask import current_app
from pydantic import Field

from graphingest.api import Activity
from graphingest.api.operations import Operation
from graphingest.web.state import current_server, current_workspace

Result = TypeVar("Result")
Wait = Annotated[float, Field(ge=0, le=10)]
_MOST_RUNNING = 2  # Readers start these, and must leave room for the work of admins.
_lock = threading.Lock()


@dataclass(frozen=True)
class BackgroundResult(Generic[Result]):
    """The `value` once it is there, and until then the `activity`. Ask again, or give `wait` in seconds."""

    value: Result | None = None
    activity: Activity | None = None


def in_background(
    title: str, function: Callable[..., Result], state: Hashable, wait: float, **arguments: Hashable
) -> BackgroundResult[Result]:
    """`function(workspace, **arguments)`, worked out once for each caller and `state` of what it reads."""
    workspace = current_workspace()
    key = workspace.caller, function, state, *arguments.items()
    with _lock:
        known: dict[Hashable, str] = current_app.extensions.setdefault("graphingest.background", {})
        kept: dict[str, Operation] = {each.id: each for each in workspace.operations.list()}
        for forgotten in [each for each, id in known.items() if id not in kept]:
            del known[forgotten]
        if key not in known:
            if sum(kept[id].status == "running" for id in known.values()) >= _MOST_RUNNING:
                return BackgroundResult(activity=Activity("Waiting for other work"))
            known[key] = workspace.start(title, function, **arguments).id
        id = known[key]
    operation = current_server().wait(id, wait)
    if operation.error:
        known.pop(key, None)  # The next request tries again.
        raise operation.error
    return (
        BackgroundResult(activity=operation.activity)
        if operation.status == "running"
        else BackgroundResult(operation.result)
    )
