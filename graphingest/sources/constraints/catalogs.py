"""Reads the enums, domains and CHECK constraints of PostgreSQL, MySQL, MariaDB and SQLite."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from graphingest.errors import SourceError
from graphingest.rdf.datatypes import Kind
from graphingest.sources.constraints.operands import Collation, Operand
from graphingest.sources.databases.base import Database
from graphingest.sources.databases.derivations import sqlite_clauses
from graphingest.sources.databases.postgresql_catalog import CHOSEN, column_of
from graphingest.sources.opened import OpenSource
from graphingest.sources.schema import Condition, Constraint, Table, TableId

# Each column with its own type, and then with the types that this is a domain over or an array of.
_POSTGRESQL_TYPES = f"""
    WITH RECURSIVE chain (relname, attname, attnum, attcollation, oid, modifier, is_element) AS (
        SELECT c.relname, attname, attnum, attcollation, atttypid, atttypmod, false
        FROM {CHOSEN} JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT relname, attname, attnum, attcollation,
               CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
               greatest(modifier, typtypmod), is_element OR typtype <> 'd'
        FROM chain JOIN pg_type USING (oid) WHERE typtype = 'd' OR typcategory = 'A')
"""
_POSTGRESQL_BASES = f"""{_POSTGRESQL_TYPES}
    SELECT relname, attname, is_element, typname, modifier, coalesce(collisdeterministic, true),
           CASE typtype WHEN 'e' THEN ARRAY(
               SELECT enumlabel::text FROM pg_enum WHERE enumtypid = chain.oid ORDER BY enumsortorder) END
    FROM chain JOIN pg_type USING (oid) LEFT JOIN pg_collation l ON l.oid = attcollation
    WHERE typtype <> 'd' ORDER BY attnum
"""
_POSTGRESQL_DOMAINS = f"""{_POSTGRESQL_TYPES}
    SELECT relname, attname, is_element, pg_get_expr(conbin, 0), convalidated
    FROM chain JOIN pg_constraint ON contypid = chain.oid AND contype = 'c' ORDER BY attnum, conname
"""
# Rows from before a NOT VALID constraint, and those of a foreign table, are not checked.
_POSTGRESQL_CHECKS = f"""
    SELECT c.relname, pg_get_expr(conbin, conrelid),
           connoinherit AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
           convalidated AND c.relkind <> 'f' AND NOT EXISTS (
               SELECT FROM pg_inherits JOIN pg_class child ON child.oid = inhrelid
               WHERE inhparent = c.oid AND child.relkind = 'f')
    FROM {CHOSEN} JOIN pg_constraint ON conrelid = c.oid AND contype = 'c' ORDER BY conname
"""
_POSTGRESQL_PARTS = f"""
    SELECT DISTINCT c.relname, attname FROM {CHOSEN} JOIN pg_inherits ON inhparent = c.oid
    JOIN pg_class child ON child.oid = inhrelid
    JOIN pg_constraint ON conrelid = inhrelid AND contype = 'c' AND coninhcount = 0
    JOIN pg_attribute ON attrelid = inhrelid AND attnum = ANY(conkey)
    WHERE NOT (child.relnamespace = c.relnamespace AND child.relname = ANY(:names)) ORDER BY 1, 2
"""
_POSTGRESQL_TEXTS = ("text", "varchar", "bpchar", "citext", "name")
_MYSQL_COLLATIONS = """
    SELECT table_name, column_name, collation_name FROM information_schema.columns
    WHERE table_schema = :schema AND collation_name IS NOT NULL AND data_type <> 'set'
"""
_MYSQL_CATALOG = """
    SELECT lower(column_name) FROM information_schema.columns
    WHERE table_schema = 'information_schema' AND table_name = 'CHECK_CONSTRAINTS'
"""
_MARIADB_CHECKS = """
    SELECT table_name, check_clause, TRUE FROM information_schema.check_constraints
    WHERE constraint_schema = :schema ORDER BY constraint_name
"""
_MYSQL_CHECKS = """
    SELECT table_name, check_clause, enforced = 'YES' FROM information_schema.table_constraints
    JOIN information_schema.check_constraints USING (constraint_schema, constraint_name)
    WHERE constraint_schema = :schema AND constraint_type = 'CHECK' ORDER BY constraint_name
"""
# Those of single languages may take two letters of ASCII for one, as I and J are in Latin.
_PLAIN_COLLATION = re.compile(
    r"(utf8(mb[34])?|latin1|ascii)_(general|unicode|swedish|0900|uca1400|bin|nopad)(_\w+)?"
)
_MYSQL_TEXT = r"'(?:[^'\\]|\\.|'')*'"
_MYSQL_ESCAPES = {"n": "\n", "r": "\r", "0": "\0", "Z": "\x1a"}


@dataclass(frozen=True)
class _Check:
    """A CHECK, with the columns that it may name. An `obstacle` keeps it from the shapes."""

    sql: str
    operands: Mapping[str, Operand]
    is_certain: bool = True
    of_elements: bool = False
    obstacle: str = ""


_Found = Iterator[tuple[str, Constraint | _Check]]


def with_constraints(source: OpenSource, tables: Sequence[Table], notes: list[str]) -> list[Table]:
    """The tables with their constraints. A catalog that does not show them gives a note."""
    if not isinstance(source, Database) or source.url.get_backend_name() not in _READERS:
        return list(tables)
    reader, dialect = _READERS[source.url.get_backend_name()]
    schemas: dict[str | None, dict[str, Table]] = defaultdict(dict)
    for table in (each for each in tables if not each.query):
        schemas[table.schema][table.name] = table
    constraints: dict[TableId, list[Constraint]] = defaultdict(list)
    for schema, named in schemas.items():
        try:
            with source.faults("read the enums and CHECK constraints"):
                found = list(reader(source, schema or source.default_schema, named))
        except SourceError as error:
            if source.connection.invalidated:
                raise
            source.connection.rollback()
            notes.append(f"{error.cause.rstrip('.')}. The shapes lack them.")
            continue
        for name, each in found:
            constraints[schema, name] += _translated(each, dialect) if isinstance(each, _Check) else [each]
    return [
        replace(each, constraints=tuple(dict.fromkeys(constraints[each.id])))
        if each.id in constraints
        else each
        for each in tables
    ]


def _translated(check: _Check, dialect: str) -> Iterator[Constraint]:
    from graphingest.sources.constraints.checks import REQUIRED, translate_check  # sqlglot is slow to load.

    for each in translate_check(check.sql, check.operands, dialect):
        if check.obstacle:
            yield Constraint(each.columns, reason=check.obstacle)
        # A NULL can get past a domain, by way of an outer join.
        elif not (each.condition == REQUIRED and list(check.operands) == ["VALUE"]):
            is_certain = each.is_certain and check.is_certain
            yield replace(each, is_certain=is_certain, of_elements=check.of_elements)


def _plain_operands(tables: Mapping[str, Table]) -> dict[str, dict[str, Operand]]:
    return {name: {c.name: Operand(c.name, c.type) for c in each.columns} for name, each in tables.items()}


def _postgresql(database: Database, schema: str, tables: Mapping[str, Table]) -> _Found:
    rows, operands = partial(database.rows, schema=schema, names=list(tables)), _plain_operands(tables)
    elements: dict[str, dict[str, Operand]] = defaultdict(dict)
    counts_bytes = database.rows("SHOW server_encoding")[0][0] == "SQL_ASCII"
    for table, name, is_element, base, modifier, is_deterministic, labels in rows(_POSTGRESQL_BASES):
        column = column_of(name, base, base, modifier, True, None, False)
        operand = Operand(name, replace(column.type, zoned=True) if base == "timetz" else column.type)
        if base in _POSTGRESQL_TEXTS or labels is not None:
            collation = Collation.EXACT_IN_ASCII if base == "citext" else Collation.EXACT
            operand = replace(
                operand,
                collation=collation if is_deterministic else Collation.UNKNOWN,
                ignores_case=base == "citext",
                width=column.length if base == "bpchar" else None,
                is_doubtful=counts_bytes or (base == "bpchar" and not column.length),
            )
        (elements if is_element else operands)[table][name] = operand
        if labels:
            yield table, Constraint((name,), Condition("in", tuple(labels)), of_elements=is_element)
    for table, name, is_element, sql, is_valid in rows(_POSTGRESQL_DOMAINS):
        value = (elements if is_element else operands)[table][name]
        yield table, _Check(sql, {"VALUE": value}, is_valid and not tables[table].is_view, is_element)
    for table, sql, spares_children, is_enforced in rows(_POSTGRESQL_CHECKS):
        if sql:  # Otherwise the table has just been dropped.
            obstacle = "it does not hold in inheriting tables" * spares_children
            yield table, _Check(sql, operands[table], is_enforced, obstacle=obstacle)
    for table, name in rows(_POSTGRESQL_PARTS):
        yield table, Constraint((name,), reason="it holds only within a partition or child table")


def _mysql(database: Database, schema: str, tables: Mapping[str, Table]) -> _Found:
    for table in tables.values():
        for column in (each for each in table.columns if each.declared.startswith(("enum(", "set("))):
            yield table.name, _mysql_labels(column.name, column.declared)
    if not (shown := {name for (name,) in database.rows(_MYSQL_CATALOG)}):
        return  # Before MySQL 8.0.16, CHECK is parsed and ignored.
    is_mariadb = "table_name" in shown
    found = database.rows(_MARIADB_CHECKS if is_mariadb else _MYSQL_CHECKS, schema=schema)
    if not (checks := [each for each in found if each[0] in tables]):
        return
    operands = _plain_operands(tables)
    for table, name, collation in database.rows(_MYSQL_COLLATIONS, schema=schema):
        if name in operands.get(table, ()):
            operands[table][name] = _collated(operands[table][name], collation)
    for table, clause, is_enforced in checks:
        # MySQL escapes the whole clause once more, and MariaDB follows the session's ANSI_QUOTES.
        sql = _with_backticks(clause) if is_mariadb else re.sub(r"\\(['\\])", r"\1", clause)
        yield table, _Check(sql, operands[table], bool(is_enforced))


def _mysql_labels(column: str, declared: str) -> Constraint:
    def character(escape: re.Match[str]) -> str:
        return _MYSQL_ESCAPES.get(escape[0][1], escape[0][1])

    labels = [re.sub(r"(?s)\\.|''", character, each[1:-1]) for each in re.findall(_MYSQL_TEXT, declared)]
    if not labels or "?" in declared:
        return Constraint((column,), reason="the catalog shows ? in place of characters that it cannot spell")
    if declared.startswith("set("):
        return Constraint((column,), Condition("in", tuple(labels)), of_elements=True)
    # INSERT IGNORE, and any INSERT outside strict mode, stores "" in place of a value that is not listed.
    return Constraint((column,), Condition("in", tuple(dict.fromkeys([*labels, ""]))))


def _collated(operand: Operand, name: str) -> Operand:
    collation = Collation.EXACT if name.endswith("_bin") else Collation.EXACT_IN_ASCII
    return replace(
        operand,
        collation=collation if _PLAIN_COLLATION.fullmatch(name) else Collation.UNKNOWN,
        ignores_case=name.endswith("_ci"),
        ignores_trailing_spaces=not re.search("_nopad_|_0900_", name),
    )


def _with_backticks(sql: str) -> str:
    def requoted(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else "`{}`".format(found[1].replace('""', '"').replace("`", "``"))

    return re.sub(rf'(?s){_MYSQL_TEXT}|`[^`]*`|"((?:[^"]|"")*)"', requoted, sql)


def _sqlite(database: Database, _: str, tables: Mapping[str, Table]) -> _Found:
    """Only the CREATE statement has the constraints and the collations."""
    for name, statement in database.rows("SELECT name, sql FROM sqlite_master WHERE type = 'table'"):
        if name in tables and re.search(r"(?i)\bCHECK\b", statement):
            checks, collations = sqlite_clauses(statement)
            operands = {
                each.name: _sqlite_operand(Operand(each.name, each.type), each.declared, collations)
                for each in tables[name].columns
            }
            yield from ((name, _Check(sql, operands)) for sql in checks)


def _sqlite_operand(operand: Operand, declared: str, collations: Mapping[str, str]) -> Operand:
    if operand.type.kind is not Kind.STRING:
        return replace(operand, is_doubtful=operand.type.kind in (Kind.DATE, Kind.DATETIME, Kind.TIME))
    collation = collations.get(operand.name.casefold(), "BINARY")
    return replace(
        operand,
        collation=Collation.EXACT if collation in ("BINARY", "NOCASE", "RTRIM") else Collation.UNKNOWN,
        ignores_case=collation == "NOCASE",
        ignores_trailing_spaces=collation == "RTRIM",
        # A column of another affinity may hold numbers, which equal no text.
        is_doubtful=not re.search("(?i)CHAR|CLOB|TEXT", declared),
    )


_READERS = {
    "postgresql": (_postgresql, "postgres"),
    "mysql": (_mysql, "mysql"),
    "mariadb": (_mysql, "mysql"),
    "sqlite": (_sqlite, "sqlite"),
}
