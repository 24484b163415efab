"""How a column's values are published: as literals of which type or as which IRIs, whole or by element."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from graphingest.mapping.rules import Reference, TermKind, TermMap, natural_literal
from graphingest.model.edits import TermEdit
from graphingest.model.terms import ANY_RESOURCE, TAGGED_TEXT, Terms, unescaped_ends
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.lexical import canonical
from graphingest.rdf.namespaces import SKOS
from graphingest.rdf.validity import validity_sql
from graphingest.sources.schema import Column
from graphingest.storage.respellings import DATATYPES, ListSyntax
from graphingest.storage.rowsets import Conversion


@dataclass(frozen=True)
class ColumnValues:
    """The objects for a column, the `conversions` that they read, and the class or datatype that they have.

    With a `syntax`, the column holds lists, and there is an object for each element.
    """

    objects: tuple[TermMap, ...]
    conversions: tuple[Conversion, ...]
    range: str
    syntax: ListSyntax | None = None

    def elements_of(self, term: TermMap) -> str | None:
        """The list that a rule with this term goes through."""
        return term.columns[0] if self.syntax else None


def column_values(
    column: Column, kind: Kind, edit: TermEdit, terms: Terms, *, scheme: str, is_masked: bool
) -> ColumnValues:
    """`kind` is the type of the column's property, and `scheme` the IRI that its concepts would be under."""
    if is_masked:  # A hash is no list, and has no form and no type.
        column = replace(column, form=None, elements=None)
        edit, kind = edit.model_copy(update={"split": None, "type": None}), Kind.STRING
    syntax = ListSyntax("separated", edit.split) if edit.split else column.syntax if column.elements else None
    is_array = column.elements is not None and not edit.split
    own = (
        column.elements.kind if is_array and column.elements else Kind.STRING if syntax else column.type.kind
    )
    # The reader takes the padding off a column, but not off the elements of an array.
    form = column.form if is_array or not (syntax or column.form == "padded") else None
    plain = Conversion(column.name, own, form=form, syntax=syntax)
    source = plain.name if syntax else column.name

    def values(target: str, *objects: TermMap, read: tuple[Conversion, ...] = ()) -> ColumnValues:
        return ColumnValues(objects, read or ((plain,) if syntax else ()), target, syntax)

    template = f"{scheme}/{{}}" if edit.scheme else edit.iri_template
    if edit.codes or (template and unescaped_ends(template)):
        codes = tuple(sorted(_as_values(edit.codes, own).items()))
        iris = replace(plain, kind=Kind.STRING, codes=codes, iri_ends=unescaped_ends(template or ""))
        rest = replace(iris, unmatched=True)
        objects = TermMap(TermKind.IRI, (Reference(iris.name),)), natural_literal(rest.name)
        return values(ANY_RESOURCE, *objects, read=(iris, rest))
    if template:
        iri = terms.iri_template(template).renamed(lambda _: source)
        return values(SKOS + "Concept" if edit.scheme else ANY_RESOURCE, iri)
    if edit.language:
        return values(TAGGED_TEXT, replace(natural_literal(source), language=edit.language))
    datatype = edit.datatype or (None if edit.type else DATATYPES.get(form))
    if datatype and not (form or syntax or validity_sql(datatype)):
        return values(datatype, replace(natural_literal(source), datatype=datatype))
    if datatype:
        checked = replace(plain, kind=Kind.STRING, datatype=datatype)
        return values(datatype, _tolerant(checked, datatype), read=(checked,))
    kind = edit.kind or (own if syntax else kind)
    if syntax and kind is not Kind.STRING:
        typed = replace(plain, kind=kind)
        return values(kind.datatype, _tolerant(typed, kind.datatype), read=(typed,))
    if syntax or kind is own or is_masked:
        return values(kind.datatype, natural_literal(source))
    if kind is Kind.STRING:
        return values(kind.datatype, replace(natural_literal(source), datatype=kind.datatype))
    converted = Conversion(column.name, kind)
    return values(kind.datatype, natural_literal(converted.name), read=(converted,))


def members_of_subclass(column: Column, values: list[str], iri: str) -> Conversion:
    """A column that has a class's IRI in the rows with one of the values, and is else NULL."""
    codes = _as_values(dict.fromkeys(values, iri), column.type.kind)
    return Conversion(column.name, Kind.STRING, tuple(sorted(codes.items())))


def _tolerant(conversion: Conversion, datatype: str) -> TermMap:
    return replace(natural_literal(conversion.name), datatype=datatype, is_tolerant=True)


def _as_values(codes: Mapping[str, str], kind: Kind) -> dict[str, str]:
    """The codes spelt as the column's values are, so that 5 is also 5.0, and 1 is true."""
    kind = Kind.DECIMAL if kind is Kind.DOUBLE else kind
    return {canonical(code, kind) or code: iri for code, iri in codes.items()}
