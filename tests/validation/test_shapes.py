import json
import socket

import pytest
import rdflib

from graphingest import DataError, MappingError, UsageError
from tests.support.graphs import XSD

TABLE = "CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 5), (2, 'x')"


def test_the_command(sqlite, ingest, cli, shapes, tmp_path):
    ingest(sqlite, TABLE)
    text = cli("validate", "db", "-o", "report.ttl", code=1).stdout
    assert "Violation at :T.n" in text and 'db/T/2> has "x"' in text
    assert "Validation failed. Nodes checked: 4. Violations: 1." in text
    report = rdflib.Graph().parse(tmp_path / "report.ttl")
    assert [o.toPython() for _, p, o in report if p.endswith("nodesChecked")] == [4]
    mild = shapes(
        "ex:S sh:targetClass :T ; sh:property [ sh:path :T.n ; sh:maxCount 0 ; sh:severity sh:Info ] ."
    )
    found = json.loads(cli("validate", "db", "--shapes", mild, "--json").stdout)
    assert (found["passed"], found["conforms"], found["nodes"], found["findings"][0]["count"]) == (
        True,
        False,
        2,
        2,
    )
    idle = shapes("ex:S sh:targetClass :TT ; sh:property [ sh:path :T.n ; sh:minCount 1 ] .")
    done = cli("validate", "db", "--shapes", idle, "--format", "turtle", code=1)
    assert "nothing was checked" in done.stderr and 'Did you mean ":T"' in done.stderr
    assert "sh:conforms false" in done.stdout


def test_faulty_shapes_are_refused_with_the_cause(sqlite, ingest, shapes, tmp_path):
    dataset = ingest(sqlite, TABLE)
    for constraint, cause in {
        "sh:property [ sh:path :T.n ; sh:minCount 'one' ]": "minCount",
        "sh:property [ sh:path :T.n ; sh:pattern '(' ]": "cannot be used",
        "sh:property [ sh:minCount 1 ]": "cannot be used",
        "sh:property [ sh:path :T.n ; sh:minCount 1": "shapes file is not valid Turtle",
        "sh:targetClass 'T'": "not an IRI",
        "sh:rule []": "sh:rule",
        "sh:sparql [ sh:select 'SELECT nonsense' ]": "cannot be used",
    }.items():
        with pytest.raises(MappingError, match=cause):
            dataset.validate(shapes=shapes(f"ex:S sh:targetClass :T ; {constraint} ."))
    with pytest.raises(MappingError, match="Cannot read the shapes file"):
        dataset.validate(shapes=tmp_path / "absent.ttl")
    with pytest.raises(UsageError, match="empty"):
        dataset.validate(shapes=[])


def test_a_term_that_shacl_lacks_is_reported_and_the_rest_is_checked(sqlite, ingest, shapes):
    dataset = ingest(sqlite, TABLE)
    odd = "sh:shape ex:Other, ex:Third ; sh:minCont 2 ; sh:nodeKind sh:Iri"
    found = dataset.validate(
        shapes=shapes(
            f"ex:S sh:targetClass :T ; sh:property [ sh:path :T.n ; sh:maxCount 0 ; {odd} ], ex:Absent ."
        )
    )
    assert [(each.constraint, each.count, each.checked_by) for each in found.findings] == [
        ("maxCount", 2, "sql")
    ]
    iri, count, shape, absent = found.notes
    assert absent.endswith("<http://example.com/Absent>.")
    assert (
        iri.endswith('"IRI"?')
        and count.endswith('"minCount"?')
        and shape.endswith('"node"?')
        and "2 uses" in shape
    )


def test_shapes_open_no_connection(sqlite, ingest, shapes):
    dataset = ingest(sqlite, TABLE)
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"<http://127.0.0.1:{server.getsockname()[1]}/>"
        for query in (
            f"SELECT $this {{ SERVICE {url} {{ $this ?p ?o }} }}",
            rf"SELECT $this {{ SERV\\u0049CE {url} {{ $this ?p ?o }} }}",
            rf"SELECT $this FR\\u004FM {url} {{ $this ?p ?o }}",
        ):
            with pytest.raises(MappingError, match="SERVICE or FROM"):
                dataset.validate(
                    shapes=shapes(f'ex:S sh:targetClass :T ; sh:sparql [ sh:select "{query}" ] .')
                )
        imports = f"ex:S <http://www.w3.org/2002/07/owl#imports> {url} ; sh:targetClass :T ; sh:class :T ."
        validation = dataset.validate(shapes=shapes(imports))
        assert validation.passed and "not followed" in validation.notes[0]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_pyshacl_gets_only_the_triples_that_it_needs_up_to_a_limit(sqlite, ingest, shapes, monkeypatch):
    dataset = ingest(sqlite, TABLE)
    monkeypatch.setattr("graphingest.quality.validation.fallback.MAX_TRIPLES", 4)
    shape = "ex:S sh:targetClass :T ; sh:property [ sh:path :T.id ; sh:hasValue 2 ], [ sh:path :T.n ; {} ] ."
    assert dataset.validate(shapes=shapes(shape.format("sh:minCount 1"))).violations == 1
    with pytest.raises(UsageError, match="6 triples, and the limit is 4"):
        dataset.validate(shapes=shapes(shape.format("sh:uniqueLang true")))


@pytest.mark.parametrize("part", ["", "; sh:minCount 5 ; sh:deactivated true"])
def test_property_shapes_that_check_nothing_are_no_pass(sqlite, ingest, shapes, part):
    idle = shapes(f":S sh:targetClass :T ; sh:property [ sh:path :T.idd {part} ] .")
    validation = ingest(sqlite, TABLE).validate(shapes=idle)
    assert not validation.passed and "both a target and a constraint" in validation.verdict
    assert validation.notes == ('The path :T.idd is no property of the edition. Did you mean ":T.id"?',)


def test_ill_typed_literals_print_no_traceback(cli, shapes, tmp_path):
    (tmp_path / "odd.nt").write_text('<urn:s> <urn:p> "x"^^<http://www.w3.org/2001/XMLSchema#date> .')
    cli("dataset", "import", "odd.nt")
    own = shapes(":S sh:targetNode <urn:s> ; sh:property [ sh:path <urn:p> ; sh:minLength 1 ] .")
    # A slow machine takes long enough to be shown the progress.
    assert cli("validate", "odd", "--shapes", own).stderr in ("", "Running pySHACL...\n")


def test_pyshacl_is_stopped_at_a_time_limit(sqlite, ingest, shapes, monkeypatch):
    dataset = ingest(sqlite, f"CREATE TABLE t (v text); INSERT INTO t VALUES ('{'a' * 60}!')")
    monkeypatch.setattr("graphingest.quality.validation.fallback.LEAST_SECONDS", 0)
    endless = shapes(
        "ex:S sh:targetClass :T ; sh:property [ sh:path :T.v ; sh:pattern '^(a+)+$' ; sh:flags 'm' ] ."
    )
    with pytest.raises(DataError, match="time limit"):
        dataset.validate(shapes=endless)


def test_sql_and_pyshacl_agree_on_which_literals_are_ill_typed(workspace, shapes, tmp_path):
    valid = {
        "date": "-0044-03-15",
        "time": "24:00:00",
        "decimal": "1.",
        "integer": "+07",
        "duration": "P1MT2S",
    }
    invalid = {"date": "2024-W01-1", "time": "10:00", "decimal": "1e3", "integer": "1_0", "duration": "P1H"}
    (path := tmp_path / "odd.nt").write_text(
        "".join(
            f'<urn:{name}> <urn:{kind}> "{text}"^^<{XSD}{kind}> .\n'
            for name, texts in (("good", valid), ("bad", invalid))
            for kind, text in texts.items()
        )
    )
    dataset = workspace.datasets.import_files(path)
    parts = (
        f"[ sh:path <urn:{kind}> ; sh:datatype xsd:{kind} {more} ]"
        for kind in valid
        for more in ("", "; sh:uniqueLang true")
    )
    own = shapes(f":S sh:targetNode <urn:good>, <urn:bad> ; sh:property {', '.join(parts)} .")
    found = [
        (each.checked_by, *(one.node for one in each.examples))
        for each in dataset.validate(shapes=own).findings
    ]
    assert sorted(found) == [("pyshacl", "<urn:bad>")] * 5 + [("sql", "<urn:bad>")] * 5
