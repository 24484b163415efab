"""MySQL's functions that SQLGlot would lose or get wrong, in DuckDB's SQL.

Where a result depends on a type, `typeof` chooses, and every branch must be valid for every type.
"""

import re
from collections.abc import Callable

from sqlglot import exp

from graphingest.errors import QueryError

# MySQL writes a boolean as 1 or 0, a whole double without ".0", and a time without its zone.
TEXT = (
    "regexp_replace(translate({0}::VARCHAR, if(typeof({0}) = 'BOOLEAN', 'tfrueals', ''), '10'), "
    "CASE typeof({0}) WHEN 'DOUBLE' THEN '[.]0$' WHEN 'FLOAT' THEN '[.]0$' "
    "WHEN 'TIMESTAMP WITH TIME ZONE' THEN '[+]00$' ELSE '^' END, '')"
)
_SUNDAY = "date_trunc('week', {0}::DATE + 1)::DATE - 1"
_TIME = "regexp_replace({0}::VARCHAR, '^[0-9]+-[0-9]+-[0-9]+$', '00:00:00')::TIME"
_BYTES = f"if(typeof({{0}}) = 'BLOB', TRY_CAST({{0}} AS BLOB), encode({TEXT}))"
_POSITIVE = "if({0} > 0, {0}, NULL)"
_SUBSTRING = "if({1} = 0 OR {1} < -length({0}), left({0}, 0), substring({0}, {1}))"
# By name and number of arguments. Weeks begin on Sunday, unless the mode is 3.
_TEMPLATES = {
    ("WEEK", 1): "strftime({0}::DATE, '%U')::INTEGER",
    ("WEEKDAY", 1): "isodow({0}::DATE) - 1",
    ("YEARWEEK", 1): f"strftime({_SUNDAY}, '%Y%U')::INTEGER",
    ("ISO_WEEK", 1): "week({0}::DATE)",
    ("ISO_YEARWEEK", 1): "yearweek({0}::DATE)",
    ("YEAR_MONTH", 1): "strftime({0}::DATE, '%Y%m')::INTEGER",
    ("MAKEDATE", 2): "if({1} > 0, make_date({0}, 1, 1) + {1}::INTEGER - 1, NULL)",
    ("TO_DAYS", 1): "{0}::DATE - DATE '0000-01-01'",
    ("UNIX_TIMESTAMP", 0): "floor(epoch(now()))::BIGINT",
    ("UNIX_TIMESTAMP", 1): "epoch({0}::TIMESTAMP)",
    ("FROM_UNIXTIME", 1): "to_timestamp(if({0} >= 0, {0}, NULL))::TIMESTAMP",
    ("TIME", 1): _TIME,
    ("TIME_TO_SEC", 1): f"epoch({_TIME})",
    ("MICROSECOND", 1): f"microsecond({_TIME}) % 1000000",
    ("SQRT", 1): "sqrt(if({0} >= 0, {0}, NULL))",
    ("ASIN", 1): "asin(if(abs({0}) <= 1, {0}, NULL))",
    ("ACOS", 1): "acos(if(abs({0}) <= 1, {0}, NULL))",
    ("ATAN", 1): "atan({0})",
    ("ATAN", 2): "atan2({0}, {1})",
    ("LN", 1): f"ln({_POSITIVE})",
    ("LOG", 1): f"ln({_POSITIVE})",
    ("LOG", 2): "log(if({0} > 0 AND {0} <> 1, {0}, NULL), if({1} > 0, {1}, NULL))",
    ("LOG2", 1): f"log2({_POSITIVE})",
    ("LOG10", 1): f"log10({_POSITIVE})",
    ("BIT_COUNT", 1): "bit_count({0}::BIGINT)",
    ("LENGTH", 1): f"octet_length({_BYTES})",
    ("OCTET_LENGTH", 1): f"octet_length({_BYTES})",
    ("ASCII", 1): f"('0x0' || left(hex({_BYTES}), 2))::INTEGER",
    ("ORD", 1): f"('0x0' || hex(left({TEXT}, 1)))::BIGINT",
    ("STRCMP", 2): "({0}::VARCHAR > {1}::VARCHAR)::INTEGER - ({0}::VARCHAR < {1}::VARCHAR)::INTEGER",
    ("FIND_IN_SET", 2): "CASE WHEN {0} IS NOT NULL AND {1} IS NOT NULL THEN "
    "if({1} = '', 0, coalesce(list_position(string_split({1}, ','), {0}::VARCHAR), 0)) END",
    ("SUBSTRING", 2): _SUBSTRING,
    ("SUBSTRING", 3): f"left({_SUBSTRING}, if({{2}} < 0, 0, {{2}}))",
    ("SUBSTRING_INDEX", 3): "array_to_string(if({2} < 0, string_split({0}, {1})[{2}:], "
    "string_split({0}, {1})[:{2}]), {1})",
    ("LPAD", 3): "lpad({0}, if({1} >= 0, {1}, NULL)::INTEGER, {2})",
    ("RPAD", 3): "rpad({0}, if({1} >= 0, {1}, NULL)::INTEGER, {2})",
    ("LOCATE", 2): "strpos({1}, {0})",
    ("LOCATE", 3): "if({2} < 1 OR strpos(substring({1}, {2}), {0}) = 0, 0, "
    "strpos(substring({1}, {2}), {0}) + {2} - 1)",
    ("INSERT", 4): "if({1} < 1 OR {1} > length({0}), {0}, "
    "left({0}, {1} - 1) || {3} || if({2} < 0, '', substring({0}, {1} + {2})))",
}
_OF_ANY_NUMBER: dict[str, Callable[..., str]] = {
    "CONCAT": lambda *parts: " || ".join(map(TEXT.format, parts)),
    "CONCAT_WS": lambda between, *parts: (
        f"if({between} IS NULL, NULL, concat_ws({between}, {', '.join(map(TEXT.format, parts))}))"
    ),
    "ELT": lambda place, *texts: f"[{', '.join(map(TEXT.format, texts))}][{_POSITIVE.format(place)}::BIGINT]",
    "FIELD": lambda value, *others: (
        f"CASE {value} {' '.join(f'WHEN {each} THEN {n}' for n, each in enumerate(others, 1))} ELSE 0 END"
    ),
}
# The parser leaves these calls as they are written.
NAMES = {"DATE_FORMAT", *_OF_ANY_NUMBER, *(name for name, _ in _TEMPLATES)}

_FORMATS = {
    **{each: f"%{each}" for each in "abdfHIjmpSUwYy%"},
    "c": "%-m",
    "e": "%-d",
    "h": "%I",
    "i": "%M",
    "k": "%-H",
    "l": "%-I",
    "M": "%B",
    "s": "%S",
    "r": "%I:%M:%S %p",
    "T": "%H:%M:%S",
    "v": "%V",
    "W": "%A",
    "x": "%G",
}
_COMPUTED_FORMATS = {
    "D": "day({0}) || if(day({0}) // 10 = 1, 'th', coalesce(['st', 'nd', 'rd'][day({0}) % 10], 'th'))",
    "u": "printf('%02d', (dayofyear({0}) + 10 - isodow({0})) // 7)",
    "V": f"strftime({_SUNDAY}, '%U')",
    "X": f"strftime({_SUNDAY}, '%Y')",
}


def call(name: str, arguments: list[str]) -> str | None:
    """The SQL for a call, if the function is one of these. Each argument must be in brackets."""
    if template := _TEMPLATES.get((name, len(arguments))):
        return template.format(*arguments)
    if name in _OF_ANY_NUMBER and len(arguments) >= (1 if name == "CONCAT" else 2):
        return _OF_ANY_NUMBER[name](*arguments)
    if name in NAMES:
        raise QueryError(f"{name} is not available with this number of arguments: {len(arguments)}.")
    return None


def formatted(time: str, format: str) -> str:
    """DATE_FORMAT. A letter that means nothing after `%` stands for itself."""

    def piece(letter: str, text: str) -> str:
        if letter in _FORMATS:
            return f"strftime({time}::TIMESTAMP, '{_FORMATS[letter]}')"
        if letter in _COMPUTED_FORMATS:
            return _COMPUTED_FORMATS[letter].format(f"{time}::TIMESTAMP")
        return exp.Literal.string(letter or text).sql("duckdb")

    pieces = [piece(*each) for each in re.findall(r"%(.)|([^%]+|%)", format, re.DOTALL)]
    return f"if({time} IS NULL, NULL, {' || '.join(pieces) or 'NULL'})"
