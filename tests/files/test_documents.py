"""JSON and XML become linked tables, with no mapping."""

import gzip
import io
import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphingest import SourceError
from graphingest.sources.documents import text, xml_reader
from graphingest.sources.documents.layouts import Context, lay_out
from graphingest.sources.files.documents import ParsedDocument, outline
from graphingest.sources.files.options import Options
from graphingest.sources.files.spool import Spool
from graphingest.sources.files.streams import DataFile
from tests.support.documents import of_class, published, rows_of
from tests.support.tables import read

ORDERS = [
    {
        "id": 1,
        "customer": {"name": "Ann", "address": {"city": "Oslo"}},
        "tags": ["new", "gift"],
        "items": [{"sku": "A", "parts": [{"size": 2}, {"size": 3}]}, {"sku": "B"}],
    },
    {"id": 2, "customer": {"name": "Bob"}, "tags": ["old"], "items": [{"sku": "A"}]},
]
IN_XML = """<?xml version="1.0"?>
<export><orders>
  <order id="1">
    <customer><name>Ann</name><address city="Oslo"/></customer>
    <tags><tag>new</tag><tag>gift</tag></tags>
    <items><item sku="A"><parts><part size="2"/><part size="3"/></parts></item><item sku="B"/></items>
  </order>
  <order id="2"><customer><name>Bob</name></customer><tags><tag>old</tag></tags><items><item sku="A"/></items></order>
</orders></export>"""
OF_ITEM = {"orders": "Orders/1", "ordersId": "1"}
OF_PART = {"ordersItems": "OrdersItems/1/A", "ordersId": "1", "ordersItemsSku": "A"}
GRAPH = {
    "Orders/1": {
        "id": "1",
        "customerName": "Ann",
        "customerAddressCity": "Oslo",
        "tags": ["gift", "new"],
        "items": ["OrdersItems/1/A", "OrdersItems/1/B"],
    },
    "Orders/2": {"id": "2", "customerName": "Bob", "tags": "old", "items": "OrdersItems/2/A"},
    "OrdersItems/1/A": {
        **OF_ITEM,
        "sku": "A",
        "position": "1",
        "parts": ["OrdersItemsParts/1/A/1", "OrdersItemsParts/1/A/2"],
    },
    "OrdersItems/1/B": {**OF_ITEM, "sku": "B", "position": "2"},
    "OrdersItems/2/A": {"orders": "Orders/2", "ordersId": "2", "sku": "A", "position": "1"},
    "OrdersItemsParts/1/A/1": {**OF_PART, "size": "2", "position": "1"},
    "OrdersItemsParts/1/A/2": {**OF_PART, "size": "3", "position": "2"},
}


def as_lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)


def as_parquet(records):
    stream = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(records), stream)
    return stream.getvalue().to_pybytes()


@pytest.fixture
def tiny_chunks(monkeypatch):
    """Makes every array, object and element so large that it is read in runs."""

    def shrink():
        monkeypatch.setattr(text, "CHUNK_SIZE", 8)
        monkeypatch.setattr(xml_reader, "_PIECE_SIZE", 1)

    return shrink


SAVED = {
    "array": ("orders.json", json.dumps(ORDERS)),
    "wrapped": ("orders.json", json.dumps({"response": {"data": ORDERS, "next": None}}, indent=2)),
    "named list": ("export.json", json.dumps({"orders": ORDERS})),
    "pages": ("orders.json", json.dumps([ORDERS[:1], ORDERS[1:]])),
    "utf-16, gzipped": ("orders.json.gz", gzip.compress(json.dumps(ORDERS).encode("utf-16"))),
    "lines": ("orders.jsonl", as_lines(ORDERS)),
    "lines named json": ("orders.json", as_lines(ORDERS)),
    "array named jsonl": ("orders.jsonl", json.dumps(ORDERS)),
    "xml": ("orders.xml", IN_XML),
    "parquet": ("orders.parquet", as_parquet(ORDERS)),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_same_records_give_the_same_linked_graph(write, how):
    assert rows_of(write(*SAVED[how])) == GRAPH


@pytest.mark.parametrize("how", ["wrapped", "xml"])
def test_records_that_are_too_large_to_hold_give_it_too(write, tiny_chunks, how):
    tiny_chunks()
    assert rows_of(write(*SAVED[how])) == GRAPH


def test_files_of_one_record_or_one_page_each_are_one_table(write):
    for number, order in enumerate(ORDERS):
        records = write(f"one/orders-{number}.json", json.dumps(order)).parent
        pages = write(f"page/orders-{number}.json", json.dumps({"page": number, "results": [order]})).parent
    assert rows_of(records / "orders-*.json") == rows_of(records) == GRAPH
    found = rows_of(pages / "orders-*.json")
    assert sorted(each["page"] for each in of_class(found, "OrdersDocument").values()) == ["0", "1"]
    assert {key: row for key, row in found.items() if "Document" not in key} == GRAPH


def test_an_uploaded_document_is_read_whatever_it_is_called(workspace):
    workspace.sources.upload("files", ("metadata.json", io.BytesIO(json.dumps({"orders": ORDERS}).encode())))
    assert published(workspace.ingest("files").dataset) == GRAPH


def test_files_of_a_folder_are_linked_by_their_keys(write):
    write("products.xml", '<products><product sku="A"/><product sku="B"/></products>')
    write("customers.csv", "id,name\n7,Ann\n8,Bob\n")
    write("datapackage.json", '{"name": "x"}')
    orders = [{**each, "customer": {"id": 6 + each["id"]}} for each in ORDERS]
    rows = rows_of(folder := write("orders.json", json.dumps(orders)).parent)
    assert rows["Orders/2"]["customer"] == "Customers/8"
    assert rows["OrdersItems/1/B"]["products"] == "Products/B"
    assert not of_class(rows, "Datapackage") and "not read: datapackage.json" in read(folder)[1]


def test_a_document_with_values_of_its_own_links_to_its_records(write):
    rows = rows_of(write("team.json", '{"name": "Blue", "players": [{"id": 4}, {"id": 9}]}'))
    assert rows["Team/1"] == {"name": "Blue", "position": "1", "players": ["Players/4", "Players/9"]}
    assert rows["Players/9"] == {"id": "9", "position": "2", "team": "Team/1", "teamPosition": "1"}


def test_objects_that_are_keyed_by_ids_are_tables(write):
    users = {f"u{n}": {"age": n, "seen": {f"2024-01-0{n}": n * 2}} for n in (1, 2, 3)}
    path = write("users.json", json.dumps(users))
    rows = rows_of(path)
    assert rows["Users/u2"] == {"key": "u2", "age": "2", "seen": "UsersSeen/u2/2024-01-02"}
    assert rows["UsersSeen/u2/2024-01-02"]["value"] == "4"
    assert rows_of(path, options={"users.seen.keys": "names"})["Users/u2"]["seen20240102"] == "4"
    wide = rows_of(write("t.json", json.dumps({"prices": {f"name{n}": n for n in range(2001)}})))
    assert len(wide) == 2001 and wide["Prices/name7"] == {"key": "name7", "value": "7"}


def test_elements_that_are_named_by_ids_are_a_table(write):
    rows = "".join(f'<row id="{n}"><rates><C{n} value="{n}"/></rates></row>' for n in range(30))
    assert rows_of(write("t.xml", f"<t>{rows}</t>"))["TRates/7/C7"]["value"] == "7"


def test_the_properties_of_a_feature_are_its_own(write):
    feature = {"type": "Feature", "properties": {"id": 4, "type": "well"}, "geometry": {"type": "Point"}}
    rows = rows_of(write("t.geojson", json.dumps({"type": "FeatureCollection", "features": [feature]})))
    assert rows["T/4"] == {"id": "4", "type": "Feature", "propertiesType": "well", "geometryType": "Point"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("people.xml", '<people><person id="1"><pet name="Rex"/><pet name="Tom"/></person></people>'),
        ("people.xml", '<PersonSet><Person id="1"><pet name="Rex"/><pet name="Tom"/></Person></PersonSet>'),
        ("people.xml", '<export><row id="1"/></export>'),
        ("people.json", '{"data": {"id": 1}}'),
    ],
)
def test_a_wrapper_around_a_single_record_is_seen_through(write, name, content):
    assert rows_of(write(name, content))["People/1"]["id"] == "1"


def test_two_like_objects_in_each_record_stay_its_properties(write):
    record = {"billing": {"city": "Oslo"}, "shipping": {"city": "Rome"}}
    rows = rows_of(write("t.json", json.dumps([{"id": n, **record} for n in (1, 2)])))
    assert rows["T/1"] == {"id": "1", "billingCity": "Oslo", "shippingCity": "Rome"}


def test_a_field_of_several_kinds_loses_nothing_and_numbers_keep_their_digits(write):
    content = """[{"id": 1, "size": 0.12345678901234567890123456789, "n": [12345678901234567890123, 2]},
        {"id": 2, "size": {"width": 2}, "n": 7, "by": "Ann"}, {"id": 3, "by": [{"name": "Bob"}, "Cy"]}]"""
    rows = rows_of(write("t.json", content))
    assert rows["T/1"]["size"] == "0.12345678901234567890123456789"
    assert rows["T/1"]["n"] == ["12345678901234567890123", "2"]
    assert rows["T/2"] == {"id": "2", "sizeWidth": "2", "n": "7", "by": "TBy/2/1"}
    assert [each.get("value") or each["name"] for _, each in sorted(of_class(rows, "TBy").items())] == [
        *("Ann", "Bob", "Cy")
    ]


def test_order_is_kept_where_it_can_matter(write):
    record = {
        "id": 1,
        "tags": ["b", "a"],
        "ranks": [3, 1, 3],
        "ring": [[1.50, 2], [3, 4]],
        "cells": [["a", 1]],
    }
    rows = rows_of(write("t.json", json.dumps([record])))
    assert rows["T/1"] == {
        "id": "1",
        "tags": ["a", "b"],
        "ranks": ["1", "3"],
        "ranksInOrder": "[3,1,3]",
        "ring": "[[1.5,2],[3,4]]",
        "cells": "TCells/1/1",
    }
    assert (rows["TCells/1/1"]["column1"], rows["TCells/1/1"]["column2"]) == ("a", "1")


def test_xml_has_attributes_namespaces_prose_and_elements_that_repeat_only_sometimes(write):
    content = """<shelf xmlns="urn:s" xmlns:dc="urn:dc" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
      <book id="1"><title>Own</title><dc:title xml:lang="en">Other</dc:title><price currency="EUR">1.5</price>
        <about>A <em>very</em> good &amp; short one</about><author>Ann</author><gone xsi:nil="true"/></book>
      <book id="2" price="low"><price>2</price><about><em>All</em></about><author>Bob</author><author>Al</author></book>
    </shelf>"""
    assert rows_of(write("books.xml", content)) == {
        "Books/1": {
            "id": "1",
            "title": "Own",
            "dcTitle": "Other",
            "dcTitleLang": "en",
            "author": "Ann",
            "price": "1.5",
            "priceCurrency": "EUR",
            "about": "A very good & short one",
            "aboutXml": 'A <em xmlns="urn:s">very</em> good &amp; short one',
        },
        "Books/2": {
            "id": "2",
            "priceAttribute": "low",
            "price": "2",
            "about": "All",
            "aboutXml": '<em xmlns="urn:s">All</em>',
            "author": ["Al", "Bob"],
            "authorInOrder": '["Bob","Al"]',
        },
    }


def test_rows_keep_their_iris_when_other_records_change(write):
    """The records have no key, and differ only in what is nested in them."""
    records = [{"by": "Ann", "lines": [{"n": n}, {"n": 0}]} for n in (1, 2, 2)]
    before = rows_of(write("t.json", json.dumps(records)))
    others = [{"by": "Ann", "lines": [{"n": 0}, {"n": 1}], "new": 1}, *records[::-1]]
    after = rows_of(write("t.json", json.dumps(others)))
    assert len(before) == 9 and len(after) == 12 and all(after[key] == row for key, row in before.items())


def test_nested_rows_with_ids_of_their_own_keep_their_iris_when_their_record_changes(write):
    rows = rows_of(
        write("t.json", '[{"by": "Ann", "lines": [{"id": "x"}]}, {"by": "Al", "lines": [{"id": "y"}]}]')
    )
    assert of_class(rows, "TLines").keys() == {"x", "y"}


def test_parquet_keeps_the_types_of_nested_values(write):
    table = pa.table(
        {
            "id": [1, 2],
            "days": pa.array([[19782], None], pa.list_(pa.date32())),
            "more": [{"code": "12", "ratio": 0.5}, None],
            "sizes": pa.array([[("s", 1)], []], pa.map_(pa.string(), pa.int8())),
        }
    )
    pq.write_table(table, path := write("t.parquet", b""))
    rows = read(path)[0]
    assert rows["T/1"] == {
        "id": ("1", "integer"),
        "days": ("2024-02-29", "date"),
        "sizes": "TSizes/1/s",
        "moreCode": "12",
        "moreRatio": ("5.0E-1", "double"),
    }
    assert rows["TSizes/1/s"]["value"] == ("1", "integer") and len(rows) == 3
    assert read(path, options={"nested": "text"})[0]["T/1"]["more"] == '{"code":"12","ratio":0.5}'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", '{"data": [\n{"id": 1},\n{"id": }]}', "t.json, line 3: a value is expected"),
        ("t.xml", "<r>\n<a></r>", "t.xml, line 2: an end tag does not match"),
        ("t.jsonl", '{"id": 1}\n{"id": 2,\n', "t.jsonl, line 2: the line is not valid JSON"),
        ("t.jsonl", '{"id": 1}\n' + '{"a":' * 70 + "1" + "}" * 70, "t.jsonl, line 2: .* more than 64 deep"),
        ("t.json", "[]", "t.json is empty"),
        ("t.xml", "", "t.xml is empty"),
    ],
    ids=range(6),
)
def test_a_broken_document_is_refused_with_file_line_and_cause(write, name, content, message):
    with pytest.raises(SourceError, match=message):
        rows_of(write(name, content))


def test_a_row_is_limited_in_size_but_not_the_rows_within_it(write, tiny_chunks, monkeypatch):
    tiny_chunks()
    monkeypatch.setattr(text, "MAX_RECORD_CHARACTERS", 200)
    assert len(rows_of(write("t.xml", "<r>" + '<a n="1234567890"/>' * 30 + "</r>"))) == 30
    with pytest.raises(SourceError, match="t.xml has a row of over"):
        rows_of(write("t.xml", "<r>" + "<a>1234567890</a>" * 30 + "</r>"))


NAMES = st.sampled_from(["a", "b", "a_b", "data", "id", "7", "position"])
VALUES = st.recursive(
    st.none() | st.just("text") | st.just("number"),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=25,
)


def cells_of(path):
    """The rows of each table, as a file is taken apart."""
    file, options, spool = DataFile(path, path.name, "json"), Options(table="t"), Spool()
    nest = lay_out(outline(file, options)[0].outline.shape, Context(options, "json", is_one_file=True))
    parsed = ParsedDocument(DataFile(path, path.name, "json", nest=nest), options, spool, None)
    tables = {}
    for name, chain in nest.chains.items():
        names = [column for column, each in chain[-1].fields.items() if each.form != "order"]
        rows = (pa.table(cells).to_pylist() for _, cells in parsed.batches(name, names))
        tables[name] = [{key: cell for key, cell in row.items() if cell} for each in rows for row in each]
    spool.close()
    return tables


@settings(max_examples=150, derandomize=True, deadline=None)
@given(VALUES)
def test_each_value_of_any_document_is_in_one_cell_however_it_is_cut(tmp_path_factory, value):
    numbers = iter(range(1000, 9999))
    content = re.sub('"text"', lambda _: f'"x{next(numbers)}"', json.dumps(value))
    content = re.sub('"number"', lambda _: str(next(numbers)), content)
    (path := tmp_path_factory.getbasetemp() / "any.json").write_text(content)
    tables = cells_of(path)
    assert sorted(re.findall(r"\d{4}", str(tables))) == sorted(re.findall(r"\d{4}", content))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "CHUNK_SIZE", 8)
        assert cells_of(path) == tables


def test_a_json_text_is_a_value_even_if_it_marks_a_missing_one_in_csv(write):
    records = [{"id": n, "size": size} for n, size in enumerate([2.5, "N/A", None, 3.5])]
    rows = rows_of(write("t.json", json.dumps(records)))
    assert [rows[f"T/{n}"].get("size") for n in range(3)] == ["2.5", "N/A", None]


def test_the_order_of_elements_whose_names_take_turns_is_kept(write):
    orders = ["dt dd dd dt dd", "dt dd dt dd dd", "dt dd dd"]
    lists = ("".join(f"<{name}>x{at}</{name}>" for at, name in enumerate(each.split())) for each in orders)
    rows = rows_of(
        write("t.xml", "<r>" + "".join(f'<t id="{n}">{x}</t>' for n, x in enumerate(lists)) + "</r>")
    )
    assert [rows[f"T/{n}"].get("elementOrder") for n in range(3)] == [*orders[:2], None]


def test_a_key_that_a_parquet_map_repeats_has_its_last_value(tmp_path):
    entries = pa.array([[("a", 1), ("b", 2), ("a", 3)], [("a", 4)]], pa.map_(pa.string(), pa.int32()))
    pq.write_table(pa.table({"id": [1, 2], "m": entries}), tmp_path / "t.parquet")
    rows = of_class(rows_of(tmp_path / "t.parquet"), "TM")
    assert {key: each["value"] for key, each in rows.items()} == {"1/a": "3", "1/b": "2", "2/a": "4"}
