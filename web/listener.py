"""Runs the app on uvicorn, with what a server does by itself: warming up and compacting when idle."""

import logging
import socket
import ssl
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext, suppress
from importlib.util import find_spec
from typing import Unpack

import uvicorn
from flask import Flask

from graphingest.api import GraphingestError, UsageError, Workspace
from graphingest.api.checked import checked
from graphingest.options.declaration import given
from graphingest.options.workspace import ServeOptions
from graphingest.web.app import create_app
from graphingest.web.bridge import Bridge
from graphingest.web.connections import Listener
from graphingest.web.routes import ViewRoute
from graphingest.web.settings import ServerSettings, as_address
from graphingest.web.state import Server

# Pages and refusals get a thread however many queries run and wait.
_SPARE_THREADS = 24
_MOST_HEADER_BYTES = 1 << 18  # The query editor has its query in the address.
_KEEP_ALIVE_SECONDS = 120
_GRACE_SECONDS = 3
_IDLE_SECONDS = 60
_POLL_SECONDS = 0.5
# Compacting takes time in proportion to the whole store, however little has changed.
_REST_FOR_EACH_SECOND = 20


@contextmanager
@checked
def serve(workspace: Workspace, **options: Unpack[ServeOptions]) -> Iterator[str]:
    """Within a `with` block, run the web app, the SPARQL endpoints and the scheduler. Gives the URL."""
    values = given(options)
    for key in values.keys() & {"allowed_hosts", "allow_origins"}:
        values[key] = (values[key],) if isinstance(values[key], str) else tuple(values[key])
    has_scheduler, settings = values.pop("scheduler"), ServerSettings(**values)
    app = create_app(workspace, settings)
    server: Server = app.extensions["graphingest"]
    with (
        listening(app) as local,
        server.workspace.served_at(
            url := (settings.public_url or local).rstrip("/"), app.extensions["gate"].startup_token
        ),
        workspace.tasks.scheduling() if has_scheduler else nullcontext(),
    ):
        warm_up(app)
        start_compacting(server)
        yield url


@contextmanager
def listening(app: Flask) -> Iterator[str]:
    """Serve the app from other threads, and give its URL on this machine."""
    server: Server = app.extensions["graphingest"]
    settings = server.settings
    with closing(server):
        settings.require_encryption()
        threads = ThreadPoolExecutor(2 * server.workspace.limits.in_flight + _SPARE_THREADS)
        with Listener(_bound(settings, settings.port)) as listener:
            url = _url(settings, listener.getsockname()[1])
            http = _http_server(Bridge(app, listener, threads, settings.max_upload_mb << 20), settings)
            loop = threading.Thread(target=http.run, args=[[listener]], daemon=True)
            loop.start()
            try:
                with _sql_port(app, settings):
                    yield url
            finally:
                server.stopping.set()
                http.should_exit = True
                loop.join()
                threads.shutdown(wait=False, cancel_futures=True)


def _http_server(bridge: Bridge, settings: ServerSettings) -> uvicorn.Server:
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)  # It warns of each malformed request.
    config = uvicorn.Config(
        bridge,
        interface="asgi3",
        loop="asyncio",  # Others would not call the listener's `accept`.
        http="h11",  # It limits the size of the headers.
        h11_max_incomplete_event_size=_MOST_HEADER_BYTES,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,  # The app judges them.
        headers=[("Server", "graphingest")],
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
    )
    try:
        config.load()
    except OSError as error:
        reason = (
            "they are not PEM, or do not belong together"
            if isinstance(error, ssl.SSLError)
            else error.strerror
        )
        raise UsageError(
            f"The certificate {settings.tls_cert} and its key cannot be used: {reason}.",
            "Give the chain of certificates, and a key that has no password.",
        ) from None
    return uvicorn.Server(config)


@contextmanager
def _sql_port(app: Flask, settings: ServerSettings) -> Iterator[None]:
    if not settings.sql_port:
        yield
        return
    if not (find_spec("mysql_mimic") and find_spec("cryptography")):
        raise UsageError("The SQL port needs mysql-mimic.", "Run: pip install 'graphingest[sql-port]'")
    from graphingest.web.mysql.server import serving_tables

    with _bound(settings, settings.sql_port) as listener, serving_tables(app, listener):
        yield


def _bound(settings: ServerSettings, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0]
        raise UsageError(
            f"Cannot listen on port {port} of {settings.host}: {reason}.",
            f"Choose another with --{'sql-' * (port != settings.port)}port or --host.",
        ) from None


def _url(settings: ServerSettings, port: int) -> str:
    host, scheme = settings.host, "https" if settings.tls_cert else "http"
    if (address := as_address(host)) and address.is_unspecified:
        host = "::1" if address.version == 6 else "127.0.0.1"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def warm_up(app: Flask) -> None:
    """Prepare the readers' pages, read the catalog, and have a query process load its libraries."""
    server: Server = app.extensions["graphingest"]
    for name in app.jinja_env.list_templates(filter_func=lambda name: not name.startswith("manage/")):
        app.jinja_env.get_template(name)
    for view in app.view_functions.values():
        if isinstance(view, ViewRoute) and view.role == "reader":
            _ = view.parameters
    explorer = server.workspace.explorer
    with suppress(GraphingestError):  # A page will say what is amiss.
        for listing in explorer.listings(unpublished=False)[:1]:
            _ = explorer[listing.name]
            # It reads no data, which could be far away in a bucket.
            server.workspace.query("SELECT ?n { VALUES ?n { 1 } }", engine="columnar").to_arrow()


def start_compacting(server: Server, idle_seconds: float = _IDLE_SECONDS) -> None:
    """Go on in a thread until the server stops."""
    threading.Thread(target=_watch, args=[server, idle_seconds], daemon=True).start()


def _watch(server: Server, idle_seconds: float) -> None:
    pause = idle_seconds
    while not server.stopping.wait(pause):
        start = time.monotonic()
        try:
            if start - server.last_used >= idle_seconds and server.workspace.can_use_compacting():
                _compact_until_needed(server)
        except GraphingestError as error:
            logging.getLogger(__name__).warning("The graph store was not compacted: %s", error.cause)
        pause = max(idle_seconds, (time.monotonic() - start) * _REST_FOR_EACH_SECOND)


def _compact_until_needed(server: Server) -> None:
    """It holds the writer's lock, so it gives way when someone wants to change something."""
    operations, since = server.operations, server.last_action
    id = operations.start("Compact the graph store", _compact).id
    while (operation := operations.wait(id, _POLL_SECONDS)).status == "running":
        if server.last_action != since:
            operations.cancel(id)
    if operation.status == "failed":
        raise GraphingestError(str(operation.error))


def _compact(workspace: Workspace) -> int:
    return workspace.store.compact()
