"""The type of a column comes from all its values, and nothing ambiguous is guessed."""

import datetime as dt
import gzip
import zipfile
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904, CALENDAR_WINDOWS_1900

from graphingest import GraphingestError, SourceError
from tests.files.test_changes import failure
from tests.support.graphs import values
from tests.support.tables import column, numbered, read

# The cells of a column, their datatype, and their values.
COLUMNS = [
    (["1", "", "9007199254740993", " -4 ", "−5"], "integer", ["1", None, "9007199254740993", "-4", "-5"]),
    (["007", "7"], None, ["007", "7"]),
    (["12345678901234567890123", "1"], None, ["12345678901234567890123", "1"]),
    (["+4915112345678", "+4915112345679"], None, ["+4915112345678", "+4915112345679"]),
    (["1,234.50", "1,234", "(2.5)", ".5"], "decimal", ["1234.5", "1234", "-2.5", "0.5"]),
    (["1.234,5", "1.234", "1\xa0234,56", "2,5-"], "decimal", ["1234.5", "1234", "1234.56", "-2.5"]),
    (["1,234,567", "1,234"], "integer", ["1234567", "1234"]),
    (
        ["12345678901234567890.0123456789", "0.00000001"],
        "decimal",
        ["12345678901234567890.0123456789", "0.00000001"],
    ),
    (["1.5e300", "2", "NaN"], "double", ["1.5E300", "2.0E0", "NaN"]),
    (["1", "NULL", "N/A", "-", "."], "integer", ["1", None, None, None, None]),
    (["a", "NULL", "N/A", "-", "None"], None, ["a", "NULL", "N/A", "-", "None"]),
    (["TRUE", "no", "Yes", "F"], "boolean", ["true", "false", "true", "false"]),
    (["1.5", "#DIV/0!", "#REF!"], "decimal", ["1.5", None, None]),
    (["$12", "-$1,234.50", "($8)", "$ (2.5)", "3"], "decimal", ["12", "-1234.5", "-8", "-2.5", "3"]),
    (["2,50 €", "-1.234,00\xa0€", "3-€"], "decimal", ["2.5", "-1234", "-3"]),
    (["$12", "€12"], None, ["$12", "€12"]),
    (["(1)", "(2)", "18-"], None, ["(1)", "(2)", "18-"]),
    (["NO", "NO"], None, ["NO", "NO"]),
    (["25/12/2024", "03/04/2025"], "date", ["2024-12-25", "2025-04-03"]),
    (["12/25/2024", "3/4/2025"], "date", ["2024-12-25", "2025-03-04"]),
    (
        ["4 Mar 2025", "March 5th, 2025", "06-MAR-2025", "2025/3/7"],
        "date",
        [f"2025-03-0{n}" for n in range(4, 8)],
    ),
    (["12/25/2024 1:05 PM", "12/26/2024"], "dateTime", ["2024-12-25T13:05:00", "2024-12-26T00:00:00"]),
    (
        ["2025-01-01T10:00:00+05:30", "2025-01-01 10:00:00Z"],
        "dateTime",
        ["2025-01-01T04:30:00Z", "2025-01-01T10:00:00Z"],
    ),
    (["9:30", "12:00:01 am"], "time", ["09:30:00", "00:00:01"]),
]


@pytest.mark.parametrize(("cells", "datatype", "forms"), COLUMNS, ids=[each[0][0] for each in COLUMNS])
def test_a_column_gets_the_type_of_its_values(write, cells, datatype, forms):
    expected = [(form, datatype) if form and datatype else form for form in forms]
    assert column(write("t.csv", numbered(cells)))[0] == expected


def test_typos_are_kept_as_written_and_reported(write):
    found, notes = column(write("t.csv", numbered(["1", "2", "3", "4", "1O"])))
    assert found[3:] == [("4", "integer"), "1O"] and "'1O' at key 5" in notes
    found, _ = column(write("t.csv", numbered(["30/01/2025", "30/02/2025"])))
    assert found == [("2025-01-30", "date"), "30/02/2025"]


@pytest.mark.parametrize(
    ("cell", "option", "choice", "value"),
    [
        ("03/04/2025", "date-order", "mdy", ("2025-03-04", "date")),
        ("25/04/13", "date-order", "dmy", ("2013-04-25", "date")),
        ("1.234", "decimal-mark", "comma", ("1234", "integer")),
        ("1,234", "decimal-mark", "comma", ("1.234", "decimal")),
    ],
)
def test_an_ambiguous_column_stays_text_until_an_option_decides(
    write, workspace, cell, option, choice, value
):
    result = workspace.ingest(write("t.csv", numbered([cell])))
    assert values(result.dataset, "T.v") == {"1": cell}
    assert any(f"t.v.{option}=" in note for note in result.notes)
    workspace.ingest("t", options={f"t.v.{option}": choice})
    assert values(result.dataset, "T.v") == {"1": value}


def test_whole_numbers_in_brackets_are_negative_only_on_evidence(write):
    negative = [("-8", "integer"), ("-1200", "integer"), ("5", "integer")]
    assert column(write("t.csv", "id;v;w\n1;(8);(2.50)\n2;1 200-;1\n3;5;2\n"))[0] == negative
    found, notes = column(file := write("t.csv", numbered(["(8)", "1 200-", "5"])))
    assert found == ["(8)", "1 200-", "5"] and "t.v.type=decimal" in notes
    assert column(file, options={"t.v.type": "integer"})[0] == negative


def test_another_currency_is_not_taken_for_the_recorded_one(write, workspace):
    result = workspace.ingest(write("t.csv", numbered(["$1", "$2"])))
    assert "t.v is read as numbers, without their $." in result.notes
    write("t.csv", numbered(["£1", "£2"]))
    assert "recorded as integer ($), but 2 of its 2 values do not fit" in failure(result.dataset.publish)


def test_serial_numbers_are_dates_when_the_user_says_so(write):
    found, notes = column(file := write("t.csv", numbered(["45741", "45351"], "day")), "day")
    assert found[0] == ("45741", "integer") and "t.day.type=date" in notes
    found, _ = column(file, "day", options={"t.day.type": "date"})
    assert found == [("2025-03-25", "date"), ("2024-02-29", "date")]
    found, _ = column(write("t.csv", numbered(["45741,5625", "2025"])), options={"t.v.type": "dateTime"})
    assert found == [("2025-03-25T13:30:00", "dateTime"), "2025"]


def test_another_column_settles_an_ambiguous_one(write):
    rows, _ = read(write("t.csv", "id;a;b;c;d\n1;03/04/2025;25/04/2025;1.234;2,5\n2;;;980;\n"))
    assert (rows["T/1"]["a"], rows["T/1"]["c"]) == (("2025-04-03", "date"), ("1234", "integer"))


def test_an_unquoted_null_for_numbers_means_missing_in_the_whole_source(write):
    write("a.csv", "id,n\n1,NULL\n2,5\n")
    folder = write("b.csv", 'id,v\n1,NULL\n2,"NULL"\n3,N/A\n').parent
    rows, notes = read(folder)
    assert [rows[f"B/{n}"].get("v") for n in (1, 2, 3)] == [None, "NULL", "N/A"]
    assert "a.n (1)" in notes and "b.v (1)" in notes
    rows, _ = read(folder, options={"b.missing": "none", "a.n.missing": "5"})
    assert (rows["B/1"]["v"], rows["A/2"].get("n")) == ("NULL", None)


@pytest.mark.parametrize("epoch", [CALENDAR_WINDOWS_1900, CALENDAR_MAC_1904])
def test_a_workbook_gives_a_table_for_each_sheet(tmp_path, epoch):
    book = openpyxl.Workbook()
    book.epoch, book.active.title = epoch, "People"
    book.active.append(["id", "born", "seen", "at", "code", "share", "ok"])
    book.active.append(
        [1, dt.date(1990, 2, 3), dt.datetime(2024, 1, 2, 3, 4, 5), dt.time(9, 30), "007", 1.234, True]
    )
    book.create_sheet("Small").append(["id", "v"])
    book["Small"].append([1, 0.000000000123])
    book.create_sheet("Empty")
    book.create_sheet("Secret").append(["id", "v"])
    book["Secret"].append([1, 2])
    book["Secret"].sheet_state = "hidden"
    book.save(tmp_path / "t.xlsx")
    rows, _ = read(tmp_path / "t.xlsx")
    assert rows.keys() == {"People/1", "Small/1"}
    assert rows["People/1"] == {
        "id": ("1", "integer"),
        "born": ("1990-02-03", "date"),
        "seen": ("2024-01-02T03:04:05", "dateTime"),
        "at": ("09:30:00", "time"),
        "code": "007",
        "share": ("1.234", "decimal"),
        "ok": ("true", "boolean"),
    }
    assert float(rows["Small/1"]["v"][0]) == 0.000000000123


def test_a_duration_in_a_workbook_is_no_date(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "v"], [1, dt.timedelta(hours=30, minutes=5)], [2, dt.timedelta(hours=3)]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert column(tmp_path / "t.xlsx")[0] == ["30:05:00", "3:00:00"]


def test_workbooks_past_the_limits_are_refused(tmp_path):
    book = openpyxl.Workbook()
    book.save(tmp_path / "t.xlsx")
    with zipfile.ZipFile(tmp_path / "t.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * (3 << 20))
    with pytest.raises(SourceError, match="unpacks to more than 2 MB"):
        read(tmp_path / "t.xlsx", options={"max-unpacked-mb": 2})


def test_parquet_keeps_its_declared_types(tmp_path, write):
    table = pa.table(
        {
            "id": pa.array([18446744073709551615], pa.uint64()),
            "text": [""],
            "code": pa.array(["12"]).dictionary_encode(),
            "price": [Decimal("1.50")],
            "single": pa.array([32.38], pa.float32()),
            "seen": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns", "Europe/Berlin")),
            "day": [dt.date(2024, 2, 29)],
            "bytes": [b"\0\xff"],
            "tags": [[{"a": 1}]],
            "nothing": [None],
        }
    )
    pq.write_table(table, tmp_path / "t.parquet")
    expected = {
        "id": ("18446744073709551615", "integer"),
        "text": "",
        "code": "12",
        "price": ("1.5", "decimal"),
        "single": ("3.238E1", "double"),
        "seen": ("2023-11-14T22:13:20.123456789Z", "dateTime"),
        "day": ("2024-02-29", "date"),
        "bytes": ("00FF", "hexBinary"),
        "tags": '[{"a":1}]',
    }
    packed = write("t.parquet.gz", gzip.compress((tmp_path / "t.parquet").read_bytes()))
    for path in (tmp_path / "t.parquet", packed):
        assert read(path, options={"nested": "text"})[0] == {"T/18446744073709551615": expected}


def test_sql_does_not_take_a_value_that_it_cannot_hold_for_null(workspace, tmp_path):
    seen = pa.array([1_700_000_000_123_456_789], pa.timestamp("ns"))
    pq.write_table(pa.table({"id": [1], "seen": seen}), file := tmp_path / "t.parquet")
    with pytest.raises(GraphingestError, match="query cannot see '2023-11-14T22:13:20.123456789'"):
        read(file, queries={"q": "SELECT seen FROM t"})
    with pytest.raises(GraphingestError, match="filter cannot see '2023-11-14T22:13:20.123456789'"):
        workspace.ingest(file).dataset.jobs.set("t", filter="seen > '2020-01-01'")


def test_json_lines_keep_every_digit_and_what_is_nested(write):
    lines = (
        '{"id": 1, "n": 0.1234567890123456789, "zip": "12", "on": "2024-02-29", "more": {"a": [1, "\\"2"]}}\n\n'
        '{"n": 1.234, "id": 2, "zip": null, "late": true}\n'
    )
    assert read(write("t.jsonl", lines), options={"nested": "text"})[0] == {
        "T/1": {
            "id": ("1", "integer"),
            "n": ("0.1234567890123456789", "decimal"),
            "zip": "12",
            "on": ("2024-02-29", "date"),
            "more": '{"a":[1,"\\"2"]}',
        },
        "T/2": {"id": ("2", "integer"), "n": ("1.234", "decimal"), "late": ("true", "boolean")},
    }
    with pytest.raises(SourceError, match="t.jsonl, line 4: the line is not valid JSON"):
        read(write("t.jsonl", lines + '{"id": 3,\n'))
