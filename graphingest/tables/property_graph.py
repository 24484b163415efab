"""Tables as the node and edge files of a property graph, with what tells Neo4j and Ladybug how to read them.

A node may be in only one file. So an instance of several classes goes with the first, whose table has all its
values, and gets the others as further labels.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from graphingest.rdf.quotes import sql_identifier as quoted
from graphingest.rdf.quotes import sql_string
from graphingest.tables.description import IRI, Table, TableColumn, take
from graphingest.tables.results import SqlResult, texts_of

# Neo4j's type and Ladybug's. Any other is text.
_TYPES = {
    "BIGINT": ("long", "INT64"),
    "HUGEINT": ("string", "INT128"),
    "DOUBLE": ("double", "DOUBLE"),
    "FLOAT": ("float", "FLOAT"),
    "BOOLEAN": ("boolean", "BOOL"),
    "DATE": ("date", "DATE"),
    "TIME": ("localtime", "STRING"),
    "TIMESTAMP": ("localdatetime", "TIMESTAMP"),
    "TIMESTAMP WITH TIME ZONE": ("datetime", "TIMESTAMP_TZ"),
}
_TEXT = "string", "STRING"
# Ladybug reads a line break in a value only on one thread.
_CSV = """header = true, auto_detect = false, parallel = false, escape = '"'"""


def write_property_graph(tables: list[Table], run: Callable[[str], SqlResult], folder: Path) -> None:
    """Write the CSV files, `neo4j.args` and `ladybug.cypher`."""
    _Writer(tables, run, folder).write()


class _Writer:
    def __init__(self, tables: list[Table], run: Callable[[str], SqlResult], folder: Path) -> None:
        classes = sorted((each for each in tables if not each.parent), key=lambda each: not each.is_declared)
        self._classes = {each.name: each for each in classes}
        self._places = {name: place for place, name in enumerate(self._classes)}
        self._values: dict[str, list[Table]] = {name: [] for name in self._classes}
        for each in tables:
            if each.parent:
                self._values[each.parent].append(each)
        self._run = run
        self._folder = folder
        self._taken = {name.lower() for name in self._classes}
        self._others = take(["Resource"], self._taken)
        self._unknown: list[pa.ChunkedArray] = []
        self._neo4j = ["--multiline-fields=true"]
        self._nodes: list[str] = []
        self._edges: list[str] = []

    def write(self) -> None:
        for table in self._classes.values():
            self._write_nodes(table)
            for source in (table, *self._values[table.name]):
                for link in (each for each in source.columns if each.targets):
                    self._write_edges(table, source, link)
        if self._unknown:
            iris = pa.chunked_array([chunk for each in self._unknown for chunk in each.chunks]).unique()
            rows = pa.record_batch([iris, pa.repeat(self._others, len(iris))], [IRI, "classes"])
            self._add_nodes(self._others, [], [rows])
        for name, lines in (("neo4j.args", self._neo4j), ("ladybug.cypher", self._nodes + self._edges)):
            (self._folder / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    def _is_own(self, iri: str, table: Table) -> str:
        """A condition on an instance of a class: it has none that comes earlier."""
        earlier = (each for each in table.overlaps if self._places[each] < self._places[table.name])
        return " AND ".join(f"NOT {_is_in(iri, each)}" for each in earlier) or "true"

    def _write_nodes(self, table: Table) -> None:
        columns = [each for each in table.columns[1:] if not each.targets]
        outputs, taken = (
            [f"n.{quoted(each.name)}" for each in columns],
            {c.name.lower() for c in table.columns},
        )
        for values in self._values[table.name]:
            if not (column := values.columns[1]).targets:
                name = quoted(column.name)
                array = f"to_json(list(v.{name} ORDER BY v.{name}))::VARCHAR"
                outputs.append(f"(SELECT {array} FROM {quoted(values.name)} v WHERE v.iri = n.iri)")
                columns.append(TableColumn(take([column.name, f"{column.name}s"], taken), "VARCHAR"))
        further = (
            f"CASE WHEN {_is_in('n.iri', each)} THEN {sql_string(each)} END" for each in table.overlaps
        )
        outputs.append(f"concat_ws(';', {', '.join([sql_string(table.name), *further])})")
        sql = f"SELECT n.iri, {', '.join(outputs)} FROM {quoted(table.name)} n"
        self._add_nodes(
            table.name, columns, self._run(f"{sql} WHERE {self._is_own('n.iri', table)}").batches()
        )

    def _add_nodes(self, name: str, columns: Sequence[TableColumn], rows: Iterable[pa.RecordBatch]) -> None:
        types = {each.name: _types(each.type) for each in columns}
        header = [f"{IRI}:ID", *(f"{column}:{neo4j}" for column, (neo4j, _) in types.items()), ":LABEL"]
        _write_csv(self._folder / (file := f"{name}.nodes.csv"), header, rows)
        labels = take(["classes"], {each.lower() for each in types})
        own = "".join(f"`{column}` {ladybug}, " for column, (_, ladybug) in types.items())
        self._neo4j.append(f"--nodes={file}")
        self._nodes.append(f"CREATE NODE TABLE `{name}` ({IRI} STRING PRIMARY KEY, {own}{labels} STRING);")
        self._nodes.append(f"COPY `{name}` FROM '{file}' ({_CSV});")

    def _write_edges(self, table: Table, source: Table, link: TableColumn) -> None:
        name, files = take([f"{table.name}_{link.name}"], self._taken), {}
        for target, result in self._edges_by_target(table, source, link):
            files[target] = f"{name}.{target}.edges.csv"
            _write_csv(self._folder / files[target], [":START_ID", ":END_ID"], result.batches())
        if files:
            pairs = ", ".join(f"FROM `{table.name}` TO `{target}`" for target in files)
            self._edges.append(f"CREATE REL TABLE `{name}` ({pairs});")
        for target, file in files.items():
            self._neo4j.append(f"--relationships={name}={file}")
            self._edges.append(
                f"COPY `{name}` FROM '{file}' (from = '{table.name}', to = '{target}', {_CSV});"
            )

    def _edges_by_target(
        self, table: Table, source: Table, link: TableColumn
    ) -> Iterator[tuple[str, SqlResult]]:
        end = f"n.{quoted(link.name)}"
        sql = f"SELECT n.iri, {end} FROM {quoted(source.name)} n WHERE {self._is_own('n.iri', table)}"
        for target in link.targets:
            is_target = f"{_is_in(end, target)} AND {self._is_own(end, self._classes[target])}"
            if result := self._run(f"{sql} AND {is_target}"):
                yield target, result
        is_unknown = " AND ".join(f"NOT {_is_in(end, each)}" for each in link.targets)
        if result := self._run(f"{sql} AND {end} IS NOT NULL AND {is_unknown}"):
            self._unknown.append(result.to_arrow().column(1))
            yield self._others, result


def _is_in(iri: str, table: str) -> str:
    return f"({iri} IN (SELECT t.iri FROM {quoted(table)} t))"


def _types(type: str) -> tuple[str, str]:
    return ("double", type) if type.startswith("DECIMAL") else _TYPES.get(type, _TEXT)


def _write_csv(path: Path, header: list[str], batches: Iterable[pa.RecordBatch]) -> None:
    """Every value is quoted, which tells an empty text from none."""

    def texts(values: pa.Array) -> pa.Array:
        spelt = texts_of(values)
        return pc.replace_substring(spelt, "INF", "Infinity") if pa.types.is_floating(values.type) else spelt

    schema = pa.schema((name, pa.string()) for name in header)
    with path.open("wb") as file, csv.CSVWriter(file, schema) as writer:
        for batch in batches:
            writer.write_batch(pa.record_batch([*map(texts, batch.columns)], schema=schema))
