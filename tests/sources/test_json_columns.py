"""The JSON columns of databases are taken apart on request, as documents in files are."""

import json

import pytest

from graphingest import JobsFailedError, SourceError
from tests.files.test_documents import GRAPH, ORDERS
from tests.support.documents import of_class, published
from tests.support.graphs import exported

ASKED = {"nested": "tables"}


def script(kind, orders=ORDERS):
    rows = (
        "({}, '{}', '{}', '{}')".format(
            each["id"], *(json.dumps(each[name]) for name in ("customer", "tags", "items"))
        )
        for each in orders
    )
    columns = f"id integer PRIMARY KEY, customer {kind}, tags {kind}, items {kind} CHECK (items IS NOT NULL)"
    return f"CREATE TABLE orders ({columns}); INSERT INTO orders VALUES {', '.join(rows)};"


def test_json_columns_give_the_graph_that_a_file_gives(database, ingest):
    """MariaDB declares its JSON as text, so the columns are named."""
    options = {f"orders.{name}.nested": "tables" for name in ("customer", "tags", "items")}
    assert published(ingest(database, script("json"), options=options)) == GRAPH


def test_they_stay_text_until_an_ingest_is_asked(postgresql, ingest, workspace):
    dataset = ingest(postgresql, script("jsonb"))
    before = published(dataset)
    workspace.sources[dataset.name].set(options=ASKED)
    dataset.publish()
    assert before["Orders/2"]["tags"] == '["old"]' and published(dataset) == before
    workspace.ingest(dataset.name)
    postgresql.run(
        """UPDATE orders SET customer = '{"name": "Cy", "new": 1}', items = '[{"sku": "C"}]' WHERE id = 2"""
    )
    dataset.jobs.set("orders", mode="merge")
    run = dataset.publish(load="incremental")
    rows = published(dataset)
    assert rows["Orders/2"]["customerName"] == "Cy" and of_class(rows, "OrdersItems").keys() == {
        "1/A",
        "1/B",
        "2/C",
    }
    assert "left out: orders.customer_new" in "\n".join(run.notes)
    postgresql.run("""UPDATE orders SET customer = '{"name": ["Cy", "Di"]}' WHERE id = 2""")
    with pytest.raises(JobsFailedError):
        dataset.publish()
    assert published(dataset) == rows


def test_hiding_and_erasure_reach_what_is_in_them(sqlite, ingest):
    view = "CREATE VIEW whole AS SELECT id, customer FROM orders;"
    hidden = {"exclude_columns": ["orders.customer_address"], "tables": ["orders", "whole"]}
    dataset = ingest(sqlite, script("json") + view, options={"orders.nested": "tables"}, **hidden)
    assert b"Oslo" not in exported(dataset) and b"Ann" in exported(dataset)
    dataset.jobs.set("orders", filter="json_extract(customer, '$.name') <> 'Bob'")
    dataset.jobs.set("orders_items", filter="sku = 'A'")
    dataset.publish()
    assert of_class(published(dataset), "OrdersItems").keys() == {"1/A"}
    dataset.erase("orders", key=1)
    dataset.publish()
    assert published(dataset) == {}


def test_a_table_without_a_key_is_refused(sqlite, ingest):
    with pytest.raises(SourceError, match="t has no key"):
        ingest(sqlite, """CREATE TABLE t (v json); INSERT INTO t VALUES ('[{"a": 1}]');""", options=ASKED)
