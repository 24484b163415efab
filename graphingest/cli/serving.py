"""The command that runs the web app."""

import threading
from typing import Annotated

from typer import Option

from graphingest.cli.application import Invocation, app, command
from graphingest.cli.output import note


@command(app, "serve")
def serve(
    call: Invocation,
    port: Annotated[int, Option(metavar="PORT", min=0, max=65535, help="0 takes a free one.")] = 8642,
) -> None:
    """Run the web app, the SPARQL endpoint and the scheduler."""
    from graphingest.web.app import create_app
    from graphingest.web.serving import listening

    with listening(create_app(call.workspace), port=port) as url:
        note(f"Serving {call.workspace.path} at {url}")
        threading.Event().wait()
