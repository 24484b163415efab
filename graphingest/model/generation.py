"""Makes jobs from bindings and edits: what each reads, its rules, and the definition of its class."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from graphingest.mapping.links import with_added_columns
from graphingest.mapping.rules import (
    Reference,
    Rule,
    TermKind,
    TermMap,
    constant_iri,
    in_one_graph,
    natural_literal,
)
from graphingest.mapping.tables import TableMapping
from graphingest.model.bindings import Binding, BoundLink, Slot, inherited_terms
from graphingest.model.column_values import ColumnValues, column_values, members_of_subclass
from graphingest.model.constraints import with_constraints
from graphingest.model.description import ClassDefinition, Job, Property
from graphingest.model.link_rules import Linker, StoredRows
from graphingest.model.terms import Terms
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.documents import LABEL, TYPE
from graphingest.rdf.namespaces import SKOS
from graphingest.sources.schema import Extraction, Table
from graphingest.sources.selection import with_columns
from graphingest.storage.rowsets import ROW_IDENTITY, Conversion
from graphingest.storage.transforms import Transform


def generate_jobs(
    bindings: Mapping[str, Binding], terms: Terms, stored: Mapping[str, StoredRows] | None = None
) -> dict[str, Job]:
    """A job for each binding."""
    terms = replace(terms, inherited=inherited_terms(bindings))
    linker = Linker({name: each.without_dropped() for name, each in bindings.items()}, terms, stored or {})
    heirs = defaultdict(list)
    for binding in linker.bindings.values():
        for ancestor in () if binding.replacement else binding.ancestors:
            heirs[ancestor].append(binding)
    return {name: _job(binding, linker, heirs[name]) for name, binding in bindings.items()}


def _job(whole: Binding, linker: Linker, heirs: list[Binding]) -> Job:
    binding, subject = linker.bindings[whole.job], linker.subject(whole.job)
    if binding.replacement:
        job = Job(binding.source, _replaced(binding, binding.replacement, linker))
    else:
        assert subject
        job = _Generator(binding, subject, linker, heirs).job()
    mapping = job.mapping.treated(binding.treatment, None if binding.replacement else binding.table)
    if stored := linker.stored.get(binding.job):
        mapping = replace(mapping, extraction=stored.job.mapping.extraction)
    return replace(job, mapping=mapping, binding=whole, subject=subject)


def _replaced(binding: Binding, mapping: TableMapping, linker: Linker) -> TableMapping:
    table = mapping.extraction.table
    if not table.query and table.id == binding.table.id:
        referred = (binding.table.by_name[name] for name in linker.referred_columns(binding))
        table = with_added_columns(table, [each for each in referred if each.name not in table.by_name])
    rules = in_one_graph(mapping.rules, linker.terms.namespace.blank_nodes)
    return replace(mapping, extraction=replace(mapping.extraction, table=table), rules=rules)


class _Generator:
    """Gathers the rules of one job, with the columns and the conversions that they read."""

    def __init__(self, binding: Binding, subject: TermMap, linker: Linker, heirs: list[Binding]) -> None:
        self._binding = binding
        self._subject = subject
        self._linker = linker
        self._heirs = heirs
        self._terms = linker.terms
        self._class = binding.class_name
        self._edit = linker.terms.edit(binding.class_name)
        found = (linker.bindings.get(name) for name in binding.ancestors)
        self._ancestors = [each for each in found if each and not each.replacement]
        self._slots = self._published(binding)
        self._rules: list[Rule] = []
        self._conversions: list[Conversion] = []
        self._links: list[BoundLink] = []
        self._read = {*subject.columns, *linker.referred_columns(binding)}
        self._subclasses: dict[str, str] = {}
        self._schemes: dict[str, str] = {}

    def _published(self, binding: Binding) -> list[Slot]:
        return [
            slot
            for slot in binding.slots
            if not self._terms.is_ignored(binding.class_name, slot) and self._linker.has(binding, slot.column)
        ]

    def job(self) -> Job:
        binding, terms, edit = self._binding, self._terms, self._edit
        for class_id in (self._class, *(each.class_name for each in self._ancestors)):
            for iri in filter(None, (terms.class_iri(class_id), terms.edit(class_id).iri)):
                self._say(TYPE, constant_iri(iri))
        supertype = self._linker.supertype_link(binding)
        shares_rows = supertype and self._linker.subject(supertype.parent)
        if shares_rows and shares_rows.beginning != self._subject.beginning:
            shares_rows = None
        properties = [self._column_property(slot) for slot in self._slots]
        links = {
            link.name: rule
            for link in binding.links
            if not (shares_rows and link is supertype) and (rule := self._link(link, self._class))
        }
        properties += [self._link_property(link) for link in self._links]
        inherited = defaultdict(set)
        for name, iri in (pair for each in self._ancestors for pair in self._inherit(each)):
            inherited[name].add(iri)
        inverses = list(self._linker.inverses(binding, links))
        self._rules += [rule for *_, rule in inverses]
        is_labelled = shares_rows and supertype and self._label_slots(self._linker.bindings[supertype.parent])
        has_label = is_labelled or any(each.iri == LABEL for each in properties)
        label_from = self._label([] if has_label else self._label_slots(binding))
        superclasses = [*self._parents(), *([edit.subclass_of] if supertype and edit.subclass_of else [])]
        definition = ClassDefinition(
            self._class,
            terms.class_name(self._class),
            edit.label or binding.table.name,
            tuple(
                replace(each, broader=tuple(sorted(inherited[each.id] - {each.iri}))) for each in properties
            ),
            edit.comment or binding.table.comment,
            edit.iri,
            self._keys(),
            self._subject.beginning,
            label_from=label_from,
            superclasses=(*map(terms.class_iri, superclasses), *[SKOS + "Concept"] * edit.scheme),
            subclasses=tuple(self._subclasses.items()),
            schemes=tuple(self._schemes.items()),
        )
        rules, conversions = tuple(dict.fromkeys(self._rules)), tuple(dict.fromkeys(self._conversions))
        extraction = self._extraction(supertype if shares_rows else None)
        mapping = TableMapping(binding.job, extraction, rules, conversions=conversions)
        definition = with_constraints(definition, binding, rules, self._heirs)
        return Job(binding.source, mapping, definition, inverses=tuple(each[:2] for each in inverses))

    def _say(
        self, predicate: str, value: TermMap, subject: TermMap | None = None, elements: str | None = None
    ) -> None:
        rule = Rule(
            self._binding.job, subject or self._subject, constant_iri(predicate), value, elements=elements
        )
        self._rules.append(rule)

    def _extraction(self, supertype: BoundLink | None) -> Extraction:
        binding, read = self._binding, set(self._read)
        if (increments := binding.treatment.incremental) and increments.mode == "append":
            read.update(binding.key)
        read.update(name for link in self._links for name in link.foreign_key.columns)
        lookups = [column for link in self._links for column in link.columns if column.lookup]
        first_names = [(slot.column, slot.spellings[0]) for slot in binding.slots if slot.spellings]
        table = _read_table(binding, read)
        if supertype:  # Where the database takes `abc` for `ABC`, the key is read as the supertype spells it.
            spelt = dict(zip(supertype.foreign_key.columns, supertype.columns, strict=True))
            columns = (replace(each, lookup=spelt.get(each.name, each).lookup) for each in table.columns)
            table = replace(table, columns=tuple(columns))
        return Extraction(
            with_added_columns(table, lookups),
            tuple(dict.fromkeys(self._subject.columns)),
            tuple(first_names) if ROW_IDENTITY in self._subject.columns else (),
        )

    def _values(self, class_id: str, slot: Slot) -> ColumnValues:
        """Add the rules that publish a column as a property of a class."""
        terms, column = self._terms, self._binding.table.by_name[slot.column]
        edit, scheme = terms.edit(class_id, slot.property), terms.scheme_iri(class_id, slot.property)
        is_masked = column.name in self._binding.treatment.masked
        values = column_values(column, slot.kind, edit, terms, scheme=scheme, is_masked=is_masked)
        self._read.add(column.name)
        self._conversions += values.conversions
        for each in values.objects:
            self._say(terms.property_iri(class_id, slot.property), each, elements=values.elements_of(each))
        if edit.scheme:
            (concept,) = values.objects
            label = _as_text(natural_literal(concept.columns[0]), column.type.kind)
            self._concepts(concept, scheme, label, values.elements_of(concept))
            self._say(LABEL, label, concept, values.elements_of(concept))
            if scheme == terms.own_scheme_iri(self._class, slot.property):
                self._schemes[scheme] = edit.label or column.name
        for name in () if is_masked else dict.fromkeys(edit.subclasses.values()):
            codes = [value for value, each in edit.subclasses.items() if each == name]
            self._conversions.append(
                members := members_of_subclass(column, codes, terms.namespace.terms + name)
            )
            self._say(TYPE, constant_iri(terms.namespace.terms + name))
            self._rules[-1] = replace(self._rules[-1], requires=(members.name,))
            if class_id == self._class:
                self._subclasses[name] = ", ".join(codes)
        return values

    def _concepts(self, concept: TermMap, scheme: str, label: TermMap | None, elements: str | None) -> None:
        self._say(TYPE, constant_iri(SKOS + "Concept"), concept, elements)
        self._say(SKOS + "inScheme", constant_iri(scheme), concept, elements)
        if label:
            self._say(SKOS + "prefLabel", label, concept, elements)

    def _column_property(self, slot: Slot) -> Property:
        column, values = self._binding.table.by_name[slot.column], self._values(self._class, slot)
        described = self._terms.column_property(
            self._class, slot.property, slot.kind, column.name, column.comment
        )
        transform = self._binding.treatment.transform_of(column.name)
        is_as_read = values.range == column.type.kind.datatype and (not transform or transform.only_unpads)
        subclasses = self._terms.edit(self._class, slot.property).subclasses
        # A list may be empty, and an inheriting table may leave the column out.
        is_everywhere = all(
            any(each.column == column.name for each in self._published(heir))
            and not heir.table.by_name[column.name].nullable
            for heir in self._heirs
        )
        return replace(
            described,
            ranges=(values.range,),
            required=not column.nullable and not values.syntax and is_everywhere,
            single=not values.syntax,
            classes=tuple(self._terms.namespace.terms + name for name in sorted(set(subclasses.values()))),
            length=column.length if is_as_read and not values.syntax else None,
            split=(values.syntax.separator or "[]") if values.syntax else None,
        )

    def _link(self, link: BoundLink, class_id: str) -> Rule | None:
        if self._terms.edit(class_id, link.name).ignored:
            return None
        if rule := self._linker.rule(self._binding, link, self._subject, class_id):
            self._rules.append(rule)
            self._links.append(link)
        return rule

    def _link_property(self, link: BoundLink) -> Property:
        described = self._linker.property(self._binding, link)
        return replace(described, required=False) if self._heirs else described

    def _inherit(self, ancestor: Binding) -> Iterator[tuple[str, str]]:
        """Add the rules for an ancestor's properties. Gives each after the job's own for the same columns."""
        class_id, own = ancestor.class_name, {slot.column: slot for slot in self._slots}
        for slot in ancestor.slots:
            if slot.column in own and not self._terms.is_ignored(class_id, slot):
                self._values(class_id, slot)
                mine = own[slot.column]
                is_alike = (
                    self._terms.edit(class_id, slot.property).values
                    == self._terms.edit(self._class, mine.property).values
                )
                if is_alike and slot.kind is mine.kind:
                    yield mine.property, self._terms.property_iri(class_id, slot.property)
        for link in (each for each in ancestor.links if own.keys() >= set(each.foreign_key.columns)):
            # The database checks a foreign key only in the table that declares it.
            if self._link(replace(link, foreign_key=replace(link.foreign_key, may_dangle=True)), class_id):
                alike = (
                    each for each in self._binding.links if each.foreign_key.plain == link.foreign_key.plain
                )
                yield from ((each.name, self._terms.property_iri(class_id, link.name)) for each in alike)

    def _parents(self) -> list[str]:
        remote = {name for each in self._ancestors for name in each.ancestors}
        return [each.class_name for each in self._ancestors if each.job not in remote]

    def _label_slots(self, binding: Binding) -> list[Slot]:
        """A column that is ignored labels the rows only if the user says so, and a hash never does."""
        chosen = self._terms.edit(binding.class_name).label_from
        slots = {
            slot.member: slot for slot in (self._published(binding) if chosen is None else binding.slots)
        }
        found = (slots[name] for name in (binding.label if chosen is None else chosen) if name in slots)
        return [
            s
            for s in found
            if s.column not in binding.treatment.masked and self._linker.has(binding, s.column)
        ]

    def _label(self, slots: list[Slot]) -> tuple[str, ...]:
        """Add the rules that label the rows. Gives the properties that the label is made from."""
        label = None
        if slots:
            columns = [self._binding.table.by_name[slot.column] for slot in slots]
            label = _as_text(natural_literal(columns[0].name), columns[0].type.kind)
            if len(columns) > 1:
                parts = tuple(Reference(each.name) for each in columns)
                label = TermMap(TermKind.LITERAL, parts, is_template=True, separator=" ")
            languages = {self._terms.edit(self._class, slot.property).language for slot in slots}
            if len(languages) == 1 and (language := languages.pop()):
                label = replace(label, datatype=None, language=language)
            self._read.update(label.columns)
            self._say(LABEL, label)
        if self._edit.scheme:
            self._schemes[scheme := self._terms.scheme_iri(self._class)] = (
                self._edit.label or self._binding.table.name
            )
            self._concepts(self._subject, scheme, label, None)
        return tuple(slot.member for slot in slots)

    def _keys(self) -> tuple[tuple[str, ...], ...]:
        """The keys among the published columns. Edits and transforms can make two values one."""
        if self._heirs:  # A key does not hold across the tables that inherit.
            return ()
        edits = ((slot, self._terms.edit(self._class, slot.property)) for slot in self._slots)
        names = {
            slot.column: slot.property
            for slot, edit in edits
            if not (
                edit.type or edit.codes or edit.split or self._binding.table.by_name[slot.column].elements
            )
        }
        for each in self._binding.treatment.transforms:
            if each != Transform(each.column, mask=True) and not each.only_unpads:
                names.pop(each.column, None)
        keys = self._binding.table.keys
        return tuple(tuple(names[name] for name in key) for key in keys if names.keys() >= set(key))


def _as_text(literal: TermMap, kind: Kind) -> TermMap:
    return literal if kind is Kind.STRING else replace(literal, datatype=Kind.STRING.datatype)


def _read_table(binding: Binding, columns: set[str]) -> Table:
    """A row's digest needs some column, even if the user ignores them all."""
    table = with_columns(binding.table, columns)
    table = (
        table if table.columns else with_columns(binding.table, [slot.column for slot in binding.slots[:1]])
    )
    return replace(table, foreign_keys=())
