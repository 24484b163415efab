"""Writes a graph's tables into a folder: one file for each, or the nodes and edges of a property graph."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from graphingest.errors import UsageError
from graphingest.progress import Progress
from graphingest.rdf.formats import choose_format
from graphingest.rdf.quotes import sql_identifier
from graphingest.records.outputs import require_harmless
from graphingest.storage.output import Output
from graphingest.tables.description import Table
from graphingest.tables.property_graph import write_property_graph
from graphingest.tables.queries import SqlQueries
from graphingest.tables.results import SqlResult

_EXTENSIONS = {"parquet": "parquet", "csv": "csv", "sparql-csv": "csv"}


def export_tables(
    queries: SqlQueries, output: Output, format: str | None, layout: str | None, progress: Progress
) -> None:
    """No file appears before all are written. Like any export, it has no time limit."""
    if not isinstance(output, Path) or (output.exists() and not output.is_dir()):
        raise UsageError("Tables are written to a folder.", "Give one as the output.")
    if layout not in (None, "tables", "graph"):
        raise UsageError(f'There is no layout "{layout}".', "Choose from: tables, graph.")
    allowed = ["csv"] if layout == "graph" else [*_EXTENSIONS]
    name, folder = choose_format(format, None, allowed, allowed[0]), queries.folder
    folder.require()
    require_harmless(folder, output)
    with folder.data.pinned():
        queries = replace(queries, scope=queries.queries.scope(queries.edition))
        tables, run = queries.tables(math.inf), partial(queries.run, timeout=math.inf)
        output.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".graphingest-", dir=output) as staging:
            if layout == "graph":
                write_property_graph(tables, run, Path(staging))
            else:
                _write_tables(tables, run, Path(staging), name, progress)
            files = sorted(Path(staging).iterdir())
            for each in files:
                require_harmless(folder, output / each.name)
            for each in files:
                each.replace(output / each.name)


def _write_tables(
    tables: list[Table], run: Callable[[str], SqlResult], folder: Path, format: str, progress: Progress
) -> None:
    notes: dict[str, None] = {}
    with progress.task("Exporting", "tables", len(tables)) as advance:
        for table in tables:
            result = run(f"FROM {sql_identifier(table.name)}")
            with (folder / f"{table.name}.{_EXTENSIONS[format]}").open("wb") as stream:
                result.write(stream, format)
            notes |= dict.fromkeys(result.notes)
            advance(1)
    for note in notes:
        progress.note(note)
