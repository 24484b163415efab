"""A year of daily loads and clean-ups, in one process as a scheduler would do them."""

import shutil
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import psutil

from benchmarks import markdown
from benchmarks.bench import Bench
from benchmarks.errors import BenchmarkError
from benchmarks.process import Measurement
from benchmarks.report import Peer, Result

# Medians are taken over four weeks, at the start and at the end.
WINDOW = 28
SLOWDOWN = 1.5
# The peak of the last quarter may be this much above that of the second.
GROWTH = 1.1
LOOKUP = "SELECT ?p ?o { ?s :Customer.id 1 ; ?p ?o }"


def daily_loads(bench: Bench, orders: int, days: int = 365) -> Result:
    """The result has the last publishes, and the first ones as its peer."""
    import graphingest
    from tests.support.days import REVENUE, Days
    from tests.support.servers import sqlite_database

    folder, orders = bench.scratch("year"), max(1, round(orders * bench.shrink / 100)) * 100
    seconds, sizes = defaultdict(list), []
    with graphingest.open(folder / "workspace") as workspace:
        source = Days(workspace, sqlite_database(folder / "source.sqlite"), orders)
        clean, query = partial(workspace.store.clean, keep_versions=3, roll_up=True), source.dataset.query
        steps: dict[str, Callable[[], object]] = {
            "publish": source.publish,
            "first query after it": lambda: query(REVENUE).to_arrow(),
            "warm query": lambda: query(REVENUE).to_arrow(),
            "the same on Oxigraph": lambda: query(REVENUE, engine="oxigraph").to_arrow(),
            "lookup": lambda: query(LOOKUP).to_arrow(),
            "clean-up": clean,
        }
        for _ in range(days):
            source.change()
            for name, step in steps.items():
                start = time.perf_counter()
                step()
                seconds[name].append(time.perf_counter() - start)
            sizes.append(workspace.store.usage().parts)
        if not (source.revenue_is_right("columnar") and source.revenue_is_right("oxigraph")):
            raise BenchmarkError("After a year, the graph's revenue differs from the source's.")
        triples = source.dataset.info().triples
    shutil.rmtree(folder)
    runs = [Measurement(each, psutil.Process().memory_info().rss) for each in seconds["publish"]]
    first = Peer(f"its own first {WINDOW} days", runs[:WINDOW], round(1 / SLOWDOWN, 2))
    details = f"{_times(seconds)}\n\n{_sizes(sizes)}"
    return Result(f"{orders:,} orders", triples, runs[-WINDOW:], (first,), details=details)


def _times(seconds: dict[str, list[float]]) -> str:
    rows = []
    for name, taken in seconds.items():
        early, late = statistics.median(taken[:WINDOW]), statistics.median(taken[-WINDOW:])
        verdict = (
            "" if name == "clean-up" else markdown.verdict(f"within {SLOWDOWN:g}x", late <= SLOWDOWN * early)
        )
        rows.append(
            [name, f"{early * 1e3:,.1f} ms", f"{late * 1e3:,.1f} ms", f"{late / early:.2f}x", verdict]
        )
    return markdown.table(
        ("Median of", f"First {WINDOW} days", f"Last {WINDOW} days", "Ratio", "Target"), rows
    )


def _sizes(days: list[dict[str, int]]) -> str:
    quarters = [days[len(days) * at // 4 : len(days) * (at + 1) // 4] for at in range(4)]
    peaks = {name: [max(day[name] for day in each) for each in quarters] for name in days[0]}
    totals = peaks["total"] = [max(sum(day.values()) for day in each) for each in quarters]
    verdict = markdown.verdict(f"last within {GROWTH:g}x of second", totals[3] <= GROWTH * totals[1])
    rows = [
        [name, *(f"{each / 1e6:,.2f} MB" for each in sizes), verdict if name == "total" else ""]
        for name, sizes in peaks.items()
        if any(sizes)
    ]
    return markdown.table(("Peak size in quarter", "1", "2", "3", "4", "Target"), rows)
