"""Rules bound to rowsets, and the relation that such rules read, as SQL."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from graphingest.mapping.rules import Join, Rule, constant_iri
from graphingest.mapping.term_sql import Columns
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.overlap import overlapping_groups
from graphingest.rdf.quotes import sql_identifier
from graphingest.storage.derived_rows import ElementRows, JoinedRows
from graphingest.storage.rowsets import ColumnSql, Rowset, comparable, rowset_sql

if TYPE_CHECKING:
    from graphingest.storage.engine import Engine

_PARENT = "parent:"


@dataclass(frozen=True, eq=False)
class BoundRule:
    """A rule with the rows that it reads. If its `mapping` has a remainder, its rowsets' ids stand for it."""

    rule: Rule
    rows: Rowset
    parent_rows: Rowset | None
    mapping: frozenset[str] = frozenset()

    @property
    def scan(self) -> tuple[str, str | None, Join | None]:
        """Equal for rules that can share one pass over their rows."""
        return self.rows.id, self.parent_rows.id if self.parent_rows else None, self.rule.join

    @property
    def kinds(self) -> list[Kind]:
        """The kinds of the columns that the statement is made from."""
        own = [self.rows.by_name[name] for name in self.rule.own_columns]
        parents = (
            [self.parent_rows.by_name[name] for name in self.rule.parent_columns] if self.parent_rows else []
        )
        return [column.type.kind for column in own + parents]

    @property
    def is_row_by_row(self) -> bool:
        """Whether each stored row gives at most one statement, from its own values."""
        return not self.rule.joins and not self.rule.elements

    @property
    def holds_for_all_rows(self) -> bool:
        """Whether each row that has a subject gives a statement."""
        others = set(self.rule.own_columns) - set(self.rule.subject.columns)
        return self.rule.join is None and not any(self.rows.by_name[name].nulls for name in others)

    @property
    def gives_no_repeats(self) -> bool:
        """Whether keys prove that no two rows give the same statement."""
        told = [column for term in self.rule.own_terms if term.is_injective for column in term.columns]
        own_known = self.rows.is_key(told)
        if self.rule.join is None or self.parent_rows is None:
            return own_known
        parent_known = self.rule.object.is_injective and self.parent_rows.is_key(self.rule.parent_columns)
        own_side, parent_side = zip(*self.rule.join.conditions, strict=True)
        if own_known:
            return parent_known or self.parent_rows.is_key(parent_side)
        return parent_known and self.rows.is_key(own_side)


def bind(rules: Iterable[Rule], rowsets: Mapping[str, Rowset]) -> list[BoundRule]:
    """The rules with their rowsets. A join to a table that has no rows stored yet gives nothing."""
    rules = list(rules)
    has_remainder = any(rule.is_remainder for rule in rules)
    mapping = frozenset(rows.id for rows in rowsets.values() if has_remainder)
    return [
        BoundRule(rule, _rows_of(rule, rowsets), rowsets[rule.join.table] if rule.join else None, mapping)
        for rule in rules
        if all(join.table in rowsets for join in rule.joins)
    ]


def _rows_of(rule: Rule, rowsets: Mapping[str, Rowset]) -> Rowset:
    rows = rowsets[rule.table]
    if rule.via:
        return JoinedRows.of(rows, rowsets[rule.via.table], rule.via.conditions)
    return ElementRows.of(rows, rule.elements) if rule.elements else rows


def rule_groups(bound: Iterable[BoundRule]) -> list[list[BoundRule]]:
    """The rules in groups such that rules of different groups never give the same statement."""
    groups = []
    for group in overlapping_groups((each.rule.signature, each) for each in bound):
        remainder = [each for each in group if each.rule.is_remainder]
        if remainder and len({each.mapping for each in group}) == 1:
            others = [each for each in group if not each.rule.is_remainder]
            groups += overlapping_groups((each.rule.signature, each) for each in remainder) + rule_groups(
                others
            )
        else:
            groups.append(group)
    return groups


@dataclass(frozen=True)
class RuleRow:
    """A rule on one row, and on the parent's row if it joins. All SQL for rules is written from this.

    `own` gives the columns of the rule's table, and `of_object` those that its object is made from.
    """

    rule: Rule
    own: Columns
    of_object: Columns

    @property
    def joined(self) -> list[str]:
        """The conditions under which the two rows belong together."""
        pairs = self.rule.join.conditions if self.rule.join else ()
        return [" = ".join(comparable(self.own(own), self.of_object(parent))) for own, parent in pairs]

    @property
    def present(self) -> list[str]:
        """The conditions under which the rows give a statement: no value that it needs is NULL."""
        rule = self.rule
        if rule.object.separator is not None:  # Any one of its values is enough.
            others = replace(self, rule=replace(rule, object=constant_iri("")))
            values = list(map(self.own, rule.object.columns))
            is_certain = not all(each.column.nulls for each in values)
            return others.present + ([] if is_certain else [f"({' OR '.join(c.present for c in values)})"])
        read = [*map(self.own, rule.own_columns), *map(self.of_object, rule.parent_columns)]
        return [each.present for each in read if each.column.nulls]

    @property
    def condition(self) -> str:
        """`present` as one expression."""
        return " AND ".join(self.present) or "true"


def columns_of(rows: Rowset, alias: str) -> Columns:
    """The columns of a rowset that is read under an alias."""
    return lambda name: ColumnSql(rows.by_name[name], alias)


@dataclass(frozen=True)
class Relation:
    """A FROM item with the columns that some rules of one scan read, and no others."""

    sql: str
    rows: Rowset
    parent_rows: Rowset | None
    used: tuple[tuple[str, bool], ...]

    def column(self, name: str, of_parent: bool = False, alias: str = "r") -> ColumnSql:
        """Expressions on a column, where the relation has the given alias."""
        if of_parent and self.parent_rows:
            return ColumnSql(self.parent_rows.by_name[name], alias, _PARENT)
        return ColumnSql(self.rows.by_name[name], alias)

    def row(self, rule: Rule, alias: str = "r") -> RuleRow:
        """One of the relation's rules on its row."""
        own = partial(self.column, alias=alias)
        return RuleRow(rule, own, partial(own, of_parent=rule.join is not None))


def relation_of(scan: Sequence[BoundRule], engine: "Engine", *, distinct: bool = False) -> Relation:
    """The relation of rules that share a scan. `distinct` drops rows that agree on all columns used."""
    rows, parent_rows, join = scan[0].rows, scan[0].parent_rows, scan[0].rule.join
    own = list(dict.fromkeys(name for each in scan for name in each.rule.own_columns))
    parents = list(dict.fromkeys(name for each in scan for name in each.rule.parent_columns))
    outputs = _fields(rows, own, "c", "")
    if join and parent_rows and _joins_itself(scan[0]):
        present = (ColumnSql(rows.by_name[name], "c").present for name, _ in join.conditions)
        source = f"{rowset_sql(rows, engine)} c WHERE {' AND '.join(present)}"
        outputs += _fields(rows, parents, "c", _PARENT)
    elif join and parent_rows:
        own_side, parent_side = zip(*join.conditions, strict=True)
        # A row's repeats would be multiplied by the rows that it joins, so they go first.
        left, right = rowset_sql(rows, engine), rowset_sql(parent_rows, engine)
        if distinct or not parent_rows.is_key(parent_side):
            left = join_side(rows, [*own, *own_side], left)
        right = join_side(parent_rows, [*parents, *parent_side], right)
        row = RuleRow(scan[0].rule, columns_of(rows, "c"), columns_of(parent_rows, "p"))
        source = f"{left} c JOIN {right} p ON {' AND '.join(row.joined)}"
        outputs += _fields(parent_rows, parents, "p", _PARENT)
    else:
        source = f"{rowset_sql(rows, engine)} c"
    sql = f"(SELECT {'DISTINCT ' if distinct else ''}{', '.join(outputs) or '1'} FROM {source})"
    return Relation(
        sql, rows, parent_rows, (*((name, False) for name in own), *((name, True) for name in parents))
    )


def _joins_itself(bound: BoundRule) -> bool:
    """Whether a key proves that each row's parent is that row."""
    conditions = bound.rule.join.conditions if bound.rule.join else ()
    is_alike = bound.rows == bound.parent_rows and all(own == parent for own, parent in conditions)
    return is_alike and bound.rows.is_key(own for own, _ in conditions)


def thinned_relation(bound: BoundRule, engine: "Engine") -> Relation:
    """A rule's relation without rows that only repeat a statement, unless DISTINCT could take 0 for -0."""
    return relation_of(
        [bound], engine, distinct=not bound.gives_no_repeats and Kind.DOUBLE not in bound.kinds
    )


def _fields(rowset: Rowset, names: Iterable[str], alias: str, prefix: str) -> list[str]:
    fields = dict.fromkeys(field for name in names for field in rowset.by_name[name].fields)
    return [f"{alias}.{sql_identifier(field)} AS {sql_identifier(prefix + field)}" for field in fields]


def join_side(rowset: Rowset, names: Sequence[str], source: str) -> str:
    """A FROM item with the different values that some columns have in `source`, which holds the rowset."""
    if rowset.is_key(names):
        return source
    columns = (ColumnSql(rowset.by_name[name], "s") for name in names)
    # DISTINCT alone would take the doubles 0 and -0 for one.
    signs = [f"signbit({each.value})" for each in columns if each.column.type.kind is Kind.DOUBLE]
    return f"(SELECT DISTINCT {', '.join([*_fields(rowset, names, 's', ''), *signs])} FROM {source} s)"
