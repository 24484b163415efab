"""The records' SQLite file: its transactions, its format version and its migrations."""

import itertools
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import TypeAdapter

from graphingest.errors import WorkspaceError
from graphingest.policy.callers import ADMIN, Caller
from graphingest.records import tables
from graphingest.records.tables import FORMAT_VERSION
from graphingest.records.visibility import CALLER, FilteredConnection, restrict

Document = TypeVar("Document")
_BUSY_SECONDS = 60
_MOST_OPEN_FILES = 16
_file_numbers = itertools.count()


class Records:
    """Hands out transactions. There is no write-ahead log, since that needs free space even to read.

    `before_creating` is called when the file turns out to be empty, and may refuse that.
    """

    def __init__(self, path: Path, before_creating: Callable[[], None]) -> None:
        self.path = path
        self._before_creating = before_creating

    def revision(self) -> tuple[int, int]:
        """A value that differs after any commit, by any process. It costs far less than a transaction."""
        return self._open_file().revision()

    def _open_file(self) -> "_OpenFile":
        """Connections are of no use in a forked process, or once another file has taken this one's place."""
        return _kept_open(self, (os.getpid(), self.path.stat().st_ino))

    @contextmanager
    def transaction(
        self, *, write: bool = False, caller: Caller = ADMIN, filtered: bool = False
    ) -> Iterator[sa.Connection]:
        """One consistent view of the records in the current format. Changes are committed together.

        If it is `filtered`, it has only the rows that are granted to the caller, and can change none.
        """
        with self._open_file().connect(filtered=filtered) as connection, connection.begin():
            if not caller.is_admin:
                connection.execution_options(**{CALLER: caller})
            if filtered:
                restrict(connection, caller)
            _execute(connection, "BEGIN IMMEDIATE" if write else "BEGIN")
            if self._version(connection) == FORMAT_VERSION:
                yield connection
                return
        self._bring_up_to_date()
        with self.transaction(write=write, caller=caller, filtered=filtered) as connection:
            yield connection

    def vacuum(self) -> None:
        """Give the file's unused pages back to the system."""
        with closing(_connect(self.path)) as connection:
            connection.execute("VACUUM")

    def _version(self, connection: sa.Connection) -> int:
        version: int = _execute(connection, "PRAGMA user_version")[0][0]
        if version > FORMAT_VERSION:
            raise WorkspaceError(
                f"The workspace {self.path.parent} has format {version}, "
                f"and this version reads up to {FORMAT_VERSION}.",
                "Upgrade graphingest.",
            )
        return version

    def _bring_up_to_date(self) -> None:
        with self._open_file().connect() as connection:
            connection.detach()  # With the next setting, it must not serve other transactions.
            # Migrations rebuild tables, and dropping one must not cascade.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            if (version := self._version(connection)) < FORMAT_VERSION:
                if version:
                    migrate(connection)
                else:
                    self._before_creating()
                    _create(connection)
                connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")
            connection.commit()


class _OpenFile:
    """One process's connections to the records. They are kept, since each new one has to parse the schema."""

    def __init__(self, path: Path) -> None:
        self._number = next(_file_numbers)
        creator: Callable[[], Any] = partial(_connect, path)
        self._pool = sa.QueuePool(creator, pool_size=2, max_overflow=-1)
        filtered: Callable[[], Any] = partial(_connect_filtered, path)
        self._filtered_pool = sa.QueuePool(filtered, pool_size=8, max_overflow=-1)
        self._watching = threading.Lock()
        self._watcher = sqlite3.connect(path, timeout=_BUSY_SECONDS, check_same_thread=False)
        weakref.finalize(self, self._pool.dispose)
        weakref.finalize(self, self._filtered_pool.dispose)
        weakref.finalize(self, self._watcher.close)

    @contextmanager
    def connect(self, *, filtered: bool = False) -> Iterator[sa.Connection]:
        pool = self._filtered_pool if filtered else self._pool
        with sa.Connection(_shared_engine(), pool.connect()) as connection:
            _execute(connection, "PRAGMA shrink_memory")  # Cached pages would hide damage to the file.
            yield connection

    def revision(self) -> tuple[int, int]:
        with self._watching:
            return self._number, self._watcher.execute("PRAGMA data_version").fetchone()[0]


@lru_cache(_MOST_OPEN_FILES)
def _kept_open(records: Records, _identity: tuple[int, int]) -> _OpenFile:
    return _OpenFile(records.path)


def close_idle_connections() -> None:
    """Close the connections to all workspaces' records, each as soon as no transaction is using its file."""
    _kept_open.cache_clear()


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA foreign_keys = ON")
    # With less, a loss of power can undo a commit after the files that it released have been deleted.
    connection.execute("PRAGMA synchronous = EXTRA")
    connection.execute("PRAGMA secure_delete = ON")  # A removed run's reports can quote values.
    return connection


def open_private(path: Path, schema: str) -> sqlite3.Connection:
    """A connection to a small database beside the records, which only its owner can read."""
    if not path.exists():
        path.touch(0o600)
    connection = _connect(path)
    connection.executescript(schema)
    return connection


def _connect_filtered(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, factory=FilteredConnection
    )
    connection.add_views()
    return connection


def _execute(connection: sa.Connection, sql: str) -> list[Any]:
    """Run a statement on the driver's connection, with SQLAlchemy's errors. Its results cost far more."""
    driver_connection: Any = connection.connection.dbapi_connection
    try:
        rows: list[Any] = driver_connection.execute(sql).fetchall()
    except sqlite3.Error as error:
        raise sa.exc.DBAPIError.instance(sql, None, error, sqlite3.Error) from error
    return rows


@cache
def _shared_engine() -> sa.Engine:
    """An engine keeps the statements that it has compiled, so all workspaces' connections use this one."""
    engine = sa.create_engine("sqlite://", poolclass=sa.NullPool)
    engine.connect().close()  # It learns from its first connection what this SQLite can do.
    return engine


def migrate(connection: sa.Connection) -> None:
    """Run the migrations that lead from the records' format to the current one."""
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "graphingest.records:migrations")
    command.upgrade(config, str(FORMAT_VERSION))


def _create(connection: sa.Connection) -> None:
    """Make the records that all migrations would, without the time that it takes to load and run them."""
    for statement in _definitions():
        _execute(connection, statement)
    connection.execute(tables.workspace.insert().values(id=1, settings="{}"))
    # This is where Alembic looks for the last migration that has run.
    connection.exec_driver_sql(
        "CREATE TABLE alembic_version "
        "(version_num VARCHAR(32) NOT NULL, CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num))"
    )
    connection.exec_driver_sql("INSERT INTO alembic_version VALUES (?)", (str(FORMAT_VERSION),))


@cache
def _definitions() -> list[str]:
    """The statements that create the tables and their indexes."""
    statements: list[sa.schema.ExecutableDDLElement] = []
    for table in tables.metadata.tables.values():
        indexes = sorted(table.indexes, key=lambda each: str(each.name))
        statements += [sa.schema.CreateTable(table), *map(sa.schema.CreateIndex, indexes)]
    return [str(each.compile(_shared_engine())) for each in statements]


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(value: object, kind: object = None) -> str:
    """A dataclass or a settings model as a stored document. A collection needs its `kind`."""
    return _adapter(kind or type(value)).dump_json(value, exclude_defaults=True).decode()


def from_json(kind: type[Document], document: str) -> Document:
    """The value that `to_json` stored."""
    value: Document = _adapter(kind).validate_json(document)
    return value
