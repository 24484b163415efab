"""Makes jobs from bindings and edits: what each reads, its rules, and the definition of its class."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from graphingest.errors import UsageError
from graphingest.mapping.links import link_rule, with_added_columns
from graphingest.mapping.rules import (
    Join,
    Reference,
    Rule,
    TermKind,
    TermMap,
    constant_iri,
    in_one_graph,
    natural_literal,
)
from graphingest.mapping.tables import TableMapping
from graphingest.model.bindings import Binding, BoundLink, Slot
from graphingest.model.constraints import with_constraints
from graphingest.model.description import ClassDefinition, Job, Property
from graphingest.model.terms import Terms
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.documents import TYPE
from graphingest.rdf.lexical import canonical
from graphingest.rdf.namespaces import XSD
from graphingest.sources.schema import Extraction, Table
from graphingest.sources.selection import with_columns
from graphingest.storage.rowsets import ROW_IDENTITY, Conversion, Rowset
from graphingest.storage.transforms import Transform


@dataclass(frozen=True)
class StoredRows:
    """Rows that a job is limited to, and the job that they were read for."""

    rows: Rowset
    job: Job


def generate_jobs(
    bindings: Mapping[str, Binding], terms: Terms, stored: Mapping[str, StoredRows] | None = None
) -> dict[str, Job]:
    """A job for each binding. A link points at the IRIs that the parent's binding gives, if there is one."""
    generator = _Generator(
        {name: each.without_dropped() for name, each in bindings.items()}, terms, stored or {}
    )
    return {name: generator.job(binding) for name, binding in bindings.items()}


class _Generator:
    def __init__(
        self, bindings: Mapping[str, Binding], terms: Terms, stored: Mapping[str, StoredRows]
    ) -> None:
        self._bindings = bindings
        self._terms = terms
        self._stored = stored
        self._subjects = {name: self._subject(binding) for name, binding in bindings.items()}
        self._referred: dict[str, set[str]] = defaultdict(set)
        for binding in bindings.values():
            for link in binding.links:
                self._referred[link.parent].update(link.parent_members)

    def _subject(self, binding: Binding) -> TermMap | None:
        if binding.replacement:
            rules = in_one_graph(binding.replacement.rules[:1], self._terms.namespace.blank_nodes)
            return rules[0].subject if rules else None
        subject, edit = self._terms.generated_subject(binding), self._terms.edits.jobs.get(binding.job)
        if edit and edit.subject:
            with suppress(UsageError):  # It is reported with the other edits that no longer apply.
                subject = self._terms.edited_subject(binding, edit.subject)
        if (stored := self._stored.get(binding.job)) is None:
            return subject
        columns = [stored.rows.by_name.get(name) for name in subject.columns]
        fits = all(column and not column.nulls for column in columns) and stored.rows.is_key(subject.columns)
        return subject if fits else stored.job.subject

    def _has(self, binding: Binding, *columns: str) -> bool:
        stored = self._stored.get(binding.job)
        return stored is None or all(name in stored.rows.by_name for name in columns)

    def job(self, whole: Binding) -> Job:
        binding = self._bindings[whole.job]
        subject, stored = self._subjects[binding.job], self._stored.get(binding.job)
        if binding.replacement:
            mapping, definition = self._replaced(binding, binding.replacement), None
        else:
            assert subject
            mapping, definition = self._generated(binding, subject)
        mapping = mapping.treated(binding.treatment, None if binding.replacement else binding.table)
        if stored:
            mapping = replace(mapping, extraction=stored.job.mapping.extraction)
        return Job(binding.source, mapping, definition, whole, subject)

    def _referred_columns(self, binding: Binding) -> list[str]:
        return [slot.column for slot in binding.slots if slot.member in self._referred[binding.job]]

    def _replaced(self, binding: Binding, mapping: TableMapping) -> TableMapping:
        table = mapping.extraction.table
        if not table.query and table.id == binding.table.id:
            referred = (binding.table.by_name[name] for name in self._referred_columns(binding))
            table = with_added_columns(table, [each for each in referred if each.name not in table.by_name])
        rules = in_one_graph(mapping.rules, self._terms.namespace.blank_nodes)
        return replace(mapping, extraction=replace(mapping.extraction, table=table), rules=rules)

    def _generated(self, binding: Binding, subject: TermMap) -> tuple[TableMapping, ClassDefinition]:
        terms, class_id, edit = self._terms, binding.class_name, self._terms.edits.of(binding.class_name)
        types = filter(None, (terms.class_iri(class_id), edit.iri))
        rules = [Rule(binding.job, subject, constant_iri(TYPE), constant_iri(iri)) for iri in types]
        slots = [
            s for s in binding.slots if not terms.is_ignored(class_id, s) and self._has(binding, s.column)
        ]
        properties, conversions = [], list[Conversion]()
        for slot in slots:
            properties.append(self._property(binding, slot))
            predicate = constant_iri(properties[-1].iri)
            rules += [
                Rule(binding.job, subject, predicate, value)
                for value in self._objects(binding, slot, conversions)
            ]
        read = {*(slot.column for slot in slots), *subject.columns, *self._referred_columns(binding)}
        if (increments := binding.treatment.incremental) and increments.mode == "append":
            read.update(binding.key)
        lookups = []
        for link in binding.links:
            if not terms.edits.of(class_id, link.name).ignored and (
                rule := self._link(binding, link, subject)
            ):
                rules.append(rule)
                properties.append(self._link_property(binding, link))
                read.update(link.foreign_key.columns)
                lookups += [column for column in link.columns if column.lookup]
        table = _read_table(binding, read)
        first_names = [(slot.column, slot.spellings[0]) for slot in binding.slots if slot.spellings]
        extraction = Extraction(
            with_added_columns(table, lookups),
            tuple(dict.fromkeys(subject.columns)),
            tuple(first_names) if ROW_IDENTITY in subject.columns else (),
        )
        definition = ClassDefinition(
            class_id,
            terms.class_name(class_id),
            edit.label or table.name,
            tuple(properties),
            edit.comment or table.comment,
            edit.iri,
            self._keys(binding, slots),
            subject.beginning,
        )
        mapping = TableMapping(binding.job, extraction, tuple(rules), conversions=tuple(conversions))
        return mapping, with_constraints(definition, binding, rules)

    def _property(self, binding: Binding, slot: Slot) -> Property:
        column = binding.table.by_name[slot.column]
        described = self._terms.column_property(
            binding.class_name, slot.property, slot.kind, column.name, column.comment
        )
        if column.name in binding.treatment.masked and described.ranges[0].startswith(XSD):
            described = replace(described, ranges=(Kind.STRING.datatype,))
        is_as_read = described.ranges == (column.type.kind.datatype,) and not binding.treatment.transform_of(
            column.name
        )
        length = column.length if is_as_read else None
        return replace(described, required=not column.nullable, length=length)

    def _objects(self, binding: Binding, slot: Slot, conversions: list[Conversion]) -> list[TermMap]:
        """The term maps for a column's values. The conversions that they need are added to the list."""
        edit = self._terms.edits.of(binding.class_name, slot.property)
        literal, kind = natural_literal(slot.column), edit.type or slot.kind
        if edit.iri_template:
            return [self._terms.iri_template(edit.iri_template).renamed(lambda _: slot.column)]
        if edit.language:
            return [replace(literal, language=edit.language)]
        if edit.codes:
            iris = Conversion(
                slot.column, Kind.STRING, tuple(sorted(_as_values(edit.codes, binding, slot).items()))
            )
            conversions += [iris, replace(iris, unmatched=True)]
            return [TermMap(TermKind.IRI, (Reference(iris.name),)), natural_literal(conversions[-1].name)]
        if kind is binding.table.by_name[slot.column].type.kind or slot.column in binding.treatment.masked:
            return [literal]
        if kind is Kind.STRING:
            return [replace(literal, datatype=kind.datatype)]
        conversions.append(Conversion(slot.column, kind))
        return [natural_literal(conversions[-1].name)]

    def _keys(self, binding: Binding, slots: list[Slot]) -> tuple[tuple[str, ...], ...]:
        """The keys among the published columns. Edits and transforms can make two values one."""
        edits = ((slot, self._terms.edits.of(binding.class_name, slot.property)) for slot in slots)
        names = {slot.column: slot.property for slot, edit in edits if not edit.type and not edit.codes}
        for each in binding.treatment.transforms:
            if each != Transform(each.column, mask=True):
                names.pop(each.column, None)
        return tuple(
            tuple(names[name] for name in key) for key in binding.table.keys if names.keys() >= set(key)
        )

    def _link(self, binding: Binding, link: BoundLink, subject: TermMap) -> Rule | None:
        """The link's rule, unless the parent has left the pipeline or a column for it is missing."""
        parent, own = self._bindings.get(link.parent), [column.name for column in link.columns]
        if parent is None or not parent.kinds(link.parent_members) or not self._has(binding, *own):
            return None
        if (target := self._subjects[link.parent]) is None or not binding.is_treated_like(link, parent):
            return None
        referred = [parent.by_member[member].column for member in link.parent_members]
        predicate = constant_iri(self._terms.property_iri(binding.class_name, link.name))
        join = Join(link.parent, tuple(zip(own, referred, strict=True)))
        # A filter leaves rows out, and a user's template may be invalid for values that the parent lacks.
        may_dangle = parent.treatment.row_filter or link.foreign_key.may_dangle
        if may_dangle or (target.base and target.kind is TermKind.IRI):
            return Rule(binding.job, subject, predicate, target, join=join)
        return link_rule(binding.job, subject, predicate, target, join)

    def _link_property(self, binding: Binding, link: BoundLink) -> Property:
        parent = self._bindings[link.parent]
        described = self._terms.link_property(
            binding.class_name, link.name, None if parent.replacement else parent.class_name
        )
        required = not any(binding.table.by_name[name].nullable for name in link.foreign_key.columns)
        may_dangle = parent.treatment.row_filter or link.foreign_key.may_dangle
        return replace(described, required=required and not may_dangle, single=link.single)


def _as_values(codes: Mapping[str, str], binding: Binding, slot: Slot) -> dict[str, str]:
    """The codes spelt as the column's values are, so that 5 is also 5.0, and 1 is true."""
    kind = binding.table.by_name[slot.column].type.kind
    kind = Kind.DECIMAL if kind is Kind.DOUBLE else kind
    return {canonical(code, kind) or code: iri for code, iri in codes.items()}


def _read_table(binding: Binding, columns: set[str]) -> Table:
    """A row's digest needs some column, even if the user ignores them all."""
    table = with_columns(binding.table, columns)
    table = (
        table if table.columns else with_columns(binding.table, [slot.column for slot in binding.slots[:1]])
    )
    return replace(table, foreign_keys=())
