"""JSON, files and errors as responses."""

from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from tempfile import TemporaryFile
from typing import IO

from flask import Response, current_app, render_template, request, send_file
from pydantic_core import to_json

from graphingest.web.problems import Problem, as_problem


@dataclass(frozen=True)
class Download:
    """A file that `write` makes. It is sent only when whole, and with its length."""

    filename: str
    media_type: str
    write: Callable[[IO[bytes]], object]

    def response(self) -> Response:
        """The file as an attachment."""
        file = TemporaryFile()  # noqa: SIM115  The response closes it.
        self.write(file)
        size = file.tell()
        file.seek(0)
        response = send_file(file, self.media_type, as_attachment=True, download_name=self.filename)
        response.content_length = size
        return response


def is_api_request() -> bool:
    """Whether the request is for the JSON twin of a page or an action."""
    return request.path.startswith("/api/")


def json_response(value: object, status: int = 200) -> Response:
    """Dataclasses, settings and plain values as JSON."""
    return Response(to_json(value, inf_nan_mode="strings"), status, mimetype="application/json")


def report(error: Exception) -> Problem:
    """What the current user is told of an error. The log gets those that were not expected."""
    problem = as_problem(error)
    if problem.status == 500:
        current_app.logger.error("%s %r failed", request.method, request.path, exc_info=error)
    return problem


def error_response(error: Exception) -> Response:
    """An error as JSON, as a page for a browser, or else as plain text."""
    problem = report(error)
    if is_api_request():
        response = json_response(problem, problem.status)
    elif "text/html" in request.headers.get("Accept", ""):
        title = HTTPStatus(problem.status).phrase.capitalize()
        response = Response(render_template("error.html", title=title, **vars(problem)), problem.status)
    else:
        response = Response(
            f"{problem.cause}\n{problem.hint}".strip() + "\n", problem.status, mimetype="text/plain"
        )
    if problem.status == 503:
        response.headers["Retry-After"] = "1"
    return response
