"""One table of a file source: the formats of its columns, its rows, and whether its files fit the formats."""

from collections import Counter
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Self

import pyarrow as pa

from graphingest.errors import Message, SourceError
from graphingest.rdf.datatypes import Kind, widest
from graphingest.sources.files import inference
from graphingest.sources.files.cells import NULL_WORD
from graphingest.sources.files.formats import CONVENTIONS, ColumnFormat
from graphingest.sources.files.options import Options
from graphingest.sources.files.parser import Parser, require_allowance
from graphingest.sources.files.spellings import Hint
from graphingest.sources.files.streams import DataFile
from graphingest.sources.files.summaries import Summary
from graphingest.sources.files.text_parts import require_true_headers
from graphingest.sources.files.typed import typed_values
from graphingest.sources.files.values import cell_values
from graphingest.sources.opened import RejectedRow
from graphingest.sources.schema import ROW_MARKER, Column
from graphingest.storage.rowset_writer import Batch
from graphingest.storage.typed_values import Values

# Files, each with the row groups to read, or with None for all of it.
Stretches = Mapping[DataFile, Sequence[int] | None]


class FileTable:
    """`recorded` has the formats of the last ingest, whose spelling of a column's name stays."""

    def __init__(
        self,
        files: Sequence[DataFile],
        options: Options,
        recorded: Mapping[str, ColumnFormat],
        parser: Parser,
    ) -> None:
        self.files, self.options, self.recorded, self._parser = files, options, recorded, parser
        self.formats = dict(recorded)
        self.fault: SourceError | None = None  # Why the files cannot be read, if that is known beforehand.
        self._unfit: dict[str, str] = {}
        self._states: dict[DataFile, tuple[int, ...]] = {}

    @cached_property
    def summaries(self) -> dict[DataFile, Summary]:
        """The summary of each file that is not empty."""
        if self.fault:
            raise self.fault
        found = {file: self._parser.summary(file, self.options) for file in self.files}
        found = {file: summary for file, summary in found.items() if summary.counts}
        require_true_headers(found, self.options, self.recorded)
        return found

    @cached_property
    def headers(self) -> dict[DataFile, dict[str, str]]:
        """For each file, its own spelling of each column that it has."""
        known, headers = dict.fromkeys(self.recorded), {}
        for file, summary in self.summaries.items():
            free = {name.casefold(): name for name in reversed(known) if name not in summary.counts}
            headers[file] = {
                name if name in known else free.pop(name.casefold(), name): name for name in summary.counts
            }
            known |= dict.fromkeys(headers[file])
        return headers

    @cached_property
    def counts(self) -> dict[str, dict[DataFile, Counter[str]]]:
        """Each column's counts of spellings, in each file that has it."""
        counts: dict[str, dict[DataFile, Counter[str]]] = {}
        for file, header in self.headers.items():
            for name, written in header.items():
                counts.setdefault(name, {})[file] = self.summaries[file].counts[written]
        return counts

    @property
    def is_json(self) -> bool:
        """Whether the files are JSON or JSON Lines."""
        return self.files[0].format in ("json", "jsonl")

    def require_content(self) -> None:
        """Fail if there is not even a header."""
        if not self.summaries:
            raise SourceError(f"{self.files[-1].label} is empty.", "Check that the file is complete.")

    def total(self, name: str, hint: Hint) -> int:
        """One count of a column, over all files."""
        return sum(each[hint] for each in self.counts.get(name, {}).values())

    def infer(self, *, keep_types: bool) -> dict[str, ColumnFormat]:
        """The formats that the files have now."""
        if self.files[0].is_typed:
            found = {name: self._declared(name) for name in self.counts}
        else:
            counts = {name: list(own.values()) for name, own in self.counts.items()}
            found = inference.Evidence(counts, self.options, self.recorded, keep_types).formats()
        return {
            name: replace(
                each,
                optional=len(self.counts[name]) < len(self.summaries),
                separators=self._separators(name, each.convention),
            )
            for name, each in found.items()
        }

    @cached_property
    def _proving(self) -> dict[str, set[DataFile]]:
        """For each decimal mark, the files in which some column shows it."""
        return {
            mark: {
                file
                for file, summary in self.summaries.items()
                if any(inference.proves(each, mark) for each in summary.counts.values())
            }
            for mark in inference.CHOICES["decimal-mark"]
        }

    def _separators(self, name: str, convention: str | None) -> str | None:
        """The separators of the files that have shown a column's decimal mark, now or at an ingest."""
        if convention not in self._proving:
            return None
        old = self.recorded.get(name)
        earlier = [old] if old and old.convention == convention else self.recorded.values()
        found = {self.summaries[file].layout.separator or "" for file in self._proving[convention]}
        found.update(*(each.separators or "" for each in earlier if each.convention == convention))
        return "".join(sorted(found)) or None

    def _declared(self, name: str) -> ColumnFormat:
        if given := self.options.get("type", name):
            return ColumnFormat(Kind(given))

        def wider(one: ColumnFormat, other: ColumnFormat) -> ColumnFormat:
            if one == other or not (one.type and other.type):
                return one if one.type else other
            return ColumnFormat(widest(one.type, other.type), zoned=one.zoned or other.zoned)

        found = reduce(wider, (self.summaries[f].declared[self.headers[f][name]] for f in self.counts[name]))
        return found if found.type else self.recorded.get(name, found)

    def as_recorded(self) -> dict[str, ColumnFormat]:
        """The recorded formats of the columns that are there. One that was empty shows what it now has."""
        found, is_declared = self.infer(keep_types=True), self.files[0].is_typed
        kept = {name: old for name, old in self.recorded.items() if name in found or old.optional}
        return found | {
            name: old
            for name, old in kept.items()
            if name not in found or ((old.type or old.undecided) and not is_declared)
        }

    def writes_null(self) -> bool:
        """Whether a column of numbers or dates has an unquoted NULL."""
        typed = (name for name, each in self.formats.items() if each.type not in (None, Kind.STRING))
        return any(self.total(name, Hint.NULL_WORD) for name in typed)

    def rejected(self) -> list[RejectedRow]:
        """The rows of all files that could not be read."""
        return [row for file in self.summaries for row in self._parser.rejected(file, self.options)]

    def unfit(self, names: Collection[str]) -> dict[str, str]:
        """The fault of each column that cannot be read in its format. Fails if too many rows cannot."""
        if (count := sum(each.rejected for each in self.summaries.values())) > self.options.max_rejected:
            require_allowance(self.rejected(), count, self.options)
        self._unfit |= {name: next(self._faults(name), "") for name in names if name not in self._unfit}
        return {name: Message('column "{}" {}.', name, fault) for name, fault in self._unfit.items() if fault}

    def _faults(self, name: str) -> Iterator[str]:
        format, own = self.formats.get(name, ColumnFormat()), self.counts.get(name, {})
        for file in self.summaries if not format.optional else ():
            if file not in own:
                yield f"is not in {file.label}"
        separators = self._separators(name, format.convention)
        for file, counts in own.items():
            if self._contradicts(file, name, counts, format.convention):
                was = format.convention or ""
                yield (
                    f"is recorded as {CONVENTIONS[was]}, "
                    f"but {file.label} is written {CONVENTIONS[inference.OPPOSITE[was]]}"
                    + Message(" ({} keeps the column as text)", self.options.advice("type", "string", name))
                )
            elif separators and self._is_in_doubt(file, name, format.convention or "", separators):
                yield (
                    f"has a {CONVENTIONS[format.convention or '']} elsewhere, but {file.label} has "
                    "another separator, and its values fit either decimal mark. To decide for all files, add "
                    + Message("{} or '...=comma'", self.options.advice("decimal-mark", "point", name))
                )
        pooled = sum(own.values(), Counter[str]())
        misfits, values = inference.count_misfits(pooled, format), inference.count_values(pooled)
        # A type that the user has set holds, however many values are then kept as text.
        if not inference.tolerates(pooled, misfits) and not self.options.get("type", name):
            worst = max(own, key=lambda file: inference.count_misfits(own[file], format))
            yield (
                f"is recorded as {format.declared}, but {misfits:,} of its {values:,} values do not fit, "
                f"which is more than {inference.TOLERATED_SHARE:.0%} (see {worst.label})"
            )

    def _is_in_doubt(self, file: DataFile, name: str, mark: str, separators: str) -> bool:
        """Another separator means another program or locale, so what other files prove does not hold."""
        return (
            (self.summaries[file].layout.separator or "") not in separators
            and file not in self._proving[mark]
            and inference.is_open(self.counts[name][file], mark)
            and not self.options.get("decimal-mark", name)
        )

    def _contradicts(self, file: DataFile, name: str, counts: Counter[str], convention: str | None) -> bool:
        """Values that could be either go by the file's other columns that were written as they were."""
        if inference.is_open(counts, convention) and not self.options.get(
            inference.option_of(convention), name
        ):
            alike = (other for other, each in self.formats.items() if each.convention == convention)
            counts = sum((self.counts.get(other, {}).get(file, Counter()) for other in alike), Counter[str]())
        return inference.contradicts(counts, convention)

    def narrowed(self, files: Sequence[DataFile]) -> Self:
        """What reading some of the files needs, and no more, so that it is quick to pickle."""
        own = type(self)(files, self.options, self.formats, self._parser)
        own.headers = {file: self.headers[file] for file in files}
        own._states = {file: self._parser.state(file) for file in files}
        return own

    def read(
        self, stretches: Stretches, columns: Sequence[Column], *, writes_null: bool
    ) -> Generator[Batch, None, None]:
        """The rows in some files of a table that is `narrowed`."""
        names = list(map(source_column, columns))
        for file, groups in stretches.items():
            if not (header := self.headers.get(file, {})):
                continue
            wanted = [header[name] for name in names if name in header] or list(header.values())[:1]
            for rows, arrays in self._parser.batches(file, self.options, wanted, groups):
                cells = (arrays.get(header.get(name, "")) for name in names)
                yield list(self._parser.threads.map(partial(self._values, rows, writes_null), cells, columns))
            self._parser.require_read(file, self._states[file])

    def _values(self, rows: int, writes_null: bool, array: pa.Array | None, column: Column) -> Values:
        name = source_column(column)
        if array is None:
            return Values(pa.repeat(1, rows) if name == ROW_MARKER.name else pa.nulls(rows, pa.string()))
        if self.files[0].is_typed:
            return typed_values(array, column.type)
        format, missing = self.formats[name], self.options.missing(name)
        # A foreign key is read in the type of the key that it refers to.
        if column.type != format.value_type:
            own = column.type
            format = replace(format, type=own.kind, precision=own.precision, scale=own.scale, zoned=own.zoned)
        writes_null = NULL_WORD in (missing or ()) or (writes_null and missing != [])
        return cell_values(array, format, missing or (), writes_null=writes_null, is_json=self.is_json)


def source_column(column: Column) -> str:
    """The name of the file's column from which this one is read."""
    return column.lookup.foreign_key.columns[column.lookup.position] if column.lookup else column.name
