"""The one form of a mapping: a list of rules, each of which gives at most one statement for a row."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import pairwise

from graphingest.rdf.iris import UNRESERVED
from graphingest.rdf.overlap import WHOLE, Signature
from graphingest.storage.derived_rows import REFERRED

_SEPARATOR = re.compile(f"[^{UNRESERVED}%]")


class TermKind(StrEnum):
    """The R2RML term types."""

    IRI = "iri"
    BLANK = "blank"
    LITERAL = "literal"


@dataclass(frozen=True)
class Reference:
    """A column's value inside a term."""

    column: str


@dataclass(frozen=True)
class TermMap:
    """A constant (one text), a column (one reference) or a template (`is_template`, any parts).

    A literal column without `datatype` or `language` takes its natural datatype, and a value that does not
    fit becomes plain text. `base` is set on an IRI that may be relative or invalid, and on a blank node that
    is to be written as an IRI under that base. A literal's `spelling` is a further column with its lexical
    form, which the rule must require. Queries read only the value. If it `is_tolerant`, a value that does not
    fit becomes plain text in spite of its `datatype`. A template with a `separator` has only references, and
    puts that between the values that are there.
    """

    kind: TermKind
    parts: tuple[str | Reference, ...]
    is_template: bool = False
    datatype: str | None = None
    language: str | None = None
    base: str | None = None
    spelling: str | None = None
    is_tolerant: bool = False
    separator: str | None = None

    @property
    def keeps_misfits_as_text(self) -> bool:
        """Whether this is a column whose values that do not fit become plain text."""
        is_column = self.kind is TermKind.LITERAL and bool(self.columns) and not self.is_template
        return is_column and not self.language and (self.is_tolerant or not self.datatype)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the term is made from."""
        return tuple(part.column for part in self.parts if isinstance(part, Reference))

    @property
    def constant(self) -> str | None:
        """The IRI or lexical form, if it is the same for all rows."""
        return None if self.columns or self.base else "".join(map(str, self.parts))

    def renamed(self, new_name: Callable[[str], str]) -> "TermMap":
        """The same term map on other columns."""
        parts = (
            Reference(new_name(part.column)) if isinstance(part, Reference) else part for part in self.parts
        )
        return replace(self, parts=tuple(parts))

    @property
    def is_injective(self) -> bool:
        """Whether rows that differ in `columns` always give different terms."""
        if self.kind is TermKind.IRI and self.base and self.columns:
            return False  # A relative and an absolute value can name the same thing.
        if self.separator is not None:
            return False
        positions = [index for index, part in enumerate(self.parts) if isinstance(part, Reference)]
        # Values in an IRI are escaped, so a character that would be escaped keeps them apart.
        return all(
            self.kind is TermKind.IRI and _SEPARATOR.search("".join(map(str, self.parts[start + 1 : end])))
            for start, end in pairwise(positions)
        )

    @property
    def beginning(self) -> str:
        """A text that all terms of this map, and no term of another kind, begin with."""
        if self.kind is TermKind.LITERAL:
            return f'"{self.language or ""}{WHOLE}'
        if self.kind is TermKind.BLANK:
            return f"<{self.base}" if self.base else "_"
        if self.constant is not None:
            return f"<{self.constant}{WHOLE}"
        return "<" + (self.parts[0] if isinstance(self.parts[0], str) and not self.base else "")


def constant_iri(iri: str) -> TermMap:
    """The term map that always gives this IRI."""
    return TermMap(TermKind.IRI, (iri,))


def natural_literal(column: str) -> TermMap:
    """The term map that gives a column's value with its natural datatype."""
    return TermMap(TermKind.LITERAL, (Reference(column),))


@dataclass(frozen=True)
class Join:
    """Pairs each row with the rows of `table` that agree on each (own column, parent's column)."""

    table: str
    conditions: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Rule:
    """A statement for each row of `table`. With a join, `object` reads the parent's columns.

    There is no statement where a column of a term, or one in `requires`, is NULL. `origin` names the
    triples map in messages. A rule that `is_remainder` gives only what the other kinds of rule in its
    mapping leave, though its terms do not show that.

    With `elements`, the rule has a row for each element of that column, a JSON array of different strings.
    With `via`, it has each row beside the one that it refers to, whose columns begin with `REFERRED`.
    """

    table: str
    subject: TermMap
    predicate: TermMap
    object: TermMap
    graph: TermMap | None = None
    join: Join | None = None
    requires: tuple[str, ...] = ()
    origin: str = field(default="", compare=False)
    is_remainder: bool = False
    elements: str | None = None
    via: Join | None = None

    @property
    def joins(self) -> list[Join]:
        """The joins with other tables, for the object and for the rows."""
        return [each for each in (self.join, self.via) if each]

    @property
    def own_terms(self) -> list[TermMap]:
        """The term maps that read the rule's own table."""
        terms = (self.subject, self.predicate, None if self.join else self.object, self.graph)
        return [term for term in terms if term]

    @property
    def own_columns(self) -> tuple[str, ...]:
        """The columns of the rule's own table that decide its statement, apart from those of the join."""
        return _distinct([*(column for term in self.own_terms for column in term.columns), *self.requires])

    @property
    def parent_columns(self) -> tuple[str, ...]:
        """The columns of the joined table that the object is made from."""
        return _distinct(self.object.columns) if self.join else ()

    def columns_by_table(self) -> list[tuple[str, str]]:
        """Every (table, column) that the rule reads."""
        read = [
            (self.via.table, column.removeprefix(REFERRED))
            if self.via and column.startswith(REFERRED)
            else (self.table, column)
            for column in self.own_columns
        ]
        read += [(self.join.table, column) for column in self.parent_columns] if self.join else []
        for join in self.joins:
            read += [(self.table, own) for own, _ in join.conditions]
            read += [(join.table, other) for _, other in join.conditions]
        return read

    @property
    def signature(self) -> Signature:
        """How the rule's terms begin."""
        # A graph map that is not constant may also give the default graph.
        graph = WHOLE if self.graph is None else self.graph.beginning if self.graph.constant else ""
        return self.subject.beginning, self.predicate.beginning, self.object.beginning, graph


def in_one_graph(rules: Iterable[Rule], blank_node_base: str | None = None) -> tuple[Rule, ...]:
    """The rules with all their statements in one graph and, given a base, IRIs in place of blank nodes."""

    def named(term: TermMap) -> TermMap:
        return replace(term, base=blank_node_base) if term.kind is TermKind.BLANK else term

    def merged(rule: Rule) -> Rule:
        unused = set(rule.graph.columns if rule.graph else ()) - set(replace(rule, graph=None).own_columns)
        requires = (*rule.requires, *sorted(unused))
        return replace(
            rule, subject=named(rule.subject), object=named(rule.object), graph=None, requires=requires
        )

    return tuple(dict.fromkeys(map(merged, rules)))


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
