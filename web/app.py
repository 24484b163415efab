"""Builds the Flask app."""

import pkgutil
import threading
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

from flask import Blueprint, Flask, has_request_context, request

from graphingest.api import NotFoundError, Workspace
from graphingest.api.served import QueryLimits, ServedWorkspace
from graphingest.web import auditing, design, security, service
from graphingest.web.bridge import HAS_LEFT
from graphingest.web.field_types import offered
from graphingest.web.responses import error_response
from graphingest.web.routes import as_typed, form_fields
from graphingest.web.security import signing_in
from graphingest.web.settings import ServerSettings
from graphingest.web.sparql import agents, endpoints  # noqa: F401  It adds its route.
from graphingest.web.state import Server, current_caller, current_user, current_workspace, is_admin
from graphingest.web.targets import may_change

_PAGE_PACKAGES = ("graphingest.web.browse", "graphingest.web.manage")


class _App(Flask):
    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        """No view is a coroutine, and asking that of each hook is a noticeable part of a lookup."""
        return func


def create_app(workspace: Workspace, settings: ServerSettings | None = None) -> Flask:
    """The WSGI app for a workspace, for one process. Close `app.extensions["graphingest"]` when done."""
    settings, stopping = settings or ServerSettings(), threading.Event()
    limits = QueryLimits(
        running=settings.max_queries,
        result_mb=settings.max_result_mb,
        is_abandoned=partial(_is_abandoned, stopping),
    )
    app = _App(__name__)
    server = app.extensions["graphingest"] = Server(
        ServedWorkspace(workspace.path, limits), settings, stopping
    )
    service.measure(app, server)
    auditing.install(app, server)
    security.install(app, server)
    design.install(app)
    app.jinja_env.globals.update(
        current_user=current_user,
        may_edit=lambda name: current_caller().may_edit(name),
        current_workspace=current_workspace,
        may_change=may_change,
        form_fields=form_fields,
        as_typed=as_typed,
        offered=offered,
    )
    app.context_processor(lambda: {"is_admin": is_admin()})
    app.register_error_handler(Exception, error_response)
    app.register_error_handler(NotFoundError, security.not_found)
    for blueprint in (service.routes, signing_in.routes, endpoints.routes, *_pages()):
        app.register_blueprint(blueprint)
    return app


def _is_abandoned(stopping: threading.Event) -> bool:
    has_left = request.environ.get(HAS_LEFT, bool) if has_request_context() else bool
    return stopping.is_set() or has_left()


def _pages() -> Iterator[Blueprint]:
    """The `routes` of each module in the packages of pages."""
    for package in map(import_module, _PAGE_PACKAGES):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if routes := getattr(import_module(module.name), "routes", None):
                yield routes
