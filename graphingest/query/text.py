"""What must be known of a query before it runs: its prefixes, its dataset clauses and its keywords."""

import re
from collections import deque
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
_JOINED_KEYWORD = re.compile("PREFIX|FROM|NAMED", re.IGNORECASE)
_UPDATE_KEYWORDS = {"INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY", "WITH"}


@dataclass(frozen=True)
class QueryText:
    """`default_graphs` and `named_graphs` come from FROM and FROM NAMED, without repeats."""

    default_graphs: tuple[str, ...]
    named_graphs: tuple[str, ...]
    undeclared_prefixes: tuple[str, ...]
    is_update: bool
    calls_service: bool
    names_graphs: bool


def inspect_query(query: str, known_prefixes: Mapping[str, str]) -> QueryText:
    """Read a query's tokens. Nothing here judges whether it is well formed."""
    tokens = deque(
        (match.lastgroup, match[0]) for match in _TOKEN.finditer(query) if match.lastgroup != "skip"
    )
    prefixes, base = dict(known_prefixes), ""
    graphs: dict[bool, list[str]] = {False: [], True: []}
    undeclared, keywords = [], []

    def resolve(token: str) -> str:
        if not token.startswith("<"):
            prefix, _, local = token.partition(":")
            return prefixes.get(prefix, "") + local.replace("\\", "")
        try:
            iri = re.sub(
                r"\\u\w{4}|\\U\w{8}", lambda match: match[0].encode().decode("unicode_escape"), token[1:-1]
            )
            return iri if ":" in iri or not base else urljoin(base, iri) + "#" * iri.endswith("#")
        except ValueError:
            return ""  # The parser reports it.

    before = ["", ""]
    while tokens:
        kind, token = tokens.popleft()
        prefix = token.partition(":")[0]
        if kind == "name" and prefix not in prefixes and before[1].upper() != "PREFIX":
            if keyword := _JOINED_KEYWORD.match(token):  # SPARQL needs no space in `FROM e:graph`.
                tokens.extendleft([("name", token[keyword.end() :]), ("word", keyword[0])])
                continue
            undeclared.append(prefix)
        earlier, last = (each.upper() for each in before)
        if kind == "word":
            keywords.append(token.upper())
        elif kind == "iri" and last == "BASE":
            base = resolve(token)
        elif kind == "iri" and earlier == "PREFIX":
            prefixes[before[1].removesuffix(":")] = resolve(token)
        elif last == "FROM" or (earlier, last) == ("FROM", "NAMED"):
            graphs[last == "NAMED"].append(resolve(token))
        before = [before[1], token]
    form = next((word for word in keywords if word not in ("BASE", "PREFIX")), "")
    default, named = (tuple(dict.fromkeys(graphs[is_named])) for is_named in (False, True))
    return QueryText(
        default,
        named,
        tuple(undeclared),
        form in _UPDATE_KEYWORDS,
        "SERVICE" in keywords,
        not {"GRAPH", "FROM"}.isdisjoint(keywords),
    )
