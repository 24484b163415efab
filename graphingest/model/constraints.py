"""The enums and CHECK constraints of a class: those of its tables that are true of the published values."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from graphingest.errors import Message, Remedy
from graphingest.mapping.rules import Rule, natural_literal
from graphingest.model.bindings import Binding
from graphingest.model.description import ClassDefinition
from graphingest.plurals import counted
from graphingest.reports.blocks import cut
from graphingest.sources.schema import Condition, Constraint

_MOST_NOTES = 10
_LONGEST_SQL = 160
_LONGEST_CELL = 60
_WORDS = {
    "minInclusive": "at least {}",
    "minExclusive": "greater than {}",
    "maxInclusive": "at most {}",
    "maxExclusive": "less than {}",
    "minLength": "of length {} or more",
    "maxLength": "of length {} or less",
    "pattern": "matching {}",
    "minCount": "required",
    "lessThan": "less than {}",
    "lessThanOrEquals": "at most {}",
    "disjoint": "different from {}",
}


def with_constraints(
    definition: ClassDefinition, binding: Binding, rules: Iterable[Rule], heirs: Sequence[Binding]
) -> ClassDefinition:
    """The definition with its table's constraints, which then name properties in place of columns.

    One that names an unpublished column is left out whole, and one on a masked column loses its SQL. The rows
    of `heirs` are instances of the class too, and have load rules of their own.
    """
    if not binding.table.constraints:
        return definition
    described = {each.id: each for each in definition.properties}
    published = {s.column: described[s.property] for s in binding.slots if s.property in described}
    objects = {(rule.predicate.constant, rule.object) for rule in rules}
    transforms = [each for fed in (binding, *heirs) for each in fed.treatment.transforms]

    def is_as_read(name: str, of_elements: bool) -> bool:
        column, own = binding.table.by_name[name], published[name]
        if of_elements and column.elements:
            is_split = own.split == (column.syntax.separator or "[]")
            return is_split and own.ranges == (column.elements.kind.datatype,)
        is_plain = (own.iri, natural_literal(name)) in objects and not of_elements
        return is_plain and own.ranges == (column.type.kind.datatype,)

    def obstacle(constraint: Constraint) -> str | None:
        changes = [each for each in transforms if each.column in constraint.columns and not each.only_unpads]
        if any(each.mask for each in changes):
            return "the values are masked"
        if not constraint.condition:
            return None
        if changes:
            return "a load rule changes the values"
        if constraint.condition.parameter == "minCount" and heirs:
            return "an inheriting table may be published without the column"
        if not all(is_as_read(each, constraint.of_elements) for each in constraint.columns):
            return "the values are published in another form"
        return None

    constraints = (
        Constraint(names, reason=reason) if (reason := obstacle(each)) else replace(each, columns=names)
        for each in binding.table.constraints
        if each.columns and published.keys() >= set(each.columns)
        for names in [tuple(published[column].id for column in each.columns)]
    )
    return replace(definition, constraints=tuple(dict.fromkeys(constraints)))


def merged_constraints(
    parts: Sequence[ClassDefinition], shared: Collection[str], share_rows: bool
) -> tuple[Constraint, ...]:
    """The constraints of a class that several jobs feed. `shared` properties have one IRI between them."""
    fed = [(part, {each.id for each in part.properties}) for part in parts if part.rows is not None]

    def merged(constraint: Constraint) -> Constraint:
        names, condition = constraint.columns, constraint.condition
        if not condition:
            return constraint
        if any(name in shared for name in names) or (share_rows and len(names) > 1):
            return Constraint(names, reason="several columns fill one property")
        # A table that lacks the property has no values that could break a condition on them.
        holds = all(
            constraint in part.constraints or (condition.parameter != "minCount" and own.isdisjoint(names))
            for part, own in fed
        )
        return constraint if holds else Constraint(names, reason="not all tables of the class have it")

    return tuple(dict.fromkeys(merged(each) for part in parts for each in part.constraints))


def summary(definition: ClassDefinition, name: str) -> str:
    """What the constraints ask of a property, cut to fit a table."""
    own = (each for each in definition.constraints if each.condition and each.columns[0] == name)
    return _line("; ".join(map(_in_words, own)), _LONGEST_CELL)


def _line(text: str, length: int) -> str:
    return cut(" ".join(text.split()), length)


def _in_words(constraint: Constraint) -> str:
    """What a constraint asks of its first property."""
    assert constraint.condition
    return _words(constraint.condition, constraint.columns[1:]) + " (a warning)" * (not constraint.is_certain)


def _words(condition: Condition, others: Sequence[str] = ()) -> str:
    parameter = condition.parameter
    if parameter == "in":
        return "one of " + ", ".join(each or '""' for each in condition.values)
    if parameter in _WORDS:
        return _WORDS[parameter].format(*condition.values, *others) + " in any case" * (
            condition.values[1:] == ("i",)
        )
    parts = [f"({_words(each)})" if len(each.parts) > 1 else _words(each) for each in condition.parts]
    return f"not {parts[0]}" if parameter == "not" else f" {parameter} ".join(parts) or "never given"


def unexpressed(definition: ClassDefinition) -> Iterator[str]:
    """A sentence on each constraint that the shapes lack."""
    for each in (constraint for constraint in definition.constraints if not constraint.condition):
        sql = _line(each.sql, _LONGEST_SQL)
        subject = f"CHECK ({sql})" if sql else f"a constraint on {' and '.join(each.columns)}"
        yield f"The shapes of :{definition.name} lack {subject}, because {each.reason}."


def constraint_notes(
    dataset: str, old: Iterable[ClassDefinition], new: Iterable[ClassDefinition]
) -> Iterator[str]:
    """Notes on the constraints that the shapes lack, apart from those that have been reported before."""
    known = {(each.id, constraint) for each in old for constraint in each.constraints}
    fresh = (
        replace(each, constraints=tuple(c for c in each.constraints if (each.id, c) not in known))
        for each in new
        if each.constraints
    )
    notes = [note for each in fresh for note in unexpressed(each)]
    yield from notes[:_MOST_NOTES]
    if more := len(notes[_MOST_NOTES:]):
        yield Message(
            "The shapes lack {}. See {}.", counted(more, "more constraint"), Remedy("model show", dataset)
        )


def constraint_changes(was: ClassDefinition, now: ClassDefinition) -> Iterator[str]:
    """How the shapes differ. No value is quoted, since a model's history stays when a column is hidden."""
    before, after = (_by_parameter(each) for each in (was, now))
    kept = {each.id for each in now.properties if each.filled}
    for name, parameter in after | before:
        old, new = before.get((name, parameter)), after.get((name, parameter))
        if old != new and name in kept:
            yield f"sh:{parameter} on {name} {'changed' if old and new else 'added' if new else 'removed'}"


def _by_parameter(definition: ClassDefinition) -> dict[tuple[str, str], set[Constraint]]:
    found = defaultdict(set)
    for each in definition.constraints:
        if each.condition:
            found[each.columns[0], each.condition.parameter].add(each)
    return dict(found)
