"""Parses each file at most once, and remembers its summary so that an unchanged file needs no parsing."""

import hashlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter

from graphingest import __version__
from graphingest.errors import SourceError
from graphingest.sources.files import paths, streams, workbooks
from graphingest.sources.files.delimited import read_delimited
from graphingest.sources.files.formats import ColumnFormat, Layout
from graphingest.sources.files.json_lines import read_json_lines
from graphingest.sources.files.layout import unique_names, without_blank_rows
from graphingest.sources.files.options import Options
from graphingest.sources.files.spellings import count_spellings
from graphingest.sources.files.spool import Held, Spool
from graphingest.sources.files.streams import DataFile
from graphingest.sources.files.typed import format_of, open_parquet
from graphingest.sources.opened import RejectedRow
from graphingest.storage.engine import THREADS
from graphingest.storage.writing import rows_per_batch

_READERS = {"csv": read_delimited, "excel": workbooks.read_sheet, "jsonl": read_json_lines}
_SHOWN_REJECTS = 5


@dataclass(frozen=True)
class Summary:
    """All that inference needs of a file, and none of its values. Only Parquet has `declared` formats."""

    layout: Layout
    rows: int
    counts: dict[str, Counter[str]]
    declared: dict[str, ColumnFormat] = field(default_factory=dict)
    rejected: int = 0


@dataclass
class _Memory:
    summaries: dict[str, Summary] = field(default_factory=dict)
    sheets: dict[str, dict[str, bool]] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)  # By the version of a remote file.


class Parser:
    """`memory` is a file with the summaries of earlier parsing. Deleting it only costs time."""

    def __init__(self, memory: Path | None) -> None:
        self._path, self._adapter = memory, TypeAdapter(_Memory)
        self._earlier, self._used = _Memory(), _Memory()
        with suppress(OSError, ValueError):
            self._earlier = self._adapter.validate_json(memory.read_bytes()) if memory else self._earlier
        self._spool = Spool()
        # Arrow releases the interpreter's lock, so columns can be worked on side by side.
        self.threads = ThreadPoolExecutor(THREADS)
        self._seen: dict[paths.SourcePath, tuple[tuple[int, ...], str]] = {}
        self._held: dict[DataFile, tuple[list[Held], list[RejectedRow]]] = {}
        self._errors: dict[DataFile, SourceError] = {}

    def close(self, *, remember: bool) -> None:
        """Free the spool, and perhaps save the summaries of the files that are still there."""
        self.threads.shutdown()
        self._spool.close()
        if remember and self._path and self._path.parent.parent.is_dir() and self._seen:
            current = {digest for _, digest in self._seen.values()}
            # A run of some jobs has not looked at the files of the others, so a few more are kept.
            others = [pair for pair in self._earlier.summaries.items() if pair[0][:64] not in current]
            summaries = dict(others[-max(1000, len(current)) :]) | self._used.summaries
            unused = [pair for pair in self._earlier.digests.items() if pair[0] not in self._used.digests]
            digests = dict(unused[-max(1000, len(current)) :]) | self._used.digests
            partial = self._path.with_suffix(f".{os.getpid()}")
            with suppress(OSError):
                self._path.parent.mkdir(exist_ok=True)
                partial.write_bytes(self._adapter.dump_json(_Memory(summaries, self._used.sheets, digests)))
                partial.replace(self._path)

    def _digest(self, file: DataFile) -> str:
        if file.path not in self._seen:
            self._seen[file.path] = file.state(), self._find_digest(file)
        return self._seen[file.path][1]

    def _find_digest(self, file: DataFile) -> str:
        """A remote file that has not been written since it was last read is not fetched."""
        if isinstance(file.path, Path):
            return file.digest()
        version = file.path.version
        self._used.digests[version] = self._earlier.digests.get(version) or file.digest()
        return self._used.digests[version]

    def _require_unchanged(self, file: DataFile) -> None:
        if self._seen[file.path][0] != file.state():
            raise SourceError(
                f"{file.name} changed while it was being read.", "Run the command again when it is complete."
            )

    def fingerprint(self, file: DataFile, options: Options) -> str:
        """What changes with the file's content, and with the options for parsing it."""
        how = [__version__, file.format, paths.extension(file.path), file.sheet, options.of_parsing]
        return self._digest(file) + hashlib.sha256(json.dumps(how).encode()).hexdigest()[:16]

    def sheets(self, file: DataFile, options: Options) -> dict[str, bool]:
        """A workbook's sheets, each with whether it is hidden."""
        if (key := self._digest(file)) not in self._used.sheets:
            self._used.sheets[key] = self._earlier.sheets.get(key) or workbooks.list_sheets(file, options)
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
        return self._parse(file, options)[1] if self.summary(file, options).rejected else []

    def batches(
        self, file: DataFile, options: Options, names: Collection[str]
    ) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        """Each batch's number of rows, and those of the named columns that it has."""
        if file.format != "parquet":
            yield from self._spool.read(self._parse(file, options)[0], names)
            return
        with open_parquet(file, options) as parquet:
            written = parquet.schema_arrow.names
            own = {
                name: was for name, was in zip(unique_names(written), written, strict=True) if name in names
            }
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            size = max((group.total_byte_size // max(group.num_rows, 1) for group in groups), default=0)
            for batch in parquet.iter_batches(rows_per_batch(size), columns=list(own.values())):
                yield len(batch), {name: batch[was] for name, was in own.items()}
        self._require_unchanged(file)

    def _parse(self, file: DataFile, options: Options) -> tuple[list[Held], list[RejectedRow]]:
        if file in self._errors:
            raise self._errors[file]
        if file not in self._held:
            key = self.fingerprint(file, options)
            try:
                summary, held, rejected = self._summarize(file, options)
                self._require_unchanged(file)
                require_allowance(rejected, len(rejected), options)
            except SourceError as error:
                self._errors[file] = error
                raise
            self._used.summaries[key], self._held[file] = summary, (held, rejected)
        return self._held[file]

    def _summarize(self, file: DataFile, options: Options) -> tuple[Summary, list[Held], list[RejectedRow]]:
        if file.format == "parquet":
            return _summarize_parquet(file, options), [], []
        held, counts = list[Held](), defaultdict[str, Counter[str]](Counter)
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
                (pc.max(pc.binary_length(each)).as_py() or 0) > streams.MAX_CELL_BYTES
                for each in table.columns
            ):
                raise streams.too_long(file)
            held.append(self._spool.hold(table))
            finish_counting()
            counting.extend(
                (name, self.threads.submit(count_spellings, column.combine_chunks(), options.missing(name)))
                for name, column in zip(table.column_names, table.columns, strict=True)
            )

        parsed = _READERS[file.format](file, options, take)
        finish_counting()
        columns = {
            name: counts[name] + parsed.hints[name]
            for name in parsed.columns
            if counts[name] or name not in parsed.unnamed
        }
        summary = Summary(parsed.layout, sum(each.rows for each in held), columns, {}, len(parsed.rejected))
        return summary, held, parsed.rejected


def _summarize_parquet(file: DataFile, options: Options) -> Summary:
    with open_parquet(file, options) as parquet:
        schema, rows = parquet.schema_arrow, parquet.metadata.num_rows
    if len(set(schema.names)) < len(schema):
        raise SourceError(f"{file.label} has two columns of one name.", "Rename one of them.")
    declared = dict(zip(unique_names(schema.names), map(format_of, schema.types), strict=True))
    return Summary(Layout(), rows, {name: Counter() for name in declared}, declared)


def require_allowance(rejected: list[RejectedRow], count: int, options: Options) -> None:
    """Fail if more rows cannot be read than the user allows."""
    if count > (allowed := options.number("max-rejected") or 0):
        lines = [f"{each.file}, line {each.line}: {each.reason}." for each in rejected[:_SHOWN_REJECTS]]
        if allowed or count > _SHOWN_REJECTS:
            lines.append(f"At least {count:,} rows cannot be read, and {allowed:,} may be rejected.")
        raise SourceError(
            "\n".join(lines),
            f"Mend the file, or set such rows aside with {options.advice('max-rejected', 'NUMBER')}.",
        )
