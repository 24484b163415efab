"""Changes 1% of the rows of every TPC-H table, and leaves every key valid."""

import random
import sqlite3
from contextlib import closing
from pathlib import Path

from benchmarks.inputs import tpch

SHARE = 0.01

# An update sets these and the row's comment. Some move a foreign key, so that links change too.
UPDATES = {
    "region": [],
    "nation": [],
    "supplier": ["s_acctbal = round(s_acctbal + 12.5, 2)", "s_address = 'Unit 2, ' || s_address"],
    "customer": ["c_acctbal = round(c_acctbal - 40.25, 2)", "c_nationkey = (c_nationkey + 1) % 25"],
    "part": ["p_retailprice = round(p_retailprice * 1.05, 2)", "p_size = p_size % 50 + 1"],
    "partsupp": ["ps_availqty = ps_availqty + 10", "ps_supplycost = round(ps_supplycost + 0.75, 2)"],
    "orders": ["o_totalprice = round(o_totalprice * 0.9, 2)", "o_orderdate = date(o_orderdate, '-1 day')"],
    "lineitem": [
        "l_quantity = l_quantity + 1",
        "l_extendedprice = round(l_extendedprice * (l_quantity + 1.0) / l_quantity, 2)",
        "l_shipdate = date(l_shipdate, '+1 day')",
    ],
}
# No foreign key points at these tables.
DELETABLE = {"partsupp", "lineitem"}
# An insert copies a row, and gives this key column the next free value among the rows that match.
NEW_KEYS = {
    "supplier": ("s_suppkey", "true"),
    "customer": ("c_custkey", "true"),
    "part": ("p_partkey", "true"),
    "orders": ("o_orderkey", "true"),
    "lineitem": ("l_linenumber", "l_orderkey = original.l_orderkey"),
}


def apply(path: Path, seed: int) -> None:
    """Of the chosen rows, a tenth are deleted and a tenth copied, where keys allow. The rest are updated."""
    generator = random.Random(seed)
    with closing(sqlite3.connect(path)) as db, db:
        for table in tpch.PRIMARY_KEYS:
            rows = [row for (row,) in db.execute(f"SELECT rowid FROM {table} ORDER BY rowid")]
            chosen = generator.sample(rows, max(1, round(len(rows) * SHARE)))
            columns = tpch.columns(db, table)
            for position, row in enumerate(chosen):
                db.execute(_statement(table, columns, position), {"row": row, "mark": f"revised {seed}: "})


def _statement(table: str, columns: list[str], position: int) -> str:
    comment = columns[-1]
    if position % 10 == 8 and table in DELETABLE:
        return f"DELETE FROM {table} WHERE rowid = :row"
    if position % 10 == 9 and table in NEW_KEYS:
        key, matching = NEW_KEYS[table]
        new = {key: f"(SELECT max({key}) + 1 FROM {table} WHERE {matching})", comment: f":mark || {comment}"}
        values = ", ".join(new.get(column, column) for column in columns)
        return f"INSERT INTO {table} SELECT {values} FROM {table} AS original WHERE rowid = :row"
    assignments = ", ".join([*UPDATES[table], f"{comment} = :mark || {comment}"])
    return f"UPDATE {table} SET {assignments} WHERE rowid = :row"
