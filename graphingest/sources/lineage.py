"""Which columns of a source each column of a view or a query is made of. In doubt, it is made of more."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

import sqlalchemy as sa
from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from graphingest.errors import SourceError
from graphingest.sources.databases.base import Database
from graphingest.sources.files.queries import names_in
from graphingest.sources.opened import OpenSource
from graphingest.sources.origins import UNKNOWN, MadeOf, Origin
from graphingest.sources.schema import Table

# Columns in their order, by their names in small letters. `_ANY` stands for any number of them.
_Columns = Sequence[tuple[str, frozenset[Origin]]]
_Scope = Sequence[tuple[str, _Columns]]
_Named = Mapping[str, _Columns]
_ANY = "*"
_DIALECTS = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql"}
# In these, a WITH is recursive without saying so.
_ALWAYS_RECURSIVE = ("sqlite", "tsql", "oracle")
_MOST_ROUNDS = 100

logging.getLogger("sqlglot").addHandler(logging.NullHandler())


class _UnclearError(Exception):
    """The SQL has a form that is not followed."""


class Lineage:
    """Follows columns through subqueries and other views, but not into the database's own functions."""

    def __init__(self, source: OpenSource) -> None:
        self._source = source
        backend = source.location.url().get_backend_name() if isinstance(source, Database) else "duckdb"
        self._dialect = _DIALECTS.get(backend, backend)
        self._listing = cache(source.list_tables)
        self._schemas = source.schema_names()
        self._stored: dict[tuple[str, str], _Columns] = {}

    def of(self, table: Table) -> MadeOf:
        """What the columns of a table with all its columns are made of."""
        pairs = zip(table.columns, self._made_of(table), strict=True)
        return tuple((column.name, each) for column, origins in pairs for each in sorted(origins, key=str))

    def _made_of(self, table: Table) -> list[frozenset[Origin]]:
        if table.query or (table.is_view and isinstance(self._source, Database)):
            found = self._parsed(table.query or self._definition(table))
            if len(found) == len(table.columns) and _ANY not in dict(found):
                return [origins for _, origins in found]
            names = (column.name.casefold() for column in table.columns)
            return [_called(found, name) if name in dict(found) else _all(found) for name in names]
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
            return [(_ANY, frozenset([UNKNOWN]))]
        # With ANSI_QUOTES, double quotes delimit names. A text that is taken for one does no harm.
        if self._dialect == "mysql":
            sql = sql.replace('"', "`")
        try:
            return self._result(parse_one(sql, dialect=self._dialect), {}, ())
        except (SqlglotError, ValueError, RecursionError, _UnclearError):
            return _blurred(self._named_in(sql))

    def _named_in(self, text: str) -> _Columns:
        """The columns of all tables whose names are in a text."""
        tables = (
            (each, name) for each in self._schemas for name in names_in(text, list(self._listing(each)))
        )
        return [column for table in tables for column in self._table(*table)]

    def _table(self, schema: str, name: str) -> _Columns:
        if (schema, name) not in self._stored:
            self._stored[schema, name] = []  # A view's own name is in its definition.
            try:
                (table,) = self._source.describe(schema, [name])
            except SourceError:  # What cannot be described cannot be read either.
                self._source.recover()
                return []
            self._stored[schema, name] = [
                (
                    column.name.casefold(),
                    origins | {(each, column.name) for each in (table.id, *table.inherits)},
                )
                for column, origins in zip(table.columns, self._made_of(table), strict=True)
            ]
        return self._stored[schema, name]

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
            return [(name, one | other) for (name, one), (_, other) in zip(left, right, strict=True)]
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
            columns.append((_ANY if is_several else each.output_name.casefold(), origins))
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
            texts = " ".join(each.name for each in node.find_all(exp.Literal) if each.is_string)
            origins = self._origins(node, named, outer) | _all(self._named_in(texts) if texts else ())
            scope = [(inner.name.casefold() if inner else "", [(_ANY, origins)])]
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
        schemas = [each for each in self._schemas if each.casefold() == qualifier] or self._source.search_path
        found = [
            self._table(s, each) for s in schemas for each in self._listing(s) if each.casefold() == name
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
            yield from _all(own) if alias == word and not is_column else _called(own, word)


def _all(columns: Iterable[tuple[str, frozenset[Origin]]]) -> frozenset[Origin]:
    return frozenset(each for _, origins in columns for each in origins)


def _called(columns: _Columns, name: str) -> frozenset[Origin]:
    return _all(column for column in columns if column[0] in (name, _ANY))


def _blurred(columns: Iterable[tuple[str, frozenset[Origin]]]) -> _Columns:
    return [(_ANY, _all(columns))]


def _renamed(columns: _Columns, names: Sequence[str]) -> _Columns:
    if not names:
        return columns
    if len(names) != len(columns) or _ANY in dict(columns):
        return _blurred(columns)
    return [(name.casefold(), origins) for name, (_, origins) in zip(names, columns, strict=True)]
