"""Sets of triples as SQL, with the columns that `Triples` gives them."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import pyarrow as pa
from pyoxigraph import Literal, NamedNode, Quad, Store

from graphingest.errors import DataError
from graphingest.mapping.relations import BoundRule
from graphingest.mapping.rules import TermKind
from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.rdf.lexical import lexical_sql, stored_double_sql
from graphingest.rdf.namespaces import XSD
from graphingest.rdf.overlap import WHOLE
from graphingest.rdf.quotes import sql_string
from graphingest.rdf.spellings import DERIVED_DATATYPES, WITHOUT_SQL_TYPE
from graphingest.rdf.validity import validity_sql
from graphingest.storage.engine import Engine

COLUMNS = "subject, predicate, value, datatype"
_RULES_PER_QUERY = 200


def sql_list(texts: Iterable[str]) -> str:
    """Texts for the right side of IN, of which there may be none."""
    return f"({', '.join(map(sql_string, sorted(texts))) or 'NULL'})"


def values_sql(rows: Iterable[Sequence[str]], alias: str, columns: str) -> str:
    """A FROM item with rows of texts, of which there may be none."""
    texts = [", ".join(map(sql_string, row)) for row in sorted(map(tuple, rows))]
    nothing = ", ".join("NULL::VARCHAR" for _ in columns.split(","))
    return f"(VALUES ({'), ('.join(texts or [nothing])})) {alias} ({columns})"


def rules_naming(rules: Collection[BoundRule], nodes: str, engine: Engine) -> list[BoundRule]:
    """The rules whose statements can name one of the IRIs that a query gives."""

    def starts(bound: BoundRule) -> set[str]:
        terms = bound.rule.subject, bound.rule.predicate, bound.rule.object
        return {each.beginning[1:].removesuffix(WHOLE) for each in terms if each.kind is not TermKind.LITERAL}

    every = values_sql({(start,) for each in rules for start in starts(each)}, "s", "start")
    found = engine.rows(f"FROM {every} SEMI JOIN ({nodes}) n (node) ON starts_with(node, start)")
    hit = {start for (start,) in found}
    return [each for each in rules if starts(each) & hit]


def in_batches(rules: Iterable[BoundRule]) -> Iterator[Sequence[BoundRule]]:
    """The rules, each once, in lists that are short enough for one query."""
    unique = list(dict.fromkeys(rules))
    return (unique[start : start + _RULES_PER_QUERY] for start in range(0, len(unique), _RULES_PER_QUERY))


def has_one_spelling(datatype: str) -> bool:
    """Whether objects of this datatype are the same only if their texts are, as IRIs and strings are."""
    return datatype in ("", Kind.STRING.datatype) or datatype.startswith("@")


def by_value(value: str, datatype: str) -> tuple[str, str]:
    """An object's text and datatype, made alike for the usual spellings that a query takes for one term."""
    derived = " ".join(f"WHEN '{own}' THEN '{base}'" for own, base in DERIVED_DATATYPES.items())
    stored = f"CASE {datatype} {derived} ELSE {datatype} END"
    unsigned = f"regexp_replace({value}, '^\\+?(-?)0*([0-9])', '\\1\\2')"
    pointed = f"regexp_replace({unsigned}, '^\\+?(-?)\\.', '\\10.')"
    number = f"regexp_replace({pointed}, '\\.0*$|(\\..*[1-9])0+$', '\\1')"
    clock = f"regexp_replace({value}, '(?:\\.0+|(\\.[0-9]*[1-9])0+)($|[Z+-])', '\\1\\2')"
    moment = f"regexp_replace({clock}, '[+-]00:00$', 'Z')"
    spellings = {
        **dict.fromkeys(("integer", "decimal"), f"regexp_replace({number}, '^-0$', '0')"),
        **dict.fromkeys(("date", "time", "dateTime"), moment),
        "double": stored_double_sql(f"TRY_CAST({value} AS DOUBLE)"),
        "boolean": f"TRY_CAST({value} AS BOOLEAN)::VARCHAR",
    }
    cases = " ".join(f"WHEN '{XSD}{name}' THEN {sql}" for name, sql in spellings.items())
    return f"coalesce(CASE {stored} {cases} END, {value})", stored


def stored_spellings(literals: str, engine: Engine) -> str:
    """A table of each `value` and `datatype` of some literals, with the text `stored` that a query sees.

    Oxigraph is asked for each, so this is for the values that `by_value` does not cover, such as durations.
    """
    table, _ = engine.materialize("SELECT '' AS value, '' AS datatype, '' AS stored LIMIT 0")
    for batch in engine.batches(f"SELECT DISTINCT value, datatype FROM ({literals})", 50_000):
        store, rows = Store(), batch.to_pylist()
        names = [NamedNode(f"urn:{number}") for number in range(len(rows))]
        terms = (Literal(row["value"], datatype=NamedNode(row["datatype"])) for row in rows)
        store.extend(Quad(name, name, term) for name, term in zip(names, terms, strict=True))
        stored = {each.subject: each.object.value for each in store if isinstance(each.object, Literal)}
        engine.append(table, "*", pa.table(batch).append_column("stored", [[stored[each] for each in names]]))
    return table


def respelt(statements: str, engine: Engine) -> str:
    """The statements with one spelling for each value, the canonical one if possible.

    That is a new table, unless there is nothing to respell.
    """
    datatypes = {each for (each,) in engine.rows(f"SELECT DISTINCT datatype FROM {statements}")}
    if all(map(has_one_spelling, datatypes)):
        return statements
    cases = []
    for datatype in sorted(datatypes - WITHOUT_SQL_TYPE):
        if is_valid := validity_sql(datatype):
            text = by_value("t.value", sql_string(datatype))[0]
            if datatype == Kind.DOUBLE.datatype:
                text = lexical_sql("TRY_CAST(t.value AS DOUBLE)", ValueType(Kind.DOUBLE))
            cases.append(f"WHEN t.datatype = {sql_string(datatype)} AND {is_valid('t.value')} THEN {text}")
    clocks = (XSD + name for name in ("time", "dateTime", "dateTimeStamp"))
    odd = stored_spellings(
        f"FROM {statements} WHERE datatype IN {sql_list(WITHOUT_SQL_TYPE)} "
        f"OR datatype IN {sql_list(clocks)} AND contains(value, '24:00:00')",
        engine,
    )
    table, _ = engine.materialize(
        f"SELECT subject, predicate, CASE WHEN stored IS NOT NULL THEN stored {' '.join(cases)} "
        f"ELSE t.value END AS value, t.datatype FROM {statements} t LEFT JOIN {odd} USING (value, datatype)"
    )
    engine.drop(odd)
    return table


def normalised(statements: str) -> str:
    """The statements with their objects `by_value`."""
    value, datatype = by_value("t.value", "t.datatype")
    return f"SELECT subject, predicate, {value} AS value, {datatype} AS datatype FROM ({statements}) t"


def same_statement(spelt: str, normal: str) -> str:
    """A condition on the aliases of a statement as it is spelt, and of a `normalised` one."""
    value, datatype = by_value(f"{spelt}.value", f"{spelt}.datatype")
    return (
        f"{spelt}.subject = {normal}.subject AND {spelt}.predicate = {normal}.predicate "
        f"AND {value} = {normal}.value AND {datatype} = {normal}.datatype"
    )


def too_many(limit: int) -> DataError:
    """The error for a step that passes its size limit."""
    return DataError(
        f"It was stopped at its limit of {limit:,} triples.", "Narrow it, or raise its max_triples."
    )


def kept_within(limit: int, statements: str, engine: Engine) -> tuple[str, int]:
    """The statements as a table, and their number, unless that is more than `limit`."""
    table, count = engine.materialize(f"SELECT {COLUMNS} FROM ({statements}) LIMIT {limit + 1}")
    if count > limit:
        raise too_many(limit)
    return table, count
