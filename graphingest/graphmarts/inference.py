"""Inference on a graph: reads the triples that some axiom can act on, and finds their closure.

A domain that the rules already state costs nothing.
"""

from collections.abc import Iterable
from itertools import filterfalse

import pyarrow as pa
from pyoxigraph import NamedNode, Triple

from graphingest.graphmarts.closure import (
    AXIOMS,
    CHARACTERISTICS,
    DOMAIN,
    INVERSE,
    RANGE,
    SAME,
    SAME_CLASS,
    SAME_PROPERTY,
    SUBCLASS,
    SUBPROPERTY,
    SYMMETRIC,
    TRANSITIVE,
    Closure,
)
from graphingest.graphmarts.statements import (
    COLUMNS,
    has_one_spelling,
    in_batches,
    normalised,
    rules_naming,
    same_statement,
    sql_list,
    values_sql,
)
from graphingest.graphs.rdf_files import NO_STATEMENTS
from graphingest.mapping.relations import BoundRule
from graphingest.mapping.rules import TermKind
from graphingest.quality.triples import TripleQueries
from graphingest.rdf.documents import TYPE

_BOTH_WAYS = INVERSE, SAME_CLASS, SAME_PROPERTY
_BUILT_IN = [
    *((each, TYPE, TRANSITIVE) for each in (SUBCLASS, SUBPROPERTY, SAME)),
    *((each, TYPE, SYMMETRIC) for each in (SAME, *_BOTH_WAYS)),
]


def _giving(predicates: Iterable[str], classes: Iterable[str]) -> str:
    """A condition on a statement: it has one of the predicates, or gives one of the types."""
    is_typing = f"predicate = '{TYPE}' AND datatype = '' AND value IN {sql_list(classes)}"
    return f"predicate IN {sql_list(predicates)} OR {is_typing}"


class Reasoner:
    """Works out what follows from a graph's triples and the axioms of some models."""

    def __init__(self, triples: TripleQueries, models: Iterable[Triple], limit: int) -> None:
        self._triples = triples
        self._engine = triples.engine
        self._limit = limit
        # What has been read so far, and what is known to follow from the rest.
        self._given, _ = self._engine.materialize(f"SELECT *, true AS is_stated FROM ({NO_STATEMENTS})")
        self._predicates: set[str] = set()
        self._classes: set[str] = set()
        self._typings: set[tuple[str, ...]] = set()
        self._same = 0
        axioms = _BUILT_IN + [
            (each.subject.value, each.predicate.value, each.object.value)
            for each in models
            if isinstance(each.subject, NamedNode) and isinstance(each.object, NamedNode)
            if each.predicate.value in (SAME, *AXIOMS) or each.object.value in CHARACTERISTICS
        ]
        self._engine.append(
            self._given, "*, '', true", pa.table(dict(zip("spo", zip(*axioms, strict=True), strict=True)))
        )

    def infer(self) -> str:
        """A table of the statements that follow, and that the graph does not have."""
        self._read({SAME, *AXIOMS}, set(CHARACTERISTICS))
        self._assume(
            f"SELECT value, predicate, subject, '' FROM {self._given} "
            f"WHERE predicate IN {sql_list(_BOTH_WAYS)} AND datatype = ''"
        )
        while True:  # Only axioms that follow from others take a further pass.
            self._read_what_axioms_need()
            closure = Closure(self._given, self._engine, self._limit)
            if not self._assume(f"FROM {closure.unapplied()}"):
                break
            closure.drop()
        derived = closure.derived()
        closure.drop()
        self._engine.drop(self._given)
        return self._without_stated(derived)

    def _assume(self, statements: str) -> int:
        return self._engine.number(f"INSERT INTO {self._given} SELECT *, false FROM ({statements})")

    def _read_where(self, rules: Iterable[BoundRule], condition: str) -> None:
        for batch in in_batches(rules):
            self._engine.rows(
                f"INSERT INTO {self._given} SELECT {COLUMNS}, true FROM ({self._triples.sql(batch)}) "
                f"WHERE {condition}"
            )

    def _read(self, predicates: set[str], classes: set[str]) -> None:
        """Read all triples with these predicates, and those that give these types."""
        predicates, classes = predicates - self._predicates, classes - self._classes
        self._predicates |= predicates
        self._classes |= classes
        rules = self._rules_giving(predicates, classes)
        # DuckDB plans a condition anew for each rule, which takes long if it names a thousand classes.
        self._read_where(filterfalse(self._is_unread, rules), "true")
        self._read_where(filter(self._is_unread, rules), _giving(predicates, classes))

    def _rules_giving(self, predicates: Iterable[str], classes: set[str]) -> list[BoundRule]:
        rules = self._triples.rules
        typing = rules.giving(TYPE) if classes else []
        return [
            *(rule for each in sorted(predicates) for rule in rules.giving(each)),
            *(each for each in typing if (name := each.rule.object.constant) is None or name in classes),
        ]

    def _is_unread(self, bound: BoundRule) -> bool:
        """Whether the rule can give a statement that `_read` has not been asked for."""
        predicate = bound.rule.predicate.constant
        is_read_type = predicate == TYPE and bound.rule.object.constant in self._classes
        return predicate not in self._predicates and not is_read_type

    def _read_what_axioms_need(self) -> None:
        axioms = self._engine.rows(
            f"SELECT DISTINCT subject, predicate, value FROM {self._given} "
            f"WHERE datatype = '' AND ({_giving(AXIOMS, CHARACTERISTICS)})"
        )
        about_classes, typing = (SUBCLASS, SAME_CLASS), (DOMAIN, RANGE)
        self._read(
            {subject for subject, kind, _ in axioms if kind not in about_classes + typing},
            {subject for subject, kind, _ in axioms if kind in about_classes},
        )
        typings = {each for each in axioms if each[1] in typing and each[0] not in self._predicates}
        self._type_by_use(typings - self._typings)
        self._read_about_the_same()

    def _type_by_use(self, axioms: set[tuple[str, ...]]) -> None:
        """Domains and ranges need only the different subjects and objects whose type no rule states."""
        self._typings |= axioms
        for kind, column in ((DOMAIN, "subject"), (RANGE, "value")):
            own = [(predicate, class_iri) for predicate, each, class_iri in sorted(axioms) if each == kind]
            rules = [
                rule
                for predicate, class_iri in own
                for rule in self._triples.rules.giving(predicate)
                if (kind == RANGE and rule.rule.object.kind is not TermKind.LITERAL)
                or (kind == DOMAIN and not self._triples.instances([class_iri]).has_subjects_of(rule))
            ]
            for batch in in_batches(rules):
                self._assume(
                    f"SELECT DISTINCT t.{column}, '{TYPE}', a.class, '' FROM ({self._triples.sql(batch)}) t "
                    f"JOIN {values_sql(own, 'a', 'predicate, class')} USING (predicate)"
                )

    def _read_about_the_same(self) -> None:
        nodes, count = self._engine.materialize(
            f"SELECT DISTINCT unnest([subject, value]) FROM {self._given} "
            f"WHERE predicate = '{SAME}' AND datatype = ''"
        )
        if count > self._same:
            self._same = count
            unread = list(filter(self._is_unread, self._triples.rules))
            self._read_where(
                rules_naming(unread, f"FROM {nodes}", self._engine),
                f"subject IN (FROM {nodes}) OR predicate IN (FROM {nodes}) "
                f"OR datatype = '' AND value IN (FROM {nodes})",
            )

    def _without_stated(self, derived: str) -> str:
        """The graph can have a statement among those that were not read, or with another spelling."""
        kinds = self._engine.rows(
            f"SELECT DISTINCT predicate, if(predicate = '{TYPE}', value, ''), datatype FROM {derived}"
        )
        predicates = {predicate for predicate, _, _ in kinds} - {TYPE}
        classes = {name for predicate, name, _ in kinds if predicate == TYPE}
        respellable = {predicate for predicate, _, datatype in kinds if not has_one_spelling(datatype)}
        for batch in in_batches(
            filter(self._is_unread, self._rules_giving(predicates - respellable, classes))
        ):
            derived = self._without(derived, self._triples.sql(batch), f"USING ({COLUMNS})")
        for batch in in_batches(self._rules_giving(respellable, set())):
            stated = normalised(self._triples.sql(batch))
            derived = self._without(derived, stated, f"ON {same_statement('d', 's')}")
        return derived

    def _without(self, derived: str, stated: str, condition: str) -> str:
        rest, _ = self._engine.materialize(f"SELECT d.* FROM {derived} d ANTI JOIN ({stated}) s {condition}")
        self._engine.drop(derived)
        return rest
