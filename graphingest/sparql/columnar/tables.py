"""The tables that a query's SQL names, and the copies of them that a worker keeps in memory.

A query defines its tables in a WITH clause. Where a copy has the name and the columns, the definition is left
out, so one translation serves either way. Rowsets never change, so no copy can be out of date.
"""

import itertools
import time
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import duckdb

from graphingest.rdf.datatypes import Kind
from graphingest.rdf.quotes import sql_identifier
from graphingest.storage.engine import Engine
from graphingest.storage.rowsets import Rowset, rowset_sql

_IDLE_SECONDS = 600
_MOST_REMEMBERED = 20_000
VALUE_BYTES = 12  # In memory a number takes up to 8, and a text 16 and its own.
_TABLE_BYTES = "SELECT sum(memory_usage_bytes) FROM duckdb_memory() WHERE tag = 'IN_MEMORY_TABLE'"


@dataclass(frozen=True)
class _Definition:
    """The `fields` of a rowset that a query reads, or else a subquery on the tables that it `reads`.

    `size` is about what a copy takes, in bytes. With None it is never copied.
    """

    source: Rowset | str
    size: int | None
    fields: frozenset[str] = frozenset()
    reads: frozenset[str] = frozenset()
    row_bytes: int = 1


@dataclass
class _Copy:
    fields: frozenset[str]
    size: int
    last_use: float


class Memory:
    """Copies of the tables that queries have read more than once, in at most `most_bytes`."""

    def __init__(self, engine: Engine, most_bytes: int) -> None:
        self.engine = engine
        self._most_bytes = most_bytes
        self._numbers = itertools.count(1)
        self._names: dict[Hashable, str] = {}
        self._read: set[tuple[str, str]] = set()
        self._copies: dict[str, _Copy] = {}
        self._uncopied: set[str] = set()
        self.expressions: dict[str, str] = {}
        self.facts: dict[str, list[tuple[Any, ...]]] = {}

    @property
    def is_crowded(self) -> bool:
        """Whether it knows so many tables, most of them long gone, that a new one should take its place."""
        return len(self._names) + len(self.facts) > _MOST_REMEMBERED

    def name(self, kind: str, identity: Hashable) -> str:
        """A table's name, which is the same in every query."""
        if identity not in self._names:
            self._names[identity] = f"{kind}{next(self._numbers)}"
        return self._names[identity]

    def computed(self, sql: str) -> str:
        """The name of a further field of a rowset, which is this expression on its row `r`."""
        self.expressions[name := self.name(":computed", ("computed", sql))] = sql
        return name

    def has(self, name: str, table: _Definition) -> bool:
        """Whether a copy can stand for the table."""
        return name in self._copies and table.fields <= self._copies[name].fields

    def note_use(self, tables: "Tables") -> None:
        """Copy the tables that both this query and an earlier one read. A single query pays for no copy."""
        now, needed = time.monotonic(), tables.needed()
        for name, table in needed.items():
            if self.has(name, table):
                self._copies[name].last_use = now
        for name, table in reversed(needed.items()):  # What a copied subquery reads is then not needed.
            if table.size is None or self.has(name, table):
                continue
            parts = {(name, each) for each in table.fields or [""]}
            if parts <= self._read and name in tables.needed():
                self._copy(name, table, tables, now)
            self._read |= parts

    def _copy(self, name: str, table: _Definition, tables: "Tables", now: float) -> None:
        if isinstance(table.source, Rowset) and name in self._copies:
            wider = _of_rows(table.source, table.fields | self._copies[name].fields)
            table = wider if (wider.size or 0) <= self._most_bytes // 2 else table
        assert table.size is not None
        in_use = sum(
            each.size for other, each in self._copies.items() if other != name and each.last_use == now
        )
        if in_use + table.size > self._most_bytes or name in self._uncopied:
            return
        self._drop([name])
        self._make_room(table.size)
        before = self.engine.number(_TABLE_BYTES)
        most_rows = self._most_bytes // table.row_bytes  # A join can give far more than was expected.
        try:
            rows = self.engine.number(
                f"CREATE TABLE {name} AS FROM ({tables.contents_sql(table)}) LIMIT {most_rows}"
            )
        except duckdb.Error:  # Out of memory, or at a row that needs more care than the query did.
            self._uncopied.add(name)
            return
        self._copies[name] = _Copy(table.fields, size := self.engine.number(_TABLE_BYTES) - before, now)
        if rows == most_rows or in_use + size > self._most_bytes:
            self._uncopied.add(name)
            self._drop([name])
        self._make_room(0)

    def _make_room(self, size: int) -> None:
        while sum(each.size for each in self._copies.values()) + size > self._most_bytes:
            self._drop([min(reversed(self._copies), key=lambda each: self._copies[each].last_use)])

    def forget(self, *, only_idle: bool) -> bool:
        """Drop all copies, or those that have not been used for a while. Tells whether there were any."""
        limit = time.monotonic() - _IDLE_SECONDS * only_idle
        self._drop(names := [name for name, each in self._copies.items() if each.last_use <= limit])
        self._read = {each for each in self._read if only_idle and each[0] not in names}
        return bool(names)

    def _drop(self, names: Iterable[str]) -> None:
        for name in names:
            if self._copies.pop(name, None):
                self.engine.rows(f"DROP TABLE {name}")


@dataclass
class Tables:
    """The tables of one query. Each method gives a name that can stand in FROM."""

    memory: Memory
    _defined: dict[str, _Definition] = field(default_factory=dict)
    _named: set[str] = field(default_factory=set)

    def rows(self, rows: Rowset, columns: Iterable[str]) -> str:
        """A rowset, of which the query reads these columns."""
        if rows.files in self.memory.engine.copies:
            return rowset_sql(rows, self.memory.engine)
        name = self.memory.name("rows", (rows.id, *rows.checksums))
        fields = frozenset(each for column in columns for each in rows.by_name[column].fields)
        return self._define(name, _of_rows(rows, fields))

    def inner(self) -> "Tables":
        """The tables for a subquery that is to be `derived`."""
        return Tables(self.memory)

    def derived(self, sql: str, inner: "Tables", rows: int, row_bytes: int) -> str:
        """A subquery that has no term of the query but its vocabulary, so that others will read it too."""
        for name, table in inner._defined.items():
            self._define(name, table, is_named=False)
        return self._define(
            self.memory.name("derived", sql),
            _Definition(sql, rows * row_bytes, reads=frozenset(inner._named), row_bytes=max(row_bytes, 1)),
        )

    def shared(self, sql: str) -> str:
        """A subquery that is worked out once, however often the query reads it."""
        return self._define(f"shared{len(self._defined)}", _Definition(sql, None))

    def _define(self, name: str, table: _Definition, *, is_named: bool = True) -> str:
        known = self._defined.get(name)
        if known and isinstance(known.source, Rowset) and isinstance(table.source, Rowset):
            rows = table.source
            if rows.columns != known.source.columns:  # Comparing a wide table's is far quicker than hashing.
                rows = replace(rows, columns=tuple(dict.fromkeys([*known.source.columns, *rows.columns])))
            table = _of_rows(rows, known.fields | table.fields)
        self._defined[name] = table
        self._named |= {name} if is_named else set()
        return name

    def needed(self, names: Iterable[str] | None = None) -> dict[str, _Definition]:
        """The tables that the query reads, or that these do, each after those that it is made from."""
        wanted = set(self._named if names is None else names)
        for name, table in reversed(self._defined.items()):
            if name in wanted and not self.memory.has(name, table):
                wanted |= table.reads
        return {name: table for name, table in self._defined.items() if name in wanted}

    def completed(self, sql: str, names: Iterable[str] | None = None) -> str:
        """A SELECT with the definitions of the tables that are not in memory."""
        definitions = [
            f"{name} AS {'' if name.startswith('shared') else 'NOT '}MATERIALIZED ({self._sql(table)})"
            for name, table in self.needed(names).items()
            if not self.memory.has(name, table)
        ]
        return "WITH " + ",\n".join(definitions) + f"\n{sql}" if definitions else sql

    def contents_sql(self, table: _Definition) -> str:
        """A whole query for what a table holds."""
        return self.completed(self._sql(table), table.reads)

    def _sql(self, table: _Definition) -> str:
        if isinstance(table.source, str):
            return table.source
        names = {each: sql_identifier(each) for each in sorted(table.fields)}
        computed = self.memory.expressions
        fields = (f"{computed[each]} AS {name}" if each in computed else name for each, name in names.items())
        return f"SELECT {', '.join(fields) or 'true'} FROM {rowset_sql(table.source, self.memory.engine)} r"

    def look(self, sql: str) -> list[tuple[Any, ...]]:
        """A fact about the rows that a translation depends on, such as whether a column is a key."""
        if sql not in self.memory.facts:
            self.memory.facts[sql] = self.memory.engine.rows(self.completed(sql))
        return self.memory.facts[sql]


def size_of(rows: Rowset, fields: Collection[str]) -> int:
    """About how many bytes a copy of some fields takes."""
    texts = [each.field for each in rows.columns if each.type.kind in (Kind.STRING, Kind.BINARY)]
    text_bytes = rows.row_bytes * sum(each in fields for each in texts) // max(len(texts), 1)
    return rows.rows * (VALUE_BYTES * max(len(fields), 1) + text_bytes)


def _of_rows(rows: Rowset, fields: frozenset[str]) -> _Definition:
    return _Definition(rows, size_of(rows, fields), fields)
