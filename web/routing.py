"""Declares each view and action once, for both the pages and the JSON API.

A declared function takes the workspace and then typed parameters, and returns a typed result. Its docstring
and types become its OpenAPI entry. It may also return a `Response`, which is sent as it is.
"""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar
from urllib.parse import urlencode

from flask import Blueprint, abort, current_app, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic_core import from_json
from werkzeug.datastructures import CombinedMultiDict, MultiDict
from werkzeug.wrappers import Response

from graphingest.api import GraphingestError, UsageError
from graphingest.api.serving import Role
from graphingest.web.parameters import FORM_TYPES, SEND_JSON, Parameters
from graphingest.web.problems import Problem
from graphingest.web.responses import Download, is_api_request, json_response, report
from graphingest.web.state import current_server, current_workspace

Function = TypeVar("Function", bound=Callable[..., object])
Arguments = dict[str, Any]
Next = Callable[[Any, Arguments], str]


@dataclass(frozen=True, eq=False)
class Route:
    """A declared function. An instance is the Flask view of both its URLs."""

    function: Callable[..., Any]
    role: Role

    @cached_property
    def parameters(self) -> Parameters:
        """Made at first use, so that the server starts quickly."""
        return Parameters(self.function)

    def __call__(self, /, **path: Any) -> ResponseReturnValue:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class View(Route):
    """Answers GET. Without a template, it answers only with JSON or a file."""

    template: str | None = None

    def __call__(self, /, **path: Any) -> ResponseReturnValue:
        return self.show(path)

    def show(
        self, path: Mapping[str, Any], problem: Problem | None = None, form: MultiDict[str, str] | None = None
    ) -> ResponseReturnValue:
        """The page, with the problem and the values of a form on it that was refused."""
        arguments = self.parameters.from_form(request.args, path, strict=is_api_request())
        result = self.function(current_workspace(), **arguments)
        if isinstance(result, Response):
            return result
        if isinstance(result, Download):
            return result.response()
        if is_api_request() or not self.template:
            return json_response(result)
        page = render_template(
            self.template,
            result=result,
            arguments=arguments,
            problem=problem,
            form=form or MultiDict(),
            json_url=None if problem else _json_url(self.parameters),
        )
        return page, problem.status if problem else 200


@dataclass(frozen=True, eq=False)
class Action(Route):
    """Answers POST. With a `title`, it runs as an operation."""

    page: str
    then: Next | None
    message: str | None
    title: str | None

    def __call__(self, /, **path: Any) -> ResponseReturnValue:
        current_server().last_action = time.monotonic()
        try:
            arguments = self._arguments(path)
            return self._start(self.title, arguments) if self.title else self._run(arguments)
        except GraphingestError as error:
            if is_api_request():
                raise
            view = current_app.view_functions[self._page_endpoint()]
            assert isinstance(view, View)
            return view.show(self._page_path(), report(error), self.parameters.to_show_again(request.form))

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

    def _run(self, arguments: Arguments) -> ResponseReturnValue:
        result = self.function(current_workspace(), **arguments)
        if isinstance(result, Response):
            return result
        if is_api_request():
            return json_response(result)
        if self.message:
            flash(self.message.format(result=result, **arguments), "good")
        return redirect(self.then(result, arguments) if self.then else self._page_url(), 303)

    def _start(self, title: str, arguments: Arguments) -> ResponseReturnValue:
        from graphingest.web.operations import Origin, started  # Its own routes need this module.

        operation = current_server().operations.start(title.format(**arguments), self.function, **arguments)
        form = self.parameters.to_show_again(request.form)
        return started(
            operation, Origin(request.endpoint or "", self._page_url(), arguments, form, self.then)
        )

    def _page_endpoint(self) -> str:
        return f"{request.blueprint}{self.page}" if self.page.startswith(".") else self.page

    def _page_path(self) -> Arguments:
        rule = next(current_app.url_map.iter_rules(self._page_endpoint()))
        given = request.values.to_dict() | (request.view_args or {})
        return {name: given[name] for name in rule.arguments if name in given}

    def _page_url(self) -> str:
        return url_for(self._page_endpoint(), **self._page_path())


def _json_url(parameters: Parameters) -> str:
    twin = url_for((request.endpoint or "").replace(".", ".api_"), **request.view_args or {})
    given = [(key, value) for key, value in request.args.items(multi=True) if key in parameters]
    return f"{twin}?{urlencode(given)}".removesuffix("?")


class Routes(Blueprint):
    """A module's routes. The endpoint of a function is "NAME.function", and its twin "NAME.api_function"."""

    def __init__(self, name: str) -> None:
        super().__init__(name, __name__)

    def view(
        self, rule: str, template: str | None = None, *, role: Role = "admin"
    ) -> Callable[[Function], Function]:
        """GET `rule` renders the template with `result` and `arguments`. GET /api`rule` gives the result."""
        return lambda function: self._add(rule, "GET", View(function, role, template), function)

    def action(
        self,
        rule: str,
        *,
        page: str,
        then: Next | None = None,
        message: str | None = None,
        operation: str | None = None,
        role: Role = "admin",
    ) -> Callable[[Function], Function]:
        """POST `rule` takes a form, and POST /api`rule` takes JSON and gives the result.

        `page` is the endpoint of the view that has the form. If the action fails, that is shown again with
        `problem` and `form`. Otherwise the browser goes there, or to `then(result, arguments)`, and is shown
        `message`. `operation` is a title that makes the function run in a child process, while the browser
        goes to its progress. Both texts are formatted with the arguments, and `message` also with `result`.
        """
        return lambda function: self._add(
            rule, "POST", Action(function, role, page, then, message, operation), function
        )

    def _add(self, rule: str, method: Literal["GET", "POST"], route: Route, function: Function) -> Function:
        route.__dict__["__name__"] = name = function.__name__  # Flask asks a view for its name.
        self.add_url_rule(rule, name, route, methods=[method])
        twin = f"/api/{name}" if rule == "/" else f"/api{rule}"
        self.add_url_rule(twin, f"api_{name}", route, methods=[method])
        return function
