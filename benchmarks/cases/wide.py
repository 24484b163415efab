"""Cases with many tables. Each runs at two sizes, to show how the time grows."""

import shutil
from collections import Counter

from benchmarks import answers, product
from benchmarks.bench import Bench
from benchmarks.errors import BenchmarkError
from benchmarks.inputs import wide
from benchmarks.report import Result


def plan(bench: Bench, tables: int, time_limit: float | None = None) -> Result:
    folder, source = bench.scratch("plan"), bench.wide(tables)
    database, workspace = shutil.copy(source, folder / "wide.sqlite"), folder / "workspace"
    product.ingest(database, workspace, "--no-publish")
    count = wide.change(database)
    runs, plans = zip(*(product.plan(workspace) for _ in range(bench.repeat)), strict=True)
    actions = Counter(change["action"] for change in plans[0] if change["kind"] == "property")
    if (actions["added"], actions["deprecated"]) != (count, count):
        raise BenchmarkError(f"The plan for {count} changed tables has these properties: {dict(actions)}.")
    shutil.rmtree(folder)
    return Result(source.stem, None, list(runs), time_limit=time_limit)


def publish(bench: Bench, tables: int) -> Result:
    folder, database, runs = bench.scratch("publish-wide"), bench.wide(tables), []
    workspace = folder / "workspace"
    for _ in range(bench.repeat):
        product.ingest(database, workspace, "--no-publish")
        runs.append(product.publish(workspace))
    triples = answers.require_complete(workspace, wide.expected_triples(database))
    shutil.rmtree(folder)
    return Result(database.stem, triples, runs)
