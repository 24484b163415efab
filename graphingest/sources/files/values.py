"""Turns cells into the values of a column's format. Each distinct cell of a batch is looked at once."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.rdf.datatypes import Kind
from graphingest.rdf.lexical import DATE_PATTERN
from graphingest.sources.files.amounts import GAP, plain
from graphingest.sources.files.cells import NULL_WORD, NUMBER_TYPES, TEXT_TYPES, has_type, texts_of
from graphingest.sources.files.formats import ColumnFormat
from graphingest.sources.files.inference import accepted
from graphingest.sources.files.spellings import (
    DATES,
    MISSING_MARKS,
    MONTHS,
    OF_CELLS,
    TRUE_WORDS,
    Spelling,
    by_spelling,
)
from graphingest.storage.typed_values import Values, fit

_NO_TEXT = pa.scalar(None, pa.string())
_REST = r"(?:T|,? +)?(?P<time>.*)"
_PARTS = {
    "ymd": rf"^(?P<year>\d+)\D(?P<month>\d+)\D(?P<day>\d+){_REST}",
    "dmy": rf"^(?P<day>\d+)\D(?P<month>\d+)\D(?P<year>\d+){_REST}",
    "mdy": rf"^(?P<month>\d+)\D(?P<day>\d+)\D(?P<year>\d+){_REST}",
}
_CLOCK = r"^(?P<hour>\d+)(?P<minute>:\d\d)(?P<second>[:.,\d]*) ?(?P<half>(?i:[ap]m)?) ?(?P<zone>.*)"
# As in POSIX, a year of two digits lies from 1969 to 2068.
_LAST_SHORT_YEAR = 68
_SERIAL_OF_1970 = 25569
# A double holds any number of so many digits, unless it is smaller than this.
_SAFE_DIGITS, _SMALLEST = 15, 1e-307


def cell_values(
    cells: pa.Array,
    format: ColumnFormat,
    missing: Collection[str],
    *,
    writes_null: bool,
    is_json: bool = False,
) -> Values:
    """A batch of one column. What does not fit is kept just as the file has it.

    JSON has null for a missing value, so there a mark such as N/A is a value.
    """
    if format.type in (None, Kind.STRING):
        cells = texts_of(cells) if writes_null else texts_of(cells).fill_null(NULL_WORD)
        is_missing = pc.is_in(pc.utf8_trim_whitespace(cells), pa.array(["", *missing]))
        return Values(pc.if_else(is_missing, _NO_TEXT, cells) if is_missing.true_count else cells)
    if not pa.types.is_struct(cells.type):
        return _of_texts(cells, format, missing, () if is_json else MISSING_MARKS)
    texts, is_text = cells.field("text"), has_type(cells, TEXT_TYPES)
    written = _of_texts(pc.if_else(is_text, texts, _NO_TEXT), format, missing)
    typed = pc.if_else(pc.or_(is_text, pc.is_in(texts, pa.array(["", *missing]))), _NO_TEXT, texts)
    wanted = [type for type, spelling in OF_CELLS.items() if spelling in accepted(format)]
    forms = pc.if_else(has_type(cells, wanted), typed, _NO_TEXT)
    if format.type is Kind.DATETIME:
        forms = pc.if_else(pc.match_substring(forms, ":"), forms, _joined(forms, " 00:00:00"))
    # A number may stand for another kind of value: 1 for true, or 45741 for a day.
    rest = pc.if_else(pc.and_(forms.is_null(), _may_be_converted(cells, format)), typed, _NO_TEXT)
    typed = pc.if_else(rest.is_null(), typed, _NO_TEXT)
    parts = written, _of_texts(rest, replace(format, convention="point"), ()), _fitted(forms, typed, format)
    return Values(
        *(_merged([getattr(part, name) for part in parts]) for name in ("values", "misfits", "exact"))
    )


def _may_be_converted(cells: pa.StructArray, format: ColumnFormat) -> pa.Array:
    return has_type(cells, NUMBER_TYPES if format.serials or format.type is Kind.BOOLEAN else ())


def _merged(arrays: list[pa.Array | None]) -> pa.Array | None:
    present = [each for each in arrays if each is not None]
    return pc.coalesce(*present) if present else None


def _fitted(forms: pa.Array, written: pa.Array, format: ColumnFormat) -> Values:
    """The values of standard forms. Where there is none, or it is no value, the `written` is a misfit."""
    fitted = fit(Values(forms), format.value_type)
    values = _unrounded(fitted.values, forms) if format.type is Kind.DOUBLE else fitted.values
    is_read = (
        values.is_valid() if fitted.exact is None else pc.or_(values.is_valid(), fitted.exact.is_valid())
    )
    misfits = pc.if_else(is_read, _NO_TEXT, written)
    return Values(values, misfits if misfits.null_count < len(misfits) else None, fitted.exact)


def _unrounded(doubles: pa.Array, forms: pa.Array) -> pa.Array:
    """Without each double that, printed with as many digits as its text has, is another number."""
    # Most texts are short, or are the shortest that give their double.
    is_long = pc.or_(pc.greater(pc.binary_length(forms), _SAFE_DIGITS), pc.less(pc.abs(doubles), _SMALLEST))
    positions = pc.indices_nonzero(pc.and_(is_long, doubles.is_valid()))
    written, shortest = (
        pc.ascii_ltrim(
            pc.replace_substring(pc.list_element(pc.split_pattern(pc.ascii_lower(each), "e"), 0), ".", ""),
            "-0",
        )
        for each in (forms.take(positions), doubles.take(positions).cast(pa.string()))
    )
    if not len(doubtful := positions.filter(pc.not_equal(written, shortest))):
        return doubles
    pairs = zip(
        map(Decimal, forms.take(doubtful).to_pylist()), doubles.take(doubtful).to_pylist(), strict=True
    )
    is_rounded = [
        text != Decimal(f"{double:.{len(text.as_tuple().digits) - 1}e}") and text != Decimal(repr(double))
        for text, double in pairs
    ]
    lost = pc.is_in(forms, forms.take(doubtful.filter(pa.array(is_rounded))))
    return pc.if_else(lost, None, doubles)


def _of_texts(
    cells: pa.Array, format: ColumnFormat, missing: Collection[str], marks: Collection[str] = MISSING_MARKS
) -> Values:
    encoded = cells.dictionary_encode()
    written, texts = encoded.dictionary, pc.utf8_trim_whitespace(encoded.dictionary)
    is_missing = pc.is_in(texts, pa.array(["", *missing, *marks]))
    texts = plain(texts, (format.currency,) if format.currency else (), brackets=format.brackets)
    texts = _with_serials_as_dates(texts) if format.serials else texts
    wanted, forms = accepted(format), pa.nulls(len(texts), pa.string())
    for spelling, positions in by_spelling(pc.if_else(is_missing, "", texts)):
        if spelling in wanted:
            places = pc.inverse_permutation(positions.cast(pa.int64()), max_index=len(texts) - 1)
            forms = pc.coalesce(forms, _standard(texts.take(positions), spelling, format).take(places))
    fitted = _fitted(forms, pc.if_else(is_missing, _NO_TEXT, written), format)
    parts = fitted.values, fitted.misfits, fitted.exact
    return Values(*(None if each is None else each.take(encoded.indices) for each in parts))


def _with_serials_as_dates(texts: pa.Array) -> pa.Array:
    """A spreadsheet counts days. Smaller numbers than these are more likely years, and larger ones codes."""
    is_serial = pc.match_substring_regex(texts, r"^[1-9]\d{4}(?:[.,]\d+)?$")
    days = pc.replace_substring(pc.if_else(is_serial, texts, _NO_TEXT), ",", ".").cast(pa.float64())
    seconds = pc.round(pc.multiply(pc.subtract(days, _SERIAL_OF_1970), 86400)).cast(pa.int64())
    moments = seconds.cast(pa.timestamp("s")).cast(pa.string())
    return pc.coalesce(pc.replace_substring(moments, " 00:00:00", ""), texts)


def _standard(texts: pa.Array, spelling: Spelling, format: ColumnFormat) -> pa.Array:
    """Texts of one spelling in the form that databases give."""
    if format.type is Kind.BOOLEAN:
        return pc.match_substring_regex(texts, f"^(?i:1|t|y|{TRUE_WORDS})$").cast(pa.string())
    if spelling in DATES:
        return _moments(texts, spelling, format)
    if spelling is Spelling.TIME:
        return _times(texts)
    if _all_match(texts, r"-?\d+" if format.convention == "comma" else r"-?\d+(?:\.\d+)?"):
        digits = texts
    else:
        groups = r"\." if format.convention == "comma" else ","
        digits = pc.replace_substring(pc.replace_substring_regex(texts, rf"^\+|{groups}|{GAP}", ""), ",", ".")
        digits = pc.replace_substring_regex(digits, r"^(-?)\.", r"\10.")
    return pc.replace_substring_regex(digits, r"\.0+$", "") if spelling is Spelling.WHOLE_POINT else digits


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return not pc.match_substring_regex(texts, f"^(?:{pattern})$").false_count


def _joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _moments(texts: pa.Array, spelling: Spelling, format: ColumnFormat) -> pa.Array:
    if _all_match(
        texts, DATE_PATTERN + ("" if format.type is Kind.DATE else r"[T ]\d\d:\d\d:\d\d(?:\.\d+)?Z?")
    ):
        return texts
    order = "ymd" if spelling is Spelling.YEAR_FIRST else format.convention or ""
    if spelling in (Spelling.NAMED_MONTH, Spelling.NAMED_MONTH_SHORT_YEAR):
        texts, order = _with_month_numbers(texts), "dmy"
    parts = pc.extract_regex(texts, _PARTS[order])
    year, month, day, time = (parts.field(name) for name in ("year", "month", "day", "time"))
    century = pc.if_else(pc.greater(year.cast(pa.int32()), _LAST_SHORT_YEAR), "19", "20")
    year = pc.if_else(pc.equal(pc.utf8_length(year), 2), _joined(century, year), year)
    dates = _joined(year, "-", pc.utf8_lpad(month, 2, "0"), "-", pc.utf8_lpad(day, 2, "0"))
    has_time = pc.not_equal(time, "")
    moments = _joined(dates, "T", _times(pc.if_else(has_time, time, "0:00")))
    if format.type is Kind.DATE:
        return pc.if_else(has_time, moments, dates)
    if format.zoned:
        with suppress(pa.ArrowInvalid):  # One impossible date fails the cast. The offsets then stay.
            zoned = pc.if_else(pc.match_substring_regex(moments, "T.*[-+]"), moments, _NO_TEXT)
            return pc.coalesce(zoned.cast(pa.timestamp("us", "UTC")).cast(pa.string()), moments)
    return moments


def _with_month_numbers(texts: pa.Array) -> pa.Array:
    """`4 Mar 2025` and `March 4th, 2025` as `4/3/2025`."""
    texts = pc.replace_substring_regex(texts, r"^(\pL+)\.? (\d+)(?:st|nd|rd|th)?", r"\2 \1")
    for number, month in enumerate(MONTHS, 1):
        named = rf"^(\d+)(?:st|nd|rd|th|\.)?[ -]?(?i:{month})\.?,?[ -]?(\d\d)"
        texts = pc.replace_substring_regex(texts, named, rf"\1/{number}/\2")
    return texts


def _times(texts: pa.Array) -> pa.Array:
    parts = pc.extract_regex(texts, _CLOCK)
    hour, half = parts.field("hour").cast(pa.int32()), pc.utf8_lower(parts.field("half"))
    hour = pc.if_else(pc.and_(pc.equal(half, "am"), pc.equal(hour, 12)), 0, hour)
    hour = pc.if_else(pc.and_(pc.equal(half, "pm"), pc.less(hour, 12)), pc.add(hour, 12), hour)
    second = pc.replace_substring(parts.field("second"), ",", ".")
    return _joined(
        pc.utf8_lpad(hour.cast(pa.string()), 2, "0"),
        parts.field("minute"),
        pc.if_else(pc.equal(second, ""), ":00", second),
        pc.replace_substring(parts.field("zone"), "UTC", "Z"),
    )
