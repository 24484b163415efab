"""How one table feeds one class: the generated part of a job, before the user's edits."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from graphingest.mapping.tables import TableMapping
from graphingest.rdf.datatypes import Kind
from graphingest.sources.origins import MadeOf, RowSource
from graphingest.sources.schema import UNTREATED, Column, ForeignKey, Table, Treatment
from graphingest.storage.rowsets import ROW_IDENTITY


@dataclass(frozen=True)
class Slot:
    """A column with its member, and the property that it fills. `spellings` are all its names, if several."""

    column: str
    member: str
    property: str
    kind: Kind
    spellings: tuple[str, ...] = ()


@dataclass(frozen=True)
class BoundLink:
    """A foreign key. `columns` are read for it, and equal `parent_members` in the job `parent`."""

    name: str
    foreign_key: ForeignKey
    columns: tuple[Column, ...]
    parent: str
    parent_members: tuple[str, ...]
    parent_kinds: tuple[Kind, ...]
    single: bool


@dataclass(frozen=True)
class Inverse:
    """A property `name` of the class that `link` leads to. It leads back, or on along the link `onward`."""

    name: str
    link: str
    onward: str = ""


@dataclass(frozen=True)
class Binding:
    """`table` has all its columns, and `slots` those that are selected. Rows are named by the columns `key`.

    A row's IRI has `row_path` before the class's name and `key_suffix` after it. `withheld` are members whose
    columns the user has excluded. `replacement` is the user's own mapping for the job, as it last fitted the
    source, and `misfit` says why it does not now. The columns `asked_for` may hold credentials.

    `label` has the members that label the rows, and `ancestors` the jobs of the tables that this one inherits
    from. `dialect` is the kind of database.
    """

    job: str
    source: str
    class_name: str
    table: Table
    slots: tuple[Slot, ...]
    links: tuple[BoundLink, ...]
    key: tuple[str, ...]
    key_suffix: str = ""
    row_path: str = ""
    withheld: tuple[str, ...] = ()
    replacement: TableMapping | None = None
    misfit: str = ""
    treatment: Treatment = UNTREATED
    made_of: MadeOf = ()
    row_sources: tuple[RowSource, ...] | None = None  # Format 1 has none.
    asked_for: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    inverses: tuple[Inverse, ...] = ()
    ancestors: tuple[str, ...] = ()
    dialect: str = ""

    @cached_property
    def by_member(self) -> dict[str, Slot]:
        """The slots by member."""
        return {slot.member: slot for slot in self.slots}

    def find_column(self, name: str) -> str | None:
        """The selected column that a user's text means: by any name that it has had, and in any case."""
        exact = [slot.column for slot in self.slots if slot.column == name]
        earlier = [slot.column for slot in self.slots if name in slot.spellings]
        alike = [
            slot.column
            for slot in self.slots
            if name.casefold() in map(str.casefold, slot.spellings or [slot.column])
        ]
        found = exact or earlier or alike
        return found[0] if len(found) == 1 else None

    def kinds(self, members: tuple[str, ...]) -> tuple[Kind, ...] | None:
        """The kinds of these members' columns, if the table has them all."""
        if not self.by_member.keys() >= set(members):
            return None
        return tuple(self.table.by_name[self.by_member[member].column].type.kind for member in members)

    def members_of(self, columns: Collection[str]) -> set[str]:
        """The members of those of the columns that are selected."""
        return {slot.member for slot in self.slots if slot.column in columns}

    def without_dropped(self) -> "Binding":
        """The binding without the columns that a rule drops. Rows that lose their key have none."""
        if not (dropped := self.treatment.dropped):
            return self
        binding = self.without(self.members_of(dropped))
        return (
            binding
            if set(dropped).isdisjoint(self.key)
            else replace(binding, key=(ROW_IDENTITY,), key_suffix="")
        )

    def is_treated_like(self, link: BoundLink, parent: "Binding") -> bool:
        """Whether the values at both ends of a link are changed in the same way."""
        referred = (parent.by_member[member].column for member in link.parent_members)
        return all(
            self.treatment.transform_of(own.name) == parent.treatment.transform_of(other)
            if own.type.kind is Kind.STRING
            else (own.name in self.treatment.masked) == (other in parent.treatment.masked)
            for own, other in zip(link.columns, referred, strict=True)
        )

    def is_identified_by(self, link: BoundLink) -> bool:
        """Whether no two rows have the same link, and each has one."""
        key = link.foreign_key
        is_everywhere = not key.partitions and not any(
            self.table.by_name[name].nullable for name in key.columns
        )
        return is_everywhere and any(set(each) == set(key.columns) for each in self.table.keys)

    def unlinked(self, parent: str) -> "Binding":
        """The binding without its links to a job."""
        return replace(self, links=tuple(link for link in self.links if link.parent != parent))

    def without(self, members: Collection[str]) -> "Binding":
        """The binding with nothing that comes from these members' columns, apart from its key."""
        if not (columns := {slot.column for slot in self.slots if slot.member in members}):
            return self
        return replace(
            self,
            slots=tuple(slot for slot in self.slots if slot.column not in columns),
            links=tuple(link for link in self.links if columns.isdisjoint(link.foreign_key.columns)),
            replacement=self.replacement
            and self.replacement.without(lambda table, column: table == self.job and column in columns),
        )


def inherited_terms(bindings: Mapping[str, Binding]) -> dict[str, str]:
    """For each property of an inherited column, that of the nearest table which it is inherited from."""
    return {
        f"{heir.class_name}.{own[slot.column]}": f"{ancestor.class_name}.{slot.property}"
        for heir in bindings.values()
        for ancestor in filter(None, map(bindings.get, reversed(heir.ancestors)))
        for own in [{each.column: each.property for each in heir.slots}]
        for slot in ancestor.slots
        if slot.column in own
    }
