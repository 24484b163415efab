"""Reads an R2RML or RML document into triples maps, refusing whatever the specifications do not allow."""

import re
from dataclasses import dataclass, replace

from pyoxigraph import Literal

from graphingest.errors import MappingError, suggest
from graphingest.mapping.r2rml.graph import RML, MappingGraph, Node, Term, own_name, triples_map_fault
from graphingest.mapping.r2rml.term_maps import WrittenTerm, read_term_maps
from graphingest.mapping.rml.expressions import Scope, compared_sides, count_expressions, is_computed
from graphingest.mapping.rml.formulas import Computed, computed, constant
from graphingest.mapping.rml.logical_sources import LogicalTable, read_logical_source
from graphingest.mapping.rules import Reference, TermMap, constant_iri
from graphingest.rdf.documents import TYPE
from graphingest.rdf.namespaces import OWN, RR

# With any comments after it. A quote would mean that the semicolon is inside a string.
_SEMICOLON = re.compile(r";(?:[\s;]|--[^\n']*+|/\*[^']*?(?:\*/|(?=')|\Z))*+")


@dataclass(frozen=True)
class ParentReference:
    """A referencing object map. `parent` is a position in the document's list of triples maps."""

    parent: int
    conditions: tuple[tuple[Reference, Reference], ...]


@dataclass(frozen=True)
class MappedStatement:
    """One predicate, object and graph that a triples map gives for its subject. None is the default graph.

    `tag` is the column with the object's language or datatype, if that comes from the data.
    """

    predicate: TermMap
    object: TermMap | ParentReference
    graph: TermMap | None
    tag: Computed | None = None


@dataclass(frozen=True)
class TriplesMap:
    """A triples map with its predicate-object maps multiplied out."""

    name: str
    table: LogicalTable
    subject: TermMap
    statements: tuple[MappedStatement, ...]

    def fault(self, problem: str, hint: str = "") -> MappingError:
        """The error to raise for a fault in this triples map."""
        return triples_map_fault(self.name, problem, hint)


def read_mapping(
    turtle: str, base: str | None, default_base: str, *, allows_spaces: bool = False
) -> list[TriplesMap]:
    """The document's triples maps. Relative IRIs get `base`, else the document's, else the default."""
    graph = MappingGraph(turtle, base or default_base)
    nodes = graph.triples_maps()
    if not nodes:
        raise MappingError(
            "The mapping has no triples map.",
            f"Check that the prefix rr: stands for <{RR}>, or rml: for <{RML}>.",
        )
    tables, scopes = {node.term: _logical_table(node) for node in nodes}, {}
    for node in nodes:
        own = node.one("baseIRI")
        own_base = own.iri("baseIRI") if own else base or graph.base
        scopes[node.term] = Scope(own_base, tables[node.term].file, allows_spaces)
    positions = {node.term: position for position, node in enumerate(nodes)}
    return [_triples_map(node, tables[node.term], positions, scopes) for node in nodes]


def reads_files(turtle: str) -> bool:
    """Whether a mapping names files, as only RML can."""
    graph = MappingGraph(turtle, OWN)
    return graph.is_rml and any(_logical_table(node).file for node in graph.triples_maps())


def _triples_map(
    node: Node, table: LogicalTable, positions: dict[Term, int], scopes: dict[Term, Scope]
) -> TriplesMap:
    scope = scopes[node.term]
    subjects = read_term_maps(node, "subject", scope)
    if len(subjects) != 1:
        raise node.fault(f"it has {len(subjects)} subject maps, and needs exactly one.")
    subject_map = node.one("subjectMap")
    subject_graphs = read_term_maps(subject_map, "graph", scope) if subject_map else []
    statements = [
        MappedStatement(constant_iri(TYPE), constant_iri(each.iri("class")), graph)
        for each in (subject_map.all("class") if subject_map else ())
        for graph in _targets(subject_graphs)
    ]
    for pair in node.all("predicateObjectMap"):
        predicates = read_term_maps(pair, "predicate", scope)
        objects: list[tuple[TermMap | ParentReference, Computed | None]]
        objects = [(each.term, each.tag) for each in read_term_maps(pair, "object", scope)]
        objects += [
            (_reference(each, positions, scope, scopes), None)
            for each in pair.all("objectMap")
            if each.one("parentTriplesMap")
        ]
        if not predicates or not objects:
            raise pair.fault(f"a predicate-object map has no {'object' if predicates else 'predicate'}.")
        graphs = _targets(subject_graphs + read_term_maps(pair, "graph", scope))
        statements += [
            MappedStatement(predicate.term, value, graph, tag)
            for predicate in predicates
            for value, tag in objects
            for graph in graphs
        ]
    return TriplesMap(node.owner, table, subjects[0].term, tuple(statements))


def _targets(graphs: list[WrittenTerm]) -> list[TermMap | None]:
    terms = (each.term for each in graphs)
    return [None if own_name(each.constant or "") == "defaultGraph" else each for each in terms] or [None]


def _logical_table(node: Node) -> LogicalTable:
    node.require_known_properties()
    # A triples map that was spread over several files may repeat its source.
    table, sources = node.one("logicalTable"), set(map(read_logical_source, node.all("logicalSource")))
    if len(sources) == 1 and not table:
        (found,) = sources
    elif table and not sources:
        found = LogicalTable(table.text("tableName"), table.text("sqlQuery"))
        if (found.name is None) == (found.query is None):
            raise node.fault("its logical table needs exactly one of rr:tableName and rr:sqlQuery.")
    elif sources:
        raise node.fault("it has several logical sources, and needs exactly one.")
    else:
        raise node.fault(f"it has no {node.spelt('logicalSource' if node.graph.is_rml else 'logicalTable')}.")
    if not found.query:
        return found
    query = _SEMICOLON.sub(lambda end: "" if end.end() == end.endpos else end[0], found.query)
    return replace(found, query=query.strip())


def _reference(
    node: Node, positions: dict[Term, int], scope: Scope, scopes: dict[Term, Scope]
) -> ParentReference:
    parent, written = node.all("parentTriplesMap")[0].term, node.spelt("parentTriplesMap")
    if parent not in positions:
        hint = suggest(parent.value, (term.value for term in positions))
        raise node.fault(f"its {written} {parent} is not a triples map.", hint)
    if count_expressions(node):
        raise node.fault(f"an object map with {written} cannot also have a constant, column or template.")
    conditions = []
    for condition in node.all("joinCondition"):
        sides = compared_sides(condition) or [_side(condition, "child"), _side(condition, "parent")]
        conditions.append((_compared(sides[0], scope), _compared(sides[1], scopes[parent])))
    if not conditions and node.graph.is_earlier and scope.source != scopes[parent].source:
        conditions.append((computed(constant("")),) * 2)  # Each record refers to all of the parent's.
    return ParentReference(positions[parent], tuple(conditions))


def _side(condition: Node, name: str) -> Node:
    written = condition.one(name) if condition.text(name) is not None else condition.one(f"{name}Map")
    if written is None:
        raise condition.fault(
            f"a join condition needs both {condition.spelt('child')} and {condition.spelt('parent')}."
        )
    return written


def _compared(side: Node, scope: Scope) -> Reference:
    """One side of a join condition, which is a reference itself or else an expression map."""
    side = side.one("parentTermMap") or side
    written = side.term.value if isinstance(side.term, Literal) else scope.written_reference(side)
    if written is None or is_computed(side):
        return computed(scope.formula(side))
    return scope.reference(side, written)
