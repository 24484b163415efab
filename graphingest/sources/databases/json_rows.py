"""Reads the rows that are made of a table's JSON columns, a batch of the table at a time."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from graphingest.errors import DataError, Message
from graphingest.rdf.quotes import sql_identifier
from graphingest.sources.documents import json_reader
from graphingest.sources.documents.array_cells import array_values
from graphingest.sources.documents.layouts import Context, lay_out
from graphingest.sources.documents.nests import ROW_NUMBER, Nest, outer_name, split_name
from graphingest.sources.documents.runs import Run
from graphingest.sources.documents.shapes import Shape, observe, shape_of
from graphingest.sources.documents.spooled_rows import SpellingCounter, SpooledTables
from graphingest.sources.documents.tables import resolved
from graphingest.sources.documents.text import MAX_DEPTH
from graphingest.sources.files import queries
from graphingest.sources.files.documents import known_keys
from graphingest.sources.files.formats import ColumnFormat, with_arrays
from graphingest.sources.files.inference import Evidence
from graphingest.sources.files.options import Options
from graphingest.sources.files.spellings import count_spellings
from graphingest.sources.files.spool import Spool
from graphingest.sources.files.tables import source_column
from graphingest.sources.files.values import cell_values
from graphingest.sources.origins import FILTER_MARKS
from graphingest.sources.schema import ROW_MARKER, Column, Table
from graphingest.sources.selection import with_columns
from graphingest.sources.shares import Conditions, Reader, Share, meeting
from graphingest.storage.rowset_writer import Batch
from graphingest.storage.typed_values import Values

_IN_JSON = " in JSON"
_ROWS_IN_A_RUN = 5000


def is_in_json(column: Column) -> bool:
    """Whether a column is made of a JSON column."""
    return column.declared.endswith(_IN_JSON)


@dataclass(frozen=True)
class JsonLayout:
    """How the JSON columns of a `stored` table lie in tables, and the formats of each one's columns."""

    stored: Table
    nest: Nest
    formats: Mapping[str, Mapping[str, ColumnFormat]]
    options: Options

    @property
    def json_columns(self) -> list[str]:
        """The stored columns that are taken apart."""
        return [name for name in self.stored.by_name if name in self.nest.members]

    def own(self, name: str) -> Table:
        """A table with only the columns that its rows have themselves."""
        made = (each.column(column) for column, each in self.formats[name].items())
        columns = tuple(replace(each, declared=(each.declared or "null") + _IN_JSON) for each in made)
        if name != self.nest.name:
            return Table(self.stored.schema, name, columns, is_view=self.stored.is_view)
        plain = with_columns(self.stored, self.stored.by_name.keys() - {*self.json_columns})
        required = (key for key in plain.keys if not any(plain.by_name[c].nullable for c in key))
        key = plain.primary_key or next(required, ())
        return replace(plain, columns=(*plain.columns, *columns), primary_key=key)

    def context(self, taken: Collection[str] = ()) -> Context:
        """What laying the documents out again depends on."""
        recorded = self.nest if self.formats else None
        plain = self.stored.by_name.keys() - {*self.json_columns}
        return Context(self.options, "rows", recorded=recorded, plain=sorted(plain), taken=taken)

    def learnt(
        self, names: Sequence[str], read: Reader, taken: Collection[str], *, keep_types: bool
    ) -> "JsonLayout":
        """The layout that some columns have now. All rows are read for it, and again for the types."""
        source, keyed = with_columns(self.stored, names), known_keys(self.options, "rows")
        runs = (run for batch in read(source) for run in _runs(source, batch))
        shape = shape_of(runs, source.label, lambda path, count: keyed(path, count) if path else False)
        for name in names:
            shape.member(name)
        plain = [name for name in self.stored.by_name if name not in names]
        nest = _all_optional(lay_out(shape, replace(self.context(taken), plain=plain)))
        counts = defaultdict[tuple[str, str], Counter[str]](Counter)
        with ThreadPoolExecutor(1) as threads:
            for batch in read(source):
                with _unnested(
                    nest,
                    _runs(source, batch),
                    lambda _t, _c, cells: threads.submit(count_spellings, cells, None),
                ) as tables:
                    for column, each in tables.counts.items():
                        counts[column] += each
        formats = {}
        for table in nest.walk():
            own = {name: [counts[table.name, name]] for name in table.fields}
            evidence = Evidence(own, Options(), self.formats.get(table.name, {}), keep_types)
            formats[table.name] = with_arrays(evidence.formats(), table)
        return replace(self, nest=nest, formats=formats)


def _all_optional(nest: Nest) -> Nest:
    """A batch of rows may lack any field."""
    fields = {name: replace(each, optional=True) for name, each in nest.fields.items()}
    return replace(nest, optional=True, fields=fields, nested=tuple(map(_all_optional, nest.nested)))


def _runs(table: Table, batch: Batch) -> Iterator[Run]:
    """Each row as an object of its JSON columns' values."""
    for start in range(0, len(batch[0].values), _ROWS_IN_A_RUN):
        columns = (
            [_value(text, table, name) for text in each.values[start : start + _ROWS_IN_A_RUN].to_pylist()]
            for name, each in zip(table.by_name, batch, strict=True)
        )
        rows = [dict(zip(table.by_name, row, strict=True)) for row in zip(*columns, strict=True)]
        yield Run((), range(len(rows)), rows)


def _value(text: str | bytes | None, table: Table, column: str) -> Any:
    """A text that is not JSON, as a column of SQLite may have, is a value as it stands."""
    if text is None:
        return None
    text = text.decode(errors="backslashreplace") if isinstance(text, bytes) else str(text)
    if json_reader.is_too_deep(text):
        raise DataError(
            f'column "{column}" of {table.label} is nested more than {MAX_DEPTH} deep, which is the limit.'
        )
    value = json_reader.decoded(text)
    return text if isinstance(value, json.JSONDecodeError) else value


@contextmanager
def _unnested(
    nest: Nest, runs: Iterator[Run], counter: SpellingCounter | None = None
) -> Iterator[SpooledTables]:
    with closing(Spool()) as spool:
        tables = SpooledTables(nest, spool, counter, keeps_blanks=True)
        tables.fill(runs, nest.name, are_all_text=False)
        yield tables


@dataclass(frozen=True)
class JsonReading:
    """Reads the last of a `chain` of tables. What is worth a note is added to `notes`."""

    layout: JsonLayout
    chain: Sequence[Table]
    notes: list[str]

    def _sources(self, table: Table) -> list[tuple[int, str]]:
        """For each column, which table of the chain has its values, and under which name."""
        return [resolved(self.chain, *split_name(source_column(each), table.name)) for each in table.columns]

    def _filters(self, table: Table) -> tuple[str | None, str | None]:
        """The conditions for the database, and those for the nested rows.

        The stored table's filter is in the database's SQL, so it is taken out of a nested table's.
        """
        if not (table.nested_in and table.row_filter):
            return table.row_filter, None
        start = f"FROM {sql_identifier(self.chain[0].name)} t WHERE "
        pattern = f"{re.escape(start + FILTER_MARKS[0])}(.*?){re.escape(FILTER_MARKS[1])}"
        outer = (f"({each}\n)" for each in re.findall(pattern, table.row_filter, re.DOTALL))
        return " AND ".join(outer) or None, re.sub(
            pattern, lambda _: f"{start}true", table.row_filter, flags=re.DOTALL
        )

    def _widened(self, table: Table) -> Table:
        return queries.for_filter(replace(table, row_filter=self._filters(table)[1]), self.chain)

    def stored_table(self, table: Table) -> Table:
        """What to read from the database for a table."""
        root, stored, wide = self.layout.nest, self.layout.stored, self._widened(table)
        needed = {each.path[0] for each in root.chains[table.name][1:2]}
        plain = dict[str, Column]()
        for column, (at, name) in zip(wide.columns, self._sources(wide), strict=True):
            if at == 0 and name in root.fields:
                needed.update(root.fields[name].path[:1])
            elif at == 0:
                own = stored.by_name[name] if table.nested_in else column
                plain[own.name] = own
        columns = (*plain.values(), *(each for each in stored.columns if each.name in needed))
        base = stored if table.nested_in else table
        return replace(base, columns=columns or (ROW_MARKER,), row_filter=self._filters(table)[0])

    def read(self, read: Reader, table: Table) -> Generator[Batch, None, None]:
        """The table's rows, given a reader of the database."""
        wide, stored = self._widened(table), self.stored_table(table)
        with closing(read(stored)) as given:
            batches: Iterator[Batch] = (each for batch in given for each in self._made(wide, stored, batch))
            if wide.row_filter:
                batches = queries.filtered(batches, wide, wide.row_filter)
            yield from (batch[: len(table.columns)] for batch in batches)

    def _made(self, table: Table, stored: Table, batch: Batch) -> Iterator[Batch]:
        root, values = self.layout.nest, dict(zip(stored.by_name, batch, strict=True))
        source = with_columns(stored, self.layout.json_columns)
        if not source.columns:
            yield [values[each.name] for each in table.columns]
            return
        sources, number = self._sources(table), outer_name(root.name, ROW_NUMBER)
        asked = [outer_name(self.chain[at].name, name) for at, name in sources]
        runs = self._checked(_runs(source, [values[name] for name in source.by_name]))
        with _unnested(root, runs) as tables:
            for rows, cells in tables.batches(table.name, [*asked, number]):
                made = []
                for column, (at, name), key in zip(table.columns, sources, asked, strict=True):
                    if format := self.layout.formats[self.chain[at].name].get(name):
                        made.append(_values(cells.get(key), rows, format))
                    elif own := values.get(name if table.nested_in else column.name):
                        parts = vars(own).values()
                        made.append(Values(*(None if x is None else x.take(cells[number]) for x in parts)))
                    else:
                        made.append(Values(pa.repeat(1, rows)))
                yield made

    def _checked(self, runs: Iterator[Run]) -> Iterator[Run]:
        """Fail on values for which the layout has no place any more, and note those that it never had."""
        before = _columns_of(self.layout.nest)
        for run in runs:
            observe(shape := Shape(), run.values)
            context = replace(self.layout.context(), is_learning=False)
            now = _columns_of(lay_out(shape, context))
            hint = Message("Run {ingest} to update the model and mappings.")
            if moved := next((each for each in before - now if each[0] == self.chain[-1].name), None):
                raise DataError(
                    f"{moved[0]}.{moved[1]} now has arrays or objects in the place of its values.", hint
                )
            if new := sorted(f"{table}.{name}" for table, name, _ in now - before):
                self.notes.append(f"New nested values are left out: {', '.join(new[:10])}. " + hint)
            yield run


def _columns_of(nest: Nest) -> set[tuple[str, str, str]]:
    return {(table.name, name, each.form) for table in nest.walk() for name, each in table.fields.items()}


def _values(cells: pa.Array | None, rows: int, format: ColumnFormat) -> Values:
    def read(texts: pa.Array) -> Values:
        return cell_values(texts.fill_null(""), format, (), writes_null=False, is_json=True)

    if cells is None:
        return Values(pa.nulls(rows, pa.string()))
    return array_values(cells, read) if format.is_array else read(cells)


@dataclass(frozen=True)
class JsonShare(Share):
    """The rows within a share of the stored table, which meet some `conditions`."""

    stored: Share
    reading: JsonReading
    conditions: Conditions

    def read(self, table: Table) -> Generator[Batch, None, None]:
        for each in meeting(table, self.conditions):
            yield from self.reading.read(self.stored.read, each)

    def interrupt(self) -> None:
        self.stored.interrupt()
