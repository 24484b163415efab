"""The R2RML form of a dataset's rules, for other engines to run and for users to edit."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pyoxigraph import Literal, NamedNode

from graphingest.mapping.rules import Join, Reference, Rule, TermKind, TermMap
from graphingest.mapping.templates import format_template
from graphingest.model.classes import in_source_order
from graphingest.model.description import Job, Namespace
from graphingest.model.names import class_name, take
from graphingest.model.r2rml_queries import LogicalTable
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.documents import TYPE, Resource, Value, text
from graphingest.rdf.namespaces import RDFS, RR
from graphingest.rdf.quotes import sql_identifier
from graphingest.storage.derived_rows import REFERRED
from graphingest.storage.rowsets import DERIVED

Statements = list[tuple[str, Value | None]]


class _Map(NamedTuple):
    """What the rules of one triples map have in common."""

    job: str
    subject: TermMap
    elements: str | None = None
    via: Join | None = None


def triples_maps(jobs: Sequence[Job], namespace: Namespace) -> list[Resource]:
    """A triples map for each job and subject, by name."""
    by_name = {job.name: job for job in in_source_order(jobs)}
    rules: dict[_Map, list[Rule]] = {}
    for job in by_name.values():
        for rule in filter(None, (_as_in_source(each, job, by_name) for each in job.mapping.rules)):
            if all(join.table in by_name for join in rule.joins):
                rules.setdefault(_Map(job.name, rule.subject, rule.elements, rule.via), []).append(rule)
    for rule in [rule for group in rules.values() for rule in group]:
        if rule.join:
            rules.setdefault(_Map(rule.join.table, rule.object), [])
    taken: set[str] = set()
    iris = {each: namespace.triples_maps + take([_stem(by_name[each.job])], taken) for each in rules}
    names_sources = len({job.source for job in jobs}) > 1
    maps = []
    for each, group in rules.items():
        job = by_name[each.job]
        table = LogicalTable(job, each.elements, (each.via, by_name[each.via.table]) if each.via else None)
        source = text(f"Reads the source {job.source}.") if names_sources else None
        statements = [(TYPE, NamedNode(RR + "TriplesMap")), (RDFS + "comment", source)]
        maps.append(
            Resource(iris[each], [*statements, *_Writer(job, table, iris).statements(each.subject, group)])
        )
    return sorted(maps, key=lambda resource: resource.iri or "")


def _stem(job: Job) -> str:
    if job.definition:
        return job.definition.name
    return job.binding.class_name if job.binding else class_name(job.name)


def _as_in_source(rule: Rule, job: Job, jobs: dict[str, Job]) -> Rule | None:
    """The rule without what only graphingest stores. R2RML has no place for a value that is no IRI."""
    conversions = {each.name: each for each in job.mapping.conversions}
    if any(
        each.iri_ends and each.unmatched for each in filter(None, map(conversions.get, rule.object.columns))
    ):
        return None
    if rule.requires and rule.requires[0] in conversions:  # That column has the IRI of the subclass.
        return replace(rule, object=TermMap(TermKind.IRI, (Reference(rule.requires[0]),)), requires=())
    if found := _looked_up(rule.join, rule.object, job, jobs):
        rule = replace(rule, join=found[0], object=found[1])
    if found := _looked_up(rule.via, rule.subject, job, jobs):
        rule = replace(rule, via=found[0], subject=found[1].renamed(REFERRED.__add__))
    return rule


def _looked_up(
    join: Join | None, term: TermMap, job: Job, jobs: dict[str, Job]
) -> tuple[Join, TermMap] | None:
    """A link whose parent the database looks up is, in R2RML, a join on the foreign key itself."""
    read = [own for own, _ in join.conditions] if join else term.columns
    for link in job.binding.links if job.binding and read and read[0].startswith(DERIVED) else ():
        if read[0] in (column.name for column in link.columns):
            key, parent = link.foreign_key, jobs.get(link.parent)
            target = parent.subject if parent and parent.subject else term
            return Join(link.parent, tuple(zip(key.columns, key.parent_columns, strict=True))), target
    return None


class _Writer:
    """Writes one triples map. Columns that graphingest derives become part of its table's query."""

    def __init__(self, job: Job, logical: LogicalTable, iris: dict[_Map, str]) -> None:
        self._table = job.table
        self._logical = logical
        self._iris = iris
        self._conversions = {each.name: each for each in job.mapping.conversions}

    def statements(self, subject: TermMap, rules: Sequence[Rule]) -> Statements:
        classes = [
            r for r in rules if r.predicate.constant == TYPE and not r.join and _is_constant_iri(r.object)
        ]
        subject_map = [*self._term(subject), *((RR + "class", _constant(rule.object)) for rule in classes)]
        pairs = [(RR + "predicateObjectMap", self._pair(rule)) for rule in rules if rule not in classes]
        query = self._logical.query  # Only now is it known which columns the term maps need.
        table = (
            (RR + "sqlQuery", text(query)) if query else (RR + "tableName", text(self._logical.table_name))
        )
        return [
            (RR + "logicalTable", Resource(None, [table])),
            (RR + "subjectMap", Resource(None, subject_map)),
            *pairs,
        ]

    def _pair(self, rule: Rule) -> Resource:
        predicate: tuple[str, Value] = (
            (RR + "predicate", _constant(rule.predicate))
            if rule.predicate.constant
            else (RR + "predicateMap", Resource(None, self._term(rule.predicate)))
        )
        value = self._reference(rule, rule.join) if rule.join else self._term(rule.object)
        return Resource(None, [predicate, (RR + "objectMap", Resource(None, value))])

    def _reference(self, rule: Rule, join: Join) -> Statements:
        conditions = (
            [(RR + "child", text(sql_identifier(own))), (RR + "parent", text(sql_identifier(parent)))]
            for own, parent in join.conditions
        )
        return [
            (RR + "parentTriplesMap", NamedNode(self._iris[_Map(join.table, rule.object)])),
            *((RR + "joinCondition", Resource(None, condition)) for condition in conditions),
        ]

    def _spelt(self, column: str) -> str:
        return sql_identifier(self._logical.name_of(column))

    def _term(self, term: TermMap) -> Statements:
        if not term.columns and term.kind is not TermKind.BLANK:
            return [(RR + "constant", _constant(term))]
        if term.separator is not None:
            name = self._logical.joined_column(term.columns, term.separator)
            return [(RR + "column", text(sql_identifier(name))), (RR + "language", text(term.language))]
        if term.is_template:
            value, implied = (RR + "template", format_template(term.parts, self._spelt)), TermKind.IRI
        else:
            value, implied = (RR + "column", self._spelt(term.columns[0])), TermKind.LITERAL
        datatype = term.datatype
        if implied is term.kind is TermKind.LITERAL and not datatype and not term.language:
            value, datatype = self._natural(term.columns[0], value)
        kinds = {TermKind.IRI: "IRI", TermKind.BLANK: "BlankNode", TermKind.LITERAL: "Literal"}
        return [
            (value[0], text(value[1])),
            (RR + "termType", None if term.kind is implied else NamedNode(RR + kinds[term.kind])),
            (RR + "datatype", NamedNode(datatype) if datatype else None),
            (RR + "language", text(term.language)),
        ]

    def _natural(self, name: str, value: tuple[str, str]) -> tuple[tuple[str, str], str | None]:
        """A column's term map and datatype, which is spelt out because some engines infer none."""
        conversion = self._conversions.get(name)
        own = self._table.by_name[conversion.column if conversion else name].type.kind
        kind = conversion.kind if conversion else own
        if (own, kind) == (Kind.DATE, Kind.DATETIME):
            value = RR + "template", format_template([Reference(name), "T00:00:00"], self._spelt)
        return value, None if own is kind is Kind.STRING else kind.datatype


def _is_constant_iri(term: TermMap) -> bool:
    return term.kind is TermKind.IRI and term.constant is not None


def _constant(term: TermMap) -> NamedNode | Literal:
    value = "".join(map(str, term.parts))
    if term.kind is TermKind.IRI:
        return NamedNode((term.base or "") + value)
    if term.language:
        return Literal(value, language=term.language)
    return Literal(value, datatype=NamedNode(term.datatype or Kind.STRING.datatype))
