"""How readers hand over a document that may be too large to hold: as runs of values.

Values are dicts, lists, texts, booleans and None. A number is the `bytes` that spell it, so that it keeps
every digit.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

# The way to a value: the number of its document, and then members' names and positions in arrays.
Place = tuple[str | int, ...]
# The keys under which an XML element's value has its own text, the element itself, and a mark if that text
# stands between its children. They are numbers, so that no name can be taken for one.
TEXT, ELEMENT, MIXED = 1, 2, 3
# An attribute of our own, with the names of an element's children in an order that arrays by name would lose.
ORDER = "@{graphingest:}element_order"


@dataclass(frozen=True)
class Run:
    """Consecutive values of the array or object at `place`, with their positions or names as `keys`.

    The place of the documents themselves is empty. `size` is about how many characters the values took.
    """

    place: Place
    keys: Sequence[Any]
    values: list[Any]
    size: int = 0


@dataclass(frozen=True)
class Opened:
    """An array or an object that comes in `parts`, which can be gone through once."""

    key: Any
    is_array: bool
    parts: Iterator["Run | Opened"]


def parts_of(runs: Iterable[Run], depth: int = 0) -> Iterator[Run | Opened]:
    """The runs of one array or object, and in their midst those of its values that come in runs too."""
    for steps, group in groupby(runs, lambda run: run.place[depth : depth + 1]):
        if not steps:
            yield from group
            continue
        parts = parts_of(group, depth + 1)
        first = next(parts)
        is_array = isinstance(first.keys, range) if isinstance(first, Run) else isinstance(first.key, int)
        yield Opened(steps[0], is_array, chain([first], parts))


def by_name(names: Iterable[Any], values: Iterable[Any]) -> dict[Any, list[Any]]:
    """The values that each name has."""
    grouped: dict[Any, list[Any]] = {}
    for name, value in zip(names, values, strict=True):
        grouped.setdefault(name, []).append(value)
    return grouped


def combined(runs: Iterable[Run], size: int) -> Iterator[Run]:
    """Runs of an object's members, joined until they have this size, since each costs time."""
    held: Run | None = None
    for run in runs:
        if held and held.place == run.place and held.size < size:
            held = Run(run.place, [*held.keys, *run.keys], held.values + run.values, held.size + run.size)
        else:
            yield from [held] if held else ()
            held = run
    yield from [held] if held else ()
