"""Reads a user's SQL with DuckDB's own parser, and lets only a query on the graph's tables pass.

The connection can read the whole data store, so whatever is not listed here is refused.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import duckdb

from graphingest.errors import QueryError, suggest_close
from graphingest.tables.description import fold

_Node = dict[str, Any]
_QUERIES = {"SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE"}
_SOURCES = {"BASE_TABLE", "SUBQUERY", "JOIN", "EMPTY", "EXPRESSION_LIST", "PIVOT", "TABLE_FUNCTION"}
_TABLE_FUNCTIONS = {"range", "generate_series", "unnest"}
# Each works on its arguments alone, or gives the time or a random value.
_FAMILIES = re.compile(
    r"(?!to_aggregate|make_type)(list|array|struct|map|regexp|regr|bit|to|make|date|epoch)_\w+|[^\w\s]+"
)
_FUNCTIONS = frozenset(
    """
    any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_min argmax argmin avg
    bool_and bool_or corr count count_if count_star countif covar_pop covar_samp entropy favg first fsum
    geomean group_concat histogram kurtosis last list listagg mad max max_by mean median min min_by mode
    product quantile quantile_cont quantile_disc sem skewness stddev stddev_pop stddev_samp string_agg sum
    var_pop var_samp variance weighted_avg
    cume_dist dense_rank fill first_value lag last_value lead nth_value ntile percent_rank rank row_number
    abs acos acosh add asin asinh atan atan2 atanh cbrt ceil ceiling cos cosh cot degrees divide even exp
    factorial fdiv floor fmod gamma gcd greatest isfinite isinf isnan lcm least lgamma ln log log10 log2 mod
    multiply pi pow power radians random round round_even sign signbit sin sinh sqrt subtract tan tanh trunc
    xor
    ascii bar base64 bin char_length character_length chr concat concat_ws contains damerau_levenshtein decode
    encode ends_with format from_base64 from_hex hamming hash hex ilike_escape instr jaccard jaro_similarity
    jaro_winkler_similarity lcase left len length levenshtein like_escape lower lpad ltrim md5 nfc_normalize
    not_ilike_escape not_like_escape octet_length ord overlay position prefix printf repeat replace reverse
    right rpad rtrim sha1 sha256 split split_part starts_with str_split string_split string_split_regex
    string_to_array strip_accents strlen strpos substr substring suffix translate trim ucase unhex unicode
    upper url_decode url_encode uuid
    age century current_date current_localtime current_localtimestamp datediff datepart datesub datetrunc day
    dayname dayofmonth dayofweek dayofyear days_in_month decade epoch get_current_time get_current_timestamp
    hour isodow isoyear julian last_day microsecond millennium millisecond minute month monthname now quarter
    second strftime strptime time_bucket timezone timezone_hour timezone_minute today try_strptime week
    weekday weekofyear year yearweek
    from_json json json_array json_array_length json_contains json_exists json_extract json_extract_string
    json_group_array json_group_object json_keys json_object json_quote json_type json_valid json_value
    cardinality coalesce element_at flatten generate_series generate_subscripts if ifnull map nullif range row
    cast_to_type typeof unnest
    """.split()  # noqa: SIM905  A list would take 300 lines.
)
_PLAIN_STAR = {"class", "type", "query_location", "query_location_length", "columns"}
_ONLY_SELECT = "Only one SELECT can be run: the tables are read-only.", "SHOW TABLES lists them."


@dataclass
class Reads:
    """What a query names, in small letters. `tables` has the spelling of each, and includes those `defined`.

    It reads only columns that are among its `words`, but all of the tables that it takes `whole`.
    """

    tables: dict[str, str] = field(default_factory=dict)
    defined: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)
    whole: set[str] = field(default_factory=set)
    lists_tables: bool = False


def checked_reads(sql: str, connection: duckdb.DuckDBPyConnection, *, is_translated: bool = False) -> Reads:
    """Raises QueryError unless the text is one query that names only tables and harmless functions."""
    root, reads = _parsed(sql, connection, is_translated=is_translated), Reads()
    source = root.get("from_table", {})
    if source.get("show_type") == "SHOW_SPECIAL" and source.get("table_name", "").lower() == '"tables"':
        return Reads(lists_tables=True)
    aliases, bare, takes_all = set(), set[str](), False
    for role, node in _nodes("node", root):
        kind = node.get("type")
        if role == "source":
            _check_source(node)
        elif isinstance(kind, str) and kind.endswith("_NODE") and kind not in _QUERIES:
            raise QueryError(*_ONLY_SELECT)
        if "function_name" in node:
            _check_function(node["function_name"])
        if kind == "BASE_TABLE":
            reads.tables[name := fold(node["table_name"])] = node["table_name"]
            aliases.add((fold(node.get("alias", name)), name))
        elif kind == "COLUMN_REF":
            reads.words.update(names := [fold(each) for each in node["column_names"]])
            bare.update(names if len(names) == 1 else ())
        elif node.get("subquery_type") == "EXISTS":
            _forget_star(node["subquery"]["node"])
        reads.defined.update(fold(each["key"]) for each in node.get("cte_map", {}).get("map", ()))
        # `name.lower()` has the column where a function has its schema.
        others = (*node.get("using_columns", ()), node.get("schema", ""), node.get("catalog", ""))
        reads.words.update(fold(each) for each in others)
        takes_all = takes_all or _takes_all_columns(node)
    reads.whole = {name for alias, name in aliases if takes_all or alias in bare}
    return reads


def _parsed(sql: str, connection: duckdb.DuckDBPyConnection, *, is_translated: bool) -> _Node:
    if "\0" in sql:  # The parser would stop there.
        raise QueryError("The query has a NUL character.", "In a text, write chr(0).")
    serialized = "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true)"
    tree = json.loads(connection.execute(serialized, [sql]).fetchall()[0][0])
    if tree["error"] and tree["error_type"] == "parser":
        if is_translated:  # The user has not seen this text, so a place in it would mislead.
            raise QueryError(f"The query uses SQL that is not available: {tree['error_message']}.")
        before = sql[: int(tree.get("position", 0))]
        place = f"line {before.count(chr(10)) + 1}, column {len(before.rpartition(chr(10))[2]) + 1}"
        raise QueryError(
            f"The SQL is not valid at {place}: {tree['error_message']}.", "The dialect is DuckDB's."
        )
    if tree["error"] and re.search(r"(?i)\bpivot\b", sql):
        raise QueryError(_ONLY_SELECT[0], "A PIVOT must list its values: ON status IN ('open', 'paid').")
    if tree["error"] or len(tree.get("statements", ())) != 1:
        raise QueryError(*_ONLY_SELECT)
    node: _Node = tree["statements"][0]["node"]
    return node


def _nodes(role: str, part: object) -> Iterator[tuple[str, _Node]]:
    """Each node before its children. What stands in FROM has the role "source"."""
    waiting = [(role, part)]
    while waiting:
        role, part = waiting.pop()
        if isinstance(part, list):
            waiting += ((role, each) for each in part)
        elif isinstance(part, dict):
            yield role, part
            sources = ("left", "right", "source") if role == "source" else ("from_table",)
            waiting += (("source" if key in sources else "", each) for key, each in part.items())


def _check_source(node: _Node) -> None:
    kind = node.get("type")
    if kind == "SHOW_REF" and "query" in node and "table_name" not in node:  # DESCRIBE or SUMMARIZE.
        return
    if kind not in _SOURCES:
        raise QueryError(*_ONLY_SELECT)
    if kind == "BASE_TABLE" and len(path := node["qualified_name"]["path"]) > 1:
        raise QueryError(
            f'There is no table "{".".join(path)}".', "Tables have no schema: give the name alone."
        )
    if kind == "TABLE_FUNCTION" and (name := node["function"].get("function_name")) not in _TABLE_FUNCTIONS:
        raise QueryError(f"The table function {name} is not available.", "SQL reads only the graph's tables.")


def _check_function(name: str) -> None:
    if (folded := fold(name)) not in _FUNCTIONS and not _FAMILIES.fullmatch(folded):
        raise QueryError(f"The function {name} is not available.", suggest_close(folded, _FUNCTIONS))


def _forget_star(select: _Node) -> None:
    """The columns of `EXISTS (SELECT * ...)` make no difference."""
    outputs = select.get("select_list", ())
    is_plain = not select.get("modifiers") and not select.get("group_expressions")
    if is_plain and len(outputs) == 1 and outputs[0].keys() <= _PLAIN_STAR and outputs[0]["class"] == "STAR":
        select["select_list"] = []


def _takes_all_columns(node: _Node) -> bool:
    kind = node.get("type")
    renames = kind == "BASE_TABLE" and "column_name_alias" in node
    return renames or kind in ("STAR", "POSITIONAL_REFERENCE", "PIVOT") or node.get("ref_type") == "NATURAL"
