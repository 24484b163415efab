"""Each of Parquet's types gives its true value, and a folder of parts is one table."""

import datetime as dt
import json
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from graphingest import SourceError
from tests.support.graphs import shared_data, values
from tests.support.tables import column, read

LEAST, MOST = -(2**63), 2**63 - 1


def save(path, columns, notes=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns, metadata=notes), path, **options)
    return path


def texts(file):
    cells = column(file, options={"nested": "text"})[0]
    return [cell[0] if isinstance(cell, tuple) else cell for cell in cells]


def published(tmp_path, array, notes=None, **options):
    return texts(save(tmp_path / "t.parquet", {"id": range(len(array)), "v": array}, notes, **options))


EXTREMES = {
    "nanoseconds": (
        pa.array([LEAST, MOST, -1], pa.timestamp("ns")),
        ["1677-09-21T00:12:43.145224192", "2262-04-11T23:47:16.854775807", "1969-12-31T23:59:59.999999999"],
    ),
    "microseconds": (
        pa.array([LEAST, MOST, 0], pa.timestamp("us", "Asia/Tokyo")),
        ["-290308-12-21T19:59:05.224192Z", "294247-01-10T04:00:54.775807Z", "1970-01-01T00:00:00Z"],
    ),
    "milliseconds": (pa.array([MOST], pa.timestamp("ms")), ["292278994-08-17T07:12:55.807"]),
    "dates": (
        pa.array([-(2**31), 2**31 - 1, -719_163, 2_932_896, None], pa.date32()),
        ["-5877641-06-23", "5881580-07-11", "0000-12-31", "9999-12-31", None],
    ),
    "times": (pa.array([86_399_999_999_999, 0], pa.time64("ns")), ["23:59:59.999999999", "00:00:00"]),
    "durations": (
        pa.array([129_600 * 10**9, -1, 0, LEAST], pa.duration("ns")),
        ["PT36H", "-PT0.000000001S", "PT0S", "-PT2562047H47M16.854775808S"],
    ),
    "decimals": (
        pa.array([Decimal("9" * 36 + "." + "9" * 40), Decimal("1e-40")], pa.decimal256(76, 40)),
        ["9" * 36 + "." + "9" * 40, "0." + "0" * 39 + "1"],
    ),
    "halves": (pa.array([65504.0, float("-inf")]).cast(pa.float16()), ["6.5504E4", "-INF"]),
    "uuids": (pa.array([b"\xff" * 16], pa.uuid()), ["ffffffff-ffff-ffff-ffff-ffffffffffff"]),
    "nested": (
        pa.array(
            [
                {
                    "a": Decimal("1" * 30 + ".10"),
                    "A": [b"\0\xff", None],
                    "t": 1,
                    "m": [(1, float("nan"))],
                    "s": '"\n',
                },
                None,
            ],
            pa.struct(
                {
                    "a": pa.decimal128(38, 2),
                    "A": pa.list_(pa.binary()),
                    "t": pa.timestamp("ns"),
                    "m": pa.map_(pa.int8(), pa.float32()),
                    "s": pa.string(),
                }
            ),
        ),
        [
            f'{{"a":{"1" * 30}.10,"A":["00FF",null],"t":"1970-01-01T00:00:00.000000001",'
            r'"m":{"1":"NaN"},"s":"\"\n"}',
            None,
        ],
    ),
}


@pytest.mark.parametrize("kind", EXTREMES)
def test_a_type_at_its_extremes(tmp_path, kind):
    assert published(tmp_path, EXTREMES[kind][0]) == EXTREMES[kind][1]


def test_int96_keeps_far_years_and_nanoseconds(tmp_path):
    legacy = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    far = [dt.datetime(9999, 12, 31, 23, 59, 59, 999999), dt.datetime(1, 1, 1), None]
    assert published(tmp_path, pa.array(far), **legacy) == [each and each.isoformat() for each in far]
    assert published(tmp_path, pa.array([far[1:]]), **legacy) == ['["0001-01-01T00:00:00",null]']
    fine = pa.array([-1, 10**10], pa.timestamp("ns"))
    assert published(tmp_path, fine, **legacy) == ["1969-12-31T23:59:59.999999999", "1970-01-01T00:00:10"]


@pytest.mark.parametrize(("version", "first"), [("2.4.8", "0001-01-01"), ("3.5.0", "0000-12-30")])
def test_old_spark_wrote_early_days_in_the_julian_calendar(tmp_path, version, first):
    days = pa.array([-719_164, -141_427], pa.date32())
    assert published(tmp_path, days, {"org.apache.spark.version": version}) == [first, "1582-10-15"]


def test_types_that_only_the_writers_notes_tell(tmp_path):
    fields = json.dumps({"fields": [{"name": "v", "type": "interval year to month"}]})
    assert published(tmp_path, pa.array([-14]), {"org.apache.spark.sql.parquet.row.metadata": fields}) == [
        "-P1Y2M"
    ]

    def periods(frequency):
        marks = {
            "ARROW:extension:name": "pandas.period",
            "ARROW:extension:metadata": f'{{"freq": "{frequency}"}}',
        }
        schema = pa.schema([("id", pa.int8()), pa.field("v", pa.int64(), metadata=marks)])
        pq.write_table(pa.table([[1], [650]], schema=schema), tmp_path / "t.parquet")
        return texts(tmp_path / "t.parquet")

    assert periods("M") == ["2024-03"]
    with pytest.raises(SourceError, match='column "v" of t.parquet: pandas periods of the frequency W-SUN'):
        periods("W-SUN")


@pytest.mark.parametrize(
    ("sql", "text"),
    [
        ("INTERVAL '14 months 2 days 3.004 seconds'", "P1Y2M2DT3.004S"),
        ("'-infinity'::DATE", "-infinity"),
        ("['infinity'::TIMESTAMP]", '["infinity"]'),
        ("'24:00:00'::TIME", "24:00:00"),
        ("'10:00:00+02'::TIMETZ", "08:00:00Z"),
        ("'POINT(1 2)'::GEOMETRY", "POINT (1 2)"),
        ("{'a': [1.10]}::VARIANT", '{"a":[1.10]}'),
    ],
)
def test_what_duckdb_writes(tmp_path, sql, text):
    duckdb.connect().sql(f"COPY (SELECT 1 AS id, {sql} AS v) TO '{tmp_path}/t.parquet'")
    assert texts(tmp_path / "t.parquet") == [text]


def test_text_that_is_not_utf8_is_refused(tmp_path):
    with pytest.raises(SourceError, match='column "v" of t.parquet: Invalid UTF8'):
        published(tmp_path, pa.array([b"\xff"]).view(pa.string()))


@pytest.mark.further_data
def test_the_files_of_the_parquet_project():
    folder = shared_data("parquet-testing")

    def cells(name, column):
        found = (row.get(column) for row in read(folder / name)[0].values())
        return {each[0] if isinstance(each, tuple) else each for each in found}

    assert cells("data/int96_from_spark.parquet", "a") >= {"9999-12-31T03:00:00", "290000-12-30T23:00:00"}
    assert cells("data/fixed_length_decimal_legacy.parquet", "value") == set(map(str, range(1, 25)))
    assert cells("data/old_list_structure.parquet", "a") == {"[[1,2],[3,4]]"}
    assert "POINT ZM (30 10 40 300)" in cells("data/geospatial/geospatial.parquet", "geometry")
    assert cells("shredded_variant/case-134.parquet", "var") == {'{"a":null,"b":"iceberg","d":"2024-01-30"}'}


REGIONS = ["a=b/c d+é%", None, "NULL", "007"]


@pytest.mark.parametrize("format", ["parquet", "csv"])
@pytest.mark.parametrize("pattern", ["", "**/*.{}", "*/*/*", "year=*"])
def test_a_partitioned_folder_is_one_table(tmp_path, format, pattern):
    folder, connection = tmp_path / "sales", duckdb.connect()
    connection.register(
        "t", pa.table({"id": range(4), "n": [1] * 4, "year": [2024] * 3 + [2025], "v": REGIONS})
    )
    connection.sql(f"COPY t TO '{folder}' (FORMAT {format}, PARTITION_BY (year, v))")
    part = next(folder.rglob("data_0.*"))
    for stray in ("_temporary/0/year=1/v=x", "year=2024/_temporary", ".hive-staging/v=x"):
        (folder / stray).mkdir(parents=True)
        (folder / stray / part.name).write_bytes(part.read_bytes())
    for mark in (folder / "_SUCCESS", part.with_name("_committed_1"), part.with_name(f".{part.name}.crc")):
        mark.touch()
    rows, _ = read(folder / pattern.format(format))
    assert [rows[f"Sales/{n}"].get("v") for n in range(4)] == REGIONS and len(rows) == 4
    assert rows["Sales/3"]["year"] == ("2025", "integer")


def test_parts_may_differ_in_their_columns_and_types(tmp_path):
    save(tmp_path / "t" / "000000_0", {"id": pa.array([1], pa.int32()), "v": [2**53 + 1]})
    save(tmp_path / "t" / "000001_0", {"V": [0.5], "id": [2], "more": ["x"]})
    rows, notes = read(tmp_path / "t")
    assert rows["T/1"]["v"] == "9007199254740993" and "does not fit" in notes
    assert rows["T/2"] == {"id": ("2", "integer"), "v": ("5.0E-1", "double"), "more": "x"}


def test_codes_in_folder_names_stay_apart_and_a_key_may_repeat_across_them(tmp_path):
    for version in ("1.1", "1.10", "1"):
        save(tmp_path / "t" / f"v={version}" / "part-0.parquet", {"id": [1]})
    for source in (tmp_path / "t", tmp_path / "t" / "*" / "*.parquet"):
        assert sorted(row["v"] for row in read(source)[0].values()) == ["1", "1.1", "1.10"]


def test_a_column_of_the_file_is_not_replaced_by_its_folder(tmp_path):
    save(tmp_path / "t" / "v=1" / "part-0.parquet", {"id": [1], "v": [1]})
    assert "differs" not in read(tmp_path / "t")[1]
    save(tmp_path / "t" / "v=2" / "part-0.parquet", {"id": [2], "v": [3]})
    assert texts(tmp_path / "t") == ["1", "3"] and "differs" in read(tmp_path / "t")[1]


def test_a_stream_has_only_the_files_that_it_committed(tmp_path, write):
    for number in range(2):
        save(tmp_path / "in" / f"part-0000{number}.parquet", {"id": [number]})
    write("_spark_metadata/0", 'v1\n{"path": "file:///out/part-00001.parquet", "action": "add"}')
    assert list(read(tmp_path / "in")[0]) == ["In/1"]


def test_tables_in_subfolders_are_linked_and_follow_their_partitions(workspace, tmp_path, write):
    folder = write("shops.csv", "id\n1\n2\n").parent
    write("_SUCCESS", ""), write("data_2024.csv", "id\n1\n"), write("data_2025.csv", "id\n1\n")
    part = save(folder / "sales" / "shop_id=1" / "part-00000.parquet", {"id": [7]})
    dataset = workspace.ingest(folder).dataset
    assert values(dataset, "Sales.shop") == {"7": "Shops/1"} and values(dataset, "Data2025.id")
    part.parent.rename(folder / "sales" / "shop_id=2")
    dataset.publish(load="incremental")
    assert values(dataset, "Sales.shop") == {"7": "Shops/2"}


def test_a_map_with_optional_keys_is_refused_by_its_cause(tmp_path):
    maps = pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8()))
    file = save(tmp_path / "t.parquet", {"v": maps}, store_schema=False)
    # In Thrift, a field's repetition stands before its name.
    file.write_bytes(file.read_bytes().replace(b"\x25\x00\x18\x03key", b"\x25\x02\x18\x03key"))
    with pytest.raises(SourceError, match="t.parquet has a map with optional keys"):
        read(file)
