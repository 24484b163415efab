"""The OWL model, the SHACL shapes and the R2RML mapping."""

import pyshacl
import pytest
import rdflib
from pyoxigraph import Quad, RdfFormat, parse
from rdflib.namespace import SH

import graphingest
from tests.support.graphs import canonical, converted, exported, quads

SCHEMA = """
    CREATE TABLE parent (a INTEGER, b INTEGER, code VARCHAR(3) NOT NULL UNIQUE, price DECIMAL(5,2), PRIMARY KEY (a, b));
    CREATE TABLE child ("Id {1}" INTEGER PRIMARY KEY, a INTEGER, b INTEGER, code VARCHAR(3), born DATE NOT NULL,
        FOREIGN KEY (a, b) REFERENCES parent (a, b), FOREIGN KEY (code) REFERENCES parent (code));
    INSERT INTO parent VALUES (1, 2, 'p/é', 1.5), (1, 3, 'q', NULL);
    INSERT INTO child VALUES (1, 1, 2, 'q', '2024-01-02'), (2, NULL, NULL, NULL, '2024-01-03')
"""


def model_says(dataset, pattern):
    return bool(dataset.query(f"ASK FROM <{dataset.info().graph}/model> {{ {pattern} }}"))


def test_the_model_describes_columns_links_and_keys(ingest, database):
    dataset = ingest(database, SCHEMA)
    for pattern in [
        ':Parent a owl:Class ; rdfs:label "parent" ; owl:hasKey (:Parent.a :Parent.b), (:Parent.code)',
        ':Parent.price a owl:DatatypeProperty ; rdfs:label "price" ; rdfs:domain :Parent ; rdfs:range xsd:decimal',
        ":Child.codeParent a owl:ObjectProperty ; rdfs:domain :Child ; rdfs:range :Parent",
        ":Child rdfs:subClassOf [ owl:onProperty :Child.born ; owl:cardinality 1 ]",
        ":Child rdfs:subClassOf [ owl:onProperty :Child.aBParent ; owl:maxCardinality 1 ]",
        "?shape sh:targetClass :Parent ; sh:property [ sh:path :Parent.code ; sh:maxLength 3 ; sh:minCount 1 ]",
    ]:
        assert model_says(dataset, pattern), pattern


@pytest.mark.parametrize(
    ("server", "script"),
    [
        (
            "postgresql",
            """CREATE TABLE t (c int); COMMENT ON TABLE t IS 'A "table"'; COMMENT ON COLUMN t.c IS 'A column'""",
        ),
        ("mariadb", """CREATE TABLE t (c int COMMENT 'A column') COMMENT 'A "table"'"""),
    ],
)
def test_comments(ingest, request, server, script):
    dataset = ingest(request.getfixturevalue(server), script)
    assert model_says(dataset, """:T rdfs:comment 'A "table"' . :T.c rdfs:comment "A column" """)


def test_documents_are_the_same_for_the_same_schema(ingest, database, tmp_path):
    first = ingest(database, SCHEMA)
    with graphingest.open(tmp_path / "other") as other:
        second = other.ingest(database.url, name="db", publish=False).dataset
        assert all(exported(first, part) == exported(second, part) for part in ("model", "mapping", "shapes"))


def test_the_model_graph_follows_the_documents(ingest, sqlite):
    ingest(sqlite, SCHEMA)
    dataset = ingest(sqlite, "ALTER TABLE child DROP born; ALTER TABLE parent ADD note TEXT")
    stored = dataset.query(f"SELECT ?s ?p ?o FROM <{dataset.info().graph}/model> {{ ?s ?p ?o }}").solutions()
    # The store keeps every kind of integer as xsd:integer.
    turtle = (exported(dataset, "model") + exported(dataset, "shapes")).replace(
        b"nonNegativeInteger", b"integer"
    )
    assert canonical(Quad(*row) for row in stored) == canonical(parse(turtle, RdfFormat.TURTLE))


def test_the_exported_r2rml_gives_the_same_graph(ingest, database, tmp_path):
    dataset = ingest(database, SCHEMA)
    dataset.export(path := tmp_path / "mapping.ttl", part="mapping")
    assert quads(converted(database.url, mapping=path)) == quads(exported(dataset))


def test_the_exported_r2rml_gives_each_keyless_row_a_subject(ingest, postgresql, tmp_path):
    dataset = ingest(
        postgresql,
        """CREATE TABLE t ("row" int, j json); INSERT INTO t VALUES (1, '{}'), (1, '{}'), (NULL, NULL)""",
    )
    dataset.export(path := tmp_path / "mapping.ttl", part="mapping")
    assert len(quads(converted(postgresql.url, mapping=path))) == len(quads(exported(dataset))) == 7


def violations(dataset, extra=""):
    data = rdflib.Graph().parse(data=exported(dataset).decode() + extra, format="turtle")
    _, report, _ = pyshacl.validate(
        data, shacl_graph=rdflib.Graph().parse(data=exported(dataset, "shapes"), format="turtle")
    )
    return {
        kind.fragment.removesuffix("ConstraintComponent")
        for kind in report.objects(None, SH.sourceConstraintComponent)
    }


def test_the_shapes_accept_the_data_and_find_each_kind_of_fault(ingest, sqlite):
    dataset = ingest(sqlite, SCHEMA)
    assert violations(dataset) == set()
    prefix = f"@prefix : <{dataset.info().namespace}> ."
    assert violations(
        dataset, prefix + '<urn:x> a :Parent ; :Parent.a 1 ; :Parent.b 2 ; :Parent.code "new" .'
    ) == {"SPARQL"}
    assert violations(
        dataset, prefix + '<urn:x> a :Parent ; :Parent.a 5 ; :Parent.b 5 ; :Parent.code "q" .'
    ) == {"MaxCount"}
    assert violations(dataset, prefix + "<urn:x> a :Parent .") == {"MinCount"}
    sqlite.run("INSERT INTO child VALUES (3, 9, 9, 'long', 'soon')")
    dataset.publish()
    assert violations(dataset) == {"Class", "MaxLength", "Datatype"}
