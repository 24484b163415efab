"""The R2RML form of a dataset's description, for other engines to run and for users to edit."""

import re

from pyoxigraph import NamedNode

from graphingest.model.description import ClassDefinition, Link, Namespace
from graphingest.sources.schema import Table
from graphingest.terms.datatypes import Kind
from graphingest.terms.documents import TYPE, Resource, text
from graphingest.terms.namespaces import RR
from graphingest.terms.quoting import sql_identifier


def triples_map(definition: ClassDefinition, table: Table, namespace: Namespace) -> Resource:
    """The triples map of one class."""
    row_number = "row"
    while any(name.casefold() == row_number for name in table.by_name):
        row_number += "_"
    key = (row_number,) if definition.is_keyless else definition.key
    template = text(_template(namespace, definition.name, key))
    subject = Resource(
        None, [(RR + "template", template), (RR + "class", NamedNode(namespace.terms + definition.name))]
    )
    objects = [
        (each.name, _column_map(each.column.name, each.column.type.kind)) for each in definition.properties
    ]
    objects += [(link.name, _link_map(link, namespace)) for link in definition.links]
    return Resource(
        namespace.triples_maps + definition.name,
        [
            (TYPE, NamedNode(RR + "TriplesMap")),
            (RR + "logicalTable", _logical_table(definition, table, row_number)),
            (RR + "subjectMap", subject),
            *(
                (
                    RR + "predicateObjectMap",
                    Resource(
                        None,
                        [(RR + "predicate", NamedNode(namespace.terms + name)), (RR + "objectMap", value)],
                    ),
                )
                for name, value in objects
            ),
        ],
    )


def _logical_table(definition: ClassDefinition, table: Table, row_number: str) -> Resource:
    name = ".".join(sql_identifier(part) for part in table.id if part)
    if not definition.is_keyless and not table.row_filter:
        return Resource(None, [(RR + "tableName", text(name))])
    columns = ", ".join(sql_identifier(each.column.name) for each in definition.properties)
    if definition.is_keyless:
        # Standard SQL has no digest of a row. The order makes the numbers the same in each query.
        order = ", ".join(
            sql_identifier(each.column.name)
            for each in definition.properties
            if not re.match(r"(?i)json\b|xml|point|line|lseg|box|path|polygon|circle", each.column.declared)
        )
        columns = (
            f"ROW_NUMBER() OVER ({order and f'ORDER BY {order}'}) AS {sql_identifier(row_number)}, {columns}"
        )
    condition = f" WHERE {table.row_filter}" if table.row_filter else ""
    return Resource(None, [(RR + "sqlQuery", text(f"SELECT {columns} FROM {name}{condition}"))])


def _template(namespace: Namespace, class_name: str, columns: tuple[str, ...]) -> str:
    def reference(column: str) -> str:
        return "{" + re.sub(r"([{}\\])", r"\\\1", sql_identifier(column)) + "}"

    parts = namespace.row(class_name, columns).parts
    return "".join(part if isinstance(part, str) else reference(part.column) for part in parts)


def _column_map(column: str, kind: Kind) -> Resource:
    # The datatype is the natural one, and is spelt out because some engines infer none.
    datatype = None if kind is Kind.STRING else NamedNode(kind.datatype)
    return Resource(None, [(RR + "column", text(sql_identifier(column))), (RR + "datatype", datatype)])


def _link_map(link: Link, namespace: Namespace) -> Resource:
    pairs = tuple(zip(link.foreign_key.columns, link.foreign_key.parent_columns, strict=True))
    own_by_parent = {parent: own for own, parent in pairs}
    if pairs == link.join.conditions and set(own_by_parent) == set(link.parent_key):
        key = tuple(own_by_parent[column] for column in link.parent_key)
        return Resource(None, [(RR + "template", text(_template(namespace, link.parent_class, key)))])
    conditions = (
        Resource(
            None, [(RR + "child", text(sql_identifier(own))), (RR + "parent", text(sql_identifier(parent)))]
        )
        for own, parent in pairs
    )
    return Resource(
        None,
        [
            (RR + "parentTriplesMap", NamedNode(namespace.triples_maps + link.parent_class)),
            *((RR + "joinCondition", condition) for condition in conditions),
        ],
    )
