"""The SQL of generated R2RML: what graphingest derives from a table, in the dialect of its database."""

import re

from graphingest.mapping.rules import Join
from graphingest.model.description import Job
from graphingest.model.names import take
from graphingest.rdf.quotes import sql_identifier
from graphingest.storage.derived_rows import REFERRED
from graphingest.storage.respellings import EPSG, SHAPES, ListSyntax, TextForm, respelt_sql
from graphingest.storage.rowsets import DERIVED, ROW_IDENTITY, Conversion

_UNORDERED_TYPES = re.compile(r"(?i)json\b|xml|point|line|lseg|box|path|polygon|circle")
_MYSQL = ("mysql", "mariadb")


class LogicalTable:
    """A job's table, with a row for each of some `elements`, or with the rows that it joins `via` a link."""

    def __init__(self, job: Job, elements: str | None = None, via: tuple[Join, Job] | None = None) -> None:
        self._job = job
        self._dialect = job.binding.dialect if job.binding else ""
        self._taken = {name.casefold() for name in job.table.by_name}
        self._names = {each.name: each.column for each in job.mapping.conversions}
        self._computed: list[str] = []
        self._via = via
        self._referred: list[str] = []
        self._list = next((each for each in job.mapping.conversions if each.name == elements), None)
        self._element = take(["element"], self._taken)
        if job.mapping.extraction.identity == (ROW_IDENTITY,):
            self._compute(ROW_IDENTITY, self._row_number(), "row")
        for each in (each for each in job.mapping.conversions if not each.syntax):
            if sql := self._converted(each, self._column(each.column)):
                self._compute(each.name, sql, "code" if each.unmatched else "value" if each.form else "iri")
        if self._list:
            self._names[self._list.name] = self._element

    def name_of(self, column: str) -> str:
        """What a column of a rule is called in the result."""
        if column.startswith(REFERRED) and column not in self._names:
            theirs = column.removeprefix(REFERRED)
            self._names[column] = take([f"referred_{theirs.removeprefix(DERIVED)}"], self._taken)
            self._referred.append(theirs)
        return self._names.get(column, column)

    def joined_column(self, columns: tuple[str, ...], separator: str) -> str:
        """The name of a further column with the values of these that are there."""
        if (key := DERIVED.join(("", *columns))) not in self._names:
            values = [f"NULLIF({self._column(name)}, '')" for name in columns]
            if self._dialect == "sqlite":  # It has CONCAT_WS only since 3.44.
                parts = " || ".join(f"COALESCE({_text(separator)} || {each}, '')" for each in values)
                sql = f"SUBSTR({parts}, {len(separator) + 1})"
            else:
                sql = f"CONCAT_WS({_text(separator)}, {', '.join(values)})"
            is_any = " OR ".join(f"{sql_identifier(name)} IS NOT NULL" for name in columns)
            self._compute(key, f"CASE WHEN {is_any} THEN {sql} END", "label")
        return self._names[key]

    @property
    def table_name(self) -> str:
        """The table's qualified name."""
        return ".".join(sql_identifier(part) for part in self._job.table.id if part)

    @property
    def query(self) -> str | None:
        """The query, unless the table itself has all that the rules read."""
        source = f"({own}\n)" if (own := self._own_query()) else self.table_name
        if self._list and self._list.syntax:
            element, lateral = self._elements(self._list.column, self._list.syntax)
            element = self._converted(self._list, element) or element
            return f"SELECT t.*, {element} AS {sql_identifier(self._element)} FROM {source} t, {lateral}"
        if self._via:
            join, parent = self._via[0], LogicalTable(self._via[1])
            names = ((parent.name_of(each), self._names[REFERRED + each]) for each in self._referred)
            theirs = (f", p.{sql_identifier(name)} AS {sql_identifier(alias)}" for name, alias in names)
            pairs = (f"t.{sql_identifier(own)} = p.{sql_identifier(other)}" for own, other in join.conditions)
            other = f"({parent.query}\n)" if parent.query else parent.table_name
            return f"SELECT t.*{''.join(theirs)} FROM {source} t JOIN {other} p ON {' AND '.join(pairs)}"
        return own

    def _own_query(self) -> str | None:
        table = self._job.table
        names = {name: sql_identifier(name) for name in table.by_name if not name.startswith(DERIVED)}
        own = [
            sql if self._column(name) == sql else f"{self._column(name)} AS {sql}"
            for name, sql in names.items()
        ]
        if not self._computed and not table.row_filter and own == list(names.values()):
            return table.query
        source = f"({table.query}\n) t" if table.query else self.table_name
        condition = f" WHERE {table.row_filter}" if table.row_filter else ""
        return f"SELECT {', '.join([*self._computed, *own])} FROM {source}{condition}"

    def _column(self, name: str) -> str:
        transform = self._job.treatment.transform_of(name)
        return f"RTRIM({sql_identifier(name)})" if transform and transform.unpad else sql_identifier(name)

    def _compute(self, name: str, sql: str, alias: str) -> None:
        self._names[name] = take([alias], self._taken)
        self._computed.append(f"{sql} AS {sql_identifier(self._names[name])}")

    def _row_number(self) -> str:
        # Standard SQL has no digest of a row. The order makes the numbers the same in each query.
        order = ", ".join(
            sql_identifier(column.name)
            for column in self._job.table.columns
            if not column.name.startswith(DERIVED) and not _UNORDERED_TYPES.match(column.declared)
        )
        return f"ROW_NUMBER() OVER ({order and f'ORDER BY {order}'})"

    def _concat(self, *parts: str) -> str:
        return f"CONCAT({', '.join(parts)})" if self._dialect in _MYSQL else " || ".join(parts)

    def _elements(self, column: str, syntax: ListSyntax) -> tuple[str, str]:
        """An element's value, and the FROM item that gives it for a row `t`. Each dialect has its own."""
        text, separator = f"t.{sql_identifier(column)}", _text(syntax.separator)
        if syntax.name == "postgresql":
            return "e.v", f"unnest({text}) e (v)"
        if syntax.name == "json":
            return "e.v", f"""unnest(from_json({text}, '["VARCHAR"]')) e (v)"""
        items = f"""REPLACE(JSON_QUOTE({text}), {separator}, '","')"""
        if self._dialect == "sqlite":
            return "NULLIF(TRIM(e.value), '')", f"json_each('[' || {items} || ']') e"
        if self._dialect in _MYSQL:
            columns = "'$[*]' COLUMNS (v TEXT PATH '$')"
            return "NULLIF(TRIM(e.v), '')", f"JSON_TABLE(CONCAT('[', {items}, ']'), {columns}) e"
        return "NULLIF(TRIM(e.v), '')", f"unnest(string_to_array({text}, {separator})) e (v)"

    def _converted(self, conversion: Conversion, value: str) -> str | None:
        """The conversion of a value, unless a datatype in the term map is all that it needs."""
        if conversion.codes and conversion.unmatched:
            codes = ", ".join(_text(code) for code, _ in conversion.codes)
            return f"CASE WHEN {value} NOT IN ({codes}) THEN {value} END"
        if conversion.codes:
            cases = " ".join(f"WHEN {_text(code)} THEN {_text(iri)}" for code, iri in conversion.codes)
            return f"CASE {value} {cases} END"
        if conversion.iri_ends and not conversion.unmatched:
            start, end = ([_text(each)] if each else [] for each in conversion.iri_ends)
            return self._concat(*start, f"NULLIF(TRIM({value}), '')", *end)
        return self._respelt(value, conversion.form) if conversion.form not in (None, "bytes") else None

    def _respelt(self, value: str, form: TextForm | None) -> str:
        if form == "padded":
            return f"RTRIM({value})"
        if form == "interval":
            return _duration(value)
        if form and form in SHAPES:
            return respelt_sql(f"{value}::text", form)
        srid = f"ST_SRID({value})"
        crs = self._concat(_text(f"<{EPSG}"), srid, _text("> "))
        return self._concat(f"CASE WHEN {srid} IN (0, 4326) THEN '' ELSE {crs} END", f"ST_AsText({value})")


def _duration(interval: str) -> str:
    """PostgreSQL's own text depends on a setting of the session."""

    def parts(*fields: str) -> str:
        spelt = (f"NULLIF(abs(extract({f} FROM {interval}))::float8, 0) || '{f[0].upper()}'" for f in fields)
        return f"concat({', '.join(spelt)})"

    whole = f"concat({parts('year', 'month', 'day')}, 'T' || NULLIF({parts('hour', 'minute', 'second')}, ''))"
    sign = f"CASE WHEN {interval} < '0' THEN '-P' WHEN {interval} >= '0' THEN 'P' END"
    return f"{sign} || COALESCE(NULLIF({whole}, ''), 'T0S')"


def _text(value: str) -> str:
    return sql_identifier(value, "'", "'")
