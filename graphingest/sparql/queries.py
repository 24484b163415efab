"""Chooses the graphs that a query sees, has a worker run it, and loads the store if that is needed."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import get_args

from graphingest.errors import BusyError, Message, QueryError, Remedy, UsageError, WorkspaceError, suggest
from graphingest.graphs.components import model_graph_iri
from graphingest.options.reading import QueryEngine
from graphingest.policy.callers import ADMIN, Caller
from graphingest.progress import Progress
from graphingest.rdf.edition_names import EditionName
from graphingest.rdf.iris import is_absolute_iri
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.graphmarts import current_builds
from graphingest.records.outputs import checked_output
from graphingest.records.store_loading import allow_loading, datasets_set_to
from graphingest.records.visibility import unrestricted
from graphingest.sparql.contents import load_contents
from graphingest.sparql.faults import checked_query, failed, malformed
from graphingest.sparql.limits import QueryLimits
from graphingest.sparql.protocol import Answer, Explain, Failure, GraphKey, Request
from graphingest.sparql.results import QueryResult
from graphingest.sparql.scope import Scope, read_scope
from graphingest.sparql.search import (
    SEARCH,
    Found,
    checked_words,
    class_term,
    load_shards,
    with_matches,
    write_missing_shards,
)
from graphingest.sparql.syntax.outline import QueryOutline, outline
from graphingest.sparql.syntax.tokens import ParseError
from graphingest.sparql.workers import Workers

MAX_QUERY_CHARACTERS = 10_000_000
_MOST_SCOPES = 64  # Each lists all graphs of the workspace.
_SPOOL_BYTES = 16 << 20
_GRAPHMARTS_NAMED = 5


@dataclass(frozen=True)
class ChosenGraphs:
    """An RDF dataset as the SPARQL Protocol gives it, apart from the query."""

    default: tuple[str, ...] = ()
    named: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if invalid := [each for each in (*self.default, *self.named) if not is_absolute_iri(each)]:
            iri = invalid[0]
            raise UsageError(
                f'"{iri[:200]}" is not the IRI of a graph.', "Give an absolute IRI, without < and >."
            )


@dataclass(frozen=True)
class MissingGraphs:
    """Some `graphs` of the store, or else the store of an `edition` that is kept apart.

    With `texts`, it is the text index of those graphs.
    """

    edition: str | None
    names_graphs: bool = False
    graphs: frozenset[str] = frozenset()
    texts: tuple[GraphKey, ...] = ()


class Queries:
    """Answers the queries of one caller on a workspace."""

    def __init__(
        self,
        folder: WorkspaceFolder,
        progress: Progress,
        limits: QueryLimits | None = None,
        caller: Caller = ADMIN,
    ) -> None:
        self.caller = caller
        self._folder = folder
        self._progress = progress
        self._limits = limits
        self._reading = threading.Lock()
        self.workers = Workers(limits)
        self._scopes: dict[tuple[tuple[int, ...], str | None], Scope] = {}

    def run(
        self,
        query: str,
        edition: str | None,
        timeout: float | None,
        engine: QueryEngine,
        graphs: ChosenGraphs | None = None,
        scope: Scope | None = None,
        explain: Explain | None = None,
    ) -> QueryResult:
        """Answer a query, which sees each edition as one commit left it.

        `graphs` replace its FROM. `scope` is the edition's, if the caller has just read it.
        """
        _check_arguments(query, timeout, engine)
        tried, scope = set(), scope or self.scope(edition)
        while True:
            text = outline(query, scope.state.prefixes)
            if graphs:
                text = replace(
                    text, default_graphs=graphs.default, named_graphs=graphs.named, names_graphs=True
                )
            if not text.names_graphs:
                _require_dataset(scope, "Query", "/graphmarts/{}/sparql")
            request = self._request(scope, text, query, engine, self.time_limit(scope, timeout))
            if SEARCH.value in text.iris:
                request = replace(request, query=self._with_matches(scope, request))
            outcome = self._attempt(scope, text, request, explain)
            if isinstance(outcome, Failure) and outcome.kind == "behind":
                self._require_loadable(scope, edition, outcome)
            if isinstance(outcome, Failure) and outcome.kind == "behind" and scope.apart:
                path = self.load(MissingGraphs(edition, text.names_graphs))
                outcome = self._attempt(scope, text, request.on_store(path), explain) if path else outcome
            if isinstance(outcome, QueryResult):
                return outcome
            if outcome.kind == "malformed":
                raise malformed(outcome.message, query, scope.state.prefixes)
            if outcome.kind == "overlapping":
                raise QueryError(
                    f"<{request.overlapping[0]}> and <{request.overlapping[1]}> may share triples, "
                    f"which Oxigraph would count twice. It would answer since {outcome.message}.",
                    "Query one of them, or keep them apart with GRAPH.",
                )
            if outcome.kind == "failed":
                raise failed(outcome.message)
            if outcome.kind == "behind" and scope.state.revision not in tried:
                self.load(MissingGraphs(None, graphs=outcome.graphs))
            elif outcome.kind == "untranslatable" and self._folder.revision() == scope.state.revision:
                raise QueryError(
                    f"The columnar engine cannot answer this query exactly: {outcome.message}.",
                    Message("Simplify it, or give {}, whose answer can differ.", Remedy(engine="oxigraph")),
                )
            elif scope.state.revision in tried:  # Otherwise a publish may have replaced the files just now.
                raise WorkspaceError(
                    "The graph store is missing or damaged.", Message("Run {store rebuild}.")
                )
            tried.add(scope.state.revision)
            scope = self.scope(edition)

    def time_limit(self, scope: Scope, timeout: float | None) -> float:
        """The seconds that a query may take. On a server, `timeout` can only lower the workspace's limit."""
        return min(timeout, scope.timeout) if timeout and self._limits else timeout or scope.timeout

    def search(self, text: str, edition: str | None, limit: int, classes: Sequence[str] = ()) -> Found:
        """The entities that have the words of a text, in the graphs that a query without FROM sees."""
        while True:
            scope = self.scope(edition)
            _require_dataset(scope, "Search", "/api/graphmarts/{}/search")
            names = [class_term(each, scope.state.prefixes) for each in classes]
            if found := self._search(scope, scope.default, text, limit, names):
                return found
            if self._folder.revision() == scope.state.revision:
                raise _no_text_index()

    def _search(
        self, scope: Scope, graphs: tuple[str, ...], text: str, limit: int, classes: Sequence[str] = ()
    ) -> Found | None:
        """None if the graphs have changed meanwhile."""
        from graphingest.index.text_index import MissingShardError, find

        keys = tuple(filter(None, map(scope.state.graphs.get, graphs)))
        if not (words := checked_words(text)):
            return Found(0, [])
        if (names := scope.shards.get(graphs)) is None:
            if (shards := load_shards(self._folder, keys, scope.state.edition)) is None:
                return None
            names = [*dict.fromkeys(each.name for each in shards)]
            if graphs == scope.default:
                scope.shards[graphs] = names
        for may_load in (True, True, False):  # Damage shows only after what is missing has been made.
            with suppress(MissingShardError), self.workers.turn():
                total, matches = find([self._folder.store / each for each in names], words, limit, classes)
                # An entity can be in several graphs.
                best = {each.iri: each for each in reversed(matches)}
                return Found(total - len(matches) + len(best), [m for m in matches if best[m.iri] is m])
            if may_load:
                self.load(MissingGraphs(scope.state.edition, texts=keys))
        return None

    def _with_matches(self, scope: Scope, request: Request) -> str:
        def search(text: str, limit: int) -> Found:
            if found := self._search(scope, request.default_graphs, text, limit):
                return found
            raise _no_text_index()

        try:
            return with_matches(request.query, request.state.prefixes, search)
        except (ParseError, RecursionError, ValueError):
            checked_query(request.query, request.state.prefixes)  # It says where the fault is.
            raise QueryError("A query with gi:search must be SPARQL 1.1, and not deeply nested.") from None

    def _require_loadable(self, scope: Scope, edition: str | None, failure: Failure) -> None:
        """Refuse a query that needs Oxigraph, if it reads a dataset that is never loaded into it."""
        if trimmed := min(failure.graphs & scope.state.trimmed, default=None):
            raise QueryError(
                f"This query needs Oxigraph, since {failure.message}. "
                f"For a member, only the columnar engine reads <{trimmed}>.",
                "Name the other graphs that it is to read, with FROM or FROM NAMED.",
            )
        with self._folder.transaction() as connection, unrestricted(connection):
            never = datasets_set_to(connection, "never")
            builds = current_builds(connection) if never and scope.is_graphmart else ()
        if scope.is_graphmart:
            read = {name for name in never for b in builds if b.graphmart == edition and b.has_loaded(name)}
        elif scope.apart and edition:
            read = {EditionName.of(edition).owner}
        else:
            read = {
                each.dataset
                for each in scope.graphs
                if {each.iri, model_graph_iri(each.iri)} & failure.graphs
            }
        if dataset := min(never & read, default=None):
            is_known = self.caller.may_read(dataset)
            raise QueryError(
                f"This query needs Oxigraph, since {failure.message}. "
                f"{f'Dataset {dataset}' if is_known else 'Its data'} is set never to be loaded into it.",
                allow_loading(dataset) if is_known else "",
            )

    def load(self, lacking: MissingGraphs) -> Path | None:
        """Put into a graph store what a query needs there. Gives the store, if it is one kept apart."""
        if lacking.texts:
            write_missing_shards(self._folder, lacking.texts, lacking.edition, self._progress)
        elif lacking.graphs:
            from graphingest.index.catch_up import locked_index

            with locked_index(self._folder, self._progress) as index:
                for name in index.behind(lacking.graphs):
                    self._progress.note(f"Loading {name} into the graph store first, which is behind.")
                index.catch_up(lacking.graphs)
        elif apart := self.scope(lacking.edition).apart:
            return apart.load(apart.path(lacking.names_graphs), lacking.names_graphs, self._progress)
        return None

    def scope(self, edition: str | None) -> Scope:
        """What the records now say for the queries on an edition or a graphmart, or on all."""
        revision = self._folder.revision()
        if scope := self._scopes.get((revision, edition)):
            return scope
        with self._reading:  # After a commit, all threads come here at once.
            scope = self._scopes.get((revision, edition)) or read_scope(
                self._folder, self.caller, revision, edition
            )
            current = [(key, each) for key, each in self._scopes.items() if key[0] == revision]
            self._scopes = dict(current[-_MOST_SCOPES:]) | {(revision, edition): scope}
        return scope

    def _request(
        self, scope: Scope, text: QueryOutline, query: str, engine: QueryEngine, timeout: float
    ) -> Request:
        default, named = _graphs(text, scope.default)
        if scope.withholds:
            visible = scope.visible
            default = tuple(filter(visible.__contains__, default))
            named = tuple(
                filter(visible.__contains__, visible if named is None and text.names_graphs else named or ())
            )
        state = scope.state_for(query, None if text.names_graphs else default)
        if apart := scope.apart:
            own = {*scope.default, *apart.named}
            default = tuple(filter(own.__contains__, default))
            if (
                named is None
            ):  # A blend repeats its layers, so it is a named graph only for those who name it.
                named = tuple(dict.fromkeys([*apart.named, *text.after_graph]))
            named = tuple(filter(own.__contains__, named))
        overlapping = scope.overlapping(self._folder, default)
        request = Request(query, engine, state, default, named, timeout, overlapping)
        return (
            request.on_store(path) if apart and (path := apart.path(text.names_graphs)).is_dir() else request
        )

    def _attempt(
        self, scope: Scope, text: QueryOutline, request: Request, explain: Explain | None
    ) -> QueryResult | Failure:
        request = replace(request, explains=True) if explain else request
        spool = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115  The result owns it.
        reply = self.workers.run(request, partial(load_contents, self._folder), spool, explain)
        if isinstance(reply, Answer):
            notes, check = _notes(text, scope, request, reply), partial(checked_output, self._folder)
            return QueryResult(reply, spool, scope.state.prefixes, notes, check)
        spool.close()
        return reply


def _graphmart_addresses(scope: Scope, path: str) -> str:
    first = [*scope.graphmarts.values()][:_GRAPHMARTS_NAMED]
    return ", ".join([*map(path.format, first), *["…"] * (len(first) < len(scope.graphmarts))])


def _require_dataset(scope: Scope, verb: str, path: str) -> None:
    """To one who has only graphmarts, an empty answer would seem to be about those."""
    if scope.graphmarts and not scope.default:
        raise QueryError(
            "This reads only datasets, and there is none that you can read.",
            f"{verb} a graphmart at its own address: {_graphmart_addresses(scope, path)}",
        )


def _no_text_index() -> BusyError:
    return BusyError("The text index was deleted while it was being read.", "Try again.")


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


def _graphs(text: QueryOutline, default: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    if not text.default_graphs and not text.named_graphs:
        return default, None
    # An IRI that is not valid is a syntax error, which the parser reports.
    return tuple(filter(is_absolute_iri, text.default_graphs)), tuple(
        filter(is_absolute_iri, text.named_graphs)
    )


def _unknown_graph(iri: str, scope: Scope) -> str:
    for root, name in scope.graphmarts.items():
        if iri.startswith(root):
            return Message(
                "<{}> is not read here, since it belongs to a graphmart. Query {}, or give {}.",
                iri,
                f"/graphmarts/{name}/sparql",
                Remedy(graphmart=name),
            )
    return f"There is no graph <{iri}>. {suggest(iri, scope.known)}"


def _notes(text: QueryOutline, scope: Scope, request: Request, answer: Answer) -> tuple[str, ...]:
    seen = {
        *request.default_graphs,
        *(scope.default if request.named_graphs is None else request.named_graphs),
    }
    notes = [note for iri, note in scope.warnings.items() if iri in seen]
    named = dict.fromkeys([*text.default_graphs, *text.named_graphs, *text.after_graph])
    notes += [_unknown_graph(iri, scope) for iri in named if iri not in scope.known]
    if scope.graphmarts and not scope.default and not named:
        addresses = _graphmart_addresses(scope, "/graphmarts/{}/sparql")
        notes.append(f"Only the catalog is read here. Query a graphmart at its own address: {addresses}")
    if scope.apart and scope.apart.note and text.names_graphs:
        notes.append(scope.apart.note)
    if scope.spelling and answer.form != "graph" and not text.names_graphs:  # Those may have other terms.
        notes += scope.spelling.notes(text.iris, request.state.prefixes)
    return (*notes, *answer.notes)
