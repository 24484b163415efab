"""Reads files of JSON, JSON Lines and XML: once for their shape, and once more for their tables' cells."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa

from graphingest.sources.documents import json_reader
from graphingest.sources.documents.nests import name_of, split_name
from graphingest.sources.documents.runs import Run, combined
from graphingest.sources.documents.shapes import KnownKeys, shape_of
from graphingest.sources.documents.spooled_rows import SpellingCounter, SpooledTables
from graphingest.sources.documents.text import CHUNK_SIZE, too_deep
from graphingest.sources.documents.xml_values import XmlValues
from graphingest.sources.files import streams
from graphingest.sources.files.encodings import find_encoding
from graphingest.sources.files.formats import Layout
from graphingest.sources.files.options import Options
from graphingest.sources.files.spellings import count_spellings
from graphingest.sources.files.spool import Spool
from graphingest.sources.files.streams import DataFile
from graphingest.sources.files.summaries import Outline, Summary
from graphingest.sources.opened import RejectedRow

_LINE_END = re.compile(r"\r\n?|\n")
_LINES_IN_A_RUN = 5000
# The names of elements are seldom ids, so it takes many to suggest that.
_FEWEST_IDS_IN_XML = 20


class Document:
    """One reading of a file. Its `syntax` is "json", "lines" or "xml", whatever its name says of JSON."""

    def __init__(self, file: DataFile, options: Options) -> None:
        self._file, self._options = file, options
        self.encoding = options.get("encoding") if file.format == "xml" else find_encoding(file, options)
        self.syntax = "xml" if file.format == "xml" else "lines" if self._has_lines() else "json"
        self.rejected: list[RejectedRow] = []
        self.root, self.prefixes = "", dict[str, str]()

    def _has_lines(self) -> bool:
        with streams.open_text(self._file, self.encoding or "", self._options) as text:
            first, *rest = _LINE_END.split(text.read(streams.CHUNK_SIZE).lstrip(), 1)
        if self._file.format == "jsonl":
            return not (first.startswith("[") or first.strip() == "{")
        # A broken document is not taken for lines, since its first line is not a whole object.
        has_more = bool(rest) and rest[0].lstrip().startswith("{")
        return (
            has_more and not json_reader.is_too_deep(first) and isinstance(json_reader.decoded(first), dict)
        )

    def runs(self) -> Iterator[Run]:
        """All of the file. Reading stops once more lines are rejected than are allowed."""
        file = self._file
        if self.syntax == "lines":
            yield from self._lines()
            return
        with streams.open_bytes(file, self._options) as stream:
            if self.syntax == "json":
                yield from json_reader.json_runs(stream, file.label, lambda _: True, self.encoding)
            elif stream.peek(1):  # type: ignore[attr-defined]
                values = XmlValues(stream, file.label, self.encoding)
                yield from combined(values, CHUNK_SIZE)
                self.root, self.prefixes = values.root, values.prefixes

    def _lines(self) -> Iterator[Run]:
        first = 1
        with streams.open_text(self._file, self.encoding or "", self._options) as text:
            for chunk, _ in streams.line_chunks(text, self._file):
                lines = _LINE_END.split(chunk) if "\r" in chunk else chunk.split("\n")
                for at in range(0, len(lines), _LINES_IN_A_RUN):
                    values = self._objects(lines[at : at + _LINES_IN_A_RUN], first + at)
                    yield Run((), range(len(values)), values)
                    if len(self.rejected) > self._options.max_rejected:
                        return
                first += len(lines) - 1

    def _objects(self, lines: list[str], first: int) -> list[Any]:
        values = []
        for number, line in enumerate(lines, first):
            if json_reader.is_too_deep(line):
                raise too_deep(self._file.label, number)
            if not line or line.isspace():
                continue
            if type(value := json_reader.decoded(line)) is dict:
                values.append(value)
                continue
            is_valid = not isinstance(value, json.JSONDecodeError)
            reason = "not a JSON object" if is_valid else f"not valid JSON: {json_reader.cause_of(value)}"
            self.rejected.append(RejectedRow(self._file.name, number, line, f"the line is {reason}"))
        return values


def known_keys(options: Options, syntax: str) -> KnownKeys:
    """Tables have no names yet, so the option `keys` counts for each field whose name ends as given."""
    scopes = (path.casefold().rpartition(".") for path in options.values)
    given = {
        scope: each
        for (scope, _, name), each in zip(scopes, options.values.values(), strict=True)
        if name == "keys"
    }

    def keyed(names: tuple[str, ...], count: int) -> bool | None:
        fields = {name_of(names[at:]).casefold() for at in range(len(names))} or {
            "",
            options.table.casefold(),
        }
        found = (each for scope, each in given.items() if {scope, scope.partition(".")[2] or scope} & fields)
        return next(
            (each == "ids" for each in found),
            False if syntax == "xml" and count < _FEWEST_IDS_IN_XML else None,
        )

    return keyed


def outline(file: DataFile, options: Options) -> tuple[Summary, list[RejectedRow]]:
    """A summary with only the file's shape, and the lines that could not be read."""
    document = Document(file, options)
    shape = shape_of(document.runs(), file.label, known_keys(options, document.syntax))
    found = Outline(shape, document.syntax, document.root, document.prefixes)
    layout, rejected = Layout(document.encoding), document.rejected
    return Summary(layout, shape.count, {}, rejected=len(rejected), outline=found), rejected


class ParsedDocument:
    """The cells of all of a file's tables. Their spellings are counted if there is a `counter`."""

    def __init__(self, file: DataFile, options: Options, spool: Spool, counter: SpellingCounter | None):
        assert file.nest
        self._file, self._nest, self._options = file, file.nest, options
        self._document, self._tables = Document(file, options), SpooledTables(file.nest, spool, counter)
        self._tables.fill(self._document.runs(), file.label, are_all_text=self._document.syntax == "xml")

    def rejected(self, table: str) -> list[RejectedRow]:
        """The lines that could not be read. They count once, for the first table."""
        return self._document.rejected if table == next(iter(self._nest.chains)) else []

    def summary(self, table: str) -> Summary:
        """A file has all columns of its layout, whether or not it has values in them, unless it is empty."""
        chain, rows = self._nest.chains[table], self._tables.rows(table)
        counts = {name: self._tables.counts[table, name] for name in chain[-1].fields}
        for name, text in self._of_folders(table).items():
            if not counts.get(name):
                once = count_spellings(pa.array([text]), self._options.missing(name))
                counts[name] = Counter({each: count * rows for each, count in once.items()})
        layout = Layout(self._document.encoding)
        return Summary(
            layout, rows, counts if self._tables.has_documents else {}, {}, len(self.rejected(table))
        )

    def _of_folders(self, table: str) -> dict[str, str]:
        """The columns that the folders of a partition give to a table of records."""
        chain = self._nest.chains[table]
        own = {name.casefold(): name for name in chain[-1].fields}
        partition = self._file.partition if len(chain) == 1 else ()
        return {own.get(name.casefold(), name): text or "" for name, text in partition}

    def batches(self, table: str, names: Collection[str]) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        """Each batch's number of rows, and those of the named columns that it has."""
        wanted = {name: split_name(name, table) for name in names}
        texts = {name: self._of_folders(of).get(own) for name, (of, own) in wanted.items()}
        for rows, cells in self._tables.batches(table, names):
            yield rows, {name: pa.repeat(text, rows) for name, text in texts.items() if text} | cells
