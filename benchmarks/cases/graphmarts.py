"""A graphmart of two TPC-H editions: its first answer, its derived layers, and warm queries on them."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from benchmarks import answers, graphmart_report, product, rows
from benchmarks.bench import Bench
from benchmarks.cases.queries import ANALYTIC
from benchmarks.errors import BenchmarkError, DisagreementError
from benchmarks.graphmart_report import BlendTimes, StepCost
from benchmarks.process import Measurement
from benchmarks.report import Peer, Result
from benchmarks.warm.tool import Answer, Tool

DEFINITION = Path(__file__).parents[1] / "inputs" / "analysis.toml"
# The definition and the derived queries use these names too.
GRAPHMART, TWIN = "analysis", "twin"
FIRST_QUERY = answers.FOLDER / "q1.rq"
DERIVED = ("units", "parties", "comments")


def blend(bench: Bench, scale: float) -> Result:
    database, folder = bench.tpch(scale), bench.scratch("graphmart")
    workspace, ours, loads = folder / "workspace", [], []
    product.ingest(database, workspace, "--defer-store")
    product.command(workspace, "ingest", str(database), "--name", TWIN, "--defer-store")
    expected = folder / "edition.csv"
    product.answer(workspace, FIRST_QUERY, expected)
    for _ in range(bench.repeat):
        ours.append(_first_answer(_copy(workspace), rows.from_csv(expected.read_text())))
        loads.append(product.timed(_copy(workspace), "store", "sync"))
    steps = _build_layers(workspace)
    details = graphmart_report.render(database.stem, steps, _time_queries(workspace, database))
    shutil.rmtree(folder)
    triples = sum(step.triples for step in steps if step.kind == "edition")
    return Result(database.stem, triples, ours, (Peer("its own `store sync`", loads, 10),), details=details)


def _copy(workspace: Path) -> Path:
    """Each side starts from the two editions alone, so neither does or finds the other's work."""
    copy = workspace.with_name("copy")
    shutil.rmtree(copy, ignore_errors=True)
    return shutil.copytree(workspace, copy)


def _first_answer(workspace: Path, expected: rows.Rows) -> Measurement:
    output, editions = workspace.with_name("graphmart.csv"), ("--edition", product.DATASET, "--edition", TWIN)
    creating = product.timed(workspace, "graphmart", "create", GRAPHMART, *editions)
    answering = product.answer(workspace, FIRST_QUERY, output, graphmart=GRAPHMART)
    _require_equal(FIRST_QUERY.stem, rows.from_csv(output.read_text()), expected, "the edition")
    return creating.then(answering)


def _build_layers(workspace: Path) -> list[StepCost]:
    # A graphmart's commands may edit its file, so it gets a copy.
    definition = shutil.copy(DEFINITION, workspace.parent)
    build = json.loads(product.command(workspace, "graphmart", "apply", str(definition), "--json"))
    return [
        StepCost(step["layer"], step["kind"], step["triples"], step["hidden"], step["seconds"])
        for step in build["steps"]
    ]


def _time_queries(workspace: Path, database: Path) -> list[BlendTimes]:
    server = sys.executable, "serve_graphingest", workspace
    with (
        closing(Tool("The graphmart", *server, GRAPHMART, "graphmarts")) as graphmart,
        closing(Tool("The edition", *server, product.DATASET)) as edition,
    ):
        times = [_analytic(name, graphmart, edition) for name in ANALYTIC]
        return times + [_derived(name, graphmart, database) for name in DERIVED]


def _analytic(name: str, graphmart: Tool, edition: Tool) -> BlendTimes:
    file = answers.FOLDER / f"{name}.rq"
    found, expected = _ask(graphmart, file), _ask(edition, file)
    _require_equal(name, found.rows, expected.rows, "the edition")
    return BlendTimes(name, found.seconds, expected.seconds)


def _derived(name: str, graphmart: Tool, database: Path) -> BlendTimes:
    """No edition can answer these, so SQL on the source does."""
    file = answers.FOLDER / "derived" / f"{name}.rq"
    found = _ask(graphmart, file)
    with closing(sqlite3.connect(database)) as connection:
        connection.row_factory = sqlite3.Row
        expected = [dict(row) for row in connection.execute(file.with_suffix(".sql").read_text())]
    _require_equal(name, found.rows, expected, "SQLite")
    return BlendTimes(name, found.seconds, None)


def _ask(tool: Tool, file: Path) -> Answer:
    print(f"  {tool.name}: {file.stem}", file=sys.stderr)
    answer = tool.ask(file.read_text())
    if answer.engine != "columnar":
        raise BenchmarkError(f"{tool.name} answered {file.name} with the {answer.engine} engine.")
    return answer


def _require_equal(name: str, found: rows.Rows, expected: rows.Rows, reference: str) -> None:
    if not expected:
        raise DisagreementError(f"{name}.rq has no answer, so it proves nothing.")
    if fault := rows.difference(found, expected, rows.EXACT):
        raise DisagreementError(f"The graphmart and {reference} differ on {name}.rq: {fault}.")
