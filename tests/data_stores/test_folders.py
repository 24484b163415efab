"""A data store in a folder elsewhere, the cool folder, and moves between them."""

import itertools
import os
import shutil

import pytest

import graphingest
from graphingest import StorageError, UsageError, WorkspaceError
from graphingest.storage import files
from tests.data_stores.conftest import names, row_files, store_of, triples
from tests.support.graphs import files_under


def test_a_folder_elsewhere_is_read_in_place(workspace, small, sqlite, tmp_path):
    assert names(small) == ["a", "b"]
    share = tmp_path / "share [1]"
    workspace.data_store.set(share)
    assert names(small) == ["a", "b"]
    sqlite.run("DELETE FROM t WHERE id = 1")
    small.publish()
    assert names(small) == ["b"] and small.verify().agrees
    assert not list(workspace.path.rglob("*.parquet")) and len(list(share.rglob("*.parquet"))) == 2


def test_a_share_that_is_not_mounted_is_not_written_to(workspace, small, sqlite, tmp_path):
    before = workspace.data_store.set(tmp_path / "share")
    (tmp_path / "share").rename(tmp_path / "mounted elsewhere")
    sqlite.run("DELETE FROM t WHERE id = 1")
    with pytest.raises(StorageError, match="Mount it"):
        triples(small)
    with pytest.raises(graphingest.GraphingestError, match="is missing"):
        small.publish()
    assert not (tmp_path / "share").exists()
    after = workspace.data_store.set(tmp_path / "mounted elsewhere")
    assert after.data_files[-12:] == before.data_files[-12:] and names(small) == ["a", "b"]


def test_a_file_goes_cool_and_back_under_a_prepared_query(workspace, small, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_PATIENCE_SECONDS", 0)
    (file,) = row_files(workspace)
    with pytest.raises(UsageError, match="--cool-folder"):
        store_of(workspace).make_cool([file])
    workspace.data_store.set(cool_folder=tmp_path / "cool")
    data, before = store_of(workspace), triples(small)

    def tiers():
        assert names(small) == ["a", "b"] and triples(small) == before
        return [copy.tier for copy in data.copies() if copy.key == file.key]

    assert tiers() == ["hot"]
    with data.pinned():
        reading = data.path(file)
        assert not data.make_cool([file]) and reading.exists()
    assert data.make_cool([file]) and tiers() == ["cool"]
    with data.pinned():
        assert not data.make_hot([file]) and tiers() == ["cool", "hot"]
    assert data.make_hot([file]) and tiers() == ["hot"]
    data.make_cool([file])
    workspace.datasets.remove("db")
    assert not files_under(tmp_path / "cool")


def test_damage_is_not_carried_to_cool_storage(workspace, small, tmp_path):
    workspace.data_store.set(cool_folder=tmp_path / "cool")
    data, (file,) = store_of(workspace), row_files(workspace)
    data.path(file).write_bytes(bytes(file.size))
    with pytest.raises(WorkspaceError, match="damaged"):
        data.make_cool([file])
    assert not files_under(tmp_path / "cool")


def killed_at(step, work):
    """Runs the work in a fork that dies before its Nth change to the disk. Gives whether it died."""
    if not (child := os.fork()):
        steps = itertools.count()

        def dying(call):
            return lambda *given, **named: os._exit(9) if next(steps) == step else call(*given, **named)

        try:
            os.replace, os.unlink = dying(os.replace), dying(os.unlink)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, 9)
    return code == 9


def test_a_move_that_is_killed_at_any_step_loses_and_leaves_nothing(workspace, small, tmp_path):
    outside, (file,) = tmp_path / "outside", row_files(workspace)
    outside.mkdir()
    count = len(files_under(workspace.path / "data"))

    def move():
        workspace.data_store.set(outside / "hot", cool_folder=outside / "cool")
        store_of(workspace).make_cool([file])
        workspace.data_store.set("local", cool_folder="none")

    for step in itertools.count():
        died = killed_at(step, move)
        store_of(workspace).verify(file)
        workspace.data_store.set("local", cool_folder="none")
        assert len(files_under(workspace.path / "data")) == count and not files_under(outside), step
        if not died:
            break
    assert step > 30 and names(small) == ["a", "b"]


def test_old_files_wait_for_their_readers(workspace, small, tmp_path, monkeypatch):
    monkeypatch.setattr("graphingest.records.relocation._PATIENCE_SECONDS", 0)
    with store_of(workspace).pinned():
        reading = store_of(workspace).path(*row_files(workspace))
        workspace.data_store.set(tmp_path / "share")
        assert reading.exists()
    workspace.set(query_timeout=30)
    assert not reading.exists() and names(small) == ["a", "b"]


def test_a_renamed_or_adopted_workspace_keeps_its_prefix_and_a_copy_does_not(workspace, small, tmp_path):
    own = workspace.data_store.set(cool_folder=tmp_path / "cool").cool_files
    store_of(workspace).make_cool(row_files(workspace))
    copied, moved = (shutil.copytree(workspace.path, tmp_path / name) for name in ("copied", "moved"))
    workspace.close()
    for path, adopt in ((workspace.path.rename(tmp_path / "renamed"), False), (moved, True), (copied, False)):
        with graphingest.open(path) as opened:
            assert (opened.data_store.set(adopt=adopt, cache_mb=1).cool_files == own) == (path != copied)
            assert triples(opened.datasets["db"])
    assert len(files_under(tmp_path / "cool")) == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data_store": "workspace/scratch/x"}, "inside the workspace"),
        ({"data_store": "not/there"}, "no folder"),
        ({"data_store": ""}, "no place"),
        ({"cool_folder": "s3://bucket"}, "cannot be a URL"),
        ({"cache_mb": -1}, "negative"),
    ],
)
def test_bad_settings_are_refused(workspace, tmp_path, monkeypatch, settings, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match=message):
        workspace.data_store.set(**settings)
