"""How nested records lie in tables. An ingest records this, so that later files give the same tables."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from pydantic import ConfigDict, with_config

from graphingest.storage.rowsets import DERIVED

# A member's name, or a position from 1 in an array.
Step = str | int
Path = tuple[Step, ...]
# The step to a value itself if it is an array, and to nothing otherwise.
IF_ARRAY = 0
# The name under which a reader gives the number of each row, counted from 0 in each file.
ROW_NUMBER = DERIVED + "number"
Form = Literal["value", "values", "order", "json", "prose", "markup", "key", "position"]
Role = Literal["records", "document", "wrapper"]
_strict = with_config(ConfigDict(extra="forbid"))


@_strict
@dataclass(frozen=True)
class Field:
    """A column, which has what is at `path` within each row's value. Some rows lack an `optional` one.

    | Form | Has |
    | value | A text, a number or a truth value |
    | values | An array of those, for a triple each |
    | order | The same array as JSON text |
    | json | Whatever is there, as text |
    | prose, markup | An XML element's content, without and with its tags |
    | key, position | Where the row is in its object or array |
    """

    path: Path = ()
    form: Form = "value"
    optional: bool = False


@_strict
@dataclass(frozen=True)
class Nest:
    """A table, whose rows are the items of the array at `path` within its parent's, or its object's entries.

    The outermost table has a row for each document, or for each item of one that is an array. Its `role` says
    whether those are records, or one document with lists of records, or only wrappers around such lists.
    `options` are those that it was laid out with.
    """

    name: str
    path: Path = ()
    is_keyed: bool = False
    optional: bool = False
    role: Role = "records"
    options: tuple[str, ...] = ()
    fields: dict[str, Field] = field(default_factory=dict)
    nested: tuple["Nest", ...] = ()

    def __hash__(self) -> int:
        return hash(self.digest)

    @cached_property
    def digest(self) -> str:
        """What changes when the same file would give other cells."""
        fields = [(name, each.path, each.form) for name, each in self.fields.items()]
        own = self.name, self.path, self.is_keyed, self.role, fields, [each.digest for each in self.nested]
        return hashlib.sha256(repr(own).encode()).hexdigest()

    def walk(self) -> Iterator["Nest"]:
        """This table and all within it, each after its parent."""
        yield self
        for each in self.nested:
            yield from each.walk()

    @cached_property
    def chains(self) -> dict[str, tuple["Nest", ...]]:
        """For each table, those that hold its rows, and then itself. A wrapper holds none."""
        own = () if self.role == "wrapper" else (self,)
        inner = {name: (*own, *chain) for each in self.nested for name, chain in each.chains.items()}
        is_table = self.fields or self.role != "wrapper"
        return ({self.name: (self,)} if is_table else {}) | inner

    @property
    def members(self) -> set[Step]:
        """The members of its rows' objects that it has columns or tables for."""
        paths = [*(each.path for each in self.fields.values()), *(each.path for each in self.nested)]
        return {path[0] for path in paths if path}

    def tables_within(self, name: str) -> list[str]:
        """The tables whose rows lie within those of one, at any depth."""
        return [each for each, chain in self.chains.items() if any(x.name == name for x in chain[:-1])]

    def column_of(self, form: Form) -> str | None:
        """The name of its first column of a form."""
        return next((name for name, each in self.fields.items() if each.form == form), None)

    def within(self, column: str) -> tuple[str, ...]:
        """The other names under which a user may hide a column: those of the fields that hold its values."""
        own = self.fields.get(column, Field())
        twins = (name for name, each in self.fields.items() if each.path == own.path and each.form in _FIRST)
        names = [*names_along(own.path), *(twins if own.form in ("order", "markup") else ())]
        return tuple(name for name in dict.fromkeys(names) if name != column)


_FIRST = ("values", "prose")


@_strict
@dataclass(frozen=True)
class NestedKey:
    """The column that tells a nested table's rows apart: within their parent row, or `alone` among all."""

    column: str
    alone: bool = False


def outer_name(table: str, column: str) -> str:
    """The name under which a nested table's reader gives a column of a table that holds its rows."""
    return DERIVED + table + DERIVED + column


def split_name(name: str, own: str) -> tuple[str, str]:
    """The table and the column that a name means to the reader of the table `own`."""
    table, mark, column = name[1:].partition(DERIVED)
    return (table, column) if name.startswith(DERIVED) and mark else (own, name)


def label(step: Step) -> str:
    """A member's name without its namespace, and without the mark of an attribute."""
    return f"column_{step}" if isinstance(step, int) else re.sub(r"^[@$#]?(?:\{.*\})?(?=.)", "", step)


def name_of(path: Path) -> str:
    """The name of a nested field: `customer_name`."""
    return "_".join(label(step) for step in path if step != IF_ARRAY)


def names_along(path: Path) -> tuple[str, ...]:
    """The names of the fields on the way to one, and its own."""
    names = [*path[:1], *(name_of(path[: at + 1]) for at in range(len(path)))]
    return tuple(dict.fromkeys(each for each in names if isinstance(each, str) and each[:1] not in "{"))
