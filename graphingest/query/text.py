"""What must be known of a query before it runs: its prefixes, its dataset clauses and its keywords."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urljoin

# Oxigraph does not expose its parse tree. These tokens are enough to skip strings, IRIs and comments.
_TOKEN = re.compile(
    r"""
      (?P<skip> \#[^\r\n]* | [?$]\w+ | @[A-Za-z-]+ | _:[\w.-]*
        | \"\"\"(?:\\.|[^\\])*?\"\"\" | '''(?:\\.|[^\\])*?'''
        | "(?:\\.|[^"\\\r\n])*" | '(?:\\.|[^'\\\r\n])*' )
    | (?P<iri> <[^<>"{}|^`\x00-\x20]*> )
    | (?P<name> (?:[^\W\d_][\w-]*+(?:\.[\w-]++)?)?:(?:\\.|[\w:%-]|\.(?=[\w:%]))* )
    | (?P<word> [^\W\d]\w* )
    """,
    re.VERBOSE | re.DOTALL,
)
_UPDATE_KEYWORDS = {"INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY", "WITH"}


@dataclass(frozen=True)
class QueryText:
    """`default_graphs` and `named_graphs` come from FROM and FROM NAMED, without repeats."""

    default_graphs: tuple[str, ...]
    named_graphs: tuple[str, ...]
    undeclared_prefixes: tuple[str, ...]
    is_update: bool
    calls_service: bool


def inspect_query(query: str, known_prefixes: Mapping[str, str]) -> QueryText:
    """Read a query's tokens. Nothing here judges whether it is well formed."""
    tokens = [(match.lastgroup, match[0]) for match in _TOKEN.finditer(query) if match.lastgroup != "skip"]
    prefixes, base = dict(known_prefixes), ""
    graphs: dict[bool, list[str]] = {False: [], True: []}
    undeclared, keywords = [], []

    def resolve(token: str) -> str:
        if token.startswith("<"):
            iri = re.sub(
                r"\\u(\w{4})|\\U(\w{8})",
                lambda match: match[0].encode().decode("unicode_escape"),
                token[1:-1],
            )
            return iri if ":" in iri or not base else urljoin(base, iri) + "#" * iri.endswith("#")
        prefix, _, local = token.partition(":")
        return prefixes.get(prefix, "") + local.replace("\\", "")

    for index, (kind, token) in enumerate(tokens):
        before = [text.upper() for _, text in tokens[max(index - 2, 0) : index]]
        if kind == "word":
            keywords.append(token.upper())
        elif kind == "iri" and before[-1:] == ["BASE"]:
            base = resolve(token)
        elif kind == "iri" and len(before) == 2 and before[0] == "PREFIX":
            prefixes[tokens[index - 1][1].removesuffix(":")] = resolve(token)
        elif before[-1:] != ["PREFIX"]:
            if kind == "name" and (prefix := token.partition(":")[0]) not in prefixes:
                undeclared.append(prefix)
            if before[-1:] == ["FROM"] or before == ["FROM", "NAMED"]:
                graphs[before[-1] == "NAMED"].append(resolve(token))
    form = next((word for word in keywords if word not in ("BASE", "PREFIX")), "")
    default, named = (tuple(dict.fromkeys(graphs[is_named])) for is_named in (False, True))
    return QueryText(default, named, tuple(undeclared), form in _UPDATE_KEYWORDS, "SERVICE" in keywords)
