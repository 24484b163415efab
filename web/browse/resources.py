"""The instances of a class, and a page or an RDF description for every IRI."""

import re
from dataclasses import dataclass
from io import BytesIO
from typing import Annotated, Literal
from urllib.parse import quote, unquote, urlsplit

from flask import Response, after_this_request, redirect, render_template, request, url_for
from pydantic import Field
from werkzeug.exceptions import NotFound
from werkzeug.wrappers import Response as AnyResponse

from graphingest.api import Entity, Explored, Instances, NotFoundError, UsageError, Workspace
from graphingest.web.auditing import audited
from graphingest.web.browse.frames import OWNER, Frame, Kind, PageNumber, explore, frame_on
from graphingest.web.browse.rdf_formats import FORMATS, Format, FormatName, negotiated
from graphingest.web.responses import is_api_request
from graphingest.web.routes import Routes
from graphingest.web.security import open_to
from graphingest.web.state import current_workspace

routes = Routes("resources")
_ENTITY_PAGE = "browse/entity.html"


@routes.app_template_global()
def resource_url(iri: str, on: str | None = None) -> str:
    """The local page of an IRI. A table has thousands of these, for which `url_for` is too slow."""
    return f"{request.script_root}/resource?iri={quote(iri, ':/')}" + (f"&on={quote(on, ':@')}" if on else "")


@dataclass(frozen=True)
class InstancesPage:
    """The `instances` of one of the `classes`, which are named by their IRIs."""

    frame: Frame
    classes: dict[str, str]
    instances: Instances | None
    condition: str | None = None


@routes.view(f"{OWNER}/instances", "browse/instances.html", role="reader")
def instances(
    workspace: Workspace,
    kind: Kind,
    name: str,
    edition: str | None = None,
    of: str | None = None,
    q: str = "",
    via: str | None = None,
    to: str | None = None,
    order: str | None = None,
    descending: bool = False,
    page: PageNumber = 1,
    size: Annotated[int, Field(ge=1, le=500)] = 25,
    count: bool = False,
) -> InstancesPage:
    """Instances `of` a class, or those with `q` in a text, or whose property `via` leads `to` an IRI.

    Without `count`, a search may stop at 1,000 matches, and then `has_more`.
    """
    audited("read", query=" ".join(filter(None, [of, q, via, to])))
    frame, explored = explore(workspace, kind, name, edition)
    classes = {each.iri: each.name for each in explored.outline().classes if each.instances}
    if bool(via) != bool(to):
        raise UsageError("`via` and `to` go together.")
    if not (of := of or next(iter(classes), None)):
        return InstancesPage(frame, classes, None)
    link = (via, to) if via and to else None
    found = explored.instances(
        of,
        page=page,
        size=size,
        order_by=order,
        descending=descending,
        containing=q.strip(),
        link=link,
        count=count,
    )
    condition = link and f"{explored.names.term(link[0])} is {explored.names.shown(link[1])}"
    return InstancesPage(frame, classes | {found.of.iri: found.of.name}, found, condition)


@dataclass(frozen=True)
class EntityPage:
    """`owners` has, for a link that comes in, the class of its subjects if there is only one."""

    frame: Frame | None
    entity: Entity
    owners: dict[str, str]
    formats: dict[FormatName, Format]


@routes.view("/resource", _ENTITY_PAGE, role="reader")
def resource(
    workspace: Workspace, iri: str, on: str | None = None, format: FormatName | None = None
) -> EntityPage | AnyResponse:
    """An entity or a term of a model, with its links in and out, in the edition `on` or where it belongs.

    It is given as RDF in `format`, or if the Accept header asks for that.
    """
    after_this_request(_varying)
    audited("read", query=iri)
    format, explorer = format or (None if is_api_request() else negotiated()), workspace.explorer
    frame = frame_on(workspace, on) if on else None
    explored = explorer[frame.on] if frame else None
    try:
        frame = frame or frame_on(workspace, explorer.locate(iri))
        audited("read", frame.on, iri)
        explored = explored or explorer[frame.on]
        return _as_rdf(workspace, explored, iri, format) if format else _as_page(frame, explored, iri)
    except NotFoundError:
        if format or (frame and iri.startswith(frame.listing.iri)):
            raise
        # Pages link to every IRI, also to those of other people's vocabularies.
        return EntityPage(frame, Entity(iri, explorer.shortener()(iri)), {}, {})


def _as_page(frame: Frame, explored: Explored, iri: str) -> EntityPage | AnyResponse:
    if not is_api_request() and (page := _own_page(frame, explored, iri)):
        return redirect(page, 303)
    entity, owners = explored.entity(iri), explored.outline().owners
    incoming = {each.property: owners.get(each.property, []) for each in entity.incoming}
    only = {link: own[0].iri for link, own in incoming.items() if len(own) == 1}
    return EntityPage(frame, entity, only, FORMATS if entity.types or entity.properties else {})


def _varying(response: AnyResponse) -> AnyResponse:
    response.vary.add("Accept")
    return response


def _as_rdf(workspace: Workspace, explored: Explored, iri: str, format: FormatName) -> Response:
    document = BytesIO()
    # A client leaves out a term's fragment when it asks for it, so it needs the whole document.
    if (part := _document(explored, iri)) is None:
        explored.describe(iri, document, format=format)
    else:
        workspace.export(explored.name, document, part=part, format=format)
    return Response(document.getvalue(), mimetype=FORMATS[format].media_type)


def _document(explored: Explored, iri: str) -> Literal["model", "shapes"] | None:
    root = explored.names.vocabulary.namespace.root
    return "model" if iri == f"{root}model" else "shapes" if iri == f"{root}shapes" else None


def _own_page(frame: Frame, explored: Explored, iri: str) -> str | None:
    """A dataset, a model, a class and a property have better pages than a list of their triples."""
    outline = explored.outline()
    if iri in (frame.listing.iri, explored.facts.iri):
        return frame.url()
    if _document(explored, iri):
        return frame.url("datasets.model")
    if iri in outline.by_iri:
        return frame.url("datasets.model", of=iri)
    if owners := outline.owners.get(iri):
        owner = owners[0]
        name = next(each.name for each in owner.properties if each.iri == iri)
        return frame.url("datasets.model", of=owner.iri, _anchor=f"{owner.name}.{name}")
    return None


@routes.get("/<path:path>")
@open_to("reader")
def at_own_path(path: str) -> str | AnyResponse:
    """Where a dataset's base IRI is this server's, its IRIs are addresses."""
    workspace, root = current_workspace(), request.host_url
    if not any(each.iri.startswith(root) for each in workspace.explorer.listings(unpublished=False)):
        raise NotFound
    # `path` has lost the difference between `/` and `%2F`, which keys depend on.
    asked = urlsplit(request.environ["REQUEST_URI"]).path.removeprefix("/")
    iri = root + re.sub("(%[89A-Fa-f][0-9A-Fa-f])+", lambda letters: unquote(letters[0]), asked)
    if isinstance(found := resource(workspace, iri), AnyResponse):
        return found
    if not found.entity:
        raise NotFound
    return render_template(_ENTITY_PAGE, result=found, json_url=url_for(".api_resource", iri=iri))
