"""The focus nodes of shapes, as SQL."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from pyoxigraph import Literal

from graphingest.quality.triples import Nodes, TripleQueries, united
from graphingest.quality.validation.shapes import Term
from graphingest.rdf.namespaces import RDFS, SH
from graphingest.rdf.overlap import overlapping_groups
from graphingest.rdf.quotes import sql_string

SUBCLASS = RDFS + "subClassOf"


class Targets:
    """Finds instances as SHACL does: by `rdf:type` and the `rdfs:subClassOf` triples of the data."""

    def __init__(self, triples: TripleQueries) -> None:
        self.triples = triples
        self._counts: dict[str, int] = {}

    @cached_property
    def _subclasses(self) -> dict[str, list[str]]:
        query = self.triples.sql(self.triples.rules.giving(SUBCLASS), SUBCLASS)
        found = defaultdict(list)
        for child, parent in self.triples.engine.rows(
            f"SELECT subject, value FROM ({query}) WHERE datatype = ''"
        ):
            found[parent].append(child)
        return found

    def instances(self, iri: str) -> Nodes:
        """The instances of a class and of its subclasses."""
        classes, waiting = set(), [iri]
        while waiting:
            if (each := waiting.pop()) not in classes:
                classes.add(each)
                waiting += self._subclasses.get(each, ())
        return self.triples.instances(classes)

    def focus(self, targets: Sequence[tuple[str, Term]]) -> Nodes:
        """The nodes that any of a shape's targets select."""
        finders = {
            SH + "targetClass": self.instances,
            SH + "targetSubjectsOf": self.triples.subjects_of,
            SH + "targetObjectsOf": self.triples.objects_of,
        }
        parts = [finders[kind](term.value) for kind, term in targets if kind in finders]
        rows = (", ".join(term_columns(term)) for kind, term in targets if kind not in finders)
        if listed := ", ".join(f"({each})" for each in rows):
            parts.append(Nodes(f"SELECT DISTINCT * FROM (VALUES {listed}) t(node, node_type)"))
        return united(parts)

    def count(self, nodes: Nodes) -> int:
        """How many nodes there are."""
        if nodes.sql not in self._counts:
            self._counts[nodes.sql] = self.triples.engine.number(f"SELECT count(*) FROM ({nodes.sql})")
        return self._counts[nodes.sql]

    def count_all(self, sets: Sequence[Nodes]) -> int:
        """How many nodes are in any of the sets. Only those that can overlap are read together."""
        distinct = {each.sql: each for each in sets if each.beginnings}.values()
        groups = overlapping_groups(((_common_start(each),), each) for each in distinct)
        return sum(self.count(united(group)) for group in groups)


def _common_start(nodes: Nodes) -> str:
    first, last = min(nodes.beginnings), max(nodes.beginnings)
    return next((first[:at] for at, letter in enumerate(first) if letter != last[at]), first)


def term_columns(term: Term) -> tuple[str, str]:
    """The SQL for a term's text and its datatype."""
    datatype = ""
    if isinstance(term, Literal):
        datatype = f"@{term.language}" if term.language else term.datatype.value
    return sql_string(term.value), sql_string(datatype)
