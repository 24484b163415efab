"""Warm queries. The tools take turns at each, so that a busy moment does not fall on one of them alone."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from benchmarks import answers, product, rows
from benchmarks.bench import Bench
from benchmarks.errors import BenchmarkError, DisagreementError
from benchmarks.peers import ottr, virtuoso
from benchmarks.query_report import QueryResults, QueryTimes
from benchmarks.warm.tool import Answer, Tool

ANALYTIC = ("q1", "q3", "q4", "q5", "q6", "q9", "q10", "q12", "q13", "q14", "q18", "q19", "q22")
LOOKUPS = ("point", "key", "orders", "browse", "peek", "ask")
# These have a LIMIT and no order, so each tool may choose other rows.
ANY_ROWS = ("browse", "peek")

OXIGRAPH = "Oxigraph"
TARGETS: dict[str, float] = {OXIGRAPH: 30, ottr.NAME: 2, virtuoso.NAME: 2}
# Beyond this, what graphingest adds to Oxigraph's time is too little to be worth a second slow run.
BORROW_SECONDS = 1


@dataclass(frozen=True)
class _Tools:
    ours: Tool
    reference: Tool
    others: list[Tool]


def warm(bench: Bench, scale: float) -> QueryResults:
    bench.require_virtuoso()
    database, folder = bench.tpch(scale), bench.scratch("query")
    with _started(bench, database, folder) as tools:
        times = [_time(name, tools) for name in (*ANALYTIC, *LOOKUPS)]
    shutil.rmtree(folder)
    return QueryResults(database.stem, times, TARGETS)


@contextmanager
def _started(bench: Bench, database: Path, folder: Path) -> Iterator[_Tools]:
    workspace, triples = folder / "workspace", folder / "triples.nt"
    product.ingest(database, workspace)
    store = product.compacted_store(workspace)
    plan = ottr.write_plan(product.export_mapping(database, folder / "mapping.ttl"))
    product.convert(database, triples)
    virtuoso.split(triples, folder / "virtuoso")
    with virtuoso.started(folder / "virtuoso") as server, ExitStack() as stack:
        server.load()
        tools = (
            Tool("graphingest", sys.executable, "serve_graphingest", workspace, product.DATASET),
            Tool(OXIGRAPH, sys.executable, "serve_oxigraph", store),
            Tool(ottr.NAME, bench.python(), "serve_maplib", database, plan),
            Tool(virtuoso.NAME, sys.executable, "serve_virtuoso", str(server.http_port)),
        )
        ours, reference, *others = (stack.enter_context(closing(tool)) for tool in tools)
        yield _Tools(ours, reference, others)


def _time(name: str, tools: _Tools) -> QueryTimes:
    print(f"  {name}", file=sys.stderr)
    text = (answers.FOLDER / f"{name}.rq").read_text()
    expected = tools.reference.ask(text)
    if not expected.rows:
        raise DisagreementError(f"{name}.rq has no answer, so it proves nothing.")
    default = tools.ours.ask(text)
    is_borrowed = expected.seconds > max(BORROW_SECONDS, 2 * default.seconds)
    forced = expected if is_borrowed else tools.ours.ask(text, engine="oxigraph")
    for answer in (default, forced):
        if fault := _difference(name, answer, expected, rows.EXACT):
            raise DisagreementError(
                f"The {answer.engine} engine and {OXIGRAPH} differ on {name}.rq: {fault}."
            )
    peers, faults = {OXIGRAPH: expected.seconds}, {}
    for tool in tools.others:
        try:
            answer = tool.ask(text)
        except BenchmarkError as error:
            faults[tool.name] = str(error).partition("\n")[0]
            continue
        if fault := _difference(name, answer, expected, rows.CLOSE):
            faults[tool.name] = f"{tool.name} gave another answer: {fault}."
        else:
            peers[tool.name] = answer.seconds
    return QueryTimes(
        name,
        name in ANALYTIC,
        str(default.engine),
        default.seconds,
        forced.seconds,
        is_borrowed,
        peers,
        faults,
    )


def _difference(name: str, found: Answer, expected: Answer, tolerance: Decimal) -> str | None:
    if name in ANY_ROWS:
        return rows.difference_in_shape(found.rows, expected.rows)
    return rows.difference(found.rows, expected.rows, tolerance)
