"""Random sequences of schema changes. Each value tells which column and row it belongs to."""

import io
import itertools
import random
import re
from dataclasses import dataclass, field

import pytest
from pyoxigraph import Literal

from tests.support.graphs import exported, quads
from tests.support.models import assert_agrees_with_model

ROWS = (1, 2)
# A value's year or leading digits are its column's number, and its last digit is its row's.
TYPES = {
    "int": "{}{}",
    "decimal(9,1)": "{}{}",
    "real": "{}{}",
    "text": "'{}{}'",
    "date": "'{}-01-0{}'",
    "timestamp": "'{}-01-0{} 00:00:00'",
}


@dataclass
class Column:
    number: int
    name: str
    type: str

    def value(self, row):
        return TYPES[self.type].format(self.number, row)


@dataclass
class Table:
    name: str
    columns: list = field(default_factory=list)
    key: Column | None = None
    parent: "Table | None" = None


class Source:
    """A schema that changes at random, and is written anew each time."""

    def __init__(self, seed):
        self.random, self.numbers, self.tables, self.renames = (
            random.Random(seed),
            itertools.count(1000),
            [],
            {},
        )
        self.add_table(None)
        self.add_table(None)

    def change(self):
        changes = [self.add_table, self.drop_table, self.rename_table, self.add_column, self.drop_column]
        changes += [self.rename_column, self.recase, self.retype, self.retype, self.rekey]
        self.random.choice(changes)(self.random.choice(self.tables))

    def add_table(self, _):
        table = Table(
            f"t{next(self.numbers)}", parent=self.random.choice(self.tables) if self.tables else None
        )
        for _ in range(3):
            self.add_column(table)
        table.key = table.columns[0]
        self.tables.append(table)

    def drop_table(self, table):
        if len(self.tables) > 1:
            self.tables = [each for each in self.tables if each is not table]
            for each in self.tables:
                each.parent = None if each.parent is table else each.parent

    def rename_table(self, table):
        old, table.name = table.name, f"t{next(self.numbers)}"
        self.renames[old] = table.name

    def add_column(self, table):
        number = next(self.numbers)
        table.columns.append(Column(number, f"c{number}", self.random.choice(list(TYPES))))

    def drop_column(self, table):
        if (
            len(table.columns) > 1
            and table.columns.pop(self.random.randrange(len(table.columns))) is table.key
        ):
            self.rekey(table)

    def rename_column(self, table):
        column = self.random.choice(table.columns)
        old, column.name = column.name, f"c{next(self.numbers)}"
        self.renames[f"{table.name}.{old}"] = column.name

    def recase(self, table):
        each = self.random.choice([table, *table.columns])
        each.name = each.name.swapcase()

    def retype(self, table):
        self.random.choice(table.columns).type = self.random.choice(list(TYPES))

    def rekey(self, table):
        table.key = self.random.choice([*table.columns, None])

    def write(self, database):
        database.path.unlink(missing_ok=True)
        for table in self.tables:
            columns = [f"{c.name} {c.type}{' PRIMARY KEY' * (c is table.key)}" for c in table.columns]
            rows = [[column.value(row) for column in table.columns] for row in ROWS]
            if table.parent and (key := table.parent.key):
                columns.append(f"parent_id {key.type} REFERENCES {table.parent.name}")
                rows = [[*values, key.value(row)] for row, values in zip(ROWS, rows, strict=True)]
            inserted = ", ".join(f"({', '.join(values)})" for values in rows)
            database.run(
                f"CREATE TABLE {table.name} ({', '.join(columns)}); INSERT INTO {table.name} VALUES {inserted}"
            )


def check_meanings(graph, meanings):
    """A property always has one column's values, a subject is always one row, and a link joins like rows."""
    rows = {}
    for quad in graph:
        if isinstance(quad.object, Literal) and "parentId" not in quad.predicate.value:
            text = quad.object.value
            digits = text[:4] + text[9] if text[4:5] == "-" else str(round(float(text)))
            assert meanings.setdefault(quad.predicate, digits[:4]) == digits[:4], quad
            assert meanings.setdefault(quad.subject, digits[4]) == digits[4], quad
            rows[quad.subject] = digits[4]
    for quad in graph:
        if re.search(r"\.parent(?!Id)", quad.predicate.value) and quad.object in rows:
            assert rows[quad.object] == rows[quad.subject], quad


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_changes(workspace, sqlite, seed):
    source, meanings, editions = Source(seed), {}, {}
    chance = source.random.random
    for step in range(10):
        source.renames = {}
        if step:
            source.change()
        source.write(sqlite)
        options = {
            "renames": source.renames if chance() < 0.7 else None,
            "on_type_mismatch": source.random.choice(["merge", "new-property"]),
            "regenerate_model": chance() < 0.15,
            "regenerate_mappings": chance() < 0.15,
        }
        dataset = workspace.ingest(sqlite.url, name="db", publish=False, **options).dataset
        one = source.random.choice([job.name for job in dataset.jobs if "gone" not in job.state])
        for jobs in (one, None):
            run = dataset.publish(jobs)
            editions[run.number] = quads(exported(dataset))
            check_meanings(editions[run.number], meanings)
            assert_agrees_with_model(dataset)
        reached = dataset.query("SELECT DISTINCT ?s { ?s ?p [ a [] ] FILTER CONTAINS(STR(?p), '.parent') }")
        assert len(list(reached)) >= len(ROWS) * sum(bool(t.parent and t.parent.key) for t in source.tables)
        before = (
            dataset.model.versions(),
            [exported(dataset, part) for part in ("model", "mapping", "shapes")],
        )
        again = workspace.ingest("db")
        assert (again.plan.differences, again.run.added, again.run.removed) == ([], 0, 0)
        assert (
            dataset.model.versions(),
            [exported(dataset, part) for part in ("model", "mapping", "shapes")],
        ) == before
    for number, graph in editions.items():
        workspace.export(f"db@run:{number}", stream := io.BytesIO())
        assert quads(stream.getvalue()) == graph
