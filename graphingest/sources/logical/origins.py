"""Which references reach the same values of a document, so that hiding one hides the others."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from graphingest.sources.logical import json_paths, xml_paths
from graphingest.sources.logical.description import RECORD_NUMBER, SourceTable, reference_of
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
