"""Who loads the graph store: a writer if the change is small, and otherwise a scheduler, or nobody."""

import io
import os
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import psutil
import pytest

import graphingest
from graphingest.index.background import background_turn
from graphingest.progress import Progress
from graphingest.records import store_loading
from graphingest.records.folder import WorkspaceFolder
from graphingest.tasks import store_loader
from tests.support.graphs import assert_store_matches_export, scalar

# Each row gives three triples.
TABLE = """CREATE TABLE t (id int PRIMARY KEY, name text);
INSERT INTO t VALUES (1, 'Quintessa'), (2, 'Bo'), (3, 'Cy'), (4, 'Di')"""
COUNT = "SELECT (COUNT(*) AS ?n) { ?s a :T }"
serve = store_loader._serve


@pytest.fixture(autouse=True)
def three_rows_are_quick(monkeypatch):
    monkeypatch.setattr(store_loading, "QUICK_TRIPLES", 12)


@pytest.fixture
def dataset(ingest, sqlite):
    return ingest(sqlite, TABLE)


class Notes(Progress):
    def __init__(self):
        self.lines = []

    def note(self, text):
        self.lines.append(text)

    def count(self, text):
        return sum(text in line for line in self.lines)


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def scheduling(**options):
    with graphingest.open(progress=(notes := Notes())).tasks.scheduling(**options):
        yield notes


def add_rows(sqlite, *keys):
    sqlite.run(f"INSERT INTO t VALUES {', '.join(f'({key}, {key})' for key in keys)}")


def test_a_writer_waits_only_for_a_small_change(workspace, dataset, sqlite):
    assert not dataset.info().in_store and scalar(dataset, COUNT) == 4
    add_rows(sqlite, 5)
    assert dataset.publish().added == 4 and not dataset.info().in_store  # The store lacks all five rows.
    assert workspace.store.sync() == ["db"]
    add_rows(sqlite, 6, 7, 8)
    dataset.publish()
    assert dataset.info().in_store
    dataset.editions.rollback("run:1")
    assert not dataset.info().in_store
    dataset.publish(defer_store=False)
    assert dataset.info().in_store
    assert_store_matches_export(dataset)


def test_small_changes_that_the_store_lacks_add_up(workspace, dataset, sqlite):
    workspace.store.sync()
    add_rows(sqlite, 5, 6)
    dataset.publish(defer_store=True)
    add_rows(sqlite, 7, 8)
    dataset.publish()
    assert not dataset.info().in_store


def test_a_large_import_or_saved_edition_is_left_behind(workspace, dataset, tmp_path):
    workspace.store.sync()
    graphingest.open(progress=(notes := Notes())).datasets["db"].editions.save("all")
    assert notes.count("behind on db@all") and scalar(workspace, COUNT, dataset="db@all") == 4
    dataset.export(tmp_path / "copy.nt")
    workspace.datasets.import_files(tmp_path / "copy.nt")
    assert sorted(workspace.store.sync()) == ["copy", "db@all"]


def test_always_holds_from_the_first_ingest_on(workspace, ingest, sqlite):
    dataset = ingest(sqlite, TABLE, graph_store="always")
    dataset.editions.save("all")
    dataset.erase("t", keys=[2])
    assert workspace.store.sync() == []
    dataset.export_configuration(text := io.BytesIO())
    assert b'graph_store = "always"' in text.getvalue()


@pytest.mark.parametrize(
    "hide",
    [
        lambda dataset: dataset.erase("t", keys=[1]),
        lambda dataset: [dataset.jobs.set("t", mask=["name"]), dataset.publish()],
    ],
    ids=["erase", "mask"],
)
def test_hiding_purges_the_store_and_loads_only_what_is_small(workspace, dataset, sqlite, hide):
    add_rows(sqlite, 5)
    sqlite.run("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
    dataset.publish(defer_store=False)
    small = workspace.ingest(sqlite.url, name="small", tables="u").dataset
    (before,) = (workspace.path / "store").iterdir()
    hide(dataset)
    assert not before.exists() and small.info().in_store and not dataset.info().in_store
    assert not dataset.query('ASK { ?s ?p "Quintessa" }', engine="oxigraph")


def test_never(workspace, dataset, sqlite):
    workspace.store.sync()
    dataset.set(graph_store="never")
    add_rows(sqlite, 5)
    dataset.publish(defer_store=False)
    dataset.editions.save("all")
    workspace.graphmarts.create("mart", "db")
    assert workspace.store.sync() == [] and workspace.store.rebuild() == 0
    for target in (dataset, workspace, workspace.graphmarts["mart"]):
        with pytest.raises(graphingest.QueryError, match="needs Oxigraph.*db is set never"):
            target.query("ASK { ?s ?p ?o }", engine="oxigraph")
    for edition in ("db@all", "db@run:1"):
        with pytest.raises(graphingest.QueryError, match="db is set never"):
            workspace.query(COUNT, dataset=edition, engine="oxigraph")
    assert scalar(dataset, COUNT) == 5 and not dataset.info().in_store


def test_the_command_says_what_loads_the_store(cli, dataset):
    assert "is never loaded" in cli("ingest", "db", "--graph-store", "never").stdout
    assert "on-demand" in cli("dataset", "set", "db", "--defer-store").stdout
    assert "a query that needs it" in cli("publish", "db").stdout


def test_a_scheduler_loads_what_is_behind_but_not_what_is_deferred(workspace, dataset, sqlite):
    workspace.ingest(sqlite.url, name="a", defer_store=True)
    workspace.ingest(sqlite.url, name="b", graph_store="on-demand")
    workspace.ingest(sqlite.url, name="c", graph_store="never")
    with scheduling() as notes:
        until(lambda: notes.count("has loaded db"))
    # Editions of one size are taken in the order of their names, so the others have had their turn.
    assert [each.name for each in workspace.datasets.list() if each.in_store] == ["db"]
    assert_store_matches_export(dataset)


def test_a_small_change_is_left_to_a_load_that_is_under_way(workspace, dataset, sqlite):
    workspace.store.sync()
    add_rows(sqlite, 5)
    with background_turn(WorkspaceFolder(workspace.path)):
        dataset.publish()
    assert not dataset.info().in_store


def serve_endlessly(channel):
    def catch_up(index, _graphs):
        (draft := index._folder.store / "generation-unfinished").mkdir()
        (draft / str(os.getpid())).touch()
        time.sleep(600)

    from graphingest.index.catch_up import Index

    Index.catch_up = catch_up
    serve(channel)


def test_a_load_has_low_priority_gives_way_and_ends_with_its_scheduler(
    workspace, dataset, sqlite, monkeypatch
):
    def loading():
        until(lambda: any(workspace.path.glob("store/generation-unfinished/*")))
        return psutil.Process(int(next(workspace.path.glob("store/generation-unfinished/*")).name))

    monkeypatch.setattr(store_loader, "_serve", serve_endlessly)
    workspace.set(writer_wait=30)
    with scheduling():
        assert (first := loading()).nice() > os.nice(0)
        add_rows(sqlite, 5)
        dataset.publish()
        assert first.is_running()
        dataset.erase("t", keys=[1])
        assert not first.is_running()
        second = loading()
    assert not second.is_running() and not any(workspace.path.glob("store/generation-unfinished"))


def die(_channel):
    os._exit(1)


def test_a_failed_load_is_tried_again_after_longer_and_longer_pauses(workspace, dataset, monkeypatch):
    now, notes = [datetime(2030, 1, 1, tzinfo=UTC)], Notes()
    loader = store_loader.StoreLoader(
        WorkspaceFolder(workspace.path), lambda: now[0], notes.note, threading.Event()
    )
    monkeypatch.setattr(store_loader, "_serve", die)
    failures = []
    for _ in range(4):
        loader.load_next()
        failures.append(notes.count("failed"))
        now[0] += timedelta(seconds=61)
    assert failures == [1, 2, 2, 3]
