"""Which columns of a source each column of a view or a query is made of. In doubt, it is made of more."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property

import sqlalchemy as sa
from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from graphingest.errors import SourceError
from graphingest.sources.credentials import is_credential
from graphingest.sources.databases.base import Database
from graphingest.sources.databases.derivations import function_definitions, parent_tables
from graphingest.sources.files.queries import names_in
from graphingest.sources.opened import OpenSource
from graphingest.sources.origins import CALLED, UNKNOWN, MadeOf, Origin, RowSource
from graphingest.sources.schema import Table, TableId
from graphingest.sources.selection import Selection

# Columns in their order, by their names in small letters. `_ANY` stands for any number of them.
_Columns = Sequence[tuple[str, frozenset[Origin]]]
_Scope = Sequence[tuple[str, _Columns]]
_Named = Mapping[str, _Columns]
_ANY = "*"
# Among the origins of a column that is not simply another one's value in one row.
_COMPUTED: Origin = (None, ""), "computed"
_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}
# In these, a WITH is recursive without saying so.
_ALWAYS_RECURSIVE = ("sqlite", "tsql", "oracle")
_MOST_ROUNDS = 100
# PostgreSQL's functions that are given a table or a query as text, and its views with samples of all tables.
_RUNS_SQL = re.compile("_to_xml|^dblink|^ts_stat", re.IGNORECASE)
_STATISTICS = re.compile("pg_stat(s|istic)(_ext.*)?")
_ROW_IDS = ("rowid", "oid", "_rowid_")  # In SQLite, these can be other names of the primary key.

logging.getLogger("sqlglot").addHandler(logging.NullHandler())


class _UnclearError(Exception):
    """The SQL has a form that is not followed."""


class SqlLineage:
    """Follows columns through subqueries, other views and the database's functions."""

    def __init__(
        self,
        source: OpenSource,
        selection: Selection,
        generated: Callable[[Table], Iterable[tuple[str, str]]],
    ) -> None:
        """`generated` pairs a table's generated columns with those that they are computed from."""
        self._source = source
        self._generated = generated
        self._dialect = _DIALECTS.get(source.dialect, source.dialect)
        self._listing = cache(source.list_tables)
        self._schemas = source.schema_names()
        self._parents = parent_tables(source) if isinstance(source, Database) else {}
        # A table has the rows of its partitions. Only the excluded ones matter, and there may be thousands.
        self._excluded_parts: dict[TableId, list[TableId]] = defaultdict(list)
        for part in self._parents:
            if selection.excludes_table(part[0] or source.default_schema, part[1]):
                for whole in self._with_ancestors(part)[1:]:
                    self._excluded_parts[whole].append(part)
        self._stored: dict[tuple[str, str], tuple[_Columns, Counter[TableId]]] = {}
        self.tables: dict[TableId, Table] = {}  # Those that have been traced to.
        self._reads = Counter[TableId]()
        self._traced = cache(self._trace)

    def made_of(self, table: Table) -> MadeOf:
        """What the columns of a view or a query with all its columns are made of."""
        return tuple(
            (name, each)
            for name, origins in zip((c.name for c in table.columns), self._traced(table)[0], strict=True)
            for each in sorted(
                {wider for one in origins - {_COMPUTED} for wider in self._behind(one)}, key=str
            )
        )

    def row_sources(self, table: Table) -> tuple[RowSource, ...]:
        """The tables that a view or a query reads once, and takes columns from unchanged."""
        origins, reads = self._traced(table)
        copies: dict[TableId, list[tuple[str, str]]] = {}
        for column, own in zip(table.columns, origins, strict=True):
            stored = [each for each in own if each[0] in self.tables]  # The others are views on the way.
            if own.isdisjoint((_COMPUTED, UNKNOWN)) and len(stored) == 1 and reads[stored[0][0]] == 1:
                copies.setdefault(stored[0][0], []).append((column.name, stored[0][1]))
        return tuple(
            RowSource(name, tuple(pairs), self._filter_sql(self.tables[name], pairs))
            for name, pairs in copies.items()
        )

    def _filter_sql(self, table: Table, copies: Sequence[tuple[str, str]]) -> tuple[str, str] | None:
        """A row in which an outer join has left the key empty shows nothing of the table, and so stays."""
        own, quote = {original: copy for copy, original in copies}, self._source.quote
        complete = (k for k in table.keys if not any(table.by_name[name].nullable for name in k))
        key = next((each for each in complete if own.keys() >= set(each)), None)
        if key is None or not isinstance(self._source, Database):  # A file's filter can read no other.
            return None
        kept = f"SELECT {', '.join(map(quote, key))} FROM {quote(*table.id)} t WHERE ("
        same = " AND ".join(f"kept.{quote(name)} = t.{quote(own[name])}" for name in key)
        return f"t.{quote(own[key[0]])} IS NULL OR EXISTS (SELECT 1 FROM ({kept}", f"\n)) kept WHERE {same})"

    def _behind(self, origin: Origin) -> Iterator[Origin]:
        """A column and those that it is generated from, also in the tables that share rows with its own."""
        table, column = origin
        generated = self._generated(self.tables[table]) if table in self.tables else ()
        for name in (column, *(other for own, other in generated if own == column)):
            yield from ((each, name) for each in (*self._with_ancestors(table), *self._excluded_parts[table]))

    def _with_ancestors(self, table: TableId) -> list[TableId]:
        return [table, *(each for one in self._parents.get(table, ()) for each in self._with_ancestors(one))]

    def _trace(self, table: Table) -> tuple[list[frozenset[Origin]], Counter[TableId]]:
        """The origins of each column, and how often each table is read."""
        outer, self._reads = self._reads, Counter()
        try:
            return self._made_of(table), self._reads
        finally:
            self._reads = outer

    def _made_of(self, table: Table) -> list[frozenset[Origin]]:
        if table.query or (table.is_view and isinstance(self._source, Database)):
            found = self._parsed(table.query or self._definition(table))
            if len(found) == len(table.columns) and _ANY not in dict(found):
                return [origins for _, origins in found]
            names = (column.name.casefold() for column in table.columns)
            return [_called(found, name) if name in dict(found) else _mixed(found) for name in names]
        self.tables[table.id] = table
        self._reads[table.id] += 1
        return [frozenset()] * len(table.columns)

    def _definition(self, view: Table) -> str | None:
        assert isinstance(self._source, Database)
        try:
            return sa.inspect(self._source.connection).get_view_definition(view.name, view.schema)
        except (sa.exc.SQLAlchemyError, NotImplementedError):  # MySQL needs a further grant for it.
            self._source.recover()
            return None

    def _parsed(self, sql: str | None) -> _Columns:
        if not sql:
            return [(_ANY, self._credentials | {UNKNOWN})]
        # With ANSI_QUOTES, double quotes delimit names. A text that is taken for one does no harm.
        if self._dialect == "mysql":
            sql = sql.replace('"', "`")
        try:
            found = self._result(parse_one(sql, dialect=self._dialect), {}, ())
            called = [each for each in self._functions if not each[0].isalnum() and each in sql]  # Operators
        except (SqlglotError, ValueError, RecursionError, _UnclearError):
            found = _blurred(self._named_in(sql))
            called = [each for each in self._functions if each in sql.casefold()]
        more = frozenset(origin for each in called for origin in self._read_by(each)) - {CALLED}
        return [(name, origins | more) for name, origins in found]

    @cached_property
    def _credentials(self) -> frozenset[Origin]:
        """A view that hides its definition could repeat any credential of its schema."""
        schema, found = self._source.default_schema, set[Origin]()
        with suppress(SourceError):
            tables = self._source.describe(
                schema, [n for n, is_view in self._listing(schema).items() if not is_view]
            )
            found = {
                (table.id, each.name)
                for table in tables
                for each in table.columns
                if is_credential(each, table)
            }
        return frozenset(found)

    def _named_in(self, text: str) -> _Columns:
        """The columns of all tables whose names are in a text."""
        tables = (
            (each, name) for each in self._schemas for name in names_in(text, list(self._listing(each)))
        )
        return [column for table in tables for column in self._table(*table)]

    @cached_property
    def _functions(self) -> dict[str, list[str | None]]:
        return function_definitions(self._source) if isinstance(self._source, Database) else {}

    def _read_by(self, function: str) -> frozenset[Origin]:
        """The columns of all tables that a function names, and those that it calls."""
        names, texts = {function.casefold()}, list[str | None]()
        while waiting := [t for name in names for t in self._functions.get(name, ()) if t not in texts]:
            texts += waiting
            names |= {n.casefold() for text in waiting for n in names_in(text or "", list(self._functions))}
        read = _all(
            column for text in texts for column in (self._named_in(text) if text else self._parsed(None))
        )
        return (
            read | {CALLED}
            if texts or self._dialect not in ("postgres", "mysql", "sqlite", "duckdb")
            else read
        )

    def _table(self, schema: str, name: str) -> _Columns:
        if (schema, name) not in self._stored:
            self._stored[schema, name] = [], Counter()  # A view's own name is in its definition.
            try:
                (table,) = self._source.describe(schema, [name])
            except SourceError:  # What cannot be described cannot be read either.
                self._source.recover()
                return []
            origins, reads = self._trace(table)
            pairs = zip(table.columns, origins, strict=True)
            own = [(column.name.casefold(), each | {(table.id, column.name)}) for column, each in pairs]
            self._stored[schema, name] = own, reads
        columns, reads = self._stored[schema, name]
        self._reads += reads
        return columns

    def _result(self, node: exp.Expr, named: _Named, outer: _Scope) -> _Columns:
        """The columns that a statement gives."""
        named = self._with(node.args.get("with_"), named, outer)
        if isinstance(node, exp.Create) and node.expression:
            listed = node.this.expressions if isinstance(node.this, exp.Schema) else ()
            return _renamed(self._result(node.expression, named, outer), [each.name for each in listed])
        if isinstance(node, exp.Subquery):
            return self._result(node.this, named, outer)
        if isinstance(node, exp.SetOperation):
            left, right = (self._result(each, named, outer) for each in (node.left, node.right))
            if len(left) != len(right) or node.args.get("by_name") or _ANY in dict([*left, *right]):
                return _blurred([*left, *right]) if right else left
            return [(one[0], _mixed([one, other])) for one, other in zip(left, right, strict=True)]
        if isinstance(node, exp.Values):
            return [(_ANY, self._origins(node, named, outer))]
        if not isinstance(node, exp.Select) or node.args.get("laterals"):
            raise _UnclearError
        scope: list[tuple[str, _Columns]] = []
        for part in filter(None, [node.args.get("from_"), *(node.args.get("joins") or ())]):
            scope += self._sources(part.this, named, [*outer, *scope])
        columns: list[tuple[str, frozenset[Origin]]] = []
        for each in node.expressions:
            star = each.this if isinstance(each, exp.Column) else each
            if isinstance(star, exp.Star) and not any(star.args.values()):
                qualifier = each.text("table").casefold()
                if chosen := [own for alias, own in scope if qualifier in ("", alias)]:
                    columns += [column for own in chosen for column in own]
                    continue
            origins = self._origins(each, named, [*outer, *scope, ("", list(columns))])
            is_several = each.is_star or each.find(exp.Columns)
            is_copy = isinstance(each.unalias(), exp.Column) and not is_several
            name = _ANY if is_several else each.output_name.casefold()
            columns.append((name, origins if is_copy else origins | {_COMPUTED}))
        # These can put values of several rows into one.
        if named or node.find(exp.Group, exp.AggFunc, exp.Window):
            return [(each[0], _mixed([each])) for each in columns]
        return columns

    def _with(self, clause: exp.With | None, outer_named: _Named, outer: _Scope) -> _Named:
        if clause is None:
            return outer_named
        named = dict(outer_named)
        for _ in range(_MOST_ROUNDS):
            before = dict(named)
            for each in clause.expressions:
                found = self._result(each.this, named, outer)
                named[each.alias.casefold()] = _renamed(found, each.alias_column_names)
            if named == before or not (clause.recursive or self._dialect in _ALWAYS_RECURSIVE):
                return named
        raise _UnclearError

    def _sources(self, node: exp.Expr, named: _Named, outer: _Scope) -> _Scope:
        """The relations in one item of FROM, by alias."""
        if node.args.get("pivots"):
            raise _UnclearError
        inner = node.this
        if isinstance(node, exp.Table) and isinstance(inner, exp.Identifier):
            scope: _Scope = [(node.name.casefold(), self._relation(node, named))]
        elif isinstance(node, exp.Subquery | exp.Lateral) and isinstance(inner, exp.Table | exp.Subquery):
            scope = self._sources(inner, named, outer)
        elif isinstance(node, exp.Subquery):
            scope = [("", self._result(inner, named, outer))]
        else:  # A function, which may be given a table's name as text.
            texts = _texts_in(node)
            origins = self._origins(node, named, outer) | _all(self._named_in(texts) if texts else ())
            scope = [(inner.name.casefold() if inner else "", [(_ANY, origins | {_COMPUTED})])]
        if node.alias:
            columns = [column for _, own in scope for column in own]
            scope = [(node.alias.casefold(), _renamed(columns, node.alias_column_names))]
        for join in node.args.get("joins") or ():
            scope = [*scope, *self._sources(join.this, named, [*outer, *scope])]
        return scope

    def _relation(self, node: exp.Table, named: _Named) -> _Columns:
        name, qualifier = node.name.casefold(), node.db.casefold()
        if not qualifier and name in named:
            return named[name]
        if self._dialect == "postgres" and _STATISTICS.fullmatch(name):
            return self._parsed(None)
        schemas = [each for each in self._schemas if each.casefold() == qualifier] or self._source.search_path
        found = [
            self._table(s, each)
            for s in dict.fromkeys(schemas)
            for each in self._listing(s)
            if each.casefold() == name
        ]
        return found[0] if len(found) == 1 else [column for own in found for column in own]

    def _origins(self, node: exp.Expr, named: _Named, scope: _Scope) -> frozenset[Origin]:
        """What an expression's value is made of. Conditions on rows are no part of that."""

        def parts(node: exp.Expr) -> Iterator[Origin]:
            if isinstance(node, exp.Exists) or (isinstance(node, exp.Count) and node.this == exp.Star()):
                return
            if isinstance(node, exp.Query):
                yield from _all(self._result(node, named, scope))
            elif isinstance(node, exp.Column):
                yield from _referred(node, scope)
            elif isinstance(node, exp.Identifier):  # As in `f(doc -> 'a')`, which is parsed as a lambda.
                yield from _referred(exp.Column(this=node.copy()), scope)
            elif isinstance(node, exp.Star | exp.Columns | exp.PositionalColumn):
                yield from _all(column for _, own in scope for column in own)
            else:
                if isinstance(node, exp.Anonymous | exp.AnonymousAggFunc):
                    yield from self._read_by(node.name)
                    if _RUNS_SQL.search(node.name):
                        yield from _all(self._named_in(_texts_in(node)))
                for child in node.iter_expressions():
                    yield from () if child.arg_key in ("alias", "joins") else parts(child)

        return frozenset(parts(node))


def _referred(column: exp.Column, scope: _Scope) -> Iterator[Origin]:
    """A name is a column, or else a whole row. What follows a column's name is a field of its value."""
    name, qualifier = column.name.casefold(), column.table.casefold()
    if qualifier and (chosen := [own for alias, own in scope if alias == qualifier]):
        for own in chosen:
            yield from _called(own, name) if name != _ANY and name in dict(own) else _all(own)
        return
    for word in (each.name.casefold() for each in column.parts):
        is_column = any(word in dict(own) for alias, own in scope if alias)
        for alias, own in scope:
            yield from _all(own) if word in (alias, *_ROW_IDS) and not is_column else _called(own, word)


def _texts_in(node: exp.Expr) -> str:
    return " ".join(each.name for each in node.find_all(exp.Literal) if each.is_string)


def _all(columns: Iterable[tuple[str, frozenset[Origin]]]) -> frozenset[Origin]:
    return frozenset(each for _, origins in columns for each in origins)


def _mixed(columns: Iterable[tuple[str, frozenset[Origin]]]) -> frozenset[Origin]:
    return _all(columns) | {_COMPUTED}


def _called(columns: _Columns, name: str) -> frozenset[Origin]:
    return _all(column for column in columns if column[0] in (name, _ANY))


def _blurred(columns: Iterable[tuple[str, frozenset[Origin]]]) -> _Columns:
    return [(_ANY, _mixed(columns))]


def _renamed(columns: _Columns, names: Sequence[str]) -> _Columns:
    if not names:
        return columns
    if len(names) != len(columns) or _ANY in dict(columns):
        return _blurred(columns)
    return [(name.casefold(), origins) for name, (_, origins) in zip(names, columns, strict=True)]
