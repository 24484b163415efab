"""Generates a class and a job for each table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphingest.mapping.links import link_rule, linkable_keys, matching_columns, with_added_columns
from graphingest.mapping.rules import Join, Rule, constant_iri, natural_literal
from graphingest.mapping.tables import TableMapping
from graphingest.model.description import ClassDefinition, Job, Link, Namespace, Property
from graphingest.model.names import Names, link_key
from graphingest.sources.schema import Extraction, ForeignKey, Table, TableId
from graphingest.storage.rowsets import ROW_IDENTITY
from graphingest.terms.namespaces import RDF


def generate_jobs(tables: Sequence[Table], names: Names, namespace: Namespace) -> list[Job]:
    """A job for each table. Names that are new are added to `names`."""
    by_id = {table.id: table for table in tables}
    keys = {table.id: linkable_keys(table, by_id) for table in tables}
    names.assign(tables, keys)
    return [_job(table, keys[table.id], by_id, names, namespace) for table in tables]


def identifying_key(table: Table) -> tuple[str, ...]:
    """The primary key, else the shortest unique key that cannot be NULL, else the stored row identity."""
    complete = (key for key in table.unique_keys if not any(table.by_name[name].nullable for name in key))
    return table.primary_key or next(complete, (ROW_IDENTITY,))


def _job(
    table: Table,
    keys: Sequence[ForeignKey],
    tables: Mapping[TableId, Table],
    names: Names,
    namespace: Namespace,
) -> Job:
    own = names.of(table.id)
    read, links = replace(table, foreign_keys=()), []
    for key in keys:
        parent, parent_names = tables[key.parent], names.of(key.parent)
        columns = matching_columns(table, key, parent)
        read = with_added_columns(read, list(columns))
        conditions = tuple(zip((column.name for column in columns), key.parent_columns, strict=True))
        link = Link(
            name=f"{own.class_name}.{own.links[link_key(key)]}",
            foreign_key=key,
            join=Join(parent_names.job, conditions),
            parent_class=parent_names.class_name,
            parent_key=identifying_key(parent),
            required=not any(table.by_name[name].nullable for name in key.columns),
            single=any(set(key.parent_columns).issuperset(each) for each in parent.keys),
        )
        links.append(link)
    properties = (
        Property(f"{own.class_name}.{own.properties[column.name]}", column) for column in table.columns
    )
    definition = ClassDefinition(
        own.class_name,
        table.name,
        table.comment,
        identifying_key(table),
        table.keys,
        tuple(properties),
        tuple(links),
    )
    rules = class_rules(own.job, definition, namespace)
    return Job(TableMapping(own.job, Extraction(read, definition.key), rules), definition)


def class_rules(job: str, definition: ClassDefinition, namespace: Namespace) -> tuple[Rule, ...]:
    """A rule for the type, one for each property and one for each link."""
    row, terms = namespace.row(definition.name, definition.key), namespace.terms
    return (
        Rule(job, row, constant_iri(RDF + "type"), constant_iri(terms + definition.name)),
        *(
            Rule(job, row, constant_iri(terms + each.name), natural_literal(each.column.name))
            for each in definition.properties
        ),
        *(
            link_rule(
                job,
                row,
                constant_iri(terms + each.name),
                namespace.row(each.parent_class, each.parent_key),
                each.join,
            )
            for each in definition.links
        ),
    )


def without_links(job: Job, parents: set[str], namespace: Namespace) -> Job:
    """The job without its links to the rows of these jobs."""
    if job.definition is None:
        rules = tuple(rule for rule in job.mapping.rules if not rule.join or rule.join.table not in parents)
        return replace(job, mapping=replace(job.mapping, rules=rules))
    links = tuple(link for link in job.definition.links if link.join.table not in parents)
    return _redefined(job, replace(job.definition, links=links), namespace)


def without_columns(job: Job, columns: set[str], namespace: Namespace) -> Job:
    """A generated job without the properties, keys and links that these columns give."""
    if job.definition is None:
        return job
    definition = replace(
        job.definition,
        unique_keys=tuple(key for key in job.definition.unique_keys if columns.isdisjoint(key)),
        properties=tuple(each for each in job.definition.properties if each.column.name not in columns),
        links=tuple(link for link in job.definition.links if columns.isdisjoint(link.foreign_key.columns)),
    )
    return _redefined(job, definition, namespace)


def _redefined(job: Job, definition: ClassDefinition, namespace: Namespace) -> Job:
    return Job(replace(job.mapping, rules=class_rules(job.name, definition, namespace)), definition)
