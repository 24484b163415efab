"""What the records say for a query: its graphs, prefixes and limits, and the rules of editions."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import sqlalchemy as sa
from pyoxigraph import NamedNode

from graphingest.errors import QueryError
from graphingest.graphs.components import model_graph_iri
from graphingest.query.protocol import EditionRules, View
from graphingest.records import editions
from graphingest.records.catalog import catalog_iri
from graphingest.records.datasets import DatasetInfo, get_dataset, list_datasets
from graphingest.records.edition_names import find_edition
from graphingest.records.editions import StoredGraph
from graphingest.records.folder import WorkspaceFolder, read_settings
from graphingest.terms.namespaces import RDF, STANDARD_PREFIXES
from graphingest.terms.overlap import overlapping_groups


@dataclass(frozen=True)
class Scope:
    """`chosen` are the datasets of the default graph. `past` is their edition, if it is a past run's."""

    view: View
    timeout: float
    datasets: list[DatasetInfo]
    chosen: list[DatasetInfo]
    graphs: tuple[StoredGraph, ...]
    catalog: str | None
    past: int | None
    disjoint: set[tuple[str, ...]] = field(default_factory=set)

    def require_disjoint(self, folder: WorkspaceFolder, iris: tuple[str, ...]) -> None:
        """Oxigraph counts a triple once for each default graph that holds it."""
        if len(iris) < 2 or iris in self.disjoint:
            return
        involved = [each for each in self.graphs if {each.iri, model_graph_iri(each.iri)} & set(iris)]
        with folder.transaction() as connection:
            footprints = editions.load_footprints(connection, involved)
        for group in overlapping_groups((each, iri) for iri in iris for each in footprints.get(iri, ())):
            if len(sharing := sorted(set(group))) > 1:
                raise QueryError(
                    f"The graphs <{sharing[0]}> and <{sharing[1]}> may share triples, "
                    "which would count twice.",
                    "Choose one with --dataset, or keep them apart with GRAPH.",
                )
        self.disjoint.add(iris)


def read_scope(folder: WorkspaceFolder, revision: tuple[int, ...], edition: str | None) -> Scope:
    """The scope of the queries on one edition, or on all Default Editions."""
    with folder.transaction() as connection:
        settings, generation = read_settings(connection), editions.current_generation(connection)
        datasets, graphs = list_datasets(connection), editions.current_editions(connection)
        one, past = (None, None) if edition is None else _chosen_edition(connection, edition)
        chosen, catalog = [one] if one else datasets, catalog_iri(connection)
    if generation.name is None or (all(each.run is None for each in chosen) and (one or not catalog)):
        raise QueryError(
            "Nothing has been published yet.", f"Run `graphingest publish {edition or 'DATASET'}`."
        )
    prefixes = STANDARD_PREFIXES | {each.prefix: each.namespace for each in datasets}
    prefixes |= {"": chosen[0].namespace} if len(chosen) == 1 else {}
    numbers = {one.graph: past} if one and past else {each.iri: each.edition for each in graphs}
    lagging = list(numbers) if past else [each.iri for each in set(graphs) ^ set(generation.graphs)]
    behind = frozenset([*lagging, *map(model_graph_iri, lagging)])
    store = folder.store / generation.name
    view = View(
        revision, edition, folder.data.root, store, numbers, behind, prefixes, settings.query_memory_mb
    )
    return Scope(view, settings.query_timeout, datasets, chosen, graphs, catalog, past)


def _chosen_edition(connection: sa.Connection, name: str) -> tuple[DatasetInfo, int | None]:
    """The dataset as an edition of it has it, and that edition if it is a past run's."""
    dataset, edition = find_edition(connection, name)
    info = get_dataset(connection, dataset)
    if edition is None or edition == editions.default_edition(connection, dataset):
        return info, None
    iri, run = editions.edition_graph(connection, edition)
    namespace = f"{iri.rpartition('edition/')[0]}model#"
    return replace(info, graph=iri, namespace=namespace, run=run or info.run), edition if run else None


def load_rules(folder: WorkspaceFolder, numbers: Sequence[int]) -> list[EditionRules] | None:
    """What the columnar engine needs of some editions, or None if one has been removed meanwhile."""
    from graphingest.model.documents import common_quads

    try:
        with folder.transaction() as connection:
            graphs = [editions.load_edition(connection, each) for each in numbers]
    except sa.exc.NoResultFound:
        return None
    found = []
    for graph in graphs:
        quads = common_quads(graph.vocabulary, graph.jobs, NamedNode(graph.iri))
        terms = (each.object if each.predicate.value == RDF + "type" else each.predicate for each in quads)
        found.append(
            EditionRules(graph.bound_rules, frozenset(t.value for t in terms if isinstance(t, NamedNode)))
        )
    return found
