"""Checks triples maps against a source and turns them into rules, with only the columns that they use."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from graphingest.errors import MappingError, SourceError
from graphingest.mapping.links import matching_columns, with_added_columns
from graphingest.mapping.r2rml.document import LogicalTable, ParentReference, Statement, TriplesMap
from graphingest.mapping.r2rml.identifiers import close_match, find_name, split_qualified
from graphingest.mapping.rules import Join, Reference, Rule, TermMap
from graphingest.mapping.tables import TableMapping
from graphingest.sources.databases.base import Database
from graphingest.sources.schema import ROW_MARKER, Extraction, ForeignKey, Table
from graphingest.sources.selection import with_columns


def resolve_mapping(maps: Sequence[TriplesMap], database: Database) -> list[TableMapping]:
    """One table mapping for each logical table, named after the table or a query's first triples map."""
    return _Resolver(maps, database).mappings()


class _Resolver:
    def __init__(self, maps: Sequence[TriplesMap], database: Database) -> None:
        self._maps = maps
        self._database = database
        self._tables: dict[str, Table] = {}
        self._names = self._find_tables()

    def mappings(self) -> list[TableMapping]:
        rules: dict[str, dict[Rule, None]] = {name: {} for name in self._tables}
        for position, triples_map in enumerate(self._maps):
            subject = self._term(triples_map.subject, position, position)
            for statement in triples_map.statements:
                rules[self._names[position]][self._rule(position, subject, statement)] = None
        used = defaultdict(set)
        for rule in (rule for table_rules in rules.values() for rule in table_rules):
            for name, column in rule.columns_by_table():
                used[name].add(column)
        mappings = []
        for name, whole in self._tables.items():
            table = replace(with_columns(whole, used[name]), foreign_keys=())
            table = table if table.columns else replace(table, columns=(ROW_MARKER,))
            if rules[name] or used[name]:
                mappings.append(TableMapping(name, Extraction(table), tuple(rules[name])))
        return mappings

    def _fault(self, position: int, problem: str, hint: str = "") -> MappingError:
        return MappingError(f"Triples map {self._maps[position].name}: {problem}", hint)

    def _find_tables(self) -> list[str]:
        """Describe each logical table once, and give the name of each triples map's."""
        schemas, listing = self._database.schema_names(), cache(self._database.list_tables)
        sources: list[tuple[str, str] | LogicalTable] = []
        for position, triples_map in enumerate(self._maps):
            if (written := triples_map.table.name) is None:
                sources.append(triples_map.table)
                continue
            *qualifiers, last = split_qualified(written)
            schema = self._find(position, qualifiers[-1], schemas, "schema") if qualifiers else None
            schema = schema or self._database.default_schema
            sources.append((schema, self._find(position, last, listing(schema), "table")))
        named = [source for source in dict.fromkeys(sources) if isinstance(source, tuple)]
        described: dict[tuple[str, str] | LogicalTable, Table] = {}
        for schema in dict.fromkeys(schema for schema, _ in named):
            tables = self._database.describe(schema, [name for each, name in named if each == schema])
            described |= {(schema, table.name): table for table in tables}
        for position, source in enumerate(sources):
            if isinstance(source, LogicalTable) and source not in described:
                described[source] = self._describe_query(position, source.query or "")
        names = {}
        for source, table in described.items():
            name = table.label
            while name in self._tables:
                name += "-query" if table.query else "-table"
            names[source], self._tables[name] = name, table
        return [names[source] for source in sources]

    def _find(self, position: int, written: str, names: Sequence[str] | dict[str, bool], noun: str) -> str:
        if (found := find_name(written, names, ignore_case=self._database.ignores_case)) is None:
            raise self._fault(position, f"the source has no {noun} {written}.", close_match(written, names))
        return found

    def _describe_query(self, position: int, query: str) -> Table:
        try:
            table = self._database.describe_query(self._maps[position].name, query)
        except SourceError as error:
            reason = error.cause.partition(": ")[2]
            hint = "It must be one SELECT statement in the source's own SQL."
            raise self._fault(position, f"the source refuses its rr:sqlQuery: {reason}", hint) from None
        for name, count in Counter(column.name for column in table.columns).items():
            if count > 1:
                raise self._fault(
                    position, f'its rr:sqlQuery has a duplicate column "{name}".', "Rename one with AS."
                )
        return table

    def _column(self, written: str, of_map: int, reported_at: int) -> str:
        table = self._tables[self._names[of_map]]
        found = find_name(
            written, table.by_name, ignore_case=self._database.ignores_case, as_spelt=bool(table.query)
        )
        if found is None:
            where = f"the query of {table.name}" if table.query else f"table {table.label}"
            raise self._fault(
                reported_at, f"{where} has no column {written}.", close_match(written, table.by_name)
            )
        return found

    def _term(self, term: TermMap, of_map: int, reported_at: int) -> TermMap:
        parts = (
            Reference(self._column(part.column, of_map, reported_at)) if isinstance(part, Reference) else part
            for part in term.parts
        )
        return replace(term, parts=tuple(parts))

    def _rule(self, position: int, subject: TermMap, statement: Statement) -> Rule:
        join = None
        if isinstance(reference := statement.object, ParentReference):
            value = self._term(self._maps[reference.parent].subject, reference.parent, reference.parent)
            join = self._join(position, reference)
        else:
            value = self._term(reference, position, position)
        predicate = self._term(statement.predicate, position, position)
        graph = self._term(statement.graph, position, position) if statement.graph else None
        return Rule(
            self._names[position], subject, predicate, value, graph, join, origin=self._maps[position].name
        )

    def _join(self, position: int, reference: ParentReference) -> Join | None:
        name, parent_name = self._names[position], self._names[reference.parent]
        if not reference.conditions:
            if name != parent_name:
                parent = self._maps[reference.parent].name
                problem = (
                    f"it refers to {parent}, which has another logical table, without an rr:joinCondition."
                )
                raise self._fault(position, problem)
            return None
        own = tuple(self._column(written, position, position) for written, _ in reference.conditions)
        referred = tuple(
            self._column(written, reference.parent, position) for _, written in reference.conditions
        )
        parent_table = self._tables[parent_name]
        columns = matching_columns(
            self._tables[name], ForeignKey(own, parent_table.id, referred), parent_table
        )
        self._tables[name] = with_added_columns(self._tables[name], list(columns))
        return Join(parent_name, tuple(zip((column.name for column in columns), referred, strict=True)))
