import shutil

import pytest

import graphingest
from tests.support.servers import sqlite_database

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name text, n int); INSERT INTO t VALUES (1, 'a name of some length', 0), (2, 'b', 0)"


@pytest.fixture(scope="session")
def two_runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("two-runs")
    (source := sqlite_database(root / "db.sqlite")).run(TABLE)
    with graphingest.open(root / "workspace") as workspace:
        dataset = workspace.ingest(source.url, name="db").dataset
        dataset.editions.save("first")
        dataset.jobs.set("t", mask="n")
        dataset.publish()
        mart = workspace.graphmarts.create("mart", ["db"], activate=False)
        mart.layers.add_step("db", "sparql", sparql="CONSTRUCT { ?t :label ?n } { ?t db:T.name ?n }")
        mart.activate()
    return root / "workspace"


@pytest.fixture
def used(two_runs, workspace):
    """A workspace with two runs, a saved edition, a mask key and a graphmart."""
    shutil.copytree(two_runs, workspace.path)
    return workspace


def flip_a_byte(path, position=None):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if position is None else position] ^= 0x10
    path.unlink()  # It may be a hard link.
    path.write_bytes(content)
