"""Files as a source for RML. Its tables are the mapping's logical sources, and all values are text."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from graphingest import __version__
from graphingest.errors import SourceError
from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.sources.files import paths
from graphingest.sources.files.formats import ColumnFormat, FileInfo, FileTableInfo, Layout
from graphingest.sources.files.options import Options, with_options
from graphingest.sources.files.remote import RemotePath
from graphingest.sources.files.streams import DataFile
from graphingest.sources.location import Location
from graphingest.sources.logical.description import RECORD_NUMBER, SourceTable
from graphingest.sources.logical.joint_reading import JointReading, joint_readings
from graphingest.sources.logical.lookup import FileLookup
from graphingest.sources.logical.origins import enclosing, trace_columns
from graphingest.sources.logical.rows import RecordShare, Seen, csv_header
from graphingest.sources.opened import Findings, OpenSource, Reader
from graphingest.sources.schema import ROW_MARKER, Column, Extraction, Table
from graphingest.sources.shares import Conditions, Share
from graphingest.storage.executors import Executor
from graphingest.storage.rowset_writer import Batch

_SCHEMA = "main"
# RML's CSV has its names on the first line and nothing but rows below, so no layout is guessed.
_PLAIN_CSV = {"header-line": "1", "header-rows": "1", "footer-rows": "0"}


class MappedFiles(OpenSource):
    """`tables` are those of the mapping that was last given."""

    def __init__(self, location: Location, tables: Sequence[SourceTable], options: Mapping[str, str]) -> None:
        self.location, self.options, self._path = location, options, location.source_path()
        self._lookup = FileLookup(self._path, Options(options))
        self._states: dict[DataFile, tuple[int, ...]] = {}
        self._digests: dict[DataFile, str] = {}
        self._joint: dict[str, JointReading] = {}
        self.define(tables)

    def __exit__(self, *_: object) -> None:
        if isinstance(self._path, RemotePath):
            self._path.close()

    def define(self, tables: Sequence[SourceTable]) -> None:
        """Take the tables of another mapping."""
        self.tables = {each.name: each for each in tables}
        self._found: dict[str, list[DataFile]] = {}
        self._described: dict[str, Table] = {}
        self._seen: dict[str, Seen] = defaultdict(Seen)

    @property
    def default_schema(self) -> str:
        return _SCHEMA

    def schema_names(self) -> list[str]:
        return [_SCHEMA]

    def list_tables(self, schema: str) -> dict[str, bool]:
        return dict.fromkeys(self.tables, False)

    def _files(self, name: str) -> list[DataFile]:
        if name not in self.tables:
            raise SourceError(f"table {name} is no longer in the source.")
        if name not in self._found:
            source, is_only = (
                self.tables[name].source,
                len({t.source.file for t in self.tables.values()}) == 1,
            )
            self._found[name] = [
                DataFile(path, paths.name_within(path, self._lookup.base), source.format)
                for path in self._lookup.find(source.file, is_only=is_only)
            ]
            self._states = {file: file.state() for file in self._found[name]} | self._states
        return self._found[name]

    def reads(self, path: Path) -> bool:
        """Whether a local file is one of the mapping's."""
        files = (file.path for name in self.tables for file in self._files(name))
        return path.resolve() in map(paths.resolved, files)

    def _options(self, name: str) -> Options:
        """The user's options outrank what the mapping says."""
        source = self.tables[name].source
        said = {"separator": source.separator, "encoding": source.encoding}
        own = with_options(_PLAIN_CSV, {option: value for option, value in said.items() if value})
        return Options(own | dict(self.options), name)

    def describe(self, schema: str, names: Sequence[str]) -> list[Table]:
        self._described |= {name: self._describe(name) for name in names if name not in self._described}
        return [self._described[name] for name in names]

    def _describe(self, name: str) -> Table:
        files, definition = self._files(name), self.tables[name]
        names = list(definition.columns)
        if definition.source.format == "csv":
            first, *others = (csv_header(file, self._options(name)) for file in files)
            if not first:
                raise SourceError(f"{files[0].label} is empty.", "Check that the file is complete.")
            numbers = [RECORD_NUMBER] if RECORD_NUMBER in names else []
            names = [each for each in first if all(each in header for header in others)] + numbers
        types = dict.fromkeys(names, "text") | trace_columns(name, self.tables)
        columns = tuple(Column(each, own, ValueType(Kind.STRING)) for each, own in types.items())
        keys = tuple(key for key in definition.keys if set(key) <= set(names))
        return Table(None, name, columns, unique_keys=keys)

    def describe_query(self, name: str, query: str) -> Table:
        raise SourceError("Cannot run the query: the files are read by an RML mapping.")

    def fingerprint(self, extraction: Extraction) -> str | None:
        if self._options(extraction.table.name).max_rejected:
            return None  # Each run keeps its own rejected rows, and only parsing gives their text.
        return hashlib.sha256(
            repr([extraction, self.file_fingerprints(extraction.table)]).encode()
        ).hexdigest()

    def file_fingerprints(self, table: Table) -> dict[str, str]:
        files = self._files(table.name)
        self._digests |= {file: _version(file) for file in files if file not in self._digests}
        how = repr([__version__, self.tables[table.name], enclosing(table.name, self.tables), self.options])
        return {
            each.name: hashlib.sha256((self._digests[each] + how).encode()).hexdigest()[:32] for each in files
        }

    def report(self, name: str) -> FileTableInfo:
        """A table's files, each with the number of its records."""
        try:
            (whole,), files = self.describe(_SCHEMA, [name]), []
            table, fingerprints = replace(whole, columns=(ROW_MARKER,)), self.file_fingerprints(whole)
            for file in self._files(name):
                deque(self.shares(self._read, table, files=[file.name])[0].read(table), maxlen=0)
                seen = self._seen[name]
                counts = seen.records or 0, len(seen.rejected.get(file, ()))
                files.append(FileInfo(file.name, file.format, fingerprints[file.name], *counts, Layout()))
        except SourceError as error:
            return FileTableInfo(name, (), {}, error.cause)
        return FileTableInfo(name, tuple(files), dict.fromkeys(whole.by_name, ColumnFormat(Kind.STRING)))

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        """Workers of a cluster each parse a document for themselves."""
        planned = {each.name: each.by_name for each in self.planned if each.name in self._described}
        shares = {} if self.executor.is_remote else {name: self._share(name) for name in planned}
        self._joint = joint_readings(shares, planned)
        try:
            yield self._read
        finally:
            for each in self._joint.values():
                each.close()
            self._joint = {}

    def _read(self, table: Table) -> Generator[Batch, None, None]:
        for share in self.shares(self._read, table):
            yield from share.read(table)

    @property
    def is_divisible(self) -> bool:
        return True

    def shares(
        self, read: Reader, table: Table, conditions: Conditions = None, files: Collection[str] | None = None
    ) -> Sequence[Share]:
        share = self._share(table.name)
        chosen = {file: state for file, state in share.files.items() if files is None or file.name in files}
        return [replace(share, files=chosen, conditions=conditions, joint=self._joint.get(table.name))]

    def _share(self, name: str) -> RecordShare:
        (whole,), files = (
            self.describe(_SCHEMA, [name]),
            {each: self._states[each] for each in self._files(name)},
        )
        outer = enclosing(name, self.tables)
        return RecordShare(
            self.tables[name], whole, files, self._options(name), None, self._seen[name], outer
        )

    def require_access(self, executor: Executor) -> None:
        if executor.is_remote:
            executor.require(
                partial(_require_folder, self.location.portable()), f"the source {self.location.text}"
            )

    def findings(self, table: Table) -> Findings:
        """A misspelt path is valid, and just gives nothing."""
        seen, source = self._seen[table.name], self.tables[table.name].source
        if seen.records is None and source.format == "csv" and self._options(table.name).max_rejected:
            deque(self._read(table), maxlen=0)  # A worker has read the rows, and kept what it saw.
        notes = []
        if seen.records == 0 and source.iterator:
            notes.append(f"The iterator {source.iterator} finds no record in {source.file}.")
        elif seen.records and seen.absent and source.format != "csv":
            notes.append(f"No record of {table.name} has a value for: {', '.join(sorted(seen.absent))}.")
        return Findings(tuple(notes), tuple(row for rows in seen.rejected.values() for row in rows))


def _version(file: DataFile) -> str:
    """A bucket tells whether a file has changed without a download."""
    return file.path.version if isinstance(file.path, RemotePath) else file.digest()


def _require_folder(location: Location) -> None:
    """Each share checks that the worker sees the same file."""
    if not paths.is_glob(path := location.source_path()) and not path.exists():
        raise SourceError(
            f"It does not see {path}.",
            "Mount the files at the same path on all machines, or put them in a bucket.",
        )
