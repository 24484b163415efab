"""The W3C R2RML test cases, run from their manifest."""

import re

import pytest
from pyoxigraph import RdfFormat, Store

import graphingest
from graphingest import DataError, MappingError
from tests.support.graphs import SHARED_DATA, canonical, quads, shared_data

ERRORS = {
    "0002c": (MappingError, 'table Student has no column "IDs"'),
    "0002e": (MappingError, 'the source has no table "Students"'),
    "0002f": (MappingError, "table Student has no column Name"),
    "0002g": (MappingError, "the source refuses its rr:sqlQuery"),
    # PostgreSQL stops earlier, at an ID that the query does not delimit.
    "0002h": (MappingError, '[Dd]uplicate column|column "id" does not exist'),
    "0004b": (MappingError, "rr:termType of a subject map cannot be rr:Literal"),
    "0007h": (MappingError, "rr:termType of a graph map cannot be rr:Literal"),
    "0012c": (MappingError, "it has 0 subject maps"),
    "0012d": (MappingError, "it has 2 subject maps"),
    "0015b": (MappingError, '"english" is not a valid language tag'),
    "0019b": (DataError, "Juan Daniel', which is not a valid IRI"),
    "0020b": (DataError, "Emily Smith', which is not a valid IRI"),
}
INEXPRESSIBLE = {
    ("mariadb", "0002f"): "names of columns ignore case, delimited or not",
    ("mariadb", "0016c"): "TIMESTAMP is a moment in UTC, not a time without a zone",
    ("mariadb", "0016d"): "BOOLEAN is only another name for TINYINT(1)",
    ("sqlite", "0002f"): "names of columns ignore case, delimited or not",
    ("sqlite", "0018a"): "CHAR(n) is not padded",
}
CASES = """
    PREFIX t: <http://purl.org/NET/rdb2rdf-test#>
    SELECT ?id ?script ?mapping ?output {
        ?case a t:R2RML ; <http://purl.org/dc/terms/identifier> ?id ; t:mappingDocument ?mapping ;
            t:database/t:sqlScriptFile ?script
        OPTIONAL { ?case t:output ?output ; t:hasExpectedOutput true }
    } ORDER BY ?id
"""


def read_manifest():
    store = Store()
    if (manifest := SHARED_DATA / "r2rml-tests" / "manifest.ttl").exists():
        store.load(path=manifest, format=RdfFormat.TURTLE)
    return {
        row[0].value.removeprefix("R2RMLTC"): [term and term.value for term in row]
        for row in store.query(CASES)
    }


MANIFEST = read_manifest()


def test_the_whole_suite_is_run():
    shared_data("r2rml-tests")
    assert len(MANIFEST) == 62
    assert {case for case, (*_, output) in MANIFEST.items() if output is None} == ERRORS.keys()


def variant(path, suffix):
    special = path.with_stem(f"{path.stem}-{suffix}")
    return special if special.exists() else path


@pytest.mark.parametrize("case", MANIFEST)
def test_case(case, database, request, tmp_path):
    if reason := INEXPRESSIBLE.get((database.kind, case)):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    folder, (name, script, mapping, output) = shared_data("r2rml-tests"), MANIFEST[case]
    suffix, url = {"mariadb": "mysql"}.get(database.kind, database.kind), database.url
    sql = variant(folder / "databases" / script, suffix).read_text(encoding="utf-8")
    database.run(re.sub("(?i) cascade", "", sql) if database.kind == "sqlite" else sql)
    if database.kind == "mariadb":
        url += "?sql_mode=ANSI_QUOTES,PAD_CHAR_TO_FULL_LENGTH"
    target = tmp_path / "out.nq"

    def convert():
        graphingest.convert(
            url, target, mapping=variant(folder / name / mapping, suffix), base_iri="http://example.com/base/"
        )

    if output is None:
        kind, message = ERRORS[case]
        with pytest.raises(kind, match=f"Triples map TriplesMap1: .*({message})"):
            convert()
        assert not target.exists()
    else:
        convert()
        assert canonical(quads(target.read_bytes())) == canonical(
            quads((folder / name / output).read_bytes())
        )
