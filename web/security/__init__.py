"""The checks that every request passes before its view runs."""

import hashlib
import os
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from flask import Flask, Request, abort, current_app, g, redirect, request, url_for
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import HTTPException, Unauthorized
from werkzeug.wrappers import Response

from graphingest.api import GraphingestError, NotAllowedError, NotFoundError
from graphingest.web.design import url_with
from graphingest.web.responses import error_response, wants_page
from graphingest.web.routes import Action, Route, RouteRole
from graphingest.web.security import forgery, origins
from graphingest.web.security.front import Front
from graphingest.web.security.gate import SESSION_SECONDS, Gate, current_gate
from graphingest.web.settings import MAX_REQUEST_BYTES
from graphingest.web.state import Server, User, current_server, current_user
from graphingest.web.submissions import PAGE

Function = TypeVar("Function", bound=Callable[..., object])
_MOST_FORM_FIELDS = 20_000


class _Sessions(SecureCookieSessionInterface):
    """Programs send no cookie, and need not wait for Flask to set up a signer."""

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        return (
            super().open_session(app, request) if "HTTP_COOKIE" in request.environ else self.session_class()
        )


def install(app: Flask, server: Server) -> None:
    """Guard all of an app's views. One that names no role is for admins."""
    app.secret_key = server.workspace.sessions.cookie_key
    # Browsers share cookies between ports, and so between the servers of two workspaces.
    suffix = hashlib.sha256(os.fsencode(server.workspace.path)).hexdigest()[:8]
    app.config.update(
        SESSION_COOKIE_NAME=f"graphingest_{suffix}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=server.settings.uses_tls,
        PERMANENT_SESSION_LIFETIME=timedelta(seconds=SESSION_SECONDS),
        MAX_CONTENT_LENGTH=MAX_REQUEST_BYTES,
        MAX_FORM_MEMORY_SIZE=MAX_REQUEST_BYTES,
        MAX_FORM_PARTS=_MOST_FORM_FIELDS,
    )
    app.session_interface = _Sessions()
    app.extensions["gate"] = Gate(server.workspace.access, server.workspace.sessions, server.settings)
    app.wsgi_app = Front(app.wsgi_app, server)  # type: ignore[method-assign]
    app.jinja_env.globals["csrf_token"] = forgery.csrf_token
    if server.settings.origins:
        app.before_request(origins.preflight)
        app.after_request(origins.add_headers)
    app.before_request(_check)


def open_to(role: RouteRole | None) -> Callable[[Function], Function]:
    """Give a plain Flask view its role. None lets anyone in."""

    def mark(view: Function) -> Function:
        vars(view)["role"] = role
        return view

    return mark


def may_upload() -> bool:
    """Whether the current request is an admin's, as far as its headers tell."""
    try:
        user = current_gate().identify()
    except (HTTPException, GraphingestError):
        return False
    return bool(user and user.is_admin)


def _check() -> Response | None:
    if not (is_foreign := bool(origins.allowed_origin())):
        forgery.require_own_origin()
    if current_gate().takes_token_in_address():
        return redirect(url_with(token=None), 303)
    if request.endpoint == "static":
        return None
    view = current_app.view_functions.get(request.endpoint or "")
    role: RouteRole | None = getattr(view, "role", "admin") if view else "reader"
    if role:
        g.user = current_gate().identify(is_foreign=is_foreign)
        if g.user is None or (g.user.kind == "public" and role != "reader"):
            return _ask_for_credentials()
        _require_role(g.user, role)
    if request.method == "POST" and view and request.blueprint != "sparql":  # Its POST only reads.
        if role and g.user.is_viewing:
            abort(403, "Nothing can be changed while you view the site as someone else.")
        if isinstance(view, Route) and view.parameters.has_uploads:
            request.max_content_length = current_server().settings.max_upload_mb << 20
        # Two tabs that were opened without a cookie got different tokens, and only one of those is kept.
        if forgery.has_token() or (role is None and forgery.is_from_own_origin()):
            return None
        if isinstance(view, Action) and forgery.is_from_own_page():  # What was typed outlives a restart.
            return view.refuse(
                NotAllowedError("The form had expired, so nothing was done.", "Send it again.")
            )
        abort(403, "The form has expired, or came from another site. Reload its page and send it again.")
    return None


def _require_role(user: User, role: RouteRole) -> None:
    """Whether it is the editor of the right target is checked by the route, which has its arguments."""
    if role == "admin" and not user.is_admin:
        abort(403, "This is for admins. You can browse and query what is in your catalog.")
    if role == "editor" and not (user.is_admin or user.rights.caller.editable):
        abort(403, "This is for admins and editors. You can browse and query what is in your catalog.")


def not_found(error: NotFoundError) -> Response:
    """What the public does not find may be there after signing in, so it is asked to, whatever the name."""
    user, name = current_user(), (request.view_args or {}).get("name") or request.args.get("on", "*")
    if (
        user
        and user.kind == "public"
        and name != "*"
        and not user.rights.caller.may_read(name.partition("@")[0])
    ):
        try:
            return _ask_for_credentials()
        except Unauthorized as refusal:
            return error_response(refusal)
    return error_response(error)


def _ask_for_credentials() -> Response:
    if wants_page() and not request.authorization:
        if request.method == "GET":
            following = request.full_path.removesuffix("?")
        else:  # A form says which page it is on.
            following = request.form.get(PAGE, "").removeprefix(request.script_root)
        return redirect(url_for("access.sign_in", next=following or None), 303)
    # A browser would answer a challenge for Basic with a dialog of its own.
    schemes = ["bearer"] if "Sec-Fetch-Mode" in request.headers else ["basic", "bearer"]
    raise Unauthorized(
        g.get("token_fault")
        or "Send a valid token as `Authorization: Bearer TOKEN`, or an account's name and password.",
        www_authenticate=[WWWAuthenticate(scheme, {"realm": "graphingest"}) for scheme in schemes],
    )
