"""Errors as HTTP statuses, with what a page or a client is told."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from graphingest import api
from graphingest.errors import Message, Remedy, edited, joined, remedies_in, without_passwords

_STATUSES: dict[type[Exception], int] = {
    api.UsageError: 400,
    api.NotAllowedError: 403,
    api.QueryError: 400,
    api.QueryLimitError: 422,
    api.QueryTimeoutError: 504,
    api.NotFoundError: 404,
    api.ConflictError: 409,
    api.CancelledError: 409,
    api.StorageError: 500,
    api.WorkspaceError: 500,
    api.BusyError: 503,
    api.GraphingestError: 422,
}
# These speak only of the request and of published data.
_FOR_READERS = (
    HTTPException,
    api.UsageError,
    api.NotFoundError,
    api.QueryError,
    api.DataError,
    api.BusyError,
    api.ConflictError,
    api.CancelledError,
)


@dataclass(frozen=True)
class Problem:
    """What went wrong and what to do. `fields` has a message for each parameter at fault.

    `details` has what the error carries, such as the `run` whose jobs failed or the `plan` that was refused.
    `remedies` are the operations and options that the cause and the hint name.
    """

    status: int
    kind: str
    cause: str
    hint: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    details: dict[str, Any] = field(default_factory=dict)
    remedies: list[Remedy] = field(init=False)

    def __post_init__(self) -> None:
        vars(self)["remedies"] = remedies_in(self.text)

    @property
    def text(self) -> str:
        """The cause, and the hint below it."""
        return joined("\n", [self.cause, self.hint])


def as_problem(error: Exception) -> Problem:
    """What may be said of an error. An unexpected one could quote anything, so its text is for the log."""
    if isinstance(error, RequestEntityTooLarge):
        hint = Message(
            "Queries and forms may have 10 MB. The operator limits uploads with {serve max_upload_mb=}."
        )
        return Problem(413, type(error).__name__, "The request is too large.", hint)
    if isinstance(error, HTTPException):
        return Problem(error.code or 500, type(error).__name__, error.description or error.name)
    if not isinstance(error, api.GraphingestError):
        return Problem(
            500, "InternalError", "Something unexpected went wrong.", "The server's log says what."
        )
    status = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    details = {
        name: value
        for name, value in vars(error).items()
        if name not in ("cause", "hint", "name", "__notes__")
    }
    fields = details.pop("fields", {})
    return Problem(status, type(error).__name__, without_passwords(error.cause), error.hint, fields, details)


def for_readers(problem: Problem, error: Exception, workspace: Path) -> Problem:
    """The problem without anything that could say where a source or the workspace is."""
    if not isinstance(error, _FOR_READERS):
        return Problem(problem.status, problem.kind, "The server could not do that.", "An admin can see why.")
    cause, hint = (
        edited(text, lambda part: part.replace(str(workspace), "the workspace"))
        for text in (problem.cause, problem.hint)
    )
    return replace(problem, cause=cause, hint=hint, details={})
