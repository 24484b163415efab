"""Finds the triples in which a generated model says again what a DELETE has hidden.

These are a row's label, a link's inverse, a link through a join table, an inherited property, and a subclass
or a concept that is made of a value. Whoever hides a value need not know of them. They are found by their
terms, so also where a step has copied them.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import permutations

from graphingest.graphmarts.statements import COLUMNS, sql_list, values_sql
from graphingest.graphs.blends import Blend, Portion, rules_of
from graphingest.mapping.statements import triples_sql
from graphingest.model.description import ClassDefinition, Job
from graphingest.rdf.documents import LABEL, TYPE
from graphingest.rdf.namespaces import SKOS
from graphingest.rdf.quotes import sql_string
from graphingest.storage.engine import Engine

LABELS = LABEL, SKOS + "prefLabel"


class Restatements:
    """What else says the same in a blend, as that was before the DELETE."""

    def __init__(self, blend: Blend, engine: Engine) -> None:
        self._engine = engine
        self._portions = blend.portions
        self._unmerged = [taken for each in blend.portions for taken in each.unmerged]
        jobs = (each.job for portion in blend.portions for each in (*portion.components, *portion.copied))
        self._jobs = [(each, each.definition) for each in jobs if each.definition]

    def of(self, hidden: str) -> tuple[str, int]:
        """A table of statements that restate those of a query, and their number. Some may not exist."""
        engine, jobs = self._engine, self._jobs
        names = values_sql({pair for _, own in jobs for pair in _inherited(own)}, "n", "predicate, other")
        inverses = values_sql({pair for job in jobs for pair in _inverses(*job)}, "i", "predicate, other")
        table, _ = engine.materialize(f"FROM ({hidden}) LIMIT 0")
        both = f"(FROM ({hidden}) UNION ALL FROM {table})"
        renamed = f"SELECT subject, other, value, datatype FROM {both} JOIN {names} USING (predicate)"
        turned = f"SELECT value, other, subject, datatype FROM {both} JOIN {inverses} USING (predicate)"
        for twins in (renamed, turned, renamed):  # An inherited link can have an inverse.
            engine.rows(f"INSERT INTO {table} {twins}")
        predicates = {iri for (iri,) in engine.rows(f"SELECT DISTINCT predicate FROM {both}")}
        parts = [f"FROM {table}"]
        for job, definition in jobs:
            parts += self._labels(definition, both, predicates)
            parts += self._direct_links(job, definition, both, predicates)
            parts += self._made_of_values(definition, both, predicates)
        return engine.materialize(" UNION ALL ".join(dict.fromkeys(parts)))

    def _statements(self, predicates: Collection[str], portions: Iterable[Portion] | None = None) -> str:
        rules = rules_of([*self._portions, *self._unmerged] if portions is None else portions)
        giving = dict.fromkeys(r for iri in predicates for r in rules.giving(iri))
        return (
            f"(SELECT {COLUMNS} FROM ({triples_sql(giving, self._engine)}) "
            f"WHERE predicate IN {sql_list(predicates)})"
        )

    def _labels(self, definition: ClassDefinition, hidden: str, predicates: set[str]) -> Iterator[str]:
        """A label that a step has given the row is none of the class's own, and stays."""
        sources = {each.iri for each in definition.properties if each.id in definition.label_from}
        if definition.rows and sources & predicates:
            editions = [each for each in self._portions if each.vocabulary]
            layers = {each.layer for each in editions}
            own = self._statements(LABELS, [*editions, *(t for t in self._unmerged if t.layer in layers)])
            yield (
                f"FROM {self._statements(LABELS)} "
                f"WHERE subject IN (SELECT subject FROM {hidden} WHERE predicate IN {sql_list(sources)}) "
                f"AND value IN (SELECT value FROM {own} "
                f"WHERE starts_with(subject, {sql_string(definition.rows[1:])}))"
            )

    def _made_of_values(
        self, definition: ClassDefinition, hidden: str, predicates: set[str]
    ) -> Iterator[str]:
        """The subclass that a value put its row in, and its concept once no row has that."""
        for each in (each for each in definition.properties if each.iri in predicates):
            own = f"(FROM {hidden} WHERE predicate = {sql_string(each.iri)})"
            for iri in each.classes:
                yield f"SELECT subject, {sql_string(TYPE)}, {sql_string(iri)}, '' FROM {own}"
            if each.ranges == (SKOS + "Concept",):
                left = (
                    f"SELECT value FROM {self._statements([each.iri])} ANTI JOIN {own} USING (subject, value)"
                )
                yield (
                    f"FROM {self._statements([TYPE, SKOS + 'inScheme', *LABELS])} "
                    f"WHERE subject IN (SELECT value FROM {own}) AND subject NOT IN ({left})"
                )

    def _direct_links(
        self, job: Job, definition: ClassDefinition, hidden: str, predicates: set[str]
    ) -> Iterator[str]:
        """A join table's row gives them, and they go with either of its two links."""
        iris = {each.id: each.iri for each in definition.properties}
        for each in job.binding.inverses if job.binding else ():
            first, second = iris.get(each.link), iris.get(each.onward)
            if first and second and {first, second} & predicates:
                rows = f"SELECT subject FROM {hidden} WHERE predicate IN {sql_list([first, second])}"
                pairs = f"{self._statements([first])} a JOIN {self._statements([second])} b USING (subject)"
                yield from (
                    f"SELECT a.value, {sql_string(direct.iri)}, b.value, '' FROM {pairs} "
                    f"WHERE subject IN ({rows})"
                    for _, direct in job.inverses
                    if direct.id == each.name
                )


def _inherited(definition: ClassDefinition) -> Iterator[tuple[str, str]]:
    """Pairs of properties that give one column of an inheriting table."""
    for each in definition.properties:
        yield from ((one, other) for one, other in permutations((each.iri, *each.broader), 2))


def _inverses(job: Job, definition: ClassDefinition) -> Iterator[tuple[str, str]]:
    """Pairs of links that lead each other's way back."""
    inverses = [each for _, each in job.inverses]
    # A link with a term of another vocabulary is not declared as an inverse, so it may be any of them.
    links = [each.iri for each in (*definition.properties, *inverses) if each.is_link]
    for each in inverses:
        for other in [each.inverse] if each.inverse else set(links) - {each.iri}:
            yield from ((each.iri, other), (other, each.iri))
