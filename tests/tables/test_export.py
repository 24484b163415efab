"""Tables as files, and as a property graph that Ladybug loads."""

import csv
from datetime import UTC, datetime
from decimal import Decimal

import ladybug
import pyarrow.parquet as pq
import pytest

from graphingest import UsageError

PEOPLE = r"""
@prefix : <http://example.com/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
:ann a :Person, :Author ; :note "says \"hi\",\n\\ twice" ; :nick "a", "b" ; :knows :bob, :nobody ; :wrote :book ;
     :born "2000-01-01T10:00:00Z"^^xsd:dateTime ; :height 1.75 ; :score "INF"^^xsd:double .
:bob a :Person ; :knows :ann ; :note "=1" .
:book a :Book .
"""


@pytest.fixture
def people(workspace, tmp_path):
    (file := tmp_path / "people.ttl").write_text(PEOPLE)
    workspace.datasets.import_files(file, name="people")
    return workspace.datasets["people"]


def test_each_table_is_a_file(workspace, people, tmp_path):
    people.export(tmp_path / "out", part="tables")
    assert {each.name for each in (tmp_path / "out").iterdir()} == {
        f"{t.name}.parquet" for t in people.tables
    }
    assert (
        pq.read_table(tmp_path / "out/Person.parquet").sort_by("iri")
        == people.sql("FROM Person ORDER BY iri").to_arrow()
    )
    people.export(tmp_path / "out", part="tables", format="csv")
    with (tmp_path / "out/Person.csv").open(newline="") as file:
        assert sorted(each["note"] for each in csv.DictReader(file)) == ["'=1", 'says "hi",\n\\ twice']
    with pytest.raises(UsageError, match="inside the workspace"):
        people.export(workspace.path / "out", part="tables")
    with pytest.raises(UsageError, match="folder"):
        people.export(tmp_path / "people.ttl", part="tables")


def test_ladybug_loads_each_node_and_edge_once(people, tmp_path, monkeypatch):
    people.export(folder := tmp_path / "graph", part="tables", layout="graph")
    monkeypatch.chdir(folder)
    with (
        ladybug.Database(max_db_size=1 << 30, buffer_pool_size=1 << 28) as database,
        ladybug.Connection(database) as graph,
    ):
        for statement in (folder / "ladybug.cypher").read_text().splitlines():
            graph.execute(statement)
        nodes = graph.execute("MATCH (n) RETURN n.iri, n.classes").get_all()
        edges = graph.execute("MATCH (a)-[]->(b) RETURN a.iri, b.iri").get_all()
        values = graph.execute("MATCH (n:Author) RETURN n.note, n.nick, n.born, n.height, n.score").get_all()
    assert sorted((iri[19:], classes) for iri, classes in nodes) == [
        ("ann", "Author;Person"),
        ("bob", "Person"),
        ("book", "Book"),
        ("nobody", "Resource"),
    ]
    assert sorted(f"{a[19:]}>{b[19:]}" for a, b in edges) == ["ann>bob", "ann>book", "ann>nobody", "bob>ann"]
    born = datetime(2000, 1, 1, 10, tzinfo=UTC)
    assert values == [['says "hi",\n\\ twice', '["a","b"]', born, Decimal("1.75"), float("inf")]]
    named = {line.rpartition("=")[2] for line in (folder / "neo4j.args").read_text().splitlines()[1:]}
    assert named == {each.name for each in folder.glob("*.csv")}
