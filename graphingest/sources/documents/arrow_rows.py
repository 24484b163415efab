"""Takes Arrow's structs, lists and maps apart into their tables. The values keep their types."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.sources.documents.nests import IF_ARRAY, ROW_NUMBER, Field, Nest, Path, split_name
from graphingest.sources.documents.shapes import Shape
from graphingest.sources.files.arrow_text import unwrapped
from graphingest.sources.files.formats import ColumnFormat
from graphingest.sources.files.nested import as_lists, is_variant, json_text, map_leaves, offsets_of
from graphingest.sources.files.typed import format_of

_TYPES = pa.types


def _is_list(data_type: pa.DataType) -> bool:
    return bool(_TYPES.is_nested(data_type)) and not (_TYPES.is_struct(data_type) or _TYPES.is_map(data_type))


def shape_of_columns(columns: Mapping[str, pa.Array], *, variants: bool) -> Shape:
    """The shape that the types of some columns declare. A variant declares none, and is one value."""

    def shape_of(array: pa.Array) -> Shape:
        data_type = (array := unwrapped(array)).type
        shape = Shape(count=1, values=1)
        if _is_list(data_type):
            items = shape_of(array.flatten())
            return replace(replace(shape, inner=items) if items.is_array else items, is_array=True, longest=2)
        if _TYPES.is_map(data_type):
            return replace(shape, objects=1, entries=shape_of(as_lists(array).flatten().flatten()[1]))
        if _TYPES.is_struct(data_type) and not (variants and is_variant(data_type)):
            members = dict(zip(data_type.names, map(shape_of, array.flatten()), strict=True))
            return replace(shape, objects=1, members=members)
        is_number = _TYPES.is_integer(data_type) or _TYPES.is_floating(data_type)
        return replace(shape, has_numbers=is_number, has_texts=not is_number)

    return Shape(1, 1, 1, members={name: shape_of(each) for name, each in columns.items()})


@dataclass(frozen=True)
class _Rows:
    """A table's rows in one batch. `parents` has the place of each one's parent among those of the batch."""

    values: pa.Array
    places: pa.Array
    parents: pa.Array | None = None


class ArrowRows:
    """Reads the last of a `chain` of tables from batches of the outermost, whose rows count from `first`."""

    def __init__(self, chain: Sequence[Nest], *, variants: bool, first: int = 0) -> None:
        self._chain, self._variants = chain, variants
        self._counts = dict.fromkeys((each.name for each in chain), 0) | {chain[0].name: first}

    def sources_of(self, names: Collection[str]) -> set[str]:
        """The columns of the file that are needed to give these."""
        root, found = self._chain[0], {str(each.path[0]) for each in self._chain[1:2]}
        for table, name in (split_name(each, self._chain[-1].name) for each in names):
            if table == root.name:
                found.update([name, *map(str, root.fields.get(name, Field()).path[:1])])
        return found

    def formats(self, columns: Mapping[str, pa.Array]) -> dict[str, ColumnFormat]:
        """What the table's fields declare, as far as a file with these columns has them."""
        if not (levels := self._levels(0, columns)):
            return {}
        found = {name: self._cells(levels[-1], each) for name, each in self._chain[-1].fields.items()}
        return {
            name: replace(format_of(each.type.value_type), is_array=True)
            if _is_list(each.type)
            else format_of(each.type)
            for name, each in found.items()
            if each is not None
        }

    def read(
        self, rows: int, columns: Mapping[str, pa.Array], names: Collection[str]
    ) -> tuple[int, dict[str, pa.Array]]:
        """The table's number of rows in a batch, and those of the named columns that it has."""
        columns = {name: map_leaves(each, _without_views) for name, each in columns.items()}
        if not (levels := self._levels(rows, columns)):
            return 0, {}
        wanted = {name: split_name(name, self._chain[-1].name) for name in names}
        found, places = {}, None
        for nest, level in reversed(list(zip(self._chain, levels, strict=True))):
            first = self._counts[nest.name]
            self._counts[nest.name] += len(level.values)
            for name, own in ((name, own) for name, (table, own) in wanted.items() if table == nest.name):
                if own == ROW_NUMBER:
                    cells = pa.arange(first, self._counts[nest.name])
                elif own in nest.fields:
                    cells = self._cells(level, nest.fields[own])
                else:
                    cells = None
                if cells is None and level.parents is None and own in columns:
                    cells = None if _TYPES.is_nested(columns[own].type) else columns[own]
                if cells is not None:
                    found[name] = cells if places is None else cells.take(places)
            if level.parents is not None:
                places = level.parents if places is None else level.parents.take(places)
        return len(levels[-1].values), found

    def _levels(self, rows: int, columns: Mapping[str, pa.Array]) -> list[_Rows]:
        """The rows of each table of the chain, or nothing if the file lacks one."""
        whole = pa.StructArray.from_arrays([pa.nulls(rows), *columns.values()], [ROW_NUMBER, *columns])
        levels = [_Rows(whole, pa.nulls(rows, pa.int64()))]  # A file's rows are in no array.
        for nest in self._chain[1:]:
            holders = _at(levels[-1].values, nest.path)
            if holders is None or not _TYPES.is_nested(holders.type):
                return []
            levels.append(_entries(holders) if nest.is_keyed else _items(holders))
        return levels

    def _cells(self, rows: _Rows, field: Field) -> pa.Array | None:
        if field.form in ("key", "position"):
            return json_text(rows.places) if _TYPES.is_nested(rows.places.type) else rows.places
        if (values := _at(rows.values, field.path)) is None or not _TYPES.is_nested(values.type):
            if values is None or field.form == "order":
                return None
            return _lists(values) if field.form == "values" else values
        if field.form == "values":
            lists = _lists(values)
            items = unwrapped(lists.flatten())
            items = json_text(items, variants=self._variants) if _TYPES.is_nested(items.type) else items
            return pa.ListArray.from_arrays(offsets_of(lists), items)
        if field.form == "order":
            values = values.take(pc.if_else(pc.greater(_lengths(values), 1), pa.arange(0, len(values)), None))
        elif field.form == "value" and not (self._variants and is_variant(values.type)):
            return None  # Other files have a plain value here. This one's is in other columns.
        return json_text(values, variants=self._variants)


def _without_views(values: pa.Array) -> pa.Array:
    """Arrow cannot take rows from the views in which delta-rs gives texts and bytes."""
    if _TYPES.is_string_view(values.type):
        return values.cast(pa.string())
    return values.cast(pa.binary()) if _TYPES.is_binary_view(values.type) else values


def _at(values: pa.Array, path: Path) -> pa.Array | None:
    for step in path:
        values = unwrapped(values)
        if step == IF_ARRAY and _is_list(values.type):
            continue
        if not (_TYPES.is_struct(values.type) and step in values.type.names):
            return None
        values = pc.struct_field(values, [values.type.names.index(step)])
    return unwrapped(values)


def _lengths(values: pa.Array) -> pa.Array:
    return pc.list_value_length(_lists(values))


def _lists(values: pa.Array) -> pa.Array:
    """A value that stands alone counts as a list of one."""
    return (
        values if _is_list(values.type) else pa.ListArray.from_arrays(pa.arange(0, len(values) + 1), values)
    )


def _flattened(lists: pa.Array) -> tuple[pa.Array, pa.Array, pa.Array]:
    """The items, the position of each from 1, and the place of its list."""
    offsets, items = offsets_of(lists), lists.flatten()
    parents = pc.list_parent_indices(pa.ListArray.from_arrays(offsets, pa.nulls(len(items))))
    return items, pc.subtract(pa.arange(1, len(items) + 1), offsets.take(parents)), parents


def _items(holders: pa.Array) -> _Rows:
    parts = _flattened(_lists(holders))
    return _Rows(*((each.filter(parts[0].is_valid()) for each in parts) if parts[0].null_count else parts))


def _entries(holders: pa.Array) -> _Rows:
    if not _TYPES.is_map(holders.type):
        raise ValueError(f"it has {holders.type} where the table's other files have a map")
    pairs, _, parents = _flattened(as_lists(holders))
    keys, values = pairs.flatten()
    keys = unwrapped(keys)
    # Parquet's specification gives a key that repeats its last value.
    comparable = json_text(keys) if _TYPES.is_nested(keys.type) else keys
    entries = pa.table({"parent": parents, "key": comparable, "at": pa.arange(0, len(keys))})
    last = entries.group_by(["parent", "key"], use_threads=False).aggregate([("at", "max")])["at_max"]
    if len(last) == len(keys):
        return _Rows(values, keys, parents)
    kept = last.combine_chunks().sort()
    return _Rows(*(map_leaves(each, _without_views).take(kept) for each in (values, keys, parents)))
