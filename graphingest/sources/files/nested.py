"""Structs, lists, maps and variants as JSON text. DuckDB's `to_json` would round and misspell some values."""

import json
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.sources.files.arrow_text import concatenated, text_of, through_duckdb, unwrapped

_TYPES = pa.types
_VARIANT_FIELDS = {"metadata", "value", "typed_value"}


def map_leaves(array: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """The array with each of its innermost arrays changed, in the order of a Parquet file's columns."""
    array = unwrapped(array)
    if not _TYPES.is_nested(array.type) or _TYPES.is_union(array.type):
        return change(array)
    if _TYPES.is_struct(array.type):
        fields = [map_leaves(each, change) for each in array.flatten()]
        return pa.StructArray.from_arrays(fields, array.type.names, mask=array.is_null()) if fields else array
    lists = as_lists(array)
    items = map_leaves(lists.flatten(), change)
    if _TYPES.is_map(array.type):
        return pa.MapArray.from_arrays(offsets_of(lists), *items.flatten(), mask=array.is_null())
    return pa.ListArray.from_arrays(offsets_of(lists), items, mask=array.is_null())


def leaves_of(array: pa.Array | None) -> Iterator[pa.Array]:
    """The innermost arrays, in that order."""
    leaves = list[pa.Array]()

    def keep(leaf: pa.Array) -> pa.Array:
        leaves.append(leaf)
        return leaf

    if array is not None:
        map_leaves(array, keep)
    return iter(leaves)


def as_lists(array: pa.Array) -> pa.Array:
    """A map as a list of pairs, since Arrow's functions on lists do not take maps."""
    if not _TYPES.is_map(array.type):
        return array
    pairs = pa.list_(array.values.type)
    return pa.Array.from_buffers(pairs, len(array), array.buffers()[:2], -1, array.offset, [array.values])


def offsets_of(lists: pa.Array) -> pa.Array:
    """Where each list begins among all their items, and where the last ends."""
    lengths = pc.list_value_length(lists).fill_null(0).cast(pa.int32())
    return pa.concat_arrays([pa.array([0], pa.int32()), pc.cumulative_sum(lengths)])


def is_variant(data_type: pa.DataType) -> bool:
    """Whether a type has the fields of a variant."""
    return _TYPES.is_struct(data_type) and {"metadata"} <= set(data_type.names) <= _VARIANT_FIELDS


def json_text(array: pa.Array, *, variants: bool = False) -> pa.Array:
    """Each value's JSON, and null for a null. With `variants`, a struct with a variant's fields is one."""
    array = unwrapped(array)
    data_type = array.type
    if not _TYPES.is_nested(data_type):
        return _scalar(array)
    if _TYPES.is_union(data_type):  # Only a query gives these.
        return through_duckdb(array, "to_json(cell)")

    def inner(values: pa.Array) -> pa.Array:
        return json_text(values, variants=variants).fill_null("null")

    if _TYPES.is_struct(data_type):
        if variants and is_variant(data_type):
            texts = _variant(array, pc.struct_field(array, "metadata")).fill_null("null")
            return pc.if_else(array.is_valid(), texts, None)
        return _object(array, list(map(inner, array.flatten())))
    lists = as_lists(array)
    if not _TYPES.is_map(data_type):
        return _listed(lists, inner(lists.flatten()), "[]")
    keys, values = map(inner, lists.flatten().flatten())
    keys = pc.if_else(pc.starts_with(keys, '"'), keys, _quoted(keys))
    return _listed(lists, concatenated(keys, ":", values), "{}")


def _listed(lists: pa.Array, items: pa.Array, brackets: str) -> pa.Array:
    texts = pa.ListArray.from_arrays(offsets_of(lists), items, mask=lists.is_null())
    return concatenated(brackets[0], pc.binary_join(texts, ","), brackets[1])


def _object(structs: pa.Array, fields: Sequence[pa.Array], *more_members: pa.Array) -> pa.Array:
    """A field whose text is null is left out."""
    names = (json.dumps(name, ensure_ascii=False) for name in structs.type.names)
    members = [concatenated(name, ":", field) for name, field in zip(names, fields, strict=True)]
    commas = (concatenated(",", each).fill_null("") for each in (*members, *more_members))
    inside = pc.ascii_ltrim(concatenated(pa.repeat("", len(structs)), *commas), ",")
    return pc.if_else(structs.is_valid(), concatenated("{", inside, "}"), None)


def _scalar(array: pa.Array) -> pa.Array:
    data_type, texts = array.type, text_of(array)
    if _TYPES.is_floating(data_type):
        numbers = pc.replace_substring_regex(texts, r"^(-?[0-9]+)$", r"\1.0")
        infinite = pc.if_else(pc.starts_with(texts, "-"), '"-Infinity"', '"Infinity"')
        others = pc.if_else(pc.ends_with(texts, "inf"), infinite, '"NaN"')  # JSON has no such numbers.
        return pc.if_else(pc.is_finite(array.cast(pa.float64())), numbers, others)
    is_bare = _TYPES.is_integer(data_type) or _TYPES.is_decimal(data_type) or _TYPES.is_boolean(data_type)
    return texts if is_bare or isinstance(data_type, pa.JsonType) else _quoted(texts)


def _quoted(texts: pa.Array) -> pa.Array:
    if pc.match_substring_regex(texts, r"[\x00-\x1f]").true_count:
        return through_duckdb(texts, "to_json(cell)")
    return concatenated('"', pc.replace_substring(pc.replace_substring(texts, "\\", "\\\\"), '"', '\\"'), '"')


def _variant(parts: pa.Array, metadata: pa.Array) -> pa.Array:
    """A variant is encoded in `value`, or shredded into `typed_value`, or both. See VariantShredding.md."""
    fields = dict(zip(parts.type.names, parts.flatten(), strict=True))
    encoded = pa.nulls(len(parts), pa.string())
    if "value" in fields and fields["value"].null_count < len(parts):
        pairs = pa.StructArray.from_arrays([metadata, fields["value"]], ["m", "v"])
        decoding = "coalesce(variant_bytes_to_variant(cell.m || cell.v)::JSON::VARCHAR, 'null')"
        encoded = through_duckdb(pairs, f"CASE WHEN cell.v IS NOT NULL THEN {decoding} END")
    if (typed := fields.get("typed_value")) is None:
        return encoded
    if _TYPES.is_struct(typed.type):
        rest = pc.if_else(pc.equal(encoded, "{}"), None, pc.utf8_slice_codeunits(encoded, 1, -1))
        shredded = _object(typed, [_variant(each, metadata) for each in typed.flatten()], rest)
    elif _TYPES.is_nested(typed.type):
        items = _variant(typed.flatten(), metadata.take(pc.list_parent_indices(typed)))
        shredded = _listed(typed, items.fill_null("null"), "[]")
    else:
        shredded = json_text(typed)
    return pc.coalesce(shredded, encoded)
