"""Reads one Parquet file."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import repeat
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from graphingest.errors import Message, Remedy, SourceError
from graphingest.sources.files import streams
from graphingest.sources.files.arrow_text import unwrapped
from graphingest.sources.files.cells import unique_names
from graphingest.sources.files.formats import ColumnFormat
from graphingest.sources.files.options import Options
from graphingest.sources.files.parquet_types import ParquetTypes
from graphingest.sources.files.streams import DataFile
from graphingest.storage.rowset_writer import rows_per_batch

# A batch's number of rows, and its columns by name.
Columns = tuple[int, dict[str, pa.Array]]


class ParquetFile:
    """An open file that is within the limits. `groups` has the number of rows in each row group."""

    def __init__(self, file: DataFile, content: IO[bytes], options: Options) -> None:
        self._file, self._content, self._options = file, content, options
        self._parquet = self._reader("ms")
        written, metadata = self._parquet.schema_arrow.names, self._parquet.metadata
        streams.require_width(file, len(written))
        if len(set(written)) < len(written):
            raise SourceError(f"{file.label} has two columns of one name.", "Rename one of them.")
        self._groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        streams.require_unpacked_size(file, sum(group.total_byte_size for group in self._groups), options)
        self.groups = tuple(group.num_rows for group in self._groups)
        self.writer: str = metadata.created_by or ""
        self._written = dict(zip(unique_names(written), written, strict=True))
        self._types = ParquetTypes(self._parquet)

    def _reader(self, int96_unit: str) -> pq.ParquetFile:
        try:
            return pq.ParquetFile(
                self._content,
                buffer_size=1 << 20,
                pre_buffer=False,
                coerce_int96_timestamp_unit=int96_unit,
                page_checksum_verification=True,
            )
        except pa.ArrowInvalid as error:
            if "Map keys must be annotated as required" not in str(error):
                raise
            raise SourceError(
                f"{self._file.label} has a map with optional keys, which Parquet does not allow.",
                "Write the file anew. DuckDB can: COPY (FROM 'OLD.parquet') TO 'NEW.parquet'",
            ) from None

    @property
    def formats(self) -> dict[str, ColumnFormat]:
        """What each column declares."""
        return {name: self._types.format(written) for name, written in self._written.items()}

    @property
    def has_variants(self) -> bool:
        """Whether some of its structs are variants."""
        return self._types.has_variants

    def nested_columns(self) -> dict[str, pa.Array]:
        """Its structs, lists and maps, without any rows."""
        schema = self._parquet.schema_arrow
        empty = {name: pa.nulls(0, schema.field(written).type) for name, written in self._written.items()}
        return {
            name: self._decode(name, each, pa.nulls(0, each.type))
            for name, each in empty.items()
            if pa.types.is_nested(unwrapped(each).type)
        }

    def batches(
        self, names: Collection[str], groups: Sequence[int] | None = None, *, threads: bool = False
    ) -> Iterator[Columns]:
        """Those of the named columns that the file has, in all or some of its row groups."""
        own = {name: written for name, written in self._written.items() if name in names}
        chosen = [self._groups[at] for at in groups] if groups else self._groups
        size = max((group.total_byte_size // max(group.num_rows, 1) for group in chosen), default=0)

        def read(parquet: pq.ParquetFile, columns: list[str]) -> Iterator[pa.RecordBatch]:
            yield from parquet.iter_batches(rows_per_batch(size), groups, columns, use_threads=threads)

        int96 = list(filter(self._types.has_int96, own.values()))
        again = read(self._reader("ns"), int96) if int96 else repeat(dict[str, pa.Array]())
        for batch, fine in zip(read(self._parquet, list(own.values())), again, strict=False):
            yield (
                len(batch),
                {
                    name: self._decode(name, batch[written], fine[written] if written in int96 else None)
                    for name, written in own.items()
                },
            )

    def _decode(self, name: str, array: pa.Array, in_nanoseconds: pa.Array | None) -> pa.Array:
        try:
            return self._types.decode(self._written[name], array, in_nanoseconds)
        except (pa.ArrowException, duckdb.Error, ValueError) as error:
            without = Remedy(exclude_columns=[f"{self._options.table}.{name}"])
            raise SourceError(
                f'Cannot read column "{name}" of {self._file.label}: {streams.reason_of(error)}',
                Message("To go on without it, ingest with {}.", without),
            ) from None


@contextmanager
def open_parquet(file: DataFile, options: Options) -> Iterator[ParquetFile]:
    """The file, whose faults are raised as a SourceError that names it."""
    with streams.faults(file, pa.ArrowException, ValueError), ExitStack() as stack:
        content: IO[bytes]
        if streams.packing_of(file):
            content = stack.enter_context(TemporaryFile())
            copyfileobj(stack.enter_context(streams.open_bytes(file, options)), content)
        elif isinstance(file.path, Path):
            content = stack.enter_context(pa.OSFile(str(file.path)))
        else:
            content = stack.enter_context(file.path.open("rb"))
        yield ParquetFile(file, content, options)
