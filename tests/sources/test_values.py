"""No value is lost, rounded or invented, in any database."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg

import graphingest
from tests.support.graphs import converted, exported, quads, values


def column(ingest, database, declared, *literals):
    """The published values of a column with these SQL literals, in order, with None where there is none."""
    rows = ", ".join(f"({number}, {literal})" for number, literal in enumerate(literals))
    dataset = ingest(
        database, f"CREATE TABLE t (id INTEGER PRIMARY KEY, v {declared}); INSERT INTO t VALUES {rows}"
    )
    assert len(values(dataset, "T.id")) == len(literals)
    found = values(dataset, "T.v")
    return [found.get(str(number)) for number in range(len(literals))]


def misfits(workspace):
    return [each for job in workspace.runs.list()[-1].jobs for each in job.misfits]


def typed(datatype, *forms):
    return [(form, datatype) for form in forms]


def test_integers_beside_nulls_stay_exact(ingest, database):
    found = column(ingest, database, "BIGINT", "NULL", 1, 9007199254740993, -(2**63) + 1)
    assert found == [None, *typed("integer", "1", "9007199254740993", "-9223372036854775807")]


def test_only_null_is_missing_text(ingest, database):
    assert column(ingest, database, "VARCHAR(9)", "NULL", "''", "'None'", "'NA'") == [None, "", "None", "NA"]


def test_a_column_without_values_keeps_its_declared_type(ingest, database, workspace):
    dataset = ingest(
        database,
        """CREATE TABLE nulls (id INTEGER PRIMARY KEY, n INTEGER, d DATE); INSERT INTO nulls VALUES (1, NULL, NULL);
        CREATE TABLE later (id INTEGER PRIMARY KEY, price DECIMAL(5,2))""",
    )
    model = exported(dataset, "model")
    assert b"xsd:date" in model and b"xsd:decimal" in model
    database.run("UPDATE nulls SET n = 7, d = '2024-02-29'; INSERT INTO later VALUES (1, 2.5)")
    ingest(database)
    assert exported(dataset, "model") == model
    assert [schema.version for schema in workspace.sources["db"].schemas()] == [1]
    assert values(dataset, "Nulls.d") == {"1": ("2024-02-29", "date")}
    assert values(dataset, "Later.price") == {"1": ("2.5", "decimal")}


@pytest.mark.parametrize("server", ["postgresql", "mariadb"])
@pytest.mark.parametrize(
    ("declared", "forms"),
    [
        ("NUMERIC(30,10)", ["12345678901234567890.0123456789", "0", "0.00000001", "-100"]),
        ("NUMERIC(65,30)", ["1" * 35 + "." + "7" * 30, "10"]),
        ("NUMERIC(2,2)", ["0.5", "-0.05", "0"]),
        ("NUMERIC(10,0)", ["100", "0"]),
    ],
)
def test_decimals_keep_every_digit(ingest, request, workspace, server, declared, forms):
    assert column(ingest, request.getfixturevalue(server), declared, *forms) == typed("decimal", *forms)
    assert not misfits(workspace)


def test_postgresql_numerics_without_a_usual_scale(ingest, postgresql):
    dataset = ingest(
        postgresql,
        """CREATE TABLE t (id int PRIMARY KEY, free numeric, hundreds numeric(5,-2));
        INSERT INTO t VALUES (1, 1.0 / 3, 1200), (2, 1e40, 0), (3, 2.50, NULL)""",
    )
    assert sorted(values(dataset, "T.free").values()) == typed(
        "decimal", "0." + "3" * 20, "1" + "0" * 40, "2.5"
    )
    assert sorted(values(dataset, "T.hundreds").values()) == typed("decimal", "0", "1200")


def test_doubles_have_their_canonical_form(ingest, database):
    found = column(
        ingest, database, "DOUBLE PRECISION", 0, 100, "0.1", "-1e-7", "1.5e300", "0.30000000000000004"
    )
    assert found == typed("double", "0.0E0", "1.0E2", "1.0E-1", "-1.0E-7", "1.5E300", "3.0000000000000004E-1")


def test_special_floats_are_doubles(ingest, postgresql):
    found = column(ingest, postgresql, "float8", "'NaN'", "'Infinity'", "'-Infinity'", "'-0'", 0)
    assert found == typed("double", "NaN", "INF", "-INF", "-0.0E0", "0.0E0")


def test_special_numerics_are_reported_text(ingest, postgresql, workspace):
    found = column(ingest, postgresql, "numeric", "'NaN'", "'Infinity'", "'-Infinity'", 1)
    assert found == ["NaN", "Infinity", "-Infinity", ("1", "decimal")]
    assert [each.count for each in misfits(workspace)] == [3]


@pytest.mark.parametrize(("server", "declared"), [("postgresql", "real"), ("mariadb", "FLOAT")])
def test_single_precision_is_not_widened_with_noise(ingest, request, server, declared):
    found = column(ingest, request.getfixturevalue(server), declared, 32.38, 16777216)
    assert found == typed("double", "3.238E1", "1.6777216E7")


def test_sqlite_reals_in_a_decimal_column_are_decimals(ingest, sqlite, workspace):
    found = column(
        ingest, sqlite, "DECIMAL(5,2)", 2.99, 3, "0.1 + 0.2", "1e-7", 1234567.891234, 9007199254740993
    )
    assert found == typed(
        "decimal", "2.99", "3", "0.30000000000000004", "0.0000001", "1234567.891234", "9007199254740993"
    )
    assert not misfits(workspace)


def test_mysql_tinyint_is_not_a_boolean(ingest, mariadb):
    assert column(ingest, mariadb, "TINYINT(1)", 0, 1, 2, -1) == typed("integer", "0", "1", "2", "-1")


def test_postgresql_time_zones_do_not_depend_on_the_connection(postgresql, monkeypatch):
    postgresql.run("""CREATE TABLE t (id int PRIMARY KEY, plain timestamp, zoned timestamptz);
        INSERT INTO t VALUES (1, '2024-03-31 02:30:00.120', '2024-03-31 02:30:00+02')""")
    graphs = []
    for zone in ("Asia/Kolkata", "America/Los_Angeles"):
        monkeypatch.setenv("PGTZ", zone)
        monkeypatch.setenv("PGDATESTYLE", "German")
        graphs.append(converted(postgresql.url))
    assert graphs[0] == graphs[1]
    assert b'"2024-03-31T02:30:00.12"^^' in graphs[0] and b'"2024-03-31T00:30:00Z"^^' in graphs[0]


def test_mysql_time_zones_do_not_depend_on_the_connection(mariadb):
    mariadb.run("""SET time_zone = '+02:00'; CREATE TABLE t (id int PRIMARY KEY, plain DATETIME(6), zoned TIMESTAMP NULL);
        INSERT INTO t VALUES (1, '2024-03-31 02:30:00.120', '2024-03-31 02:30:00')""")
    graphs = [
        converted(f"{mariadb.url}?init_command=SET time_zone='{zone}'") for zone in ("%2B05:30", "-08:00")
    ]
    assert graphs[0] == graphs[1]
    assert b'"2024-03-31T02:30:00.12"^^' in graphs[0] and b'"2024-03-31T00:30:00Z"^^' in graphs[0]


@pytest.mark.parametrize(
    ("kind", "impossible"),
    [
        ("mariadb", ["0000-00-00", "2024-00-15"]),
        ("postgresql", ["infinity", "-infinity", "0044-03-15 BC"]),
        ("sqlite", ["0000-00-00", "2024-00-15", "2023-02-29", "infinity", "2024-01-01 10:00:00"]),
    ],
)
def test_impossible_dates_are_reported_text(ingest, request, workspace, kind, impossible):
    literals = [f"'{text}'" for text in (*impossible, "9999-12-31", "0001-01-01")]
    found = column(ingest, request.getfixturevalue(kind), "DATE", *literals)
    assert found == [*impossible, *typed("date", "9999-12-31", "0001-01-01")]
    assert [each.count for each in misfits(workspace)] == [len(impossible)]


def test_sqlite_spellings_of_a_moment(ingest, sqlite, workspace):
    spellings = {
        "2024-01-02": "2024-01-02T00:00:00",
        "2024-01-02 03:04": "2024-01-02T03:04:00",
        "2024-01-02 03:04:05.000": "2024-01-02T03:04:05",
        "2024-01-02T03:04:05.120Z": "2024-01-02T03:04:05.12Z",
        "2024-01-02 03:04:05+02:00": "2024-01-02T03:04:05+02:00",
        "2024-01-02 03:04:05.123456789": "2024-01-02T03:04:05.123456789",
    }
    assert column(ingest, sqlite, "DATETIME", *(f"'{text}'" for text in spellings)) == typed(
        "dateTime", *spellings.values()
    )
    assert not misfits(workspace)


def test_misfits_are_kept_and_reported_with_table_key_and_column(ingest, sqlite, workspace):
    assert column(ingest, sqlite, "INTEGER", 1, "'n/a'", 2.5, "x'12'") == [
        ("1", "integer"),
        "n/a",
        "2.5",
        "X'12'",
    ]
    (report,) = misfits(workspace)
    assert (report.table, report.column, report.count) == ("t", "v", 3)
    assert [(each.key, each.value) for each in report.examples] == [
        ("1", "n/a"),
        ("2", "2.5"),
        ("3", "X'12'"),
    ]


def test_a_misfit_after_many_clean_rows(ingest, sqlite):
    dataset = ingest(
        sqlite,
        """CREATE TABLE t (id INTEGER PRIMARY KEY, v REAL);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 70000)
        INSERT INTO t SELECT i, CASE WHEN i = 69999 THEN 1234567.891234 WHEN i = 70000 THEN 'late' END FROM n""",
    )
    assert [row["v"] for row in dataset.query("SELECT ?v { ?s :T.v ?v } ORDER BY STR(?v)")] == [
        "1234567.891234",
        "late",
    ]


def test_sqlite_text_that_is_not_utf8_is_reported(ingest, sqlite, workspace):
    assert column(ingest, sqlite, "TEXT", "CAST(x'636166e9' AS TEXT)", "'café'") == ["caf\\xe9", "café"]
    assert [each.count for each in misfits(workspace)] == [1]


def test_sqlite_columns_without_a_type_take_that_of_their_values(ingest, sqlite):
    dataset = ingest(
        sqlite, "CREATE TABLE t (id PRIMARY KEY, a, b); INSERT INTO t VALUES (1, 2, 'x'), (2, 2.5, 3)"
    )
    assert values(dataset, "T.a") == {"1": ("2", "decimal"), "2": ("2.5", "decimal")}
    assert values(dataset, "T.b") == {"1": "x", "2": "3"}


WKT = "http://www.opengis.net/ont/geosparql#wktLiteral"
POSTGRESQL_TYPES = [
    ("int[][]", "'{{1,1},{1,NULL}}'", ("1", "integer")),
    ("text[]", """'{"a,b"}'""", "a,b"),
    ("mood", "'ok'", "ok"),
    ("price", "1.5", ("1.5", "decimal")),
    ("pair", "ROW(1, NULL)", "(1,)"),
    ("json", """'{"b": 1.10,  "a": []}'""", '{"b": 1.10,  "a": []}'),
    ("jsonb", """'{"a": 12345678901234567890.5}'""", '{"a": 12345678901234567890.5}'),
    ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("interval", "'1 year 2 months 3 days 04:05:06.7'", ("P1Y2M3DT4H5M6.7S", "duration")),
    ("bytea", r"'\x00ff'", ("00FF", "hexBinary")),
    ("point", "'(1.5,2)'", ("POINT(1.5 2)", WKT)),
    ("money", "12.34", ("12.34", "decimal")),
    ("inet", "'192.0.2.1/24'", "192.0.2.1/24"),
    ("int4range", "'[1,5)'", "[1,5)"),
    ("time", "'04:05:06.70'", ("04:05:06.7", "time")),
    ("timetz", "'04:05:06+02'", ("04:05:06+02:00", "time")),
    ("boolean", "true", ("true", "boolean")),
    ("char(4)", "'ab'", "ab"),
    ("bit(3)", "B'101'", "101"),
    ("xml", "'<a>b</a>'", "<a>b</a>"),
]
MYSQL_TYPES = [
    ("ENUM('ok','sad')", "'ok'", "ok"),
    ("SET('a','b')", "'b'", "b"),
    ("JSON", """'{"a": 1.10}'""", '{"a": 1.10}'),
    ("UUID", "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("VARBINARY(4)", "x'00ff'", ("00FF", "hexBinary")),
    ("BLOB", "''", ("", "hexBinary")),
    ("POINT", "ST_GeomFromText('POINT(1.5 2)', 4326)", ("POINT(1.5 2)", WKT)),
    ("BIT(3)", "b'101'", ("5", "integer")),
    ("YEAR", "2024", ("2024", "integer")),
    ("INT(5) ZEROFILL", "7", ("7", "integer")),
    ("TIME(3)", "'04:05:06.7'", ("04:05:06.7", "time")),
    ("TIME", "'-838:59:59'", "-838:59:59"),
    ("TIMESTAMP NULL", "'0000-00-00 00:00:00'", "0000-00-00 00:00:00"),
    ("VARCHAR(9) CHARACTER SET latin1", "'café'", "café"),
]


def create_typed_table(database, types):
    if database.kind == "postgresql":
        database.run("""CREATE TYPE mood AS ENUM ('ok'); CREATE TYPE pair AS (a int, b int);
            CREATE DOMAIN amount AS numeric(6,2); CREATE DOMAIN price AS amount CHECK (VALUE > 0)""")
    columns = ", ".join(f"c{number} {declared}" for number, (declared, _, _) in enumerate(types))
    database.run(f"""CREATE TABLE t (id int PRIMARY KEY, {columns});
        INSERT INTO t VALUES (1, {", ".join(literal for _, literal, _ in types)}); INSERT INTO t (id) VALUES (2)""")


@pytest.mark.parametrize(("server", "types"), [("postgresql", POSTGRESQL_TYPES), ("mariadb", MYSQL_TYPES)])
def test_each_type_has_its_documented_form(ingest, request, server, types):
    database = request.getfixturevalue(server)
    create_typed_table(database, types)
    dataset = ingest(database)
    found = {declared: values(dataset, f"T.c{number}") for number, (declared, _, _) in enumerate(types)}
    assert found == {declared: {"1": expected} for declared, _, expected in types}


def test_postgresql_gives_the_same_graph_without_adbc(postgresql):
    create_typed_table(postgresql, POSTGRESQL_TYPES)
    other_driver = postgresql.url.replace("postgresql:", "postgresql+pg8000:")
    assert quads(converted(other_driver)) == quads(converted(postgresql.url))


class OtherDialect(PGDialect_psycopg):
    """A real server under a name that graphingest does not know."""

    supports_statement_cache = True


class PlainDialect(OtherDialect):
    """Like Firebird's, it knows no schemas, and lists isolation levels that its driver cannot set."""

    supports_statement_cache = True

    def get_schema_names(self, *_, **__):
        raise NotImplementedError

    def set_isolation_level(self, connection, level):
        connection.no_such_method(level)


@pytest.mark.parametrize("dialect", ["OtherDialect", "PlainDialect"])
def test_the_generic_reader_gives_the_same_graph(postgresql, dialect):
    sa.dialects.registry.register(dialect.lower(), __name__, dialect)
    postgresql.run("""
        CREATE TABLE parent (code varchar(5) PRIMARY KEY, n bigint, d numeric(30,10), r real, f float8, b boolean,
            day date, at timestamp, clock time, raw bytea, id uuid);
        CREATE TABLE child (id int PRIMARY KEY, parent_code varchar(5) REFERENCES parent);
        INSERT INTO parent VALUES ('a', 9007199254740993, 0.00000001, 32.38, 0.1, true, '2024-02-29',
            '2024-01-02 03:04:05.6', '03:04:05', '\\x00ff', gen_random_uuid());
        INSERT INTO parent (code) VALUES ('b'); INSERT INTO child VALUES (1, 'a'), (2, NULL)""")
    generic = quads(converted(postgresql.url.replace("postgresql:", f"{dialect.lower()}:")))
    assert generic == quads(converted(postgresql.url)) and len(generic) == 20


def test_sqlite_gives_the_same_graph_while_the_program_has_it_open(sqlite):
    sqlite.run("""PRAGMA journal_mode = WAL; CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, d DECIMAL(5,2), s TEXT, b BLOB);
        INSERT INTO t VALUES (1, NULL, 2.99, CAST(x'e9' AS TEXT), x'00'), (2, 'n/a', 3, 'é', 'text'), (3, 2.5, NULL, NULL, NULL)""")
    alone = converted(sqlite.url)
    with closing(sqlite3.connect(sqlite.url)) as connection:
        connection.execute("SELECT id FROM t").fetchall()
        assert converted(sqlite.url) == alone


def test_awkward_text_survives_a_strict_parser(ingest, database):
    text = '"q" \\ \\u0041 \r \n \t \x7f \u2028 🙂 \'' + ("" if database.kind == "postgresql" else "\0 end")
    database.run("CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT)")
    with closing(database.connect()) as connection:
        connection.cursor().execute(
            f"INSERT INTO t VALUES (1, {'?' if database.kind == 'sqlite' else '%s'})", [text]
        )
    dataset = ingest(database)
    assert values(dataset, "T.v") == {"1": text}
    assert dataset.query("SELECT ?v { ?s :T.v ?v }").to_arrow()["v"].to_pylist() == [text]


def test_very_long_values(sqlite, tmp_path):
    sqlite.run("""CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 8)
        INSERT INTO t SELECT i, i || replace(hex(zeroblob(5000000)), '0', 'é"') FROM n""")
    assert graphingest.convert(sqlite.url, tmp_path / "out.nt").triples == 24
    assert (tmp_path / "out.nt").stat().st_size > 8 * 40_000_000
    (tmp_path / "out.nt").unlink()
