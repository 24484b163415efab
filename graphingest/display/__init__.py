"""How results are shown. Each is described once, as blocks, for both the terminal and notebooks."""

from graphingest.display import (
    access,
    catalog,
    changes,
    datasets,
    graphmarts,
    quality,
    queries,
    runs,
    sources,
    tasks,
    upkeep,
)

__all__ = [
    "access",
    "catalog",
    "changes",
    "datasets",
    "graphmarts",
    "quality",
    "queries",
    "runs",
    "sources",
    "tasks",
    "upkeep",
]
