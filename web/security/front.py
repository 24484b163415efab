"""The outermost layer: checks Host, undoes the proxy, confines the request and adds protective headers."""

import socket
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import SplitResult, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.wrappers import Response

from graphingest.web.settings import as_address, is_loopback
from graphingest.web.state import Server

_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = [
    ("Content-Security-Policy", _POLICY),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "same-origin"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
]
_WRONG_HOST = (
    "This server does not answer to that Host. Its operator can add one with `serve --allowed-host`.\n"
)


class Front:
    """WSGI middleware. A name in Host that is not known could be an attacker's, pointed at this address."""

    def __init__(self, app: WSGIApplication, server: Server) -> None:
        self._app = app
        self._workspace = server.workspace
        self._settings = settings = server.settings
        names = [*settings.allowed_hosts, settings.public.hostname if settings.public else None]
        names += [] if is_loopback(settings.host) else [settings.host, socket.gethostname()]
        self._names = {name.lower() for name in names if name}
        self._has_certificate = bool(settings.tls_cert) and not settings.is_private
        # It holds for all ports of a name, so it is sent only for one that the operator has made public.
        insists = settings.uses_tls and bool(settings.public)
        self._headers = _HEADERS + [("Strict-Transport-Security", "max-age=31536000")] * insists
        self._is_own = lru_cache(100)(self._is_own_host)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        def start(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            if not any(name == "Cache-Control" for name, _ in headers):
                headers.append(("Cache-Control", "private, no-cache"))
            return start_response(status, headers + self._headers, *error)

        if not self._is_own(environ.get("HTTP_HOST", "localhost")):
            return Response(_WRONG_HOST, 400, mimetype="text/plain")(environ, start)
        if self._settings.public:
            self._as_users_see_it(environ, self._settings.public)
        with self._workspace.confined():
            return self._app(environ, start)

    def _is_own_host(self, header: str) -> bool:
        try:
            parts = urlsplit(f"//{header}")
            name, _ = parts.hostname or "", parts.port
        except ValueError:
            return False
        if parts.netloc != header or "@" in header:
            return False
        return (
            is_loopback(name)
            or name in self._names
            or self._has_certificate  # A browser sends no name for which the certificate is not valid.
            or bool(as_address(name) and not self._settings.is_private)
        )

    def _as_users_see_it(self, environ: WSGIEnvironment, public: SplitResult) -> None:
        """The proxy may or may not have taken the URL's path off."""
        if f"{environ['PATH_INFO']}/".startswith(f"{public.path}/"):
            environ["PATH_INFO"] = environ["PATH_INFO"].removeprefix(public.path) or "/"
        environ.update(
            {"wsgi.url_scheme": public.scheme, "HTTP_HOST": public.netloc.lower(), "SCRIPT_NAME": public.path}
        )
        if environ.get("REMOTE_ADDR") == self._settings.proxy and "HTTP_X_FORWARDED_FOR" in environ:
            environ["REMOTE_ADDR"] = environ["HTTP_X_FORWARDED_FOR"].rpartition(",")[2].strip()
