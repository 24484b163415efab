"""What a database's catalog says of its tables, and the generic way to ask: SQLAlchemy's inspector."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.reflection import ObjectKind

from graphingest.rdf.datatypes import Kind
from graphingest.sources.databases.python_values import type_of_sqlalchemy
from graphingest.sources.keys.unused import about_index
from graphingest.sources.schema import Column, ForeignKey, Table


@dataclass
class Definition:
    """A table's definition while it is gathered from the catalog."""

    is_view: bool = False
    comment: str | None = None
    columns: list[Column] = field(default_factory=list)
    primary_key: tuple[str, ...] = ()
    unique_keys: list[tuple[str, ...]] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    key_notes: list[str] = field(default_factory=list)

    def add_unique_index(self, columns: Sequence[str | None], *, is_partial: bool = False) -> None:
        """Take a unique index as a key, or note why it is none. None stands for an expression."""
        if note := about_index(columns, is_partial=is_partial):
            self.key_notes.append(note)
        else:
            self.unique_keys.append(tuple(name for name in columns if name is not None))

    def table(self, schema: str | None, name: str) -> Table:
        """The table, with its keys in an order that does not depend on when they were made."""
        unique = {key for key in self.unique_keys if set(key) != set(self.primary_key)}
        keys = tuple(sorted(unique, key=lambda key: (len(key), key)))
        links = tidy_foreign_keys(self.foreign_keys)
        return Table(
            schema,
            name,
            tuple(self.columns),
            self.primary_key,
            keys,
            links,
            self.comment or None,
            self.is_view,
            key_notes=tuple(sorted(self.key_notes)),
        )


def tidy_foreign_keys(keys: Iterable[ForeignKey]) -> tuple[ForeignKey, ...]:
    """Foreign keys in a fixed order, without repeats."""
    distinct = {key.plain: key for key in keys}.values()
    return tuple(
        sorted(
            distinct, key=lambda key: (key.columns, key.parent[0] or "", key.parent[1], key.parent_columns)
        )
    )


def inspect_views(inspector: sa.Inspector, schema: str | None) -> list[str]:
    """The names of a schema's views, materialized ones included."""
    names = []
    for method in (inspector.get_view_names, inspector.get_materialized_view_names):
        with suppress(NotImplementedError):
            names += method(schema)
    return names


def inspect_definitions(
    inspector: sa.Inspector, schema: str | None, names: Sequence[str]
) -> dict[str, Definition]:
    """The named tables, with as much as the dialect can tell."""

    def inspect(topic: str) -> Iterable[tuple[Definition, Any]]:
        # SQLAlchemy warns of each type that it does not know. Those are read as text.
        with (
            suppress(NotImplementedError),
            warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning),
        ):
            found = getattr(inspector, f"get_multi_{topic}")(schema, filter_names=names, kind=ObjectKind.ANY)
            return [(definitions[name], value) for (_, name), value in found.items()]
        return []

    views = set(inspect_views(inspector, schema))
    definitions = {name: Definition(is_view=name in views) for name in names}
    for definition, columns in inspect("columns"):
        definition.columns += map(_column, columns)
    for definition, comment in inspect("table_comment"):
        definition.comment = comment["text"]
    for definition, key in inspect("pk_constraint"):
        definition.primary_key = tuple(key["constrained_columns"] or ())
    for definition, keys in (*inspect("unique_constraints"), *inspect("indexes")):
        for key in (each for each in keys if each.get("unique", True)):
            options = key.get("dialect_options", {})
            is_partial = any(name.endswith("_where") and options[name] is not None for name in options)
            definition.add_unique_index(key["column_names"], is_partial=is_partial)
    for definition, keys in inspect("foreign_keys"):
        for key in keys:
            is_default = key["referred_schema"] == inspector.default_schema_name
            parent = None if is_default else key["referred_schema"], key["referred_table"]
            definition.foreign_keys.append(
                ForeignKey(tuple(key["constrained_columns"]), parent, tuple(key["referred_columns"]))
            )
    return definitions


def _column(found: Mapping[str, Any]) -> Column:
    value_type = type_of_sqlalchemy(found["type"])
    is_text = value_type.kind is Kind.STRING
    length = getattr(found["type"], "length", None) if is_text else None
    declared = repr(found["type"]).removesuffix("()")
    column = Column(
        found["name"], declared, value_type, found["nullable"], length, found.get("comment"), is_text
    )
    return replace(column, form="padded") if isinstance(found["type"], sa.CHAR | sa.NCHAR) else column
