"""Gathers the catalog's facts about an edition."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime

from graphingest.graphs.components import Component, Graph
from graphingest.graphs.measures import count_partitions
from graphingest.mapping.rules import Rule
from graphingest.model.classes import classes_of
from graphingest.model.description import Job
from graphingest.rdf.documents import TYPE
from graphingest.records.catalog import ColumnFacts, EditionFacts, JobFacts, TermFacts
from graphingest.storage.engine import Engine
from graphingest.storage.rowsets import DERIVED


def edition_facts(name: str, graph: Graph, schemas: Mapping[str, int | None], engine: Engine) -> EditionFacts:
    """`schemas` has the version of each job's schema."""
    classes, properties = engine.executor.run(count_partitions, graph.rules, engine)
    labels: dict[str, str] = {}
    columns = source_columns(graph.jobs)
    for definition in classes_of(graph.jobs, ()):
        labels |= {each.iri: each.label for each in definition.properties}
        labels[graph.vocabulary.namespace.terms + definition.name] = definition.label
    return EditionFacts(
        name,
        graph.iri,
        datetime.now(UTC).replace(microsecond=0),
        graph.triples,
        sum(file.size for component in graph.components for file in component.row_files),
        classes=tuple(TermFacts(iri, count, labels.get(iri)) for iri, count in sorted(classes.items())),
        properties=tuple(
            TermFacts(iri, count, labels.get(iri), columns.get(iri, ()))
            for iri, count in sorted(properties.items())
        ),
        jobs=tuple(_job_facts(each, schemas[each.job.name]) for each in graph.components),
    )


def source_columns(jobs: Iterable[Job]) -> dict[str, tuple[ColumnFacts, ...]]:
    """The columns that each property is made from."""
    columns: dict[str, list[ColumnFacts]] = defaultdict(list)
    for job in (each for each in jobs if each.source):
        for rule in job.mapping.rules:
            if (iri := rule.predicate.constant) and iri != TYPE:
                columns[iri] += (
                    ColumnFacts(job.source, _table(job), c, job.name) for c in _columns(rule, job)
                )
    return {iri: tuple(dict.fromkeys(own)) for iri, own in columns.items()}


def _table(job: Job) -> str:
    return job.name if job.table.query else job.table.label


def _columns(rule: Rule, job: Job) -> Iterator[str]:
    """The source's columns that a rule's object comes from, or that find it."""
    for name in [own for own, _ in rule.join.conditions] if rule.join else rule.object.columns:
        column = job.table.by_name.get(name)
        if column and column.lookup:
            yield column.lookup.foreign_key.columns[column.lookup.position]
        else:
            yield from (each for each in job.mapping.inputs(name) if not each.startswith(DERIVED))


def _job_facts(component: Component, version: int | None) -> JobFacts:
    job, schema = component.job, component.job.table.schema or ""
    return JobFacts(job.name, job.source, _table(job), component.run, component.row_count, schema, version)
