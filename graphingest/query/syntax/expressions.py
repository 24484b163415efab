"""Parses expressions (SPARQL 1.1, productions 110 to 128)."""

from collections.abc import Callable

from graphingest.query.syntax.tokens import NUMBERS, Cursor
from graphingest.query.syntax.tree import HIDDEN, Aggregate, Call, Exists, Expression, Group, Place, Variable

_AGGREGATES = ("COUNT", "SUM", "MIN", "MAX", "AVG", "SAMPLE", "GROUP_CONCAT")


class ExpressionParser:
    """Reads the expressions of one SELECT or group, and collects their `aggregates`."""

    def __init__(self, cursor: Cursor, group: Callable[[], Group]) -> None:
        self._cursor = cursor
        self._group = group
        self.aggregates: dict[Aggregate, Variable] = {}

    def variable(self) -> Variable:
        """A variable."""
        return Variable(self._cursor.take("variable")[1:])

    def expression(self) -> Expression:
        """A whole expression."""
        return self._all_of("||", lambda: self._all_of("&&", self._relation))

    def _all_of(self, operator: str, operand: Callable[[], Expression]) -> Expression:
        operands = [operand()]
        while self._cursor.accept(operator):
            operands.append(operand())
        return Call(operator, tuple(operands)) if len(operands) > 1 else operands[0]

    def _relation(self) -> Expression:
        start, left = self._cursor.start, self._sum()
        self._cursor.before_operator()
        if self._cursor.keyword in ("=", "!=", "<", ">", "<=", ">="):
            return self._operation(start, left, self._sum)
        is_negated = self._cursor.accept("NOT")
        if self._cursor.accept("IN"):
            test = Call("IN", (left, *self._arguments()))
            return Call("!", (test,)) if is_negated else test
        return left

    def _sum(self) -> Expression:
        return self._chain(("+", "-"), lambda: self._chain(("*", "/"), self._unary))

    def _chain(self, operators: tuple[str, ...], operand: Callable[[], Expression]) -> Expression:
        start, left = self._cursor.start, operand()
        while self._cursor.keyword in operators:
            left = self._operation(start, left, operand)
        return left

    def _operation(self, start: int, left: Expression, operand: Callable[[], Expression]) -> Call:
        cursor = self._cursor
        end, operator, second = cursor.passed, cursor.take("symbol"), cursor.start
        call = Call(operator, (left, operand()))
        cursor.places.append(Place(call, ((start, end), (second, cursor.passed))))
        return call

    def _unary(self) -> Expression:
        if not (operator := self._cursor.accept("!", "+", "-")):
            return self.primary()
        if operator != "!" and self._cursor.kind in NUMBERS:
            return self._cursor.number(operator)
        return Call({"+": "PLUS", "-": "MINUS"}.get(operator, operator), (self._unary(),))

    def primary(self) -> Expression:
        """A term, a call, or an expression in brackets."""
        cursor = self._cursor
        if cursor.accept("("):
            inner = self.expression()
            cursor.expect(")")
            return inner
        if cursor.kind == "variable":
            return self.variable()
        if cursor.accept("NOT"):
            return Call("!", (self.primary(),))
        if cursor.accept("EXISTS"):
            return Exists(self._group())
        if cursor.keyword in _AGGREGATES:
            hidden = Variable(f"{HIDDEN}#aggregate{len(self.aggregates)}")
            return self.aggregates.setdefault(self._aggregate(), hidden)
        if cursor.kind == "word" and cursor.keyword not in ("TRUE", "FALSE"):
            return Call(cursor.take("word").upper(), self._arguments())
        is_iri, constant = cursor.kind in ("iri", "name"), cursor.constant()
        return Call(constant.value, self._arguments()) if is_iri and cursor.keyword == "(" else constant

    def _arguments(self) -> tuple[Expression, ...]:
        self._cursor.expect("(")
        arguments: list[Expression] = []
        while not self._cursor.accept(")"):
            if arguments:
                self._cursor.expect(",")
            arguments.append(self.expression())
        return tuple(arguments)

    def _aggregate(self) -> Aggregate:
        cursor, separator = self._cursor, " "
        start, name = cursor.start, cursor.take("word").upper()
        cursor.expect("(")
        distinct = bool(cursor.accept("DISTINCT"))
        argument = None if cursor.accept("*") else self.expression()
        if cursor.accept(";"):
            cursor.expect("SEPARATOR")
            cursor.expect("=")
            separator = cursor.string()
        cursor.expect(")")
        aggregate = Aggregate(name, argument, distinct, separator)
        cursor.places.append(Place(aggregate, ((start, cursor.passed),)))
        return aggregate
