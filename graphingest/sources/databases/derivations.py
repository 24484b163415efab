"""What a database's catalog says of where values come from: generated columns, inheritance and functions."""

import re
from collections import defaultdict
from collections.abc import Iterator

import sqlalchemy as sa

from graphingest.sources.databases.base import Database
from graphingest.sources.schema import TableId

_EXPRESSIONS = """
    SELECT table_name, column_name, generation_expression FROM information_schema.columns
    WHERE table_schema = :schema AND generation_expression <> ''
"""
_PARENTS = """
    SELECT cn.nspname, c.relname, pn.nspname, p.relname FROM pg_inherits
    JOIN pg_class c ON c.oid = inhrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
    JOIN pg_class p ON p.oid = inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace
"""
# The server's own functions and those of extensions read no table of the user's.
_FUNCTIONS = {
    "postgresql": """
        SELECT name, pg_get_functiondef(p.oid) FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace,
        LATERAL (SELECT proname UNION SELECT oprname FROM pg_operator WHERE oprcode = p.oid) called (name)
        WHERE nspname NOT IN ('pg_catalog', 'information_schema') AND prokind = 'f' AND NOT EXISTS (
            SELECT FROM pg_depend WHERE classid = 'pg_proc'::regclass AND objid = p.oid AND deptype = 'e')
    """,
    **dict.fromkeys(
        ("mysql", "mariadb"),
        "SELECT routine_name, routine_definition FROM information_schema.routines "
        "WHERE routine_schema <> 'sys'",
    ),
}
_MERGE_TABLES = (
    "SELECT table_name FROM information_schema.tables WHERE table_schema = :schema AND engine = 'MRG_MyISAM'"
)
_FULL_TEXT_CONTENT = re.compile(r"""(?is)CREATE VIRTUAL .*\bcontent\s*=\s*("[^"]*"|'[^']*'|`[^`]*`|\w+)""")
_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|("(?:[^"]|"")*"|`(?:[^`]|``)*`|'(?:[^']|'')*'|\[[^\]]*\]|[\w$]+|\S)""", re.DOTALL
)


def generating_names(database: Database, schema: str) -> dict[str, dict[str, set[str]]]:
    """For each table of a schema, its generated columns with the names in their expressions, casefolded."""
    found: dict[str, dict[str, set[str]]] = defaultdict(dict)
    with database.faults("read the definitions of the tables"):
        for table, column, expression in _expressions(database, schema):
            found[table][column.casefold()] = set(_names(expression))
    return dict(found)


def parent_tables(database: Database) -> dict[TableId, list[TableId]]:
    """The tables that each one inherits from directly, or is a partition of."""
    parents = defaultdict(list)
    if database.url.get_backend_name() == "postgresql":
        with database.faults("read the table hierarchy"):
            for schema, name, parent_schema, parent in database.rows(_PARENTS):
                parents[database.relative(schema), name].append((database.relative(parent_schema), parent))
    return dict(parents)


def mirrored_tables(database: Database, schema: str) -> dict[str, str]:
    """The tables without rows of their own, each with the one that it shows, or "" if that is unknown."""
    with database.faults("read the definitions of the tables"):
        match database.url.get_backend_name():
            case "mysql" | "mariadb":
                return {name: "" for (name,) in database.rows(_MERGE_TABLES, schema=schema)}
            case "sqlite":
                statements = dict(database.rows("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL"))
                names = {name.casefold(): name for name in statements}
                found = ((name, _FULL_TEXT_CONTENT.match(sql)) for name, sql in statements.items())
                shown = ((name, names.get(_unquoted(each[1]).casefold())) for name, each in found if each)
                return {name: other for name, other in shown if other}
    return {}


def function_definitions(database: Database) -> dict[str, list[str | None]]:
    """The definitions of the user's functions and operators, by casefolded name. One not shown is None."""
    found = defaultdict(list)
    if query := _FUNCTIONS.get(database.url.get_backend_name()):
        with database.faults("read the definitions of the functions"):
            for name, definition in database.rows(query):
                found[name.casefold()].append(definition)
    return dict(found)


def _expressions(database: Database, schema: str) -> Iterator[tuple[str, str, str]]:
    match database.url.get_backend_name():
        case "postgresql" | "mysql" | "mariadb":
            yield from database.rows(_EXPRESSIONS, schema=schema)
        case "sqlite":  # Only the CREATE statement has the expression.
            for table, statement in database.rows("SELECT name, sql FROM sqlite_master WHERE type = 'table'"):
                for name, *rest in _column_definitions(statement):
                    if "AS" in (words := [each.upper() for each in rest]):
                        yield table, _unquoted(name), " ".join(rest[words.index("AS") + 1 :])
        case _:
            tables = sa.inspect(database.connection).get_multi_columns(database.relative(schema))
            for (_, table), columns in tables.items():
                yield from ((table, c["name"], c["computed"]["sqltext"]) for c in columns if "computed" in c)


def _column_definitions(statement: str) -> list[list[str]]:
    """The tokens of each item between the parentheses of CREATE TABLE."""
    items: list[list[str]] = [[]]
    depth = 0
    for token in _tokens(statement) if re.search(r"(?i)\bAS\b", statement) else ():
        depth -= token == ")"
        if depth == 1 and token == ",":
            items.append([])
        elif depth:
            items[-1].append(token)
        depth += token == "("
    return [each for each in items if each]


def sqlite_clauses(statement: str) -> tuple[list[str], dict[str, str]]:
    """The expression of each CHECK in CREATE TABLE, and the collations by casefolded column."""
    checks, collations = [], {}
    depth, start, item = 0, None, list[str]()
    for token in (each for each in _TOKEN.finditer(statement) if each[1]):
        depth -= token[1] == ")"
        if depth == 1:
            previous = item[-1].upper() if item else ""
            if start is not None:
                checks.append(statement[start : token.start()])
            start = token.end() if previous == "CHECK" and token[1] == "(" else None
            if previous == "COLLATE":
                collations[_unquoted(item[0]).casefold()] = _unquoted(token[1]).upper()
            item = [] if token[1] == "," else [*item, token[1]]
        depth += token[1] == "("
    return checks, collations


def _names(expression: str) -> Iterator[str]:
    for token in _tokens(expression):
        if not token.startswith("'"):
            yield _unquoted(token).casefold()
        if token.startswith("["):  # In PostgreSQL, this is an array or a subscript.
            yield from _names(token[1:-1])


def _tokens(sql: str) -> list[str]:
    return [each for each in _TOKEN.findall(sql) if each]


def _unquoted(token: str) -> str:
    return token[1:-1].replace(token[0] * 2, token[0]) if token[0] in "\"`'[" else token
