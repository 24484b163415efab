"""Applies the rules of RDFS and a few of OWL 2 RL to a table of statements, in one pass over numbered terms.

The hierarchies of properties and classes are closed first, so each triple meets them once. Nodes that are
`owl:sameAs` each other share a number, and get their own names back at the end.
"""

from collections import defaultdict
from collections.abc import Iterable

from graphingest.graphmarts.entities import linked_groups
from graphingest.graphmarts.statements import kept_within, sql_list, too_many
from graphingest.rdf.documents import TYPE
from graphingest.rdf.namespaces import OWL, RDFS
from graphingest.storage.engine import Engine

SUBCLASS, SUBPROPERTY, DOMAIN, RANGE = (RDFS + n for n in ("subClassOf", "subPropertyOf", "domain", "range"))
SAME, INVERSE, SAME_CLASS, SAME_PROPERTY, SYMMETRIC, TRANSITIVE = (
    OWL + name
    for name in (
        *("sameAs", "inverseOf", "equivalentClass", "equivalentProperty"),
        *("SymmetricProperty", "TransitiveProperty"),
    )
)
# The predicates of axioms about classes and properties, and the classes of properties that are axioms too.
AXIOMS = frozenset({SUBCLASS, SUBPROPERTY, DOMAIN, RANGE, INVERSE, SAME_CLASS, SAME_PROPERTY})
CHARACTERISTICS = frozenset({SYMMETRIC, TRANSITIVE})
# DuckDB cannot spill a recursive query, so one that gives more rows than this is run in slices.
_SLICE_ROWS, _SLICES = 4_000_000, 8
# How a triple reaches another property. One that has been turned around cannot have had a literal.
_AS_IT_IS, _TURNED, _TURNED_BACK = _WAYS = range(3)


class Closure:
    """What follows from the table `given`, which has the columns of statements and `is_stated`.

    In the tables here, a triple is the numbers `s`, `p` and `o`. Those of literals are negative.
    """

    def __init__(self, given: str, engine: Engine, limit: int) -> None:
        self._engine = engine
        self._limit = limit
        self._tables: list[str] = []
        self._terms = self._numbered_terms(given)
        self._shared, self._shared_count = self._table(
            f"SELECT id, count(*) + 1.0::DOUBLE AS names FROM {self._terms} WHERE id <> own GROUP BY id"
        )
        self._facts, self._fact_count = self._table(
            "SELECT s.id AS s, p.id AS p, o.id AS o, s.own AS own_s, p.own AS own_p, o.own AS own_o, "
            f"is_stated FROM {given} g JOIN {self._terms} s ON s.own > 0 AND s.value = g.subject "
            f"JOIN {self._terms} p ON p.own > 0 AND p.value = g.predicate "
            f"JOIN {self._terms} o ON o.value = g.value AND o.datatype = g.datatype"
        )
        vocabulary = sql_list({TYPE, SAME, *AXIOMS, *CHARACTERISTICS})
        found = engine.rows(f"SELECT value, id FROM {self._terms} WHERE own > 0 AND value IN {vocabulary}")
        self._ids: dict[str, int] = defaultdict(int, found)  # No term has the number 0.
        self._axioms, _ = self._table(f"SELECT DISTINCT s, p, o FROM {self._facts} WHERE {self._is_axiom()}")
        self._found, self._chains = self._by_properties()
        self._add_types()

    def unapplied(self) -> str:
        """A table of the statements that follow and would lead to more, had they been given.

        These are new axioms and, if some axiom is about `rdf:type` itself, new types.
        """
        is_typing = f"p = {self._ids[TYPE]} AND EXISTS (FROM {self._axioms} a WHERE a.s = {self._ids[TYPE]})"
        is_link = f"p = {self._ids[SAME]} AND o > 0 AND s <> o"
        # The hierarchies have been followed to their ends, so their own chains tell nothing new.
        leads_on = self._is_axiom(AXIOMS - {SUBCLASS, SUBPROPERTY})
        return self._statements(
            f"FROM {self._found} WHERE {self._is_axiom()} OR {is_link} OR {is_typing} "
            f"UNION FROM {self._chains} WHERE {leads_on} OR {is_typing}",
            self._facts,
        )

    def derived(self) -> str:
        """A table of the statements that follow, without those that were given as stated."""
        return self._statements(
            f"FROM {self._found} UNION FROM {self._chains}", f"(FROM {self._facts} WHERE is_stated)"
        )

    def drop(self) -> None:
        """Free all tables but those of statements."""
        for name in self._tables:
            self._engine.drop(name)

    def _table(self, sql: str) -> tuple[str, int]:
        name, count = self._engine.materialize(sql)
        self._tables.append(name)
        return name, count

    def _one_of(self, iris: Iterable[str]) -> str:
        return f"({', '.join(str(self._ids[each]) for each in sorted(iris))})"

    def _is_axiom(self, predicates: Iterable[str] = AXIOMS) -> str:
        is_characteristic = f"p = {self._ids[TYPE]} AND o IN {self._one_of(CHARACTERISTICS)}"
        return f"(o > 0 AND p IN {self._one_of(predicates)} OR {is_characteristic})"

    def _stating(self, *predicates: str) -> str:
        return f"(FROM {self._axioms} WHERE p IN {self._one_of(predicates)})"

    def _declared(self, characteristic: str) -> str:
        return f"SELECT s FROM {self._stating(TYPE)} WHERE o = {self._ids[characteristic]}"

    def _numbered_terms(self, given: str) -> str:
        """A table of each term's `value` and `datatype`, its `own` number, and the `id` of all the same."""
        terms, _ = self._table(
            "SELECT *, own AS id FROM (SELECT *, (if(datatype = '', 1, -1) * row_number() OVER ())::INTEGER "
            f"AS own FROM (SELECT DISTINCT * FROM (SELECT value, datatype FROM {given} "
            f"UNION ALL SELECT subject, '' FROM {given} UNION ALL SELECT predicate, '' FROM {given})))"
        )
        links, count = self._table(
            f"SELECT subject, value FROM {given} WHERE predicate = '{SAME}' AND datatype = ''"
        )
        if count:
            self._engine.rows(
                f"UPDATE {terms} SET id = shared FROM (SELECT own AS node, min(own) OVER (PARTITION BY root) "
                f"AS shared FROM {linked_groups(links, self._engine)} JOIN {terms} ON value = member "
                "WHERE own > 0) WHERE own = node"
            )
        return terms

    def _by_properties(self) -> tuple[str, str]:
        """Tables of the facts under each property that they imply, and of the transitive properties' chains.

        Once is enough: where a chain leads to another transitive property, so have all its links.
        """
        implied = self._implied_properties()

        def carried(triples: str) -> str:
            return (
                f"SELECT if(way = {_TURNED}, o, s) AS s, implied AS p, if(way = {_TURNED}, s, o) AS o "
                f"FROM {triples} JOIN {implied} USING (p) WHERE way = {_AS_IT_IS} OR o > 0"
            )

        found, _ = self._table(f"SELECT s, p, o FROM {self._facts} UNION ALL {carried(self._facts)}")
        links = (
            f"SELECT DISTINCT * FROM {found} "
            f"WHERE p IN ({self._declared(TRANSITIVE)}) AND p <> {self._ids[SAME]}"
        )
        chains = self._reachable(links, most=self._limit + self._fact_count)
        self._engine.rows(f"INSERT INTO {found} {carried(chains)}")
        return found, chains

    def _implied_properties(self) -> str:
        """A FROM item with each property `p`, each other that is `implied` by it, and the `way`."""
        ways = len(_WAYS)
        steps = (
            f"SELECT s, o, false AS turns FROM {self._stating(SUBPROPERTY, SAME_PROPERTY)} "
            f"UNION ALL SELECT s, o, true FROM {self._stating(INVERSE)} "
            f"UNION ALL SELECT s, s, true FROM ({self._declared(SYMMETRIC)})"
        )
        way_after = f"if(turns, if(way = {_TURNED}, {_TURNED_BACK}, {_TURNED}), way)"
        # A node of this graph is a property together with a way.
        reached = self._reachable(
            f"SELECT s::BIGINT * {ways} + way AS s, 0 AS p, o::BIGINT * {ways} + {way_after} AS o "
            f"FROM ({steps}), range({ways}) ways (way)",
            f"s % {ways} = {_AS_IT_IS}",
        )
        return (
            f"(FROM (SELECT (s // {ways})::INTEGER AS p, (o // {ways})::INTEGER AS implied, "
            f"o % {ways} AS way FROM {reached}) WHERE implied <> p OR way = {_TURNED})"
        )

    def _add_types(self) -> None:
        found, typing = self._found, self._ids[TYPE]
        types, _ = self._table(
            f"SELECT DISTINCT * FROM (SELECT s, o FROM {found} WHERE p = {typing} AND o > 0 "
            f"UNION ALL SELECT t.s, a.o FROM {found} t JOIN {self._stating(DOMAIN)} a ON a.s = t.p "
            f"UNION ALL SELECT t.o, a.o FROM {found} t JOIN {self._stating(RANGE)} a ON a.s = t.p "
            "WHERE t.o > 0)"
        )
        above = self._reachable(
            f"SELECT s, 0 AS p, o FROM {self._stating(SUBCLASS, SAME_CLASS)}", f"s IN (SELECT o FROM {types})"
        )
        self._engine.rows(
            f"INSERT INTO {found} SELECT s, {typing}, o FROM {types} "
            f"UNION ALL SELECT t.s, {typing}, a.o FROM {types} t JOIN {above} a ON a.s = t.o"
        )

    def _reachable(self, links: str, start: str = "true", most: int | None = None) -> str:
        """A table of the chains of links with one `p`, whose first link meets the condition `start`."""
        edges, count = self._table(links)
        if not count:
            return edges
        # No one node has more chains than there are links, so a slice is small enough in the end.
        room, chains, total = max(_SLICE_ROWS, count), None, 0
        slices = [(1, 0)]
        while slices:
            parts, part = slices.pop()
            found, rows = self._table(
                f"WITH RECURSIVE chains AS (FROM {edges} WHERE {start} AND hash(s) % {parts} = {part} "
                f"UNION SELECT c.s, c.p, e.o FROM chains c JOIN {edges} e ON e.s = c.o AND e.p = c.p) "
                f"FROM chains LIMIT {min(room, most or room) + 1}"
            )
            if most and total + rows > most:
                raise too_many(self._limit)
            if rows > room:
                slices += ((parts * _SLICES, part + parts * each) for each in range(_SLICES))
            elif chains is None:
                chains, total = found, rows
                continue
            else:
                total += self._engine.number(f"INSERT INTO {chains} FROM {found}")
            self._engine.drop(found)
        assert chains
        return chains

    def _require_room(self, triples: str) -> None:
        """Count the statements before making them, since n nodes that are the same give n² of them."""
        if not self._shared_count:
            return
        joins = " ".join(f"LEFT JOIN {self._shared} {each} ON {each}.id = t.{each}" for each in "spo")
        names = " * ".join(f"coalesce({each}.names, 1)" for each in "spo")
        count = self._engine.number(f"SELECT sum({names}) FROM {triples} t {joins}")
        # No more than these are known already, or say that a node is the same as itself.
        if count > self._limit + 3 * self._fact_count:
            raise too_many(self._limit)

    def _statements(self, triples: str, known: str) -> str:
        """A table of the triples under all the names of their terms, apart from the `known` facts."""
        terms, (table, _) = self._terms, self._table(triples)
        self._require_room(table)
        # Something is the same as itself, but saying so would only swell the graph.
        spelt = (
            "SELECT s.value AS subject, p.value AS predicate, o.value, o.datatype "
            f"FROM {table} t JOIN {terms} s ON s.id = t.s JOIN {terms} p ON p.id = t.p "
            f"JOIN {terms} o ON o.id = t.o "
            f"ANTI JOIN {known} k ON k.own_s = s.own AND k.own_p = p.own AND k.own_o = o.own "
            f"WHERE s.own <> o.own OR p.value <> '{SAME}'"
        )
        return kept_within(self._limit, spelt, self._engine)[0]
