"""Follows a table's records when a wrapper comes or goes around them, or gives their list another name.

Masks, exclusions and erasures are those of a table. So its records must never turn up in a new one.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from graphingest.sources.documents.nests import IF_ARRAY, Nest, Path
from graphingest.sources.documents.shapes import Shape

# Where records are within a document, and whether they are the entries of an object.
Place = tuple[Path, bool]
OUTERMOST: Place = (), False


def find_moves(
    recorded: Nest, shape: Shape, *, may_wrap: bool, is_general: Callable[[Path], bool]
) -> dict[str, Place]:
    """The tables whose records are now elsewhere, going by their fields.

    Documents that were records can only have become wrappers if they `may_wrap`. A list whose path
    `is_general`, as `data` is, takes the only table of records even if none of its fields is there.
    """
    is_bare = recorded.role == "records"
    tables = ((recorded,) if may_wrap else ()) if is_bare else recorded.nested
    places = dict(_places(shape, ()))
    used = {own.path[:at] for own in recorded.fields.values() for at in range(1, len(own.path) + 1)}
    taken = {(each.path, each.is_keyed) for each in recorded.nested}
    free = {
        place: set(rows.members) - (recorded.members if place == OUTERMOST else set())
        for place, rows in places.items()
        if place not in taken and place[0] not in used and not (is_bare and place == OUTERMOST)
    }
    moves = {}
    for table in tables:
        known, old = table.members, places.get((table.path, table.is_keyed), Shape())
        stayed = len(known & old.members.keys())
        if (old.is_array and not is_bare) or 2 * stayed > len(known):
            continue
        fits = {
            place: shared
            for place, names in free.items()
            if (shared := len(known & names)) and 2 * shared >= min(len(known), len(names))
            if shared >= 2 * stayed
        }
        if not (fits or stayed) and len(tables) == 1 and not table.is_keyed:
            lists = (place for place in free if places[place].is_array and is_general(place[0]))
            fits = {place: 0 for place in lists if place != OUTERMOST or (shape.objects and not may_wrap)}
        if fits:
            moves[table.name] = best = max(fits, key=fits.__getitem__)
            del free[best]
    return moves


def _places(shape: Shape, path: Path) -> Iterator[tuple[Place, Shape]]:
    """The objects and lists that are in no list themselves, apart from that of the documents."""
    if shape.objects or shape.is_array:
        yield (path, False), shape
    if path and shape.is_array:
        return
    if shape.inner:
        yield ((IF_ARRAY,), False), shape.inner
    if shape.entries:
        yield (path, True), shape.entries
    for name, member in shape.members.items():
        yield from _places(member, (*path, name))


def moved(recorded: Nest, moves: Mapping[str, Place], wrapper: str) -> Nest:
    """The layout with its tables in their new places. A new wrapper's table has the name `wrapper`."""

    def placed(table: Nest) -> Nest:
        path, is_keyed = moves.get(table.name, (table.path, table.is_keyed))
        return replace(table, path=path, is_keyed=is_keyed, options=())

    if recorded.role == "records":
        return Nest(wrapper, role="wrapper", options=recorded.options, nested=(placed(recorded),))
    if bare := next((each for each in recorded.nested if moves.get(each.name) == OUTERMOST), None):
        return replace(placed(bare), optional=False, options=recorded.options)
    return replace(recorded, nested=tuple(map(placed, recorded.nested)))
