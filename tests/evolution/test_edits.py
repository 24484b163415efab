"""The user's edits: what they publish, that they survive, and what is refused."""

import io

import pytest
from pyoxigraph import RdfFormat, parse, serialize

from graphingest import ConflictError, JobsFailedError, MappingError, NotFoundError, UsageError
from tests.support import shapes
from tests.support.graphs import BASE, converted, exported, quads, scalar, subjects, values
from tests.support.models import assert_agrees_with_model, job_states, pairs, published_axioms

PEOPLE = """
CREATE TABLE person (id int PRIMARY KEY, email text NOT NULL, name text, zip text, state text);
INSERT INTO person VALUES (1, 'a@x', 'Ann', '0042', 'on'), (2, 'b@x', 'Bo', 'n/a', 'odd one');
CREATE TABLE pet (id int PRIMARY KEY, name text, person_id int REFERENCES person); INSERT INTO pet VALUES (7, 'Rex', 2);
"""
OWN_MAPPING = """
<#P> rr:logicalTable [ rr:tableName "person" ] ; rr:subjectMap [ rr:template "http://example.com/{email}" ; rr:class ex:Human ] ;
  rr:predicateObjectMap [ rr:predicate ex:name ; rr:objectMap [ rr:column "name" ] ] ,
    [ rr:predicate ex:owns ; rr:objectMap [ rr:parentTriplesMap <#A> ; rr:joinCondition [ rr:child "id" ; rr:parent "person_id" ] ] ] .
<#A> rr:logicalTable [ rr:tableName "pet" ] ; rr:subjectMap [ rr:template "http://example.com/pet/{id}" ] .
"""
ONTOLOGY = """
@prefix v: <http://vocabulary.example/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
v:Human a owl:Class . v:knows a owl:ObjectProperty . v:age a owl:DatatypeProperty ; rdfs:range xsd:integer .
"""


@pytest.fixture
def people(ingest, sqlite):
    return ingest(sqlite, PEOPLE)


def conforms(dataset):
    return shapes.conforms(exported(dataset), exported(dataset, "shapes"))


def test_every_kind_of_edit_is_published_and_survives(people, ingest, sqlite):
    model = people.model
    model.set("person", name="Human", label="A human", iri="schema:Person")
    model.set("Human.name", iri="schema:name", language="EN-gb")
    model.set("person.zip", name="postcode", type="xsd:integer", comment="Where")
    model.set("Person.state", codes={"on": "<urn:state:on>"})
    model.set("Pet.name", iri_template="names/{}")
    model.set("Pet.personId", ignored=True)
    model.add_axiom(":Pet owl:disjointWith :Human")
    people.jobs.set("person", subject="http://example.com/people/{EMAIL}")
    assert subjects(people, "Human") == []
    run = people.publish()
    ann = people.query("SELECT ?p ?o { <http://example.com/people/a%40x> ?p ?o }").solutions()
    own = f"{BASE}db/model#Human"
    assert {(row["p"].value.removeprefix(own), str(row["o"])) for row in ann} >= {
        ("http://www.w3.org/1999/02/22-rdf-syntax-ns#type", f"<{own}>"),
        ("http://www.w3.org/1999/02/22-rdf-syntax-ns#type", "<https://schema.org/Person>"),
        ("https://schema.org/name", '"Ann"@en-gb'),
        (".postcode", '"42"^^<http://www.w3.org/2001/XMLSchema#integer>'),
        (".state", "<urn:state:on>"),
    }
    assert pairs(people, "?p :Pet.name ?a ; :Pet.person/:Human.state ?b") == [
        (f"{BASE}db/names/Rex", "odd one")
    ]
    assert [(m.column, m.count) for job in run.jobs for m in job.misfits] == [("zip", 1), ("state", 1)]
    assert values(people, "Pet.personId") == {} and published_axioms(people, "Pet")["disjointWith"] == "Human"
    assert published_axioms(people, "Human")["label"] == "A human"
    assert not any(
        "schema.org" in q.subject.value for q in quads(exported(people, "model"), RdfFormat.TURTLE)
    )
    assert_agrees_with_model(people)
    before = exported(people), exported(people, "model")
    for options in ({}, {"regenerate_model": True, "regenerate_mappings": True}):
        ingest(sqlite, **options)
        assert (exported(people), exported(people, "model")) == before
    assert quads(converted("db")) == quads(before[0])


def test_the_exported_mapping_gives_the_edited_graph(ingest, postgresql, tmp_path):
    dataset = ingest(postgresql, f"{PEOPLE} UPDATE person SET zip = '42'")
    dataset.model.set("Person", iri="schema:Person")
    dataset.model.set("Person.name", language="en")
    dataset.model.set("Person.zip", type="integer")
    dataset.model.set("Person.state", codes={"on": "urn:state:on"})
    dataset.jobs.set("person", subject="people/{email}")
    dataset.publish()
    dataset.export(tmp_path / "m.ttl", part="mapping")
    assert quads(converted(postgresql.url, mapping=tmp_path / "m.ttl")) == quads(exported(dataset))


def test_edits_reach_the_rows_of_jobs_that_are_not_run(people):
    people.jobs.set("person", subject="people/{email}")
    people.model.set("Person.id", type="string")
    people.model.set("Person.name", iri="schema:name")
    people.model.set("Pet.name", iri="schema:name")
    assert {job.job: job.status for job in people.publish("pet").jobs} == {
        "person": "reissued",
        "pet": "succeeded",
    }
    assert pairs(people, "?p schema:name ?a ; :Pet.person/:Person.id ?b") == [("Rex", "2")]
    people.publish("person")
    assert subjects(people, "Person") == ["people/a%40x", "people/b%40x"]
    assert pairs(people, "?p schema:name ?a ; :Pet.person/:Person.id ?b") == [("Rex", "2")]
    assert conforms(people)


def test_resetting_gives_the_generated_graph_again(people):
    before = exported(people), exported(people, "model")
    people.model.set("Person", name="Human", label="x")
    people.model.set("Human.zip", type="integer")
    people.jobs.set("pet", subject="pets/{name}")
    people.model.add_axiom(":Human a owl:Class")
    people.publish()
    people.model.reset("Human", "name")
    assert people.model.edits()[0].values == {"label": "x"}
    for term in ("Human", "Person.zip"):
        people.model.reset(term)
    people.jobs.reset("pet")
    people.model.forget(":Human a owl:Class .")
    people.publish()
    assert people.model.edits() == [] and (quads(exported(people)), exported(people, "model")) == (
        quads(before[0]),
        before[1],
    )
    assert_agrees_with_model(people)


def test_an_edit_that_no_longer_applies_is_reported_and_kept(people, sqlite, workspace):
    people.model.set("Person.zip", language="en")
    people.jobs.set("person", subject="people/{email}")
    sqlite.run("ALTER TABLE person DROP zip; ALTER TABLE person DROP email")
    for notes in (workspace.ingest("db").notes, people.publish().notes):
        assert [("Person.zip" in notes[0]), ('No column "email"' in notes[1])] == [True, True]
    assert subjects(people, "Person") == ["Person/1", "Person/2"]
    sqlite.run(
        "ALTER TABLE person ADD ZIP text DEFAULT 'z'; ALTER TABLE person ADD email text; UPDATE person SET email = name"
    )
    assert workspace.ingest("db").notes == ()
    assert scalar(people, f"SELECT (LANG(?z) AS ?l) {{ <{BASE}db/people/Bo> :Person.zip ?z }}") == "en"


def test_a_name_is_never_given_to_something_else(people, ingest, sqlite):
    people.model.set("Person.zip", name="postcode")
    people.model.reset("Person.zip")
    for term, name in (
        ("Person.name", "postcode"),
        ("Person.name", "zip"),
        ("Pet", "Person"),
        ("Pet", "model"),
    ):
        with pytest.raises(ConflictError, match="is taken"):
            people.model.set(term, name=name)
    ingest(sqlite, "ALTER TABLE person ADD postcode text DEFAULT 'new'")
    assert values(people, "Person.postcode") == {} and values(people, "Person.postcode_2")


@pytest.mark.parametrize(
    ("term", "changes", "message"),
    [
        ("Persn", {"label": "x"}, 'Did you mean "Person"'),
        ("Person", {"ignored": True}, "is a class"),
        ("Person", {"name": "a b"}, "cannot be a name"),
        ("Person", {"iri": "shema:Person"}, 'Did you mean "schema"'),
        ("Person", {"iri": ":Pet"}, "own model"),
        ("Person", {"iri": "http://example.com/a> <b"}, "not an IRI"),
        ("Person.zip", {"type": "money"}, "is not a datatype"),
        ("Person.zip", {"language": "not a tag"}, "not a language tag"),
        ("Person.zip", {"type": "integer", "language": "en"}, "cannot have both"),
        ("Person.zip", {"iri_template": "http://example.com/a b/{}"}, "does not give an IRI"),
        ("Pet.person", {"language": "en"}, "a link has no values"),
    ],
)
def test_a_wrong_edit_is_refused(people, term, changes, message):
    with pytest.raises((UsageError, NotFoundError), match=message):
        people.model.set(term, **changes)
    assert people.model.edits() == []


def test_a_subject_template_must_tell_rows_apart(people, sqlite):
    for template, message in (
        ("p/{mail}", 'Did you mean "email"'),
        ("p/{id}{zip}", "same IRI"),
        ("p", "each value"),
    ):
        with pytest.raises(UsageError, match=message):
            people.jobs.set("person", subject=template)
    people.jobs.set("person", subject="p/{name}")
    sqlite.run("UPDATE person SET name = 'Same'")
    with pytest.raises(JobsFailedError, match="not unique"):
        people.publish()
    assert subjects(people, "Person") == ["Person/1", "Person/2"]
    assert pairs(people, "?p :Pet.name ?a ; :Pet.person/:Person.name ?b") == [("Rex", "Bo")]


def test_a_jobs_mapping_is_replaced_and_links_follow(people, mapping, ingest, sqlite):
    people.jobs.set("person", mapping=mapping(OWN_MAPPING))
    people.publish("person")
    links = "?p :Pet.name ?a ; :Pet.person [ <http://example.com/name> ?b ; <http://example.com/owns> [] ]"
    assert pairs(people, links) == [("Rex", "Bo")] and subjects(people, "Person") == []
    assert_agrees_with_model(people)
    ingest(sqlite, "ALTER TABLE person ADD private text DEFAULT 'private'", regenerate_mappings=True)
    assert pairs(people, links) == [("Rex", "Bo")] and b"private" not in exported(people)
    with pytest.raises(JobsFailedError, match="no longer fits the source.*no column name"):
        ingest(sqlite, "ALTER TABLE person DROP name")
    assert pairs(people, links) == [("Rex", "Bo")] and "no column name" in people.model.edits()[0].idle
    people.jobs.reset("person")
    people.publish()
    assert job_states(people) == {"person": "published", "pet": "published"} and conforms(people)


def test_exclusions_hold_for_a_replaced_mapping(people, mapping, ingest, sqlite):
    with pytest.raises(MappingError, match="no column nam"):
        people.jobs.set("person", mapping=mapping(OWN_MAPPING.replace('"name"', '"nam"')))
    people.jobs.set("person", mapping=mapping(OWN_MAPPING))
    ingest(sqlite, exclude_columns="person.name")
    assert b"Ann" not in exported(people) and b"Human" in exported(people)


@pytest.mark.parametrize("format", [RdfFormat.TURTLE, RdfFormat.RDF_XML])
def test_edits_are_checked_against_an_imported_ontology(people, tmp_path, format):
    people.model.set("Person.state", iri="http://vocabulary.example/state")
    parser, path = parse(ONTOLOGY, RdfFormat.TURTLE), tmp_path / "vocabulary.owl"
    serialize(list(parser), path, format, prefixes=parser.prefixes)
    (note,) = people.model.import_ontology(path).notes
    assert "does not define <http://vocabulary.example/state>" in note
    for term, iri, message in (
        ("Person", "v:Humen", 'Did you mean "Human"'),
        ("Person", "v:age", "not a class"),
        ("Person.zip", "v:Human", "not a property"),
        ("Person.zip", "v:knows", "takes IRIs"),
        ("Person.zip", "v:age", "takes xsd:integer"),
        ("Pet.person", "v:age", "takes literals"),
    ):
        with pytest.raises(UsageError, match=message):
            people.model.set(term, iri=iri)
    for axiom, message in (
        (":Pet a v:Humen", "does not define"),
        (":Pat a v:Human; rdfs:seeAlso :Pit", "no :Pit"),
    ):
        with pytest.raises(UsageError, match=message):
            people.model.add_axiom(axiom)
    people.model.set("Person.zip", iri="v:age", type="integer")
    people.publish()
    ask = f"ASK {{ GRAPH <{BASE}db/edition/default/model> {{ <http://vocabulary.example/Human> a owl:Class }} }}"
    assert people.query(ask)
    assert_agrees_with_model(people)
    people.model.forget("vocabulary")
    assert people.publish().notes == () and not people.query(ask)


@pytest.mark.parametrize("beside_a_larger_one", [False, True])
def test_a_new_base_is_for_new_editions(people, workspace, request, beside_a_larger_one):
    if beside_a_larger_one:
        request.getfixturevalue("shop")
    first = exported(people)
    people.set(base_iri="https://data.example.com")
    assert subjects(people, "Pet") == ["Pet/7"]
    people.publish("pet")
    assert quads(exported(people)) == quads(first.replace(BASE.encode(), b"https://data.example.com/"))
    assert not workspace.query(f'ASK {{ GRAPH ?g {{ }} FILTER STRSTARTS(STR(?g), "{BASE}db/") }}')
    assert_agrees_with_model(people)
    workspace.export("db@run:1", earlier := io.BytesIO())
    assert quads(earlier.getvalue()) == quads(first)
    assert workspace.store.rebuild() == sum(each.triples for each in workspace.datasets.list())


def test_axioms_follow_renames_and_outlast_the_ontology_of_their_prefixes(people, tmp_path):
    (path := tmp_path / "v.ttl").write_text(ONTOLOGY)
    people.model.import_ontology(path)
    people.model.add_axiom(":Person rdfs:subClassOf v:Human . :Person.zip rdfs:seeAlso :Pet")
    people.model.set("Person", name="Owner")
    people.model.set("Owner.zip", name="code")
    people.model.forget("v")
    assert people.publish().notes == ()
    assert people.query(
        "ASK { GRAPH ?g { :Owner rdfs:subClassOf <http://vocabulary.example/Human> . :Owner.code rdfs:seeAlso :Pet } }"
    )


def test_an_ontology_that_is_cut_off_is_refused(people, tmp_path):
    (path := tmp_path / "v.rdf").write_bytes(
        serialize(parse(ONTOLOGY, RdfFormat.TURTLE), format=RdfFormat.RDF_XML)[:-40]
    )
    with pytest.raises(MappingError, match="not valid XML"):
        people.model.import_ontology(path)


def test_codes_are_values_not_spellings(ingest, sqlite):
    dataset = ingest(
        sqlite, "CREATE TABLE t (id int PRIMARY KEY, r real, b boolean); INSERT INTO t VALUES (1, 5, 1)"
    )
    dataset.model.set("T.r", codes={"5": "urn:five"})
    dataset.model.set("T.b", codes={"1": "urn:yes"})
    dataset.publish()
    assert pairs(dataset, "?t :T.r ?a ; :T.b ?b") == [("urn:five", "urn:yes")]


def test_a_subject_template_keeps_later_classes_off_its_iris(people, ingest, sqlite):
    assert "become one thing" in people.jobs.set("pet", subject="Person/{id}").notes[0]
    people.jobs.set("pet", subject="Animal/{id}")
    ingest(sqlite, "CREATE TABLE animal (id int PRIMARY KEY); INSERT INTO animal VALUES (7)")
    assert (subjects(people, "Pet"), subjects(people, "Animal_2")) == (["Animal/7"], ["Animal_2/7"])
