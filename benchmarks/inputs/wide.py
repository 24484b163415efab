"""Many small tables, each linked to the one before."""

import sqlite3
from contextlib import closing
from pathlib import Path

COLUMNS = 30
ROWS = 10
_VALUES = {"INTEGER": "{}", "VARCHAR(40)": "'text {}'", "DECIMAL(8,2)": "{}.25", "DATE": "'20{:02}-01-31'"}


def build(path: Path, tables: float) -> None:
    types = [list(_VALUES)[number % len(_VALUES)] for number in range(COLUMNS - 2)]
    columns = ", ".join(f"column_{number} {declared}" for number, declared in enumerate(types))
    rows = ", ".join(
        f"({row}, {row}, {', '.join(_VALUES[declared].format(row) for declared in types)})"
        for row in range(ROWS)
    )
    statements = (
        f"CREATE TABLE t{n} (id INT PRIMARY KEY, parent_id INT REFERENCES t{max(n - 1, 0)}, {columns});"
        f"INSERT INTO t{n} VALUES {rows};"
        for n in range(int(tables))
    )
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"BEGIN; {''.join(statements)} COMMIT;")


def change(path: Path) -> int:
    """Replace one column in every table. Gives the number of tables."""
    with closing(sqlite3.connect(path)) as connection:
        # ALTER TABLE would parse the whole schema again for each table.
        connection.executescript(
            "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = replace(sql, 'column_7 ', 'other ');"
        )
    return _tables(path)


def expected_triples(path: Path) -> int:
    """A row gives its type, its values and one link."""
    return _tables(path) * ROWS * (COLUMNS + 2)


def _tables(path: Path) -> int:
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("SELECT count(*) FROM sqlite_master WHERE type = 'table'").fetchone()[0]
