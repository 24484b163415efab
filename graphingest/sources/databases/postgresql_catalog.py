"""PostgreSQL's catalog. SQLAlchemy's reading of it hides base types and depends on the search path.

It also loses the keys of a table with `%` in its name.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from graphingest.rdf.datatypes import SINGLE_PRECISION, Kind, ValueType
from graphingest.sources.databases.catalog import Definition
from graphingest.sources.keys.unused import about_key, about_link
from graphingest.sources.schema import Column, ForeignKey
from graphingest.storage.respellings import ListSyntax, TextForm

_TYPES = {
    "bool": ValueType(Kind.BOOLEAN),
    "int2": ValueType(Kind.INTEGER),
    "int4": ValueType(Kind.INTEGER),
    "int8": ValueType(Kind.INTEGER),
    "float4": ValueType(Kind.DOUBLE, SINGLE_PRECISION),
    "float8": ValueType(Kind.DOUBLE),
    "numeric": ValueType(Kind.DECIMAL),
    "money": ValueType(Kind.DECIMAL),
    "date": ValueType(Kind.DATE),
    "time": ValueType(Kind.TIME),
    "timetz": ValueType(Kind.TIME),
    "timestamp": ValueType(Kind.DATETIME),
    "timestamptz": ValueType(Kind.DATETIME, zoned=True),
    "bytea": ValueType(Kind.BINARY),
}
_FORMS: dict[str, TextForm] = {
    "bpchar": "padded",
    "interval": "interval",
    "geometry": "ewkb",
    "geography": "ewkb",
    "point": "point",
    "lseg": "path",
    "path": "path",
    "polygon": "polygon",
    "box": "box",
}
_HEADER_BYTES = 4  # A type modifier is offset by VARHDRSZ.
# Domains are resolved, also those of an array's elements. An array is named like `int4[]`.
_BASE_TYPES = """
    WITH RECURSIVE plain (oid, name, kind, parent, modifier, element) AS (
        SELECT oid, typname, typtype, typbasetype, typtypmod, typelem FROM pg_type WHERE typtype <> 'c'
        UNION ALL
        SELECT b.oid, t.typname, t.typtype, t.typbasetype, greatest(b.modifier, t.typtypmod), t.typelem
        FROM plain b JOIN pg_type t ON t.oid = b.parent),
    base AS (
        SELECT b.oid, b.kind, b.modifier,
               CASE WHEN b.element <> 0 AND left(b.name, 1) = '_' THEN coalesce(e.name::text, '') || '[]'
                    ELSE b.name::text END AS name
        FROM plain b LEFT JOIN plain e ON e.oid = b.element AND e.kind <> 'd')
"""
TYPE_NAMES = f"{_BASE_TYPES} SELECT oid::int8, name FROM base WHERE kind <> 'd'"
TABLES = """
    SELECT c.relname, c.relkind NOT IN ('r', 'p') OR EXISTS (
        SELECT FROM pg_depend d
        WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid AND d.deptype = 'e')
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = :schema AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
"""
CHOSEN = """
    pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    AND n.nspname = :schema AND c.relname = ANY(:names)
"""
_REMARKS = f"SELECT c.relname, c.relkind IN ('v', 'm'), obj_description(c.oid, 'pg_class') FROM {CHOSEN}"
_COLUMNS = f"""{_BASE_TYPES}
    SELECT c.relname, a.attname, format_type(a.atttypid, a.atttypmod), b.name,
           greatest(a.atttypmod, b.modifier), NOT a.attnotnull,
           col_description(c.oid, a.attnum), NOT coalesce(l.collisdeterministic, true)
    FROM {CHOSEN} JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    LEFT JOIN base b ON b.oid = a.atttypid AND b.kind <> 'd'
    LEFT JOIN pg_collation l ON l.oid = a.attcollation
    ORDER BY a.attnum
"""
_NAMES = """ARRAY(
    SELECT attname::text FROM unnest({1}) WITH ORDINALITY AS u (number, place)
    LEFT JOIN pg_attribute ON attrelid = {0} AND attnum = number ORDER BY place)"""
# indkey counts from 0, has 0 for an expression, and lists INCLUDE columns after those of the key.
_KEYS = f"""
    SELECT c.relname, i.indisprimary, i.indisvalid, i.indpred IS NOT NULL,
           {_NAMES.format("c.oid", "(i.indkey::int2[])[0 : i.indnkeyatts - 1]")}
    FROM {CHOSEN} JOIN pg_index i ON i.indrelid = c.oid
    WHERE i.indisunique
"""
# A key to a partitioned table has a copy for each partition, which is left out. Through JSON, a column of the
# catalog that an older server lacks is NULL.
_FOREIGN_KEYS = f"""
    SELECT c.relname, {_NAMES.format("c.oid", "k.conkey")},
           pn.nspname, p.relname, {_NAMES.format("p.oid", "k.confkey")},
           (to_jsonb(k) ->> 'conperiod')::bool
    FROM {CHOSEN} JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'f'
    JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
    LEFT JOIN pg_constraint original ON original.oid = (to_jsonb(k) ->> 'conparentid')::oid
    WHERE original.oid IS NULL OR original.confrelid = k.confrelid
"""


def read_definitions(
    rows: Callable[[str], Sequence[Any]], relative: Callable[[str], str | None]
) -> dict[str, Definition]:
    """The tables that `rows` chooses, by giving each query the parameters `schema` and `names`."""
    definitions = {table: Definition(is_view, comment) for table, is_view, comment in rows(_REMARKS)}
    for table, *column in rows(_COLUMNS):
        definitions[table].columns.append(column_of(*column))
    for table, is_primary, is_valid, is_partial, columns in rows(_KEYS):
        if not is_valid:
            definitions[table].key_notes.append(about_key(columns, "its index is not valid", "key"))
        elif is_primary:
            definitions[table].primary_key = tuple(columns)
        else:
            definitions[table].add_unique_index(columns, is_partial=is_partial)
    for table, columns, schema, parent, referred, has_period in rows(_FOREIGN_KEYS):
        key = ForeignKey(tuple(columns), (relative(schema), parent), tuple(referred))
        if has_period:
            reason = "with PERIOD it refers to a span of time, which several rows may cover"
            definitions[table].key_notes.append(about_link(key, reason))
        else:
            definitions[table].foreign_keys.append(key)
    return definitions


def column_of(
    name: str,
    declared: str,
    base: str | None,
    modifier: int,
    nullable: bool,
    comment: str | None,
    loose: bool,
) -> Column:
    """A column, from the name and modifier of its base type."""
    value_type = _TYPES.get(base or "", ValueType(Kind.STRING))
    size = modifier - _HEADER_BYTES if modifier is not None and modifier >= _HEADER_BYTES else None
    if base == "numeric" and size is not None:
        # The scale is a signed number of 11 bits.
        value_type = ValueType(Kind.DECIMAL, size >> 16, ((size & 0x7FF) ^ 0x400) - 0x400)
    length = size if base in ("varchar", "bpchar") else None
    # Padded text, citext, intervals and jsonb all have several spellings of one value.
    loose |= value_type.kind is Kind.STRING and base not in ("text", "varchar", "uuid")
    column = Column(name, declared, value_type, nullable, length, comment, loose, form=_FORMS.get(base or ""))
    # An array of boxes has another delimiter.
    if base and base.endswith("[]") and base != "box[]":
        element = base.removesuffix("[]")
        is_spelt_as_text = element in ("money", "bytea")
        elements = ValueType(Kind.STRING if is_spelt_as_text else _TYPES.get(element, value_type).kind)
        form = "bytes" if element == "bytea" else _FORMS.get(element)
        return replace(column, form=form, elements=elements, syntax=ListSyntax("postgresql"))
    return column
