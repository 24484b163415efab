"""Sorts a batch of one column's values into typed values, exact lexical forms and values that do not fit."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.rdf.datatypes import SINGLE_PRECISION, Kind, ValueType
from graphingest.rdf.lexical import CLOCK_PATTERN, DATE_PATTERN, canonical
from graphingest.storage.rowsets import EXACT_SUFFIX, MISFIT_SUFFIX, ColumnSql, StoredColumn

_UNDECLARED_SCALE = 10
_FEW_TEXTS = 100
_NO_TEXT = pa.scalar(None, pa.string())
_ARROW_TYPES = {
    Kind.STRING: pa.string(),
    Kind.INTEGER: pa.int64(),
    Kind.DOUBLE: pa.float64(),
    Kind.BOOLEAN: pa.bool_(),
    Kind.DATE: pa.date32(),
    Kind.TIME: pa.time64("us"),
    Kind.BINARY: pa.binary(),
}
_TIME = rf"{CLOCK_PATTERN}:[0-5][0-9](\.[0-9]{{1,6}})?"
_USUAL_SPELLINGS = {
    Kind.INTEGER: r"-?[0-9]{1,19}",
    Kind.DOUBLE: r"-?[0-9]{1,20}(\.[0-9]+)?([eE][+-]?[0-9]{1,2})?",
    Kind.BOOLEAN: "0|1|true|false",
    Kind.DATE: DATE_PATTERN,
    Kind.TIME: _TIME,
}


@dataclass(frozen=True)
class Values:
    """One column of a batch. A reader gives `values` in the column's Arrow type, or as text to be checked.

    Each row is non-null in at most one of the arrays.
    """

    values: pa.Array
    misfits: pa.Array | None = None
    exact: pa.Array | None = None


def arrow_type(value_type: ValueType) -> pa.DataType:
    """The type in which values are stored."""
    if value_type.kind is Kind.DATETIME:
        return pa.timestamp("us", "UTC" if value_type.zoned else None)
    if value_type.kind is not Kind.DECIMAL:
        return _ARROW_TYPES[value_type.kind]
    scale = _UNDECLARED_SCALE if value_type.scale is None else min(max(value_type.scale, 0), 30)
    if value_type.scale and scale <= 0:
        scale = 1  # `lexical_sql` expects a decimal point unless the declared scale is 0.
    # Always a digit before the point: DuckDB prints DECIMAL(2,2) as ".50".
    small = value_type.precision is not None and max(value_type.precision, scale) < 18
    return pa.decimal128(18 if small else 38, scale)


def fit(column: Values, value_type: ValueType) -> Values:
    """The column with `values` in its stored type. Nothing is rounded: the rest goes to the companions."""
    target = arrow_type(value_type)
    if column.values.type == target:
        fitted = column
    else:
        texts = column.values.cast(pa.string())
        typed = _parse_usual(texts, value_type)
        fitted = Values(typed, column.misfits)
        if typed.null_count > texts.null_count:
            fitted = _fit_unusual(pc.if_else(typed.is_null(), texts, _NO_TEXT), fitted, value_type)
    if value_type.kind is Kind.DOUBLE and value_type.precision == SINGLE_PRECISION:
        return Values(_shortest_singles(fitted.values), fitted.misfits)
    return fitted


def as_table(column: Values, value_type: ValueType) -> tuple[pa.Table, ColumnSql]:
    """The column as it would be stored, and expressions on it for `Engine.evaluate`."""
    fitted = fit(column, value_type)
    arrays = {"v": fitted.values, "v" + EXACT_SUFFIX: fitted.exact, "v" + MISFIT_SUFFIX: fitted.misfits}
    stored = StoredColumn("", "v", value_type, 1, fitted.exact is not None, fitted.misfits is not None)
    return pa.table({field: arrays[field] for field in stored.fields}), ColumnSql(stored, "r")


def _shortest_singles(doubles: pa.Array) -> pa.Array:
    """A 4-byte float that was widened, such as 32.380001068115234, as the number its owner wrote."""
    singles = doubles.cast(pa.float32())
    shortest = singles.cast(pa.string()).cast(pa.float64())
    return pc.if_else(pc.equal(singles.cast(pa.float64()), doubles), shortest, doubles)


def _usual_spelling(value_type: ValueType) -> str | None:
    target = arrow_type(value_type)
    if value_type.kind is Kind.DECIMAL:
        fraction = rf"(\.[0-9]{{1,{target.scale}}})?" if target.scale else ""
        return rf"-?[0-9]{{1,{target.precision - target.scale}}}{fraction}"
    if value_type.kind is Kind.DATETIME:
        return f"{DATE_PATTERN}[T ]{_TIME}" + (r"(Z|\+00|\+00:00)" if value_type.zoned else "")
    return _USUAL_SPELLINGS.get(value_type.kind)


def _parse_usual(texts: pa.Array, value_type: ValueType) -> pa.Array:
    """The texts that are spelt the usual way, typed; NULL for all others."""
    if pattern := _usual_spelling(value_type):
        usual = _match(texts, pattern)
        if value_type.kind in (Kind.DATE, Kind.DATETIME):
            usual = pc.and_not(usual, pc.starts_with(texts, "0000"))
        try:
            return _cast(pc.if_else(usual, texts, _NO_TEXT), value_type)
        except pa.ArrowInvalid:
            pass  # One value such as 2024-02-30 fails the whole cast, so each is looked at alone.
    return pa.nulls(len(texts), arrow_type(value_type))


def _match(texts: pa.Array, pattern: str) -> pa.Array:
    """Which texts match. Python does a few itself, since Arrow compiles the pattern at each call."""
    if len(texts) > _FEW_TEXTS:
        return pc.match_substring_regex(texts, f"^(?:{pattern})$")
    matches = re.compile(pattern).fullmatch
    return pa.array([text is not None and bool(matches(text)) for text in texts.to_pylist()], pa.bool_())


def _cast(texts: pa.Array, value_type: ValueType) -> pa.Array:
    if value_type.kind is Kind.TIME:  # Arrow parses no bare times.
        texts = pc.binary_join_element_wise("1970-01-01T", texts, "").cast(pa.timestamp("us"))
    return texts.cast(arrow_type(value_type))


def _fit_unusual(texts: pa.Array, usual: Values, value_type: ValueType) -> Values:
    """Look at each distinct text that the fast path left, and merge the outcome with its result."""
    encoded = texts.dictionary_encode()
    forms = [canonical(text, value_type.kind) for text in encoded.dictionary.to_pylist()]
    lexical = pa.array(forms, pa.string())
    if value_type.kind is Kind.DOUBLE:
        typed = _cast(lexical, value_type)
    elif value_type.kind is Kind.INTEGER:
        held = [
            form if form and len(form) <= 20 and -(2**63) <= int(form) < 2**63 else None for form in forms
        ]
        typed = _cast(pa.array(held, pa.string()), value_type)
    else:
        typed = _parse_usual(lexical, value_type)
    exact = pc.if_else(typed.is_null(), lexical, _NO_TEXT).take(encoded.indices)
    misfits = pc.if_else(lexical.is_null(), encoded.dictionary, _NO_TEXT).take(encoded.indices)
    return Values(
        pc.coalesce(usual.values, typed.take(encoded.indices)),
        misfits if usual.misfits is None else pc.coalesce(usual.misfits, misfits),
        exact,
    )
