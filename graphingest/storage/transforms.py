"""Changes a column's values before they are stored: trim, replace, letter case, and masking."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.rdf.quotes import sql_string

if TYPE_CHECKING:  # Queries load job descriptions, and must not load DuckDB or Arrow for that.
    from graphingest.storage.engine import Engine
    from graphingest.storage.rowset_writer import Batch

_WHITE_SPACE = " \t\n\r\v\f\u0085\u00a0\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"
_HASH_BLOCK = 64
_MASK_DIGITS = 32


@dataclass(frozen=True)
class Transform:
    """What is done to one column, in this order. Only `mask` changes a column that is not text.

    `unpad` comes before all else, and takes off the spaces that fill a CHAR(n). No rule asks for it.
    """

    column: str
    trim: bool = False
    replacements: tuple[tuple[str, str], ...] = ()
    case: Literal["upper", "lower"] | None = None
    mask: bool = False
    unpad: bool = False

    @property
    def only_unpads(self) -> bool:
        """Whether the value stays what it is in SQL."""
        return self == Transform(self.column, unpad=True)

    def __str__(self) -> str:
        steps = ["no padding"] * self.unpad + ["trim"] * self.trim
        steps += ["replace"] * bool(self.replacements) + [self.case or ""]
        return f"{self.column} ({', '.join(filter(None, [*steps, 'mask' * self.mask]))})"


def stored_types(types: Mapping[str, ValueType], transforms: Sequence[Transform]) -> dict[str, ValueType]:
    """The columns' types once they are transformed."""
    masked = {each.column for each in transforms if each.mask}
    return {name: ValueType(Kind.STRING) if name in masked else own for name, own in types.items()}


def transformed(
    batch: "Batch",
    types: Mapping[str, ValueType],
    transforms: Sequence[Transform],
    key: bytes,
    engine: "Engine",
) -> "Batch":
    """The batch with its columns transformed. This happens in memory, so that no file sees a masked value."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from graphingest.storage.typed_values import Values, as_table

    columns = dict(zip(types, batch, strict=True))
    for each in (transform for transform in transforms if transform.column in columns):
        given, value_type = columns[each.column], types[each.column]
        if each.unpad and value_type.kind is Kind.STRING:
            given = replace(given, values=pc.ascii_rtrim(given.values.cast(pa.string()), " "))
        if not each.only_unpads:
            table, column = as_table(given, value_type)
            # A text's misfits, which are not valid UTF-8, stay apart unless they are masked.
            sql = _expression(each, column.lexical if each.mask else column.value, value_type.kind, key)
            given = Values(
                engine.evaluate(sql, table).cast(pa.string()), None if each.mask else given.misfits
            )
        columns[each.column] = given
    return list(columns.values())


def _expression(transform: Transform, sql: str, kind: Kind, key: bytes) -> str:
    if kind is Kind.STRING:
        sql = f"trim({sql}, {sql_string(_WHITE_SPACE)})" if transform.trim else sql
        for old, new in transform.replacements:
            sql = f"replace({sql}, {sql_string(old)}, {sql_string(new)})"
        sql = f"{transform.case}({sql})" if transform.case else sql
    return _hmac_sql(sql, key) if transform.mask else sql


def _hmac_sql(text: str, key: bytes) -> str:
    """HMAC-SHA-256 (RFC 2104), cut to 128 bits."""
    block = (hashlib.sha256(key).digest() if len(key) > _HASH_BLOCK else key).ljust(_HASH_BLOCK, b"\0")
    inner, outer = (f"unhex('{bytes(byte ^ pad for byte in block).hex()}')" for pad in (0x36, 0x5C))
    return f"left(sha256({outer} || unhex(sha256({inner} || encode({text})))), {_MASK_DIGITS})"
