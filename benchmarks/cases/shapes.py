"""Inputs of unusual shapes, each at a quarter and at full size. No cost may grow faster than the input."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from benchmarks import growth
from benchmarks.bench import Bench
from benchmarks.errors import DisagreementError
from benchmarks.growth import Trial
from benchmarks.inputs import shapes
from benchmarks.report import Result

MEMORY_CAP = 6e9
DATASET = "shape"
TOTALS = "SELECT (COUNT(*) AS ?rows) (SUM(?each) AS ?amount) { ?row :T0.amount ?each }"
EVERYTHING = "SELECT (COUNT(*) AS ?triples) { ?s ?p ?o }"


def columns(bench: Bench, count: int) -> Result:
    return _one_source(bench, "columns", count, shapes.columns, "--defer-store")


def tables(bench: Bench, count: int) -> Result:
    return _one_source(bench, "tables", count, shapes.tables)


def texts(bench: Bench, length: int) -> Result:
    return _one_source(bench, "text-bytes", length, shapes.texts)


def keyless(bench: Bench, count: int) -> Result:
    return _one_source(bench, "keyless-rows", count, shapes.keyless, "--defer-store")


def datasets(bench: Bench, count: int) -> Result:
    """After the first step, all work is on one more dataset, except the last query."""
    source = bench.input("tables", 2, shapes.tables)

    def steps(trial: Trial, size: int) -> int:
        trial.run(
            "ingest them all", [sys.executable, "-m", "benchmarks.inputs.datasets", source, str(size - 1)]
        )
        triples = size * _life(trial, source)
        growth.require("The count", trial.query("query them all", EVERYTHING), [{"triples": str(triples)}])
        return triples

    return _compare(bench, "datasets", count, steps)


def _one_source(
    bench: Bench, name: str, size: int, build: Callable[[Path, float], None], *options: str
) -> Result:
    return _compare(
        bench, name, size, lambda trial, each: _life(trial, bench.input(name, each, build), *options)
    )


def _compare(bench: Bench, name: str, size: int, steps: Callable[[Trial, int], int]) -> Result:
    """`steps` runs on an input of the given size, and gives its number of triples."""
    quarter, trials = max(2, round(size * bench.shrink / 4)), []
    for each in (quarter, 4 * quarter):
        folder = bench.scratch(name)
        trials.append(trial := Trial(folder / "workspace", MEMORY_CAP))
        triples = steps(trial, each)
        shutil.rmtree(folder)
    title = f"{4 * quarter:,} {name.replace('-', ' ')}"
    first = next(iter(trial.costs.values()))
    return Result(title, triples, [first], details=growth.table(title, *trials, factor=4))


def _life(trial: Trial, source: Path, *options: str) -> int:
    """Take a copy of the source through the usual commands, and give its number of triples."""
    database = Path(shutil.copy(source, trial.workspace.parent))
    triples = shapes.expected_triples(database)
    run = trial.report("ingest", "ingest", database, "--name", DATASET, *options)
    growth.require("The number of triples", run["added"], triples)
    run = trial.report("publish, unchanged", "publish", DATASET, *options)
    growth.require("The change", (run["added"], run["removed"]), (0, 0))
    shapes.change(database)
    run = trial.report("publish, 1% changed", "publish", DATASET, *options)
    if not 0 < run["added"] == run["removed"] < triples:
        raise DisagreementError(f"Updates added {run['added']} triples and removed {run['removed']}.")
    totals = shapes.totals(database)
    [answer] = trial.query("query", TOTALS, "--dataset", DATASET)
    growth.require("The answer", {name: int(cell) for name, cell in answer.items()}, totals)
    [profile] = trial.report("profile one class", "profile", DATASET, "--class", "T0")["classes"]
    growth.require("The number of instances", profile["instances"], totals["rows"])
    return triples
