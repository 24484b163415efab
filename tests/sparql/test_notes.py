"""What a query is told about its likely mistakes."""

from urllib.parse import unquote

import pytest

import graphingest
from graphingest import QueryError
from tests.support.graphs import BASE
from tests.support.servers import sqlite_database
from tests.support.web import web_client

PRICES = "CREATE TABLE t (id INTEGER PRIMARY KEY, price INTEGER, day DATE); INSERT INTO t VALUES (1, 5, '2020-01-01'), (2, 'n/a', NULL)"


@pytest.mark.parametrize(
    ("query", "note"),
    [
        (
            "SELECT ?s { ?s :T.price ?p FILTER (?p > 1) }",
            'FILTER (?p > 1) is a type error where ?p is "n/a", so',
        ),
        (f"ASK {{ <{BASE}db/T/2> :T.price ?p FILTER (?p * 2 > 1) }}", 'where ?p is "n/a"'),
        ("SELECT * { ?s a :T OPTIONAL { ?s :T.price ?p FILTER (?p > 1) } }", 'where ?p is "n/a"'),
        ("SELECT ?s { ?s :T.day ?d FILTER (?d > '2019') }", 'where ?d is "2020-01-01"^^xsd:date'),
        (
            "SELECT (SUM(?p) AS ?x) { ?s :T.price ?p }",
            'SUM(?p) is unbound for a group with a row where ?p is "n/a".',
        ),
        ("SELECT (AVG(1 / (?n - 1)) AS ?x) { ?s :T.id ?n }", 'where ?n is "1"^^xsd:integer.'),
        ("SELECT (MAX(?d) AS ?x) { ?s a :T OPTIONAL { ?s :T.day ?d } }", "where ?d is unbound."),
        (
            "SELECT (REGEX('a', 'a(') AS ?x) {}",
            'REGEX with the pattern "a(" is an error for every row: missing )',
        ),
        (
            "SELECT ?prise { ?s :T.price ?price }",
            "?prise occurs only once, and is never bound. Did you mean ?price?",
        ),
        (f"SELECT ?x {{ <{BASE}db/T/1> :T.id ?n }} ORDER BY ?x", "?x is never bound. Use it in a pattern"),
        (
            "SELECT ?thing { ?thing a :T . ?thnig :T.id 1 }",
            "?thnig occurs only once, so it joins nothing. Did you mean ?thing?",
        ),
        (
            "SELECT ?n { ?s :T.id ?n . ?ss :T.day [] }",
            "?ss occurs only once, so it joins nothing. Did you mean ?s?",
        ),
        ("SELECT ?s { ?s :T.day ?d } GROUP BY ?s HAVING (MAX(?d) > 3)", 'where MAX(?d) is "2020-01-01"'),
        ("SELECT ?s { ?s :T.id ?n FILTER (?n = '1') }", "compares different types where ?n is"),
        ("SELECT * { ?s :T.id ?point_lat ; :T.day ?point_lon }", None),
        ("SELECT ?s { ?s :T.price ?p FILTER (?p > 1 && isNumeric(?p)) }", None),
        ("SELECT (SUM(?p) AS ?x) { ?s :T.price ?p ; :T.id 1 }", None),
        ("SELECT ?s { ?s :T.price ?p FILTER (?p = 5) }", None),
        ("SELECT ?name { ?name :T.id ?names ; :T.id ?name2 ; :T.day ?day }", None),
    ],
)
def test_note(prices, query, note):
    for _ in range(2):  # The second time, its translation is known.
        notes = prices.query(query).notes
        assert len(notes) == bool(note) and (not note or note in notes[0]), notes


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prices")
    (database := sqlite_database(folder / "db.sqlite")).run(PRICES)
    with graphingest.open(folder / "workspace") as workspace:
        yield workspace.ingest(database.url, name="db").dataset


def test_a_missing_group_by_is_named(prices):
    with pytest.raises(
        QueryError, match=r"(?s)selects \?d \?s, which GROUP BY does not name.*GROUP BY \?d \?s,"
    ):
        prices.query("SELECT ?d (STR(?s) AS ?t) (SUM(?p) AS ?x) { ?s :T.price ?p ; :T.day ?d }")


def test_a_renamed_term_is_named(workspace, sqlite, ingest):
    dataset = ingest(sqlite, PRICES)
    dataset.model.set("T.price", name="cost")
    dataset.model.set("T.day", iri="https://schema.org/date")
    query = "ASK { ?s :T.price ?p ; :T.day ?d }"
    assert not dataset.query(query).notes
    dataset.publish()
    assert dataset.query(query).notes == (
        "No triple has :T.day, which an edit has renamed. Use <https://schema.org/date>.",
        "No triple has :T.price, which an edit has renamed. Use :T.cost.",
    )
    dataset.saved_queries.save("costs", "SELECT * { ?s a :T ; :T.cost ?c }")
    assert not workspace.query(query, dataset="db@run:1").notes
    with web_client(workspace) as client:
        answer = client.get("/datasets/db/queries/costs?edition=run:1")
    assert "No triple of db@run:1 has :T.cost." in unquote(answer.headers["Graphingest-Notes"])


@pytest.mark.parametrize("engine", ["auto", "oxigraph", "columnar"])
def test_a_star_keeps_the_order_of_the_query(prices, engine):
    for number in (1, 2):
        query = (
            f"SELECT DISTINCT # *\n* {{ ?z :T.id {number} ; :T.price ?m FILTER (TRUE) BIND (2 * 3 AS ?a) }}"
        )
        assert prices.query(query, engine=engine).to_arrow().column_names == ["z", "m", "a"]


def test_explain_comes_before_the_query_runs(cli, shop):
    endless = (
        "SELECT (SUM(STRLEN(CONCAT(STR(?c), STR(?f), STR(?i)))) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }"
    )
    done = cli("query", endless, "--explain", "--timeout", "3", code=1)
    assert done.stderr.startswith("Engine: columnar") and "time limit" in done.stderr
