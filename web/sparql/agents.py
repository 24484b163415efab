"""The endpoint of the Model Context Protocol, which has the same guards as those of SPARQL."""

from flask import Response, abort, g, request
from werkzeug.exceptions import MethodNotAllowed

from graphingest.agents import require_sdk
from graphingest.web.auditing import audited
from graphingest.web.responses import report
from graphingest.web.security import open_to
from graphingest.web.sparql.endpoints import routes
from graphingest.web.state import current_workspace


@routes.route("/mcp", methods=["GET", "POST", "DELETE"])
@open_to("reader")
def mcp() -> Response:
    """Answer one message of the Streamable HTTP transport."""
    if request.method != "POST":  # By this status, a client learns that there are no streams or sessions.
        raise MethodNotAllowed(["POST"])
    require_sdk()
    from graphingest.agents.server import Session, answer

    if not request.is_json:
        abort(415, "Post a JSON-RPC message as application/json.")
    session = Session(current_workspace(), _record, lambda error: report(error).text)
    return Response(*answer(session, request.headers.items(), request.get_data()))


def _record(tool: str, graph: str, text: str, _: Exception | None) -> None:
    audited("query", graph, text)
    g.arguments = {tool: True}
