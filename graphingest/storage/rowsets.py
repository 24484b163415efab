"""Rowsets: immutable versions of a table, and the SQL that reads them."""

import glob
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.rdf.lexical import lexical_sql
from graphingest.rdf.namespaces import shortened
from graphingest.rdf.quotes import sql_identifier, sql_string
from graphingest.storage.files import StoredFile
from graphingest.storage.respellings import ListSyntax, TextForm

if TYPE_CHECKING:  # Queries load rowset descriptions, and must not load DuckDB for that.
    from graphingest.storage.engine import Engine

# No database allows NUL in a name, so columns that graphingest adds cannot collide with a source's.
DERIVED = "\0"
ROW_IDENTITY = DERIVED + "row"
CONVERTED = DERIVED + "converted "
EXACT_SUFFIX = ":exact"
MISFIT_SUFFIX = ":text"
LAYER = ":layer"
DELETED = ":deleted"
PART = ":part"
_VECTOR_ROWS = 2048  # How many rows DuckDB works on at once.
_MANY_COLUMNS = 200
_MOST_COPIED_BYTES = 128 << 20


@dataclass(frozen=True)
class StoredColumn:
    """A source column in Parquet. A value is in one of three fields.

    `field` holds typed values. `field:exact` holds valid values that the Parquet type cannot, as lexical
    forms. `field:text` holds values that do not fit the column's type. A companion exists only if it is used.
    """

    name: str
    field: str
    type: ValueType
    nulls: int = 0
    exact: int = 0
    misfits: int = 0

    @property
    def fields(self) -> list[str]:
        """The Parquet fields that hold this column."""
        companions = ((EXACT_SUFFIX, self.exact), (MISFIT_SUFFIX, self.misfits))
        return [self.field, *(self.field + suffix for suffix, count in companions if count)]


@dataclass(frozen=True)
class Conversion:
    """A column to store beside `column`: its values as `kind`, or the IRI that `codes` pairs with each.

    A text in the source's `form` is respelt first. With a `datatype`, only its lexical forms fit. With
    `iri_ends`, each value goes between those two texts, and must then be a valid IRI. With `unmatched`, the
    column holds instead the values that get no IRI, as values that do not fit. If the source's values are
    lists in a `syntax`, all this is done to their elements, which are stored as a JSON array.

    One with a `formula` has no `column`, and is a text that SQL computes. The formula has pieces of that SQL,
    and between each two the name of a column. Its `tag` says that it is a literal's language or datatype.
    """

    column: str
    kind: Kind
    codes: tuple[tuple[str, str], ...] = ()
    unmatched: bool = False
    form: TextForm | None = None
    datatype: str | None = None
    iri_ends: tuple[str, str] | None = None
    syntax: ListSyntax | None = None
    formula: tuple[str, ...] = ()
    tag: Literal["language", "datatype"] | None = None

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that it is made from."""
        return tuple(dict.fromkeys(self.formula[1::2])) if self.formula else (self.column,)

    def formula_sql(self, column: Callable[[str], str]) -> str:
        """The formula, given an expression for the text of each column."""
        return "".join(column(each) if at % 2 else each for at, each in enumerate(self.formula))

    def renamed(self, new_name: Callable[[str], str]) -> "Conversion":
        """The same formula on other columns."""
        return replace(self, formula=tuple(new_name(e) if at % 2 else e for at, e in enumerate(self.formula)))

    @cached_property
    def name(self) -> str:
        """The name under which the column is stored, which changes with its contents."""
        if self.formula:
            digest = hashlib.sha256(json.dumps([self.formula, self.tag, self.datatype]).encode()).hexdigest()[
                :16
            ]
            return f"{CONVERTED}{', '.join(self.inputs)} {digest}"
        further = [self.form, self.datatype, self.iri_ends, self.syntax and astuple(self.syntax)]
        settings = [self.codes, self.unmatched, *([self.kind, *further] if any(further) else [])]
        digest = hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]
        return f"{CONVERTED}{self.column} {digest if self.codes or any(further) else self.kind}"

    @property
    def expected(self) -> str:
        """What a value must fit, for messages."""
        if self.codes or self.iri_ends:
            return "the codes" if self.codes else "an IRI"
        return shortened(self.datatype or self.kind.datatype, None)


@dataclass(frozen=True)
class Increment:
    """A file of rows that replace those with their keys. The field `DELETED` marks a key that has gone.

    The field `LAYER` holds `number`, or a lower one in a file that several increments were merged into.
    Once it is `rolled_into` a larger file, `file` only identifies it: its rows have that key in `PART`.
    """

    file: StoredFile
    number: int
    rows: int
    rolled_into: StoredFile | None = None

    @property
    def stored(self) -> StoredFile:
        """The file that holds its rows."""
        return self.rolled_into or self.file


@dataclass(frozen=True)
class Rowset:
    """One version of a table. Each of `keys` was found unique among the rows where it has no NULL.

    `group_bytes` is the size in memory of the largest row group, and `row_bytes` the most that the rows
    of one group take on average. `increments` lie on top of `files`, by the first key. The last is all
    that differs from the rowset with the id `previous`. `within` leaves the rows with an increment's keys,
    and `between` those whose `ROW_IDENTITY` is at least its first text and below its second.
    """

    files: tuple[StoredFile, ...]
    columns: tuple[StoredColumn, ...]
    rows: int
    row_bytes: int
    group_bytes: int
    keys: tuple[tuple[str, ...], ...] = ()
    increments: tuple[Increment, ...] = ()
    previous: str | None = None
    within: Increment | None = None
    between: tuple[str, str] | None = None

    @property
    def all_files(self) -> list[StoredFile]:
        """The files of the base, and then those that hold the increments."""
        return [*self.files, *dict.fromkeys(each.stored for each in self.increments)]

    @property
    def checksums(self) -> list[str]:
        """What stands for the rows. A roll-up does not change it."""
        return [file.sha256 for file in (*self.files, *(each.file for each in self.increments))]

    def without(self, names: Collection[str]) -> "Rowset":
        """The same files, seen without some columns."""
        columns = tuple(column for column in self.columns if column.name not in names)
        return replace(
            self, columns=columns, keys=tuple(k for k in self.keys if not any(n in names for n in k))
        )

    @property
    def id(self) -> str:
        """What tells this rowset from all others in its data store."""
        return self.increments[-1].file.key if self.increments else self.files[0].key

    @cached_property
    def by_name(self) -> dict[str, StoredColumn]:
        """The columns by their names in the source."""
        return {column.name: column for column in self.columns}

    def is_key(self, names: Iterable[str]) -> bool:
        """Whether values of these columns tell the rows apart."""
        given = set(names)
        return any(given.issuperset(key) for key in self.keys)

    def derived_sql(self, stored: str, engine: "Engine") -> str:
        """A FROM item for the rows, given one for what the files hold. Derived rowsets differ from it."""
        return stored


def rowset_sql(rowset: Rowset, engine: "Engine") -> str:
    """A FROM item with the rowset's fields. Every reader of rows starts here."""
    return rowset.derived_sql(_stored_sql(rowset, engine), engine)


def _stored_sql(rowset: Rowset, engine: "Engine") -> str:
    engine.make_room(max(rowset.group_bytes, min(rowset.rows, _VECTOR_ROWS) * rowset.row_bytes))
    if rowset.within and rowset.increments[-1:] == (rowset.within,):
        # The increment has a companion field only if its own rows need it.
        fields = [LAYER, *(field for column in rowset.columns for field in column.fields[1:])]
        return (
            f'(FROM {increments_sql([rowset.within], engine)} WHERE NOT "{DELETED}" UNION ALL BY NAME '
            f"SELECT {', '.join(f'NULL AS {sql_identifier(each)}' for each in fields)} WHERE false)"
        )
    sql = _files_sql(rowset.files, engine)
    if rowset.increments:
        layers = increments_sql(rowset.increments, engine)
        sql = (
            f"(SELECT a.* FROM {sql} a ANTI JOIN {layers} b ON {_layer_key_sql(rowset)} UNION ALL BY NAME "
            f'SELECT * EXCLUDE ("{LAYER}", "{DELETED}") '
            f'FROM ({newest_layers_sql(rowset, rowset.increments, engine)}) WHERE NOT "{DELETED}")'
        )
    if rowset.within:
        keys = increments_sql([rowset.within], engine)
        sql = f"(SELECT a.* FROM {sql} a SEMI JOIN {keys} b ON {_layer_key_sql(rowset)})"
    if rowset.between:
        identity = sql_identifier(rowset.by_name[ROW_IDENTITY].field)
        low, high = map(sql_string, rowset.between)
        sql = f"(FROM {sql} WHERE {identity} >= {low} AND {identity} < {high})"
    return sql


@contextmanager
def read_by_column(rowset: Rowset, engine: "Engine") -> Iterator[None]:
    """Meanwhile a wide, short rowset is read from a copy: each scan of Parquet sets up all its columns."""
    if len(rowset.columns) >= _MANY_COLUMNS and rowset.rows * rowset.row_bytes <= _MOST_COPIED_BYTES:
        engine.copies[rowset.files], _ = engine.materialize(f"FROM {_files_sql(rowset.files, engine)}")
    try:
        yield
    finally:
        if table := engine.copies.pop(rowset.files, None):
            engine.drop(table)


def newest_layers_sql(rowset: Rowset, increments: Sequence[Increment], engine: "Engine") -> str:
    """A query for what some of a rowset's increments last say of each key."""
    layers = increments_sql(increments, engine)
    newer = f' ANTI JOIN {layers} b ON {_layer_key_sql(rowset)} AND b."{LAYER}" > a."{LAYER}"'
    return f"SELECT a.* FROM {layers} a{newer if len(increments) > 1 else ''}"


def increments_sql(increments: Sequence[Increment], engine: "Engine") -> str:
    """A FROM item with all rows of some increments on one base, wherever they lie."""
    loose = [each.file for each in increments if not each.rolled_into]
    if len(loose) == len(increments):
        return _files_sql(loose, engine)
    rest = f" UNION ALL BY NAME FROM {_files_sql(loose, engine)}" if loose else ""
    return f'(SELECT * EXCLUDE ("{PART}") FROM ({rolled_sql(increments, engine)}){rest})'


def rolled_sql(increments: Sequence[Increment], engine: "Engine") -> str:
    """A query for the rows of those increments that are rolled up, with the field `PART`."""
    parts = defaultdict(list)
    for each in increments:
        if each.rolled_into:
            parts[each.rolled_into].append(sql_string(each.file.key))
    return " UNION ALL BY NAME ".join(
        f'FROM {_files_sql([file], engine)} WHERE "{PART}" IN ({", ".join(keys)})'
        for file, keys in parts.items()
    )


def _layer_key_sql(rowset: Rowset) -> str:
    fields = (sql_identifier(rowset.by_name[name].field) for name in rowset.keys[0])
    return " AND ".join(f"a.{field} = b.{field}" for field in fields)


def _files_sql(files: Sequence[StoredFile], engine: "Engine") -> str:
    if table := engine.copies.get(tuple(files)):
        return table
    paths = ", ".join(sql_string(glob.escape(str(engine.data.path(file)))) for file in files)
    return f"read_parquet([{paths}], hive_partitioning = false, union_by_name = {len(files) > 1})"


@dataclass(frozen=True)
class ColumnSql:
    """SQL expressions on a stored column. `qualifier` is a table alias and `prefix` precedes its fields."""

    column: StoredColumn
    qualifier: str
    prefix: str = ""

    def _field(self, field: str) -> str:
        return f"{self.qualifier}.{sql_identifier(self.prefix + field)}"

    @property
    def value(self) -> str:
        """The typed value, which is NULL where a companion holds it."""
        return self._field(self.column.field)

    @property
    def present(self) -> str:
        """A condition: the source's value is not NULL."""
        return "(" + " OR ".join(f"{self._field(field)} IS NOT NULL" for field in self.column.fields) + ")"

    @property
    def misfit(self) -> str:
        """A condition: the value does not fit the column's type."""
        return (
            f"({self._field(self.column.field + MISFIT_SUFFIX)} IS NOT NULL)"
            if self.column.misfits
            else "false"
        )

    @property
    def lexical(self) -> str:
        """The canonical lexical form, or the text of a value that does not fit."""
        forms = [lexical_sql(self.value, self.column.type), *map(self._field, self.column.fields[1:])]
        return forms[0] if len(forms) == 1 else f"coalesce({', '.join(forms)})"

    @property
    def is_plain(self) -> bool:
        """Whether typed values are equal just when their lexical forms are. Doubles are not: 0 equals -0."""
        return len(self.column.fields) == 1 and self.column.type.kind is not Kind.DOUBLE

    @property
    def identity(self) -> str:
        """The cheapest expression that is equal in two rows just when the lexical forms are."""
        return self.value if self.is_plain else self.lexical


def comparable(left: ColumnSql, right: ColumnSql) -> tuple[str, str]:
    """Expressions on two columns that are equal just when their lexical forms are."""
    if left.is_plain and right.is_plain and left.column.type == right.column.type:
        return left.value, right.value
    return left.lexical, right.lexical


def same_key_sql(left: Rowset, right: Rowset, key: Iterable[str]) -> str:
    """A join condition: a row `a` of one rowset and a row `b` of another have the same key."""
    pairs = ((ColumnSql(left.by_name[name], "a"), ColumnSql(right.by_name[name], "b")) for name in key)
    return " AND ".join(" = ".join(comparable(*pair)) for pair in pairs)


def same_values_sql(pairs: Iterable[tuple[ColumnSql, ColumnSql]]) -> str:
    """A join condition: each pair of columns, of one kind, gives the same literal or none."""
    conditions = []
    for left, right in pairs:
        conditions.append(" IS NOT DISTINCT FROM ".join(comparable(left, right)))
        if left.column.misfits or right.column.misfits:
            conditions.append(f"{left.misfit} = {right.misfit}")
    return " AND ".join(conditions) or "true"
