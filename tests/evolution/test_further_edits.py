"""Edits by pattern, and those that add links, classes, concepts and datatypes."""

import pytest

from graphingest import ConflictError, UsageError
from tests.support.graphs import exported, subjects, values
from tests.support.models import assert_documents_agree, objects, pairs, published_axioms

SCHOOL = """
CREATE TABLE person (id int PRIMARY KEY, name varchar(9), kind varchar(9), born int, site varchar(99), email varchar(99), last_update int);
CREATE TABLE student (person_id int PRIMARY KEY, name varchar(9), marks varchar(99), last_update int, FOREIGN KEY (person_id) REFERENCES person (id));
CREATE TABLE essay (id int PRIMARY KEY, student_id int, FOREIGN KEY (student_id) REFERENCES student (person_id));
INSERT INTO person VALUES (1, 'Ann', 'T', 1980, 'https://a.example/x?y=1&z=%20#é', 'a+b@x.example', 5), (2, 'Bo', 'P', 2001, NULL, NULL, 5);
INSERT INTO student VALUES (2, 'B', '3; 1 ;;3', 6); INSERT INTO essay VALUES (7, 2), (8, 2);
"""
SKOS = "http://www.w3.org/2004/02/skos/core#"


@pytest.fixture
def school(ingest, sqlite):
    return ingest(sqlite, SCHOOL)


def test_edits_of_values_reach_all_three_documents(ingest, database):
    school = ingest(database, SCHOOL)
    school.model.set("Person.born", type="gyear")
    school.model.set("Person.name", type="https://types.example/name")
    school.model.set("Person.site", iri_template="{}")
    school.model.set("Person.email", iri_template="mailto:{}")
    school.model.set("Student.marks", split=";", type="integer")
    school.model.set("Essay.student", inverse="essays")
    school.model.set("Person.kind", scheme=True, subclasses={"T": "Teacher"})
    school.publish()
    assert values(school, "Person.born") == {"1": ("1980", "gYear"), "2": ("2001", "gYear")}
    assert values(school, "Person.name")["1"] == ("Ann", "https://types.example/name")
    assert values(school, "Person.site") == {"1": "https://a.example/x?y=1&z=%20#é"}
    assert values(school, "Person.email") == {"1": "mailto:a+b@x.example"}
    assert objects(school, "Student.marks") == {"Student/2": [("1", "integer"), ("3", "integer")]}
    assert objects(school, "Student.essays") == {"Student/2": ["Essay/7", "Essay/8"]}
    assert published_axioms(school, "Student.essays")["inverseOf"] == "Essay.student"
    assert subjects(school, "Teacher") == ["Person/1"]
    assert published_axioms(school, "Teacher")["subClassOf"] == "Person"
    concepts = "?p rdfs:label ?a ; :Person.kind [ a skos:Concept ; skos:inScheme [] ; skos:prefLabel ?b ]"
    assert pairs(school, concepts) == [("Ann", "T"), ("Bo", "P")]
    assert_documents_agree(school, database)


def test_values_that_an_edit_does_not_fit_stay_text_and_are_reported(school, sqlite):
    sqlite.run("UPDATE person SET site = 'see above', born = 99 WHERE id = 2")
    school.model.set("Person.site", iri_template="{}")
    school.model.set("Person.born", type="xsd:gYear")
    (job,) = school.publish(jobs=["person"]).jobs
    assert {(each.column, each.expected) for each in job.misfits} == {
        ("site", "an IRI"),
        ("born", "xsd:gYear"),
    }
    assert (values(school, "Person.site")["2"], values(school, "Person.born")["2"]) == ("see above", "99")


def test_a_pattern_holds_for_later_tables_unless_a_term_says_otherwise(school, ingest, sqlite):
    school.model.set("*.last_update", ignored=True)
    school.model.set("Student.lastUpdate", ignored=False)
    ingest(sqlite, "CREATE TABLE room (id int PRIMARY KEY, last_update int); INSERT INTO room VALUES (1, 7)")
    assert exported(school).count(b"lastUpdate") == 1 and values(school, "Student.lastUpdate")
    assert [(each.name, each.idle) for each in school.model.edits()] == [
        ("*.last_update", None),
        ("Student.lastUpdate", None),
    ]
    school.model.reset("*.last_update")
    school.publish()
    assert exported(school).count(b"lastUpdate") == 4 and not school.model.edits()


def test_the_rows_of_a_subtype_become_those_of_its_supertype(school, sqlite):
    assert school.model.set("student", subclass_of="person").breaking
    school.model.set("Essay", scheme=True, label_from=["id"])
    school.publish()
    assert subjects(school, "Student") == ["Person/2"]
    assert objects(school, "label")["Person/2"] == ["Bo"]
    assert pairs(school, "?e skos:prefLabel ?a ; :Essay.student/:Person.born ?b") == [
        ("7", 2001),
        ("8", 2001),
    ]
    assert_documents_agree(school, sqlite)


def test_a_subtype_finds_its_rows_however_its_key_is_spelt(ingest, mariadb):
    dataset = ingest(
        mariadb,
        """CREATE TABLE writer (code varchar(5) PRIMARY KEY); INSERT INTO writer VALUES ('ABC'), ('d');
        CREATE TABLE star (code varchar(5) PRIMARY KEY, fans int, FOREIGN KEY (code) REFERENCES writer (code)); INSERT INTO star VALUES ('abc', 1)""",
    )
    dataset.model.set("Star", subclass_of="Writer")
    dataset.jobs.set("star", mode="merge")
    dataset.publish()
    mariadb.run("INSERT INTO star VALUES ('D', 2)")
    dataset.publish(load="incremental")
    assert values(dataset, "Star.fans") == {"ABC": ("1", "integer"), "d": ("2", "integer")}
    assert subjects(dataset, "Star") == subjects(dataset, "Writer") and dataset.verify().agrees


def test_edits_travel_in_the_configuration_file(school, workspace, tmp_path):
    school.model.set("*.lastUpdate", ignored=True)
    school.model.set("Person", label_from=["none"])
    school.model.set("Student", subclass_of="Person")
    school.model.set("Essay.student", inverse="essays")
    school.model.set("Person.kind", subclasses={"T": "Teacher"})
    school.model.set("Person.born", type="gYear")
    school.publish()
    school.export_configuration(tmp_path / "db.toml")
    with type(workspace)(tmp_path / "other") as other:
        other.apply(tmp_path / "db.toml")
        assert sorted(exported(other.datasets["db"]).split(b"\n")) == sorted(exported(school).split(b"\n"))


@pytest.mark.parametrize(
    ("term", "edit", "error", "message"),
    [
        ("*.nothing", {"ignored": True}, UsageError, "matches nothing"),
        ("*.name", {"name": "title"}, UsageError, "is a pattern"),
        ("Person.born", {"type": "gYaer"}, UsageError, 'not a datatype.\nDid you mean "gYear"'),
        ("Person.born", {"inverse": "years"}, UsageError, "only the link for a foreign key"),
        ("Essay.student", {"inverse": "marks"}, ConflictError, '"marks" is taken'),
        ("Essay.student", {"split": ","}, UsageError, "a link has no values"),
        ("Person.kind", {"subclasses": {"P": "Student"}}, ConflictError, '"Student" is taken'),
        ("Essay", {"subclass_of": "Student"}, UsageError, "no key of Essay refers to Student"),
        ("Essay", {"label_from": ["student"]}, UsageError, "cannot label the rows"),
        ("Person.site", {"iri_template": "pages/{+}"}, UsageError, "has no scheme"),
    ],
)
def test_a_wrong_edit_is_refused(school, term, edit, error, message):
    with pytest.raises(error, match=message):
        school.model.set(term, **edit)
    assert not school.model.edits()
