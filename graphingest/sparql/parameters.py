"""The typed parameters that a query declares in its comments, and the query with their values.

A value becomes exactly one RDF term in the place of a variable's token, so it can never be query text.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal, cast, get_args

from graphingest.errors import QueryError, UsageError, suggest
from graphingest.rdf.iris import is_absolute_iri
from graphingest.rdf.namespaces import XSD
from graphingest.rdf.quotes import rdf_string
from graphingest.rdf.spellings import PATTERNS
from graphingest.sparql.syntax.tokens import TOKEN

ParameterType = Literal["string", "integer", "decimal", "double", "boolean", "date", "dateTime", "iri"]
_BEGINNING = re.compile(r"#\+\s*\$")
_DECLARATION = re.compile(
    r"""\#\+ \s* \$(?P<name>\w+) \s* : \s* (?P<type>\w+)
    (?: \s* = \s* (?P<default> "(?:\\.|[^"\\])*" | [^\s"']\S* ) )? (?: \s+ \# (?P<description>.*) | \s* )""",
    re.VERBOSE,
)
_RESERVED = ("edition", "format")  # Beside the parameters in a URL.
_MOST_CHARACTERS = 10_000
# The type of each, with a value to show in errors and to check a query with.
_EXAMPLES: dict[ParameterType, str] = {
    "string": "text",
    "integer": "10",
    "decimal": "9.95",
    "double": "1.5e3",
    "boolean": "true",
    "date": "2024-12-31",
    "dateTime": "2024-12-31T23:59:00",
    "iri": "https://example.com/a",
}
_USAGE = 'Write it as: #+ $country: string = "France"  # What it means'


@dataclass(frozen=True)
class QueryParameter:
    """`$name` in a query. It must be given, unless it has a `default`."""

    name: str
    type: ParameterType
    default: str | None = None
    description: str = ""

    @property
    def example(self) -> str:
        """Some value that it can have."""
        return _EXAMPLES[self.type] if self.default is None else self.default


def parameters_of(query: str) -> tuple[QueryParameter, ...]:
    """The parameters, in the order of their declarations."""
    found: dict[str, QueryParameter] = {}
    for token in TOKEN.finditer(query) if "#+" in query else ():
        if token.lastgroup == "comment" and _BEGINNING.match(token[0]):
            if (parameter := _declared(token[0])).name in found:
                raise QueryError(f"The parameter ${parameter.name} is declared twice.")
            found[parameter.name] = parameter
    return tuple(found.values())


def _declared(comment: str) -> QueryParameter:
    malformed = QueryError(f"The declaration {comment[:100]} is not understood.", _USAGE)
    if not (match := _DECLARATION.fullmatch(comment)):
        raise malformed
    name, kind, default = match["name"], match["type"], match["default"]
    if kind not in (types := get_args(ParameterType)):
        raise QueryError(f'There is no type "{kind}" for ${name}.', f"Use one of: {', '.join(types)}.")
    if name in _RESERVED:
        raise QueryError(f"A parameter cannot be named ${name}, which its URL uses.", "Choose another name.")
    if default and default[0] == '"':
        try:
            default = json.loads(default)
        except ValueError:
            raise malformed from None
    elif default and kind == "iri":
        default = default.removeprefix("<").removesuffix(">")
    return QueryParameter(name, cast(ParameterType, kind), default, (match["description"] or "").strip())


def with_values(query: str, given: Mapping[str, object]) -> str:
    """The query with a term for each parameter. A value that is absent or None takes the default."""
    declared = {each.name: each for each in parameters_of(query)}
    if unknown := min(given.keys() - declared.keys(), default=None):
        hint = suggest(unknown, declared) if declared else "It has none."
        raise UsageError(f'The query has no parameter "{unknown[:100]}".', hint)
    terms = {name: _term(each, given.get(name)) for name, each in declared.items()}
    previous = ""

    def replaced(token: re.Match[str]) -> str:
        nonlocal previous
        text, keyword = token[0], previous
        if token.lastgroup != "comment" and not text.isspace():
            previous = text.upper()
        if token.lastgroup == "variable" and (name := text[1:]) in terms:
            if text[0] == "?":
                raise QueryError(
                    f"${name} is a parameter, so {text} cannot be a variable.", "Rename one of them."
                )
            if keyword in ("LIMIT", "OFFSET") and not re.fullmatch("[0-9]{1,18}", terms[name]):
                raise UsageError(
                    f'The parameter "{name}" stands after {keyword}, so it must be an integer from 0, '
                    "of at most 18 digits."
                )
            return f" {terms[name]} "
        if token.lastgroup == "iri" and not terms.keys().isdisjoint(re.findall(r"\$(\w+)", text)):
            raise QueryError(
                f"A parameter cannot be a part of the IRI {text[:100]}.",
                "If that is a comparison, put spaces around < and >.",
            )
        return text

    return TOKEN.sub(replaced, query) if terms else query


def _term(parameter: QueryParameter, value: object) -> str:
    name, kind = parameter.name, parameter.type
    if isinstance(value, list | tuple | set | dict):
        raise UsageError(f'The parameter "{name}" takes one value, of type {kind}.')
    if (text := parameter.default if value is None else _lexical(value, kind)) is None:
        raise UsageError(
            f'The query needs the parameter "{name}".', f"Give a value such as {parameter.example}."
        )
    if len(text) > _MOST_CHARACTERS:
        raise UsageError(f'The parameter "{name}" is longer than {_MOST_CHARACTERS:,} characters.')
    if not _fits(text, kind):
        shown = text[:100].encode(errors="replace").decode()
        raise UsageError(
            f'The parameter "{name}" must be of type {kind}, and "{shown}" is not.',
            f"Give a value such as {_EXAMPLES[kind]}.",
        )
    if kind == "iri":
        return f"<{text}>"
    if kind == "string":
        return rdf_string(text)
    # LIMIT and OFFSET take only bare digits.
    digits = text.removeprefix("+")
    return digits if kind == "integer" and digits.isdigit() else f'"{text}"^^<{XSD}{kind}>'


def _lexical(value: object, kind: ParameterType) -> str:
    if isinstance(value, float) and kind in ("integer", "decimal"):
        value = Decimal(str(value)).normalize()  # Python writes 0.0000001 as 1e-07, and JSON's 5 may be 5.0.
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return value.isoformat() if isinstance(value, date) else str(value)


def _fits(text: str, kind: ParameterType) -> bool:
    try:
        text.encode()
        if kind in ("date", "dateTime"):
            date.fromisoformat(text[:10])  # The pattern allows 31 days in any month.
    except ValueError:
        return False
    return kind == "string" or (
        is_absolute_iri(text) if kind == "iri" else bool(re.fullmatch(PATTERNS[kind], text))
    )
