"""The tables of files that have nested values. Rows come with the keys of those that hold them."""

import threading
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import pyarrow as pa

from graphingest.sources.documents.array_cells import array_values
from graphingest.sources.documents.digests import Digests, find_digests
from graphingest.sources.documents.layouts import Context, lay_out
from graphingest.sources.documents.nests import ROW_NUMBER, Nest, outer_name, split_name
from graphingest.sources.documents.shapes import Shape, settle
from graphingest.sources.documents.tables import resolved
from graphingest.sources.files.documents import known_keys
from graphingest.sources.files.formats import ColumnFormat, with_arrays
from graphingest.sources.files.parser import Parser
from graphingest.sources.files.paths import SourcePath
from graphingest.sources.files.streams import DataFile
from graphingest.sources.files.tables import FileTable, source_column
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
    return lay_out(
        shape, replace(context, syntax=syntax, root=outlines[0].root, prefixes=prefixes, plain=list(plain))
    )


class _DigestsOnDemand:
    """Found when they are first needed. A worker gets them ready, since it does not have all files."""

    def __init__(self, find: Callable[[], dict[SourcePath, Digests]]) -> None:
        self._find, self._lock = find, threading.Lock()
        self._found: dict[SourcePath, Digests] | None = None

    def __call__(self) -> dict[SourcePath, Digests]:
        with self._lock:
            self._found = self._find() if self._found is None else self._found
        return self._found

    def __reduce__(self) -> tuple[object, ...]:
        return partial, (dict, self())


class NestedFileTable(FileTable):
    """`outer` are the tables that hold its rows. `chain` describes those and then this one, for reading."""

    outer: Sequence["NestedFileTable"] = ()
    chain: Sequence[Table] = ()
    digests: Callable[[], dict[SourcePath, Digests]] | None = None

    @property
    def nest(self) -> Nest:
        """Its own part of the layout."""
        file = self.files[0]
        assert file.nest
        return file.nest.chains[file.table][-1]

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
                inner = {
                    name: FileTable.narrowed(tables[name], list(tables[name].summaries)) for name in names
                }
                own.digests = _DigestsOnDemand(partial(executor.run, _find_digests, own.nest, columns, inner))

    def cells(self, file: DataFile, names: Collection[str]) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        """The batches of one file, with those of the named columns that it has, just as it has them."""
        if file in self.headers:
            spelt = {self.headers[file].get(name, name): name for name in names}
            for rows, cells in self._parser.batches(file, self.options, spelt, None):
                yield rows, {spelt[name]: each for name, each in cells.items() if name in spelt}

    def narrowed(self, files: Sequence[DataFile]) -> Self:
        own = super().narrowed(files)
        own.chain, own.digests = self.chain, self.digests
        own.outer = [each._for_inner(files) for each in self.outer]
        return own

    def _for_inner(self, files: Sequence[DataFile]) -> "NestedFileTable":
        own = FileTable.narrowed(self, [file.for_table(self.files[0].table) for file in files])
        own.files, own.digests = own.files or self.files[:1], self.digests
        return own

    def read(
        self, file: DataFile, columns: Sequence[Column], groups: Sequence[int] | None, *, writes_null: bool
    ) -> Generator[Batch, None, None]:
        holders, plans = [*self.outer, self], []
        for column in columns:
            at, name = resolved(self.chain, *split_name(source_column(column), file.table))
            holder, table = holders[at], self.chain[at]
            is_digest = bool(name in table.by_name and table.by_name[name].digest_of)
            written = ROW_NUMBER if is_digest else holder.headers[file.for_table(table.name)].get(name, "")
            asked = written if holder is self else outer_name(table.name, written)
            plans.append((holder, asked, replace(column, name=name, lookup=None), is_digest))

        def values(rows: int, cells: Mapping[str, pa.Array], at: int) -> Values:
            holder, asked, column, is_digest = plans[at]
            if is_digest and holder.digests:
                return Values(holder.digests()[file.path].names(cells[asked]))
            return holder._values(rows, writes_null, cells.get(asked), column)

        for holder, _, _, is_digest in plans:
            if is_digest and holder.digests:
                holder.digests()  # Finding them needs the threads that would otherwise wait for them.
        for rows, cells in self._parser.batches(file, self.options, [each[1] for each in plans], groups):
            yield list(self._parser.threads.map(partial(values, rows, cells), range(len(plans))))
        self._parser.require_read(file, self._states[file])

    def _values(self, rows: int, writes_null: bool, array: pa.Array | None, column: Column) -> Values:
        format = self.formats.get(column.name)
        if array is None or not (format and format.is_array):
            return super()._values(rows, writes_null, array, column)
        element = Column(column.name, "", format.value_type)
        return array_values(array, lambda items: FileTable._values(self, len(items), False, items, element))


def _find_digests(
    nest: Nest, columns: Mapping[str, Sequence[str]], tables: Mapping[str, NestedFileTable]
) -> dict[SourcePath, Digests]:
    def batches(
        file: DataFile, table: str, names: Collection[str]
    ) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        return tables[table].cells(file.for_table(table), names)

    files = tables[nest.name].files
    found = find_digests(nest, columns, [partial(batches, file) for file in files])
    return dict(zip((file.path for file in files), found, strict=True))
