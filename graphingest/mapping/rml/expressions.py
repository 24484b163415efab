"""Reads what a term map makes its value from: a constant, a reference, a template or a function's call."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pyoxigraph import BlankNode

from graphingest.mapping.r2rml.graph import Node, Term, own_name
from graphingest.mapping.rml.formulas import Formula, constant, joined, sql
from graphingest.mapping.rml.functions import IDLAB, CallError, call
from graphingest.mapping.rml.logical_sources import column_for
from graphingest.mapping.rules import Reference
from graphingest.mapping.templates import Parts, parse_template
from graphingest.rdf.iris import iri_safe_sql
from graphingest.rdf.namespaces import local_name
from graphingest.sources.logical.description import ALL_SUFFIX, RECORD_NUMBER, VALUE_SEPARATOR, LogicalSource
from graphingest.storage.rowsets import ROW_IDENTITY

MAX_FUNCTION_DEPTH = 32
_MAX_CALLS = 1000
_CALLS = ("functionValue", "functionExecution", "execution")
# How a template's values are escaped, by term type.
_ESCAPES = {"IRI": iri_safe_sql("{0}"), "URI": "url_encode({0})"}


@dataclass(frozen=True)
class Call:
    """A function's IRI, and each parameter's IRI with the term map or the constant that it is given."""

    function: str
    arguments: Sequence[tuple[str, Node | str]]


@dataclass(frozen=True)
class Scope:
    """What a triples map's term maps are read with: its base IRI, and its file if it has one.

    Only output that is never parsed again `allows_spaces` in the IRIs that RML calls unsafe.
    """

    base: str
    source: LogicalSource | None = None
    allows_spaces: bool = False

    def written_reference(self, node: Node) -> str | None:
        """The column or the reference that a term map names."""
        column = node.text("column")
        return node.text("reference") if column is None else column

    def reference(self, node: Node, written: str) -> Reference:
        """The column for what a mapping has written."""
        return Reference(column_for(node, self.source, written))

    def template(self, node: Node, template: str) -> Parts:
        """A template's parts, with the columns of its references."""
        try:
            parts = parse_template(template)
        except ValueError as error:
            raise node.fault(
                f"{error}.",
                "Put column names in braces, and a backslash before any other brace or backslash.",
            ) from None
        return tuple(each if isinstance(each, str) else self.reference(node, each.column) for each in parts)

    def record(self, node: Node) -> Parts:
        """What tells each record's blank node from all others."""
        return f"{node.owner} ", Reference(RECORD_NUMBER if self.source else ROW_IDENTITY)

    def formula(self, node: Node) -> Formula:
        """A term map's value as SQL."""
        with _faults(node):
            return _FormulaReader(self).read(node, ())


def term_type(node: Node) -> str | None:
    """The name of a term map's term type, such as `IRI`, or else its IRI."""
    value = node.one("termType")
    return (own_name(value.iri("termType")) or value.iri("termType")) if value else None


def is_computed(node: Node) -> bool:
    """Whether a term map calls a function, for its value or for a condition."""
    return any(node.all(name) for name in (*_CALLS, "condition"))


def count_expressions(node: Node) -> int:
    """How many ways to make its value a term map gives."""
    return sum(
        node.one(name) is not None for name in ("constant", "column", "reference", "template", *_CALLS)
    )


def read_call(node: Node) -> Call | None:
    """The call that a term map makes, in either vocabulary."""
    if earlier := node.one("functionValue"):
        pairs = [
            (predicate, value)
            for pair in earlier.all("predicateObjectMap")
            for predicate in _constants(pair, "predicate")
            for value in _given(pair, "object")
        ]
        functions = [_constant_of(value) for name, value in pairs if local_name(name) == "executes"]
        arguments = [pair for pair in pairs if local_name(pair[0]) != "executes"]
    elif execution := node.one("functionExecution") or node.one("execution"):
        functions = _constants(execution, "function")
        arguments = [
            (parameter, value)
            for each in execution.all("input")
            for parameter in _constants(each, "parameter")
            for value in _given(each, "inputValue") + _given(each, "value")
        ]
    else:
        return None
    if len(functions) != 1:
        raise node.fault(f"a call names {len(functions)} functions, and needs exactly one.")
    return Call(functions[0], arguments)


def compared_sides(condition: Node) -> list[Node]:
    """The child's and the parent's side of a join condition, if that is a function's call."""
    if (found := read_call(condition)) is None:
        return []
    sides = sorted((each for _, each in found.arguments if isinstance(each, Node)), key=_reads_parent)
    if local_name(found.function) != "equal" or list(map(_reads_parent, sides)) != [False, True]:
        raise condition.fault(
            "a join can only test that a value of the child and one of the parent are equal."
        )
    return sides


def _reads_parent(node: Node) -> bool:
    waiting, seen = [node], set()
    while waiting:
        if (node := waiting.pop()).one("parentTermMap"):
            return True
        if node.term not in seen and (found := read_call(node)):
            waiting += (each for _, each in found.arguments if isinstance(each, Node))
        seen.add(node.term)
    return False


def _given(node: Node, name: str) -> list[Node | str]:
    """The term maps for a property, and the constants that are written with its shortcut."""
    return [*(each.term.value for each in node.all(name)), *node.all(f"{name}Map")]


def _constants(node: Node, name: str) -> list[str]:
    return list(map(_constant_of, _given(node, name)))


def _constant_of(node: Node | str) -> str:
    """Generators write some constants as templates without a reference."""
    if isinstance(node, str):
        return node
    if (found := node.one("constant") or node.one("template")) is None or "{" in found.term.value:
        raise node.fault("a function and its parameters must be named by constants.")
    return found.term.value


@contextmanager
def _faults(node: Node) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise node.fault(f"{error}.", error.hint if isinstance(error, CallError) else "") from None


class _FormulaReader:
    def __init__(self, scope: Scope) -> None:
        self._scope, self._calls = scope, 0

    def read(self, node: Node, within: tuple[Term, ...]) -> Formula:
        """`within` has the term maps whose functions this one is an argument of."""
        self._calls += 1
        if node.term in within:
            raise CallError("a function is its own argument")
        if len(within) > MAX_FUNCTION_DEPTH or self._calls > _MAX_CALLS:
            raise CallError(
                f"a term map has functions nested over {MAX_FUNCTION_DEPTH} deep or over {_MAX_CALLS:,} "
                "arguments, which are the limits"
            )
        within = (*within, node.term)
        value = self._value(node, within)
        if condition := node.one("condition"):
            arguments = [("strBoolean", self.read(condition, within)), ("str", value)]
            return replace(call(IDLAB + "trueCondition", arguments, len(within)), kind=value.kind)
        return value

    def _value(self, node: Node, within: tuple[Term, ...]) -> Formula:
        scope = self._scope
        if found := read_call(node):
            arguments = [
                (parameter, constant(each) if isinstance(each, str) else self.read(each, within))
                for parameter, each in found.arguments
            ]
            return call(found.function, arguments, len(within))
        if of_parent := node.one("parentTermMap"):
            return self.read(of_parent, within)
        if (fixed := node.one("constant")) and not isinstance(fixed.term, BlankNode):
            return constant(fixed.term.value)
        if (written := scope.written_reference(node)) is not None:
            return self._reference(scope.reference(node, written))
        if (template := node.text("template")) is not None:
            parts = scope.template(node, template)
        elif term_type(node) == "BlankNode":
            parts = scope.record(node)
        else:
            raise node.fault("a term map has no constant, reference, template or function.")
        if all(isinstance(each, str) for each in parts):
            return constant("".join(map(str, parts)))
        escape = _ESCAPES.get(term_type(node) or "", "{0}")
        whole = joined(each if isinstance(each, str) else sql(escape, Formula((each,))) for each in parts)
        return replace(whole, is_template=len(parts) > 1)

    def _reference(self, reference: Reference) -> Formula:
        if self._scope.source is None or self._scope.source.format == "csv":
            return Formula((reference,))
        together = Formula((Reference(reference.column + ALL_SUFFIX),))
        return Formula(
            (reference,), values=sql("string_split({0}, {1})", together, VALUE_SEPARATOR, is_list=True)
        )
