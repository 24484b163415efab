"""Storage management, backups and erasure where the files are in a bucket."""

import gzip
import io

import pyarrow.parquet as pq

import graphingest
from graphingest.api import StoragePolicy
from tests.data_stores.conftest import names, triples


def readable(name, content):
    if name.endswith(".parquet"):
        return str(pq.read_table(io.BytesIO(content)).to_pylist()).encode()
    return gzip.decompress(content) if name.endswith(".gz") else content


def test_cool_versions_are_backed_up_checked_and_erased(workspace, small, bucket, sqlite, tmp_path):
    if bucket.scheme == "s3":
        bucket.keep_versions()
    workspace.data_store.set(bucket.url())
    for change in ("name = 'xyzzy' WHERE id = 1", "name = 'c' WHERE id = 2"):
        sqlite.run(f"UPDATE t SET {change}")
        small.publish()
    workspace.store.clean(StoragePolicy(keep_versions=2, keep_hot=1))
    assert not [name for name in bucket.tiers() if "run-000001/parquet" in name]
    cool = [name for name, tier in bucket.tiers().items() if tier == bucket.cool]
    assert cool and all("run-000002" in name for name in cool) and workspace.store.check()

    stored = bucket.contents()
    workspace.backup(tmp_path / "backup")
    with graphingest.open(tmp_path / "restored") as restored:
        restored.restore(tmp_path / "backup")
        assert triples(restored.datasets["db"]) == triples(small)
        restored.datasets.remove("db")
    assert bucket.contents() == stored

    small.erasures.erase("t", key=1)
    cached = {str(path): path.read_bytes() for path in workspace.path.rglob("*.parquet")}
    assert not [
        name for name, each in (bucket.contents() | cached).items() if b"xyzzy" in readable(name, each)
    ]
    assert bucket.scheme != "s3" or set(bucket.versions()) == bucket.tiers().keys()
    assert names(small) == ["c"] and workspace.store.check()
