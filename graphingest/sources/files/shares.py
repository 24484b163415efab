"""Shares of a table that is kept in files: some of its files, or some row groups of Parquet files."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from graphingest.errors import DataError
from graphingest.sources.files import queries
from graphingest.sources.files.streams import DataFile
from graphingest.sources.files.tables import FileTable, Stretches, source_column
from graphingest.sources.schema import Table
from graphingest.sources.shares import Conditions, Share, meeting
from graphingest.storage.executors import packed, units_for
from graphingest.storage.rowset_writer import Batch


@dataclass(frozen=True)
class FileShare(Share):
    """`whole` has all of the table's columns, and `faults` says why some of them cannot be read.

    `outer` are the tables that hold its rows, if it is nested.
    """

    files: FileTable
    stretches: Stretches
    whole: Table
    faults: Mapping[str, DataError]
    writes_null: bool
    conditions: Conditions = None
    outer: Sequence[Table] = ()

    def read(self, table: Table) -> Generator[Batch, None, None]:
        for each in meeting(table, self.conditions):
            yield from self._filtered(each)

    def _filtered(self, table: Table) -> Iterator[Batch]:
        columns = queries.for_filter(table, [*self.outer, self.whole]).columns
        if fault := next(filter(None, map(self.faults.get, map(source_column, columns))), None):
            raise fault
        batches: Iterator[Batch] = self.files.read(self.stretches, columns, writes_null=self.writes_null)
        if table.row_filter:
            batches = queries.filtered(batches, replace(table, columns=columns), table.row_filter)
        return (batch[: len(table.columns)] for batch in batches)


@dataclass(frozen=True)
class QueryShare(Share):
    """All rows of a query on some tables."""

    tables: Sequence[FileShare]
    conditions: Conditions

    def read(self, table: Table) -> Generator[Batch, None, None]:
        by_name = {each.whole.name: each for each in self.tables}
        for result in meeting(table, self.conditions):
            yield from queries.run_query(
                result, [each.whole for each in self.tables], lambda own: by_name[own.name].read(own)
            )


def divided(share: FileShare, table: FileTable) -> list[FileShare]:
    """Shares of about equal numbers of rows, for one that has whole files of the table."""
    pieces: list[tuple[DataFile, int | None]] = []
    sizes: list[int] = []
    for file in share.stretches:
        summary = table.summaries[file]
        pieces += [(file, at) for at in range(len(summary.groups))] or [(file, None)]
        sizes += summary.groups or [summary.rows]

    def share_of(own: list[tuple[DataFile, int | None]]) -> FileShare:
        stretches = {
            file: [at for _, at in groups if at is not None] or None
            for file, groups in groupby(own, lambda piece: piece[0])
        }
        return replace(share, files=table.narrowed(list(stretches)), stretches=stretches)

    return list(map(share_of, packed(pieces, sizes, units_for(sum(sizes))))) or [share]
