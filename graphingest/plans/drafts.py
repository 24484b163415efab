"""Decides what a dataset's model, mappings and jobs become when one of its sources is ingested."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial

from graphingest.errors import ConflictError, MappingError, Message, Remedy, UsageError, joined
from graphingest.model.bindings import Binding
from graphingest.model.evolution import Evolution
from graphingest.model.recorded import Recorded
from graphingest.pipelines.pipeline import Gone, Pipeline
from graphingest.plans.survey import SelectedSource, Survey, survey
from graphingest.plans.user_mappings import plan_mapped, with_replacements
from graphingest.policy.decisions import SourceSelection
from graphingest.policy.notes import hiding_notes
from graphingest.sources.origins import MadeOf
from graphingest.sources.reflection import Reflection
from graphingest.sources.schema import Table, TableId
from graphingest.sources.selection import Selection, matches
from graphingest.sources.tracer import Tracer
from graphingest.sources.value_probes import reads_as


@dataclass(frozen=True)
class OneTimeOptions:
    """The options that hold for one ingest and are not remembered."""

    regenerate_model: bool = False
    regenerate_mappings: bool = False
    renames: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Draft:
    """A pipeline and a source's selection as an ingest would leave them."""

    pipeline: Pipeline
    selection: Selection
    reflection: Reflection | None
    notes: tuple[str, ...]


def plan_source(current: Pipeline, feed: SelectedSource, once: OneTimeOptions) -> Draft:
    """Take one source into the pipeline. Nothing is recorded."""
    if current.jobs and not current.sources:
        raise ConflictError(
            f"Dataset {current.dataset} is imported RDF.", Message("Name another with {dataset=}.")
        )
    current = replace(current, sources=tuple(dict.fromkeys([*current.sources, feed.name])))
    current = current.selecting(feed.name, SourceSelection(feed.selection, feed.database.default_schema))
    feed.database.learn(keep_types=current.settings.on_type_mismatch == "merge" and not once.regenerate_model)
    if current.edits.mapping is None:
        return _plan_generated(current, feed, once)
    if len(current.sources) > 1:
        raise ConflictError(
            f"A mapping for the whole of dataset {current.dataset} can read only one source.",
            Message("Name another dataset, or replace single mappings with {job set mapping=}."),
        )
    if feed.new != Selection() or once != OneTimeOptions():
        raise UsageError(
            "A mapping of your own decides what is read and how.",
            Message(
                "Leave out the schema, table and column patterns, {renames=} and the options to regenerate."
            ),
        )
    try:
        pipeline, notes = plan_mapped(current, feed.name, feed.database)
    except MappingError as error:
        if not current.jobs:
            raise
        hint = Message("Edit your mapping to match the source, and give it again with {mapping=}.")
        raise MappingError(error.cause, joined(" ", [error.hint, hint])) from None
    return Draft(pipeline, feed.selection, None, (*notes, *_hiding_notes(current, pipeline)))


def _plan_generated(current: Pipeline, feed: SelectedSource, once: OneTimeOptions) -> Draft:
    recorded, settings = deepcopy(current.recorded), current.settings
    earlier = {each.class_name: each for each in current.bindings.values() if each.source == feed.name}
    found = survey(feed, recorded, earlier, once.renames)
    tables, removed = _wanted_tables(found, feed, recorded, settings.removed_jobs)
    shelved = _shelve(tables, found, feed, recorded, once)
    tables = [table for table in tables if table.id not in shelved]
    evolution = Evolution(
        recorded,
        merge_types=settings.on_type_mismatch == "merge",
        keep_keys=not once.regenerate_mappings,
        reads_as=partial(reads_as, feed.database),
    )
    if once.regenerate_model:
        evolution.retire_all()
    known = {table.id: found.classes[table.id] for table in tables if table.id in found.classes}
    tracer = Tracer(feed.database, found.selection)
    bound = [
        replace(
            _with_withheld(each, recorded, found),
            made_of=(*tracer.made_of(each.table), *_lost_origins(current, each, tracer, recorded)),
            row_sources=tracer.row_sources(each.table),
            dialect=feed.database.dialect,
        )
        for each in evolution.bind(feed.name, tables, found.reflection.whole, known)
    ]
    if feed.name in settings.merged_sources:
        bound = [_merged(each, current) for each in bound]
    bindings, helpers = with_replacements(current, bound, feed.database)
    gone: dict[str, Gone] = {}
    for name, binding in current.bindings.items():
        if name in bindings or name in removed or once.regenerate_mappings:
            continue
        if binding.source == feed.name:
            is_shelved = binding.table.id in shelved
            if (is_shelved or _has_lost_table(binding, found)) and (
                kept := _left_of(binding, current, recorded, found)
            ):
                bindings[name], gone[name] = kept, "class gone" if is_shelved else "table gone"
        elif name in current.gone or not recorded.has(binding.class_name):
            bindings[name], gone[name] = binding, current.gone.get(name, "class gone")
        else:
            bindings[name] = evolution.refreshed(binding)
    bindings |= {name: evolution.retyped(each) for name, each in bindings.items() if name not in gone}
    pipeline = replace(
        current,
        settings=settings.changed(removed_jobs=removed),
        sources=(feed.name,) if once.regenerate_mappings else current.sources,
        recorded=recorded,
        gone=gone,
    ).selecting(feed.name, SourceSelection(found.selection, found.reflection.default_schema))
    pipeline = pipeline.regenerated(bindings, helpers)
    notes = (*found.notes, *_gone_notes(gone, pipeline), *_hiding_notes(current, pipeline))
    return Draft(pipeline, found.selection, found.reflection, notes)


def _lost_origins(current: Pipeline, binding: Binding, tracer: Tracer, recorded: Recorded) -> MadeOf:
    """What a view was hidden for, in tables that are gone. They may be behind it still, under new names."""
    earlier = current.bindings.get(binding.job)
    if not earlier or not (earlier.treatment.hidden or earlier.treatment.row_filter):
        return ()
    tables = (
        (each.tables.get(binding.source) for each in recorded.classes.values()) if earlier.made_of else ()
    )
    renamed = {name for each in tables if each for name in each.ids[:-1]}
    return tuple(
        (own, (table, column))
        for own, (table, column) in earlier.made_of
        if table[1] and table not in renamed and not tracer.has_table(table)
    )


def _hiding_notes(old: Pipeline, new: Pipeline) -> Iterator[str]:
    return hiding_notes(new.dataset, new.decisions, old.jobs)


def _wanted_tables(
    found: Survey, feed: SelectedSource, recorded: Recorded, removed_jobs: Sequence[str]
) -> tuple[list[Table], tuple[str, ...]]:
    """The tables that get a job, and the jobs that stay removed. Asking for a table brings one back."""
    jobs = {table: recorded.classes[name].tables[feed.name].job for table, name in found.classes.items()}
    default = found.reflection.default_schema
    asked_for = {
        job
        for (schema, table), job in jobs.items()
        if any(matches(pattern, (schema or default, table)) for pattern in feed.new.tables)
    }
    removed = tuple(name for name in removed_jobs if name not in asked_for)
    return [table for table in found.reflection.tables if jobs.get(table.id) not in removed], removed


def _shelve(
    tables: Sequence[Table], found: Survey, feed: SelectedSource, recorded: Recorded, once: OneTimeOptions
) -> set[TableId]:
    """The tables that stay out of the model: a model that is regenerated from named ones has only those."""
    default, shelved = found.reflection.default_schema, set()
    for table in (each for each in tables if each.id in found.classes):
        own, schema = recorded.classes[found.classes[table.id]].tables[feed.name], table.schema or default
        patterns, path = (
            (feed.new.tables, (schema, table.name)) if feed.new.tables else (feed.new.schemas, (schema,))
        )
        is_named = any(matches(pattern, path) for pattern in patterns)
        if is_named or once.regenerate_model:
            own.shelved = bool(patterns) and not is_named
        if own.shelved:
            shelved.add(table.id)
    return shelved


def _merged(binding: Binding, current: Pipeline) -> Binding:
    """The binding with the IRIs of the first source's rows, which must be named by the same properties."""

    def key(each: Binding) -> list[str]:
        members = {slot.column: slot.member for slot in each.slots}
        return [members.get(column, "all values") for column in each.key]

    first = current.recorded.classes.get(binding.class_name)
    others = (current.bindings.get(table.job) for table in first.tables.values()) if first else ()
    merging = (each for each in others if each and each.source != binding.source and not each.row_path)
    if other := next(merging, None):
        if key(other) != key(binding):
            raise ConflictError(
                f"Rows of {binding.job} and {other.job} cannot merge: "
                f"their keys are ({', '.join(key(binding))}) and ({', '.join(key(other))}).",
                Message("Leave out {merge_rows=}, and give both one template with {job set subject=}."),
            )
        return replace(binding, row_path="", key_suffix=other.key_suffix)
    return replace(binding, row_path="")


def _with_withheld(binding: Binding, recorded: Recorded, found: Survey) -> Binding:
    """The binding with the members that must leave published rows too, even if the job is not run."""
    table, default = binding.table, found.reflection.default_schema
    read = found.selection.narrow(table, default, []).by_name
    withheld = (
        member
        for member, column in recorded.classes[binding.class_name].tables[binding.source].current().items()
        if column not in read
        and (column in table.by_name or found.selection.excludes_column(table, column, default))
    )
    return replace(binding, withheld=tuple(withheld))


def _has_lost_table(binding: Binding, found: Survey) -> bool:
    """Whether a binding got no table because that has gone, and not because the user no longer selects it."""
    table, reflection = binding.table, found.reflection
    return table.id not in reflection.existing and found.selection.covers(table, reflection.default_schema)


def _left_of(binding: Binding, current: Pipeline, recorded: Recorded, found: Survey) -> Binding | None:
    """What the exclusions leave of the binding of a job that is not run."""
    marked = _with_withheld(binding, recorded, found)
    # Rows cannot be given new IRIs without their table, so excluding the key takes the whole job.
    return None if current.jobs[binding.job].is_named_by(marked.withheld) else marked.without(marked.withheld)


def _gone_notes(gone: Mapping[str, Gone], pipeline: Pipeline) -> Iterator[str]:
    for name, reason in gone.items():
        removal = Remedy("job remove", pipeline.dataset, name)
        yield Message(
            "The {} of job {} is gone. Its last data stays until {}.", reason.split()[0], name, removal
        )
