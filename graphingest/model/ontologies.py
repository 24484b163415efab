"""The user's own ontologies and axioms: reading them, and what they say of their terms."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from pyoxigraph import BlankNode, NamedNode, RdfFormat, Triple, parse, serialize

from graphingest.errors import MappingError, suggest
from graphingest.model.description import Namespace
from graphingest.rdf.documents import TYPE
from graphingest.rdf.namespaces import OWL, RDF, RDFS, STANDARD_PREFIXES, XSD

_ROLES = {
    OWL + "Class": "class",
    RDFS + "Class": "class",
    OWL + "ObjectProperty": "object property",
    OWL + "DatatypeProperty": "datatype property",
    OWL + "AnnotationProperty": "annotation",
    RDF + "Property": "property",
}
_SYMMETRIC = {OWL + "equivalentClass", OWL + "equivalentProperty", OWL + "inverseOf"}
_DEFINING = {*_SYMMETRIC, *(RDFS + name for name in ("subClassOf", "subPropertyOf", "domain", "range")), TYPE}


@dataclass(frozen=True)
class Document:
    """A parsed document. Its blank nodes have the same labels each time, and no other document's."""

    triples: tuple[Triple, ...]
    prefixes: Mapping[str, str]

    def turtle(self) -> str:
        """The document as Turtle that can follow any other."""
        return (
            serialize(self.triples, format=RdfFormat.TURTLE, prefixes=dict(self.prefixes)) or b""
        ).decode()

    @property
    def iris(self) -> set[str]:
        """All the IRIs in the document."""
        return {term.value for each in self.triples for term in each if isinstance(term, NamedNode)}

    def excerpt(self, iris: Iterable[str]) -> "Document":
        """What the document says of itself, of these terms, and of the terms that they are defined by."""
        about: dict[object, list[Triple]] = defaultdict(list)
        waiting: list[object] = [NamedNode(each) for each in iris]
        for each in self.triples:
            about[each.subject].append(each)
            if each.predicate.value in _SYMMETRIC:
                about[each.object].append(each)
            elif each.predicate.value == TYPE and each.object == NamedNode(OWL + "Ontology"):
                waiting.append(each.subject)  # It has the licence and the credits.
        kept = set[Triple]()
        while waiting:
            for each in about.pop(waiting.pop(), ()):
                kept.add(each)
                is_nested = any(isinstance(term, BlankNode) for term in each)
                waiting += [each.subject, each.object] * (is_nested or each.predicate.value in _DEFINING)
        return Document(tuple(each for each in self.triples if each in kept), self.prefixes)


@lru_cache(maxsize=64)
def read_ontology(
    text: str, namespace: Namespace, format: RdfFormat = RdfFormat.TURTLE, noun: str = "model"
) -> Document:
    """A user's ontology. `owl:imports` is not followed."""
    scope = hashlib.sha256(text.encode()).hexdigest()[:12]
    labels: dict[BlankNode, BlankNode] = defaultdict(lambda: BlankNode(f"u{scope}n{len(labels)}"))
    triples = []
    try:
        parser = parse(text, format, base_iri=namespace.ontology)
        for quad in parser:
            terms = (labels[term] if isinstance(term, BlankNode) else term for term in quad.triple)
            triples.append(Triple(*terms))  # type: ignore[arg-type]
    except SyntaxError as error:
        raise MappingError(f"The {noun} is not valid {format.name}: {error.msg}", "Mend the file.") from None
    return Document(tuple(dict.fromkeys(triples)), parser.prefixes)


def known_prefixes(ontologies: Iterable[str], namespace: Namespace) -> dict[str, str]:
    """The prefixes that edits may use: the usual ones, those of imported ontologies, and `:`."""
    declared = (pair for text in ontologies for pair in read_ontology(text, namespace).prefixes.items())
    return STANDARD_PREFIXES | dict(declared) | {"": namespace.terms}


def _declarations(text: str, prefixes: Mapping[str, str]) -> str:
    used = (name for name in prefixes if f"{name}:" in text and f"prefix {name.lower()}:" not in text.lower())
    return "".join(f"@prefix {name}: <{prefixes[name]}> . " for name in used)


def with_prefixes(axiom: str, prefixes: Mapping[str, str]) -> str:
    """The axiom with the prefixes declared that it takes from ontologies, so that it outlasts them."""
    borrowed = {name: iri for name, iri in prefixes.items() if name and STANDARD_PREFIXES.get(name) != iri}
    return _declarations(axiom, borrowed) + axiom


def read_axioms(text: str, namespace: Namespace) -> Document:
    """Turtle that need not declare the usual prefixes, nor end in a full stop."""
    header = _declarations(text, known_prefixes((), namespace))
    try:
        return read_ontology(header + text, namespace)
    except MappingError as error:
        try:
            return read_ontology(f"{header}{text}\n.", namespace)
        except MappingError:
            fault = re.sub(r"^.*?(?:column|columns) [0-9]+(?: and [0-9]+)?: ", "", error.cause)
            hint = "Write it like `:Customer rdfs:subClassOf foaf:Agent .`"
            raise MappingError(f"The axiom is not valid Turtle: {fault}", hint) from None


@dataclass(frozen=True)
class Definitions:
    """What the imported ontologies say: whether a term is a class or a property, and its ranges.

    `namespaces` are those that they define terms in.
    """

    roles: Mapping[str, set[str]]
    ranges: Mapping[str, set[str]]
    subjects: frozenset[str]
    namespaces: frozenset[str]

    @classmethod
    def of(cls, ontologies: Iterable[str], namespace: Namespace) -> "Definitions":
        """The definitions in these documents."""
        roles, ranges, subjects = defaultdict(set), defaultdict(set), set()
        for each in (triple for text in ontologies for triple in read_ontology(text, namespace).triples):
            if isinstance(each.subject, NamedNode) and isinstance(each.object, NamedNode):
                subjects.add(each.subject.value)
                if each.predicate.value == TYPE and each.object.value in _ROLES:
                    roles[each.subject.value].add(_ROLES[each.object.value])
                elif each.predicate.value == RDFS + "subClassOf":
                    roles[each.subject.value].add("class")
                elif each.predicate.value == RDFS + "range":
                    ranges[each.subject.value].add(each.object.value)
        # Editors declare the annotations that an ontology borrows, without the rest of their vocabulary.
        defined = (iri for iri, found in roles.items() if found != {"annotation"})
        namespaces = frozenset(map(namespace_of, defined)) - {RDF, RDFS, OWL, XSD, namespace.terms}
        return cls(dict(roles), dict(ranges), frozenset(subjects), namespaces)

    def undefined(self, iri: str) -> str | None:
        """What is wrong with an IRI that lies in an imported vocabulary but is none of its terms."""
        if iri in self.subjects or (start := namespace_of(iri)) not in self.namespaces:
            return None
        known = (each.removeprefix(start) for each in self.subjects if each.startswith(start))
        return f"the imported ontology does not define <{iri}>. {suggest(iri.removeprefix(start), known)}"


def namespace_of(iri: str) -> str:
    """An IRI without its local name."""
    return iri[: max(map(iri.rfind, "#/:")) + 1]
