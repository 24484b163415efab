"""Apply: makes a dataset match its configuration file."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

from graphingest.errors import ConflictError, Message, NotFoundError, Remedy, UsageError
from graphingest.mapping.r2rml.document import reads_files
from graphingest.model.lookup import find_term
from graphingest.model.recorded_merge import merged_records
from graphingest.pipelines.pipeline import Pipeline
from graphingest.pipelines.settings import SourceSettings, checked_name
from graphingest.plans.configuration import (
    Configuration,
    SourceEntry,
    read_configuration,
)
from graphingest.plans.drafts import OneTimeOptions, plan_source
from graphingest.plans.edits import require_fitting_edits, with_checked_edits
from graphingest.plans.requests import Ingested, PlanOptions
from graphingest.plans.rule_checks import check_rules
from graphingest.plans.survey import SelectedSource
from graphingest.plans.term_edits import with_generated_names
from graphingest.progress import Progress
from graphingest.publish.ingest import (
    PlannedSource,
    carry_out,
    current_pipeline,
    for_dataset,
    planning_access,
    require_sole_reader,
)
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.sources import SourceInfo
from graphingest.source_setup.locations import NamedLocation, find_source, known_source
from graphingest.sources.keys.recorded import with_key
from graphingest.sources.location import Location
from graphingest.sources.opened import OpenSource
from graphingest.sources.selection import PATTERN_FIELDS, Selection
from graphingest.sources.selection_renames import to_recorded_names
from graphingest.sources.uploads import Uploads
from graphingest.storage.confinement import given_variable


@dataclass(frozen=True)
class _Opened:
    """A source of the file, with what the workspace knows under its name."""

    source: NamedLocation
    database: OpenSource
    entry: SourceEntry
    known: SourceInfo | None
    declared: Location


def apply_configuration(
    folder: WorkspaceFolder,
    path: Path,
    dataset: str | None,
    locations: Mapping[str, str],
    proceeding: PlanOptions,
    progress: Progress,
) -> Ingested:
    """Give a dataset the file's settings, sources and edits, and ingest each source."""
    wanted = read_configuration(path)
    given_variable(wanted.settings.mask_key_variable)
    if unknown := locations.keys() - wanted.sources.keys():
        name = min(unknown)
        raise NotFoundError(f'The file has no source "{name}".', name=name, known=wanted.sources)
    dataset = checked_name(dataset or wanted.dataset, "dataset")
    with ExitStack() as stack:
        opened = []
        for name, entry in wanted.sources.items():
            known, uploads = find_source(folder, checked_name(name, "source")), Uploads.of(folder.path, name)
            declared = (
                uploads if entry.location == uploads.text else Location.parse(entry.location, path.parent)
            )
            given = Location.parse(locations[name]) if name in locations else None
            source = _located(
                folder, dataset, NamedLocation(name, given or declared), known, given is not None
            )
            source = _with_reading(replace(source, summaries=folder.summaries(name)), entry, known)
            source = for_dataset(source, known, dataset, by_rml=reads_files(wanted.edits.mapping or ""))
            database = stack.enter_context(source.open(remember=not proceeding.dry_run))
            opened.append(_Opened(source, database, entry, known, declared))
        stack.enter_context(planning_access(folder, proceeding, progress))
        current = current_pipeline(folder, dataset)
        with progress.task("Reading the schemas"):
            planned = _plan(folder, _configured(current, wanted), opened)
            if (resolved := _with_known_names(wanted, planned[-1].draft.pipeline)) != wanted:
                planned = _plan(folder, _configured(current, resolved), opened)
        pipeline = planned[-1].draft.pipeline
        # An exported file may hold edits that had gone wrong before it was written.
        (check_rules if wanted.recorded.classes else require_fitting_edits)(current, pipeline)
        return carry_out(folder, current, planned, proceeding, f"apply {path.name}", progress)


def _located(
    folder: WorkspaceFolder, dataset: str, wanted: NamedLocation, known: SourceInfo | None, is_given: bool
) -> NamedLocation:
    """Where to read a source. A known one moves only if the file names another place than last time."""
    if known is None:
        return wanted
    is_there = Location(known.location).place == wanted.location.place
    if not is_given and (is_there or known.settings.declared_place == wanted.location.place):
        return known_source(folder, known)
    if is_there:
        return replace(wanted, default_schema=known.settings.default_schema)
    if others := [each for each in known.datasets if each != dataset]:
        raise ConflictError(
            f"Source {known.name} is at {known.location} and feeds {others[0]}, so it is not moved.",
            Message("Give {}, or move it with {source set}.", Remedy(locations={known.name: "SOURCE"})),
        )
    return wanted


def _with_reading(source: NamedLocation, entry: SourceEntry, known: SourceInfo | None) -> NamedLocation:
    """The source with the file's options, formats and keys. What the file does not record stays as found."""
    old = known.settings if known else SourceSettings()
    adopted = () if entry.formats else tuple(key for key in old.keys if key.status == "adopted")
    settings = old.changed(options={}, formats=entry.formats, keys=reduce(with_key, entry.keys, adopted))
    source = replace(source, settings=settings).with_options(entry.options)
    # An option for a table or column that is recorded may be left from earlier files.
    recorded = {f"{t}.{c}".casefold() for t, own in settings.formats.tables.items() for c in ("", *own)}
    scopes = ((path, path.rpartition(".")[0].casefold()) for path in source.new_options)
    return replace(source, new_options=tuple(p for p, at in scopes if recorded.isdisjoint((at, f"{at}."))))


def _plan(folder: WorkspaceFolder, pipeline: Pipeline, opened: Sequence[_Opened]) -> list[PlannedSource]:
    planned = []
    for each in opened:
        name, known = each.source.name, each.known
        selection = _selection(each, pipeline)
        if known and known.settings.selection != selection:
            with folder.transaction() as connection:
                require_sole_reader(connection, name, pipeline.dataset)
        new = Selection() if pipeline.edits.mapping else _unproven(each)
        draft = plan_source(pipeline, SelectedSource(name, each.database, selection, new), OneTimeOptions())
        if known and Location(known.location).place != each.source.location.place:
            note = f"Source {name} moves from {known.location} to {each.source.location.text}."
            draft = replace(draft, notes=(note, *draft.notes))
        planned.append(PlannedSource(each.source, each.database, draft, each.declared.place))
        pipeline = draft.pipeline
    return planned


def _selection(opened: _Opened, pipeline: Pipeline) -> Selection:
    """The file's selection. What it excludes stays excluded under any later names in this workspace."""
    selection = opened.entry.selection()
    if opened.known:
        lifted = {*selection.columns, *selection.restored_columns}
        guarded = tuple(
            each for each in opened.known.settings.selection.guarded_columns if each not in lifted
        )
        excluded = opened.known.settings.selection.exclude_tables
        suspected = pipeline.recorded.guarded.get(opened.source.name, ())
        tables = tuple(each for each in suspected if each in excluded and each not in selection.tables)
        selection = selection.extended(Selection(guarded_columns=guarded, exclude_tables=tables))
    for record in pipeline.recorded.classes.values():
        if (own := record.tables.get(opened.source.name)) and own.names:
            selection = to_recorded_names(
                selection, own.ids, own.spellings().values(), opened.database.default_schema
            )
    return selection


def _unproven(opened: _Opened) -> Selection:
    """The patterns that must match something now, since a misspelt exclusion would leak."""
    entry, known = opened.entry, opened.known.settings.selection if opened.known else Selection()
    unproven = {
        field: [
            p for p in getattr(entry, field) if p not in (*getattr(known, field), *entry.may_match_nothing)
        ]
        for field in PATTERN_FIELDS
    }
    queries = {name: sql for name, sql in entry.queries.items() if known.queries.get(name) != sql}
    return Selection.model_validate({**unproven, "queries": queries})


def _configured(current: Pipeline, wanted: Configuration) -> Pipeline:
    jobs = {name: job for name, job in current.jobs.items() if job.source in wanted.sources}
    return with_checked_edits(
        replace(
            current,
            settings=wanted.settings.changed(base_iri=wanted.settings.base_iri or current.settings.base_iri),
            sources=tuple(wanted.sources),
            recorded=merged_records(current.recorded, wanted.recorded),
            edits=wanted.edits,
            jobs=jobs,
            gone={name: why for name, why in current.gone.items() if name in jobs},
        )
    )


def _with_known_names(wanted: Configuration, planned: Pipeline) -> Configuration:
    """The configuration with its terms under their generated names. A name that means nothing is refused."""
    if wanted.edits.mapping:
        return wanted
    jobs = {table.job for record in planned.recorded.classes.values() for table in record.tables.values()}
    if unknown := {*wanted.edits.jobs, *wanted.settings.removed_jobs} - jobs:
        name = min(unknown)
        raise NotFoundError(f'Dataset {planned.dataset} has no job "{name}".', name=name, known=jobs)
    if unknown := set(wanted.settings.merged_sources) - planned.recorded.row_paths.keys():
        name = min(unknown)
        raise NotFoundError(f'The file has no source "{name}" to merge.', name=name, known=wanted.sources)
    found = ((find_term(planned.recorded, planned.terms, n), edit) for n, edit in wanted.edits.terms.items())
    terms = {name: with_generated_names(planned, name, edit) for name, edit in found}
    if len(terms) < len(wanted.edits.terms):
        raise UsageError("The file edits one term under two names.", "Join the two tables.")
    return wanted.model_copy(update={"edits": wanted.edits.model_copy(update={"terms": terms})})
