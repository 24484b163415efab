"""Ways to look at a dataset's model."""

import tempfile
from collections import defaultdict

from pyoxigraph import Literal, NamedNode, RdfFormat

from tests.support import shapes as shacl
from tests.support.graphs import XSD, assert_store_matches_export, converted, exported, quads, short

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"
OWL = "http://www.w3.org/2002/07/owl#"


def class_names(dataset):
    return [each.name for each in dataset.model.info().classes]


def job_states(dataset):
    return {job.name: job.state for job in dataset.jobs}


def differences(plan):
    """Each change as "kind name action", with "!" after a breaking one."""
    return {f"{c.kind} {c.name} {c.action}{'!' * c.breaking}" for c in plan.differences}


def published_axioms(dataset, name):
    """What the edition's model says of one of its terms, by the local names of predicates and objects."""
    iri = dataset.info().namespace + name
    found = quads(exported(dataset, "model"), RdfFormat.TURTLE)
    return {
        quad.predicate.value.rpartition("#")[2]: quad.object.value.rpartition("#")[2]
        for quad in found
        if quad.subject.value == iri
    }


def pairs(dataset, pattern):
    """The sorted answers for ?a and ?b."""
    return sorted((row["a"], row["b"]) for row in dataset.query(f"SELECT ?a ?b {{ {pattern} }}"))


def objects(dataset, name):
    """The exported values of a property that may have several, by subject."""
    found = defaultdict(list)
    for quad in sorted(assert_store_matches_export(dataset), key=str):
        if quad.predicate.value.endswith(f"#{name}"):
            found[short(quad.subject)].append(short(quad.object))
    return found


def assert_documents_agree(dataset, database):
    """The data agrees with the model and the shapes, and the database gives it from the exported R2RML."""
    assert_agrees_with_model(dataset)
    assert dataset.validate().conforms and shacl.conforms(exported(dataset), exported(dataset, "shapes"))
    url = database.url + "?sql_mode=ANSI_QUOTES" * (database.kind == "mariadb")
    with tempfile.NamedTemporaryFile(suffix=".ttl", buffering=0) as file:
        file.write(exported(dataset, "mapping"))
        assert quads(converted(url, mapping=file.name)) == quads(exported(dataset))


def assert_agrees_with_model(dataset):
    """Each own term in the data is declared and not deprecated, and each literal has its property's range.

    The store holds the same data, and the model and shapes that are exported.
    """
    assert_store_matches_export(dataset)
    info = dataset.info()
    model, shapes = (quads(exported(dataset, part), RdfFormat.TURTLE) for part in ("model", "shapes"))
    said = defaultdict(set)
    for quad in model:
        said[quad.subject, quad.predicate.value].add(quad.object)
    for quad in quads(exported(dataset)):
        term = quad.object if quad.predicate.value == RDF + "type" else quad.predicate
        if term.value.startswith(info.namespace):
            assert said[term, RDF + "type"], f"{term} is not declared"
            assert term != quad.predicate or not said[term, OWL + "deprecated"], f"{term} is deprecated"
            ranges = {each for each in said[term, RDFS + "range"] if isinstance(each, NamedNode)}
            if ranges and isinstance(quad.object, Literal):
                assert quad.object.datatype in ranges | {NamedNode(XSD + "string")}, quad
    stored = dataset.query(f"SELECT ?s ?p ?o {{ GRAPH <{info.graph}/model> {{ ?s ?p ?o }} }}").solutions()

    def named(triples):
        return sorted(str((s, p, o)) for s, p, o in triples if "BlankNode" not in str((s, o)))

    stored, documents = [tuple(row) for row in stored], [quad.triple for quad in (*model, *shapes)]
    assert len(stored) == len(documents) and named(stored) == named(documents)
