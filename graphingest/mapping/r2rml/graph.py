"""An R2RML or RML document as a graph to walk, whose faults name the triples map being read."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from pyoxigraph import BlankNode, Literal, NamedNode, RdfFormat, parse

from graphingest.errors import MappingError, suggest
from graphingest.rdf.documents import TYPE
from graphingest.rdf.namespaces import RR

Term = NamedNode | BlankNode | Literal

RML = "http://w3id.org/rml/"
EARLIER_RML = "http://semweb.mmlab.be/ns/rml#"
FNML = "http://semweb.mmlab.be/ns/fnml#"
# A property means the same in each vocabulary that has it, and mappings mix them.
_PREFIXES = {RR: "rr", RML: "rml", EARLIER_RML: "rml", FNML: "fnml"}

_EXPRESSION = {"constant", "column", "template", "reference", "functionValue", "functionExecution"}
_EXPRESSION |= {"execution", "return", "returnMap", "condition", "termType", "parentTermMap"}
_TERM_MAP = _EXPRESSION | {"inverseExpression", "datatype", "datatypeMap", "language", "languageMap"}
_TERM_MAP |= {"logicalTarget"}
_TRIPLES_MAP = {"logicalTable", "logicalSource", "subject", "subjectMap", "predicateObjectMap"}
_EXECUTION = {"function", "functionMap", "input"}
# What a resource may have, by the property whose value it is.
_ALLOWED = {
    "logicalTable": {"tableName", "sqlQuery", "sqlVersion"},
    "logicalSource": {
        "source",
        "iterator",
        "referenceFormulation",
        "query",
        "tableName",
        "sqlQuery",
        "sqlVersion",
    },
    "source": {"path", "root", "null", "encoding", "compression"},
    "referenceFormulation": {"namespace"},
    "namespace": {"namespacePrefix", "namespaceURL"},
    "subjectMap": _TERM_MAP | {"class", "graph", "graphMap"},
    "predicateObjectMap": {"predicate", "predicateMap", "object", "objectMap", "graph", "graphMap"},
    "predicateMap": _TERM_MAP,
    "objectMap": _TERM_MAP | {"parentTriplesMap", "joinCondition"},
    "graphMap": _TERM_MAP,
    "joinCondition": {"child", "parent", "childMap", "parentMap", "functionValue", "termType"},
    "functionValue": _TRIPLES_MAP,
    "functionExecution": _EXECUTION,
    "execution": _EXECUTION,
    "input": {"parameter", "parameterMap", "inputValue", "inputValueMap", "value", "valueMap"},
    **dict.fromkeys(("childMap", "parentMap", "parentTermMap", "condition"), _EXPRESSION),
    **dict.fromkeys(("languageMap", "datatypeMap", "inputValueMap", "valueMap"), _TERM_MAP),
    **dict.fromkeys(("functionMap", "parameterMap", "returnMap"), frozenset({"constant", "termType"})),
}
_VOCABULARY = {"baseIRI"}.union(_TRIPLES_MAP, *_ALLOWED.values())
# The parts of RML that have properties of their own, and that we do not run.
_UNSUPPORTED = {
    "gather": "RML's collections and containers",
    "quotedTriplesMap": "RML-star",
    "viewOn": "RML's logical views",
    "field": "RML's logical views",
}


def own_name(iri: str) -> str | None:
    """The name of a term of R2RML or RML, without its namespace."""
    return next((iri.removeprefix(each) for each in _PREFIXES if iri.startswith(each)), None)


def shown(iri: str) -> str:
    """An IRI as a mapping would write it."""
    prefixed = (f"{p}:{iri.removeprefix(each)}" for each, p in _PREFIXES.items() if iri.startswith(each))
    return next(prefixed, f"<{iri}>")


def triples_map_fault(name: str, problem: str, hint: str) -> MappingError:
    """The error for a fault in a triples map."""
    return MappingError(f"Triples map {name}: {problem}", hint)


@dataclass(frozen=True)
class Node:
    """A resource of the mapping, reached from the triples map called `owner`."""

    graph: "MappingGraph"
    term: Term
    owner: str

    def fault(self, problem: str, hint: str = "") -> MappingError:
        """The error to raise for a fault here."""
        return triples_map_fault(self.owner, problem, hint)

    def all(self, name: str) -> list["Node"]:
        """The values of a property of R2RML or RML, or else of the one with this IRI."""
        properties = self.graph.properties(self.term)
        terms = (term for start in ("", *_PREFIXES) for term in properties.get(start + name, ()))
        nodes = [Node(self.graph, term, self.owner) for term in dict.fromkeys(terms)]
        for node in nodes:
            node.require_known_properties()
        return nodes

    def one(self, name: str) -> "Node | None":
        """The value of a property that may have at most one."""
        nodes = self.all(name)
        if len(nodes) > 1:
            raise self.fault(f"{self.spelt(name)} has {len(nodes)} values, and only one is allowed.")
        return nodes[0] if nodes else None

    def text(self, name: str) -> str | None:
        """The string that is a property's one value."""
        node = self.one(name)
        if node and not isinstance(node.term, Literal):
            raise self.fault(f"{self.spelt(name)} must be a string, not {node.term}.")
        return node.term.value if node else None

    def iri(self, name: str) -> str:
        """This node's IRI, as the value of the named property."""
        if not isinstance(self.term, NamedNode):
            raise self.fault(f"{self.spelt(name)} must be an IRI, not {self.term}.")
        return self.term.value

    def spelt(self, name: str) -> str:
        """A property's name, with the prefix that it has in the document."""
        used = (start + name for start in ("", *_PREFIXES) if start + name in self.graph.predicates)
        return shown(next(used, (RML if self.graph.is_core else RR) + name))

    def require_known_properties(self) -> None:
        """A misspelt or misplaced property would otherwise drop triples silently."""
        for predicate in self.graph.properties(self.term):
            if (name := own_name(predicate)) is None:
                continue
            if name in _UNSUPPORTED:
                raise self.fault(
                    f"{shown(predicate)} belongs to {_UNSUPPORTED[name]}, which graphingest does not run."
                )
            if name not in _VOCABULARY:
                language = "R2RML" if predicate.startswith(RR) else "RML"
                raise self.fault(
                    f"{shown(predicate)} is not an {language} property.", suggest(name, _VOCABULARY)
                )
            # Mappings in RML often have a term type one level too high, where it changes nothing.
            if name not in self.graph.allowed[self.term] and not (
                name == "termType" and self.graph.is_earlier
            ):
                places = [f"an {self.spelt(place)}" for place, names in _ALLOWED.items() if name in names]
                raise self.fault(
                    f"{shown(predicate)} is in the wrong place.",
                    f"It belongs in {' or '.join(places[:3] or ['a triples map'])}.",
                )


class MappingGraph:
    """The statements of a Turtle document, in the order written.

    One that `is_earlier` is in RML's earlier vocabulary, and is read as the engines for that read it.
    """

    def __init__(self, turtle: str, base: str) -> None:
        self.allowed: dict[object, set[str]] = defaultdict(set)
        self._statements: dict[object, dict[str, list[Term]]] = defaultdict(dict)
        parser = parse(turtle, RdfFormat.TURTLE, base_iri=base)
        try:
            for quad in parser:
                values = self._statements[quad.subject].setdefault(quad.predicate.value, [])
                if isinstance(quad.object, Term) and quad.object not in values:
                    values.append(quad.object)
                self.allowed[quad.object] |= _ALLOWED.get(own_name(quad.predicate.value) or "", set())
        except SyntaxError as error:
            raise MappingError(f"The mapping is not valid Turtle: {error.msg}") from None
        self.base = parser.base_iri or base
        self.predicates = {each for properties in self._statements.values() for each in properties}
        self.is_core = RML + "logicalSource" in self.predicates
        self.is_earlier = not self.is_core and EARLIER_RML + "logicalSource" in self.predicates
        self.is_rml = self.is_core or self.is_earlier

    @cached_property
    def has_rooted_paths(self) -> bool:
        """Whether references begin with `$`, as RML-Core has them, and not as Morph-KGC does."""
        texts = (
            (name, each.value) for own in self._statements.values() for name in own for each in own[name]
        )
        return any(
            text.startswith("$") if name == RML + "reference" else name == RML + "template" and "{$" in text
            for name, text in texts
        )

    def properties(self, term: Term) -> dict[str, list[Term]]:
        """A resource's values, by property IRI."""
        return self._statements.get(term, {})

    def triples_maps(self) -> list[Node]:
        """Every resource that is typed or used as a triples map, under its short name."""
        # The earlier FNML writes a function's call as a triples map.
        calls = {each for own in self._statements.values() for each in own.get(FNML + "functionValue", ())}
        nodes, names = list[Node](), Counter[str]()
        for term, properties in self._statements.items():
            is_typed = any(own_name(each.value) == "TriplesMap" for each in properties.get(TYPE, ()))
            if term not in calls and (is_typed or not _TRIPLES_MAP.isdisjoint(map(own_name, properties))):
                assert isinstance(term, Term)
                self.allowed[term] |= {*_TRIPLES_MAP, "baseIRI"}
                name = re.split("[#/]", term.value.rstrip("#/"))[-1] if isinstance(term, NamedNode) else ""
                name = name or f"map{len(nodes) + 1}"
                names[name] += 1
                nodes.append(Node(self, term, name if names[name] == 1 else f"{name}_{names[name]}"))
        return nodes
