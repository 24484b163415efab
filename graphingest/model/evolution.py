"""Takes a source's tables into a dataset's model: keeps what is known, adds what is new, and widens types."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from graphingest.mapping.links import linkable_keys, matching_columns
from graphingest.model.bindings import Binding, BoundLink, Slot
from graphingest.model.inverses import with_inverses
from graphingest.model.labels import label_columns
from graphingest.model.members import assign_classes, assign_links, assign_members
from graphingest.model.names import take
from graphingest.model.recorded import CLASS, ClassRecord, KeyRecord, LinkRecord, Recorded, TableRecord
from graphingest.rdf.datatypes import Kind, widest
from graphingest.sources.schema import Column, Table, TableId
from graphingest.storage.rowsets import ROW_IDENTITY


@dataclass(frozen=True)
class Evolution:
    """Changes `recorded` in place.

    Without `merge_types`, a column of another type gets another property. `keep_keys` leaves rows their IRIs
    for as long as the old key is still one. `reads_as` tells whether some value of a column is also the
    spelling of a value of another kind.
    """

    recorded: Recorded
    merge_types: bool = True
    keep_keys: bool = True
    reads_as: Callable[[Table, Column, Kind], bool] = lambda *_: True

    def retire_all(self) -> None:
        """Empty the model. What is bound afterwards comes back, with the type that it has then."""
        for record in self.recorded.classes.values():
            record.retired = [CLASS, *record.properties, *record.links]

    def bind(
        self,
        source: str,
        tables: Sequence[Table],
        whole: Mapping[TableId, Table],
        known: Mapping[TableId, str],
    ) -> list[Binding]:
        """A binding for each of `tables`, which have only the columns that are selected."""
        classes = assign_classes(self.recorded, source, tables, known)
        selected = {table.id: table for table in tables}
        bindings = {t.id: self._bind_columns(source, t, whole[t.id], classes[t.id]) for t in tables}
        return with_inverses([self._with_links(table, selected, bindings) for table in tables], self.recorded)

    def refreshed(self, binding: Binding) -> Binding:
        """Another source's binding, with the properties and types that the model has now."""
        record = self.recorded.classes[binding.class_name]
        taken = self.recorded.member_names(binding.class_name)
        members = {slot.column: slot.member for slot in binding.slots}
        for link in binding.links:
            record.restore(link.name)
        columns = [binding.table.by_name[name] for name in members]
        return replace(binding, slots=self._slots(record, binding.source, columns, members, taken))

    def retyped(self, binding: Binding) -> Binding:
        """The binding with the types that its properties have now, which a later one may have widened."""
        kinds = self.recorded.classes[binding.class_name].properties
        if all(slot.kind is kinds[slot.property] for slot in binding.slots):
            return binding
        return replace(
            binding, slots=tuple(replace(slot, kind=kinds[slot.property]) for slot in binding.slots)
        )

    def _bind_columns(self, source: str, table: Table, whole: Table, name: str) -> Binding:
        record, taken = self.recorded.classes[name], self.recorded.member_names(name)
        record.restore(CLASS)
        unread = whole.by_name.keys() - table.by_name.keys()
        members = assign_members(record, source, list(table.by_name), unread, taken)
        slots = self._slots(record, source, table.columns, members, taken)
        own = record.tables[source]
        comments = {CLASS: table.comment} | {members[column.name]: column.comment for column in table.columns}
        if source != next(iter(record.tables)):
            comments = {member: record.comments.get(member, text) for member, text in comments.items()}
        record.comments = {member: text for member, text in (record.comments | comments).items() if text}
        key, suffix = self._key(own, table, members)
        # A column that is only excluded may come back, and no other takes its place meanwhile.
        if not any(own.current().get(member) in whole.by_name for member in own.label):
            own.label = [members[column] for column in label_columns(table)]
        path = self.recorded.row_paths[source]
        return Binding(own.job, source, name, whole, slots, (), key, suffix, path, label=tuple(own.label))

    def _slots(
        self,
        record: ClassRecord,
        source: str,
        columns: Sequence[Column],
        members: Mapping[str, str],
        taken: set[str],
    ) -> tuple[Slot, ...]:
        own = record.tables[source]
        spellings, slots = own.spellings(), []
        for column in columns:
            member = members[column.name]
            name = self._property(record, own, member, column, taken)
            own.uses[member] = name
            if not column.untyped:
                own.types[member] = column.type.kind
            all_names = tuple(spellings[member]) if len(spellings[member]) > 1 else ()
            slots.append(Slot(column.name, member, name, record.properties[name], all_names))
        own.uses = {member: name for member, name in own.uses.items() if name != member}
        return tuple(slots)

    def _property(
        self, record: ClassRecord, own: TableRecord, member: str, column: Column, taken: set[str]
    ) -> str:
        """The property that takes the column's values, which is widened or added if it must be."""
        kind, name = column.type.kind, own.uses.get(member, member)
        if name in record.retired:
            name = member
        # A property that was only ever fed by empty columns without a type has no type to keep.
        if record.restore(name) or not any(member in table.types for table in record.tables.values()):
            record.properties[name] = kind
        held = record.properties[name]
        if column.untyped or held is kind or (own.types.get(member) is kind and widest(held, kind) is held):
            return name
        if self.merge_types:
            record.properties[name] = widest(held, kind)
            return name
        siblings = [member, *(variant for variant, of in record.variants.items() if of == member)]
        if (name := next((each for each in siblings if record.properties[each] is kind), "")) == "":
            name = take([f"{member}_{kind}"], taken)
            record.properties[name], record.variants[name] = kind, member
        record.restore(name)
        return name

    def _key(self, own: TableRecord, table: Table, members: Mapping[str, str]) -> tuple[tuple[str, ...], str]:
        """The columns that name the rows, and what keeps their IRIs apart from those of an earlier key."""
        columns = {member: name for name, member in members.items()}
        complete = [key for key in table.unique_keys if not any(table.by_name[name].nullable for name in key)]
        candidates = [table.primary_key, *complete] if table.primary_key else complete
        if not candidates:
            return (ROW_IDENTITY,), ""
        key = candidates[0]
        if own.keys and self.keep_keys:
            earlier = tuple(columns.get(member, "") for member in own.keys[-1].members)
            key = earlier if any(set(earlier) == set(each) for each in candidates) else key
        new = KeyRecord([members[name] for name in key], [table.by_name[name].type.kind for name in key])
        if same := [each for each in own.keys if each.members == new.members]:
            own.keys.remove(same[0])
            new.suffix = same[0].suffix
        elif any(not each.suffix and self._could_clash(each, table, key) for each in own.keys):
            new.suffix = "".join(f".{member}" for member in new.members)
        own.keys.append(new)
        return key, new.suffix

    def _could_clash(self, earlier: KeyRecord, table: Table, key: Sequence[str]) -> bool:
        """Whether the key could give one row the IRI that an earlier key gave to another."""
        return len(key) == len(earlier.types) and all(
            kind in (Kind.STRING, column.type.kind) or self.reads_as(table, column, kind)
            for kind, column in zip(earlier.types, (table.by_name[name] for name in key), strict=True)
        )

    def _with_links(
        self, table: Table, tables: Mapping[TableId, Table], bindings: Mapping[TableId, Binding]
    ) -> Binding:
        def members(binding: Binding, columns: Sequence[str]) -> list[str]:
            by_column = {slot.column: slot.member for slot in binding.slots}
            return [by_column[name] for name in columns]

        own = bindings[table.id]
        record = self.recorded.classes[own.class_name]
        keys = {
            key: LinkRecord(members(own, key.columns), bindings[key.parent].class_name)
            for key in linkable_keys(table, tables)
        }
        names = assign_links(record, table, keys, self.recorded.member_names(own.class_name))
        links = []
        for key in keys:
            parent = tables[key.parent]
            record.restore(names[key])
            link = BoundLink(
                names[key],
                key,
                matching_columns(table, key, parent),
                bindings[key.parent].job,
                tuple(members(bindings[key.parent], key.parent_columns)),
                tuple(parent.by_name[name].type.kind for name in key.parent_columns),
                single=any(set(key.parent_columns).issuperset(each) for each in parent.keys),
            )
            links.append(link)
        ancestors = tuple(bindings[each].job for each in table.inherits if each in bindings)
        return replace(own, links=tuple(links), ancestors=ancestors)


def with_common_types(bindings: Mapping[str, Binding]) -> dict[str, Binding]:
    """The bindings with one type for each property that several of them fill."""
    kinds: dict[tuple[str, str], Kind] = {}
    for binding in bindings.values():
        for slot in binding.slots:
            term = binding.class_name, slot.property
            kinds[term] = widest(kinds.get(term, slot.kind), slot.kind)

    def widened(binding: Binding) -> Binding:
        wanted = [(slot, kinds[binding.class_name, slot.property]) for slot in binding.slots]
        if all(slot.kind is kind for slot, kind in wanted):
            return binding
        return replace(binding, slots=tuple(replace(slot, kind=kind) for slot, kind in wanted))

    return {name: widened(binding) for name, binding in bindings.items()}
