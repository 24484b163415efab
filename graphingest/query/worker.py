"""The process that runs queries, so that one can be killed at its limits. It imports very little."""

import io
import re
import secrets
import signal
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal

from pyoxigraph import NamedNode, QueryBoolean, QueryResultsFormat, QueryTriples, RdfFormat, Store

from graphingest.storage.locks import shared_lock

Form = Literal["select", "ask", "graph"]
_SERVICE = re.compile("(ser)(vice)", re.IGNORECASE)
_FRAME_BYTES = 1 << 18
_GRACE_SECONDS = 2
_LONGEST_ALARM = 10**8


@dataclass(frozen=True)
class Request:
    """A query and the graphs that it sees. With `named_graphs` None, it sees all as named graphs."""

    query: str
    generation: Path
    prefixes: dict[str, str]
    default_graphs: tuple[str, ...]
    named_graphs: tuple[str, ...] | None
    timeout: float


@dataclass(frozen=True)
class Reply:
    """Ends the frames of bytes that carry a result: SPARQL TSV, or N-Triples for a graph."""

    outcome: Form | Literal["malformed", "unreadable", "failed"]
    message: str = ""


def _refuse_service(request: Request) -> None:
    """Raise SyntaxError if the query calls a SERVICE, which Oxigraph would follow and cannot be told not to.

    A copy with the word spoilt wherever it occurs still parses, unless the word was a keyword.
    """
    if not _SERVICE.search(request.query):
        return
    # Random letters keep different names different. The second spelling keeps a syntax error's position.
    unique = rf"\1{secrets.token_hex(8).translate(str.maketrans('0123456789', 'ghijklmnop'))}\2"
    try:
        _parse_spoilt(request, unique)
    except SyntaxError:
        _parse_spoilt(request, r"\2\1")
        raise


def _parse_spoilt(request: Request, replacement: str) -> None:
    prefixes = {_SERVICE.sub(replacement, name): iri for name, iri in request.prefixes.items()}
    spoilt = _SERVICE.sub(replacement, request.query)
    if _SERVICE.search(spoilt):
        raise SyntaxError("the word SERVICE is not allowed here")
    Store().query(spoilt, prefixes=prefixes)


class _Frames(io.RawIOBase):
    def __init__(self, channel: Connection) -> None:
        self._channel = channel

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._channel.send(bytes(data))
        return len(data)


class _Server:
    """Keeps the newest generation open between queries, and locks it only while one runs."""

    def __init__(self, channel: Connection) -> None:
        self._channel = channel
        self._stores: dict[Path, Store] = {}

    def answer(self, request: Request) -> Reply:
        try:
            _refuse_service(request)
            with shared_lock(request.generation):
                return Reply(self._run(request, self._open(request.generation)))
        except SyntaxError as error:
            return Reply("malformed", error.msg)
        except OSError as error:
            return Reply("unreadable", str(error))
        except (RuntimeError, ValueError) as error:
            return Reply("unreadable" if "orrupt" in str(error) else "failed", str(error))

    def _open(self, generation: Path) -> Store:
        (generation / "CURRENT").stat()  # It may have been removed while the lock was awaited.
        if generation not in self._stores:
            self._stores = {generation: Store.read_only(str(generation))}
        return self._stores[generation]

    def _run(self, request: Request, store: Store) -> Form:
        result = store.query(
            request.query,
            prefixes=request.prefixes,
            default_graph=[NamedNode(iri) for iri in request.default_graphs],
            named_graphs=None
            if request.named_graphs is None
            else [NamedNode(iri) for iri in request.named_graphs],
        )
        with io.BufferedWriter(_Frames(self._channel), _FRAME_BYTES) as output:
            if isinstance(result, QueryTriples):
                result.serialize(output, RdfFormat.N_TRIPLES)
                return "graph"
            result.serialize(output, QueryResultsFormat.TSV)
            return "ask" if isinstance(result, QueryBoolean) else "select"


def serve(channel: Connection) -> None:
    """Answer requests until the other end closes the channel."""
    server = _Server(channel)
    while True:
        request = channel.recv()
        # The parent enforces the deadline. This ends the query if the parent has been killed.
        signal.setitimer(signal.ITIMER_REAL, min(request.timeout + _GRACE_SECONDS, _LONGEST_ALARM))
        channel.send(server.answer(request))
        signal.setitimer(signal.ITIMER_REAL, 0)
