"""The query editor, with its examples, saved queries and completions."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Annotated

from flask import g, url_for
from pydantic import Field

from graphingest.api import (
    Example,
    Explanation,
    QueryError,
    SavedQueries,
    SavedQuery,
    UsageError,
    Value,
    Workspace,
    as_value,
    with_values,
)
from graphingest.web.auditing import audited
from graphingest.web.browse.frames import Frame, frame_on
from graphingest.web.problems import as_problem
from graphingest.web.responses import is_api_request
from graphingest.web.routes import Routes
from graphingest.web.state import is_admin
from graphingest.web.subjects import owner_identity
from graphingest.web.targets import of_edition

routes = Routes("querying")
ALL = "*"
_Query = Annotated[str, Field(title="Query")]
_MOST_MODELS_COMPLETED = 20


@dataclass(frozen=True)
class FirstRows:
    """The first rows of a result, of which there are more if it `is_cut`. An unbound value is None."""

    form: str
    columns: list[str]
    rows: list[list[Value | None]]
    is_cut: bool
    seconds: float
    explanation: Explanation
    notes: tuple[str, ...]

    @cached_property
    def numeric(self) -> list[str]:
        """The columns that hold only numbers."""
        columns = zip(self.columns, zip(*self.rows, strict=True), strict=False)
        return [
            name for name, terms in columns if any(terms) and all(each.is_number for each in terms if each)
        ]


@dataclass(frozen=True)
class QueryPage:
    """The editor on one of the `targets`. Without a `frame`, that is all Default Editions together."""

    frame: Frame | None
    targets: dict[str, list[str]]
    query: str
    examples: list[Example]
    saved: list[SavedQuery]
    answer: FirstRows | None
    error: str | None

    @property
    def with_defaults(self) -> str:
        """The query as it was run, for an endpoint."""
        return with_values(self.query, {})


@routes.view("/query", "browse/query.html", role="reader")
def editor(
    workspace: Workspace,
    on: str | None = None,
    query: str | None = None,
    of: str | None = None,
    rows: Annotated[int, Field(ge=1, le=10_000)] = 200,
) -> QueryPage:
    """Run a `query` `on` an edition, a graphmart or `*`, and give its first `rows`, with examples.

    `of` is a class whose instances are listed in place of a query.
    """
    listings = workspace.explorer.listings(unpublished=False)
    if on is None and query is None and listings:
        on = listings[0].name
    if query:  # Also if the name is refused.
        audited("query", "" if on == ALL else on or "", query)
    frame = None if on in (None, ALL) else frame_on(workspace, on or "")
    source = workspace.explorer[frame.on] if frame else workspace.explorer
    examples, answer, error = source.examples(), None, None
    if frame and of:
        query = workspace.explorer[frame.on].examples(of)[0].sparql
        audited("query", frame.on, query)
    if query:
        try:
            answer = _answer(workspace, frame, query, rows)
        except (QueryError, UsageError) as refusal:
            if is_api_request():
                raise
            error, g.problem = str(refusal), as_problem(refusal)
    targets: dict[str, list[str]] = {"dataset": [], "graphmart": []}
    for each in listings:
        targets[each.kind] += [each.name, *(f"{each.name}@{saved}" for saved in each.saved_editions)]
    saved = _queries(workspace, frame).list() if frame else []
    return QueryPage(frame, targets, query or examples[0].sparql, examples, saved, answer, error)


def _answer(workspace: Workspace, frame: Frame | None, query: str, most: int) -> FirstRows:
    started = time.perf_counter()
    result = workspace.query(query, dataset=frame.on if frame else None, parameters={})
    seconds, solutions = time.perf_counter() - started, result.solutions()
    shown = workspace.explorer[frame.on].names.shown if frame else workspace.explorer.shortener()
    rows = [
        [None if term is None else as_value(term, shown) for term in row]
        for row in islice(solutions, most + 1)
    ]
    columns = [each.value for each in solutions.variables]
    # The SQL names the server's files.
    explanation = result.explanation if is_admin() else replace(result.explanation, sql=None)
    return FirstRows(result.form, columns, rows[:most], len(rows) > most, seconds, explanation, result.notes)


def _queries(workspace: Workspace, frame: Frame) -> SavedQueries:
    return workspace.saved_queries(frame.listing.name)


@dataclass(frozen=True)
class Completion:
    """A class or a property as a query writes it. `detail` is its size or its range."""

    text: str
    detail: str


@routes.view("/query/terms", role="reader")
def terms(workspace: Workspace, on: str = ALL) -> list[Completion]:
    """The classes and properties of an edition or a graphmart, or with `*` of the first datasets."""
    if on != ALL:
        return _completions(workspace, frame_on(workspace, on).on, "")
    listings = workspace.explorer.listings(unpublished=False)
    names = [each.name for each in listings if each.kind == "dataset"][:_MOST_MODELS_COMPLETED]
    return [
        each
        for name in names
        for each in _completions(workspace, name, workspace.datasets[name].info().prefix)
    ]


def _completions(workspace: Workspace, on: str, prefix: str) -> list[Completion]:
    explored = workspace.explorer[on]
    names, details = explored.names, {}
    for owner in (each for each in explored.outline().classes if not each.deprecated):
        details[owner.iri] = "class"
        details |= {p.iri: ", ".join(map(names.term, p.ranges)) for p in owner.properties if not p.deprecated}
    written = ((names.written(iri), detail) for iri, detail in details.items())
    return [Completion(prefix + text if text.startswith(":") else text, detail) for text, detail in written]


def _saved_queries(workspace: Workspace, on: str) -> object:
    """All of them, since the name that is typed may be that of one which the page did not show."""
    frame = frame_on(workspace, on)
    return _queries(workspace, frame).list(), owner_identity(workspace, frame.listing.name)


@routes.action(
    "/query/save",
    page=".editor",
    message="The query {result.name} is saved.",
    then=lambda saved, arguments: url_for(".editor", on=arguments["on"], query=saved.sparql),
    subject=_saved_queries,
    editors_of=of_edition,
)
def save(workspace: Workspace, on: str, name: str, sparql: _Query, description: str = "") -> SavedQuery:
    """Add or replace a saved query of the dataset or graphmart of `on`."""
    return _queries(workspace, frame_on(workspace, on)).save(name, sparql, description=description)


def _saved_query(workspace: Workspace, on: str, name: str) -> object:
    frame = frame_on(workspace, on)
    return _queries(workspace, frame)[name], owner_identity(workspace, frame.listing.name)


@routes.action(
    "/query/remove",
    page=".editor",
    message="The query {name} is removed.",
    then=lambda _, arguments: url_for(".editor", on=arguments["on"]),
    subject=_saved_query,
    editors_of=of_edition,
)
def remove(workspace: Workspace, on: str, name: str) -> None:
    """Delete a saved query."""
    _queries(workspace, frame_on(workspace, on)).remove(name)
