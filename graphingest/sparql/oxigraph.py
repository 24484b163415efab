"""Queries on a generation of the graph store."""

import re
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from pyoxigraph import (
    NamedNode,
    QueryBoolean,
    QueryResultsFormat,
    QuerySolutions,
    QueryTriples,
    RdfFormat,
    Store,
)

from graphingest.index.checksums import open_generation
from graphingest.rdf.namespaces import XSD
from graphingest.rdf.spellings import INTEGER_BOUNDS
from graphingest.sparql.protocol import Form, Request
from graphingest.sparql.syntax.equivalents import equivalent_text
from graphingest.sparql.syntax.tokens import TOKEN
from graphingest.storage.locks import shared_lock

_SERVICE = re.compile("(ser)(vice)", re.IGNORECASE)
_CAPITAL_BOOLEAN = re.compile("(?!true|false)(?i:true|false)")
# Only the columnar engine has these casts. Oxigraph must know their names to check a query.
_OWN_FUNCTIONS: dict[NamedNode, Callable[..., Any]] = {
    NamedNode(XSD + name): lambda *_: None for name in (*INTEGER_BOUNDS, "anyURI")
}


def checked(query: str, prefixes: Mapping[str, str]) -> tuple[str, list[str]]:
    """The text to run, and the variables of a SELECT. Raises SyntaxError if the query is malformed."""
    try:
        refuse_service(query, prefixes)
        return query, _checked_variables(query, prefixes)
    except SyntaxError as error:
        with suppress(SyntaxError):  # The fault's position must be one in the user's text.
            if other := equivalent_text(query, prefixes):
                refuse_service(other, prefixes)
                return other, _checked_variables(other, prefixes)
        raise error


def refuse_service(query: str, prefixes: Mapping[str, str]) -> None:
    """Raise SyntaxError if the query calls a SERVICE, which Oxigraph would follow and cannot be told not to.

    A copy with the word spoilt wherever it occurs still parses, unless the word was a keyword.
    """
    if not _SERVICE.search(query):
        return
    # Random letters keep different names different. The second spelling keeps a syntax error's position.
    unique = rf"\1{secrets.token_hex(8).translate(str.maketrans('0123456789', 'ghijklmnop'))}\2"
    try:
        _parse_spoilt(query, prefixes, unique)
    except SyntaxError:
        _parse_spoilt(query, prefixes, r"\2\1")
        raise


def _parse_spoilt(query: str, known: Mapping[str, str], replacement: str) -> None:
    prefixes = {_SERVICE.sub(replacement, name): iri for name, iri in known.items()}
    spoilt = _SERVICE.sub(replacement, query)
    if _SERVICE.search(spoilt):
        raise SyntaxError("the word SERVICE is not allowed here")
    _tried(spoilt, prefixes)


def _checked_variables(query: str, prefixes: Mapping[str, str]) -> list[str]:
    """The variables of a SELECT, in the order of the text."""
    result = _tried(query, prefixes)
    names = [each.value for each in result.variables] if isinstance(result, QuerySolutions) else []
    if not _star(query):
        return names
    written = (each[0][1:] for each in TOKEN.finditer(query) if each.lastgroup == "variable")
    return [each for each in dict.fromkeys(written) if each in names]


def _tried(query: str, prefixes: Mapping[str, str]) -> QuerySolutions | QueryBoolean | QueryTriples:
    return Store().query(for_oxigraph(query, ()), prefixes=dict(prefixes), custom_functions=_OWN_FUNCTIONS)


def for_oxigraph(query: str, variables: Sequence[str]) -> str:
    """The text with a SELECT's variables in place of its `*`, which Oxigraph would sort.

    It also has TRUE and FALSE in small letters, since Oxigraph knows no others.
    """
    if variables and (star := _star(query)):
        query = f"{query[: star.start()]} {' '.join(f'?{each}' for each in variables)} {query[star.end() :]}"
    if _CAPITAL_BOOLEAN.search(query):
        return TOKEN.sub(
            lambda token: token[0].lower() if _CAPITAL_BOOLEAN.fullmatch(token[0]) else token[0], query
        )
    return query


def _star(query: str) -> re.Match[str] | None:
    """The token of the outermost SELECT *."""
    previous = ""
    for token in TOKEN.finditer(query) if "*" in query else ():
        if token[0] in ("*", "(", "{"):
            return token if token[0] == "*" and previous in ("SELECT", "DISTINCT", "REDUCED") else None
        previous = previous if token.lastgroup == "comment" else token[0].upper()
    return None


class Oxigraph:
    """Keeps the newest generation open between queries, and locks it only while one runs."""

    def __init__(self) -> None:
        self._stores: dict[Path, Store] = {}

    @contextmanager
    def _results(
        self, query: str, request: Request
    ) -> Iterator[QuerySolutions | QueryBoolean | QueryTriples]:
        generation, (default, named) = request.state.generation, request.stored_graphs
        with shared_lock(generation) if generation else nullcontext():
            yield (self._open(generation) if generation else Store()).query(
                query,
                prefixes=request.state.prefixes,
                default_graph=[NamedNode(iri) for iri in default],
                named_graphs=None if named is None else [NamedNode(iri) for iri in named],
            )

    def close_deleted(self) -> None:
        """Let go of a generation that has been deleted, whose files last for as long as they are open."""
        self._stores = {path: store for path, store in self._stores.items() if path.is_dir()}

    def _open(self, generation: Path) -> Store:
        (generation / "CURRENT").stat()  # It may have been removed while the lock was awaited.
        if generation not in self._stores:
            self._stores = {generation: open_generation(generation)}
        return self._stores[generation]

    def run(self, query: str, request: Request, output: IO[bytes]) -> Form:
        """Write the answer as SPARQL TSV, or as N-Triples for a graph."""
        with self._results(query, request) as result:
            if isinstance(result, QueryTriples):
                result.serialize(output, RdfFormat.N_TRIPLES)
                return "graph"
            result.serialize(output, QueryResultsFormat.TSV)
            return "ask" if isinstance(result, QueryBoolean) else "select"

    def has_more(self, request: Request, pattern: str, solutions: int) -> bool:
        """Whether a group has more than so many solutions in the request's default graph."""
        with self._results(f"ASK {{ SELECT * {pattern} OFFSET {solutions} LIMIT 1 }}", request) as result:
            return bool(result)
