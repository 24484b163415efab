"""What must be known of a query before it runs: its prefixes, its dataset clauses and its keywords."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from urllib.parse import urljoin

from graphingest.query.protocol import Request
from graphingest.query.syntax.tokens import tokens as all_tokens
from graphingest.query.syntax.tree import InGraph, Query, Triple, Variable, children, walk

# SPARQL needs no space around a keyword, as in `ASKFROMe:graph`.
_KEYWORD = re.compile("(BASE|PREFIX|FROM|NAMED|GRAPH)", re.IGNORECASE)
_UPDATE_KEYWORDS = {"INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE", "ADD", "MOVE", "COPY", "WITH"}


@dataclass(frozen=True)
class QueryText:
    """`default_graphs` and `named_graphs` come from FROM and FROM NAMED, without repeats.

    `iris` are all that it names.
    """

    default_graphs: tuple[str, ...]
    named_graphs: tuple[str, ...]
    undeclared_prefixes: tuple[str, ...]
    is_update: bool
    calls_service: bool
    names_graphs: bool
    iris: frozenset[str]


def inspect_query(query: str, known_prefixes: Mapping[str, str]) -> QueryText:
    """Read a query's tokens. Nothing here judges whether it is well formed."""
    tokens = deque(token for token in all_tokens(query) if token[0] in ("iri", "name", "word"))
    prefixes, base = dict(known_prefixes), ""
    graphs: dict[bool, list[str]] = {False: [], True: []}
    undeclared, keywords, iris = [], [], set()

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
        if kind == "word" and len(words := [*filter(None, _KEYWORD.split(token))]) > 1:
            tokens.extendleft((kind, each) for each in reversed(words))
            continue
        if kind == "name" and prefix not in prefixes and before[1].upper() != "PREFIX":
            if end := _end_of_keywords(prefix, prefixes):
                tokens.extendleft([("name", token[end:]), ("word", token[:end])])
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
        else:
            iris.add(token if kind == "name" and last == "PREFIX" else resolve(token))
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
        frozenset(iris),
    )


def _end_of_keywords(joined: str, prefixes: Mapping[str, str]) -> int:
    """Where a prefix begins that is known or is being declared, or else 0."""
    found = islice(_KEYWORD.finditer(joined), 4)
    return next((k.end() for k in found if k[0].upper() == "PREFIX" or joined[k.end() :] in prefixes), 0)


def graphs_read(request: Request, query: Query | None, among: frozenset[str]) -> frozenset[str]:
    """Those of some graphs that a query may read. Without its tree, only its keywords tell."""
    if not among:
        return among
    named = among if request.named_graphs is None else among & set(request.named_graphs)
    default = among & set(request.default_graphs)
    if query is None:
        return (
            default | named if inspect_query(request.query, request.view.prefixes).names_graphs else default
        )
    clauses = [each.graph for each in walk(query.select) if isinstance(each, InGraph)]
    if not any(isinstance(each, Variable) for each in clauses):
        named &= {each.value for each in clauses if not isinstance(each, Variable)}
    return default | named if _reads_default_graph(query.select) else named


def _reads_default_graph(part: object) -> bool:
    return isinstance(part, Triple) or (
        not isinstance(part, InGraph) and any(map(_reads_default_graph, children(part)))
    )
