"""One page of the instances of a class, as a table."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from pyoxigraph import Literal, NamedNode

from graphingest.catalog.explorer.entities import in_order
from graphingest.catalog.explorer.outlines import ClassOutline, PropertyOutline
from graphingest.catalog.explorer.values import Reader, Value, as_value, iri_term
from graphingest.errors import NotFoundError, UsageError
from graphingest.rdf.documents import LABEL, TYPE
from graphingest.reports.reportable import Reportable

MAX_PAGE_SIZE = 500
_MOST_VALUES = 50_000
_MOST_KEPT = 100_000
_MOST_GLANCED = 1_000
_MOST_SIDE_BY_SIDE = 30


@dataclass(frozen=True)
class Choice:
    """Which instances, in which order. `link` is a property and the entity that it must lead to."""

    page: int
    size: int
    order_by: str | None
    descending: bool
    containing: str
    link: tuple[str, str] | None
    count: bool


@dataclass(frozen=True)
class Instance:
    """An entity and its values, by the IRIs of their properties."""

    iri: str
    name: str
    values: dict[str, tuple[Value, ...]]


@dataclass(frozen=True)
class Instances(Reportable):
    """A page of the `total` instances that were asked for. If it `is_cut`, they have more values.

    If it `has_more`, the search was stopped at that total.
    """

    of: ClassOutline
    total: int
    page: int
    size: int
    columns: tuple[PropertyOutline, ...]
    rows: tuple[Instance, ...]
    is_cut: bool = False
    has_more: bool = False


def list_instances(of: ClassOutline, choice: Choice, reader: Reader, *, is_blend: bool) -> Instances:
    """The instances are in the order of their key, unless another is chosen."""
    if not (1 <= choice.page <= 10**12 and 1 <= choice.size <= MAX_PAGE_SIZE):
        raise UsageError(f"Pages count from 1, and have 1 to {MAX_PAGE_SIZE} instances.")
    total, has_more, subjects = _subjects(of, choice, reader, is_blend)
    values = f"VALUES ?s {{ {' '.join(map(str, subjects))} }}"
    found = reader.rows(f"SELECT ?s ?p ?v {{ {values} ?s ?p ?v }} LIMIT {_MOST_VALUES}") if subjects else []
    labels, shown = reader.labels(row[2] for row in found if row[1].value != TYPE), reader.names.shown
    cells: dict[Any, dict[str, list[Any]]] = {each: defaultdict(list) for each in subjects}
    columns = {each.iri: each for each in _in_column_order(of) if each.values}
    for subject, predicate, term in found:
        # A generated label only repeats other columns.
        if (iri := predicate.value) != TYPE and not (iri == LABEL and of.is_labelled):
            cells[subject][iri].append(term)
            if iri not in columns:
                columns[iri] = PropertyOutline(iri, reader.names.term(iri), 0)

    def cell(terms: list[Any]) -> tuple[Value, ...]:
        return tuple(
            as_value(t, shown, labels) for t in (sorted(terms, key=in_order) if terms[1:] else terms)
        )

    rows = [
        Instance(each.value, shown(each.value), {iri: cell(terms) for iri, terms in cells[each].items()})
        for each in subjects
    ]
    is_cut = len(found) == _MOST_VALUES
    listed = tuple(columns.values())
    return Instances(of, total, choice.page, choice.size, listed, tuple(rows), is_cut, has_more)


def _in_column_order(of: ClassOutline) -> list[PropertyOutline]:
    """A link comes right after the column that it is made from, since its label explains that one's codes."""
    places = {
        column: n for n, each in enumerate(of.properties) if not each.is_link for column in each.columns
    }

    def place(numbered: tuple[int, PropertyOutline]) -> int:
        n, each = numbered
        return max((places.get(column, n) for column in each.columns), default=n) if each.is_link else n

    return [each for _, each in sorted(enumerate(of.properties), key=place)]


def _subjects(
    of: ClassOutline, choice: Choice, reader: Reader, is_blend: bool
) -> tuple[int, bool, list[Any]]:
    """How many instances were asked for, whether there are more, and those on the page."""
    pattern, total, start = _pattern(of, choice, is_blend), of.instances, (choice.page - 1) * choice.size
    if choice.containing:
        # Reading the texts is the slow part, so one reading serves the count and all pages.
        # With a low limit, DuckDB skips the rows that come after those it has found.
        may_stop = not choice.count and start + choice.size <= _MOST_GLANCED
        most = _MOST_GLANCED if may_stop else _MOST_KEPT
        found = reader.kept_iris(f"{_ordered(of, pattern, choice, is_blend, False)} LIMIT {most + 1}")
        if may_stop or len(found) <= most:
            iris = found[start : start + choice.size].to_pylist()
            return min(len(found), most), len(found) > most, [NamedNode(iri) for iri in iris]
    if choice.link or choice.containing:
        total = int(reader.rows(f"SELECT (COUNT(*) AS ?n) {{ {pattern} }}")[0][0].value)
    if (size := min(choice.size, total - start)) <= 0:
        return total, False, []
    # Sorting costs as much as the rows that it keeps, so a late page is read from the other end.
    backwards = start > total // 2
    window = f"LIMIT {size} OFFSET {total - start - size if backwards else start}"
    subjects = [
        row[0] for row in reader.rows(f"{_ordered(of, pattern, choice, is_blend, backwards)} {window}")
    ]
    return total, False, subjects[::-1] if backwards else subjects


def _pattern(of: ClassOutline, choice: Choice, is_blend: bool) -> str:
    pattern = f"?s a <{of.iri}> ."
    if choice.link:
        pattern = f"?s {' '.join(map(iri_term, choice.link))} . {pattern}"
    if not choice.containing:
        return pattern
    texts = [each for each in of.properties if each.is_text and each.values]

    def test(variable: str) -> str:
        return f"CONTAINS(LCASE(STR({variable})), {Literal(choice.containing.lower())})"

    if not texts:
        return f"{pattern} FILTER (false)"
    if is_blend or len(texts) > _MOST_SIDE_BY_SIDE or not all(each.single for each in texts):
        union = " UNION ".join(f"{{ ?s <{each.iri}> ?text }}" for each in texts)
        return f"{pattern} {{ SELECT DISTINCT ?s {{ {union} FILTER ({test('?text')}) }} }}"
    # Side by side, the columns of a table are read in one pass.
    pattern += "".join(f" OPTIONAL {{ ?s <{each.iri}> ?t{n} }}" for n, each in enumerate(texts))
    return f"{pattern} FILTER ({' || '.join(test(f'?t{n}') for n in range(len(texts)))})"


def _ordered(of: ClassOutline, pattern: str, choice: Choice, is_blend: bool, backwards: bool) -> str:
    """A query for the subjects, in an order that has no ties. A blend's steps may have changed any value."""
    key = [each for each in of.properties if each.is_key]
    if not all(each.values == of.instances and each.required for each in key):
        key = []
    pattern += "".join(f" ?s <{each.iri}> ?k{n} ." for n, each in enumerate(key))
    variables = [f"?k{n}" for n in range(len(key))] or ["?s"]
    terms, grouping = list(variables), ""
    if choice.order_by:
        by = _property(of, choice.order_by)
        is_everywhere = by.required and by.values == of.instances
        pattern += f" ?s <{by.iri}> ?by ." if is_everywhere else f" OPTIONAL {{ ?s <{by.iri}> ?by }}"
        if by.single and not is_blend:
            terms.insert(0, "?by")
        else:
            terms.insert(0, "MIN(?by)")
            grouping = f"GROUP BY {' '.join(dict.fromkeys(['?s', *variables]))}"
    direction = "DESC" if choice.descending != backwards else "ASC"
    return f"SELECT ?s {{ {pattern} }} {grouping} ORDER BY {' '.join(f'{direction}({t})' for t in terms)}"


def _property(of: ClassOutline, name: str) -> PropertyOutline:
    if found := next((each for each in of.properties if name in (each.iri, each.name)), None):
        return found
    known = (each.name for each in of.properties)
    raise NotFoundError(f'{of.name} has no property "{name}".', name=name, known=known)
