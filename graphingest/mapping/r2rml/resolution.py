"""Checks triples maps against a source and turns them into rules, with only the columns that they use."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from graphingest.errors import suggest
from graphingest.mapping.links import spelt_alike
from graphingest.mapping.r2rml.document import MappedStatement, ParentReference, TriplesMap, read_mapping
from graphingest.mapping.r2rml.logical_tables import LogicalTables, close_match, find_name
from graphingest.mapping.rml.formulas import Computed, conversion_for, fault_in
from graphingest.mapping.rml.source_tables import on_source
from graphingest.mapping.rules import Join, Reference, Rule, TermMap
from graphingest.mapping.tables import TableMapping
from graphingest.rdf.datatypes import Kind
from graphingest.sources.opened import OpenSource
from graphingest.sources.schema import ROW_MARKER, Extraction, Table
from graphingest.sources.selection import with_columns
from graphingest.storage.rowsets import ROW_IDENTITY, Conversion


def table_mappings(
    document: str,
    database: OpenSource,
    base: str | None,
    default_base: str,
    earlier_names: Mapping[str, str] | None = None,
    *,
    allows_spaces: bool = False,
) -> list[TableMapping]:
    """Compile a user's mapping document for a source, giving one table mapping for each logical table.

    Each is named after its table. A query keeps its name in `earlier_names`, or else takes that of its first
    triples map. Relative IRIs get `base`, else the document's own, else `default_base`.
    """
    maps = on_source(read_mapping(document, base, default_base, allows_spaces=allows_spaces), database)
    return _Resolver(maps, database, LogicalTables(maps, database, earlier_names or {})).mappings()


class _Resolver:
    """Triples maps are known by their position in the document."""

    def __init__(self, maps: Sequence[TriplesMap], database: OpenSource, tables: LogicalTables) -> None:
        self._maps = maps
        self._database = database
        self._tables = tables
        self._joined: dict[str, tuple[str, str]] = {}
        self._origins: dict[str, set[tuple[str, str, str]]] = defaultdict(set)
        self._computed: dict[str, Conversion] = {}
        self._lists: set[str] = set()

    def mappings(self) -> list[TableMapping]:
        rules: dict[str, dict[Rule, None]] = defaultdict(dict)
        used = defaultdict(set)
        for position, triples_map in enumerate(self._maps):
            subject = self._term(triples_map.subject, position)
            for statement in triples_map.statements:
                rule = self._rule(position, subject, statement)
                rules[rule.table][rule] = None
                for name, column in rule.columns_by_table():
                    used[name].add(column)
        mappings, needed = [], {name for name in self._tables.by_name if rules[name] or used[name]}
        for name, whole in self._tables.by_name.items():
            read = self._inputs(used[name])
            table = replace(with_columns(whole, read), foreign_keys=())
            table = table if table.columns else replace(table, columns=(ROW_MARKER,))
            if name in needed:
                follows = tuple(each for each in self._joined.get(name, ()) if each in needed)
                origins = tuple(sorted(self._origins[name]))
                extraction = Extraction(table, (ROW_IDENTITY,) if ROW_IDENTITY in read else ())
                computed = tuple(self._computed[each] for each in sorted(used[name] & self._computed.keys()))
                mappings.append(
                    TableMapping(name, extraction, tuple(rules[name]), follows, computed, whole, origins)
                )
        return mappings

    def _inputs(self, names: Iterable[str]) -> list[str]:
        """The columns that must be read for these, some of which may be computed."""
        own = (self._computed[name].inputs if name in self._computed else (name,) for name in names)
        return list(dict.fromkeys(chain.from_iterable(own)))

    def _column(self, written: str, position: int, owner: int) -> str:
        table = self._tables.by_name[self._tables.names[position]]
        logical = self._maps[position].table
        if written == ROW_IDENTITY:
            return written
        if logical.file:
            alike = [name for name in table.by_name if name.casefold() == written.strip().casefold()]
            if written not in table.by_name and len(alike) != 1:
                problem = f"{logical.file.file} has no column {written}."
                raise self._maps[owner].fault(problem, suggest(written, table.by_name))
            return written if written in table.by_name else alike[0]
        as_spelt = bool(table.query) or logical.is_rml
        found = find_name(written, table.by_name, ignore_case=self._database.ignores_case, as_spelt=as_spelt)
        if found is None:
            where = f"the query of {table.name}" if table.query else f"table {table.label}"
            raise self._maps[owner].fault(
                f"{where} has no column {written}.", close_match(written, table.by_name)
            )
        return found

    def _term(self, term: TermMap, position: int) -> TermMap:
        parts = (
            part if isinstance(part, str) else Reference(self._resolved(part, position, position))
            for part in term.parts
        )
        term = replace(term, parts=tuple(parts))
        return self._checked(term, position) if term.is_tolerant else term

    def _checked(self, term: TermMap, position: int) -> TermMap:
        """The term on a column that keeps apart the values that do not fit its datatype."""
        (name,), columns = term.columns, self._tables.by_name[self._tables.names[position]].by_name
        if name in columns and columns[name].type.kind.datatype == term.datatype:
            return term
        conversion = replace(
            self._computed.get(name) or Conversion(name, Kind.STRING), datatype=term.datatype
        )
        self._computed[conversion.name] = conversion
        return replace(term, parts=(Reference(conversion.name),))

    def _resolved(self, reference: Reference, position: int, owner: int) -> str:
        """The name of a column of the table, or of one that is computed from them."""
        if not isinstance(reference, Computed):
            return self._column(reference.column, position, owner)
        conversion = conversion_for(reference).renamed(lambda written: self._column(written, position, owner))
        if conversion.name not in self._computed and (fault := fault_in(conversion)):
            raise self._maps[owner].fault(f"a function cannot be run: {fault}")
        self._computed[conversion.name] = conversion
        self._lists |= {conversion.name} if reference.formula.is_list else set()
        return conversion.name

    def _moved(self, name: str, aliases: Mapping[str, str]) -> str:
        """What a column is called in a query that gives the table's columns under other names."""
        if name not in self._computed:
            return aliases[name]
        conversion = self._computed[name].renamed(aliases.__getitem__)
        self._computed[conversion.name] = conversion
        self._lists |= {conversion.name} if name in self._lists else set()
        return conversion.name

    def _with_elements(self, rule: Rule, owner: TriplesMap) -> Rule:
        """A function that gives a list gives a statement for each element."""
        own_side, parent_side = zip(*rule.join.conditions, strict=True) if rule.join else ((), ())
        lists = self._lists.intersection((*rule.own_columns, *own_side))
        if len(lists) > 1 or self._lists.intersection((*rule.parent_columns, *parent_side)):
            raise owner.fault(
                "a statement can take a list from only one function, and not from the parent of a join."
            )
        return replace(rule, elements=lists.pop()) if lists else rule

    def _rule(self, position: int, subject: TermMap, statement: MappedStatement) -> Rule:
        owner, reference = self._maps[position], statement.object
        if isinstance(reference, ParentReference):
            value = self._term(self._maps[reference.parent].subject, reference.parent)
        else:
            value = self._term(reference, position)
        predicate = self._term(statement.predicate, position)
        graph = self._term(statement.graph, position) if statement.graph else None
        rule = Rule(self._tables.names[position], subject, predicate, value, graph, origin=owner.name)
        if statement.tag:
            rule = replace(rule, requires=(self._resolved(statement.tag, position, position),))
        if isinstance(reference, ParentReference):
            rule = self._with_join(rule, position, reference)
        return self._with_elements(rule, owner)

    def _with_join(self, rule: Rule, position: int, reference: ParentReference) -> Rule:
        owner, parent_name = self._maps[position], self._tables.names[reference.parent]
        if not reference.conditions:
            if rule.table != parent_name:
                parent = self._maps[reference.parent].name
                raise owner.fault(
                    f"it refers to {parent}, which has another logical table, without an rr:joinCondition."
                )
            return rule
        conditions = tuple(
            (self._resolved(own, position, position), self._resolved(referred, reference.parent, position))
            for own, referred in reference.conditions
        )
        joined = replace(rule, join=Join(parent_name, conditions))
        child, parent_table = self._tables.by_name[rule.table], self._tables.by_name[parent_name]
        if ROW_IDENTITY in self._inputs((*joined.own_columns, *joined.parent_columns)) or any(
            name in self._computed for pair in conditions for name in pair
        ):
            return joined  # The source does not have those columns, so it cannot make the join.
        pairs = [(child.by_name[own], parent_table.by_name[referred]) for own, referred in conditions]
        if all(spelt_alike(own, referred) and own.type.kind is not Kind.DOUBLE for own, referred in pairs):
            return _without_self_join(joined)
        return self._on_joint_query(joined, Join(parent_name, conditions), owner)

    def _on_joint_query(self, rule: Rule, join: Join, owner: TriplesMap) -> Rule:
        """The rule on its joint SQL query (R2RML 8), where only the database knows which values are equal."""
        quote = self._database.quote
        own = {name: f"child{number}" for number, name in enumerate(self._inputs(rule.own_columns), 1)}
        parents = {
            name: f"parent{number}" for number, name in enumerate(self._inputs(rule.parent_columns), 1)
        }
        outputs = [
            f"{side}.{quote(name)} AS {alias}"
            for side, names in (("c", own), ("p", parents))
            for name, alias in names.items()
        ]
        own_side, parent_side = zip(*join.conditions, strict=True)
        parent = self._without_repeats(join.table, [*parents, *parent_side])
        if _has_key(self._tables.by_name[join.table], parent_side):
            child = self._database.relation_sql(self._tables.by_name[rule.table])
        else:
            child = self._without_repeats(rule.table, [*own, *own_side])
        condition = " AND ".join(f"c.{quote(a)} = p.{quote(b)}" for a, b in join.conditions)
        query = f"SELECT {', '.join(outputs) or '1 AS matched'} FROM {child} c JOIN {parent} p ON {condition}"
        name = self._tables.add_query(
            owner, f"{rule.table}+{join.table}", query, f"its join with {join.table}"
        )
        self._joined[name] = rule.table, join.table
        for table, aliases in ((rule.table, own), (join.table, parents)):
            self._origins[name] |= {(alias, table, column) for column, alias in aliases.items()}
        of_child, of_parent = partial(self._moved, aliases=own), partial(self._moved, aliases=parents)
        subject, predicate = (term.renamed(of_child) for term in (rule.subject, rule.predicate))
        graph = rule.graph.renamed(of_child) if rule.graph else None
        return Rule(name, subject, predicate, rule.object.renamed(of_parent), graph, origin=rule.origin)

    def _without_repeats(self, name: str, columns: Sequence[str]) -> str:
        """One side of a join. A row's repeats would be multiplied by the rows that it joins."""
        table = self._tables.by_name[name]
        if _has_key(table, columns):
            return self._database.relation_sql(table)
        return self._database.distinct_sql(table, list(dict.fromkeys(columns)))


def _has_key(table: Table, columns: Sequence[str]) -> bool:
    return any(set(key) <= set(columns) for key in table.keys)


def _without_self_join(rule: Rule) -> Rule:
    """The rule on one row, if it joins its own table and the rows agree on all that one of them gives."""
    assert rule.join
    shared = [own for own, parent in rule.join.conditions if own == parent]
    if rule.join.table != rule.table or len(shared) < len(rule.join.conditions):
        return rule
    if not any(set(side) <= set(shared) for side in (rule.own_columns, rule.parent_columns)):
        return rule
    alone = replace(rule, join=None)
    # A row with a NULL there would have joined none.
    return replace(alone, requires=tuple(name for name in shared if name not in alone.own_columns))
