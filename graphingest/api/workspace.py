"""The workspace, from which every other handle is reached."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self, Unpack

import sqlalchemy as sa

from graphingest import display
from graphingest.api import quality
from graphingest.api.access import Access
from graphingest.api.audit import Audit
from graphingest.api.catalog import Catalog
from graphingest.api.checked import checked
from graphingest.api.context import Context, PathLike, Target
from graphingest.api.data_store import DataStoreSettings
from graphingest.api.datasets import Dataset, Datasets, Part
from graphingest.api.explorer import Explorer
from graphingest.api.graphmarts import Graphmart, Graphmarts, Named, name_of
from graphingest.api.runs import Runs, require_success
from graphingest.api.saved_queries import SavedQueries
from graphingest.api.search import SearchResult, search, stale_notes
from graphingest.api.sources import Source, Sources, as_selection
from graphingest.api.store import Store
from graphingest.api.tables import Tables
from graphingest.api.tasks import Tasks
from graphingest.errors import UsageError
from graphingest.graphs.comparison import EditionDiff
from graphingest.location import workspace_path
from graphingest.options.declaration import given
from graphingest.options.ingest import (
    AcceptOptions,
    ApplyOptions,
    ConvertOptions,
    IngestKeywords,
    LastingOptions,
)
from graphingest.options.reading import Layout, QueryOptions, SqlOptions
from graphingest.options.workspace import WorkspaceChanges
from graphingest.pipelines.settings import WorkspaceSettings
from graphingest.plans.plans import Plan
from graphingest.plans.requests import (
    Converted,
    ConvertRequest,
    Ingested,
    IngestRequest,
    PlanOptions,
)
from graphingest.progress import Progress
from graphingest.quality.profiles.results import Profile
from graphingest.quality.validation.results import Validation
from graphingest.records import tables
from graphingest.records.database import close_idle_connections
from graphingest.records.deliveries import Delivery
from graphingest.records.folder import WorkspaceFolder, read_settings, write_settings
from graphingest.records.runs import Run
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable, report_of
from graphingest.sparql.parameters import with_values
from graphingest.sparql.protocol import Explain
from graphingest.sparql.results import QueryResult
from graphingest.storage.children import stop_idle_children
from graphingest.storage.executors import given_cluster
from graphingest.storage.faults import storage_faults
from graphingest.tables.results import SqlResult
from graphingest.upkeep.findings import Backup


@dataclass(frozen=True)
class IngestResult(Reportable):
    """What an ingest made. `run` is None if it did not publish, and `notes` say what was left out."""

    source: Source
    dataset: Dataset
    plan: Plan
    run: Run | None
    notes: tuple[str, ...]
    dry_run: bool

    def _report(self) -> Report:
        return display.runs.ingest_report(self)


class Workspace(Reportable):
    """One folder with the records, the data store and the graph store. Threads may share it."""

    def __init__(self, path: PathLike | None = None, *, progress: Progress | None = None) -> None:
        self._open(WorkspaceFolder(workspace_path(path)), progress or Progress())

    def _open(self, folder: WorkspaceFolder, progress: Progress) -> None:
        self.path = folder.path
        self._context = Context(folder, progress)
        self.sources = Sources(self._context)
        self.datasets = Datasets(self._context)
        self.graphmarts = Graphmarts(self._context)
        self.catalog = Catalog(self._context)
        self.explorer = Explorer(self._context)
        self.runs = Runs(self._context)
        self.tasks = Tasks(self._context)
        self.store = Store(self._context)
        self.audit = Audit(self._context)
        self.access = Access(self._context, self.audit)

    def __repr__(self) -> str:
        return f"<Workspace {self.path}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the idle processes and connections kept for later calls. They also end with the program."""
        stop_idle_children()
        close_idle_connections()

    @storage_faults()
    @checked
    def ingest(
        self,
        source: PathLike | Source,
        *,
        dataset: str | Dataset | None = None,
        **options: Unpack[IngestKeywords],
    ) -> IngestResult:
        """Register or reload a source, evolve its dataset's model and mappings, and publish.

        `source` is a SQLAlchemy URL, a SQLite or data file, a folder, a glob, or a known source or its name.
        `dataset` is the one to make or to add to. Patterns add to those given before, and None leaves an
        option as it was. `defer_store` and `cluster` are for this run only. If some jobs fail, the others are
        published and JobsFailedError is raised.
        """
        from graphingest.publish.ingest import ingest

        request = IngestRequest(
            source.name if isinstance(source, Source) else source,
            options["name"],
            name_of(dataset) if dataset else None,
            as_selection(options),
            given(options, LastingOptions),
            _path(options["mapping"]),
            _path(options["model"]),
            options["merge_rows"],
            options["regenerate_model"],
            options["regenerate_mappings"],
            dict(options["renames"] or {}),
            PlanOptions(
                **given(options, AcceptOptions),
                defer_store=options["defer_store"],
                cluster=given_cluster(options["cluster"]),
                expected_plan=options["expected_plan"],
            ),
            options["options"] or {},
        )
        return self._result(ingest(self._context.folder, request, self._context.progress), options["dry_run"])

    @storage_faults()
    @checked
    def apply(self, file: PathLike, **options: Unpack[ApplyOptions]) -> IngestResult:
        """Make or update a dataset from the TOML of `Dataset.export_configuration`, and publish it."""
        from graphingest.publish.apply import apply_configuration

        context, how = self._context, PlanOptions(**given(options, AcceptOptions))
        places = {name: os.fspath(location) for name, location in (options["locations"] or {}).items()}
        done = apply_configuration(
            context.folder, Path(file), options["dataset"], places, how, context.progress
        )
        return self._result(done, how.dry_run)

    def _result(self, done: Ingested, dry_run: bool) -> IngestResult:
        dataset = Dataset(self._context, done.plan.dataset)
        run = done.run and require_success(done.run, self._context, done.plan)
        source = Source(self._context, done.sources[0])
        return IngestResult(source, dataset, done.plan, run, run.notes if run else done.plan.notes, dry_run)

    @storage_faults()
    @checked
    def convert(self, source: PathLike, output: Target, **options: Unpack[ConvertOptions]) -> Converted:
        """Write a source as RDF, and change nothing in the workspace. A file appears whole or not at all.

        Without `mapping` or `direct`, it uses the mapping that `ingest` would generate.
        """
        from graphingest.publish.convert import convert

        mapping, scratch = _path(options["mapping"]), options["scratch"]
        request = ConvertRequest(
            source,
            self._context.output(output, [mapping] if mapping else []),
            options["format"],
            options["name"],
            as_selection(options),
            options["base_iri"],
            mapping,
            options["direct"],
            options["options"] or {},
            given_cluster(options["cluster"]),
            None if scratch is None else os.fspath(scratch),
        )
        return convert(self._context.folder, request, self._context.progress)

    @checked
    def query(
        self,
        query: str,
        *,
        dataset: str | Dataset | None = None,
        graphmart: str | Graphmart | None = None,
        parameters: Mapping[str, object] | None = None,
        explain: Explain | None = None,
        **options: Unpack[QueryOptions],
    ) -> QueryResult:
        """Run a SPARQL query on an edition such as `shop@q3`, on a graphmart, or on all Default Editions.

        `explain` is called with the engine and the SQL before they run, and again if the SQL is changed.
        With `parameters`, even empty ones, those that the query declares get these values or their defaults.
        """
        query = query if parameters is None else with_values(query, parameters)
        return self._context.query(query, self._chosen(dataset, graphmart), explain=explain, **options)

    @checked
    def sql(
        self,
        sql: str,
        *,
        dataset: str | Dataset | None = None,
        graphmart: str | Graphmart | None = None,
        **options: Unpack[SqlOptions],
    ) -> SqlResult:
        """Run a SELECT in DuckDB's dialect on the `tables` of an edition, of a graphmart, or of all."""
        return self._context.sql(sql, self._chosen(dataset, graphmart), **options)

    def tables(self, edition: Named | None = None) -> Tables:
        """The classes of an edition, of a graphmart or of all Default Editions, as tables."""
        return Tables(self._context, name_of(edition) if edition else None)

    def search(
        self,
        text: str,
        *,
        dataset: str | Dataset | None = None,
        graphmart: str | Graphmart | None = None,
        classes: str | Iterable[str] | None = None,
        limit: int = 20,
    ) -> SearchResult:
        """Find entities by label, key or any text, in an edition, a graphmart or all Default Editions.

        `classes` are names or IRIs, and leave only their instances.
        """
        return search(self._context, text, self._chosen(dataset, graphmart), classes, limit)

    def saved_queries(self, owner: str) -> SavedQueries:
        """The saved queries of the dataset or the graphmart with this name."""
        return (self.graphmarts[owner] if owner in self.graphmarts else self.datasets[owner]).saved_queries

    def _chosen(self, dataset: str | Dataset | None, graphmart: str | Graphmart | None) -> str | None:
        if dataset and graphmart:
            raise UsageError("Give either --dataset or --graphmart.")
        chosen = self.graphmarts[name_of(graphmart)] if graphmart else dataset
        return name_of(chosen) if chosen else None

    def export(
        self,
        edition: Named,
        output: Target,
        *,
        part: Part = "data",
        format: str | None = None,
        layout: Layout | None = None,
    ) -> None:
        """Write a part of an edition, such as `shop` or `shop@run:7`, to a file or a binary stream.

        "tables" go to a folder. With the layout "graph", they are nodes and edges for Neo4j and Ladybug.
        """
        self._context.export(name_of(edition), output, part, format, layout)

    @storage_faults()
    def deliver(
        self,
        edition: Named,
        *,
        to: str,
        graph: str | None = None,
        token: str | None = None,
        replace: bool = False,
    ) -> Delivery:
        """Make a graph in the store with the SPARQL Update endpoint `to` equal to an edition or a graphmart.

        It goes on from the last delivery to that graph. With `replace`, it drops whatever is there.
        """
        from graphingest.tasks.delivery import Destination, deliver

        context, destination = self._context, Destination.given(to, graph or "", token or "")
        done = deliver(
            context.folder, name := name_of(edition), destination, context.progress, replaces=replace
        )
        return dataclasses.replace(done, notes=stale_notes(context, name))

    def identity(self, handle: Source | Dataset | Graphmart) -> str:
        """A text that tells this source, dataset or graphmart from any other that has had its name."""
        table = {Source: tables.sources, Dataset: tables.datasets, Graphmart: tables.graphmarts}[type(handle)]
        with self._context.reading() as connection:
            return connection.scalar(sa.select(table.c.identity).filter_by(name=handle.name)) or ""

    def check_output(self, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
        """Raise if writing there would change a source, the workspace, or one of the files in `inputs`.

        Every call that writes to a path checks this. Use it before you write a file yourself.
        """
        self._context.output(path, map(Path, inputs))

    def profile(self, edition: Named, *, classes: str | Iterable[str] | None = None) -> Profile:
        """Statistics of an edition's classes, or of those named. `Profile.compare` takes another."""
        return quality.profile(self._context, name_of(edition), classes)

    def validate(self, edition: Named, **options: Unpack[quality.ValidateOptions]) -> Validation:
        """Check an edition against SHACL shapes. Violations raise nothing: see `Validation.passed`."""
        return quality.validate(self._context, name_of(edition), **options)

    @storage_faults()
    def export_edition(self, edition: Named, output: Target) -> None:
        """Write an edition as a ZIP file that `Datasets.import_files` reads in any workspace."""
        from graphingest.history.exchange import export_edition

        context = self._context
        export_edition(
            context.folder, context.caller, name_of(edition), context.output(output), context.progress
        )

    @storage_faults()
    def diff(self, old: Named, new: Named, *, limit: int | None = 5) -> EditionDiff:
        """How edition `new` differs from `old`, with `limit` entities per class and change, or all."""
        from graphingest.history.past_editions import diff

        context, most = self._context, limit and max(int(limit), 0)
        return diff(context.folder, context.caller, name_of(old), name_of(new), most, context.progress)

    @storage_faults()
    def patch(
        self, old: Named, new: Named, output: Target, *, format: str | None = None, graph: str | None = None
    ) -> None:
        """Write the "rdf-patch" or "sparql-update" that turns `old` into `new`, in `graph` if given."""
        from graphingest.history.past_editions import write_patch

        context, target = self._context, self._context.output(output)
        write_patch(
            context.folder,
            context.caller,
            name_of(old),
            name_of(new),
            target,
            format,
            graph,
            context.progress,
        )

    @storage_faults()
    def backup(self, folder: PathLike, *, passwords: bool = False) -> Backup:
        """Copy all but the graph store into a new or empty folder. The workspace can be in use meanwhile."""
        from graphingest.upkeep.backups.backup import make_backup

        return make_backup(self._context.folder, _absolute(folder), passwords, self._context.progress)

    @storage_faults()
    def restore(self, folder: PathLike, *, dry_run: bool = False, keep_tasks: bool = False) -> Backup:
        """Make this workspace, which must not exist yet, from a backup. `dry_run` only checks the backup.

        Unless `keep_tasks` is set, the tasks that run by themselves or deliver are disabled in it.
        """
        from graphingest.upkeep.backups.restore import restore_backup, verify_backup

        if dry_run:
            return verify_backup(_absolute(folder), self._context.progress)
        return restore_backup(_absolute(folder), self.path, keep_tasks, self._context.progress)

    @property
    def data_store(self) -> DataStoreSettings:
        """Where the data files are kept."""
        return DataStoreSettings(self._context)

    @storage_faults()
    def settings(self) -> WorkspaceSettings:
        """The workspace's settings."""
        return self._context.folder.settings()

    @checked
    def set(self, **changes: Unpack[WorkspaceChanges]) -> WorkspaceSettings:
        """Change the settings that are given."""
        with self._context.editing(create=True) as connection:
            settings = read_settings(connection).changed(**changes)
            write_settings(connection, settings)
        return settings

    def _report(self) -> Report:
        yield f"Workspace {self.path}"
        yield from report_of(self.datasets)
        if graphmarts := self.graphmarts.list():
            yield from report_of(graphmarts)


def open(path: PathLike | None = None, *, progress: Progress | None = None) -> Workspace:
    """The workspace at `path`, else at GRAPHINGEST_WORKSPACE, else ./graphingest-workspace.

    It is made when it is first written to.
    """
    return Workspace(path, progress=progress)


@checked
def convert(source: PathLike, output: Target, **options: Unpack[ConvertOptions]) -> Converted:
    """Write a source as RDF, with no workspace needed. See `Workspace.convert`."""
    return Workspace().convert(source, output, **options)


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path)


def _absolute(folder: PathLike) -> Path:
    return Path(folder).expanduser().resolve()
