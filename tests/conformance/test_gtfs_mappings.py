"""GTFS-Madrid-Bench's RML and YARRRML mappings give the triples of its R2RML mapping."""

import csv
import json
import re
import shutil
from xml.sax.saxutils import escape

import pytest

from benchmarks.inputs import gtfs
from tests.support.graphs import XSD, converted, shared_data

LINES = 300  # Of each table. The others would add time and nothing else.


@pytest.fixture(scope="module")
def feed(tmp_path_factory):
    """The tables in each form that the benchmark has, and the R2RML mapping's lines."""
    folder, bench = tmp_path_factory.mktemp("gtfs"), shared_data("gtfs-madrid")
    (folder / "csv").mkdir()
    shutil.copy(bench / "postgresql.sql", folder)
    for file in (bench / "csv").iterdir():
        lines = file.read_text().splitlines(keepends=True)[:LINES]
        (folder / "csv" / file.name).write_text("".join(lines))
        rows = [{name: cell for name, cell in row.items() if cell} for row in csv.DictReader(lines)]
        (folder / f"{file.stem}.json").write_text(json.dumps(rows))
        records = ("".join(f"<{name}>{escape(cell)}</{name}>" for name, cell in row.items()) for row in rows)
        (folder / f"{file.stem}.xml").write_text(
            f"<Category><Record>{'</Record><Record>'.join(records)}</Record></Category>"
        )
    gtfs.build(folder, folder / "gtfs.sqlite", 1)
    return folder, converted(folder / "gtfs.sqlite", mapping=gtfs.mapping(bench)).decode()


@pytest.mark.parametrize(
    "name",
    ["rdb.rml.ttl", *(f"{kind}.{end}" for kind in ("csv", "json", "xml") for end in ("rml.ttl", "yml"))],
)
def test_a_mapping_gives_the_same_triples(feed, name):
    folder, expected = feed
    if not name.startswith("rdb"):
        # The mappings give these two no datatype, so only a database's columns have one.
        expected = re.sub(rf'(#(?:pointSequence|direction)> "\d+")\^\^<{XSD}integer>', r"\1", expected)
    if name == "xml.yml":  # The letters "xml" and "XMLSchema#" are missing from two of its prefixes.
        expected = expected.replace("xmlns.com", "ns.com").replace("XMLSchema#", "")
    source = folder / "gtfs.sqlite" if name.startswith("rdb") else folder
    found = converted(source, mapping=shared_data("gtfs-madrid") / "mappings" / f"gtfs-{name}").decode()
    assert sorted(found.splitlines()) == sorted(expected.splitlines())
    assert found.count("\n") > 10_000
