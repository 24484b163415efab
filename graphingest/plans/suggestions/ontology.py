"""The classes and properties of the imported ontologies, with what a match goes by."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pyoxigraph import BlankNode, Literal, NamedNode

from graphingest.model.description import Namespace
from graphingest.model.ontologies import Definitions, namespace_of, read_ontology
from graphingest.rdf.namespaces import OWL, RDF, RDFS, SKOS

_SCHEMA_ORG = ("https://schema.org/", "http://schema.org/")
_NAMING = (RDFS + "label", SKOS + "prefLabel", SKOS + "altLabel")
_DOMAINS = (RDFS + "domain", *(each + "domainIncludes" for each in _SCHEMA_ORG))
_RANGES = (RDFS + "range", *(each + "rangeIncludes" for each in _SCHEMA_ORG))
_RETIRING = (OWL + "deprecated", *(each + "supersededBy" for each in _SCHEMA_ORG))
_LIST_PARTS = (OWL + "unionOf", RDF + "first", RDF + "rest")
ANYTHING = frozenset({OWL + "Thing", RDFS + "Resource", *(each + "Thing" for each in _SCHEMA_ORG)})


@dataclass(frozen=True)
class ExternalTerm:
    """`names` are its local name and its labels. It takes any one of its `domains`, and of its `ranges`."""

    iri: str
    names: tuple[str, ...]
    roles: frozenset[str]
    domains: frozenset[str]
    ranges: frozenset[str]


class Ontology:
    """All imported ontologies as one. Terms that are deprecated are left out."""

    def __init__(self, texts: Iterable[str], namespace: Namespace) -> None:
        texts = list(texts)
        self._objects: dict[tuple[object, str], list[object]] = defaultdict(list)
        self._ancestors: dict[str, frozenset[str]] = {}
        for triple in (each for text in texts for each in read_ontology(text, namespace).triples):
            self._objects[triple.subject, triple.predicate.value].append(triple.object)
        definitions = Definitions.of(texts, namespace)
        terms = [
            self._term(iri, frozenset(roles))
            for iri, roles in sorted(definitions.roles.items())
            if namespace_of(iri) in definitions.namespaces and not self._is_retired(iri)
        ]
        # Where terms have labels, one without is only mentioned, and is defined elsewhere.
        labelled = [each for each in terms if len(each.names) > 1]
        own = {namespace_of(each.iri) for each in labelled if each.domains}
        if 2 * len(labelled) > len(terms):
            terms = [
                each for each in terms if len(each.names) > 1 or each.domains or namespace_of(each.iri) in own
            ]
        self.classes = {each.iri: each for each in terms if "class" in each.roles}
        self.properties = [each for each in terms if not each.roles <= {"class", "annotation"}]

    def _values(self, node: object, predicates: Iterable[str]) -> list[object]:
        return [each for predicate in predicates for each in self._objects.get((node, predicate), ())]

    def _is_retired(self, iri: str) -> bool:
        return any(each != Literal(False) for each in self._values(NamedNode(iri), _RETIRING))

    def _term(self, iri: str, roles: frozenset[str]) -> ExternalTerm:
        node = NamedNode(iri)
        labels = (each.value for each in self._values(node, _NAMING) if isinstance(each, Literal))
        domains, ranges = (frozenset(self._named(node, each)) for each in (_DOMAINS, _RANGES))
        return ExternalTerm(iri, (iri.removeprefix(namespace_of(iri)), *labels), roles, domains, ranges)

    def _named(self, node: NamedNode, predicates: Iterable[str]) -> Iterator[str]:
        """The classes that a node has for these predicates, also those within unions."""
        waiting, seen = self._values(node, predicates), set()
        while waiting:
            if isinstance(each := waiting.pop(), BlankNode) and each not in seen:
                seen.add(each)
                waiting += self._values(each, _LIST_PARTS)
            elif isinstance(each, NamedNode) and each.value != RDF + "nil":
                yield each.value

    def ancestors(self, iri: str) -> frozenset[str]:
        """A class and all its superclasses."""
        if iri not in self._ancestors:
            found, waiting = set(), [iri]
            while waiting:
                if (each := waiting.pop()) not in found:
                    found.add(each)
                    above = self._values(NamedNode(each), [RDFS + "subClassOf"])
                    waiting += (node.value for node in above if isinstance(node, NamedNode))
            self._ancestors[iri] = frozenset(found)
        return self._ancestors[iri]
