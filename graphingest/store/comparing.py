"""Compares a graph in the store with the triples that the data store gives for it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyoxigraph import DefaultGraph, NamedNode, QueryResultsFormat, QuerySolutions, RdfFormat, Store

from graphingest.graphs.components import Graph
from graphingest.mapping.statements import compile_rules, stream_lines
from graphingest.progress import Advance
from graphingest.storage.engine import Engine
from graphingest.storage.executors import Executor
from graphingest.storage.lines import line_batches, split_lines
from graphingest.terms.namespaces import XSD

_XSD = r'"\^\^<http://www\.w3\.org/2001/XMLSchema#'
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
# Oxigraph gives these objects back as it got them. It may escape or spell others differently.
_AS_WRITTEN = (
    r'^(?:<[^>]*>|"[^\\\t]*"(?:@[a-z0-9-]+)?|"(?:'
    rf"(?:0|-?[1-9][0-9]*){_XSD}integer|(?:0|-?[1-9][0-9]*|-?(?:0|[1-9][0-9]*)\.[0-9]*[1-9]){_XSD}decimal"
    rf"|(?:true|false){_XSD}boolean|{_DATE}{_XSD}date"
    rf"|{_DATE}T[01][0-9]:[0-9]{{2}}:[0-9]{{2}}Z?{_XSD}dateTime)>)$"
)
# TSV writes numbers and booleans bare, as Turtle does.
_BARE_TYPE = (
    "CASE WHEN o IN ('true', 'false') THEN 'boolean' WHEN contains(lower(o), 'e') THEN 'double' "
    "WHEN contains(o, '.') THEN 'decimal' ELSE 'integer' END"
)
_DIGEST = f"""hash(s, p, if(o[1] IN ('"', '<', '_'), o, concat('"', o, '"^^<{XSD}', {_BARE_TYPE}, '>')))"""


def compare_store(generation: Path, graph: Graph, engine: Engine, advance: Advance) -> tuple[int, int]:
    """How many of the graph's triples the store lacks, and how many others it has. Hashes are compared."""
    wanted, held = _Digests(engine), _Digests(engine)
    store, name = Store.read_only(str(generation)), NamedNode(graph.iri)
    predicates, threads = _predicates(store, name), engine.threads
    units = [partial(held.add_stored, store, name, predicates[at::threads]) for at in range(threads)]
    Executor(threads + 1).map([partial(wanted.add_published, graph), *units], advance)
    return wanted.count_beyond(held), held.count_beyond(wanted)


def _select(store: Store, graph: NamedNode | DefaultGraph, query: str) -> QuerySolutions:
    solutions = store.query(query, default_graph=graph)
    assert isinstance(solutions, QuerySolutions)
    return solutions


def _predicates(store: Store, graph: NamedNode | DefaultGraph) -> list[str]:
    return [str(each["p"]) for each in _select(store, graph, "SELECT DISTINCT ?p { ?s ?p ?o }")]


class _Digests:
    """A table with a hash for each triple."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._table = engine.materialize("SELECT 0::UBIGINT AS digest LIMIT 0")[0]

    def add_published(self, graph: Graph, advance: Advance) -> None:
        for chunk in stream_lines(compile_rules(graph.bound_rules, self._engine), self._engine):
            lines = split_lines(chunk.data.to_pybytes())
            s, p, rest = _fields(lines, " ")
            o = pc.binary_slice(rest.cast(pa.large_binary()), 0, -len(" .")).view(pa.large_string())
            is_settled = pc.match_substring_regex(o, _AS_WRITTEN)
            self._engine.append(self._table, _DIGEST, pa.table({"s": s, "p": p, "o": o}).filter(is_settled))
            advance(is_settled.true_count)
            if others := lines.filter(pc.invert(is_settled)).to_pylist():
                store = Store()
                store.load("\n".join(others), RdfFormat.N_TRIPLES)
                self.add_stored(store, DefaultGraph(), _predicates(store, DefaultGraph()), advance)

    def add_stored(
        self, store: Store, graph: NamedNode | DefaultGraph, predicates: Sequence[str], advance: Advance
    ) -> None:
        """Most of the time goes into looking up the text of each term, so predicates come as numbers.

        The subquery keeps the scan in the order of the subjects, whose texts are then in the cache.
        """
        numbered = " ".join(f"({iri} {number})" for number, iri in enumerate(predicates))
        query = f"SELECT ?s ?n ?o {{ VALUES (?p ?n) {{ {numbered} }} {{ SELECT * {{ ?s ?p ?o }} }} }}"
        iris = pa.array(predicates, pa.large_string())

        def take(lines: pa.Array) -> None:
            s, numbers, o = _fields(lines.filter(pc.not_equal(lines, "?s\t?n\t?o")), "\t")
            p = iris.take(numbers.cast(pa.int32()))
            self._engine.append(self._table, _DIGEST, pa.table({"s": s, "p": p, "o": o}))
            advance(len(s))

        with line_batches(take) as output:
            _select(store, graph, query).serialize(output, QueryResultsFormat.TSV)

    def count_beyond(self, other: "_Digests") -> int:
        return self._engine.number(
            f"SELECT count(DISTINCT digest) FROM {self._table} ANTI JOIN {other._table} USING (digest)"
        )


def _fields(lines: pa.Array, separator: str) -> list[pa.Array]:
    parts = pc.split_pattern(lines, separator, max_splits=2)
    return [pc.list_element(parts, at) for at in range(3)]
