"""A backup is one state of a workspace in use, and only a whole one is restored."""

import io
import json
import shutil
import stat
from contextlib import contextmanager
from functools import partial
from itertools import product

import pytest

import graphingest
from graphingest import ConflictError, NotFoundError, UsageError, WorkspaceError
from graphingest.records.access import AccessFile
from graphingest.records.folder import WorkspaceFolder
from graphingest.storage.confinement import Allowed, Confinement
from tests.backups.conftest import TABLE, flip_a_byte
from tests.support.graphs import assert_store_matches_export, exported, files_under, quads, values
from tests.support.killing import killed_at_each_step
from tests.support.strides import stride

PASSWORD = "postgresql://reader:a-password-to-keep@localhost/db"


def test_a_restored_workspace_works_without_the_original(used, tmp_path, cli):
    (cool := tmp_path / "cool").mkdir()
    used.data_store.set(cool_folder=cool)
    used.datasets["db"].editions.remove("first")
    used.store.clean(keep_hot=1, compact=False)
    used.tasks.add("nightly", "transfer", source="db", every="1d")
    WorkspaceFolder(used.path).secrets.put("other", PASSWORD)
    with AccessFile(used.path).editing():
        pass
    Confinement(used.path).save(allowed := Allowed((str(tmp_path),), ("DB_URL",)))
    used.sources.upload("crm", ("t.csv", io.BytesIO(b"id\n1\n")))
    before, cooled = quads(exported(used.datasets["db"])), files_under(cool)
    assert cooled and "secrets.json" in cli("backup", "saved", "--passwords").stderr
    shutil.rmtree(used.path)

    assert "nightly" in cli("restore", "saved", "--workspace", "restored").stderr
    for folder, name in product(("saved/contents", "restored"), ("secrets.json", "accounts.json")):
        assert stat.S_IMODE((tmp_path / folder / name).stat().st_mode) == 0o600
    with graphingest.open(tmp_path / "restored") as restored:
        dataset = restored.datasets["db"]
        assert restored.store.check() and WorkspaceFolder(restored.path).secrets.get("other") == PASSWORD
        assert_store_matches_export(dataset)
        assert Confinement(restored.path).allowed() == allowed
        assert [each.name for each in restored.sources["crm"].uploads()] == ["t.csv"]
        assert restored.graphmarts["mart"].query("ASK { ?t :label 'b' }")
        assert (dataset.publish().added, quads(exported(dataset))) == (
            0,
            before,
        )  # So the mask key is the same.
        restored.backup(tmp_path / "public")
        assert list(json.loads((tmp_path / "public/contents/secrets.json").read_text())) == [":mask"]
        restored.runs.remove(1)
    assert files_under(cool) == cooled


def test_publishes_and_clean_ups_go_on_while_it_copies(ingest, sqlite, workspace, tmp_path):
    dataset = ingest(sqlite, TABLE)

    class Meanwhile(graphingest.Progress):
        @contextmanager
        def task(self, description, unit="", total=None):
            sqlite.run("UPDATE t SET n = 1")
            dataset.publish()
            workspace.runs.remove(1)
            yield lambda _: None

    graphingest.open(progress=Meanwhile()).backup(tmp_path / "saved")
    with graphingest.open(tmp_path / "restored") as restored:
        restored.restore(tmp_path / "saved")
        assert [run.number for run in workspace.runs] == [2] and restored.store.check()
        assert set(values(restored.datasets["db"], "T.n").values()) == {("0", "integer")}


def test_a_damaged_backup_is_refused_and_leaves_nothing(used, tmp_path):
    saved, restored = tmp_path / "saved", graphingest.open(tmp_path / "restored")
    used.backup(saved)
    for name in files_under(saved):
        content = (saved / name).read_bytes()
        for harm in (flip_a_byte, lambda path: path.unlink()):
            harm(saved / name)
            for dry_run in (True, False):
                with pytest.raises((WorkspaceError, NotFoundError), match="damaged|not a backup"):
                    restored.restore(saved, dry_run=dry_run)
            (saved / name).write_bytes(content)
    manifest = json.loads((saved / "backup.json").read_text())
    for files in (
        manifest["files"][:-1],
        [*manifest["files"], manifest["files"][0] | {"key": "../backup.json"}],
    ):
        (saved / "backup.json").write_text(json.dumps(manifest | {"files": files}))
        with pytest.raises(WorkspaceError, match="backup.json is missing or damaged"):
            restored.restore(saved)
    assert files_under(tmp_path / "restored") == []


def test_nothing_is_overwritten_and_no_damage_is_copied(used, tmp_path):
    used.backup(saved := tmp_path / "saved")
    before = files_under(tmp_path)
    for act, error in [
        (partial(used.restore, saved), ConflictError),
        (partial(graphingest.open(tmp_path).restore, saved), ConflictError),
        (partial(used.backup, saved), ConflictError),
        (partial(used.backup, used.path / "data" / "saved"), UsageError),
    ]:
        with pytest.raises(error):
            act()
    flip_a_byte(next(used.path.rglob("t-0.parquet")))
    with pytest.raises(WorkspaceError, match="t-0.parquet is missing or damaged"):
        used.backup(tmp_path / "second")
    assert files_under(tmp_path) == before


def back_up(target, workspace):
    workspace.backup(target)


def restore(saved, workspace):
    workspace.restore(saved)


def test_a_backup_that_is_killed_is_refused_and_can_be_made_again(
    ingest, sqlite, workspace, tmp_path, request
):
    ingest(sqlite, TABLE)
    saved, work = tmp_path / "saved", tmp_path / "work"
    options = {
        "preload": ["graphingest.upkeep.backups.backup"],
        "prepare": partial(shutil.rmtree, saved, True),
    }
    for _ in killed_at_each_step(
        workspace.path, work, partial(back_up, saved), stride=stride(request, 9), **options
    ):
        with pytest.raises(WorkspaceError, match="cut short"):
            workspace.restore(saved, dry_run=True)
        graphingest.open(work).backup(saved)
        workspace.restore(saved, dry_run=True)


def test_a_restore_that_is_killed_leaves_a_whole_workspace_or_none(
    ingest, sqlite, workspace, tmp_path, request
):
    before = quads(exported(ingest(sqlite, TABLE)))
    workspace.backup(saved := tmp_path / "saved")
    (empty := tmp_path / "empty").mkdir()
    preload = ["graphingest.upkeep.backups.restore"]
    for _ in killed_at_each_step(
        empty, work := tmp_path / "work", partial(restore, saved), stride=stride(request, 13), preload=preload
    ):
        with graphingest.open(work) as restored:
            if not (work / "records.sqlite").exists():
                restored.restore(saved)
            assert restored.store.check() and quads(exported(restored.datasets["db"])) == before
