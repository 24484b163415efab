"""Compares a graph in the store with the triples that the data store gives for it."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyoxigraph import DefaultGraph, NamedNode, RdfFormat, Store

from graphingest.graphs.components import Graph
from graphingest.mapping.statements import compile_rules, stream_lines
from graphingest.progress import Advance
from graphingest.storage.engine import Engine
from graphingest.storage.lines import line_batches, split_lines

_XSD = r'"\^\^<http://www\.w3\.org/2001/XMLSchema#'
_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
# Oxigraph gives these lines back as it got them. It may escape or spell others differently.
_AS_WRITTEN = (
    r'^[^\\\x7f\x{fffe}\x{ffff}]*(?:"(?:@[a-z0-9-]+)?| <[^>]*>) \.$|^\S+ \S+ "(?:'
    rf"(?:0|-?[1-9][0-9]*){_XSD}integer|-?[1-9][0-9]*(?:\.[0-9]*[1-9])?{_XSD}decimal|(?:true|false){_XSD}boolean"
    rf"|{_DATE}{_XSD}date|{_DATE}T[01][0-9]:[0-9]{{2}}:[0-9]{{2}}Z?{_XSD}dateTime)> \.$"
)


def compare_store(generation: Path, graph: Graph, engine: Engine, advance: Advance) -> tuple[int, int]:
    """How many of the graph's triples the store lacks, and how many others it has. Hashes are compared."""
    wanted, held = (engine.materialize("SELECT 0::UBIGINT AS digest LIMIT 0")[0] for _ in range(2))

    def add(table: str, lines: pa.Array) -> None:
        engine.append(table, "hash(line)", pa.table({"line": lines}))

    for chunk in stream_lines(compile_rules(graph.bound_rules, engine), engine):
        lines = split_lines(chunk.data.to_pybytes())
        is_settled = pc.match_substring_regex(lines, _AS_WRITTEN)
        add(wanted, lines.filter(is_settled))
        if others := lines.filter(pc.invert(is_settled)).to_pylist():
            store = Store()
            store.load("\n".join(others), RdfFormat.N_TRIPLES)
            add(wanted, split_lines(store.dump(format=RdfFormat.N_TRIPLES, from_graph=DefaultGraph()) or b""))
        advance(chunk.lines)

    def take(lines: pa.Array) -> None:
        add(held, lines)
        advance(len(lines))

    with line_batches(take) as output:
        Store.read_only(str(generation)).dump(output, RdfFormat.N_TRIPLES, from_graph=NamedNode(graph.iri))
    missing, extra = (
        engine.number(f"SELECT count(DISTINCT digest) FROM {one} ANTI JOIN {other} USING (digest)")
        for one, other in ((wanted, held), (held, wanted))
    )
    return missing, extra
