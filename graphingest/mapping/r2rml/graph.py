"""A mapping document as a graph to walk, whose faults name the triples map being read."""

import re
from collections import defaultdict
from dataclasses import dataclass

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, parse

from graphingest.errors import MappingError, suggest
from graphingest.terms.namespaces import RDF, RR

Term = NamedNode | BlankNode | Literal

# Only to name the triples maps of a document that declares no base.
_DOCUMENT_BASE = "https://graphingest.example/mapping"
_VOCABULARY = frozenset(
    "child class column constant datatype graph graphMap inverseExpression joinCondition language "  # noqa: SIM905
    "logicalTable object objectMap parent parentTriplesMap predicate predicateMap predicateObjectMap "
    "sqlQuery sqlVersion subject subjectMap tableName template termType".split()
)
_RML = ("http://semweb.mmlab.be/ns/rml#", "http://w3id.org/rml/")


@dataclass(frozen=True)
class Node:
    """A resource of the mapping, reached from the triples map called `owner`."""

    graph: "MappingGraph"
    term: Term
    owner: str

    def fault(self, problem: str, hint: str = "") -> MappingError:
        """The error to raise for a fault here."""
        return MappingError(f"Triples map {self.owner}: {problem}", hint)

    def all(self, name: str) -> list["Node"]:
        """The values of an R2RML property."""
        nodes = [
            Node(self.graph, term, self.owner) for term in self.graph.properties(self.term).get(RR + name, ())
        ]
        for node in nodes:
            node.require_known_properties()
        return nodes

    def one(self, name: str) -> "Node | None":
        """The value of a property that may have at most one."""
        nodes = self.all(name)
        if len(nodes) > 1:
            raise self.fault(f"rr:{name} has {len(nodes)} values, and only one is allowed.")
        return nodes[0] if nodes else None

    def text(self, name: str) -> str | None:
        """The string that is a property's one value."""
        node = self.one(name)
        if node and not isinstance(node.term, Literal):
            raise self.fault(f"rr:{name} must be a string, not {node.term}.")
        return node.term.value if node else None

    def iri(self, name: str) -> str:
        """This node's IRI, as the value of the named property."""
        if not isinstance(self.term, NamedNode):
            raise self.fault(f"rr:{name} must be an IRI, not {self.term}.")
        return self.term.value

    def require_known_properties(self) -> None:
        """A misspelt property would otherwise drop triples silently."""
        for predicate in self.graph.properties(self.term):
            name = predicate.removeprefix(RR)
            if predicate.startswith(_RML):
                raise self.fault(
                    f"<{predicate}> belongs to RML.", "Use R2RML: rr:logicalTable and rr:column."
                )
            if predicate.startswith(RR) and name not in _VOCABULARY:
                raise self.fault(f"rr:{name} is not an R2RML property.", suggest(name, _VOCABULARY))


class MappingGraph:
    """The statements of a Turtle document, in the order written."""

    def __init__(self, turtle: str) -> None:
        self._statements: dict[object, dict[str, list[Term]]] = defaultdict(dict)
        parser = parse(turtle, RdfFormat.TURTLE, base_iri=_DOCUMENT_BASE)
        try:
            for quad in parser:
                values = self._statements[quad.subject].setdefault(quad.predicate.value, [])
                if isinstance(quad.object, Term) and quad.object not in values:
                    values.append(quad.object)
        except SyntaxError as error:
            raise MappingError(f"The mapping is not valid Turtle: {error.msg}") from None
        self.base = None if parser.base_iri == _DOCUMENT_BASE else parser.base_iri

    def properties(self, term: Term) -> dict[str, list[Term]]:
        """A resource's values, by property IRI."""
        return self._statements.get(term, {})

    def triples_maps(self) -> list[Node]:
        """Every resource that is typed or used as a triples map, under its short name."""
        telling = {RR + name for name in ("logicalTable", "subjectMap", "subject", "predicateObjectMap")}
        nodes: list[Node] = []
        for term, properties in self._statements.items():
            if telling & properties.keys() or NamedNode(RR + "TriplesMap") in properties.get(
                RDF + "type", ()
            ):
                assert isinstance(term, Term)
                name = re.split("[#/]", term.value.rstrip("#/"))[-1] if isinstance(term, NamedNode) else ""
                nodes.append(Node(self, term, name or f"map{len(nodes) + 1}"))
        return nodes
