"""A graph's triples as SQL on the Parquet: sets of nodes, and the values that they have for a property.

A term is two columns, as in `triples_sql`. Where keys and templates prove a join or a search for repeats
needless, it is left out. This reads rules and not the model, so it serves the user's own mappings too.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from graphingest.mapping.relations import BoundRule, rule_groups
from graphingest.mapping.rule_sets import RuleSet
from graphingest.mapping.rules import TermKind, TermMap, natural_literal
from graphingest.mapping.statements import triples_sql
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.documents import TYPE
from graphingest.rdf.lexical import lexical_sql
from graphingest.rdf.overlap import meets, overlapping_groups
from graphingest.rdf.quotes import sql_string
from graphingest.storage.engine import Engine
from graphingest.storage.rowsets import ColumnSql, rowset_sql

# A rowset's id and a term map on it, which stand for the terms of all its rows.
Origin = tuple[str, TermMap]


@dataclass(frozen=True)
class Nodes:
    """A query with the columns `node` and `node_type`, and no repeats. It reads `rules`.

    Each node begins with one of `beginnings`. All terms of `origins` are among them, and no others if
    `only_origins`.
    """

    sql: str
    rules: tuple[BoundRule, ...] = ()
    beginnings: frozenset[str] = frozenset({""})
    origins: frozenset[Origin] = frozenset()
    only_origins: bool = False

    def has_subjects_of(self, bound: BoundRule) -> bool:
        """Whether all the rule's subjects are known to be among the nodes."""
        return _origin(bound) in self.origins


@dataclass(frozen=True)
class ValueQuery:
    """A query with `node`, `node_type`, `value`, `datatype` and `well_formed`, and no repeats.

    The flags say what is proved for every node without reading the rows. The values have one of
    `datatypes`, unless that is None.
    """

    sql: str
    rules: tuple[BoundRule, ...]
    at_most_one: bool
    at_least_one: bool
    datatypes: frozenset[str] | None

    def surely_have(self, datatype: str) -> bool:
        """Whether all values come from columns of this very type, in which every value fits."""
        return all(_natural_datatype(each) == datatype for each in self.rules)


class TripleQueries:
    """Writes queries on the triples that some rules give."""

    def __init__(self, rules: RuleSet, engine: Engine) -> None:
        self.engine = engine
        self.rules = rules
        self._by_class: dict[str | None, list[BoundRule]] = defaultdict(list)
        for each in rules.giving(TYPE):
            if each.rule.object.kind is not TermKind.LITERAL:
                is_named = each.rule.object.kind is TermKind.IRI and each.rule.predicate.constant
                self._by_class[each.rule.object.constant if is_named else None].append(each)

    def classes(self) -> list[str]:
        """The classes that rules name, and those that the rows name."""
        typing = self.sql(self._by_class.get(None, ()), TYPE)
        found = self.engine.rows(f"SELECT DISTINCT value FROM ({typing}) WHERE datatype = ''")
        return sorted({*filter(None, self._by_class), *(row[0] for row in found)})

    def predicates(self, nodes: Nodes) -> list[str]:
        """The predicates that the nodes can have, in the order of the mapping."""
        rules = self.rules.about(nodes.beginnings)
        found = [each.rule.predicate.constant for each in rules]
        if varying := [each for each in rules if each.rule.predicate.constant is None]:
            query = f"({self.sql(varying)}) t SEMI JOIN ({nodes.sql}) n ON n.node = t.subject"
            found += [
                row[0] for row in self.engine.rows(f"SELECT DISTINCT predicate FROM {query} ORDER BY 1")
            ]
        return list(dict.fromkeys(filter(None, found)))

    def instances(self, classes: Collection[str]) -> Nodes:
        """The nodes that have one of these types."""
        named = [each for iri in sorted(classes) for each in self._by_class.get(iri, ())]
        wanted = ", ".join(map(sql_string, sorted(classes)))
        condition = f"predicate = {sql_string(TYPE)} AND datatype = '' AND value IN ({wanted})"
        return self._subjects(named, self._by_class.get(None, []), condition)

    def subjects(self, rules: Iterable[BoundRule]) -> Nodes:
        """The subjects of these rules."""
        return self._subjects(list(rules), [], "true")

    def subjects_of(self, predicate: str) -> Nodes:
        """The nodes that have this predicate."""
        named, varying = self.rules.naming(predicate), self.rules.naming(None)
        return self._subjects(named, varying, f"predicate = {sql_string(predicate)}")

    def objects_of(self, predicate: str) -> Nodes:
        """The values of this predicate."""
        rules = self.rules.giving(predicate)
        sql = f"SELECT DISTINCT value AS node, datatype AS node_type FROM ({self.sql(rules, predicate)})"
        return Nodes(sql, tuple(rules), frozenset(each.rule.object.beginning for each in rules))

    def untyped(self) -> Nodes:
        """The subjects that have no type."""
        typed = self.subjects_of(TYPE)
        loose = self.subjects(each for each in self.rules if not typed.has_subjects_of(each))
        typing = [each for each in typed.rules if meets(each.rule.subject.beginning, loose.beginnings)]
        sql = f"FROM ({loose.sql}) n ANTI JOIN ({self.sql(typing, TYPE)}) t ON n.node = t.subject"
        return Nodes(sql, (*loose.rules, *typing), loose.beginnings)

    def _subjects(self, named: list[BoundRule], varying: list[BoundRule], condition: str) -> Nodes:
        """All subjects of `named`, and those of `varying` whose statements meet the condition."""
        whole = {_origin(each): each for each in named if each.holds_for_all_rows}
        rest = [each for each in named if _origin(each) not in whole]
        rules = [*whole.values(), *rest, *varying]
        source = f"FROM ({self.sql([*whole.values(), *rest])})"
        if varying:
            source += f" UNION ALL FROM ({self.sql(varying)}) WHERE {condition}"
        distinct = "" if _once_each(rules, inverse=False) else "DISTINCT "
        return Nodes(
            f"SELECT {distinct}subject AS node, '' AS node_type FROM ({source})",
            tuple(rules),
            frozenset(each.rule.subject.beginning for each in rules),
            frozenset(whole),
            only_origins=not rest and not varying,
        )

    def values(self, nodes: Nodes, predicate: str, *, inverse: bool = False) -> ValueQuery:
        """What the predicate leads to from each of the nodes or, if `inverse`, what it leads from."""
        rules = [
            each
            for each in self.rules.giving(predicate)
            if meets((each.rule.object if inverse else each.rule.subject).beginning, nodes.beginnings)
        ]
        columns = (
            "value AS node, datatype AS node_type, subject AS value, '' AS datatype, true AS well_formed"
            if inverse
            else "subject AS node, '' AS node_type, value, datatype, well_formed"
        )
        has_no_repeats = all(len(group) == 1 and group[0].gives_no_repeats for group in rule_groups(rules))
        sql = f"SELECT {'' if has_no_repeats else 'DISTINCT '}{columns} FROM ({self.sql(rules, predicate)})"
        if inverse or not all(map(nodes.has_subjects_of, rules)):
            sql = f"SELECT v.* FROM ({sql}) v SEMI JOIN ({nodes.sql}) n USING (node, node_type)"
        filled = {_origin(each) for each in rules if each.rule.predicate.constant and each.holds_for_all_rows}
        at_least_one = not inverse and nodes.only_origins and nodes.origins <= filled
        datatypes = None if inverse else _datatypes(rules)
        return ValueQuery(sql, tuple(rules), _once_each(rules, inverse=inverse), at_least_one, datatypes)

    def extremes(self, values: ValueQuery) -> str | None:
        """A query with the `value`, `datatype` and `well_formed` of each column's least and greatest value.

        It spells no other value. It is None unless all are stored as typed values.
        """
        parts = []
        for each in values.rules if values.datatypes else ():
            if not (datatype := _natural_datatype(each)) or each.rule.elements:
                return None
            column = ColumnSql(each.rows.by_name[each.rule.object.columns[0]], "r")
            if len(column.column.fields) > 1:
                return None
            ends = f"unnest([min({column.value}), max({column.value})]) AS extreme"
            parts.append(
                f"SELECT {lexical_sql('extreme', column.column.type)} AS value, "
                f"{sql_string(datatype)} AS datatype, true AS well_formed "
                f"FROM (SELECT {ends} FROM {rowset_sql(each.rows, self.engine)} r) WHERE extreme IS NOT NULL"
            )
        return " UNION ALL ".join(parts) or None

    def sql(self, rules: Iterable[BoundRule], predicate: str | None = None) -> str:
        """`triples_sql` on this engine."""
        return triples_sql(rules, self.engine, predicate)


def united(parts: Sequence[Nodes]) -> Nodes:
    """The nodes that are in any of the parts."""
    if len(parts) == 1:
        return parts[0]
    return Nodes(
        " UNION ".join(f"FROM ({each.sql})" for each in parts),
        tuple(rule for each in parts for rule in each.rules),
        frozenset(start for each in parts for start in each.beginnings),
        frozenset(origin for each in parts for origin in each.origins),
        all(each.only_origins for each in parts),
    )


def _natural_datatype(bound: BoundRule) -> str | None:
    term = bound.rule.object
    if bound.rule.join or not term.columns or term != natural_literal(term.columns[0]):
        return None
    column = bound.rows.by_name[term.columns[0]]
    return None if column.misfits else column.type.kind.datatype


def _datatypes(rules: Iterable[BoundRule]) -> frozenset[str] | None:
    """The datatypes that the rules' objects can have, if they are all literals without a language."""
    found = set()
    for each in rules:
        term = each.rule.object
        if term.kind is not TermKind.LITERAL or term.language or each.rule.join:
            return None
        if term.datatype or term.is_template or not term.columns:
            found.add(term.datatype or Kind.STRING.datatype)
        else:
            column = each.rows.by_name[term.columns[0]]
            found |= {column.type.kind.datatype, *[Kind.STRING.datatype] * bool(column.misfits)}
    return frozenset(found)


def _origin(bound: BoundRule) -> Origin:
    return bound.rows.id, bound.rule.subject


def _once_each(rules: Iterable[BoundRule], *, inverse: bool) -> bool:
    """Whether no two statements can have the same subject or, if `inverse`, the same object."""

    def term(bound: BoundRule) -> TermMap:
        return bound.rule.object if inverse else bound.rule.subject

    def is_once(bound: BoundRule) -> bool:
        join, parents = bound.rule.join, bound.parent_rows
        if join and parents and (inverse or not parents.is_key(parent for _, parent in join.conditions)):
            return False
        return term(bound).is_injective and bound.rows.is_key(term(bound).columns)

    groups = overlapping_groups(((term(each).beginning,), each) for each in rules)
    return all(len(group) == 1 and is_once(group[0]) for group in groups)
