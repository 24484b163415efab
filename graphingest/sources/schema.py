"""What a source holds: tables, columns, types and keys."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.storage.messages import StoredMessage
from graphingest.storage.respellings import ListSyntax, TextForm
from graphingest.storage.rowsets import DERIVED
from graphingest.storage.transforms import Transform

TableId = tuple[str | None, str]


def table_label(table: TableId) -> str:
    """A table's name, with its schema unless that is the default one."""
    return f"{table[0]}.{table[1]}" if table[0] else table[1]


@dataclass(frozen=True)
class ForeignKey:
    """Columns that refer to columns of a parent table.

    If it `may_dangle`, the rows that are read of the parent may lack some of its values. One with
    `partitions` holds only for the rows that are in those. `inverse` names a link back from the parent.
    """

    columns: tuple[str, ...]
    parent: TableId
    parent_columns: tuple[str, ...]
    may_dangle: bool = False
    partitions: tuple[TableId, ...] = ()
    inverse: str | None = None

    @property
    def plain(self) -> "ForeignKey":
        """The key with only what tells it from others."""
        return ForeignKey(self.columns, self.parent, self.parent_columns)


@dataclass(frozen=True)
class Enclosing:
    """A table whose rows hold those of a nested one, within its `fields`.

    `copies` pairs each column of the nested table that repeats this one's key with the column here.
    """

    table: TableId
    fields: tuple[str, ...]
    copies: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Lookup:
    """Makes a column of the parent's own spelling of the value at `position` in a foreign key."""

    foreign_key: ForeignKey
    position: int


@dataclass(frozen=True)
class Column:
    """A column. In a `loose` one, the database may take different spellings for equal (`abc` and `ABC`).

    An `untyped` one declares no type and has no value to tell one from, so it is taken for text. A text may
    have a `form`, or be a list of `elements` in a `syntax`. The form is then that of each element.
    """

    name: str
    declared: str
    type: ValueType
    nullable: bool = True
    length: int | None = None
    comment: str | None = None
    loose: bool = False
    lookup: Lookup | None = None
    untyped: bool = False
    form: TextForm | None = None
    elements: ValueType | None = None
    syntax: ListSyntax = ListSyntax()  # noqa: RUF009
    within: tuple[str, ...] = ()  # The nested fields that hold its values. To hide one of those hides it.
    digest_of: tuple[tuple[TableId, str], ...] = ()  # The columns of which it is a hash, to name rows by.
    is_position: bool = False  # Where a nested row is in its array, or a row that holds it.


# Read in place of real columns when a mapping needs only to know that there are rows.
ROW_MARKER = Column(DERIVED + "marker", "", ValueType(Kind.INTEGER))


@dataclass(frozen=True)
class Condition:
    """A test of a value, by SHACL's `parameter` for it, such as "in" or "minLength".

    `values` are its arguments as text: for "pattern", the pattern and its flags. "and", "or" and "not" have
    `parts`.
    """

    parameter: str
    values: tuple[str, ...] = ()
    parts: tuple["Condition", ...] = ()


@dataclass(frozen=True)
class Constraint:
    """An enum or a part of a CHECK: a `condition` on the first of `columns`, which may refer to the second.

    If SHACL cannot state it, it has its `sql` and the `reason` instead. Unless it `is_certain`, the database
    may hold rows that break it. One `of_elements` is on each element of an array or a set.
    """

    columns: tuple[str, ...]
    condition: Condition | None = None
    is_certain: bool = True
    of_elements: bool = False
    sql: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Table:
    """A table, a view, or the result of `query`. `schema` is None in the connection's default schema.

    `inherits` has all its ancestors, and `not_inherited` pairs each with the columns that it lacks.
    """

    schema: str | None
    name: str
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...] = ()
    unique_keys: tuple[tuple[str, ...], ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    comment: str | None = None
    is_view: bool = False
    inherits: tuple[TableId, ...] = ()
    not_inherited: tuple[tuple[TableId, str], ...] = ()
    row_filter: str | None = None
    query: str | None = None
    constraints: tuple[Constraint, ...] = ()
    nested_in: tuple[Enclosing, ...] = ()  # The outermost table is first.
    # What to tell the user if the key turns out not to be one.
    key_advice: StoredMessage = field(default="", compare=False)
    # A note on each declared key that is not among those above.
    key_notes: tuple[str, ...] = field(default=(), compare=False)

    @property
    def positions(self) -> set[str]:
        """The columns that say where a row is in an array."""
        return {each.name for each in self.columns if each.is_position}

    @property
    def has_shifting_key(self) -> bool:
        """Whether a row gets another key when one before it in its array goes."""
        return not self.positions.isdisjoint(self.primary_key)

    @property
    def id(self) -> TableId:
        """What tells this table from the source's others."""
        return self.schema, self.name

    @property
    def label(self) -> str:
        """The name for messages."""
        return table_label(self.id)

    @property
    def keys(self) -> tuple[tuple[str, ...], ...]:
        """The primary key, if any, and then the unique keys."""
        return ((self.primary_key,) if self.primary_key else ()) + self.unique_keys

    @cached_property
    def by_name(self) -> dict[str, Column]:
        """The columns by name."""
        return {column.name: column for column in self.columns}

    def filtered(self, condition: str) -> "Table":
        """The table with only the rows that also meet a condition. The line break ends a comment in it."""
        enclosed = f"({condition}\n)" if "--" in condition or "#" in condition else f"({condition})"
        return replace(self, row_filter=" AND ".join(filter(None, (self.row_filter, enclosed))))


@dataclass(frozen=True)
class Schema:
    """The selected tables of one schema, with all their columns."""

    name: str
    tables: tuple[Table, ...]


@dataclass(frozen=True)
class Incremental:
    """How a table is loaded in increments. `compare` is how the user wants a merge to find updates."""

    cursor: str | None
    mode: Literal["merge", "append", "overwrite"] | None = None
    look_back: str | None = None
    compare: Literal["cursor", "rows"] | None = None

    @property
    def trusts_cursor(self) -> bool:
        """Whether the user has said that each update moves the `cursor` column."""
        return bool(self.cursor) and self.compare == "cursor"


@dataclass(frozen=True)
class Treatment:
    """What the user's rules do to one table. `rejects` sets aside the rows with values that do not fit.

    `max_misfits` is how many such rows there may be, as a number or a percentage.
    """

    row_filter: str = ""
    dropped: tuple[str, ...] = ()
    transforms: tuple[Transform, ...] = ()
    rejects: bool = False
    max_misfits: str = ""
    incremental: Incremental | None = None

    @property
    def masked(self) -> set[str]:
        """The columns whose values are replaced with hashes."""
        return {each.column for each in self.transforms if each.mask}

    @property
    def hidden(self) -> set[str]:
        """The columns whose own values may not be stored."""
        return {*self.dropped, *self.masked}

    def __str__(self) -> str:
        rule = self.incremental
        parts = [
            rule and (rule.mode or "merge") + (f" by {rule.cursor}" if rule.cursor else ""),
            rule and rule.look_back and f"look-back {rule.look_back}",
            self.row_filter and f"where {self.row_filter}",
            *(f"{column} (drop)" for column in self.dropped),
            *(str(each) for each in self.transforms if not each.column.startswith(DERIVED)),
            "misfits rejected" * self.rejects,
            self.max_misfits and f"at most {self.max_misfits} with misfits",
        ]
        return "; ".join(part for part in parts if part)

    def with_padding(self) -> "Treatment":
        """The treatment for a mapping by the standards, which keep the padding of CHAR(n)."""
        kept = (replace(each, unpad=False) for each in self.transforms if not each.only_unpads)
        return replace(self, transforms=tuple(kept))

    def transform_of(self, column: str) -> Transform | None:
        """What is done to a column, in a form that can be compared with what is done to another."""
        return next((replace(each, column="") for each in self.transforms if each.column == column), None)


UNTREATED = Treatment()


@dataclass(frozen=True)
class Extraction:
    """What to read. `identity` names the columns that must tell all rows apart, if any must.

    `first_names` pairs each renamed column with its first name, under which it stays in a row's digest.
    """

    table: Table
    identity: tuple[str, ...] = ()
    first_names: tuple[tuple[str, str], ...] = ()
    treatment: Treatment = UNTREATED
