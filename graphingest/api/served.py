"""A workspace as a server offers it to others: with limits, and with long work kept out of its process."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from graphingest.api.access import TOKEN_PREFIX
from graphingest.api.context import Context, PathLike
from graphingest.api.editors import error_for, require_editor, result_for
from graphingest.api.operations import Operation, Operations
from graphingest.api.workspace import Workspace
from graphingest.errors import BusyError, GraphingestError
from graphingest.index.generations import CompactionState
from graphingest.options.access import Role
from graphingest.policy.callers import Caller
from graphingest.rdf.edition_names import EditionName
from graphingest.records import editions
from graphingest.records.access import PUBLIC, HashedCredential
from graphingest.records.server_address import announced
from graphingest.records.sessions import Session, Sessions
from graphingest.sparql.limits import QueryLimits, overloaded
from graphingest.sparql.queries import ChosenGraphs, MissingGraphs, Queries
from graphingest.sparql.results import QueryResult
from graphingest.sparql.scope import Scope
from graphingest.storage.confinement import Confinement, confined
from graphingest.storage.faults import storage_faults
from graphingest.storage.locks import is_held
from graphingest.tables.queries import SqlQueries
from graphingest.tables.results import SqlResult

__all__ = [
    "PUBLIC",
    "TOKEN_PREFIX",
    "Caller",
    "ChosenGraphs",
    "Endpoint",
    "HashedCredential",
    "QueryLimits",
    "Role",
    "ServedWorkspace",
    "Session",
    "Sessions",
    "VisibleGraphs",
    "require_editor",
]
_WRITER_WAIT_SECONDS = 5
_MOST_LOADS = 2  # Readers start these, and must leave room for the work of admins.
_POLL_SECONDS = 0.05
_MOST_CALLERS = 2000  # Those with the same rights count as one.


@dataclass(frozen=True)
class Endpoint:
    """An edition or a graphmart by its name, or with None all Default Editions."""

    name: str | None = None
    is_graphmart: bool = False


@dataclass(frozen=True)
class VisibleGraphs:
    """The graphs that a query sees without FROM, and those that it can name."""

    default: tuple[str, ...]
    named: tuple[str, ...]


class ServedWorkspace(Workspace):
    """Its queries keep to `limits`, and its changes wait only briefly for another writer."""

    def __init__(self, path: PathLike, limits: QueryLimits) -> None:
        super().__init__(path)
        self.limits = limits
        self.operations = Operations(self)
        self._context.folder.longest_wait = _WRITER_WAIT_SECONDS
        self._queries = self._context.queries = _ServedQueries(self._context, limits, self.operations, None)
        self.sessions = Sessions(self.path)
        self._whole = self
        self._seen = lru_cache(_MOST_CALLERS)(partial(self._for_caller, may_write=False))

    def seen_by(self, caller: Caller) -> "ServedWorkspace":
        """The workspace in which only what a caller may read exists. Only an admin can change it."""
        return self._whole if caller.is_admin else self._seen(caller)

    def for_editing(self, target: str) -> "ServedWorkspace":
        """The same workspace for one change to a dataset or a graphmart, if the caller is its editor."""
        require_editor(self.caller, target)
        return self if self.caller.is_admin else self._for_caller(self.caller, may_write=True)

    def _for_caller(self, caller: Caller, *, may_write: bool) -> "ServedWorkspace":
        """It has handles and caches of its own, and shares the limits, the workers and the operations."""
        whole, seen = self._whole, copy(self._whole)
        seen._open(whole._context.folder.seen_by(caller, may_write=may_write), whole._context.progress)
        queries = _ServedQueries(seen._context, self.limits, self.operations, whole._queries)
        seen._queries = seen._context.queries = queries
        return seen

    @property
    def caller(self) -> Caller:
        """Whose views it gives."""
        return self._context.caller

    def start(self, title: str, function: Callable[..., object], /, **arguments: object) -> Operation:
        """Start an operation whose workspace has the same rights as this one."""
        if not self.caller.is_admin:
            function = partial(_as_caller, self.caller, self._context.folder.may_write, function)
        return self.operations.start(title, function, **arguments)

    def close(self) -> None:
        """Cancel the operations, and end the idle query processes."""
        self.operations.close()
        self.sessions.close()
        self.audit.log.try_flush()
        super().close()

    def confined(self) -> AbstractContextManager[None]:
        """Within this, the thread's calls may name only the files and variables that `access` allows."""
        return confined(Confinement(self.path))

    def query_graphs(self, query: str, endpoint: Endpoint, graphs: ChosenGraphs | None) -> QueryResult:
        """`query`, with graphs that take the place of its FROM and FROM NAMED."""
        with storage_faults():
            return self._queries.run(query, endpoint.name, None, "auto", graphs, self._scope(endpoint))

    @storage_faults()
    def generated_sql(self, write: Callable[[], str], edition: str | None) -> SqlResult:
        """`sql` that a picklable function writes, within the query's limits. None gives no tables."""
        queries = SqlQueries(self._context.folder, self._queries, edition)
        return (queries if edition else queries.without_tables()).run(write)

    @storage_faults()
    def visible_graphs(self, endpoint: Endpoint) -> VisibleGraphs:
        """The graphs that the queries at an endpoint can see."""
        scope = self._scope(endpoint)
        named = scope.apart.named if scope.apart else filter(None, scope.known)
        return VisibleGraphs(scope.default, tuple(dict.fromkeys(named)))

    def _scope(self, endpoint: Endpoint) -> Scope:
        """Datasets and graphmarts share their names, and an endpoint means only one kind."""
        try:
            scope = self._queries.scope(endpoint.name)
        except GraphingestError:
            self._require_kind(endpoint)
            raise
        if scope.is_graphmart != endpoint.is_graphmart:
            self._require_kind(endpoint)
        return scope

    def _require_kind(self, endpoint: Endpoint) -> None:
        if name := endpoint.name:  # Each raises, with near names.
            _ = self.graphmarts[name] if endpoint.is_graphmart else self.datasets[EditionName.of(name).owner]

    @contextmanager
    def served_at(self, url: str, token: str | None) -> Iterator[None]:
        """Create the workspace if it is new, start the query processes, and let commands find the address."""
        self._context.create()
        self._queries.workers.start(self.limits.running)
        with announced(self.path, url, token):
            yield

    @storage_faults()
    def can_use_compacting(self) -> bool:
        """Whether the graph store has changed since it was last compacted, and nothing is writing."""
        folder = self._context.folder
        with self._context.reading() as connection:
            name = editions.current_generation(connection).name
        return (
            name is not None
            and not CompactionState.of(folder.store / name).merged
            and not folder.has_writer()
            and not is_held(folder.store)  # Compacting would end a load in the background.
        )

    def query_load(self) -> tuple[int, int]:
        """How many queries are running, and how many are waiting."""
        turns = self._queries.workers.turns
        return (turns.running, turns.waiting) if turns else (0, 0)


class _ServedQueries(Queries):
    """Loads a graph store in an operation, which goes on if its query gives up."""

    def __init__(
        self, context: Context, limits: QueryLimits, operations: Operations, admins: "_ServedQueries | None"
    ) -> None:
        super().__init__(context.folder, context.progress, limits, context.caller)
        self._operations = operations
        self._admins = admins
        self.workers = admins.workers if admins else self.workers
        self._loads: dict[MissingGraphs, str] = {}
        self._starting = threading.Lock()
        self._awaiting = threading.Semaphore(limits.in_flight)

    def load(self, lacking: MissingGraphs) -> Path | None:
        if self._admins:
            return self._admins.load(lacking)
        if not self._awaiting.acquire(blocking=False):
            raise overloaded()
        try:
            deadline = time.monotonic() + self.scope(lacking.edition).timeout
            # A publish is likely to be loading those graphs already, and then no operation is needed.
            while lacking.graphs and is_held(self._folder.store) and self._lacks(lacking.graphs):
                if time.monotonic() >= deadline:
                    raise _still_loading()
                time.sleep(_POLL_SECONDS)
            if lacking.graphs and not self._lacks(lacking.graphs):
                return None
            operation = self._operations.wait(self._start(lacking), max(deadline - time.monotonic(), 0))
        finally:
            self._awaiting.release()
        if operation.status == "running":
            if lacking.texts:
                raise BusyError("The text is being indexed for searches.", "Try again in a little while.")
            raise _still_loading()
        if operation.error:
            raise operation.error
        store: Path | None = operation.result
        return store

    def _lacks(self, graphs: frozenset[str]) -> bool:
        return not graphs.isdisjoint(self.scope(None).state.behind)

    def _start(self, lacking: MissingGraphs) -> str:
        """The operation that loads these graphs, which is started unless it is running."""
        with self._starting:
            running = {each.id for each in self._operations.list() if each.status == "running"}
            self._loads = {key: id for key, id in self._loads.items() if id in running}
            if (id := self._loads.get(lacking)) is None:
                if len(self._loads) >= _MOST_LOADS:
                    raise overloaded()
                title = (
                    f"Index the text of {lacking.edition or 'all datasets'}"
                    if lacking.texts
                    else f"Load {lacking.edition or 'deferred editions'} into the graph store"
                )
                id = self._loads[lacking] = self._operations.start(title, _load, lacking=lacking).id
            return id


def _still_loading() -> BusyError:
    return BusyError(
        "This query needs the graph store, which is being loaded.", "Try again in a little while."
    )


def _load(workspace: Workspace, lacking: MissingGraphs) -> Path | None:
    return workspace._context.queries.load(lacking)


def _as_caller(
    caller: Caller,
    may_write: bool,
    function: Callable[..., object],
    workspace: Workspace,
    /,
    **arguments: object,
) -> object:
    context = workspace._context
    workspace._open(context.folder.seen_by(caller, may_write=may_write), context.progress)
    try:
        return result_for(caller, function(workspace, **arguments))
    except GraphingestError as error:
        raise error_for(caller, error) from None
