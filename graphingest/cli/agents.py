"""The `mcp` command."""

from graphingest.cli.application import Invocation, app, command


@command(app, "mcp")
def mcp(call: Invocation) -> None:
    """Let an agent read the graphs, by the Model Context Protocol on standard input and output.

    It can list graphs, describe a model, search, show an entity, and run SPARQL, SQL and saved queries.
    `serve` has the same at /mcp.
    """
    from graphingest.agents import serve_mcp

    serve_mcp(call.workspace)
