import pytest

from tests.support.graphs import exported, values


def names(dataset):
    rows = dataset.query(
        """SELECT ?term ?label { GRAPH ?g { ?term rdfs:label ?label ; a ?kind
        FILTER (?kind IN (owl:Class, owl:DatatypeProperty, owl:ObjectProperty)) } }"""
    )
    return {row["term"].partition("#")[2]: row["label"] for row in rows}


def test_names_follow_the_conventions(ingest, sqlite):
    dataset = ingest(
        sqlite,
        """CREATE TABLE customer (CustomerID INTEGER PRIMARY KEY, HTTPStatus, "2nd address");
        CREATE TABLE invoice_line (id INTEGER PRIMARY KEY, UNIT_PRICE, buyer_id REFERENCES customer,
            o_custkey REFERENCES customer, ReportsTo REFERENCES invoice_line);
        CREATE TABLE trip (origin REFERENCES customer, target REFERENCES customer)""",
    )
    assert set(names(dataset)) == {
        *("Customer", "Customer.customerId", "Customer.httpStatus", "Customer.2ndAddress"),
        *(
            "InvoiceLine",
            "InvoiceLine.id",
            "InvoiceLine.unitPrice",
            "InvoiceLine.buyerId",
            "InvoiceLine.buyer",
        ),
        *(
            "InvoiceLine.oCustkey",
            "InvoiceLine.customer",
            "InvoiceLine.reportsTo",
            "InvoiceLine.reportsToInvoiceLine",
        ),
        *("Trip", "Trip.origin", "Trip.target", "Trip.originCustomer", "Trip.targetCustomer"),
        *("Customer.targetCustomer", "Customer.targetCustomerOf"),
    }


def test_names_that_collide_are_distinct_and_never_change(ingest, sqlite):
    dataset = ingest(
        sqlite,
        """CREATE TABLE t (id INTEGER PRIMARY KEY, "a b", a_b, "A-b"); INSERT INTO t VALUES (1, 'x', 'y', 'z')""",
    )
    assert names(dataset) == {"T": "t", "T.id": "id", "T.aB": "a b", "T.aB_2": "a_b", "T.aB_3": "A-b"}
    ingest(sqlite, """ALTER TABLE t DROP "a b"; ALTER TABLE t ADD "a.b"; CREATE TABLE "_t" (id)""")
    expected = {
        "T": "t",
        "T.id": "id",
        "T.aB": "a b",
        "T.aB_2": "a_b",
        "T.aB_3": "A-b",
        "T.aB_4": "a.b",
        "T_2": "_t",
        "T_2.id": "id",
    }
    assert names(dataset) == expected
    assert values(dataset, "T.aB_3") == {"1": "z"}


def test_columns_that_differ_only_in_case(ingest, postgresql):
    dataset = ingest(
        postgresql, 'CREATE TABLE t (id int PRIMARY KEY, a int, "A" int); INSERT INTO t VALUES (1, 2, 3)'
    )
    assert (values(dataset, "T.a"), values(dataset, "T.a_2")) == (
        {"1": ("2", "integer")},
        {"1": ("3", "integer")},
    )


@pytest.mark.parametrize(
    ("table", "column", "name"),
    [
        ("заказ_клиента", "полная цена", "ЗаказКлиента.полнаяЦена"),
        ("顧客", "名前", "顧客.名前"),
        ("ग्राहक", "पूरा नाम", "ग्राहक.पूरानाम"),
        ("%", "?", "Table.column"),
        ('it\'s "x" `y` %s :z', "{a}; -- %(b)s \\", "ItSXYSZ.aBS"),
        ("select", "filename", "Select.filename"),
    ],
)
def test_any_name_can_be_read_and_queried(ingest, database, table, column, name):
    table, column = ('"' + each.replace('"', '""') + '"' for each in (table, column))
    dataset = ingest(
        database, f"CREATE TABLE {table} ({column} VARCHAR(5) PRIMARY KEY); INSERT INTO {table} VALUES ('v')"
    )
    assert [row["v"] for row in dataset.query(f"SELECT ?v {{ ?s :{name} ?v }}")] == ["v"]
    assert exported(dataset, "mapping", "nt") and dataset.publish().status == "succeeded"
