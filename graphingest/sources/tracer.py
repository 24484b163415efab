"""Finds what the columns of an open source are made of, from its catalog and the SQL of its views."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

from graphingest.rdf.quotes import sql_identifier
from graphingest.sources.databases.base import Database
from graphingest.sources.databases.derivations import generating_names, mirrored_tables
from graphingest.sources.logical import origins
from graphingest.sources.logical.source import MappedFiles
from graphingest.sources.opened import OpenSource
from graphingest.sources.origins import FILTER_MARKS, UNKNOWN, MadeOf, Origin, RowSource
from graphingest.sources.schema import Enclosing, Table, TableId
from graphingest.sources.selection import Selection

if TYPE_CHECKING:
    from graphingest.sources.lineage import SqlLineage


class Tracer:
    """The SQL parser is loaded only for a view or a query."""

    def __init__(self, source: OpenSource, selection: Selection) -> None:
        self._selection = selection
        whole, source = source, source.underlying
        self._source = source
        self._generated = cache(partial(_from_catalog, source, generating_names))
        self._mirrored = cache(partial(_from_catalog, source, mirrored_tables))
        self._listing = cache(
            lambda schema: whole.list_tables(schema) if schema in source.schema_names() else {}
        )

    @cached_property
    def _lineage(self) -> "SqlLineage":
        from graphingest.sources.lineage import SqlLineage

        return SqlLineage(self._source, self._selection, self._generated_from)

    def made_of(self, table: Table) -> MadeOf:
        """What the columns of a table are made of. The table must have all its columns."""
        if isinstance(self._source, MappedFiles):
            return origins.made_of(table.name, self._source.tables)
        if (table.query or table.is_view) and not table.nested_in:
            direct = self._lineage.made_of(table)
            further = ((own, each) for own, origin in direct for each in self._fields_around(origin))
            return (*direct, *further)
        generated = ((column, (table.id, other)) for column, other in self._generated_from(table))
        behind = self._mirrored(table.schema or self._source.default_schema).get(table.name)
        mirrored = ((c, ((table.schema, behind), c) if behind else UNKNOWN) for c in table.by_name)
        nested = ((each, origin) for each in table.by_name for origin in _fields_around(table, each))
        return (*generated, *(() if behind is None else mirrored), *nested)

    def _fields_around(self, origin: Origin) -> Iterator[Origin]:
        table = self._lineage.tables.get(origin[0])
        return _fields_around(table, origin[1]) if table else iter(())

    def has_table(self, table: TableId) -> bool:
        """Whether the source has a table or a view."""
        return table[1] in self._listing(table[0] or self._source.default_schema)

    def row_sources(self, table: Table) -> tuple[RowSource, ...]:
        """The tables whose rows can be told in those of a view or a query."""
        if isinstance(self._source, MappedFiles):
            return origins.row_sources(table.name, self._source.tables)
        if not (table.query or table.is_view) or table.nested_in:
            return tuple(map(self._holding_rows, table.nested_in))
        direct = self._lineage.row_sources(table)
        further = (
            RowSource(each.table, copies)
            for rows in direct
            for each in self._lineage.tables[rows.table].nested_in
            if (
                copies := tuple(
                    (own, key) for own, c in rows.copies for copy, key in each.copies if c == copy
                )
            )
        )
        return (*direct, *further)

    def _holding_rows(self, enclosing: Enclosing) -> RowSource:
        """A nested row is filtered and erased with each row that holds it."""
        own, key = (", ".join(map(sql_identifier, each)) for each in zip(*enclosing.copies, strict=True))
        start = (
            f"({own}) IN (SELECT {key} FROM {sql_identifier(enclosing.table[1])} t WHERE {FILTER_MARKS[0]}"
        )
        return RowSource(enclosing.table, enclosing.copies, (start, f"{FILTER_MARKS[1]})"))

    def _generated_from(self, table: Table) -> Iterator[tuple[str, str]]:
        """Each generated column with those that it is computed from, also through other generated ones."""
        generated = self._generated(table.schema or self._source.default_schema).get(table.name, {})
        for column in table.by_name if generated else ():
            names = set(generated.get(column.casefold(), ()))
            while more := {each for name in names for each in generated.get(name, ())} - names:
                names |= more
            yield from ((column, c) for c in table.by_name if c.casefold() in names and c != column)


def _fields_around(table: Table, column: str) -> Iterator[Origin]:
    """The nested fields that a column's values lie within, or the keys that it repeats."""
    keys = [(each.table, key) for each in table.nested_in for own, key in each.copies if own == column]
    yield from keys or ((each.table, name) for each in table.nested_in for name in each.fields)
    within = table.by_name[column].within if column in table.by_name else ()
    yield from ((table.id, name) for name in within)
    # While the field had one object and not several, its values were the parent's columns of these names.
    for parent in table.nested_in[-1:] if not keys else ():
        yield from (
            (parent.table, f"{field}_{name}") for field in parent.fields[-1:] for name in (column, *within)
        )


def _from_catalog(
    source: OpenSource, read: Callable[[Database, str], dict[str, Any]], schema: str
) -> dict[str, Any]:
    return read(source, schema) if isinstance(source, Database) else {}
