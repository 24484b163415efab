"""R2RML's data errors (4.3): invalid IRIs and ill-typed literals, found before anything is written."""

from collections.abc import Callable, Iterable
from functools import partial

from graphingest.errors import DataError
from graphingest.mapping.relations import BoundRule, relation_of
from graphingest.mapping.rules import TermKind, TermMap
from graphingest.mapping.term_sql import Columns, concat, value_pieces
from graphingest.storage.engine import Engine
from graphingest.terms.iris import is_absolute_iri_sql
from graphingest.terms.namespaces import XSD
from graphingest.terms.validity import validity_sql


def require_valid_terms(bound: Iterable[BoundRule], engine: Engine) -> None:
    """Raise DataError for the first term map that gives an invalid term. Generated rules cannot."""
    checked = set()
    for each in bound:
        rule = each.rule
        terms = [(term, False) for term in rule.own_terms] + ([(rule.object, True)] if rule.join else [])
        for term, of_parent in terms:
            # An object counts only on rows that have a subject.
            identity = (each.scan, rule.subject, term, of_parent)
            if (term.base or term.datatype) and identity not in checked:
                checked.add(identity)
                _check(each, term, of_parent, engine)


def _check(bound: BoundRule, term: TermMap, of_parent: bool, engine: Engine) -> None:
    relation = relation_of([bound], engine)
    columns = partial(relation.column, of_parent=of_parent)
    is_valid = _validity(term, columns)
    if is_valid is None:
        return
    read = [*map(columns, term.columns), *map(relation.column, bound.rule.subject.columns)]
    present = " AND ".join(column.present for column in read) or "true"
    found = engine.rows(
        f"SELECT left(term, 200) FROM (SELECT {concat(value_pieces(term, columns))} AS term "
        f"FROM {relation.sql} r WHERE {present}) WHERE NOT ({is_valid('term')}) LIMIT 1"
    )
    if not found:
        return
    origin = f"Triples map {bound.rule.origin}: " + (
        f"column {', '.join(term.columns)}" if term.columns else "a constant"
    )
    if term.kind is TermKind.IRI:
        raise DataError(
            f"{origin} gives {found[0][0]!r}, which is not a valid IRI.",
            "Mend the value, or use an rr:template, which escapes the values put into it.",
        )
    raise DataError(
        f"{origin} gives {found[0][0]!r}, which is not a valid {(term.datatype or '').replace(XSD, 'xsd:')}.",
        "Mend the value, convert it in an rr:sqlQuery, or change the rr:datatype.",
    )


def _validity(term: TermMap, columns: Columns) -> Callable[[str], str] | None:
    if term.kind is TermKind.IRI:
        return is_absolute_iri_sql
    if term.kind is TermKind.BLANK or term.datatype is None:
        return None
    if term.columns and not term.is_template:
        column = columns(term.columns[0]).column
        if column.type.kind.datatype == term.datatype and not column.misfits:
            return None
    return validity_sql(term.datatype)
