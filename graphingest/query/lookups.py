"""Tells lookups, which Oxigraph's indexes answer in a few steps, from queries that are better scanned."""

from collections.abc import Callable

from pyoxigraph import NamedNode

from graphingest.query.syntax import tree
from graphingest.query.syntax.tree import Group, Node, Query, Triple, Variable, variables_in, walk
from graphingest.terms.namespaces import RDF

# Oxigraph finds about this many triples in the time that DuckDB needs to plan and run a small query.
_STEPS = 1_200
_TYPE = NamedNode(RDF + "type")
HasMore = Callable[[str, int], bool]


def is_lookup(query: Query, has_more: HasMore) -> bool:
    """`has_more` says whether a pattern has more than so many solutions, and stops at the first too many."""
    select, parts = query.select, list(walk(query.select))
    # Oxigraph leaves some exact quotients unbound, such as 0 / 1.5.
    if any(isinstance(each, tree.Call) and each.name == "/" for each in parts):
        return False
    reads_all = select.order or select.aggregates or select.keys or select.distinct or select.values
    limit = 1 if query.form == "ask" else select.limit
    most = _STEPS // max(sum(isinstance(each, Triple) for each in parts), 1)
    stops_early = not reads_all and limit is not None and limit <= most
    return _Walk(has_more, most).is_short(select.where, stops_early=stops_early)


class _Walk:
    """Follows patterns in Oxigraph's order, and counts the solutions wherever they can multiply."""

    def __init__(
        self, has_more: HasMore, most: int, patterns: str = "", bound: frozenset[str] = frozenset()
    ) -> None:
        self._has_more = has_more
        self._most = most
        self._patterns = patterns
        self._bound = bound

    def is_short(self, group: Group, *, stops_early: bool = False) -> bool:
        others = [each for each in group.elements if not isinstance(each, Triple)]
        if not self._bound and len(group.elements) == 1 and others and isinstance(others[0], tree.Union):
            return all(self._branch().is_short(each) for each in others[0].branches)
        for values in (each for each in others if isinstance(each, tree.Values)):
            if len(values.rows) > self._most or any(None in row for row in values.rows):
                return False
            rows = " ".join(f"({' '.join(map(str, row))})" for row in values.rows)
            self._take(f"VALUES ({' '.join(map(_written, values.variables))}) {{ {rows} }}", values)
        if not all(isinstance(each, tree.Values | tree.Optional | tree.Bind) for each in others):
            return False
        nested = [each.group for each in others if isinstance(each, tree.Optional)]
        tests = (*group.filters, *(each for each in others if isinstance(each, tree.Bind)))
        nested += [each.group for each in walk(tests) if isinstance(each, tree.Exists)]
        return self._follow(group.triples, stops_early and not group.filters) and all(
            each.is_basic and self._branch().is_short(each) for each in nested
        )

    def _branch(self) -> "_Walk":
        return _Walk(self._has_more, self._most, self._patterns, self._bound)

    def _follow(self, triples: list[Triple], stops_early: bool) -> bool:
        while triples:
            triples.remove(triple := min(triples, key=self._rank))
            rank, is_first = self._rank(triple), not self._patterns
            self._take(" ".join(map(_written, triple.nodes)) + " .", triple)
            if is_first and stops_early and self._only_describe(triples):
                self._patterns = f"{{ SELECT * {{ {self._patterns} }} LIMIT {self._most // 2} }}"
            elif rank > 1 or (rank == 1 and self._has_more(self._patterns, self._most)):
                return False
        return True

    def _only_describe(self, triples: list[Triple]) -> bool:
        """Whether the triples ask for values of what is found, and so are unlikely to rule it out."""
        objects = [each.object for each in triples if each.predicate != _TYPE]
        return len(variables_in(tuple(objects)) - self._bound) == len(objects)

    def _take(self, pattern: str, part: object) -> None:
        self._patterns += f" {pattern}"
        self._bound |= variables_in(part)

    def _rank(self, triple: Triple) -> int:
        """0 leads from a subject, 1 back from an object, and more reads a whole class or property."""
        subject, _, value = (not isinstance(n, Variable) or n.name in self._bound for n in triple.nodes)
        return 0 if subject else 3 if not value else 2 if triple.predicate == _TYPE else 1


def _written(node: Node) -> str:
    return f"?v{node.name.encode().hex()}" if isinstance(node, Variable) else str(node)
