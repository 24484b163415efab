"""The functions that a mapping may call, each as SQL. They are GREL's, IDLab's and Morph-KGC's."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from graphingest.errors import suggest_close
from graphingest.mapping.rml.formulas import Formula, places, sql
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.namespaces import local_name

GREL = "http://users.ugent.be/~bjdmeest/function/grel.ttl#"
IDLAB = "https://w3id.org/imec/idlab/function#"
_EARLIER_IDLAB = "http://example.com/idlab/function/"
MORPH = "https://github.com/morph-kgc/morph-kgc/function/built-in.ttl#"

# Engines and editions of GREL name a parameter differently, so each of ours has all the names in use.
_PARAMETERS = {
    "text": "valueParameter valueParam valueParameter1 p_any_e str strDate p_test",
    "other": "valueParameter2 valueParam2 otherStr expectedStr string_sub param_string_sub p_string_sub",
    "separator": "p_string_sep param_string_sep p_opt_sep delimiter",
    "from": "param_int_i_from p_int_i_from p_from",
    "to": "param_int_i_opt_to p_int_i_opt_to p_int_i_to p_to",
    "find": "p_string_find param_find param_string_find",
    "replacement": "p_string_replace param_replace param_string_replace",
    "pattern": "p_string_regex param_regex pattern",
    "mode": "modeParameter modeParam",
    "condition": "bool_b strBoolean param_b",
    "then": "any_true result",
    "else": "any_false",
    "list": "p_array_a param_a list param_rep_b p_any_rep_e param_any_rep_e",
}
_SPACES = "".join(map(chr, range(1, 33)))  # As Java trims.
_TRUE = "(lower({0}) IN ('true', '1'))"
_UPPER = "upper(replace({0}, 'ß', 'SS'))"
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
_TIME_FIELDS = {
    "yyyy": "%Y",
    "uuuu": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%g",
    "a": "%p",
    "EEEE": "%A",
    "EEE": "%a",
    "E": "%a",
}


@dataclass(frozen=True)
class _Function:
    """A parameter with `?` may be left out. `build` is a function, or SQL with the arguments' places."""

    parameters: str
    build: str | Callable[..., Formula]
    kind: Kind = Kind.STRING
    is_list: bool = False


class CallError(ValueError):
    """A function cannot be called as the mapping asks. The message follows the triples map's name."""

    def __init__(self, problem: str, hint: str = "") -> None:
        super().__init__(problem)
        self.hint = hint


def _fixed(argument: Formula, what: str) -> str:
    if argument.constant is None:
        raise CallError(f"{what} must be a constant")
    return argument.constant


def _between_slashes(argument: Formula) -> str | None:
    found = re.fullmatch("/(.+)/", argument.constant or "", re.DOTALL)
    return found[1] if found else None


def _position(argument: Formula, whole: Formula) -> Formula:
    """A position from 0. A negative one counts from the end."""
    number = sql("TRY_CAST({0} AS INTEGER)::BIGINT", argument)
    if argument.constant and argument.constant.isdigit():
        return number
    return sql("CASE WHEN {0} < 0 THEN greatest(length({1}) + {0}, 0) ELSE {0} END", number, whole)


def _slice(whole: Formula, start: Formula, end: Formula | None) -> Formula:
    last = _position(end, whole) if end else sql("-1")
    return sql(
        "CASE WHEN {1} <= length({0}) THEN array_slice({0}, {1} + 1, {2}) END",
        whole,
        _position(start, whole),
        last,
        is_list=whole.is_list,
    )


def _get(whole: Formula, start: Formula, end: Formula | None) -> Formula:
    return _slice(whole, start, end) if end else sql("{0}[{1} + 1]", whole, _position(start, whole))


def _replace(text: Formula, find: Formula, replacement: Formula) -> Formula:
    if (pattern := _between_slashes(find)) is None:
        return sql("replace({0}, {1}, {2})", text, find, replacement)

    def respelt(match: re.Match[str]) -> str:
        return f"\\{match[1]}" if match[1] else match[2].replace("\\", "\\\\")

    java = _fixed(replacement, "what replaces a regular expression")
    return sql("regexp_replace({0}, {1}, {2}, 'g')", text, pattern, re.sub(r"\$(\d)|\\(.)", respelt, java))


def _split(text: Formula, separator: Formula) -> Formula:
    """RMLMapper takes every separator for a regular expression, so its users write `\\|` for a bar."""
    fixed = separator.constant or ""
    if pattern := _between_slashes(separator) or (re.search(r"\\.|\[.+\]", fixed) and fixed):
        return sql("regexp_split_to_array({0}, {1})", text, pattern, is_list=True)
    return sql("CASE WHEN {1} IS NOT NULL THEN string_split({0}, {1}) END", text, separator, is_list=True)


def _match(text: Formula, pattern: Formula) -> Formula:
    """The groups, if all of the text matches."""
    own = _between_slashes(pattern) or _fixed(pattern, "a regular expression")
    groups = len(re.findall(r"\((?!\?)", re.sub(r"\\.|\[(?:\\.|[^\]\\])*\]", "", own)))
    if not 0 < groups < 10:
        raise CallError(f"the regular expression {own} must have from 1 to 9 groups")
    each = ", ".join(f"regexp_extract({{0}}, {{1}}, {number})" for number in range(1, groups + 1))
    return sql(
        f"CASE WHEN regexp_matches({{0}}, {{1}}) THEN [{each}] END", text, f"^(?:{own})$", is_list=True
    )


def _replacing(text: Formula, pairs: Mapping[str, str]) -> Formula:
    for old, new in pairs.items():
        text = sql("replace({0}, {1}, {2})", text, old, new)
    return text


def _escape(text: Formula, mode: Formula) -> Formula:
    match _fixed(mode, "the mode of escape").lower():
        case "url":
            return _replacing(sql("url_encode({0})", text), {f"%{ord(each):02X}": each for each in "!*'()"})
        case "html":
            return _replacing(text, _ENTITIES)
        case "xml":
            return _replacing(text, _ENTITIES | {"'": "&apos;"})
    raise CallError(f'escape has no mode "{mode.constant}"', "Use url, html or xml.")


def _unescape(text: Formula, mode: Formula) -> Formula:
    match _fixed(mode, "the mode of unescape").lower():
        case "url":
            return sql("coalesce(try(url_decode(replace({0}, '+', ' '))), {0})", text)
        case "xml":
            return _replacing(text, {"&apos;": "'"} | {new: old for old, new in reversed(_ENTITIES.items())})
    raise CallError(f'unescape has no mode "{mode.constant}"', "Use url or xml.")


def _normalized(output: str, text: Formula, pattern: Formula) -> Formula:
    """The time that a text spells in one of Java's patterns. A text that does not fit it gives nothing."""

    def field(match: re.Match[str]) -> str:
        if match[2] and match[0] not in _TIME_FIELDS:
            raise CallError(f"the field {match[0]} of a date's pattern is not supported")
        return _TIME_FIELDS[match[0]] if match[2] else match[1] or "'"

    java = _fixed(pattern, "a date's pattern").replace("%", "%%")
    spelt = sql(
        "strftime(try_strptime({0}, {1}), {2})", text, re.sub(r"'([^']*)'|([A-Za-z])\2*", field, java), output
    )
    return sql(r"regexp_replace({0}, '\.000$', '')", spelt)


def _choice(condition: Formula, then: Formula, otherwise: Formula | None) -> Formula:
    kind = then.kind if otherwise is None or otherwise.kind is then.kind else Kind.STRING
    chosen = f"CASE {_TRUE} WHEN true THEN {{1}} WHEN false THEN {{2}} END"
    return sql(chosen, condition, then, otherwise or sql("NULL"), kind=kind)


def _truth(parameters: str, condition: str) -> _Function:
    return _Function(parameters, f"({condition})::VARCHAR", Kind.BOOLEAN)


def _number(parameters: str, number: str) -> _Function:
    return _Function(parameters, f"({number})::VARCHAR", Kind.INTEGER)


_TRIM = _Function("text", lambda text: sql("trim({0}, {1})", text, _SPACES))
_SLICE = _Function("text from to?", _slice)
_JOIN = _Function(
    "list separator?",
    lambda a, s: sql("list_aggregate({0}, 'string_agg', {1})", a, _fixed(s, "a separator") if s else ""),
)
_CONCAT = _Function("text other separator?", lambda a, b, s: sql("{0} || {1} || {2}", a, s or "", b))
_TRUTHS = "list_count(list_filter({0}, lambda each: lower(each) IN ('true', '1')))"
_FUNCTIONS = {
    GREL: {
        "toUpperCase": _Function("text", _UPPER),
        "toLowerCase": _Function("text", "lower({0})"),
        "toTitleCase": _Function(
            "text",
            r"array_to_string(list_transform(regexp_extract_all({0}, '\s+|\S+'), "
            "lambda word: upper(word[1]) || lower(word[2:])), '')",
        ),
        "trim": _TRIM,
        "strip": _TRIM,
        "chomp": _Function(
            "text separator",
            "CASE WHEN ends_with({0}, {1}) THEN left({0}, length({0}) - length({1})) ELSE {0} END",
        ),
        "toString": _Function("text", "{0}"),
        "reverse": _Function("text", "reverse({0})"),
        "substring": _SLICE,
        "slice": _SLICE,
        "get": _SLICE,
        "replace": _Function("text find replacement", _replace),
        "replaceChars": _Function("text find replacement", "translate({0}, {1}, {2})"),
        "split": _Function("text separator", _split),
        "match": _Function("text pattern", _match),
        "escape": _Function("text mode", _escape),
        "unescape": _Function("text mode", _unescape),
        "md5": _Function("text", "md5({0})"),
        "sha1": _Function("text", "sha1({0})"),
        "length": _number("text", "length({0})"),
        "indexOf": _number("text other", "strpos({0}, {1}) - 1"),
        "lastIndexOf": _number(
            "text other",
            "CASE contains({0}, {1}) WHEN false THEN -1 "
            "ELSE length({0}) - length({1}) + 1 - strpos(reverse({0}), reverse({1})) END",
        ),
        "contains": _truth("text other", "contains({0}, {1})"),
        "startsWith": _truth("text other", "starts_with({0}, {1})"),
        "endsWith": _truth("text other", "ends_with({0}, {1})"),
        "array_join": _JOIN,
        "array_get": _Function("list from to?", _get),
        "array_slice": _Function("list from to?", _slice),
        "array_length": _number("list", "length({0})"),
        "array_reverse": _Function("list", "list_reverse({0})", is_list=True),
        "array_sort": _Function("list", "list_sort({0})", is_list=True),
        "array_uniques": _Function(
            "list", "list_filter({0}, lambda each, place: list_position({0}, each) = place)", is_list=True
        ),
        "controls_if": _Function("condition then else?", _choice),
        "other_coalesce": _Function("list", "{0}[1]"),
        "boolean_and": _truth("tests", f"{_TRUTHS} = length({{0}})"),
        "boolean_or": _truth("tests", f"{_TRUTHS} > 0"),
        "boolean_xor": _truth("tests", f"{_TRUTHS} % 2 = 1"),
        "boolean_not": _truth("condition", f"NOT {_TRUE}"),
    },
    IDLAB: {
        # An empty cell is NULL here, and mappings test for it by comparing with an empty text.
        "equal": _truth("text other", "coalesce({0}, '') = coalesce({1}, '')"),
        "notEqual": _truth("text other", "coalesce({0}, '') <> coalesce({1}, '')"),
        "isNull": _truth("text", "{0} IS NULL"),
        "inRange": _Function(
            "text from? to?",
            lambda number, low, high: sql(
                "coalesce(TRY_CAST({0} AS DOUBLE) >= TRY_CAST({1} AS DOUBLE) "
                "AND TRY_CAST({0} AS DOUBLE) < TRY_CAST({2} AS DOUBLE), false)::VARCHAR",
                *(number, low or "-inf", high or "inf"),
                kind=Kind.BOOLEAN,
            ),
        ),
        "stringContainsOtherString": _Function(
            "text other separator",
            lambda text, other, separator: sql(
                "list_contains({0}, {1})::VARCHAR", _split(text, separator), other, kind=Kind.BOOLEAN
            ),
        ),
        "listContainsElement": _truth("list text", "coalesce(list_contains({0}, {1}), false)"),
        "trueCondition": _Function("condition text", f"CASE WHEN {_TRUE} THEN {{1}} END"),
        "decide": _Function("text other then", "CASE WHEN {0} = {1} THEN {2} END"),
        "concat": _CONCAT,
        "toUpperCaseURL": _Function("text", f"'HTTP://' || regexp_replace({_UPPER}, '^HTTP://', '')"),
        "slugify": _Function(
            "text", "trim(regexp_replace(lower(strip_accents({0})), '[^a-z0-9_]+', '-', 'g'), '-')"
        ),
        "normalizeDate": _Function("text pattern", partial(_normalized, "%Y-%m-%d")),
        "normalizeDateTime": _Function("text pattern", partial(_normalized, "%Y-%m-%dT%H:%M:%S.%g")),
    },
    MORPH: {
        "concat": _CONCAT,
        "split_explode": _Function("text separator", "string_split({0}, {1})", is_list=True),
        "hash": _Function("text", "sha256({0})"),
        "other_coalesce": _Function("list", "{0}[1]"),
    },
}
_PARAMETERS["tests"] = _PARAMETERS["list"]


def _find(iri: str) -> _Function:
    """GREL's functions for strings have `string_` before their names in some editions, and other capitals."""
    current = iri.replace(_EARLIER_IDLAB, IDLAB)
    known = next((own for start, own in _FUNCTIONS.items() if current.startswith(start)), {})
    name = local_name(iri).removeprefix("string_")
    if found := [each for own, each in known.items() if own.casefold() == name.casefold()]:
        return found[0]
    raise CallError(
        f"the function <{iri}> is not supported",
        suggest_close(name, known)
        or "A mapping runs no code, so it can call only the functions in the manual.",
    )


def call(iri: str, arguments: Sequence[tuple[str, Formula]], depth: int) -> Formula:
    """A function on arguments, each with its parameter's IRI. It is within `depth` others.

    A function that is given a list where it takes a text is applied to each element.
    """
    function, name = _find(iri), local_name(iri)
    roles = {each.rstrip("?"): each.endswith("?") for each in function.parameters.split()}
    given: dict[str, list[Formula]] = {role: [] for role in roles}
    for parameter, argument in arguments:
        role = next((each for each in roles if local_name(parameter) in _PARAMETERS[each].split()), None)
        if role is None:
            usual = ", ".join(_PARAMETERS[each].split()[0] for each in roles)
            raise CallError(f"the function {name} has no parameter <{parameter}>", f"It takes {usual}.")
        if role in ("condition", "tests") and argument.is_template:  # Morph-KGC evaluates it as Python.
            raise CallError(
                f"the condition of {name} is a template, which a mapping cannot run as code",
                "Write it as a function, such as idlab-fn:equal.",
            )
        given[role].append(argument)
    own: list[Formula | None] = []
    lists: dict[str, Formula] = {}
    for role, values in given.items():
        if not (values or roles[role]):
            raise CallError(f"the function {name} needs the parameter {_PARAMETERS[role].split()[0]}")
        if role in ("list", "tests"):
            own.append(_one_list(values, keeps_nulls=role == "tests"))
        elif len(values) > 1 or (values and values[0].is_list):
            lists[element := f"element{depth}_{len(lists)}"] = _one_list(values, keeps_nulls=False)
            own.append(Formula((element,)))
        else:
            own.append(values[0] if values else None)
    if isinstance(function.build, str):
        result = sql(function.build, *filter(None, own), kind=function.kind, is_list=function.is_list)
    else:
        result = function.build(*own)
    for element, values_of in lists.items():
        each = sql(f"list_transform({{0}}, lambda {element}: {{1}})", values_of, result, kind=result.kind)
        result = replace(
            sql("flatten({0})", each, kind=result.kind) if result.is_list else each, is_list=True
        )
    return result


def _one_list(arguments: Sequence[Formula], *, keeps_nulls: bool) -> Formula:
    """All values of the arguments, in the order written."""
    own = (each if keeps_nulls else each.values or each for each in arguments)
    lists = [each if each.is_list else sql("[{0}::VARCHAR]", each) for each in own]
    whole = sql(f"flatten([{places(lists)}])", *lists, is_list=True)
    return (
        whole if keeps_nulls else sql("list_filter({0}, lambda each: each IS NOT NULL)", whole, is_list=True)
    )
