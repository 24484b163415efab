"""Lookups over HTTP from many clients, first on a quiet server and then while a publish runs."""

import json
import random
import shutil
import sqlite3
import statistics
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import psutil

from benchmarks import markdown, product
from benchmarks.bench import Bench
from benchmarks.errors import DisagreementError
from benchmarks.inputs import changes
from benchmarks.report import Result

CLIENTS = 16
TARGET = 500
QUIET_SECONDS = 10
WARM_UP_SECONDS = 2
QUERIES = (
    "SELECT ?p ?o { <https://graphingest.example/tpch/Orders/%d> ?p ?o }",
    "SELECT ?o ?date { ?order :Orders.oOrderkey %d ; :Orders.oClerk ?o ; :Orders.oOrderdate ?date }",
)
HEADINGS = (
    "Server",
    "Lookups",
    "Each second",
    "Median",
    "99th percentile",
    "Server's CPU for each",
    "Target",
)


@dataclass(frozen=True)
class _Phase:
    latencies: list[float]
    seconds: float
    cpu_seconds: float

    def row(self, name: str) -> list[str]:
        count, cuts = len(self.latencies), statistics.quantiles(self.latencies, n=100)
        times = (f"{each * 1000:.1f} ms" for each in (cuts[49], cuts[98], self.cpu_seconds / count))
        verdict = markdown.verdict(f"{TARGET} a second", count / self.seconds >= TARGET)
        return [name, f"{count:,}", f"{count / self.seconds:,.0f}", *times, verdict]


def over_http(bench: Bench, scale: float) -> Result:
    folder = bench.scratch("lookups")
    database, workspace = Path(shutil.copy(bench.tpch(scale), folder)), folder / "workspace"
    product.ingest(database, workspace, *product.WITH_STORE)
    with closing(sqlite3.connect(database)) as db:
        clerks = db.execute("SELECT o_orderkey, o_clerk FROM orders").fetchall()  # The changes leave these.
    changes.apply(database, 0)
    publishes = []
    with product.served(workspace) as (address, server):
        _load(address, server, clerks, lambda: time.sleep(WARM_UP_SECONDS))
        quiet = _load(address, server, clerks, lambda: time.sleep(QUIET_SECONDS))
        busy = _load(address, server, clerks, lambda: publishes.append(product.publish(workspace)))
    shutil.rmtree(folder)
    details = markdown.table(HEADINGS, [quiet.row("Quiet"), busy.row("During a publish")])
    note = f"The time of `lookups` is that of a publish under the load of {CLIENTS} clients."
    return Result(database.stem, None, publishes, note=note, details=details)


def cpu_seconds(server: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:4]) for each in (server, *server.children()))


def _load(
    address: str, server: psutil.Process, clerks: list[tuple[int, str]], meanwhile: Callable[[], None]
) -> _Phase:
    done, start, cpu = threading.Event(), time.perf_counter(), cpu_seconds(server)
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(_client, address, clerks, done) for _ in range(CLIENTS)]
        try:
            meanwhile()
        finally:
            done.set()
        latencies = [each for client in clients for each in client.result()]
    return _Phase(latencies, time.perf_counter() - start, cpu_seconds(server) - cpu)


def _client(address: str, clerks: list[tuple[int, str]], done: threading.Event) -> list[float]:
    """Each request is for a random order, so few repeat. Any error or wrong answer fails the case."""
    latencies = []
    with closing(HTTPConnection(address)) as connection:
        while not done.is_set():
            key, clerk = random.choice(clerks)
            query, start = random.choice(QUERIES) % key, time.perf_counter()
            connection.request("GET", f"/datasets/{product.DATASET}/sparql?{urlencode({'query': query})}")
            response = connection.getresponse()
            body = response.read()
            latencies.append(time.perf_counter() - start)
            rows = json.loads(body)["results"]["bindings"] if response.status == 200 else []
            if not any(row["o"]["value"] == clerk for row in rows):
                raise DisagreementError(f"{query} gave status {response.status} and {body[:200]!r}.")
    return latencies
