"""Divides a CHECK constraint into parts that must each hold, and translates those that SHACL can state."""

import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from graphingest.rdf.datatypes import Kind
from graphingest.sources.constraints.operands import InexpressibleError, Operand
from graphingest.sources.constraints.value_tests import (
    NAN,
    OPERATORS,
    OPPOSITES,
    TIMES,
    ValueTests,
    joined,
    without_casts,
)
from graphingest.sources.schema import Condition, Constraint

REQUIRED = Condition("minCount", ("1",))
_PAIRS = {"<": "lessThan", "<=": "lessThanOrEquals", "<>": "disjoint"}
_INCLUSIVE = {"lessThan": "lessThanOrEquals", "minExclusive": "minInclusive", "maxExclusive": "maxInclusive"}
_NOT_A_PAIR = "it does more than compare two columns"
# An expression, and whether it is to be true or false.
_Test = tuple[exp.Expr, bool]

logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def translate_check(sql: str, operands: Mapping[str, Operand], dialect: str) -> list[Constraint]:
    """The constraints in a CHECK's expression. `operands` go by the names that it has for them."""
    try:
        return _Check(operands, dialect).constraints(parse_one(sql, dialect=dialect))
    except (SqlglotError, RecursionError):
        named = (each.name for name, each in operands.items() if _may_name(sql, name))
        return [Constraint(tuple(named), sql=sql, reason="its SQL is not understood")]


def _may_name(sql: str, name: str) -> bool:
    return all(part in sql.casefold() for part in re.findall(r"\w+", name.casefold()))


def _opened(node: exp.Expr, true: bool) -> tuple[str, list[_Test]]:
    """Whether all parts of a test must hold ("and") or one ("or"), and the parts. A plain test has ""."""
    while isinstance(node := node.unnest(), exp.Not):
        node, true = node.this, not true
    if isinstance(node, exp.And | exp.Or):
        return "and" if isinstance(node, exp.And) == true else "or", [(each, true) for each in node.flatten()]
    return "", [(node, true != bool(node.args.get("negate")))]


def _conjuncts(node: exp.Expr, true: bool) -> Iterator[_Test]:
    connective, parts = _opened(node, true)
    if connective == "and":
        yield from (each for part in parts for each in _conjuncts(*part))
    else:
        yield node.unnest(), true


def _is_null_test(node: exp.Expr) -> bool:
    if not (isinstance(node, exp.Is) and isinstance(node.expression, exp.Null)):
        return False
    return isinstance(node.this.unnest(), exp.Column)


class _Check:
    """A row passes unless the expression is false, so NULL passes all tests but IS."""

    def __init__(self, operands: Mapping[str, Operand], dialect: str) -> None:
        self._fold = str if dialect == "postgres" else str.casefold
        self._operands = {self._fold(name): each for name, each in operands.items()}
        self._dialect = dialect

    def constraints(self, tree: exp.Expr) -> list[Constraint]:
        if self._dialect == "sqlite":
            tree = tree.transform(self._with_quoted_texts)
        return _without_needless_nan([each for test in _conjuncts(tree, True) for each in self._part(*test)])

    def _with_quoted_texts(self, node: exp.Expr) -> exp.Expr:
        """SQLite takes a name in double quotes for a text if no column has it."""
        is_quoted = isinstance(node, exp.Column) and node.this.args.get("quoted")
        return exp.Literal.string(node.name) if is_quoted and not self._operand(node) else node

    def _operand(self, column: exp.Expr) -> Operand | None:
        return self._operands.get(self._fold(column.name))

    def _named(self, node: exp.Expr) -> list[Operand]:
        columns = node.find_all(exp.Column, bfs=False)
        return list(dict.fromkeys(filter(None, map(self._operand, columns))))

    def _part(self, node: exp.Expr, true: bool) -> list[Constraint]:
        operands = self._named(node)
        try:
            if not operands or not all(map(self._operand, node.find_all(exp.Column))):
                raise InexpressibleError("it tests something other than columns")
            found = self._of_one(node, true, *operands) if len(operands) == 1 else self._of_two(node, true)
        except InexpressibleError as error:
            sql = (node if true else exp.not_(node)).sql(self._dialect, comments=False)
            return [Constraint(tuple(each.name for each in operands), sql=sql, reason=str(error))]
        if any(each.is_doubtful for each in operands):
            return [each for constraint in found for each in _doubted(constraint, operands)]
        return found

    def _of_one(self, node: exp.Expr, true: bool, operand: Operand) -> list[Constraint]:
        whole = self._condition(node, true, ValueTests(operand, self._dialect))
        conditions = list(whole.parts) if whole.parameter == "and" else [whole]
        conditions += [REQUIRED] * self._can_fail(node, true, [operand])
        return [Constraint((operand.name,), each) for each in conditions]

    def _condition(self, node: exp.Expr, true: bool, tests: ValueTests) -> Condition:
        """What the test asks of a value that is not NULL."""
        connective, parts = _opened(node, true)
        if connective:
            return joined(connective, [self._condition(*each, tests) for each in parts])
        node, true = parts[0]
        return Condition("or" if true else "and") if _is_null_test(node) else tests.condition(node, true)

    def _can_fail(self, node: exp.Expr, true: bool, nulls: Collection[Operand]) -> bool:
        """Whether the test can refuse a row in which just these of its columns are NULL."""
        connective, parts = _opened(node, true)
        if connective:
            return (any if connective == "and" else all)(self._can_fail(*each, nulls) for each in parts)
        node, true = parts[0]
        has_null = any(each in nulls for each in self._named(node))
        if _is_null_test(node):
            return has_null != true
        return not has_null or (isinstance(node, exp.Is) and true)

    def _comparisons(self, node: exp.Expr, true: bool) -> list[list[_Test]]:
        """The alternatives for a row without NULLs, each as the tests that must all hold."""
        connective, parts = _opened(node, true)
        if not connective:
            return ([] if parts[0][1] else [[]]) if _is_null_test(parts[0][0]) else [parts]
        found = [self._comparisons(*each) for each in parts]
        if connective == "or":
            return [each for alternatives in found for each in alternatives]
        if any(len(each) > 1 for each in found):
            raise InexpressibleError(_NOT_A_PAIR)
        return [[test for each in found for test in each[0]]] if all(found) else []

    def _of_two(self, node: exp.Expr, true: bool) -> list[Constraint]:
        operands, alternatives = self._named(node), self._comparisons(node, true)
        if len(operands) != 2 or [len(each) for each in alternatives] != [1]:
            raise InexpressibleError(_NOT_A_PAIR)
        if any(self._can_fail(node, true, nulls) for nulls in (operands[:1], operands[1:], operands)):
            raise InexpressibleError(_NOT_A_PAIR)
        ((node, true),) = alternatives[0]
        sign, pair = OPERATORS.get(type(node)), self._named(node)  # type: ignore[arg-type]
        if not sign or len(pair) != 2:
            raise InexpressibleError(_NOT_A_PAIR)
        sides = map(without_casts, (node.this, node.expression), pair)
        if not all(isinstance(each, exp.Column) for each in sides):
            raise InexpressibleError(_NOT_A_PAIR)
        return self._pair(sign if true else OPPOSITES[sign], *pair)

    def _pair(self, sign: str, left: Operand, right: Operand) -> list[Constraint]:
        if sign[0] == ">":
            return self._pair(sign.replace(">", "<"), right, left)
        if sign == "=":  # sh:equals would refuse a row in which just one is NULL.
            return [*self._pair("<=", left, right), *self._pair("<=", right, left)]
        types, kind = (left.type, right.type), left.type.kind
        are_exact = all(each.kind in (Kind.INTEGER, Kind.DECIMAL) for each in types)
        if not are_exact and types[0] != types[1]:
            raise InexpressibleError("it compares values of different types")
        if kind is Kind.STRING and not (left.collation and right.collation):
            raise InexpressibleError("SHACL cannot compare values of its type")
        if sign != "<>" and not are_exact and kind not in (Kind.DOUBLE, *TIMES):
            raise InexpressibleError("SHACL orders such values in another way than the database")
        # PostgreSQL lets a NaN pass as the greatest number, and SHACL has no way to.
        is_certain = not (kind is Kind.DOUBLE and self._dialect == "postgres" and sign != "<>")
        return [Constraint((left.name, right.name), Condition(_PAIRS[sign]), is_certain=is_certain)]


def _doubted(constraint: Constraint, operands: Sequence[Operand]) -> list[Constraint]:
    """SQLite compares dates as texts. Those sort by their days, but a day has several spellings."""
    condition = constraint.condition
    assert condition
    are_days = all(each.type.kind is Kind.DATE for each in operands)
    if condition == REQUIRED or (are_days and condition.parameter in ("in", *_INCLUSIVE.values())):
        return [constraint]
    doubted = replace(constraint, is_certain=False)
    if are_days and (inclusive := _INCLUSIVE.get(condition.parameter)):
        return [replace(constraint, condition=replace(condition, parameter=inclusive)), doubted]
    return [doubted]


def _without_needless_nan(constraints: Sequence[Constraint]) -> list[Constraint]:
    """A lower bound need not let NaN pass if an upper one refuses it."""
    bounded = {
        each.columns
        for each in constraints
        if each.condition and each.condition.parameter in ("maxInclusive", "maxExclusive")
    }
    return [
        replace(each, condition=joined("or", [part for part in each.condition.parts if part != NAN]))
        if each.columns in bounded and each.condition and each.condition.parameter == "or"
        else each
        for each in constraints
    ]
