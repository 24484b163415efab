"""The records' SQLite file: its transactions, its format version and its migrations."""

import itertools
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa
from pydantic import TypeAdapter

from graphingest.errors import WorkspaceError
from graphingest.records.tables import FORMAT_VERSION

Document = TypeVar("Document")
_BUSY_SECONDS = 60
_watchers = itertools.count()


class Records:
    """Hands out transactions. There is no write-ahead log, since that needs free space even to read.

    `before_creating` is called when the file turns out to be empty, and may refuse that.
    """

    def __init__(self, path: Path, before_creating: Callable[[], None]) -> None:
        self.path = path
        self._before_creating = before_creating
        self._engine = sa.create_engine("sqlite://", creator=self._connect, poolclass=sa.NullPool)
        self._watching = threading.Lock()
        self._watcher: tuple[tuple[int, int], int, sqlite3.Connection] | None = None

    def revision(self) -> tuple[int, int]:
        """A value that differs after any commit, by any process. It costs far less than a transaction."""
        with self._watching:
            identity = os.getpid(), self.path.stat().st_ino
            if not self._watcher or self._watcher[0] != identity:
                connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, check_same_thread=False)
                weakref.finalize(self, connection.close)
                self._watcher = identity, next(_watchers), connection
            _, number, connection = self._watcher
            return number, connection.execute("PRAGMA data_version").fetchone()[0]

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=_BUSY_SECONDS, isolation_level=None)
        connection.execute("PRAGMA foreign_keys = ON")
        # With less, a loss of power can undo a commit after the files that it released have been deleted.
        connection.execute("PRAGMA synchronous = EXTRA")
        connection.execute("PRAGMA secure_delete = ON")  # A removed run's reports can quote values.
        return connection

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sa.Connection]:
        """One consistent view of the records in the current format. Changes are committed together."""
        with self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            if self._version(connection) == FORMAT_VERSION:
                yield connection
                return
        self._migrate()
        with self.transaction(write=write) as connection:
            yield connection

    def vacuum(self) -> None:
        """Give the file's unused pages back to the system."""
        with closing(self._connect()) as connection:
            connection.execute("VACUUM")

    def _version(self, connection: sa.Connection) -> int:
        version: int = connection.exec_driver_sql("PRAGMA user_version").scalar_one()
        if version > FORMAT_VERSION:
            raise WorkspaceError(
                f"The workspace {self.path.parent} has format {version}, "
                f"and this version reads up to {FORMAT_VERSION}.",
                "Upgrade graphingest.",
            )
        return version

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", "graphingest.records:migrations")
        with self._engine.connect() as connection:
            # Migrations rebuild tables, and dropping one must not cascade.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            if (version := self._version(connection)) < FORMAT_VERSION:
                if not version:
                    self._before_creating()
                config.attributes["connection"] = connection
                command.upgrade(config, str(FORMAT_VERSION))
                connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")
            connection.commit()


_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def to_json(value: object, kind: object = None) -> str:
    """A dataclass or a settings model as a stored document. A collection needs its `kind`."""
    return _adapter(kind or type(value)).dump_json(value, exclude_defaults=True).decode()


def from_json(kind: type[Document], document: str) -> Document:
    """The value that `to_json` stored."""
    value: Document = _adapter(kind).validate_json(document)
    return value
