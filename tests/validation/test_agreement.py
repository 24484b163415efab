"""On data with planted faults, the report has just the results that pySHACL gives for the export."""

import io
from collections import Counter

import pyshacl
import rdflib
from rdflib import SH

from tests.support.graphs import exported

FAULTY = """
CREATE TABLE team (id int PRIMARY KEY, code varchar(3) NOT NULL UNIQUE);
CREATE TABLE person (id int PRIMARY KEY, name varchar(4) NOT NULL, age int, state text, born text,
    team_id int NOT NULL REFERENCES team(id), team_code varchar(3) NOT NULL REFERENCES team(code));
CREATE TABLE note (body text);
INSERT INTO team VALUES (1, 'a'), (2, 'b');
INSERT INTO person VALUES (1, 'Ann', 30, 'n', '1990-01-01', 1, 'a'), (2, 'Too "long"
', 'n/a', 'x', 'soon', 9, 'zz'), (3, 'Évé😀', NULL, NULL, NULL, 2, 'b');
INSERT INTO note VALUES ('same'), ('same');
"""


def results(report):
    def path(node):
        return ("^", report.value(node, SH.inversePath)) if isinstance(node, rdflib.BNode) else node

    names = (SH.focusNode, SH.value, SH.sourceConstraintComponent, SH.resultSeverity)
    return Counter(
        (*(report.value(each, name) for name in names), path(report.value(each, SH.resultPath)))
        for each in report.objects(None, SH.result)
    )


def agreed(dataset, shapes=None):
    """The count of each finding, by path, constraint and what checked it."""
    stream = io.BytesIO()
    validation = dataset.validate(shapes=shapes, report=stream)
    data = rdflib.Graph().parse(data=exported(dataset), format="nt")
    given = shapes.read_bytes() if shapes else exported(dataset, "shapes")
    conforms, expected, _ = pyshacl.validate(data, shacl_graph=rdflib.Graph().parse(data=given))
    report = rdflib.Graph().parse(data=stream.getvalue())
    assert results(report) == results(expected)
    assert [each.toPython() for each in report.objects(None, SH.conforms)] == [conforms]
    assert sum(each.count for each in validation.findings) == results(expected).total()
    return {(each.path, each.constraint, each.checked_by): each.count for each in validation.findings}


def test_generated_shapes_through_edits_and_increments(sqlite, ingest):
    dataset = ingest(sqlite, FAULTY)
    faults = {
        (":Person.name", "maxLength", "sql"): 1,
        (":Person.age", "datatype", "sql"): 1,
        (":Person.teamIdTeam", "class", "sql"): 1,
        (":Person.teamCodeTeam", "minCount", "sql"): 1,
    }
    assert agreed(dataset) == faults
    assert dataset.validate().nodes == 7 + 3 + 2  # The rows, the ids 1 to 3, and the codes.
    dataset.jobs.set("person", cursor="id", compare="rows")
    dataset.model.set("Person.state", codes={"n": "http://example.com/new"})
    dataset.model.set("Person.born", type="date")
    dataset.model.set("Note.body", language="en", iri="http://example.com/text")
    dataset.model.set("Team", iri="http://example.com/Team")
    dataset.publish()
    edited = {(":Person.state", "nodeKind", "sql"): 1, (":Person.born", "datatype", "sql"): 1}
    assert agreed(dataset) == faults | edited
    sqlite.run("DELETE FROM person WHERE id = 2; INSERT INTO person VALUES (4, 'Di', 2.5, 'n', NULL, 1, 'a')")
    assert any(job.load == "incremental" for job in dataset.publish(load="incremental").jobs)
    assert agreed(dataset) == {(":Person.age", "datatype", "sql"): 1}


def test_two_sources_that_disagree(new_sqlite, workspace):
    one, other = new_sqlite(), new_sqlite()
    table = "CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL);"
    one.run(table + "INSERT INTO t VALUES (1, 1), (2, 'two')")
    other.run(table + "INSERT INTO t VALUES (2, 'two'), (3, 'three')")
    dataset = workspace.ingest(one.url, name="db").dataset
    workspace.ingest(other.url, name="other", dataset="db", merge_rows=True)
    assert agreed(dataset) == {(":T.v", "datatype", "sql"): 2}


def test_keys_that_do_not_hold(new_sqlite, workspace, shapes):
    old, new = new_sqlite(), new_sqlite()
    table = "CREATE TABLE t (id int PRIMARY KEY, a int, b text, c text{});"
    old.run(table.format(" UNIQUE, UNIQUE (a, b)") + "INSERT INTO t VALUES (1, 1, 'x', 'c')")
    new.run(
        table.format("")
        + "INSERT INTO t VALUES (1, 1, 'x', 'c'), (2, 1, 'x', 'c'), (3, 1, 'y', 'c'), (4, 1, NULL, 'd')"
    )
    dataset = workspace.ingest(old.url, name="db").dataset
    generated = shapes(exported(dataset, "shapes").decode())
    assert agreed(dataset, generated) == {}
    workspace.sources["db"].set(location=new.url)
    workspace.ingest("db")
    assert agreed(dataset, generated) == {(None, "sparql", "sql"): 2, ("^:T.c", "maxCount", "sql"): 1}


def test_own_shapes_are_divided_between_sql_and_pyshacl(sqlite, ingest, shapes):
    path = shapes("""
        ex:Mixed sh:targetClass :Person ;
            sh:property [ sh:path :Person.age ; sh:minCount 1 ; sh:severity sh:Warning ; sh:message "It's '; --" ],
                [ sh:path :Person.name ; sh:pattern "^A" ], [ sh:path :Person.state ; sh:pattern "(a{40}){40}|n" ], [ sh:path :Person.born ; sh:maxCount 0 ; sh:deactivated true ],
                [ sh:path :Person.age ; sh:or ([ sh:datatype xsd:date ] [ sh:datatype xsd:string ]) ],
                [ sh:path (:Person.team :Team.code) ; sh:minCount 1 ] .
        ex:Short sh:targetClass :Team ; sh:property [ sh:path :Team.code ; sh:maxLength 0 ] .
        ex:Refers sh:targetNode ex:nobody, "it's" ; sh:not ex:Short .
        ex:Listed sh:targetNode ex:nobody, 5 ; sh:path :Team.code ; sh:minCount 2 .
        ex:Closed sh:targetClass :Note ; sh:closed true ; sh:property [ sh:path :Note.body ; sh:minCount 1 ] .
        ex:Off sh:targetClass :Team ; sh:deactivated true ; sh:class :Note .
        :Team a rdfs:Class, sh:NodeShape ; sh:property [ sh:path :Team.id ; sh:nodeKind sh:IRI ] .
        ex:Query sh:targetSubjectsOf :Person.state ; sh:sparql [ sh:select "SELECT $this { $this ?p 'soon' }" ] .""")
    assert agreed(ingest(sqlite, FAULTY.replace(" REFERENCES team(code)", "")), path) == {
        (":Person.age", "minCount", "sql"): 1,
        (":Person.age", "or", "sql"): 1,
        (":Team.code", "maxLength", "sql"): 2,
        (":Team.code", "minCount", "sql"): 2,
        (":Team.id", "nodeKind", "sql"): 2,
        (":Person.name", "pattern", "sql"): 2,
        ("(:Person.team/:Team.code)", "minCount", "pyshacl"): 1,
        (":Person.state", "pattern", "pyshacl"): 1,
        (None, "not", "pyshacl"): 2,
        ("rdf:type", "closed", "pyshacl"): 2,
        (None, "sparql", "pyshacl"): 1,
    }


def test_a_mapping_with_repeats_subclasses_and_varying_predicates(sqlite, ingest, mapping, shapes):
    path = mapping("""
        ex:facts rr:logicalTable [ rr:tableName "fact" ] ; rr:subjectMap [ rr:column "s" ] ;
            rr:predicateObjectMap [ rr:predicateMap [ rr:column "p" ] ; rr:objectMap [ rr:column "o" ; rr:termType rr:IRI ] ] .
        ex:blank rr:logicalTable [ rr:tableName "fact" ] ;
            rr:subjectMap [ rr:column "o" ; rr:termType rr:BlankNode ; rr:class ex:Blank ] .""")
    a, sub = str(rdflib.RDF.type), str(rdflib.RDFS.subClassOf)
    rows = [("e:Cat", sub, "e:Pet"), ("e:x", a, "e:Cat"), ("e:y", a, "e:Pet"), ("e:z", a, "e:Pet")]
    rows += [("e:x", "e:p", "e:y"), ("e:x", "e:p", "e:y"), ("e:y", "e:p", "e:x"), ("e:y", "e:p", "e:q")]
    script = (
        f"CREATE TABLE fact (s text, p text, o text); INSERT INTO fact VALUES {', '.join(map(str, rows))}"
    )
    dataset = ingest(sqlite, script, mapping=path)
    own = shapes("""[] sh:targetClass <e:Pet> ; sh:property [ sh:path <e:p> ; sh:class <e:Pet> ; sh:minCount 1 ; sh:maxCount 1 ] .
        [] sh:targetClass ex:Blank ; sh:property [ sh:path <e:q> ; sh:minCount 1 ] .""")
    expected = {("<e:p>", kind, "sql"): 1 for kind in ("class", "minCount", "maxCount")}
    assert agreed(dataset, own) == expected | {("<e:q>", "minCount", "sql"): 5}
    unchecked = dataset.validate()
    assert (unchecked.nodes, unchecked.passed) == (0, False) and "--shapes" in unchecked.notes[0]
