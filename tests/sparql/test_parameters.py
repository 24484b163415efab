"""Saved queries with typed parameters, from Python, the command line and HTTP."""

import io
from datetime import date
from decimal import Decimal

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openapi_spec_validator import validate
from pyoxigraph import Store

from graphingest import QueryError, UsageError, with_values
from tests.support.web import web_client

CUSTOMERS = """#+ $country: string = "France"  # Where they are
#+ $most: integer = 10
SELECT ?name { ?c :Customer.country $country ; :Customer.name ?name } ORDER BY ?name LIMIT $most"""
URL = "/datasets/shop/queries/customers"


def echoed(kind, value):
    query = with_values(f"#+ $v: {kind}\nSELECT ($v AS ?x) ('$v' AS ?text) {{}} # $v", {"v": value})
    ((term, text),) = Store().query(query)
    assert text.value == "$v"
    return term


@settings(max_examples=50)
@given(st.lists(st.sampled_from([*"\"'\\\n\r#{}$v\0é", "\\u0022", "'''", " AS ?y) "])).map("".join))
def test_a_text_stays_one_value(text):
    assert echoed("string", text).value == text


@pytest.mark.parametrize(
    ("kind", "value", "expected"),
    [
        ("integer", -5, "-5"),
        ("decimal", Decimal("1E-7"), "0.0000001"),
        ("decimal", 1e-7, "0.0000001"),
        ("integer", 500.0, "500"),
        ("double", "1.5e3", "1500"),
        ("boolean", False, "false"),
        ("date", date(2024, 2, 29), "2024-02-29"),
        ("dateTime", "2024-02-29T10:00:00Z", "2024-02-29T10:00:00Z"),
    ],
)
def test_a_value_has_its_type(kind, value, expected):
    term = echoed(kind, value)
    assert (term.value, term.datatype.value.rpartition("#")[2]) == (expected, kind)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("integer", "1 }"),
        ("integer", "1\n"),
        ("date", "2023-02-29"),
        ("iri", "a:b> <c:d"),
        ("string", "\udc80"),
    ],
)
def test_a_value_of_another_type_is_refused(kind, value):
    with pytest.raises(UsageError, match=f'"v" must be of type {kind}'):
        echoed(kind, value)


def test_a_query_that_would_ignore_or_mistake_a_parameter_is_not_saved(shop):
    for query, message in {
        "#+ $v string\nASK {}": "not understood",
        "#+ $v: text\nASK {}": 'no type "text"',
        "#+ $format: string\nASK {}": "its URL uses",
        "#+ $v: integer = ten\nASK {}": "must be of type integer",
        "#+ $v: string\nASK { ?s ?p ?v }": "cannot be a variable",
        "#+ $v: integer\nASK { FILTER (1<$v&&$v>1) }": "put spaces",
        "#+ $v: string\nSELECT $v {}": "line 2",
    }.items():
        with pytest.raises((QueryError, UsageError), match=message):
            shop.saved_queries.save("wrong", query)
    assert shop.saved_queries.list() == []


def test_it_runs_by_name_by_each_route(workspace, shop, shop_file, cli):
    shop_file.run(
        "UPDATE customer SET country = 'France'; UPDATE customer SET country = 'Côte d''Ivoire', name = 'Awa' WHERE rowid = 1"
    )
    shop.publish()
    shop.saved_queries.save("customers", CUSTOMERS, description="Those of a country")
    assert len(list(shop.saved_queries.run("customers", parameters={"most": 2}))) == 2
    options = "--dataset", "shop", "--saved", "customers", "--format", "csv"
    assert cli("query", *options, "-p", "country=Côte d'Ivoire").stdout.split() == ["name", "Awa"]
    with web_client(workspace) as client:
        asked = {"country": "Côte d'Ivoire"}
        first = client.get(URL, query_string=asked)
        assert [row["name"]["value"] for row in first.json["results"]["bindings"]] == ["Awa"]
        assert client.get(URL, query_string=asked | {"format": "csv"}).text.split()[1:] == ['"Awa"']
        parquet = client.get(URL, query_string=asked | {"format": "parquet"}).data
        assert pq.read_table(io.BytesIO(parquet)).to_pydict() == {"name": ["Awa"]}
        for wrong, said in {"most=x": "integer", "contry=x": "country", "most=1&most=2": "twice"}.items():
            assert (refusal := client.get(f"{URL}?{wrong}")).status_code == 400 and said in refusal.text
        assert "Awa" not in client.get("/api/query", query_string={"on": "shop", "query": CUSTOMERS}).text

        known = {"If-None-Match": first.headers["ETag"]}
        assert client.get(URL, query_string=asked, headers=known).status_code == 304
        assert client.get(URL, headers=known).status_code == 200
        shop_file.run("UPDATE customer SET name = 'Aya' WHERE name = 'Awa'")
        shop.publish()
        assert "Aya" in client.get(URL, query_string=asked, headers=known).text
        assert "Awa" in client.get(URL, query_string=asked | {"edition": "run:2"}).text
        shop.saved_queries.save("clock", "SELECT (NOW() AS ?now) {}")
        clock = client.get("/datasets/shop/queries/clock")
        assert (
            client.get(clock.request.path, headers={"If-None-Match": clock.headers["ETag"]}).status_code
            == 200
        )

        assert [each["url"] for each in client.get("/api/datasets/shop/queries").json][1] == URL
        document = client.get("/api/openapi.json").json
    validate(document | {"paths": {URL: document["paths"][URL]}, "components": {}, "security": []})
    assert [(p["name"], p["schema"]) for p in document["paths"][URL]["get"]["parameters"][:2]] == [
        ("country", {"type": "string", "default": "France"}),
        ("most", {"type": "integer", "default": 10}),
    ]


@pytest.mark.parametrize(("clause", "value"), [("LIMIT", -1), ("offset # rows\n", 10**30), ("LIMIT", [1])])
def test_a_value_that_is_no_number_of_rows_is_named(clause, value):
    query = f"#+ $most: integer\nSELECT * {{}} {clause} $most"
    with pytest.raises(UsageError, match='parameter "most"'):
        with_values(query, {"most": value})
    assert with_values(query, {"most": "+5"}).endswith(" 5 ")
