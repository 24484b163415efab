"""R2RML beyond the W3C cases, and datasets made from a user's mapping."""

import io

import pytest
from pyoxigraph import BlankNode

import graphingest
from graphingest import DataError, JobsFailedError, MappingError, QueryError
from tests.support.graphs import (
    ROOT,
    assert_store_matches_export,
    converted,
    exported,
    files_under,
    quads,
    scalar,
    short,
)

PEOPLE = """
    CREATE TABLE person (id INTEGER PRIMARY KEY, team VARCHAR(9), score VARCHAR(9), weight DOUBLE PRECISION);
    CREATE TABLE team (name VARCHAR(9));
    INSERT INTO person VALUES (1, 'red', '1.50', 30), (2, 'red', '1.5', 0.00001), (3, NULL, NULL, NULL);
    INSERT INTO team VALUES ('red'), ('red')
"""


def triples_map(
    objects="", subject='rr:template "http://example.com/{id}"', table='rr:tableName "person"', name="people"
):
    pairs = f"; rr:predicateObjectMap [ rr:predicate ex:p ; rr:objectMap [ {objects} ] ]" if objects else ""
    return f"ex:{name} rr:logicalTable [ {table} ] ; rr:subjectMap [ {subject} ] {pairs} .\n"


def pairs(document):
    return sorted(
        (short(quad.subject).removeprefix("http://example.com/"), short(quad.object))
        for quad in quads(document)
    )


def test_a_self_join_on_a_shared_value_gives_four_links(database, mapping):
    database.run(PEOPLE)
    path = mapping(
        triples_map('rr:parentTriplesMap ex:people ; rr:joinCondition [ rr:child "team" ; rr:parent "team" ]')
    )
    assert pairs(converted(database.url, mapping=path)) == [
        (a, f"http://example.com/{b}") for a in "12" for b in "12"
    ]


def test_a_join_on_a_key_finds_only_rows_that_exist(sqlite, mapping):
    sqlite.run(
        "CREATE TABLE person (id INTEGER PRIMARY KEY, boss REAL REFERENCES person); INSERT INTO person VALUES (1, 9), (2, 1)"
    )
    path = mapping(
        triples_map('rr:parentTriplesMap ex:people ; rr:joinCondition [ rr:child "boss" ; rr:parent "id" ]')
    )
    assert pairs(converted(sqlite.url, mapping=path)) == [("2", "http://example.com/1")]


def test_templates_whose_values_can_run_together_give_each_triple_once(sqlite, mapping):
    sqlite.run(
        "CREATE TABLE person (a TEXT, b TEXT, PRIMARY KEY (a, b)); INSERT INTO person VALUES ('x-y', 'z'), ('x', 'y-z')"
    )
    path = mapping(triples_map(subject='rr:template "http://example.com/{a}-{b}" ; rr:class ex:C'))
    assert len(quads(converted(sqlite.url, mapping=path))) == 1


def test_a_double_can_be_given_as_a_decimal(database, mapping):
    database.run(PEOPLE)
    path = mapping(triples_map('rr:column "weight" ; rr:datatype xsd:decimal'))
    assert pairs(converted(database.url, mapping=path)) == [
        ("1", ("30", "decimal")),
        ("2", ("0.00001", "decimal")),
    ]


def test_only_the_columns_in_use_are_read(postgresql, mapping):
    postgresql.run(f"{PEOPLE}; CREATE VIEW risky AS SELECT id, team, 1 / (id - id) AS boom FROM person")
    assert (
        len(
            quads(
                converted(
                    postgresql.url,
                    mapping=mapping(triples_map('rr:column "team"', table='rr:tableName "public.risky"')),
                )
            )
        )
        == 2
    )


def test_named_graphs_are_kept_in_quads_and_merged_in_triples(sqlite, mapping, tmp_path):
    sqlite.run(PEOPLE)
    path = mapping(
        triples_map(subject='rr:constant ex:s ; rr:class ex:C ; rr:graphMap [ rr:template "urn:g:{id}" ]')
    )
    assert len(quads(converted(sqlite.url, mapping=path, format="nq"))) == 3
    result = graphingest.convert(sqlite.url, tmp_path / "out.nt", mapping=path)
    assert len(quads((tmp_path / "out.nt").read_bytes())) == 1 and "merged" in result.notes[0]


def assert_refused(database, mapping, message):
    database.run(PEOPLE)
    with pytest.raises(MappingError, match=message):
        converted(database.url, mapping=mapping)


@pytest.mark.parametrize(
    ("turtle", "message"),
    [
        (triples_map('rr:colum "team"'), 'people: rr:colum is not an R2RML property.\nDid you mean "column"'),
        (
            triples_map('rr:column "id" ; rr:template "{id}"'),
            "exactly one of rr:constant, rr:column and rr:template",
        ),
        (
            triples_map('rr:column "id" ; rr:language "en" ; rr:datatype xsd:int'),
            "both rr:datatype and rr:language",
        ),
        (triples_map('rr:column "id" ; rr:termType rr:IRI ; rr:language "en"'), "apply only to literals"),
        (triples_map('rr:template "urn:{id"'), "stray brace"),
        (triples_map('rr:template "http://example.com/a b/{id}"'), "cannot give a valid IRI"),
        (
            triples_map("rr:parentTriplesMap ex:peeple"),
            'is not a triples map.\nDid you mean "http://example.com/people"',
        ),
        (
            triples_map("rr:parentTriplesMap ex:t")
            + triples_map("", "rr:constant ex:s", 'rr:tableName "team"', "t"),
            "without an rr:joinCondition",
        ),
        (
            triples_map('rr:parentTriplesMap ex:people ; rr:joinCondition [ rr:child "id" ]'),
            "both rr:child and rr:parent",
        ),
        ("ex:m <http://w3id.org/rml/logicalSource> [] ; rr:subjectMap [] .", "names no file, table or query"),
        (
            triples_map('rr:column "id" ; rr:graph ex:g'),
            "rr:graph is in the wrong place.\nIt belongs in an rr:subjectMap",
        ),
        (triples_map() + "ex:people rr:class ex:C .", "rr:class is in the wrong place"),
        (triples_map('rr:column "id" ; rr:joinCondition []'), "needs an rr:parentTriplesMap"),
        ("ex:a ex:b ex:c .", "no triples map"),
        ("ex:a ex:b", "not valid Turtle.*line 3"),
    ],
    ids=lambda value: "" if "ex:" in value else value[:30],
)
def test_a_wrong_mapping_is_refused(sqlite, mapping, turtle, message):
    assert_refused(sqlite, mapping(turtle), message)


@pytest.mark.parametrize(
    ("turtle", "message"),
    [
        (triples_map('rr:column "teem"'), 'people: table person has no column teem.\nDid you mean "team"'),
        (
            triples_map(table='rr:tableName "persons"'),
            'people: the source has no table persons.\nDid you mean "person"',
        ),
        (triples_map(table='rr:sqlQuery "SELECT id, team AS id FROM person"'), "(?i)duplicate column"),
        (triples_map(table='rr:sqlQuery "DELETE FROM person"'), "refuses its rr:sqlQuery"),
        (triples_map(table='rr:sqlQuery "SELECT id, teem FROM person"'), 'Did you mean "team"'),
        (triples_map(table='rr:sqlQuery "SELECT id FROM persn"'), 'Did you mean "person"'),
        (triples_map(table='rr:tableName "elsewhere.public.person"'), "no catalog elsewhere"),
    ],
    ids=lambda value: "" if "ex:" in value else value[:30],
)
def test_a_mapping_that_does_not_fit_the_source_is_refused(database, mapping, turtle, message):
    assert_refused(database, mapping(turtle), message)


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        (
            'rr:column "team" ; rr:datatype xsd:integer',
            "column team gives 'red', which is not a valid xsd:integer",
        ),
        ('rr:template "2023-02-3{id}" ; rr:datatype xsd:date', "not a valid xsd:date"),
        ('rr:template "{id}00" ; rr:datatype xsd:byte', "gives '200', which is not a valid xsd:byte"),
    ],
)
def test_a_data_error_leaves_no_file(sqlite, mapping, tmp_path, objects, message):
    sqlite.run(PEOPLE)
    with pytest.raises(DataError, match=message):
        graphingest.convert(sqlite.url, tmp_path / "out.nq", mapping=mapping(triples_map(objects)))
    assert files_under(tmp_path) == ["db0.sqlite", "mapping.ttl"]


def test_a_dataset_from_a_mapping(workspace, shop_file):
    path = ROOT / "sample_data" / "shop-schema-org.ttl"
    dataset = workspace.ingest(shop_file.url, mapping=path).dataset
    assert quads(exported(dataset)) == quads(converted(shop_file.url, mapping=path))
    assert exported(dataset, "mapping") == path.read_bytes()
    assert dataset.query("ASK { GRAPH ?g { schema:Product a owl:Class } }")
    shop_file.run("UPDATE product SET name = 'New' WHERE id = 1")
    run = workspace.ingest("shop").run
    assert (run.added, run.removed) == (1, 1)
    assert_store_matches_export(dataset)


def test_a_triple_stays_until_the_last_row_of_any_job_is_gone(ingest, sqlite, mapping):
    subject = 'rr:template "http://example.com/{%s}" ; rr:class ex:Team'
    path = mapping(
        triples_map("", subject % "team") + triples_map("", subject % "name", 'rr:tableName "team"', "teams")
    )
    dataset = ingest(sqlite, PEOPLE, mapping=path)
    for change in ("DELETE FROM person WHERE id = 1", "DELETE FROM team", "DELETE FROM person"):
        assert dataset.info().triples == scalar(dataset, "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }") == 1
        sqlite.run(change)
        dataset.publish()
    assert not dataset.query("ASK { ?s ?p ?o }")


def test_deleting_one_spelling_of_a_value_keeps_the_other(ingest, sqlite, mapping):
    ballast = "WITH RECURSIVE n(i) AS (SELECT 9 UNION SELECT i + 1 FROM n WHERE i < 99) INSERT INTO person SELECT i, i, i, i FROM n"
    path = mapping(triples_map('rr:column "score" ; rr:datatype xsd:decimal', 'rr:template "urn:{team}"'))
    dataset = ingest(sqlite, f"{PEOPLE}; {ballast}", mapping=path)
    sqlite.run("DELETE FROM person WHERE id = 1")
    assert dataset.publish().removed == 1
    assert dataset.query("ASK { <urn:red> ?p 1.5 }")


def test_an_edition_has_one_graph_and_no_blank_nodes(workspace, sqlite, mapping):
    sqlite.run(PEOPLE)
    path = mapping(
        triples_map('rr:column "id"', 'rr:column "team" ; rr:termType rr:BlankNode ; rr:graph ex:g')
    )
    assert isinstance(next(iter(quads(converted(sqlite.url, mapping=path)))).subject, BlankNode)
    result = workspace.ingest(sqlite.url, name="db", mapping=path)
    assert "one graph" in result.notes[0]
    assert "/db/.well-known/genid/" in scalar(result.dataset, "SELECT ?s { ?s ?p 1, 2 }")


def test_a_data_error_fails_only_its_job(ingest, sqlite, mapping):
    teams = triples_map('rr:column "name"', "rr:constant ex:teams", 'rr:tableName "team"', "teams")
    dataset = ingest(
        sqlite, PEOPLE, mapping=mapping(triples_map('rr:column "score" ; rr:datatype xsd:decimal') + teams)
    )
    sqlite.run("UPDATE person SET score = 'high'; INSERT INTO team VALUES ('blue')")
    with pytest.raises(
        JobsFailedError, match="Job person failed: Triples map people: .*not a valid xsd:decimal"
    ):
        dataset.publish()
    assert dataset.query("ASK { ?s ?p 1.5 . ?t ?p 'blue' }")


def test_an_edited_mapping_and_model_replace_the_generated_ones(workspace, shop, tmp_path):
    path, model = tmp_path / "edited.ttl", tmp_path / "model.ttl"
    path.write_bytes(exported(shop, "mapping").replace(b":Customer.name", b"<https://schema.org/name>"))
    model.write_text(
        "<https://schema.org/name> <http://www.w3.org/2000/01/rdf-schema#label> 'name' ; <urn:p> [] ."
    )
    run = workspace.ingest("shop", mapping=path, model=model).run
    assert (run.added, run.removed) == (24, 24)
    assert_store_matches_export(shop)
    assert scalar(shop, f"SELECT (COUNT(*) AS ?n) FROM <{shop.info().graph}/model> {{ ?s ?p ?o }}") == 2
    assert exported(shop, "model") == model.read_bytes()


def test_datasets_that_may_share_triples_are_merged(workspace, sqlite, mapping):
    sqlite.run(PEOPLE)
    for name in ("one", "two"):
        workspace.ingest(sqlite.url, name=name, mapping=mapping(triples_map('rr:column "id"')))
    assert scalar(workspace, "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }") == 3
    assert len(list(workspace.query("SELECT * { ?s ?p ?o } LIMIT 10"))) == 3
    with pytest.raises(QueryError, match="count twice"):
        workspace.query("ASK {}", engine="oxigraph")
    assert scalar(workspace, "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }", dataset="two") == 3


def joined(parent_table='rr:tableName "p"', parent_subject="http://example.com/p{id}", parent_objects=""):
    join = 'rr:parentTriplesMap ex:parents ; rr:joinCondition [ rr:child "k" ; rr:parent "k" ]'
    parents = triples_map(parent_objects, f'rr:template "{parent_subject}"', parent_table, "parents")
    return triples_map(join, table='rr:tableName "c"') + parents


@pytest.mark.parametrize("parent_table", ['rr:tableName "p"', 'rr:sqlQuery "SELECT * FROM p; -- all"'])
@pytest.mark.parametrize(
    ("kind", "child", "parent", "values"),
    [
        ("sqlite", "INT", "TEXT UNIQUE", ["7", "'7'", "'007'"]),
        ("sqlite", "TEXT COLLATE NOCASE", "TEXT UNIQUE", ["'a'", "'a'", "'A'"]),
        ("sqlite", "TEXT", "TEXT COLLATE NOCASE", ["'a'", "'a'", "'A'"]),
        ("sqlite", "BOOLEAN", "INT", ["1", "1", "2"]),
        ("postgresql", "char(5)", "char(3)", ["'ab'", "'ab'", "'b'"]),
        ("postgresql", "timestamp", "date", ["'2024-01-02'", "'2024-01-02'", "'2024-01-03'"]),
        ("postgresql", "float8", "float8", ["0", "'-0'", "1"]),
        ("mariadb", "VARCHAR(5)", "VARCHAR(5)", ["'ab'", "'AB'", "'ab '"]),
        ("mariadb", "INT", "VARCHAR(5) UNIQUE", ["7", "'7'", "'007'"]),
    ],
)
def test_a_join_gives_what_the_databases_join_gives(
    request, mapping, kind, child, parent, values, parent_table
):
    database = request.getfixturevalue(kind)
    database.run(f"""CREATE TABLE c (id INT, k {child}); CREATE TABLE p (id INT, k {parent});
        INSERT INTO c VALUES (1, {values[0]}); INSERT INTO p VALUES (1, {values[1]}), (2, {values[2]})""")
    expected = database.rows("SELECT p.id FROM c JOIN p ON c.k = p.k ORDER BY 1")
    found = pairs(converted(database.url, mapping=mapping(joined(parent_table))))
    assert expected and found == [("1", f"http://example.com/p{number}") for (number,) in expected]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("sqlite", "TEXT COLLATE NOCASE"),
        ("postgresql", "char(3)"),
        ("mariadb", "VARCHAR(3)"),
        ("sqlite", "TEXT"),
    ],
)
def test_repeats_go_before_a_join_and_spellings_stay(request, mapping, kind, text):
    database = request.getfixturevalue(kind)
    rows = ", ".join(f"('{each}', 'k')" for each in "aAb" * 100)
    for table in "cp":
        database.run(f"CREATE TABLE {table} (id {text}, k {text}); INSERT INTO {table} VALUES {rows}")
    stream = io.BytesIO()
    done = graphingest.convert(database.url, stream, mapping=mapping(joined()))
    assert len(quads(stream.getvalue())) == 9 and done.rows == (600 if text == "TEXT" else 9)


def test_a_self_join_that_adds_nothing_is_not_made(ingest, sqlite, mapping):
    script = "CREATE TABLE c (id INT, k INT); INSERT INTO c VALUES (1, 5), (2, 5), (3, NULL), (4, 6)"
    path = mapping(joined('rr:tableName "c"', "http://example.com/p{k}"))
    dataset = ingest(sqlite, script, mapping=path)
    assert pairs(exported(dataset)) == [(a, f"http://example.com/p{b}") for a, b in ("15", "25", "46")]
    explanation = dataset.query("SELECT * { ?s ?p ?o }", engine="columnar").explanation
    assert " JOIN " not in explanation.sql
    dataset = ingest(sqlite, mapping=mapping(joined('rr:tableName "c"', "http://example.com/all")))
    assert [own for own, _ in pairs(exported(dataset))] == ["1", "2", "4"]


def test_a_join_that_the_database_makes_follows_both_tables(ingest, mariadb, mapping):
    script = "CREATE TABLE c (id INT, k CHAR); CREATE TABLE p (id INT, k CHAR); INSERT INTO c VALUES (1, 'C')"
    dataset = ingest(mariadb, script, mapping=mapping(joined(parent_objects='rr:column "id"')))
    mariadb.run("INSERT INTO p VALUES (2, 'c')")
    assert [job.job for job in dataset.publish("p").jobs] == ["c+p", "p"]
    assert dataset.query("ASK { <http://example.com/1> ?p <http://example.com/p2> }")
    dataset.jobs.remove("p")
    assert dataset.info().triples == 0


def test_a_join_that_the_database_refuses_names_its_triples_map(postgresql, mapping):
    postgresql.run("CREATE TABLE c (id int, k int); CREATE TABLE p (id int, k text)")
    with pytest.raises(
        MappingError, match="people: the source refuses its join with p: operator does not exist"
    ):
        converted(postgresql.url, mapping=mapping(joined()))


def test_links_stay_while_an_edited_parent_fails(ingest, sqlite, mapping):
    script = """CREATE TABLE c (id INT, k INT); CREATE TABLE p (id INT, k INT, code TEXT);
        INSERT INTO c VALUES (1, 5); INSERT INTO p VALUES (2, 5, 'x')"""
    dataset = ingest(sqlite, script, mapping=mapping(joined()))
    with pytest.raises(JobsFailedError):
        ingest(
            sqlite,
            mapping=mapping(
                joined(parent_subject="urn:{code}", parent_objects='rr:column "code" ; rr:datatype xsd:int')
            ),
        )
    assert pairs(exported(dataset)) == [("1", "http://example.com/p2")]


def test_a_querys_job_keeps_its_name_when_maps_are_added(ingest, sqlite, mapping):
    people = triples_map('rr:column "id"', table='rr:sqlQuery "SELECT * FROM person"')
    ingest(sqlite, PEOPLE, mapping=mapping(people))
    dataset = ingest(sqlite, mapping=mapping(people.replace("ex:people", "ex:first") + people))
    assert [job.name for job in dataset.jobs] == ["people"]


@pytest.mark.parametrize(
    ("option", "declared", "expected"),
    [
        ("http://option.example/x", True, "http://option.example/x/"),
        (None, True, "http://document.example/"),
        (None, False, "http://workspace.example/"),
    ],
)
def test_the_base_of_relative_iris(ingest, workspace, sqlite, mapping, option, declared, expected):
    workspace.set(base_iri="http://workspace.example/")
    path = mapping(
        "@base <http://document.example/> ." * declared
        + triples_map("rr:constant ex:o", 'rr:template "p/{id}"')
    )
    dataset = ingest(sqlite, PEOPLE, mapping=path, base_iri=option)
    assert quads(exported(dataset)) == quads(converted(sqlite.url, mapping=path, base_iri=option))
    assert dataset.query(f"ASK {{ <{expected}p/1> ?p ?o }}")


def test_a_computed_sqlite_column_has_the_type_of_its_current_values(ingest, sqlite, mapping):
    path = mapping(
        triples_map('rr:column "total"', table='rr:sqlQuery "SELECT id, sum(x) AS total FROM t GROUP BY id"')
    )
    dataset = ingest(sqlite, "CREATE TABLE t (id INT, x NUMERIC)", mapping=path)
    sqlite.run("INSERT INTO t VALUES (1, 5)")
    dataset.publish()
    assert pairs(exported(dataset)) == [("1", ("5", "integer"))]


def test_an_invalid_value_that_no_triple_uses_is_no_error(sqlite, mapping):
    sqlite.run(f"{PEOPLE}; UPDATE person SET score = 'high' WHERE team IS NULL")
    path = mapping(triples_map('rr:column "score" ; rr:datatype xsd:decimal', 'rr:template "urn:{team}"'))
    assert len(quads(converted(sqlite.url, mapping=path))) == 2
