"""Parses each file at most once, and only if its rows are wanted or its summary is not known."""

import hashlib
import json
import threading
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from graphingest import __version__
from graphingest.errors import Message, SourceError
from graphingest.progress import Advance
from graphingest.sources.files import documents, paths, streams, typed_files
from graphingest.sources.files.cells import texts_of, without_blank_rows
from graphingest.sources.files.delimited import read_delimited
from graphingest.sources.files.options import Options
from graphingest.sources.files.spellings import count_spellings
from graphingest.sources.files.spool import Spool, SpooledRows
from graphingest.sources.files.streams import DataFile
from graphingest.sources.files.summaries import Summary, SummaryCache
from graphingest.sources.files.workbooks.reader import Workbooks
from graphingest.sources.opened import RejectedRow
from graphingest.storage.engine import THREADS
from graphingest.storage.executors import Executor, packed

_SHOWN_REJECTS = 5
_FEW_BYTES, _MOST_COUNTS_KEPT = 256, 20_000
_UNIT_BYTES = 32 << 20
T = TypeVar("T")


class _EnoughError(Exception):
    """Stops a reader before the end of its file."""


class Parser:
    """`memory` is a file with the summaries of earlier parsing."""

    def __init__(self, memory: Path | None, threads: int = THREADS) -> None:
        self._path, self._is_on_worker = memory, False
        self._earlier, self._used = SummaryCache.load(memory) if memory else SummaryCache(), SummaryCache()
        self._spool = Spool()
        self._workbooks = Workbooks(self._spool)
        self._readers = {"csv": read_delimited, "excel": self._workbooks.read}
        # Arrow releases the interpreter's lock, so columns can be worked on side by side.
        self.threads = ThreadPoolExecutor(threads)
        self._seen: dict[paths.SourcePath, tuple[tuple[int, ...], str]] = {}
        self._held: dict[DataFile, tuple[list[SpooledRows], list[RejectedRow]]] = {}
        self._documents: dict[DataFile, documents.ParsedDocument | SourceError] = {}
        self._counted: dict[tuple[str, ...], Future[Counter[str]]] = {}
        self._errors: dict[DataFile, SourceError] = {}
        self._rejected: dict[DataFile, list[RejectedRow]] = {}
        self._parsing = threading.Lock()
        self.enough_rows: int | None = None  # For a sample, `batches` may stop after so many.

    def __reduce__(self) -> tuple[object, ...]:
        """The spool stays behind, so a worker parses its files again."""
        return _on_worker, ()

    def survey(self, files: Mapping[DataFile, Options], executor: Executor) -> None:
        """Let a cluster's workers find the files' digests and summaries."""
        states = {}
        for file in (each for each in files if each.path not in self._seen or each.sheet or each.nest):
            with suppress(SourceError):  # It is raised again when the file is asked about.
                states[file] = file.state()

        def on_workers(ask: Callable[[DataFile, Options], T], own: list[DataFile]) -> dict[DataFile, T]:
            sizes = [states[file][1] for file in own]
            lists = packed([(file, files[file]) for file in own], sizes, sum(sizes) // _UNIT_BYTES + 1)
            answers = chain(*executor.map([partial(_survey, ask, each) for each in lists]))
            found = dict(zip(own, answers, strict=True))
            self._errors |= {file: each for file, each in found.items() if isinstance(each, SourceError)}
            return {file: each for file, each in found.items() if not isinstance(each, SourceError)}

        unseen = [file for file in states if file.path not in self._seen]
        digests = on_workers(self._digest_of, [file for file in unseen if not self._known_digest(file)])
        for file in unseen:
            if digest := digests.get(file) or self._known_digest(file):
                self._see(file, states[file], digest)
        new = [file for file in states if self._is_new(file, files[file])]
        for file, found in on_workers(self._findings_of, new).items():
            self._used.summaries[self.fingerprint(file, files[file])], self._rejected[file] = found

    def _digest_of(self, file: DataFile, _options: Options) -> str:
        return file.digest()

    def _is_new(self, file: DataFile, options: Options) -> bool:
        """Only parsing gives the text of rejected rows."""
        if file.path not in self._seen or file in self._rejected:
            return False
        known = self._earlier.summaries.get(self.fingerprint(file, options))
        return not known or bool(known.rejected)

    def _findings_of(self, file: DataFile, options: Options) -> tuple[Summary, list[RejectedRow]]:
        summary, _, rejected = self._summarize(file, options)
        require_allowance(rejected, len(rejected), options)
        return summary, rejected

    def close(self, *, remember: bool) -> None:
        """Free the spool, and perhaps save the summaries of the files that are still there."""
        self.threads.shutdown()
        self._spool.close()
        if remember and self._path and self._path.parent.parent.is_dir() and self._seen:
            self._used.save(self._path, self._earlier, {digest for _, digest in self._seen.values()})

    def _digest(self, file: DataFile) -> str:
        if file.path not in self._seen:
            self._see(file, file.state(), self._known_digest(file) or file.digest())
        return self._seen[file.path][1]

    def _known_digest(self, file: DataFile) -> str | None:
        """A remote file that has not been written since it was last read is not fetched."""
        return None if isinstance(file.path, Path) else self._earlier.digests.get(file.path.version)

    def _see(self, file: DataFile, state: tuple[int, ...], digest: str) -> None:
        self._seen[file.path] = state, digest
        if not isinstance(file.path, Path):
            self._used.digests[file.path.version] = digest

    def state(self, file: DataFile) -> tuple[int, ...]:
        """The state that a file had when its fingerprint was taken."""
        return self._seen[file.path][0]

    def require_read(self, file: DataFile, state: tuple[int, ...]) -> None:
        """Raise unless the batches that were just given are those of the file in this state."""
        if self._is_on_worker and not isinstance(file.path, Path):
            with streams.faults(file):
                file.path.require_unchanged()
        elif self._is_on_worker or file.is_typed:
            self._require_state(file, state)

    def _require_state(self, file: DataFile, state: tuple[int, ...]) -> None:
        """Another machine may know the file under another inode."""
        if state[self._is_on_worker :] != file.state()[self._is_on_worker :]:
            raise SourceError(
                f"{file.name} changed while it was being read.", "Run the command again when it is complete."
            )

    def fingerprint(self, file: DataFile, options: Options) -> str:
        """What changes with the file's content, and with the options for parsing it."""
        how = [
            __version__,
            file.format,
            paths.extension(file.path),
            file.sheet,
            file.context,
            _for_parsing(file, options).of_parsing,
        ]
        return self._digest(file) + hashlib.sha256(json.dumps(how).encode()).hexdigest()[:16]

    def sheets(self, file: DataFile, options: Options) -> dict[str, bool]:
        """The names of a workbook's tables, each with whether its sheet is hidden."""
        key = f"{self._digest(file)} {__version__} {options.get('split-sheets')}"
        if key not in self._used.sheets:
            self._used.sheets[key] = self._earlier.sheets.get(key) or self._workbooks.list_tables(
                file, options
            )
        return self._used.sheets[key]

    def summary(self, file: DataFile, options: Options) -> Summary:
        """The file's summary. Raises if the file cannot be read, or has too many rows that cannot."""
        if (key := self.fingerprint(file, options)) in self._earlier.summaries:
            self._used.summaries[key] = self._earlier.summaries[key]
        elif key not in self._used.summaries:
            self._parse(file, options)
        return self._used.summaries[key]

    def rejected(self, file: DataFile, options: Options) -> list[RejectedRow]:
        """The rows that could not be read."""
        if not self.summary(file, options).rejected:
            return []
        return self._rejected.get(file) or self._parse(file, options)[1]

    def batches(
        self, file: DataFile, options: Options, names: Collection[str], groups: Sequence[int] | None
    ) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        """Each batch's number of rows, and those of the named columns that it has."""
        if file.is_document:
            with self._parsing:
                document = self._document(file, options)
            yield from document.batches(file.table, names)
            return
        if not file.is_typed:
            enough = None if file in self._held else self.enough_rows
            held = self._beginning(file, options, enough) if enough else self._parse(file, options)[0]
            yield from self._spool.read(held, names)
            return
        yield from typed_files.batches(file, options, names, groups, threads=not self._is_on_worker)

    def _beginning(self, file: DataFile, options: Options, rows: int) -> list[SpooledRows]:
        held = list[SpooledRows]()

        def take(table: pa.Table) -> None:
            if len(table := without_blank_rows(table)):
                held.append(self._spool.hold(table[:rows]))
            if sum(each.rows for each in held) >= rows:
                raise _EnoughError

        with suppress(_EnoughError):
            self._readers[file.format](file, options, take)
        return held

    def _parse(self, file: DataFile, options: Options) -> tuple[list[SpooledRows], list[RejectedRow]]:
        with self._parsing:
            if file in self._errors:
                raise self._errors[file]
            if file not in self._held:
                key = self.fingerprint(file, options)
                try:
                    summary, held, rejected = self._summarize(file, options, self._earlier.summaries.get(key))
                    self._require_state(file, self.state(file))
                    require_allowance(rejected, len(rejected), options)
                except SourceError as error:
                    self._errors[file] = error
                    raise
                self._used.summaries[key], self._held[file] = summary, (held, rejected)
            return self._held[file]

    def _document(self, file: DataFile, options: Options) -> documents.ParsedDocument:
        """One parsing gives all tables of a document."""
        assert file.nest
        options = _for_parsing(file, options)

        def count(table: str, name: str, cells: pa.Array) -> Future[Counter[str]]:
            missing = Options(options.values, table).missing(name)
            if cells.get_total_buffer_size() > _FEW_BYTES:
                return self.threads.submit(count_spellings, cells, missing)
            # To count costs a millisecond however few the cells, and small files repeat each other's.
            if len(self._counted) > _MOST_COUNTS_KEPT:
                self._counted.clear()
            if (key := (*cells.to_pylist(), str(missing))) not in self._counted:
                self._counted[key] = self.threads.submit(count_spellings, cells, missing)
            return self._counted[key]

        if (whole := file.for_table("")) not in self._documents:
            keys = (self.fingerprint(file.for_table(each), options) for each in file.nest.chains)
            is_known = all(key in self._earlier.summaries for key in keys)
            try:
                parsed = documents.ParsedDocument(file, options, self._spool, None if is_known else count)
                self._require_state(file, self.state(file))
                self._documents[whole] = parsed
            except SourceError as error:
                self._documents[whole] = error
        if isinstance(found := self._documents[whole], SourceError):
            raise found
        return found

    def _summarize(
        self, file: DataFile, options: Options, known: Summary | None = None
    ) -> tuple[Summary, list[SpooledRows], list[RejectedRow]]:
        """Counting spellings takes longer than parsing, and is left out if the summary is `known`."""
        if file.is_typed:
            return typed_files.summarize(file, options), [], []
        if file.is_document and not file.nest:
            summary, rejected = documents.outline(file, options)
            return summary, [], rejected
        if file.is_document:
            document = self._document(file, options)
            return known or document.summary(file.table), [], document.rejected(file.table)
        held, counts = list[SpooledRows](), defaultdict[str, Counter[str]](Counter)
        counting: list[tuple[str, Future[Counter[str]]]] = []

        def finish_counting() -> None:
            for name, future in counting:
                counts[name] += future.result()
            counting.clear()

        def take(table: pa.Table) -> None:
            """One table is counted while the next is parsed."""
            if not len(table := without_blank_rows(table)):
                return
            if any(
                (pc.max(pc.binary_length(texts_of(each))).as_py() or 0) > streams.MAX_CELL_BYTES
                for each in table.columns
            ):
                raise streams.too_long(file)
            held.append(self._spool.hold(table))
            if known:
                return
            finish_counting()
            counting.extend(
                (name, self.threads.submit(count_spellings, column.combine_chunks(), options.missing(name)))
                for name, column in zip(table.column_names, table.columns, strict=True)
            )

        parsed = self._readers[file.format](file, options, take)
        if known:
            return known, held, parsed.rejected
        finish_counting()
        columns = {
            name: counts[name] + parsed.hints[name]
            for name in parsed.columns
            if counts[name] or name not in parsed.unnamed
        }
        rows = sum(each.rows for each in held)
        summary = Summary(parsed.layout, rows, columns, {}, len(parsed.rejected), omissions=parsed.omissions)
        return summary, held, parsed.rejected


def _for_parsing(file: DataFile, options: Options) -> Options:
    return Options(options.values, file.group) if file.group else options


def _on_worker() -> Parser:
    parser = Parser(None, threads=1)
    parser._is_on_worker = True
    weakref.finalize(parser, parser._spool.close)
    return parser


def _survey(
    ask: Callable[[DataFile, Options], T], files: Sequence[tuple[DataFile, Options]], advance: Advance
) -> list[T | SourceError]:
    answers: list[T | SourceError] = []
    for file, options in files:
        advance(0)
        try:
            answers.append(ask(file, options))
        except SourceError as error:
            answers.append(error)
    return answers


def require_allowance(rejected: list[RejectedRow], count: int, options: Options) -> None:
    """Fail if more rows cannot be read than the user allows."""
    if count > (allowed := options.max_rejected):
        lines = [f"{each.file}, line {each.line}: {each.reason}." for each in rejected[:_SHOWN_REJECTS]]
        if allowed or count > _SHOWN_REJECTS:
            lines.append(f"At least {count:,} rows cannot be read, and {allowed:,} may be rejected.")
        raise SourceError(
            "\n".join(lines),
            Message(
                "Mend the file, or set such rows aside with {}.", options.advice("max-rejected", "NUMBER")
            ),
        )
