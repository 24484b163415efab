"""Kills, a full disk, and other processes at work."""

import random
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial

import pytest

import graphingest
from graphingest import BusyError
from tests.support.graphs import assert_store_matches_export, files_under

ROWS = """
    CREATE TABLE a (id INTEGER PRIMARY KEY, version INTEGER, filler TEXT);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1500)
    INSERT INTO a SELECT i, 0, hex(randomblob(16)) FROM n;
    CREATE TABLE b (id INTEGER PRIMARY KEY, version INTEGER); INSERT INTO b SELECT id, version FROM a WHERE id <= 500
"""
NEXT_VERSION = "UPDATE a SET version = version + 1 WHERE id <= 500; UPDATE b SET version = version + 1"
VERSIONS = "SELECT ?v (COUNT(*) AS ?n) { ?s :A.version|:B.version ?v ; :A.id|:B.id ?id FILTER (?id <= 500) } GROUP BY ?v"
# Publishes, and kills itself at the Nth call that reaches the disk, the store or the records.
DYING = """
import os, sys, graphingest, graphingest.pipeline.publishing
left = int(sys.argv[1])
steps = {"fsync", "backup", "update", "load", "bulk_load", "flush", "commit", "unlink", "rmdir", "executemany"}
def watch(frame, event, function):
    global left
    if event in ("c_call", "c_return") and function.__name__ in steps and type(function.__self__) not in (dict, set):
        left -= 1
        if left < 0:
            os.kill(os.getpid(), 9)
dataset = graphingest.open().datasets["db"]
sys.setprofile(watch)
dataset.publish()
sys.setprofile(None)
print(int(sys.argv[1]) - left)
"""


def whole_version(dataset):
    """The version that all changing rows of both tables have."""
    (row,) = dataset.query(VERSIONS)
    assert row["n"] == 1000
    return row["v"]


def assert_tidy(workspace):
    assert len(list((workspace.path / "store").iterdir())) == 1 and not files_under(
        workspace.path / "scratch"
    )
    committed = {run.folder for run in workspace.runs if run.added is not None}
    assert {path.name for path in (workspace.path / "data").iterdir()} == committed


def test_a_kill_at_any_step_leaves_a_whole_edition(ingest, sqlite, workspace):
    dataset = ingest(sqlite, ROWS)

    def publish(steps):
        sqlite.run(NEXT_VERSION)
        return subprocess.run([sys.executable, "-c", DYING, str(steps)], capture_output=True, text=True)

    steps = int(publish(10**6).stdout)
    outcomes = set()
    for step in random.Random(1).sample(range(steps), 24):
        before = whole_version(dataset)
        assert publish(step).returncode in (0, -9)
        after, newest = whole_version(dataset), sqlite.rows("SELECT version FROM b")[0][0]
        assert after in (before, newest)
        outcomes.add(after == newest)
    assert outcomes == {True, False}
    assert "running" not in {run.status for run in workspace.runs}
    dataset.publish()
    assert whole_version(dataset) == newest and "interrupted" in {run.status for run in workspace.runs}
    assert_store_matches_export(dataset)
    assert_tidy(workspace)


def test_queries_during_publishes_never_see_a_mix(ingest, sqlite, cli):
    dataset = ingest(sqlite, ROWS)

    def publish_often():
        for _ in range(4):
            sqlite.run(NEXT_VERSION)
            cli("publish", "db")

    writer = threading.Thread(target=publish_often)
    writer.start()
    seen = []
    while writer.is_alive():
        seen.append(whole_version(dataset))
    assert seen == sorted(seen) and len(set(seen)) >= 4 and whole_version(dataset) == 4


def test_a_second_writer_waits_or_is_told(shop, workspace):
    inside, release = threading.Event(), threading.Event()

    class Stalling(graphingest.Progress):
        @contextmanager
        def task(self, description, unit="", total=None):
            inside.set()
            release.wait(60)
            yield lambda units: None

    def first_writer():
        inside.clear()
        release.clear()
        thread = threading.Thread(target=graphingest.open(progress=Stalling()).datasets["shop"].publish)
        thread.start()
        inside.wait(60)
        return thread

    thread = first_writer()
    assert shop.runs.list()[-1].status == "running"
    threading.Timer(0.3, release.set).start()
    assert shop.publish().number == 3
    thread.join()
    workspace.set(writer_wait=0.1)
    thread = first_writer()
    with pytest.raises(BusyError, match="Another process is still writing"):
        shop.publish()
    release.set()
    thread.join()


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_changes_no_edition(sqlite, small_disk, cli):
    sqlite.run(ROWS)
    with graphingest.open(small_disk / "workspace") as workspace:
        dataset = workspace.ingest(sqlite.url, name="db").dataset
        sqlite.run(NEXT_VERSION)
        filler = small_disk / "filler"
        for free_kilobytes in (0, 20, 60, 150, 250, 400):
            filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - free_kilobytes * 1024))
            assert (
                "The disk is full. No edition"
                in cli("publish", "db", "--workspace", workspace.path, code=1).stderr
            )
            assert whole_version(dataset) == 0
            filler.unlink()
        dataset.publish()
        assert whole_version(dataset) == 1
        assert_tidy(workspace)


def test_a_full_disk_leaves_no_partial_output(sqlite, small_disk, cli):
    sqlite.run(ROWS)
    (small_disk / "out.nt").write_text("earlier")
    (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - 100_000))
    assert "The disk is full" in cli("convert", sqlite.url, "-o", small_disk / "out.nt", code=1).stderr
    assert (
        files_under(small_disk) == ["filler", "out.nt"] and (small_disk / "out.nt").read_text() == "earlier"
    )


@pytest.mark.parametrize(
    ("kind", "slow"),
    [
        ("postgresql", "SELECT n FROM t WHERE pg_sleep(n)::text = ''"),
        (
            "sqlite",
            "SELECT n FROM t WHERE (WITH RECURSIVE r(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM r WHERE i < n * 1e9) SELECT max(i) FROM r) >= 0",
        ),
    ],
)
def test_ctrl_c_during_a_slow_read_commits_nothing(ingest, request, kind, slow):
    database = request.getfixturevalue(kind)
    dataset = ingest(
        database, f"CREATE TABLE t (n int); INSERT INTO t VALUES (0); CREATE VIEW slow AS {slow}", tables="*"
    )
    database.run("UPDATE t SET n = 30")
    command = [sys.executable, "-m", "graphingest", "publish", "db", "--on-failure", "exclude"]
    # A shell starts background jobs with Ctrl-C ignored, and their children inherit that.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        try:
            next(line for line in process.stderr if line.startswith("Reading slow"))
            process.send_signal(signal.SIGINT)
            assert (process.wait(20), process.stderr.read()) == (130, "Interrupted.\n")
        finally:
            process.kill()
    assert (dataset.info().run, dataset.runs.list()[-1].status) == (1, "interrupted")
