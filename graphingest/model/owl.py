"""The OWL form of a dataset's description."""

from collections.abc import Iterable

from pyoxigraph import Literal, NamedNode

from graphingest.mapping.rules import Rule, TermKind
from graphingest.model.description import ClassDefinition, Namespace
from graphingest.terms.documents import TYPE, Resource, text
from graphingest.terms.namespaces import OWL, RDF, RDFS, XSD

_ONE = Literal("1", datatype=NamedNode(XSD + "nonNegativeInteger"))


def ontology_header(namespace: Namespace) -> Resource:
    """The statement that the document is an ontology."""
    return Resource(
        namespace.ontology, [(TYPE, NamedNode(OWL + "Ontology")), (RDFS + "label", text(namespace.dataset))]
    )


def class_axioms(definition: ClassDefinition, namespace: Namespace) -> list[Resource]:
    """The class, followed by its properties."""

    def term(name: str) -> NamedNode:
        return NamedNode(namespace.terms + name)

    def restriction(name: str, required: bool, single: bool) -> tuple[str, Resource | None]:
        bound = {
            (True, True): "cardinality",
            (True, False): "minCardinality",
            (False, True): "maxCardinality",
        }
        if (kind := bound.get((required, single))) is None:
            return RDFS + "subClassOf", None
        return RDFS + "subClassOf", Resource(
            None,
            [(TYPE, NamedNode(OWL + "Restriction")), (OWL + "onProperty", term(name)), (OWL + kind, _ONE)],
        )

    def member(name: str, kind: str, label: str, comment: str | None, target: NamedNode) -> Resource:
        return Resource(
            term(name).value,
            [
                (TYPE, NamedNode(OWL + kind)),
                (RDFS + "label", text(label)),
                (RDFS + "comment", text(comment)),
                (RDFS + "domain", term(definition.name)),
                (RDFS + "range", target),
            ],
        )

    owl_class = Resource(
        term(definition.name).value,
        [
            (TYPE, NamedNode(OWL + "Class")),
            (RDFS + "label", text(definition.label)),
            (RDFS + "comment", text(definition.comment)),
            *((OWL + "hasKey", list(map(term, key))) for key in definition.key_properties()),
            *(restriction(each.name, not each.column.nullable, True) for each in definition.properties),
            *(restriction(link.name, link.required, link.single) for link in definition.links),
        ],
    )
    return [
        owl_class,
        *(
            member(
                p.name,
                "DatatypeProperty",
                p.column.name,
                p.column.comment,
                NamedNode(p.column.type.kind.datatype),
            )
            for p in definition.properties
        ),
        *(
            member(link.name, "ObjectProperty", link.name.partition(".")[2], None, term(link.parent_class))
            for link in definition.links
        ),
    ]


def declarations(rules: Iterable[Rule]) -> list[Resource]:
    """The classes and properties that a user's mapping names, for a dataset that brings no ontology."""
    kinds: dict[str, set[str]] = {}
    for rule in rules:
        if rule.predicate.constant == TYPE:
            if rule.object.kind is TermKind.IRI and rule.object.constant:
                kinds[rule.object.constant] = {OWL + "Class"}
        elif rule.predicate.constant:
            kind = "DatatypeProperty" if rule.object.kind is TermKind.LITERAL else "ObjectProperty"
            kinds.setdefault(rule.predicate.constant, set()).add(OWL + kind)
    return [
        Resource(iri, [(TYPE, NamedNode(min(found) if len(found) == 1 else RDF + "Property"))])
        for iri, found in sorted(kinds.items())
        if not iri.startswith((RDF, RDFS, OWL))
    ]
