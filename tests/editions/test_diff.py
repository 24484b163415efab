"""The difference between two editions, for people and for other stores."""

import io

import pytest
import rdflib
from pyoxigraph import NamedNode, RdfFormat, Store, parse

from tests.support.graphs import BASE, XSD, exported, quads

MODEL = f"{BASE}db/model#"
AWKWARD = r"""'"\u0041 \\U0041 .' || char(10, 13, 1) || 'é> .'"""


@pytest.fixture
def changed(ingest, sqlite):
    dataset = ingest(
        sqlite,
        f"CREATE TABLE t (id int PRIMARY KEY, a text, n real); INSERT INTO t VALUES (1, {AWKWARD}, 1.5), (2, 'b', 2), (3, 'c', 3)",
    )
    before = exported(dataset)
    ingest(
        sqlite,
        f"DELETE FROM t WHERE id = 1; UPDATE t SET a = NULL, n = 4 WHERE id = 2; ALTER TABLE t ADD b text; INSERT INTO t VALUES (4, NULL, NULL, {AWKWARD})",
    )
    return before, exported(dataset)


def test_entities_are_listed_by_class_with_old_and_new_values(workspace, changed, cli):
    found = workspace.diff("db@run:1", "db")
    (only,) = found.classes
    assert list(map(str, found.model)) == ["property :T.b added (xsd:string)"]
    assert (only.iri, only.added, only.removed, only.changed, found.added, found.removed) == (
        f"{MODEL}T",
        1,
        1,
        1,
        4,
        6,
    )
    assert [(each.iri[-3:], each.action) for each in only.entities] == [
        ("T/4", "added"),
        ("T/2", "changed"),
        ("T/1", "removed"),
    ]
    assert [(each.property, each.old, each.new) for each in only.entities[1].values] == [
        (f"{MODEL}T.a", ('"b"',), ()),
        (f"{MODEL}T.n", (f'"2.0E0"^^<{XSD}double>',), (f'"4.0E0"^^<{XSD}double>',)),
    ]
    assert ':T.a  "b" -> (none)' in cli("diff", "db@run:1", "db").stdout
    assert (
        workspace.diff("db", "db").classes == ()
        and workspace.diff("db", "db@run:1", limit=0).classes[0].entities == ()
    )


def patch(workspace, format, **options):
    workspace.patch("db@run:1", "db", stream := io.BytesIO(), format=format, **options)
    return stream.getvalue().decode()


@pytest.mark.parametrize("graph", [None, "urn:g"])
def test_a_sparql_update_turns_one_into_the_other_in_oxigraph(workspace, changed, graph):
    stores = Store(), Store()
    for store, triples in zip(stores, changed, strict=True):
        store.load(triples, RdfFormat.N_TRIPLES, to_graph=graph and NamedNode(graph))
    stores[0].update(patch(workspace, "sparql-update", graph=graph))
    assert set(stores[0]) == set(stores[1])


def test_a_sparql_update_turns_one_into_the_other_in_rdflib(workspace, changed, monkeypatch):
    monkeypatch.setattr(rdflib, "NORMALIZE_LITERALS", False)
    old, new = (rdflib.Graph().parse(data=triples, format="turtle") for triples in changed)
    old.update(patch(workspace, "sparql-update"))
    assert set(old) == set(new)


def test_an_rdf_patch_turns_one_into_the_other(workspace, changed):
    first, *rows, last = patch(workspace, "rdf-patch").split("\n")[:-1]
    triples = quads(changed[0])
    for row in rows:
        {"A": triples.add, "D": triples.remove}[row[0]](*parse(row[2:], RdfFormat.N_QUADS))
    assert (first, last, triples) == ("TX .", "TC .", quads(changed[1]))
    assert patch(workspace, "rdf-patch", graph="urn:g").count(" <urn:g> .\n") == len(rows)
