"""TPC-H in PostgreSQL with a column `modified_at` in every table, and changes to 0.1% of its rows."""

import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from benchmarks.inputs import changes, tpch
from benchmarks.process import run
from tests.support.servers import postgresql_server

PERCENT = 0.1
DATABASE = "tpch"


def build_backup(source: Path, path: Path) -> None:
    """Load a server and keep its files, since starting from those is many times faster than loading."""
    with postgresql_server() as create, TemporaryDirectory(dir=path.parent) as folder:
        load(source, url := create(DATABASE).url)
        run(["pg_basebackup", "-d", url, "-D", folder, "--format=tar", "-X", "fetch", "--checkpoint=fast"])
        Path(folder, "base.tar").rename(path).chmod(0o644)


def load(source: Path, url: str) -> None:
    """Copy a SQLite edition. The rows' times are spread over a year."""
    with closing(sqlite3.connect(source)) as lite, psycopg.connect(url, autocommit=True) as server:
        for table in tpch.PRIMARY_KEYS:
            server.execute(
                lite.execute("SELECT sql FROM sqlite_master WHERE name = ?", [table]).fetchone()[0]
            )
            server.execute(f"ALTER TABLE {table} ADD modified_at timestamp NOT NULL, DISABLE TRIGGER ALL")
            moment = "datetime('2025-01-01', (rowid * 7919 % 31536000) || ' seconds')"
            with server.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in lite.execute(f"SELECT *, {moment} FROM {table}"):
                    copy.write_row(row)
        server.execute("VACUUM ANALYZE")


def change(url: str, seed: int) -> None:
    """As in `changes`: mostly updates, with a tenth deleted and a tenth inserted where keys allow."""
    with psycopg.connect(url) as server:
        for table in tpch.PRIMARY_KEYS:
            *columns, _ = (each.name for each in server.execute(f"SELECT * FROM {table} LIMIT 0").description)
            revised = f"left('revised {seed}: ' || {columns[-1]}, 200)"
            deleted, inserted = (0.1 * (table in each) for each in (changes.DELETABLE, changes.NEW_KEYS))
            sets = [each for each in changes.UPDATES[table] if "date(" not in each]
            sets += [f"{columns[-1]} = {revised}", "modified_at = localtimestamp"]
            updated = _sample(table, 1 - deleted - inserted, 3 * seed)
            server.execute(f"UPDATE {table} SET {', '.join(sets)} WHERE {updated}")
            server.execute(f"DELETE FROM {table} WHERE {_sample(table, deleted, 3 * seed + 1)}")
            if inserted:
                key = changes.NEW_KEYS[table][0]
                new = {key: f"(SELECT max({key}) FROM {table}) + row_number() OVER ()", columns[-1]: revised}
                values = ", ".join(new.get(column, column) for column in columns)
                copied = _sample(table, inserted, 3 * seed + 2)
                server.execute(
                    f"INSERT INTO {table} SELECT {values}, localtimestamp FROM {table} WHERE {copied}"
                )


def _sample(table: str, share: float, seed: int) -> str:
    sample = f"TABLESAMPLE BERNOULLI ({share * PERCENT}) REPEATABLE ({seed})"
    return f"ctid = ANY (ARRAY (SELECT ctid FROM {table} {sample}))"
