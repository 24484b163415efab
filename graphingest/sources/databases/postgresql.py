"""PostgreSQL: partitions folded into their table, and reads through ADBC."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import adbc_driver_manager
import pyarrow as pa

from graphingest.sources.databases.adbc import ArrowConnection
from graphingest.sources.databases.base import CONNECT_TIMEOUT_SECONDS, Database
from graphingest.sources.databases.catalog import Definition, tidy_foreign_keys
from graphingest.sources.databases.postgresql_catalog import TABLES, TYPE_NAMES, column_of, read_definitions
from graphingest.sources.opened import Reader
from graphingest.sources.schema import Column, Table, TableId
from graphingest.sources.selection import Selection
from graphingest.terms.datatypes import Kind
from graphingest.terms.quoting import sql_string

_SESSION = (
    "SET default_transaction_read_only = on",
    "SET default_transaction_isolation = 'repeatable read'",
    "SET client_encoding = 'UTF8'",
    "SET standard_conforming_strings = on",
    "SET TimeZone = 'UTC'",
    "SET DateStyle = 'ISO'",
    "SET IntervalStyle = 'iso_8601'",
    "SET bytea_output = 'hex'",
    "SET extra_float_digits = 3",
)
# Everything else is read as the server's text: drivers misread infinite dates, nested arrays, money and more.
_CASTS = {
    Kind.BOOLEAN: "bool",
    Kind.INTEGER: "int8",
    Kind.DOUBLE: "float8",
    Kind.BINARY: "bytea",
    Kind.DECIMAL: "numeric::text",
}
_INHERITANCE = """
    SELECT cn.nspname, c.relname, pn.nspname, p.relname, i.inhseqno = 1 AND c.relispartition,
           i.inhseqno = 1 AND
           (SELECT count(*) FILTER (WHERE attrelid = c.oid) = count(*) FILTER (WHERE attrelid = p.oid)
            FROM pg_attribute WHERE attrelid IN (c.oid, p.oid) AND attnum > 0 AND NOT attisdropped)
    FROM pg_inherits i
    JOIN pg_class c ON c.oid = i.inhrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
    JOIN pg_class p ON p.oid = i.inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace
    WHERE c.relkind IN ('r', 'p', 'f')
"""


class PostgreSql(Database):
    """Reflects through SQLAlchemy's driver. Reads through ADBC, on a second connection, where it can."""

    extra = "postgresql"
    extra_packages = "'psycopg[binary]' adbc-driver-postgresql"
    _adbc: ArrowConnection | None = None
    _binary = r"'\x{}'"

    def _engine_options(self) -> dict[str, Any]:
        if not self.url.get_driver_name().startswith("psycopg"):
            return {}
        timeout = self.url.query.get("connect_timeout", CONNECT_TIMEOUT_SECONDS)
        return {"connect_args": {"connect_timeout": timeout, "client_encoding": "utf8"}}

    def _prepare_session(self) -> None:
        # A new schema or a changed search path must not change which table an unqualified name means.
        path = self.rows("SELECT current_schemas(false)::text[]")[0][0]
        if self._earlier_default and self._earlier_default in self._inspector.get_schema_names():
            path = [self._earlier_default, *path]
        self._path: list[str] = path
        self._session = (*_SESSION, f"SET search_path = {', '.join(map(self.quote, path)) or 'DEFAULT'}")
        for statement in self._session:
            self.rows(statement)
        self.connection.commit()

    @property
    def default_schema(self) -> str:
        return self._path[0] if self._path else ""

    @property
    def search_path(self) -> list[str]:
        return self._path

    def list_tables(self, schema: str) -> dict[str, bool]:
        with self.faults("list the tables"):
            return dict(self.rows(TABLES, schema=schema))

    def _definitions(self, schema: str, names: Sequence[str]) -> dict[str, Definition]:
        return read_definitions(partial(self.rows, schema=schema, names=list(names)), self.relative)

    @cached_property
    def _type_names(self) -> dict[int, str]:
        return dict(self.rows(TYPE_NAMES))

    def _query_columns(self, relation: str) -> list[Column]:
        with self.connection.exec_driver_sql(f"SELECT * FROM {relation} t LIMIT 0") as result:
            described: list[tuple[str, Any]] = [
                (column[0], column[1]) for column in result.cursor.description or ()
            ]
        names = self._type_names
        return [
            column_of(name, names.get(oid, ""), names.get(oid), -1, True, None, False)
            for name, oid in described
        ]

    def settle(self, tables: list[Table], selection: Selection, notes: list[str]) -> list[Table]:
        """Give each row one class. A child that adds no column is part of its parent."""
        with self.faults("read the table hierarchy"):
            children: dict[TableId, list[tuple[TableId, bool, bool]]] = defaultdict(list)
            for schema, name, parent_schema, parent, is_partition, is_alike in self.rows(_INHERITANCE):
                children[self.relative(parent_schema), parent].append(
                    ((self.relative(schema), name), is_partition, is_alike)
                )
            selected = {table.id for table in tables}
            owners: dict[TableId, TableId] = {}
            parents = [(child, parent) for parent, found in children.items() for child, _, _ in found]
            settled = [self._gather(table, children, selected, selection, owners, notes) for table in tables]

        def owner(table: TableId) -> TableId:
            return owner(owners[table]) if table in owners else table

        def ancestors(table: TableId) -> tuple[TableId, ...]:
            return tuple(
                each for child, parent in parents if child == table for each in (parent, *ancestors(parent))
            )

        return [
            replace(
                t,
                inherits=ancestors(t.id),
                foreign_keys=tidy_foreign_keys(replace(k, parent=owner(k.parent)) for k in t.foreign_keys),
            )
            for t in settled
            if t.id not in owners
        ]

    def _gather(
        self,
        table: Table,
        children: dict[TableId, list[tuple[TableId, bool, bool]]],
        selected: set[TableId],
        selection: Selection,
        owners: dict[TableId, TableId],
        notes: list[str],
    ) -> Table:
        """Record which descendants are part of the table, and filter out the rows of those that are not."""
        apart, unchecked = set(), False
        pending = [(child, False) for child in children.get(table.id, ())]
        while pending:
            (child, is_partition, is_alike), is_apart = pending.pop()
            is_apart |= selection.excludes_table(child[0] or self.default_schema, child[1])
            is_apart |= not is_alike and child in selected
            if is_apart:
                apart.add(f"{sql_string(self.quote(child[0] or self.default_schema, child[1]))}::regclass")
            else:
                owners[child] = table.id
                unchecked |= not is_partition
            pending += [(each, is_apart) for each in children.get(child, ())]
        if apart:
            table = replace(table, row_filter=f"tableoid NOT IN ({', '.join(sorted(apart))})")
        return self._with_keys_that_hold(table, notes) if unchecked else table

    def _with_keys_that_hold(self, table: Table, notes: list[str]) -> Table:
        """Inheritance does not enforce a key across a table's children."""
        for key in table.keys:
            columns = ", ".join(map(self.quote, key))
            if self.rows(
                f"SELECT FROM {self.from_sql(table)} GROUP BY {columns} HAVING count(*) > 1 LIMIT 1"
            ):
                notes.append(
                    f"The key ({', '.join(key)}) of {table.label} repeats in child tables and is not used."
                )
                primary_key = () if key == table.primary_key else table.primary_key
                table = replace(
                    table,
                    primary_key=primary_key,
                    unique_keys=tuple(k for k in table.unique_keys if k != key),
                )
        return table

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        with ExitStack() as stack:
            stack.callback(setattr, self, "_adbc", None)
            with self.faults("begin reading"):
                self.connection.rollback()
                self._adbc = self._connect_adbc()
                if self._adbc:
                    stack.enter_context(closing(self._adbc))
                    for statement in (*self._session, "BEGIN"):
                        self._execute(statement)
                # The first query fixes the snapshot.
                self._interruption = f"SELECT pg_cancel_backend({self._backend()})"
                self._execute("SAVEPOINT reading")
            yield self._read

    def _connect_adbc(self) -> ArrowConnection | None:
        """A connection to the very server that psycopg reached, or None to read through SQLAlchemy."""
        if self.url.get_driver_name() != "psycopg":
            return None
        try:
            import adbc_driver_postgresql
            from psycopg.conninfo import make_conninfo
        except ImportError:
            return None
        driver_connection: Any = self.connection.connection.driver_connection
        info = driver_connection.info
        reached = {"host": info.host, "hostaddr": info.hostaddr, "port": info.port, "password": info.password}
        try:
            return ArrowConnection(adbc_driver_postgresql.connect(make_conninfo(info.dsn, **reached)))
        except adbc_driver_manager.Error:  # Its own build of libpq lacks some ways to log in.
            return None

    def _execute(self, statement: str) -> None:
        self._adbc.execute(statement) if self._adbc else self.rows(statement)

    def _backend(self) -> int:
        sql = "SELECT pg_backend_pid()"
        return int(
            pa.Table.from_batches(self._adbc.batches(sql))[0][0].as_py()
            if self._adbc
            else self.rows(sql)[0][0]
        )

    def _ping(self) -> None:
        self._execute("SELECT 1")

    def _fetch(self, sql: str, table: Table) -> Iterator[list[pa.Array]]:
        try:
            if self._adbc:
                yield from (batch.columns for batch in self._adbc.batches(sql))
            else:
                yield from super()._fetch(sql, table)
        except Exception:
            # A failed statement would fail all later ones in the transaction. If this fails too, so do they.
            with suppress(Exception):
                self._execute("ROLLBACK TO reading")
            raise

    def _output(self, expression: str, column: Column) -> str:
        if column.loose and column.type.kind is Kind.STRING:
            # A cast to text would strip the padding of CHAR(n).
            return f"CASE WHEN num_nulls({expression}) = 0 THEN concat({expression}) END"
        return f"{expression}::{_CASTS.get(column.type.kind, 'text')}"
