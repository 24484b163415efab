"""A Delta or Iceberg table gives the rows of its current version, and its files are never read as plain ones."""

import json
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake
from pyiceberg.catalog.memory import InMemoryCatalog

from graphingest import SourceError
from tests.files.test_documents import GRAPH, ORDERS
from tests.support.documents import rows_of
from tests.support.graphs import shared_data, values
from tests.support.lakes import WRITERS, delete_first_row
from tests.support.tables import column, read


@pytest.fixture(params=WRITERS)
def kind(request):
    return request.param


def test_each_publish_reads_the_current_version(workspace, tmp_path, kind):
    append = WRITERS[kind](tmp_path / "lake" / "t")
    dataset = workspace.ingest(tmp_path / "lake" / "t").dataset
    assert values(dataset, "T.v") == {"1": "a", "3": "b"}
    append(pa.table({"id": [4], "v": ["c"]}))
    dataset.publish(load="incremental")
    assert values(dataset, "T.v") == {"1": "a", "3": "b", "4": "c"}


def test_no_way_in_reads_dead_files(tmp_path, kind, monkeypatch):
    WRITERS[kind](tmp_path / "first" / "t")
    lake = (tmp_path / "first").rename(tmp_path / "a lake %41")
    assert column(lake)[0] == ["a", "b"]
    file = next(each for each in lake.rglob("*.parquet"))
    (tmp_path / "link.parquet").symlink_to(file)
    for source in (lake / "**" / "*.parquet", file, file.parent, tmp_path / "link.parquet"):
        with pytest.raises(SourceError, match=f"(?i)belongs to the {kind} table .*/t,"):
            read(source)
    monkeypatch.setitem(sys.modules, f"graphingest.sources.files.{kind}", None)
    for source in (lake, lake / "t"):
        with pytest.raises(SourceError, match=rf"pip install 'graphingest\[{kind}\]'"):
            read(source)


def test_nested_values_of_a_lake_table_are_tables(tmp_path):
    write_deltalake(tmp_path / "orders", pa.Table.from_pylist(ORDERS))
    assert rows_of(tmp_path / "orders") == GRAPH


def test_a_delta_log_cannot_reach_outside_its_folder(tmp_path):
    WRITERS["delta"](tmp_path / "t")
    for entry in (tmp_path / "t" / "_delta_log").glob("*.json"):
        entry.write_text(entry.read_text().replace('"path":"', f'"path":"file://{tmp_path}/other/'))
    with pytest.raises(SourceError, match="outside its folder"):
        read(tmp_path / "t")


def test_rival_versions_of_an_iceberg_table_need_the_metadata_file(tmp_path):
    WRITERS["iceberg"](tmp_path / "t")
    newest = max((tmp_path / "t" / "metadata").glob("*.json"))
    shutil.copy(newest, newest.with_name(newest.name[:6] + "other.metadata.json"))
    with pytest.raises(SourceError, match="cannot be told from its folder"):
        read(tmp_path / "t")
    assert column(newest)[0] == ["a", "b"]


def test_early_days_of_a_legacy_writer_are_refused(tmp_path, kind):
    rows, folder = pa.table({"id": [1], "v": pa.array([-719_162], pa.date32())}), tmp_path / "t"
    if kind == "delta":
        write_deltalake(folder, rows)
    else:
        catalog = InMemoryCatalog("test", warehouse=str(tmp_path))
        catalog.create_namespace("n")
        catalog.create_table("n.t", rows.schema, location=str(folder)).append(rows)
    assert column(folder)[0] == [("0001-01-01", "date")]
    (file,) = folder.rglob("*.parquet")
    size, legacy = file.stat().st_size, {"org.apache.spark.legacyDateTime": ""}
    pq.write_table(pq.read_table(file).replace_schema_metadata(legacy), file)
    for entry in folder.glob("_delta_log/*.json"):
        entry.write_text(entry.read_text().replace(f'"size":{size}', f'"size":{file.stat().st_size}'))
    with pytest.raises(SourceError, match='column "v" has days before 1582, .* Julian'):
        read(folder)


def test_a_hudi_table_is_refused(write):
    with pytest.raises(SourceError, match="is a Hudi table"):
        read(write(".hoodie/hoodie.properties", "").parent.parent)


@pytest.mark.parametrize("partition", ["", "y=1/"])
@pytest.mark.parametrize(
    "folder", ["base_0000002_v0000031", "delta_0000003_0000003_0000", "delete_delta_0000003_0000004"]
)
def test_a_hive_acid_table_is_refused(write, tmp_path, partition, folder):
    write(f"t/{partition}000000_0", "1\x01a\n")
    file = write(f"t/{partition}{folder}/bucket_00000", "ORC\n")
    table = tmp_path / "in" / "t"
    for source in (table, table.parent, table / "**" / "*", table / f"{partition}0*", file.parent):
        with pytest.raises(SourceError, match=f"Hive ACID table, .* whether {folder} is current"):
            read(source)


def test_folders_that_are_named_by_dates_are_no_transactions(write):
    assert column(write("delta_20240101_20240102/t.csv", "id,v\n1,a\n"))[0] == ["a"]


@pytest.mark.parametrize("pattern", ["", "*/*.csv"])
def test_only_what_databricks_committed_is_read(write, tmp_path, pattern):
    cases = {"overwritten": 1, "live": 2, "retried": 2, "open": 3, "committing": 4, "vacuumed": 5}
    names = {case: f"part-00000-tid-{job}-{case}-c000.csv" for case, job in cases.items()}
    for number, (case, name) in enumerate(names.items()):
        write(f"y=1/{name}", f"id,v\n{number},{case}\n")
    for marker in ("_started_2", "_started_3", "_started_4", "_committed_4"):
        write(f"y=1/{marker}", "")
    write("y=1/_committed_1", json.dumps({"added": [names["overwritten"]], "removed": []}))
    write("y=1/_committed_2", json.dumps({"added": [names["live"]], "removed": [names["overwritten"]]}))
    assert column(tmp_path / "in" / pattern)[0] == ["live", "vacuumed"]
    with pytest.raises(SourceError, match="open-c000.csv say that it is removed or not committed"):
        read(tmp_path / "in" / "y=1" / names["open"])
    write("y=1/_committed_4", '{"added": [')
    with pytest.raises(SourceError, match="Cannot read .*_committed_4"):
        read(tmp_path / "in" / pattern)


@pytest.mark.further_data
def test_delta_tables_that_spark_wrote():
    def cells(table, name):
        return [row[name] for row in read(shared_data("delta-rs-tables") / table)[0].values()]

    assert sorted(int(text) for text, _ in cells("table-with-dv-small", "value")) == list(range(1, 9))
    assert sorted(cells("table_with_column_mapping", "companyVeryShort")) == ["BME", *["BMS"] * 4]
    assert ("9999-12-31T00:00:00Z", "dateTime") in cells("table_with_edge_timestamps", "bigDate")


def test_position_deletes_are_applied(tmp_path):
    WRITERS["iceberg"](tmp_path / "t")
    delete_first_row(tmp_path / "t")
    assert list(read(tmp_path / "t")[0]) == ["T/3"]


@pytest.mark.further_data
def test_equality_deletes_are_refused_by_name():
    with pytest.raises(SourceError, match="Iceberg table mytable: .*equality deletes"):
        read(shared_data("duckdb-iceberg-tables") / "equality_deletes" / "warehouse" / "mydb" / "mytable")
