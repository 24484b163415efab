"""Names the links that lead back along foreign keys, and through tables that only join two others."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from graphingest.model.bindings import Binding, BoundLink, Inverse
from graphingest.model.names import member_name, take, words
from graphingest.model.recorded import LinkRecord, Recorded
from graphingest.rdf.datatypes import Kind
from graphingest.sources.schema import Column

# What frameworks add to every table, so that it says nothing of the pair.
_HOUSEKEEPING = re.compile(
    "(date|last|row)?(creat|updat|modif|insert|chang|add)(e|ed|ied|ion|ication)?(at|on|by|date|time|ts)?"
    "|rowguid|rowversion|timestamp"
)


def with_inverses(bindings: Sequence[Binding], recorded: Recorded) -> list[Binding]:
    """One source's bindings with their inverse and direct links. New names are recorded."""
    classes = {each.job: each.class_name for each in bindings}
    referred = {link.parent for each in bindings for link in each.links}
    return [
        replace(each, inverses=tuple(_inverses(each, each.job not in referred, classes, recorded)))
        for each in bindings
    ]


def _inverses(
    binding: Binding, is_leaf: bool, classes: Mapping[str, str], recorded: Recorded
) -> list[Inverse]:
    def named(link: BoundLink, onward: BoundLink | None, candidates: list[str]) -> Inverse:
        owner, target = classes[link.parent], classes[onward.parent] if onward else binding.class_name
        record = recorded.classes[owner]
        wanted = LinkRecord([], target, f"{binding.class_name}.{link.name}", onward.name if onward else "")
        known = (name for name, each in record.links.items() if each == wanted)
        name = next(known, None) or take(candidates, recorded.member_names(owner))
        record.links[name] = wanted
        record.restore(name)
        return Inverse(name, link.name, wanted.onward)

    found = [
        named(link, None, [member_name(words(link.foreign_key.inverse)) or "column"])
        for link in binding.links
        if link.foreign_key.inverse
    ]
    if _only_joins(binding, is_leaf):
        order = list(binding.table.by_name)
        first, second = sorted(binding.links, key=lambda link: order.index(link.foreign_key.columns[-1]))
        back = f"{second.name}Of" if first.parent == second.parent else first.name
        found += [
            named(link, onward, [name, f"{name}Via{binding.class_name}"])
            for link, onward, name in ((first, second, second.name), (second, first, back))
        ]
    return found


def _only_joins(binding: Binding, is_leaf: bool) -> bool:
    """Whether a row says no more than that two others belong together.

    A row with a key of its own that others refer to, as a shop's copy of a film, is a thing in itself.
    """
    table = binding.table
    if len(binding.links) != 2 or len(table.foreign_keys) != 2 or table.is_view:
        return False
    first, second = (set(link.foreign_key.columns) for link in binding.links)
    if first <= second or second <= first or any(first >= {*key} or second >= {*key} for key in table.keys):
        return False
    is_pair_key = any(set(key) == first | second for key in table.keys)
    others = [
        each for each in table.columns if each.name not in first | second and not _is_housekeeping(each)
    ]
    is_own_key = len(others) == 1 and table.primary_key == (others[0].name,)
    return not others or (is_own_key and (is_pair_key or (is_leaf and _is_generated_key(others[0]))))


def _is_housekeeping(column: Column) -> bool:
    return bool(_HOUSEKEEPING.fullmatch("".join(words(column.name)).casefold()))


def _is_generated_key(column: Column) -> bool:
    return column.type.kind is Kind.INTEGER or column.declared.casefold() == "uuid"
