"""MySQL's SQL as DuckDB's. SQLGlot translates it, apart from functions that it would lose or get wrong."""

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from graphingest.errors import QueryError

_SUNDAY = "date_trunc('week', ({0})::DATE + 1)::DATE - 1"
# By name and number of arguments. Weeks begin on Sunday, unless the mode is 3.
_FUNCTIONS = {
    ("WEEK", 1): "strftime(({0})::DATE, '%U')::INTEGER",
    ("WEEKDAY", 1): "(isodow(({0})::DATE) - 1)",
    ("YEARWEEK", 1): f"strftime({_SUNDAY}, '%Y%U')::INTEGER",
    ("ISO_WEEK", 1): "week(({0})::DATE)",
    ("ISO_YEARWEEK", 1): "yearweek(({0})::DATE)",
    ("ADDDATE", 2): "(({0}) + {1})",
    ("SUBDATE", 2): "(({0}) - {1})",
    ("MAKEDATE", 2): "(make_date({0}, 1, 1) + ({1})::INTEGER - 1)",
    ("UNIX_TIMESTAMP", 0): "floor(epoch(now()))::BIGINT",
    ("UNIX_TIMESTAMP", 1): "epoch(({0})::TIMESTAMP)",
    ("TIME", 1): "({0})::VARCHAR::TIME",
    ("LENGTH", 1): "if(typeof({0}) = 'BLOB', octet_length(TRY_CAST({0} AS BLOB)), strlen(({0})::VARCHAR))",
    ("SUBSTRING_INDEX", 3): "array_to_string(if({2} < 0, string_split({0}, {1})[{2}:], "
    "string_split({0}, {1})[:{2}]), {1})",
}


def translated(around: str, part: exp.Expr) -> str:
    """DuckDB's SQL for a part, in the place of the last `{}` of the SQL around it.

    Call this in a query's process: nested functions can make the text grow exponentially.
    """
    try:
        for node in reversed([*part.walk()]):  # Children come first.
            if (changed := _changed(node)) is not None:
                node.replace(exp.Var(this=changed))
        before, _, after = around.rpartition("{}")
        return before + _sql(part) + after
    except SqlglotError as error:
        raise QueryError(f"The query cannot be translated from MySQL's dialect: {error}.") from None


def _sql(node: exp.Expr) -> str:
    return node.sql("duckdb", identify=True, comments=False, unsupported_level=ErrorLevel.RAISE)


def _changed(node: exp.Expr) -> str | None:
    if isinstance(node, exp.Like) and not isinstance(node.parent, exp.Escape):
        is_plain = node.expression.is_string and "\\" not in node.expression.name
        return None if is_plain else f"({_sql(node)} ESCAPE '\\')"
    if isinstance(node, exp.Cast) and node.to.this == exp.DataType.Type.CHARACTER_SET:
        return f"({_sql(node.this)})::VARCHAR"
    if isinstance(node, exp.Literal) and node.name == "0000-01-01" and node.find_ancestor(exp.DateDiff):
        return "'0000-01-02'"  # TO_DAYS counts from there, and MySQL's year 0 has no leap day.
    name, arguments = _call(node)
    if name in ("WEEK", "YEARWEEK") and len(arguments) == 2:
        if (mode := arguments.pop().name) not in ("0", "3"):
            raise QueryError(f"{name} is available in the modes 0 and 3.")
        name = name if mode == "0" else f"ISO_{name}"
    if name in ("ADDDATE", "SUBDATE") and arguments and not isinstance(arguments[-1], exp.Interval):
        arguments[-1] = exp.Var(this=f"to_days(({_sql(arguments[-1])})::INTEGER)")
    template = _FUNCTIONS.get((name, len(arguments)))
    return template and template.format(*map(_sql, arguments))


def _call(node: exp.Expr) -> tuple[str, list[exp.Expr]]:
    if isinstance(node, exp.Anonymous):
        return node.name.upper(), [*node.expressions]
    if isinstance(node, exp.Extract) and node.name.upper() == "WEEK":
        return "WEEK", [node.expression]
    if isinstance(node, exp.Week | exp.Time | exp.SubstringIndex) or (
        isinstance(node, exp.Length) and node.args.get("binary")
    ):
        return node.sql_name(), [*node.iter_expressions()]
    return "", []
