"""This version opens the workspaces that earlier ones wrote, finds them whole, and goes on with them."""

import json
import tarfile

import pytest

import graphingest
from graphingest.records.tables import FORMAT_VERSION
from tests.faults.world import READERS
from tests.formats.answers import FOLDER, SOURCE_VARIABLE, facts, triples
from tests.support.graphs import scalar
from tests.support.servers import sqlite_database


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_kept_workspace(version, tmp_path, monkeypatch):
    with tarfile.open(FOLDER / f"format-{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    expected = json.loads((FOLDER / f"format-{version}.json").read_bytes())
    workspace, source = graphingest.open(tmp_path / "workspace"), sqlite_database(tmp_path / "shop.sqlite")
    monkeypatch.setenv(SOURCE_VARIABLE, source.url)
    assert workspace.store.check().damage == () and facts(workspace) == expected["facts"]
    for name, held in expected["triples"].items():
        assert triples(workspace, name, "export") == held, name
        if "@run:" not in name:  # The engines spell some numbers otherwise, so they are only counted.
            counts = {triples(workspace, name, reader).split()[0] for reader in READERS}
            assert counts == {held.split()[0]}, name

    shop, mart = workspace.datasets["shop"], workspace.graphmarts["blend"]
    run = shop.publish()  # The same mask key, names and erasure give the same triples.
    assert (run.added, run.removed) == (0, 0)
    source.run("INSERT INTO sale VALUES (99, 'c', 'card', 7.5, 9)")
    workspace.tasks["shop", "nightly"].run()
    assert {job.job: job.load for job in shop.runs.last().jobs}["sale"] == "incremental"
    mart.refresh()
    query = "SELECT ?name { ?s shop:Sale.amount 7.5e0 ; ?link [ shop:Customer.name ?name ] }"
    assert scalar(mart, query) == 'Dock "3"' and shop.verify()
