"""Takes nested values apart into the cells of their tables, a column at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.errors import Message, Remedy, SourceError
from graphingest.sources.documents import text as limits
from graphingest.sources.documents.json_reader import json_of, members_of
from graphingest.sources.documents.nests import IF_ARRAY, Field, Nest, Path, Step, label
from graphingest.sources.documents.runs import TEXT, Opened, Run, by_name, parts_of
from graphingest.sources.documents.xml_values import markup_of, prose_of
from graphingest.sources.files.spellings import Hint
from graphingest.storage.rowsets import DERIVED

# The column with the number of each row's parent row, counted from 0 in each file.
PARENT = DERIVED + "parent"
_NONE = type(None)
_PLAIN = {str, bytes, _NONE}
_TRUTHS = {True: b"true", False: b"false"}
_TEXTS = pa.list_(pa.string())


class Unnester:
    """Gives each table's rows to `sink` in the order of the file. A column without values may be left out.

    `hints` count what JSON says of the values of each table's columns, unless they `are_all_text`.
    """

    def __init__(self, nest: Nest, name: str, sink: Callable[[str, pa.Table], None], *, are_all_text: bool):
        self._nest, self._name, self._sink, self._are_all_text = nest, name, sink, are_all_text
        self._rows = Counter[str]()
        self.hints: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def read(self, runs: Iterable[Run]) -> bool:
        """Take all documents of a file. Gives whether it has any."""
        part = None
        for part in parts_of(runs):
            if isinstance(part, Run):
                self.add(self._nest, _arrays(part.values), 0)
            else:
                self._stream_items(self._nest, part, 0, 0)
        return part is not None

    def add(self, nest: Nest, holders: Sequence[Any], first_parent: int, skipped: int = 0) -> None:
        """Take the rows in the arrays or objects of consecutive parent rows, after `skipped` items."""
        if nest.is_keyed and self._are_all_text:
            holders = [{name: x for name, x in each.items() if type(name) is str} for each in holders]
        values = list(chain.from_iterable(map(dict.values, holders) if nest.is_keyed else holders))
        if not values:
            return
        offsets = _offsets(holders)
        parents = pc.list_parent_indices(pa.ListArray.from_arrays(offsets, pa.nulls(len(values))))
        if nest.is_keyed:
            places = self._keys(chain.from_iterable(holders))
        else:
            places = pc.subtract(pa.arange(skipped + 1, skipped + 1 + len(values)), offsets.take(parents))
            if _NONE in set(map(type, values)):
                is_kept = pa.array([each is not None for each in values])
                parents, places = parents.filter(is_kept), places.filter(is_kept)
                values = [each for each in values if each is not None]
        self._add_rows(nest, values, pc.add(parents, first_parent), places.cast(pa.string()))

    def _keys(self, names: Iterable[str]) -> pa.Array:
        return pa.array(map(label, names) if self._are_all_text else names, pa.string())

    def _add_rows(self, nest: Nest, values: list[Any], parents: pa.Array, places: pa.Array) -> None:
        first, found = self._rows[nest.name], _Paths(values)
        self._rows[nest.name] += len(values)
        columns = {PARENT: parents}
        for name, field in nest.fields.items():
            if field.form in ("key", "position"):
                columns[name] = places
            elif (own := found.at(field.path)) is not None:
                columns[name] = self._cells(own, field, self.hints[nest.name, name])
        self._sink(nest.name, pa.table(columns))
        for inner in nest.nested:
            if (own := found.at(inner.path)) is not None:
                self.add(inner, _objects(own) if inner.is_keyed else _arrays(own), first)

    def _cells(self, values: list[Any], field: Field, hints: Counter[str]) -> pa.Array:
        if field.form == "values":
            arrays = _arrays(values)
            items = self._scalars(list(chain.from_iterable(arrays)), hints)
            return pa.ListArray.from_arrays(_offsets(arrays), items, _TEXTS)
        if field.form == "order":
            values = [json_of(each) if type(each) is list and len(each) > 1 else None for each in values]
        elif field.form == "json":
            return self._scalars(values, hints, whole=True)
        elif field.form in ("prose", "markup"):
            values = list(map(prose_of if field.form == "prose" else markup_of, values))
        return self._scalars(values, hints)

    def _scalars(self, values: list[Any], hints: Counter[str], *, whole: bool = False) -> pa.Array:
        """Objects and arrays have columns of their own, and are left out unless they are wanted `whole`."""
        kinds = Counter(map(type, values))
        if not kinds.keys() <= _PLAIN:
            values = [each if type(each) in _PLAIN else _scalar(each, whole) for each in values]
        cells = pa.array(values, pa.string())
        if not self._are_all_text:
            hints[Hint.TRUE_NUMBER] += kinds[bytes] + kinds[bool]
            hints[Hint.TRUE_TEXT] += kinds[str]
            if kinds[bytes] and not hints[Hint.TRUE_FRACTION]:
                numbers = (
                    pa.array([x for x in values if type(x) is bytes], pa.string()) if kinds[str] else cells
                )
                hints[Hint.TRUE_FRACTION] += pc.match_substring_regex(numbers, r"^-?\d+[.eE]").true_count
        return cells

    # Values that come in parts. The rows within one are taken first, and the rest of it is then a row.

    def _stream_items(self, nest: Nest, opened: Opened, parent: int, skipped: int) -> int:
        """Take an array's items as rows, or an object as one. Gives how many that are."""
        count = 0
        for part in opened.parts if opened.is_array else [opened]:
            values = part.values if isinstance(part, Run) else [self._remainder(nest, (), part, [0])]
            self.add(nest, [values], parent, skipped + count)
            count += len(values)
        return count

    def _stream_entries(self, nest: Nest, opened: Opened, parent: int) -> dict[Any, Any]:
        """Take an object's members as rows. Gives what is left: the text that an element has beside them."""
        rest = dict[Any, Any]()
        for part in opened.parts:
            if isinstance(part, Run):
                entries = members_of(list(zip(part.keys, part.values, strict=True)))
            else:
                entries = {part.key: self._remainder(nest, (), part, [0])}
            rest |= {name: each for name, each in entries.items() if type(name) is not str}
            self.add(nest, [entries], parent)
        return rest

    def _remainder(self, nest: Nest, path: Path, opened: Opened, size: list[int]) -> Any:
        """What is left of a row's value at a path once the tables within it have their rows."""
        row, tables = self._rows[nest.name], {(each.path, each.is_keyed): each for each in nest.nested}
        if any(each.path == path and each.form in ("json", "prose") for each in nest.fields.values()):
            return self._whole(opened, size, Remedy(options={"nested": "tables"}))
        # The items of a table are no array of that table, even if they are arrays themselves.
        own = (IF_ARRAY,) if opened.is_array and not path and not nest.is_keyed else path
        if items := tables.get((own, False)):
            self._stream_items(items, opened, row, 0)
            return [] if opened.is_array else None
        if opened.is_array:
            return self._whole(opened, size)
        if entries := tables.get((path, True)):
            return self._stream_entries(entries, opened, row)
        rest, counts = defaultdict[Any, list[Any]](list), Counter[str]()
        for part in opened.parts:
            if isinstance(part, Opened) and (items := tables.get(((*path, part.key), False))):
                counts[part.key] += self._stream_items(items, part, row, counts[part.key])
            elif isinstance(part, Opened):
                rest[part.key].append(self._remainder(nest, (*path, part.key), part, size))
            else:
                for name, values in by_name(part.keys, part.values).items():
                    if items := tables.get(((*path, name), False)):
                        values = list(chain.from_iterable(_arrays(values)))
                        self.add(items, [values], row, counts[name])
                        counts[name] += len(values)
                    else:
                        rest[name] += values
                        self._hold(size, sum(len(each) for each in values if type(each) is str))
        return {name: each[0] if len(each) == 1 else each for name, each in rest.items()}

    def _hold(self, size: list[int], more: int, remedy: Remedy | None = None) -> None:
        """`size` has how many characters of a row are held."""
        size[0] += more
        if size[0] > limits.MAX_RECORD_CHARACTERS:
            raise SourceError(
                f"{self._name} has a row of over {limits.MAX_RECORD_CHARACTERS >> 20} MB, "
                "which is the limit.",
                Message("To take it apart, ingest with {}.", remedy) if remedy else "",
            )

    def _whole(self, opened: Opened, size: list[int], remedy: Remedy | None = None) -> Any:
        keys, values = list[Any](), list[Any]()
        for part in opened.parts:
            if isinstance(part, Run):
                self._hold(size, part.size, remedy)
            keys += part.keys if isinstance(part, Run) else [part.key]
            values += part.values if isinstance(part, Run) else [self._whole(part, size, remedy)]
        if opened.is_array:
            return values
        return {name: each[0] if len(each) == 1 else each for name, each in by_name(keys, values).items()}


class _Paths:
    """The values that some rows have at each path, or None if none has any."""

    def __init__(self, values: list[Any]) -> None:
        self._found: dict[Path, list[Any] | None] = {(): values}
        self._holders: dict[Path, tuple[list[dict[Any, Any]], set[Any]]] = {}

    def at(self, path: Path) -> list[Any] | None:
        if path not in self._found:
            outer = self.at(path[:-1])
            self._found[path] = None if outer is None else self._step(outer, path[:-1], path[-1])
        return self._found[path]

    def _step(self, values: list[Any], path: Path, step: Step) -> list[Any] | None:
        if step == IF_ARRAY:
            return [each if type(each) is list else None for each in values]
        if isinstance(step, int):
            return [each[step - 1] if type(each) is list and len(each) >= step else None for each in values]
        if path not in self._holders:
            self._holders[path] = (objects := _objects(values)), set().union(*objects)
        objects, names = self._holders[path]
        return list(map(dict.get, objects, repeat(step))) if step in names else None


def _objects(values: list[Any]) -> list[dict[Any, Any]]:
    if set(map(type, values)) == {dict}:
        return values
    nothing: dict[Any, Any] = {}
    return [each if type(each) is dict else nothing for each in values]


def _arrays(values: list[Any]) -> list[Sequence[Any]]:
    """A value that stands alone counts as an array of one."""
    return [each if type(each) is list else () if each is None else (each,) for each in values]


def _offsets(holders: Sequence[Any]) -> pa.Array:
    return pc.cumulative_sum(pa.array([0, *map(len, holders)], pa.int32()))


def _scalar(value: Any, whole: bool) -> Any:
    if type(value) is bool:
        return _TRUTHS[value]
    if whole:
        return json_of(value)
    return value.get(TEXT) if type(value) is dict else None
