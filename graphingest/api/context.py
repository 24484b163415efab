"""What all handles of one open workspace share."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from urllib.parse import quote

import sqlalchemy as sa

from graphingest.errors import Message, Remedy, UsageError
from graphingest.options.reading import QueryEngine
from graphingest.pipelines.pipeline import Pipeline
from graphingest.plans.plans import Plan
from graphingest.policy.callers import Caller
from graphingest.progress import Progress
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.outputs import checked_output
from graphingest.records.server_address import server_address
from graphingest.sparql.protocol import Explain
from graphingest.sparql.queries import Queries
from graphingest.sparql.results import QueryResult
from graphingest.storage.faults import storage_faults
from graphingest.storage.output import Output, as_output
from graphingest.tables.queries import SqlQueries
from graphingest.tables.results import SqlResult

PathLike = str | os.PathLike[str]
Target = PathLike | IO[bytes]


class Context:
    """Methods that write import the pipeline when called, so that a query does not load DuckDB or drivers."""

    def __init__(self, folder: WorkspaceFolder, progress: Progress) -> None:
        self.folder = folder
        self.progress = progress
        self.queries = Queries(folder, progress, caller=folder.caller)

    @property
    def caller(self) -> Caller:
        """Whose views of the graphs the handles read."""
        return self.folder.caller

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """A consistent view of the records."""
        with storage_faults(), self.folder.transaction() as connection:
            yield connection

    @contextmanager
    def editing(self, *, create: bool = False) -> Iterator[sa.Connection]:
        """A change to the records alone."""
        with (
            storage_faults(),
            self.folder.writing(self.progress, create=create),
            self.folder.transaction(write=True) as connection,
        ):
            yield connection

    @storage_faults()
    def output(self, target: Target, inputs: Iterable[Path] = ()) -> Output:
        """Where to write, unless that would harm a source, the workspace or one of the `inputs`."""
        return checked_output(self.folder, target, inputs)

    def sparql_url(self, kind: str, name: str) -> str | None:
        """The endpoint of one of the "datasets" or "graphmarts", while the workspace is served."""
        server = server_address(self.folder.path)
        return server and f"{server}/{kind}/{quote(name)}/sparql"

    def create(self) -> None:
        """Make the workspace, unless it exists."""
        if not self.folder.exists:
            with self.editing(create=True):
                pass

    @storage_faults()
    def edit(self, dataset: str, cause: str, change: Callable[[Pipeline], Pipeline]) -> Plan:
        """Change a dataset's edits or settings."""
        from graphingest.plans.edits import edit_dataset

        return edit_dataset(self.folder, dataset, change, cause, self.progress)

    @storage_faults()
    def query(
        self,
        query: str,
        edition: str | None,
        timeout: float | None,
        engine: QueryEngine,
        explain: Explain | None = None,
    ) -> QueryResult:
        """Run a query on one edition or on all."""
        return self.queries.run(query, edition, timeout, engine, explain=explain)

    @storage_faults()
    def sql(self, sql: str, edition: str | None, timeout: float | None) -> SqlResult:
        """Run SQL on the tables of one edition or of all."""
        return SqlQueries(self.folder, self.queries, edition).run(sql, timeout)

    @storage_faults()
    def export(
        self, edition: str, output: Target, part: str, format: str | None, layout: str | None = None
    ) -> None:
        """Write a part of an edition."""
        if part == "tables":
            from graphingest.tables.export import export_tables

            queries = SqlQueries(self.folder, self.queries, edition)
            export_tables(queries, as_output(output), format, layout, self.progress)
            return
        if layout:
            raise UsageError(Message("{layout=} goes with {}.", Remedy(part="tables")))
        from graphingest.history.export import export

        export(self.folder, self.caller, edition, self.output(output), part, format, self.progress)


def as_tuple(values: str | Iterable[str] | None, keyword: str) -> tuple[str, ...]:
    """One name or several. None means no restriction, and a list that came out empty must not."""
    names = () if values is None else (values,) if isinstance(values, str) else tuple(values)
    if not names and values is not None and not keyword.startswith("exclude"):
        raise UsageError(f"The list of {keyword} is empty.", "Leave it out to take all.")
    return names
