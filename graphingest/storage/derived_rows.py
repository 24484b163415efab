"""Rowsets that are never stored: a row for each element of a list, and rows beside those they refer to."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from graphingest.rdf.quotes import sql_identifier, sql_string
from graphingest.storage.rowsets import (
    DERIVED,
    MISFIT_SUFFIX,
    ColumnSql,
    Rowset,
    StoredColumn,
    comparable,
    rowset_sql,
)

if TYPE_CHECKING:
    from graphingest.storage.engine import Engine

# Goes before the name of a column of the row that is referred to.
REFERRED = DERIVED + "referred "
_REFERRED_FIELD = "referred:"
# In a stored list, an element that does not fit its type is an object with this one member.
MISFIT_MEMBER = "text"


@dataclass(frozen=True, kw_only=True)
class ElementRows(Rowset):
    """A row for each element of `column`, which holds JSON arrays of different strings."""

    column: str

    @classmethod
    def of(cls, rows: Rowset, column: str) -> "ElementRows":
        """The elements of a column of stored rows."""
        return cls(**_described(rows, f" {column}"), column=column)

    @property
    def id(self) -> str:
        return f"{super().id} {self.column}"

    @property
    def _stored(self) -> StoredColumn:
        return next(each for each in self.columns if each.name == self.column)

    @cached_property
    def by_name(self) -> dict[str, StoredColumn]:
        return {each.name: each for each in self.columns} | {self.column: replace(self._stored, nulls=0)}

    def is_key(self, names: Iterable[str]) -> bool:
        given = set(names)
        return self.column in given and super().is_key(given)

    def derived_sql(self, stored: str, engine: "Engine") -> str:
        column = self._stored
        field, lists = sql_identifier(column.field), ColumnSql(column, "s").lexical
        element_type = sql_string('["JSON"]' if column.misfits else '["VARCHAR"]')
        rows = f"(SELECT * REPLACE (unnest(from_json({lists}, {element_type})) AS {field}) FROM {stored} s)"
        if not column.misfits:
            return rows
        return (
            f"(SELECT * REPLACE (if(json_type({field}) = 'VARCHAR', {field} ->> '$', NULL) AS {field}, "
            f"{field} ->> '{MISFIT_MEMBER}' AS {sql_identifier(column.field + MISFIT_SUFFIX)}) FROM {rows})"
        )


@dataclass(frozen=True, kw_only=True)
class JoinedRows(Rowset):
    """Each row beside those of `referred` that agree with it on each (own column, their column)."""

    referred: Rowset
    conditions: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, rows: Rowset, referred: Rowset, conditions: tuple[tuple[str, str], ...]) -> "JoinedRows":
        """The join of two stored rowsets."""
        return cls(
            **_described(rows, f" {referred.id} {conditions}"), referred=referred, conditions=conditions
        )

    @property
    def id(self) -> str:
        return f"{super().id} {self.referred.id} {self.conditions}"

    @property
    def checksums(self) -> list[str]:
        return [*super().checksums, *self.referred.checksums]

    @cached_property
    def by_name(self) -> dict[str, StoredColumn]:
        theirs = (
            replace(each, name=REFERRED + each.name, field=_REFERRED_FIELD + each.field)
            for each in self.referred.columns
        )
        return {each.name: each for each in (*self.columns, *theirs)}

    def is_key(self, names: Iterable[str]) -> bool:
        given = set(names)
        own_side, their_side = zip(*self.conditions, strict=True)
        if self.referred.is_key(name.removeprefix(REFERRED) for name in given if name.startswith(REFERRED)):
            return super().is_key([*given, *own_side])
        return self.referred.is_key(their_side) and super().is_key(given)

    def derived_sql(self, stored: str, engine: "Engine") -> str:
        theirs = (
            f"p.{sql_identifier(field)} AS {sql_identifier(_REFERRED_FIELD + field)}"
            for column in self.referred.columns
            for field in column.fields
        )
        pairs = (
            comparable(ColumnSql(self.by_name[own], "s"), ColumnSql(self.referred.by_name[other], "p"))
            for own, other in self.conditions
        )
        return (
            f"(SELECT s.*, {', '.join(theirs)} FROM {stored} s JOIN {rowset_sql(self.referred, engine)} p "
            f"ON {' AND '.join(map(' = '.join, pairs))})"
        )


def _described(rows: Rowset, id_suffix: str) -> dict[str, Any]:
    """A stored rowset's fields. `previous` names the rows that are derived in the same way from its own."""
    own = {each.name: getattr(rows, each.name) for each in fields(Rowset)}
    return own | {"previous": rows.previous and rows.previous + id_suffix}
