"""Turns the records of a logical source into rows.

A record is one row with the first value of each reference. Where a reference has more, further rows repeat
the record with those, so each row is true of its record and the rules need know nothing of lists.
"""

from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice, product
from math import prod
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.errors import DataError, SourceError
from graphingest.sources.files import queries, streams
from graphingest.sources.files.cells import NULL_WORD, without_blank_rows
from graphingest.sources.files.delimited import read_delimited
from graphingest.sources.files.options import Options
from graphingest.sources.files.parser import require_allowance
from graphingest.sources.files.spool import Spool, SpooledRows
from graphingest.sources.files.streams import DataFile
from graphingest.sources.logical import json_paths, xml_paths
from graphingest.sources.logical.description import (
    ALL_SUFFIX,
    FURTHER_ROW,
    RECORD_NUMBER,
    TYPE_SUFFIX,
    VALUE_SEPARATOR,
    Found,
    Outer,
    SourceTable,
    outer_column,
    reference_of,
    references_of,
)
from graphingest.sources.opened import RejectedRow
from graphingest.sources.schema import ROW_MARKER, Table
from graphingest.sources.shares import Conditions, Share, meeting
from graphingest.storage.rowset_writer import BATCH_BYTES, BATCH_ROWS, Batch, rows_per_batch
from graphingest.storage.typed_values import Values

if TYPE_CHECKING:
    from graphingest.sources.logical.joint_reading import JointReading

MAX_COMBINATIONS = 10_000_000
_READERS = {"json": json_paths.read_records, "xml": xml_paths.read_records}
_NO_TEXT = pa.scalar(None, pa.string())


class _HeaderError(Exception):
    """Stops a reader at its first rows."""


def csv_header(file: DataFile, options: Options) -> list[str]:
    """The names of a CSV file's columns."""
    names = list[str]()

    def stop(table: pa.Table) -> None:
        names.extend(table.column_names)
        raise _HeaderError

    with suppress(_HeaderError):
        return read_delimited(file, options, stop).columns
    return names


@dataclass
class Seen:
    """What reading a file has shown: the references that no record has, and the rows that cannot be read."""

    absent: set[str] = field(default_factory=set)
    records: int | None = None
    rejected: dict[DataFile, list[RejectedRow]] = field(default_factory=dict)


@dataclass
class Numbering:
    """Numbers go by file, since an increment reads only some files."""

    file: str
    count: int = 0

    def take(self, records: int) -> pa.Array:
        """The numbers of the next records."""
        self.count += records
        numbers = pa.arange(self.count - records + 1, self.count + 1).cast(pa.string())
        return pc.binary_join_element_wise(self.file, numbers, " ")


@dataclass(frozen=True)
class RecordShare(Share):
    """All rows of a logical source, in `files` that must still be in the states given."""

    definition: SourceTable
    whole: Table
    files: Mapping[DataFile, tuple[int, ...]]
    options: Options
    conditions: Conditions
    seen: Seen
    enclosing: tuple[SourceTable, ...] = ()
    joint: "JointReading | None" = None

    def own(self, names: Collection[str]) -> list[str]:
        """Those of the columns that are made from the table's own references."""
        return [each for each in names if each in self.definition.columns]

    def outer_for(self, names: Collection[str]) -> Outer:
        """What the columns need of enclosing records."""
        wanted = {
            t: [r for r in references_of(t) if outer_column(t.name, r) in names] for t in self.enclosing
        }
        wanted[self.definition] = []
        return {table: each for table, each in wanted.items() if each or outer_column(table.name) in names}

    def read(self, table: Table) -> Generator[Batch, None, None]:
        for each in meeting(table, self.conditions):
            named = queries.names_in(each.row_filter or "", list(self.whole.by_name))
            further = [self.whole.by_name[name] for name in named if name not in each.by_name]
            wide = replace(each, columns=(*each.columns, *further))
            batches = self._batches(list(wide.by_name))
            batches = queries.filtered(batches, wide, each.row_filter) if each.row_filter else batches
            yield from (batch[: len(each.columns)] for batch in batches)

    def _batches(self, names: Sequence[str]) -> Iterator[Batch]:
        wanted = [name for name in names if name not in (RECORD_NUMBER, ROW_MARKER.name)]
        read = self._csv_rows if self.definition.source.format == "csv" else self._document_rows
        records, self.seen.absent = 0, set(map(reference_of, self.own(wanted)))
        for file, state in self.files.items():
            numbering = Numbering(file.name)
            for rows in gathered(read(file, wanted, numbering)):
                self.seen.absent -= {reference_of(n) for n in wanted if rows[n].null_count < len(rows)}
                yield [
                    Values(
                        pa.repeat(1, len(rows)) if name == ROW_MARKER.name else rows[name].combine_chunks()
                    )
                    for name in names
                ]
            if file.state()[1:] != state[1:]:  # Another machine may know the file under another inode.
                raise SourceError(
                    f"{file.name} changed while it was being read.",
                    "Run the command again when it is complete.",
                )
            records += numbering.count
        self.seen.records = records

    def _texts(self, texts: pa.Array, column: str, *further: str) -> pa.Array:
        """The texts without those that mean no value."""
        nulls = [*self.definition.source.nulls, *(self.options.missing(column) or ()), *further]
        return pc.if_else(pc.is_in(texts, pa.array(nulls, pa.string())), _NO_TEXT, texts) if nulls else texts

    def _csv_rows(self, file: DataFile, names: Collection[str], numbering: Numbering) -> Iterator[pa.Table]:
        held = list[SpooledRows]()
        with closing(Spool()) as spool:

            def hold(table: pa.Table) -> None:
                held.append(spool.hold(without_blank_rows(table).select(names or table.column_names[:1])))

            rejected = self.seen.rejected[file] = read_delimited(file, self.options, hold).rejected
            require_allowance(rejected, len(rejected), self.options)
            for count, cells in spool.read(held, names):
                columns = {name: self._texts(cells[name].fill_null(NULL_WORD), name, "") for name in names}
                yield pa.table(columns | {RECORD_NUMBER: numbering.take(count)})

    def _document_rows(
        self, file: DataFile, names: Collection[str], numbering: Numbering
    ) -> Iterator[pa.Table]:
        table = self.definition
        if self.joint and self.joint.has(table.name, names):
            yield from self.joint.rows(table.name, names)
            numbering.count = self.joint.records[table.name]
        else:
            read, own, outer = _READERS[table.source.format], self.own(names), self.outer_for(names)
            with streams.open_bytes(file, self.options) as stream:
                for count, found in read(stream, file.label, table, own, outer, self.options.get("encoding")):
                    yield from self.rows_of(names, found, numbering.take(count))
        if not numbering.count:  # An export that failed must not pass for one without records.
            with streams.open_bytes(file, self.options) as stream:
                if not stream.read(streams.CHUNK_SIZE).removeprefix(BOM_UTF8).strip():
                    raise SourceError(f"{file.label} is empty.", "Check that the file is complete.")

    def rows_of(
        self, names: Collection[str], found: Mapping[str, Found], numbers: pa.Array
    ) -> Iterator[pa.Table]:
        """The rows of some records, given their numbers and their references' values."""
        several = {name: each.counts for name, each in found.items() if each.counts is not None}
        starts = {name: list(accumulate(counts, initial=0)) for name, counts in several.items()}
        # Each column's values, and the reference by whose positions they go if a record may have several.
        columns: dict[str, tuple[pa.Array, str | None]] = {RECORD_NUMBER: (numbers, None)}
        for name in (each for each in names if each != FURTHER_ROW):
            own = found[reference := reference_of(name)]
            texts = self._texts(pa.array(own.values, pa.string()), reference)
            if name.endswith(ALL_SUFFIX):
                columns[name] = _joined(texts, starts[reference]) if reference in starts else texts, None
            else:
                texts = pa.array(own.types, pa.string()) if name.endswith(TYPE_SUFFIX) else texts
                columns[name] = texts, reference if reference in starts else None
        firsts = {
            name: pa.array(
                [at if n else None for at, n in zip(starts[name], counts, strict=False)], pa.int64()
            )
            for name, counts in several.items()
        }
        rows = pa.table({name: each.take(firsts[by]) if by else each for name, (each, by) in columns.items()})
        yield rows.append_column(FURTHER_ROW, pa.nulls(len(rows), pa.string()))
        repeating = {by for _, by in columns.values() if by and max(several[by], default=0) > 1}
        if not repeating:
            return
        size = rows_per_batch(
            sum(pc.max(pc.binary_length(each)).as_py() or 0 for each, _ in columns.values())
        )
        for group in _groups(repeating, self.definition.together):
            # What else goes through the group's arrays must follow it from item to item.
            arrays = {found[name].names[0] for name in group if found[name].names}
            following = sorted(n for n in repeating - {*group} if arrays.intersection(found[n].names[:1]))
            further = (
                self._pairings(group, following, found, starts)
                if arrays
                else self._combinations(group, several, starts)
            )
            while chosen := list(islice(further, size)):
                records, *positions = (pa.array(each, pa.int64()) for each in zip(*chosen, strict=True))
                at = {name: each.take(records) for name, each in firsts.items()}
                at |= dict(zip((*group, *following), positions, strict=True))
                yield pa.table(
                    {name: each.take(at[by] if by else records) for name, (each, by) in columns.items()}
                    | {FURTHER_ROW: pa.repeat("yes", len(records))}
                )

    def _combinations(
        self, group: Sequence[str], counts: Mapping[str, list[int]], starts: Mapping[str, list[int]]
    ) -> Iterator[tuple[int | None, ...]]:
        """Each record with the positions of each combination of its values but the first."""
        for record, own in enumerate(zip(*(counts[name] for name in group), strict=True)):
            if max(own) > 1:
                self._require_few(group, prod(filter(None, own)))
                choices = (range(*starts[name][record : record + 2]) or [None] for name in group)
                yield from islice(product([record], *choices), 1, None)

    def _pairings(
        self,
        group: Sequence[str],
        following: Sequence[str],
        found: Mapping[str, Found],
        starts: Mapping[str, list[int]],
    ) -> Iterator[tuple[int | None, ...]]:
        """Like `_combinations`, but references that step through one array take their values from one item.

        Those that are only `following` take the first value that fits.
        """
        order = [*group, *following]
        # For each reference, the earlier one with which it shares the most names, and how many those are.
        partners = [
            max(
                (
                    (len(json_paths.shared_start([found[name].names, found[n].names])), i)
                    for i, n in enumerate(order[:at])
                ),
                default=(0, 0),
            )
            for at, name in enumerate(order)
        ]
        for record in range(len(starts[group[0]]) - 1):
            rows: list[tuple[Any, ...]] = [()]
            for name, (shared, partner) in zip(order, partners, strict=True):
                choices: dict[tuple[int, ...], list[int | None]] = defaultdict(list)
                for at in range(*starts[name][record : record + 2]):
                    own = choices[found[name].trails[at][:shared] if shared else ()]
                    own += [at] if name in group or not own else []
                trails = found[order[partner]].trails
                fitting = [choices[trails[row[partner]][:shared] if shared else ()] or [None] for row in rows]
                self._require_few(group, sum(map(len, fitting)))
                rows = [(*row, at) for row, own in zip(rows, fitting, strict=True) for at in own]
            yield from ((record, *row) for row in rows[1:])

    def _require_few(self, group: Sequence[str], combinations: int) -> None:
        if len(group) > 1 and combinations > MAX_COMBINATIONS:
            raise DataError(
                f"In {self.definition.source.file}, the values of {' and '.join(group)} "
                f"in one record have over {MAX_COMBINATIONS:,} combinations, which is the limit.",
                "Let the iterator go down to where they belong together.",
            )


def _groups(repeating: set[str], together: Sequence[Sequence[str]]) -> list[list[str]]:
    """The sets of repeating references that must be combined, apart from those that another includes."""
    groups = {frozenset(repeating.intersection(each)) for each in (*together, *([n] for n in repeating))}
    return sorted(sorted(each) for each in groups if not any(each < other for other in groups))


def _joined(texts: pa.Array, starts: list[int]) -> pa.Array:
    kept = pc.cumulative_sum(pa.concat_arrays([pa.array([0]), texts.is_valid().cast(pa.int64())]))
    lists = pa.LargeListArray.from_arrays(kept.take(starts), texts.drop_null())
    return pc.if_else(
        pc.equal(pc.list_value_length(lists), 0), _NO_TEXT, pc.binary_join(lists, VALUE_SEPARATOR)
    )


def gathered(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """The same rows in tables that are large enough to be stored well."""
    waiting, rows, size = list[pa.Table](), 0, 0
    for table in filter(len, tables):
        waiting.append(table)
        rows, size = rows + len(table), size + table.nbytes
        if rows >= BATCH_ROWS or size >= BATCH_BYTES:
            yield pa.concat_tables(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield pa.concat_tables(waiting)
