import hashlib

import pytest

from graphingest import JobsFailedError
from tests.support.graphs import exported, scalar, subjects, values


def test_composite_keys_do_not_run_together(ingest, database):
    dataset = ingest(
        database,
        """CREATE TABLE n (a INTEGER, b INTEGER, PRIMARY KEY (a, b)); INSERT INTO n VALUES (4, 56), (45, 6);
        CREATE TABLE s (a VARCHAR(9), b VARCHAR(9), PRIMARY KEY (a, b)); INSERT INTO s VALUES ('a/b', 'c'), ('a', 'b/c')""",
    )
    assert subjects(dataset, "N") == ["N/4/56", "N/45/6"]
    assert subjects(dataset, "S") == ["S/a%2Fb/c", "S/a/b%2Fc"]


def test_keys_are_escaped_as_r2rml_says(ingest, database):
    dataset = ingest(
        database, "CREATE TABLE t (k VARCHAR(20) PRIMARY KEY); INSERT INTO t VALUES ('C++ (x)/é%')"
    )
    assert subjects(dataset, "T") == ["T/C%2B%2B%20%28x%29%2Fé%25"]


def test_unsigned_keys_beyond_63_bits(ingest, mariadb):
    keys = ["1", "18446744073709551614", "18446744073709551615"]
    dataset = ingest(
        mariadb, f"CREATE TABLE t (k BIGINT UNSIGNED PRIMARY KEY); INSERT INTO t VALUES ({'), ('.join(keys)})"
    )
    assert values(dataset, "T.k") == {key: (key, "integer") for key in keys}


def test_rows_without_a_key_keep_their_identity(ingest, database):
    dataset = ingest(
        database,
        "CREATE TABLE t (a INTEGER, b INTEGER); INSERT INTO t VALUES (NULL, NULL), (1, NULL), (1, NULL)",
    )
    before = subjects(dataset, "T")
    assert len(before) == 3
    database.run("DELETE FROM t; INSERT INTO t VALUES (1, NULL), (NULL, NULL), (1, NULL)")
    assert not dataset.publish().jobs[0].changed
    database.run("INSERT INTO t VALUES (NULL, 1)")
    assert (dataset.publish().removed, set(before) < set(subjects(dataset, "T"))) == (0, True)


def test_the_identity_of_a_keyless_row_is_fixed_for_all_versions(ingest, sqlite):
    dataset = ingest(sqlite, "CREATE TABLE t (b TEXT, a INTEGER); INSERT INTO t VALUES ('x', 1)")
    assert subjects(dataset, "T") == ["T/" + hashlib.md5(b'"a""1""b""x"').hexdigest() + "-1"]


def test_a_unique_column_that_is_never_null_serves_as_the_key(ingest, database):
    script = (
        "CREATE TABLE t (a INTEGER UNIQUE, code VARCHAR(5) NOT NULL UNIQUE); INSERT INTO t VALUES (NULL, 'x')"
    )
    assert subjects(ingest(database, script), "T") == ["T/x"]


def test_a_sqlite_key_that_holds_null_loses_no_row(workspace, sqlite):
    sqlite.run(
        "CREATE TABLE t (k TEXT PRIMARY KEY, v INTEGER); INSERT INTO t VALUES (NULL, 1), (NULL, 2), ('a', 3)"
    )
    result = workspace.ingest(sqlite.url)
    assert len(subjects(result.dataset, "T")) == 3
    assert "holds NULL" in result.notes[0]


def test_rows_whose_keys_have_one_canonical_form_are_never_merged(ingest, sqlite):
    script = (
        "CREATE TABLE t (at DATETIME PRIMARY KEY); INSERT INTO t VALUES ('2024-01-01'), ('2024-01-01 00:00')"
    )
    with pytest.raises(
        JobsFailedError, match=r"key \(at\) of t is not unique: several rows have \(2024-01-01"
    ):
        ingest(sqlite, script)


def test_a_self_reference(ingest, database):
    dataset = ingest(
        database,
        """CREATE TABLE emp (id INTEGER PRIMARY KEY, boss INTEGER, FOREIGN KEY (boss) REFERENCES emp (id));
        INSERT INTO emp VALUES (1, NULL), (2, 1)""",
    )
    assert values(dataset, "Emp.bossEmp") == {"2": "Emp/1"}
    assert values(dataset, "Emp.boss") == {"2": ("1", "integer")}


LINKED = """
    CREATE TABLE parent (a INTEGER, b INTEGER, code VARCHAR(5) UNIQUE, PRIMARY KEY (a, b), UNIQUE (b, a));
    CREATE TABLE pair (id INTEGER PRIMARY KEY, x INTEGER, y INTEGER, FOREIGN KEY (y, x) REFERENCES parent (b, a));
    CREATE TABLE coded (id INTEGER PRIMARY KEY, code VARCHAR(5), FOREIGN KEY (code) REFERENCES parent (code));
    INSERT INTO parent VALUES (1, 2, 'p'), (2, 1, 'q');
    INSERT INTO pair VALUES (1, 1, 2), (2, 1, NULL); INSERT INTO coded VALUES (1, 'q'), (2, NULL)
"""


def test_links_reach_the_parents_real_iri(ingest, database):
    dataset = ingest(database, LINKED)
    assert values(dataset, "Pair.parent") == {"1": "Parent/1/2"}
    assert values(dataset, "Coded.parent") == {"1": "Parent/2/1"}


def test_publishing_a_parent_relinks_its_children(ingest, sqlite):
    dataset = ingest(sqlite, LINKED)
    sqlite.run("UPDATE parent SET a = 7 WHERE code = 'q'; INSERT INTO coded VALUES (3, 'p')")
    run = dataset.publish("parent")
    assert {job.job: job.status for job in run.jobs} == {"coded": "reissued", "parent": "succeeded"}
    assert values(dataset, "Coded.parent") == {"1": "Parent/7/1"}


def test_a_child_published_before_its_parent_is_linked_later(ingest, sqlite):
    dataset = ingest(sqlite, LINKED, publish=False)
    assert "no links to parent" in dataset.publish("coded").notes[0]
    assert values(dataset, "Coded.parent") == {}
    dataset.publish("parent")
    assert values(dataset, "Coded.parent") == {"1": "Parent/2/1"}


@pytest.mark.parametrize(
    ("kind", "parent_type", "child_type", "parent_key", "child_key", "iri"),
    [
        ("mariadb", "VARCHAR(5)", "VARCHAR(5)", "'Äbc'", "'abC '", "P/Äbc"),
        ("sqlite", "TEXT COLLATE NOCASE", "TEXT", "'ABC'", "'abc'", "P/ABC"),
        ("sqlite", "INTEGER", "REAL", "1", "1", "P/1"),
        ("postgresql", "char(4)", "char(2)", "'a'", "'a'", "P/a"),
        ("postgresql", "interval", "interval", "'1 day'", "'24 hours'", "P/P1D"),
        ("postgresql", "float8", "real", "0.1::real", "0.1", "P/1.0000000149011612E-1"),
    ],
)
def test_a_link_follows_the_databases_own_idea_of_equal(
    ingest, request, kind, parent_type, child_type, parent_key, child_key, iri
):
    dataset = ingest(
        request.getfixturevalue(kind),
        f"""CREATE TABLE p (k {parent_type} PRIMARY KEY); INSERT INTO p VALUES ({parent_key});
        CREATE TABLE c (id INTEGER PRIMARY KEY, p_id {child_type}, FOREIGN KEY (p_id) REFERENCES p (k));
        INSERT INTO c VALUES (1, {child_key}), (2, NULL)""",
    )
    assert values(dataset, "C.p") == {"1": iri}
    assert subjects(dataset, "P") == [iri]


def test_sqlite_references_in_another_case_or_without_columns(ingest, sqlite):
    dataset = ingest(
        sqlite,
        """CREATE TABLE Parent (Id INTEGER PRIMARY KEY); INSERT INTO Parent VALUES (1);
        CREATE TABLE c (id INTEGER PRIMARY KEY, a_id INT REFERENCES PARENT, b_id INT REFERENCES parent (ID),
            c_id INT REFERENCES nowhere); INSERT INTO c VALUES (1, 1, 9, 1)""",
    )
    assert (values(dataset, "C.a"), values(dataset, "C.b"), values(dataset, "C.c")) == (
        {"1": "Parent/1"},
        {"1": "Parent/9"},
        {},
    )


PARTITIONED = """
    CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE sale_low PARTITION OF sale FOR VALUES FROM (0) TO (10);
    CREATE TABLE sale_high PARTITION OF sale FOR VALUES FROM (10) TO (99) PARTITION BY RANGE (id);
    CREATE TABLE sale_teens PARTITION OF sale_high FOR VALUES FROM (10) TO (20);
    CREATE TABLE refund (id int PRIMARY KEY, sale_id int REFERENCES sale);
    INSERT INTO sale VALUES (1), (11); INSERT INTO refund VALUES (1, 11)
"""


def test_partitions_are_one_class(ingest, postgresql):
    dataset = ingest(postgresql, PARTITIONED)
    assert [job.name for job in dataset.jobs] == ["refund", "sale"]
    assert subjects(dataset, "Sale") == ["Sale/1", "Sale/11"]
    assert exported(dataset, "model").count(b"owl:ObjectProperty") == 1
    assert values(dataset, "Refund.sale") == {"1": "Sale/11"}


def test_an_excluded_partition_is_not_read_through_its_parent(ingest, postgresql):
    assert subjects(ingest(postgresql, PARTITIONED, exclude_tables="sale_high"), "Sale") == ["Sale/1"]


def test_inheritance_gives_each_row_once_with_all_its_values(ingest, postgresql):
    dataset = ingest(
        postgresql,
        """CREATE TABLE city (name text PRIMARY KEY); CREATE TABLE old_city () INHERITS (city);
        CREATE TABLE capital (state text) INHERITS (city);
        INSERT INTO city VALUES ('Bern'); INSERT INTO old_city VALUES ('Ur'); INSERT INTO capital VALUES ('Graz', 'Styria')""",
    )
    assert subjects(dataset, "City") == [*subjects(dataset, "Capital"), "City/Bern", "City/Ur"]
    assert list(values(dataset, "Capital.state").values()) == ["Styria"]
    assert scalar(dataset, "SELECT (COUNT(DISTINCT ?s) AS ?n) { ?s a ?class }") == 3


def test_a_key_that_repeats_in_an_inheriting_table_loses_no_row(ingest, postgresql):
    script = """CREATE TABLE log (id int PRIMARY KEY); CREATE TABLE old_log () INHERITS (log);
        INSERT INTO log VALUES (1); INSERT INTO old_log VALUES (1)"""
    assert len(subjects(ingest(postgresql, script), "Log")) == 2


def test_keys_of_tables_with_awkward_names(ingest, database):
    dataset = ingest(
        database,
        """CREATE TABLE "p%s" ("a`b" INTEGER PRIMARY KEY); INSERT INTO "p%s" VALUES (1);
        CREATE TABLE "c%" (id INTEGER PRIMARY KEY, p_id INTEGER, FOREIGN KEY (p_id) REFERENCES "p%s" ("a`b"));
        INSERT INTO "c%" VALUES (2, 1)""",
    )
    assert values(dataset, "C.p") == {"2": "PS/1"}


def test_only_whole_unique_indexes_are_keys(ingest, postgresql):
    dataset = ingest(
        postgresql,
        """CREATE TABLE t (a int NOT NULL, b text NOT NULL, c int NOT NULL, d int NOT NULL); INSERT INTO t VALUES (1, 'b', 3, 4);
        CREATE UNIQUE INDEX ON t (a) WHERE a > 0; CREATE UNIQUE INDEX ON t (lower(b)); CREATE UNIQUE INDEX ON t (d, c) INCLUDE (a)""",
    )
    assert subjects(dataset, "T") == ["T/4/3"]
