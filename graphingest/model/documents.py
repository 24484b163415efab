"""A dataset's model, shapes and mapping as Turtle, and its model graph as quads."""

from collections.abc import Iterable, Iterator, Sequence

from pyoxigraph import NamedNode, Quad, RdfFormat, parse

from graphingest.errors import MappingError
from graphingest.model.description import ClassDefinition, Job, Namespace, Vocabulary
from graphingest.model.owl import class_axioms, declarations, ontology_header
from graphingest.model.r2rml import triples_map
from graphingest.model.shacl import class_shapes
from graphingest.terms.documents import to_quads, to_turtle
from graphingest.terms.namespaces import STANDARD_PREFIXES


def definitions_of(jobs: Iterable[Job]) -> list[ClassDefinition]:
    """The jobs' class definitions, by name."""
    return sorted((job.definition for job in jobs if job.definition), key=lambda definition: definition.name)


def model_turtle(vocabulary: Vocabulary, jobs: Sequence[Job]) -> str:
    """The OWL ontology."""
    if vocabulary.model is not None:
        return vocabulary.model
    namespace = vocabulary.namespace
    resources = [ontology_header(namespace)]
    resources += [
        axiom for definition in definitions_of(jobs) for axiom in class_axioms(definition, namespace)
    ]
    resources += declarations(rule for job in jobs if not job.definition for rule in job.mapping.rules)
    return to_turtle(resources, _prefixes(namespace, "owl", "rdf", "rdfs", "xsd"))


def shapes_turtle(vocabulary: Vocabulary, jobs: Sequence[Job]) -> str:
    """The SHACL shapes."""
    namespace = vocabulary.namespace
    shapes = [shape for definition in definitions_of(jobs) for shape in class_shapes(definition, namespace)]
    return to_turtle(shapes, _prefixes(namespace, "sh", "xsd") | {"shape": namespace.shapes})


def mapping_turtle(vocabulary: Vocabulary, jobs: Sequence[Job]) -> str:
    """The R2RML mapping."""
    if vocabulary.mapping is not None:
        return vocabulary.mapping
    namespace = vocabulary.namespace
    maps = [triples_map(job.definition, job.table, namespace) for job in jobs if job.definition]
    maps.sort(key=lambda resource: resource.iri or "")
    return to_turtle(maps, _prefixes(namespace, "rr", "xsd") | {"map": namespace.triples_maps})


DOCUMENTS = {"model": model_turtle, "mapping": mapping_turtle, "shapes": shapes_turtle}


def _prefixes(namespace: Namespace, *standard: str) -> dict[str, str]:
    return {"": namespace.terms} | {name: STANDARD_PREFIXES[name] for name in standard}


def class_quads(definition: ClassDefinition, namespace: Namespace, graph: NamedNode) -> Iterator[Quad]:
    """What a class adds to its edition's model graph: its axioms and its shapes."""
    for resource in (*class_axioms(definition, namespace), *class_shapes(definition, namespace)):
        yield from to_quads(resource, graph)


def common_quads(vocabulary: Vocabulary, jobs: Sequence[Job], graph: NamedNode) -> list[Quad]:
    """What a model graph holds apart from generated classes."""
    turtle = model_turtle(vocabulary, [job for job in jobs if not job.definition])
    try:
        parsed = parse(
            turtle, RdfFormat.TURTLE, base_iri=vocabulary.namespace.ontology, rename_blank_nodes=True
        )
        return [Quad(quad.subject, quad.predicate, quad.object, graph) for quad in parsed]
    except SyntaxError as error:
        raise MappingError(f"The model is not valid Turtle: {error.msg}", "Save it as Turtle.") from None
