"""The `deliver` command."""

from typing import Annotated

from typer import Option

from graphingest.cli import arguments
from graphingest.cli.application import Invocation, app, command


@command(app, "deliver")
def deliver(
    call: Invocation,
    edition: arguments.Edition,
    to: Annotated[
        str, Option(metavar="URL", help="The store's SPARQL Update endpoint. A password can be ${VARIABLE}.")
    ],
    graph: Annotated[
        str | None, Option(metavar="IRI", help="The graph there. Default: the edition's.")
    ] = None,
    token: Annotated[str | None, Option(metavar="TEXT", help="A bearer token, or ${VARIABLE}.")] = None,
    replace: Annotated[
        bool, Option("--replace", help="Drop the graph, whatever it holds, and send all triples.")
    ] = False,
) -> None:
    """Make a graph in another triple store equal to an edition or a graphmart.

    Run it again to send what a dataset's publishes have changed, or to go on after a failure. The result is
    checked by counting, and mended if it differs.
    """
    call.show(call.workspace.deliver(edition, to=to, graph=graph, token=token, replace=replace))
