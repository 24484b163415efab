"""Counts the values of likely keys. Only the columns that are asked about are read."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from graphingest.sources.opened import OpenSource, Reader
from graphingest.sources.schema import Table
from graphingest.sources.selection import with_columns
from graphingest.storage.engine import Engine, open_engine
from graphingest.storage.files import DataStore
from graphingest.storage.inspection import repeated_key
from graphingest.storage.rowsets import ColumnSql, Rowset, comparable, rowset_sql
from graphingest.storage.writing import write_rowset


@dataclass(frozen=True)
class Containment:
    """Of a child's distinct `values`, how many are `found` in the parent. `empty` counts rows without one."""

    values: int
    found: int
    empty: int


class Probe:
    """Holds copies of some columns in a temporary data store."""

    def __init__(self, source: OpenSource, read: Reader, engine: Engine) -> None:
        self._source, self._read, self._engine, self._numbers = source, read, engine, count()
        self._copies: dict[tuple[str, frozenset[str]], Rowset] = {}

    def rows(self, table: Table, columns: Sequence[str]) -> Rowset:
        """The table's rows with these columns."""
        if (key := (table.label, frozenset(columns))) not in self._copies:
            self._copies[key] = self._copy(with_columns(table, columns), self._read)
        return self._copies[key]

    def _copy(self, table: Table, read: Reader) -> Rowset:
        types = {column.name: column.type for column in table.columns}
        with closing(read(table)) as batches:
            return write_rowset(batches, types, self._engine.data, str(next(self._numbers)))

    def fault(self, table: Table, columns: Sequence[str], *, may_be_empty: bool = False) -> str | None:
        """Why the columns are no key of the table, if they are not."""
        return self._fault(self.rows(table, columns), columns, may_be_empty)

    def _fault(self, rows: Rowset, columns: Sequence[str], may_be_empty: bool = False) -> str | None:
        if (empty := max(rows.by_name[name].nulls for name in columns)) and not may_be_empty:
            return f"it is empty in {empty:,} of {rows.rows:,} rows"
        repeated = repeated_key(rows, columns, self._engine)
        return None if repeated is None else f"several rows have ({repeated})"

    def is_key_of_each_file(self, table: Table, columns: Sequence[str]) -> bool:
        """Whether the table has several files, and the columns are a key within each."""
        parts, narrow = self._source.parts(table), with_columns(table, columns)
        return len(parts) > 1 and not any(self._fault(self._copy(narrow, each), columns) for each in parts)

    def containment(
        self, child: Table, own: Sequence[str], parent: Table, referred: Sequence[str]
    ) -> Containment:
        """How far the parent has the child's values."""
        rows, parents = self.rows(child, own), self.rows(parent, referred)
        mine = [ColumnSql(rows.by_name[name], "c") for name in own]
        pairs = [
            comparable(a, ColumnSql(parents.by_name[b], "p")) for a, b in zip(mine, referred, strict=True)
        ]
        left, right = (
            ", ".join(f"{pair[side]} AS v{at}" for at, pair in enumerate(pairs)) for side in (0, 1)
        )
        ((values, found),) = self._engine.rows(
            "SELECT count(*), count(hit) "
            f"FROM (SELECT DISTINCT {left} FROM {rowset_sql(rows, self._engine)} c "
            f"WHERE {' AND '.join(each.present for each in mine)}) NATURAL LEFT JOIN "
            f"(SELECT DISTINCT {right}, 1 AS hit FROM {rowset_sql(parents, self._engine)} p)"
        )
        return Containment(values, found, max(each.column.nulls for each in mine))


@contextmanager
def open_probe(source: OpenSource) -> Iterator[Probe]:
    """A probe on one snapshot of the source."""
    with (
        TemporaryDirectory(prefix="graphingest-") as scratch,
        open_engine(DataStore(Path(scratch), durable=False)) as engine,
        source.snapshot() as read,
    ):
        yield Probe(source, read, engine)
