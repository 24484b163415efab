"""DELETE: gives a component rules and rows without some triples. The edition's own files stay as they are.

Readers of a blend then need to know nothing of what is hidden.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from graphingest.graphmarts.statements import (
    COLUMNS,
    by_value,
    normalised,
    same_statement,
    stored_spellings,
)
from graphingest.graphs.blends import Portion
from graphingest.graphs.components import Component
from graphingest.mapping.relations import BoundRule, columns_of
from graphingest.mapping.statements import triples_sql
from graphingest.mapping.term_sql import datatype_sql, text_sql
from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.rdf.namespaces import XSD
from graphingest.rdf.overlap import common_start, meets
from graphingest.rdf.spellings import WITHOUT_SQL_TYPE
from graphingest.storage.engine import Engine
from graphingest.storage.rowset_writer import AddedColumn, with_columns_added
from graphingest.storage.rowsets import DERIVED, Rowset, rowset_sql

_SAME = same_statement("a", "b")


class Deletion:
    """Hides the triples of a table of statements. `store` makes a component of such a table."""

    def __init__(
        self, statements: str, engine: Engine, store: Callable[[str], Component], new_stem: Callable[[], str]
    ) -> None:
        self._engine = engine
        self._store = store
        self._new_stem = new_stem
        self._hidden = engine.materialize(f"SELECT DISTINCT * FROM ({normalised(f'FROM {statements}')})")[0]
        self._found = engine.materialize(f"FROM {self._hidden} LIMIT 0")[0]
        ranges = engine.rows(f"SELECT predicate, min(subject), max(subject) FROM {self._hidden} GROUP BY 1")
        self._subjects = {predicate: {"<" + common_start(*ends)} for predicate, *ends in ranges}

    @property
    def count(self) -> int:
        """How many different triples have been hidden so far."""
        return self._engine.number(f"SELECT count(*) FROM (SELECT DISTINCT * FROM {self._found})")

    @property
    def found(self) -> str:
        """A query for those, with their objects `by_value`."""
        return f"FROM {self._found}"

    @property
    def predicates(self) -> set[str]:
        """The predicates of those."""
        return {iri for (iri,) in self._engine.rows(f"SELECT DISTINCT predicate FROM {self._found}")}

    def without(self, portion: Portion) -> Portion:
        """What takes the portion's place."""
        return replace(portion, components=tuple(chain(*map(self._without, portion.components))))

    def _without(self, component: Component) -> list[Component]:
        """What takes the component's place."""
        rules, marked, others = list(component.job.mapping.rules), list[BoundRule](), []
        for bound in filter(self._is_hit, component.rules):
            rest = f"FROM ({triples_sql([bound], self._engine)}) a ANTI JOIN {self._hidden} b ON {_SAME}"
            if not self._engine.rows(f"SELECT 1 FROM ({rest}) LIMIT 1"):
                rules.remove(bound.rule)
            elif not bound.is_row_by_row:  # A row can give several such triples, so they are stored apart.
                rules.remove(bound.rule)
                others.append(self._store(self._engine.materialize(f"SELECT {COLUMNS} FROM ({rest})")[0]))
            else:
                marked.append(bound)
        rowsets = dict(component.rowsets)
        for table in dict.fromkeys(each.rule.table for each in marked):
            own = [each for each in marked if each.rule.table == table]
            rowsets[table] = self._marked(rowsets[table], own)
            for bound, marker in zip(own, rowsets[table].columns[-len(own) :], strict=True):
                rules[rules.index(bound.rule)] = replace(
                    bound.rule, requires=(*bound.rule.requires, marker.name)
                )
        job = replace(component.job, mapping=replace(component.job.mapping, rules=tuple(rules)))
        return [replace(component, job=job, rowsets=rowsets), *others]

    def _is_hit(self, bound: BoundRule) -> bool:
        predicate, start = bound.rule.predicate.constant, bound.rule.subject.beginning
        if predicate and not meets(start, self._subjects.get(predicate, ())):
            return False
        self._add_odd_spellings(bound)
        own = f"FROM {self._hidden} b SEMI JOIN ({triples_sql([bound], self._engine)}) a ON {_SAME}"
        return bool(self._engine.number(f"INSERT INTO {self._found} {own}"))

    def _add_odd_spellings(self, bound: BoundRule) -> None:
        """Hide `PT24H` with `P1D`, which is how a query sees it."""
        datatype = bound.rule.object.datatype or ""
        if datatype in WITHOUT_SQL_TYPE or datatype.removeprefix(XSD) in (
            "time",
            "dateTime",
            "dateTimeStamp",
        ):
            is_odd = "true" if datatype in WITHOUT_SQL_TYPE else "contains(value, '24:00:00')"
            spellings = stored_spellings(
                f"FROM ({triples_sql([bound], self._engine)}) WHERE {is_odd}", self._engine
            )
            value, stored = by_value("s.value", "s.datatype")
            self._engine.rows(
                f"INSERT INTO {self._hidden} SELECT h.subject, h.predicate, {value}, h.datatype "
                f"FROM {self._hidden} h JOIN {spellings} s "
                f"ON h.value = s.stored AND h.datatype = {stored} AND s.stored <> s.value"
            )

    def _marked(self, rows: Rowset, rules: list[BoundRule]) -> Rowset:
        """A copy with a column for each rule, NULL where its triple is hidden. Rows then stay one scan."""
        columns, markers, added = columns_of(rows, "r"), [], []
        for number, rule in enumerate((each.rule for each in rules), len(rows.columns)):
            value, datatype = by_value(text_sql(rule.object, columns), datatype_sql(rule.object, columns))
            terms = text_sql(rule.subject, columns), text_sql(rule.predicate, columns), value, datatype
            same = " AND ".join(
                f"b.{name} = {sql}" for name, sql in zip(COLUMNS.split(", "), terms, strict=True)
            )
            markers.append(
                f"if(EXISTS (FROM {self._hidden} b WHERE {same}), NULL, 'true') AS \":shown{number}\""
            )
            added.append(AddedColumn(f"{DERIVED}shown {number}", ValueType(Kind.BOOLEAN), f":shown{number}"))
        sql = f"SELECT r.*, {', '.join(markers)} FROM {rowset_sql(rows, self._engine)} r"
        return with_columns_added(rows, sql, added, self._engine, self._new_stem())
