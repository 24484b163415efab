"""What a query's process is told of the graphs that it reads."""

from collections.abc import Iterable
from functools import cache

import sqlalchemy as sa
from pyoxigraph import BlankNode, Literal, NamedNode, Quad

from graphingest.graphs.blends import Blend
from graphingest.graphs.components import model_graph_iri
from graphingest.policy.callers import Caller
from graphingest.records import builds, catalog, editions
from graphingest.records.folder import WorkspaceFolder
from graphingest.sparql.protocol import GraphContents, GraphKey, GraphsRequest, TextTriple
from graphingest.sparql.syntax.tree import BLANK
from graphingest.views.view import View


def load_contents(folder: WorkspaceFolder, wanted: GraphsRequest) -> list[GraphContents] | None:
    """The contents of graphs that a scope has listed, or None if one has been removed meanwhile."""

    @cache
    def blend_of(caller: Caller, build: int) -> tuple[Blend, dict[str, GraphContents]]:
        if (contents := builds.load_contents(connection, build)) is None:
            raise sa.exc.NoResultFound
        view = View.of_blend(blend := contents.blend, caller)
        return blend, {iri: GraphContents([*rules]) for iri, rules in view.graphs().items()}

    def of_blend(key: GraphKey) -> GraphContents:
        blend, layers = blend_of(key.caller, key.number)
        if key.iri == model_graph_iri(blend.iri):
            return _document(blend.model_quads())
        return layers.get(key.iri, GraphContents())

    def classes(key: GraphKey) -> GraphContents:
        if key.kind == "blend":
            return _classes(View.of_blend(blend_of(key.caller, key.number)[0], key.caller))
        return _classes(View.of(editions.load_edition(connection, key.number), key.caller))

    try:
        with folder.transaction() as connection:
            if wanted.classes:
                return [*map(classes, wanted.keys)]
            return [
                of_blend(key) if key.kind == "blend" else _contents(connection, key) for key in wanted.keys
            ]
    except sa.exc.NoResultFound:
        return None


def _contents(connection: sa.Connection, key: GraphKey) -> GraphContents:
    if key.kind == "catalog":
        from graphingest.catalog.description import catalog_quads

        return _document(catalog_quads(key.iri, catalog.load_entries(connection, whole=True)))
    view = View.of(editions.load_edition(connection, key.number), key.caller)
    if key.kind == "edition":
        return GraphContents([*view.rules])
    from graphingest.model.documents import common_quads, model_quads

    quads = model_quads if key.kind == "model" else common_quads
    return _document(quads(view.vocabulary, view.jobs, NamedNode(key.iri)))


def _classes(view: View) -> GraphContents:
    from graphingest.model.classes import classes_of

    found = {
        each.vocabulary.namespace.terms + definition.name: definition
        for each in view.portions
        if each.vocabulary
        for definition in classes_of((own.job for own in (*each.components, *each.copied)), ())
    }
    return GraphContents(classes=found)


def _document(quads: Iterable[Quad]) -> GraphContents:
    return GraphContents(triples=sorted(map(_as_text, quads)))


def _as_text(quad: Quad) -> TextTriple:
    subject, value = (
        each.value if isinstance(each, NamedNode | Literal) else str(each)
        for each in (quad.subject, quad.object)
    )
    term = quad.object
    if isinstance(term, Literal):
        datatype = f"@{term.language}" if term.language else term.datatype.value
    else:
        datatype = BLANK if isinstance(term, BlankNode) else ""
    return subject, quad.predicate.value, value, datatype
