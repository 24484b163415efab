"""Work on the graph store that changes no edition."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from graphingest.graphs.components import Graph
from graphingest.pipeline.collector import exclusive_work
from graphingest.progress import Progress
from graphingest.records import editions
from graphingest.records.folder import WorkspaceFolder
from graphingest.storage.engine import open_engine
from graphingest.store.sync import GraphStore


@contextmanager
def open_graph_store(folder: WorkspaceFolder, progress: Progress) -> Iterator[GraphStore]:
    """The graph store in its current generation, with an engine on the data store. For the writer only."""

    def load_edition(edition: int) -> Graph:
        with folder.transaction() as connection:
            return editions.load_edition(connection, edition)

    with folder.transaction() as connection:
        current = editions.current_generation(connection)
    with open_engine(folder.data, folder.scratch) as engine:
        yield GraphStore(folder.store, current, load_edition, engine, progress)


def replace_generation(folder: WorkspaceFolder, make: Callable[[GraphStore], str], progress: Progress) -> int:
    """Switch to the generation that `make` writes. Gives the number of triples in its editions."""
    with exclusive_work(folder, progress), open_graph_store(folder, progress) as store:
        generation = make(store)
        with folder.transaction(write=True) as connection:
            editions.save_generation(connection, generation)
        return sum(graph.triples for graph in store.current.graphs)
