"""The OWL form of a dataset's description."""

from collections import defaultdict
from collections.abc import Iterable

from pyoxigraph import Literal, NamedNode, Triple

from graphingest.mapping.rules import Rule, TermKind
from graphingest.model.description import ClassDefinition, Namespace, Property
from graphingest.model.ontologies import namespace_of
from graphingest.model.terms import ANY_RESOURCE
from graphingest.rdf.documents import TYPE, Resource, text
from graphingest.rdf.namespaces import OWL, RDF, RDFS, SKOS, XSD

_ONE = Literal("1", datatype=NamedNode(XSD + "nonNegativeInteger"))
_TRUE = Literal(True)
_BOUNDS = {(True, True): "cardinality", (True, False): "minCardinality", (False, True): "maxCardinality"}


def ontology_header(namespace: Namespace) -> Resource:
    """The statement that the document is an ontology."""
    return Resource(
        namespace.ontology, [(TYPE, NamedNode(OWL + "Ontology")), (RDFS + "label", text(namespace.dataset))]
    )


def class_axioms(definition: ClassDefinition, namespace: Namespace) -> list[Resource]:
    """The class, followed by its properties. Nothing is said of the terms of other vocabularies."""
    own = NamedNode(namespace.terms + definition.name)
    restricted = {each.iri: each for each in definition.properties if each.filled}
    owl_class = Resource(
        own.value,
        [
            (TYPE, NamedNode(OWL + "Class")),
            (RDFS + "label", text(definition.label)),
            (RDFS + "comment", text(definition.comment)),
            (OWL + "deprecated", _TRUE if definition.deprecated else None),
            (RDFS + "subClassOf", NamedNode(definition.external) if definition.external else None),
            *((RDFS + "subClassOf", NamedNode(iri)) for iri in definition.superclasses),
            *((OWL + "hasKey", [NamedNode(each.iri) for each in key]) for key in definition.key_properties()),
            *((RDFS + "subClassOf", _restriction(each)) for each in restricted.values()),
        ],
    )
    generated = (each for each in definition.properties if each.iri.startswith(namespace.terms))
    subclasses = (
        Resource(
            namespace.terms + name,
            [(TYPE, NamedNode(OWL + "Class")), (RDFS + "label", text(label)), (RDFS + "subClassOf", own)],
        )
        for name, label in definition.subclasses
    )
    schemes = (
        Resource(iri, [(TYPE, NamedNode(SKOS + "ConceptScheme")), (RDFS + "label", text(label))])
        for iri, label in definition.schemes
    )
    return [owl_class, *(_property_axioms(each, own) for each in generated), *subclasses, *schemes]


def _restriction(described: Property) -> Resource | None:
    if (bound := _BOUNDS.get((described.required, described.single))) is None:
        return None
    on_property = OWL + "onProperty", NamedNode(described.iri)
    return Resource(None, [(TYPE, NamedNode(OWL + "Restriction")), on_property, (OWL + bound, _ONE)])


def _property_axioms(described: Property, domain: NamedNode) -> Resource:
    targets = [NamedNode(target) for target in described.ranges if target != ANY_RESOURCE]
    kind = NamedNode(OWL + "Class" if described.is_link else RDFS + "Datatype")
    union = Resource(None, [(TYPE, kind), (OWL + "unionOf", targets)])
    is_known = targets and len(targets) == len(described.ranges)
    return Resource(
        described.iri,
        [
            (TYPE, NamedNode(OWL + ("ObjectProperty" if described.is_link else "DatatypeProperty"))),
            (RDFS + "label", text(described.label)),
            (RDFS + "comment", text(described.comment)),
            (RDFS + "domain", domain),
            (RDFS + "range", None if not is_known else union if len(targets) > 1 else targets[0]),
            *((RDFS + "subPropertyOf", NamedNode(iri)) for iri in described.broader),
            (OWL + "inverseOf", NamedNode(described.inverse) if described.inverse else None),
            (OWL + "deprecated", _TRUE if described.deprecated else None),
        ],
    )


def read_classes(triples: Iterable[Triple]) -> list[ClassDefinition]:
    """The classes that `class_axioms` wrote, with the names, descriptions and ranges of their properties."""
    said: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for subject, predicate, value in triples:
        if isinstance(subject, NamedNode) and isinstance(value, NamedNode | Literal):
            said[subject.value][predicate.value].append(value.value)

    def first(iri: str, predicate: str) -> str:
        return min(said[iri][predicate], default="")

    properties = defaultdict(list)
    for iri, own in sorted(said.items()):
        described = Property(
            iri.removeprefix(f"{first(iri, RDFS + 'domain')}."),
            iri,
            first(iri, RDFS + "label"),
            tuple(sorted(own[RDFS + "range"])),
            first(iri, RDFS + "comment"),
            deprecated=first(iri, OWL + "deprecated") == "true",
        )
        for domain in own[RDFS + "domain"]:
            properties[domain].append(described)
    return [
        ClassDefinition(
            name := iri.removeprefix(namespace_of(iri)),
            name,
            first(iri, RDFS + "label"),
            tuple(properties[iri]),
            first(iri, RDFS + "comment"),
            deprecated=first(iri, OWL + "deprecated") == "true",
        )
        for iri, own in sorted(said.items())
        if OWL + "Class" in own[TYPE]
    ]


def named_terms(rules: Iterable[Rule]) -> dict[str, str]:
    """The type of each class and property that a user's mapping names, by IRI."""
    kinds: dict[str, set[str]] = {}
    for rule in rules:
        if rule.predicate.constant == TYPE:
            if rule.object.kind is TermKind.IRI and rule.object.constant:
                kinds[rule.object.constant] = {OWL + "Class"}
        elif rule.predicate.constant:
            kind = "DatatypeProperty" if rule.object.kind is TermKind.LITERAL else "ObjectProperty"
            kinds.setdefault(rule.predicate.constant, set()).add(OWL + kind)
    return {
        iri: min(found) if len(found) == 1 else RDF + "Property"
        for iri, found in sorted(kinds.items())
        if not iri.startswith((RDF, RDFS, OWL))
    }
