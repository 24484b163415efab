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


def opened(version, tmp_path, monkeypatch):
    with tarfile.open(FOLDER / f"format-{version}.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    workspace, source = graphingest.open(tmp_path / "workspace"), sqlite_database(tmp_path / "shop.sqlite")
    monkeypatch.setenv(SOURCE_VARIABLE, source.url)
    return workspace, source


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_kept_workspace(version, tmp_path, monkeypatch):
    workspace, source = opened(version, tmp_path, monkeypatch)
    expected = json.loads((FOLDER / f"format-{version}.json").read_bytes())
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


def test_a_cursor_that_was_trusted_for_its_name_no_longer_is(tmp_path, monkeypatch):
    workspace, source = opened(1, tmp_path, monkeypatch)
    shop = workspace.datasets["shop"]
    for total, load in ((77, "full"), (78, "incremental")):
        source.run(f"UPDATE sale SET total = {total} WHERE id = 9")
        (job,) = shop.publish("sale", load="incremental").jobs
        assert (job.load, job.updated) == (load, 1)


def test_an_erasure_that_knows_only_its_key_learns_its_row(tmp_path, monkeypatch):
    workspace, source = opened(1, tmp_path, monkeypatch)
    for change, expected in [
        ("SELECT 1", (2, 1, 1)),
        ("DELETE FROM customer WHERE id = 2", (2, 0, 0)),
        ("INSERT INTO customer (id, name, code) VALUES (2, 'Newcomer', 'n')", (3, 0, 0)),
        ("UPDATE customer SET name = 'To be erased', code = 'b' WHERE id = 2", (2, 1, 0)),
    ]:
        source.run(change)
        job = workspace.datasets["shop"].publish("customer").jobs[0]
        assert (job.rows, job.erased, job.doubtful) == expected, change


def test_the_catalog_graph_loses_addresses_that_download_nothing(tmp_path, monkeypatch):
    workspace, _ = opened(1, tmp_path, monkeypatch)
    query = "ASK { GRAPH ?g { ?s dcat:accessURL ?o } }"
    assert not workspace.query(query) and not workspace.query(query, engine="oxigraph")
