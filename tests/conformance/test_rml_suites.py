"""The RML-Core test cases and those of RML's earlier vocabulary, each run from its list of cases."""

import csv

import pytest

import graphingest
from graphingest import DataError, MappingError, SourceError
from tests.support.graphs import SHARED_DATA, canonical, quads, shared_data

CORE, EARLIER = "rml-core-tests", "rml-legacy-tests"
ERRORS = {
    "0002c": (MappingError, "student.csv has no column IDs"),
    "0002e": (SourceError, "There is no file student2"),
    "0002g": (MappingError, "is not valid JSONPath"),
    "0004b": (MappingError, "termType of a subject map cannot be (rr|rml):Literal"),
    "0007h": (MappingError, "termType of a graph map cannot be (rr|rml):Literal"),
    "0012c": (MappingError, "it has 0 subject maps"),
    "0012d": (MappingError, "it has 2 subject maps"),
    "0015b": (MappingError, "is not a valid language tag"),
    "0019b": (DataError, "Juan Daniel', which is not a valid IRI"),
    "0023a": (MappingError, "stray brace or backslash"),
    "0023b": (MappingError, "not valid Turtle"),
    "0023c": (MappingError, "not valid Turtle"),
    "0023d": (MappingError, "stray brace or backslash"),
    "0023e": (MappingError, "not valid Turtle"),
    "0024a": (MappingError, 'a constant subject cannot be "School"'),
    "0025b": (DataError, "the reference amounts gives an array"),
}
# The earlier cases that contradict RML-Core, with what happens instead.
INVALID_IRI = (
    "expects a row with an invalid IRI to be left out, which RML-Core's 0019b and R2RML 4.3 make an error"
)
CONTRADICTIONS = {
    "0002c": (
        ("JSON", "XML"),
        pytest.fail.Exception,
        "expects an error for a path that matches nothing, which in RML-Core just gives no value",
    ),
    "0007h": (
        ("CSV", "JSON", "XML"),
        MappingError,
        "expects no error for a literal as a graph, which RML-Core's 0007h makes one",
    ),
    "0019b": (("CSV", "JSON", "XML"), DataError, INVALID_IRI),
    "0020b": (("CSV", "JSON", "XML"), DataError, INVALID_IRI),
}


def listed(suite, name_column, error_column):
    """Each case that is there, with whether it expects an error, and its base IRI."""
    if not (path := SHARED_DATA / suite / "metadata.csv").exists():
        return {}
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if (path.parent / row[name_column]).is_dir()]
    return {(suite, row[name_column]): (row[error_column] == "true", row.get("base_iri")) for row in rows}


CASES = listed(CORE, "ID", "error") | listed(EARLIER, "RML id", "error expected?")
if CASES:  # The list lacks this one, whose iterator is not valid and whose file is not there.
    CASES[EARLIER, "RMLTC0002g-JSON"] = True, None


@pytest.mark.parametrize(("suite", "count"), [(CORE, 76), (EARLIER, 118)])
def test_the_whole_suite_is_run(suite, count):
    folders = {each.name for each in shared_data(suite).iterdir() if each.is_dir()}
    assert {name for of, name in CASES if of == suite} == folders and len(folders) == count


@pytest.mark.parametrize(("suite", "name"), CASES)
def test_case(suite, name, request, tmp_path):
    number, _, format = name.removeprefix("RMLTC").partition("-")
    formats, raised, reason = CONTRADICTIONS.get(number, ((), None, ""))
    if suite == EARLIER and format in formats:
        request.applymarker(pytest.mark.xfail(reason=reason, raises=raised, strict=True))
    folder, target, (is_error, base) = shared_data(suite) / name, tmp_path / "out.nq", CASES[suite, name]

    def convert():
        graphingest.convert(folder, target, mapping=folder / "mapping.ttl", base_iri=base)

    def graph(path):  # One case has spaces in its IRIs, which no parser takes.
        content = path.read_bytes()
        return sorted(content.split(b"\n")) if number == "0027b" else canonical(quads(content))

    if is_error:
        with pytest.raises(ERRORS[number][0], match=ERRORS[number][1]):
            convert()
        assert not target.exists()
    else:
        convert()
        assert graph(target) == graph(folder / "output.nq")
