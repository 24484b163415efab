"""Finds what the columns of an open source are made of, from its catalog and the SQL of its views."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

from graphingest.sources.databases.base import Database
from graphingest.sources.databases.derivations import generating_names, mirrored_tables
from graphingest.sources.logical import origins
from graphingest.sources.logical.source import MappedFiles
from graphingest.sources.opened import OpenSource
from graphingest.sources.origins import UNKNOWN, MadeOf, RowSource
from graphingest.sources.schema import Table, TableId
from graphingest.sources.selection import Selection

if TYPE_CHECKING:
    from graphingest.sources.lineage import SqlLineage


class Tracer:
    """The SQL parser is loaded only for a view or a query."""

    def __init__(self, source: OpenSource, selection: Selection) -> None:
        self._selection = selection
        self._source = source
        self._generated = cache(partial(_from_catalog, source, generating_names))
        self._mirrored = cache(partial(_from_catalog, source, mirrored_tables))
        self._listing = cache(
            lambda schema: source.list_tables(schema) if schema in source.schema_names() else {}
        )

    @cached_property
    def _lineage(self) -> "SqlLineage":
        from graphingest.sources.lineage import SqlLineage

        return SqlLineage(self._source, self._selection, self._generated_from)

    def made_of(self, table: Table) -> MadeOf:
        """What the columns of a table are made of. The table must have all its columns."""
        if isinstance(self._source, MappedFiles):
            return origins.made_of(table.name, self._source.tables)
        if table.query or table.is_view:
            return self._lineage.made_of(table)
        generated = ((column, (table.id, other)) for column, other in self._generated_from(table))
        behind = self._mirrored(table.schema or self._source.default_schema).get(table.name)
        mirrored = ((c, ((table.schema, behind), c) if behind else UNKNOWN) for c in table.by_name)
        return (*generated, *(() if behind is None else mirrored))

    def has_table(self, table: TableId) -> bool:
        """Whether the source has a table or a view."""
        return table[1] in self._listing(table[0] or self._source.default_schema)

    def row_sources(self, table: Table) -> tuple[RowSource, ...]:
        """The tables whose rows can be told in those of a view or a query."""
        if isinstance(self._source, MappedFiles):
            return origins.row_sources(table.name, self._source.tables)
        return self._lineage.row_sources(table) if table.query or table.is_view else ()

    def _generated_from(self, table: Table) -> Iterator[tuple[str, str]]:
        """Each generated column with those that it is computed from, also through other generated ones."""
        generated = self._generated(table.schema or self._source.default_schema).get(table.name, {})
        for column in table.by_name if generated else ():
            names = set(generated.get(column.casefold(), ()))
            while more := {each for name in names for each in generated.get(name, ())} - names:
                names |= more
            yield from ((column, c) for c in table.by_name if c.casefold() in names and c != column)


def _from_catalog(
    source: OpenSource, read: Callable[[Database, str], dict[str, Any]], schema: str
) -> dict[str, Any]:
    return read(source, schema) if isinstance(source, Database) else {}
