"""Names for records that have no key, so that the rows within them can refer to them.

A name is a hash of all that the record has, and a number that tells equal records apart. So it stays the same
whatever happens to other records.
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.sources.documents.nests import ROW_NUMBER, Nest, outer_name
from graphingest.sources.files.arrow_text import concatenated, text_of, unwrapped
from graphingest.sources.files.nested import json_text

# Gives the batches of a table: their numbers of rows, and those of the named columns that they have.
Batches = Callable[[str, Collection[str]], Iterable[tuple[int, dict[str, pa.Array]]]]
_HEX = pa.array([f"{number:02x}" for number in range(256)])


@dataclass(frozen=True)
class Digests:
    """For each record, its hash and how many equal records came before it."""

    hashes: pa.Array
    repeats: pa.Array

    def names(self, numbers: pa.Array) -> pa.Array:
        """The names of the records with these numbers."""
        hashes, repeats = self.hashes.take(numbers), self.repeats.take(numbers)
        digits = (
            _HEX.take(pc.bit_wise_and(pc.shift_right(hashes, _unsigned(shift)), _unsigned(255)))
            for shift in range(56, -1, -8)
        )
        endings = concatenated("-", pc.add(repeats, 1).cast(pa.string()))
        return concatenated(*digits, pc.if_else(pc.equal(repeats, 0), "", endings))


def _unsigned(number: int) -> pa.Scalar:
    return pa.scalar(number, pa.uint64())


def find_digests(nest: Nest, columns: Mapping[str, Sequence[str]], batches: Batches) -> Digests:
    """The digests of a table's records. `columns` are those to hash of it and of each table within it."""
    hashes = _record_hashes(nest, columns, batches)
    repeats = pc.subtract(pc.rank(hashes, tiebreaker="first"), pc.rank(hashes, tiebreaker="min"))
    return Digests(hashes, repeats.cast(pa.int32()))


def _record_hashes(nest: Nest, columns: Mapping[str, Sequence[str]], batches: Batches) -> pa.Array:
    """The sum of the hashes of each record's own row and of all rows within it."""
    own = (_hashes(rows, cells, "") for rows, cells in batches(nest.name, columns[nest.name]))
    totals = pa.concat_arrays([pa.array([], pa.uint64()), *own])
    record = outer_name(nest.name, ROW_NUMBER)
    for chain in _chains_within(nest):
        # A row's hash has its place in the record, so that rows which change places change the sum.
        places = [
            outer_name(each.name, each.column_of("key") or each.column_of("position") or "")
            for each in chain[:-1]
        ]
        table, sums = chain[-1].name, list[pa.Table]()
        for rows, cells in batches(table, [*columns[table], *places, record]):
            if rows:
                numbers = cells.pop(record)
                sums.append(_sums(numbers, _hashes(rows, cells, repr(chain[-1].path))))
        if sums:
            numbers, hashes = _sums(*(each.combine_chunks() for each in pa.concat_tables(sums).columns))
            order = pc.inverse_permutation(numbers.combine_chunks(), max_index=len(totals) - 1)
            totals = pc.add(totals, hashes.combine_chunks().take(order).fill_null(0))
    return totals


def _chains_within(nest: Nest) -> Iterator[tuple[Nest, ...]]:
    for each in nest.nested:
        yield (each,)
        yield from ((each, *chain) for chain in _chains_within(each))


def _sums(numbers: pa.Array, hashes: pa.Array) -> pa.Table:
    """The sum of the hashes for each of the numbers, which rise. It wraps around."""
    runs = pc.run_end_encode(numbers)
    ends = pc.cumulative_sum(hashes).take(pc.subtract(runs.run_ends, 1))
    before = pa.concat_arrays([pa.array([0], pa.uint64()), ends[:-1]])
    return pa.table({"number": runs.values, "sum": pc.subtract(ends, before)})


def _hashes(rows: int, cells: Mapping[str, pa.Array], prefix: str) -> pa.Array:
    """An empty cell counts for nothing, so a new column changes only the rows with a value in it."""
    parts = [pa.repeat(prefix, rows)]
    for name in sorted(cells):
        values = unwrapped(cells[name])
        texts = json_text(values) if pa.types.is_nested(values.type) else text_of(values)
        texts = pc.if_else(pc.is_in(texts, pa.array(["", "[]"])), None, texts)
        parts.append(concatenated(f"\x1e{name}\x1f", texts).fill_null(""))
    texts = concatenated(*parts).cast(pa.binary()).to_pylist()
    digests = (hashlib.blake2b(each, digest_size=8).digest() for each in texts)
    return pa.array(map(int.from_bytes, digests), pa.uint64())
