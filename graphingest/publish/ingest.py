"""Ingest: registers or reloads a source, updates its dataset's model and mappings, and publishes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import sqlalchemy as sa

from graphingest.editions.collector import exclusive_work
from graphingest.errors import ConflictError, Message, Remedy
from graphingest.load.run_reader import RunReader
from graphingest.mapping.r2rml.document import reads_files
from graphingest.pipelines.pipeline import Pipeline
from graphingest.pipelines.settings import DatasetSettings, checked_name
from graphingest.plans.dependents import broken_by
from graphingest.plans.documents import read_mapping_file, read_ontology_file
from graphingest.plans.drafts import Draft, OneTimeOptions, plan_source
from graphingest.plans.plans import BreakingChangeError, PlanChangedError, make_plan
from graphingest.plans.requests import Ingested, IngestRequest, PlanOptions
from graphingest.plans.survey import SelectedSource
from graphingest.policy.erasures import Erasure
from graphingest.progress import Progress
from graphingest.publish.executors import open_executor, share_data_store
from graphingest.publish.run import execute_run
from graphingest.records import datasets, sources
from graphingest.records.erasures import load_erasures
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.graphmarts import list_graphmarts
from graphingest.records.pipelines import load_pipeline, save_pipeline
from graphingest.records.runs import RunRequest
from graphingest.records.sources import SourceInfo
from graphingest.source_setup.locations import (
    NamedLocation,
    existing_settings,
    find_source,
    resolve_source,
    save_location,
)
from graphingest.source_setup.registration import save_snapshots
from graphingest.source_setup.views import IngestOptions
from graphingest.sources.keys.names import KeyNames
from graphingest.sources.location import Location
from graphingest.sources.opened import OpenSource
from graphingest.sources.selection import Selection
from graphingest.storage.executors import Executor
from graphingest.views.exposed import history_notes


@dataclass(frozen=True)
class PlannedSource:
    """An open source, and what taking it in has made of the pipeline."""

    source: NamedLocation
    database: OpenSource
    draft: Draft
    declared_place: str | None = None


def ingest(folder: WorkspaceFolder, request: IngestRequest, progress: Progress) -> Ingested:
    """Nothing is recorded, and no workspace is made, unless the source opens."""
    source = resolve_source(folder, request.source, request.name)
    mapping = read_mapping_file(request.mapping) if request.mapping else None
    source = _for_mapping(folder, source, mapping, request.dataset).with_options(request.options)
    DatasetSettings().changed(**request.settings)
    if request.dataset is not None:
        checked_name(request.dataset, "dataset")
    once = OneTimeOptions(request.regenerate_model, request.regenerate_mappings, request.renames)
    with (
        open_executor(request.proceeding.cluster, progress) as executor,
        source.open(remember=not request.proceeding.dry_run) as database,
        planning_access(folder, request.proceeding, progress),
    ):
        database.require_access(executor)
        if not request.proceeding.dry_run:
            share_data_store(folder, executor)
            database.executor = executor
        dataset, selection = request.dataset or source.name, request.selection
        if folder.exists:
            with folder.transaction() as connection:
                dataset, selection = _as_before(connection, source, request)
        current = current_pipeline(folder, dataset)
        feed = SelectedSource(source.name, database, selection, request.selection)
        with progress.task("Reading the schema"):
            draft = plan_source(_with_options(current, source.name, request, mapping), feed, once)
        planned = [PlannedSource(source, database, draft)]
        return carry_out(
            folder, current, planned, request.proceeding, f"ingest {source.name}", progress, executor
        )


def _for_mapping(
    folder: WorkspaceFolder, source: NamedLocation, mapping: str | None, dataset: str | None
) -> NamedLocation:
    known = find_source(folder, source.name)
    if mapping is None:
        return for_dataset(source, known, dataset, by_rml=source.is_mapped and bool(known and known.datasets))
    return for_dataset(source, known, dataset, by_rml=reads_files(mapping))


def for_dataset(
    source: NamedLocation, known: SourceInfo | None, dataset: str | None, *, by_rml: bool
) -> NamedLocation:
    """The source as it is to be read. An RML mapping makes its tables, so they are for one dataset alone.

    Nor can a dataset change between those and the usual tables, which its rules and erasures know by name.
    """
    if (
        known
        and known.datasets
        and source.is_files
        and Location(known.location).place == source.location.place
    ):
        was_mapped = known.settings.logical_tables is not None
        if by_rml != was_mapped or (by_rml and dataset not in (None, *known.datasets)):
            how = "by an RML mapping" if was_mapped else "without an RML mapping"
            raise ConflictError(
                f"The files of source {source.name} are read {how} for dataset {known.datasets[0]}.",
                Message("To read them in another way, ingest them under another {name=}."),
            )
    return source.mapped(by_rml)


@contextmanager
def planning_access(folder: WorkspaceFolder, proceeding: PlanOptions, progress: Progress) -> Iterator[None]:
    """Be the writer, unless this is a dry run, which neither waits nor makes a workspace."""
    if proceeding.dry_run:
        yield
    else:
        with exclusive_work(folder, progress, create=True):
            yield


def current_pipeline(folder: WorkspaceFolder, dataset: str) -> Pipeline:
    """The pipeline to update, which is empty for a new dataset, apart from a namesake's erasures."""
    erasures: tuple[Erasure, ...] = ()
    if folder.exists:
        with folder.transaction() as connection:
            if datasets.list_datasets(connection, dataset):
                return load_pipeline(connection, dataset)
            if list_graphmarts(connection, dataset):
                raise ConflictError(
                    f"There is a graphmart named {dataset}.", "Give the dataset another name."
                )
            erasures = load_erasures(connection, dataset)
    return Pipeline(dataset, DatasetSettings(base_iri=folder.settings().base_iri), erasures=erasures)


def carry_out(
    folder: WorkspaceFolder,
    current: Pipeline,
    planned: Sequence[PlannedSource],
    proceeding: PlanOptions,
    cause: str,
    progress: Progress,
    executor: Executor | None = None,
) -> Ingested:
    """Record the last draft's pipeline with its sources, and run their jobs."""
    pipeline, names = planned[-1].draft.pipeline, tuple(each.source.name for each in planned)
    drafted = (note for each in planned for note in (*each.draft.notes, *_key_notes(current, each)))
    plan = make_plan(current, pipeline, dict.fromkeys(drafted))
    if plan.breaking and not plan.is_new:
        with folder.transaction() as connection:
            notes = (*plan.notes, *history_notes(connection, current, pipeline))
            plan = replace(plan, notes=notes, dependents=broken_by(connection, current, plan.changes))
    if proceeding.dry_run:
        return Ingested(names, plan, None)
    if proceeding.expected_plan not in (None, plan.digest):
        raise PlanChangedError(plan)
    is_guarded = (
        proceeding.refuse_breaking
        or pipeline.settings.fail_on_breaking
        or (current.settings.fail_on_breaking and planned[0].declared_place)
    )
    if plan.breaking and is_guarded and not proceeding.allow_breaking:
        if pipeline.settings.fail_on_breaking and not current.settings.fail_on_breaking:
            # Otherwise the next ingest, which leaves the option out, would let the change through.
            with folder.transaction(write=True) as connection:
                datasets.save_settings(
                    connection, current.dataset, current.settings.changed(fail_on_breaking=True)
                )
        raise BreakingChangeError(plan)
    with folder.transaction(write=True) as connection:
        for each in planned:
            settings = each.source.settings_after(each.database).changed(
                declared_place=each.declared_place, selection=each.draft.selection, dataset=pipeline.dataset
            )
            save_location(folder, connection, each.source, settings)
            if each.draft.reflection:
                save_snapshots(connection, each.source.name, each.draft.reflection, each.draft.selection)
        save_pipeline(connection, pipeline, cause)
    jobs = [job for job in pipeline.live.values() if job.source in names]

    def read(work: RunReader) -> None:
        work.notes += [*plan.notes, *(f"{each}, which has changed." for each in plan.dependents)]
        hint = Message("Mend it with {job set mapping=}, or go back with {job reset}.")
        for job in jobs:
            if (owner := pipeline.bindings.get((job.mapping.follows or (job.name,))[0])) and owner.misfit:
                work.failures[job.name] = f"your mapping no longer fits the source. {owner.misfit}\n" + hint
        for each in planned:
            own = [job for job in jobs if job.source == each.source.name and job.name not in work.failures]
            work.read(own, each.database)

    return Ingested(
        names,
        plan,
        execute_run(
            folder,
            pipeline,
            RunRequest(
                tuple(job.name for job in jobs),
                defer_store=proceeding.defer_store,
                cluster=proceeding.cluster,
            ),
            read,
            progress,
            executor=executor,
        )
        if proceeding.publish
        else None,
    )


def _key_notes(current: Pipeline, planned: PlannedSource) -> Iterator[str]:
    """Point to the suggestions when a new table has no key but a column that is named like one."""
    name = planned.source.name
    new = (
        b
        for job, b in planned.draft.pipeline.bindings.items()
        if job not in current.jobs and b.source == name
    )
    tables = [b.table for b in new if not (b.table.keys or b.table.is_view or b.table.query)]
    if keyless := [t.label for t in tables if any(map(KeyNames(t).is_identifier, t.by_name))]:
        yield Message("Without a key: {}. See {}.", ", ".join(keyless[:10]), Remedy("source keys", name))


def _as_before(
    connection: sa.Connection, source: NamedLocation, request: IngestRequest
) -> tuple[str, Selection]:
    """The dataset and the selection. The source's previous ingest gives what the request leaves out."""
    if (known := existing_settings(connection, source)) is None:
        dataset, selection = request.dataset or source.name, request.selection
    else:
        dataset = request.dataset or _usual_dataset(sources.get_source(connection, source.name))
        starts_over = request.regenerate_mappings or known.dataset is None
        combine = known.selection.replaced if starts_over else known.selection.extended
        selection = combine(request.selection)
        if selection != known.selection:
            require_sole_reader(connection, source.name, dataset)
    for found in datasets.list_datasets(connection, dataset) if request.dataset is None else ():
        if found.sources and source.name not in found.sources:
            raise ConflictError(
                f"Dataset {dataset} is fed by {', '.join(found.sources)}.",
                Message(
                    "To feed it from this source too, add {}. Or name another dataset.",
                    Remedy(dataset=dataset),
                ),
            )
    return dataset, selection


def _usual_dataset(source: SourceInfo) -> str:
    last = source.settings.dataset
    return last if last and last in source.datasets else (*source.datasets, source.name)[0]


def previous_options(folder: WorkspaceFolder, name: str, dataset: str | None) -> IngestOptions:
    """What an ingest of a known source into this dataset, or into its usual one, would do."""
    with folder.transaction() as connection:
        source = sources.get_source(connection, name)
        dataset = dataset or _usual_dataset(source)
        found = datasets.list_datasets(connection, dataset)
        read = [each.schema for each in sources.current_schemas(connection, name).values()]
    selection, default = source.settings.selection, source.settings.default_schema or ""
    settings = found[0].settings if found else DatasetSettings(base_iri=folder.settings().base_iri)
    return IngestOptions(
        dataset,
        not found,
        tuple(each.name for each in read if any(selection.covers(table, default) for table in each.tables)),
        settings.base_iri,
        settings.on_type_mismatch,
        settings.fail_on_breaking,
        name in settings.merged_sources,
        settings.graph_store,
    )


def require_sole_reader(connection: sa.Connection, source: str, dataset: str) -> None:
    """A selection belongs to its source, so changing it for one dataset would change others unseen."""
    for other in sources.get_source(connection, source).datasets:
        if other != dataset and load_pipeline(connection, other).edits.mapping is None:
            raise ConflictError(
                f"The selection of source {source} also decides what dataset {other} holds.",
                Message("To change it for all its datasets, run {}. ", Remedy("source select", source))
                + Message("For a selection of its own, ingest the database again under another {name=}."),
            )


def _with_options(current: Pipeline, source: str, request: IngestRequest, mapping: str | None) -> Pipeline:
    settings, edits = current.settings.changed(**request.settings), dict[str, object]()
    if request.merge_rows is not None:
        others = [name for name in settings.merged_sources if name != source]
        settings = settings.changed(merged_sources=[*others, source] if request.merge_rows else others)
    if mapping is not None:
        edits["mapping"], settings = mapping, settings.changed(removed_jobs=())
    if request.settings.get("base_iri") and (request.mapping or current.edits.mapping):
        edits["mapping_base"] = settings.base_iri
    current = replace(current, settings=settings)
    if request.model:
        model = read_ontology_file(request.model, current.namespace)
        edits["ontologies"] = current.edits.ontologies | {"model": model}
    return current.edited(**edits)
