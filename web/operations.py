"""Starts an action's long work as an operation, and tells how that stands."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from flask import current_app, g, redirect, url_for
from flask.typing import ResponseReturnValue

from graphingest.api import Activity
from graphingest.api.operations import Operation, call_checked
from graphingest.api.served import ServedWorkspace
from graphingest.web.problems import Problem
from graphingest.web.responses import is_api_request, json_response, problem_for_user
from graphingest.web.state import current_author, current_caller, current_server, is_admin
from graphingest.web.submissions import Refusal, Submission

Arguments = dict[str, Any]
Next = Callable[[Any, Arguments], str]


@dataclass(frozen=True)
class Origin:
    """The action that started an operation, the URL of its page, and the form if one was sent.

    An editor is the `author` of work on a `target`.
    """

    endpoint: str
    page: str
    arguments: Arguments
    then: Next | None
    submission: Submission | None = None
    author: object = None
    target: str = ""


@dataclass(frozen=True)
class OperationStatus:
    """Long work as it stands. `status` is running, succeeded, failed or cancelled.

    `action` names what started it, `page` is where that was, and `next` is the page that shows the outcome.
    After a failure, `page` has the form as it was sent.
    """

    id: str
    title: str
    status: str
    started: datetime
    ended: datetime | None
    activity: Activity
    notes: tuple[str, ...]
    result: Any
    problem: Problem | None
    url: str
    action: str | None
    page: str | None
    next: str | None


def _origins() -> dict[str, Origin]:
    origins: dict[str, Origin] = current_app.extensions.setdefault("origins", {})
    return origins


def origin_of(id: str) -> Origin | None:
    """Where an operation came from, if from a declared action."""
    return _origins().get(id)


def is_shown(id: str) -> bool:
    """Admins see all operations. Editors see their own, for as long as they may edit the target."""
    origin = origin_of(id)
    return is_admin() or bool(
        origin and origin.author == current_author() and current_caller().may_edit(origin.target)
    )


def failure_of(id: str) -> Refusal | None:
    """The form that started an operation which has failed or was cancelled, and the reason."""
    origin = origin_of(id) if is_shown(id) else None
    error = next((each.error for each in current_server().operations.list() if each.id == id), None)
    return (
        Refusal(origin.submission, problem_for_user(error), 200)
        if error and origin and origin.submission
        else None
    )


def start_operation(
    workspace: ServedWorkspace, title: str, function: Callable[..., object], /, **arguments: object
) -> Operation:
    """Call the function in a child process. It checks the form's subject again once it is the writer."""
    if expected := g.get("expected"):
        function = partial(call_checked, expected, function)
    return workspace.start(title, function, **arguments)


def started(operation: Operation, origin: Origin) -> ResponseReturnValue:
    """The answer to a request that has started an operation."""
    origins = _origins()
    origins[operation.id] = replace(
        origin, submission=g.get("submission"), author=current_author(), target=g.get("target", "")
    )
    g.operation = operation.id
    for id in set(origins) - {each.id for each in current_server().operations.list()}:
        origins.pop(id, None)
    status = status_of(operation)
    if is_api_request():
        return json_response(status, 202), {"Location": status.url}
    return redirect(status.url, 303)


def status_of(operation: Operation) -> OperationStatus:
    """An operation as it is shown. Its progress can name other data, and is only for admins."""
    origin, following = origin_of(operation.id), None
    if origin and operation.status == "succeeded":
        following = origin.then(operation.result, origin.arguments) if origin.then else origin.page
    page = origin.page if origin else None
    if origin and origin.submission and operation.error:
        page = origin.submission.address(operation.id)
    return OperationStatus(
        operation.id,
        operation.title,
        operation.status,
        operation.started,
        operation.ended,
        operation.activity if is_admin() else Activity("Working"),
        operation.notes if is_admin() else (),
        operation.result,
        problem_for_user(operation.error) if operation.error else None,
        url_for("operations.api_operation" if is_api_request() else "operations.operation", id=operation.id),
        origin.endpoint.replace(".api_", ".") if origin else None,
        page,
        following,
    )
