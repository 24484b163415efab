"""The keywords and IRIs of a query or an update, which callers need even of text that has no tree."""

from collections.abc import Mapping
from dataclasses import dataclass

from graphingest.sparql.syntax.tokens import Cursor, ParseError


@dataclass(frozen=True)
class QueryOutline:
    """`keywords` are in capitals and in the order of the text, without BASE and PREFIX.

    `default_graphs` and `named_graphs` come from FROM and FROM NAMED, and `iris` are all other IRIs.
    `names_graphs` tells whether it has GRAPH or FROM, and `after_graph` are the `iris` that follow GRAPH.
    """

    keywords: tuple[str, ...]
    iris: frozenset[str]
    default_graphs: tuple[str, ...]
    named_graphs: tuple[str, ...]
    names_graphs: bool
    undeclared_prefixes: tuple[str, ...]
    after_graph: tuple[str, ...]


def outline(text: str, prefixes: Mapping[str, str]) -> QueryOutline:
    """Outline any text, be it malformed, SPARQL 1.2 or deeply nested, faster than it could be parsed."""
    cursor, keywords, undeclared = Cursor(text, prefixes), [], []
    iris: list[str] = []
    default: list[str] = []
    named: list[str] = []
    after_graph: list[str] = []
    while (kind := cursor.kind) != "end":
        try:
            if kind in ("iri", "name"):
                iris.append(cursor.iri_text())
            elif kind != "word":
                cursor.advance()
            elif cursor.keyword in ("BASE", "PREFIX"):
                cursor.prologue()
            else:
                keywords.append(cursor.advance().upper())
                if keywords[-1] == "FROM":
                    (named if cursor.accept("NAMED") else default).append(cursor.iri_text())
                elif keywords[-1] == "GRAPH" and cursor.kind in ("iri", "name"):
                    after_graph.append(cursor.iri_text())
        except ParseError:  # Oxigraph reports it.
            if cursor.kind == "name" and (prefix := cursor.text.partition(":")[0]) not in cursor.prefixes:
                undeclared.append(prefix)
            if cursor.kind in ("iri", "name"):
                cursor.advance()
    return QueryOutline(
        tuple(keywords),
        frozenset([*iris, *after_graph]),
        tuple(dict.fromkeys(default)),
        tuple(dict.fromkeys(named)),
        "GRAPH" in keywords or "FROM" in keywords,
        tuple(undeclared),
        tuple(dict.fromkeys(after_graph)),
    )
