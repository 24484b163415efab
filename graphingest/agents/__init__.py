"""The Model Context Protocol server, a front end for language models."""

from importlib.util import find_spec

from graphingest.api import UsageError, Workspace


def require_sdk() -> None:
    """Raise unless the extra is installed."""
    if not find_spec("mcp"):
        raise UsageError(
            "The MCP server needs a library that is not installed.", "Run: pip install 'graphingest[mcp]'"
        )


def serve_mcp(workspace: Workspace) -> None:
    """Answer an agent on standard input and output until it leaves. It has the rights of a reader."""
    require_sdk()
    from graphingest.agents.server import serve_stdio

    serve_stdio(workspace)
