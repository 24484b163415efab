"""The true values of the Parquet columns that Arrow hands over as they are stored.

A logical type says what some of them mean. For others, it is the notes that the writer left in the footer.
"""

import json
import re
from collections.abc import Callable
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from graphingest.rdf.datatypes import Kind
from graphingest.sources.files.arrow_text import (
    NANOS_PER_DAY,
    concatenated,
    duration_text,
    each_distinct,
    is_moment,
    is_on_days,
    nanos_per_tick,
    spell_moment,
    text_of,
    through_duckdb,
    ticks_of,
)
from graphingest.sources.files.formats import ColumnFormat
from graphingest.sources.files.nested import leaves_of, map_leaves
from graphingest.sources.files.typed import format_of, with_infinities

Decoder = Callable[[pa.Array], pa.Array]
_SPARK = "org.apache.spark."
_MILLION = 10**6
# Days since 1970: 15 October 1582, when the Gregorian calendar began, and 1 March 0 in the Julian calendar.
_REFORM_DAY, _JULIAN_START = -141_427, -719_470
# Spark's note for each legacy mode, and the version before which that was the only mode.
_JULIAN_MOMENTS, _JULIAN_INT96 = ("legacyDateTime", (3, 0)), ("legacyINT96", (3, 1))
_MOMENT = pa.timestamp("us")
_PERIODS: dict[str, Callable[[int], str]] = {
    "D": lambda number: spell_moment(number * NANOS_PER_DAY, pa.date32()),
    "M": lambda number: f"{1970 + number // 12:04}-{number % 12 + 1:02}",
    "Q-DEC": lambda number: f"{1970 + number // 4:04}Q{number % 4 + 1}",
    **dict.fromkeys(("Y-DEC", "A-DEC"), lambda number: f"{1970 + number:04}"),
}


class ParquetTypes:
    """How the columns of one file are decoded. INT96 columns must have been read in milliseconds."""

    def __init__(self, parquet: pq.ParquetFile) -> None:
        self._schema = parquet.schema_arrow
        notes = parquet.metadata.metadata or {}
        self._notes = {
            key.decode(errors="replace"): text.decode(errors="replace") for key, text in notes.items()
        }
        self._is_duckdb = (parquet.metadata.created_by or "").startswith("DuckDB")
        spark = self._notes.get(f"{_SPARK}sql.parquet.row.metadata", "{}")
        self._spark_types = {each["name"]: each["type"] for each in json.loads(spark).get("fields", ())}
        self._geometries = json.loads(self._notes.get("geo", "{}")).get("columns", {})
        # Arrow tells of this logical type only in print. Spark 4.0 does not write it.
        self.has_variants = "(Variant(" in str(parquet.schema) or bool(re.search(r'ype":\s*"variant"', spark))
        leaves = map(parquet.schema.column, range(len(parquet.schema)))
        self._leaves = {each.name: [next(leaves) for _ in range(_count(each.type))] for each in self._schema}

    @property
    def has_julian_days(self) -> bool:
        """Whether the writer stored any kind of early day in the Julian calendar."""
        has_int96 = any(map(self.has_int96, self._leaves))
        return self._is_julian(*_JULIAN_MOMENTS) or (has_int96 and self._is_julian(*_JULIAN_INT96))

    def has_int96(self, name: str) -> bool:
        """Whether the column must also be read in nanoseconds."""
        return any(leaf.physical_type == "INT96" for leaf in self._leaves[name])

    def format(self, name: str) -> ColumnFormat:
        """The format that the column declares."""
        is_text = self._as_text(name, self._leaves[name][0])
        return ColumnFormat(Kind.STRING) if is_text else format_of(self._schema.field(name).type)

    def decode(self, name: str, array: pa.Array, in_nanoseconds: pa.Array | None) -> pa.Array:
        """The column's values, in a type that means what it says or else as text."""
        leaves, fine = iter(self._leaves[name]), leaves_of(in_nanoseconds)

        def decode_leaf(values: pa.Array) -> pa.Array:
            leaf, nanos = next(leaves), next(fine, None)
            if as_text := self._as_text(name, leaf):
                values = as_text(values)
            elif leaf.physical_type == "INT96":
                values = _int96(values, nanos, is_julian=self._is_julian(*_JULIAN_INT96))
            elif is_moment(values.type) and self._is_julian(*_JULIAN_MOMENTS):
                values = _from_julian(values)
            elif self._is_duckdb:
                values = _of_duckdb(values, leaf)
            values.validate(full=not pa.types.is_temporal(values.type))  # Arrow reads any bytes as UTF-8.
            return values

        return map_leaves(array, decode_leaf)

    def _as_text(self, name: str, leaf: pq.ColumnSchema) -> Decoder | None:
        """The decoder for a type that is stored as bytes or numbers, and published as text."""
        logical = json.loads(leaf.logical_type.to_json()).get("Type")
        if logical in ("Geometry", "Geography") or self._geometries.get(name, {}).get("encoding") == "WKB":
            return partial(through_duckdb, expression="st_astext(st_geomfromwkb(cell))")
        if logical == "Enum":
            return lambda values: values.cast(pa.string())
        if logical == "Interval":
            return _interval
        if (spark_type := str(self._spark_types.get(name))).startswith("interval "):
            return partial(_spark_interval, spark_type)
        marks = self._schema.field(name).metadata or {}
        if marks.get(b"ARROW:extension:name") == b"pandas.period":
            return partial(_period, json.loads(marks[b"ARROW:extension:metadata"])["freq"])
        return None

    def _is_julian(self, mark: str, since: tuple[int, int]) -> bool:
        """Whether days before 1582 are in the Julian calendar, as in Hive and in Spark before a version."""
        version = tuple(map(int, re.findall(r"\d+", self._notes.get(f"{_SPARK}version", ""))[:2]))
        return (
            _SPARK + mark in self._notes
            or bool(version and version < since)
            or self._notes.get("writer.date.proleptic") == "false"
        )


def _count(data_type: pa.DataType) -> int:
    """How many of the file's columns hold a value of this type."""
    data_type = getattr(data_type, "storage_type", data_type)
    return sum(_count(data_type.field(at).type) for at in range(data_type.num_fields)) or 1


def _int96(millis: pa.Array, nanos: pa.Array, *, is_julian: bool) -> pa.Array:
    """No unit of 64 bits holds all values. Nanoseconds wrap round, but still give the last six digits."""
    coarse, zone = ticks_of(millis), millis.type.tz
    rest = pc.subtract(ticks_of(nanos), pc.multiply(coarse, _MILLION))
    is_usual = is_on_days(millis, _REFORM_DAY) if is_julian else is_on_days(millis)
    micros = pc.divide(rest, 1000)
    moments = pc.add(pc.multiply(coarse, 1000), micros).view(pa.timestamp("us", zone))
    last_digits = pc.subtract(rest, pc.multiply(micros, 1000))
    if not (is_usual.false_count or pc.not_equal(last_digits, 0).true_count):
        return moments

    def spell(pair: str) -> str:
        whole, fraction = map(int, pair.split())
        total = _unwrapped(whole * _MILLION + fraction)
        return spell_moment(_gregorian(total) if is_julian else total, moments.type)

    spelt = pc.if_else(is_usual, moments, None).view(_MOMENT).cast(pa.string())
    usual = concatenated(pc.replace_substring(spelt, " ", "T"), pc.ascii_lpad(text_of(last_digits), 3, "0"))
    others = pc.if_else(is_usual, None, concatenated(text_of(coarse), " ", text_of(rest)))
    usual = concatenated(pc.ascii_rtrim(pc.ascii_rtrim(usual, "0"), "."), "Z" if zone else "")
    return pc.coalesce(usual, each_distinct(others, spell))


def _unwrapped(nanos: int) -> int:
    """Spark writes the farthest years with a negative day and time, which Arrow takes for unsigned."""
    if nanos < 2**31 * NANOS_PER_DAY:
        return nanos
    nanos -= 2**32 * NANOS_PER_DAY + (2**64 if nanos % 1000 else 0)
    return ((nanos // 1000 + 2**63) % 2**64 - 2**63) * 1000


def is_before_reform(array: pa.Array) -> pa.Array:
    """Which dates or timestamps lie before the Gregorian calendar began."""
    return is_on_days(array, -(2**63), _REFORM_DAY - 1)


def _from_julian(array: pa.Array) -> pa.Array:
    is_old = is_before_reform(array)
    if not is_old.true_count:
        return array
    unit, old = nanos_per_tick(array.type), pc.if_else(is_old, ticks_of(array), None)
    spelt = each_distinct(old, lambda ticks: spell_moment(_gregorian(ticks * unit), array.type))
    return pc.coalesce(spelt, text_of(pc.if_else(is_old, None, array)))


def _gregorian(nanos: int) -> int:
    """The moment whose Gregorian date reads as this one's Julian date does, which is what the user wrote."""
    if (day := nanos // NANOS_PER_DAY) >= _REFORM_DAY:
        return nanos
    centuries = (day - _JULIAN_START) // 36_525
    return nanos + (2 - centuries + centuries // 4) * NANOS_PER_DAY


def _of_duckdb(array: pa.Array, leaf: pq.ColumnSchema) -> pa.Array:
    """Most writers mark every time of day as UTC. DuckDB marks only those that are."""
    if pa.types.is_time(array.type) and json.loads(leaf.logical_type.to_json()).get("isAdjustedToUTC"):
        return concatenated(text_of(array), "Z")
    return with_infinities(array)


def _interval(array: pa.Array) -> pa.Array:
    """Months, days and milliseconds, each in 4 bytes."""

    def number(at: int) -> pa.Array:
        return pc.binary_slice(array, 4 * at, 4 * at + 4).view(pa.uint32()).cast(pa.int64())

    return duration_text(number(2), 1000, number(0), number(1))


def _spark_interval(spark_type: str, array: pa.Array) -> pa.Array:
    numbers = array.cast(pa.int64())
    if spark_type.endswith(("year", "month")):
        return duration_text(pc.multiply(numbers, 0), 1, numbers)
    return duration_text(numbers, _MILLION)


def _period(frequency: str, array: pa.Array) -> pa.Array:
    if frequency not in _PERIODS:
        raise ValueError(f"pandas periods of the frequency {frequency} are not supported")
    return each_distinct(array, _PERIODS[frequency])
