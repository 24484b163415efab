"""The address of each saved query, at which an application runs it."""

import hashlib
import secrets
from dataclasses import dataclass

from flask import Response, request, url_for

from graphingest import __version__
from graphingest.api import QueryParameter, UsageError, Workspace
from graphingest.web.auditing import audited
from graphingest.web.browse.frames import OWNER, Kind, frame_of
from graphingest.web.routes import Routes
from graphingest.web.security import open_to
from graphingest.web.sparql import endpoints
from graphingest.web.sparql.results import respond
from graphingest.web.state import current_workspace

routes = Routes("saved_queries")


@dataclass(frozen=True)
class ListedQuery:
    """A saved query, which GET `url` runs."""

    name: str
    description: str
    parameters: tuple[QueryParameter, ...]
    url: str


@routes.view(f"{OWNER}/queries", role="reader")
def queries(workspace: Workspace, kind: Kind, name: str) -> list[ListedQuery]:
    """The saved queries of a dataset or a graphmart, with their parameters."""
    owner = frame_of(workspace, kind, name, None).listing.name
    return [
        ListedQuery(
            q.name,
            q.description,
            q.parameters,
            url_for("sparql.saved_query", kind=kind, name=owner, saved=q.name),
        )
        for q in workspace.saved_queries(owner).list()
    ]


@endpoints.routes.get(f"{OWNER}/queries/<saved>")  # It is guarded as an endpoint is.
@open_to("reader")
def saved_query(kind: Kind, name: str, saved: str) -> Response:
    """The answer, or 304 if the client has it."""
    pairs = endpoints.decoded(request.query_string)
    if len(given := dict(pairs)) < len(pairs):
        raise UsageError("The URL gives a parameter twice.", "Give each one value.")
    edition, format = given.pop("edition", None), given.pop("format", None)
    audited("query", f"{name}@{edition}" if edition else name, f"{saved} {given}")
    workspace = current_workspace()
    frame = frame_of(workspace, kind, name, edition)
    query = workspace.saved_queries(frame.listing.name)[saved]
    sparql, explored = query.with_values(given), workspace.explorer[frame.on]
    asked = __version__, explored.digest, sparql, format or request.headers.get("Accept")
    tag = hashlib.sha256(repr(asked).encode()).hexdigest()[:32]
    is_steady = query.is_steady
    if is_steady and request.if_none_match.contains_weak(tag):
        response = Response(status=304, headers={"Vary": "Accept"})
    else:
        response = respond(workspace.query(sparql, dataset=frame.on), format)
        # After a publish meanwhile, the answer can be of either edition.
        is_steady = is_steady and workspace.explorer[frame.on].digest == explored.digest
    if format == "json":
        del response.headers["Content-Disposition"]
    # The tag is weak, since rows without ORDER BY can come in any order.
    response.set_etag(tag if is_steady else secrets.token_hex(16), weak=True)
    return response
