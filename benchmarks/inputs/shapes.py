"""SQLite databases that are each extreme in one way. Every table has the columns `id` and `amount`."""

import base64
import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

ROWS_OF_COLUMNS = 5000
ROWS_OF_TABLES = 10
ROWS_OF_TEXTS = 20
_VALUES = {
    "INTEGER": "{}",
    "VARCHAR(40)": "'text ' || ({})",
    "DECIMAL(12,2)": "{} + 0.25",
    "DATE": "date('2000-01-01', (({}) % 9000) || ' days')",
}


def columns(path: Path, count: float) -> None:
    with _database(path) as db:
        # SQLite itself takes several times as long for each value of a row that does not fit in a page.
        db.execute("PRAGMA page_size = 65536")
        _create(db, "t0", "id INTEGER PRIMARY KEY", "n", int(count) - 2, ROWS_OF_COLUMNS)


def tables(path: Path, count: float) -> None:
    """Each links to the one before."""
    with _database(path) as db:
        for number in range(int(count)):
            keys = f"id INTEGER PRIMARY KEY, parent_id INTEGER REFERENCES t{max(number - 1, 0)}"
            _create(db, f"t{number}", keys, "n, n", 2, ROWS_OF_TABLES)


def texts(path: Path, length: float) -> None:
    """Random lines, so that a text neither compresses away nor goes without escapes."""
    with _database(path) as db:
        _create(db, "t0", "id INTEGER PRIMARY KEY, body TEXT", "n, ''", 0, ROWS_OF_TEXTS)
        for row in range(ROWS_OF_TEXTS):
            text = base64.encodebytes(random.Random(row).randbytes(int(length))).decode()[: int(length)]
            db.execute("UPDATE t0 SET body = ? WHERE id = ?", [text, row])


def keyless(path: Path, rows: float) -> None:
    """A tenth of the rows repeat another."""
    with _database(path) as db:
        _create(db, "t0", "id INTEGER", "n", 2, int(rows) - int(rows) // 10)
        db.execute("INSERT INTO t0 SELECT * FROM t0 LIMIT ?", [int(rows) // 10])


def change(path: Path) -> None:
    """Alter one value in 1% of the rows. Of many small tables, that touches every tenth."""
    with _database(path) as db:
        for table in _names(db)[:: 100 // ROWS_OF_TABLES]:
            db.execute(f"UPDATE {table} SET amount = amount + 1 WHERE id % 100 = 0")


def totals(path: Path) -> dict[str, int]:
    """The number of rows in the first table, and the sum of their amounts."""
    with _database(path) as db:
        rows, amount = db.execute("SELECT count(*), sum(amount) FROM t0").fetchone()
    return {"rows": rows, "amount": amount}


def expected_triples(path: Path) -> int:
    """A row gives its type, its values and its links."""
    per_row = "SELECT 1 + count(*) + sum(name = 'parent_id') FROM pragma_table_info(?)"
    with _database(path) as db:
        counts = (db.execute(f"SELECT count(*) * ({per_row}) FROM {each}", [each]) for each in _names(db))
        return sum(count.fetchone()[0] for count in counts)


def _create(db: sqlite3.Connection, table: str, first: str, values: str, others: int, rows: int) -> None:
    """The `first` columns with their `values`, then `amount`, then some `others` of mixed types."""
    types = [list(_VALUES)[number % len(_VALUES)] for number in range(others)]
    declared = [first, "amount INTEGER", *(f"column_{number} {kind}" for number, kind in enumerate(types))]
    cells = [
        values,
        "n % 97",
        *(_VALUES[kind].format(f"n * {number + 1}") for number, kind in enumerate(types)),
    ]
    numbers = f"WITH numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT {rows})"
    db.execute(f"CREATE TABLE {table} ({', '.join(declared)})")
    db.execute(f"INSERT INTO {table} {numbers} SELECT {', '.join(cells)} FROM numbers")


def _names(db: sqlite3.Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]


@contextmanager
def _database(path: Path) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(path)) as db, db:
        yield db
