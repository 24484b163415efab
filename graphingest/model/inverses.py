"""Names the links that lead back along foreign keys, and through tables that only join two others."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import permutations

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
    namer = _Namer(bindings, recorded)
    return [replace(each, inverses=(*namer.inverses(each), *namer.direct_links(each))) for each in bindings]


class _Namer:
    def __init__(self, bindings: Sequence[Binding], recorded: Recorded) -> None:
        self._recorded = recorded
        self._classes = {each.job: each.class_name for each in bindings}
        referred = {link.parent for each in bindings for link in each.links}
        self._joining = {each.job for each in bindings if _only_joins(each, each.job not in referred)}
        self._pairs = Counter(_parents(each) for each in bindings if each.job in self._joining)

    def inverses(self, binding: Binding) -> Iterator[Inverse]:
        """Those that the source itself names, as a document does with the field that holds nested rows."""
        for link in (each for each in binding.links if each.foreign_key.inverse):
            yield self._named(
                binding, link, None, [member_name(words(link.foreign_key.inverse or "")) or "column"]
            )

    def direct_links(self, binding: Binding) -> Iterator[Inverse]:
        """A table that has given them keeps them, whatever columns it gains."""
        if binding.job not in self._joining:
            for link, onward in permutations(binding.links, 2):
                if self._known(binding, link, onward):
                    yield self._named(binding, link, onward, [])
            return
        order = list(binding.table.by_name)
        first, second = sorted(binding.links, key=lambda link: order.index(link.foreign_key.columns[-1]))
        is_within = first.parent == second.parent
        forth = second.name if is_within else self._role(second)
        back = f"{forth}Of" if is_within else self._role(first)
        for link, onward, name in ((first, second, forth), (second, first, back)):
            plain = [name] if self._pairs[_parents(binding)] == 1 else []
            yield self._named(binding, link, onward, [*plain, f"{name}Via{binding.class_name}"])

    def _role(self, link: BoundLink) -> str:
        """The link's name, or its class's where that only repeats or shortens it: `riverRiver`, `au`."""
        target = self._classes[link.parent]
        plain = member_name(words(target))
        return plain if plain and (link.name.endswith(target) or plain.startswith(link.name)) else link.name

    def _record(self, binding: Binding, link: BoundLink, onward: BoundLink | None) -> LinkRecord:
        target = self._classes[onward.parent] if onward else binding.class_name
        return LinkRecord([], target, f"{binding.class_name}.{link.name}", onward.name if onward else "")

    def _known(self, binding: Binding, link: BoundLink, onward: BoundLink | None) -> str | None:
        links, wanted = (
            self._recorded.classes[self._classes[link.parent]].links,
            self._record(binding, link, onward),
        )
        return next((name for name, each in links.items() if each == wanted), None)

    def _named(
        self, binding: Binding, link: BoundLink, onward: BoundLink | None, names: list[str]
    ) -> Inverse:
        owner = self._classes[link.parent]
        name = self._known(binding, link, onward) or take(names, self._recorded.member_names(owner))
        self._recorded.classes[owner].links[name] = self._record(binding, link, onward)
        self._recorded.classes[owner].restore(name)
        return Inverse(name, link.name, onward.name if onward else "")


def _parents(binding: Binding) -> frozenset[str]:
    return frozenset(link.parent for link in binding.links)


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
