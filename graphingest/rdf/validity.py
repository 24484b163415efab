"""The lexical spaces of XSD datatypes, as DuckDB conditions."""

from collections.abc import Callable

from graphingest.rdf.lexical import CLOCK_PATTERN
from graphingest.rdf.namespaces import XSD

_INTEGER = "[+-]?[0-9]+"
_DECIMAL = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)"
_DOUBLE = f"{_DECIMAL}([eE]{_INTEGER})?|[+-]?INF|NaN"
_YEAR = "-?([1-9][0-9]{4,}|[0-9]{4})"
_DATE = f"{_YEAR}-[0-9]{{2}}-[0-9]{{2}}"
_TIME = rf"({CLOCK_PATTERN}:[0-5][0-9](\.[0-9]+)?|24:00:00(\.0+)?)"
_ZONE = "(Z|[+-]((0[0-9]|1[0-3]):[0-5][0-9]|14:00))"
_MONTH, _DAY = "(0[1-9]|1[0-2])", "(0[1-9]|[12][0-9]|3[01])"
_SECONDS = r"([0-9]+\.?[0-9]*|\.[0-9]+)S"
_MONTHS = "([0-9]+Y([0-9]+M)?|[0-9]+M)"
_HOURS = f"T([0-9]+H([0-9]+M)?({_SECONDS})?|[0-9]+M({_SECONDS})?|{_SECONDS})"
_DAYS = f"([0-9]+D({_HOURS})?|{_HOURS})"
_NUMBER_PATTERNS = {
    "integer": _INTEGER,
    "nonNegativeInteger": r"\+?[0-9]+|-0+",
    "positiveInteger": r"\+?0*[1-9][0-9]*",
    "nonPositiveInteger": r"-[0-9]+|\+?0+",
    "negativeInteger": "-0*[1-9][0-9]*",
    "decimal": _DECIMAL,
    "double": _DOUBLE,
    "float": _DOUBLE,
}
_PATTERNS = _NUMBER_PATTERNS | {
    "boolean": "true|false|0|1",
    "hexBinary": "([0-9A-Fa-f]{2})*",
    "time": f"{_TIME}{_ZONE}?",
    "gYear": f"{_YEAR}{_ZONE}?",
    "gYearMonth": f"{_YEAR}-{_MONTH}{_ZONE}?",
    "gMonth": f"--{_MONTH}{_ZONE}?",
    "gDay": f"---{_DAY}{_ZONE}?",
    "gMonthDay": f"--({_MONTH}-(0[1-9]|[12][0-9])|(0[13-9]|1[0-2])-30|(0[13578]|1[02])-31){_ZONE}?",
    "duration": f"-?P({_MONTHS}{_DAYS}?|{_DAYS})",
    "yearMonthDuration": f"-?P{_MONTHS}",
    "dayTimeDuration": f"-?P{_DAYS}",
    "language": "[a-zA-Z]{1,8}(-[a-zA-Z0-9]{1,8})*",
}
_CALENDAR_PATTERNS = {
    "date": f"{_DATE}{_ZONE}?",
    "dateTime": f"{_DATE}T{_TIME}{_ZONE}?",
    "dateTimeStamp": f"{_DATE}T{_TIME}{_ZONE}",
}
_BOUNDED_INTEGERS = {
    "long": "BIGINT",
    "int": "INTEGER",
    "short": "SMALLINT",
    "byte": "TINYINT",
    "unsignedLong": "UBIGINT",
    "unsignedInt": "UINTEGER",
    "unsignedShort": "USMALLINT",
    "unsignedByte": "UTINYINT",
}
NUMBER_TYPES = frozenset(XSD + name for name in (*_NUMBER_PATTERNS, *_BOUNDED_INTEGERS))
_UNCHECKED = ("string", "normalizedString", "token", "anyURI", "base64Binary", "Name", "NCName", "NMTOKEN")
# The XSD datatypes that RDF allows (RDF 1.1 Concepts, 5.1).
XSD_NAMES = (*_PATTERNS, *_CALENDAR_PATTERNS, *_BOUNDED_INTEGERS, *_UNCHECKED)


def validity_sql(datatype: str) -> Callable[[str], str] | None:
    """What makes a condition on a text, true if it is in the datatype's lexical space. None if unknown."""
    name = datatype.removeprefix(XSD)
    if name in _PATTERNS:
        return lambda text: f"regexp_full_match({text}, '{_PATTERNS[name]}')"
    if name in _CALENDAR_PATTERNS:
        return lambda text: (
            f"regexp_full_match({text}, '{_CALENDAR_PATTERNS[name]}') "
            f"AND TRY_CAST(regexp_extract({text}, '{_DATE}') AS DATE) IS NOT NULL"
        )
    if name in _BOUNDED_INTEGERS:
        return lambda text: (
            f"regexp_full_match({text}, '{_INTEGER}') "
            f"AND TRY_CAST({text} AS {_BOUNDED_INTEGERS[name]}) IS NOT NULL"
        )
    return None
