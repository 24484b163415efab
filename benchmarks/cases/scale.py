"""TPC-H at growing scales: from PostgreSQL to the data store, and from there into the graph store."""

import json
import os
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from benchmarks import answers, growth, markdown, product, rows
from benchmarks.bench import Bench
from benchmarks.cases.queries import ANALYTIC, LOOKUPS
from benchmarks.errors import DisagreementError
from benchmarks.growth import Trial
from benchmarks.inputs import tpch
from benchmarks.product import DATASET
from benchmarks.report import Result

MEMORY_CAP = 2e9
Q1 = """
SELECT l_returnflag AS flag, l_linestatus AS status, sum(l_quantity) AS total,
    sum(l_extendedprice * (1 - l_discount)) AS revenue, count(*) AS n
FROM lineitem WHERE l_shipdate < '1998-09-03' GROUP BY 1, 2
"""
STORE_HEADINGS = ("Input", "Triples", "Triples a second", "Time", "CPU time", "Memory", "Disk", "At its peak")
DISK_SAMPLE_SECONDS = 0.5


def from_postgresql(bench: Bench, scale: float) -> Result:
    """The scale and a tenth of it, without the graph store."""
    small, fewer, _ = _from_postgresql(bench, scale / 10)
    large, triples, usage = _from_postgresql(bench, scale)
    name = bench.tpch(scale).stem
    details = growth.table(f"{name} from PostgreSQL", small, large, triples / fewer)
    kinds = {
        kind: sum(table["kinds"].get(kind, 0) for table in usage["tables"]) for kind in ("rows", "N-Triples")
    }
    sizes = " and ".join(f"{size / 1e6:,.0f} MB of {kind}" for kind, size in kinds.items())
    note = f"The data store of {name} has {sizes}. No command passed the cap of {MEMORY_CAP / 1e9:g} GB."
    return Result(name, triples, [large.costs["ingest"]], note=note, details=details)


def _from_postgresql(bench: Bench, scale: float) -> tuple[Trial, int, dict]:
    """Also gives the number of triples and the use of space, both after the ingest."""
    from benchmarks.inputs import postgresql
    from tests.support.servers import postgresql_server

    source, folder = bench.tpch(scale), bench.scratch("scale-postgresql")
    backup = bench.input(
        "postgresql", scale * bench.shrink, lambda path, _: postgresql.build_backup(source, path), "tar"
    )
    trial = Trial(folder / "workspace", MEMORY_CAP)
    with postgresql_server(backup) as find:
        server = find(postgresql.DATABASE)
        run = trial.report("ingest", "ingest", server.url, "--name", DATASET, "--defer-store")
        # Each row has `modified_at` as well.
        expected = tpch.expected_triples(source) + sum(job["rows"] for job in run["jobs"])
        growth.require("The number of triples", run["added"], expected)
        usage = json.loads(product.command(trial.workspace, "store", "usage", "--json"))
        product.command(trial.workspace, "job", "set", DATASET, "*", "--cursor", "modified_at")
        postgresql.change(server.url, 0)
        trial.report("publish 0.1%", "publish", DATASET, "--load", "incremental", "--defer-store")
        counts = {table: server.rows(f"SELECT count(*) FROM {table}")[0][0] for table in tpch.PRIMARY_KEYS}
        q1 = [
            dict(zip(("flag", "status", "total", "revenue", "n"), row, strict=True))
            for row in server.rows(Q1)
        ]
    _inspect(trial, counts)
    _ask(trial, q1)
    shutil.rmtree(folder)
    return trial, expected, usage


def _inspect(trial: Trial, counts: dict[str, int]) -> None:
    classes = trial.report("profile", "profile", DATASET)["classes"]
    growth.require("The instances", {each["name"].lower(): each["instances"] for each in classes}, counts)
    shapes = trial.report("validate", "validate", DATASET)["shapes"]
    nodes = {each["shape"].removeprefix("shape:").lower(): each["nodes"] for each in shapes}
    growth.require("The focus nodes", {table: nodes.get(table) for table in counts}, counts)


def _ask(trial: Trial, q1: rows.Rows) -> None:
    """Each query starts a process. One that would need the graph store fails, and does not load it."""
    for step, names in (("analytic queries", ANALYTIC), ("lookups", LOOKUPS)):
        for name in names:
            options = "--file", answers.FOLDER / f"{name}.rq", "--dataset", DATASET, "--engine", "columnar"
            found = trial.query(f"{len(names)} {step}", *options)
            if name == "q1" and (fault := rows.difference(found, q1, rows.EXACT)):
                raise DisagreementError(f"graphingest and PostgreSQL differ on q1: {fault}.")


def load_store(bench: Bench, scales: Sequence[float]) -> Result:
    """Time `store sync` alone. The result is that of the last scale."""
    lines = []
    for scale in scales:
        source, folder = bench.tpch(scale), bench.scratch("scale-store")
        trial = Trial(folder / "workspace", MEMORY_CAP)
        product.ingest(source, trial.workspace, "--defer-store", "--no-ntriples")
        with _watched(trial.workspace) as sizes:
            trial.report("load", "store", "sync")
        cost = trial.costs["load"]
        triples = answers.require_complete(trial.workspace, tpch.expected_triples(source))
        space = (f"{(each - sizes[0]) / 1e6:,.0f} MB" for each in (sizes[-1], max(sizes)))
        rate = f"{triples / cost.seconds:,.0f}"
        lines.append([source.stem, f"{triples:,}", rate, *growth.figures(cost), *space])
        shutil.rmtree(folder)
    details = f"Loading the graph store:\n\n{markdown.table(STORE_HEADINGS, lines)}"
    return Result(source.stem, triples, [cost], details=details)


@contextmanager
def _watched(folder: Path) -> Iterator[list[int]]:
    """The folder's sizes from before to after."""
    sizes, finished = [_disk_use(folder)], threading.Event()

    def watch() -> None:
        while not finished.wait(DISK_SAMPLE_SECONDS):
            sizes.append(_disk_use(folder))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield sizes
    finally:
        finished.set()
        watcher.join()
    sizes.append(_disk_use(folder))


def _disk_use(folder: Path) -> int:
    """Hard links count once, and files may vanish meanwhile."""
    sizes = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                status = Path(parent, name).stat()
                sizes[status.st_ino] = status.st_size
    return sum(sizes.values())
