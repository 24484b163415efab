"""Files as a source: each table is one or more files, and DuckDB runs any query or filter on them."""

import hashlib
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from graphingest.errors import DataError, Message, Remedy, SourceError, joined
from graphingest.sources.documents.layouts import is_one_record
from graphingest.sources.documents.tables import NestedTables
from graphingest.sources.files import paths, queries, reports
from graphingest.sources.files.folders import contents_of
from graphingest.sources.files.formats import FileInfo, FileTableInfo, Formats
from graphingest.sources.files.groups import FileGroups
from graphingest.sources.files.nested_tables import NestedFileTable
from graphingest.sources.files.options import Options, require_scopes
from graphingest.sources.files.parser import Parser
from graphingest.sources.files.partitions import parts_among
from graphingest.sources.files.remote import RemotePath
from graphingest.sources.files.shares import FileShare, QueryShare, divided
from graphingest.sources.files.streams import DataFile, faults
from graphingest.sources.files.table_files import group_into_tables
from graphingest.sources.files.tables import FileTable, source_column
from graphingest.sources.keys.adoption import adopt_keys
from graphingest.sources.keys.probe import open_probe
from graphingest.sources.location import Location
from graphingest.sources.opened import Findings, OpenSource, Reader
from graphingest.sources.schema import ROW_MARKER, Extraction, Table
from graphingest.sources.selection import Selection
from graphingest.sources.shares import Conditions, Share
from graphingest.storage.executors import Executor
from graphingest.storage.rowset_writer import Batch

_SCHEMA = "main"
_MOST_BYTES_OF_A_RECORD = 4 << 20


@dataclass(frozen=True)
class FileSetup:
    """What is recorded for a file source.

    `memory` is the file that caches summaries of parsed files. It is written only if `remember` is set.
    """

    name: str
    options: dict[str, str] = field(default_factory=dict)
    formats: Formats = field(default_factory=Formats)
    memory: Path | None = None
    remember: bool = False


class FileSource(OpenSource):
    """Reads files in their recorded formats, until `learn` lets it take the formats that they have now."""

    ignores_case = True
    spelling = "CAST({} AS VARCHAR)"

    def __init__(self, location: Location, setup: FileSetup, unchecked: Collection[str] = ()) -> None:
        """The `unchecked` options must name tables and columns that are there."""
        self.location, self._setup, self.path = location, setup, location.source_path()
        self._parser, self._is_learning, self._keep_types = Parser(setup.memory), False, True
        self._described: dict[str, Table] = {}  # Each with only the columns that its rows have themselves.
        self._readable: dict[str, FileTable] = {}
        self._writes_null = setup.formats.writes_null
        self._adopted: list[str] = []
        self._nested_keys = dict(setup.formats.nested_keys)
        self._examined: set[tuple[str, str]] = set()
        options = Options(setup.options)
        try:
            sheets = partial(self._parser.sheets, options=options)
            self._contents = contents_of(self.path, options)
            self._listed = group_into_tables(
                self.path, self._contents, setup.formats.names, sheets, self._record_fields
            )
            self._groups = self._new_groups()
            self._require_scopes(unchecked)
        except BaseException:
            self._parser.close(remember=False)
            raise

    def _record_fields(self, file: DataFile) -> Collection[str]:
        with suppress(SourceError):  # It is raised again when the file is read.
            if file.state()[1] <= _MOST_BYTES_OF_A_RECORD:
                outline = self._parser.summary(file, Options(self._setup.options)).outline
                return (
                    outline.shape.members if outline and is_one_record(outline.shape, outline.syntax) else ()
                )
        return ()

    def _new_groups(self) -> FileGroups:
        is_one = not paths.is_glob(self.path) or self._takes_latest
        return FileGroups(self._listed, self._setup.options, self._setup.formats, self._parser, is_one)

    def _require_scopes(self, unchecked: Collection[str]) -> None:
        if not any("." in path for path in unchecked):
            return
        groups = self._new_groups()
        groups.learn()
        scoped = [path.casefold() for path in unchecked]
        names = groups.names(
            self.executor, lambda group: any(each.startswith(group.casefold()) for each in scoped)
        )
        require_scopes(unchecked, [*names, *self._listed], lambda name: groups.fields(name, self.executor))

    def __exit__(self, *_: object) -> None:
        self._parser.close(remember=self._setup.remember)
        if isinstance(self.path, RemotePath):
            self.path.close()

    # Formats

    def learn(self, *, keep_types: bool = True) -> None:
        self._is_learning, self._keep_types = True, keep_types
        self._groups.learn()

    @property
    def formats(self) -> Formats:
        """The formats to record for the source. A table that could not be read keeps those it had."""
        old = self._setup.formats
        names = {origin: name for origin, name in old.names.items() if name not in self._listed}
        names |= {each.origin: name for name, each in self._listed.items()}
        tables = {name: table.formats for name, table in self._readable.items()}
        nests = old.nests | self._groups.layouts(self._readable)
        return Formats(names, old.tables | tables, self._writes_null, nests, self._nested_keys)

    # Reflecting

    @property
    def default_schema(self) -> str:
        return _SCHEMA

    def schema_names(self) -> list[str]:
        return [_SCHEMA]

    def list_tables(self, schema: str) -> dict[str, bool]:
        return self._groups.names(self.executor)

    def nested_tables(self, schema: str, name: str) -> list[str]:
        if not (self._is_learning or self._groups.has_recorded_layout(name)):
            return []
        nest = self._groups.layout(name, self.executor)
        return nest.tables_within(name) if nest else []

    def describe(self, schema: str, names: Sequence[str]) -> list[Table]:
        self._groups.lay_out(names, self.executor)
        if self.executor.is_remote:
            tables = {name: self._file_table(name) for name in names if name not in self._described}
            beside = (each for name in tables for each in self._groups.tables_beside(name).values())
            new = (each for each in (*tables.values(), *beside) if not each.fault)
            self._parser.survey({file: each.options for each in new for file in each.files}, self.executor)
        return [self._chain(name)[-1] for name in names]

    def _file_table(self, name: str) -> FileTable:
        if (table := self._groups.table(name, self.executor)) is None:
            raise SourceError(f"table {name} is no longer in the source.", self._ingest_hint)
        return table

    def _nested(self, name: str) -> NestedTables | None:
        if not (nest := self._file_table(name).files[0].nest):
            return None
        return NestedTables(nest, self._own, lambda: self.keys, self._nested_keys, self._setup.name)

    def _chain(self, name: str) -> list[Table]:
        """The tables that hold a table's rows, and then itself."""
        return nested.chain(name) if (nested := self._nested(name)) else [self._own(name)]

    def _own(self, name: str) -> Table:
        if name not in self._described:
            self._described[name] = self._describe(name)
        return self._described[name]

    def _describe(self, name: str) -> Table:
        table, is_alone = self._file_table(name), len(self._listed) == 1
        try:
            if table.recorded or is_alone:
                table.require_content()
            table.formats = (
                table.infer(keep_types=self._keep_types) if self._is_learning else table.as_recorded()
            )
            self._readable[name] = table
            self._writes_null |= table.writes_null()
        except SourceError as error:
            # A known table fails when it is read, so that the others are still published.
            if not table.recorded:
                others = Message("To go on without it, add {}.", Remedy(exclude_tables=[name]))
                hint = error.hint if is_alone else joined(" ", [error.hint, others])
                raise SourceError(error.cause, hint) from None
        columns = tuple(each.column(column) for column, each in table.formats.items())
        return Table(None, name, columns, is_view=self._groups.is_hidden(name), key_advice=self._advice())

    @property
    def _takes_latest(self) -> bool:
        return Options(self._setup.options).get("files") not in (None, "all")

    def _advice(self) -> str:
        other = Message("choose another key with {}.", Remedy("source keys", self._setup.name))
        # The advice is stored at ingest, and a glob may match more files by the time it is shown.
        if not paths.is_glob(self.path) or self._takes_latest:
            return "Mend the rows, or " + other
        return "All files that match are read. If each is a whole copy, read only the newest: " + Message(
            "ingest with {}. If each has rows of its own, mend them, or {}",
            Remedy(options={"files": "latest"}),
            other,
        )

    def settle(self, tables: list[Table], selection: Selection, notes: list[str]) -> list[Table]:
        """Adopt the keys that are certain, where a column is seen with values for the first time."""
        own = [table.name for table in tables if table.name in self._readable]
        if self._is_learning:
            self._adopt_keys(own, selection)
        tables = [self._chain(each.name)[-1] if each.name in own else each for each in tables]
        read = [selection.narrow(table, _SCHEMA, []) for table in tables if table.name in own]
        if self._takes_latest and paths.is_glob(self.path):
            notes += dict.fromkeys(f"The latest file is {t.files[0].name}." for t in self._listed.values())
        if settings := self._contents.settings:
            notes.append(
                f"These are taken for settings, and are not read: {', '.join(settings[:10])}. "
                "Ingest each by its name."
            )
        if unread := list(self._contents.unread):
            notes.append(
                f"These folders are not read: {', '.join(unread[:10])}. "
                "Ingest each, or a glob such as 'FOLDER/**/*.csv'."
            )
            notes += filter(None, self._contents.unread.values())
        for table in read:
            notes += reports.inference_notes(self._readable[table.name], table.by_name)
        notes += self._groups.notes(own)
        notes += self._adopted
        return tables

    def _adopt_keys(self, names: Sequence[str], selection: Selection) -> None:
        """Records get theirs first, since the rows within them repeat those. Then come those rows' links."""
        holders = dict.fromkeys(table.name for name in names for table in self._chain(name))
        nested = {name: each for name in holders if (each := self._nested(name))}
        inner = [name for name in nested if not nested[name].stands_alone(name)]
        records = [
            nested[name].as_in_a_file(name) if name in nested else self._own(name)
            for name in holders
            if name not in inner
        ]
        self._adopt(records, records, selection)
        if unexamined := [name for name in inner if (name, "") not in self._examined]:
            self._examined.update((name, "") for name in unexamined)
            with open_probe(self) as probe:
                for name in unexamined:
                    read = selection.narrow(self._own(name), _SCHEMA, [])
                    self._adopted += filter(None, [nested[name].choose_key(name, read, probe)])
            linkable = [self._chain(name)[-1] for name in inner]
            self._adopt([*records, *linkable], [self._own(name) for name in inner], selection)

    def _adopt(self, tables: Sequence[Table], examined: Sequence[Table], selection: Selection) -> None:
        new = {
            (table.name, column.name)
            for table in examined
            for column in selection.narrow(table, _SCHEMA, []).columns
            if not column.untyped
            and not getattr(self._file_table(table.name).recorded.get(column.name), "type", None)
        }
        if not new <= self._examined:
            self._examined |= new
            self.keys, adopted = adopt_keys(self, [selection.narrow(t, _SCHEMA, []) for t in tables], new)
            self._adopted += adopted

    def describe_query(self, name: str, query: str) -> Table:
        return Table(None, name, tuple(queries.query_columns(query, self._tables_of(query))), query=query)

    def _tables_of(self, query: str) -> list[Table]:
        return self.describe(_SCHEMA, queries.names_in(query, list(self.list_tables(_SCHEMA))))

    def report(self, name: str) -> FileTableInfo:
        """How a table's files are read."""
        try:
            files = self.files(self.describe(_SCHEMA, [name])[0])
        except SourceError as error:
            return FileTableInfo(name, (), self._setup.formats.tables.get(name, {}), error.cause)
        return FileTableInfo(name, tuple(files), self._file_table(name).formats)

    # Reading

    def files(self, table: Table) -> list[FileInfo]:
        """The table's files that are not empty, in the order in which they are read. A query has none."""
        if table.query:
            return []
        own = self._table(table)
        return [
            FileInfo(
                file.label,
                file.format,
                self._parser.fingerprint(file, own.options),
                each.rows,
                each.rejected,
                each.layout,
            )
            for file, each in own.summaries.items()
        ]

    def head(self, table: Table, rows: int) -> Table:
        """Parse only the start of each file until the snapshot ends, unless a query or filter needs more."""
        self._parser.enough_rows = None if table.query or table.row_filter else rows
        return table

    def _table(self, table: Table) -> FileTable:
        self.describe(_SCHEMA, [table.name])
        (own := self._file_table(table.name)).require_content()
        return own

    @property
    def _ingest_hint(self) -> str:
        return Message("Run {} to update the model and mappings.", Remedy("ingest", self._setup.name))

    def fingerprint(self, extraction: Extraction) -> str | None:
        table = extraction.table
        inputs: list[object] = [extraction, self._setup.options]
        for each in self._tables_of(table.query) if table.query else [table]:
            files = self.files(each)
            if any(file.rejected for file in files):
                return None  # Each run keeps its own rejected rows, and only parsing gives their text.
            inputs += [[file.fingerprint for file in files], self._table(each).formats, self._writes_null]
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    def file_fingerprints(self, table: Table) -> dict[str, str]:
        files = self.files(table)
        how = repr([self._table(table).formats, self._writes_null]) if files else ""
        return {
            file.name: hashlib.sha256((file.fingerprint + how).encode()).hexdigest()[:32] for file in files
        }

    def may_be_copies(self, table: Table) -> bool:
        files = own.files if (own := self._groups.table(table.name, self.executor)) else ()
        are_parts = any(file.partition for file in files) or parts_among([file.path.name for file in files])
        return paths.is_glob(self.path) and not are_parts

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        try:
            yield self.read
        finally:
            self._parser.enough_rows = None

    def read(self, table: Table) -> Generator[Batch, None, None]:
        """The table's rows, from all its files."""
        for share in self.shares(self.read, table):
            yield from share.read(table)

    @property
    def is_divisible(self) -> bool:
        return True

    def shares(
        self, read: Reader, table: Table, conditions: Conditions = None, files: Collection[str] | None = None
    ) -> Sequence[Share]:
        if table.query:
            return [QueryShare([self._whole(each) for each in self._tables_of(table.query)], conditions)]
        return divided(replace(self._whole(table, files), conditions=conditions), self._table(table))

    def _whole(self, table: Table, only: Collection[str] | None = None) -> FileShare:
        own, chain = self._table(table), self._chain(table.name)
        *outer, described = chain
        if isinstance(own, NestedFileTable):
            own.prepare(chain, self._groups.tables_beside(table.name), self.executor)
        names = {*described.by_name, *(source_column(each) for each in table.columns if each != ROW_MARKER)}
        hint = Message("Mend the file, or see {source files}.") if self._is_learning else self._ingest_hint
        unfit = {name: DataError(cause, hint) for name, cause in own.unfit(names).items()}
        files = [file for file in own.summaries if only is None or file.label in only]
        return FileShare(
            own.narrowed(files), dict.fromkeys(files), described, unfit, self._writes_null, outer=outer
        )

    def require_access(self, executor: Executor) -> None:
        states = {}
        for file in (file for each in self._listed.values() for file in each.files):
            with suppress(SourceError):  # Such a file fails only its own table.
                states[file] = file.state()
        executor.require(partial(_require_same, states), f"the source {self.location.text}")

    def findings(self, table: Table) -> Findings:
        notes, rejected = list[str](), []
        for each in self._tables_of(table.query) if table.query else [table]:
            own = self._table(each)
            notes += reports.inference_notes(own, each.by_name)
            notes += reports.missing_notes(own, each.by_name, writes_null=self._writes_null)
            rejected += own.rejected()
        return Findings((*notes, *self._unread_sheets(), *self._unread_tables(table)), tuple(rejected))

    def _unread_sheets(self) -> Iterator[str]:
        known = self._setup.formats.names.values()
        if not known or self._is_learning:
            return
        for name, each in self._listed.items():
            if name not in known and each.files[0].sheet and not each.hidden:
                yield f"{each.files[0].label} is new, and no job reads it. " + self._ingest_hint

    def _unread_tables(self, table: Table) -> Iterator[str]:
        if not (self._is_learning or table.query) and (new := self._groups.new_tables(table.name)):
            yield (
                f"New nested values are left out, which would make {', '.join(new[:10])}. "
                + self._ingest_hint
            )


def _require_same(states: Mapping[DataFile, tuple[int, ...]]) -> None:
    """Check that a worker sees the same files. For a bucket, one file shows that it can be read."""
    for file, state in states.items():
        if not isinstance(file.path, Path):
            with faults(file):
                file.path.require_unchanged()
            return
        if not file.path.is_file() or file.state()[1:] != state[1:]:
            raise SourceError(
                f"It does not see the same {file.path}.",
                "Mount the files at the same path on all machines, or put them in a bucket.",
            )
