"""An export has only those terms of a large ontology that the dataset uses."""

import rdflib
from rdflib import OWL, RDF

from tests.support.graphs import exported

EX = rdflib.Namespace("http://example.com/")
ONTOLOGY = """
@prefix ex: <http://example.com/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
ex:about a owl:Ontology ; rdfs:comment "Free to use." .
ex:Person a owl:Class ; rdfs:subClassOf ex:Agent, [ owl:onProperty ex:age ] ; rdfs:seeAlso ex:Robot .
ex:Agent a owl:Class . ex:Robot a owl:Class ; rdfs:subClassOf ex:Agent . ex:Human owl:equivalentClass ex:Person .
ex:age a owl:DatatypeProperty . ex:name a owl:DatatypeProperty ; rdfs:domain ex:Named . ex:Named a owl:Class .
ex:New a ex:State . ex:Old a ex:State . ex:State a owl:Class . ex:Record a owl:Class .
""" + "".join(f"ex:Unused{number} a owl:Class .\n" for number in range(1000))


def test_a_large_ontology_is_exported_in_part_and_queried_whole(sqlite, ingest, tmp_path):
    dataset = ingest(sqlite, "CREATE TABLE t (id int PRIMARY KEY, name text, state text)")
    (path := tmp_path / "large.ttl").write_text(ONTOLOGY)
    dataset.model.import_ontology(path)
    dataset.model.set("T", iri="ex:Person")
    dataset.model.set("T.name", iri="ex:name")
    dataset.model.set("T.state", codes={"n": "ex:New"})
    dataset.model.add_axiom(":T rdfs:subClassOf ex:Record")
    dataset.publish()
    model = rdflib.Graph().parse(data=exported(dataset, "model"))
    described = {each.removeprefix(EX) for each in model.subjects() if each.startswith(EX)}
    assert described == {
        "about",
        "Person",
        "Agent",
        "Human",
        "age",
        "name",
        "Named",
        "New",
        "State",
        "Record",
    }
    assert (None, OWL.onProperty, EX.age) in model and (EX.about, RDF.type, OWL.Ontology) in model
    assert dataset.query(f"ASK {{ GRAPH <{dataset.info().graph}/model> {{ <{EX.Unused7}> a owl:Class }} }}")
