"""MySQL's SQL as DuckDB's. SQLGlot translates it, apart from what would then have another meaning."""

import re

from sqlglot import ErrorLevel, exp
from sqlglot.dialects.mysql import MySQL
from sqlglot.errors import SqlglotError
from sqlglot.parsers.mysql import MySQLParser

from graphingest.errors import QueryError
from graphingest.web.mysql import functions

_Type = exp.DataType.Type
_TEXTS = (_Type.CHAR, _Type.NCHAR, _Type.VARCHAR, _Type.TEXT, _Type.CHARACTER_SET)
_WHOLE_DAYS = ("DAY", "WEEK", "MONTH", "QUARTER", "YEAR")
_BITWISE = exp.BitwiseAnd | exp.BitwiseOr | exp.BitwiseXor | exp.BitwiseNot
_SHIFTS = exp.BitwiseLeftShift | exp.BitwiseRightShift
_COMPARISONS = exp.EQ | exp.NEQ | exp.NullSafeEQ | exp.LT | exp.LTE | exp.GT | exp.GTE | exp.In | exp.Between
_FRACTION = re.compile(r"[-+]?\d*\.0*[1-9]\d*")
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d?-\d\d?[ T]\d")


class PortDialect(MySQL):
    """Reads MySQL's SQL without rewriting the calls that `functions` translates."""

    class Parser(MySQLParser):
        """A function that it does not know keeps its name and its arguments."""

        FUNCTIONS = {k: v for k, v in MySQLParser.FUNCTIONS.items() if k not in functions.NAMES}  # noqa: RUF012


def translated(around: str, part: exp.Expr) -> str:
    """DuckDB's SQL for a part, in the place of the last `{}` of the SQL around it.

    Call this in a query's process: nested functions can make the text grow exponentially.
    """
    try:
        for select in [*part.find_all(exp.Select)]:
            _roll_up(select)
        for node in reversed([*part.walk()]):  # Children come first.
            if (changed := _operation(node) or _call(node)) is not None:
                node.replace(exp.Var(this=f"({changed})"))
        before, _, after = around.rpartition("{}")
        return before + _sql(part) + after
    except SqlglotError as error:
        raise QueryError(f"The query cannot be translated from MySQL's dialect: {error}.") from None


def _sql(node: exp.Expr) -> str:
    return node.sql("duckdb", identify=True, comments=False, unsupported_level=ErrorLevel.RAISE)


def _operand(node: exp.Expr) -> str:
    return f"({_sql(node)})"


def _roll_up(select: exp.Select) -> None:
    """WITH ROLLUP puts each total after its rows, and gives no total of no rows."""
    group = select.args.get("group")
    if not group or not any(not each.expressions for each in group.args.get("rollup") or ()):
        return
    outputs = {str(n): each.unalias() for n, each in enumerate(select.expressions, 1)}
    aliases = {each.alias.lower(): each.this for each in select.expressions if isinstance(each, exp.Alias)}

    def meant(key: exp.Expr) -> exp.Expr:
        if isinstance(key, exp.Column) and not key.table:
            named: exp.Expr = aliases.get(key.name.lower(), key)
            # In `IFNULL(city, 'all') AS city ... GROUP BY city`, the key is the column.
            return key if key in named.find_all(exp.Column) else named
        return outputs.get(key.name, key) if key.is_int else key

    keys = [*map(meant, group.expressions)]
    select.set("group", exp.Group(rollup=[exp.Rollup(expressions=[each.copy() for each in keys])]))
    select.having("COUNT(*) > 0", copy=False)
    if not select.args.get("order") and not select.args.get("distinct"):
        for key in keys:
            value = exp.Anonymous(this="row", expressions=[key.copy()])  # A bare name could be an output's.
            has_value = exp.paren(key).is_(exp.null()).not_()
            select.order_by(exp.Grouping(expressions=[key.copy()]), has_value, value, copy=False)


def _operation(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Like) and not isinstance(node.parent, exp.Escape):
        is_plain = node.expression.is_string and "\\" not in node.expression.name
        return None if is_plain else f"{_sql(node)} ESCAPE '\\'"
    if isinstance(node, exp.Cast):
        return _cast(_operand(node.this), node.to)
    if _is_mixed_in(node):
        return f"{_sql(node)}::VARCHAR"
    if isinstance(node, exp.IntDiv):
        left, right = _operand(node.this), f"nullif({_sql(node.expression)}, 0)"
        return f"(({left} - {left} % {right}) // {right})::BIGINT"
    if isinstance(node, exp.DateAdd | exp.DateSub | exp.TimestampAdd) and "_" not in node.text("unit"):
        interval = exp.Interval(this=node.expression, unit=node.unit)
        return _moved(node.this, "-" if isinstance(node, exp.DateSub) else "+", interval)
    if isinstance(node, exp.Add | exp.Sub):
        sign, left_side, right_side = "+" if isinstance(node, exp.Add) else "-", node.this, node.expression
        if isinstance(right_side, exp.Interval):
            return _moved(left_side, sign, right_side)
        if isinstance(left_side, exp.Interval):
            return _moved(right_side, sign, left_side) if sign == "+" else None
        # Only a number can have a sign. MySQL would take a date for the number 20210103.
        return f"+{_operand(left_side)} {sign} +{_operand(right_side)}"
    if isinstance(node, _BITWISE | _SHIFTS):
        for each in [*node.iter_expressions()]:
            each.replace(exp.Var(this=f"({_operand(each)}::UBIGINT)"))
    if isinstance(node, exp.Trim) and node.expression:
        return _trimmed(node)
    if isinstance(node, exp.JSONType):
        raise QueryError("The function JSON_TYPE is not available.")
    return _compared(node) if isinstance(node, _COMPARISONS) else None


def _cast(value: str, to: exp.DataType) -> str | None:
    sizes = [int(each.name) for each in to.expressions if each.name.isdecimal()]
    if to.this in _TEXTS:
        text = functions.TEXT.format(value)
        return f"left({text}, {sizes[0]})" if sizes else text
    if to.this == _Type.DECIMAL and not sizes:
        return f"{value}::DECIMAL(10, 0)"
    if to.this in (_Type.BIGINT, _Type.UBIGINT, _Type.INT):  # A number is rounded, but a text is cut.
        whole, cut = _sql(exp.DataType(this=to.this)), f"split_part({value}::VARCHAR, '.', 1)"
        rounded = f"round({value}::DOUBLE)::{whole}"  # A quotient is a double, but is rounded as a decimal.
        choices = f"WHEN 'VARCHAR' THEN {cut}::{whole} WHEN 'DOUBLE' THEN {rounded}"
        return f"CASE typeof({value}) {choices} ELSE {value}::{whole} END"
    if to.this in (_Type.DATETIME, _Type.TIME):  # Further digits of a second are cut, as in MariaDB.
        step = f"to_microseconds({10 ** (6 - min(sizes[0], 6) if sizes else 6)})"
        if to.this == _Type.DATETIME:
            return f"time_bucket({step}, {value}::TIMESTAMP)"
        return f"time_bucket({step}, DATE '2000-01-03' + {functions.call('TIME', [value])})::TIME"
    return None


def _moved(time: exp.Expr, sign: str, interval: exp.Interval) -> str:
    """A date stays a date if whole days are added."""
    start, amount, unit = _operand(time), interval.this, interval.text("unit").upper()
    if time.is_string:
        start += "::DATE" if len(time.name) <= len("2021-01-03") else "::TIMESTAMP"
    if unit in (*_WHOLE_DAYS, "HOUR", "MINUTE"):  # The amount is rounded.
        moved = f"{start} {sign} INTERVAL ({_operand(amount)}::BIGINT) {unit}"
        return f"cast_to_type({moved}, {start})" if unit in _WHOLE_DAYS else moved
    return f"{start} {sign} {_sql(interval)}"


def _trimmed(node: exp.Trim) -> str | None:
    """MySQL removes a whole text, where DuckDB would remove any of its characters."""
    if not node.expression.is_string:
        raise QueryError("TRIM needs the text to remove as a constant.")
    repeated = f"(?:{re.escape(node.expression.name)})+"
    ends = {"LEADING": f"^{repeated}", "TRAILING": f"{repeated}$"}
    pattern = ends.get(node.text("position").upper(), "|".join(ends.values()))
    return f"regexp_replace({_sql(node.this)}, {_sql(exp.Literal.string(pattern))}, '', 'g')"


def _compared(node: exp.Expr) -> str | None:
    """DuckDB would round '1.6' or '2021-01-03 10:00' to the type of what it is compared with."""
    texts = [each.name for each in node.iter_expressions() if each.is_string]
    has_time = any(map(_DATE_AND_TIME.match, texts))
    if not has_time and not any(map(_FRACTION.fullmatch, texts)):
        return None
    other = node.expression if node.this.is_string and isinstance(node, exp.Binary) else node.this
    value, as_written = _operand(other), _sql(node)
    other.replace(exp.Var(this=f"{value}::{'TIMESTAMP' if has_time else 'DOUBLE'}"))
    is_narrower = f"typeof({value}) = 'DATE'" if has_time else f"typeof({value}) <> 'VARCHAR'"
    return f"if({is_narrower}, {_sql(node)}, {as_written})"


def _is_mixed_in(node: exp.Expr) -> bool:
    """Whether a text such as '1.6' would be rounded to the type of the other choices."""
    is_choice = isinstance(node.parent, exp.Coalesce | exp.If | exp.Case | exp.Greatest | exp.Least)
    return is_choice and node.is_string and bool(_FRACTION.fullmatch(node.name))


def _call(node: exp.Expr) -> str | None:
    name, arguments = _name_and_arguments(node)
    if name in ("WEEK", "YEARWEEK") and len(arguments) == 2:
        if (mode := arguments.pop().name) not in ("0", "3"):
            raise QueryError(f"{name} is available in the modes 0 and 3.")
        name = name if mode == "0" else f"ISO_{name}"
    if name in ("ADDDATE", "SUBDATE") and len(arguments) == 2:
        time, by = arguments
        interval = by if isinstance(by, exp.Interval) else exp.Interval(this=by, unit=exp.var("DAY"))
        return _moved(time, "+" if name == "ADDDATE" else "-", interval)
    if name in ("DATE_FORMAT", "FROM_UNIXTIME") and len(arguments) == 2:
        if not arguments[1].is_string:
            raise QueryError(f"{name} needs its format as a constant.")
        value = _operand(arguments[0])
        moment = value if name == "DATE_FORMAT" else f"({functions.call(name, [value])})"
        return functions.formatted(moment, arguments[1].name)
    return functions.call(name, [*map(_operand, arguments)]) if name in functions.NAMES else None


def _name_and_arguments(node: exp.Expr) -> tuple[str, list[exp.Expr]]:
    if isinstance(node, exp.Anonymous):
        name = node.name.upper()
        return "SUBSTRING" if name == "MID" else name, [*node.expressions]
    if isinstance(node, exp.Extract) and node.name.upper() in ("WEEK", "YEAR_MONTH", "MICROSECOND"):
        return node.name.upper(), [node.expression]
    if isinstance(node, exp.Substring):
        return "SUBSTRING", [node.args[each] for each in ("this", "start", "length") if node.args.get(each)]
    return "", []
