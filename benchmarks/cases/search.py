"""Searches over HTTP for names, keys and texts that the database has, whole, begun and mistyped."""

import json
import random
import shutil
import sqlite3
import statistics
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from benchmarks import markdown, product
from benchmarks.bench import Bench
from benchmarks.errors import DisagreementError
from benchmarks.report import Result

TARGET_MS = 50
EACH = 100


def over_http(bench: Bench, scale: float) -> Result:
    folder, database = bench.scratch("search"), bench.tpch(scale)
    ingest = product.ingest(database, workspace := folder / "workspace", "--defer-store")
    with product.served(workspace) as (address, _), closing(HTTPConnection(address)) as connection:
        indexing = _seconds(connection, "customer")
        times = {kind: [_seconds(connection, t) for t in texts] for kind, texts in _texts(database).items()}
    shutil.rmtree(folder)
    rows = []
    for kind, seconds in (times | {"All": [each for own in times.values() for each in own]}).items():
        median, slow = (statistics.quantiles(seconds, n=100)[n] * 1000 for n in (49, 94))
        verdict = markdown.verdict(f"{TARGET_MS} ms", slow < TARGET_MS)
        rows.append([kind, f"{median:.1f} ms", f"{slow:.1f} ms", verdict])
    details = markdown.table(("Words", "Median", "95th percentile", "Target"), rows)
    note = (
        f"The time of `search` is that of the ingest. The first search indexed the graph in {indexing:.1f} s."
    )
    return Result(database.stem, None, [ingest], note=note, details=details)


def _texts(database: Path) -> dict[str, list[str]]:
    def some(column: str, table: str) -> list[str]:
        with closing(sqlite3.connect(database)) as db:
            values = [str(row[0]) for row in db.execute(f"SELECT {column} FROM {table}")]
        return random.Random(1).sample(values, EACH)

    parts = some("p_name", "part")
    return {
        "A customer's name": some("c_name", "customer"),
        "A part's name, backwards": [" ".join(each.split()[::-1]) for each in parts],
        "The same with a typo": [f"x{each}" for each in parts],
        "Three letters": [each[:3] for each in parts],
        "An order's key": some("o_orderkey", "orders"),
        "A comment": some("l_comment", "lineitem"),
    }


def _seconds(connection: HTTPConnection, text: str) -> float:
    start = time.perf_counter()
    while True:  # The first search is told to come back if indexing takes longer than a query may.
        connection.request("GET", f"/api/search?{urlencode({'q': text})}")
        if b"is being indexed" not in (body := (response := connection.getresponse()).read()):
            break
    if response.status != 200 or not json.loads(body)["entities"]:
        raise DisagreementError(f"{text!r} gave status {response.status} and {body[:200]!r}.")
    return time.perf_counter() - start
