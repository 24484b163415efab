"""PostgreSQL: types from its catalog, partitions folded into their table, and reads through ADBC."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from graphingest.sources.databases.base import CONNECT_TIMEOUT_SECONDS, Database, Reader, tidy_foreign_keys
from graphingest.sources.schema import Column, Table, TableId
from graphingest.sources.selection import Selection
from graphingest.terms.datatypes import SINGLE_PRECISION, Kind, ValueType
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
_TYPES = {
    "bool": ValueType(Kind.BOOLEAN),
    "int2": ValueType(Kind.INTEGER),
    "int4": ValueType(Kind.INTEGER),
    "int8": ValueType(Kind.INTEGER),
    "float4": ValueType(Kind.DOUBLE, SINGLE_PRECISION),
    "float8": ValueType(Kind.DOUBLE),
    "numeric": ValueType(Kind.DECIMAL),
    "money": ValueType(Kind.DECIMAL),
    "date": ValueType(Kind.DATE),
    "time": ValueType(Kind.TIME),
    "timetz": ValueType(Kind.TIME),
    "timestamp": ValueType(Kind.DATETIME),
    "timestamptz": ValueType(Kind.DATETIME, zoned=True),
    "bytea": ValueType(Kind.BINARY),
}
# Everything else is read as the server's text: drivers misread infinite dates, nested arrays, money and more.
_CASTS = {
    Kind.BOOLEAN: "bool",
    Kind.INTEGER: "int8",
    Kind.DOUBLE: "float8",
    Kind.BINARY: "bytea",
    Kind.DECIMAL: "numeric::text",
}
_HEADER_BYTES = 4  # A type modifier is offset by VARHDRSZ.
_BASE_TYPES = """
    WITH RECURSIVE base (oid, name, kind, parent, modifier) AS (
        SELECT oid, typname, typtype, typbasetype, typtypmod FROM pg_type WHERE typtype <> 'c'
        UNION ALL
        SELECT b.oid, t.typname, t.typtype, t.typbasetype, greatest(b.modifier, t.typtypmod)
        FROM base b JOIN pg_type t ON t.oid = b.parent)
"""
_COLUMNS = f"""{_BASE_TYPES}
    SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod), b.name,
           greatest(a.atttypmod, b.modifier), NOT a.attnotnull,
           col_description(c.oid, a.attnum), NOT coalesce(l.collisdeterministic, true)
    FROM pg_attribute a
    JOIN pg_class c ON c.oid = a.attrelid
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN base b ON b.oid = a.atttypid AND b.kind <> 'd'
    LEFT JOIN pg_collation l ON l.oid = a.attcollation
    WHERE n.nspname = :schema AND c.relname = ANY(:names) AND a.attnum > 0 AND NOT a.attisdropped
    ORDER BY c.relname, a.attnum
"""
_TABLES = """
    SELECT c.relname, c.relkind NOT IN ('r', 'p') OR EXISTS (
        SELECT FROM pg_depend d
        WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = :schema AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
"""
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
    _adbc: Any = None

    def _engine_options(self) -> dict[str, Any]:
        if self.url.get_driver_name().startswith("psycopg") and "connect_timeout" not in self.url.query:
            return {"connect_args": {"connect_timeout": CONNECT_TIMEOUT_SECONDS}}
        return {}

    def _prepare_session(self) -> None:
        for statement in _SESSION:
            self.rows(statement)
        self.connection.commit()

    def _catalog(self, sql: str, **parameters: object) -> Sequence[Any]:
        return self.connection.execute(
            sa.text(sql), parameters, execution_options={"no_parameters": False}
        ).all()

    def list_tables(self, schema: str) -> dict[str, bool]:
        with self.faults("list the tables"):
            return dict(self._catalog(_TABLES, schema=schema))

    def _columns(self, schema: str, names: Sequence[str]) -> dict[str, list[Column]]:
        columns = defaultdict(list)
        for table, *column in self._catalog(_COLUMNS, schema=schema, names=list(names)):
            columns[table].append(_column(*column))
        return columns

    @cached_property
    def _type_names(self) -> dict[int, str]:
        return dict(self.rows(f"{_BASE_TYPES} SELECT oid::int8, name FROM base WHERE kind <> 'd'"))

    def _query_columns(self, relation: str) -> list[Column]:
        with self.connection.exec_driver_sql(f"SELECT * FROM {relation} t LIMIT 0") as result:
            described: list[tuple[str, Any]] = [
                (column[0], column[1]) for column in result.cursor.description or ()
            ]
        names = self._type_names
        return [
            _column(name, names.get(oid, ""), names.get(oid), -1, True, None, False)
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
            settled = [self._gather(table, children, selected, selection, owners, notes) for table in tables]

        def owner(table: TableId) -> TableId:
            return owner(owners[table]) if table in owners else table

        return [
            replace(
                t, foreign_keys=tidy_foreign_keys(replace(k, parent=owner(k.parent)) for k in t.foreign_keys)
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
            with self.faults("begin reading"):
                self.connection.rollback()
                self._adbc = self._connect_adbc()
                if self._adbc:
                    stack.enter_context(closing(self._adbc))
                    for statement in (*_SESSION, "BEGIN"):
                        self._execute(statement)
                self._execute("SELECT 1")  # The first query fixes the snapshot.
                self._execute("SAVEPOINT reading")
            yield self._read

    def _connect_adbc(self) -> Any:
        """A connection to the very server that psycopg reached, or None to read through SQLAlchemy."""
        if self.url.get_driver_name() != "psycopg":
            return None
        try:
            from adbc_driver_postgresql import dbapi
            from psycopg.conninfo import make_conninfo
        except ImportError:
            return None
        driver_connection: Any = self.connection.connection.driver_connection
        info = driver_connection.info
        reached = {"host": info.host, "hostaddr": info.hostaddr, "port": info.port, "password": info.password}
        try:
            return dbapi.connect(make_conninfo(info.dsn, **reached), autocommit=True)
        except dbapi.Error:  # Its own build of libpq lacks some ways to log in.
            return None

    def _execute(self, statement: str) -> None:
        if self._adbc:
            with self._adbc.cursor() as cursor:
                cursor.adbc_statement.set_sql_query(statement)
                cursor.adbc_statement.execute_update()
        else:
            self.rows(statement)

    def _fetch(self, sql: str, table: Table) -> Iterator[list[pa.Array]]:
        fetch: Callable[[str, Table], Iterator[list[pa.Array]]] = (
            self._fetch_adbc if self._adbc else super()._fetch
        )
        try:
            yield from fetch(sql, table)
        except Exception:
            # A failed statement would fail all later ones in the transaction. If this fails too, so do they.
            with suppress(Exception):
                self._execute("ROLLBACK TO reading")
            raise

    def _fetch_adbc(self, sql: str, table: Table) -> Iterator[list[pa.Array]]:
        with self._adbc.cursor() as cursor:
            cursor.execute(sql)
            for batch in cursor.fetch_record_batch():
                yield batch.columns

    def _output(self, expression: str, column: Column) -> str:
        if column.loose and column.type.kind is Kind.STRING:
            # A cast to text would strip the padding of CHAR(n).
            return f"CASE WHEN {expression} IS NOT NULL THEN concat({expression}) END"
        return f"{expression}::{_CASTS.get(column.type.kind, 'text')}"


def _column(
    name: str,
    declared: str,
    base: str | None,
    modifier: int,
    nullable: bool,
    comment: str | None,
    loose: bool,
) -> Column:
    value_type = _TYPES.get(base or "", ValueType(Kind.STRING))
    size = modifier - _HEADER_BYTES if modifier is not None and modifier >= _HEADER_BYTES else None
    if base == "numeric" and size is not None:
        # The scale is a signed number of 11 bits.
        value_type = ValueType(Kind.DECIMAL, size >> 16, ((size & 0x7FF) ^ 0x400) - 0x400)
    length = size if base in ("varchar", "bpchar") else None
    return Column(
        name, declared, value_type, nullable, length, comment, loose or base in ("bpchar", "citext")
    )
