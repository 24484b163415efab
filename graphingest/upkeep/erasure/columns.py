"""Plans the erasure of a column, and takes it out of the jobs that were published with it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from graphingest.errors import ConflictError, Message
from graphingest.model.description import ClassDefinition, Job
from graphingest.policy.columns import ColumnGraph, target_of
from graphingest.policy.decisions import Decisions, Policy
from graphingest.policy.erasures import Erasure
from graphingest.rdf.documents import LABEL
from graphingest.sources.schema import Incremental, Treatment
from graphingest.sources.selection import with_columns
from graphingest.storage.files import DataStore
from graphingest.storage.rowsets import DERIVED, ROW_IDENTITY
from graphingest.upkeep.erasure.cuts import ErasurePlan, blank_erasure
from graphingest.upkeep.erasure.history import History
from graphingest.upkeep.erasure.reports import Erased


def plan_column(history: History, name: str, data: DataStore) -> ErasurePlan:
    """Find the column, and those that repeat its values, in every edition. Nothing is written."""
    pipeline, names = history.pipeline, (name,) if _is_field(history, name) else history.column_names(name)
    repeated = (e for e in history.erasures if e.column and e.column[-1] in names)
    erasure = replace(next(repeated, blank_erasure(history)), column=names)
    editions = {
        frozenset(history.components[n].job for n in each.components) for each in history.editions.values()
    }
    dropped = defaultdict(set, {erasure.job: set(names)})
    for jobs in (pipeline.jobs.values(), *editions):
        for table, column in Decisions(Policy(erasures=(erasure,)), ColumnGraph.of(jobs)).dropped:
            dropped[table].add(column)
    for job in (each for each in history.jobs if each.name in dropped):
        dropped[job.name] |= set(_made_from(job, dropped[job.name]))
        _require_rows_keep_their_names(job, dropped[job.name])
    row_files = history.row_files(dropped, data)
    for row_file in row_files:
        row_file.columns = {n: each for n, each in row_file.columns.items() if n not in dropped[row_file.job]}
    shown = (f"{job}.{c}" for job, own in dropped.items() for c in sorted(own) if not c.startswith(DERIVED))
    report = Erased(pipeline.dataset, erasure.job, columns=tuple(shown))
    report = replace(report, remains=tuple(dict.fromkeys(_out_of_reach(history, erasure, dropped))))
    return ErasurePlan(erasure, frozenset(dropped), row_files, report, dict(dropped))


def _is_field(history: History, name: str) -> bool:
    """Whether the name is that of a nested object or list, and of no column."""
    tables = [(job.name, target_of(job).table) for job in history.jobs if job.source == history.job.source]
    own = [table for job, table in tables if job == history.job.name]
    fields = {field for table in own for column in table.columns for field in column.within}
    fields.update(*(x.fields for _, table in tables for x in table.nested_in if x.table == own[-1].id))
    return name in fields and not any(name in table.by_name for table in own)


def _made_from(job: Job, columns: set[str]) -> Iterator[str]:
    yield from (each.name for each in job.mapping.conversions if columns.intersection(each.inputs))
    yield from (c.name for c in job.table.columns if c.lookup and columns & set(c.lookup.foreign_key.columns))


def _require_rows_keep_their_names(job: Job, dropped: set[str]) -> None:
    subjects = (
        [job.subject] if job.definition and job.subject else [rule.subject for rule in job.mapping.rules]
    )
    naming = {*job.mapping.extraction.identity, *(column for each in subjects for column in each.columns)}
    is_only = dropped >= job.table.by_name.keys()
    if found := sorted(dropped & (job.table.by_name.keys() if is_only else naming)):
        raise ConflictError(
            f"The rows of {job.name} are or were named by {found[0]}, so it cannot be erased.",
            Message(
                "Erase rows with {key=}. Or mask the column with {job set mask=}, publish, "
                "and remove the earlier runs."
            ),
        )


def _out_of_reach(history: History, erasure: Erasure, dropped: Mapping[str, set[str]]) -> Iterator[str]:
    for job in history.jobs:
        if job.name not in dropped:
            if (target := target_of(job)).table.is_view and erasure.may_be_read_by(target):
                yield f"Job {job.name} is a view that may repeat the column under another name."
        elif job.mapping.extraction.identity == (ROW_IDENTITY,):
            yield f"The rows of {job.name} have no key, so their past IRIs are hashes of all their values."


def without_columns(job: Job, dropped: Mapping[str, set[str]]) -> Job:
    """A published job as it would have been with a rule that drops these columns, by job."""
    mapping = job.mapping.without(lambda table, column: column in dropped.get(table, ()))
    if own := dropped.get(job.name):
        table = with_columns(job.table, job.table.by_name.keys() - own)
        extraction = replace(mapping.extraction, table=table, treatment=_dropping(job, own))
        conversions = tuple(each for each in mapping.conversions if each.name not in own)
        mapping = replace(mapping, extraction=extraction, conversions=conversions)
    if mapping == job.mapping:
        return job
    was, now = ({rule.predicate.constant for rule in each.rules} for each in (job.mapping, mapping))
    return replace(
        job,
        mapping=mapping,
        definition=job.definition and _without_properties(job.definition, was - now),
        inverses=tuple(each for each in job.inverses if each[1].iri in now),
        binding=job.binding and replace(job.binding, treatment=mapping.extraction.treatment),
        untreated=None if job.binding else job.untreated or job.mapping,
    )


def _dropping(job: Job, columns: set[str]) -> Treatment:
    old, rule = job.treatment, job.treatment.incremental
    if rule and rule.cursor in columns:
        rule = Incremental(None, rule.mode) if rule.mode else None
    return replace(
        old,
        dropped=tuple(name for name in target_of(job).spellings if name in columns or name in old.dropped),
        transforms=tuple(each for each in old.transforms if each.column not in columns),
        incremental=rule,
    )


def _without_properties(definition: ClassDefinition, iris: set[str | None]) -> ClassDefinition:
    properties = tuple(each for each in definition.properties if each.iri not in iris)
    left = {each.id for each in properties}
    keys, label_from = (
        tuple(filter(left.issuperset, definition.keys)),
        () if LABEL in iris else definition.label_from,
    )
    return replace(definition, properties=properties, keys=keys, label_from=label_from)
