"""SHACL's constraints on a single value, as SQL conditions on the columns `value` and `datatype`."""

import itertools
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyoxigraph import Literal, NamedNode

from graphingest.model.terms import TAGGED_TEXT
from graphingest.quality.validation.shapes import ShapesGraph, Term
from graphingest.quality.validation.targets import Targets, term_columns
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.lexical import canonical
from graphingest.rdf.namespaces import RDFS, SH, XSD
from graphingest.rdf.quotes import sql_string
from graphingest.sparql.columnar.long_numbers import sort_key
from graphingest.sparql.columnar.regexes import RegexError, compiled

# An edition has no blank nodes.
_NODE_KINDS = {
    SH + "IRI": "datatype = ''",
    SH + "BlankNodeOrIRI": "datatype = ''",
    SH + "Literal": "datatype <> ''",
    SH + "BlankNodeOrLiteral": "datatype <> ''",
    SH + "IRIOrLiteral": "true",
    SH + "BlankNode": "false",
}
_BOUNDS = {
    "minInclusive": (">=", "at least"),
    "minExclusive": (">", "greater than"),
    "maxInclusive": ("<=", "at most"),
    "maxExclusive": ("<", "less than"),
}
# The kinds that can be compared with each other.
_FAMILIES = {
    **dict.fromkeys((Kind.INTEGER.datatype, Kind.DECIMAL.datatype), Kind.DECIMAL),
    **{each.datatype: each for each in (Kind.DOUBLE, Kind.DATE, Kind.DATETIME, Kind.TIME)},
}
_REPEATABLE = {
    SH + name for name in ("class", "or", "and", "not", "lessThan", "lessThanOrEquals", "disjoint")
}
# XPath and Python, whose patterns pySHACL uses, give these escapes different characters.
_DISPUTED_ESCAPE = re.compile(r"\\[A-CE-Za-ce-mo-qsu-z0-9]")
_DEEPEST = 20
_MOST_NESTED = 500
_SHOWN_ITEMS = 10


class NotSqlError(Exception):
    """A shape has something that is left to pySHACL, which also reports what is not well formed."""


def count_of(term: Term) -> int:
    """The number that is the argument of sh:minCount or the like."""
    is_integer = isinstance(term, Literal) and term.datatype.value == XSD + "integer"
    if not is_integer or not re.fullmatch("[0-9]{1,18}", term.value):
        raise NotSqlError
    return int(term.value)


def parameters(shapes: ShapesGraph, shape: Term) -> list[tuple[str, Term]]:
    """A shape's constraints. sh:flags is none, but part of sh:pattern."""
    constraints = shapes.constraints(shape)
    single = [name for name, _ in constraints if name not in _REPEATABLE]
    if len(set(single)) < len(single):
        raise NotSqlError
    return [each for each in constraints if each[0] != SH + "flags"]


def comparison(left: str, sign: str, right: str, datatypes: tuple[str, str]) -> str:
    """Compare the lexical forms of two datatypes, as SPARQL does. A time without a zone is taken for UTC."""
    families = {_FAMILIES.get(each) for each in datatypes}
    one, other = (f"TRY_CAST({each} AS DOUBLE)" for each in (left, right))
    if families == {Kind.DECIMAL}:  # Doubles are quicker, and tell most numbers apart.
        is_close = f"{one} = {other} AND strlen({left}) + strlen({right}) > 15"
        exact = f"{_number_key(left)} {sign} {_number_key(right)}"
        return f"CASE WHEN {is_close} THEN {exact} ELSE {one} {sign} {other} END"
    if families <= {Kind.DECIMAL, Kind.DOUBLE}:
        return f"{one} {sign} {other} AND 'NaN' NOT IN ({left}, {right})"
    if len(families) == 1 and (kind := families.pop()):
        return f"{_instant(left, kind)} {sign} {_instant(right, kind)}"
    if set(datatypes) == {Kind.STRING.datatype}:
        return f"{left} {sign} {right}"
    return "false"


def _number_key(text: str) -> str:
    bare = rf"regexp_replace({text}, '^[+]?(-?)0*([0-9]*)(?:\.0*$|(\.[0-9]*?)0*$|$)', '\1\2\3')"
    return sort_key(f"if({bare} = '-', '', {bare})")


def _instant(text: str, kind: Kind) -> str:
    if kind is Kind.DATE:
        text = rf"if(strlen({text}) = 10, {text}, regexp_replace({text}, '-\d\d-\d\d', '\0T00:00:00'))"
    elif kind is Kind.TIME:
        text = f"'2000-01-01T' || {text}"
    return f"TRY_CAST({text} AS TIMESTAMPTZ)"


def require_comparable(datatypes: frozenset[str] | None) -> frozenset[str]:
    """The datatypes of a property's values, if `comparison` knows them all."""
    if datatypes is None or not datatypes <= {*_FAMILIES, Kind.STRING.datatype}:
        raise NotSqlError
    return datatypes


class Conditions:
    """The conditions on values that have one of `datatypes`, if those are known. None is ever NULL."""

    def __init__(self, shapes: ShapesGraph, targets: Targets, datatypes: frozenset[str] | None) -> None:
        self._shapes = shapes
        self._targets = targets
        self._datatypes = datatypes
        self._nested_shapes = itertools.count()

    def of(self, shape: Term, parameter: str, argument: Term, depth: int = 0) -> tuple[str, str]:
        """What a good value satisfies, in SQL and in words."""
        shapes, name = self._shapes, parameter.removeprefix(SH)
        is_iri = isinstance(argument, NamedNode)
        if name == "datatype" and is_iri and not argument.value.startswith(RDFS):
            exact = f"datatype = {sql_string(argument.value)} AND well_formed"
            is_tagged = argument.value == TAGGED_TEXT
            return "starts_with(datatype, '@')" if is_tagged else exact, shapes.name(argument)
        if name == "class" and is_iri:
            instances = self._targets.instances(argument.value).sql
            condition = f"datatype = '' AND value IN (SELECT node FROM ({instances}))"
            return condition, f"an instance of {shapes.name(argument)}"
        if name == "nodeKind" and is_iri and argument.value in _NODE_KINDS:
            return _NODE_KINDS[argument.value], f"of the kind {shapes.name(argument)}"
        if name in ("minLength", "maxLength"):
            sign, words = (">=", "at least") if name == "minLength" else ("<=", "at most")
            return f"length(value) {sign} {count_of(argument)}", f"{words} {argument.value} characters long"
        if name in _BOUNDS and isinstance(argument, Literal):
            return self._bound(*_BOUNDS[name], argument)
        if name == "pattern" and isinstance(argument, Literal):
            return _pattern(
                argument.value, "".join(each.value for each in shapes.values(shape, SH + "flags"))
            )
        if name == "in" and (items := shapes.members(argument)):
            return self._listed(items)
        if name == "not":
            condition, words = self._nested(argument, depth)
            return f"NOT ({condition})", f"other than {words}"
        if name in ("or", "and") and (parts := shapes.members(argument)):
            return _joined(name, [self._nested(each, depth) for each in parts])
        raise NotSqlError

    def bounds(self, parameter: str, argument: Term) -> Iterator[str]:
        """The conditions for the bounds that are each enough to meet a constraint."""
        shapes, choices = self._shapes, [[(parameter, argument)]]
        if parameter == SH + "or":
            choices = [shapes.constraints(each) for each in shapes.members(argument) or ()]
        for name, bound in (each[0] for each in choices if len(each) == 1):
            if name.removeprefix(SH) in _BOUNDS and isinstance(bound, Literal):
                yield self._bound(*_BOUNDS[name.removeprefix(SH)], bound)[0]

    def _nested(self, shape: Term, depth: int) -> tuple[str, str]:
        """The limits end a shape that refers to itself, or to another many times over."""
        shapes = self._shapes
        if depth > _DEEPEST or next(self._nested_shapes) > _MOST_NESTED:
            raise NotSqlError
        if shapes.values(shape, SH + "path") or not shapes.is_active(shape):
            raise NotSqlError
        return _joined("and", [self.of(shape, *each, depth + 1) for each in parameters(shapes, shape)])

    def _bound(self, sign: str, words: str, bound: Literal) -> tuple[str, str]:
        family = _FAMILIES.get(bound.datatype.value)
        if family is None or canonical(bound.value, family) is None:
            raise NotSqlError
        cases = "".join(
            f" WHEN {sql_string(each)} THEN "
            + comparison("value", sign, sql_string(bound.value), (each, bound.datatype.value))
            for each in sorted(require_comparable(self._datatypes) | {Kind.STRING.datatype})
        )
        return f"well_formed AND coalesce(CASE datatype{cases} END, false)", f"{words} {bound.value}"

    def _listed(self, items: list[Term]) -> tuple[str, str]:
        by_type: dict[str, list[str]] = {}
        for value, datatype in map(term_columns, items):
            by_type.setdefault(datatype, []).append(value)
        condition = " OR ".join(f"datatype = {k} AND value IN ({', '.join(v)})" for k, v in by_type.items())
        names = [self._shapes.name(each) or '""' for each in items[:_SHOWN_ITEMS]]
        return condition, "one of " + ", ".join(names + ["…"] * (len(items) > _SHOWN_ITEMS))


def _joined(connective: str, parts: list[tuple[str, str]]) -> tuple[str, str]:
    if not parts:
        raise NotSqlError
    conditions, words = zip(*parts, strict=True)
    return f" {connective} ".join(f"({each})" for each in conditions), f" {connective} ".join(words)


def _pattern(pattern: str, flags: str) -> tuple[str, str]:
    if flags not in ("", "i") or _DISPUTED_ESCAPE.search(re.sub(r"\\\\|\[\\s\\S\]", "", pattern)):
        raise NotSqlError
    try:
        if (re2 := compiled(pattern, flags).re2) is None:
            raise NotSqlError
        pc.match_substring_regex("", re2)  # Arrow has RE2 too, which refuses over 1,000 repetitions.
    except (RegexError, pa.ArrowInvalid):
        raise NotSqlError from None
    return f"regexp_matches(value, {sql_string(re2)})", f"a match for {pattern}"
