"""Chinook and Northwind, from each database they come in, answer SPARQL as they answer SQL."""

import re
from decimal import Decimal

import pytest

from tests.support.graphs import shared_data
from tests.support.servers import sqlite_database

CHINOOK_ROWS = {
    "Album": 347,
    "Artist": 275,
    "Customer": 59,
    "Employee": 8,
    "Genre": 25,
    "Invoice": 412,
    "InvoiceLine": 2240,
    "MediaType": 5,
    "Playlist": 18,
    "PlaylistTrack": 8715,
    "Track": 3503,
}
NORTHWIND_ROWS = {
    "Categories": 8,
    "Customers": 93,
    "EmployeeTerritories": 49,
    "Employees": 9,
    "OrderDetails": 2155,
    "Orders": 830,
    "Products": 77,
    "Regions": 4,
    "Shippers": 3,
    "Suppliers": 29,
    "Territories": 53,
}
# In the SQL, a name in braces is spelt as each database has it.
CHINOOK_QUESTIONS = [
    (
        """SELECT ?genre (SUM(?price * ?quantity) AS ?revenue) { ?line :InvoiceLine.unitPrice ?price ;
           :InvoiceLine.quantity ?quantity ; :InvoiceLine.track/:Track.genre/:Genre.name ?genre } GROUP BY ?genre""",
        """SELECT g.{Name}, SUM(l.{UnitPrice} * l.{Quantity}) FROM {InvoiceLine} l JOIN {Track} t USING ({TrackId})
           JOIN {Genre} g USING ({GenreId}) GROUP BY g.{Name}""",
    ),
    (
        """SELECT ?name ?boss { ?e :Employee.lastName ?name OPTIONAL { ?e :Employee.reportsToEmployee/:Employee.lastName ?boss } }""",
        "SELECT e.{LastName}, b.{LastName} FROM {Employee} e LEFT JOIN {Employee} b ON b.{EmployeeId} = e.{ReportsTo}",
    ),
    (
        """SELECT ?country (COUNT(*) AS ?n) { ?i :Invoice.invoiceDate ?at ; :Invoice.customer/:Customer.country ?country
           FILTER (?at >= "2024-01-01T00:00:00"^^xsd:dateTime) } GROUP BY ?country""",
        """SELECT c.{Country}, COUNT(*) FROM {Invoice} i JOIN {Customer} c USING ({CustomerId})
           WHERE i.{InvoiceDate} >= '2024-01-01' GROUP BY c.{Country}""",
    ),
    (
        "SELECT ?name { ?t :Track.name ?name FILTER NOT EXISTS { ?t :Track.composer ?c } }",
        "SELECT {Name} FROM {Track} WHERE {Composer} IS NULL",
    ),
]
NORTHWIND_QUESTIONS = [
    (
        """SELECT ?category (SUM(?quantity) AS ?n) { ?line :OrderDetails.quantity ?quantity ;
           :OrderDetails.product/:Products.category/:Categories.categoryName ?category } GROUP BY ?category""",
        """SELECT c.{CategoryName}, SUM(d.{Quantity}) FROM {Order Details} d JOIN {Products} p USING ({ProductID})
           JOIN {Categories} c USING ({CategoryID}) GROUP BY c.{CategoryName}""",
    ),
    (
        """SELECT ?company ?freight { ?o :Orders.customer/:Customers.companyName ?company ; :Orders.freight ?freight
           FILTER NOT EXISTS { ?o :Orders.shippedDate ?shipped } }""",
        "SELECT c.{CompanyName}, o.{Freight} FROM {Orders} o JOIN {Customers} c USING ({CustomerID}) WHERE o.{ShippedDate} IS NULL",
    ),
    (
        "SELECT ?id (STRLEN(STR(?picture)) / 2 AS ?bytes) { ?c :Categories.categoryId ?id ; :Categories.picture ?picture }",
        "SELECT {CategoryID}, length({Picture}) FROM {Categories}",
    ),
]


def spelt(sql, kind):
    def name(match):
        snake = re.sub(r" |(?<=[a-z])(?=[A-Z])", "_", match[1]).lower()
        return snake if kind == "postgresql" else f'"{match[1]}"'

    return re.sub(r"\{(.*?)\}", name, sql)


def comparable(rows):
    return sorted(
        (
            tuple(round(float(v), 6) if isinstance(v, int | float | Decimal) else v for v in row)
            for row in rows
        ),
        key=str,
    )


def check(dataset, database, expected_rows, questions):
    counts = dataset.query("SELECT ?class (COUNT(*) AS ?n) { ?s a ?class } GROUP BY ?class")
    assert {row["class"].partition("#")[2]: row["n"] for row in counts} == expected_rows
    assert not any(job.misfits for job in dataset.runs.list()[-1].jobs)
    for sparql, sql in questions:
        expected = comparable(database.rows(spelt(sql, database.kind)))
        assert expected and comparable(row.values() for row in dataset.query(sparql)) == expected


def test_chinook(ingest, database):
    folder = shared_data("chinook")
    if database.kind == "sqlite":
        database = sqlite_database(folder / "chinook.sqlite")
    else:
        name, start = {"postgresql": ("PostgreSql", "\\c chinook;"), "mariadb": ("MySql", "USE `Chinook`;")}[
            database.kind
        ]
        database.run((folder / f"Chinook_{name}.sql").read_text(encoding="utf-8-sig").partition(start)[2])
    check(ingest(database), database, CHINOOK_ROWS, CHINOOK_QUESTIONS)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_northwind(ingest, request, kind):
    folder, rows = shared_data("northwind"), dict(NORTHWIND_ROWS)
    if kind == "sqlite":
        database = sqlite_database(folder / "northwind.sqlite")
    else:
        database = request.getfixturevalue(kind)
        database.run((folder / "postgresql" / "northwind.sql").read_text(encoding="utf-8"))
        rows |= {"Customers": 91, "Shippers": 6, "UsStates": 51, "Region": rows.pop("Regions")}
    dataset = ingest(database)
    check(dataset, database, rows, NORTHWIND_QUESTIONS)
    assert [job.rows for job in dataset.jobs if "emo" in job.name] == [0, 0]


def test_northwind_views(ingest):
    database = sqlite_database(shared_data("northwind") / "northwind.sqlite")
    jobs = ingest(database, tables="*").jobs.list()
    assert len(jobs) == 13 + 16
    assert all(job.rows == database.rows(f'SELECT count(*) FROM "{job.table}"')[0][0] for job in jobs)
