"""Enums and CHECK constraints as shapes. The database itself says which values are right."""

import io
import sqlite3
from contextlib import closing

import psycopg
import pymysql
import pytest
import rdflib
from rdflib import SH

from graphingest.reports.blocks import Note
from graphingest.reports.reportable import report_of
from tests.support.graphs import exported
from tests.validation.test_agreement import agreed

# A column's type, its CHECK, and values as SQL. `{0}` is the column, and `{1}` a second one like it.
COMMON = [
    ("int", "{0} BETWEEN -1 AND 10", "-2|-1|10|11|NULL"),
    ("int", "NOT ({0} < 0.5 OR {0} = 7)", "0|1|7"),
    ("int", "{0} IS NULL OR {0} IN (1, 2) OR 100 < {0}", "1|3|100|101|NULL"),
    ("decimal(6,2)", "{0} IN (1.50, 2) OR {0} NOT BETWEEN 0 AND 9.99", "1.5|2.00|2.01|9.99|10|-0.01"),
    ("double precision", "{0} > 0.1 AND {0} <> 3", "0.1|0.2|3|1e300"),
    ("date", "{0} >= '2020-01-01'", "'2019-12-31'|'2020-01-01'"),
    ("varchar(9)", "{0} IN ('open', 'it''s', 'a.c')", "'open'|'OPEN'|'open '|'it''s'|'abc'|''"),
    ("varchar(9)", "{0} NOT IN ('x', 'y') AND {0} <> ''", "'x'|'z'|''"),
    ("varchar(9)", "upper({0}) IN ('M', 'F')", "'m'|'F'|'x'"),
    ("varchar(9)", "length({0}) BETWEEN 2 AND 3", "'a'|'é '|'abc'|'abcd'"),
    ("varchar(9)", "length(trim({0})) > 0", "'  '|' a'|''"),
    ("varchar(9)", "{0} LIKE 'a_%@%' AND {0} NOT LIKE '%.'", "'ab@c'|'AB@'|'a@'|'ab@.'|'ab@.\n'|'a\n@'"),
    ("varchar(9)", "{0} LIKE '%!%' ESCAPE '!'", "'5%'|'5'"),
    ("varchar(9)", "length(trim({0})) >= 2", "'  '|'é'|' a b'"),
    ("varchar(9)", "length(ltrim({0})) >= 2", "'  '|'a '"),
    ("char(3)", "{0} IN ('a', 'abc')", "'a'|'abc'|'abd'"),
    ("int", "{0} < {1}", "1, 2|2, 2|10, 9|NULL, 1|1, NULL"),
    ("int", "{0} = {1}", "1, 1|1, 2|2, 1|NULL, 1"),
    (
        "date",
        "{1} >= {0} OR {1} IS NULL",
        "'2020-01-02', '2020-01-01'|'2020-01-01', '2020-01-01'|'2020-01-01', NULL",
    ),
    ("varchar(9)", "{0} <> {1}", "'a', 'a'|'a', 'b'|NULL, NULL"),
]
OWN = {
    "sqlite": [
        ("text COLLATE NOCASE", '{0} IN ("a", "é")', "'A'|'é'|'b'"),
        ("text COLLATE RTRIM", "{0} = 'a'", "'a  '|'A'"),
        ("text", "{0} /* ) */ GLOB '[A-C]?*[^0-9]'", "'Axy'|'axy'|'Ax1'|'Ax'"),
        ("boolean", "{0} IN (1)", "1|0"),
    ],
    "postgresql": [
        ("real", "{0} > 0.1", "0.1|0.05|'NaN'|'Infinity'"),
        ("float8", "{0} BETWEEN 0 AND 1", "1|1.5|'-Infinity'"),
        ("numeric", "{0} < 100000000000000000000.1", "100000000000000000000.09|100000000000000000000.1"),
        ("timestamptz", "{0} < '2020-01-01 00:00+02'", "'2019-12-31 21:59Z'|'2019-12-31 22:00Z'"),
        ("time", "{0} <= {1}", "'09:00', '10:00'|'10:00:00.5', '10:00'"),
        ("boolean", "{0}", "true|false"),
        ("text", r"{0} ~ '^\d{{3}}(-[[:upper:]]+)?$'", "'123'|'123-AB'|'123-ab'|'12'"),
        ("text", r"{0} ~* '^[a-z.]+@\w+$' AND {0} !~ '\.\.'", "'A.b@c_'|'a..b@c'|'a@'"),
        ("text", "{0} SIMILAR TO '(a|b)_.%'", "'ax.'|'axx'|'cx.'"),
        ("text", "{0} ILIKE 'a%' AND {0} = ANY ('{{Ab,b}}')", "'Ab'|'ab'|'b'"),
        ("char(2)", "{0} ~ '^[A-Z]{{2}}$'", "'AB'|'A'|'ab'"),
        ("char(3)", "{0} LIKE 'a__'", "'a'|'abc'|'bbc'"),
        ("citext", "{0} IN ('a') OR {0} ~ '^b'", "'A'|'Bc'|'c'"),
    ],
    "mariadb": [
        ("varchar(9)", "{0} IN ('e')", "'É'|'e  '|'f'"),
        ("varchar(9) COLLATE utf8mb4_bin", "{0} IN ('é', 'a\\\\b')", "'é '|'É'|'a\\\\b'"),
        ("varchar(9)", "{0} REGEXP '^[a-c]+\\\\.$'", "'AB.'|'ab.\n'|'abx'"),
        ("varchar(9) COLLATE utf8mb4_bin", "{0} NOT REGEXP '[a-z]'", "'A'|'a'"),
        ("varchar(9)", "char_length({0}) = 2 OR length({0}) > 5", "'é€'|'€€€'|'abc'"),
        ("float", "{0} > 0.1", "0.1|0.05"),
        ("datetime", "{0} < {1}", "'2020-01-01', '2020-01-01 00:00:01'|'2020-01-01', '2020-01-01'"),
    ],
}
UNCHECKED = {
    "sqlite": "PRAGMA ignore_check_constraints = 1",
    "mariadb": "SET check_constraint_checks = 0",
    "postgresql": "ALTER TABLE t " + ", ".join(f"DROP CONSTRAINT IF EXISTS k{at}" for at in range(50)),
}


def results_by_row(dataset):
    """The keys of the rows that have a result, by severity."""
    dataset.validate(report=(stream := io.BytesIO()))
    report, found = rdflib.Graph().parse(data=stream.getvalue()), {}
    for result, node in report.subject_objects(SH.focusNode):
        severity = report.value(result, SH.resultSeverity).removeprefix(str(SH))
        found.setdefault(severity, set()).add(int(node.rpartition("/")[2]))
    return found


def test_the_shapes_refuse_just_the_rows_that_the_database_does(database, ingest):
    cases = COMMON + OWN[database.kind]
    columns = "".join(f", a{at} {kind}, b{at} {kind}" for at, (kind, *_) in enumerate(cases))
    checks = "".join(
        f", CONSTRAINT k{at} CHECK ({check.format(f'a{at}', f'b{at}')})"
        for at, (_, check, _) in enumerate(cases)
    )
    extension = "CREATE EXTENSION citext;" * (database.kind == "postgresql")
    dataset = ingest(database, f"{extension} CREATE TABLE t (id int PRIMARY KEY{columns}{checks})")
    assert [each for each in dataset.model.info().classes[0].constraints if not each.condition] == []
    rows = [
        (f"a{at}" + f", b{at}" * ("{1}" in check), values)
        for at, (_, check, given) in enumerate(cases)
        for values in given.split("|")
    ]
    refused = {}
    with closing(database.connect()) as connection:
        cursor = connection.cursor()
        for number, (names, values) in enumerate(rows):
            statement = f"INSERT INTO t (id, {names}) VALUES ({number}, {values})"
            try:
                cursor.execute(statement)
            except (sqlite3.IntegrityError, psycopg.IntegrityError, pymysql.OperationalError):
                refused[number] = statement
        for statement in (UNCHECKED[database.kind], *refused.values()):
            cursor.execute(statement)
    dataset.publish()
    found = results_by_row(dataset)
    assert len(refused) > len(cases) and list(found) == ["Violation"]
    assert [rows[number] for number in found["Violation"] ^ refused.keys()] == []
    assert {checker for *_, checker in agreed(dataset)} == {"sql"}


def shown(dataset):
    """The notes of `model show`."""
    return [each.text for each in report_of(dataset.model) if isinstance(each, Note)]


def lacking(lines):
    return [each.removeprefix("Note: ") for each in lines if "The shapes " in each]


def test_postgresql_enums_domains_and_unchecked_rows(postgresql, workspace):
    postgresql.run("""
        CREATE TYPE mood AS ENUM ('sad', 'it''s ok');
        CREATE DOMAIN year AS int CHECK (VALUE >= 1901);
        CREATE DOMAIN recent AS year CHECK (VALUE IS NOT NULL AND VALUE < 2100);
        CREATE TABLE t (id int PRIMARY KEY, m mood, ms mood[], y recent, ys year[], n int CHECK (n < 9) NO INHERIT,
            q int CHECK (q IS NOT NULL), s text CHECK (s > 'a' AND s ~ 'x(?=y)'), CHECK (n + q < 50));
        CREATE TABLE part (CHECK (q = 1)) INHERITS (t);
        INSERT INTO t VALUES (1, 'sad', '{sad,NULL}', 2000, '{1901}', -1, 1, NULL);
        INSERT INTO part VALUES (2, 'it''s ok', '{}', 2000, NULL, 9, 1, NULL)
        ; ALTER TABLE t ADD CHECK (n > 0) NOT VALID""")
    done = workspace.ingest(postgresql.url, name="db")
    shapes = " ".join(exported(done.dataset, "shapes").decode().split())
    assert """[ sh:path :T.m ; sh:in ( "sad" "it's ok" ) ]""" in shapes
    assert "[ sh:path :T.y ; sh:maxExclusive 2100 ; sh:minInclusive 1901 ]" in shapes
    assert """[ sh:path :T.ms ; sh:in ( "sad" "it's ok" ) ]""" in shapes
    assert "[ sh:path :T.ys ; sh:minInclusive 1901 ]" in shapes
    assert "[ sh:path :T.q ; sh:minCount 1 ]" in shapes
    assert results_by_row(done.dataset) == {"Warning": {1}}
    expected = [
        "CHECK ((n + q) < 50), because it does more than compare two columns.",
        "a constraint on n, because it does not hold in inheriting tables.",
        "CHECK (s > CAST('a' AS TEXT)), because SHACL orders such values in another way than the database.",
        "CHECK (s ~ CAST('x(?=y)' AS TEXT)), because the patterns of SHACL have nothing that means (?=.",
        "a constraint on q, because it holds only within a partition or child table.",
    ]
    assert lacking(done.plan.notes) == [f"The shapes of :T lack {each}" for each in expected]
    assert lacking(shown(done.dataset)) == lacking(done.plan.notes)
    assert lacking(workspace.ingest("db").plan.notes) == []


def test_mariadb_enums_and_collations_of_a_language(mariadb, workspace):
    mariadb.run(r"""
        CREATE TABLE t (id int PRIMARY KEY, e enum('a,b', 'it''s', 'x\\y', 'l\nf'), f enum('😀'),
            r varchar(5) COLLATE utf8mb4_roman_ci CHECK (r IN ('u')), s varchar(5) CHECK (s IN ('é')),
            many set('x', 'y') DEFAULT 'x,y');
        INSERT IGNORE INTO t (id, e, f, r, s) VALUES (1, 1, 1, 'v', 'e'), (2, 2, 1, 'u', 'É'), (3, 3, 1, 'u', 'é'),
            (4, 4, 1, 'u', 'é'), (5, 'none of them', 1, 'u', 'é')""")
    done = workspace.ingest(mariadb.url + "?sql_mode=ANSI_QUOTES", name="db")
    assert r"""sh:in ( "a,b" "it's" "x\\y" "l\nf" "" )""" in exported(done.dataset, "shapes").decode()
    assert b'sh:path :T.many ; sh:in ( "x" "y" )' in exported(done.dataset, "shapes")
    assert agreed(done.dataset) == {} and done.dataset.jobs.list()[0].rows == 5
    assert [each.rpartition(" ")[2] for each in lacking(done.plan.notes)] == ["spell.", "equal.", "equal."]


def test_sqlite_compares_times_as_texts(sqlite, ingest):
    script = """CREATE TABLE t (id int PRIMARY KEY, a date, b date, c datetime, d datetime, CHECK (a < b AND c <= d));
        INSERT INTO t VALUES (1, '2020-01-01', '2020-01-01 00:00:00', NULL, NULL),
            (2, NULL, NULL, '2020-01-01 11:00', '2020-01-01T10:00');
        PRAGMA ignore_check_constraints = 1; INSERT INTO t VALUES (3, '2020-01-02', '2020-01-01', NULL, NULL)"""
    assert results_by_row(ingest(sqlite, script)) == {"Warning": {1, 2, 3}, "Violation": {3}}


HIDDEN = """CREATE TABLE t (id int PRIMARY KEY, state text CHECK (state IN ('new', 'old')), pay int CHECK (pay > 4711),
    illness text CHECK (illness IN ('flu') AND illness = lower(illness)), bonus int CHECK (bonus < pay AND bonus > 0),
    code text CHECK (length(code) = 3), town text CHECK (town IN ('ulm')));
    INSERT INTO t VALUES (1, 'new', 5000, 'flu', 1, '007', 'ulm')"""


def test_changed_and_hidden_values_have_no_constraints(sqlite, ingest, workspace):
    dataset = ingest(sqlite, HIDDEN, exclude_columns=["t.pay"])
    plans = [dataset.jobs.set("t", mask=["illness"], upper=["town"])]
    plans.append(dataset.model.set("T.state", codes={"new": "http://example.com/new"}))
    plans.append(dataset.model.set("T.code", type="integer"))
    dataset.publish()
    assert agreed(dataset) == {}
    seen = "".join(
        map(str, [exported(dataset, "shapes"), dataset.model.info(), repr(dataset.model.info()), *plans])
    )
    assert [each for each in ("pay", "4711", "flu", "ulm") if each in seen] == []
    assert "sh:path :T.bonus ; sh:minExclusive 0" in seen
    assert [each.partition(" lack a constraint on ")[2] for each in lacking(shown(dataset))] == [
        "state, because the values are published in another form.",
        "illness, because the values are masked.",
        "code, because the values are published in another form.",
        "town, because a load rule changes the values.",
    ]


def test_a_changed_check_is_a_harmless_change_in_the_plan(sqlite, ingest, workspace):
    ingest(sqlite, "CREATE TABLE t (id int PRIMARY KEY, n int)")
    for check, detail in [
        ("CHECK (n > 0)", "sh:minExclusive on n added"),
        ("CHECK (n > 1)", "sh:minExclusive on n changed"),
        ("CHECK (n IN (1, 2))", "sh:in on n added; sh:minExclusive on n removed"),
    ]:
        sqlite.run(f"DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, n int {check})")
        plan = workspace.ingest("db").plan
        assert [(each.name, each.detail, each.breaking) for each in plan.differences] == [
            (":T", detail, False)
        ]


def test_two_sources_keep_only_what_holds_in_both(new_sqlite, workspace):
    one, other = new_sqlite(), new_sqlite()
    table = "CREATE TABLE t (id int PRIMARY KEY, a int CHECK (a > 0), b int CHECK (b > {0})); INSERT INTO t VALUES (1, 1, {0} + 1)"
    one.run(table.format(0))
    other.run(table.format(5))
    dataset = workspace.ingest(one.url, name="db").dataset
    notes = workspace.ingest(other.url, name="other", dataset="db").plan.notes
    assert lacking(notes) == [
        "The shapes of :T lack a constraint on b, because not all tables of the class have it."
    ]
    assert exported(dataset, "shapes").count(b"sh:minExclusive") == 1 and agreed(dataset) == {}


@pytest.mark.parametrize("check", ["n IN ({})", "n + 1 IN ({})"])
def test_a_long_list(sqlite, ingest, check):
    listed = check.format(", ".join(map(str, range(1200))))
    dataset = ingest(
        sqlite, f"CREATE TABLE t (id int PRIMARY KEY, n int CHECK ({listed})); INSERT INTO t VALUES (1, 1)"
    )
    assert dataset.validate().passed and all(len(each) < 300 for each in shown(dataset))
