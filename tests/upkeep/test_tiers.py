"""Older versions in cool storage: a second folder, S3's infrequent-access class, or Azure's Cool tier."""

import shutil

import pytest

from graphingest import UsageError
from tests.support.graphs import files_under, scalar
from tests.upkeep.history import all_editions, clean, done, load

OLD_FILES = [
    "run-000001/ntriples/t.nt.gz",
    "run-000001/parquet/t-0.parquet",
    "run-000002/parquet/t-increment.parquet",
]
N = "SELECT ?n { ?s :T.id 100 ; :T.n ?n }"


def test_a_second_folder(workspace, db, sqlite, tmp_path):
    with pytest.raises(UsageError, match="no cool storage"):
        clean(workspace, keep_hot=1)
    (cool := tmp_path / "cool").mkdir()
    workspace.data_store.set(cool_folder=cool)
    load(db, sqlite, "i")
    db.editions.save("old")
    load(db, sqlite, "f")
    before = all_editions(workspace)
    assert scalar(workspace, N, dataset="db@old", engine="columnar") == 101
    plan, report = clean(workspace, keep_hot=1, dry_run=True), clean(workspace, keep_hot=1)
    assert done(report, "cool") == [("t", "version of run 1")] and not report.freed
    assert [name[name.index("run-") :] for name in files_under(cool) if "run-" in name] == OLD_FILES
    assert set(OLD_FILES).isdisjoint(files_under(workspace.path / "data"))
    assert plan.cooled == report.cooled == workspace.store.usage().parts["cool data"] > 0
    assert all_editions(workspace) == before
    assert scalar(workspace, N, dataset="db@old", engine="columnar") == 101
    assert scalar(workspace, N, dataset="db@run:1", engine="oxigraph") == 100

    db.editions.rollback(2)
    assert done(clean(workspace, keep_hot=1), "warm") == [("t", "version of run 1")]
    assert [name[name.index("run-") :] for name in files_under(cool) if "run-" in name] == OLD_FILES[:1]
    load(db, sqlite, "f")
    db.editions.remove("old")
    clean(workspace, keep_versions=1)
    assert not [name for name in files_under(cool) if "run-" in name]


def test_a_bucket(workspace, db, sqlite, bucket):
    def stored(tier=None):
        return sorted(
            name[name.index("run-") :]
            for name, own in bucket.tiers().items()
            if "run-" in name and tier in (None, own)
        )

    load(db, sqlite, "ifii")
    before = all_editions(workspace)
    workspace.data_store.set(bucket.url("store"))
    report = clean(workspace, keep_hot=1, roll_up=True)
    assert stored(bucket.cool) == OLD_FILES and report.cooled == workspace.store.usage().parts["cool data"]
    assert [name for name in stored() if "increment" in name] == OLD_FILES[2:]
    shutil.rmtree(workspace.path / "data-cache")
    assert all_editions(workspace) == before
    assert scalar(workspace, N, dataset="db@run:2", engine="columnar") == 101
    assert not clean(workspace, keep_hot=1, roll_up=True).actions
    assert clean(workspace, keep_versions=1).freed > report.cooled and not stored(bucket.cool)
