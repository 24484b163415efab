"""The forms that browsers have sent: which were carried out, and what was typed in the refused ones."""

import hashlib
import secrets
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlencode

from flask import current_app, request
from werkzeug.datastructures import MultiDict

from graphingest.web.problems import Problem

# The hidden fields of every form: this showing of it, its page, its name there, and its subject's digest.
ID, PAGE, NAME, SUBJECT = "form_id", "form_page", "form_name", "form_subject"
REFUSED = "refused"  # In a page's address, the refusal that it shows.
_MOST_OUTCOMES = 2000
_MOST_REFUSALS = 50
_REFUSAL_SECONDS = 3600


@dataclass(frozen=True)
class Submission:
    """A form as it was sent, without its passwords. One that is only a button has no `name`."""

    page: str
    name: str
    values: MultiDict[str, str]
    author: object

    def address(self, refusal: str) -> str:
        """The form's page, showing a refusal or a failed operation."""
        path, _, query = self.page.partition("?")
        given = [each for each in parse_qsl(query, keep_blank_values=True) if each[0] != REFUSED]
        return f"{path}?{urlencode([*given, (REFUSED, refusal)])}"


@dataclass(frozen=True)
class Refusal:
    """Why a form was not carried out, and the HTTP status of the page that says so."""

    submission: Submission
    problem: Problem
    status: int
    made: float = field(default_factory=time.monotonic)


@dataclass
class FormOutcome:
    """What came of a form: where the browser was sent, with which messages, and the operation that began.

    Whoever carries the form out holds the `lock`, so that a second click waits for the first.
    """

    lock: threading.Lock = field(default_factory=threading.Lock)
    location: str | None = None
    messages: list[tuple[str, str]] = field(default_factory=list)
    operation: str | None = None
    answered: float = 0


class Submissions:
    """The latest outcomes and refusals. They end with the server."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._outcomes: OrderedDict[str, FormOutcome] = OrderedDict()
        self._refusals: OrderedDict[str, Refusal] = OrderedDict()

    def outcome(self) -> FormOutcome:
        """The outcome of the current request. It is shared by all that send one form with the same values."""
        if not request.form.get(ID):
            return FormOutcome()
        key = _request_digest()
        with self._lock:
            outcome = self._outcomes.setdefault(key, FormOutcome())
            if len(self._outcomes) > _MOST_OUTCOMES:
                self._outcomes.popitem(last=False)
        return outcome

    def refuse(self, submission: Submission, problem: Problem) -> str:
        """Keep a refusal, and give the address of the page that shows it."""
        id = secrets.token_urlsafe(12)
        with self._lock:
            self._refusals[id] = Refusal(submission, problem, problem.status)
            if len(self._refusals) > _MOST_REFUSALS:
                self._refusals.popitem(last=False)
        return submission.address(id)

    def refusal(self, id: str) -> Refusal | None:
        """A refusal, unless it has been forgotten."""
        found = self._refusals.get(id)
        return found if found and time.monotonic() - found.made < _REFUSAL_SECONDS else None


def current_submissions() -> Submissions:
    """Those of the app that has the current request."""
    submissions: Submissions = current_app.extensions.setdefault("submissions", Submissions())
    return submissions


def _request_digest() -> str:
    files = []
    for name, file in request.files.items(multi=True):
        content = hashlib.file_digest(file.stream, "sha256")  # type: ignore[call-overload]
        files.append((name, file.filename, content.digest()))
        file.stream.seek(0)
    sent = request.full_path, list(request.form.items(multi=True)), files
    return hashlib.sha256(repr(sent).encode()).hexdigest()
