"""Runs pySHACL, on those triples of the edition that the shapes left to it can reach."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyshacl
import rdflib
from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, Triple, parse
from rdflib.plugins.sparql import prepareQuery
from rdflib.plugins.sparql.algebra import traverse
from rdflib.plugins.sparql.parser import parseQuery
from rdflib.plugins.stores.memory import Memory

from graphingest.catalog.triples import Triples
from graphingest.catalog.validation.shapes import Term, reaches_out
from graphingest.catalog.validation.targets import SUBCLASS
from graphingest.errors import GraphingestError, MappingError, UsageError
from graphingest.mapping.relations import BoundRule
from graphingest.mapping.statements import compile_rules, count_lines, stream_lines
from graphingest.progress import Progress
from graphingest.terms.documents import TYPE
from graphingest.terms.namespaces import SH, XSD

# rdflib takes more than a kilobyte for each.
MAX_TRIPLES = 2_000_000
_DATA = rdflib.URIRef("urn:graphingest:data")
# Without a handler, rdflib prints a traceback for each literal that it cannot convert.
logging.getLogger("rdflib.term").addHandler(logging.NullHandler())
_READ_ANYTHING = {SH + "closed", SH + "select", SH + "ask"}


@dataclass(frozen=True)
class Report:
    """The nodes of pySHACL's results, and the triples that describe them."""

    results: Sequence[Term] = ()
    triples: Sequence[Triple] = ()


class _ClosedStore(Memory):
    """Sees each query as pySHACL finally words it, and reads it with the parser that will run it."""

    def __init__(self) -> None:
        super().__init__()
        self._prepared: dict[str, Any] = {}

    def query(self, query: Any, initNs: Any, initBindings: Any, queryGraph: Any, **_: Any) -> Any:
        if query not in self._prepared:
            traverse(parseQuery(query), _refuse_other_data)
            self._prepared[query] = prepareQuery(query, initNs)
        graph = rdflib.Graph(self, _DATA)
        return graph.query(self._prepared[query], initBindings=initBindings, use_store_provided=False)


def _refuse_other_data(node: object) -> None:
    if getattr(node, "name", None) in ("ServiceGraphPattern", "DatasetClause"):
        raise reaches_out()


def run_pyshacl(shapes: Sequence[Triple], triples: Triples, progress: Progress) -> Report:
    """Validate without inference, under which a dangling link would pass, and without imports."""
    parts = compile_rules(_reachable(shapes, triples), triples.engine)
    if (size := count_lines(parts, triples.engine)) > MAX_TRIPLES:
        raise UsageError(
            f"These shapes need pySHACL on {size:,} triples, and the limit is {MAX_TRIPLES:,}.",
            "Use constraints that run as SQL, or fewer properties. sh:sparql and sh:closed read everything.",
        )
    data, shapes_graph = rdflib.Graph(_ClosedStore(), _DATA), rdflib.Graph()
    _add(shapes_graph, shapes)
    with progress.task("Loading triples for pySHACL", "triples", size) as advance:
        for chunk in stream_lines(parts, triples.engine):
            _add(data, parse(chunk.data.to_pybytes(), RdfFormat.N_TRIPLES, lenient=True))
            advance(chunk.lines)
    with progress.task("Running pySHACL"):
        try:
            _, report, _ = pyshacl.validate(data, shacl_graph=shapes_graph, inference="none", inplace=True)
            if isinstance(report, Exception):
                raise report
        except (GraphingestError, MemoryError):
            raise
        except Exception as error:  # A faulty shape can end in almost any class of error.
            cause = str(error).partition("\n")[0][:300] or type(error).__name__
            raise MappingError(f"The shapes cannot be used: {cause}", "Mend the shapes.") from error
    top = next(report.subjects(rdflib.RDF.type, rdflib.SH.ValidationReport))
    return Report(
        [_ours(each) for each in report.objects(top, rdflib.SH.result)],
        [Triple(*map(_ours, each)) for each in report if each[0] != top],
    )


def _reachable(shapes: Sequence[Triple], triples: Triples) -> list[BoundRule]:
    if any(each.predicate.value in _READ_ANYTHING for each in shapes):
        return triples.rules
    named = {
        None,
        TYPE,
        SUBCLASS,
        *(each.object.value for each in shapes if isinstance(each.object, NamedNode)),
    }
    return [each for each in triples.rules if each.rule.predicate.constant in named]


def _add(graph: rdflib.Graph, triples: Iterable[Any]) -> None:
    graph.addN((_theirs(t.subject), _theirs(t.predicate), _theirs(t.object), graph) for t in triples)


def _theirs(term: Term) -> Any:
    if not isinstance(term, Literal):
        return rdflib.URIRef(term.value) if isinstance(term, NamedNode) else rdflib.BNode(term.value)
    is_plain = term.language or term.datatype.value == XSD + "string"
    return rdflib.Literal(
        term.value, term.language, None if is_plain else term.datatype.value, normalize=False
    )


def _ours(term: Any) -> Any:
    if not isinstance(term, rdflib.Literal):
        return NamedNode(str(term)) if isinstance(term, rdflib.URIRef) else BlankNode(str(term))
    if term.language:
        return Literal(str(term), language=term.language)
    return Literal(str(term), datatype=NamedNode(str(term.datatype or XSD + "string")))
