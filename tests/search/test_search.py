"""Finding entities by their text, by each route."""

import json

import pytest

import graphingest
from graphingest import NotFoundError, QueryError
from tests.support.servers import sqlite_database
from tests.support.traces import files_with
from tests.support.web import web_client

PEOPLE = """
CREATE TABLE person (id INTEGER PRIMARY KEY, name TEXT, city TEXT, note TEXT);
INSERT INTO person VALUES (1, 'Søren Kierkegaard', 'København', NULL), (2, 'José Martí', 'La Habana', 'poet'),
  (3, 'Νίκος Καζαντζάκης', 'Ηράκλειο', NULL), (4, '村上春樹', 'Kyoto', NULL), (5, 'Martina Strauß', 'Wien', NULL),
  (6, 'Ann Lee', 'Leeds', 'Wrote on Kierkegaard'), (4711, 'Zebulon Quagmire', 'Wien', NULL);
CREATE TABLE book (code TEXT PRIMARY KEY, title TEXT);
INSERT INTO book VALUES ('AB/77', 'Kierkegaard and his times'), ('CD 1', 'Wien');
"""


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    (database := sqlite_database(folder / "db.sqlite")).run(PEOPLE)
    (workspace := graphingest.open(folder / "workspace")).ingest(database.url)
    return workspace


def found(searchable, text, **options):
    return [each.iri.split("/", 4)[-1] for each in searchable.search(text, **options).entities]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("KIERKEGAARD soren", ["Person/1"]),
        ("kierkegaard", ["Person/1", "Book/AB%2F77", "Person/6"]),
        ("marti\u0301", ["Person/2", "Person/5"]),
        ("καζαντζακησ", ["Person/3"]),
        ("春樹", ["Person/4"]),
        ("strauss wien", ["Person/5"]),
        ("wien", ["Book/CD%201", "Person/5", "Person/4711"]),
        ("quag zeb", ["Person/4711"]),
        ("zebulon qaugmire", ["Person/4711"]),
        ("kobenhaven", ["Person/1"]),
        ("annlee", ["Person/6"]),
        ("leeann", []),
        ("josemarti habana", ["Person/2"]),
        ("andhistimes", ["Book/AB%2F77"]),
        ("zebulonquagmier", ["Person/4711"]),
        ("quag mire", ["Person/4711"]),
        ("kier ke gaard", ["Person/1", "Book/AB%2F77", "Person/6"]),
        ("47 11", []),
        ("4711", ["Person/4711"]),
        ("4712", []),
        ("person 2", ["Person/2"]),
        ("ab/77", ["Book/AB%2F77"]),
        ('poet" OR label:* (', []),
        ("?!", []),
    ],
)
def test_what_is_found_and_in_which_order(people, text, expected):
    assert found(people, text) == expected


def test_a_result_says_how_many_there_are_and_where_the_words_stand(people):
    result = people.search("kierkegaard", classes="Person", limit=2)
    assert [(each.label, each.excerpt) for each in result.entities] == [
        ("Søren Kierkegaard", None),
        ("Ann Lee", "Wrote on Kierkegaard"),
    ]
    assert people.search("kierkegaard", limit=1).total == 3
    with pytest.raises(NotFoundError, match="Person"):
        people.search("ann", classes="Persn")
    with pytest.raises(QueryError, match="at most 32 words"):
        people.search(" ".join(map(str, range(33))))


@pytest.mark.parametrize("engine", ["columnar", "oxigraph"])
def test_a_query_joins_the_matches(people, engine):
    query = (
        'SELECT ?city { ?p :Person.city ?city ; gi:search "kierkegaard" ; gi:score ?s %s } ORDER BY DESC(?s)'
    )
    assert [row["city"] for row in people.query(query % "", engine=engine)] == ["København", "Leeds"]
    assert [row["city"] for row in people.query(query % "; gi:limit 1", engine=engine)] == ["København"]
    assert not people.query('ASK { ?p gi:search "nothing at all" }', engine=engine)
    assert not people.query('ASK FROM <urn:other> { ?p gi:search "ann" }', engine=engine)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("?p gi:search ?text", "a text in quotes"),
        ('?p gi:search "a" ; gi:limit 0', "from 1 to"),
        ('GRAPH ?g { ?p gi:search "a" }', "inside GRAPH"),
        ('?p gi:search "a" ?', "line 1"),
        ('?p gi:search "wien"', "finds 3 entities"),
    ],
)
def test_a_pattern_that_cannot_be_answered_in_full_is_refused(people, pattern, message, monkeypatch):
    monkeypatch.setattr("graphingest.sparql.search.MOST_MATCHES", 2)
    with pytest.raises(QueryError, match=message):
        people.query(f"SELECT * {{ {pattern} }}")


def test_the_command_and_the_server_find_the_same(people, cli):
    printed = json.loads(cli("search", "jose", "marti", "--json", "--workspace", people.path).stdout)
    assert [each["label"] for each in printed["entities"]] == ["José Martí"]
    with web_client(people) as client:
        assert client.get("/api/search?q=jose+marti").json == printed
        assert client.get("/api/datasets/db/search?q=jose+marti").json["found"] == printed
        assert "José Martí" in client.page("/datasets/db/search?q=jose+marti")


def test_it_follows_a_publish_and_keeps_the_shards_of_other_tables(workspace, sqlite, ingest, monkeypatch):
    monkeypatch.setattr("graphingest.index.text_shards._SMALL_ROWS", 0)
    monkeypatch.setattr("graphingest.index.text_index._ENTITIES_AT_ONCE", 3)
    dataset = ingest(sqlite, PEOPLE)
    assert dataset.search("person").total == 7
    before = set(workspace.path.glob("store/*text*"))
    sqlite.run("UPDATE person SET name = 'Ann Bancroft' WHERE id = 6")
    dataset.publish()
    assert found(dataset, "ann bancroft") == ["Person/6"]
    after = set(workspace.path.glob("store/*text*"))
    assert (len(before), len(after), len(before & after)) == (2, 2, 1)
    assert found(workspace, "bancroft", dataset="db@run:1") == []

    for each in after:
        (each / "meta.json").write_text("damaged")
    assert found(dataset, "bancroft") == ["Person/6"]


def test_an_erasure_leaves_nothing_in_the_index(workspace, sqlite, ingest):
    dataset = ingest(sqlite, PEOPLE)
    graphmart = workspace.graphmarts.create("mart", editions=["db"])
    assert found(graphmart, "quagmire") == found(dataset, "quagmire") == ["Person/4711"]
    shards = list(workspace.path.glob("store/*text*"))
    shards = [each for each in shards if "erson" in (each / "made-from.json").read_text()]
    dataset.erase("person", keys=[4711])
    assert shards and not any(each.exists() for each in shards)  # Their words are compressed.
    assert not files_with(workspace.path, "Zebulon Quagmire")
    assert found(graphmart, "quagmire") == found(dataset, "quagmire") == []
    assert found(dataset, "strauss") == ["Person/5"]


def test_imported_rdf_is_searched(workspace, tmp_path):
    (file := tmp_path / "terms.ttl").write_text(
        '<http://e.org/oak> a <http://e.org/Tree> ; <http://www.w3.org/2004/02/skos/core#prefLabel> "Chêne"@fr ;'
        ' <http://e.org/habitat> "temperate forest" ; <http://e.org/age> 300 .'
        '<http://e.org/ash> <http://xmlns.com/foaf/0.1/name> "Frêne" .',
        encoding="utf-8",
    )
    workspace.datasets.import_files(file, name="terms")
    assert [(e.iri, e.label) for e in workspace.search("forest chene").entities] == [
        ("http://e.org/oak", "Chêne")
    ]
    assert workspace.search("ash").entities[0].label == "Frêne"
