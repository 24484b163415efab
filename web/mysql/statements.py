"""Answers MySQL's statements. Each becomes a SELECT in DuckDB's dialect, which has any query's limits.

mysql-mimic would answer some of them itself, by Python that it generates and runs in the server's process.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from mysql_mimic.constants import INFO_SCHEMA
from sqlglot import exp

from graphingest.api import NotFoundError, QueryError, SqlResult, Table
from graphingest.api.served import ServedWorkspace
from graphingest.web.mysql import catalog
from graphingest.web.mysql.catalog import Row
from graphingest.web.mysql.dialect import translated

_SYSTEM = "information_schema"
_VIEWS: dict[str, dict[str, str]] = INFO_SCHEMA[_SYSTEM]
_SCHEMA_COLUMNS = ("table_schema", "constraint_schema")
_COLUMNS = {
    "Field": "column_name",
    "Type": "column_type",
    "Collation": "collation_name",
    "Null": "is_nullable",
    "Key": "column_key",
    "Default": "column_default",
    "Extra": "extra",
    "Privileges": "privileges",
    "Comment": "column_comment",
}
_ONLY_IN_FULL = ("Collation", "Privileges", "Comment")
_INDEX = ("Non_unique", "Key_name", "Seq_in_index", "Column_name", "Collation", "Cardinality", "Sub_part")
_WITHOUT_ROWS = {
    "WARNINGS": ("Level", "Code", "Message"),
    "ERRORS": ("Level", "Code", "Message"),
    "STATUS": ("Variable_name", "Value"),
}


class NoTableError(NotFoundError):
    """Clients tell this from other errors by its number."""


class Statements:
    """One statement of one caller. `database` is the edition or graphmart that it has turned out to read."""

    def __init__(self, workspace: ServedWorkspace, database: str | None) -> None:
        self._workspace = workspace
        self._current = database
        self.database: str | None = None

    def select(self, query: exp.Query) -> SqlResult:
        """A query on the tables of one database, and on `information_schema`."""
        for select in query.find_all(exp.Select):
            if select is query or isinstance(select.parent, exp.SetOperation):
                select.set("expressions", [*map(_named, select.expressions)])
        for column in query.find_all(exp.Column):
            column.set("db", None)
        for collation in [*query.find_all(exp.Collate)]:
            collation.replace(collation.this)
        defined, views, databases = {each.alias.lower() for each in query.find_all(exp.CTE)}, set(), set()
        for table in query.find_all(exp.Table):
            if not table.db and table.name.lower() in {"dual", *defined}:
                if table.name.lower() not in defined and isinstance(table.parent, exp.From):
                    table.parent.pop()
            elif (database := table.db or self._require_current()).lower() == _SYSTEM:
                views.add(view := table.name.lower())
                table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
                table.set("this", exp.to_identifier(f"{_SYSTEM}:{view}"))
            else:
                databases.add(database)
            table.set("db", None)
        if len(databases) > 1:
            raise QueryError("A query reads the tables of one database.", "Blend them in a graphmart.")
        # A name that WITH defines can also be a table's.
        is_current = defined and self._current and self._current.lower() != _SYSTEM
        self.database = databases.pop() if databases else self._current if is_current else None
        around = "{}"
        if views:
            chosen = _chosen_database(query)
            definitions = (f'"{_SYSTEM}:{each}" AS ({self._view(each, chosen)})' for each in sorted(views))
            around = f"WITH {', '.join(definitions)} FROM ({{}})"
        return self._workspace.generated_sql(partial(translated, around, query), self.database)

    def show(self, show: exp.Show, variables: Iterable[tuple[str, object]]) -> SqlResult:
        """SHOW, of the kinds that clients need."""
        names, rows = self._shown(show, variables)
        types = {
            name: "INT" if rows and isinstance(rows[0][n], int) else "TEXT" for n, name in enumerate(names)
        }
        sql = f"FROM ({_constant_table(types, [dict(zip(names, row, strict=True)) for row in rows])})"
        like, where = show.args.get("like"), show.args.get("where")
        sql += " WHERE #1 ILIKE {} ESCAPE '\\'" if like else " WHERE {}"
        test = exp.paren(like or (where.this if where else exp.true()))
        return self._workspace.generated_sql(partial(translated, sql, test), None)

    def _shown(
        self, show: exp.Show, variables: Iterable[tuple[str, object]]
    ) -> tuple[Sequence[str], Sequence[Sequence[str | int | None]]]:
        kind, is_full = show.name.upper(), bool(show.args.get("full"))
        if kind in _WITHOUT_ROWS:
            return _WITHOUT_ROWS[kind], []
        if kind == "VARIABLES":
            return ("Variable_name", "Value"), [(n, None if v is None else str(v)) for n, v in variables]
        if kind in ("DATABASES", "SCHEMAS"):
            return ["Database"], [[each] for each in self._databases()]
        if kind not in ("TABLES", "COLUMNS", "INDEX", "CREATE TABLE"):
            raise QueryError(f"SHOW {kind} is not available.")
        database = self.database = show.text("db") or self._require_current()
        tables = self._workspace.tables(database).list()
        if kind == "TABLES":
            width = 2 if is_full else 1
            return [f"Tables_in_{database}", "Table_type"][:width], [
                [t.name, "BASE TABLE"][:width] for t in tables
            ]
        name = show.text("target")
        if not (table := next((each for each in tables if each.name.lower() == name.lower()), None)):
            raise NoTableError(f'There is no table "{name}".', name=name, known=(t.name for t in tables))
        if kind == "CREATE TABLE":
            return ("Table", "Create Table"), [(table.name, catalog.create_table(table))]
        if kind == "INDEX":
            return ("Table", *_INDEX), [(table.name, 0, "PRIMARY", 1, c, "A", None, None) for c in table.key]
        names = [each for each in _COLUMNS if is_full or each not in _ONLY_IN_FULL]
        rows = catalog.view_rows("columns", {database: [table]})
        return names, [[row.get(_COLUMNS[each]) for each in names] for row in rows]

    def use(self, database: str | None) -> None:
        """Raise unless the caller can read the database."""
        if database and database.lower() != _SYSTEM:
            self.database = database
            self._workspace.sql("SELECT 1", dataset=database)

    def _require_current(self) -> str:
        if not self._current:
            raise QueryError("No database is selected.", "Choose a dataset or a graphmart with USE.")
        return self._current

    def _databases(self) -> list[str]:
        return sorted(each.name for each in self._workspace.explorer.listings(unpublished=False))

    def _view(self, view: str, chosen: str | None) -> str:
        if view not in _VIEWS:
            raise NoTableError(f'There is no table "{_SYSTEM}.{view}".', name=view, known=_VIEWS)
        if view == "schemata":
            return _constant_table(_VIEWS[view], catalog.schema_rows(self._databases()))
        tables: dict[str, Sequence[Table]] = {}
        for name in ([chosen] if chosen else self._databases()) if view in catalog.FILLED else ():
            with suppress(NotFoundError):  # The query may ask about any name.
                tables[name] = self._workspace.tables(name).list()
        return _constant_table(_VIEWS[view], [*catalog.view_rows(view, tables)])


def _named(output: exp.Expression) -> exp.Expression:
    """MySQL names a column by its expression."""
    if isinstance(output, exp.Alias | exp.Column | exp.Star):
        return output
    return exp.Alias(this=output, alias=exp.to_identifier(output.sql("mysql", comments=False), quoted=True))


def _chosen_database(query: exp.Query) -> str | None:
    """The one database that a query on a single view asks about. Describing all can take long."""
    where = query.args.get("where")
    if not where or len([*query.find_all(exp.Table)]) > 1:
        return None
    for test in where.this.flatten() if isinstance(where.this, exp.And) else [where.this]:
        is_equality = isinstance(test, exp.EQ) and isinstance(test.this, exp.Column)
        if is_equality and test.expression.is_string and test.this.name.lower() in _SCHEMA_COLUMNS:
            return str(test.expression.name)
    return None


def _constant_table(types: Mapping[str, str], rows: Sequence[Row]) -> str:
    def column(name: str, type: str) -> str:
        values = [row.get(name) for row in rows]
        listed = ", ".join(exp.convert(each).sql("duckdb") for each in values)
        own = "BIGINT" if type == "INT" else "VARCHAR"
        # The first column gives the number of rows, and a shorter list is filled up with NULL.
        items = listed if name == next(iter(types)) or any(each is not None for each in values) else ""
        return f"unnest([{items}]::{own}[]) AS {exp.to_identifier(name, quoted=True).sql('duckdb')}"

    return f"SELECT {', '.join(column(*each) for each in types.items())}"
