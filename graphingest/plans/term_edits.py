"""Adds what a user asks of one class or property to a pipeline's edits."""

from collections.abc import Mapping
from typing import Any

from graphingest.errors import UsageError
from graphingest.model.edits import NO_EDIT, TermEdit
from graphingest.model.lookup import find_term
from graphingest.model.terms import is_pattern
from graphingest.pipelines.pipeline import Pipeline
from graphingest.pipelines.settings import validated


def with_term_edit(pipeline: Pipeline, term: str, changes: Mapping[str, Any]) -> Pipeline:
    """The pipeline with these fields of a term's edit set. Its jobs are still the old ones."""
    name = find_term(pipeline.recorded, pipeline.terms, term)
    old = pipeline.edits.terms.get(name, NO_EDIT)
    added = {
        field: {**getattr(old, field), **changes[field]}
        for field in ("codes", "subclasses")
        if field in changes
    }
    edit = validated(TermEdit, {**dict(old.without_values(changes)), **changes, **added})
    return pipeline.edited(terms=pipeline.edits.terms | {name: with_generated_names(pipeline, name, edit)})


def with_generated_names(pipeline: Pipeline, term: str, edit: TermEdit) -> TermEdit:
    """The edit of a term, with the generated names of the other terms that it mentions."""
    recorded = pipeline.recorded

    def member(text: str) -> str:
        name = find_term(recorded, pipeline.terms, f"{term}.{text.removeprefix(f'{term}.')}").partition(".")[
            2
        ]
        if name not in recorded.classes[term].properties:
            raise UsageError(f"{term}.{text} is not a column's property, so it cannot label the rows.")
        return recorded.classes[term].variants.get(name, name)

    found: dict[str, object] = {}
    if edit.label_from == ("none",):
        found["label_from"] = ()
    elif edit.label_from and "." not in term and not is_pattern(term):
        found["label_from"] = tuple(map(member, edit.label_from))
    if edit.subclass_of:
        found["subclass_of"] = find_term(recorded, pipeline.terms, edit.subclass_of)
    return edit.model_copy(update=found)
