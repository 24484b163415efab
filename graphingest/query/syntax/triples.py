"""Parses triples, and expands their property paths (SPARQL 1.1, 18.2.2.4)."""

import itertools
from collections.abc import Callable

from pyoxigraph import NamedNode

from graphingest.query.syntax.tokens import Cursor
from graphingest.query.syntax.tree import (
    HIDDEN,
    Element,
    Group,
    Node,
    Triple,
    Union,
    Variable,
)
from graphingest.terms.documents import TYPE

# The patterns that lead from a subject to an object.
_Path = Callable[[Node, Node], list[Element]]


class TripleParser:
    """Reads the triples of one query."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._numbers = itertools.count()

    def hidden(self) -> Variable:
        """A new variable that no result shows."""
        return Variable(f"{HIDDEN}#{next(self._numbers)}")

    def same_subject(self) -> list[Element]:
        """A subject with its predicates and objects."""
        found: list[Element] = []
        self._properties(self.node(found), found)
        return found

    def node(self, found: list[Element]) -> Node:
        """A subject or an object. The triples inside its square brackets are added to `found`."""
        cursor = self._cursor
        if cursor.kind in ("variable", "blank"):
            return Variable(cursor.take("variable", "blank").lstrip("?$"))
        if cursor.accept("("):
            cursor.obstacles.append("RDF lists are not translated")
            while not cursor.accept(")"):
                self.node(found)
            return self.hidden()
        if not cursor.accept("["):
            return cursor.constant()
        self._properties(blank := self.hidden(), found)
        cursor.expect("]")
        return blank

    def _properties(self, subject: Node, found: list[Element]) -> None:
        cursor = self._cursor
        while cursor.kind in ("variable", "iri", "name") or cursor.keyword in ("A", "^", "(", "!"):
            path = _step(self.node(found)) if cursor.kind == "variable" else self._alternatives()
            found.extend(path(subject, self.node(found)))
            while cursor.accept(","):
                found.extend(path(subject, self.node(found)))
            if cursor.keyword != ";":
                return
            while cursor.accept(";"):
                pass

    def _alternatives(self) -> _Path:
        paths = [self._sequence()]
        while self._cursor.accept("|"):
            paths.append(self._sequence())
        if len(paths) == 1:
            return paths[0]
        return lambda start, end: [
            Union(tuple(Group(tuple(path(start, end))) for path in paths), is_path=True)
        ]

    def _sequence(self) -> _Path:
        first = self._element()
        if not self._cursor.accept("/"):
            return first
        rest = self._sequence()
        return lambda start, end: [*first(start, middle := self.hidden()), *rest(middle, end)]

    def _element(self) -> _Path:
        cursor = self._cursor
        is_inverse = cursor.accept("^")
        if cursor.accept("!"):
            cursor.obstacles.append("paths with ! are not translated")
            return self._element()
        if cursor.accept("("):
            path = self._alternatives()
            cursor.expect(")")
        else:
            path = _step(NamedNode(TYPE) if cursor.accept("A") else cursor.iri())
        if repeat := cursor.accept("*", "+", "?"):
            cursor.obstacles.append(f"paths with {repeat} are not translated")
        return (lambda start, end: path(end, start)) if is_inverse else path


def _step(predicate: Node) -> _Path:
    return lambda start, end: [Triple(start, predicate, end)]
