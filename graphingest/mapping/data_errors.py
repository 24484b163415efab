"""R2RML's data errors (4.3): invalid IRIs and ill-typed literals, found before anything is written."""

from collections.abc import Callable, Iterable
from functools import partial

from graphingest.errors import DataError
from graphingest.mapping.relations import BoundRule, relation_of
from graphingest.mapping.rules import Rule, TermKind, TermMap
from graphingest.mapping.tables import TableMapping
from graphingest.mapping.term_sql import Columns, concat, value_pieces
from graphingest.rdf.iris import is_absolute_iri_sql
from graphingest.rdf.namespaces import XSD
from graphingest.rdf.validity import validity_sql
from graphingest.storage.engine import Engine
from graphingest.storage.inspection import find_misfits
from graphingest.storage.misfits import Misfits
from graphingest.storage.rowsets import CONVERTED, Rowset


def require_valid_terms(bound: Iterable[BoundRule], engine: Engine) -> None:
    """Raise DataError for the first term map that gives an invalid term. Generated rules cannot."""
    valid = set()
    for each in bound:
        rule = each.rule
        terms = [(term, False) for term in rule.own_terms] + ([(rule.object, True)] if rule.join else [])
        for term, of_parent in terms:
            if not (term.base or term.datatype) or (identity := (each.scan, term, of_parent)) in valid:
                continue
            # Most term maps are valid on every row, and many rules share a subject, so that is asked first.
            if _first_invalid(each, term, of_parent, engine, in_statement=False) is None:
                valid.add(identity)
            elif (value := _first_invalid(each, term, of_parent, engine, in_statement=True)) is not None:
                raise _data_error(rule, term, value)


def _first_invalid(
    bound: BoundRule, term: TermMap, of_parent: bool, engine: Engine, *, in_statement: bool
) -> str | None:
    """An invalid term on any row or, if `in_statement`, on a row for which the rule gives a statement."""
    relation = relation_of([bound], engine)
    columns = partial(relation.column, of_parent=of_parent)
    if (is_valid := _validity(term, columns)) is None:
        return None
    own = " AND ".join(columns(name).present for name in term.columns) or "true"
    present = relation.row(bound.rule).condition if in_statement else own
    found = engine.rows(
        f"SELECT left(term, 200) FROM (SELECT {concat(value_pieces(term, columns))} AS term "
        f"FROM {relation.sql} r WHERE {present}) WHERE NOT ({is_valid('term')}) LIMIT 1"
    )
    return str(found[0][0]) if found else None


def _data_error(rule: Rule, term: TermMap, value: str) -> DataError:
    origin = f"Triples map {rule.origin}: " + (
        f"column {', '.join(map(_shown, term.columns))}" if term.columns else "a constant"
    )
    if term.kind is TermKind.IRI:
        return DataError(
            f"{origin} gives {value!r}, which is not a valid IRI.",
            "Mend the value, or use an rr:template, which escapes the values put into it.",
        )
    return DataError(
        f"{origin} gives {value!r}, which is not a valid {(term.datatype or '').replace(XSD, 'xsd:')}.",
        "Mend the value, convert it in an rr:sqlQuery, or change the rr:datatype.",
    )


def _shown(column: str) -> str:
    """A converted column goes by those that it is made from."""
    return column.removeprefix(CONVERTED).rpartition(" ")[0] if column.startswith(CONVERTED) else column


def _validity(term: TermMap, columns: Columns) -> Callable[[str], str] | None:
    if term.kind is TermKind.IRI:
        return is_absolute_iri_sql
    if term.kind is TermKind.BLANK or term.datatype is None or term.is_tolerant:
        return None
    if term.columns and not term.is_template:
        column = columns(term.columns[0]).column
        if column.type.kind.datatype == term.datatype and not column.misfits:
            return None
    return validity_sql(term.datatype)


def report_misfits(mapping: TableMapping, rows: Rowset, engine: Engine) -> tuple[Misfits, ...]:
    """The values that do not fit the type which the mapping publishes them with, and so stay text."""
    return find_misfits(rows, mapping.extraction.table.label, engine, typed_columns(mapping, rows))


def typed_columns(mapping: TableMapping, rows: Rowset) -> dict[str, tuple[str, str]]:
    """The stored columns that are published with their own type, with their source and that type."""
    natural = (rule.object for rule in mapping.rules if rule.object.keeps_misfits_as_text)
    typed = {name: (name, f"xsd:{rows.by_name[name].type.kind}") for term in natural for name in term.columns}
    for each in mapping.conversions:
        if each.name in typed:
            typed[each.name] = ", ".join(each.inputs), each.expected
            if each.syntax:  # A list that is no valid text shows only in the column itself.
                typed[each.column] = each.column, "xsd:string"
    return typed
