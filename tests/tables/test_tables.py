"""A class is a table, which has what the graph has."""

import io
import json
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from graphingest import NotFoundError, QueryError

MIXED = """
@prefix : <http://example.com/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:a a :Thing, :Rows1 ; rdfs:label "b"@en, "a"@de ; :size 1 ; :odd 1 ; :tag "x", "y" ; :iri "own" ;
   :at "2020-01-01T10:00:00Z"^^xsd:dateTime ; :on "2020-01-02"^^xsd:date ; :ok true ; :ratio 1e0 ;
   :clock "10:00:00"^^xsd:time ; :bytes "0AFF"^^xsd:hexBinary ; :next :é .
:é a :Thing ; :size 2.5 ; :odd "two" ; <http://example.org/size> "large" .
"""


def rows(result):
    return [tuple(each.values()) for each in result]


def statements(owner):
    """The subject and predicate of each value in the tables, and in the graph."""
    tabled = [
        (table.iri, row["iri"], column.property)
        for table in owner.tables
        for row in owner.sql(f'FROM "{table.name}"')
        for column in table.columns
        if column.property and row[column.name] is not None
    ]
    return sorted(tabled), sorted(
        rows(owner.query("SELECT ?c ?s ?p { ?s a ?c ; ?p ?o FILTER (?p != rdf:type) }"))
    )


def test_tables_follow_edits_and_rules_and_keep_their_editions(workspace, shop):
    shop.editions.save("before")
    shop.model.set("Orders", name="Order")
    shop.model.set("Customer.creditLimit", ignored=True)
    shop.model.set("Order.customer", inverse="orders")
    shop.model.set("Category.description", split=" ")
    shop.publish()
    tabled, stated = statements(shop)
    assert tabled == stated
    assert {"Order", "Customer_orders", "Category_description"} <= {each.name for each in shop.tables}
    assert {each.name: each.references for each in shop.tables["customer_orders"].columns} == {
        "iri": "Customer",
        "orders": "Order",
    }
    joined = 'SELECT c.label, count(*) FROM Customer c JOIN "Order" o ON o.customer = c.iri GROUP BY 1 ORDER BY 2 DESC, 1'
    asked = "SELECT ?l (COUNT(*) AS ?n) { ?o :Order.customer/rdfs:label ?l } GROUP BY ?l ORDER BY DESC(?n) ?l"
    for _ in range(3):  # Later ones read copies in memory.
        assert rows(shop.sql(joined)) == rows(shop.query(asked))
    with pytest.raises(QueryError, match="creditLimit"):
        shop.sql("SELECT creditLimit FROM Customer")
    assert rows(
        workspace.sql("SELECT count(creditLimit) > 0 FROM Customer, Orders", dataset="shop@before")
    ) == [(True,)]
    with pytest.raises(NotFoundError, match="Order"):
        shop.tables["Orders"]


def test_a_graphmart_has_merged_entities_and_derived_facts(workspace, shop):
    mart = workspace.graphmarts.create("mart", activate=False)
    mart.layers.add("all")
    mart.layers.add_step("all", "edition", edition="shop")
    customer = "https://graphingest.example/shop/Customer/"
    for update in (
        f"INSERT DATA {{ <{customer}1> owl:sameAs <{customer}2> . <{customer}3> a :Customer ; :rank 7 }}",
        "DELETE WHERE { ?c shop:Customer.country ?country }",
    ):
        mart.layers.add_step("all", "sparql", sparql=update)
    mart.layers.add_step("all", "merge", keep_all=["shop:Customer.city"])
    mart.activate()
    tabled, stated = statements(mart)
    assert tabled == stated
    assert rows(mart.sql("SELECT count(*), count(country), sum(rank) FROM Customer")) == [(23, 0, 7)]
    assert rows(mart.sql("SELECT count(*) FROM Customer_city GROUP BY iri ORDER BY 1 DESC LIMIT 2")) == [
        (2,),
        (1,),
    ]


def test_imported_values_keep_their_types_or_become_text(workspace, tmp_path):
    (file := tmp_path / "mixed.ttl").write_text(MIXED, encoding="utf-8")
    workspace.datasets.import_files(file, name="mixed")
    dataset = workspace.datasets["mixed"]
    first, second = dataset.sql("FROM Thing ORDER BY iri")
    assert first == {
        "iri": "http://example.com/a",
        "label": "a",
        "at": datetime(2020, 1, 1, 10, tzinfo=UTC),
        "bytes": b"\x0a\xff",
        "clock": time(10),
        "iri_2": "own",
        "next": "http://example.com/é",
        "odd": "1",
        "ok": True,
        "on": date(2020, 1, 2),
        "ratio": 1.0,
        "size": Decimal(1),
        "size_2": None,
    }
    assert (second["size"], second["odd"], second["size_2"]) == (Decimal("2.5"), "two", "large")
    assert rows(dataset.sql("SELECT label, language FROM Thing_label ORDER BY 1")) == [
        ("a", "de"),
        ("b", "en"),
    ]
    for _ in range(3):  # The class has the name of a copy in memory.
        assert rows(dataset.sql("SELECT tag FROM Rows1 JOIN Thing_tag USING (iri) ORDER BY 1")) == [
            ("x",),
            ("y",),
        ]


def test_only_the_columns_that_are_read_are_built_and_none_is_missed(shop):
    whole = next(iter(shop.sql("FROM Category WHERE id = 1")))
    for sql, expected in {
        "SELECT c FROM Category c WHERE id = 1": whole,
        "SELECT #4 FROM Category WHERE id = 1": whole["name"],
        "SELECT d FROM Category t(a, b, c, d) WHERE c = 1": whole["name"],
        "SELECT name.upper() FROM Category WHERE id = 1": whole["name"].upper(),
        "SELECT COLUMNS('^desc') FROM Category WHERE id = 1": whole["description"],
        "SELECT count(*) FROM Category NATURAL JOIN (SELECT 1 AS id)": 1,
        "SELECT count(*) FROM Category JOIN Product USING (name)": 0,
        "WITH Category AS (SELECT id FROM Category WHERE id = 1) FROM Category; -- end": 1,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 3) SELECT sum(i) FROM n": 6,
        "SELECT count(*) FROM Category c WHERE EXISTS (SELECT * FROM Product WHERE category = c.iri AND c.id = 1)": 1,
    }.items():
        assert rows(shop.sql(sql)) == [(expected,)], sql


def test_sql_names_the_tables_and_nothing_else(workspace, shop, tmp_path):
    stored = next(workspace.path.rglob("*.parquet"))
    for _ in range(3):  # So that there is a copy in memory.
        shop.sql("FROM Customer")
    refused = {
        f"FROM '{stored}'": "no table",
        f"DESCRIBE '{stored}'": "no table",
        f"FROM Customer, LATERAL (FROM read_parquet('{stored}'))": "not available",
        f"SELECT (SELECT 1 FROM glob('{workspace.path}/**'))": "not available",
        "FROM query('FROM rows1')": "not available",
        "FROM rows1": "no table",
        'FROM ":0", Customer': "no table",
        "FROM memory.main.rows1": "no table",
        "WITH rows1 AS (FROM rows1) FROM rows1": "no table",
        "FROM (WITH duckdb_tables AS (SELECT 1) SELECT 1), duckdb_tables": "no table",
        "FROM information_schema.tables": "no table",
        "FROM duckdb_settings()": "not available",
        "SELECT current_setting('allowed_directories')": "not available",
        "SELECT 'temp_directory'.current_setting()": "not available|not valid",
        "SELECT list_transform([1], lambda x: pg_get_viewdef(x))": "not available",
        "SELECT stats(id) FROM Customer": "not available",
        "SHOW ALL TABLES": "read-only",
        "EXPLAIN FROM Customer": "read-only",
        "SET threads = 1": "read-only",
        "SELECT 1; SELECT 2": "read-only",
        "WITH gone AS (DELETE FROM Customer RETURNING *) SELECT 1": "read-only",
        f"COPY Customer TO '{tmp_path}/out.csv'": "read-only",
        "SELECT 1\0; FROM rows1": "NUL",
        "SELECT 1\nFORM x y": "line 2, column",
        "FROM Custmer": 'Did you mean "Customer"',
        "SELECT citty FROM Customer": '"city"',
    }
    for sql, reason in refused.items():
        with pytest.raises(QueryError, match=reason) as raised:
            shop.sql(sql)
        assert str(workspace.path) in sql or str(workspace.path) not in str(raised.value)


def test_the_time_limit_holds(shop):
    with pytest.raises(QueryError, match="time limit"):
        shop.sql("SELECT sum(hash(range)) FROM range(100000000000)", timeout=0.2)


def test_formats(shop, cli):
    sql = """SELECT count(*), '=1' AS "a, b", 0.00000001 AS small, [1] AS list, TIMESTAMP '2020-01-01 10:00:00' AS "at" FROM Customer"""
    result, written = shop.sql(sql), {}
    for format in ("csv", "sparql-csv", "tsv", "json", "xml", "parquet"):
        result.write(stream := io.BytesIO(), format)
        written[format] = stream.getvalue()
    assert (
        written["csv"]
        == b"""count_star(),"a, b",small,list,at\r\n24,'=1,0.00000001,[1],2020-01-01T10:00:00\r\n"""
    )
    assert written["sparql-csv"] == written["csv"].replace(b"'", b"")
    assert json.loads(written["json"])["results"]["bindings"][0]["a_b"]["value"] == "=1"
    assert pq.read_table(io.BytesIO(written["parquet"])).to_pylist() == list(result)
    shop.sql("SELECT unnest([0, 10, -1e-7, NULL])::DECIMAL(38, 10) AS d").write(stream := io.BytesIO(), "csv")
    assert stream.getvalue() == b"d\r\n0\r\n10\r\n-0.0000001\r\n\r\n"
    assert rows(shop.sql("SELECT 1 AS a, 2 AS a")) == [(1, 2)]
    assert "OrderLine  " in cli("sql", "SHOW TABLES", "--dataset", "shop").stdout
