"""The difference between two snapshots of a schema, and the renames that would explain it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import TypeVar

from graphingest.changes import Change
from graphingest.sources.schema import Column, Table

Item = TypeVar("Item", Column, Table)

_ALIKE = 0.6
# A column that this many tables have, such as `id`, is no reason to compare two of them.
_COMMON = 20


def compare_tables(old: Sequence[Table], new: Sequence[Table]) -> list[Change]:
    """The tables, columns and keys that differ."""
    before, after = ({table.id: table for table in tables} for tables in (old, new))
    dropped, added = [t for t in old if t.id not in after], [t for t in new if t.id not in before]
    renamed = {was.id: now.label for was, now in likely_table_renames(dropped, added)}
    changes = [Change("table", t.label, "removed", _perhaps(renamed.get(t.id)), True) for t in dropped]
    changes += [Change("table", table.label, "added") for table in added]
    return changes + [each for t in new if t.id in before for each in _compare_table(before[t.id], t)]


def _perhaps(name: str | None) -> str:
    return f"perhaps renamed to {name}" if name else ""


def _compare_table(old: Table, new: Table) -> Iterator[Change]:
    dropped = [column for column in old.columns if column.name not in new.by_name]
    added = [column for column in new.columns if column.name not in old.by_name]
    renamed = {was.name: now.name for was, now in likely_column_renames(old, new, dropped, added)}
    for column in dropped:
        yield Change(
            "column", f"{old.label}.{column.name}", "removed", _perhaps(renamed.get(column.name)), True
        )
    for column in new.columns:
        name = f"{new.label}.{column.name}"
        if (was := old.by_name.get(column.name)) is None:
            yield Change("column", name, "added", _declaration(column))
        elif replace(was, form=column.form, elements=column.elements, syntax=column.syntax) != column:
            sides = _declaration(was), _declaration(column)
            other = "comment" if was.comment != column.comment else "collation or type of its values"
            detail = " to ".join(sides) if sides[0] != sides[1] else other
            yield Change("column", name, "changed", detail, was.type.kind is not column.type.kind)
    before, after = _keys(old), _keys(new)
    yield from (Change("key", new.label, "removed", key) for key in before if key not in after)
    yield from (Change("key", new.label, "added", key) for key in after if key not in before)
    if old.constraints != new.constraints:
        yield Change("table", new.label, "changed", "enums or CHECK constraints")
    if old.comment != new.comment:
        yield Change("table", new.label, "changed", "comment")


def _declaration(column: Column) -> str:
    return (column.declared or f"xsd:{column.type.kind}") + ("" if column.nullable else " NOT NULL")


def _keys(table: Table) -> list[str]:
    return [
        *([f"primary key ({', '.join(table.primary_key)})"] if table.primary_key else []),
        *(f"unique ({', '.join(key)})" for key in table.unique_keys),
        *(
            f"({', '.join(key.columns)}) refers to {key.parent[1]} ({', '.join(key.parent_columns)})"
            for key in table.foreign_keys
        ),
    ]


def likely_column_renames(
    old: Table, new: Table, dropped: Sequence[Column], added: Sequence[Column]
) -> list[tuple[Column, Column]]:
    """Pairs of one type that have a like name or stand in the same place."""
    before, after = ({name: at for at, name in enumerate(table.by_name)} for table in (old, new))
    is_only_pair = len(dropped) == len(added) == 1

    def score(was: Column, now: Column) -> float:
        if was.type.kind is not now.type.kind:
            return 0
        names = was.name.casefold(), now.name.casefold()
        if names[0] in names[1] or names[1] in names[0]:
            return 1 + _ALIKE * (before[was.name] == after[now.name])
        is_in_place = before[was.name] == after[now.name] and (is_only_pair or was.declared == now.declared)
        matcher = SequenceMatcher(None, *names)
        return (matcher.ratio() if matcher.quick_ratio() >= _ALIKE else 0) + _ALIKE * is_in_place

    return _best_pairs((score(was, now), was, now) for was in dropped for now in added)


def likely_table_renames(dropped: Sequence[Table], added: Sequence[Table]) -> list[tuple[Table, Table]]:
    """Pairs that have most of their columns in common."""
    names = {id(table): {name.casefold() for name in table.by_name} for table in (*dropped, *added)}
    holders = defaultdict(list)
    for position, table in enumerate(added):
        for name in names[id(table)]:
            holders[name].append(position)

    def scored(was: Table) -> Iterator[tuple[float, Table, Table]]:
        own = names[id(was)]
        near = Counter(at for name in sorted(own) if len(holders[name]) <= _COMMON for at in holders[name])
        for position, _ in near.most_common(_COMMON):
            other = names[id(added[position])]
            yield len(own & other) / len(own | other), was, added[position]

    return _best_pairs(each for was in dropped for each in scored(was))


def _best_pairs(scored: Iterable[tuple[float, Item, Item]]) -> list[tuple[Item, Item]]:
    pairs, used = [], set[int]()
    for _, was, now in sorted((each for each in scored if each[0] >= _ALIKE), key=lambda each: -each[0]):
        if used.isdisjoint((id(was), id(now))):
            used |= {id(was), id(now)}
            pairs.append((was, now))
    return pairs
