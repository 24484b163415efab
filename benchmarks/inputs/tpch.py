"""TPC-H in SQLite, with its primary and foreign keys declared, and its largest table as CSV."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.host import script
from benchmarks.process import run

# Below this, some of the queries that check a graph have no answer.
LEAST_SCALE = 0.002

PRIMARY_KEYS = {
    "region": "r_regionkey",
    "nation": "n_nationkey",
    "supplier": "s_suppkey",
    "customer": "c_custkey",
    "part": "p_partkey",
    "partsupp": "ps_partkey, ps_suppkey",
    "orders": "o_orderkey",
    "lineitem": "l_orderkey, l_linenumber",
}
FOREIGN_KEYS = {
    "nation": {"n_regionkey": "region"},
    "supplier": {"s_nationkey": "nation"},
    "customer": {"c_nationkey": "nation"},
    "partsupp": {"ps_partkey": "part", "ps_suppkey": "supplier"},
    "orders": {"o_custkey": "customer"},
    "lineitem": {"l_orderkey": "orders", "l_partkey": "part", "l_suppkey": "supplier"},
}


def build(path: Path, scale: float) -> None:
    """Write the database. Scale 0.1 gives 866,602 rows."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, closing(sqlite3.connect(path)) as db, db:
        run([script("tpchgen-cli"), "parquet", "-s", f"{scale:g}", f"--output-dir={folder}"])
        for table in PRIMARY_KEYS:
            _copy_table(db, table, pq.ParquetFile(f"{folder}/{table}.parquet"))


def build_csv(path: Path, scale: float) -> None:
    """Write the table lineitem alone. Scale 1.33 gives 1 GB."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, duckdb.connect() as db:
        run(
            [script("tpchgen-cli"), "parquet", "-s", f"{scale:g}", "-T", "lineitem", f"--output-dir={folder}"]
        )
        db.read_parquet(f"{folder}/lineitem.parquet").write_csv(str(path))


def columns(db: sqlite3.Connection, table: str) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", [table])]


def expected_triples(path: Path) -> int:
    """Nothing is NULL, so each row gives its type, a triple per column and one per foreign key."""
    total = 0
    with closing(sqlite3.connect(path)) as db:
        for table in PRIMARY_KEYS:
            (rows,) = db.execute(f"SELECT count(*) FROM {table}").fetchone()
            total += rows * (1 + len(columns(db, table)) + len(FOREIGN_KEYS.get(table, {})))
    return total


def _copy_table(db: sqlite3.Connection, table: str, file: pq.ParquetFile) -> None:
    schema = file.schema_arrow
    parts = [f"{field.name} {_sql_type(field.type)} NOT NULL" for field in schema]
    parts.append(f"PRIMARY KEY ({PRIMARY_KEYS[table]})")
    parts += [
        f"FOREIGN KEY ({column}) REFERENCES {parent} ({PRIMARY_KEYS[parent]})"
        for column, parent in FOREIGN_KEYS.get(table, {}).items()
    ]
    db.execute(f"CREATE TABLE {table} ({', '.join(parts)})")
    # At tiny scales there are so few suppliers that the generator repeats keys of partsupp.
    insert = f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(schema))})"
    for batch in file.iter_batches():
        db.executemany(insert, zip(*(c.cast(pa.string()).to_pylist() for c in batch.columns), strict=True))


def _sql_type(kind: pa.DataType) -> str:
    if pa.types.is_integer(kind):
        return "INTEGER"
    if pa.types.is_decimal(kind):
        return "DECIMAL(15,2)"
    return "DATE" if pa.types.is_date(kind) else "VARCHAR(200)"
