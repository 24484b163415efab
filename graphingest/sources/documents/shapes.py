"""What kinds of values a document has at each place. The tables are laid out from this alone."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from graphingest.errors import SourceError
from graphingest.sources.documents.runs import MIXED, TEXT, Opened, Run, by_name, parts_of

MAX_FIELDS = 200_000
# An object with more members than a table may have columns is keyed by ids, whatever they look like.
_MOST_MEMBERS = 2000
_FIELDS_BEFORE_SETTLING = 20_000
# Numbers, dates, UUIDs, digests, addresses and paths are values, and no one's names for fields.
_VALUE = re.compile(
    r"-?\d[\d.:/T +Z_-]*|(?=.*\d)[\da-fA-F-]{8,}|[^@\s]+@[^@\s]+\.\w+|\w+://[^#]*\d[^#]*|/.*|\d[\w.-]*"
)
_NUMBER_OR_DATE = re.compile(r"\d+|\d{4}-\d\d.*")
# These may be either, as `u17` and `line2`.
_CODE = re.compile(r"\D*\d.*|[A-Z]{2,5}|.*[/ .].*", re.DOTALL)
_MOST_NUMBERED_FIELDS = 20
# Gives whether it is known that the object at some names, with so many members, is keyed by ids or is not.
KnownKeys = Callable[[tuple[str, ...], int], bool | None]


@dataclass
class Shape:
    """The values of one field. Those in its arrays count as if they stood alone.

    The field was there `count` times and had `values` values, of which `objects` were objects. `inner` has
    the arrays that are directly within its arrays. An object that is keyed by ids has `entries` in the place
    of `members`. An XML element `is_prose` if its text runs between its children, as it does in `mixed` ones.
    """

    count: int = 0
    values: int = 0
    objects: int = 0
    is_array: bool = False
    longest: int = 0
    has_texts: bool = False
    has_numbers: bool = False
    mixed: int = 0
    is_prose: bool = False
    # What an earlier ingest has made of it.
    stays_text: bool = False
    stays_table: bool = False
    members: dict[str, "Shape"] = field(default_factory=dict)
    entries: "Shape | None" = None
    inner: "Shape | None" = None

    @property
    def has_scalars(self) -> bool:
        """Whether some values are neither objects nor arrays."""
        return self.has_texts or self.has_numbers

    def member(self, name: str) -> "Shape":
        """The shape of a member, which is added if it is new."""
        return self.entries or self.members.setdefault(name, Shape())

    def arrays(self) -> "Shape":
        """The shape of the arrays within its arrays, which is added if it is new."""
        self.inner = self.inner or Shape(is_array=True)
        return self.inner

    def below(self) -> Iterator["Shape"]:
        """The shapes that are directly within this one."""
        yield from self.members.values()
        yield from filter(None, (self.entries, self.inner))

    def size(self) -> int:
        """How many fields it has, at any depth."""
        return 1 + sum(each.size() for each in self.below())

    def merge(self, other: "Shape") -> "Shape":
        """Take in the values of another shape, which stays as it is."""
        for name in ("count", "values", "objects", "mixed"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for name in ("is_array", "longest", "has_texts", "has_numbers", "is_prose"):
            setattr(self, name, max(getattr(self, name), getattr(other, name)))
        if other.entries:
            self.key_by_ids().merge(other.entries)
        for name, member in other.members.items():
            self.member(name).merge(member)
        if other.inner:
            self.arrays().merge(other.inner)
        return self

    def key_by_ids(self) -> "Shape":
        """Take the members' names for ids. Gives the shape of the entries."""
        self.entries = self.entries or Shape()
        for member in self.members.values():
            self.entries.merge(member)
        self.members = {}
        return self.entries


# Observing


def shape_of(runs: Iterable[Run], name: str, keyed: KnownKeys) -> Shape:
    """The shape of a file's documents. `name` is for messages."""
    shape = Shape()

    def limited() -> Iterator[Run]:
        for run in runs:
            yield run
            if shape.size() > _FIELDS_BEFORE_SETTLING and settle(shape, keyed).size() > MAX_FIELDS:
                raise SourceError(f"{name} has more than {MAX_FIELDS:,} fields, which is the limit.")

    for part in parts_of(limited()):
        _observe_part(shape, part)
    return settle(shape, keyed)


def observe(shape: Shape, values: list[Any]) -> None:
    """Take in the values that a field has in some records."""
    shape.count += len(values)
    if list in set(map(type, values)):
        arrays = [each for each in values if type(each) is list]
        shape.is_array, shape.longest = True, max(shape.longest, max(map(len, arrays)))
        single = [each for each in values if type(each) is not list] if len(arrays) < len(values) else []
        values = [*chain.from_iterable(arrays), *single]
    _observe_items(shape, values)


def _observe_items(shape: Shape, values: list[Any]) -> None:
    kinds = set(map(type, values))
    shape.values += len(values) - (values.count(None) if type(None) in kinds else 0)
    # An empty text is no value, and is all that XML has for an empty list or object.
    shape.has_texts |= str in kinds and any(each for each in values if type(each) is str)
    shape.has_numbers |= bytes in kinds or bool in kinds
    if list in kinds:
        observe(shape.arrays(), [each for each in values if type(each) is list])
    if dict not in kinds:
        return
    objects = values if len(kinds) == 1 else [each for each in values if type(each) is dict]
    names = Counter(chain.from_iterable(objects))
    shape.objects += len(objects)
    shape.mixed += names[MIXED]
    shape.has_texts |= TEXT in names
    if shape.entries or len(names.keys() | shape.members.keys()) > _MOST_MEMBERS:
        pairs = chain.from_iterable(map(dict.items, objects))
        observe(shape.key_by_ids(), [value for name, value in pairs if type(name) is str])
    elif len(names) * len(objects) > 8 * names.total():
        grouped = by_name(chain.from_iterable(objects), chain.from_iterable(map(dict.values, objects)))
        for name in (each for each in names if type(each) is str):
            observe(shape.member(name), grouped[name])
    else:
        for name in (each for each in names if type(each) is str):
            observe(shape.member(name), [each[name] for each in objects if name in each])


def _observe_part(shape: Shape, part: Run | Opened) -> None:
    """Take in values of a field, of which one may come in parts."""
    if isinstance(part, Run):
        observe(shape, part.values)
        return
    shape.count += 1
    if not part.is_array:
        _observe_object(shape, part)
        return
    shape.is_array, length = True, 0
    for each in part.parts:
        length += len(each.values) if isinstance(each, Run) else 1
        if isinstance(each, Run):
            _observe_items(shape, each.values)
        elif each.is_array:
            shape.values += 1
            _observe_part(shape.arrays(), each)
        else:
            _observe_object(shape, each)
    shape.longest = max(shape.longest, length)


def _observe_object(shape: Shape, opened: Opened) -> None:
    shape.values += 1
    shape.objects += 1
    counts = Counter[str]()
    for part in opened.parts:
        if isinstance(part, Opened):
            counts[part.key] += 1
            _observe_part(shape.member(part.key), part)
        elif shape.entries or len(shape.members.keys() | set(part.keys)) > _MOST_MEMBERS:
            shape.has_texts |= TEXT in part.keys
            observe(
                shape.key_by_ids(),
                [v for name, v in zip(part.keys, part.values, strict=True) if name != TEXT],
            )
        else:
            for name, values in by_name(part.keys, part.values).items():
                if name == TEXT:
                    shape.has_texts |= any(values)
                else:
                    counts[name] += len(values)
                    observe(shape.member(name), values)
    # A name that repeats is an array, as it is in a smaller object.
    for name, count in counts.items():
        if count > 1 and (member := shape.members.get(name)):
            member.is_array, member.longest = True, max(member.longest, count)
            member.count -= count - 1


# Telling ids from names


def settle(shape: Shape, keyed: KnownKeys, names: tuple[str, ...] = ()) -> Shape:
    """Decide which objects are keyed by ids, and which elements are prose."""
    # A stray character between two fields does not make prose of all records.
    shape.is_prose |= shape.mixed > 0 and shape.mixed * 10 >= shape.objects
    if shape.members and (
        _is_keyed_by_ids(shape, names) if (given := keyed(names, len(shape.members))) is None else given
    ):
        shape.key_by_ids()
    for name, member in shape.members.items():
        settle(member, keyed, (*names, name))
    for each in filter(None, (shape.entries, shape.inner)):
        settle(each, keyed, (*names, "*"))
    return shape


def _is_keyed_by_ids(shape: Shape, names: tuple[str, ...]) -> bool:
    """The names must look like values, or be many and rare, or each hold a record of the same fields."""
    members = [each for each in shape.members.values() if each.values]
    count = len(shape.members)

    def share(pattern: re.Pattern[str]) -> float:
        return sum(bool(pattern.fullmatch(name)) for name in shape.members) / count

    filled = sum(each.count for each in shape.members.values()) / (count * max(shape.objects, 1))
    are_records = bool(members) and all(each.objects and not each.has_scalars for each in members)
    are_alike = are_records and len(members) * 2 > count and _have_the_same_fields(members)
    if count == 1 and members and members[0].is_array and not _NUMBER_OR_DATE.fullmatch(min(shape.members)):
        return False  # The name of a list, such as "3166-2".
    if share(_VALUE) >= 0.9 and (count >= 10 or share(_VALUE) == 1):
        # The same few numbers in every record, as in {"25": .., "50": ..}, name fields.
        return are_records or shape.objects == 1 or filled < 0.9 or count > _MOST_NUMBERED_FIELDS
    if shape.is_array or (shape.objects > 1 and names[-1:] in ((), ("*",))):  # The objects are rows.
        return are_alike and count >= 20 and filled < 0.2
    if shape.objects > 1:
        is_rare = filled <= 0.5 and (count >= 10 or share(_CODE) == 1)
        return (are_alike and is_rare) or (count >= 100 and filled < 0.1 and _are_of_one_kind(members))
    if are_alike:
        # Two or three lists of like records, such as `buyers` and `sellers`, are tables of their own.
        fewest = 10 if any(each.is_array for each in members) else 3
        return count >= fewest or (count > 1 and (share(_CODE) == 1 or not names or names[-1].endswith("s")))
    return _are_of_one_kind(members) and (count >= 100 or (count >= 20 and share(_CODE) >= 0.9))


def _are_of_one_kind(members: list[Shape]) -> bool:
    return not 0.1 < sum(bool(each.objects) for each in members) / max(len(members), 1) < 0.9


def _have_the_same_fields(members: list[Shape]) -> bool:
    """Whether the fields that most of them have are a good part of each one's, or all are keyed by ids."""
    names = Counter(name for each in members for name in each.members)
    usual = sum(count for count in names.values() if count * 2 > len(members))
    return usual * 2 >= names.total() > 0 or all(each.entries for each in members)
