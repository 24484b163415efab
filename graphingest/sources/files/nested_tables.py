"""The tables of files that have nested values. Rows come with the keys of those that hold them."""

import threading
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.sources.documents.array_cells import array_values
from graphingest.sources.documents.digests import Digests, find_digests
from graphingest.sources.documents.layouts import Context, lay_out, require_one_wrapping
from graphingest.sources.documents.nests import ROW_NUMBER, Nest, outer_name, split_name
from graphingest.sources.documents.shapes import Shape, settle
from graphingest.sources.documents.spooled_rows import Cells, joined
from graphingest.sources.documents.tables import resolved
from graphingest.sources.files.documents import known_keys
from graphingest.sources.files.formats import ColumnFormat, with_arrays
from graphingest.sources.files.parser import Parser
from graphingest.sources.files.paths import SourcePath
from graphingest.sources.files.streams import DataFile
from graphingest.sources.files.tables import FileTable, Stretches, source_column
from graphingest.sources.schema import Column, Table
from graphingest.storage.executors import Executor
from graphingest.storage.rowset_writer import Batch
from graphingest.storage.typed_values import Values


def layout_of(files: Sequence[DataFile], parser: Parser, context: Context) -> Nest | None:
    """How some files' values lie in tables, if any of them can be nested."""
    summaries = [parser.summary(file, context.options) for file in files]
    if not (outlines := [each.outline for each in summaries if each.outline]):
        return None
    shape, prefixes = Shape(), dict[str, str]()
    for outline in outlines:
        shape.merge(outline.shape)
        prefixes = outline.prefixes | prefixes
    syntax = next((each.syntax for each in outlines if each.syntax == "lines"), outlines[0].syntax)
    if syntax != "typed":  # Several files together may show that their objects are keyed by ids.
        settle(shape, known_keys(context.options, syntax))
    plain = dict.fromkeys(name for each in summaries for name in each.counts if name not in shape.members)
    context = replace(context, syntax=syntax, root=outlines[0].root, prefixes=prefixes, plain=list(plain))
    shapes = {f.label: each.outline.shape for f, each in zip(files, summaries, strict=True) if each.outline}
    require_one_wrapping(shapes, shape, context)
    return lay_out(shape, context)


class _DigestsOnDemand:
    """Found when they are first needed. A worker gets them ready, since it does not have all files."""

    def __init__(self, find: Callable[[], Digests]) -> None:
        self._find, self._lock = find, threading.Lock()
        self._found: Digests | None = None

    def __call__(self) -> Digests:
        with self._lock:
            self._found = self._find() if self._found is None else self._found
        return self._found

    def __reduce__(self) -> tuple[object, ...]:
        return _DigestsOnDemand, (partial(copy, self()),)


class NestedFileTable(FileTable):
    """`outer` are the tables that hold its rows. `chain` describes those and then this one, for reading."""

    outer: Sequence["NestedFileTable"] = ()
    chain: Sequence[Table] = ()
    digests: Callable[[], Digests] | None = None

    @property
    def nests(self) -> tuple[Nest, ...]:
        """The parts of the layout that hold its rows, and then its own."""
        file = self.files[0]
        assert file.nest
        return file.nest.chains[file.table]

    @property
    def nest(self) -> Nest:
        """Its own part of the layout."""
        return self.nests[-1]

    def infer(self, *, keep_types: bool) -> dict[str, ColumnFormat]:
        return with_arrays(super().infer(keep_types=keep_types), self.nest)

    def as_recorded(self) -> dict[str, ColumnFormat]:
        return with_arrays(super().as_recorded(), self.nest)

    def unfit(self, names: Collection[str]) -> dict[str, str]:
        added = self.chain[-1].by_name.keys() - self.formats.keys()
        return super().unfit([name for name in names if name not in added and name.isprintable()])

    def prepare(
        self, chain: Sequence[Table], tables: Mapping[str, "NestedFileTable"], executor: Executor
    ) -> None:
        """Be ready to be read as the last of a chain. `tables` are all of the layout."""
        self.chain, self.outer = chain, [tables[each.name] for each in chain[:-1]]
        for table in chain:
            digest_of = next((each.digest_of for each in table.columns if each.digest_of), ())
            if digest_of and not (own := tables[table.name]).digests:
                names = [each.name for each in own.nest.walk()]
                columns = {name: [c for (_, of), c in digest_of if of == name] for name in names}
                inner = {name: tables[name]._alone(list(tables[name].summaries)) for name in names}
                for name, each in inner.items():
                    holders = (x.name for x in tables[name].nests[:-1] if x.name in inner)
                    each.outer, each.digests = [inner[holder] for holder in holders], None
                own.digests = _DigestsOnDemand(partial(executor.run, _find_digests, own.nest, columns, inner))

    def cells(self, stretches: Stretches, names: Collection[str]) -> Iterator[Cells]:
        """Batches with those of the named columns that the files have, just as they have them.

        The rows of a table that has digests are numbered through all its files.
        """
        holders = {each.files[0].table: each for each in (*self.outer, self) if each.files}

        def of_file(file: DataFile, groups: Sequence[int] | None) -> Iterator[Cells]:
            spelt, starts = {}, {}
            for name in names:
                table, column = split_name(name, file.table)
                written = holders[table].headers[file.for_table(table)].get(column, column)
                spelt[written if table == file.table else outer_name(table, written)] = name
                if column == ROW_NUMBER:
                    starts[name] = holders[table].starts[file.path]
            for rows, cells in self._parser.batches(file, self.options, spelt, groups):
                found = {spelt[name]: each for name, each in cells.items() if name in spelt}
                yield rows, found | {name: pc.add(found[name], start) for name, start in starts.items()}
            self._parser.require_read(file, self._states[file])

        batches = (each for file, groups in stretches.items() for each in of_file(file, groups))
        return joined(batches) if all(file.is_document for file in stretches) else batches

    @cached_property
    def starts(self) -> dict[SourcePath, int]:
        """How many of its rows come before those of each file."""
        counts = accumulate((each.rows for each in self.summaries.values()), initial=0)
        return dict(zip((file.path for file in self.summaries), counts, strict=False))

    def narrowed(self, files: Sequence[DataFile]) -> Self:
        own = self._alone(files)
        own.chain, own.outer = self.chain, [each._alone(files) for each in self.outer]
        return own

    def _alone(self, files: Sequence[DataFile]) -> Self:
        """`files` may be those of a table within this one."""
        own = super().narrowed([file.for_table(self.files[0].table) for file in files])
        own.digests, own.starts = self.digests, {file.path: self.starts[file.path] for file in files}
        return own

    def read(
        self, stretches: Stretches, columns: Sequence[Column], *, writes_null: bool
    ) -> Generator[Batch, None, None]:
        holders, readers, names = [*self.outer, self], [], []
        for column in columns if stretches else ():
            at, name = resolved(self.chain, *split_name(source_column(column), self.chain[-1].name))
            holder, table = holders[at], self.chain[at]
            if name in table.by_name and table.by_name[name].digest_of and holder.digests:
                readers.append(partial(_digest_values, holder.digests()))
                name = ROW_NUMBER
            else:
                own = replace(column, name=name, lookup=None)
                readers.append(partial(holder._column_values, own, writes_null))
            names.append(outer_name(table.name, name))
        for rows, cells in self.cells(stretches, names):
            futures = [
                self._parser.threads.submit(read, rows, cells.get(name))
                for read, name in zip(readers, names, strict=True)
            ]
            yield [each.result() for each in futures]

    def _column_values(self, column: Column, writes_null: bool, rows: int, cells: pa.Array | None) -> Values:
        format = self.formats.get(column.name)
        if cells is None or not (format and format.is_array):
            return self._values(rows, writes_null, cells, column)
        element = Column(column.name, "", format.value_type)
        return array_values(cells, lambda items: self._values(len(items), False, items, element))


def _digest_values(digests: Digests, _rows: int, numbers: pa.Array | None) -> Values:
    return Values(digests.names(numbers))


def _find_digests(
    nest: Nest, columns: Mapping[str, Sequence[str]], tables: Mapping[str, NestedFileTable]
) -> Digests:
    return find_digests(
        nest, columns, lambda name, names: tables[name].cells(dict.fromkeys(tables[name].files), names)
    )
