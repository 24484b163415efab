"""What the readers of all databases share: connecting, reflecting and streaming through SQLAlchemy."""

import re
import threading
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from graphingest.errors import GraphingestError, SourceError
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.quotes import sql_identifier
from graphingest.sources.databases.catalog import Definition, inspect_definitions, inspect_views
from graphingest.sources.databases.python_values import (
    fetch_arrays,
    to_array,
    type_of_values,
)
from graphingest.sources.databases.ranges import Range, key_ranges
from graphingest.sources.location import Location
from graphingest.sources.opened import OpenSource, Reader, subquery
from graphingest.sources.schema import ROW_MARKER, Column, Table
from graphingest.sources.shares import Conditions, Share, WholeTableShare
from graphingest.storage import executors
from graphingest.storage.cursors import CursorValue
from graphingest.storage.executors import Executor
from graphingest.storage.rowset_writer import Batch
from graphingest.storage.typed_values import Values

CONNECT_TIMEOUT_SECONDS = 15
_SAMPLE_ROWS = 1000
_MOST_KEY_RANGES = 200
_CONNECT_HINTS = [
    (
        ("password", "access denied", "authentication", "login failed", "role "),
        "Check the user name and password.",
    ),
    (("does not exist", "unknown database"), "Check the database's name."),
]


class Database(OpenSource):
    """A read-only connection to a source. Subclasses replace what their database does differently."""

    extra: str | None = None
    extra_packages = ""
    system_schemas: frozenset[str] = frozenset(
        {"information_schema", "INFORMATION_SCHEMA", "pg_catalog", "sys"}
    )
    referring = ""
    _interruption = ""
    _binary = "X'{}'"

    def __init__(self, location: Location, default_schema: str | None = None) -> None:
        """`default_schema` is the one that an earlier connection had, for a server that can change it."""
        self.location = location
        self._earlier_default = default_schema
        self.url = location.url()
        self._turn = threading.RLock()  # On a cluster, several tables are under way at once.
        self._engine = self._create_engine()
        self._connect()

    def _connect(self) -> None:
        try:
            self.connection = self._engine.connect().execution_options(no_parameters=True)
            self._prepare_session()
        except Exception as error:  # noqa: BLE001  Drivers share no base class.
            raise self._connect_error(self._message(error)) from None

    def __exit__(self, *_: object) -> None:
        with suppress(sa.exc.SQLAlchemyError):  # The server may be gone, and nothing was written.
            self.connection.close()
        self._engine.dispose()

    # Connecting

    def reconnect(self) -> None:
        """Give up the connection and make a new one."""
        self.__exit__()
        self.__dict__.pop("_inspector", None)
        self._connect()

    def is_connected(self) -> bool:
        """Whether the connection that reads rows still answers."""
        try:
            with self._turn, self.faults("reach the source"):
                self._ping()
        except SourceError:
            return False
        return True

    def _ping(self) -> None:
        self.connection.execute(sa.select(1)).all()

    def interrupt(self) -> None:
        """From another thread, ask the server to end the query that reads rows, if it has a way to."""
        if self._interruption:
            with suppress(sa.exc.SQLAlchemyError, OSError), self._engine.connect() as other:
                other.exec_driver_sql(self._interruption)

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
        except AttributeError as error:  # Dialects use SQLAlchemy's private parts, which its releases move.
            raise SourceError(
                f"The dialect for {self.url.drivername} cannot be loaded: {self._message(error)}",
                f"Install a version of it that works with SQLAlchemy {sa.__version__}.",
            ) from None
        except (sa.exc.ArgumentError, ValueError) as error:
            raise SourceError(f"The URL is not valid: {self._message(error)}", "Check its options.") from None

    def _prepare_session(self) -> None:
        """Set up a new connection."""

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
        return (
            self.location.scrub(" ".join(detail.strip().partition("\n")[0].split())) or type(cause).__name__
        )

    @contextmanager
    def faults(self, doing: str) -> Iterator[None]:
        """Raise whatever a driver raises as a SourceError, with no secret in its message or its chain."""
        try:
            yield
        except GraphingestError:
            raise
        except Exception as error:  # noqa: BLE001  Drivers share no base class.
            raise SourceError(f"Cannot {doing}: {self._message(error)}") from None

    def rows(self, sql: str, **parameters: object) -> Sequence[Any]:
        """The whole result of a statement in the database's own SQL, with any parameters as `:name`."""
        if parameters:
            return self.connection.execute(
                sa.text(sql), parameters, execution_options={"no_parameters": False}
            ).all()
        result = self.connection.exec_driver_sql(sql)
        return result.all() if result.returns_rows else []

    # Reflecting

    @cached_property
    def _inspector(self) -> sa.Inspector:
        return sa.inspect(self.connection)

    @property
    def dialect(self) -> str:
        return self.location.url().get_backend_name()

    @property
    def default_schema(self) -> str:
        """The schema of unqualified names, or "" if there is none."""
        return self._inspector.default_schema_name or ""

    def schema_names(self) -> list[str]:
        """The schemas that can be selected."""
        with self.faults("list the schemas"):
            names = set[str]()
            with suppress(NotImplementedError):  # Some databases have none.
                names = set(self._inspector.get_schema_names()) - self.system_schemas
            return sorted(names | ({self.default_schema} - {""}) or {""})

    def list_tables(self, schema: str) -> dict[str, bool]:
        """Each table's name, and whether it is taken only on request, as views are."""
        with self.faults("list the tables"):
            tables = dict.fromkeys(self._inspector.get_table_names(self.relative(schema)), False)
            return tables | dict.fromkeys(inspect_views(self._inspector, self.relative(schema)), True)

    def describe(self, schema: str, names: Sequence[str]) -> list[Table]:
        """The named tables of a schema, in the order given."""
        with self.faults("read the definitions of the tables"):
            definitions = self._definitions(schema, names) if names else {}
        return [definitions[name].table(self.relative(schema), name) for name in names]

    def _definitions(self, schema: str, names: Sequence[str]) -> Mapping[str, Definition]:
        return inspect_definitions(self._inspector, self.relative(schema), names)

    def describe_query(self, name: str, query: str) -> Table:
        """The result of a SELECT statement as a table. Its columns may repeat a name."""
        with self.faults("run the query"):
            try:
                return Table(None, name, tuple(self._query_columns(subquery(query))), query=query)
            finally:
                self.connection.rollback()  # A query that fails spoils the transaction.

    def recover(self) -> None:
        self.connection.rollback()

    def _query_columns(self, relation: str) -> list[Column]:
        with self._stream(f"SELECT * FROM {relation} t") as result:
            names, sample = list(result.keys()), result.fetchmany(_SAMPLE_ROWS)
        return [
            Column(name, "", type_of_values([row[index] for row in sample]), loose=True)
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

    def joined(self, exported: str | None, table: Table) -> AbstractContextManager[Reader]:
        """A reader for one table in the snapshot that another connection has exported, if it has."""
        return self.snapshot()

    @property
    def is_divisible(self) -> bool:
        return not self.one_snapshot

    def shares(
        self, read: Reader, table: Table, conditions: Conditions = None, files: Collection[str] | None = None
    ) -> Sequence[Share]:
        with self._turn:
            ranges: list[str] = []
            if conditions is None and not (table.query or table.is_view) and self.is_divisible:
                with suppress(SourceError):  # Reading it whole will tell, if it is more than this query.
                    ranges = self._ranges(table)
            if not ranges and not self.executor.is_remote:
                return [WholeTableShare(read, conditions)]
            exported, connect = self._export(table), self.opener()
        return [Range(connect, exported, [each]) for each in ranges] or [Range(connect, exported, conditions)]

    def _export(self, table: Table) -> str | None:
        """The name under which other connections can read a table in the open snapshot."""
        return None

    def _ranges(self, table: Table) -> list[str]:
        """Conditions that divide a large table into ranges of a key, each with about as many rows."""
        kinds = Kind.INTEGER, Kind.DECIMAL, Kind.STRING
        keys = ([table.by_name.get(name) for name in key] for key in table.keys)
        usable = (key for key in keys if all(each and each.type.kind in kinds for each in key))
        if not (key := [replace(each, lookup=None) for each in next(usable, ()) if each]):
            return []
        names, step = list(map(self.column_sql, key)), executors.UNIT_ROWS
        listed = ", ".join(names)
        numbered = f"SELECT {listed}, row_number() OVER (ORDER BY {listed}) - 1 AS graphingest_row"
        query = (
            f"SELECT {listed} FROM ({numbered} FROM {self.from_sql(table)}) t WHERE graphingest_row > 0 "
            f"AND graphingest_row = floor(graphingest_row / {step}) * {step} ORDER BY graphingest_row"
        )
        bounds = [
            [self._literal(text, column) or "" for text, column in zip(row, key, strict=True)]
            for batch in self._read(Table(None, table.name, tuple(key), query=query))
            for row in zip(*(each.values.cast(pa.string()).to_pylist() for each in batch), strict=True)
        ]
        bounds = [each for each in bounds[:: len(bounds) // _MOST_KEY_RANGES + 1] if all(each)]
        return key_ranges(names, bounds) if bounds else []

    def opener(self) -> Callable[[], "Database"]:
        return partial(type(self), self.location.portable(), self._earlier_default)

    def require_access(self, executor: Executor) -> None:
        check = partial(_require_identity, self.opener(), self.identity)
        executor.require(check, f"the source {self.location.text}")

    @property
    def identity(self) -> str:
        """Who this connection is logged in as, where the URL alone does not decide that."""
        return ""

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
        return ".".join(sql_identifier(spell(name), *marks) for name in names if name is not None)

    def from_sql(self, table: Table) -> str:
        """What follows FROM to read the table's rows under the alias `t`."""
        relation = self.relation_sql(table)
        return f"{relation} t WHERE {table.row_filter}" if table.row_filter else f"{relation} t"

    def head(self, table: Table, rows: int) -> Table:
        """The first rows as a query, since some drivers fetch the rest of a result in order to close it."""
        # Each dialect spells a limit in its own way.
        limited = sa.select(sa.text("{columns}")).select_from(sa.text("{relation}")).limit(rows)
        form = str(limited.compile(dialect=self._engine.dialect, compile_kwargs={"literal_binds": True}))
        query = form.format(
            columns=", ".join(map(self.column_sql, table.columns)), relation=self.from_sql(table)
        )
        return replace(table, query=query, row_filter=None)

    def since_sql(self, column: Column, position: CursorValue) -> str:
        """A condition for the rows from a cursor value on, and those with no valid one. It may match more."""
        name = self.column_sql(column)
        if isinstance(position, Decimal):
            return f"{name} >= {position:f} OR {name} IS NULL"
        start = position.date() if column.type.kind is Kind.DATE else position.replace(microsecond=0)
        return f"{name} >= '{start}' OR {name} IS NULL OR {name} < '0001-01-02'"

    def keys_sql(self, columns: Sequence[Column], keys: Sequence[Sequence[str]]) -> str | None:
        """A condition for the rows with these keys, or None if a value cannot be written safely."""
        rows = [[self._literal(*pair) for pair in zip(key, columns, strict=True)] for key in keys]
        if any(None in row for row in rows):
            return None
        names = list(map(self.column_sql, columns))
        if len(names) == 1:
            return f"{names[0]} IN ({', '.join(str(row[0]) for row in rows)})"
        return " OR ".join(
            " AND ".join(f"{n} = {value}" for n, value in zip(names, row, strict=True)) for row in rows
        )

    def _literal(self, text: str | None, column: Column) -> str | None:
        if text is None:
            return None
        kind = column.type.kind
        if kind in (Kind.INTEGER, Kind.DECIMAL) and re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text):
            return text
        if kind is Kind.BINARY and re.fullmatch("[0-9A-F]*", text):
            return self._binary.format(text)
        text = text.replace("T", " ").removesuffix("Z") if kind is Kind.DATETIME else text
        # Whether a backslash escapes depends on the server's settings.
        return None if re.search(r"[\\\0]", text) else sql_identifier(text, "'", "'")

    def column_sql(self, column: Column) -> str:
        """The column of the table `t`. It is qualified because SQLite reads an unknown "name" as a string."""
        if column.name == ROW_MARKER.name:
            return "1"
        if column.lookup is None:
            return f"t.{self.quote(column.name)}"
        key, position = column.lookup.foreign_key, column.lookup.position
        pairs = zip(key.parent_columns, key.columns, strict=True)
        condition = " AND ".join(
            f"p.{self.quote(parent)} = {self.referring}t.{self.quote(child)}" for parent, child in pairs
        )
        relation = self.relation_sql(Table(*key.parent, ()))
        parent = f"SELECT p.{self.quote(key.parent_columns[position])} FROM {relation} p"
        return f"COALESCE(({parent} WHERE {condition}), t.{self.quote(key.columns[position])})"


def _require_identity(connect: Callable[[], Database], wanted: str) -> None:
    with connect() as database:
        if database.identity != wanted:
            raise SourceError(
                f"It connects as {database.identity}, and this command as {wanted}.",
                "Give these in the source's URL, since each machine has its own variables and files.",
            )
