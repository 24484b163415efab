"""What the records say for a query: its graphs, prefixes and limits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import sqlalchemy as sa

from graphingest.errors import Message, QueryError, Remedy
from graphingest.graphs.components import model_graph_iri
from graphingest.policy.callers import READER, Caller
from graphingest.progress import Progress
from graphingest.rdf.overlap import overlapping_groups
from graphingest.records import builds, editions, graphmarts
from graphingest.records.catalog import catalog_iri, lagging_catalogs
from graphingest.records.datasets import (
    DatasetInfo,
    all_prefixes,
    failing_datasets,
    get_dataset,
    list_datasets,
)
from graphingest.records.edition_names import find_edition
from graphingest.records.editions import StoredGraph
from graphingest.records.folder import WorkspaceFolder, read_settings
from graphingest.records.graphmarts import GraphmartRecord
from graphingest.records.visibility import unrestricted
from graphingest.sparql.misspellings import AbsentTerms, Misspellings
from graphingest.sparql.protocol import GraphKey, WorkspaceState
from graphingest.views.exposed import exposed_graphs, require_nothing_exposed

_MOST_STATES = 16


@dataclass(frozen=True)
class SeparateStore:
    """The graphs of a past run or a graphmart, which get a store of their own when a query needs Oxigraph.

    `path` and `load` are told whether the query names graphs.
    """

    named: tuple[str, ...]
    path: Callable[[bool], Path]
    load: Callable[[Path, bool, Progress], Path]
    note: str = ""


@dataclass(frozen=True)
class Scope:
    """`default` are the graphs that a query sees without FROM, and `known` all that exist.

    `warnings` has a note for those who read a graph. If it `withholds` any, the store has more than `known`.
    `graphmarts` are not seen here. It has their names by the start of their IRIs.
    """

    state: WorkspaceState
    timeout: float
    default: tuple[str, ...]
    known: list[str]
    warnings: dict[str, str]
    graphs: tuple[StoredGraph, ...] = ()
    apart: SeparateStore | None = None
    is_graphmart: bool = False
    spelling: Misspellings | AbsentTerms | None = None
    withholds: bool = False
    is_for_member: bool = False
    graphmarts: dict[str, str] = field(default_factory=dict)
    shards: dict[tuple[str, ...], list[str]] = field(default_factory=dict)  # Of the text index, by graphs.
    staleness: dict[int, tuple[str, ...]] = field(default_factory=dict)  # A graphmart's notes, for a second.
    _overlaps: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)
    _states: dict[tuple[object, ...], WorkspaceState] = field(default_factory=dict)

    @cached_property
    def visible(self) -> dict[str, None]:
        """The known graphs, each once."""
        return dict.fromkeys(filter(None, self.known))

    def state_for(self, query: str, graphs: tuple[str, ...] | None) -> WorkspaceState:
        """Without the prefixes and graphs that a query cannot use. They grow with the number of datasets.

        `graphs` are those that it reads, or None if it may read any.
        """
        whole, has_escapes = self.state, "\\u" in query or "\\U" in query
        names = tuple([name for name in whole.prefixes if has_escapes or name in query])
        if state := self._states.get((names, graphs)):
            return state
        seen = whole.graphs if graphs is None else filter(whole.graphs.__contains__, graphs)
        prefixes = {name: whole.prefixes[name] for name in names}
        # Members differ only in their prefixes and graphs, so plans are shared where those agree.
        is_shared = self.is_for_member and graphs is not None and whole.trimmed.isdisjoint(graphs)
        state = replace(
            whole,
            caller=(tuple(prefixes.items()), graphs) if is_shared else whole.caller,
            prefixes=prefixes,
            graphs={iri: whole.graphs[iri] for iri in seen},
            behind=whole.behind if graphs is None else whole.behind.intersection(graphs),
        )
        if len(self._states) >= _MOST_STATES:
            self._states.clear()
        self._states[names, graphs] = state
        return state

    def overlapping(self, folder: WorkspaceFolder, iris: tuple[str, ...]) -> tuple[str, ...]:
        """Some of these graphs that may share triples, if there are any."""
        if len(iris) < 2:
            return ()
        if iris not in self._overlaps:
            involved = [each for each in self.graphs if {each.iri, model_graph_iri(each.iri)} & set(iris)]
            with folder.transaction() as connection:
                found = self.is_graphmart and graphmarts.find_blend(connection, f"{self.state.edition}")
                footprints = (
                    found[0].footprints() if found else editions.load_footprints(connection, involved)
                )
            groups = overlapping_groups((each, iri) for iri in iris for each in footprints.get(iri, ()))
            sharing = (tuple(sorted(set(group))) for group in groups)
            self._overlaps[iris] = next((each for each in sharing if len(each) > 1), ())
        return self._overlaps[iris]


def read_scope(
    folder: WorkspaceFolder, caller: Caller, revision: tuple[int, ...], edition: str | None
) -> Scope:
    """The scope of a caller's queries on one edition or graphmart, or on all Default Editions."""
    with folder.transaction() as connection:
        if edition:
            require_nothing_exposed(connection, caller, edition)
        if edition and (found := graphmarts.list_graphmarts(connection, edition)):
            return _of_graphmart(folder, caller, revision, connection, found[0])
        settings, generation = read_settings(connection), editions.current_generation(connection)
        prefixes, graphs = all_prefixes(connection), editions.current_editions(connection)
        withheld = exposed_graphs(connection, caller, graphs)
        graphs = tuple(each for each in graphs if each not in withheld)
        failing = [get_dataset(connection, name) for name in sorted(failing_datasets(connection))]
        one, past = (None, None) if edition is None else _chosen_edition(connection, edition)
        chosen, catalog = [one] if one else list_datasets(connection), catalog_iri(connection)
        catalogs = lagging_catalogs(connection)
        blends = {each.namespace.root: each.name for each in graphmarts.list_graphmarts(connection)}
    if all(each.run is None for each in chosen) and (one or not catalog):
        publish = Remedy("publish", edition) if edition else Remedy("publish DATASET")
        raise QueryError("Nothing has been published yet.", Message("Run {}.", publish))
    prefixes |= {"": chosen[0].namespace} if len(chosen) == 1 else {}
    numbers = {one.graph: past} if one and past else {each.iri: each.edition for each in graphs}
    alike = caller if caller.is_admin else READER  # Workers keep an edition once for all who may read it.
    keys = [GraphKey(alike, "edition", number, iri) for iri, number in numbers.items()]
    keys += [GraphKey(alike, "model", number, model_graph_iri(iri)) for iri, number in numbers.items()]
    keys += [GraphKey(caller, "catalog", 0, catalog)] if catalog and not past else []
    lagging = list(numbers) if past else [e.iri for e in set(graphs) ^ (set(generation.graphs) - withheld)]
    trimmed = frozenset([catalog] if catalog and caller.is_member else [])
    behind = frozenset([*lagging, *map(model_graph_iri, lagging), *catalogs, *trimmed])
    store = folder.store / generation.name if generation.name else None
    state = WorkspaceState(
        caller,
        revision,
        edition,
        folder.data,
        store,
        {key.iri: key for key in keys},
        behind,
        prefixes,
        settings.query_memory_mb,
        trimmed,
    )
    default = tuple(each.graph for each in chosen if each.run is not None)
    known = [
        *(iri for each in graphs for iri in (each.iri, model_graph_iri(each.iri))),
        catalog or "",
        *default,
    ]
    stale = {
        each.graph: f"Dataset {each.name} has older data for jobs whose last run failed (stale): "
        f"{', '.join(each.stale_jobs)}."
        for each in failing
        if each.stale_jobs and not past
    }
    apart = _of_past_run(folder, f"{edition}", one, past) if one and past else None
    spelling = AbsentTerms(folder, edition) if edition and "@" in edition else Misspellings(folder)
    return Scope(
        state,
        settings.query_timeout,
        default,
        known,
        stale,
        graphs,
        apart,
        spelling=spelling,
        withholds=bool(withheld) or caller.is_member,
        is_for_member=caller.is_member,
        graphmarts=blends,
    )


def _of_past_run(folder: WorkspaceFolder, name: str, info: DatasetInfo, edition: int) -> SeparateStore:
    def load(path: Path, _: bool, progress: Progress) -> Path:
        from graphingest.index.separate_stores import load_past

        return load_past(folder, info.name, edition, path, progress)

    note = f"In {name}, GRAPH and FROM see only that edition and its model."
    path = folder.store / f"generation-of-run-{info.run}"
    return SeparateStore((info.graph, model_graph_iri(info.graph)), lambda _: path, load, note=note)


def _of_graphmart(
    folder: WorkspaceFolder,
    caller: Caller,
    revision: tuple[int, ...],
    connection: sa.Connection,
    record: GraphmartRecord,
) -> Scope:
    """Layers and the model are loaded as graphs of their own only for queries that name graphs."""
    number, settings = graphmarts.require_active(record), read_settings(connection)
    (build,) = builds.list_builds(connection, record.name, number)
    whole = record.namespace.default_edition
    # A member gets no layers, and a model without what is hidden. All members get the same.
    trimmed = frozenset([model_graph_iri(whole)] if caller.is_member else [])
    named = tuple(trimmed) or build.named_graphs(record.namespace)
    alike = Caller(is_admin=False, granted=frozenset([record.name])) if caller.is_member else caller
    keys = {iri: GraphKey(alike, "blend", number, iri) for iri in (whole, *named)}

    def path(names_graphs: bool) -> Path:
        return folder.store / (graphmarts.blend_store_name(f"{record.blend}") + "-graphs" * names_graphs)

    def load(path: Path, names_graphs: bool, progress: Progress) -> Path:
        from graphingest.index.separate_stores import load_graphs
        from graphingest.storage.engine import open_engine

        progress.note(f"Loading {record.name} into a graph store first, since this query needs Oxigraph.")
        with folder.data.pinned(), open_engine(folder.data) as engine:
            with folder.transaction() as connection, unrestricted(connection):  # All callers share the store.
                contents = builds.load_contents(connection, number)
            if contents and names_graphs:
                load_graphs(contents.blend.graphs(), path, engine, progress, contents.blend.model_quads())
            elif contents:
                load_graphs({whole: contents.blend.graphs()[whole]}, path, engine, progress)
        return path

    prefixes, memory = graphmarts.prefixes_of(connection, record), settings.query_memory_mb
    state = WorkspaceState(
        caller, revision, record.name, folder.data, None, keys, frozenset(keys), prefixes, memory, trimmed
    )
    apart = SeparateStore(named, path, load)
    return Scope(
        state,
        settings.query_timeout,
        (whole,),
        list(keys),
        {},
        apart=apart,
        is_graphmart=True,
        is_for_member=caller.is_member,
        spelling=Misspellings(folder, record.name),
    )


def _chosen_edition(connection: sa.Connection, name: str) -> tuple[DatasetInfo, int | None]:
    """The dataset as an edition of it has it, and that edition if it is a past run's."""
    dataset, edition = find_edition(connection, name)
    info = get_dataset(connection, dataset)
    if edition is None or edition == editions.default_edition(connection, dataset):
        return info, None
    iri, run = editions.edition_graph(connection, edition)
    namespace = f"{iri.rpartition('edition/')[0]}model#"
    return replace(info, graph=iri, namespace=namespace, run=run or info.run), edition if run else None
