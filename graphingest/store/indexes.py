"""Reads a generation through each of its indexes. RocksDB verifies the checksum of a block that it reads."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

from pyoxigraph import QueryResultsFormat, QuerySolutions, RdfFormat, Store

from graphingest.storage.lines import line_batches


def indexes_agree(generation: Path) -> bool:
    """Whether a generation opens, its strings can be read, and each index has as many quads as the others."""
    try:
        store = Store.read_only(str(generation))
        quads = _lines(partial(store.dump, format=RdfFormat.N_QUADS))
        # Three indexes begin with the graph, and three end with it.
        groups = [["?g"], [str(each) for each in store.named_graphs()]]
        return all(
            sum(_count(store, g, term) for g in graphs) == quads for graphs in groups for term in "spo"
        )
    except (OSError, RuntimeError):
        return False


def _count(store: Store, graph: str, term: str) -> int:
    """The number of quads, when they are looked up by each subject, predicate or object in turn."""
    pattern = f"GRAPH {graph} {{ ?s ?p ?o }}"
    terms = f"SELECT DISTINCT ?{term} {{ {pattern} }}"
    # Damage gives errors without end, and COUNT would gather them until memory is full.
    solutions = store.query(f"SELECT ?nothing {{ {{ {terms} }} LATERAL {{ {pattern} }} }}")
    assert isinstance(solutions, QuerySolutions)
    return _lines(partial(solutions.serialize, format=QueryResultsFormat.TSV)) - 1


def _lines(write: Callable[[IO[bytes]], object]) -> int:
    sizes: list[int] = []
    with line_batches(lambda lines: sizes.append(len(lines))) as output:
        write(output)
    return sum(sizes)
