"""The command that runs the web app."""

import logging
import signal
import threading
from typing import Unpack

from graphingest.cli.application import Invocation, app, command
from graphingest.cli.output import note
from graphingest.options.workspace import ServeOptions
from graphingest.reports.blocks import Note

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@command(app, "serve")
def serve(call: Invocation, **options: Unpack[ServeOptions]) -> None:
    """Run the web app, the SPARQL endpoints and the scheduler.

    Ctrl-C or SIGTERM stops it. Without an account or a token it answers only you, on this machine:
    see `graphingest access`.
    """
    from graphingest.web import listener

    logging.basicConfig(format="%(asctime)s %(message)s")
    stopped = _on_stop_signal()
    with listener.serve(call.workspace, **options) as url:
        token = call.workspace.access.startup_token()
        address = f"{url}/?token={token}" if token else url
        call.show({"url": url, "token": token}, Note(f"Serving {call.workspace.path} at {address}"))
        stopped.wait()
        note("Stopping.")


def _on_stop_signal() -> threading.Event:
    """The first signal lets running work be cancelled in order, and a second ends the process."""
    stopped = threading.Event()

    def stop(*_: object) -> None:
        for each in _STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        stopped.set()

    signal.set_wakeup_fd(-1)  # Other commands are ended soon after Ctrl-C.
    for each in _STOP_SIGNALS:
        signal.signal(each, stop)
    return stopped
