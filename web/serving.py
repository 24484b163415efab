"""Runs the app on waitress."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from flask import Flask
from waitress.server import create_server


@contextmanager
def listening(app: Flask, host: str = "127.0.0.1", port: int = 0) -> Iterator[str]:
    """Serve the app from other threads, and give its URL. Port 0 takes a free one."""
    server = create_server(app, host=host, port=port, threads=16)
    threading.Thread(target=server.run, daemon=True).start()
    with closing(app.extensions["graphingest"]):
        yield f"http://{host}:{server.effective_port}"
