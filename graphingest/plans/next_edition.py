"""The jobs of the next edition: each as its rows allow, with the user's edits, and linked to the others."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from graphingest.graphs.components import Component
from graphingest.model.bindings import Binding
from graphingest.model.description import Job
from graphingest.model.evolution import with_common_types
from graphingest.model.generation import generate_jobs
from graphingest.model.link_rules import StoredRows
from graphingest.pipelines.pipeline import Pipeline
from graphingest.plans.joins import rowsets_for, with_old_joins, without_joins
from graphingest.policy.exposures import Exposure
from graphingest.sources.selection import with_columns
from graphingest.storage.rowsets import Rowset


def kept_components(
    pipeline: Pipeline, previous: Mapping[str, Component], left: Collection[str]
) -> dict[str, Component]:
    """The components whose rows stay, apart from those of the jobs in `left`."""
    kept = {name: each for name, each in previous.items() if name not in left and name in pipeline.jobs}
    # Until a job is run with its new mapping, it needs the further tables of the old one.
    return kept | {
        name: each
        for name, each in previous.items()
        if name not in pipeline.jobs
        and name not in left
        and (owners := each.job.mapping.follows)
        and kept.keys() >= set(owners)
    }


def describe_jobs(
    pipeline: Pipeline,
    previous: Mapping[str, Component],
    rows: Mapping[str, Rowset],
    loaded: Collection[str],
    exposures: Mapping[str, Exposure],
) -> dict[str, Job]:
    """A job for each of `rows`. Those not `loaded` keep the columns and the key they were read with."""
    read_for = {name: pipeline.jobs[name] if name in loaded else previous[name].job for name in rows}
    for name, job in read_for.items():
        if name not in loaded and name in exposures:
            read_for[name] = _without_columns(job, exposures[name].columns)
    bindings = {}
    for name, job in read_for.items():
        if job.binding:
            current = pipeline.bindings.get(name)
            bindings[name] = job.binding.without(current.withheld if current else ())
    bindings |= with_common_types(
        {name: each for name, each in bindings.items() if name not in pipeline.gone}
    )
    # A link to a job that has no rows yet can still name them.
    unpublished = {name: each for name, each in pipeline.bindings.items() if name not in rows}
    stored = {name: StoredRows(rows[name], read_for[name]) for name in bindings}
    generated = generate_jobs(bindings | unpublished, pipeline.terms, stored)
    return {
        name: generated[name]
        if job.binding
        else with_old_joins(job, previous.get(name), rows)
        if name in loaded
        else _kept_user_job(replace(previous[name], job=job), pipeline, rows)
        for name, job in read_for.items()
    }


def _without_columns(job: Job, columns: frozenset[str]) -> Job:
    mapping = job.mapping.without(lambda table, column: table == job.name and column in columns)
    extraction = replace(
        mapping.extraction, table=with_columns(job.table, job.table.by_name.keys() - columns)
    )
    binding = job.binding and job.binding.without(job.binding.members_of(columns))
    return replace(job, mapping=replace(mapping, extraction=extraction), binding=binding, untreated=None)


def _kept_user_job(old: Component, pipeline: Pipeline, rows: Mapping[str, Rowset]) -> Job:
    if not old.job.source:  # The rules of imported RDF fit only the tables that came with them.
        return old.job
    current, removed = (
        pipeline.jobs.get(old.job.name),
        old.job.mapping.joined - pipeline.jobs.keys() - rows.keys(),
    )
    has_moved = removed or rowsets_for(old.job, rows) != old.rowsets or old.job.mapping.follows
    if (
        current
        and not current.binding
        and has_moved
        and current.treatment == old.job.treatment
        and set(current.table.columns) <= set(old.job.table.columns)
    ):
        return current
    return without_joins(old.job, removed)


def tied_jobs(
    pipeline: Pipeline, previous: Mapping[str, Component], chosen: Collection[str]
) -> dict[str, str]:
    """The further jobs that must run for links to reach their rows, each with a job that needs it."""
    running, tied = set(chosen), dict[str, str]()

    def binding(name: str) -> Binding | None:
        return (
            pipeline.bindings.get(name)
            if name in running or name not in previous
            else previous[name].job.binding
        )

    def reaches(child: str, parent: str) -> bool:
        own, other = binding(child), binding(parent)
        if own is None or other is None:
            return True
        links = [link for link in own.links if link.parent == parent]
        if any(
            other.kinds(each.parent_members) != each.parent_kinds or not own.is_treated_like(each, other)
            for each in links
        ):
            return False
        referred = {other.by_member[member].column for link in links for member in link.parent_members}
        return parent in running or parent not in previous or referred <= previous[parent].rows.by_name.keys()

    published = (each.job.binding for each in previous.values() if each.job.binding)
    pairs = sorted(
        {(b.job, link.parent) for b in (*published, *pipeline.bindings.values()) for link in b.links}
    )
    count = -1
    while count != len(running):
        count = len(running)
        for child, parent in pairs:
            needing, needed = (child, parent) if child in running else (parent, child)
            can_run = needed not in running and needed in previous and needed in pipeline.live
            if needing in running and can_run and not reaches(child, parent):
                running.add(needed)
                tied[needed] = needing
    return tied
