"""The catalog, which is the home page, and its list of graphmarts."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from flask import Response, request

from graphingest.api import Hit, Listing, Workspace
from graphingest.web.browse.frames import Frame, Page, PageNumber, page_of
from graphingest.web.browse.rdf_formats import FORMATS, FormatName, negotiated
from graphingest.web.responses import whole_response
from graphingest.web.routes import Routes
from graphingest.web.state import is_admin

routes = Routes("catalog")
routes.add_app_template_global(Frame, "frame_for")
_PAGE_SIZE = 25
_MOST_HITS = 6
_MOST_FACET_VALUES = 30


@dataclass(frozen=True)
class CatalogPage:
    """`facets` have their chosen and their commonest values. `hits` say where the words were found."""

    found: Page[Listing]
    triples: int
    facets: dict[str, dict[str, int]]
    hits: dict[str, Page[Hit]]


@routes.view("/", "browse/catalog.html", role="reader")
def catalog(
    workspace: Workspace,
    q: str = "",
    kind: tuple[str, ...] = (),
    health: tuple[str, ...] = (),
    updated: tuple[str, ...] = (),
    tag: tuple[str, ...] = (),
    owner: tuple[str, ...] = (),
    licence: tuple[str, ...] = (),
    order: Literal["name", "updated", "size"] = "name",
    page: PageNumber = 1,
) -> CatalogPage:
    """The datasets and graphmarts that have all the words of `q`, and a chosen value in each facet."""
    chosen = {
        "kind": kind,
        "health": health,
        "updated": updated,
        "tag": tag,
        "owner": owner,
        "licence": licence,
    }
    listings = workspace.explorer.find(q, chosen, order=order, unpublished=is_admin())
    found = page_of(listings.found, page, _PAGE_SIZE)
    hits = (
        workspace.explorer.hits(q, [each.name for each in found.items]) if q.strip() and found.items else {}
    )
    return CatalogPage(
        found,
        sum(each.triples or 0 for each in listings.found),
        {
            name: {
                v: n for i, (v, n) in enumerate(counts.items()) if i < _MOST_FACET_VALUES or v in chosen[name]
            }
            for name, counts in listings.facets.items()
        },
        {name: page_of(_parts(own), 1, _MOST_HITS) for name, own in hits.items()},
    )


@routes.view("/dcat-ap", role="reader")
def dcat_ap(workspace: Workspace, format: FormatName | None = None) -> Response:
    """The catalog in DCAT-AP 3, for harvesting: in `format`, or as the Accept header asks, or as Turtle."""
    chosen = format or negotiated() or "turtle"
    write = partial(workspace.catalog.export, format=chosen, dcat_ap=request.url_root)
    response = whole_response(write, FORMATS[chosen].media_type)
    response.vary.add("Accept")
    return response


def _parts(hits: list[Hit]) -> list[Hit]:
    """Leaves out the dataset itself, and a column that only repeats the property that it fills."""
    properties = {each.name for each in hits if each.kind == "property"}
    parts = (each for each in hits if each.kind not in ("dataset", "graphmart"))
    return [each for each in parts if each.kind != "column" or each.detail not in properties]


@routes.view("/graphmarts", "browse/graphmarts.html", role="reader")
def graphmarts(workspace: Workspace, page: PageNumber = 1) -> Page[Listing]:
    """The graphmarts, with their size, freshness and health."""
    listings = workspace.explorer.listings(unpublished=is_admin())
    return page_of([each for each in listings if each.kind == "graphmart"], page, _PAGE_SIZE)
