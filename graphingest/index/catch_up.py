"""Oxigraph as an index of the editions and the catalog, which catches up with commits under its own lock.

The lock is on the store's folder, and a writer takes it after its own. Whoever deletes or rewrites an edition
holds it too, so an edition stays as it is while it is being loaded.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa
from pyoxigraph import Quad

from graphingest.catalog.description import catalog_quads, format_1_quads
from graphingest.errors import GraphingestError, Message
from graphingest.graphs.components import Graph, model_graph_iri
from graphingest.graphs.delta import Delta
from graphingest.index.background import ahead_of_background
from graphingest.index.generations import drafting_folder, remove_generations
from graphingest.index.sync import CatalogAmendment, GraphStore
from graphingest.index.text_shards import wanted_shards
from graphingest.progress import Progress
from graphingest.records import catalog, editions
from graphingest.records.editions import StoredGraph
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.graphmarts import blend_store_name, current_blends
from graphingest.records.store_loading import wanted_editions
from graphingest.storage.engine import Engine, open_engine
from graphingest.storage.locks import exclusive_lock
from graphingest.storage.places import durable_folder


@dataclass(frozen=True)
class Prepared:
    """What a writer has at hand after its commit, so that the index need not work it out again.

    `graphs` go by the numbers of their editions. `deltas` go by pairs of those, and are queries on `engine`.
    """

    engine: Engine
    graphs: Mapping[int, Graph] = field(default_factory=dict)
    deltas: Mapping[tuple[int, int], Delta] = field(default_factory=dict)


@dataclass(frozen=True)
class Lag:
    """An edition as the index holds it, and as it now is. None stands for no graph."""

    held: StoredGraph | None
    wanted: StoredGraph | None

    @property
    def iris(self) -> set[str]:
        """Its graphs, before and after."""
        return {
            iri for each in (self.held, self.wanted) if each for iri in (each.iri, model_graph_iri(each.iri))
        }


def find_lags(connection: sa.Connection) -> list[Lag]:
    """The editions in which the index differs from what it is to hold."""
    wanted = {each.label: each for each in wanted_editions(connection)}
    held = {each.label: each for each in editions.current_generation(connection).graphs}
    lags = (Lag(held.get(label), wanted.get(label)) for label in held | wanted)
    return [each for each in lags if each.held != each.wanted]


class Index:
    """The index, for the holder of its lock. Every change to it updates the catalog graph too."""

    def __init__(
        self, folder: WorkspaceFolder, progress: Progress, prepared: Prepared | None, resources: ExitStack
    ) -> None:
        self._folder = folder
        self._progress = progress
        self._given = prepared
        self._resources = resources
        with folder.transaction() as connection:
            self._current = editions.current_generation(connection)

    def behind(self, graphs: Collection[str] | None) -> list[str]:
        """The names of the editions that `catch_up` would load."""
        return [each.wanted.label for each in self._lags(graphs) if each.wanted]

    def catch_up(self, graphs: Collection[str] | None = None) -> None:
        """Bring the catalog graph and these graphs up to date, or all. Editions are recorded one by one."""
        lags = self._lags(graphs)
        if self._current.name is None:
            self._build([each.wanted for each in lags if each.wanted])
        else:
            for each in lags or [Lag(None, None)]:
                self._advance(each)

    def drop(self, dataset: str, name: str | None = None) -> None:
        """Take out one of a dataset's editions, or all. Those that still exist are then behind."""
        for each in self._current.graphs:
            if each.dataset == dataset and name in (None, each.name):
                self._advance(Lag(each, None))

    def rebuild(self, graphs: Collection[str] | None = None) -> int:
        """Load these editions, or all that belong there, into an empty store. Gives their size in triples."""
        with self._folder.transaction() as connection:
            wanted = [each for each in wanted_editions(connection) if graphs is None or each.iri in graphs]
        # The stores of graphmarts go too, and come back when they are needed.
        remove_generations(self._folder.store, keep=(self._build(wanted),))
        return sum(each.triples for each in wanted)

    def compact(self) -> int:
        """Merge the store's files. Gives the number of triples in the editions that it holds."""
        self.catch_up(())
        self._record(self._store().compact(), {}, ())
        return sum(each.triples for each in self._current.graphs)

    def _lags(self, graphs: Collection[str] | None) -> list[Lag]:
        with self._folder.transaction() as connection:
            return [each for each in find_lags(connection) if graphs is None or each.iris & {*graphs}]

    def _advance(self, lag: Lag) -> None:
        held, wanted = lag.held, lag.wanted
        entries, amendment = self._catalog_lag()
        if not (held or wanted or entries):
            return
        old, new = (self._load(each.edition) if each else None for each in (held, wanted))
        delta = self._prepared.deltas.get((held.edition, wanted.edition)) if held and wanted else None
        generation = self._store().sync(old, new, amendment, delta)
        holding: dict[str, int | None] = {held.iri: None} if held else {}
        holding |= {wanted.iri: wanted.edition} if wanted else {}
        self._record(generation, holding, entries)

    def _build(self, graphs: Collection[StoredGraph]) -> str:
        entries, amendment = self._catalog_lag()
        generation = self._store().build([each.edition for each in graphs], amendment)
        leaving = dict.fromkeys(each.iri for each in self._current.graphs)
        self._record(generation, leaving | {each.iri: each.edition for each in graphs}, entries)
        return generation

    def _record(
        self, generation: str, holding: Mapping[str, int | None], entries: Collection[catalog.LaggingEntry]
    ) -> None:
        with self._folder.transaction(write=True) as connection:
            editions.save_generation(connection, generation, holding)
            catalog.mark_indexed(connection, entries)
            self._current = editions.current_generation(connection)

    def _catalog_lag(self) -> tuple[list[catalog.LaggingEntry], CatalogAmendment]:
        with self._folder.transaction() as connection:
            entries, iri = catalog.lagging_entries(connection), catalog.catalog_iri(connection)
        held = [each.held for each in entries if each.held]
        before = catalog_quads(None, held) | format_1_quads(held)
        after = catalog_quads(iri if entries else None, filter(None, (each.wanted for each in entries)))
        return entries, CatalogAmendment(frozenset(before - after), frozenset(after - before))

    def _held_catalog(self) -> set[Quad]:
        with self._folder.transaction() as connection:
            return catalog_quads(None, catalog.indexed_entries(connection))

    def _load(self, edition: int) -> Graph:
        if edition in self._prepared.graphs:
            return self._prepared.graphs[edition]
        with self._folder.transaction() as connection:
            return editions.load_edition(connection, edition)

    def _store(self) -> GraphStore:
        root, engine = self._folder.store, self._prepared.engine
        return GraphStore(root, self._current, self._load, self._held_catalog, engine, self._progress)

    @cached_property
    def _prepared(self) -> Prepared:
        if self._given:
            return self._given
        data, enter = self._folder.data, self._resources.enter_context
        enter(data.pinned())
        # The writer empties `scratch` whenever it likes, so the engine spills beside the store.
        return Prepared(enter(open_engine(data, enter(drafting_folder(self._folder.store)))))


@contextmanager
def locked_index(
    folder: WorkspaceFolder,
    progress: Progress,
    prepared: Prepared | None = None,
    *,
    in_background: bool = False,
) -> Iterator[Index]:
    """Be the only one to change the index. A load that is `in_background` is ended for any other work.

    Afterwards, the generations that nothing needs are deleted.
    """
    folder.require()
    durable_folder(folder.store)
    with (
        nullcontext() if in_background else ahead_of_background(folder),
        folder.turn(folder.store, "Waiting for the graph store", progress),
    ):
        try:
            with ExitStack() as resources:
                yield Index(folder, progress, prepared, resources)
        finally:
            _tidy(folder)


def wanted_generations(connection: sa.Connection, store: Path) -> tuple[str, ...]:
    """What the names of the store's folders begin with that are not leftovers."""
    blends = map(blend_store_name, current_blends(connection))
    current = filter(None, [editions.current_generation(connection).name])
    return *current, *blends, *wanted_shards(connection, store)


def remove_drafts(folder: WorkspaceFolder) -> None:
    """Delete what a killed load has left. If another has the index's lock, that one will."""
    with exclusive_lock(folder.store) as held:
        if held:
            _tidy(folder)


def _tidy(folder: WorkspaceFolder) -> None:
    with suppress(OSError, sa.exc.OperationalError):  # The collector tries again.
        with folder.transaction() as connection:
            wanted = wanted_generations(connection, folder.store)
        remove_generations(folder.store, wanted)


def behind_after(committed: str, error: GraphingestError) -> GraphingestError:
    """The error for an index that has failed or been cancelled after a commit, which stands."""
    # Only the first sentence is true here: the others say that nothing was changed.
    reason = error.cause.partition(". ")[0].removesuffix(".")
    return GraphingestError(
        f"{committed}, but the graph store is behind.\n{reason}.", Message("Run {store sync}.")
    )
