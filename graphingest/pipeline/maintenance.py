"""Work on the graph store that changes no edition."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from pyoxigraph import Quad

from graphingest.catalog.description import catalog_quads
from graphingest.graphs.components import Graph
from graphingest.pipeline.cataloguing import EntryChange
from graphingest.pipeline.collector import exclusive_work
from graphingest.progress import Progress
from graphingest.records import datasets, editions
from graphingest.records.catalog import load_entries
from graphingest.records.folder import WorkspaceFolder
from graphingest.storage.engine import open_engine
from graphingest.store.sync import GraphStore


@contextmanager
def open_graph_store(folder: WorkspaceFolder, progress: Progress) -> Iterator[GraphStore]:
    """The graph store in its current generation, with an engine on the data store. For the writer only."""

    def load_edition(edition: int) -> Graph:
        with folder.transaction() as connection:
            return editions.load_edition(connection, edition)

    def catalog() -> set[Quad]:
        with folder.transaction() as connection:
            entries = load_entries(connection, whole=True)
        return catalog_quads(entries[0].catalog, entries) if entries else set()

    with folder.transaction() as connection:
        current = editions.current_generation(connection)
    with open_engine(folder.data, folder.scratch) as engine:
        yield GraphStore(folder.store, current, load_edition, catalog, engine, progress)


def replace_generation(folder: WorkspaceFolder, make: Callable[[GraphStore], str], progress: Progress) -> int:
    """Switch to the generation that `make` writes. Gives the number of triples in its editions."""
    with exclusive_work(folder, progress), open_graph_store(folder, progress) as store:
        generation = make(store)
        with folder.transaction(write=True) as connection:
            editions.save_generation(connection, generation)
        return sum(graph.triples for graph in store.current.graphs)


def describe_dataset(
    folder: WorkspaceFolder, dataset: str, values: Mapping[str, object], progress: Progress
) -> None:
    """Change what the user says of a dataset, in its settings and in the catalog graph."""
    with exclusive_work(folder, progress), open_graph_store(folder, progress) as store:
        with folder.transaction() as connection:
            settings = datasets.get_dataset(connection, dataset).settings
        settings = settings.changed(about=settings.about.changed(**values))
        entry = EntryChange.of(folder, dataset, settings.about)
        generation = store.sync(None, None, entry.amendment()).generation
        with folder.transaction(write=True) as connection:
            datasets.save_settings(connection, dataset, settings)
            editions.save_generation(connection, generation)
            entry.save(connection)
