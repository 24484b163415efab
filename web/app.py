"""Builds the Flask app."""

import pkgutil
import secrets
from collections.abc import Iterator
from importlib import import_module

from flask import Blueprint, Flask, g

from graphingest.api import Workspace
from graphingest.api.operations import Operations
from graphingest.web import design, operations
from graphingest.web.responses import error_response
from graphingest.web.state import Server, User, current_user, current_workspace

_PAGE_PACKAGES = ("graphingest.web.browse", "graphingest.web.manage")


def create_app(workspace: Workspace) -> Flask:
    """The WSGI app for a workspace. Close `app.extensions["graphingest"]` when done."""
    app = Flask(__name__)
    app.secret_key = secrets.token_bytes(32)
    app.extensions["graphingest"] = Server(workspace, Operations(workspace))
    design.install(app)
    app.jinja_env.globals.update(
        csrf_token=lambda: "", current_user=current_user, current_workspace=current_workspace
    )
    app.context_processor(lambda: {"is_admin": (user := current_user()) and user.is_admin})
    app.before_request(lambda: setattr(g, "user", User(None, "admin")))
    app.register_error_handler(Exception, error_response)
    for blueprint in (operations.routes, *_pages()):
        app.register_blueprint(blueprint)
    return app


def _pages() -> Iterator[Blueprint]:
    """The `routes` of each module in the packages of pages."""
    for package in map(import_module, _PAGE_PACKAGES):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if routes := getattr(import_module(module.name), "routes", None):
                yield routes
