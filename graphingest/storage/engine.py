"""DuckDB, set up for bounded memory and no downloads, beside the data store that it reads."""

import glob
import itertools
import os
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import psutil
import pyarrow as pa

from graphingest.rdf.quotes import sql_string
from graphingest.storage.executors import Executor
from graphingest.storage.files import DataStore, StoredFile

# Memory grows with each thread that renders or loads triples, so more cores than this are not used.
THREADS = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 4)
_MEMORY_BYTES = (256 + 128 * THREADS) * 10**6
_USUAL_WORKING_BYTES = 16 << 20
_WORKING_COPIES = 16 * THREADS
_SETTINGS: dict[str, Any] = {
    "threads": THREADS,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # Where a query has the same join twice, DuckDB 2.0 shares it, and can then give one column for another.
    "disabled_optimizers": "common_subplan",
}
_idle_databases: deque[duckdb.DuckDBPyConnection] = deque(maxlen=2)
os.register_at_fork(before=_idle_databases.clear)  # A forked process would have them without their threads.


class Engine:
    """Runs SQL over a data store's files. Each call has a cursor of its own, so threads may share it.

    Work on those files that need not be done in this process is given to the `executor`.
    """

    def __init__(
        self, connection: duckdb.DuckDBPyConnection, data: DataStore, threads: int = THREADS
    ) -> None:
        self._connection = connection
        self._table_numbers = itertools.count()
        self._tables: set[str] = set()
        self._working_bytes = _USUAL_WORKING_BYTES
        self.data = data
        self.copies: dict[tuple[StoredFile, ...], str] = {}  # Tables that are read in the place of files.
        self.threads = threads
        self.executor = Executor(threads)

    @property
    def spill_folder(self) -> Path:
        """Where temporary files can go. It is deleted with the engine."""
        return Path(self.rows("SELECT current_setting('temp_directory')")[0][0])

    def make_room(self, working_bytes: int) -> None:
        """Raise the memory limit for very long values: the rows being worked on cannot spill to disk."""
        if working_bytes > self._working_bytes:
            self._working_bytes = working_bytes
            wanted = _MEMORY_BYTES + _WORKING_COPIES * (working_bytes - _USUAL_WORKING_BYTES)
            self.rows(f"SET memory_limit = '{min(wanted, psutil.virtual_memory().total * 3 // 4)}B'")

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        """The whole of a small result."""
        with self._connection.cursor() as cursor:
            return cursor.execute(sql).fetchall()

    def number(self, sql: str) -> int:
        """The single number that a query gives, with NULL as 0."""
        return int(self.rows(sql)[0][0] or 0)

    def batches(self, sql: str, rows: int) -> Iterator[pa.RecordBatch]:
        """A result as a stream."""
        with self._connection.cursor() as cursor:
            yield from arrow_stream(cursor, sql, rows)

    def materialize(self, sql: str) -> tuple[str, int]:
        """Keep a result in a table that spills to disk. Gives the table's name and its number of rows."""
        name = f"scratch_{next(self._table_numbers)}"
        self._tables.add(name)
        return name, self.number(f"CREATE TABLE {name} AS {sql}")

    def evaluate(self, expression: str, rows: pa.Table) -> pa.Array:
        """An expression's value for each of the rows, in their order. They have the alias `r`."""
        numbered = rows.append_column(":number", pa.arange(0, len(rows)))
        with self._connection.cursor() as cursor:
            cursor.register("r", numbered)
            result = cursor.sql(f'SELECT {expression} AS value, ":number" FROM r').to_arrow_table()
        return result.sort_by(":number")["value"].combine_chunks()

    def append(self, table: str, expression: str, rows: pa.Table) -> None:
        """Add an expression's value for each of the rows to a table made by `materialize`."""
        with self._connection.cursor() as cursor:
            cursor.register("r", rows).execute(f"INSERT INTO {table} SELECT {expression} FROM r")

    def write(self, sql: str, key: str) -> tuple[StoredFile, int]:
        """Keep a result as a Parquet file of the data store. Gives the file and its number of rows."""
        path = sql_string(str(self.data.new_path(key)))
        rows = self.number(f"COPY ({sql}) TO {path} (FORMAT parquet, COMPRESSION zstd)")
        return self.data.seal(key), rows

    def drop_all(self) -> None:
        """Free all tables made by `materialize`."""
        for name in list(self._tables):
            self.drop(name)

    def drop(self, name: str) -> None:
        """Free a table made by `materialize`."""
        self.rows(f"DROP TABLE IF EXISTS {name}")
        self._tables.discard(name)


def arrow_stream(connection: Any, sql: str, rows: int) -> pa.RecordBatchReader:
    """The public `sql` binds a query twice, and `execute` copies its result. Small queries would notice."""
    return connection._submit(sql, None, "stream", rows).arrow_reader()


@contextmanager
def open_engine(
    data: DataStore, scratch: Path | None = None, *, executor: Executor | None = None, threads: int = THREADS
) -> Iterator[Engine]:
    """An engine that spills into a new folder under `scratch`, or under the system's temporary folder."""
    with (
        TemporaryDirectory(prefix="graphingest-", dir=scratch) as spill,
        _empty_database(spill, threads) as connection,
    ):
        engine = Engine(connection, data, threads)
        engine.executor = executor or engine.executor
        yield engine
        engine.drop_all()


@contextmanager
def _empty_database(spill: str, threads: int) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection to a database in memory, which the caller has to itself and must leave without tables.

    Starting a database takes longer than most small jobs, so one whose work has ended well is used again.
    """
    try:
        database = _idle_databases.pop()
    except IndexError:
        database = _new_database()
    with ExitStack() as closing:
        closing.enter_context(database)
        database.execute(
            f"SET memory_limit = '{_MEMORY_BYTES}B'; SET temp_directory = {sql_string(spill)}; "
            f"SET threads = {threads}"
        )
        with database.cursor() as connection:
            yield connection
        with suppress(duckdb.Error):  # It has spilled, or cannot give its memory back.
            database.execute("SET temp_directory = ''; SET memory_limit = '1MB'")
            closing.pop_all()
            _idle_databases.append(database)


def start_database() -> None:
    """Have a database ready for the next engine."""
    if not _idle_databases:
        _idle_databases.append(_new_database())


def _new_database() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(
        config={
            **_SETTINGS,
            "preserve_insertion_order": False,
            "arrow_large_buffer_size": True,
            "enable_external_file_cache": False,
            "max_expression_depth": 20_000,
        }
    )
    # A wide table takes many scans, and each would parse the description of all its columns.
    database.execute("SET GLOBAL parquet_metadata_cache = true")
    return database


def closed_connection(*folders: Path, **settings: Any) -> duckdb.DuckDBPyConnection:
    """A connection that sees what is registered with it and `folders`: no other file, extension or host."""
    connection = duckdb.connect(config={**_SETTINGS, "temp_directory": ""})
    if folders:  # A path is checked both as it is written in the SQL, and as it is found.
        settings["allowed_directories"] = [form(str(each)) for each in folders for form in (str, glob.escape)]
    for name, setting in settings.items():
        connection.execute(f"SET GLOBAL {name} = ?", [setting])
    connection.execute(
        "SET TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection
