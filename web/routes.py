"""Declares each view and action once, for both the pages and the JSON API.

A declared function takes the workspace and then typed parameters, and returns a typed result. Its docstring
and types become its OpenAPI entry. It may also return a `Response`, which is sent as it is.
"""

import secrets
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, TypeVar
from urllib.parse import parse_qsl, unquote, urlencode

from flask import (
    Blueprint,
    abort,
    current_app,
    flash,
    g,
    make_response,
    redirect,
    render_template,
    request,
    session,
    url_for,
)
from flask.typing import ResponseReturnValue
from markupsafe import Markup
from pydantic_core import from_json
from werkzeug.datastructures import CombinedMultiDict, MultiDict
from werkzeug.exceptions import HTTPException
from werkzeug.wrappers import Response

from graphingest.api import ConflictError, GraphingestError, UsageError
from graphingest.api.audit import acting_as
from graphingest.api.operations import call_checked
from graphingest.api.served import ServedWorkspace
from graphingest.options.access import AuditAction
from graphingest.web.auditing import audited, current_actor
from graphingest.web.design import url_with
from graphingest.web.design.refill import refill
from graphingest.web.operations import Arguments, Next, Origin, failure_of, start_operation, started
from graphingest.web.parameters import FORM_FIELDS, FORM_TYPES, SEND_JSON, Parameters
from graphingest.web.responses import Download, is_api_request, json_response, report
from graphingest.web.state import current_author, current_server, current_workspace, is_admin
from graphingest.web.subjects import Expectation, Subject, subject_arguments, subject_digest, subjects_of
from graphingest.web.submissions import (
    ID,
    NAME,
    PAGE,
    REFUSED,
    SUBJECT,
    FormOutcome,
    Refusal,
    Submission,
    current_submissions,
)
from graphingest.web.targets import Target, editable

Function = TypeVar("Function", bound=Callable[..., object])
# Who may make a request: whoever may read anything, whoever is signed in, an editor, or an admin.
RouteRole = Literal["reader", "member", "editor", "admin"]
_DOUBLE_CLICK_SECONDS = 5
_CHANGING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Route:
    """A declared function. An instance is the Flask view of both its URLs.

    Beside admins, the editors of its `target` may use it.
    """

    function: Callable[..., Any]
    role: RouteRole
    target: Target | None = field(default=None, kw_only=True)

    @cached_property
    def parameters(self) -> Parameters:
        """Made at first use, so that the server starts quickly."""
        return Parameters(self.function)

    def __call__(self, /, **path: Any) -> ResponseReturnValue:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class ViewRoute(Route):
    """Answers GET. Without a template, it answers only with JSON or a file."""

    template: str | None = None

    def __call__(self, /, **path: Any) -> ResponseReturnValue:
        g.refusal = refusal = _requested_refusal() if self.template and not is_api_request() else None
        try:
            g.arguments = arguments = self.parameters.from_form(request.args, path, strict=is_api_request())
            if self.target and not is_admin():
                editable(self.target, arguments)
            result = self.function(current_workspace(), **arguments)
        except GraphingestError:
            if refusal:  # The form's page has gone with its subject.
                return _without_its_page(refusal)
            raise
        if isinstance(result, Response):
            return result
        if isinstance(result, Download):
            audited("export")
            return result.response()
        if is_api_request() or not self.template:
            return json_response(result)
        page = render_template(
            self.template,
            result=result,
            arguments=arguments,
            problem=refusal and refusal.problem,
            form=refusal.submission.values if refusal else MultiDict(),
            json_url=_json_url(self.parameters),
        )
        return page, refusal.status if refusal else 200


def _requested_refusal() -> Refusal | None:
    id = request.args.get(REFUSED)
    refusal = current_submissions().refusal(id) or failure_of(id) if id else None
    return refusal if refusal and (is_admin() or refusal.submission.author == current_author()) else None


def _without_its_page(refusal: Refusal) -> ResponseReturnValue:
    form = refusal.submission
    typed = [(k, v) for k, v in form.values.items(multi=True) if form.name and v and k not in FORM_FIELDS]
    return render_template(
        "error.html", title="Not done", typed=typed, **vars(refusal.problem)
    ), refusal.status


@dataclass(frozen=True, eq=False)
class Action(Route):
    """Answers POST. With a `title`, it runs as an operation.

    A form is always answered by a redirect, so that no reload of a page sends it again.
    """

    page: str
    then: Next | None
    message: str | None
    title: str | None
    subjects: tuple[Subject, ...]
    is_repeatable: bool
    audited_as: AuditAction

    def __call__(self, /, **path: Any) -> ResponseReturnValue:
        current_server().last_action = time.monotonic()
        audited(self.audited_as)
        if is_api_request():
            return self._carry_out(path)
        g.submission, session["has_acted"] = self._submission(), True
        try:
            return self._once(current_submissions().outcome(), path)
        except GraphingestError as error:
            return self.refuse(error)

    def refuse(self, error: GraphingestError) -> Response:
        """Send the browser back to the form that it has sent."""
        return redirect(current_submissions().refuse(self._submission(), report(error)), 303)

    def _submission(self) -> Submission:
        values = self.parameters.to_show_again(request.form)
        return Submission(self._sent_from(), values.get(NAME, request.path), values, current_author())

    def _once(self, outcome: FormOutcome, path: Mapping[str, Any]) -> ResponseReturnValue:
        """A second click gets the answer to the first, for which the browser has stopped waiting."""
        with outcome.lock:
            if outcome.location:
                status = _status_of(outcome)
                if status == "running" or time.monotonic() - outcome.answered < _DOUBLE_CLICK_SECONDS:
                    session["_flashes"] = [*outcome.messages]
                    del g.audited
                    return redirect(outcome.location, 303)
                if status == "succeeded" and not self.is_repeatable:
                    raise ConflictError(
                        "This form has been sent before, so nothing was done this time.",
                        "To do it once more, send it from this page.",
                    )
            response = make_response(self._carry_out(path))
            outcome.location, outcome.messages = response.location, [*session.get("_flashes", ())]
            outcome.operation, outcome.answered = g.get("operation"), time.monotonic()
            return response

    def _carry_out(self, path: Mapping[str, Any]) -> ResponseReturnValue:
        arguments, workspace = self._arguments(path), current_workspace()
        g.arguments = arguments
        if self.target:
            g.target = editable(self.target, arguments)
            workspace = workspace.for_editing(g.target)
        if not (self.subjects and (digest := request.form.get(SUBJECT))):
            return (
                self._start(workspace, arguments)
                if self.title
                else self._run(workspace, self.function, arguments)
            )
        g.expected = Expectation(self.subjects, subject_arguments(self.subjects, arguments), digest)
        with _CHANGING:  # Tasks are changed without the writer's lock.
            g.expected(current_workspace())
            if self.title:
                return self._start(workspace, arguments)
            return self._run(workspace, partial(call_checked, g.expected, self.function), arguments)

    def _arguments(self, path: Mapping[str, Any]) -> Arguments:
        if not request.is_json:
            if request.content_length and request.mimetype not in FORM_TYPES:
                abort(415, SEND_JSON)
            form: MultiDict[str, Any] = CombinedMultiDict([request.args, request.form, request.files])
            return self.parameters.from_form(form, path, strict=is_api_request())
        try:  # Unlike Python's parser, this refuses half a surrogate pair and endless nesting.
            body = from_json(request.get_data() or b"{}")
        except ValueError as error:
            raise UsageError(f"The request's body is not valid JSON: {error}.") from None
        if request.args:
            raise UsageError("The request has parameters in its URL.", "Put them all in the JSON object.")
        if not isinstance(body, dict):
            raise UsageError("The request's body is not a JSON object.")
        return self.parameters.from_json(body | dict(path))

    def _run(
        self, workspace: ServedWorkspace, function: Callable[..., Any], arguments: Arguments
    ) -> ResponseReturnValue:
        with acting_as(current_actor()):
            result = function(workspace, **arguments)
        if isinstance(result, Response):
            return result
        if is_api_request():
            return json_response(result)
        if self.message:
            flash(self.message.format(result=result, **arguments), "good")
        return redirect(self.then(result, arguments) if self.then else self._page_url(), 303)

    def _start(self, workspace: ServedWorkspace, arguments: Arguments) -> ResponseReturnValue:
        operation = start_operation(
            workspace, f"{self.title}".format(**arguments), self.function, **arguments
        )
        return started(operation, Origin(request.endpoint or "", self._page_url(), arguments, self.then))

    def _sent_from(self) -> str:
        """The page that the form names, if that is one of ours, or else the one that is declared."""
        return form_page() or f"{self._page_url()}?{urlencode(list(request.args.items(multi=True)))}"

    def _page_endpoint(self) -> str:
        return f"{request.blueprint}{self.page}" if self.page.startswith(".") else self.page

    def _page_path(self) -> Arguments:
        rule = next(current_app.url_map.iter_rules(self._page_endpoint()))
        body = request.get_json(silent=True)
        given = (
            (body if isinstance(body, dict) else {}) | request.values.to_dict() | (request.view_args or {})
        )
        return {name: given[name] for name in rule.arguments if name in given}

    def _page_url(self) -> str:
        return url_for(self._page_endpoint(), **self._page_path())


def form_page() -> str | None:
    """The address of the page from which the current form was sent, if that is one of ours."""
    address = request.form.get(PAGE, "")
    if (found := _match(address, "GET")) and isinstance(current_app.view_functions[found[0]], ViewRoute):
        return f"{url_for(found[0], **found[1])}?{address.partition('?')[2]}"
    return None


def _status_of(outcome: FormOutcome) -> str:
    """How a form's work stands. An operation that has been forgotten may have succeeded."""
    operations = current_server().operations.list() if outcome.operation else []
    return next((each.status for each in operations if each.id == outcome.operation), "succeeded")


def _match(address: str, method: str) -> tuple[str, Mapping[str, Any]] | None:
    """The endpoint of one of this app's addresses, with the arguments in its path."""
    path = unquote(address.partition("?")[0]).removeprefix(request.script_root)
    try:
        return current_app.url_map.bind("").match(path, method) if address else None
    except HTTPException:
        return None


def form_fields(address: str, values: Mapping[str, Any], *, has_fields: bool) -> dict[str, str | None]:
    """The hidden fields of a form that is sent to `address` with these hidden `values`."""
    found = _match(address, "POST")
    if not found or not isinstance(action := current_app.view_functions[found[0]], Action):
        return {}
    path, _, query = address.partition("?")
    digest = None
    if subjects := action.subjects:
        arguments = subject_arguments(subjects, {**dict(parse_qsl(query)), **values, **found[1]})
        known, key = g.setdefault("subjects", {}), (subjects, repr(arguments))
        digest = known[key] = known.get(key) or subject_digest(subjects, current_workspace(), arguments)
    return {
        ID: secrets.token_urlsafe(12),
        PAGE: url_with(),
        NAME: unquote(path) if has_fields else "",
        SUBJECT: digest,
    }


def as_typed(fields: Markup, address: str, digest: str | None, *, has_changed: bool = False) -> Markup | None:
    """The fields of the form that is sent to `address`, as they were typed, if the page shows its refusal.

    If its subject, which now has this `digest`, has changed since, they also show what is saved.
    A form without a subject can say itself that what it edits `has_changed`.
    """
    refusal: Refusal | None = g.get("refusal")
    if not refusal or refusal.submission.name != unquote(address.partition("?")[0]):
        return None
    values = refusal.submission.values
    return refill(fields, values, shows_saved=has_changed or values.get(SUBJECT, digest) != digest)


def _json_url(parameters: Parameters) -> str:
    twin = url_for((request.endpoint or "").replace(".", ".api_"), **request.view_args or {})
    given = [(key, value) for key, value in request.args.items(multi=True) if key in parameters]
    return f"{twin}?{urlencode(given)}".removesuffix("?")


class Routes(Blueprint):
    """A module's routes. The endpoint of a function is "NAME.function", and its twin "NAME.api_function"."""

    def __init__(self, name: str) -> None:
        super().__init__(name, __name__)

    def view(
        self,
        rule: str,
        template: str | None = None,
        *,
        role: RouteRole = "admin",
        editors_of: Target | None = None,
    ) -> Callable[[Function], Function]:
        """GET `rule` renders the template with `result` and `arguments`. GET /api`rule` gives the result."""
        role = "editor" if editors_of else role
        return lambda function: self._add(
            rule, "GET", ViewRoute(function, role, template, target=editors_of), function
        )

    def action(
        self,
        rule: str,
        *,
        page: str,
        then: Next | None = None,
        message: str | None = None,
        operation: str | None = None,
        subject: Subject | None = None,
        repeatable: bool = False,
        audited_as: AuditAction = "change",
        role: RouteRole = "admin",
        editors_of: Target | None = None,
    ) -> Callable[[Function], Function]:
        """POST `rule` takes a form, and POST /api`rule` takes JSON and gives the result.

        `page` is the endpoint of the view that has the form. The browser goes there, or to
        `then(result, arguments)`, and is shown `message`. `operation` is a title that makes the function run
        in a child process, while the browser goes to its progress. Both texts are formatted with the
        arguments, and `message` also with `result`.

        A refused form is shown again as it was typed, with the `problem`. A form is refused if its `subject`
        has changed since it was shown, or if it has been carried out before and is not `repeatable`. Under
        the URL of a source, dataset or graphmart, it is also refused if another has taken that name.

        With `editors_of`, it is also for the editors of the dataset or graphmart which that function names.
        An action that is `audited_as` a grant is entered in the audit log by the call that it makes.
        """
        role, subjects = "editor" if editors_of else role, subjects_of(rule, subject)
        return lambda function: self._add(
            rule,
            "POST",
            Action(
                function,
                role,
                page,
                then,
                message,
                operation,
                subjects,
                repeatable,
                audited_as,
                target=editors_of,
            ),
            function,
        )

    def _add(self, rule: str, method: Literal["GET", "POST"], route: Route, function: Function) -> Function:
        route.__dict__["__name__"] = name = function.__name__  # Flask asks a view for its name.
        self.add_url_rule(rule, name, route, methods=[method])
        twin = f"/api/{name}" if rule == "/" else f"/api{rule}"
        self.add_url_rule(twin, f"api_{name}", route, methods=[method])
        return function
