"""Compiles the kinds of constraint that graphingest generates to queries for their results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pyoxigraph import Literal, NamedNode

from graphingest.model.shacl import key_select
from graphingest.quality.triples import Nodes, ValueQuery, united
from graphingest.quality.validation.conditions import (
    Conditions,
    NotSqlError,
    comparison,
    count_of,
    parameters,
    require_comparable,
)
from graphingest.quality.validation.shapes import ShapesGraph, Term
from graphingest.quality.validation.targets import Targets
from graphingest.rdf.namespaces import SH
from graphingest.rdf.quotes import sql_string

_PAIRS = {"lessThan": ("<", "less than"), "lessThanOrEquals": ("<=", "at most")}
_NO_VALUE = "NULL::VARCHAR AS value, NULL::VARCHAR AS datatype"


@dataclass(frozen=True)
class Check:
    """A query with `node`, `node_type`, `value` and `datatype` for each result of one constraint.

    `owner` is the shape that has the target, and `source` the SPARQL constraint, if it is one.
    """

    owner: Term
    shape: Term
    path: Term | None
    component: str
    messages: tuple[Term, ...]
    sql: str
    source: Term | None = None


class Compiler:
    """A constraint that the rowsets' types, keys and NULL counts prove to hold gives no check."""

    def __init__(self, shapes: ShapesGraph, targets: Targets) -> None:
        self._shapes = shapes
        self._targets = targets
        self._triples = targets.triples

    def property_checks(self, owner: Term, shape: Term, focus: Nodes) -> list[Check]:
        """The checks of a property shape whose path is a predicate or its inverse."""
        shapes, path = self._shapes, self._shapes.only(shape, SH + "path")
        predicate = path if isinstance(path, NamedNode) else path and shapes.only(path, SH + "inversePath")
        constraints = parameters(shapes, shape)
        if not isinstance(predicate, NamedNode):
            raise NotSqlError
        if not shapes.is_active(shape):
            return []
        values, checks = self._triples.values(focus, predicate.value, inverse=predicate != path), []
        conditions = Conditions(shapes, self._targets, values.datatypes)
        for parameter, argument in constraints:
            name = parameter.removeprefix(SH)
            if name in ("minCount", "maxCount"):
                limit = count_of(argument)
                sql = (
                    _too_few(focus, values, limit) if name == "minCount" else _too_many(values, limit)
                ) or ""
                fault = f"has {'fewer' if name == 'minCount' else 'more'} values than {limit}"
            elif (
                name == "datatype" and isinstance(argument, NamedNode) and values.surely_have(argument.value)
            ):
                continue
            elif name in (*_PAIRS, "disjoint") and isinstance(argument, NamedNode):
                sql = self._pair_check(name, values, self._triples.values(focus, argument.value))
                words = _PAIRS[name][1] if name in _PAIRS else "different from"
                fault = f"has a value that is not {words} its {shapes.name(argument)}"
            else:
                condition, wanted = conditions.of(shape, parameter, argument)
                if any(
                    self._holds_at_extremes(values, each) for each in conditions.bounds(parameter, argument)
                ):
                    continue
                sql = f"SELECT node, node_type, value, datatype FROM ({values.sql}) WHERE NOT ({condition})"
                fault = f"has a value that is not {wanted}"
            messages = tuple(shapes.values(shape, SH + "message")) or (Literal(f"The node {fault}."),)
            component = f"{SH}{name[0].upper()}{name[1:]}ConstraintComponent"
            checks += [Check(owner, shape, path, component, messages, sql)] if sql else []
        return checks

    def _holds_at_extremes(self, values: ValueQuery, bound: str) -> bool:
        """A bound that the least and the greatest value meet is met by all. NaN counts as the greatest."""
        extremes = self._triples.extremes(values)
        query = f"SELECT count(*) FROM ({extremes}) WHERE NOT ({bound})"
        return bool(extremes) and not self._triples.engine.number(query)

    def _pair_check(self, name: str, values: ValueQuery, others: ValueQuery) -> str:
        """A result for each pair of a node's values that is not in order or, for sh:disjoint, is the same."""
        if name == "disjoint":
            wrong = "a.value = b.value AND a.datatype = b.datatype"
        else:
            cases = "".join(
                f" WHEN a.datatype = {sql_string(one)} AND b.datatype = {sql_string(other)} THEN "
                + comparison("a.value", _PAIRS[name][0], "b.value", (one, other))
                for one in sorted(require_comparable(values.datatypes))
                for other in sorted(require_comparable(others.datatypes))
            )
            wrong = (
                f"NOT coalesce(CASE WHEN NOT (a.well_formed AND b.well_formed) THEN false{cases} END, false)"
            )
        return (
            f"SELECT node, node_type, a.value, a.datatype FROM ({values.sql}) a "
            f"JOIN ({others.sql}) b USING (node, node_type) WHERE {wrong}"
        )

    def key_checks(self, shape: Term, constraint: Term, focus: Nodes) -> list[Check]:
        """The check for a SPARQL constraint that is, to the letter, the generated one for a key."""
        shapes, select = self._shapes, self._shapes.only(constraint, SH + "select")
        iris = re.findall("<([^<>]*)>", select.value) if select else []
        key, messages = iris[: len(iris) // 2], shapes.values(constraint, SH + "message")
        if not (
            select and key and select.value == key_select(key, iris[-1]) and shapes.is_active(constraint)
        ):
            raise NotSqlError
        if not all(":" in iri for iri in iris) or any("{" in each.value for each in messages):
            raise NotSqlError
        others = self._triples.instances([iris[-1]])
        parts = [self._triples.values(united([focus, others]), iri) for iri in key]
        if _is_verified_key(parts):
            return []
        columns = ", ".join(f"v{at}, t{at}" for at in range(len(key)))
        first, *rest = (
            f"(SELECT node, value AS v{at}, datatype AS t{at} FROM ({each.sql})) k{at}"
            for at, each in enumerate(parts)
        )
        sql = (
            f"WITH keyed AS (FROM {first}{''.join(f' JOIN {each} USING (node)' for each in rest)}), "
            f"owners AS (SELECT {columns}, min(node) AS one, max(node) AS other FROM keyed "
            f"SEMI JOIN ({others.sql}) o USING (node) GROUP BY ALL) "
            f"SELECT node, node_type, node AS value, node_type AS datatype FROM ({focus.sql}) "
            f"WHERE node_type = '' AND node IN "
            f"(SELECT node FROM keyed JOIN owners USING ({columns}) WHERE node <> one OR node <> other)"
        )
        said = tuple(messages or shapes.values(shape, SH + "message")) or (Literal("The key is not unique."),)
        return [Check(shape, shape, None, SH + "SPARQLConstraintComponent", said, sql, constraint)]


def _is_verified_key(parts: Sequence[ValueQuery]) -> bool:
    """Whether the values all come from one row, and spell out a key that was verified on its rowset."""
    rules = [each for part in parts for each in part.rules]
    return (
        all(part.at_most_one and len(part.rules) == 1 for part in parts)
        and len({(each.rows.id, each.rule.subject) for each in rules}) == 1
        and all(each.rule.join is None and each.rule.object.is_injective for each in rules)
        and rules[0].rows.is_key(name for each in rules for name in each.rule.object.columns)
    )


def _too_few(focus: Nodes, values: ValueQuery, least: int) -> str | None:
    if least <= values.at_least_one:
        return None
    enough = values.sql if least == 1 else _counted(values, f">= {least}")
    return (
        f"SELECT node, node_type, {_NO_VALUE} FROM ({focus.sql}) ANTI JOIN ({enough}) USING (node, node_type)"
    )


def _too_many(values: ValueQuery, most: int) -> str | None:
    if most and values.at_most_one:
        return None
    return f"SELECT node, node_type, {_NO_VALUE} FROM ({_counted(values, f'> {most}')})"


def _counted(values: ValueQuery, comparison: str) -> str:
    return f"SELECT node, node_type FROM ({values.sql}) GROUP BY node, node_type HAVING count(*) {comparison}"
