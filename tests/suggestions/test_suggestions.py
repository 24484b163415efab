"""What `model suggest` proposes and leaves alone, and what accepting makes of it."""

import json

import pytest

from graphingest import NotFoundError, UsageError
from graphingest.plans.suggestions.words import Splitter
from tests.support.graphs import exported, scalar

FIRM = """
CREATE TABLE person (id int PRIMARY KEY, first_name text, last_name text, email text, site text, note text);
CREATE TABLE employee (id int PRIMARY KEY REFERENCES person, hiredate date, remark text);
CREATE TABLE person_profile (id int PRIMARY KEY REFERENCES person, motto text);
CREATE TABLE store (id int PRIMARY KEY, name text, manager_id int NOT NULL UNIQUE REFERENCES employee);
CREATE TABLE fuel (id int PRIMARY KEY, name text, last_update date);
CREATE TABLE vehicle (id int PRIMARY KEY, type text, axles int, fuel_id int REFERENCES fuel,
    store_id int REFERENCES store, size text CHECK (size IN ('small', 'large')), sold text CHECK (sold IN ('Y', 'N')));
INSERT INTO person VALUES (1, 'Ann', 'Ash', 'ann@example.com', 'https://example.com/a?b=c', 'see a@b.org'),
    (2, 'Bo', 'Bell', 'o''b@example.com', NULL, 'https://example.com/');
INSERT INTO employee VALUES (1, '2020-01-01', NULL);
INSERT INTO person_profile VALUES (1, 'Go');
INSERT INTO store VALUES (1, 'Main', 1);
INSERT INTO fuel VALUES (1, 'Diesel', NULL), (2, 'Petrol', NULL);
INSERT INTO vehicle VALUES (1, 'car', NULL, 1, 1, 'small', 'Y'), (2, 'car', NULL, 1, 1, 'small', 'N'),
    (3, 'car', NULL, 2, 1, 'small', 'N'), (4, 'truck', 3, 2, 1, 'large', 'N'), (5, 'truck', 2, 2, 1, 'large', 'N'),
    (6, 'truck', 2, 2, 1, 'large', 'N');
"""


def edits(dataset, ids=None):
    return {each.id: each.edit for each in dataset.model.suggest(ids)}


def test_each_kind_is_found_and_becomes_an_ordinary_edit(sqlite, ingest):
    dataset = ingest(sqlite, FIRM)
    model, before, found = dataset.model, exported(dataset), edits(dataset)
    assert found == {
        "subtype:Employee": {"subclass_of": "Person"},
        "subclasses:Vehicle.type": {"subclasses": {"car": "CarVehicle", "truck": "TruckVehicle"}},
        "scheme:Fuel": {"scheme": True},
        "scheme:Vehicle.size": {"scheme": True},
        "iri:Person.email": {"iri_template": "mailto:{}"},
        "iri:Person.site": {"iri_template": "{}"},
        "name:Employee.hiredate": {"name": "hireDate"},
    }
    assert model.suggest("subclasses")[0].evidence[1:] == (
        'Its 6 values have 2 distinct ones: "car" (3), "truck" (3).',
        'Only rows with "truck" have axles.',
    )
    model.accept(["scheme:Fuel", "iri:*.site"])
    assert edits(dataset).keys() == found.keys() - {"scheme:Fuel", "iri:Person.site"}
    model.accept()
    assert {(each.name, each.note) for each in model.edits()} == {(k.partition(":")[2], None) for k in found}
    dataset.publish()
    assert model.suggest() == [] and dataset.validate().conforms
    assert dataset.query("""ASK { ?e :Employee.hireDate ?d ; :Person.email <mailto:ann@example.com> ;
        :Person.site <https://example.com/a?b=c> }""")
    trucks = """SELECT (COUNT(*) AS ?n) { ?v a :TruckVehicle ; :Vehicle.size/skos:prefLabel "large" ;
        :Vehicle.fuel/skos:prefLabel "Petrol" }"""
    assert scalar(dataset, trucks) == 3
    for each in model.edits():
        model.reset(each.name)
    dataset.publish()
    assert edits(dataset) == found and sorted(exported(dataset).splitlines()) == sorted(before.splitlines())


def test_nothing_hidden_is_evidence_even_before_the_next_publish(sqlite, ingest):
    dataset = ingest(sqlite, FIRM)
    dataset.jobs.set("person", mask=["email"], drop=["site"])
    dataset.jobs.set("vehicle", mask=["size"], filter="type <> 'truck'")
    dataset.jobs.set("fuel", mask=["name"])
    for _ in ("before", "after"):
        shown = repr(dataset.model.suggest())
        assert "subtype:Employee" in shown
        assert [each for each in ("example.com", "site", "small", "truck", "Diesel") if each in shown] == []
        dataset.publish()


def test_a_legend_in_a_comment_names_the_subclasses(postgresql, ingest):
    script = """CREATE TABLE party (id int PRIMARY KEY, partytype char(2), kind int);
        COMMENT ON COLUMN party.partytype IS 'What it is: SC = Store Contact, IN = Individual (retail) customer';
        INSERT INTO party SELECT n, (ARRAY['SC', 'IN'])[n % 2 + 1], n % 2 FROM generate_series(1, 9) n"""
    names = {"IN": "IndividualCustomerParty", "SC": "StoreContactParty"}
    assert edits(ingest(postgresql, script), "subclasses") == {
        "subclasses:Party.partytype": {"subclasses": names}
    }


def test_before_the_first_publish_the_schema_speaks_alone(sqlite, ingest):
    found = edits(ingest(sqlite, FIRM, publish=False))
    assert list(found) == ["subtype:Employee", "scheme:Vehicle.size", "name:Employee.hiredate"]


@pytest.mark.parametrize(
    "name",
    [
        *("bill to address id", "credit card id", "catalog description", "address line 1", "acme id"),
        *("password", "department", "notes", "nullable", "kundennummer", "xq"),
    ],
)
def test_words(name):
    assert " ".join(Splitter(["Acme", "acmeid"], []).words(name.replace(" ", ""))) == name


def test_a_name_that_is_taken_is_not_proposed(sqlite, ingest):
    dataset = ingest(sqlite, "CREATE TABLE salesorder (id int PRIMARY KEY, duedate date, due_date date)")
    assert edits(dataset) == {"name:Salesorder": {"name": "SalesOrder"}}


ONTOLOGY = """
@prefix ex: <http://example.com/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
ex:Agent a owl:Class . ex:Human a owl:Class ; rdfs:subClassOf ex:Agent . ex:Outlet a owl:Class .
ex:C7 a owl:Class ; rdfs:label "Vehicle" . ex:Fuel a owl:Class . ex:Store a owl:Class ; owl:deprecated true .
ex:givenName a owl:DatatypeProperty ; rdfs:domain ex:Human ; rdfs:range xsd:string .
ex:familyName a owl:DatatypeProperty ; rdfs:domain ex:Human .
ex:email a owl:DatatypeProperty ; rdfs:domain [ owl:unionOf (ex:Agent ex:Outlet) ] .
ex:axles a owl:DatatypeProperty ; rdfs:domain ex:C7 ; rdfs:range xsd:date .
ex:comment a owl:DatatypeProperty ; rdfs:label "remark", "site" .
ex:note a owl:DatatypeProperty ; rdfs:domain ex:Fuel .
ex:hasStore a owl:ObjectProperty ; rdfs:domain ex:C7 ; rdfs:range ex:Outlet .
ex:burns a owl:ObjectProperty ; rdfs:domain ex:C7 ; rdfs:range ex:Fuel .
"""


def test_matches_go_by_name_type_and_links(sqlite, ingest, tmp_path):
    dataset = ingest(sqlite, FIRM)
    (path := tmp_path / "firm.ttl").write_text(ONTOLOGY)
    dataset.model.import_ontology(path)
    assert {each.term: each.edit["iri"].rpartition("/")[2] for each in dataset.model.suggest("match")} == {
        "Fuel": "Fuel",
        "Person": "Human",
        "Person.email": "email",
        "Person.firstName": "givenName",
        "Person.lastName": "familyName",
        "Person.site": "comment",
        "Store": "Outlet",
        "Vehicle": "C7",
        "Vehicle.fuel": "burns",
        "Vehicle.store": "hasStore",
    }
    assert "iri:Person.email" not in edits(dataset)  # ex:email takes literals.
    dataset.model.accept()
    assert [each.note for each in dataset.model.edits() if each.note] == []


def test_an_unknown_id_accepts_nothing(sqlite, ingest):
    model = ingest(sqlite, FIRM, publish=False).model
    with pytest.raises(NotFoundError, match='Did you mean "subtype:Employee"'):
        model.accept(["name", "subtype:Employe"])
    with pytest.raises(UsageError, match="empty"):
        model.accept([])
    assert model.edits() == []


def test_the_command(sqlite, ingest, cli):
    dataset = ingest(sqlite, FIRM)
    first = json.loads(cli("model", "suggest", "db", "--json").stdout)[0]
    assert (first["id"], first["evidence"][1]) == (
        "subtype:Employee",
        "Rows: 1 in employee, and 2 in person.",
    )
    assert "BREAKING" in cli("model", "suggest", "db", "--accept", first["id"]).stdout
    assert [each.values for each in dataset.model.edits()] == [{"subclass_of": "Person"}]
