"""Delivery to Virtuoso, which takes small requests, asks for Digest, and deletes unreliably."""

import json
import shutil
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest

import graphingest
from benchmarks.peers import virtuoso
from graphingest import GraphingestError, Progress
from graphingest.rdf.namespaces import XSD

pytestmark = pytest.mark.other_stores


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    if not shutil.which(virtuoso.SERVER):
        pytest.skip("install Debian's virtuoso-opensource-7-bin")
    with virtuoso.started(tmp_path_factory.mktemp("virtuoso")) as server:
        yield f"{virtuoso.HOST}:{server.http_port}"


def test_a_dataset_and_its_changes_arrive(workspace, sqlite, ingest, host):
    def remote(query):
        with urlopen(f"http://{host}/sparql?{urlencode({'query': query, 'format': 'json'})}") as response:
            return [
                [each["value"] for each in row.values()] for row in json.load(response)["results"]["bindings"]
            ]

    dataset = ingest(
        sqlite,
        """CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT, weight REAL, price DECIMAL(8,2), at DATETIME, ok BOOLEAN);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000)
        INSERT INTO item SELECT i, 'é "' || i, i / 7.0, i / 4.0, datetime(1e9 + i, 'unixepoch'), i % 2 FROM n""",
        defer_store=True,
    )
    url, graph = f"http://dba:dba@{host}/sparql-auth", dataset.info().graph
    assert workspace.deliver(dataset, to=url).counted == dataset.info().triples
    sqlite.run(
        "DELETE FROM item WHERE id > 3500; UPDATE item SET weight = weight * 3, ok = NOT ok WHERE id < 500"
    )
    dataset.publish()
    assert workspace.deliver(dataset, to=url).counted == dataset.info().triples
    weights = f"SELECT ?w {{ GRAPH <{graph}> {{ ?s <{dataset.info().namespace}Item.weight> ?w }} }}"
    expected = sorted(row["w"] for row in dataset.query(weights))
    assert sorted(float(w) for (w,) in remote(weights)) == pytest.approx(expected, rel=1e-5)


def test_its_own_errors_are_told(workspace, host, tmp_path):
    (file := tmp_path / "long.ttl").write_text("<urn:a> <urn:b> 123456789012345678901234567890, 1 .")
    workspace.datasets.import_files(file)
    with pytest.raises(GraphingestError, match="SR341: Invalid integer value"):
        workspace.deliver("long", to=f"http://dba:dba@{host}/sparql-auth")
    with pytest.raises(GraphingestError, match="status 401"):
        workspace.deliver("long", to=f"http://dba:wrong@{host}/sparql-auth")


def test_what_a_deletion_leaves_is_mended(host, tmp_path):
    kinds = {"1.50": "decimal", "3.238E1": "double", "true": "boolean", "2024-01-02": "date", "2024-01-02T03:04:05": "dateTime", "03:04:05": "time", "ABCD": "hexBinary", "5": "integer", "NaN": "double", "2006": "gYear"}  # fmt: skip
    values = "".join(
        f'<urn:s> <urn:p{n}> "{text}"^^<{XSD}{kind}> .\n' for n, (text, kind) in enumerate(kinds.items())
    )
    notes, file = [], tmp_path / "mixed.nt"
    (progress := Progress()).note = notes.append
    workspace = graphingest.open(progress=progress)
    for document, count in ((values, len(kinds) + 1), ("", 1)):
        file.write_text(f"{document}<urn:a> <urn:b> <urn:c> .\n")
        workspace.datasets.import_files(file, force=True, defer_store=True)
        assert workspace.deliver("mixed", to=f"http://dba:dba@{host}/sparql-auth").counted == count
    assert any("in place of 1," in each for each in notes)
