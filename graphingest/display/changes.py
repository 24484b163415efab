"""Changes to schemas and models, and the plans that make them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from graphingest.errors import Message
from graphingest.plurals import counted
from graphingest.reports.blocks import Note, Report, Table, notes

if TYPE_CHECKING:
    from graphingest.api import Change, EditInfo, EditionDiff, ModelVersion, Plan, Suggestion


def change_table(changes: Iterable["Change"]) -> Table:
    """Those that can break a query are marked."""
    rows = ((each.action, each.kind, each.name, "BREAKING" * each.breaking, each.detail) for each in changes)
    return Table(["change", "kind", "name", "queries", "detail"], rows, optional=["queries", "detail"])


def count_changes(changes: Sequence["Change"]) -> str:
    """How many changes there are of each kind."""
    counts = Counter(each.action for each in changes)
    breaking = sum(each.breaking for each in changes)
    summary = ", ".join(f"{count:,} {action}" for action, count in sorted(counts.items())) or "none"
    return f"{summary}; {breaking:,} breaking" if breaking else summary


def plan_report(plan: "Plan") -> Report:
    """All that an ingest would do."""
    yield change_table([*(each for each in plan.changes if each.is_plain), *plan.differences])
    if plan.dependents:
        yield from ("", "This can break:", *(f"  {each}" for each in plan.dependents))
    yield ""
    yield f"Plan for {plan.dataset}: {count_changes(plan.changes)}. Nothing was changed."
    yield from notes(plan.notes)


def edit_report(plan: "Plan") -> Report:
    """What an edit changes."""
    if plan.differences:
        yield from (change_table(plan.differences), "")
    else:
        yield "The model, the mappings and the jobs are as they were."
    yield from notes((*plan.notes, *(f"{each}, which changes." for each in plan.dependents)))


def model_differences(changes: Sequence["Change"]) -> Report:
    """How two versions of a model differ."""
    yield change_table(changes) if changes else "The versions are the same."


def model_versions(versions: Sequence["ModelVersion"]) -> Report:
    """A line for each version."""
    rows = ((each.version, each.made_at, each.cause, count_changes(each.changes)) for each in versions)
    yield Table(["version", "made", "by", "changes"], rows)


def term_history(versions: Sequence["ModelVersion"]) -> Report:
    """A line for each change."""
    rows = ((v.version, v.made_at, v.cause, c.name, c.action, c.detail) for v in versions for c in v.changes)
    yield Table(["version", "made", "by", "name", "change", "detail"], rows)


def edit_list(edits: Sequence["EditInfo"]) -> Report:
    """The user's edits, and whether each applies."""

    def described(values: dict[str, object]) -> str:
        return ", ".join(key if key == "mapping" else f"{key} = {value}" for key, value in values.items())

    rows = ((e.kind, e.name, described(e.values), e.fault or e.idle or "applies") for e in edits)
    empty = Note(Message("The model has no edits. Make one with {model set}."))
    yield Table(["kind", "name", "edit", "state"], rows) if edits else empty


def suggestion_list(suggestions: Sequence["Suggestion"]) -> Report:
    """Each suggestion's id and what it proposes, with its evidence below."""
    for each in suggestions:
        yield f"{each.id}  {each.summary}"
        yield from (f"    {line}" for line in each.evidence)
    if not suggestions:
        yield Note("There is nothing to suggest.")


def edition_differences(found: "EditionDiff") -> Report:
    """The changes to the model, the counts for each class, and some entities."""
    if found.model:
        yield change_table(found.model)
        yield ""
    if found.classes:
        rows = (
            (found.short(c.iri) if c.iri else "(none)", c.added, c.removed, c.changed) for c in found.classes
        )
        yield Table(["class", "added", "removed", "changed"], rows)
        yield ""
    for entity in dict.fromkeys(entity for each in found.classes for entity in each.entities):
        yield f"{entity.action} <{entity.iri}>"
        for each in entity.values:
            sides = (", ".join(map(found.short_value, side)) for side in (each.old, each.new))
            shown = (
                " -> ".join(side or "(none)" for side in sides)
                if entity.action == "changed"
                else "".join(sides)
            )
            yield f"    {found.short(each.property)}  {shown}"
    yield f"{counted(found.added, 'triple')} added, {found.removed:,} removed."
