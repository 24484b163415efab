"""Chooses the graphs that a query sees, has a worker run it, and loads the store if that is needed."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import get_args

from graphingest.errors import QueryError, UsageError, WorkspaceError, suggest
from graphingest.graphs.components import model_graph_iri
from graphingest.progress import Progress
from graphingest.query.protocol import Answer, Failure, QueryEngine, Request
from graphingest.query.results import QueryResult
from graphingest.query.scope import Scope, load_rules, read_scope
from graphingest.query.text import QueryText, inspect_query
from graphingest.query.workers import Workers
from graphingest.records.datasets import DatasetInfo
from graphingest.records.folder import WorkspaceFolder
from graphingest.terms.iris import is_absolute_iri

MAX_QUERY_CHARACTERS = 10_000_000
_SPOOL_BYTES = 16 << 20


class Queries:
    """Answers the queries on one workspace. `sync` brings these graphs of the store up to date."""

    def __init__(
        self, folder: WorkspaceFolder, progress: Progress, sync: Callable[[Collection[str]], object]
    ) -> None:
        self._folder = folder
        self._progress = progress
        self._sync = sync
        self._workers = Workers()
        self._scopes: dict[tuple[tuple[int, ...], str | None], Scope] = {}

    def close(self) -> None:
        """End the idle workers."""
        self._workers.close()

    def run(self, query: str, edition: str | None, timeout: float | None, engine: QueryEngine) -> QueryResult:
        """Answer a query, which sees each edition as one commit left it."""
        _check_arguments(query, timeout, engine)
        tried = set()
        while True:
            scope = self._scope(edition)
            text = inspect_query(query, scope.view.prefixes)
            request = self._request(scope, text, query, engine, timeout or scope.timeout)
            outcome = self._attempt(scope, text, request)
            if isinstance(outcome, Failure) and outcome.kind == "behind" and scope.past:
                outcome = self._attempt(scope, text, _on_store(request, self._load_past(scope, scope.past)))
            if isinstance(outcome, QueryResult):
                return outcome
            if outcome.kind == "malformed":
                raise _malformed(outcome.message, query, text, scope.datasets)
            if outcome.kind == "failed":
                raise QueryError(f"The query failed: {outcome.message}")
            if outcome.kind == "behind":
                self._sync(outcome.graphs)
            elif outcome.kind == "untranslatable" and self._folder.revision() == scope.view.revision:
                raise QueryError(
                    f"The columnar engine cannot answer this query exactly: {outcome.message}.",
                    "Leave out --engine, and Oxigraph will answer it.",
                )
            elif scope.view.revision in tried:  # Otherwise a publish may have replaced the files just now.
                raise WorkspaceError(
                    "The graph store is missing or damaged.", "Run `graphingest store rebuild`."
                )
            tried.add(scope.view.revision)

    def _scope(self, edition: str | None) -> Scope:
        revision = self._folder.revision()
        if (scope := self._scopes.get((revision, edition))) is None:
            scope = read_scope(self._folder, revision, edition)
            current = {key: each for key, each in self._scopes.items() if key[0] == revision}
            self._scopes = current | {(revision, edition): scope}
        return scope

    def _request(
        self, scope: Scope, text: QueryText, query: str, engine: QueryEngine, timeout: float
    ) -> Request:
        default, named = _graphs(text, scope.chosen)
        scope.require_disjoint(self._folder, default)
        if not scope.past:
            return Request(query, engine, scope.view, default, named, timeout)
        own = scope.chosen[0].graph, model_graph_iri(scope.chosen[0].graph)
        default, named = (
            tuple(iri for iri in iris if iri in own) for iris in (default, own if named is None else named)
        )
        request = Request(query, engine, scope.view, default, named, timeout)
        return _on_store(request, path) if (path := self._past_store(scope)).is_dir() else request

    def _attempt(self, scope: Scope, text: QueryText, request: Request) -> QueryResult | Failure:
        spool = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115  The result owns it.
        reply = self._workers.run(request, partial(load_rules, self._folder), spool)
        if isinstance(reply, Answer):
            return QueryResult(reply, spool, scope.view.prefixes, _notes(text, scope, request))
        spool.close()
        return reply

    def _past_store(self, scope: Scope) -> Path:
        return self._folder.store / f"generation-of-run-{scope.chosen[0].run}"

    def _load_past(self, scope: Scope, edition: int) -> Path:
        from graphingest.store.past import load_past

        return load_past(self._folder, scope.chosen[0].name, edition, self._past_store(scope), self._progress)


def _check_arguments(query: str, timeout: float | None, engine: str) -> None:
    if len(query) > MAX_QUERY_CHARACTERS:
        raise QueryError(
            f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters.", "Split it into several."
        )
    if not query.strip():
        raise QueryError("The query is empty.", "Try: SELECT * { ?s ?p ?o } LIMIT 10")
    if timeout is not None and not timeout > 0:
        raise UsageError("The time limit must be more than 0 seconds.")
    if engine not in get_args(QueryEngine):
        raise UsageError(f'There is no engine "{engine}".', "Give auto, oxigraph or columnar.")


def _on_store(request: Request, generation: Path) -> Request:
    return replace(request, view=replace(request.view, generation=generation, behind=frozenset()))


def _graphs(text: QueryText, chosen: Sequence[DatasetInfo]) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    if not text.default_graphs and not text.named_graphs:
        return tuple(each.graph for each in chosen if each.run is not None), None
    # An IRI that is not valid is a syntax error, which the parser reports.
    return tuple(filter(is_absolute_iri, text.default_graphs)), tuple(
        filter(is_absolute_iri, text.named_graphs)
    )


def _notes(text: QueryText, scope: Scope, request: Request) -> tuple[str, ...]:
    chosen = [each.graph for each in scope.chosen]
    seen = {*request.default_graphs, *(chosen if request.named_graphs is None else request.named_graphs)}
    notes = [
        f"Dataset {each.name} has older data for jobs whose last run failed (stale): "
        f"{', '.join(each.stale_jobs)}."
        for each in scope.datasets
        if each.stale_jobs and each.graph in seen and not scope.past
    ]
    if named := (*text.default_graphs, *text.named_graphs):
        known = [iri for each in scope.graphs for iri in (each.iri, model_graph_iri(each.iri))]
        known += [scope.catalog or "", *chosen]
        notes += [f"There is no graph <{iri}>. {suggest(iri, known)}" for iri in named if iri not in known]
    if scope.past and text.names_graphs:
        notes.append(f"In {scope.view.edition}, GRAPH and FROM see only that edition and its model.")
    return tuple(notes)


def _malformed(message: str, query: str, text: QueryText, datasets: Sequence[DatasetInfo]) -> QueryError:
    if text.is_update:
        return QueryError(
            "Updates are refused: an edition changes only by publishing.",
            "Use SELECT, ASK, CONSTRUCT or DESCRIBE.",
        )
    if text.calls_service:
        return QueryError(
            "SERVICE is refused: graphingest opens no connection for a query.",
            "Ingest that data as a dataset.",
        )
    if text.undeclared_prefixes:
        prefix, known = text.undeclared_prefixes[0], ", ".join(f"{each.prefix}:" for each in datasets[:10])
        hint = "Declare it with PREFIX" if prefix else "Choose a dataset with --dataset"
        return QueryError(
            f'The query uses the prefix "{prefix}:", which is not declared.',
            f"{hint}, or use one of: {known}",
        )
    if not (place := re.match(r"error at (\d+):(\d+): (.*)", message, re.DOTALL)):
        return QueryError(f"The query is not valid SPARQL: {message[:200]}")
    line, column = int(place[1]), int(place[2])
    # The parser reports the furthest point that any reading reached, and its list of expectations misleads.
    source = "".join(query.split("\n")[line - 1 : line]).replace("\t", " ").rstrip("\r")
    start = max(column - 60, 0)
    reasons = re.findall(r"(?:expected |, )([A-Z][a-z]*(?: [^,\[\"]+){3,})", place[3])
    return QueryError(
        f"The query is not valid SPARQL at line {line}, column {column}"
        + (f": {reasons[0]}" if reasons else "")
        + f"\n  {source[start : column + 30]}\n  {' ' * (column - 1 - start)}^",
        "Look for the fault at or shortly before the mark.",
    )
