"""File sources on S3 and Azure."""

import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graphingest import SourceError
from graphingest.storage.clouds.addresses import Address
from graphingest.storage.clouds.buckets import Bucket
from tests.support.clouds import SECRET, WRONG_SECRET
from tests.support.graphs import ROOT, converted, files_under, quads, values


@pytest.fixture
def fetched(monkeypatch):
    """The names of the objects that have been downloaded."""
    names, chunks = [], Bucket.chunks
    monkeypatch.setattr(Bucket, "chunks", lambda self, key: names.append(key) or chunks(self, key))
    return names


def test_a_prefix_gives_the_graph_that_the_same_folder_does(bucket, tmp_path):
    parquet = io.BytesIO()
    pq.write_table(pa.table({"id": [1, 2], "size": [1.5, None]}), parquet)
    contents = {
        "odd #1 100%25 é+?.csv": b"id,name\n1,a\n",
        "packed.csv.gz": gzip.compress(b"id;price\n1;2,5\n"),
        "typed.parquet": parquet.getvalue(),
        "lines.jsonl": b'{"id": 1}\n',
        "nested.json.gz": gzip.compress(b'{"data": [{"lines": [{"n": 1}]}]}'),
        "tree.xml": b'<all><row id="1"><part n="1"/><part n="2"/></row><row id="2"/></all>',
        "stock.xlsx": (ROOT / "sample_data" / "stock-take.xlsx").read_bytes(),
        ".hidden.csv": b"id\n1\n",
    }
    (tmp_path / "in").mkdir()
    for name, content in contents.items():
        bucket.write(f"drop/in/{name}", content)
        (tmp_path / "in" / name).write_bytes(content)
    for other in ("drop/in/deeper/a.csv", "drop/inbox/b.csv", "drop/in.csv"):
        bucket.write(other, b"id\n1\n")
    assert quads(converted(bucket.url("drop/in/"))) == quads(converted(tmp_path / "in"))


def test_unchanged_objects_are_not_fetched_again(workspace, bucket, fetched):
    bucket.write("2024/01/t-1.csv", b"id,name,pin\n1,a,xyzzy\n2,b,xyzzy\n")
    bucket.write("2024/t-2.csv", b"id,name,pin\n3,c,xyzzy\n")
    dataset = workspace.ingest(bucket.url("2024/**/t-?.csv"), exclude_columns="t.pin").dataset
    assert dataset.name == "t" and sorted(fetched) == ["2024/01/t-1.csv", "2024/t-2.csv"]
    fetched.clear()
    dataset.publish()
    assert not fetched
    bucket.write("2024/t-3.csv", b"id,name,pin\n4,d,xyzzy\n")
    dataset.publish(load="incremental")
    assert fetched == ["2024/t-3.csv"]
    bucket.write("2024/t-2.csv", b"id,name,pin\n3,C,xyzzy\n")
    dataset.publish(load="incremental")
    assert values(dataset, "T.name") == {"1": "a", "2": "b", "3": "C", "4": "d"}
    contents = {name: (workspace.path / name).read_bytes() for name in files_under(workspace.path)}
    assert not [name for name, content in contents.items() if b"xyzzy" in content]
    assert [name for name, content in contents.items() if SECRET.encode() in content] == ["secrets.json"]


def test_one_object_and_the_latest_of_several(s3, fetched):
    s3.write("t-2024-02-01.csv", b"id,name\n1,new\n")
    s3.write("t-2024-01-01.csv", b"id,name\n1,old\n")
    assert b'"old"' in converted(s3.url("t-2024-01-01.csv"))
    assert b'"new"' in converted(s3.url("t-*.csv"), options={"files": "latest"})
    assert len(fetched) == 2


def test_faults_name_the_place_and_no_secret(bucket):
    def fault(url):
        with pytest.raises(SourceError) as caught:
            converted(url)
        assert SECRET not in str(caught.value) and WRONG_SECRET not in str(caught.value)
        return str(caught.value)

    assert f"There is no file {bucket.scheme}://{bucket.name}/a.csv." in fault(bucket.url("a.csv"))
    assert "No file matches" in fault(bucket.url("a/*.csv"))
    assert "has no CSV" in fault(bucket.url())
    assert "does not exist" in fault(bucket.url("a.csv", name="missing"))
    assert "not valid" in fault(f"{bucket.url('a.csv')}&sig={SECRET}")
    with bucket.refusing() as url:
        assert "were refused" in fault(url)


def test_an_object_is_read_as_it_is_stored(s3, azure):
    """A client may unpack what is labelled as packed, and it is then no longer of the listed size."""
    from azure.storage.blob import ContentSettings

    packed = gzip.compress(b"id,name\n1,a\n" + b"\n" * 1000)
    s3.client.put_object(Bucket=s3.name, Key="t.csv.gz", Body=packed, ContentEncoding="gzip")
    azure.client.upload_blob("t.csv.gz", packed, content_settings=ContentSettings(content_encoding="gzip"))
    for bucket in (s3, azure):
        fetched = Bucket(Address.parse(bucket.url())).chunks("t.csv.gz")
        assert b"".join(fetched) == packed


def test_an_archived_object_is_not_blamed_on_the_credentials(s3, azure):
    s3.client.put_object(Bucket=s3.name, Key="t.csv", Body=b"id\n1\n", StorageClass="GLACIER")
    azure.client.upload_blob("t.csv", b"id\n1\n").set_standard_blob_tier("Archive")
    for bucket in (s3, azure):
        with pytest.raises(SourceError, match="is archived"):
            converted(bucket.url("t.csv"))


def test_a_mapping_finds_its_files_in_a_bucket(workspace, s3, fetched, tmp_path):
    s3.write("in/deep/a.json.gz", gzip.compress(b'[{"id": 1}]'))
    s3.write("in/more/b.csv", b"id\n2\n")
    (path := tmp_path / "mapping.yml").write_text(
        "mappings: {m: {sources: [[/data/a.json~jsonpath, '$[*]'], [more/b.csv~csv]], s: 'urn:$(id)', po: [[a, owl:Thing]]}}"
    )
    dataset = workspace.ingest(s3.url("in/"), mapping=path).dataset
    assert dataset.info().triples == 2
    fetched.clear()
    dataset.publish()
    assert "in/deep/a.json.gz" not in fetched
