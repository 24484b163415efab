"""The generic database: reflection and streaming reads through any SQLAlchemy dialect."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, Self

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.engine.reflection import ObjectKind

from graphingest.errors import GraphingestError, SourceError
from graphingest.sources.databases.python_values import (
    fetch_arrays,
    to_array,
    type_of_sqlalchemy,
    type_of_values,
)
from graphingest.sources.location import Location
from graphingest.sources.schema import ROW_MARKER, Column, ForeignKey, Table
from graphingest.sources.selection import Selection
from graphingest.storage.fitting import Values
from graphingest.storage.writing import Batch
from graphingest.terms.datatypes import Kind
from graphingest.terms.quoting import sql_identifier

Reader = Callable[[Table], Generator[Batch, None, None]]
CONNECT_TIMEOUT_SECONDS = 15
_SAMPLE_ROWS = 1000
_CONNECT_HINTS = [
    (
        ("password", "access denied", "authentication", "login failed", "role "),
        "Check the user name and password.",
    ),
    (("does not exist", "unknown database"), "Check the database's name."),
]


class Database:
    """A read-only connection to a source. Subclasses replace what their database does differently."""

    extra: str | None = None
    extra_packages = ""
    comments_on_views = True
    system_schemas: frozenset[str] = frozenset(
        {"information_schema", "INFORMATION_SCHEMA", "pg_catalog", "sys"}
    )
    schemas_belong_together = True
    ignores_case = False

    def __init__(self, location: Location) -> None:
        self.location = location
        self.url = location.url()
        self._engine = self._create_engine()
        try:
            self.connection = self._engine.connect().execution_options(no_parameters=True)
            self._prepare_session()
        except (sa.exc.SQLAlchemyError, OSError, TypeError, ValueError) as error:
            raise self._connect_error(self._message(error)) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(sa.exc.SQLAlchemyError):  # The server may be gone, and nothing was written.
            self.connection.close()
        self._engine.dispose()

    # Connecting

    def _engine_options(self) -> dict[str, Any]:
        return {}

    def _create_engine(self) -> sa.Engine:
        try:
            return sa.create_engine(self.url, poolclass=sa.NullPool, **self._engine_options())
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            module = getattr(error, "name", None)
            if self.extra and module in ("psycopg", "pymysql"):
                hint = f"Install the extra graphingest[{self.extra}], or `pip install {self.extra_packages}`."
            elif module:
                hint = f"Install the package that provides the Python module {module}."
            else:
                hint = "Check the start of the URL, or install the SQLAlchemy dialect for this database."
            raise SourceError(f"No driver is installed for {self.url.drivername}.", hint) from None
        except (sa.exc.ArgumentError, ValueError) as error:
            raise SourceError(f"The URL is not valid: {self._message(error)}", "Check its options.") from None

    def _prepare_session(self) -> None:
        """Ask for the weakest isolation under which rows that were read stay as they are."""
        with suppress(NotImplementedError):
            driver_connection: Any = self.connection.connection.dbapi_connection
            levels = self._engine.dialect.get_isolation_level_values(driver_connection)
            if level := next((each for each in ("REPEATABLE READ", "SERIALIZABLE") if each in levels), None):
                self.connection.execution_options(isolation_level=level)

    def _connect_error(self, message: str) -> SourceError:
        hints = (
            hint for phrases, hint in _CONNECT_HINTS if any(phrase in message.lower() for phrase in phrases)
        )
        return SourceError(
            f"Cannot connect to {self.location.text}: {message}",
            next(hints, "Check the host and port, and that the server is running."),
        )

    def _message(self, error: BaseException) -> str:
        cause = getattr(error, "orig", None) or error
        detail = cause.args[-1] if cause.args and isinstance(cause.args[-1], str) else str(cause)
        return self.location.scrub(" ".join(detail.strip().partition("\n")[0].split()))

    @contextmanager
    def faults(self, doing: str) -> Iterator[None]:
        """Raise whatever a driver raises as a SourceError, with no secret in its message or its chain."""
        try:
            yield
        except GraphingestError:
            raise
        except Exception as error:  # noqa: BLE001  Drivers share no base class.
            raise SourceError(f"Cannot {doing}: {self._message(error)}") from None

    def rows(self, sql: str) -> Sequence[Any]:
        """The whole result of a statement in the database's own SQL."""
        result = self.connection.exec_driver_sql(sql)
        return result.all() if result.returns_rows else []

    # Reflecting

    @cached_property
    def _inspector(self) -> sa.Inspector:
        return sa.inspect(self.connection)

    @property
    def default_schema(self) -> str:
        """The schema of unqualified names, or "" if there is none."""
        return self._inspector.default_schema_name or ""

    def schema_names(self) -> list[str]:
        """The schemas that can be selected."""
        with self.faults("list the schemas"):
            names = set(self._inspector.get_schema_names()) - self.system_schemas
            return sorted(names | ({self.default_schema} - {""}) or {""})

    def relative(self, schema: str | None) -> str | None:
        """A schema's name as tables record it: None for the default one, so that a source can move."""
        return None if schema == self.default_schema else schema

    def list_tables(self, schema: str) -> dict[str, bool]:
        """Each table's name, and whether it is taken only on request, as views are."""
        with self.faults("list the tables"):
            tables = dict.fromkeys(self._inspector.get_table_names(self.relative(schema)), False)
            return tables | dict.fromkeys(self._view_names(schema), True)

    def _view_names(self, schema: str) -> list[str]:
        names = []
        for method in (self._inspector.get_view_names, self._inspector.get_materialized_view_names):
            with suppress(NotImplementedError):
                names += method(self.relative(schema))
        return names

    def describe(self, schema: str, names: Sequence[str]) -> list[Table]:
        """The named tables of a schema, in the order given."""
        if not names:
            return []
        with self.faults("read the definitions of the tables"):
            columns, views = self._columns(schema, names), set(self._view_names(schema))
            primary, unique, indexes, foreign, comments = (
                self._inspect(topic, schema, names)
                for topic in (
                    "pk_constraint",
                    "unique_constraints",
                    "indexes",
                    "foreign_keys",
                    "table_comment",
                )
            )
            tables = []
            for name in names:
                primary_key = tuple(primary.get(name, {}).get("constrained_columns") or ())
                keys = [*unique.get(name, ()), *filter(_is_whole_unique_index, indexes.get(name, ()))]
                table = Table(
                    self.relative(schema),
                    name,
                    tuple(columns.get(name, ())),
                    primary_key,
                    tidy_keys((tuple(key["column_names"]) for key in keys), primary_key),
                    tidy_foreign_keys(map(self._foreign_key, foreign.get(name, ()))),
                    comments.get(name, {}).get("text")
                    if name not in views or self.comments_on_views
                    else None,
                    is_view=name in views,
                )
                tables.append(table)
            return tables

    def _inspect(self, topic: str, schema: str, names: Sequence[str]) -> dict[str, Any]:
        method = getattr(self._inspector, f"get_multi_{topic}")
        try:
            # SQLAlchemy warns of each type that it does not know. Those are read as text.
            with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
                found = method(self.relative(schema), filter_names=names, kind=ObjectKind.ANY)
        except NotImplementedError:
            return {}
        return {name: value for (_, name), value in found.items()}

    def _foreign_key(self, key: Mapping[str, Any]) -> ForeignKey:
        parent = (self.relative(key["referred_schema"]), key["referred_table"])
        return ForeignKey(tuple(key["constrained_columns"]), parent, tuple(key["referred_columns"]))

    def _columns(self, schema: str, names: Sequence[str]) -> dict[str, list[Column]]:
        def column(found: Mapping[str, Any]) -> Column:
            value_type = type_of_sqlalchemy(found["type"])
            is_text = value_type.kind is Kind.STRING
            length = getattr(found["type"], "length", None) if is_text else None
            declared = repr(found["type"]).removesuffix("()")
            return Column(
                found["name"], declared, value_type, found["nullable"], length, found.get("comment"), is_text
            )

        return {
            name: list(map(column, found)) for name, found in self._inspect("columns", schema, names).items()
        }

    def settle(self, tables: list[Table], selection: Selection, notes: list[str]) -> list[Table]:
        """The selected tables, corrected for what only their rows or each other can tell."""
        return tables

    def describe_query(self, name: str, query: str) -> Table:
        """The result of a SELECT statement as a table. Its columns may repeat a name."""
        with self.faults("run the query"):
            self.connection.rollback()  # An earlier query that failed may have spoilt the transaction.
            return Table(None, name, tuple(self._query_columns(subquery(query))), query=query)

    def _query_columns(self, relation: str) -> list[Column]:
        with self._stream(f"SELECT * FROM {relation} t") as result:
            names, sample = list(result.keys()), result.fetchmany(_SAMPLE_ROWS)
        return [
            Column(name, "", type_of_values([row[index] for row in sample]))
            for index, name in enumerate(names)
        ]

    # Reading

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        """A reader whose tables all show one state of the database."""
        with self.faults("begin reading"):
            self.connection.rollback()
            self._begin()
        yield self._read

    def _begin(self) -> None:
        """Start the transaction, if the driver does not do so by itself."""

    def _stream(self, sql: str) -> sa.CursorResult[Any]:
        return self.connection.exec_driver_sql(sql, execution_options={"stream_results": True})

    def _read(self, table: Table) -> Generator[Batch, None, None]:
        outputs = [self._output(self.column_sql(column), column) for column in table.columns]
        with self.faults(f"read {table.label}"):
            for arrays in self._fetch(f"SELECT {', '.join(outputs)} FROM {self.from_sql(table)}", table):
                yield [Values(array) for array in arrays]

    def _fetch(self, sql: str, table: Table) -> Iterator[list[pa.Array]]:
        with self._stream(sql) as result:
            yield from fetch_arrays(
                result.fetchmany, lambda at, values: to_array(values, table.columns[at].type.kind)
            )

    def _output(self, expression: str, column: Column) -> str:
        """The expression under which the driver gives the column's values exactly."""
        return expression

    def quote(self, *names: str | None) -> str:
        """A qualified, delimited name in the database's own SQL."""
        dialect = self._engine.dialect
        marks = dialect.identifier_preparer.initial_quote, dialect.identifier_preparer.final_quote
        spell = dialect.denormalize_name if dialect.requires_name_normalize else str
        return ".".join(sql_identifier(spell(name), *marks) for name in names if name)

    def from_sql(self, table: Table) -> str:
        """What follows FROM to read the table's rows under the alias `t`."""
        relation = subquery(table.query) if table.query else self.quote(*table.id)
        return f"{relation} t WHERE {table.row_filter}" if table.row_filter else f"{relation} t"

    def column_sql(self, column: Column) -> str:
        """The column of the table `t`. It is qualified because SQLite reads an unknown "name" as a string."""
        if column.name == ROW_MARKER.name:
            return "1"
        if column.lookup is None:
            return f"t.{self.quote(column.name)}"
        key, position = column.lookup.foreign_key, column.lookup.position
        pairs = zip(key.parent_columns, key.columns, strict=True)
        condition = " AND ".join(f"p.{self.quote(parent)} = t.{self.quote(child)}" for parent, child in pairs)
        parent = f"SELECT p.{self.quote(key.parent_columns[position])} FROM {self.quote(*key.parent)} p"
        return f"COALESCE(({parent} WHERE {condition}), t.{self.quote(key.columns[position])})"


def subquery(query: str) -> str:
    """A user's SELECT statement in parentheses. The line break ends a comment on its last line."""
    return f"({query.strip().rstrip('; ')}\n)"


def tidy_keys(keys: Iterable[tuple[str, ...]], primary_key: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    """Unique keys without repeats, shortest first, in an order that does not depend on their creation."""
    return tuple(
        sorted({key for key in keys if set(key) != set(primary_key)}, key=lambda key: (len(key), key))
    )


def tidy_foreign_keys(keys: Iterable[ForeignKey]) -> tuple[ForeignKey, ...]:
    """Foreign keys without repeats, in an order that does not depend on their creation."""
    return tuple(
        sorted(
            set(keys), key=lambda key: (key.columns, key.parent[0] or "", key.parent[1], key.parent_columns)
        )
    )


def _is_whole_unique_index(index: Mapping[str, Any]) -> bool:
    partial = any(option.endswith("_where") for option in index.get("dialect_options", {}))
    return bool(index["unique"]) and None not in index["column_names"] and not partial
