"""Who is signed in to the web app. It is a file of its own, so that sessions outlive a server."""

import hashlib
import secrets
import sqlite3
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphingest.records.database import from_json, open_private, to_json

SESSIONS_FILE = "sessions.sqlite"
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS sessions (id TEXT PRIMARY KEY, ends REAL NOT NULL, document TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS cookie_key (id INTEGER PRIMARY KEY, value TEXT NOT NULL);
"""


@dataclass(frozen=True)
class Session:
    """`proof` stands for the password or token that began it, or for the provider, so that it ends with that.

    A user of the identity provider has a `subject` there, and the `groups` that it claimed.
    """

    name: str
    proof: str
    subject: str | None = None
    groups: tuple[str, ...] = ()


class Sessions:
    """The file is made at the first sign-in. It has only hashes of the sessions' ids."""

    def __init__(self, workspace: Path) -> None:
        self._path = workspace / SESSIONS_FILE
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        stored = self._run("SELECT value FROM cookie_key")
        self.cookie_key: str = stored[0][0] if stored else secrets.token_hex(32)

    def begin(self, session: Session, seconds: float) -> str:
        """Gives the id of a new session."""
        id, now = secrets.token_urlsafe(32), time.time()
        self._run("INSERT OR IGNORE INTO cookie_key VALUES (1, ?)", self.cookie_key, create=True)
        self._run("DELETE FROM sessions WHERE ends <= ?", now)
        self._run("INSERT INTO sessions VALUES (?, ?, ?)", _digest(id), now + seconds, to_json(session))
        return id

    def find(self, id: str) -> Session | None:
        """The session, unless it has ended."""
        rows = self._run("SELECT document FROM sessions WHERE id = ? AND ends > ?", _digest(id), time.time())
        return from_json(Session, rows[0][0]) if rows else None

    def end(self, id: str) -> None:
        """End a session, if there is one."""
        self._run("DELETE FROM sessions WHERE id = ?", _digest(id))

    def close(self) -> None:
        """Close the file."""
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _run(self, sql: str, *values: object, create: bool = False) -> list[Any]:
        with self._lock:
            if self._connection is None and (create or self._path.exists()):
                self._connection = open_private(self._path, _SCHEMA)
            return self._connection.execute(sql, values).fetchall() if self._connection else []


def _digest(id: str) -> str:
    return hashlib.sha256(id.encode()).hexdigest()
