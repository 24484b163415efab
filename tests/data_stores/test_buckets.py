"""A data store on S3 and on Azure."""

import itertools
import os
import pickle
import shutil
import sys
from contextlib import ExitStack, suppress

import pytest

import graphingest
from graphingest import StorageError, UsageError, WorkspaceError
from graphingest.records.placement import PlacementFile
from graphingest.storage.clouds import buckets
from tests.data_stores.conftest import names, row_files, store_of, triples
from tests.support.clouds import SECRET, WRONG_SECRET
from tests.support.graphs import files_under, scalar
from tests.support.loads import assert_equals_full_load
from tests.support.servers import free_port


def local_parquet(workspace):
    return list(workspace.path.rglob("*.parquet"))


def test_everything_works_with_no_file_kept_locally(workspace, bucket, ingest, sqlite, tmp_path):
    bucket.write("lake/theirs.txt", b"not ours")
    workspace.data_store.set(bucket.url("lake"), cache_mb=0)
    script = (
        "CREATE TABLE t (id int PRIMARY KEY, name text, v int); INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 2)"
    )
    dataset = ingest(sqlite, script)
    assert not local_parquet(workspace) and any(name.endswith(".parquet") for name in bucket.tiers())
    dataset.jobs.set("t", cursor="v")
    dataset.publish()
    dataset.editions.save("before")
    sqlite.run("UPDATE t SET name = 'c', v = 3 WHERE id = 1")
    assert dataset.publish(load="incremental").jobs[0].updated == 1

    assert names(dataset) == names(dataset) == ["b", "c"]
    assert_equals_full_load(dataset)
    difference = workspace.diff("db@before", "db")
    assert (difference.added, difference.removed) == (3, 3)
    assert dataset.profile().classes and dataset.validate().conforms and dataset.verify().agrees
    workspace.export_edition("db", tmp_path / "db.zip")
    assert workspace.datasets.import_files(tmp_path / "db.zip", name="copy").info().triples == 10
    mart = workspace.graphmarts.create("mart", "db", activate=False)
    mart.layers.add("own")
    mart.layers.add_step("own", "sparql", sparql="INSERT { ?s <urn:again> ?n } WHERE { ?s db:T.name ?n }")
    mart.activate()
    for engine in ("columnar", "oxigraph"):
        assert scalar(mart, "SELECT (COUNT(*) AS ?n) { ?s <urn:again> ?o }", engine=engine) == 2
    assert workspace.store.rebuild() and not local_parquet(workspace)

    workspace.graphmarts.remove("mart")
    workspace.datasets.remove("copy")
    workspace.datasets.remove("db")
    assert bucket.contents() == {"lake/theirs.txt": b"not ours"}


def test_cool_files_change_tier_and_are_still_read(workspace, small, bucket):
    workspace.data_store.set(bucket.url(), cache_mb=0)
    before, data, (file,) = triples(small), store_of(workspace), row_files(workspace)
    assert data.make_cool([file]) and data.make_cool([file])
    assert [name.split("/", 1)[1] for name, tier in bucket.tiers().items() if tier == bucket.cool] == [
        file.key
    ]
    assert [copy.key for copy in data.copies() if copy.tier == "cool"] == [file.key]
    assert triples(small) == before
    assert data.make_hot([file]) and bucket.cool not in bucket.tiers().values()


def test_a_move_between_clouds_and_folders_keeps_files_and_tiers(workspace, small, s3, azure, tmp_path):
    before, keys, (file,) = triples(small), files_under(workspace.path / "data"), row_files(workspace)
    workspace.data_store.set(cool_folder=tmp_path / "cool")
    store_of(workspace).make_cool([file])
    for bucket in (s3, azure):
        workspace.data_store.set(bucket.url("a/b"), cool_folder="none")
        assert sorted(name.split("/", 3)[3] for name in bucket.tiers()) == keys
        assert list(bucket.tiers().values()).count(bucket.cool) == 1
        assert names(small) == ["a", "b"]
    assert not s3.tiers() and not files_under(tmp_path / "cool") and not files_under(workspace.path / "data")
    workspace.data_store.set("local")
    assert not azure.tiers() and files_under(workspace.path / "data") == keys and triples(small) == before
    assert len(local_parquet(workspace)) == 1 and SECRET not in (workspace.path / "secrets.json").read_text()


def test_deleting_reaches_old_versions_unfinished_uploads_and_the_cache(workspace, small, s3):
    s3.keep_versions()
    s3.write("theirs", b"1")
    s3.write("theirs", b"2")
    prefix = workspace.data_store.set(s3.url()).data_files.rpartition("/")[2]
    (file,) = row_files(workspace)
    store_of(workspace).make_cool([file])
    assert s3.versions().count(f"{prefix}/{file.key}") == 1
    s3.write(f"{prefix}/{file.key}", s3.read(f"{prefix}/{file.key}"))
    s3.client.create_multipart_upload(Bucket=s3.name, Key=f"{prefix}/{file.key}.killed")
    assert triples(small) and local_parquet(workspace)
    workspace.datasets.remove("db")
    assert s3.versions() == ["theirs", "theirs"] and not local_parquet(workspace)
    assert not s3.client.list_multipart_uploads(Bucket=s3.name).get("Uploads")


def test_deleting_reaches_snapshots(workspace, small, azure):
    workspace.data_store.set(azure.url())
    for name in azure.tiers():
        azure.client.get_blob_client(name).create_snapshot()
    workspace.datasets.remove("db")
    assert not list(azure.client.list_blobs(include=["snapshots"]))


def test_workspaces_and_copies_that_share_a_bucket_keep_apart(workspace, small, s3, sqlite, tmp_path):
    workspace.data_store.set(s3.url("shared"), cache_mb=0)
    own, before = s3.contents(), triples(small)
    with graphingest.open(shutil.copytree(workspace.path, tmp_path / "copy")) as copy:
        assert triples(copy.datasets["db"]) == before and s3.contents() == own
        sqlite.run("INSERT INTO t VALUES (3, 'c')")
        copy.datasets["db"].publish()
        assert copy.data_store.info().data_files != workspace.data_store.info().data_files
        copy.datasets.remove("db")
    with graphingest.open(tmp_path / "other") as other:
        other.data_store.set(s3.url("shared"))
        other.ingest(sqlite.url, name="db")
        other.data_store.set("local")
    assert s3.contents() == own


def test_the_cache_keeps_the_recent_files_and_spares_what_is_being_read(workspace, s3):
    workspace.data_store.set(s3.url(), cache_mb=1)
    data = pickle.loads(pickle.dumps(store_of(workspace)))
    with data.pinned():
        a, b, c = (data.write_text(f"run-9/{name}.parquet", name * 400_000) for name in "abc")
        paths = [data.path(file) for file in (b, c, a)]
        with data.pinned():
            pass
        assert all(path.exists() for path in paths)
    assert [path.exists() for path in paths] == [False, True, True]
    shutil.rmtree(workspace.path / "data-cache")
    assert data.path(b).read_text() == "b" * 400_000


def test_the_cache_is_trimmed_under_readers_that_always_overlap(workspace, s3):
    workspace.data_store.set(s3.url(), cache_mb=0)
    data = store_of(workspace)
    files = [data.write_text(f"run-9/{name}", name) for name in "abc"]
    (killed := data.cache.root / "leases" / "killed").mkdir()
    os.utime(killed, (0, 0))
    earlier, paths = ExitStack(), []
    for file in files:
        (reader := ExitStack()).enter_context(data.pinned())
        paths.append(data.path(file))
        earlier.close()
        earlier = reader
        assert [path for path in paths if path.exists()] == paths[-1:]
        os.utime(paths[-1], (1, 1))  # The clock may not tick before the next reader begins.
    earlier.close()
    assert not files_under(data.cache.files.path) and not killed.exists()


class Death(BaseException):
    """No handler of a move catches it, so it leaves what a kill would."""


def test_a_move_between_clouds_that_dies_at_any_step_loses_and_leaves_nothing(
    workspace, small, s3, azure, monkeypatch
):
    workspace.data_store.set(s3.url(), cache_mb=0)
    (file,), count, left = row_files(workspace), len(s3.tiers()), -1
    store_of(workspace).make_cool([file])

    def dying(call):
        def step(*given):
            nonlocal left
            call(*given)
            is_like_another = call.__name__ == "put" and not given[1].endswith(".parquet")
            if not is_like_another and (left := left - 1) == 0:
                raise Death

        return step

    for name in ("put", "sweep", "set_tier"):
        monkeypatch.setattr(buckets.Bucket, name, dying(getattr(buckets.Bucket, name)))
    monkeypatch.setattr(PlacementFile, "write", dying(PlacementFile.write))
    for step in itertools.count(1):
        left = step
        old, new = (s3, azure) if s3.tiers() else (azure, s3)
        with suppress(Death):
            workspace.data_store.set(new.url())
        has_died, left = left == 0, -1
        store_of(workspace).verify(file)
        workspace.set(query_timeout=30)
        (home,) = (each for each in (old, new) if each.tiers())
        assert len(home.tiers()) == count and list(home.tiers().values()).count(home.cool) == 1, step
        if not has_died:
            break
    assert step > 7 and names(small) == ["a", "b"]


def test_a_move_that_fails_changes_no_setting(workspace, s3):
    with pytest.raises(StorageError, match="does not exist"):
        workspace.data_store.set(s3.url(name="missing"), cache_mb=9)
    assert workspace.data_store.info().cache_mb == 4096


def test_a_download_survives_a_sweep_of_its_folder(workspace, s3, monkeypatch):
    workspace.data_store.set(s3.url())
    data, chunks, sweeps = store_of(workspace), buckets.Bucket.chunks, ["run-9"]
    file = data.write_text("run-9/kept", "text")

    def interrupted(self, key):
        yield from chunks(self, key)
        while sweeps:
            data.sweep(sweeps.pop(), [file.key])

    monkeypatch.setattr(buckets.Bucket, "chunks", interrupted)
    assert data.path(file).read_text() == "text" and not sweeps


def test_a_file_is_read_in_parts(workspace, bucket, monkeypatch):
    monkeypatch.setattr(buckets, "CHUNK_BYTES", 1000)
    workspace.data_store.set(bucket.url())
    data = store_of(workspace)
    for text in ("", "".join(map(str, range(1000)))):
        data.verify(data.write_text(f"run-9/größe {len(text)}", text))


def test_a_damaged_object_is_named_and_never_read(workspace, small, bucket):
    workspace.data_store.set(bucket.url())
    before, data, (file,) = triples(small), store_of(workspace), row_files(workspace)
    (name,) = (name for name in bucket.tiers() if name.endswith(file.key))
    data.path(file).write_bytes(bytes(file.size))
    data.verify(file)
    assert triples(small) == before, "a damaged copy in the cache is replaced"

    bucket.write(name, bytes(file.size))
    assert name in "".join(small.verify().damaged), "the cache does not hide it"
    workspace.data_store.set(cache_mb=0)
    with pytest.raises(WorkspaceError, match=f"{bucket.name}/{name} is missing or damaged"):
        triples(small)
    bucket.delete(name)
    with pytest.raises(WorkspaceError, match="missing or damaged"):
        triples(small)
    assert not files_under(workspace.path / "data-cache")


def test_a_place_that_does_not_work_is_refused_and_nothing_changes(workspace, small, bucket):
    def refusal(url):
        with pytest.raises(StorageError) as caught:
            workspace.data_store.set(url)
        assert SECRET not in str(caught.value) and WRONG_SECRET not in str(caught.value)
        return str(caught.value)

    with bucket.refusing() as url:
        assert "were refused" in refusal(url)
    assert "does not exist" in refusal(bucket.url(name="missing"))
    assert "cannot be reached" in refusal(bucket.url(endpoint=f"http://127.0.0.1:{free_port()}/tester"))
    assert "no credentials" in refusal(bucket.url(secret=None) + "&account=tester" * (bucket.scheme == "az"))
    assert workspace.data_store.info().data_store == "local" and triples(small)
    assert not (workspace.path / "secrets.json").exists()


def test_a_bucket_that_fails_later_costs_no_edition(workspace, small, s3, sqlite):
    workspace.data_store.set(s3.url(), cache_mb=0)
    sqlite.run("INSERT INTO t VALUES (3, 'c')")
    with s3.refusing():
        with pytest.raises(graphingest.GraphingestError, match="were refused"):
            small.publish()
        assert scalar(small, "SELECT (COUNT(*) AS ?n) { ?s ?p ?o }") == 8
    small.publish()
    assert names(small) == ["a", "b", "c"]


def test_credentials_are_only_in_the_secrets_file_or_the_environment(workspace, small, bucket, monkeypatch):
    def holders():
        files = (workspace.path / name for name in files_under(workspace.path))
        return [path.name for path in files if SECRET.encode() in path.read_bytes()]

    first = workspace.data_store.set(bucket.url(), cache_mb=0)
    assert holders() == ["secrets.json"] and SECRET not in repr(first) + repr(store_of(workspace))
    monkeypatch.setenv("LAKE_KEY", SECRET)
    assert workspace.data_store.set(bucket.url(secret="${LAKE_KEY}")).data_files == first.data_files
    assert not holders() and triples(small)
    monkeypatch.delenv("LAKE_KEY")
    with pytest.raises(UsageError, match="LAKE_KEY is not set"):
        triples(small)
    for name, value in bucket.environment.items():
        monkeypatch.setenv(name, value)
    assert workspace.data_store.set(bucket.url(secret=None)).data_files == first.data_files
    assert not holders() and triples(small)


def test_s3_takes_a_profile_only_when_asked(workspace, s3, tmp_path, monkeypatch):
    (tmp_path / "profiles").write_text(f"[default]\naws_access_key_id = a\naws_secret_access_key = {SECRET}")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "profiles"))
    with pytest.raises(StorageError, match="credentials=sdk"):
        workspace.data_store.set(s3.url(secret=None))
    assert workspace.data_store.set(s3.url(secret=None) + "&credentials=sdk").data_files.startswith("s3:")


def test_azure_takes_a_connection_string_a_signature_and_a_data_lake_url(workspace, azure, monkeypatch):
    from azure.storage.blob import generate_container_sas

    signatures = (
        generate_container_sas("tester", azure.name, SECRET, permission="racwdxl", expiry=f"{year}-01-01")
        for year in itertools.count(2999)
    )
    signature = next(each for each in signatures if "%2B" in each)
    assert "sig" not in workspace.data_store.set(azure.url("a", secret=signature)).data_store
    lake = f"abfss://{azure.name}:{SECRET}@tester.dfs.core.windows.net/b?endpoint={azure.endpoint}"
    assert workspace.data_store.set(lake).data_files.startswith(f"az://{azure.name}/b/")
    connection = f"AccountName=tester;AccountKey={SECRET};BlobEndpoint={azure.endpoint}"
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection)
    workspace.data_store.set(f"az://{azure.name}/c")
    store_of(workspace).write_text("run-9/x", "x")
    assert [name[0] for name in azure.tiers()] == ["c"]


@pytest.mark.parametrize(("url", "extra"), [("s3://b", "s3"), ("az://b", "azure")])
def test_a_missing_extra_gives_its_install_command(workspace, monkeypatch, url, extra):
    monkeypatch.setitem(sys.modules, f"graphingest.storage.clouds.{extra}", None)
    with pytest.raises(StorageError, match=rf"pip install 'graphingest\[{extra}\]'"):
        workspace.data_store.set(f"{url}?endpoint=http://127.0.0.1:{free_port()}")


@pytest.mark.parametrize(
    "url",
    [
        "s3://",
        "s3://key:hunter2",
        "s3://b?secret=hunter2",
        "az://b?sv=1&sig=hunter2",
        "s3://b?endpoint=hunter2",
        "s3://b?credentials=hunter2",
        "s3://b/a/../hunter2",
        "gs://key:hunter2@b",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(workspace, url):
    with pytest.raises(UsageError) as caught:
        workspace.data_store.set(url)
    assert "hunter2" not in str(caught.value)


def test_the_command_line_shows_where_the_files_are(cli, small, azure):
    shown = cli("workspace", "set", "--data-store", azure.url("lake"), "--cache-mb", 7, "--json")
    assert (
        f"az://{azure.name}/lake/graphingest-" in shown.stdout and SECRET not in shown.stdout + shown.stderr
    )
    assert azure.tiers() and "Unclosed" not in shown.stderr
