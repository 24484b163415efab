"""Questions about a source's values that planning must ask before any row is stored."""

from contextlib import closing

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.sources.opened import OpenSource
from graphingest.sources.schema import Column, Table
from graphingest.sources.selection import with_columns
from graphingest.terms.datatypes import Kind
from graphingest.terms.lexical import canonical

# Every number, date, time and truth value, and hexadecimal text, matches this.
_COULD_BE_TYPED = r"^(?:[-+0-9A-FTZ:.]*|true|false|-?INF|NaN)$"


def reads_as(database: OpenSource, table: Table, column: Column, kind: Kind) -> bool:
    """Whether some value of the column is spelt just as a value of another kind is."""
    if column.type.kind is not Kind.STRING:
        return {column.type.kind, kind} == {Kind.INTEGER, Kind.DECIMAL}
    with database.snapshot() as read, closing(read(with_columns(table, [column.name]))) as batches:
        for (batch,) in batches:
            texts = batch.values.cast(pa.string())
            likely = texts.filter(pc.match_substring_regex(texts, _COULD_BE_TYPED))
            if any(canonical(text, kind) == text for text in likely.to_pylist()):
                return True
    return False
