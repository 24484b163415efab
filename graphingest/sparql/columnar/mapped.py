"""The terms that a rule gives for a row, as variants on the row's own columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from pyoxigraph import Literal, NamedNode

from graphingest.mapping.relations import BoundRule, columns_of
from graphingest.mapping.rules import TermKind, TermMap
from graphingest.mapping.term_sql import concat, ntriples_pieces, text_sql
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.quotes import sql_string
from graphingest.sparql.columnar.alignment import one_of
from graphingest.sparql.columnar.constants import iri_constant, literal_constant
from graphingest.sparql.columnar.literals import stored, stored_datatype
from graphingest.sparql.columnar.terms import (
    BLANK_NODE,
    STRING,
    Form,
    TemplateSlot,
    Term,
    Variant,
    all_of,
    decimal_form,
    iri_form,
    value,
    when,
)
from graphingest.storage.engine import Engine
from graphingest.storage.rowsets import ColumnSql, Rowset, rowset_sql
from graphingest.storage.typed_values import arrow_type


def template_form(term: TermMap, rows: Rowset) -> Form | None:
    """The form of a term map's IRIs, if key values can stand for them."""
    if term.kind is not TermKind.IRI or not (term.is_template and term.columns and term.is_injective):
        return None

    def slot(name: str) -> TemplateSlot:
        column = rows.by_name[name]
        return (
            TemplateSlot.INTEGER
            if column.type.kind is Kind.INTEGER and len(column.fields) == 1
            else TemplateSlot.TEXT
        )

    template = tuple(part if isinstance(part, str) else slot(part.column) for part in term.parts)
    return Form("", template, frozenset({term.beginning}))


def iri_term(term: TermMap, rows: Rowset, alias: str) -> Term:
    """An IRI or a blank node of a row that has all the columns for it."""
    columns = columns_of(rows, alias)
    if form := template_form(term, rows):
        slots = zip(form.slots, map(columns, term.columns), strict=True)
        variant = Variant(
            form, tuple(c.value if slot is TemplateSlot.INTEGER else c.lexical for slot, c in slots)
        )
    elif term.kind is TermKind.BLANK and not term.base:
        variant = value(BLANK_NODE, concat(["b", *ntriples_pieces(term, columns, [])[1:]]))
    elif term.constant is not None:
        variant = iri_constant(term.constant)
    else:
        variant = value(iri_form(term.beginning), text_sql(term, columns))
    return Term((variant,), certain=True)


def keeps_values_apart(bound: BoundRule) -> bool:
    """Whether objects that are spelt differently are different terms. The numbers "01" and "1" are not."""
    term, rows = bound.rule.object, bound.parent_rows or bound.rows
    if term.kind is not TermKind.LITERAL or not term.datatype or not term.columns:
        return True
    return not term.is_template and _is_native(term, ColumnSql(rows.by_name[term.columns[0]], ""))


def _is_native(term: TermMap, source: ColumnSql) -> bool:
    """Whether the column's typed field holds all values that have the term's datatype."""
    column = source.column
    if term.datatype:
        return stored_datatype(term.datatype) == column.type.kind.datatype and len(column.fields) == 1
    return not term.language and not column.exact


@dataclass(frozen=True)
class Objects:
    """Gives rules' objects. Where only the values tell how SQL can hold them, it runs `look`."""

    engine: Engine
    look: Callable[[str], list[tuple[Any, ...]]]

    @classmethod
    def of(cls, engine: Engine) -> "Objects":
        """Rowsets never change, so what was seen in them is kept."""
        return cls(engine, cache(engine.rows))

    def term(self, bound: BoundRule, alias: str, predicate: str | None) -> Term:
        """The object of a row that gives a statement, with this predicate if one is named."""
        term, rows = bound.rule.object, bound.parent_rows or bound.rows
        if term.kind is not TermKind.LITERAL:
            return iri_term(term, rows, alias)
        if term.constant is not None:
            datatype = NamedNode(term.datatype) if term.datatype else None
            literal = Literal(term.constant, datatype=datatype, language=term.language)
            return Term((literal_constant(literal),), certain=True)
        source = None if term.is_template else columns_of(rows, alias)(term.columns[0])
        is_natural = term.keeps_misfits_as_text
        if source and _is_native(term, source):
            variants = [_native(source)]
        else:
            natural = source.column.type.kind.datatype if source and is_natural else STRING.datatype
            datatype_iri = f"@{term.language.lower()}" if term.language else term.datatype or natural
            variants = self._from_text(bound, datatype_iri, alias, predicate)
        if source and is_natural and source.column.misfits:
            misfit = value(STRING, when(source.misfit, source.lexical))
            return one_of([*variants, misfit], certain=True)
        return Term(tuple(variants), certain=True)

    def _from_text(self, bound: BoundRule, datatype: str, alias: str, predicate: str | None) -> list[Variant]:
        rule, rows = bound.rule, bound.parent_rows or bound.rows
        text = partial(_fitting_text, rule.object, rows)
        if not Form(stored_datatype(datatype)).xsd:
            return [value(Form(datatype), text(alias))]
        conditions = [columns_of(rows, "r")(name).present for name in rule.object.columns]
        if predicate and rule.predicate.columns and not rule.join:
            conditions.append(f"{text_sql(rule.predicate, columns_of(rows, 'r'))} = {sql_string(predicate)}")
        texts = (
            f"(SELECT {text('r')} AS text FROM {rowset_sql(rows, self.engine)} r WHERE {all_of(conditions)})"
        )
        source = None if rule.object.is_template else columns_of(rows, alias)(rule.object.columns[0])
        number = (
            source.value if source and source.is_plain and source.column.type.kind is Kind.INTEGER else None
        )
        return stored(text(alias), datatype, texts, self.look, number)


def _fitting_text(term: TermMap, rows: Rowset, alias: str) -> str:
    """The lexical form, or NULL where the term is plain text since its value does not fit."""
    columns = columns_of(rows, alias)
    text, source = text_sql(term, columns), columns(term.columns[0])
    is_double = not term.is_template and source.column.type.kind is Kind.DOUBLE
    if is_double and len(source.column.fields) == 1 and Form(term.datatype or "").is_floating:
        return f"{source.value}::VARCHAR"  # Any spelling will do, and the canonical one is slow.
    return (
        when(f"NOT {source.misfit}", text) if term.keeps_misfits_as_text and source.column.misfits else text
    )


def _native(source: ColumnSql) -> Variant:
    value_type = source.column.type
    kind = value_type.kind
    if kind is Kind.DECIMAL:
        held = arrow_type(value_type)
        return Variant(decimal_form(held.scale, wide=held.precision > 18), (source.value,))
    if kind is Kind.DATETIME and value_type.zoned:
        return value(Form(kind.datatype, zoned=True), f"make_timestamp(epoch_us({source.value}))")
    return Variant(Form(kind.datatype), (f"hex({source.value})" if kind is Kind.BINARY else source.value,))
