"""The process that chooses an engine and runs queries, so that one can be killed at its limits.

It loads DuckDB only when a query needs it.
"""

import io
import signal
import sys
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.connection import Connection
from typing import IO, TYPE_CHECKING, Any

from graphingest.sparql.agreement import always_hold, conditions_to_agree, only_matches
from graphingest.sparql.columnar.coverage import ExtensionError, UntranslatableError
from graphingest.sparql.lookups import LookupCache
from graphingest.sparql.oxigraph import Oxigraph, checked, for_oxigraph, refuse_service
from graphingest.sparql.protocol import (
    Answer,
    Explanation,
    Failure,
    GraphContents,
    GraphsRequest,
    LastFrame,
    Request,
    Restart,
    send,
    watch,
)
from graphingest.sparql.syntax.outline import outline
from graphingest.sparql.syntax.parser import parse_query
from graphingest.sparql.syntax.tokens import ParseError
from graphingest.sparql.syntax.tree import InGraph, PathPattern, Query, Triple, Variable, walk

if TYPE_CHECKING:
    from graphingest.sparql.columnar.engine import Columnar, Statement

_DEEPEST_CALLS = 10_000  # A sum is as deep as it is long.
_FRAME_BYTES = 1 << 18
_GRACE_SECONDS = 2
_IDLE_SECONDS = 1
_LONGEST_ALARM = 10**8
_MOST_ROUTES = 500
_ASKED = "it was asked for"
_BEHIND = "the graph store is behind"
_LOOKUP = "the query is a lookup, for which its indexes are faster"


@dataclass(frozen=True)
class _Route:
    """Where a query goes and why. `behind` has the graphs that it reads and the store lacks.

    Oxigraph gets `text`. It takes over a `query` from the columnar engine only if it would give the same.
    """

    text: str
    reason: str
    behind: frozenset[str] = frozenset()
    statement: "Statement | None" = None
    query: Query | None = None


class _FrameWriter(io.RawIOBase):
    """Holds back the `last` frame, so that a small result and its `Answer` are one message."""

    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self.last = b""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self.last:
            send(self._channel, self.last)
        self.last = bytes(data)
        return len(data)


class _Server:
    """Remembers the route of each query for as long as the records stay the same."""

    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._oxigraph = Oxigraph()
        self._columnar: Columnar | None = None
        self._revision: tuple[int, ...] = ()
        self._routes: dict[Hashable, _Route] = {}
        self._lookups = LookupCache()
        self._statements = 0
        self._last_frame = b""

    def rest(self) -> None:
        self._oxigraph.close_deleted()
        if self._columnar:
            self._columnar.rest()

    def answer(self, request: Request) -> LastFrame | Failure:
        try:
            outcome = self._answer(request)
            return LastFrame(self._last_frame, outcome) if isinstance(outcome, Answer) else outcome
        except SyntaxError as error:
            return Failure("malformed", error.msg)
        except RecursionError:
            return Failure("untranslatable", "it is nested too deeply")
        except MemoryError:
            return Failure("out of memory")
        except OSError as error:
            return Failure("unreadable", str(error))
        except (RuntimeError, ValueError) as error:
            return Failure("unreadable" if "orrupt" in str(error) else "failed", str(error))

    def _answer(self, request: Request) -> Answer | Failure:
        state = request.state
        if len(self._routes) > _MOST_ROUTES:  # Many different lookups must not cost the others their plans.
            self._routes = {key: route for key, route in self._routes.items() if route.statement}
        if state.revision != self._revision or self._statements > _MOST_ROUTES // 2:
            self._revision, self._routes, self._statements = state.revision, {}, 0
            self._columnar = self._columnar and self._columnar.renewed(state)
            self._lookups = LookupCache()
        if request.work:
            return request.work(self._engine(request), request, self._output)
        graphs = request.default_graphs, request.named_graphs
        key = (
            request.query,
            request.engine,
            state.caller,
            state.edition,
            state.generation,
            state.behind,
            graphs,
        )
        if key not in self._routes and (answer := self._answer_by_shape(request)):
            return answer
        route = self._routes[key] = self._routes.get(key) or self._choose(request)
        if route.statement:
            try:
                return route.statement.run(route.reason, self._output, partial(self._explain, request))
            except UntranslatableError as error:
                route = self._routes[key] = replace(route, reason=str(error), statement=None)
        if request.engine == "columnar" or not self._can_take_over(request, route):
            del self._routes[key]  # The cause may be a file that will be back.
            return Failure("untranslatable", route.reason)
        if request.overlapping:
            return Failure("overlapping", route.reason)
        if route.behind:
            return Failure("behind", route.reason, graphs=route.behind)
        self._explain(request, explanation := Explanation("oxigraph", route.reason))
        with self._output() as output:
            form = self._oxigraph.run(route.text, request, output)
        return Answer(form, explanation)

    def _can_take_over(self, request: Request, route: _Route) -> bool:
        """A store that is behind is asked once it has been loaded."""
        if route.query is None:
            return request.engine == "oxigraph" or route.reason == _LOOKUP or only_matches(route.text)
        if (conditions := conditions_to_agree(select := route.query.select)) is None:
            return False
        has_more = partial(self._oxigraph.has_more, request)
        return bool(route.behind) or always_hold(conditions, select.where, has_more)

    def _explain(self, request: Request, explanation: Explanation) -> None:
        if request.explains:
            send(self._channel, explanation)

    def _answer_by_shape(self, request: Request) -> Answer | None:
        """Answer a lookup that cannot go to Oxigraph, if the columnar engine has translated its shape."""
        is_behind = request.engine == "auto" and not request.state.behind.isdisjoint(request.default_graphs)
        if self._columnar and (is_behind or request.engine == "columnar"):
            with suppress(UntranslatableError, RecursionError):
                if statement := self._columnar.recognised(request):
                    return statement.run(
                        _BEHIND if is_behind else _ASKED, self._output, partial(self._explain, request)
                    )
        return None

    @contextmanager
    def _output(self) -> Iterator[IO[bytes]]:
        """A stream to the parent, which drops what it got if the writing fails."""
        try:
            with io.BufferedWriter(frames := _FrameWriter(self._channel), _FRAME_BYTES) as output:
                yield output
        except Exception:
            send(self._channel, Restart())
            raise
        self._last_frame = frames.last

    def _choose(self, request: Request) -> _Route:
        state, is_auto = request.state, request.engine == "auto"
        has_more = partial(self._oxigraph.has_more, request)
        may_look_up = is_auto and not request.overlapping
        if may_look_up and not state.behind and (known := self._lookups.recognised(request, has_more)):
            refuse_service(known, state.prefixes)
            return _Route(known, _LOOKUP)
        text, variables = checked(request.query, state.prefixes)
        request = replace(request, query=text)
        if request.engine == "oxigraph" and not state.behind:
            return _Route(for_oxigraph(text, variables), _ASKED)
        try:
            query, reason = parse_query(text, state.prefixes), _ASKED
        except (ParseError, RecursionError) as error:
            if isinstance(error, RecursionError) and request.engine != "oxigraph":
                raise
            query, reason = None, _ASKED if request.engine == "oxigraph" else str(error)
        route = _Route(for_oxigraph(text, variables), reason, _graphs_behind(request, query))
        if query is None or request.engine == "oxigraph":
            return route
        try:
            if (
                may_look_up
                and not route.behind
                and self._lookups.is_lookup(request, query, variables, has_more)
            ):
                return replace(route, reason=_LOOKUP)
            if is_auto:
                reason = _BEHIND if route.behind else "the query reads many triples"
            self._statements += 1
            statement = self._engine(request).prepare(request, query, variables)
            return replace(route, reason=reason, statement=statement, query=query)
        except UntranslatableError as error:
            return replace(
                route, reason=str(error), query=None if isinstance(error, ExtensionError) else query
            )

    def _engine(self, request: Request) -> "Columnar":
        from graphingest.sparql.columnar.engine import Columnar

        self._columnar = self._columnar or Columnar(request.state, self._fetch)
        return self._columnar

    def _fetch(self, wanted: GraphsRequest) -> list[GraphContents]:
        send(self._channel, wanted)
        found: list[GraphContents] | None = self._channel.recv()
        if found is None:
            raise FileNotFoundError("an edition has been removed")
        return found


def _graphs_behind(request: Request, query: Query | None) -> frozenset[str]:
    """The graphs that the store lacks and a query may read. Without its tree, only its keywords tell."""
    if not (behind := request.state.behind):
        return behind
    named = behind if request.named_graphs is None else behind & set(request.named_graphs)
    default = behind & set(request.default_graphs)
    if query is None:
        return default | named if outline(request.query, request.state.prefixes).names_graphs else default
    graphs = [each.graph for each in walk(query.select) if isinstance(each, InGraph)]
    if not any(isinstance(each, Variable) for each in graphs):
        named &= {each.value for each in graphs if not isinstance(each, Variable)}
    outside = walk(query.select, leaves=(InGraph,))
    reads_default = any(isinstance(each, Triple | PathPattern) for each in outside)
    return default | named if reads_default or query.form == "DESCRIBE" else named


def serve(channel: Connection) -> None:
    """Answer requests until the other end closes the channel."""
    sys.setrecursionlimit(_DEEPEST_CALLS)
    server, has_message = _Server(channel), watch(channel)
    while True:
        while not has_message(_IDLE_SECONDS):
            server.rest()
        request = channel.recv()
        # The parent enforces the deadline. This ends the query if the parent has been killed.
        signal.setitimer(signal.ITIMER_REAL, min(request.timeout + _GRACE_SECONDS, _LONGEST_ALARM))
        send(channel, server.answer(request))
        signal.setitimer(signal.ITIMER_REAL, 0)
