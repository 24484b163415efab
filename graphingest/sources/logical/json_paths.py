"""Iterators and references in JSONPath (RFC 9535). Plain paths are followed here, and others by a library."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, pairwise, repeat, takewhile
from typing import IO, TYPE_CHECKING, Any

from graphingest.errors import DataError
from graphingest.sources.documents.json_reader import Step, json_records, values_at
from graphingest.sources.logical.description import (
    TYPE_SUFFIX,
    Found,
    LogicalSource,
    Outer,
    SourceTable,
    outer_values,
    reference_of,
)

if TYPE_CHECKING:
    from jsonpath import CompoundJSONPath, JSONPath

# Mappings also write `$.[*]`, and names with spaces or an `@` after a dot.
_STEP = re.compile(
    r"""(?P<all>\.?\[\s*\*\s*\]|\.\*)|\.?\[(?P<position>\d{1,9})\]|\.(?P<name>[^.\[\]*]+)"""
    r"""|\.?\[(?:'(?P<single>[^'\\]*)'|"(?P<double>[^"\\]*)")\]"""
)
_PLAIN_NAME = re.compile(r"(?![$(]|@$)[^.\[\]*]+")
_ONE_FILTER = re.compile(r"\.?\[\s*\?")
_TEXTS = {str, type(None)}
_Placed = tuple[tuple[str | int, ...], Any]
_INTEGER = re.compile(rb"-?[0-9]+").fullmatch


@dataclass(frozen=True)
class _Path:
    """Plain steps, and then a path that needs the library."""

    steps: tuple[Step, ...]
    rest: str = ""


@lru_cache(maxsize=4096)
def _parse(written: str) -> _Path:
    """A path that does not begin at the root, as the earlier vocabulary has them, begins at the record."""
    if re.match(r"[$@](?:$|[.\[])", written):
        text = written[1:]
    else:
        text = written if written.startswith(("[", ".")) else f".{written}"
    steps, at = list[Step](), 0
    while match := _STEP.match(text, at):
        key = match[match.lastgroup or ""]
        steps.append(None if match["all"] else int(key) if match["position"] else key)
        at = match.end()
    if "$" in text[at:]:  # A filter may look at the root.
        return _Path((), f"${text}")
    return _Path(tuple(steps), f"${text[at:]}" if at < len(text) else "")


@lru_cache(maxsize=256)
def _compiled(path: str) -> "JSONPath | CompoundJSONPath":
    import jsonpath

    try:
        return jsonpath.compile(re.sub(r"(?<!\.)\.\[", "[", path))
    except (jsonpath.JSONPathError, re.error, RecursionError) as error:
        raise ValueError(str(error).partition("\n")[0]) from None


def column_name(written: str) -> str:
    """One spelling for all of a path's, such as `address.city`. Raises ValueError if it is not valid."""
    path = _parse(written)
    if path.rest:
        _compiled(path.rest)
        return written

    def spelt(step: Step) -> str:
        if not isinstance(step, str):
            return "[*]" if step is None else f"[{step}]"
        if _PLAIN_NAME.fullmatch(step) and reference_of(step) == step:
            return f".{step}"
        return f'["{step}"]' if "'" in step else f"['{step}']"

    return "".join(map(spelt, path.steps)).removeprefix(".") or "$"


def names_on(written: str) -> list[str] | None:
    """The names of the members on a path, unless it may lead anywhere."""
    path = _parse(re.sub(r"\[\s*\?[^\]]*\]", "[*]", written))
    return None if path.rest else [step for step in path.steps if isinstance(step, str)]


class _Number(float):
    """A number that filters can compare, with its spelling."""

    spelling: bytes


def _comparable(value: Any) -> Any:
    if isinstance(value, bytes):
        number = _Number(value)
        number.spelling = value
        return number
    if isinstance(value, dict):
        return {name: _comparable(each) for name, each in value.items()}
    return list(map(_comparable, value)) if isinstance(value, list) else value


def _as_read(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _as_read(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_as_read, value))
    return value.spelling if isinstance(value, _Number) else value


def _select(path: str, value: Any) -> list[Any]:
    if not isinstance(value, dict | list):  # The library would take a text for JSON.
        return []
    return list(map(_as_read, _compiled(path).findall(_comparable(value))))


def _flattened(values: list[Any]) -> list[Any]:
    while list in map(type, values):
        values = list(chain.from_iterable(each if isinstance(each, list) else [each] for each in values))
    return values


def _json_text(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_json_text(name)}:{_json_text(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_json_text, value))}]"
    return value.decode() if isinstance(value, bytes) else json.dumps(value, ensure_ascii=False)


def _type_of(value: Any) -> str | None:
    if isinstance(value, bytes):
        return "integer" if _INTEGER(value) else "string" if b"Inf" in value else "double"
    return None if value is None else "boolean" if isinstance(value, bool) else "string"


def _is_filtered(path: _Path) -> bool:
    """Whether the rest of a path begins with a filter, which can be applied to the items as they come."""
    return bool(_ONE_FILTER.match(path.rest, 1)) and "$" not in path.rest[1:]


def streamed_steps(source: LogicalSource) -> tuple[Step, ...]:
    """The steps to the values that are held whole, which are the records or have them."""
    path = _parse(source.iterator or "$")
    return (*path.steps, None) if _is_filtered(path) else path.steps


def read_records(
    stream: IO[bytes],
    name: str,
    table: SourceTable,
    columns: Collection[str],
    outer: Outer,
    encoding: str | None,
) -> Iterator[tuple[int, dict[str, Found]]]:
    """Batches of records, each with its size and the values of the columns' references."""
    steps = shared_start(streamed_steps(each.source) for each in (table, *outer))
    for values in json_records(stream, name, steps, encoding):
        yield found_in(values, len(steps), name, table, columns, outer)


def shared_start(paths: Iterable[Sequence[Step]]) -> tuple[Step, ...]:
    """The steps with which all the paths begin."""
    return tuple(each[0] for each in takewhile(lambda own: len(set(own)) == 1, zip(*paths, strict=False)))


def found_in(
    values: list[Any], depth: int, name: str, table: SourceTable, columns: Collection[str], outer: Outer
) -> tuple[int, dict[str, Found]]:
    """One batch, from values at the first `depth` of the `streamed_steps`."""
    found: dict[str, Found] = {}
    placed = _placed_records(values, depth, table) if outer else []
    for other, references in outer.items():
        theirs = placed if other == table else _placed_records(values, depth, other)
        positions = {place: at for at, (place, _) in enumerate(theirs)}
        holders: list[int | None] = [None] * len(placed)
        for size in sorted(set(map(len, positions))):  # The nearest counts.
            holders = [
                at if other == table and size >= len(own) else positions.get(own[:size], at)
                for (own, _), at in zip(placed, holders, strict=True)
            ]
        # What is no value there is a fault of that table alone.
        source, records = replace(other.source, is_typed=False), [each for _, each in theirs]
        found |= outer_values(
            other, holders, {r: _found(records, r, False, source, name) for r in references}
        )
    records = [each for _, each in placed] if outer else _records(values, depth, table)
    for each in dict.fromkeys(map(reference_of, columns)):
        found[each] = _found(records, each, each + TYPE_SUFFIX in columns, table.source, name)
    return len(records), found


def _records(values: list[Any], depth: int, table: SourceTable) -> list[Any]:
    source = table.source
    records = values = values_at(values, streamed_steps(source)[depth:])
    if (path := _parse(source.iterator or "$")).rest:
        records = [
            each
            for whole in ([values] if _is_filtered(path) else values)
            for each in _select(path.rest, whole)
        ]
    return _flattened(records) if _opens_records(table) else records


def _opens_records(table: SourceTable) -> bool:
    """Whether `$.people` is taken for `$.people[*]`."""
    firsts = (step for each in table.columns for step in _parse(each).steps[:1])
    return not table.source.is_typed and all(isinstance(step, str) for step in firsts)


def _placed_records(values: list[Any], depth: int, table: SourceTable) -> list[_Placed]:
    """The same records as `_records` gives, each with the names and positions that lead to it."""
    placed: list[_Placed] = [((at,), each) for at, each in enumerate(values)]
    for step in streamed_steps(table.source)[depth:]:
        placed = [((*place, key), each) for place, value in placed for key, each in _children(value, step)]
    if (path := _parse(table.source.iterator or "$")).rest:
        # A filter takes each item as the only one of an array, whose position is left out.
        skipped = int(_is_filtered(path))
        placed = [
            ((*place, *match.parts[skipped:]), _as_read(match.obj))
            for place, value in placed
            if skipped or isinstance(value, dict | list)
            for match in _compiled(path.rest).finditer(_comparable([value] if skipped else value))
        ]
    opens = _opens_records(table)
    while opens and any(isinstance(each, list) for _, each in placed):
        placed = [
            inner
            for place, value in placed
            for inner in (
                [((*place, at), each) for at, each in enumerate(value)]
                if isinstance(value, list)
                else [(place, value)]
            )
        ]
    return placed


def _children(value: Any, step: Step) -> Iterable[tuple[str | int, Any]]:
    if step is not None:
        return [(step, each) for each in values_at([value], [step])]
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()


def _found(records: list[Any], reference: str, wants_types: bool, source: LogicalSource, name: str) -> Found:
    path, counts = _parse(reference), None
    is_every = path.steps[-1:] == (None,) and not path.rest
    values = _members(records, _Path(path.steps[:-1]) if is_every else path)
    kinds = set(map(type, values or ()))
    names = () if source.is_typed or values is not None else _leading_names(path)
    trails: list[tuple[int, ...]] = []
    if names:
        trailed = [_trailed_values(each, names, path) for each in records]
        values, counts = [value for own in trailed for _, value in own], list(map(len, trailed))
        kinds, trails = set(map(type, values)), [trail for own in trailed for trail, _ in own]
    elif values is None or is_every or list in kinds:
        is_open = (is_every or not source.is_typed) and values is not None and kinds <= {list, type(None)}
        several = [each or [] for each in values or ()] if is_open else []
        if not is_open or not set(map(type, chain.from_iterable(several))) <= {str, bytes, bool}:
            several = [_values(each, path, opens_arrays=not source.is_typed) for each in records]
        values, counts = list(chain.from_iterable(several)), list(map(len, several))
        kinds = set(map(type, values))
    if source.is_typed and (list in kinds or dict in kinds):
        noun, hint = (
            ("an array", f"Write {reference}[*].") if list in kinds else ("an object", "Name a member of it.")
        )
        raise DataError(f"In {name}, the reference {reference} gives {noun}, which is not a value.", hint)
    types = list(map(_type_of, values)) if wants_types else None
    if not kinds <= {*_TEXTS, bytes}:
        values = [_json_text(each) if isinstance(each, bool | dict) else each for each in values]
    return Found(values, counts, types, names if any(map(any, trails)) else (), trails)


def _leading_names(path: _Path) -> tuple[str, ...]:
    """The first names of a path that another name follows, which so may step through arrays unsaid."""
    pairs = takewhile(lambda pair: all(isinstance(each, str) for each in pair), pairwise(path.steps))
    return tuple(str(name) for name, _ in pairs)


def _trailed_values(record: Any, names: tuple[str, ...], path: _Path) -> list[tuple[tuple[int, ...], Any]]:
    """An item without a value gives None, so that it still pairs with the values of other references."""
    items: list[tuple[tuple[int, ...], Any]] = [((), record)]
    for name in names:
        items = [
            ((*trail, at), each)
            for trail, item in items
            for at, each in enumerate(_flattened(values_at(_flattened([item]), [name])) or [None])
        ]
    rest = _Path(path.steps[len(names) :], path.rest)
    return [
        (trail, each) for trail, item in items for each in _values(item, rest, opens_arrays=True) or [None]
    ]


def _members(records: list[Any], path: _Path) -> list[Any] | None:
    """The one value of each record, if the path has only names and meets only objects."""
    if path.rest or not all(isinstance(step, str) for step in path.steps):
        return None
    values = records
    for step in path.steps:
        try:
            values = list(map(dict.get, values, repeat(step)))
        except TypeError:
            if list in map(type, values):
                return None
            values = [each.get(step) if isinstance(each, dict) else None for each in values]
    return values


def _values(record: Any, path: _Path, *, opens_arrays: bool) -> list[Any]:
    values = [record]
    for step in path.steps:
        values = values_at(_flattened(values) if opens_arrays and isinstance(step, str) else values, [step])
    if path.rest:
        values = [each for value in values for each in _select(path.rest, value)]
    return [each for each in (_flattened(values) if opens_arrays else values) if each is not None]
