"""A workspace's folder: where its parts are, and who may write to it."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from copy import copy
from pathlib import Path

import sqlalchemy as sa

from graphingest.errors import BusyError, Message, UsageError, WorkspaceError
from graphingest.location import RECORDS_FILE
from graphingest.pipelines.settings import WorkspaceSettings
from graphingest.policy.callers import ADMIN, Caller
from graphingest.progress import Advance, Progress
from graphingest.records import tables
from graphingest.records.database import Records, from_json, to_json
from graphingest.records.placement import PlacementFile
from graphingest.records.relocation import settle
from graphingest.records.secrets import Secrets
from graphingest.storage.confinement import NotAllowedError
from graphingest.storage.faults import damaged_records
from graphingest.storage.files import DataStore
from graphingest.storage.locks import exclusive_lock, is_held
from graphingest.storage.places import durable_folder, force_to_disk

_POLL_SECONDS = 0.05
_precondition: ContextVar[Callable[[], None] | None] = ContextVar("precondition", default=None)


@contextmanager
def precondition(check: Callable[[], None]) -> Iterator[None]:
    """Have `check` called when the block first becomes the writer. No other writer can then come between."""
    token = _precondition.set(check)
    try:
        yield
    finally:
        _precondition.reset(token)


class WorkspaceFolder:
    """Nothing is created until something is written."""

    def __init__(self, path: Path) -> None:
        self.longest_wait = math.inf  # A server's requests wait less than the settings say.
        self.path = path
        self.store = path / "store"
        self.scratch = path / "scratch"
        self.tasks = path / "tasks"
        self.secrets = Secrets(path, self.tasks)
        self.placing = PlacementFile(path, self.secrets)
        self._records = Records(path / RECORDS_FILE, self._refuse_lost_records)
        self.caller = ADMIN
        self.may_write = True
        self._is_writing = False

    def seen_by(self, caller: Caller, *, may_write: bool = False) -> "WorkspaceFolder":
        """The folder whose records have only what is granted to a caller.

        One that `may_write` is for a single call: while it holds a lock it has all records, as writers need.
        """
        seen = copy(self)
        seen.caller, seen.may_write, seen._is_writing = caller, may_write, False
        return seen

    @property
    def data(self) -> DataStore:
        """The data store, where it is now."""
        return self.placing.store

    @property
    def exists(self) -> bool:
        """Whether the workspace has been created."""
        return self._records.path.is_file()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[sa.Connection]:
        """A transaction on the records. Write only inside `writing`, or with the index's lock."""
        self.require()
        filtered = self.caller.is_member and not self._is_writing
        with self._records.transaction(write=write, caller=self.caller, filtered=filtered) as connection:
            yield connection

    def revision(self) -> tuple[int, ...]:
        """A value that changes whenever the records do, or the data store's places."""
        self.require()
        return *self._records.revision(), *self.placing.stamp()

    def records_revision(self) -> tuple[int, ...] | None:
        """The same for the records alone, with fewer calls to the system. None if there are none yet."""
        try:
            return self._records.revision()
        except (FileNotFoundError, NotADirectoryError):
            return None

    def vacuum(self) -> None:
        """Shrink the records' file. Only the writer may call this."""
        self._records.vacuum()

    def require(self) -> None:
        """Raise unless the workspace exists."""
        if not self.exists:
            self._refuse_lost_records()
            raise WorkspaceError(
                f"There is no workspace at {self.path}.",
                Message("Run {ingest SOURCE} to make one, or name yours with {workspace=}."),
            )

    def _refuse_lost_records(self) -> None:
        """New records would name no file, and so all data would be cleared as leftovers."""
        # A workspace whose loading has always been deferred has no generation.
        is_laid_out = all(each.is_dir() for each in (self.placing.root, self.store, self.scratch))
        if is_laid_out or any(self.store.glob("generation-*")):
            raise damaged_records(f"{self._records.path} is missing or empty")

    @contextmanager
    def writing(self, progress: Progress, *, create: bool = False) -> Iterator[None]:
        """Be the workspace's only writer, after waiting for the one before, with a data store of its own."""
        with self.locked(progress, create=create):
            settle(self.placing, self.stored_keys, progress)
            with self.data.using_cache():
                yield

    def stored_keys(self) -> set[str]:
        """The keys of all files that the records keep alive."""
        with self.transaction() as connection:
            return set(connection.scalars(sa.select(tables.files.c.key)))

    @contextmanager
    def locked(self, progress: Progress, *, create: bool = False) -> Iterator[None]:
        """The writer's lock alone, for changing where the data store is."""
        if create and not self.exists:
            self._create()
        self.require()
        with self.turn(self.path, "Waiting for another writer to finish", progress):
            for folder in (self.placing.root, self.store, self.scratch):
                durable_folder(folder)
            if check := _precondition.get():
                _precondition.set(None)
                with self._as_writer(False):
                    check()
            yield

    @contextmanager
    def _as_writer(self, is_writing: bool) -> Iterator[None]:
        before, self._is_writing = self._is_writing, is_writing and self.caller.is_member
        try:
            yield
        finally:
            self._is_writing = before

    @contextmanager
    def turn(self, part: Path, waiting_text: str, progress: Progress) -> Iterator[None]:
        """Lock the workspace's folder or one within it, after waiting for as long as the settings allow."""
        if not self.may_write:
            raise NotAllowedError("Only admins and editors can change this.")
        patience = min(self.settings().writer_wait, self.longest_wait)
        deadline = time.monotonic() + patience
        with ExitStack() as waiting:
            announce: Advance | None = None
            while True:
                with exclusive_lock(part) as held:
                    if held:
                        waiting.close()
                        with self._as_writer(True):
                            yield
                        return
                if time.monotonic() >= deadline and announce:
                    raise BusyError(
                        f"Another process is still writing to {part} after {patience:g} seconds.",
                        Message("Try again when it has finished, or raise {workspace set writer_wait=}."),
                    )
                announce = announce or waiting.enter_context(progress.task(waiting_text))
                announce(0)  # This is where a task that has been cancelled stops.
                time.sleep(_POLL_SECONDS)

    def has_writer(self) -> bool:
        """Whether some process is writing now."""
        return is_held(self.path)

    def _create(self) -> None:
        if self.path.exists() and not self.path.is_dir():
            raise WorkspaceError(
                f"{self.path} is a file, not a folder.", Message("Name a folder with {workspace=}.")
            )
        if not self.exists:
            self._refuse_lost_records()
        # Leftovers in these folders are deleted, so they must not be somebody's own.
        for part in (
            self.placing.root,
            self.placing.cache_root,
            self.store,
            self.scratch,
            self.tasks,
            self.secrets.path,
        ):
            if part.exists() and not self.exists:
                raise WorkspaceError(
                    f"{self.path} is not a workspace, and already holds {part.name}.",
                    Message("Name a new or empty folder with {workspace=}."),
                )
        durable_folder(self.path.parent)
        self.path.mkdir(mode=0o700, exist_ok=True)  # It will hold a copy of whatever the sources guard.
        force_to_disk(self.path.parent)
        self._records.path.touch()

    def settings(self) -> WorkspaceSettings:
        """The workspace's settings, or the defaults if it does not exist yet."""
        if not self.exists:
            return WorkspaceSettings()
        with self.transaction() as connection:
            return read_settings(connection)

    def summaries(self, source: str) -> Path:
        """Where a file source keeps what it has found in its files."""
        return self.path / "summaries" / f"{source}.json"

    def mask_key(self, variable: str) -> bytes:
        """The key in an environment variable or, if none is named, the workspace's own."""
        if variable and not os.environ.get(variable):
            raise UsageError(f"The environment variable {variable}, which holds the mask key, is not set.")
        return os.fsencode(os.environ[variable] if variable else self.secrets.mask_key())


def read_settings(connection: sa.Connection) -> WorkspaceSettings:
    """The workspace's settings."""
    return from_json(
        WorkspaceSettings, connection.execute(sa.select(tables.workspace.c.settings)).scalar_one()
    )


def write_settings(connection: sa.Connection, settings: WorkspaceSettings) -> None:
    """Replace the workspace's settings."""
    connection.execute(tables.workspace.update().values(settings=to_json(settings)))
