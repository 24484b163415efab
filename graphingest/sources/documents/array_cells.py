"""Arrays of values as the JSON text in which they are stored."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.sources.files.arrow_text import concatenated
from graphingest.sources.files.nested import json_text, offsets_of
from graphingest.storage.typed_values import Values


def array_values(arrays: pa.Array, read: Callable[[pa.Array], Values]) -> Values:
    """Each array, with its items as `read` gives them. One without items is no value."""
    if not pa.types.is_nested(arrays.type):  # Another part of the table has arrays, and this one has not.
        arrays = pa.ListArray.from_arrays(pa.arange(0, len(arrays) + 1), arrays, mask=arrays.is_null())
    items = read(arrays.flatten())
    parts = (each for each in (items.values, items.exact, items.misfits) if each is not None)
    texts = pc.coalesce(*map(json_text, parts)).fill_null("null")
    inside = pc.binary_join(pa.ListArray.from_arrays(offsets_of(arrays), texts), ",")
    return Values(pc.if_else(pc.equal(inside, ""), None, concatenated("[", inside, "]")))
