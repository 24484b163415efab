"""Keeps a graph in the user's own triple store equal to an edition or a graphmart, by SPARQL Update.

Triples go in sorted order, and how many have arrived is recorded, so a delivery that broke off goes on from
there. The store's count then says whether it has done what it reported.
"""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import sqlalchemy as sa

from graphingest.errors import BusyError, ConflictError, GraphingestError, Message, Remedy, UsageError
from graphingest.graphs.components import Graph
from graphingest.graphs.delta import delta
from graphingest.graphs.differences import for_sparql
from graphingest.mapping.statements import LinesQuery, compile_rules, triples_sql
from graphingest.progress import Progress
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.iris import is_absolute_iri
from graphingest.records import deliveries
from graphingest.records.datasets import get_dataset
from graphingest.records.deliveries import Delivered, Delivery, Sent
from graphingest.records.edition_names import load_named_edition
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.tasks import StoredTask
from graphingest.storage.engine import Engine
from graphingest.storage.locks import exclusive_lock
from graphingest.tasks.endpoints import EndpointError, TaskEndpoint, revealed, shown
from graphingest.tasks.remote_graph import RemoteGraph
from graphingest.tasks.settings import TaskSettings
from graphingest.views.view import View, open_view, reading_editions

_RECORD_SECONDS = 2
_BATCH_BYTES = 4 << 20
_SUBJECT = "split_part(line, ' ', 1)"


@dataclass(frozen=True)
class Destination:
    """A graph of a store, or with "" the one of the edition's IRI. Without a `task`, a command delivers."""

    store: TaskEndpoint
    graph: str = ""
    task: int | None = None

    @classmethod
    def of_task(cls, folder: WorkspaceFolder, task: StoredTask, settings: TaskSettings) -> "Destination":
        """Where a task delivers, with its secrets."""
        url = revealed(folder, task, "deliver_to", settings.deliver_to)
        token = revealed(folder, task, "token", settings.token)
        return cls(
            TaskEndpoint.parse(f"The triple store {settings.deliver_to}", url, token), settings.graph, task.id
        )

    @classmethod
    def given(cls, url: str, graph: str, token: str) -> "Destination":
        """Where a command delivers."""
        if graph and not is_absolute_iri(graph):
            raise UsageError(f'"{graph}" is not an IRI.', "Give the whole IRI of the graph.")
        return cls(TaskEndpoint.parse(f"The triple store {shown('deliver_to', url)}", url, token), graph)


def deliver(
    folder: WorkspaceFolder, name: str, to: Destination, progress: Progress, *, replaces: bool = False
) -> Delivery:
    """Bring the remote graph up to date. If it `replaces` that, all triples are sent, whatever is there."""
    with reading_editions(folder, folder.caller) as (_, engine):
        with folder.transaction() as connection:
            newest = open_view(connection, folder.caller, name)
            version = _version(connection, name, newest)
        unknown = Delivered(name.partition("@")[0], to.store.identity, to.graph or newest.iri)
        with _only_delivery(folder, unknown):
            with folder.transaction(write=True) as connection:
                deliveries.require_no_rival(connection, to.task, unknown)
                state = _state(connection, to.task, unknown, progress)
            remote = RemoteGraph(to.store, unknown.graph, progress)
            remote.connect()
            if not (state or to.task or replaces) and (count := remote.count()) != 0:
                remote.require_updates()  # A wrong address or password is no reason to replace a graph.
                raise ConflictError(
                    f"<{unknown.graph}> {f'has {count:,}' if count else 'may have'} triples in that store "
                    f"that are not from a delivery of {unknown.dataset}."
                    + " The store does not answer a query for their number."
                    * (count is None),
                    Message(
                        "Name another with {}, or delete them with {}.",
                        Remedy(graph=None),
                        Remedy(replace=True),
                    ),
                )
            sender = _Sender(
                folder, to.task, remote, unknown if replaces else state or unknown, engine, progress
            )
            return sender.deliver(newest, version)


def _version(connection: sa.Connection, name: str, view: View) -> Sent:
    """A Default Edition can be found again by its run. Anything else can only be recognised."""
    if view.blend or "@" in name:
        return Sent(0, view.triples, view.digest)
    return Sent(get_dataset(connection, name).run or 0, view.triples)


@contextmanager
def _only_delivery(folder: WorkspaceFolder, state: Delivered) -> Iterator[None]:
    place = hashlib.sha256(f"{state.store} {state.graph}".encode()).hexdigest()[:16]
    (lock := folder.tasks / f"delivery-{place}").mkdir(parents=True, exist_ok=True)
    with exclusive_lock(lock) as held:
        if not held:
            raise BusyError(
                f"Another delivery to <{state.graph}> is running.", "Try again when it has ended."
            )
        yield


def _state(
    connection: sa.Connection, task: int | None, unknown: Delivered, progress: Progress
) -> Delivered | None:
    """What the graph is known to hold."""
    for each in deliveries.list_deliveries(connection, task):
        is_same_graph = (each.store, each.graph) == (unknown.store, unknown.graph)
        if is_same_graph and each.dataset == unknown.dataset:
            return each
        if task and each.dataset == unknown.dataset:
            progress.note(f"The destination has changed. <{each.graph}> is left as it is at the old one.")
            deliveries.delete_deliveries(connection, task, each.dataset)
    return None


class _Sender:
    def __init__(
        self,
        folder: WorkspaceFolder,
        task: int | None,
        remote: RemoteGraph,
        state: Delivered,
        engine: Engine,
        progress: Progress,
    ) -> None:
        self._folder = folder
        self._task = task
        self._remote = remote
        self._state = state
        self._engine = engine
        self._progress = progress
        self._changed: list[LinesQuery] = []
        self._added = self._removed = 0

    def deliver(self, newest: Graph, version: Sent) -> Delivery:
        state, empty = self._state, replace(newest, components=(), triples=0)
        held, begun = (
            newest if each == version else self._as_sent(each) for each in (state.whole, state.begun)
        )
        held = held or (empty if state.done and not state.whole else None)
        if held is None or (state.begun and begun is None):
            if state.whole and not version.digest:
                self._progress.note(
                    f"The delivered run has been deleted or changed, so <{state.graph}> is replaced."
                )
            count = self._replace(newest, version)
        else:
            if state.begun and begun:
                self._send(held, held := begun, state.begun, state.done)
            self._send(held, newest, version)
            count = self._mended(newest, version)
        if count is None:
            self._progress.note("The store answers no query at that address, so nothing was checked.")
        return Delivery(state.graph, self._added, self._removed, count)

    def _as_sent(self, sent: Sent | None) -> Graph | None:
        """The edition that was sent, unless it is gone or has lost triples since."""
        if sent is None or sent.digest:
            return None
        try:
            with self._folder.transaction() as connection:
                graph = load_named_edition(connection, f"{self._state.dataset}@run:{sent.run}")
        except GraphingestError:
            return None
        return graph if graph.triples == sent.triples else None

    def _record(self, whole: Sent | None, begun: Sent | None = None, done: int = 0) -> None:
        self._state = replace(self._state, whole=whole, begun=begun, done=done)
        with self._folder.transaction(write=True) as connection:
            deliveries.save_delivery(connection, self._task, self._state)

    def _replace(self, newest: Graph, version: Sent) -> int | None:
        self._record(None)
        self._remote.drop()
        self._send(replace(newest, components=(), triples=0), newest, version)
        if not self._is_right(count := self._remote.count(), newest):
            self._record(None)
            raise EndpointError(
                f"{self._remote.name} reported success, but counts {count:,} triples in <{self._remote.iri}> "
                f"after it was dropped and {newest.triples:,} were sent.",
                "See that store's log. Something else may write to the graph, or the store may infer.",
            )
        return count

    def _send(self, old: Graph, new: Graph, version: Sent, done: int = 0) -> None:
        """Send the difference, but for its first `done` triples."""
        with self._progress.task("Finding what to deliver"):
            change, remote, whole = delta(old, new, self._engine), self._remote, self._state.whole
        steps = (
            (remote.delete, change.removed),
            (remote.insert, change.added),
            (remote.insert, change.restated),
        )
        if total := sum(triples.count for _, triples in steps):
            self._record(whole, version, done)
            start, recorded = 0, time.monotonic()
            try:
                with self._progress.task(f"Delivering to <{remote.iri}>", "triples", total - done) as advance:
                    for write, triples in steps:
                        for count in write(self._sorted(triples.parts, skipped=done - start)):
                            done += count
                            if time.monotonic() > recorded + _RECORD_SECONDS:
                                self._record(whole, version, done)
                                recorded = time.monotonic()
                            advance(count)
                        start += triples.count
            finally:
                self._record(whole, version, done)
        self._record(version)
        self._changed += [*change.removed.parts, *change.added.parts] if old.triples else []
        self._added += change.added.count
        self._removed += change.removed.count

    def _mended(self, newest: Graph, version: Sent) -> int | None:
        """The store's count, once it is right. Most faults are in the entities that have just changed."""
        if self._is_right(count := self._remote.count(), newest):
            return count
        differs = f"The store counts {count:,} triples in place of {newest.triples:,}"
        if self._changed:
            self._progress.note(f"{differs}, so the entities that have changed are sent again.")
            self._record(None)  # If this breaks off, more is missing than a difference would bring.
            subjects, _ = self._engine.materialize(
                f"SELECT DISTINCT {_SUBJECT} AS line FROM ({_lines(self._changed)})"
            )
            everything = _lines(compile_rules(newest.rules, self._engine))
            theirs = f"FROM ({everything}) WHERE {_SUBJECT} IN (FROM {subjects})"
            with self._progress.task("Mending") as advance:
                for write, sql in (
                    (self._remote.delete_about, f"FROM {subjects}"),
                    (self._remote.insert, theirs),
                ):
                    for each in write(self._fetched(sql, self._changed)):
                        advance(each)
            if self._is_right(count := self._remote.count(), newest):
                self._record(version)
                return count
            differs = "That was not enough"
        self._progress.note(f"{differs}, so <{self._remote.iri}> is replaced.")
        return self._replace(newest, version)

    def _is_right(self, count: int | None, graph: Graph) -> bool:
        """A store may keep `1.50` and `1.5` as one value, and so have fewer where a property has several."""
        if count is None or count >= graph.triples:
            return count in (None, graph.triples)
        return graph.triples - count <= self._engine.number(
            "SELECT sum(n - 1) FROM (SELECT count(DISTINCT (value, datatype)) AS n "
            f"FROM ({triples_sql(graph.rules, self._engine)}) "
            f"WHERE datatype NOT IN ('', '{Kind.STRING.datatype}') AND datatype NOT LIKE '@%' "
            "GROUP BY subject, predicate)"
        )

    def _sorted(self, parts: Sequence[LinesQuery], skipped: int) -> Iterator[bytes]:
        return self._fetched(f"{_lines(parts)} ORDER BY line OFFSET {skipped}", parts) if parts else iter(())

    def _fetched(self, sql: str, parts: Sequence[LinesQuery]) -> Iterator[bytes]:
        rows = max(_BATCH_BYTES // max(each.row_bytes for each in parts), 1)
        for batch in self._engine.batches(sql, rows):
            yield from (for_sparql(each.encode()) for each in batch["line"].to_pylist())


def _lines(parts: Sequence[LinesQuery]) -> str:
    """A query with each `line` of N-Triples."""
    texts = " UNION ALL ".join(f"SELECT text FROM ({each.sql})" for each in parts) or "SELECT '' AS text"
    lines = f"SELECT unnest(string_split(text, chr(10))) AS line FROM ({texts})"
    return f"SELECT line FROM ({lines}) WHERE line <> ''"
