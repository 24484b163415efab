"""The audit log: who did what, and when. With a file of its own, it waits for no writer."""

import json
import logging
import re
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from graphingest.errors import StorageError, without_passwords
from graphingest.options.access import AuditAction, Outcome
from graphingest.records.database import open_private

AUDIT_FILE = "audit.sqlite"
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS events (
        number INTEGER PRIMARY KEY AUTOINCREMENT, at REAL NOT NULL, who TEXT NOT NULL, via TEXT NOT NULL,
        address TEXT NOT NULL, action TEXT NOT NULL, operation TEXT NOT NULL, target TEXT NOT NULL,
        outcome TEXT NOT NULL, detail TEXT NOT NULL, query TEXT NOT NULL
    );
    CREATE INDEX IF NOT EXISTS events_by_time ON events (at);
    CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value REAL);
"""
# An event that began before an erasure may be written after it.
_INSERT = """
    INSERT INTO events SELECT NULL, ?1, ?2, ?3, ?4, ?5, ?6,
        iif(is_late AND ?8 <> 'done' AND ?7 <> '', ?11, ?7), ?8,
        iif(is_late AND ?8 <> 'done' AND ?9 <> '', ?11, ?9),
        iif(is_late AND ?10 <> '', ?11, ?10)
    FROM (SELECT ?1 <= (SELECT value FROM settings WHERE name = 'erased') AS is_late)
"""
# Only what was done is known to have had names as its arguments. Anything else can have been given any text.
_ERASE_ARGUMENTS = """
    UPDATE events SET detail = iif(detail = '', '', ?1),
        target = iif(target = '' OR target IN (SELECT value FROM json_each(?2)), target, ?1)
    WHERE outcome <> 'done'
"""
_EXPIRE = "DELETE FROM events WHERE at < ? - (SELECT value FROM settings WHERE name = 'keep')"
_ERASED = "(erased)"
_TOKEN = re.compile(r"gi_[\w-]{43}|eyJ[\w-]{8,}\.[\w-]+\.[\w-]*", re.ASCII)  # Ours, and JSON Web Tokens.
_LONGEST_NAME, _LONGEST_TEXT = 300, 4000
_ROWS_AT_ONCE = 5000
_MOST_WAITING = 50_000
_BATCH_SECONDS = 1


@dataclass(frozen=True)
class Event:
    """`via` is the kind of credential, or "local" for a Unix user. `operation` is a command or a route.

    `detail` has names and settings. Values of the data can be in `query` and, unless the event is `done`,
    in `target` and `detail`.
    """

    at: datetime
    who: str
    via: str
    address: str
    action: AuditAction
    operation: str
    target: str
    outcome: Outcome
    detail: str = ""
    query: str = ""
    number: int = 0


class AuditLog:
    """Threads may share it. Events that are recorded `soon` are written together, within a second."""

    def __init__(self, workspace: Path) -> None:
        self.path = workspace / AUDIT_FILE
        self._waiting: deque[Event] = deque(maxlen=_MOST_WAITING)
        self._writing = threading.Lock()
        self._is_due = threading.Semaphore()

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(open_private(self.path, _SCHEMA)) as connection:
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"The audit log {self.path} cannot be used: {error}.",
                "Make room on its disk or, if the file is damaged, move it away.",
            ) from None

    def record(self, event: Event) -> None:
        """Write an event now."""
        self._waiting.append(event)
        self.flush()

    def record_soon(self, event: Event) -> None:
        """Waiting for the disk would take longer than a lookup does."""
        self._waiting.append(event)
        if self._is_due.acquire(blocking=False):
            timer = threading.Timer(_BATCH_SECONDS, self._flush_when_due)
            timer.daemon = True
            timer.start()

    def _flush_when_due(self) -> None:
        self._is_due.release()
        self.try_flush()

    def try_flush(self) -> None:
        """Like `flush`, but a failure is only logged. The events then wait for the next time."""
        try:
            self.flush()
        except StorageError as error:
            logging.getLogger(__name__).error("%s", error.cause)

    def flush(self) -> None:
        """Write the events that wait, and delete those that are past their time."""
        with self._writing:
            if not (events := [self._waiting.popleft() for _ in range(len(self._waiting))]):
                return
            try:
                with self._open() as connection, connection:
                    connection.execute("BEGIN IMMEDIATE")
                    connection.executemany(_INSERT, map(_as_row, events))
                    connection.execute(_EXPIRE, [time.time()])
            except StorageError:
                self._waiting.extendleft(reversed(events))
                raise

    def events(self, equal: Mapping[str, str], bounds: Sequence[tuple[str, float]]) -> Iterator[Event]:
        """The events, newest first, with these values in their columns and within bounds such as `at <`."""
        self.flush()
        conditions = [
            *(f"{name} = ?" for name in equal),
            *(f"{bound} ?" for bound, _ in bounds),
            "number < ?",
        ]
        sql = f"SELECT * FROM events WHERE {' AND '.join(conditions)} ORDER BY number DESC LIMIT ?"
        values, before, most = [*equal.values(), *(value for _, value in bounds)], 2**62, 200
        while self.path.exists():
            with self._open() as connection:  # Only briefly, since a reader holds up those who write.
                rows = connection.execute(sql, [*values, before, most]).fetchall()
            for before, at, *rest in rows:
                yield Event(datetime.fromtimestamp(at, UTC), *rest, number=before)  # type: ignore[misc]
            if len(rows) < most:
                return
            most = _ROWS_AT_ONCE

    def expire(self, before: datetime) -> int:
        """Delete the earlier events. Gives how many there were."""
        self.flush()
        with self._open() as connection:
            return connection.execute("DELETE FROM events WHERE at < ?", [before.timestamp()]).rowcount

    def keep(self, seconds: float | None) -> None:
        """From now on, delete events when they are so old."""
        with self._open() as connection:
            connection.execute("REPLACE INTO settings VALUES ('keep', ?)", [seconds])

    def erase_texts(self, names: Iterable[str]) -> None:
        """Overwrite all texts so far that can name what has been erased. Targets among `names` stay."""
        if self.path.exists():
            with self._open() as connection, connection:
                connection.execute("BEGIN IMMEDIATE")
                connection.execute("REPLACE INTO settings VALUES ('erased', ?)", [time.time()])
                connection.execute("UPDATE events SET query = ?1 WHERE query NOT IN ('', ?1)", [_ERASED])
                connection.execute(_ERASE_ARGUMENTS, [_ERASED, json.dumps([*names])])

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy."""
        with self._open() as connection, closing(open_private(path, "")) as copy:
            connection.backup(copy)


def _as_row(event: Event) -> tuple[object, ...]:
    return (
        event.at.timestamp(),
        _safe(event.who, _LONGEST_NAME),
        event.via,
        event.address[:_LONGEST_NAME],
        event.action,
        event.operation,
        _safe(event.target, _LONGEST_NAME),
        event.outcome,
        _safe(event.detail, _LONGEST_TEXT),
        _safe(event.query, _LONGEST_TEXT),
        _ERASED,
    )


def _safe(text: str, longest: int) -> str:
    """Without what looks like a secret. The cut comes last, since a part of one may not look like one."""
    text = _TOKEN.sub("***", text[: 2 * longest])
    if "@" in text or "=" in text:
        text = without_passwords(text)
    return text[:longest].encode(errors="replace").decode()
