"""Finds likely keys. Names choose the few candidates, and only those are checked against the values.

Values alone would mislead, since small integers are contained in one another by chance. Going by names also
keeps the work linear in the number of columns.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from graphingest.plurals import counted
from graphingest.rdf.datatypes import Kind
from graphingest.sources.keys.names import KeyNames, singular
from graphingest.sources.keys.probe import Probe
from graphingest.sources.keys.recorded import Key, Status
from graphingest.sources.schema import Table

_KEY_KINDS = (Kind.INTEGER, Kind.STRING, Kind.DECIMAL)  # Some programs write the key 7 as 7.0.
_MOMENTS = (Kind.DATE, Kind.DATETIME)
_LEADING_COLUMNS = 5
# Fewer rows than this are consecutive by chance, in the first column and in any other.
_FEWEST_SERIALS, _FEWEST_LATER_SERIALS = 3, 10
_LIKELY_SHARE = 0.9
_SHARED_LETTERS = 4
# More tables than this under one name, and the name tells nothing.
_MOST_PARENTS = 4


@dataclass(frozen=True)
class _Lead:
    """A key that a column's name points to. A `strong` name is enough, if the values bear it out."""

    parent: Table
    columns: tuple[str, ...]
    reason: str
    strong: bool


class Discovery:
    """A certain key has the status "adopted", and any other "suggested".

    `is_open` says whether a column, by its table's label and its name, is still to be looked at. Unless
    `thorough`, no work is spent on keys that could only be suggested.
    """

    def __init__(
        self, tables: Sequence[Table], probe: Probe, is_open: Callable[[str, str], bool], *, thorough: bool
    ) -> None:
        self._tables, self._probe, self._is_open, self._thorough = tables, probe, is_open, thorough
        self._names = {table.label: KeyNames(table) for table in tables}
        self._nouns = Counter(names.noun for names in self._names.values())
        self._primary = {table.label: table.primary_key for table in tables if table.primary_key}
        self._found: list[Key] = []

    def keys(self) -> list[Key]:
        """The likely keys that the tables do not have yet."""
        self._take_first(self._own_keys)
        self._find_links(lambda key: len(key) == 1)
        self._find_namesakes()
        self._take_first(self._composite_keys)
        self._find_links(lambda key: len(key) > 1)
        for table in self._keyless() if self._thorough else ():
            self._found += self._other_keys(table)
        return self._found

    def _keyless(self) -> list[Table]:
        return [table for table in self._tables if table.label not in self._primary]

    def _take_first(self, keys: Callable[[Table], Iterator[Key]]) -> None:
        for key in filter(None, self._probe.each(lambda table: next(keys(table), None), self._keyless())):
            self._primary[key.table] = key.columns
            self._found.append(key)

    def _columns(self, table: Table, kinds: Sequence[Kind] = _KEY_KINDS) -> list[str]:
        copies = {own for each in table.nested_in for own, _ in each.copies}  # These have their link.
        return [
            column.name
            for column in table.columns
            if column.type.kind in kinds
            and not (column.untyped or column.elements or column.digest_of)
            and column.name not in copies
        ]

    # Primary keys

    def _checked(self, table: Table, columns: Sequence[str], reason: str, *, certain: bool) -> Iterator[Key]:
        """The key, if its values are unique and never empty."""
        if not any(self._is_open(table.label, name) for name in columns):
            return
        if not (rows := self._probe.rows(table, columns).rows):
            return
        if self._probe.fault(table, columns) is None:
            evidence = f"unique and never empty in {counted(rows, 'row')}"
        elif certain and self._probe.is_key_of_each_file(table, columns):
            evidence = "unique and never empty within each file"
        else:
            return
        status: Status = "adopted" if certain else "suggested"
        yield Key(table.label, tuple(columns), status=status, evidence=f"{evidence}; {reason}")

    def _own_keys(self, table: Table) -> Iterator[Key]:
        names, columns = self._names[table.label], self._columns(table)
        for name in columns:
            if names.is_plain_id(name):
                yield from self._checked(table, [name], "named as an identifier", certain=True)
        for name in columns:
            # `archived_orders.order_id` beside a table `orders` is that table's key.
            is_unclaimed = not self._nouns[singular(names.subjects(name)[0])]
            if names.is_own_id(name) or (names.is_own_id(name, fully=False) and is_unclaimed):
                keys = self._checked(table, [name], "named after its table", certain=True)
                yield from (k for k in keys if not names.may_be_measure(name) or self._is_serial(table, name))

    def _is_serial(self, table: Table, name: str) -> bool:
        fewest = _FEWEST_SERIALS if name == table.columns[0].name else _FEWEST_LATER_SERIALS
        return self._probe.rows(table, [name]).rows >= fewest and self._probe.is_serial(table, name)

    def _linked(self, table: Table) -> set[str]:
        found = (
            key.columns
            for key in self._found
            if key.table == table.label and key.parent and key.status == "adopted"
        )
        return {each[0] for each in (*found, *(key.columns for key in table.foreign_keys)) if len(each) == 1}

    def _composite_keys(self, table: Table) -> Iterator[Key]:
        names, columns, linked = self._names[table.label], self._columns(table), self._linked(table)
        if any(names.is_plain_id(name) or names.is_own_id(name) for name in columns):
            return  # That is meant to be the key, and another would hide its repeats.
        for position in filter(names.is_position, columns):
            if position != columns[0] and (names.is_identifier(columns[0]) or columns[0] in linked):
                reason = "an identifier and a line number"
                yield from self._checked(table, [columns[0], position], reason, certain=True)
        pair = list(table.by_name)[:2]
        # Rows with a date are events, which can come again for the same pair.
        if len(pair) == 2 and linked == set(pair) and not self._columns(table, _MOMENTS):
            is_needed = len(table.columns) == 2 or all(self._probe.fault(table, [name]) for name in pair)
            if is_needed:
                yield from self._checked(
                    table, pair, "the table joins the two that these refer to", certain=True
                )

    def _other_keys(self, table: Table) -> list[Key]:
        names, linked, found = self._names[table.label], self._linked(table), list[Key]()
        leading = self._columns(table, (*_KEY_KINDS, *_MOMENTS))[:_LEADING_COLUMNS]
        for name in self._columns(table):
            if name in linked or names.is_identifier(name) or name == leading[0]:
                reason = "named as an identifier" if names.is_identifier(name) else "the first column"
                reason = "but it refers to another table" if name in linked else reason
                found += self._checked(table, [name], reason, certain=False)
        parts = [name for name in leading if not any(key.columns == (name,) for key in found)]
        for size in (2, 3) if not found else ():
            for each in combinations(parts, size):
                if key := next(self._checked(table, each, "among the first columns", certain=False), None):
                    return [key]
        return found

    # Foreign keys

    def _find_links(self, takes: Callable[[tuple[str, ...]], bool]) -> None:
        index = defaultdict(list)
        for parent in self._tables:
            if (key := self._primary.get(parent.label)) and takes(key):
                names = self._names[parent.label]
                entries = {"~" + names.noun[:_SHARED_LETTERS], names.noun} if len(key) == 1 else set()
                if not names.is_plain_id(key[0]):
                    entries.add("=" + names.joined(key[0]))
                    entries.update(names.subjects(key[0])[:1] if len(key) == 1 else ())
                for entry in entries:
                    index[entry].append(parent)
        columns = [(table, name) for table in self._tables for name in self._columns(table)]
        for links in self._probe.each(lambda column: self._links_of(*column, index), columns):
            self._found += links

    def _find_namesakes(self) -> None:
        """Link identifiers of one name, such as `sku`, to the table in which that column is unique."""
        taken = {(key.table, key.columns) for key in self._found if key.parent}
        taken |= {(table.label, key.columns) for table in self._tables for key in table.foreign_keys}
        groups = defaultdict(list)
        for table in self._tables:
            names = self._names[table.label]
            for name in filter(names.is_shared_id, self._columns(table)):
                is_standard = names.is_standard_id(name)
                # Small integers are contained in one another by chance.
                is_worth = is_standard or (self._thorough and table.by_name[name].type.kind is Kind.STRING)
                if is_worth and (table.label, (name,)) not in taken:
                    groups[names.shared_name(name)].append((table, name))
        for links in self._probe.each(self._links_among, [each for each in groups.values() if len(each) > 1]):
            self._found += links

    def _links_among(self, columns: list[tuple[Table, str]]) -> list[Key]:
        """The parent is the table that is named after such things, or has the most, or has it as its key."""
        if not any(self._is_open(table.label, name) for table, name in columns):
            return []
        ranks = {
            (table.label, name): (
                self._names[table.label].is_home_of(name),
                (rows := self._probe.rows(table, [name])).rows - rows.by_name[name].nulls,
                self._primary.get(table.label) == (name,),
            )
            for table, name in columns
            if not self._probe.fault(table, [name], may_be_empty=True)
        }
        best = max(ranks.values(), default=None)
        parents = [
            (table, name) for table, name in columns if best and ranks.get((table.label, name)) == best
        ]
        if not parents:
            return []
        parent, key = parents[0]
        is_strong = len(parents) == 1 and self._names[parent.label].is_standard_id(key)
        lead = _Lead(parent, (key,), "it has the name of that unique column", is_strong)
        links = (self._link(table, (name,), lead) for table, name in columns if table is not parent)
        return list(filter(None, links))

    def _links_of(self, table: Table, name: str, index: dict[str, list[Table]]) -> list[Key]:
        taken = {key.columns for key in table.foreign_keys}
        links = [
            link
            for own, lead in dict(reversed(list(self._leads(table, name, index)))).items()
            if own[1] not in taken and (link := self._link(table, own[1], lead))
        ]
        certain = [link for link in links if link.status == "adopted"]
        if len(certain) > 1:
            return [
                replace(each, status="suggested", evidence=f"{each.evidence}; so does another table")
                for each in certain
            ]
        return certain or links

    def _leads(
        self, table: Table, name: str, index: dict[str, list[Table]]
    ) -> Iterator[tuple[tuple[str, tuple[str, ...]], _Lead]]:
        """By parent and own columns, the keys that a column's name points to, the best reason first."""
        names = self._names[table.label]
        subjects = names.subjects(name)
        if names.is_plain_id(name):
            return
        by_joined = {names.joined(each): each for each in table.by_name}
        for entry, reason, strong in self._entries(table, name):
            parents = index.get(entry, [])
            for parent in parents if len(parents) <= _MOST_PARENTS else ():
                key = self._primary[parent.label]
                own = (
                    (name,)
                    if len(key) == 1
                    else tuple(by_joined.get(self._names[parent.label].joined(k), "") for k in key)
                )
                is_own_key = set(own) == set(self._primary.get(table.label, ()))
                if all(own) and not (parent is table and (is_own_key or len(subjects) == 1)):
                    # Two tables with one key may be two copies, and then neither is the parent.
                    lead = _Lead(parent, key, reason, strong and not is_own_key)
                    yield (parent.label, own), self._to_namesake(table, name, lead)
                    if strong and parent is parents[-1]:
                        return
        key = self._primary.get(table.label, ())
        if len(key) == 1 and key != (name,) and names.is_upward(name) and table in index.get(names.noun, ()):
            yield (table.label, (name,)), _Lead(table, key, "it is named as a step up a hierarchy", True)

    def _entries(self, table: Table, name: str) -> list[tuple[str, str, bool]]:
        """What to look a column's parents up under, each with its reason and whether that is strong."""
        names = self._names[table.label]
        subjects, is_identifier = names.subjects(name), names.is_identifier(name)
        # Any small count or rank is among a table's ids, so `order` or `sort_order_no` proves no link.
        is_whole = table.by_name[name].type.kind is Kind.INTEGER
        entries = [("=" + names.joined(name), "it has the name of that key", True)]
        entries += [
            (
                singular(each) if is_identifier else each,
                "it is named after that table",
                not (is_whole and (not is_identifier or (at and names.is_numbering(name))))
                and (is_identifier or not at),
            )
            for at, each in enumerate(subjects)
        ]
        entries.append(("~" + subjects[0][:_SHARED_LETTERS], "the names begin alike", False))
        return entries

    def _to_namesake(self, table: Table, name: str, lead: _Lead) -> _Lead:
        """A parent's column of that name, or `code` for `product_code`, is likelier than its key."""
        parent, names = lead.parent, self._names[table.label]
        theirs = {each: self._names[parent.label].joined(each) for each in self._columns(parent)}
        same = [each for each in theirs if theirs[each] == names.joined(name)]
        if not same and names.is_identifier(name):
            same = [each for each in theirs if theirs[each] == names.ending(name)]
        if parent is table or len(lead.columns) > 1 or not same or lead.columns[0] in same:
            return lead
        if lead.strong and self._probe.fault(parent, same[:1]) is None:
            return replace(lead, columns=(same[0],), reason="it has the name of that unique column")
        return replace(lead, strong=False)

    def _link(self, table: Table, own: tuple[str, ...], lead: _Lead) -> Key | None:
        sides = ((table.label, own[0]), (lead.parent.label, lead.columns[0]))
        if not (lead.strong or self._thorough) or not any(self._is_open(*side) for side in sides):
            return None
        found = self._probe.containment(table, own, lead.parent, lead.columns)
        if not found.values or found.found < found.values * _LIKELY_SHARE:
            return None
        # A hierarchy has a top. Without one, the small numbers may be another table's.
        is_certain = (
            lead.strong and found.found == found.values and (lead.parent is not table or found.empty > 0)
        )
        share = "all" if found.found == found.values else f"{found.found:,}"
        evidence = f"{lead.parent.label} has {share} of its {found.values:,} distinct values; {lead.reason}"
        return Key(
            table.label,
            own,
            lead.parent.label,
            lead.columns,
            "adopted" if is_certain else "suggested",
            evidence,
        )
