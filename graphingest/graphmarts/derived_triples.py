"""Stores derived triples as tables with rules, so that queries treat them as they do an edition."""

from collections.abc import Sequence

from graphingest.graphmarts.statements import respelt
from graphingest.graphs.components import Basis, Component
from graphingest.graphs.iri_templates import KeySlot
from graphingest.graphs.triple_tables import TripleTables
from graphingest.sparql.columnar.terms import Form
from graphingest.storage.engine import Engine


def store_statements(statements: str, templates: Sequence[Form], engine: Engine, stem: str) -> Component:
    """A component with the triples of a table of statements, in files whose keys begin with `stem`.

    An IRI from one of the `templates` is stored as its keys, on which it joins the editions' rows.
    """
    known = [
        tuple(part if isinstance(part, str) else KeySlot(part.value) for part in form.template)
        for form in templates
    ]
    # A copy that a query makes of a triple must be the same triple.
    table = respelt(statements, engine)
    tables = TripleTables(table, engine, known)
    job, rowsets = tables.job(), tables.store(stem)
    if table != statements:
        engine.drop(table)
    return Component(0, job, rowsets, tables.triples, Basis(0, ""))
