"""Says what is wrong with a query that is not well formed."""

import re
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection

from graphingest.errors import Message, QueryError, UsageError
from graphingest.rdf.namespaces import STANDARD_PREFIXES
from graphingest.sparql.oxigraph import checked
from graphingest.sparql.syntax.outline import outline
from graphingest.sparql.syntax.parser import parse_query
from graphingest.sparql.syntax.tokens import TOKEN, ParseError
from graphingest.sparql.variables import ungrouped
from graphingest.storage.children import Child

_CHECK_SECONDS = 30
_UPDATES = {"INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY", "WITH"}
_TERM = re.compile("iri|name|word|(symbol )?(integer|decimal|double)|string( language| symbol (iri|name))?")


def checked_query(query: str, prefixes: Mapping[str, str]) -> list[str]:
    """The variables that a query selects. Raises QueryError if it would be refused.

    A child process tries it, since Oxigraph's parser ends the process when it runs out of stack.
    """
    child = Child.take(serve)
    try:
        child.channel.send((query, dict(prefixes)))
        if not child.channel.poll(_CHECK_SECONDS):
            child.stop()
            raise QueryError(f"The query could not be checked in {_CHECK_SECONDS} seconds.", "Simplify it.")
        reply: list[str] | QueryError = child.channel.recv()
    except (EOFError, ConnectionError):
        raise process_ended() from None
    child.rest()
    if isinstance(reply, QueryError):
        raise reply
    return reply


def serve(channel: Connection) -> None:
    """Check queries until the other end closes the channel."""
    while True:
        query, prefixes = channel.recv()
        try:
            channel.send(checked(query, prefixes)[1])
        except SyntaxError as error:
            channel.send(malformed(error.msg, query, prefixes))
        except (RuntimeError, ValueError) as error:
            channel.send(failed(str(error)))


def failed(message: str) -> QueryError:
    """The error for a well-formed query that Oxigraph does not run."""
    if function := re.search("custom function (<[^>]*>)", message):
        return QueryError(f"The function {function[1]} is not supported.", "Use those of SPARQL 1.1.")
    return QueryError(f"The query failed: {message}")


def process_ended() -> QueryError:
    """The error for a query that took its process with it."""
    return QueryError(
        "The query's process ended without an answer.", "The query may be nested too deeply. Simplify it."
    )


def require_term(text: str) -> str:
    """The text, if it is one RDF term. An IRI may lack its brackets."""
    term = f"<{text}>" if re.match("[a-z]+://", text) else text
    found = [(each.lastgroup or "", each[0]) for each in TOKEN.finditer(term) if each.lastgroup != "comment"]
    if not _TERM.fullmatch(" ".join(kind for kind, _ in found)):
        raise UsageError(f"{text} is not one term.", "Write <IRI>, prefix:name, a number or a quoted text.")
    return "".join(token for _, token in found)


def malformed(message: str, query: str, prefixes: Mapping[str, str]) -> QueryError:
    """The error for a query that Oxigraph refused with this message."""
    text = outline(query, prefixes)
    if text.keywords and text.keywords[0] in _UPDATES:
        return QueryError(
            "Updates are refused: an edition changes only by publishing.",
            "Use SELECT, ASK, CONSTRUCT or DESCRIBE.",
        )
    if "SERVICE" in text.keywords:
        return QueryError(
            "SERVICE is refused: graphingest opens no connection for a query.",
            "Ingest that data as a dataset.",
        )
    if text.undeclared_prefixes:
        own = [f"{name}:" for name in prefixes if name and name not in STANDARD_PREFIXES]
        prefix, known = text.undeclared_prefixes[0], ", ".join(own[:10])
        hint = "Declare it with PREFIX" if prefix else Message("Choose a dataset with {dataset=}")
        return QueryError(
            f'The query uses the prefix "{prefix}:", which is not declared.',
            hint + (f", or use one of: {known}" if known else "."),
        )
    with suppress(ParseError):
        if names := " ".join(f"?{each}" for each in ungrouped(parse_query(query, prefixes))):
            return QueryError(
                f"The query groups its rows, but selects {names}, which GROUP BY does not name.",
                f"Use GROUP BY {names}, or select an aggregate such as SAMPLE({names.split()[0]}).",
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
