"""Gathers a dataset's suggestions, such that any of them can be accepted together."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from fnmatch import fnmatchcase
from typing import get_args

from graphingest.errors import Message, NotFoundError, Remedy, suggest_close
from graphingest.pipelines.pipeline import Pipeline
from graphingest.plans.suggestions import Suggestion, SuggestionKind
from graphingest.plans.suggestions.evidence import Evidence, PublishedRows
from graphingest.plans.suggestions.iris import iri_suggestions
from graphingest.plans.suggestions.matches import Matcher
from graphingest.plans.suggestions.names import name_suggestions
from graphingest.plans.suggestions.schemes import scheme_suggestions
from graphingest.plans.suggestions.subtypes import subclass_suggestions, subtype_suggestions
from graphingest.policy.callers import Caller
from graphingest.records.editions import default_edition
from graphingest.records.folder import WorkspaceFolder
from graphingest.views.view import reading_editions

_KINDS = get_args(SuggestionKind)


def find_suggestions(
    folder: WorkspaceFolder, caller: Caller, pipeline: Pipeline, wanted: Sequence[str]
) -> list[Suggestion]:
    """The suggestions with these ids, kinds or patterns, or all. Before a publish, only the schema speaks."""
    with folder.transaction() as connection:
        is_published = default_edition(connection, pipeline.dataset) is not None
    with ExitStack() as stack:
        rows = None
        if is_published:
            (view,), engine = stack.enter_context(reading_editions(folder, caller, pipeline.dataset))
            rows = PublishedRows(view, engine, pipeline)
        found = sorted(_suggestions(Evidence(pipeline, rows)), key=lambda s: (_KINDS.index(s.kind), s.term))
    for text in wanted:
        if text not in ("all", *_KINDS) and not any(_is_meant(text, each) for each in found):
            close = suggest_close(text, [*_KINDS, *(each.id for each in found)])
            hint = close or Message("See {}.", Remedy("model suggest", pipeline.dataset))
            raise NotFoundError(f'There is no suggestion "{text}".', hint, name=text)
    return [each for each in found if not wanted or any(_is_meant(text, each) for text in wanted)]


def _is_meant(text: str, suggestion: Suggestion) -> bool:
    return text in ("all", suggestion.kind) or fnmatchcase(suggestion.id, text)


def _suggestions(evidence: Evidence) -> Iterator[Suggestion]:
    """A column's values get one suggestion at most, and none that the term matched to it would refuse."""
    matcher, class_names = Matcher(evidence), evidence.pipeline.recorded.class_names()
    supertypes = {name: s.edit.subclass_of for name, s in evidence.subjects.items() if s.edit.subclass_of}
    yield from subtype_suggestions(evidence, supertypes)
    yield from name_suggestions(evidence, class_names)
    yield from matcher.suggestions(supertypes)
    inherited = evidence.pipeline.terms.inherited  # These follow the parent's edit.
    settled = {*matcher.taking_only_literals, *inherited}
    for each in subclass_suggestions(evidence, class_names):
        if each.term not in inherited:
            settled.add(each.term)
            yield each
    for each in (*iri_suggestions(evidence), *scheme_suggestions(evidence)):
        if each.term not in settled:
            settled.add(each.term)
            yield each
