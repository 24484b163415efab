"""MySQL and MariaDB."""

import re
from collections import defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from graphingest.errors import SourceError
from graphingest.rdf.datatypes import SINGLE_PRECISION, Kind, ValueType
from graphingest.sources.databases.base import CONNECT_TIMEOUT_SECONDS, Database
from graphingest.sources.databases.catalog import Definition
from graphingest.sources.databases.raw_text import as_fetched, with_text
from graphingest.sources.mysql_tls import split_tls
from graphingest.sources.opened import Reader
from graphingest.sources.schema import Column, ForeignKey, Table
from graphingest.sources.shares import SpoiledSnapshotError
from graphingest.storage.respellings import ListSyntax
from graphingest.storage.rowset_writer import Batch

_TYPES = {
    **dict.fromkeys(
        ("tinyint", "smallint", "mediumint", "int", "bigint", "year", "bit"), ValueType(Kind.INTEGER)
    ),
    **dict.fromkeys(
        ("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"), ValueType(Kind.BINARY)
    ),
    "vector": ValueType(Kind.BINARY),
    "decimal": ValueType(Kind.DECIMAL),
    "float": ValueType(Kind.DOUBLE, SINGLE_PRECISION),
    "double": ValueType(Kind.DOUBLE),
    "date": ValueType(Kind.DATE),
    "time": ValueType(Kind.TIME),
    "datetime": ValueType(Kind.DATETIME),
    "timestamp": ValueType(Kind.DATETIME, zoned=True),
}
# The column types of the client protocol, by their codes.
_PROTOCOL_TYPES = {
    **dict.fromkeys((1, 2, 3, 8, 9), "bigint"),
    0: "decimal",
    246: "decimal",
    4: "float",
    5: "double",
    7: "timestamp",
    10: "date",
    11: "time",
    12: "datetime",
    13: "year",
    16: "bit",
    245: "json",
    255: "geometry",
}
_A_DAY = 86400
_MOST_ROWS = 2**64 - 1
# Limits that are meant for applications, and would cut a long read short. Each server has only some.
_LIMITS = {
    "max_execution_time": 0,
    "max_statement_time": 0,
    "idle_transaction_timeout": 0,
    "idle_readonly_transaction_timeout": 0,
    "wait_timeout": _A_DAY,
    "net_write_timeout": _A_DAY,
    "max_join_size": _MOST_ROWS,
}
_LOCK_SECONDS = 5
# The codes of a deadlock, and of a table that was rebuilt after the snapshot.
_SPOILING = (1213, 1412)
_WAIT_ENDED = (1205, 1317)  # By a time-out, or by KILL QUERY.
_GEOMETRY = re.compile("geom.*|(multi)?(point|linestring|polygon)")
# SHOW CREATE TABLE, which SQLAlchemy parses, needs more privileges than reading does.
_TABLES = (
    "SELECT table_name, table_type, table_comment FROM information_schema.tables WHERE table_schema = :schema"
)
_COLUMNS = """
    SELECT table_name, column_name, column_type, data_type, is_nullable, column_comment,
           character_maximum_length, numeric_precision, numeric_scale, column_key
    FROM information_schema.columns WHERE table_schema = :schema ORDER BY ordinal_position
"""
_KEYS = """
    SELECT table_name, constraint_name, referenced_table_schema, referenced_table_name,
           column_name, referenced_column_name
    FROM information_schema.key_column_usage WHERE table_schema = :schema ORDER BY ordinal_position
"""
# `key_column_usage` leaves out the parts of a key that are expressions, and the rest need not be unique.
_UNIQUE_INDEXES = """
    SELECT table_name, index_name, column_name FROM information_schema.statistics
    WHERE table_schema = :schema AND non_unique = 0 AND index_name <> 'PRIMARY' ORDER BY seq_in_index
"""
_GRANTED_BY_COLUMN = """
    SELECT DISTINCT table_name FROM information_schema.column_privileges
    WHERE table_schema = :schema AND privilege_type = 'SELECT' AND REPLACE(grantee, '''', '') = CURRENT_USER()
"""


class MySql(Database):
    """Each database on the server is a schema. Values that drivers would round or drop are read as text."""

    extra = "mysql"
    extra_packages = "'pymysql[rsa]'"
    system_schemas = frozenset({"information_schema", "mysql", "performance_schema", "sys"})
    schemas_belong_together = False
    ignores_case = True
    spelling = "CAST({} AS BINARY)"

    def _create_engine(self) -> sa.Engine:
        self._tls: dict[str, Any] = {}
        if self.url.get_driver_name() == "pymysql":
            with self.faults("use the URL's options"):
                self.url, self._tls = split_tls(self.url)
        return super()._create_engine()

    def _engine_options(self) -> dict[str, Any]:
        given = self.url.query
        defaults = {"connect_timeout": CONNECT_TIMEOUT_SECONDS, "charset": "utf8mb4"}
        arguments = {name: value for name, value in defaults.items() if name not in given}
        if self.url.get_driver_name() == "pymysql" and self.url.password:
            arguments["password"] = self.url.password.encode()  # It would be sent as Latin-1.
        return {"connect_args": arguments | self._tls}

    def _connect_error(self, message: str) -> SourceError:
        if unknown := re.search("unexpected keyword argument '(.+?)'", message):
            return SourceError(
                f"The driver {self.url.get_driver_name()} has no option {unknown[1]}.",
                "Take it out of the URL. For TLS, use ssl-mode.",
            )
        error = super()._connect_error(message)
        if re.search(r"\bSSL\b|insecure transport", message):
            return SourceError(error.cause, "Check ssl-mode and ssl-ca in the URL, and the server's TLS.")
        return error

    def _prepare_session(self) -> None:
        self.rows("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        self.rows(f"SET time_zone = '+00:00', sql_select_limit = {_MOST_ROWS}")
        known = self.rows(f"SHOW SESSION VARIABLES WHERE variable_name IN {tuple(_LIMITS)}")
        self.rows(f"SET {', '.join(f'{name} = {_LIMITS[name]}' for name, _ in known)}")
        self._interruption = f"KILL QUERY {self.rows('SELECT CONNECTION_ID()')[0][0]}"

    def _begin(self) -> None:
        """Lock the planned tables against DDL, and let the first read take the snapshot after that.

        To an earlier snapshot, a table that was filled and then swapped in is empty. A reader cannot tell
        afterwards, since the server shows it no identity of a table.
        """
        self._unlocked: dict[str, sa.exc.DBAPIError] = {}
        relations = dict.fromkeys(each for table in self.planned for each in self._relations(table))
        if not relations:
            self.rows("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
            return
        if self._lock(relations):  # One that cannot be read fails only the jobs that need it.
            self._unlocked = {each: error for each in relations if (error := self._lock([each]))}
            if error := self._lock([each for each in relations if each not in self._unlocked]):
                raise error

    def _relations(self, table: Table) -> list[str]:
        parents = (each.lookup.foreign_key.parent for each in table.columns if each.lookup)
        return [self.from_sql(table), *(f"{self.quote(*each)} p" for each in parents)]

    def _lock(self, relations: Collection[str]) -> sa.exc.DBAPIError | None:
        """Begin a transaction with locks on all the relations, or give the server's refusal."""
        self.rows("START TRANSACTION READ ONLY")
        try:
            # Planning a view can read rows. One statement has all its locks before that.
            self.rows(" UNION ALL ".join(f"(SELECT 1 FROM {each} LIMIT 0)" for each in relations) or "DO 0")
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated or _code(error) in _WAIT_ENDED:
                raise
            return error
        return None

    def joined(self, exported: str | None, table: Table) -> AbstractContextManager[Reader]:
        self.planned = [table]
        with self.faults("begin reading"):
            # A RENAME may be waiting for the run's first connection, and behind it this would wait for good.
            self.rows(f"SET lock_wait_timeout = {_LOCK_SECONDS}")
        return self.snapshot()

    def _read(self, table: Table) -> Generator[Batch, None, None]:
        return with_text(super()._read(table), table)

    def _fetch(self, sql: str, table: Table) -> Iterator[list[pa.Array]]:
        for relation, refusal in self._unlocked.items():
            if f"FROM {relation}" in sql:  # It may have been replaced by one that works.
                raise refusal
        try:
            yield from super()._fetch(sql, as_fetched(table, _is_text))
        except sa.exc.DBAPIError as error:
            if _code(error) in _SPOILING:
                raise SpoiledSnapshotError(
                    f"Table {table.label} was truncated or replaced while others were read."
                ) from None
            raise

    def _definitions(self, schema: str, names: Sequence[str]) -> dict[str, Definition]:
        definitions: dict[str, Definition] = defaultdict(Definition)
        for table, *column, key in self.rows(_COLUMNS, schema=schema):
            definitions[table].columns.append(_column(*column))
            if key == "PRI":  # All that a reader with grants on single columns is told of the keys.
                definitions[table].primary_key += (column[0],)
        for table, kind, comment in self.rows(_TABLES, schema=schema):
            if table in names and not definitions[table].columns:
                raise SourceError(
                    f"Cannot read the definition of {table}: it is invalid, or not granted.",
                    "Mend it, or exclude it.",
                )
            definitions[table].is_view = kind == "VIEW"
            definitions[table].comment = None if kind == "VIEW" else comment
        keys = defaultdict(list)
        for *constraint, column, referred in self.rows(_KEYS, schema=schema):
            keys[tuple(constraint)].append((column, referred))
        for (table, constraint, parent_schema, parent), pairs in keys.items():
            columns, referred = zip(*pairs, strict=True)
            if parent is not None:
                definitions[table].foreign_keys.append(
                    ForeignKey(columns, (self.relative(parent_schema), parent), referred)
                )
            elif constraint == "PRIMARY":
                # A system-versioned table's key also lists the hidden column row_end.
                visible = definitions[table].primary_key
                definitions[table].primary_key = tuple(c for c in columns if c != "row_end" or c in visible)
        indexes = defaultdict(list)
        for table, index, column in self.rows(_UNIQUE_INDEXES, schema=schema):
            indexes[table, index].append(column)
        for (table, _), parts in indexes.items():
            definitions[table].add_unique_index(parts)
        for (table,) in self.rows(_GRANTED_BY_COLUMN, schema=schema):
            if not (definitions[table].foreign_keys or definitions[table].is_view):
                definitions[table].key_notes.append(
                    "any foreign keys give no links, because grants on single columns do not show them."
                )
        return definitions

    def _query_columns(self, relation: str) -> list[Column]:
        empty = f"SELECT * FROM {relation} q LIMIT 0"
        with self.connection.exec_driver_sql(empty) as result:
            codes: dict[str, Any] = {column[0]: column[1] for column in result.cursor.description or ()}
        # Text and bytes share their codes, and differ in their character sets.
        charsets = ", ".join(f"CHARSET(t.{self.quote(name)})" for name in codes)
        found = self.rows(f"SELECT {charsets} FROM (SELECT 1) one LEFT JOIN ({empty}) t ON TRUE")[0]
        bases = [
            _PROTOCOL_TYPES.get(code, "blob" if charset == "binary" else "text")
            for code, charset in zip(codes.values(), found, strict=True)
        ]
        return [
            _column(name, base, base, "YES", "", None, None, None)
            for name, base in zip(codes, bases, strict=True)
        ]

    def _output(self, expression: str, column: Column) -> str:
        base = re.split(r"\W", column.declared)[0]
        if _GEOMETRY.fullmatch(base):
            # Only MySQL 8 runs the comment, and only it would put the latitude first.
            text = f"ST_AsText({expression} /*!80001 , 'axis-order=long-lat' */)"
            return f"CONCAT('SRID=', ST_SRID({expression}), ';', {text})"
        if base == "bit":
            return f"CAST({expression} AS UNSIGNED)"
        if column.type.kind is Kind.DOUBLE:
            return f"{expression} + 0e0"  # A FLOAT is otherwise sent with six digits only.
        if column.type.zoned:
            # A zero TIMESTAMP is no moment, so it is reported as it stands.
            return f"CONCAT({expression}, IF({expression} > 0, 'Z', ''))"
        if _is_text(column):
            # The server turns a byte that is no character into "?". Such a value is sent as it is stored.
            text = f"CONVERT({expression} USING utf8mb4)"
            lengths = (f"CHAR_LENGTH(REPLACE({each}, '?', ''))" for each in (expression, text))
            is_intact = f"CHARSET({expression}) = 'utf8mb4' OR {' = '.join(lengths)}"
            return f"IF({is_intact}, CAST({text} AS BINARY), CAST({expression} AS BINARY))"
        if column.type.kind in (Kind.INTEGER, Kind.BINARY):
            return expression
        return f"CAST({expression} AS CHAR)"


def _is_text(column: Column) -> bool:
    return re.split(r"\W", column.declared)[0].endswith(("char", "text"))


def _code(error: sa.exc.DBAPIError) -> object:
    return error.orig.args[0] if error.orig and error.orig.args else None


def _column(
    name: str,
    declared: str,
    base: str,
    nullable: str,
    comment: str,
    length: int | None,
    precision: int | None,
    scale: int | None,
) -> Column:
    value_type = (
        ValueType(Kind.DECIMAL, precision, scale)
        if base == "decimal"
        else _TYPES.get(base, ValueType(Kind.STRING))
    )
    length = length if base in ("char", "varchar") else None
    loose = value_type.kind is Kind.STRING  # Nearly all collations ignore case or trailing spaces.
    column = Column(name, declared, value_type, nullable == "YES", length, comment or None, loose)
    if base == "set":
        return replace(column, elements=value_type, syntax=ListSyntax("separated", ","))
    return replace(column, form="ewkt") if _GEOMETRY.fullmatch(base) else column
