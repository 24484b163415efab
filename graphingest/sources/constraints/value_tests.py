"""Translates a test of one column's value to a condition that holds whenever the test does.

A condition may let more values pass than the database does, and never fewer. So that this survives NOT, each
function is told whether the test is to be `true` or false.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

import pyarrow as pa
from sqlglot import exp

from graphingest.rdf.datatypes import NUMBERS, SINGLE_PRECISION, Kind
from graphingest.rdf.lexical import canonical
from graphingest.sources.constraints import patterns
from graphingest.sources.constraints.operands import Collation, InexpressibleError, Operand
from graphingest.sources.constraints.patterns import BEYOND_ASCII, Pattern
from graphingest.sources.schema import Condition

TIMES = (Kind.DATE, Kind.DATETIME, Kind.TIME)
NAN = Condition("in", ("NaN",))
OPERATORS = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_BOUNDS = {">": "minExclusive", ">=": "minInclusive", "<": "maxExclusive", "<=": "maxInclusive"}
_TYPE = exp.DataType.Type
_TEXT_TYPES = (_TYPE.TEXT, _TYPE.VARCHAR)
_INTEGER_TYPES = (_TYPE.SMALLINT, _TYPE.INT, _TYPE.BIGINT)
_UNJUDGED = Condition("pattern", (BEYOND_ASCII, ""))


def joined(parameter: str, parts: Sequence[Condition]) -> Condition:
    """The "and" or the "or" of conditions. With no parts, the first always holds and the second never."""
    flat = [each for part in parts for each in (part.parts if part.parameter == parameter else [part])]
    if (decisive := Condition("or" if parameter == "and" else "and")) in flat:
        return decisive
    if parameter == "or" and len(lists := [each for each in flat if each.parameter == "in"]) > 1:
        values = dict.fromkeys(value for each in lists for value in each.values)
        flat = [Condition("in", tuple(values)), *(each for each in flat if each not in lists)]
    distinct = tuple(dict.fromkeys(flat))
    return distinct[0] if len(distinct) == 1 else Condition(parameter, parts=distinct)


def _negation(condition: Condition) -> Condition:
    return Condition("not", parts=(condition,))


def without_casts(node: exp.Expr, operand: Operand) -> exp.Expr:
    """An expression on a column without its parentheses, and without casts that keep each value."""
    keeping = {
        Kind.STRING: _TEXT_TYPES,
        Kind.INTEGER: (*_INTEGER_TYPES, _TYPE.DECIMAL),
        Kind.DECIMAL: (_TYPE.DECIMAL,),
        Kind.DOUBLE: (_TYPE.DOUBLE,),
        Kind.DATE: (_TYPE.DATE,),
        Kind.DATETIME: (_TYPE.TIMESTAMPTZ if operand.type.zoned else _TYPE.TIMESTAMP,),
    }.get(operand.type.kind, ())
    node = node.unnest()
    while isinstance(node, exp.Cast) and node.to.this in keeping and not node.to.expressions:
        node = node.this.unnest()
    return node


def unsupported(node: exp.Expr) -> InexpressibleError:
    """The error for an expression that is neither a column nor a constant."""
    if isinstance(node, exp.Cast):
        return InexpressibleError("it converts a value to another type")
    if isinstance(node, exp.Func) and not isinstance(node, exp.Case | exp.Connector | exp.Collate):
        return InexpressibleError("it calls a function")
    return InexpressibleError("it is no range, list, length or pattern")


class ValueTests:
    """The tests on one column, in one of sqlglot's dialects."""

    def __init__(self, operand: Operand, dialect: str) -> None:
        self._operand = operand
        self._kind = operand.type.kind
        self._dialect = dialect

    def condition(self, node: exp.Expr, true: bool) -> Condition:
        """The condition for a test that has no AND, OR or NOT. Raises InexpressibleError."""
        if self._kind is Kind.BINARY or (self._kind is Kind.STRING and not self._operand.collation):
            raise InexpressibleError("SHACL cannot compare values of its type")
        match node:
            case exp.Column() if self._kind is Kind.BOOLEAN:
                return self._listed(node, [exp.Boolean(this=true)], True)
            case exp.Is() if self._kind is Kind.BOOLEAN and isinstance(node.expression, exp.Boolean):
                return self._listed(node.this, [node.expression], true)
            case exp.In() if node.expressions:
                return self._listed(node.this, node.expressions, true)
            case exp.Between() if not node.args.get("symmetric"):
                ends = (">=", node.args["low"]), ("<=", node.args["high"])
                parts = [self._compared(node.this, sign, end, true) for sign, end in ends]
                return joined("and" if true else "or", parts)
            case exp.Like() | exp.ILike() | exp.Escape() | exp.Glob() | exp.RegexpLike() | exp.RegexpILike():
                return self._matched(node, true)
        if not (sign := OPERATORS.get(type(node))):  # type: ignore[arg-type]
            raise unsupported(node)
        left, right = node.this, node.expression
        if (items := _array_items(right, sign)) is not None:
            return self._listed(left, items, true == (sign == "="))
        if right.find(exp.Column):
            left, sign, right = right, _MIRRORED.get(sign, sign), left
        return self._compared(left, sign, right, true)

    def _require_column(self, node: exp.Expr) -> None:
        if not isinstance(node := without_casts(node, self._operand), exp.Column):
            raise unsupported(node)

    def _literal(self, node: exp.Expr) -> exp.Literal:
        """A constant, without the casts that keep it."""
        match node := node.unnest():
            case exp.Literal():
                return node
            case exp.Boolean():
                return exp.Literal(this=str(int(node.this)), is_string=False)
            case exp.Introducer():
                return self._literal(node.expression)
            case exp.Neg() if (inner := self._literal(node.this)).is_number:
                return exp.Literal(this=f"-{inner.name}".removeprefix("--"), is_string=False)
            case exp.Cast() if self._dialect == "postgres" or node.to.is_type(_TYPE.DATE):
                inner = self._literal(node.this)
                rounds = (
                    (node.to.this in _INTEGER_TYPES and not canonical(inner.name, Kind.INTEGER))
                    or (node.to.this is _TYPE.FLOAT and self._operand.type.precision != SINGLE_PRECISION)
                    or (node.to.this is _TYPE.DATE and not canonical(inner.name, Kind.DATE))
                )
                if not rounds and not node.to.expressions:
                    return inner
            case exp.Null() | exp.Column():
                raise InexpressibleError("it compares with something other than a value")
        raise unsupported(node)

    def _value(self, node: exp.Expr) -> str:
        """A constant, spelt as the column's values are."""
        literal, kind = self._literal(node), self._kind
        # PostgreSQL writes even some numbers as texts. The others convert by rules of their own.
        fits = self._dialect == "postgres" or literal.is_string == (kind is Kind.STRING or kind in TIMES)
        text = literal.name
        value = text if kind is Kind.STRING else canonical(text, Kind.DECIMAL if kind in NUMBERS else kind)
        if value is None or not fits:
            raise InexpressibleError("it compares with a value of another type")
        if kind in TIMES and bool(re.search("Z|[+-]..:..$", value)) != self._operand.type.zoned:
            raise InexpressibleError("its meaning depends on a time zone")
        return value

    def _compared(self, subject: exp.Expr, sign: str, constant: exp.Expr, true: bool) -> Condition:
        sign, subject = sign if true else OPPOSITES[sign], without_casts(subject, self._operand)
        if self._kind is Kind.STRING and (
            isinstance(subject, exp.Length) or _is_call(subject, "octet_length")
        ):
            return self._length(subject, sign, constant)
        if sign in ("=", "<>"):
            return self._listed(subject, [constant], sign == "=")
        self._require_column(subject)
        if self._kind is Kind.STRING and sign == ">" and not self._value(constant):
            return Condition("minLength", ("1",))
        if self._kind not in (*NUMBERS, *TIMES):
            raise InexpressibleError("SHACL orders such values in another way than the database")
        return self._bound(sign, self._value(constant))

    def _bound(self, sign: str, value: str) -> Condition:
        if self._kind is Kind.DOUBLE and self._operand.type.precision == SINGLE_PRECISION:
            # The float nearest to 0.1 is above it, and is published as 0.1.
            nearest = pa.scalar(float(value), pa.float32())
            sign = sign if Decimal(nearest.as_py()) == Decimal(value) else sign[0] + "="
            value = canonical(nearest.cast(pa.string()).as_py(), Kind.DECIMAL) or value
        bound = Condition(_BOUNDS[sign], (value,))
        # In PostgreSQL, NaN is greater than all numbers.
        has_nan = self._kind is Kind.DOUBLE and self._dialect == "postgres" and sign[0] == ">"
        return joined("or", [bound, NAN]) if has_nan else bound

    def _listed(self, subject: exp.Expr, constants: Sequence[exp.Expr], true: bool) -> Condition:
        subject = without_casts(subject, self._operand)
        if self._kind is Kind.STRING and not isinstance(subject, exp.Length):
            return self._listed_text(subject, constants, true)
        if self._kind not in (Kind.STRING, Kind.DOUBLE):
            self._require_column(subject)
            listed = Condition("in", tuple(dict.fromkeys(map(self._value, constants))))
            return listed if true else _negation(listed)
        # One double has many spellings, so it is given as a range.
        signs, inner, outer = ((">=", "<="), "and", "or") if true else (("<", ">"), "or", "and")
        ranges = ([self._compared(subject, sign, each, True) for sign in signs] for each in constants)
        return joined(outer, [joined(inner, each) for each in ranges])

    def _listed_text(self, subject: exp.Expr, constants: Sequence[exp.Expr], true: bool) -> Condition:
        operand, texts = self._operand, list(dict.fromkeys(map(self._value, constants)))
        if self._is_trimmed_column(subject) and texts == [""] and not true:
            return Condition("pattern", ("[^ ]", ""))
        if isinstance(subject, exp.Upper | exp.Lower) and true:
            subject, operand = subject.this, _caseless(operand)
        self._require_column(subject)
        self._require_spelt(texts)
        if not true:  # What differs under any collation is also spelt differently.
            return Condition("minLength", ("1",)) if texts == [""] else _negation(Condition("in", (*texts,)))
        if operand.width or operand.ignores_trailing_spaces:
            texts = list(dict.fromkeys(each.rstrip(" ") for each in texts))
        if operand.collation is Collation.EXACT and not (
            operand.ignores_case or operand.ignores_trailing_spaces
        ):
            return Condition("in", tuple(texts))
        spaces = " *" * operand.ignores_trailing_spaces
        pattern = f"^({'|'.join(map(patterns.escaped, texts))}){spaces}$"
        return _pattern(pattern, operand.ignores_case, _is_ascii_only(operand, texts))

    def _require_spelt(self, texts: Sequence[str]) -> None:
        if self._dialect == "mysql" and any("?" in each for each in texts):
            raise InexpressibleError("the catalog shows ? in place of characters that it cannot spell")

    def _is_trimmed_column(self, node: exp.Expr) -> bool:
        is_trim = isinstance(node, exp.Trim) and not node.expression
        return is_trim and isinstance(without_casts(node.this, self._operand), exp.Column)

    def _length(self, call: exp.Expr, sign: str, constant: exp.Expr) -> Condition:
        if (number := canonical(self._literal(constant).name, Kind.INTEGER)) is None or len(number) > 9:
            raise InexpressibleError("it compares with a value of another type")
        if sign in ("=", "<>"):
            signs, parameter = ((">=", "<="), "and") if sign == "=" else (("<", ">"), "or")
            return joined(parameter, [self._length(call, each, constant) for each in signs])
        limit, is_least = int(number) + {">": 1, "<": -1}.get(sign, 0), sign[0] == ">"
        subject = without_casts(
            call.this if isinstance(call, exp.Length) else call.expressions[0], self._operand
        )
        if limit < is_least:
            return Condition("and" if is_least else "or")
        counts_characters = isinstance(call, exp.Length) and not call.args.get("binary")
        if self._is_trimmed_column(subject) and is_least:
            is_exact = counts_characters and subject.text("position").upper() in ("", "BOTH")
            rest = rf"[\s\S]{{{limit - 2},}}[^ ]" if is_exact and limit > 1 else ""
            return _pattern(f"[^ ]{rest}", False)
        self._require_column(subject)
        length = Condition("minLength" if is_least else "maxLength", (str(limit),))
        if not is_least or counts_characters:
            return length
        if self._operand.width or self._operand.collation is Collation.UNKNOWN:
            raise InexpressibleError("it counts bytes")
        return length if limit == 1 else joined("or", [length, _UNJUDGED])

    def _matched(self, node: exp.Expr, true: bool) -> Condition:
        operand, escape = self._operand, "" if self._dialect == "sqlite" else "\\"
        if self._kind is not Kind.STRING:
            raise InexpressibleError("it matches a pattern with the database's own spelling of a value")
        if isinstance(node, exp.Escape):
            node, escape = node.this, self._value(node.expression)
            true ^= bool(node.args.get("negate"))
        subject, given = without_casts(node.this, operand), node.expression.unnest()
        if isinstance(subject, exp.Upper | exp.Lower) and isinstance(node, exp.Like) and true:
            subject, operand = subject.this, _caseless(operand)
        self._require_column(subject)
        if _is_call(given, "like_escape"):
            given, escape = given.expressions[0], self._value(given.expressions[1])
        if isinstance(node, exp.Glob):
            pattern, ignores_case = patterns.from_glob(self._value(given)), False
        elif isinstance(node, exp.Like | exp.ILike):
            pattern, ignores_case = self._like(node, self._value(given), escape, operand, true)
        else:
            pattern, ignores_case = self._regex(node, given)
        if true:
            condition = _pattern(str(pattern), ignores_case, pattern.ascii_only)
        else:
            choices = [_negation(_pattern(str(pattern), ignores_case))]
            if pattern.ascii_only or r"\d" in pattern.pieces:
                choices.append(_UNJUDGED)
            elif (
                "$" in pattern.pieces
            ):  # Validators in Python and Java also find it before a last line break.
                choices.append(_pattern(r"\n$", False))
            condition = joined("or", choices)
        if operand.width and (pattern.takes_spaces if true else "$" in pattern.pieces):
            return joined("or", [condition, Condition("maxLength", (str(operand.width - 1),))])
        return condition

    def _like(
        self, node: exp.Expr, text: str, escape: str, operand: Operand, true: bool
    ) -> tuple[Pattern, bool]:
        """The pattern, and whether it ignores case."""
        self._require_spelt([text])
        pattern = patterns.from_like(text, escape)
        if not true:  # What does not match under any collation does not match exactly either.
            return pattern, False
        if self._dialect == "sqlite":  # Its LIKE goes by no collation.
            return pattern, True
        operand = _caseless(operand) if isinstance(node, exp.ILike) else operand
        return replace(pattern, ascii_only=_is_ascii_only(operand, [text])), operand.ignores_case

    def _regex(self, node: exp.Expr, given: exp.Expr) -> tuple[Pattern, bool]:
        if self._dialect == "sqlite" or node.args.get("flag"):
            raise InexpressibleError("it calls a function")
        if _is_call(given, "similar_to_escape") and len(given.expressions) == 1:
            pattern = patterns.from_similar(self._value(given.expressions[0]))
        else:
            pattern = patterns.from_regex(self._value(given))
        is_cast = isinstance(node.this.unnest(), exp.Cast)  # As text, a citext minds its case.
        ignores_case = isinstance(node, exp.RegexpILike) or (self._operand.ignores_case and not is_cast)
        # In MySQL, $ and the dot also treat line breaks in a way of their own.
        ascii_only = pattern.ascii_only or ignores_case or self._dialect == "mysql"
        return replace(pattern, ascii_only=ascii_only), ignores_case


def _caseless(operand: Operand) -> Operand:
    """The column after UPPER or LOWER, which turn a few other letters into those of ASCII."""
    collation = Collation.EXACT_IN_ASCII if operand.collation is Collation.EXACT else operand.collation
    return replace(operand, collation=collation, ignores_case=True)


def _is_ascii_only(operand: Operand, constants: Sequence[str]) -> bool:
    """Whether values beyond ASCII may equal these constants. Raises if others may too."""
    if operand.collation is Collation.EXACT:
        return False
    if operand.collation is Collation.UNKNOWN or re.search(BEYOND_ASCII, "".join(constants)):
        raise InexpressibleError("SHACL cannot tell which texts its collation takes for equal")
    return True


def _pattern(text: str, ignores_case: bool, ascii_only: bool = False) -> Condition:
    return Condition("pattern", (text + f"|{BEYOND_ASCII}" * ascii_only, "i" * ignores_case))


def _is_call(node: exp.Expr, name: str) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() == name


def _array_items(node: exp.Expr, sign: str) -> list[exp.Expr] | None:
    """The list in `= ANY (ARRAY[…])` or `<> ALL (ARRAY[…])`, as PostgreSQL writes IN and NOT IN."""
    if sign == "=" and isinstance(node, exp.Any):
        array = node.this.unnest()
    elif sign == "<>" and (isinstance(node, exp.All) or _is_call(node, "all")):
        array = (node.this if isinstance(node, exp.All) else node.expressions[0]).unnest()
    else:
        return None
    while isinstance(array, exp.Cast) and not array.to.find(exp.DataTypeParam):
        array = array.this.unnest()
    if isinstance(array, exp.Literal) and re.fullmatch(r"\{[\w.,+-]+\}", array.name):
        items = array.name[1:-1].split(",")
        return [exp.Null() if each == "NULL" else exp.Literal.string(each) for each in items]
    return array.expressions if isinstance(array, exp.Array) and array.expressions else None
