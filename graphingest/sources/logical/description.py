"""What an RML mapping asks of its files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

Format = Literal["csv", "json", "xml"]

# The columns that no reference names: a record's number in its file, a reference's JSON type, and all its
# values in one text. Those are parted by a code point that Unicode reserves for such use.
RECORD_NUMBER = "(record)"
TYPE_SUFFIX = " (type)"
ALL_SUFFIX = " (all)"
VALUE_SEPARATOR = "\ufdd1"
# This column has a value in each row of a record but the first.
FURTHER_ROW = "(further row)"
# The declared types of the columns that only filters and erasures read. A dataset stores the first kind.
TRACE, UNSTORED_TRACE = "text, for erasure", "text, for filters"
TRACES = TRACE, UNSTORED_TRACE


@dataclass(frozen=True)
class LogicalSource:
    """A file as the mapping names it, and how to take records from it. `nulls` are texts that mean no value.

    One that `is_typed` follows RML-Core: JSON's types count, and an array or an object is not a value.
    """

    file: str
    format: Format
    iterator: str = ""
    is_typed: bool = False
    namespaces: tuple[tuple[str, str], ...] = ()
    separator: str | None = None
    encoding: str | None = None
    nulls: tuple[str, ...] = ()


@dataclass(frozen=True)
class SourceTable:
    """A logical source with the columns that a mapping reads.

    A reference may have several values in a record. Each of `together` has columns that one statement is
    made from, so that the rows must show every combination of their values. `keys` are likely, not known.
    """

    name: str
    source: LogicalSource
    columns: tuple[str, ...] = ()
    together: tuple[tuple[str, ...], ...] = ()
    keys: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class Found:
    """A reference's values in some records. `counts` is None if each record has one, which may be None.

    If the reference's first `names` lead through arrays, a value's trail has its position under each of them.
    """

    values: list[str | bytes | None]
    counts: list[int] | None = None
    types: list[str | None] | None = None
    names: tuple[str, ...] = ()
    trails: Sequence[tuple[int, ...]] = ()


# Tables whose records may enclose those that are read, each with the references that are wanted of it.
Outer = Mapping[SourceTable, Sequence[str]]


def reference_of(column: str) -> str:
    """The reference that a column is made from."""
    return column.removesuffix(TYPE_SUFFIX).removesuffix(ALL_SUFFIX)


def references_of(table: SourceTable) -> list[str]:
    """The columns that are references."""
    return [each for each in table.columns if each == reference_of(each) != RECORD_NUMBER]


def outer_column(outer: str, reference: str = "") -> str:
    """The column for a reference of the record that encloses a row's. Without one, for whether any does."""
    return f"({outer}) {reference}".rstrip()


def outer_values(
    outer: SourceTable, holders: Sequence[int | None], found: dict[str, Found]
) -> dict[str, Found]:
    """The outer columns of some records, given the position of the record that encloses each."""
    columns = {outer_column(outer.name): Found([None if at is None else "yes" for at in holders])}
    for reference, each in found.items():
        firsts = each.values
        if each.counts is not None:
            starts = zip(accumulate(each.counts, initial=0), each.counts, strict=False)
            firsts = [each.values[at] if count else None for at, count in starts]
        columns[outer_column(outer.name, reference)] = Found(
            [None if at is None else firsts[at] for at in holders]
        )
    return columns
