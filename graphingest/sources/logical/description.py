"""What an RML mapping asks of its files."""

from dataclasses import dataclass
from typing import Literal

Format = Literal["csv", "json", "xml"]

# The columns that no reference names: a record's number in its file, a reference's JSON type, and all its
# values in one text. Those are parted by a code point that Unicode reserves for such use.
RECORD_NUMBER = "(record)"
TYPE_SUFFIX = " (type)"
ALL_SUFFIX = " (all)"
VALUE_SEPARATOR = "\ufdd1"
# The declared type of a reference into a document, which may have several values in a record.
REPEATABLE = "text, repeatable"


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
    """A reference's values in some records. `counts` is None if each record has one, which may be None."""

    values: list[str | bytes | None]
    counts: list[int] | None = None
    types: list[str | None] | None = None


def reference_of(column: str) -> str:
    """The reference that a column is made from."""
    return column.removesuffix(TYPE_SUFFIX).removesuffix(ALL_SUFFIX)
