"""What suggestions may go by: the classes and columns that are published, and their values in a view."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphingest.mapping.statements import triples_sql
from graphingest.model.bindings import Binding, BoundLink
from graphingest.model.classes import in_source_order
from graphingest.model.description import ClassDefinition, Property
from graphingest.model.edits import TermEdit
from graphingest.pipelines.pipeline import Pipeline
from graphingest.plans.suggestions.words import Splitter
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.quotes import rdf_string
from graphingest.reports.blocks import cut
from graphingest.sources.keys.names import singular
from graphingest.sources.schema import Column
from graphingest.storage.engine import Engine
from graphingest.views.view import View

_SHOWN_VALUES = 6
_LONGEST_VALUE = 60


@dataclass(frozen=True)
class Field:
    """A column with the property that it fills, which is `term`. `words` are those of its name."""

    term: str
    job: str
    column: Column
    described: Property
    edit: TermEdit
    words: tuple[str, ...]
    is_masked: bool
    is_in_key: bool

    @property
    def is_open(self) -> bool:
        """Whether its values are published as they are read, and no edit says what to make of them."""
        return not (self.is_masked or self.edit.values.keys() - {"split"} or self.edit.subclasses)

    @property
    def is_text(self) -> bool:
        """Whether its values, or their elements, are strings."""
        return self.described.ranges == (Kind.STRING.datatype,)


@dataclass(frozen=True)
class Subject:
    """A class with the first table that feeds it. `noun` has the words for one of its rows."""

    id: str
    binding: Binding
    definition: ClassDefinition
    edit: TermEdit
    noun: tuple[str, ...]
    fields: tuple[Field, ...]

    def field(self, column: str) -> Field | None:
        """The field of a column, if that is published."""
        return next((each for each in self.fields if each.column.name == column), None)


@dataclass(frozen=True)
class Counts:
    """How many values a property has, and how often each distinct one occurs, the most frequent first."""

    total: int
    values: dict[str, int]

    def __str__(self) -> str:
        shown = [f"{quoted(value)} ({count:,})" for value, count in self.values.items()]
        return f"Its {self.total:,} values have {len(shown):,} distinct ones: {listed(shown)}."


def quoted(value: str) -> str:
    """A value for a sentence, without the characters that a terminal would obey."""
    return re.sub("[\0-\x1f\x7f-\x9f]", "\ufffd", rdf_string(cut(value, _LONGEST_VALUE)))


def listed(texts: Iterable[str]) -> str:
    """The first few, with commas."""
    items = list(texts)
    return ", ".join(items[:_SHOWN_VALUES] + ["…"] * (len(items) > _SHOWN_VALUES))


class PublishedRows:
    """The Default Edition, without what has been hidden since it was published."""

    def __init__(self, view: View, engine: Engine, pipeline: Pipeline) -> None:
        self.engine = engine
        self._exposures = pipeline.exposures(view.components)
        hidden = {name for name, each in self._exposures.items() if each.is_whole}
        self._components = {each.job.name: each for each in view.components if each.job.name not in hidden}

    def count(self, job: str) -> int | None:
        """How many rows a job has."""
        return self._components[job].row_count if job in self._components else None

    def values(self, job: str, name: str) -> str | None:
        """A query for the `subject` and the `value` of each statement that a job gives with a property."""
        if not (component := self._components.get(job)) or not (definition := component.job.definition):
            return None
        iris = [each.iri for each in definition.properties if each.id == name]
        if not iris or sum(each.iri == iris[0] for each in definition.properties) > 1:
            return None
        rules = [each for each in component.rules if each.rule.predicate.constant == iris[0]]
        if job in self._exposures and self._exposures[job].columns & {
            column for each in rules for column in each.rule.own_columns
        }:
            return None
        return f"SELECT subject, value, datatype FROM ({triples_sql(rules, self.engine)})"


class Evidence:
    """`subjects` are the generated classes whose jobs are run. `rows` is None before the first publish."""

    def __init__(self, pipeline: Pipeline, rows: PublishedRows | None) -> None:
        self.pipeline = pipeline
        self.terms = pipeline.terms
        self.rows = rows
        self._jobs = [
            (job.binding, job.definition)
            for job in in_source_order(pipeline.live.values())
            if job.binding and job.definition
        ]
        described: list[ClassDefinition | Property] = [each for _, each in self._jobs]
        described += [member for _, each in self._jobs for member in each.properties]
        self.splitter = Splitter(
            [each.id for each in described], [each.comment for each in described if each.comment]
        )
        self.subjects: dict[str, Subject] = {}
        for binding, definition in self._jobs:
            if definition.id not in self.subjects:
                self.subjects[definition.id] = self._subject(binding, definition)

    def _subject(self, binding: Binding, definition: ClassDefinition) -> Subject:
        described, table = {each.id: each for each in definition.properties}, binding.table
        keys = {*binding.key, *(name for key in table.foreign_keys for name in key.columns)}
        fields = (
            Field(
                f"{definition.id}.{slot.property}",
                binding.job,
                table.by_name[slot.column],
                described[slot.property],
                self.terms.edit(definition.id, slot.property),
                self.splitter.words(slot.column),
                slot.column in binding.treatment.masked,
                slot.column in keys,
            )
            for slot in binding.slots
            if slot.property in described
        )
        *start, last = self.splitter.words(table.name) or ("table",)
        edit = self.terms.edit(definition.id)
        return Subject(definition.id, binding, definition, edit, (*start, singular(last)), tuple(fields))

    def name(self, term: str) -> str:
        """A class or property as a query writes it now."""
        return f":{self.terms.display_name(term)}"

    def links(self, subject: Subject) -> Iterator[tuple[BoundLink, Subject]]:
        """The published links of a class's foreign keys, each with the class that it leads to."""
        published = {each.id for each in subject.definition.properties}
        for link in (each for each in subject.binding.links if each.name in published):
            parent = self.pipeline.bindings.get(link.parent)
            if parent and parent.class_name in self.subjects:
                yield link, self.subjects[parent.class_name]

    @cached_property
    def referrers(self) -> dict[str, list[Subject]]:
        """For each class, the others that link to it."""
        found: dict[str, list[Subject]] = {name: [] for name in self.subjects}
        for subject in self.subjects.values():
            for name in {parent.id for _, parent in self.links(subject)} - {subject.id}:
                found[name].append(subject)
        return found

    def count(self, subject: Subject) -> int | None:
        """How many rows of a class's table are published, if that is known."""
        return self.rows.count(subject.binding.job) if self.rows else None

    def literals(self, field: Field) -> str | None:
        """A query for the `subject` and the `value` of a field's published literals."""
        sql = self.rows and not field.is_masked and self.rows.values(field.job, field.described.id)
        return f"SELECT subject, value FROM ({sql}) WHERE datatype <> ''" if sql else None

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        """The result of a query on `literals`."""
        assert self.rows
        return self.rows.engine.rows(sql)

    def counts(self, field: Field, most: int) -> Counts | None:
        """A field's values, if it has any and no more than `most` distinct ones."""
        if not (sql := self.literals(field)):
            return None
        found = self.query(
            f"SELECT value, count(*) FROM ({sql}) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {most + 1}"
        )
        values = dict(found)
        return Counts(sum(values.values()), values) if 0 < len(values) <= most else None
