"""Which references reach the same values of a document, so that hiding one hides the others."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from graphingest.rdf.quotes import sql_identifier
from graphingest.sources.logical import json_paths, xml_paths
from graphingest.sources.logical.description import (
    FURTHER_ROW,
    RECORD_NUMBER,
    TRACE,
    UNSTORED_TRACE,
    SourceTable,
    outer_column,
    reference_of,
    references_of,
)
from graphingest.sources.logical.lookup import parts_of
from graphingest.sources.origins import MadeOf, RowSource

# What selects values without naming them: `*` apart from an array's `[*]`, `node()`, and `.` as an argument.
_UNNAMED = re.compile(r"(?<!\[)\*|node\(\)|(?<![\w@$\])])\.\.?(?![\w./\[])")


@dataclass(frozen=True)
class _Place:
    """The names on the way to a column's values, if they are known, and how many its reference has.

    They lead from the root, or else from the records of `origin`, an iterator that is no plain path.
    """

    table: str
    column: str
    origin: str
    path: tuple[str, ...] | None
    steps: int = 0

    def has_values_of(self, other: "_Place") -> bool:
        """Of two references to one place, that from the farther record is taken for the copy."""
        if self == other:
            return False
        if self.path is None:
            is_named = not set(_words(other.column)).isdisjoint(_words(self.column))
            return is_named or bool(_UNNAMED.search(self.column))
        if other.path is None:
            return False
        if self.origin != other.origin:
            return _words(other.column)[-1] in _words(self.column)
        if self.path == other.path:
            return self.steps >= other.steps
        return self.path == other.path[: len(self.path)]


def _words(reference: str) -> list[str]:
    return re.findall(r"\w+", reference_of(reference)) or [reference]


def _names(table: SourceTable, path: str) -> list[str] | None:
    if table.source.format == "csv":
        return [path] if path else []
    return json_paths.names_on(path) if table.source.format == "json" else xml_paths.names_on(path)


def _start(table: SourceTable) -> list[str] | None:
    return _names(table, table.source.iterator) if table.source.iterator else []


def _places(table: SourceTable) -> Iterator[_Place]:
    start = _start(table)
    origin, start = ("", start) if start is not None else (table.source.iterator, [])
    for column in (each for each in table.columns if each != RECORD_NUMBER):
        names = _names(table, reference_of(column))
        if names is None or (up := names.count("..")) > len(start):
            yield _Place(table.name, column, origin, None)
        else:
            yield _Place(table.name, column, origin, (*start[: len(start) - up], *names[up:]), len(names))


def _on_same_file(table: SourceTable, tables: Mapping[str, SourceTable]) -> list[SourceTable]:
    return [
        each for each in tables.values() if parts_of(each.source.file)[-1] == parts_of(table.source.file)[-1]
    ]


def made_of(name: str, tables: Mapping[str, SourceTable]) -> MadeOf:
    """For each of a table's columns, the others whose values it has or includes."""
    table = tables[name]
    others = [
        place
        for each in _on_same_file(table, tables)
        for place in _places(each)
        if place.column == reference_of(place.column)
    ]
    holders = enclosing(name, tables) if table.source.format != "csv" else ()
    copies = tuple((outer_column(t.name, r), ((None, t.name), r)) for t in holders for r in references_of(t))
    return copies + tuple(
        (own.column, ((None, other.table), other.column))
        for own in _places(table)
        for other in others
        if own.has_values_of(other)
    )


def enclosing(name: str, tables: Mapping[str, SourceTable]) -> tuple[SourceTable, ...]:
    """The other tables whose records may be, or hold, those of this one. Only reading tells which do."""
    table = tables[name]
    start = _start(table)
    return tuple(
        each
        for each in _on_same_file(table, tables)
        if each != table and each.source.format == table.source.format
        if start is None or (outer := _start(each)) is None or outer == start[: len(outer)]
    )


def trace_columns(name: str, tables: Mapping[str, SourceTable]) -> dict[str, str]:
    """The columns by which filters and erasures find all rows of a record, with their declared types.

    Of an enclosing record, what names it is stored. The rest is read when it is needed.
    """
    if tables[name].source.format == "csv":
        return {}
    columns = {FURTHER_ROW: TRACE}
    if _start(tables[name]) is None:  # Its records may lie within each other.
        columns[outer_column(name)] = TRACE
    for outer in enclosing(name, tables):
        copied = _copied(outer, tables[name])
        stored = [each for each in copied if any(each in key for key in outer.keys)] or copied
        for each in ("", *references_of(outer)):
            columns[outer_column(outer.name, each)] = TRACE if each in stored else UNSTORED_TRACE
    return columns


def _copied(outer: SourceTable, inner: SourceTable) -> list[str]:
    """The references that tell which record encloses a row: those that do not lead into the inner records."""
    start, above = _start(inner), _start(outer)
    below = start[len(above) :] if start is not None and above is not None else []

    def leads_in(reference: str) -> bool:
        names = _names(outer, reference)
        return bool(below) and names is not None and names[: len(below)] == below[: len(names)]

    return [each for each in references_of(outer) if "*" not in each and not leads_in(each)]


def row_sources(name: str, tables: Mapping[str, SourceTable]) -> tuple[RowSource, ...]:
    """A row is filtered and erased with each record that encloses it."""
    table = tables[name]
    return tuple(_row_source(each, table) for each in enclosing(name, tables))


def _row_source(outer: SourceTable, table: SourceTable) -> RowSource:
    if table.source.format == "csv":  # Each table of the file has all its rows and columns.
        return RowSource((None, outer.name), tuple((r, r) for r in references_of(outer)), ("(", "\n)"))
    within = outer_column(outer.name)
    copies = ((within, within), *((outer_column(outer.name, each), each) for each in _copied(outer, table)))
    shown = [
        f"{sql_identifier(outer_column(outer.name, r))} AS {sql_identifier(r)}" for r in references_of(outer)
    ]
    record = f"SELECT {', '.join(shown) or 1}"
    start = f"({sql_identifier(within)} IS NULL OR EXISTS (SELECT 1 FROM ({record}) t WHERE "
    return RowSource((None, outer.name), copies, (start, "\n))"))
