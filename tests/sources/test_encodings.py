"""A byte that is no character is one value that does not fit, wherever it stands."""

import itertools

import pytest

from graphingest.storage import executors
from tests.support.graphs import converted, exported, subjects, values

_numbers = itertools.count()


@pytest.fixture
def legacy(new_postgresql):
    """Makes a database in an encoding, and runs a script of unconverted bytes in it."""

    def create(encoding, script):
        database = new_postgresql(f"legacy{next(_numbers)}", f"ENCODING '{encoding}' TEMPLATE template0")
        database.run(script)
        return database

    return create


def misfits(dataset):
    return {each.column: each.count for job in dataset.runs.last().jobs for each in job.misfits}


@pytest.mark.parametrize(
    ("encoding", "good", "text", "bad", "shown", "driver"),
    [
        ("SQL_ASCII", "é".encode(), "é", b"\xe9", r"\xe9", "postgresql"),
        ("SQL_ASCII", "é".encode(), "é", b"\xe9", r"\xe9", "postgresql+pg8000"),
        ("WIN1252", b"\x80", "€", b"\x81", r"\x81", "postgresql"),
        ("EUC_JP", b"\xad\xa1\x8e\xb1\x8f\xb0\xa1", "①ｱ丂", b"\xf5\xa1", r"\xf5\xa1", "postgresql"),
    ],
)
def test_values_and_keys(ingest, legacy, encoding, good, text, bad, shown, driver):
    script = b"""CREATE TABLE t (id text PRIMARY KEY, note char(9), tags text[], raw bytea, n int);
        CREATE TABLE k (id int PRIMARY KEY, t_id text REFERENCES t);
        INSERT INTO t VALUES ('a', NULL, '{GOOD}', '\\xe9', 1), ('bBAD', NULL, '{GOODBAD}', NULL, 2), ('', '', NULL, NULL, 3);
        INSERT INTO k VALUES (1, 'bBAD')"""
    database = legacy(encoding, script.replace(b"GOOD", good).replace(b"BAD", bad))
    database.url = database.url.replace("postgresql", driver)
    dataset, key = ingest(database), f"b{shown}".replace("\\", "%5C")
    assert values(dataset, "T.tags") == {"a": text, key: f"{text}{shown}"}
    assert values(dataset, "T.raw") == {"a": ("E9", "hexBinary")}
    assert values(dataset, "T.note") == {"": ""}
    assert values(dataset, "K.t") == {"1": f"T/{key}"}
    assert misfits(dataset) == {"id": 1, "tags": 1, "t_id": 1}
    dataset.jobs.set("t", mode="merge")
    database.run("UPDATE t SET n = n + 1")
    dataset.publish(load="incremental")
    assert values(dataset, "T.n")[key] == ("3", "integer") and not dataset.verify().tables[1].changed


@pytest.mark.parametrize(
    ("encoding", "good", "bad"), [("SQL_ASCII", "é".encode(), b"\xe9"), ("WIN1252", b"\xe9", b"\x81")]
)
def test_names_and_comments(workspace, ingest, legacy, monkeypatch, encoding, good, bad):
    script = b"""CREATE TABLE "tBAD" ("idBAD" int PRIMARY KEY, "GOOD" text) WITH (fillfactor = 10);
        COMMENT ON TABLE "tBAD" IS 'GOOD BAD'; INSERT INTO "tBAD" SELECT n, 'GOOD' FROM generate_series(1, 60) n;
        CREATE VIEW v AS SELECT "idBAD" FROM "tBAD" WHERE "GOOD" <> 'BAD' LIMIT 1; ANALYZE"""
    database, shown = legacy(encoding, script.replace(b"GOOD", good).replace(b"BAD", bad)), f"\\x{bad.hex()}"
    monkeypatch.setattr(executors, "UNIT_ROWS", 30)
    dataset = ingest(database, tables="*", queries={"q": f"SELECT * FROM \"t{shown}\" WHERE é = 'é' LIMIT 2"})
    assert {job.job: job.rows for job in dataset.runs.last().jobs} == {"q": 2, f"t{shown}": 60, "v": 1}
    assert f"é \\{shown}" in exported(dataset, "model", "nt").decode()
    sample = workspace.sources["db"].sample(f"t{shown}", rows=1)
    assert (sample.sampled, sample.rows) == ((f"id{shown}", "é"), (("1", "é"),))


def test_the_url_can_say_what_sql_ascii_holds(legacy):
    database = legacy("SQL_ASCII", b"CREATE TABLE caf\xe9 (s text); INSERT INTO caf\xe9 VALUES ('\x80')")
    found = converted(f"{database.url}?client_encoding=WIN1252").decode()
    assert "#Café.s>" in found and '"€"' in found


def test_mysql_turns_no_byte_into_a_question_mark(ingest, mariadb):
    script = """CREATE TABLE t (id int PRIMARY KEY, a varchar(9) CHARSET cp1250, b text CHARSET utf8mb4);
        INSERT INTO t VALUES (1, X'E83F', 'é?'), (2, X'6181', X'61EDA080'), (3, '', NULL)"""
    dataset = ingest(mariadb, script)
    assert values(dataset, "T.a") == {"1": "č?", "2": r"a\x81", "3": ""}
    assert values(dataset, "T.b") == {"1": "é?", "2": r"a\xed\xa0\x80"}
    assert misfits(dataset) == {"a": 1, "b": 1} and len(subjects(dataset, "T")) == 3
