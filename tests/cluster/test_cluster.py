"""The same units on a real Dask scheduler and workers."""

import json
import os
import threading
import time
from contextlib import closing
from urllib.parse import quote
from urllib.request import ProxyHandler, build_opener

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyoxigraph import RdfFormat

import graphingest
from graphingest import CancelledError, ClusterError, UsageError
from graphingest.cluster import coordinator
from graphingest.load.run_reader import RunReader
from graphingest.sources.files.parser import Parser
from graphingest.storage.confinement import Confinement, NotAllowedError, confined
from graphingest.storage.engine import Engine
from tests.cluster.conftest import TABLES, Watching, report
from tests.support.clouds import SECRET
from tests.support.graphs import converted, exported, files_under, quads
from tests.support.servers import PASSWORD, free_port, sqlite_database

MASK_KEY = "a mask key that nobody may see"
WAITING = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'"


@pytest.fixture
def rowless(monkeypatch):
    """Calls a function, while this process can neither run SQL on rows nor read those of a source."""

    def run(function, *args, **options):
        with monkeypatch.context() as patch:
            for name in ("rows", "batches", "evaluate"):
                patch.delattr(Engine, name)
            patch.delattr("graphingest.sources.databases.base.Database._fetch")
            patch.delattr("graphingest.sources.databases.postgresql.PostgreSql._fetch")
            patch.delattr(Parser, "_summarize")
            patch.delattr(Parser, "batches")
            return function(*args, **options)

    return run


def shown_by(cluster):
    """The logs, the tasks' histories and the events."""
    story = cluster.client.run_on_scheduler(lambda dask_scheduler: repr(list(dask_scheduler.transition_log)))
    return f"{cluster.logs()} {story} {cluster.client.get_events()}"


def test_postgresql_to_a_bucket_equals_the_local_result(
    cluster, postgresql, s3, tmp_path, unit_rows, rowless, monkeypatch
):
    postgresql.run(TABLES)
    monkeypatch.setenv("MASK", MASK_KEY)
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    url, progress = postgresql.url.replace(PASSWORD, "${DB_PASSWORD}"), Watching()
    local, remote = graphingest.open(tmp_path / "a"), graphingest.open(tmp_path / "b", progress=progress)
    remote.data_store.set(s3.url("graph"))
    expected = local.ingest(url, name="db", defer_store=True)
    unit_rows(50)
    found = rowless(remote.ingest, url, name="db", defer_store=True, cluster=cluster.address)
    assert report(found.run) == report(expected.run) and not list(remote.path.rglob("*.parquet"))
    assert sum(progress.counts["Reading 2 tables"]) == 190
    assert sum(progress.counts["Writing 2 tables"]) == found.run.added
    assert len([name for name in s3.tiers() if "parquet/p-part" in name]) > 1
    for dataset in (expected.dataset, found.dataset):
        dataset.set(mask_key_variable="MASK", defer_store=True, max_lost_rows=20)
        dataset.erase("p", key=50)
        dataset.jobs.set("p", mask="name", on_misfit="reject", cursor="v")
    for load in ("full", "incremental"):
        postgresql.run("UPDATE p SET name = 'new', v = v + 200 WHERE id = 5; INSERT INTO k VALUES (1, NULL)")
        run = rowless(found.dataset.publish, load=load, cluster=cluster.address)
        assert report(run) == report(expected.dataset.publish(load=load))
    assert quads(exported(found.dataset)) == quads(exported(expected.dataset))
    assert remote.store.check() and not [name for name in s3.tiers() if "scratch" in name]
    shown = shown_by(cluster)
    assert "read_share" in shown and not any(each in shown for each in (PASSWORD, SECRET, MASK_KEY))


def test_files_on_disk_and_in_a_bucket_are_ingested_and_converted(
    cluster, s3, workspace, tmp_path, unit_rows, rowless
):
    (folder := tmp_path / "shop").mkdir()
    table = pa.table({"id": range(60), "customer_id": [1, 2] * 30})
    pq.write_table(table, folder / "orders.parquet", row_group_size=10)
    (folder / "customer.csv").write_text(
        "id,name\n1,a\n2,b\n3,too,many\n" + "".join(f"{n},c\n" for n in range(4, 30))
    )
    # Records without a key are named by digests, which a worker cannot find from its own share.
    visits = [{"day": n % 7, "stops": [{"at": n % 5}]} for n in range(60)]
    pq.write_table(pa.Table.from_pylist(visits), folder / "visits.parquet", row_group_size=10)
    (folder / "trips.json").write_text(json.dumps(visits))
    for file in folder.iterdir():
        s3.write(f"shop/{file.name}", file.read_bytes())
    options = {"options": {"max-rejected": 1}}
    expected = quads(converted(folder, **options))
    unit_rows(30)
    done = rowless(workspace.ingest, s3.url("shop"), defer_store=True, cluster=cluster.address, **options)
    assert quads(exported(done.dataset)) == expected and done.run.jobs[0].rejected == 1
    (output := tmp_path / "out").mkdir()
    rowless(workspace.convert, folder, output / "shop.nt", cluster=cluster.address, **options)
    assert quads((output / "shop.nt").read_bytes()) == expected and files_under(output) == ["shop.nt"]
    turtle = converted(
        folder / "orders.parquet", format="turtle", cluster=cluster.address, scratch=s3.url("tmp")
    )
    assert quads(turtle, RdfFormat.TURTLE) == quads(converted(folder / "orders.parquet"))
    assert len(s3.tiers()) == 4


def test_a_task_reads_a_source_without_shared_snapshots_on_one_worker(
    cluster, ingest, sqlite, workspace, rowless
):
    dataset = ingest(
        sqlite, "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)", publish=False
    )
    dataset.set(defer_store=True)
    sqlite.run("INSERT INTO a VALUES (1); INSERT INTO b VALUES (NULL)")
    task = workspace.sources["db"].tasks.add("nightly", "transfer", cluster=cluster.address)
    with pytest.raises(graphingest.TaskFailedError, match="is NULL in 1 of its rows"):
        rowless(task.run)
    assert [job.status for job in dataset.runs.last().jobs] == ["succeeded", "failed"]


@pytest.fixture
def stalled(ingest, postgresql, unit_rows):
    """A dataset one of whose ranges waits until the connection that comes with it is closed."""
    dataset = ingest(postgresql, TABLES, tables="p", publish=False)
    dataset.set(defer_store=True)
    dataset.jobs.set("p", filter="v <> 95 OR pg_advisory_xact_lock_shared(1)::text = ''")
    unit_rows(30)
    with closing(postgresql.connect()) as holder:
        holder.execute("SELECT pg_advisory_lock(1)")
        yield dataset, holder


def when_stalled(postgresql, action):
    """The dataset, with something done once, when a range is waiting."""
    pending = threading.Semaphore()
    progress = Watching(lambda _: postgresql.rows(WAITING) and pending.acquire(blocking=False) and action())
    return graphingest.open(progress=progress).datasets["db"]


@pytest.mark.parametrize("on_cluster", [False, True])
def test_cancelling_ends_a_range_that_waits_for_the_source(
    on_cluster, cluster, stalled, postgresql, workspace
):
    def cancel():
        while not postgresql.rows(WAITING):
            assert not ended.wait(0.05)
        workspace.runs.cancel(1)

    ended = threading.Event()
    (canceller := threading.Thread(target=cancel)).start()
    try:
        with pytest.raises(CancelledError):
            stalled[0].publish(cluster=cluster.address if on_cluster else None)
    finally:
        ended.set()
        canceller.join()
    assert not postgresql.rows(WAITING) and not list(workspace.path.rglob("*.parquet"))


def test_a_unit_that_runs_twice_does_no_harm(cluster, ingest, postgresql, unit_rows, workspace, monkeypatch):
    def twice(self, units, *arguments):
        first = once(self, units, *arguments)
        once(self, units)
        return first

    once = coordinator.Cluster.map
    monkeypatch.setattr(coordinator.Cluster, "map", twice)
    unit_rows(50)
    dataset = ingest(postgresql, TABLES, tables="p", defer_store=True, cluster=cluster.address)
    assert quads(exported(dataset)) == quads(converted("db")) and workspace.store.check()


def test_obstacles_are_reported_before_any_work(
    cluster, ingest, postgresql, workspace, tmp_path, monkeypatch
):
    def refused(message, source=postgresql.url, address=cluster.address):
        with pytest.raises(ClusterError, match=message) as caught:
            workspace.ingest(source, cluster=address)
        assert PASSWORD not in str(caught.value) + shown_by(cluster)
        assert not workspace.path.exists() or not (
            workspace.sources.list() or files_under(workspace.path / "data")
        )

    def on_one_worker(code):
        cluster.client.run(exec, code, {}, workers=[min(cluster.client.nthreads())])

    monkeypatch.setattr(coordinator, "CONNECT_SECONDS", 0.5)
    refused("Cannot reach a Dask scheduler", address=f"tcp://127.0.0.1:{free_port()}")
    monkeypatch.setattr(coordinator, "CONNECT_SECONDS", 10)
    on_one_worker(
        "import graphingest; graphingest.real, graphingest.__version__ = graphingest.__version__, '0.0.1'"
    )
    refused("Worker tcp://127.0.0.1:.* has graphingest 0.0.1")
    on_one_worker("import graphingest; graphingest.__version__ = graphingest.real")
    on_one_worker("import psycopg, sys; sys.real, sys.modules['psycopg'] = psycopg, None")
    refused("cannot use the source .* No driver is installed")
    on_one_worker("import sys; sys.modules['psycopg'] = sys.real")
    on_one_worker("import os; os.environ['PGOPTIONS'] = '-c search_path=pg_catalog'")
    refused(r"connects as tester with the search path \(pg_catalog\)")
    on_one_worker("import os; del os.environ['PGOPTIONS']")
    # Each process has its own folder under this path, as each machine has under one that is not shared.
    (tmp_path / "t.csv").write_text("id\n1\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HERE", "/proc/self/cwd")
    refused("does not see the same", source="${HERE}/t.csv")
    for folder, table in ((tmp_path, "new"), (cluster.folder, "old")):
        sqlite_database(folder / "t.sqlite").run(f"CREATE TABLE {table} (id int)")
    refused("has another file under that path", source="${HERE}/t.sqlite")
    with pytest.raises(UsageError, match="not the address"):
        workspace.ingest(postgresql.url, cluster="http://127.0.0.1/status")
    with confined(Confinement(workspace.path)), pytest.raises(NotAllowedError, match="through the web"):
        workspace.ingest(postgresql.url, cluster=cluster.address)


def test_a_bucket_that_workers_cannot_sign_in_to_is_reported(cluster, s3, shop_file, workspace, monkeypatch):
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    workspace.data_store.set(s3.url("graph", secret=None))
    with pytest.raises(ClusterError, match="cannot use the data store s3://"):
        workspace.ingest(shop_file.url, cluster=cluster.address)
    assert not workspace.sources.list() and not s3.tiers()


def test_a_killed_worker_costs_only_its_unit(cluster, stalled, postgresql, workspace):
    def kill():
        (busy,) = cluster.client.run(
            lambda dask_worker: dask_worker.state.executing_count and os.getpid(), workers=[stuck()]
        ).values()
        cluster.kill(next(each for each in cluster.workers if each.pid == busy))
        stalled[1].close()

    def stuck():
        while (
            len(running := {worker: keys for worker, keys in cluster.client.processing().items() if keys}) > 1
        ):
            pass
        ((worker, keys),) = running.items()
        time.sleep(0.5)  # The results of its earlier units are on their way to the client.
        page = f"{cluster.dashboard}/info/task/{quote(keys[0])}.html"
        text = build_opener(ProxyHandler({})).open(page).read().decode()
        assert keys[0] in text and PASSWORD not in text
        return worker

    dataset = when_stalled(postgresql, kill)
    cluster.client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.transition_log.clear())
    assert dataset.publish(cluster=cluster.address).jobs[0].read == 100 and len(cluster.workers) == 1
    story = cluster.client.run_on_scheduler(
        lambda dask_scheduler: [tuple(e[:3]) for e in dask_scheduler.transition_log]
    )
    done = [key for key, _, state in story if state == "memory" and key.startswith("read_share")]
    assert len(done) == len(set(done)) == 4
    assert quads(exported(dataset)) == quads(converted("db")) and workspace.store.check()


def test_workers_that_cannot_load_their_units_log_no_password_and_are_missed(
    cluster, ingest, postgresql, workspace, monkeypatch
):
    def read_without_graphingest(self, *arguments):
        """As on workers that join after the checks. Dask shuts them down."""
        cluster.client.run(exec, "import sys; sys.modules['graphingest.cluster.worker'] = None", {})
        read(self, *arguments)

    dataset, read = ingest(postgresql, "CREATE TABLE t (id int)", publish=False), RunReader.read
    monkeypatch.setattr(RunReader, "read", read_without_graphingest)
    monkeypatch.setattr(coordinator, "WORKERLESS_SECONDS", 0)
    monkeypatch.setattr(coordinator, "_CENSUS_SECONDS", 0.2)
    with pytest.raises(ClusterError, match="has no worker"):
        dataset.publish(cluster=cluster.address)
    assert "Failed to deserialize" in cluster.logs() and PASSWORD not in shown_by(cluster)
    assert dataset.runs.last().status == "failed" and not files_under(workspace.path / "data")


def test_a_killed_scheduler_fails_the_run(cluster, ingest, postgresql, workspace, monkeypatch):
    """The workers are gone by now, so a unit waits at the scheduler."""

    def kill(self):
        cluster.scheduler.kill()
        check(self)

    dataset, check = ingest(postgresql, "CREATE TABLE t (id int)", publish=False), coordinator.Cluster._check
    for name in ("require_workers", "share", "require"):
        monkeypatch.setattr(coordinator.Cluster, name, lambda *_: None)
    monkeypatch.setattr(coordinator.Cluster, "_check", kill)
    monkeypatch.setattr(coordinator, "CONNECT_SECONDS", 1)
    with pytest.raises(ClusterError, match="connection to the cluster .* was lost"):
        dataset.publish(cluster=cluster.address)
    assert dataset.runs.last().status == "failed" and not files_under(workspace.path / "data")
