"""RDF terms as the values of one SQL column."""

from collections.abc import Sequence

from graphingest.rdf.datatypes import Kind
from graphingest.rdf.quotes import sql_string
from graphingest.sparql.columnar.literals import sql_type, stored_datatype
from graphingest.sparql.columnar.terms import Form, Term, Variant, first_of, when

_TEXT = "VARCHAR"
_WITHOUT_VALUES = {
    Kind.INTEGER.datatype: "BIGINT",
    Kind.DECIMAL.datatype: "DECIMAL(18, 2)",
    Kind.DOUBLE.datatype: "DOUBLE",
    Kind.BOOLEAN.datatype: "BOOLEAN",
    Kind.DATE.datatype: "DATE",
    Kind.TIME.datatype: "TIME",
    Kind.DATETIME.datatype: "TIMESTAMP",
    Kind.BINARY.datatype: "BLOB",
}


def typed_sql(term: Term, type: str | None = None, ranges: Sequence[str] = ()) -> tuple[str, str]:
    """An expression for a term, and its type. Unless it is given, that is text if no other holds all values.

    The `ranges` decide for a term that is never bound.
    """
    type = type or _common_type([each.form for each in term.variants], ranges)
    if type == _TEXT:
        return node_sql(term), type
    return first_of([_cast(each, type) for each in term.variants], f"NULL::{type}"), type


def node_sql(term: Term) -> str:
    """The IRI or the lexical form, or a blank node's label after `_:`."""
    texts = [f"('_:' || {each.text})" if each.form.is_blank else each.text for each in term.variants]
    return f"({first_of(texts)})::{_TEXT}"


def language_sql(term: Term) -> str:
    """The language tag, or NULL."""
    tags = [when(each.present, sql_string(tag)) for each in term.variants if (tag := each.form.language)]
    return first_of(tags, f"NULL::{_TEXT}")


def _common_type(forms: Sequence[Form], ranges: Sequence[str]) -> str:
    types = {*map(_own_type, forms)} or {_WITHOUT_VALUES.get(stored_datatype(r), _TEXT) for r in ranges}
    if len(types) == 1:
        return types.pop()
    if forms and all(each.kind in (Kind.INTEGER, Kind.DECIMAL) for each in forms):
        return f"DECIMAL(38, {max(each.scale for each in forms)})"
    return "DOUBLE" if types == {"FLOAT", "DOUBLE"} else _TEXT


def _own_type(form: Form) -> str:
    if form.datatype == Kind.BINARY.datatype and not form.invalid:
        return "BLOB"
    if not form.xsd or form.spelt or not (form.kind or form.xsd in ("float", "gYear")):
        return _TEXT
    if form.zoned:
        return "TIMESTAMP WITH TIME ZONE" if form.kind is Kind.DATETIME else _TEXT
    return sql_type(form)[0]


def _cast(variant: Variant, type: str) -> str:
    if type == "BLOB":
        return f"unhex({variant.sql})"
    return f"make_timestamptz(epoch_us({variant.sql}))" if variant.form.zoned else f"({variant.sql})::{type}"
