"""Holds the cells of a document's tables, and gives a nested table's with those of the rows around them."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from itertools import accumulate

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.sources.documents.nests import ROW_NUMBER, Nest, split_name
from graphingest.sources.documents.runs import Run
from graphingest.sources.documents.unnesting import PARENT, Unnester
from graphingest.sources.files.spool import Spool, SpooledRows

_BYTES_HELD, _FEWEST_ROWS = 8 << 20, 2000
# A batch's number of rows, and its columns by name.
Cells = tuple[int, dict[str, pa.Array]]
# Begins to count the spellings in some cells of a table's column.
SpellingCounter = Callable[[str, str, pa.Array], Future[Counter[str]]]


class SpooledTables:
    """All tables of one file. `counts` has the spellings of each table's columns, given a `counter`.

    With `keeps_blanks`, even a record without any value is a row.
    """

    def __init__(
        self, nest: Nest, spool: Spool, counter: SpellingCounter | None = None, *, keeps_blanks: bool = False
    ) -> None:
        self._keeps_blanks = keeps_blanks
        self._nest, self._spool, self._counter = nest, spool, counter
        self._held: dict[str, list[SpooledRows]] = defaultdict(list)
        self._waiting: dict[str, list[pa.Table]] = defaultdict(list)
        self._waiting_bytes = 0
        self.has_documents = False
        self._counting: list[tuple[tuple[str, str], Future[Counter[str]]]] = []
        self.counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)

    def fill(self, runs: Iterable[Run], name: str, *, are_all_text: bool) -> None:
        """Take in the documents of the file with this name."""
        unnester = Unnester(self._nest, name, self._take, are_all_text=are_all_text)
        self.has_documents = unnester.read(runs)
        self._hold()
        self._finish_counting()
        for column, hints in unnester.hints.items():
            self.counts[column] += hints

    def rows(self, table: str) -> int:
        """How many rows a table has."""
        return sum(each.rows for each in self._held.get(table, ()))

    def _take(self, table: str, rows: pa.Table) -> None:
        self._waiting[table].append(rows)
        self._waiting_bytes += rows.get_total_buffer_size()
        if self._waiting_bytes > _BYTES_HELD:
            self._hold()

    def _hold(self) -> None:
        """These rows are counted while the next are parsed."""
        self._finish_counting()
        for table, parts in self._waiting.items():
            whole = pa.concat_tables(parts, promote_options="default")
            rows = pa.table(list(map(_filled, whole.columns)), whole.column_names)
            if table in self._nest.chains and len(rows := self._without_blanks(table, rows)):
                self._held[table].append(self._spool.hold(rows))
                self._count(table, rows)
        self._waiting, self._waiting_bytes = defaultdict(list), 0

    def _count(self, table: str, rows: pa.Table) -> None:
        if not self._counter:
            return
        for name in rows.column_names[1:]:
            cells = rows[name].combine_chunks()
            cells = cells.flatten().fill_null("") if pa.types.is_list(cells.type) else cells
            self._counting.append(((table, name), self._counter(table, name, cells)))

    def _finish_counting(self) -> None:
        for column, future in self._counting:
            self.counts[column] += future.result()
        self._counting.clear()

    def _without_blanks(self, table: str, rows: pa.Table) -> pa.Table:
        """A record without any value is left out as a blank line is, unless other rows may lie within it."""
        nest = self._nest.chains[table][-1]
        if self._keeps_blanks or (nest.nested and nest.role != "wrapper"):
            return rows
        is_blank = pa.repeat(True, len(rows))
        for cells in rows.columns[1:]:
            if not pc.any(is_blank).as_py():
                return rows
            is_list = pa.types.is_list(cells.type)
            sizes = (
                pc.list_value_length(cells) if is_list else pc.binary_length(pc.utf8_trim_whitespace(cells))
            )
            is_blank = pc.and_(is_blank, pc.equal(sizes, 0).fill_null(True))
        return rows.filter(pc.invert(is_blank))

    def batches(self, table: str, names: Collection[str]) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        """Each part's number of rows, and those of the named columns that it has."""
        wanted, first = {name: split_name(name, table) for name in names}, 0
        chain = [each.name for each in self._nest.chains[table]]
        outermost = min((chain.index(each) for each, _ in wanted.values()), default=len(chain) - 1)
        starts = {name: [0, *accumulate(each.rows for each in self._held[name])] for name in chain}
        for part in self._held[table]:
            numbers, found = pa.arange(first, first := first + part.rows), dict[str, pa.Array]()
            for level in reversed(chain[outermost:]):
                own = {name: column for name, (of, column) in wanted.items() if of == level}
                asked = [*own.values(), *[PARENT] * (level != chain[outermost])]
                if level == table:
                    cells = next(self._spool.read([part], asked))[1]
                else:
                    cells = self._rows_at(self._held[level], starts[level], numbers, asked)
                cells[ROW_NUMBER] = numbers
                found |= {name: cells[column] for name, column in own.items() if column in cells}
                numbers = cells.get(PARENT)
            yield part.rows, found

    def _rows_at(
        self, held: list[SpooledRows], starts: list[int], numbers: pa.Array, names: Collection[str]
    ) -> dict[str, pa.Array]:
        """The cells of the rows with some numbers, which rise."""
        low, high = (bisect_right(starts, numbers[at].as_py()) - 1 for at in (0, -1))
        whole = _concatenated(list(self._spool.read(held[low : high + 1], names)))[1]
        return {name: each.take(pc.subtract(numbers, starts[low])) for name, each in whole.items()}


def joined(batches: Iterable[Cells]) -> Iterator[Cells]:
    """Small batches of cells as larger ones. Each costs time, and a folder may have a file for each row."""
    waiting, rows, size = list[Cells](), 0, 0
    for batch in batches:
        waiting.append(batch)
        rows, size = rows + batch[0], size + sum(each.get_total_buffer_size() for each in batch[1].values())
        if rows >= _FEWEST_ROWS or size >= _BYTES_HELD:
            yield _concatenated(waiting)
            waiting, rows, size = [], 0, 0
    if waiting:
        yield _concatenated(waiting)


def _concatenated(parts: list[Cells]) -> Cells:
    if len(parts) == 1:
        return parts[0]
    kinds = {name: each.type for _, cells in parts for name, each in cells.items()}
    columns = {
        name: pa.chunked_array(
            cells[name] if name in cells else pa.nulls(rows, kind) for rows, cells in parts
        )
        for name, kind in kinds.items()
    }
    return sum(rows for rows, _ in parts), {name: _filled(each) for name, each in columns.items()}


def _filled(cells: pa.ChunkedArray) -> pa.Array:
    """Among cells, null stands for the word NULL, and an empty one is an empty text."""
    return (cells.fill_null("") if cells.type == pa.string() else cells).combine_chunks()
