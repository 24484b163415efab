"""Gives each file that a mapping reads a table, with the columns that its triples maps refer to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from graphingest.errors import MappingError
from graphingest.mapping.r2rml.document import ParentReference, TriplesMap
from graphingest.mapping.rml.formulas import references
from graphingest.mapping.rules import Reference, TermMap
from graphingest.rdf.quotes import sql_identifier
from graphingest.sources.logical.description import (
    ALL_SUFFIX,
    RECORD_NUMBER,
    LogicalSource,
    SourceTable,
    reference_of,
)
from graphingest.sources.logical.lookup import parts_of, stem_of
from graphingest.sources.logical.source import MappedFiles
from graphingest.sources.opened import OpenSource


def on_source(maps: Sequence[TriplesMap], source: OpenSource) -> Sequence[TriplesMap]:
    """The triples maps with a table's name for each file. All must read the one source that is given."""
    for each in maps:
        if each.table.file and not isinstance(source, MappedFiles):
            raise each.fault(
                f"it reads the file {each.table.file.file}, which is not in {source.location.text}.",
                "Give the folder that has the mapping's files, and the mapping for the whole dataset.",
            )
        if isinstance(source, MappedFiles) and not each.table.file:
            raise each.fault(
                "it reads a database, and other triples maps read files.",
                "Split the mapping into one for each source.",
            )
    if len(databases := {each.table.database for each in maps} - {None}) > 1:
        raise MappingError(
            f"The mapping reads {len(databases)} databases, and can be run on only one.",
            "Split it into one for each.",
        )
    if not isinstance(source, MappedFiles):
        return maps
    files = [each.table.file for each in maps if each.table.file]
    names = _names(files, source.tables.values())
    source.define(_tables(maps, files, names))
    return [
        replace(each, table=replace(each.table, name=sql_identifier(names[file])))
        for each, file in zip(maps, files, strict=True)
    ]


def _place(source: LogicalSource) -> tuple[str, str]:
    return parts_of(source.file)[-1], source.iterator


def _names(files: Sequence[LogicalSource], earlier: Iterable[SourceTable]) -> dict[LogicalSource, str]:
    """A table is named after its file, and after its records too if the file has several tables.

    It keeps the name that it had, since load rules and erasures go by that.
    """
    sources, names = list(dict.fromkeys(files)), dict[LogicalSource, str]()
    left = {each.name: each.source for each in earlier}
    for likeness in (lambda each: each, _place, lambda each: _place(each)[0]):
        waiting = [each for each in sources if each not in names]
        claims = Counter(map(likeness, waiting))
        for source in waiting:
            same = [name for name, each in left.items() if likeness(each) == likeness(source)]
            if len(same) == claims[likeness(source)] == 1:
                names[source] = same[0]
                del left[same[0]]
    sharing = Counter(stem_of(each.file) for each in sources)
    for source in (each for each in sources if each not in names):
        steps = re.findall(r"[^\W\d][\w-]*", re.sub(r"\[\s*[^'\"\s][^\]]*\]", "", source.iterator))
        stem = stem_of(source.file)
        name = stem = "_".join([stem, *steps[-1:]]) if sharing[stem] > 1 else stem
        taken, number = {each.casefold() for each in names.values()}, 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem}_{number}"
        names[source] = name
    return names


def _tables(
    maps: Sequence[TriplesMap], files: Sequence[LogicalSource], names: Mapping[LogicalSource, str]
) -> list[SourceTable]:
    groups: dict[LogicalSource, dict[tuple[str, ...], None]] = defaultdict(dict)
    keys: dict[LogicalSource, dict[tuple[str, ...], None]] = defaultdict(dict)
    for position, columns in _read_together(maps):
        groups[files[position]][columns] = None
    for each, file in zip(maps, files, strict=True):
        keys[file][_columns(each.subject)] = None
    tables = []
    for file, own in groups.items():
        # A rule on a reference's own column must reach those that are made from it.
        read = dict.fromkeys(name for group in own for each in group for name in (reference_of(each), each))
        single = (
            sorted({reference_of(c) for c in group if not c.endswith(ALL_SUFFIX)} - {RECORD_NUMBER})
            for group in own
        )
        together = {tuple(group) for group in single if len(group) > 1 and file.format != "csv"}
        likely = tuple(filter(None, keys[file]))
        tables.append(SourceTable(names[file], file, tuple(read), tuple(sorted(together)), likely))
    return tables


def _read_together(maps: Sequence[TriplesMap]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The columns that a statement reads from one record, with the position of that record's triples map."""
    for position, each in enumerate(maps):
        yield position, _columns(each.subject)
        for statement in each.statements:
            own, value = [each.subject, statement.predicate, statement.graph, statement.tag], statement.object
            if not isinstance(value, ParentReference):
                yield position, _columns(*own, value)
            elif value.conditions:
                children, parents = zip(*value.conditions, strict=True)
                yield position, _columns(*own, *children)
                yield value.parent, _columns(maps[value.parent].subject, *parents)
            elif maps[value.parent].table == each.table:
                yield position, _columns(*own, maps[value.parent].subject)


def _columns(*read: TermMap | Reference | None) -> tuple[str, ...]:
    parts = (part for each in read for part in (each.parts if isinstance(each, TermMap) else [each]))
    return tuple(
        dict.fromkeys(name for part in parts if isinstance(part, Reference) for name in references(part))
    )
