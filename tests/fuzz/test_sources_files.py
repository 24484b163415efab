"""Whatever a file holds, its readers give its cells exactly or raise an error of ours, in linear time."""

import csv
import io
import json
import time
from contextlib import suppress
from datetime import date, datetime
from functools import partial

import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import graphingest
from graphingest import SourceError
from graphingest.rdf.datatypes import Kind
from graphingest.sources.documents.json_reader import decoded, json_of
from graphingest.sources.files.cells import as_rows
from graphingest.sources.files.delimited import read_delimited
from graphingest.sources.files.inference import Evidence, count_misfits
from graphingest.sources.files.options import Options
from graphingest.sources.files.paths import newest_names
from graphingest.sources.files.spellings import MISSING_MARKS, count_spellings
from graphingest.sources.files.streams import DataFile
from graphingest.sources.files.values import cell_values


def joined(pieces, most):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


MARKS = [*",;\t|\"'\\ \n\r", "\r\n", ", ", '""', "a", "é", "1", "NULL", "\0", "\x1a", "\ufdd0", "\ufeff"]
LINES = [
    "id,name,v\n",
    "1,a,2\n",
    ",,\n",
    "Total,,4\n",
    ",,4\n",
    "sep=;\n",
    "# a b\n",
    "Source: x\n",
    "--,--,--\n",
]
SPELT = [*"0129.,-+()/: $€−eET", "12", "000", "2024", "Mar", " PM", "Z", "+05:30", "inf", "no", "٣"]
CELLS = st.lists(st.tuples(joined(MARKS, 5), joined(MARKS, 5)), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    """The tables and the findings that a reader gives for some content."""
    path = tmp_path_factory.mktemp("fuzz") / "t"

    def run(content, reader=read_delimited, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        tables = []
        options = Options({name.replace("_", "-"): value for name, value in options.items()})
        return tables, reader(DataFile(path, "t", "csv"), options, tables.append)

    return run


def rows_of(tables):
    return [row for table in tables for row in as_rows(table)]


@given(joined(MARKS + LINES * 2, 16) | st.binary(max_size=20))
def test_any_text_is_read_or_refused(parse, content):
    with suppress(SourceError):
        tables, parsed = parse(content, max_rejected="99")
        assert all(table.column_names == parsed.columns for table in tables)
        assert len(set(parsed.columns)) == len(parsed.columns)


@given(CELLS, st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_what_a_csv_writer_wrote_is_read_back(parse, cells, separator, line_end, quote_all):
    rows = [[str(at), *row, "7"] for at, row in enumerate(cells)]
    text = io.StringIO(newline="")
    quoting = csv.QUOTE_ALL if quote_all or "\r" in "".join(map("".join, rows)) else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([["id", "name", "city", "amount"], *rows])
    tables, parsed = parse(text.getvalue(), encoding="utf-8")
    assert (parsed.columns, rows_of(tables), parsed.rejected) == (["id", "name", "city", "amount"], rows, [])


@given(CELLS, st.sampled_from([("double", '"', '""'), ("single", "'", "''"), ("backslash", '"', '\\"')]))
def test_spaces_after_separators_go_and_those_in_cells_stay(parse, cells, style):
    name, quote, escaped = style

    def quoted(cell):
        return (
            quote
            + (cell.replace("\\", "\\\\") if name == "backslash" else cell).replace(quote, escaped)
            + quote
        )

    rows = [["1", "a", "b"]] * 20 + [[f"5{quote} pipe", *row] for row in cells]
    text = "id, name, city\n" + "".join(f"{n}, {quoted(a)}, {quoted(b)}\n" for n, a, b in rows)
    assert rows_of(parse(text, quoting=name, encoding="utf-8", footer_rows="0")[0]) == rows


def read_column(cells, **options):
    array = pa.array(cells, pa.string())
    counts = count_spellings(array, None)
    format = Evidence({"v": [counts]}, Options(options), {}, True).formats()["v"]
    found = cell_values(array, format, (), writes_null=False)
    parts = (found.values, found.exact, found.misfits)
    return format, counts, *([None] * len(cells) if each is None else each.to_pylist() for each in parts)


@given(
    st.lists(joined(SPELT, 7), min_size=1, max_size=3),
    st.sampled_from([{}, *({"type": kind.value} for kind in Kind if kind is not Kind.BINARY)]),
)
def test_each_cell_is_a_value_or_is_kept_as_written(cells, options):
    format, counts, *columns = read_column(cells, **options)
    for cell, (value, exact, misfit) in zip(cells, zip(*columns, strict=True), strict=True):
        is_missing = not cell.strip() or (
            cell.strip() in MISSING_MARKS and format.type not in (None, Kind.STRING)
        )
        assert sum(each is not None for each in (value, exact, misfit)) == (not is_missing)
        assert misfit in (None, cell)
    assert format.serials or sum(each is not None for each in columns[2]) >= min(
        count_misfits(counts, format), 1
    )


@given(
    st.lists(st.decimals(-(10**15), 10**15, places=2), min_size=1, max_size=3),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["-{}", "−{}", "({})", "{}-"]),
    st.sampled_from(["{}", "${}", "{} €", "CHF {}"]),
)
def test_an_amount_keeps_its_value_however_it_is_spelt(amounts, marks, minus, currency):
    digits = (f"{abs(each):,}".translate(str.maketrans(",.", marks)) for each in amounts)
    cells = [
        (minus if n < 0 else "{}").format(currency.format(text))
        for n, text in zip(amounts, digits, strict=True)
    ]
    assert read_column(cells)[2] == amounts


@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)).map(lambda each: each.replace(microsecond=0)), max_size=3),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%B %d, %Y"]),
    st.sampled_from([" %H:%M:%S", "T%H:%M:%S", " %I:%M:%S %p"]),
)
def test_a_moment_keeps_its_value_however_it_is_spelt(moments, day, clock):
    moments = [*moments, datetime(2024, 2, 29)]
    assert read_column([each.strftime(day + clock) for each in moments])[2] == moments


FEW = settings(max_examples=settings.default.max_examples // 8)  # Each opens a DuckDB.
KEYS = st.text('ab.$*"\\é', min_size=1, max_size=3)
NUMBERS = st.sampled_from(["0.1234567890123456789", "-123456789012345678901234567890", "1.50", "1E400", "7"])
TEXTS = joined([*MARKS, "\x01", "\u2028", "😀", "-1", "~"], 4).map(json.dumps)
NESTED = st.lists(NUMBERS | TEXTS, max_size=2).map(lambda each: '{"k":[' + ",".join(each) + "]}")


@FEW
@given(
    st.lists(st.dictionaries(KEYS, NUMBERS | TEXTS | NESTED, min_size=1, max_size=3), min_size=1, max_size=3)
)
def test_json_keeps_each_text_and_digit(objects):
    spelt = partial(json.loads, parse_float=lambda text: ("number", text))
    for each in objects:
        text = "{" + ", ".join(f"{json.dumps(key)}: {value}" for key, value in each.items()) + "}"
        assert spelt(json_of(decoded(text))) == spelt(text)


@FEW
@given(
    joined(
        [
            *'{}[]:,"\\\n -',
            '{"a":',
            '"b"',
            "1",
            "1e",
            "NaN",
            "-Infinity",
            "null",
            "}\n",
            '"\\ud800"',
            '"\\u0000"',
        ],
        9,
    )
)
@example('{"a":1,}')
def test_any_json_line_is_a_row_or_is_rejected(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("lines")
    (folder / "t.jsonl").write_text('{"id":1}\n' + text)
    options = {"max-rejected": "99", "nested": "text"}
    with graphingest.open(folder / "workspace") as workspace, suppress(SourceError):
        (job,) = workspace.ingest(folder / "t.jsonl", options=options, graph_store="never").run.jobs
        assert job.rows + job.rejected == 1 + sum(bool(line.strip()) for line in text.split("\n"))


@given(
    st.lists(st.dates(date(1990, 1, 1), date(2099, 1, 1)), min_size=1, max_size=4, unique=True),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%d.%m.%Y", "%m-%d-%Y", "%d%m%Y", "%Y/%m/%d", "%Y%m%dT1200"]),
    st.sampled_from(["sales_{}.csv", "{}.csv", "v2 {} final.csv", "store7_{}.csv", "{}_2.csv"]),
)
def test_the_newest_name_is_never_ruled_out(days, spelling, form):
    names = {day: form.format(day.strftime(spelling)) for day in days}
    assert names[max(days)] in newest_names(list(names.values()))


@pytest.mark.parametrize(
    "piece", ['"', ',"', '"a" ', ", ", "1 111", "1.111", "\n", "'a',", "a,b,c\n", "end of ", ",\n"]
)
def test_a_long_run_of_one_piece_takes_linear_time(parse, piece):
    """At this length, quadratic time is minutes."""
    start = time.process_time()
    with suppress(SourceError):
        parse("id,v\n1,2\n3,4\n" + piece * (100_000 // len(piece)) + "x", max_rejected="999999")
    assert time.process_time() - start < 3
