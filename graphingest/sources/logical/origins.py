"""Which references reach the same values of a document, so that hiding one hides the others."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from graphingest.sources.logical import json_paths, xml_paths
from graphingest.sources.logical.description import RECORD_NUMBER, SourceTable, reference_of
from graphingest.sources.logical.lookup import parts_of
from graphingest.sources.origins import MadeOf, RowSource


@dataclass(frozen=True)
class _Place:
    """The names from the root to a column's values, if they are known, and how many its reference has."""

    table: str
    column: str
    path: tuple[str, ...] | None
    steps: int

    def has_values_of(self, other: "_Place") -> bool:
        """Of two references to one place, that from the farther record is taken for the copy."""
        if self.path is None or other.path is None:
            return self != other and _words(other.column)[-1] in _words(self.column)
        if self.path == other.path:
            return self != other and self.steps >= other.steps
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
    for column in (each for each in table.columns if each != RECORD_NUMBER):
        names = _names(table, reference_of(column))
        if start is None or names is None:
            yield _Place(table.name, column, None, 0)
        else:
            up = names.count("..")
            path = (*start[: max(0, len(start) - up)], *names[up:])
            yield _Place(table.name, column, path, len(names))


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
    return tuple(
        (own.column, ((None, other.table), other.column))
        for own in _places(table)
        for other in others
        if own.has_values_of(other)
    )


def row_sources(name: str, tables: Mapping[str, SourceTable]) -> tuple[RowSource, ...]:
    """The tables whose records are, or hold, those of this one."""
    table = tables[name]
    found, start = [], _start(table)
    for each in _on_same_file(table, tables):
        if each != table and start is not None and (outer := _start(each)) == start[: len(outer or ())]:
            copies = tuple(
                (own.column, other.column)
                for own in _places(table)
                for other in _places(each)
                if own.path is not None and own.path == other.path
                if own.column == reference_of(own.column) and other.column == reference_of(other.column)
            )
            found += [RowSource((None, each.name), copies)] if copies else []
    return tuple(found)
