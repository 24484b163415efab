"""A dataset's model, shapes and mapping as Turtle, and its model graph as quads."""

from collections.abc import Callable, Iterator, Sequence

from pyoxigraph import NamedNode, Quad

from graphingest.mapping.rules import TermKind
from graphingest.model.classes import classes_of
from graphingest.model.description import ClassDefinition, Job, Namespace, Vocabulary
from graphingest.model.ontologies import Document, read_axioms, read_ontology
from graphingest.model.owl import class_axioms, named_terms, ontology_header
from graphingest.model.r2rml import triples_maps
from graphingest.model.shacl import class_shapes
from graphingest.rdf.documents import TYPE, Resource, to_quads, to_turtle
from graphingest.rdf.namespaces import STANDARD_PREFIXES

# A larger ontology is a general one, such as schema.org, of which a dataset uses little.
_MOST_TRIPLES_COPIED = 1000


def model_turtle(vocabulary: Vocabulary, jobs: Sequence[Job], *, whole: bool = False) -> str:
    """The OWL ontology, followed by the user's own axioms and ontologies, or excerpts of the large ones."""
    namespace, own = vocabulary.namespace, _own_documents(vocabulary)
    common, classes = _common_resources(vocabulary, jobs), classes_of(jobs, vocabulary.unfilled)
    large = [each for each in own[len(vocabulary.axioms) :] if len(each.triples) > _MOST_TRIPLES_COPIED]
    # The model of imported RDF is passed on as it came.
    large = large if not whole and any(job.source for job in jobs) else []
    if not common and len(own) == 1 and not large:
        return vocabulary.ontologies[0]
    axioms = (axiom for definition in classes for axiom in class_axioms(definition, namespace))
    generated = to_turtle(
        [*common[:1], *axioms, *common[1:]], _prefixes(namespace, "owl", "rdf", "rdfs", "xsd")
    )
    if large:
        used = _used_iris(jobs, classes).union(*(each.iris for each in own if each not in large))
        own = [each.excerpt(used) if each in large else each for each in own]
    return "\n".join([generated, *(document.turtle() for document in own)])


def _used_iris(jobs: Sequence[Job], classes: Sequence[ClassDefinition]) -> set[str]:
    """The IRIs that the mappings and the edits name."""
    terms = (term for job in jobs for rule in job.mapping.rules for term in (rule.predicate, rule.object))
    used = {term.constant for term in terms if term.kind is TermKind.IRI}
    used |= {iri for job in jobs for each in job.mapping.conversions for _, iri in each.codes}
    used |= {iri for each in classes for iri in (each.external, *(member.iri for member in each.properties))}
    return set(filter(None, used))


def shapes_turtle(vocabulary: Vocabulary, jobs: Sequence[Job]) -> str:
    """The SHACL shapes."""
    if vocabulary.shapes is not None:
        return vocabulary.shapes
    namespace = vocabulary.namespace
    shapes = [shape for definition in classes_of(jobs, ()) for shape in class_shapes(definition, namespace)]
    return to_turtle(shapes, _prefixes(namespace, "sh", "xsd") | {"shape": namespace.shapes})


def mapping_turtle(vocabulary: Vocabulary, jobs: Sequence[Job]) -> str:
    """The R2RML mapping."""
    if vocabulary.mapping is not None:
        return vocabulary.mapping
    namespace = vocabulary.namespace
    prefixes = _prefixes(namespace, "rr", "xsd") | {"map": namespace.triples_maps}
    return to_turtle(triples_maps(jobs, namespace), prefixes)


DOCUMENTS: dict[str, Callable[[Vocabulary, Sequence[Job]], str]] = {
    "model": model_turtle,
    "mapping": mapping_turtle,
    "shapes": shapes_turtle,
}


def _prefixes(namespace: Namespace, *standard: str) -> dict[str, str]:
    return {"": namespace.terms} | {name: STANDARD_PREFIXES[name] for name in standard}


def _own_documents(vocabulary: Vocabulary) -> list[Document]:
    namespace, ontologies = vocabulary.namespace, vocabulary.ontologies
    return [
        *(read_axioms(text, namespace) for text in vocabulary.axioms),
        *(read_ontology(text, namespace) for text in ontologies),
    ]


def _common_resources(vocabulary: Vocabulary, jobs: Sequence[Job]) -> list[Resource]:
    """The header, and the terms of the user's mappings that nothing else declares."""
    namespace = vocabulary.namespace
    if vocabulary.mapping is not None and vocabulary.ontologies:
        return []
    named = named_terms(rule for job in jobs if not job.definition for rule in job.mapping.rules)
    if vocabulary.mapping is None and named:
        classes = classes_of(jobs, vocabulary.unfilled)
        declared = {namespace.terms + each.name for each in classes}
        declared |= {member.iri for each in classes for member in each.properties}
        named = {k: kind for k, kind in named.items() if k.startswith(namespace.terms) and k not in declared}
    return [
        ontology_header(namespace),
        *(Resource(k, [(TYPE, NamedNode(kind))]) for k, kind in named.items()),
    ]


def class_quads(definition: ClassDefinition, namespace: Namespace, graph: NamedNode) -> Iterator[Quad]:
    """What a class adds to its edition's model graph: its axioms and its shapes."""
    for resource in (*class_axioms(definition, namespace), *class_shapes(definition, namespace)):
        yield from to_quads(resource, graph)


def common_quads(vocabulary: Vocabulary, jobs: Sequence[Job], graph: NamedNode) -> set[Quad]:
    """What a model graph holds apart from generated classes."""
    generated = (quad for each in _common_resources(vocabulary, jobs) for quad in to_quads(each, graph))
    documents = [*_own_documents(vocabulary), read_ontology(vocabulary.shapes or "", vocabulary.namespace)]
    triples = (triple for document in documents for triple in document.triples)
    return {*generated, *(Quad(each.subject, each.predicate, each.object, graph) for each in triples)}


def model_quads(vocabulary: Vocabulary, jobs: Sequence[Job], graph: NamedNode) -> set[Quad]:
    """All that a model graph holds."""
    classes = classes_of(jobs, vocabulary.unfilled)
    generated = {quad for each in classes for quad in class_quads(each, vocabulary.namespace, graph)}
    return generated | common_quads(vocabulary, jobs, graph)
