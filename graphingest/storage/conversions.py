"""Adds columns that hold another column's values in another type, or the IRIs that its codes stand for.

Storing them beside the original keeps rules plain references to columns, and a further edit needs no new read
of the source.
"""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.rdf.iris import is_absolute_iri_sql
from graphingest.rdf.lexical import canonical, positional_sql
from graphingest.rdf.quotes import sql_string
from graphingest.rdf.validity import validity_sql
from graphingest.storage.derived_rows import MISFIT_MEMBER
from graphingest.storage.engine import Engine
from graphingest.storage.respellings import elements_sql, respelt_sql
from graphingest.storage.rowset_writer import AddedColumn, with_columns_added
from graphingest.storage.rowsets import CONVERTED, ColumnSql, Conversion, Rowset, rowset_sql
from graphingest.storage.typed_values import Values, as_table

_NO_TEXT = pa.scalar(None, pa.string())
_ALWAYS_EXACT_DIGITS = 15


def as_read(rowset: Rowset) -> Rowset:
    """The rowset without its converted columns."""
    return replace(rowset, columns=tuple(c for c in rowset.columns if not c.name.startswith(CONVERTED)))


def with_conversions(rowset: Rowset, wanted: Sequence[Conversion], engine: Engine, stem: str) -> Rowset:
    """The rowset with these converted columns and no others. The original columns stay."""
    if not wanted:
        return as_read(rowset)
    if [name for name in rowset.by_name if name.startswith(CONVERTED)] == [each.name for each in wanted]:
        return rowset
    fields, added = [], []
    for number, each in enumerate(wanted):
        field = f":converted{number}"
        if each.formula:
            fields.append(f'{formula_on(rowset, each)} AS "{field}"')
            added.append(
                AddedColumn(each.name, ValueType(Kind.STRING), field, partial(_values, each, engine))
            )
            continue
        source = ColumnSql(rowset.by_name[each.column], "r")
        fields.append(f'{_text_sql(source, _read_as(each))} AS "{field}"')
        kind, values = (Kind.STRING, _lists) if each.syntax else (each.kind, _values)
        value_type = source.column.type if kind is source.column.type.kind else ValueType(kind)
        added.append(AddedColumn(each.name, value_type, field, partial(values, each, engine)))
    sql = f"SELECT *, {', '.join(fields)} FROM {rowset_sql(rowset, engine)} r"
    return with_columns_added(as_read(rowset), sql, added, engine, stem)


def formula_on(rowset: Rowset, conversion: Conversion) -> str:
    """A conversion's formula on the rowset's rows, which have the alias `r`."""
    return conversion.formula_sql(lambda name: ColumnSql(rowset.by_name[name], "r").lexical)


def _read_as(conversion: Conversion) -> Kind:
    """Only a double may have an exponent."""
    return Kind.DECIMAL if conversion.codes or conversion.datatype else conversion.kind


def _text_sql(source: ColumnSql, kind: Kind) -> str:
    """The lexical form, in the spelling that is quickest to read as the new kind."""
    match source.column.type.kind, kind:
        case Kind.DOUBLE, Kind.DECIMAL | Kind.INTEGER:
            return f"coalesce({positional_sql(source.value)}, {source.lexical})"
        case Kind.DATE, Kind.DATETIME:
            return f"coalesce({source.value}::VARCHAR || 'T00:00:00', {source.lexical})"
        case _:
            return source.lexical


def _lists(conversion: Conversion, engine: Engine, texts: pa.Array) -> Values:
    """Each text as a JSON array of its converted elements. A list with a misfit counts as one."""
    assert conversion.syntax
    lists = engine.evaluate(elements_sql("r.v", conversion.syntax), pa.table({"v": texts}))
    elements = _values(conversion, engine, lists.flatten().cast(pa.string()))
    table, element = as_table(elements, ValueType(conversion.kind))
    misfit = f"json_object('{MISFIT_MEMBER}', {element.lexical})"
    spelt = engine.evaluate(f"if({element.misfit}, {misfit}, to_json({element.lexical}))", table)
    ends = pc.cumulative_sum(pc.list_value_length(lists).fill_null(0).cast(pa.int32()))
    grouped = pa.ListArray.from_arrays(
        pa.concat_arrays([pa.array([0], pa.int32()), ends]), spelt.cast(pa.string())
    )
    different = "list_sort(list_distinct(r.v))"
    joined = engine.evaluate(
        f"nullif('[' || array_to_string({different}, ',') || ']', '[]')", pa.table({"v": grouped})
    ).cast(pa.string())
    has_misfit = pc.ends_with(joined, "}]")  # Objects sort after strings.
    return Values(pc.if_else(has_misfit, _NO_TEXT, joined), pc.if_else(has_misfit, joined, _NO_TEXT))


def _matched(conversion: Conversion, engine: Engine, texts: pa.Array) -> pa.Array:
    """The IRI or the lexical form for each text that has one."""
    if conversion.codes:
        codes, iris = (pa.array(side, pa.string()) for side in zip(*conversion.codes, strict=True))
        return iris.take(pc.index_in(texts, value_set=codes))
    text, condition = "r.v", "true"
    if conversion.iri_ends:
        start, end = map(sql_string, conversion.iri_ends)
        condition = is_absolute_iri_sql(text := f"{start} || nullif(trim(r.v), '') || {end}")
    elif is_valid := validity_sql(conversion.datatype or ""):
        condition = is_valid(text)
    return engine.evaluate(f"if({condition}, {text}, NULL)", pa.table({"v": texts})).cast(pa.string())


def _values(conversion: Conversion, engine: Engine, given: pa.Array) -> Values:
    texts = given
    if conversion.form:
        texts = engine.evaluate(respelt_sql("r.v", conversion.form), pa.table({"v": given})).cast(pa.string())
    if conversion.codes or conversion.iri_ends or conversion.datatype:
        found = _matched(conversion, engine, texts)
        misfits = pc.if_else(found.is_null(), given, _NO_TEXT)
        if conversion.unmatched:
            return Values(pa.nulls(len(texts), pa.string()), misfits)
        return Values(found, misfits if conversion.datatype else None)
    if conversion.kind is not Kind.DOUBLE:
        return Values(texts)
    long = texts.filter(pc.greater(pc.binary_length(texts), _ALWAYS_EXACT_DIGITS)).unique().to_pylist()
    inexact = pc.is_in(texts, value_set=pa.array(list(filter(_would_round, long)), pa.string()))
    return Values(pc.if_else(inexact, _NO_TEXT, texts), pc.if_else(inexact, texts, _NO_TEXT))


def _would_round(text: str) -> bool:
    """Whether a double would lose digits of this number. A fraction need only read back the same."""
    if (digits := canonical(text, Kind.DECIMAL)) is None:
        return False
    double = float(digits)
    is_integer = text.lstrip("+-").isdigit()
    return Decimal(digits) != Decimal(double if is_integer else repr(double))
