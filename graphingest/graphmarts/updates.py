"""A step's SPARQL as CONSTRUCT queries for what it hides and adds, with its parameters filled in."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from math import isfinite
from re import Match

from pyoxigraph import Literal, NamedNode

from graphingest.errors import QueryError, UsageError
from graphingest.query.syntax.tokens import TOKEN
from graphingest.records.definitions import IriValue
from graphingest.terms.datatypes import Kind
from graphingest.terms.iris import is_absolute_iri

_REFUSED = ("WITH", "USING", "FROM", "LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY")
_ARBITRARY = ("RAND", "SAMPLE", "LIMIT", "OFFSET")


@dataclass(frozen=True)
class Operation:
    """Both queries see the blend as it was before the operation."""

    hides: str | None = None
    adds: str | None = None


def expanded(name: str, prefixes: Mapping[str, str]) -> str:
    """The IRI for a name such as `shop:Customer`, or for an IRI with or without brackets."""
    prefix, colon, local = name.partition(":")
    if colon and prefix in prefixes and not local.startswith("//"):
        iri = prefixes[prefix] + local
    else:
        iri = (
            name[1:-1] if name.startswith("<") else name if local.startswith("//") or prefix == "urn" else ""
        )
    if not is_absolute_iri(iri):
        known = ", ".join(f"{each}:" for each in list(prefixes)[::-1][:6])
        raise UsageError(
            f'"{name}" is neither an IRI nor a name with a known prefix.', f"Use one such as {known}."
        )
    return iri


def parameter_terms(row: Mapping[str, object], prefixes: Mapping[str, str]) -> dict[str, str]:
    """A row of parameters that were given by hand, as SPARQL terms."""

    def term(value: object) -> NamedNode | Literal:
        if isinstance(value, IriValue):
            return NamedNode(expanded(value.iri, prefixes))
        if isinstance(value, float) and isfinite(value):
            return Literal(f"{Decimal(repr(value)):f}", datatype=NamedNode(Kind.DECIMAL.datatype))
        assert isinstance(value, str | int | float)
        return Literal(value)

    return {name: str(term(value)) for name, value in row.items()}


def placeholders(text: str) -> set[str]:
    """The names that are written with `$`."""
    return {each[0][1:] for each in TOKEN.finditer(text) if _is_placeholder(each)}


def _is_placeholder(token: Match[str]) -> bool:
    return token.lastgroup == "variable" and token[0][0] == "$"


def filled(template: str, terms: Mapping[str, str]) -> str:
    """The template with a term for each `$name`. Strings and comments are left alone."""
    for name in sorted(placeholders(template) - terms.keys()):
        raise UsageError(f"The parameter ${name} has no value.", "Give it one, or write a variable with ?.")
    return TOKEN.sub(
        lambda token: f" {terms[token[0][1:]]} " if _is_placeholder(token) else token[0], template
    )


def operations(text: str) -> list[Operation]:
    """The operations of a CONSTRUCT or an update. Whether their queries are well formed is not judged."""
    parts, found, prologue = _outermost(text), list[Operation](), ""
    for word in (each.upper() for each in parts if each.upper() in _REFUSED):
        raise QueryError(
            f"A step cannot use {word}.", "Choose the layers that it sees with reads, or with GRAPH."
        )
    while parts:
        while parts and (length := {"BASE": 2, "PREFIX": 3}.get(parts[0].upper())):
            prologue, parts = f"{prologue}{' '.join(parts[:length])} ", parts[length:]
        if parts[:1] and parts[0].upper() == "CONSTRUCT" and not found:
            return [Operation(adds=text)]
        end = parts.index(";") if ";" in parts else len(parts)
        found += [_update(prologue, parts[:end])] if end else []
        parts = parts[end + 1 :]
    return found or [_update("", [])]


def _update(prologue: str, parts: list[str]) -> Operation:
    def query(template: str, where: str) -> str:
        if any(each[0].upper() == "GRAPH" for each in TOKEN.finditer(template)):
            raise QueryError(
                "GRAPH cannot stand in what a step deletes or inserts.",
                "Write DELETE { ... } WHERE { GRAPH ... }.",
            )
        return f"{prologue}CONSTRUCT {template} WHERE {where}"

    match [each if each.startswith("{") else each.upper() for each in parts]:
        case ["INSERT", "DATA", data]:
            return Operation(adds=query(data, "{}"))
        case ["DELETE", "DATA", data]:
            return Operation(hides=query(data, "{}"))
        case ["DELETE", "WHERE", where]:
            return Operation(hides=query(where, where))
        case ["INSERT", added, "WHERE", where]:
            return Operation(adds=query(added, where))
        case ["DELETE", hidden, "WHERE", where]:
            return Operation(hides=query(hidden, where))
        case ["DELETE", hidden, "INSERT", added, "WHERE", where]:
            _require_repeatable(where)
            return Operation(query(hidden, where), query(added, where))
    raise QueryError(
        "The SPARQL is not a whole CONSTRUCT, INSERT or DELETE.", "Write it as INSERT { ... } WHERE { ... }."
    )


def _require_repeatable(where: str) -> None:
    """The pattern is evaluated for each part, and other solutions would lose values or double them."""
    for word in (each[0].upper() for each in TOKEN.finditer(where) if each[0].upper() in _ARBITRARY):
        raise QueryError(
            f"DELETE with INSERT cannot use {word}, which could choose other solutions for each of them.",
            "Mark the chosen ones with an INSERT first, and match that mark.",
        )


def _outermost(text: str) -> list[str]:
    """The tokens outside braces, with all that a pair of braces holds as one."""
    parts, depth, start = [], 0, 0
    for token in (each for each in TOKEN.finditer(text) if each.lastgroup != "comment"):
        start = start if depth else token.start()
        depth = max(depth + {"{": 1, "}": -1}.get(token[0], 0), 0)
        if not depth:
            parts.append(text[start : token.end()])
    return [*parts, text[start:]] if depth else parts
