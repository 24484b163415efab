"""TPC-H's questions in SQL on the graph's tables, beside DuckDB on the generator's own Parquet."""

import re
import shutil
import statistics
import time
from collections.abc import Callable
from functools import partial

import duckdb
import pyarrow as pa

import graphingest
from benchmarks import answers, markdown, product, rows
from benchmarks.bench import Bench
from benchmarks.errors import DisagreementError
from benchmarks.host import script
from benchmarks.inputs import tpch
from benchmarks.process import run

TARGET = 1.5
RUNS = 5
# Below this the generator repeats keys, which the database leaves out and the Parquet has.
LEAST_SCALE = 0.01


def against_duckdb(bench: Bench, scale: float) -> str:
    scale = max(scale * bench.shrink, LEAST_SCALE)
    database, folder = bench.input("tpch", scale, tpch.build), bench.scratch("sql")
    product.ingest(database, folder / "workspace")
    run([script("tpchgen-cli"), "parquet", "-s", f"{scale:g}", f"--output-dir={folder}"])
    times = {}
    with graphingest.open(folder / "workspace") as workspace, duckdb.connect() as plain:
        for table in tpch.PRIMARY_KEYS:
            plain.read_parquet(str(folder / f"{table}.parquet")).create_view(table)
        dataset = workspace.datasets[product.DATASET]
        for name, sql in re.findall(r"(?s)-- (q\d+)\n(.*?);", (answers.FOLDER / "tpch.sql").read_text()):
            ours = partial(lambda text: dataset.sql(text, timeout=600).to_arrow(), _in_model_names(sql))
            times[name] = _compare(name, ours, partial(lambda text: plain.sql(text).to_arrow_table(), sql))
    shutil.rmtree(folder)
    return _report(database.stem, times)


def _in_model_names(sql: str) -> str:
    """The model has `lQuantity` for `l_quantity`."""
    return re.sub(r"\b(ps|[clnoprs])_(?=[a-z])", r"\1", sql)


def _compare(name: str, *tools: Callable[[], pa.Table]) -> list[list[float]]:
    """The seconds of each tool's runs. They take turns, and every answer is checked."""
    seconds: list[list[float]] = [[] for _ in tools]
    for _ in range(RUNS):
        found = []
        for own, tool in zip(seconds, tools, strict=True):
            start = time.perf_counter()
            table = tool()
            own.append(time.perf_counter() - start)
            found.append(table.rename_columns([*map(str, range(table.num_columns))]).to_pylist())
        if fault := rows.difference(*found, rows.CLOSE):
            raise DisagreementError(f"graphingest and DuckDB differ on {name}: {fault}.")
    return seconds


def _report(input: str, times: dict[str, list[list[float]]]) -> str:
    lines, first, warm = [], [], []
    for name, (ours, theirs) in times.items():
        medians = statistics.median(ours), statistics.median(theirs)
        first.append(ours[0] / theirs[0])
        warm.append(medians[0] / medians[1])
        shown = map(markdown.milliseconds, (ours[0], theirs[0], *medians))
        lines.append([name, *shown, f"{warm[-1]:.2f}x"])
    headings = ["Query", "First run", "DuckDB's", "Median", "DuckDB's", "Ratio of medians"]
    summary = (
        f"Geometric mean of the ratios: {statistics.geometric_mean(warm):.2f}x, and "
        f"{statistics.geometric_mean(first):.2f}x for first runs. The greatest is {max(warm):.2f}x. "
        f"{markdown.verdict(f'At most {TARGET:g}x', max(warm) <= TARGET)}."
    )
    return "\n\n".join([f"SQL on {input}, in milliseconds:", markdown.table(headings, lines), summary])
