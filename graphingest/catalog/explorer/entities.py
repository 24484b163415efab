"""What an edition says of one entity, and what links to it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from graphingest.catalog.explorer.values import Reader, Value, as_value, iri_term
from graphingest.rdf.documents import TYPE
from graphingest.reports.reportable import Reportable

_MOST_AT_ONCE = 300
_MOST_VALUES = 100
_MOST_LINKS = 10
Rows = Callable[[str], list[tuple[Any, ...]]]
# For each predicate, how many terms there are at its other end, and some or all of them.
_Found = dict[str, tuple[int, list[Any]]]


@dataclass(frozen=True)
class Statements:
    """The first `values` of the `count` that a property leads to, or leads from."""

    property: str
    name: str
    count: int
    values: tuple[Value, ...]


@dataclass(frozen=True)
class Entity(Reportable):
    """An IRI with its types, its `properties`, and the links that are `incoming` to it."""

    iri: str
    name: str
    label: str | None = None
    types: tuple[Value, ...] = ()
    properties: tuple[Statements, ...] = ()
    incoming: tuple[Statements, ...] = ()

    def __bool__(self) -> bool:
        """Whether anything is said of it."""
        return bool(self.types or self.properties or self.incoming)


def describe(iri: str, reader: Reader, rows: Rows, graph: str | None = None) -> Entity:
    """The entity as `rows` has it, in the default graph or in `graph`."""
    node, shown = iri_term(iri), reader.names.shown
    within = f"GRAPH <{graph}>" if graph else ""
    outgoing = _around(lambda p: f"{within} {{ {node} {p} ?v }}", rows, _MOST_VALUES)
    incoming = _around(lambda p: f"{within} {{ ?v {p} {node} }}", rows, _MOST_LINKS)
    types = [as_value(each, reader.names.term) for each in outgoing.pop(TYPE, (0, []))[1]]
    labels = reader.labels(term for side in (outgoing, incoming) for _, own in side.values() for term in own)
    classes = list(filter(None, (reader.outline.by_iri.get(each.value) for each in types)))
    own = {each.iri: each.name for owner in classes for each in owner.properties}

    def statements(found: _Found, order: Iterable[str], names: dict[str, str]) -> tuple[Statements, ...]:
        return tuple(
            Statements(
                predicate,
                names.get(predicate) or reader.names.term(predicate),
                found[predicate][0],
                tuple(as_value(each, shown, labels) for each in found[predicate][1]),
            )
            for predicate in dict.fromkeys([*order, *sorted(found)])
            if predicate in found
        )

    for each in (each for owner in classes for each in owner.properties if each.iri in outgoing):
        incoming.pop(each.inverse or "", None)  # It would list the same entities again.
    namings = (outgoing.get(each.naming.iri) for each in classes if each.naming)
    label = next((terms[0].value for _, terms in filter(None, namings)), None)
    return Entity(
        iri, shown(iri), label, tuple(types), statements(outgoing, own, own), statements(incoming, (), {})
    )


def _around(pattern: Callable[[str], str], rows: Rows, most: int) -> _Found:
    """One query is enough for most entities. For a hub, links are counted and only the first are fetched."""
    terms, counts = defaultdict(list), {}
    found = rows(f"SELECT ?p ?v {{ {pattern('?p')} }} LIMIT {_MOST_AT_ONCE}")
    for predicate, term in found:
        terms[predicate.value].append(term)
    if len(found) == _MOST_AT_ONCE:
        counted = rows(f"SELECT ?p (COUNT(*) AS ?n) {{ {pattern('?p')} }} GROUP BY ?p")
        counts = {predicate.value: int(count.value) for predicate, count in counted}
    for iri, count in counts.items():
        if len(terms[iri]) < min(count, most):
            terms[iri] = [row[0] for row in rows(f"SELECT ?v {{ {pattern(f'<{iri}>')} }} LIMIT {most}")]
    return {iri: (counts.get(iri, len(own)), sorted(own, key=in_order)[:most]) for iri, own in terms.items()}


def in_order(term: object) -> list[object]:
    """A key that puts `Order/9` before `Order/10`."""
    return [(len(part), part) if n % 2 else part for n, part in enumerate(re.split("([0-9]+)", str(term)))]
