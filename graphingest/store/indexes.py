"""Reads a generation through each of its indexes. RocksDB verifies the checksum of a block that it reads."""

from pathlib import Path

from pyoxigraph import QueryResultsFormat, QuerySolutions, Store

from graphingest.storage.lines import line_batches


def indexes_agree(generation: Path) -> bool:
    """Whether a generation opens, and each index can be read whole and has as many quads as the others."""
    try:
        store = Store.read_only(str(generation))
        # Three indexes begin with the graph, and three end with it.
        groups = [["?g"], [str(each) for each in store.named_graphs()]]
        return len({sum(_count(store, g, term) for g in graphs) for graphs in groups for term in "spo"}) == 1
    except (OSError, RuntimeError):
        return False


def _count(store: Store, graph: str, term: str) -> int:
    """The number of quads, when they are looked up by each subject, predicate or object in turn."""
    pattern = f"GRAPH {graph} {{ ?s ?p ?o }}"
    terms = f"SELECT DISTINCT ?{term} {{ {pattern} }}"
    # Damage gives errors without end, and COUNT would gather them until memory is full.
    solutions = store.query(f"SELECT ?{term} {{ {{ {terms} }} LATERAL {{ {pattern} }} }}")
    assert isinstance(solutions, QuerySolutions)
    sizes: list[int] = []
    with line_batches(lambda lines: sizes.append(len(lines))) as output:
        solutions.serialize(output, QueryResultsFormat.TSV)
    return sum(sizes) - 1
