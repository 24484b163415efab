"""Tells the user what a policy hides beyond what its rules name, and how to publish that after all."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from graphingest.errors import Message, Remedy
from graphingest.model.description import Job
from graphingest.policy.columns import Reason
from graphingest.policy.decisions import Cause, Decisions
from graphingest.sources.origins import UNKNOWN
from graphingest.sources.schema import table_label

_STATES = {
    Reason.MASKED: "is masked",
    Reason.DROPPED: "is dropped",
    Reason.EXCLUDED: "is excluded",
    Reason.TABLE_EXCLUDED: "is excluded",
    Reason.FILTERED: "has a filter that cannot be applied there",
    Reason.ROWS_ERASED: "has erased rows that cannot be told there",
    Reason.CREDENTIAL: "looks like a credential",
    Reason.UNSELECTED: "is not selected",
}
_OF_TABLES = Reason.TABLE_EXCLUDED | Reason.FILTERED | Reason.ROWS_ERASED


def hiding_notes(dataset: str, decisions: Decisions, before: Mapping[str, Job]) -> Iterator[str]:
    """A note on each column and row that the jobs `before` showed, and that is now hidden with another."""
    groups = defaultdict(list)
    for (job, column), cause in sorted(decisions.causes.items()):
        if cause.origin is None and Reason.TABLE_EXCLUDED in cause.reason:
            continue
        if column in decisions.graph.targets[job].traces:
            continue
        if job not in before or column not in before[job].treatment.hidden:
            rule = "drop" if (job, column) in decisions.dropped else "mask"
            groups[job, rule, _explained(cause)].append(column)
    for (job, rule, why), columns in groups.items():
        if decisions.causes[job, columns[0]].origin:
            names = ", ".join(f"{job}.{each}" for each in columns)
            command = Remedy("job set", dataset, job, **{rule: [f"!{columns[0]}"]})
            yield (
                f"{'Dropped' if rule == 'drop' else 'Masked'} too: {names}, since {why}. "
                + Message("To publish a column that is safe, run {}.", command)
            )
        else:
            table, named = (
                decisions.graph.targets[job].table,
                before[job].mapping.extraction.identity if job in before else (),
            )
            yield (
                f"Job {job} no longer reads {', '.join(columns)}, since {why}. "
                + "Its rows were named by that, and get other IRIs. " * any(each in named for each in columns)
                + Message("To read it, ingest with {}.", Remedy(columns=[f"{table.label}.{columns[0]}"]))
            )
    for job, condition in decisions.filters.items():
        is_new = job not in before or before[job].treatment.row_filter != condition
        if is_new and condition != (decisions.rules[job].filter or ""):
            yield f"Job {job} also leaves out the rows that a filter keeps out of the tables behind it."


def _explained(cause: Cause) -> str:
    reason = next(iter(cause.reason))
    if cause.origin is None:
        return f"that {_STATES[reason]}"
    if cause.origin == UNKNOWN:
        return "the source does not show the view's definition, and it may repeat what is hidden"
    table, column = cause.origin
    origin = table_label(table) if reason in _OF_TABLES else f"{table_label(table)}.{column}"
    return f"the job may take values from {origin}, which {_STATES[reason]}"
