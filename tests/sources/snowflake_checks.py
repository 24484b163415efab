"""Snowflake's dialect on fakesnow, which replaces the connector with DuckDB in this process.

fakesnow needs an older sqlglot, so `make test-snowflake` runs this file in an environment of its own.
"""

import socket
from decimal import Decimal

import fakesnow
import pytest
import snowflake.connector
import sqlalchemy as sa

from graphingest import JobsFailedError
from tests.support.graphs import exported, quads

URL = "snowflake://tester:made-up@localhost/shop/public"
XSD = "http://www.w3.org/2001/XMLSchema#"
# fakesnow calls DuckDB in a way that draws this advice for each statement.
pytestmark = pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result:UserWarning:fakesnow")


@pytest.fixture
def run(monkeypatch):
    """Runs statements in an empty database."""
    connect = socket.socket.connect

    def refuse(self, address):
        # The tests' own fork server, which starts query workers, is on a Unix socket.
        assert self.family == socket.AF_UNIX, f"A connection to {address} was attempted."
        connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", refuse)
    with fakesnow.patch():
        connection = snowflake.connector.connect(database="shop", schema="public")
        yield lambda *statements: [connection.cursor().execute(each) for each in statements]


@pytest.fixture
def protected():
    """The names of the tables that have a row access policy."""
    return set()


@pytest.fixture(autouse=True)
def statements(protected):
    """What is sent to Snowflake."""
    sent = []

    def note(connection, _cursor, statement, parameters, *_):
        sent.extend([statement] * (connection.dialect.name == "snowflake"))
        if statement.startswith("EXPLAIN"):  # DuckDB's plans are not Snowflake's, so this is the manual's.
            steps = [
                f"""('DynamicSecureView', '"{n} (+ RowAccessPolicy)"')""" for n in protected if n in statement
            ]
            plan = ", ".join(["('GlobalStats', NULL)", "('TableScan', 'SHOP.PUBLIC.OTHER')", *steps])
            return f'SELECT * FROM (VALUES {plan}) AS plan ("operation", "objects")', parameters
        # fakesnow answers this with primary keys in the wrong columns, so foreign keys cannot be tested.
        return "SELECT 1 WHERE false" if "IMPORTED KEYS" in statement else statement, parameters

    sa.event.listen(sa.Engine, "before_cursor_execute", note, retval=True)
    yield sent
    sa.event.remove(sa.Engine, "before_cursor_execute", note)


def values(dataset, cls):
    columns = "FILTER (isLiteral(?o) && ?p != rdfs:label)"
    found = dataset.query(f"SELECT ?p ?o {{ ?s a :{cls}; ?p ?o {columns} }}", engine="columnar")
    return {
        row["p"].value.rpartition(".")[2]: (row["o"].value, row["o"].datatype.value.removeprefix(XSD))
        for row in found.solutions()
    }


def test_values_keep_their_types_in_tables_and_queries(run, workspace):
    run(
        """CREATE TABLE item (id int PRIMARY KEY, price number(38,10), weight float, sold boolean, born date,
            clock time, seen timestamp_ntz, paid timestamp_tz, code binary, name varchar)""",
        """INSERT INTO item VALUES (9007199254740993, 1234567890123456789012345678.0123456789, 0.1, true,
            '2024-02-29', '03:04:05.6', '2024-01-02 03:04:05.6', '2024-01-02 03:04:05+00:00', X'00FF', 'é 5%')""",
    )
    queries = {"copy": "WITH every AS (SELECT * FROM item) SELECT * FROM every"}
    shop = workspace.ingest(URL, queries=queries).dataset
    expected = {
        "id": ("9007199254740993", "integer"),
        "price": ("1234567890123456789012345678.0123456789", "decimal"),
        "weight": ("0.1", "double"),
        "sold": ("true", "boolean"),
        "born": ("2024-02-29", "date"),
        "clock": ("03:04:05.6", "time"),
        "seen": ("2024-01-02T03:04:05.6", "dateTime"),
        "paid": ("2024-01-02T03:04:05Z", "dateTime"),
        "code": ("00FF", "hexBinary"),
        "name": ("é 5%", "string"),
    }
    assert values(shop, "Item") == expected
    assert values(shop, "Copy") == expected


@pytest.mark.parametrize("kind", ["date", "timestamp_ntz", "timestamp_tz"])
def test_a_cursor_load_follows_inserts_updates_and_deletes(run, workspace, kind):
    run(
        f"CREATE TABLE sale (id int PRIMARY KEY, amount number(5,2), changed {kind})",
        "INSERT INTO sale VALUES (1, 1, '2024-01-01'), (2, 2, '2024-02-01'), (3, 3, '2024-03-01')",
    )
    shop = workspace.ingest(URL).dataset
    shop.jobs.set("sale", cursor="changed")
    shop.publish()
    run(
        "UPDATE sale SET amount = 1.5, changed = '2024-04-01' WHERE id = 1",
        "DELETE FROM sale WHERE id = 2",
        "INSERT INTO sale VALUES (4, 4, NULL), (5, 5, '2020-01-01')",
    )
    assert shop.publish(load="incremental").jobs[0].load == "incremental"
    assert sorted(row["a"] for row in shop.query("SELECT ?a { ?s :Sale.amount ?a }")) == [
        Decimal("1.5"),
        3,
        4,
        5,
    ]
    assert shop.verify().agrees


def test_a_row_access_policy_fails_the_jobs_that_it_reaches_until_the_part_is_meant(
    run, workspace, protected
):
    run("CREATE TABLE pay (id int PRIMARY KEY)", "CREATE TABLE other (id int)", "INSERT INTO pay VALUES (1)")
    shop = workspace.ingest(URL, queries={"q": "SELECT id FROM PAY"}).dataset
    protected.add("PAY")
    with pytest.raises(JobsFailedError, match="(?s)PAY has a row access policy.*pay.rows=visible") as failure:
        shop.publish()
    assert {job.job for job in failure.value.run.jobs if job.error} == {"pay", "q"}
    assert workspace.sources[shop.name].sample("pay").rows == (("1",),)
    run = workspace.ingest(URL, options={"pay.rows": "visible", "q.rows": "visible"}).run
    assert {job.job: job.rows for job in run.jobs} == {"pay": 1, "other": 0, "q": 1}


def test_names_in_small_letters_are_still_spelt_so_after_they_were_recorded(run, workspace, statements):
    run('CREATE TABLE "low" ("id" int, "Mixed" int, plain int)', 'INSERT INTO "low" VALUES (1, 2, 3)')
    shop = workspace.ingest(URL).dataset
    before = quads(exported(shop))
    statements.clear()
    shop.publish()
    # DuckDB ignores case, so only the statement can show this.
    assert (
        'SELECT t."ID", t."Mixed", t."PLAIN" FROM (SELECT s.*, s."id" AS "ID" FROM "low" s) t' in statements
    )
    assert quads(exported(shop)) == before
