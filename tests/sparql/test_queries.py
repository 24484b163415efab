import csv
import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyoxigraph import QueryResultsFormat, parse, parse_query_results

from graphingest import QueryError, UsageError, WorkspaceError
from tests.support.graphs import BASE, scalar

NAMES = "SELECT ?name ?none { ?c :Category.name ?name } ORDER BY ?name"
GRAPH = "CONSTRUCT WHERE { ?c :Category.name ?name }"
COUNT = "SELECT (COUNT(*) AS ?n) {} {{ {} }}"
ENDLESS = "{ ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }"
ENGINES = pytest.mark.parametrize("engine", ["oxigraph", "columnar"])


def written(result, format):
    stream = io.BytesIO()
    result.write(stream, format)
    return stream.getvalue()


def test_select_in_every_format(shop, shop_file, tmp_path):
    names = sorted(name for (name,) in shop_file.rows("SELECT name FROM category"))
    result = shop.query(NAMES)
    assert written(result, "csv").decode().splitlines() == ["name,none", *(f"{name}," for name in names)]
    for extension in ("tsv", "json", "xml"):
        result.write(path := tmp_path / f"out.{extension}")
        parsed = parse_query_results(path=path, format=QueryResultsFormat.from_extension(extension))
        assert [row["name"].value for row in parsed] == names
    result.write(tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {"name": names, "none": [None] * len(names)}
    with pytest.raises(UsageError, match="Only CONSTRUCT and DESCRIBE"):
        written(result, "turtle")


def test_ask(shop):
    yes, no = shop.query("ASK { ?s a :Orders }"), shop.query("ASK { ?s a :Nothing }")
    assert (bool(yes), bool(no)) == (True, False)
    assert json.loads(written(no, "json"))["boolean"] is False
    assert yes.to_arrow().to_pylist() == [{"boolean": True}]


@pytest.mark.parametrize(("query", "size"), [(GRAPH, 5), (f"DESCRIBE <{BASE}shop/Category/1>", 5)])
def test_graph_results_in_every_format(shop, tmp_path, query, size):
    result, graphs = shop.query(query), []
    for name in ("out.nt", "out.ttl", "out.rdf", "out.jsonld"):
        result.write(tmp_path / name)
        graphs.append(set(parse(path=tmp_path / name)))
    assert all(graph == graphs[0] for graph in graphs) and len(graphs[0]) == size
    assert result.to_arrow().column_names == ["subject", "predicate", "object"]
    assert len(written(result, "csv").splitlines()) == size + 1


@pytest.mark.parametrize(
    ("terms", "expected", "arrow_type"),
    [
        ("1 UNDEF 9007199254740993", [1, None, 9007199254740993], pa.int64()),
        ("1 99999999999999999999", [1, 99999999999999999999], pa.decimal128(38, 0)),
        ("1 2.50 3.0", [1, Decimal("2.5"), 3], pa.decimal128(38, 1)),
        ("1e3 'INF'^^xsd:double 1.5e-300", [1000.0, float("inf"), 1.5e-300], pa.float64()),
        ("true false", [True, False], pa.bool_()),
        ("'2024-02-29'^^xsd:date", [date(2024, 2, 29)], pa.date32()),
        (
            "'2024-01-02T03:04:05.6'^^xsd:dateTime",
            [datetime(2024, 1, 2, 3, 4, 5, 600000)],
            pa.timestamp("us"),
        ),
        ("'00FF'^^xsd:hexBinary", [b"\0\xff"], pa.binary()),
        ("'not hex'^^xsd:hexBinary", ["not hex"], pa.string()),
        (r"""'' 'a\t"b"\\n' 'c'@en <urn:x> '1'""", ["", 'a\t"b"\\n', "c", "urn:x", "1"], pa.string()),
        ("1 'n/a'", ["1", "n/a"], pa.string()),
        ("UNDEF UNDEF", [None, None], pa.string()),
        ("", [], pa.string()),
    ],
)
def test_arrow_columns_are_typed_without_loss(shop, monkeypatch, terms, expected, arrow_type):
    result = shop.query(f"SELECT ?v {{ VALUES ?v {{ {terms} }} }}")
    as_small = result.to_arrow()
    assert (as_small["v"].to_pylist(), as_small["v"].type) == (expected, arrow_type)
    monkeypatch.setattr("graphingest.sparql.results._FEW_BYTES", 0)
    monkeypatch.setattr("graphingest.storage.typed_values._FEW_TEXTS", 0)
    assert result.to_arrow() == as_small


def test_blank_nodes_and_triple_terms_are_texts_in_arrow(shop):
    [row] = shop.query("SELECT (BNODE() AS ?v) {}")
    assert row["v"].startswith("_:")
    [row] = shop.query("SELECT (TRIPLE(<urn:s>, <urn:p>, 1) AS ?v) {}")
    assert row["v"] == "<<( <urn:s> <urn:p> 1 )>>"


def test_a_solution_without_variables_is_a_row(shop):
    assert list(shop.query("SELECT * {}")) == [{}]


def test_zoned_moments_are_utc(shop):
    assert scalar(shop, "SELECT ('2024-01-02T03:04:05Z'^^xsd:dateTime AS ?v) {}") == datetime(
        2024, 1, 2, 3, 4, 5, tzinfo=UTC
    )


def test_several_datasets(workspace, shop, shop_file):
    workspace.ingest(shop_file.url, name="rdf", tables="category")
    first, second = (f"<{BASE}{name}/edition/default>" for name in ("shop", "rdf"))
    categories = "{ ?s a shop:Category } UNION { ?s a rdf_2:Category }"

    def count(clauses, pattern=categories, **options):
        return scalar(workspace, COUNT.format(clauses, pattern), **options)

    assert (count(""), count("", dataset="rdf"), count(f"FROM {first} FROM {second}", dataset="rdf")) == (
        10,
        5,
        10,
    )
    assert count(f"FROM {first} FROM {first} # FROM {second}\n") == 5
    assert count(f"FROM {first} FROM {first[:-1]}/model>", "?s a/rdfs:label 'category'") == 5
    assert count("", f"GRAPH ?g {{ {categories} }}", dataset="shop") == 10
    assert count(f"FROM NAMED {second}", f"GRAPH ?g {{ {categories} }}") == 5
    assert count(f"FROM NAMED {second}") == 0
    assert (
        scalar(
            workspace, f"BASE <{BASE}> PREFIX e: <rdf/edition/> " + COUNT.format("FROM e:default", categories)
        )
        == 5
    )
    assert scalar(workspace, f"PREFIX shop: <{BASE}rdf/model#> " + COUNT.format("", "?s a shop:Product")) == 0
    assert (
        scalar(workspace, f"PREFIXe:<{BASE}rdf/edition/> " + COUNT.format("FROMe:default", categories)) == 5
    )
    assert "There is no graph" in workspace.query("ASK FROM <urn:none> {}").notes[0]
    with pytest.raises(QueryError, match="Choose a dataset with --dataset"):
        workspace.query(NAMES)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * {\n  ?s ?p ?o\n  ?x }", "not valid SPARQL at line 3"),
        ("", "The query is empty"),
        ("SELECT * { ?s ex:p 'no:prefix' }", 'prefix "ex:", which is not declared'),
        (r"SELECT * FROM <\uZZZZ> {}", "not valid SPARQL"),
        ("BASE <http://[> SELECT * FROM <x> {}", "not valid SPARQL"),
        ("DELETE WHERE { ?s ?p ?o }", "Updates are refused"),
        ("SELECT * { ?service ?p }", "not valid SPARQL at line 1, column 2"),
        ("ASK " + "{" * 200_000 + "}" * 200_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_query(shop, query, message):
    with pytest.raises(QueryError, match=message):
        shop.query(query)
    assert shop.query("ASK {}")


@pytest.mark.parametrize(
    "query",
    [
        "ASK { SERVICE <URL> { ?s ?p ?o } }",
        "ASK { ?s ?p ?o.sErViCe SILENT<URL>{ ?s ?p ?o } }",
        "ASK { BIND (<URL> AS ?u) FILTER EXISTS { SERVICE?u {} } }",
        "PREFIX : <URL> ASK { SERVICE:x {} }",
        "ASK { \\u0053ERVICE <URL> {} }",
        "LOAD <URL>",
    ],
)
def test_a_query_opens_no_connection(shop, query):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        with pytest.raises(QueryError, match=r"refused|not valid|not declared"):
            shop.query(query.replace("URL", f"http://127.0.0.1:{listener.getsockname()[1]}/"), timeout=5)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_the_word_service_is_allowed_in_names_and_text(workspace, sqlite):
    sqlite.run("CREATE TABLE service (service TEXT); INSERT INTO service VALUES ('SERVICE <x> {}')")
    dataset = workspace.ingest(sqlite.url, name="service").dataset
    assert dataset.query("ASK { ?service a service:Service ; :Service.service 'SERVICE <x> {}' }")


@ENGINES
def test_the_time_limit(shop, engine):
    with pytest.raises(QueryError, match="time limit of 0.3 seconds.\n.*--timeout"):
        # The columnar engine would count the rows themselves without making them.
        shop.query(
            f"SELECT (SUM(STRLEN(CONCAT(STR(?a), STR(?d), STR(?g), STR(?j)))) AS ?n) {ENDLESS}",
            timeout=0.3,
            engine=engine,
        )
    assert shop.query("ASK {}")


@ENGINES
def test_the_memory_limit(workspace, shop, engine):
    workspace.set(query_memory_mb=200)
    with pytest.raises(QueryError, match="memory limit of 200 MB"):
        shop.query(f"SELECT * {ENDLESS} ORDER BY ?a", engine=engine)
    assert shop.query("ASK {}")


def test_threads_can_share_a_workspace(shop):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: scalar(shop, f"SELECT ({n} AS ?n) {{}}"), range(20))) == list(
            range(20)
        )


def test_before_anything_is_published(workspace, shop_file):
    with pytest.raises(WorkspaceError, match="no workspace"):
        workspace.query("ASK {}")
    assert not workspace.path.exists()
    with pytest.raises(QueryError, match="graphingest publish shop"):
        workspace.ingest(shop_file.url, publish=False).dataset.query("ASK {}")


@ENGINES
def test_no_text_in_csv_or_tsv_runs_as_a_formula(shop, engine):
    risky = ["=1+1", "+49 30", "-2+3", "@x", " \t=1", "\tx", "\rx"]
    plain = ["-1.5e3", 'a"=b', "a\t=b", "1-2", "'=x", "1;-2,5;-3", "C:\\n-x", "\\\\r=1"]
    rows = " ".join(f"({n} {json.dumps(text)} -{n + 1})" for n, text in enumerate(risky + plain))
    result = shop.query(f"SELECT ?t ?m {{ VALUES (?n ?t ?m) {{ {rows} }} }} ORDER BY ?n", engine=engine)

    def texts(format):
        data = written(result, format)
        if format.endswith("tsv"):
            found = [
                (row[0].value, row[1].value) for row in parse_query_results(data, QueryResultsFormat.TSV)
            ]
        else:
            found = list(csv.reader(io.StringIO(data.decode(), newline="")))[1:]
        assert [int(number) for _, number in found] == list(range(-1, -16, -1))
        return [text for text, _ in found]

    assert texts("sparql-csv") == texts("sparql-tsv") == risky + plain and not result.notes
    assert texts("csv") == texts("tsv") == [f"'{each}" for each in risky] + plain
    assert len(result.notes) == 1 and "sparql-csv" in result.notes[0]
    split = shop.query("SELECT ?t { VALUES ?t { 'a;=1+1;-A1' 'b\\n@c' } }", engine=engine)
    assert written(split, "csv") == b"t\r\na;'=1+1;'-A1\r\n\"b\n'@c\"\r\n"
    after_backslash = shop.query("SELECT ?t { VALUES ?t { 'b\\\\\\n@c' } }", engine=engine)
    assert written(after_backslash, "csv") == b't\r\n"b\\\n\'@c"\r\n'


def test_a_misspelt_term_gets_a_note(workspace, shop):
    query = "SELECT * { ?c a shop:Category OPTIONAL { ?c shop:Category.nmae ?name ; shop:unlike ?other } }"
    for queryable, prefix in ((shop, ""), (workspace.graphmarts.create("mart", "shop"), "shop")):
        assert queryable.query(query).notes == (
            f"No triple has {prefix}:Category.nmae. Did you mean {prefix}:Category.name?",
        )
    assert not shop.query("SELECT * { ?c :Category.name ?name }").notes
