"""The graph store is an index: no commit writes it, and it catches up under a lock of its own."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import graphingest
from graphingest.api.operations import Operations
from graphingest.api.served import QueryLimits, ServedWorkspace
from graphingest.errors import CancelledError
from graphingest.index.catch_up import Index
from graphingest.policy.callers import READER
from graphingest.progress import Progress
from graphingest.records.folder import WorkspaceFolder
from tests.load.test_control import Before
from tests.support.graphs import BASE, assert_store_matches_export, scalar

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text); INSERT INTO t VALUES (1, 'Quintessa'), (2, 'Bo')"
COUNT = "SELECT (COUNT(*) AS ?n) { ?s a :T }"
TITLE = f"SELECT ?title {{ GRAPH <{BASE}catalog> {{ <{BASE}db/> dcterms:title ?title }} }}"
GRAPHS = "SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }"


@pytest.fixture
def dataset(ingest, sqlite):
    return ingest(sqlite, TABLE)


def generations(workspace):
    return {each.name for each in (workspace.path / "store").iterdir()}


def titles(workspace):
    return [row["title"] for row in workspace.query(TITLE)]


def when_storing(action):
    """The workspace, which does this each time that it begins to load a graph of the dataset."""
    return graphingest.open(progress=Before("Storing db", action))


def fill_disk():
    raise OSError("No space left on device")


def test_titles_graphmarts_and_deferred_runs_make_no_generation(workspace, dataset, sqlite):
    before = generations(workspace)
    workspace.catalog.set("db", title="First")
    workspace.catalog.set("db", title="Second")
    workspace.graphmarts.create("mart", "db")
    assert dataset.query(f"ASK {{ <{BASE}db/T/1> a :T }}").explanation.engine == "oxigraph"
    sqlite.run("DELETE FROM t WHERE id = 2")
    dataset.publish(defer_store=True)
    assert generations(workspace) == before
    assert titles(workspace) == ["Second"] and not dataset.info().in_store


def test_a_query_loads_a_deferred_edition_beside_a_writer(workspace, dataset, sqlite):
    sqlite.run("DELETE FROM t WHERE id = 2")
    dataset.publish(defer_store=True)
    workspace.set(writer_wait=0)
    with WorkspaceFolder(workspace.path).writing(Progress()):
        assert scalar(dataset, COUNT, engine="oxigraph") == 1


def test_commits_during_a_catch_up_are_neither_held_up_nor_lost(workspace, dataset, sqlite):
    def commit():
        sqlite.run("INSERT INTO t VALUES (3, 'Cy'), (4, 'Di')")
        dataset.publish(defer_store=True)  # Its collector must spare the draft.
        workspace.catalog.set("db", title="Later")

    dataset.editions.save("kept")
    sqlite.run("UPDATE t SET name = 'Bob' WHERE id = 2")
    dataset.publish(defer_store=True)
    workspace.catalog.set("db", title="Earlier")
    workspace.set(writer_wait=0)
    assert when_storing(commit).store.sync() == ["db"]
    assert not dataset.info().in_store and titles(workspace) == ["Later"]
    assert scalar(dataset, COUNT, engine="oxigraph") == 4 and workspace.store.check()


def test_nothing_deletes_an_edition_that_is_being_loaded(workspace, dataset, sqlite):
    def delete():
        dataset.publish(defer_store=True)
        for work in (
            lambda: dataset.runs.remove(2),
            lambda: workspace.store.clean(keep_versions=1),
            lambda: workspace.datasets.remove("db"),
        ):
            with pytest.raises(graphingest.BusyError):
                work()

    sqlite.run("UPDATE t SET name = 'Bob' WHERE id = 2")
    dataset.publish(defer_store=True)
    workspace.set(writer_wait=0)
    when_storing(delete).store.sync()
    assert dataset.info().run == 3
    assert_store_matches_export(dataset)


def cancel():
    raise CancelledError("The work was cancelled. Nothing was changed.")


@pytest.mark.parametrize(("fault", "reason"), [(fill_disk, "The disk is full."), (cancel, "was cancelled.")])
def test_a_run_stands_if_the_index_fails_after_it(workspace, dataset, sqlite, fault, reason):
    before = generations(workspace)
    sqlite.run("INSERT INTO t VALUES (3, 'Cy')")
    run = when_storing(fault).datasets["db"].publish()
    (error,) = run.later_errors
    assert error in run.notes and reason in error and "store sync" in error and "changed" not in error
    recorded = dataset.runs[2]
    assert (recorded.status, recorded.added) == ("succeeded", 4)
    assert recorded.notes == ("Run 2 is published, but the graph store is behind.",)
    assert generations(workspace) == before and scalar(dataset, COUNT) == 3
    assert scalar(dataset, COUNT, engine="oxigraph") == 3


def test_a_mask_purges_the_index_even_if_loading_it_again_fails(workspace, dataset):
    dataset.jobs.set("t", mask=["name"])
    assert when_storing(fill_disk).datasets["db"].publish().later_errors
    assert not generations(workspace) and dataset.verify()
    assert not dataset.query('ASK { GRAPH ?g { ?s ?p "Quintessa" } }', engine="oxigraph")
    assert scalar(dataset, COUNT, engine="oxigraph") == 2 and titles(workspace) == ["db"]


def test_a_removed_edition_is_not_answered_from_an_index_that_still_has_it(workspace, dataset, sqlite):
    dataset.editions.save("old")
    sqlite.run("UPDATE t SET name = 'Bob' WHERE id = 2")
    dataset.publish()
    dataset.runs.remove(1)
    with pytest.raises(graphingest.GraphingestError, match="Edition old is removed, but"):
        when_storing(fill_disk).datasets["db"].editions.remove("old")
    assert workspace.store.check()
    for engine in ("columnar", "oxigraph"):
        assert not [row["g"] for row in workspace.query(GRAPHS, engine=engine) if "/old" in row["g"]]
    workspace.store.clean()
    assert not list(workspace.path.glob("data/run-000001/**/*.parquet"))


def test_a_reader_gets_no_hidden_value_from_an_edition_that_only_the_index_has(workspace, dataset):
    dataset.editions.save("old")
    dataset.jobs.set("t", mask=["name"])
    dataset.publish()
    ask = 'ASK { GRAPH ?g { ?s ?p "Quintessa" } }'
    assert workspace.query(ask, engine="oxigraph")
    with pytest.raises(graphingest.GraphingestError, match="behind"):
        graphingest.open(progress=Before("Comparing editions", cancel)).datasets["db"].editions.remove("old")
    with ServedWorkspace(workspace.path, QueryLimits()) as served:
        assert not served.seen_by(READER).query(ask, engine="oxigraph")


def test_a_server_waits_for_a_publish_that_is_loading_and_starts_no_operation(workspace, dataset, sqlite):
    def ask():
        answers.append(pool.submit(scalar, served, COUNT, engine="oxigraph"))
        time.sleep(0.5)
        assert not answers[0].done()

    answers = []
    with ServedWorkspace(workspace.path, QueryLimits()) as served, ThreadPoolExecutor(1) as pool:
        assert scalar(served, COUNT, engine="oxigraph") == 2
        sqlite.run("INSERT INTO t VALUES (3, 'Cy')")
        when_storing(ask).datasets["db"].publish()
        assert answers[0].result() == 3 and not served.operations.list()


def test_lost_records_are_noticed_without_a_generation(workspace, sqlite):
    sqlite.run(TABLE)
    workspace.ingest(sqlite.url, defer_store=True)
    assert not generations(workspace)
    (workspace.path / "records.sqlite").unlink()
    (workspace.path / "records.sqlite").touch()
    with pytest.raises(graphingest.WorkspaceError, match="missing or empty"):
        graphingest.open().ingest(sqlite.url)


def publish_with_a_stuck_index(workspace):
    def catch_up(*_):
        workspace._context.progress.note("Stuck.")
        time.sleep(60)

    Index.catch_up = catch_up
    workspace.datasets["db"].publish()


def test_an_operation_that_is_killed_after_its_commit_says_what_stands(workspace, dataset, sqlite):
    sqlite.run("INSERT INTO t VALUES (3, 'Cy')")
    operations = Operations(workspace)
    id = operations.start("Publish", publish_with_a_stuck_index).id
    while not (operation := operations.wait(id, 0.05)).notes:
        assert operation.status == "running"
    assert operations.cancel(id).error.cause.startswith("Run 2 is published.")
    assert scalar(dataset, COUNT) == 3
