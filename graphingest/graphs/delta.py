"""Compares two graphs through their rules and rows, so that the work follows the change."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from graphingest.graphs.components import Graph
from graphingest.mapping.relations import BoundRule, Relation, relation_of
from graphingest.mapping.rules import TermKind
from graphingest.mapping.statements import (
    LinesQuery,
    compile_rules,
    count_lines,
    group_lines_sql,
    lines_part,
    lines_sql,
    scans,
)
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.overlap import overlapping_groups
from graphingest.storage.engine import Engine
from graphingest.storage.keyless import stretches
from graphingest.storage.rowsets import Rowset, same_values_sql

_NATURAL = {kind.datatype for kind in Kind}


@dataclass
class Triples:
    """A set of triples as queries on the engine that computed it."""

    parts: list[LinesQuery] = field(default_factory=list)
    count: int = 0

    def include(self, parts: Sequence[LinesQuery], count: int) -> None:
        """Add triples that are not in the set yet."""
        if count:
            self.parts += parts
            self.count += count


@dataclass(frozen=True)
class Delta:
    """What turns one graph into another.

    A store that keeps `1.50` and `1.5` as one value loses both when either is deleted. `restated` holds the
    triples of the new graph that this could hit, to be inserted again.
    """

    removed: Triples = field(default_factory=Triples)
    added: Triples = field(default_factory=Triples)
    restated: Triples = field(default_factory=Triples)


def delta(old: Graph, new: Graph, engine: Engine) -> Delta:
    """The triples that only the old graph has, and those that only the new one has."""
    result = Delta()
    gone: list[BoundRule] = []
    fresh: list[BoundRule] = []
    successors: dict[BoundRule, BoundRule] = {}
    sides = ((False, old), (True, new))
    for group in overlapping_groups((b.rule.signature, (is_new, b)) for is_new, g in sides for b in g.rules):
        before = [bound for is_new, bound in group if not is_new]
        after = [bound for is_new, bound in group if is_new]
        if {(b.rule, b.scan) for b in before} == {(b.rule, b.scan) for b in after}:
            continue
        if not before or not after:
            gone += before
            fresh += after
        elif len(group) == 2 and _same_rule(before[0], after[0]) and all(map(_stands_alone, before + after)):
            successors[before[0]] = after[0]
        else:
            _compare_groups(before, after, result, engine)
    for rules, triples in ((gone, result.removed), (fresh, result.added)):
        parts = compile_rules(rules, engine)
        triples.include(parts, count_lines(parts, engine))
    for scan in scans(successors):
        _compare_scan(scan, [successors[bound] for bound in scan], result, engine)
    return result


def _same_rule(old: BoundRule, new: BoundRule) -> bool:
    return old.rule == new.rule and old.kinds == new.kinds


def _stands_alone(bound: BoundRule) -> bool:
    """Whether each triple comes from one row, and no other row gives another spelling of its value."""
    rule = bound.rule
    one_per_subject = rule.subject.is_injective and bound.rows.is_key(rule.subject.columns)
    is_canonical = rule.object.datatype is None or (
        rule.object.is_tolerant and rule.object.datatype in _NATURAL
    )
    return bound.gives_no_repeats and (one_per_subject or is_canonical)


def _only_in(left: Relation, right: Relation) -> Relation:
    """The rows of one relation that the other, which has the same columns, does not have."""
    pairs = ((left.column(*used, alias="a"), right.column(*used, alias="b")) for used in left.used)
    return replace(
        left, sql=f"(SELECT a.* FROM {left.sql} a ANTI JOIN {right.sql} b ON {same_values_sql(pairs)})"
    )


def _keep(sql: str, origins: Sequence[BoundRule], triples: Triples, engine: Engine) -> str:
    table, count = engine.materialize(sql)
    triples.include([lines_part(f"FROM {table}", origins)], count)
    return table


def _relation_on(rows: Rowset, scan: Sequence[BoundRule], engine: Engine) -> Relation:
    return relation_of([replace(each, rows=rows) for each in scan], engine)


def _compare_scan(old: Sequence[BoundRule], new: Sequence[BoundRule], result: Delta, engine: Engine) -> None:
    """Rules whose every triple has one row: changed rows alone decide, since no other can give the triple."""
    if new[0].rows.previous == old[0].rows.id and old[0].scan[1:] == new[0].scan[1:]:
        last = new[0].rows.increments[-1]
        touched = [_relation_on(replace(side[0].rows, within=last), side, engine) for side in (old, new)]
        _compare_lines(old, new, touched, result, engine)
        return
    for was, now in stretches(old[0].rows, new[0].rows):
        before, after = _relation_on(was, old, engine), _relation_on(now, new, engine)
        _compare_lines(old, new, [_only_in(before, after), _only_in(after, before)], result, engine)


def _compare_lines(
    old: Sequence[BoundRule], new: Sequence[BoundRule], changed: list[Relation], result: Delta, engine: Engine
) -> None:
    """`changed` has each side's rows that may differ."""
    tables, counts = zip(*(engine.materialize(f"FROM {each.sql}") for each in changed), strict=True)
    if any(counts):  # Most scans of a wide table have no changed column.
        rules = [bound.rule for bound in old]
        before, after = (
            lines_sql(rules, replace(each, sql=table)) for each, table in zip(changed, tables, strict=True)
        )
        _keep(f"FROM ({before}) ANTI JOIN ({after}) USING (line)", old, result.removed, engine)
        _keep(f"FROM ({after}) ANTI JOIN ({before}) USING (line)", new, result.added, engine)
    for table in tables:
        engine.drop(table)


def _compare_groups(
    old: Sequence[BoundRule], new: Sequence[BoundRule], result: Delta, engine: Engine
) -> None:
    """Rules that may repeat each other: a candidate counts only if no rule on the other side gives it."""
    removed = _keep_difference(old, new, result.removed, engine)
    _keep_difference(new, old, result.added, engine)
    literals = [bound for bound in new if bound.rule.object.kind is TermKind.LITERAL]
    if removed and literals and any(bound.rule.object.datatype for bound in (*old, *new)):
        # IRIs hold no spaces, so a line's first two words are its subject and predicate.
        words = " AND ".join(f"split_part(a.line, ' ', {n}) = split_part(b.line, ' ', {n})" for n in (1, 2))
        lines = group_lines_sql(literals, engine)
        _keep(
            f"SELECT DISTINCT a.line FROM ({lines}) a SEMI JOIN {removed} b ON {words}",
            new,
            result.restated,
            engine,
        )


def _keep_difference(
    side: Sequence[BoundRule], other: Sequence[BoundRule], triples: Triples, engine: Engine
) -> str | None:
    """Keep the triples that one side gives and the other does not. Gives their table, if there are any."""
    counterparts = {bound.rule: bound for bound in other}
    candidates = []
    for bound in side:
        relation = relation_of([bound], engine)
        if (counterpart := counterparts.get(bound.rule)) and _same_rule(bound, counterpart):
            if counterpart.scan == bound.scan:
                continue
            relation = _only_in(relation, relation_of([counterpart], engine))
        candidates.append(lines_sql([bound.rule], relation))
    if not candidates:
        return None
    table, count = engine.materialize(f"SELECT DISTINCT line FROM ({' UNION ALL '.join(candidates)})")
    known = group_lines_sql(other, engine)
    kept = _keep(f"FROM {table} ANTI JOIN ({known}) USING (line)", side, triples, engine) if count else None
    engine.drop(table)
    return kept
