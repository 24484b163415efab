"""Jobs from the user's own R2RML or RML: for a whole dataset, or in place of one generated mapping."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphingest.errors import MappingError
from graphingest.mapping.r2rml.resolution import table_mappings
from graphingest.mapping.rules import Rule, in_one_graph
from graphingest.mapping.tables import TableMapping
from graphingest.model.bindings import Binding
from graphingest.model.description import Job
from graphingest.pipelines.pipeline import Pipeline
from graphingest.plans.joins import without_joins
from graphingest.sources.logical.description import TRACE
from graphingest.sources.opened import OpenSource
from graphingest.sources.tracer import Tracer


def plan_mapped(current: Pipeline, source: str, database: OpenSource) -> tuple[Pipeline, tuple[str, ...]]:
    """A job for each logical table, and notes. Its rules give one graph without blank nodes."""
    namespace, edits, removed = current.namespace, current.edits, set(current.settings.removed_jobs)
    earlier_names = {job.table.query: name for name, job in current.jobs.items() if job.table.query}
    compiled = table_mappings(
        edits.mapping or "", database, edits.mapping_base, namespace.base, earlier_names
    )
    resolved = _traced(compiled, Tracer(database, current.selections[source].selection))
    mappings = [_with_traces(each) for each in resolved if removed.isdisjoint((each.name, *each.follows))]
    jobs = (
        Job(source, replace(each, rules=in_one_graph(each.rules, namespace.blank_nodes))) for each in mappings
    )
    pipeline = replace(current, gone={}).regenerated(
        {}, {job.name: without_joins(job, removed) for job in jobs}
    )
    has_graphs = any(rule.graph for mapping in mappings for rule in mapping.rules)
    note = "An edition is one graph, so the triples of the mapping's named graphs are all published in it."
    return pipeline, (note,) if has_graphs else ()


def with_replacements(
    pipeline: Pipeline, bindings: Sequence[Binding], database: OpenSource
) -> tuple[dict[str, Binding], dict[str, Job]]:
    """The bindings with the user's mappings for them, and the pipeline's jobs for further logical tables.

    One that no longer fits the source stays as it was, since a generated one could publish what it omits.
    """
    replaced = {}
    names = {binding.job for binding in bindings}
    helpers = {name: job for name, job in pipeline.jobs.items() if not job.binding and job.mapping.follows}
    for binding in bindings:
        edit, earlier = pipeline.edits.jobs.get(binding.job), pipeline.bindings.get(binding.job)
        own, further, misfit = None, list[TableMapping](), ""
        if edit and edit.mapping:
            try:
                own, *further = _resolved(edit.mapping, binding, pipeline, database)
            except MappingError as error:
                if earlier is None or earlier.replacement is None:
                    raise
                own, misfit = earlier.replacement, error.cause
                further = [
                    job.untreated or job.mapping
                    for job in helpers.values()
                    if job.mapping.follows == (binding.job,)
                ]
        replaced[binding.job] = replace(binding, replacement=own, misfit=misfit)
        for each in further:
            rules = in_one_graph(each.rules, pipeline.namespace.blank_nodes)
            helpers[each.name] = Job(binding.source, replace(each, rules=rules))
            names.add(each.name)
    owners = replaced.keys()
    return replaced, {
        n: job for n, job in helpers.items() if n in names or owners.isdisjoint(job.mapping.follows)
    }


def _resolved(turtle: str, binding: Binding, pipeline: Pipeline, database: OpenSource) -> list[TableMapping]:
    """The mapping of the job's own table, or else of the first, and then the others."""
    tracer = Tracer(database, pipeline.selections[binding.source].selection)
    mappings = _traced(table_mappings(turtle, database, None, pipeline.namespace.base), tracer)
    if not mappings:
        raise MappingError("The mapping gives no triples.", "Give its triples map a class or a predicate.")
    mappings.sort(
        key=lambda each: bool(each.extraction.table.query) or each.extraction.table.id != binding.table.id
    )
    names = {each.name: f"{binding.job}+{each.name}" for each in mappings} | {mappings[0].name: binding.job}
    return [
        replace(
            each,
            name=names[each.name],
            origins=tuple((alias, names.get(table, table), column) for alias, table, column in each.origins),
            rules=tuple(_on(rule, names) for rule in each.rules),
            follows=() if each is mappings[0] else (binding.job,),
        )
        for each in mappings
    ]


def _with_traces(mapping: TableMapping) -> TableMapping:
    """A dataset also stores the columns by which an erasure finds all that belongs to a record."""
    table = mapping.extraction.table
    traces = [each for each in (mapping.whole or table).columns if each.declared == TRACE]
    table = replace(table, columns=(*table.columns, *traces))
    return replace(mapping, extraction=replace(mapping.extraction, table=table))


def _traced(mappings: Sequence[TableMapping], tracer: Tracer) -> list[TableMapping]:
    return [
        replace(each, made_of=tracer.made_of(each.whole), row_sources=tracer.row_sources(each.whole))
        if each.whole
        else replace(each, row_sources=())
        for each in mappings
    ]


def _on(rule: Rule, names: Mapping[str, str]) -> Rule:
    join = rule.join and replace(rule.join, table=names[rule.join.table])
    return replace(rule, table=names[rule.table], join=join)
