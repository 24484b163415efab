"""Lets the pages of other sites that the operator has named use the SPARQL endpoints (CORS)."""

from flask import Response, request

from graphingest.web.state import current_server

_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, HEAD, POST",
    "Access-Control-Allow-Headers": "Accept, Authorization, Content-Type, If-None-Match",
    "Access-Control-Max-Age": "600",
}


def allowed_origin() -> str | None:
    """The origin of the current request, if it is another site's and may make it.

    Such a request has the rights of its Authorization header, and never those of a cookie or a Unix user.
    """
    origin, allowed = request.environ.get("HTTP_ORIGIN"), current_server().settings.origins
    if not (origin and allowed) or request.blueprint != "sparql":
        return None
    is_own = origin == f"{request.scheme}://{request.host}"
    return origin if not is_own and (origin in allowed or "*" in allowed) else None


def preflight() -> Response | None:
    """The answer to a browser that asks whether it may send a request. That comes without credentials."""
    is_asking = request.method == "OPTIONS" and allowed_origin()
    return Response(status=204, headers=_PREFLIGHT) if is_asking else None


def add_headers(response: Response) -> Response:
    """Let the page read the answer, also if it is an error."""
    if request.blueprint == "sparql":
        response.vary.add("Origin")
    if origin := allowed_origin():
        response.headers["Access-Control-Allow-Origin"] = origin
        response.headers["Access-Control-Expose-Headers"] = (
            "Content-Disposition, ETag, Graphingest-Notes, Retry-After"
        )
    return response
