"""Row-level security on the records: on a member's connection, what is not granted has no rows.

SQLite looks for a name among temporary objects first. So a temporary view in front of each table filters
every statement, whoever wrote it, and makes each write fail. A table that has no rule here is empty.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import sqlalchemy as sa

from graphingest.policy.callers import ADMIN, Caller
from graphingest.records import tables

CALLER = "graphingest_caller"  # An execution option of each connection.
# As a table, the names let SQLite use its indexes. While nothing is restricted, the function gives NULL.
_GRANTED = """
    CREATE TEMP VIEW granted AS SELECT value FROM json_each(granted_names())
    UNION ALL SELECT name FROM main.datasets WHERE (SELECT granted_names()) IS NULL
    UNION ALL SELECT name FROM main.graphmarts WHERE (SELECT granted_names()) IS NULL
"""
_OF_DATASET = "dataset IN granted"
_RULES = {
    "workspace": "1",
    "datasets": "name IN granted",
    "graphmarts": "name IN granted",
    "lagging_entries": "name IN granted",
    "builds": "graphmart IN granted",
    "saved_queries": "owner IN granted",
    "verdicts": "coalesce(dataset, graphmart) IN granted",
    "job_runs": "(SELECT dataset FROM main.runs WHERE id = run) IN granted",
    **dict.fromkeys(
        ("edition_components", "stored_graphs"),
        "(SELECT dataset FROM main.editions WHERE id = edition) IN granted",
    ),
    **dict.fromkeys(("catalog", "feeds", "models", "jobs", "runs", "components"), _OF_DATASET),
    **dict.fromkeys(("vocabularies", "editions", "saved_editions"), _OF_DATASET),
}


class _Filter:
    """Apart from its connection, which would otherwise refer to itself through its function."""

    member: Caller | None = Caller(is_admin=False, granted=frozenset())

    def names(self) -> str | None:
        return _as_json(self.member) if self.member else None


@lru_cache(256)
def _as_json(member: Caller) -> str:
    return json.dumps([*(member.granted or ())])


class FilteredConnection(sqlite3.Connection):
    """A connection for members. They take turns with it, each for a transaction."""

    def add_views(self) -> None:
        """Put a view in front of each table."""
        self.filter = _Filter()
        self.create_function("granted_names", 0, self.filter.names)
        self.execute("PRAGMA temp_store = MEMORY")
        self.execute(_GRANTED)
        for name in tables.metadata.tables:
            rule = _RULES.get(name, "(SELECT granted_names()) IS NULL")
            self.execute(f"CREATE TEMP VIEW {name} AS SELECT * FROM main.{name} WHERE {rule}")


def _filter_of(connection: sa.Connection) -> _Filter | None:
    own = connection.connection.dbapi_connection
    return own.filter if isinstance(own, FilteredConnection) else None


def restrict(connection: sa.Connection, member: Caller) -> None:
    """Let a filtered connection show what is granted to this member."""
    found = _filter_of(connection)
    assert found
    found.member = member


def member_of(connection: sa.Connection) -> Caller | None:
    """The member for whom the connection is filtered now."""
    found = _filter_of(connection)
    return found.member if found else None


def caller_of(connection: sa.Connection) -> Caller:
    """For whom the work is done. As the workspace's writer, even a member's connection has all rows."""
    caller: Caller = connection.get_execution_options().get(CALLER, ADMIN)
    return caller


@contextmanager
def unrestricted(connection: sa.Connection) -> Iterator[None]:
    """Read all rows meanwhile, to decide something. What is read must not reach the caller."""
    if (found := _filter_of(connection)) is None:
        yield
        return
    member, found.member = found.member, None
    try:
        yield
    finally:
        found.member = member
