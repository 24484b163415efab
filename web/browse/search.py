"""Searching the entities of a dataset or a graphmart, or of all Default Editions."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from graphingest.api import SearchResult, Workspace
from graphingest.web.auditing import audited
from graphingest.web.browse.frames import OWNER, Frame, Kind, frame_of
from graphingest.web.routes import Routes

routes = Routes("search")
_Limit = Annotated[int, Field(ge=1, le=1000)]


@dataclass(frozen=True)
class SearchPage:
    """What was `found` in one edition or graphmart."""

    frame: Frame
    found: SearchResult


@routes.view(f"{OWNER}/search", "browse/search.html", role="reader")
def search(
    workspace: Workspace,
    kind: Kind,
    name: str,
    edition: str | None = None,
    q: str = "",
    of: tuple[str, ...] = (),
    limit: _Limit = 20,
) -> SearchPage:
    """The entities that best match the words of `q`, or only the instances `of` some classes."""
    if q:
        audited("query", query=q)
    frame = frame_of(workspace, kind, name, edition)
    return SearchPage(frame, workspace.search(q, dataset=frame.on, classes=of or None, limit=limit))


@routes.view("/search", role="reader")
def search_all(
    workspace: Workspace, q: str = "", of: tuple[str, ...] = (), limit: _Limit = 20
) -> SearchResult:
    """The entities of all Default Editions that best match the words of `q`."""
    audited("query", "", q)
    return workspace.search(q, classes=of or None, limit=limit)
