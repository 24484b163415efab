"""Refuses requests that another site has made a browser send."""

import secrets

from flask import abort, g, request, session

from graphingest.web.parameters import CSRF_FIELD
from graphingest.web.responses import is_api_request


def require_own_origin() -> None:
    """Another site may link to a page, and do nothing else."""
    headers = request.environ
    origin, site = headers.get("HTTP_ORIGIN"), headers.get("HTTP_SEC_FETCH_SITE", "none")
    is_link = headers.get("HTTP_SEC_FETCH_DEST") == "document" and request.method == "GET"
    if (origin and origin != f"{request.scheme}://{request.host}") or not (
        is_link or site in ("none", "same-origin")
    ):
        abort(
            403,
            "The request came from another site. Behind a proxy, the server needs `serve --public-url`.",
        )


def csrf_token() -> str:
    """The value that this browser's forms must send."""
    token: str = session.get(CSRF_FIELD) or session.setdefault(CSRF_FIELD, secrets.token_urlsafe(24))
    return token


def is_from_own_page() -> bool:
    """Whether a browser vouches that the request is a form on one of this server's pages."""
    headers = request.headers
    return (headers.get("Sec-Fetch-Site"), headers.get("Sec-Fetch-Mode")) == ("same-origin", "navigate")


def is_from_own_origin() -> bool:
    """Whether a browser has named the origin. Any but this server's has been refused already."""
    return "Origin" in request.headers


def has_token() -> bool:
    """Whether the request has the token that it needs.

    Programs need none for the JSON API, unless they post a form with a session's cookie.
    """
    if is_api_request() and (request.is_json or not g.get("has_session")):
        return True
    given, expected = (
        request.headers.get("X-CSRF-Token") or request.form.get(CSRF_FIELD, ""),
        session.get(CSRF_FIELD),
    )
    return bool(expected) and secrets.compare_digest(given.encode(), str(expected).encode())
