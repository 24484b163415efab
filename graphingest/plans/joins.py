"""Which of a job's joins can be made with the rows that an edition has."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from graphingest.graphs.components import Component
from graphingest.mapping.rules import Rule
from graphingest.model.description import Job
from graphingest.storage.rowsets import Rowset


def with_old_joins(job: Job, old: Component | None, rows: Mapping[str, Rowset]) -> Job:
    """While a parent's published rows lack what a new join needs, the old links to them stay."""
    waiting = job.mapping.joined and job.mapping.joined - rowsets_for(job, rows).keys()
    if not waiting or old is None:
        return job
    subjects = {rule.subject for rule in job.mapping.rules}
    kept = [
        rule
        for rule in old.job.mapping.rules
        if rule.join and rule.join.table in waiting and rule.subject in subjects and not _lacking(rule, rows)
    ]
    replaced = {rule.join.table for rule in kept if rule.join}
    rules = (rule for rule in job.mapping.rules if not rule.join or rule.join.table not in replaced)
    return replace(job, mapping=replace(job.mapping, rules=(*rules, *kept)))


def without_joins(job: Job, parents: Collection[str]) -> Job:
    """The job without the rules that join these others."""

    def is_joined(table: str, _: str) -> bool:
        return table in parents and table != job.name

    return replace(
        job,
        mapping=job.mapping.without(is_joined),
        untreated=job.untreated and job.untreated.without(is_joined),
    )


def _lacking(rule: Rule, rows: Mapping[str, Rowset]) -> set[str]:
    """The tables that are not stored with the columns that the rule reads."""
    return {
        table
        for table, column in rule.columns_by_table()
        if table not in rows or column not in rows[table].by_name
    }


def rowsets_for(job: Job, rows: Mapping[str, Rowset]) -> dict[str, Rowset]:
    """The job's own rowsets, and those of the jobs it joins that are stored with the columns it needs."""
    lacking = {table for rule in job.mapping.rules if rule.joins for table in _lacking(rule, rows)}
    own = {job.name, *(rule.table for rule in job.mapping.rules)}
    return {name: rows[name] for name in sorted((own | job.mapping.joined) - lacking)}
