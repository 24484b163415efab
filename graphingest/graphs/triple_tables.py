"""Stores a set of statements as tables with rules, so that queries treat it as they do a mapped database.

The single-valued properties of a family of subjects share a table with a row for each subject. Any other
property has a table with a row for each statement, which it shares only if it is small.
"""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from graphingest.graphs.iri_templates import Family, Template
from graphingest.graphs.literal_columns import TEXT, LiteralColumn
from graphingest.graphs.triple_groups import GroupedTriples, TripleGroup, codes_sql
from graphingest.mapping.rules import Rule, TermMap, constant_iri
from graphingest.mapping.tables import TableMapping
from graphingest.model.description import Job
from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.rdf.overlap import common_start
from graphingest.sources.schema import Extraction, Table
from graphingest.storage.engine import Engine
from graphingest.storage.executors import side_by_side
from graphingest.storage.rowset_writer import rows_per_batch, write_rowset
from graphingest.storage.rowsets import Rowset
from graphingest.storage.typed_values import Values, arrow_type

JOB = "triples"
_MOST_WIDE, _MOST_SHARING = 64, 16
_FEW_ROWS = 2_048
# A property that fewer than one in so many subjects have is quicker to read from a table of its own.
_SPARSE = 32
# DuckDB cannot spill the texts that an aggregate holds, so a wide table is put together in slices.
_SLICE_BYTES = 160 << 20
_CELL_BYTES = 32
_SMALL_BYTES = 16 << 20


@dataclass(frozen=True)
class _Term:
    """A term map, and the type and SQL of each of its columns."""

    term: TermMap
    columns: dict[str, tuple[ValueType, str]]


@dataclass(frozen=True)
class _Table:
    """A table with columns for the object of each group. If it `is_wide`, a subject has one row."""

    name: str
    groups: Sequence[TripleGroup]
    is_wide: bool
    subject: _Term
    predicates: Sequence[_Term]
    objects: Sequence[_Term]

    @property
    def rules(self) -> Iterator[Rule]:
        for group, predicate, value in zip(self.groups, self.predicates, self.objects, strict=True):
            requires = tuple(name for name in value.columns if name not in value.term.columns)
            terms = self.subject.term, predicate.term, value.term
            yield Rule(self.name, *terms, requires=requires, is_remainder=group.predicate is None)

    @property
    def columns(self) -> dict[str, tuple[ValueType, str]]:
        terms = self.subject, *self.predicates, *self.objects
        return {name: column for term in terms for name, column in term.columns.items()}

    @property
    def keys(self) -> tuple[tuple[str, ...], ...]:
        own = tuple(self.subject.columns)
        if self.is_wide:
            return (own,)
        pairs = zip(self.predicates, self.objects, strict=True)
        return tuple((*own, *predicate.columns, *value.columns) for predicate, value in pairs)

    @property
    def count(self) -> int:
        """About how many rows it has."""
        return (max if self.is_wide else sum)(each.rows for each in self.groups)

    @property
    def row_bytes(self) -> int:
        return sum(each.bytes for each in self.groups) // self.count + _CELL_BYTES * len(self.columns)

    def triples(self, rows: Rowset) -> int:
        return sum(rows.rows - rows.by_name[next(iter(each.columns))].nulls for each in self.objects)


class TripleTables:
    """The tables for some statements: first their `job`, and then their rows from `store`.

    `statements` is as for `GroupedTriples`. IRIs that fit a `known` template are stored as its keys.
    """

    def __init__(self, statements: str, engine: Engine, known: Sequence[Template] = ()) -> None:
        self._engine = engine
        self._grouped = GroupedTriples(statements, known, engine)
        self.triples = 0  # Known once they are stored.
        self._starts = self._common_starts()
        tables = [self._table(groups, is_wide) for groups, is_wide in _divided(self._grouped.groups)]
        # A job's own table has its name.
        self._tables = [*(replace(each, name=JOB) for each in tables[:1]), *tables[1:]]

    def job(self) -> Job:
        """The rules that give the statements again, each as it was spelt."""
        rules = tuple(rule for table in self._tables for rule in table.rules)
        mapping = TableMapping(JOB, Extraction(Table(None, JOB, ())), rules)
        return Job("", mapping, beginnings=self._grouped.beginnings())

    def store(self, stem: str) -> dict[str, Rowset]:
        """Write the tables, in files whose keys begin with `stem`. This is the last thing to ask."""
        writes = {t.name: partial(self._write, t, f"{stem}-{n}") for n, t in enumerate(self._tables)}
        # A large table takes all threads and all the memory allowed. Small ones can be written together.
        small = [each.name for each in self._tables if each.count * each.row_bytes < _SMALL_BYTES]
        written = side_by_side([writes[name] for name in small], self._engine.threads, lambda: None)
        done = dict(zip(small, written, strict=True))
        rowsets = {name: done[name] if name in done else write() for name, write in writes.items()}
        self._grouped.drop()
        self.triples = sum(table.triples(rowsets[table.name]) for table in self._tables)
        return rowsets or {JOB: write_rowset([], {"subject": TEXT}, self._engine.data, stem)}

    def _common_starts(self) -> dict[tuple[str, int], list[str]]:
        """For groups with IRIs of no family, the least and the greatest subject and object."""
        by_table = defaultdict(list)
        for each in self._grouped.groups:
            if Family("") in (each.subject, each.object):
                by_table[each.table].append(each)
        return {
            (table, code): ends
            for table, groups in by_table.items()
            for code, *ends in self._engine.rows(
                "SELECT code, min(s), max(s), min(left(o, 200)), max(left(o, 200)) "
                f"FROM {table} WHERE {codes_sql(groups)} GROUP BY code"
            )
        }

    def _table(self, groups: Sequence[TripleGroup], is_wide: bool) -> _Table:
        family = groups[0].subject
        ends = [end for each in groups for end in self._starts.get((each.table, each.code), ())[:2]]
        names = [_name(each) for each in groups]
        return _Table(
            f"{JOB}-{_digest(family.start, is_wide, names[0])}",
            groups,
            is_wide,
            _iris("subject", "s", family, ends),
            [
                _Term(constant_iri(each.predicate), {})
                if each.predicate
                else _iris("predicate", "p", Family(""), [""])
                for each in groups
            ],
            [
                self._object(each, name, f"o{place}")
                for place, (each, name) in enumerate(zip(groups, names, strict=True))
            ],
        )

    def _object(self, group: TripleGroup, name: str, text: str) -> _Term:
        value = group.object
        if isinstance(value, LiteralColumn):
            term = value.term_map(name)
            spelling = {term.spelling: (TEXT, text)} if term.spelling else {}
            return _Term(term, {name: (value.type, value.value_sql(text)), **spelling})
        if iri := group.class_iri or (value.template == () and value.start):
            marker = ValueType(Kind.BOOLEAN), f"nullif({text} IS NOT NULL, false)"
            return _Term(constant_iri(iri), {name: marker})
        return _iris(name, text, value, self._starts.get((group.table, group.code), [])[2:])

    def _write(self, table: _Table, stem: str) -> Rowset:
        engine, groups, columns = self._engine, table.groups, table.columns
        rows = f"FROM {groups[0].table} WHERE {codes_sql(groups)}"
        if any(each.class_iri for each in groups):
            rows += f" AND ({' OR '.join(each.condition for each in groups)})"
        count, row_bytes = table.count, table.row_bytes
        engine.make_room(min(count, _FEW_ROWS) * row_bytes)
        outputs = ", ".join(f'{sql} AS "{name}"' for name, (_, sql) in columns.items())
        sliced = None
        if not table.is_wide or len(groups) == 1:
            cells = ", ".join(f"if({each.condition}, o, NULL) AS o{n}" for n, each in enumerate(groups))
            sql = f"SELECT {outputs} FROM (SELECT *, {cells} FROM (SELECT DISTINCT * {rows}))"
        else:
            cells = ", ".join(f"first(o) FILTER ({each.condition}) AS o{n}" for n, each in enumerate(groups))
            slices = count * row_bytes // _SLICE_BYTES + 1
            part = partial("SELECT {} FROM (SELECT s, {} {} AND {} GROUP BY s)".format, outputs, cells, rows)
            sql = part("true")
            if slices > 1:
                sliced, _ = engine.materialize(part(f"hash(s) % {slices} = 0"))
                for number in range(1, slices):
                    engine.rows(f"INSERT INTO {sliced} {part(f'hash(s) % {slices} = {number}')}")
                sql = f"FROM {sliced}"
        # In one order, the same triples give the same files, by which later work knows that nothing changed.
        order = ", ".join(f'"{name}"' for name in (table.is_wide and table.subject.columns) or columns)
        types = {name: value_type for name, (value_type, _) in columns.items()}
        batches = (
            [Values(batch[name].cast(arrow_type(each))) for name, each in types.items()]
            for batch in engine.batches(f"FROM ({sql}) ORDER BY {order}", rows_per_batch(row_bytes))
        )
        rowset = write_rowset(batches, types, engine.data, stem, overlap=count > _FEW_ROWS)
        if sliced:
            engine.drop(sliced)
        return replace(rowset, keys=table.keys)


def _divided(groups: Sequence[TripleGroup]) -> Iterator[tuple[Sequence[TripleGroup], bool]]:
    """The groups of each table, and whether it is wide."""
    by_subject = defaultdict(list)
    for each in sorted(groups, key=lambda each: -each.rows):
        by_subject[each.table, each.subject].append(each)
    for own in by_subject.values():
        single = [each for each in own if each.is_single_valued]
        while single:
            least = single[0].rows // _SPARSE if single[0].rows > _FEW_ROWS else 0
            wide = [each for each in single[:_MOST_WIDE] if each.rows >= least]
            yield sorted(wide, key=_name), True
            single = single[len(wide) :]
        several = [each for each in own if not each.is_single_valued]
        yield from (([each], False) for each in several if each.rows > _FEW_ROWS)
        small = sorted((each for each in several if each.rows <= _FEW_ROWS), key=_name)
        yield from ((small[at : at + _MOST_SHARING], False) for at in range(0, len(small), _MOST_SHARING))


def _iris(name: str, text: str, family: Family, ends: Sequence[str]) -> _Term:
    if not family.start:  # What they all begin with tells their rule apart from others.
        family = Family(common_start(min(ends), max(ends)))
        text = f"substr({text}, {len(family.start) + 1})"
    values = zip(family.slots, family.values_sql(text), strict=True)
    columns = {
        f"{name}_{place}" if place else name: (ValueType(kind), sql)
        for place, (kind, sql) in enumerate(values)
    }
    return _Term(family.term_map(columns), columns)


def _name(group: TripleGroup) -> str:
    """A column's name, which is the same in the next import, so that the two are compared row by row."""
    value = group.object
    form = value.datatype if isinstance(value, LiteralColumn) else value.start
    word = re.split("[^A-Za-z0-9]", group.class_iri or group.predicate or "object")[-1][:40]
    return f"{word}_{_digest(group.predicate, type(value).__name__, form, group.class_iri)}"


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
