"""The cases by name, in the order in which they run: an ingest leaves its workspace to the republish."""

from collections.abc import Callable
from functools import partial

from benchmarks.bench import Bench
from benchmarks.cases import (
    cluster,
    files,
    first_answer,
    graphmarts,
    increments,
    inference,
    lookups,
    pages,
    quality,
    queries,
    scale,
    shapes,
    startup,
    stores,
    wide,
    year,
)
from benchmarks.query_report import QueryResults
from benchmarks.report import Result

CASES: dict[str, Callable[[Bench], Result | QueryResults]] = {
    "help": startup.show_help,
    "convert": partial(files.convert, scale=0.1),
    "mapping": partial(files.mapping, size=1),
    "csv": partial(files.convert_csv, scale=1.33),
    "ingest-small": partial(stores.ingest, scale=0.02, target=2),
    "ingest": partial(stores.ingest, scale=0.1, target=1.5),
    "query": partial(queries.warm, scale=0.1),
    "lookups": partial(lookups.over_http, scale=0.1),
    "first-answer": partial(first_answer.from_nothing, scale=0.1),
    "graphmart": partial(graphmarts.blend, scale=0.1),
    "inference": partial(inference.against_owlrl, people=6000),
    "profile": partial(quality.profile, scale=0.1),
    "validate": partial(quality.validate, scale=0.1),
    "diff": partial(quality.diff, scale=0.1),
    "validate-pyshacl": partial(quality.against_pyshacl, scale=0.002),
    "republish": partial(stores.republish, scale=0.1, target=12),
    "increment": partial(increments.publish, scale=0.1, increments=15),
    "increment-200": partial(increments.publish, scale=0.1, increments=200),
    "year": partial(year.daily_loads, orders=50_000),
    "pages": partial(pages.many_datasets, datasets=1000),
    "pages-tpch": partial(pages.large_edition, scale=0.1),
    "cluster": partial(cluster.two_workers, scale=1),
    "plan-quarter": partial(wide.plan, tables=250),
    "plan": partial(wide.plan, tables=1000, time_limit=10),
    "publish-wide-quarter": partial(wide.publish, tables=250),
    "publish-wide": partial(wide.publish, tables=1000),
    "shape-columns": partial(shapes.columns, count=1000),
    "shape-tables": partial(shapes.tables, count=2000),
    "shape-texts": partial(shapes.texts, length=10_000_000),
    "shape-keyless": partial(shapes.keyless, count=10_000_000),
    "shape-datasets": partial(shapes.datasets, count=200),
    "scale-postgresql": partial(scale.from_postgresql, scale=1),
    "scale-store": partial(scale.load_store, scales=(0.01, 0.03, 0.1, 0.3, 1)),
    "memory-convert": partial(files.convert_alone, scale=1),
    "memory-mapping": partial(files.mapping_alone, size=10),
    "memory-ingest": partial(stores.ingest, scale=1),
    "memory-republish": partial(stores.republish, scale=1),
}
_ONLY_WHEN_NAMED = ("memory-", "shape-", "scale-", "increment-", "cluster", "csv", "year")
GROUPS = {
    "default": [name for name in CASES if not name.startswith(_ONLY_WHEN_NAMED)],
    "memory": [name for name in CASES if name.startswith("memory-")],
    "shapes": [name for name in CASES if name.startswith("shape-")],
}
