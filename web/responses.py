"""JSON, files and errors as responses."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from http import HTTPStatus
from tempfile import SpooledTemporaryFile
from typing import IO
from urllib.parse import quote

from flask import Response, current_app, g, render_template, request
from pydantic_core import to_json
from werkzeug.exceptions import HTTPException
from werkzeug.wsgi import wrap_file

from graphingest.errors import remedies_in
from graphingest.web.problems import Problem, as_problem, for_readers
from graphingest.web.state import current_server, is_admin

_MEMORY_BYTES = 1 << 20
_LONGEST_NOTES = 2000


@dataclass(frozen=True)
class Download:
    """A file that `write` makes. It is sent only when whole, and with its length."""

    filename: str
    media_type: str
    write: Callable[[IO[bytes]], object]

    def response(self) -> Response:
        """The file as an attachment."""
        response = whole_response(self.write, self.media_type)
        plain = re.sub(r"[^\w .@()+-]", "_", self.filename, flags=re.ASCII)
        exact = {} if plain == self.filename else {"filename*": f"UTF-8''{quote(self.filename, safe='')}"}
        response.headers.set("Content-Disposition", "attachment", filename=plain, **exact)
        return response


def whole_response(write: Callable[[IO[bytes]], object], media_type: str) -> Response:
    """What `write` makes, with its length, so that a client notices a cut. If large, it streams from disk."""
    with ExitStack() as unless_sent:
        file: IO[bytes] = unless_sent.enter_context(SpooledTemporaryFile(_MEMORY_BYTES))
        write(file)
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        if size <= _MEMORY_BYTES:
            return Response(file.read(), mimetype=media_type)
        unless_sent.pop_all()
    response = Response(wrap_file(request.environ, file), mimetype=media_type, direct_passthrough=True)
    response.content_length = size
    return response


def wants_page() -> bool:
    """Whether a browser is asking for something to show."""
    return not is_api_request() and "text/html" in request.headers.get("Accept", "")


def is_api_request() -> bool:
    """Whether the request is for the JSON twin of a page or an action."""
    return request.path.startswith("/api/")


def json_response(value: object, status: int = 200) -> Response:
    """Dataclasses, settings and plain values as JSON."""
    return Response(to_json(value, inf_nan_mode="strings"), status, mimetype="application/json")


def report(error: Exception) -> Problem:
    """What the current user is told of an error. The log gets those that were not expected."""
    problem = problem_for_user(error)
    g.problem = problem  # Not the error, whose frames would then live until some other thread collects them.
    if problem.status == 500:
        current_app.logger.error("%s %r failed", request.method, request.path, exc_info=error)
    return problem


def problem_for_user(error: Exception) -> Problem:
    """What the current user may be told of an error."""
    problem = as_problem(error)
    return problem if is_admin() else for_readers(problem, error, current_server().workspace.path)


def error_response(error: Exception) -> Response:
    """An error as JSON, as a page for a browser, or else as plain text."""
    problem = report(error)
    if not (is_admin() or wants_page()) and any(each.operation for each in remedies_in(problem.hint)):
        problem = replace(problem, hint="")  # They have no command line. A page makes a link of a command.
    if is_api_request():
        response = json_response(problem, problem.status)
    elif wants_page():
        title = HTTPStatus(problem.status).phrase.capitalize()
        response = Response(render_template("error.html", title=title, **vars(problem)), problem.status)
    else:
        response = Response(f"{problem.text}\n", problem.status, mimetype="text/plain")
    if isinstance(error, HTTPException):
        response.headers.extend([header for header in error.get_headers() if header[0] != "Content-Type"])
    if problem.status == 503:
        response.headers["Retry-After"] = "1"
    return response


def with_notes(notes: Sequence[str], response: Response) -> Response:
    """Add notes in a header, for a body that has no place for them."""
    if notes:
        response.headers["Graphingest-Notes"] = quote(" ".join(notes)[:_LONGEST_NOTES], " :/,<>()?#")
    return response
