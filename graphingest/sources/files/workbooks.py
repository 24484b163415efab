"""Reads the sheets of Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.errors import SourceError
from graphingest.sources.files import streams
from graphingest.sources.files.cells import NULL_WORD, Parsed, Sink
from graphingest.sources.files.footers import FOOTER_ROWS, footer_start
from graphingest.sources.files.formats import Layout
from graphingest.sources.files.layout import SAMPLE_ROWS, as_rows, find_header
from graphingest.sources.files.options import Options
from graphingest.sources.files.spellings import Hint
from graphingest.sources.files.streams import DataFile
from graphingest.storage.writing import BATCH_ROWS

if TYPE_CHECKING:
    from fastexcel import ExcelReader

_MAX_CELLS = 50_000_000
_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)[0-9]+"[^>/]*>')
_LAST_CELL = re.compile(rb'(?s).*<(?:\w+:)?c r="[A-Z]+([0-9]+)"[^>/]*>')
_NO_TEXT = pa.scalar(None, pa.string())
# Excel shows 15 digits. What a formula leaves beyond them is noise.
_NOISE = 1e-15
_DAY_ZERO = datetime(1899, 12, 31)


@contextmanager
def _open(file: DataFile, options: Options, *, measure: bool = False) -> Iterator["ExcelReader"]:
    import fastexcel

    with streams.faults(file, fastexcel.FastExcelError, zipfile.BadZipFile):
        with streams.open_bytes(file, options) as stream:
            content = stream.read()
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                streams.require_unpacked_size(file, sum(each.file_size for each in archive.filelist), options)
                for name in archive.namelist() if measure else ():
                    if "worksheets/" in name and name.endswith(".xml"):
                        _require_extent(file, archive, name)
        yield fastexcel.read_excel(content)


def _require_extent(file: DataFile, archive: zipfile.ZipFile, name: str) -> None:
    """A sheet is held as one rectangle, so a single far cell could take all memory."""
    letters, rows = {b"A"}, 0
    with archive.open(name) as stream:
        while chunk := stream.read(streams.CHUNK_SIZE) + stream.readline(1000):
            letters.update(_CELL.findall(chunk))
            rows = max(rows, int(last[1]) if (last := _LAST_CELL.match(chunk)) else 0)
    widest = max(letters, key=lambda each: (len(each), each))
    columns = sum((letter - 64) * 26**at for at, letter in enumerate(reversed(widest)))
    if rows * columns > _MAX_CELLS:
        raise SourceError(
            f"A sheet of {file.name} spans {rows:,} rows and {columns:,} columns, "
            f"and the limit is {_MAX_CELLS:,} cells.",
            "Delete any stray cell far from the table, or save the sheet as CSV.",
        )


def list_sheets(file: DataFile, options: Options) -> dict[str, bool]:
    """Each sheet that has cells, and whether it is hidden. This also refuses a workbook that is too large."""
    with _open(file, options, measure=True) as workbook:
        hidden, filled = {}, []
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, n_rows=0)
            hidden[name] = sheet.visible != "visible"
            filled += [name] * bool(sheet.total_height)
    # An empty workbook keeps a sheet, so that it is reported as any empty file is.
    return {name: hidden[name] for name in filled or list(hidden)[:1]}


def read_sheet(file: DataFile, options: Options, sink: Sink) -> Parsed:
    """Give the rows of one sheet to `sink`, with numbers and dates spelt as a clean CSV file has them."""
    with _open(file, options) as workbook:
        # A column is read as one type, and each type tells something about a cell that the others hide.
        texts, numbers, moments = (
            workbook.load_sheet(file.sheet or 0, header_row=None, skip_rows=0, dtypes=kind).to_arrow().columns
            for kind in ("string", "float", "datetime")
        )
    streams.require_width(file, len(texts))
    cells = [_spelt(*each) for each in zip(texts, numbers, moments, strict=True)]
    table = pa.table({str(at): text for at, (text, _) in enumerate(cells)})
    given = options.number("header-line")
    skipped = max(0, (given or 0) - 1)
    count = 0 if given == 0 else options.number("header-rows")
    header = find_header(as_rows(table.slice(skipped, SAMPLE_ROWS)), None if given is None else 0, count)
    if header is None:
        return Parsed(Layout(), [])
    above, notes = skipped + header.start + header.rows, options.number("footer-rows")
    table = table.slice(above).rename_columns(header.names)
    tail = max(0, len(table) - FOOTER_ROWS - (notes or 0))
    end, footer = footer_start(as_rows(table.slice(tail)), table.num_columns, notes)
    for batch in table.slice(0, tail + end).to_batches(BATCH_ROWS):
        sink(pa.table(batch))
    line = skipped + header.start + 1 if header.rows else 0
    layout = Layout(header_line=line, header_rows=header.rows, footer_rows=footer)
    parsed = Parsed(layout, header.names, header.unnamed)
    for name, (_, fractions) in zip(header.names, cells, strict=True):
        parsed.hints[name][Hint.TRUE_FRACTION] = fractions.slice(above, tail + end).true_count
    return parsed


def _are_durations(moments: pa.Array) -> bool:
    """A span such as 30:00 hours comes as a moment in the first days of 1900."""
    if not len(moments) or not datetime(1900, 1, 1) <= pc.max(moments).as_py() < datetime(1900, 3, 1):
        return False
    return bool(
        pc.min(moments).as_py() >= _DAY_ZERO
        and pc.not_equal(moments, pc.floor_temporal(moments, unit="day")).true_count
    )


def _spelt(text: pa.Array, number: pa.Array, moment: pa.Array) -> tuple[pa.Array, pa.Array]:
    """A column's cells as text, and which of them are numbers with a fraction."""
    is_number = pc.and_(
        pc.and_(number.is_valid(), moment.is_valid()), pc.match_substring_regex(text, "^-?[0-9]")
    ).fill_null(False)
    # The text of a number is rounded to nine places.
    error = pc.abs(pc.subtract(pc.if_else(is_number, text, _NO_TEXT).cast(pa.float64()), number))
    is_rounded = pc.greater(error, pc.multiply(pc.abs(number), _NOISE)).fill_null(False)
    text = pc.if_else(is_rounded, number.cast(pa.string()), text)
    is_moment = pc.and_(moment.is_valid(), number.is_null())
    if _are_durations(moment.filter(is_moment)):
        hours = pc.hours_between(pa.scalar(_DAY_ZERO, moment.type), moment).cast(pa.string())
        text = pc.if_else(
            is_moment, pc.binary_join_element_wise(hours, pc.utf8_slice_codeunits(text, 13), ""), text
        )
    elif is_moment.true_count:
        # A time of day is stored on day zero, and a date at midnight.
        times = pc.replace_substring_regex(text, "^(?:1899-12-3[01]|1904-01-01) ", "")
        text = pc.if_else(is_moment, pc.replace_substring_regex(times, " 00:00:00$", ""), text)
    text = text.fill_null("")
    return (
        pc.if_else(pc.equal(text, NULL_WORD), _NO_TEXT, text),
        pc.and_(is_number, pc.match_substring(text, ".")),
    )
