"""Small RDF documents as trees, written as Turtle that is the same, byte for byte, for the same input."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pyoxigraph import BlankNode, Literal, NamedNode, Quad

from graphingest.rdf.namespaces import RDF, RDFS, XSD
from graphingest.rdf.quotes import rdf_string

TYPE = RDF + "type"
LABEL = RDFS + "label"
_LINE_WIDTH = 110
_BARE = {XSD + "integer": "-?[0-9]+", XSD + "boolean": "true|false"}
_LOCAL_NAME = re.compile(r"\w+(?:[.-]\w+)?", re.ASCII)


@dataclass(frozen=True)
class Resource:
    """A subject and its statements. One without an IRI is a blank node. None objects are left out."""

    iri: str | None
    statements: Sequence[tuple[str, "Value | None"]]


Value = NamedNode | Literal | Resource | list[NamedNode] | list[Literal] | list[Resource]


def text(value: str | None) -> Literal | None:
    """A plain literal, or nothing for a missing or empty text."""
    return Literal(value) if value else None


def merged(resources: Iterable[Resource]) -> list[Resource]:
    """One resource for each IRI, with each of its statements once."""
    statements: dict[str | None, dict[tuple[str, Value | None], None]] = {}
    for each in resources:
        statements.setdefault(each.iri, {}).update(dict.fromkeys(each.statements))
    return [Resource(iri, list(found)) for iri, found in statements.items()]


def to_turtle(resources: Iterable[Resource], prefixes: Mapping[str, str]) -> str:
    """The resources in the order given, with blank nodes nested."""
    writer = _TurtleWriter(prefixes)
    header = "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in prefixes.items())
    return header + "".join(f"\n{writer.subject(resource)}\n" for resource in resources)


class _TurtleWriter:
    def __init__(self, prefixes: Mapping[str, str]) -> None:
        self._names = {iri: name for name, iri in prefixes.items()}

    def subject(self, resource: Resource) -> str:
        body = " ;\n    ".join(self._statements(resource, 1))
        return f"{self._iri(resource.iri) if resource.iri else '[]'}\n    {body} ."

    def _statements(self, resource: Resource, depth: int) -> list[str]:
        return [
            f"{'a' if predicate == TYPE else self._iri(predicate)} {self._value(value, depth)}"
            for predicate, value in resource.statements
            if value is not None
        ]

    def _value(self, value: Value, depth: int) -> str:
        if isinstance(value, NamedNode):
            return self._iri(value.value)
        if isinstance(value, list):
            return f"( {' '.join(self._value(item, depth) for item in value)} )"
        if isinstance(value, Literal):
            return self._literal(value)
        statements = self._statements(value, depth + 1)
        inline = f"[ {' ; '.join(statements)} ]"
        if "\n" not in inline and len(inline) + 4 * depth + 20 <= _LINE_WIDTH:
            return inline
        indent = "\n" + "    " * (depth + 1)
        return f"[{indent}{f' ;{indent}'.join(statements)}\n{'    ' * depth}]"

    def _literal(self, literal: Literal) -> str:
        datatype = literal.datatype.value
        if _BARE.get(datatype) and re.fullmatch(_BARE[datatype], literal.value):
            return literal.value
        if literal.language:
            return f"{rdf_string(literal.value)}@{literal.language}"
        if datatype == XSD + "string":
            return rdf_string(literal.value)
        return f"{rdf_string(literal.value)}^^{self._iri(datatype)}"

    def _iri(self, iri: str) -> str:
        cut = max(iri.rfind("#"), iri.rfind("/")) + 1
        name = self._names.get(iri[:cut])
        return f"{name}:{iri[cut:]}" if name is not None and _LOCAL_NAME.fullmatch(iri[cut:]) else f"<{iri}>"


def to_quads(resource: Resource, graph: NamedNode) -> Iterator[Quad]:
    """The statements of a named resource. Blank nodes get the same labels each time, to allow deletion."""
    scope = hashlib.sha256(f"{graph.value} {resource.iri}".encode()).hexdigest()[:24]
    labels = (BlankNode(f"{scope}n{number}") for number in itertools.count())

    def describe(subject: NamedNode | BlankNode, described: Resource) -> Iterator[Quad]:
        for predicate, value in described.statements:
            if value is not None:
                yield from state(subject, NamedNode(predicate), value)

    def state(subject: NamedNode | BlankNode, predicate: NamedNode, value: Value) -> Iterator[Quad]:
        if isinstance(value, list):
            for item in value:
                cell = next(labels)
                yield Quad(subject, predicate, cell, graph)
                yield from state(cell, NamedNode(RDF + "first"), item)
                subject, predicate = cell, NamedNode(RDF + "rest")
            yield Quad(subject, predicate, NamedNode(RDF + "nil"), graph)
        elif isinstance(value, Resource):
            node = next(labels)
            yield Quad(subject, predicate, node, graph)
            yield from describe(node, value)
        else:
            yield Quad(subject, predicate, value, graph)

    return describe(NamedNode(resource.iri) if resource.iri else next(labels), resource)
