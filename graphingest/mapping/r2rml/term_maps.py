"""Reads term maps and templates (R2RML section 7, and RML-Core). Column names stay as they are written."""

from dataclasses import dataclass, replace

from pyoxigraph import Literal, NamedNode

from graphingest.mapping.r2rml.graph import Node, shown
from graphingest.mapping.rml.expressions import Scope, count_expressions, is_computed, term_type
from graphingest.mapping.rml.formulas import Computed, Formula, computed, sql
from graphingest.mapping.rules import Reference, TermKind, TermMap, constant_iri
from graphingest.mapping.templates import always_gives_iris, with_value
from graphingest.rdf.datatypes import Kind, language_tag
from graphingest.rdf.iris import is_absolute_iri
from graphingest.rdf.namespaces import RDF, XSD
from graphingest.rdf.validity import validity_sql
from graphingest.sources.logical.description import TYPE_SUFFIX

_TERM_TYPES = {"IRI": TermKind.IRI, "BlankNode": TermKind.BLANK, "Literal": TermKind.LITERAL}
# RML's further ways to put a template's values into an IRI: with all but ASCII escaped, or with nothing.
_OTHER_IRIS = ("URI", "UnsafeIRI", "UnsafeURI")
_ALLOWED = {
    "subject": {TermKind.IRI, TermKind.BLANK},
    "predicate": {TermKind.IRI},
    "object": set(TermKind),
    "graph": {TermKind.IRI},
}
_BREAKING = r'\x00-\x1f<>"\\'
_SCHEME = "^[A-Za-z][A-Za-z0-9+.-]*:"


@dataclass(frozen=True)
class WrittenTerm:
    """A term map, and any column with its language or datatype."""

    term: TermMap
    tag: Computed | None = None


def read_term_maps(node: Node, position: str, scope: Scope) -> list[WrittenTerm]:
    """The node's term maps for a position, those written with the constant shortcut included."""
    constants = [WrittenTerm(_constant(value, position)) for value in node.all(position)]
    maps = (
        each
        for each in node.all(f"{position}Map")
        if not each.one("parentTriplesMap") or position != "object"
    )
    return constants + [_term_map(each, position, scope) for each in maps]


def _constant(node: Node, position: str, *, is_iri: bool = False) -> TermMap:
    term = node.term
    # Generators of RML write a constant IRI as a string.
    is_iri = (is_iri or position != "object") and node.graph.is_rml
    if isinstance(term, NamedNode) or (is_iri and isinstance(term, Literal) and is_absolute_iri(term.value)):
        return constant_iri(term.value)
    if isinstance(term, Literal) and position == "object" and not is_iri:
        datatype = None if term.language else term.datatype.value
        return TermMap(TermKind.LITERAL, (term.value,), datatype=datatype, language=term.language)
    raise node.fault(
        f"a constant {position} cannot be {term if isinstance(term, Literal) else 'a blank node'}.",
        "Write an IRI, such as <https://example.com/thing>.",
    )


def _term_map(node: Node, position: str, scope: Scope) -> WrittenTerm:
    given, is_rml = _term_type(node, position), node.graph.is_rml
    if (count := count_expressions(node)) != 1 and not (is_rml and not count and given is TermKind.BLANK):
        ways = [node.spelt(each) for each in ("constant", "reference" if is_rml else "column", "template")]
        raise node.fault(f"each {position} map needs exactly one of {ways[0]}, {ways[1]} and {ways[2]}.")
    if node.all("joinCondition"):
        raise node.fault(
            f"{node.spelt('joinCondition')} needs an {node.spelt('parentTriplesMap')} beside it."
        )
    datatype, language, tag = _tags(node, scope)
    has_tag, reference = bool(datatype or language or tag), scope.written_reference(node)
    fixed = node.one("constant")
    is_value = isinstance(fixed.term, Literal) if fixed else not node.one("template")
    kind = given or (TermKind.LITERAL if position == "object" and (is_value or has_tag) else TermKind.IRI)
    if is_computed(node) or (node.one("template") and term_type(node) in _OTHER_IRIS):
        term = _computed(node, kind, scope)
    elif fixed:
        # In R2RML, rr:termType has no effect on a constant (7.4).
        if node.graph.is_earlier and given is TermKind.BLANK:
            return WrittenTerm(TermMap(given, (fixed.term.value,), is_template=True))
        term = _constant(fixed, position, is_iri=given is TermKind.IRI)
        if is_rml and given is TermKind.BLANK:
            raise node.fault(f"a constant cannot have the term type {node.spelt('BlankNode')}.")
    elif reference is not None:
        term = TermMap(kind, (column := scope.reference(node, reference),))
        if kind is TermKind.LITERAL and not has_tag and scope.source and scope.source.is_typed:
            tag = _json_type(column)
    else:
        template = node.text("template")
        term = TermMap(kind, scope.record(node) if template is None else scope.template(node, template), True)
    if has_tag and term.kind is not TermKind.LITERAL:
        raise node.fault(f"{node.spelt('datatype')} and {node.spelt('language')} apply only to literals.")
    if has_tag:
        term = replace(term, datatype=datatype, language=language)
    if datatype and term.columns and node.graph.is_earlier and validity_sql(datatype):
        term = _tolerant(term, node, scope)
    is_unsafe = scope.allows_spaces and term.columns and (term_type(node) or "").startswith("Unsafe")
    if is_unsafe and not (iri := scope.formula(node)).is_list:
        term = TermMap(kind, (computed(_unsafe(iri, scope.base)),))
    elif term.kind is TermKind.IRI and (is_computed(node) or not fixed):
        term = _with_base(node, term, scope.base)
    return WrittenTerm(term, tag)


def _computed(node: Node, kind: TermKind, scope: Scope) -> TermMap:
    formula = scope.formula(node)
    is_typed = kind is TermKind.LITERAL and formula.kind is not Kind.STRING
    return TermMap(kind, (computed(formula),), datatype=formula.kind.datatype if is_typed else None)


def _tolerant(term: TermMap, node: Node, scope: Scope) -> TermMap:
    """Engines for the earlier RML check no literal, so its mappings meet values that do not fit."""
    parts = (computed(scope.formula(node)),) if term.is_template else term.parts
    is_list = isinstance(parts[0], Computed) and parts[0].formula.is_list
    return term if is_list else replace(term, parts=parts, is_template=False, is_tolerant=True)


def _json_type(column: Reference) -> Computed:
    """A masked value has a masked type, and so is a string."""
    own = Formula((Reference(column.column + TYPE_SUFFIX),))
    name = sql("CASE WHEN {0} IN ('integer', 'double', 'boolean') THEN {0} ELSE 'string' END", own)
    return computed(sql("CASE WHEN {0} IS NOT NULL THEN {1} || {2} END", own, XSD, name), "datatype")


def _term_type(node: Node, position: str) -> TermKind | None:
    if (name := term_type(node)) is None:
        return None
    kind = TermKind.IRI if name in _OTHER_IRIS else _TERM_TYPES.get(name)
    if kind not in _ALLOWED[position]:
        allowed = " or ".join(
            node.spelt(own) for own, each in _TERM_TYPES.items() if each in _ALLOWED[position]
        )
        written = shown(node.all("termType")[0].term.value)
        raise node.fault(
            f"the {node.spelt('termType')} of a {position} map cannot be {written}.", f"Use {allowed}."
        )
    return kind


def _tags(node: Node, scope: Scope) -> tuple[str | None, str | None, Computed | None]:
    """The datatype and the language if they are the same for all rows, and else the column that has one."""
    datatype_map, language_map = node.one("datatypeMap"), node.one("languageMap")
    datatype_node, language, tag = node.one("datatype"), node.text("language"), None
    if sum(each is not None for each in (datatype_node, datatype_map, language, language_map)) > 1:
        raise node.fault(
            f"a term map cannot have both {node.spelt('datatype')} and {node.spelt('language')}."
        )
    datatype = datatype_node.iri("datatype") if datatype_node else None
    if own := datatype_map or language_map:
        if (formula := scope.formula(own)).is_list:
            raise node.fault("a language or a datatype cannot come from a function that gives a list.")
        if formula.constant is not None:
            datatype, language = (formula.constant, None) if datatype_map else (None, formula.constant)
        elif datatype_map:
            tag = computed(_resolved(formula, scope.base), "datatype")
        else:
            tag = computed(sql("nullif(lower({0}), '')", formula), "language")
    if datatype == RDF + "langString":
        raise node.fault(
            f"rdf:langString cannot be an {node.spelt('datatype')}.", f"Use {node.spelt('language')}."
        )
    if datatype is not None and not is_absolute_iri(datatype):
        raise node.fault(f'"{datatype}" cannot be a datatype.', "Write an IRI.")
    if language is not None and language_tag(language) is None:
        raise node.fault(
            f'"{language}" is not a valid language tag.', 'Use a BCP 47 tag such as "en" or "pt-BR".'
        )
    return datatype, language and language_tag(language), tag


def _unsafe(iri: Formula, base: str) -> Formula:
    """The IRI as it is, apart from characters that would break out of its place in a line."""
    runs = sql("regexp_extract_all({0}, {1})", _resolved(iri, base), f"[{_BREAKING}]|[^{_BREAKING}]+")
    escaped = "lambda run: if(regexp_matches(run, {1}), url_encode(run), run)"
    return sql(f"array_to_string(list_transform({{0}}, {escaped}), '')", runs, f"^[{_BREAKING}]")


def _resolved(iri: Formula, base: str) -> Formula:
    """An IRI with the base before it, unless it has a scheme."""
    return sql("CASE WHEN regexp_matches({0}, {1}) THEN {0} ELSE {2} || {0} END", iri, _SCHEME, base)


def _with_base(node: Node, term: TermMap, base: str) -> TermMap:
    """Give the term a base unless every IRI that it can make is absolute and valid."""
    if not term.is_template:
        return replace(term, base=base)
    if always_gives_iris(term.parts):
        return term
    samples = (prefix + with_value(term.parts, value) for prefix in ("", base) for value in ("g", "20"))
    if not any(map(is_absolute_iri, samples)):
        raise node.fault(
            f"the template {with_value(term.parts, '{…}')!r} cannot give a valid IRI.",
            f"Percent-encode spaces and the like in its fixed text, or add {node.spelt('termType')} "
            f"{node.spelt('Literal')}.",
        )
    return replace(term, base=base)
