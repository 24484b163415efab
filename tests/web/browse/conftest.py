"""One workspace for all these tests, which only read it or put back what they change."""

import shutil

import pytest

import graphingest
from tests.support import servers
from tests.support.graphs import SHOP
from tests.support.web import web_client

MARKUP = '</script><img src=x onerror="alert(1)">'
PEOPLE = f"""
@prefix foaf: <http://xmlns.com/foaf/0.1/> .
<http://example.org/ann> a foaf:Person ; foaf:name '{MARKUP}' ; foaf:knows <http://example.org/bo> ;
    foaf:homepage <javascript:alert(1)> .
<http://example.org/bo> a foaf:Person, foaf:Agent ; foaf:name "Bo"@sv .
"""
# Served at the test client's own address. It has awkward keys, a hub with many links, and a dangling link.
DEPOT = """
CREATE TABLE bin (code TEXT PRIMARY KEY, name TEXT);
CREATE TABLE part (id INTEGER PRIMARY KEY, bin TEXT REFERENCES bin, weight INTEGER);
INSERT INTO bin VALUES ('a/é b', 'Top shelf'), ('spare', NULL);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400)
INSERT INTO part SELECT i, 'a/é b', nullif(i % 7, 0) FROM n;
INSERT INTO part VALUES (401, 'lost', 1);
"""


@pytest.fixture(scope="package")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browse")
    database, depot = (
        servers.sqlite_database(path) for path in (shutil.copy(SHOP, folder), folder / "depot.sqlite")
    )
    depot.run(DEPOT)
    (folder / "people.ttl").write_text(PEOPLE)
    with graphingest.open(folder / "workspace") as workspace:
        shop = workspace.ingest(database.url, name="shop").dataset
        shop.editions.save("q3")
        database.run("UPDATE customer SET city = 'Lille' WHERE id = 1;")
        shop.publish("customer")
        workspace.catalog.set("shop", title="Coffee shop", tags=["sales", "core"], owner="Finance")
        workspace.ingest(depot.url, name="depot", base_iri="http://localhost/")
        workspace.ingest(depot.url, name="depot", dataset="draft", publish=False)
        workspace.datasets.import_files(folder / "people.ttl")
        workspace.catalog.set(
            "people", title=MARKUP, description=MARKUP, tags=["sales", MARKUP], licence=MARKUP
        )
        workspace.graphmarts.create("blend", ["shop@q3", "people"])
        yield workspace


@pytest.fixture(scope="package")
def site(library):
    with web_client(library) as client:
        yield client
