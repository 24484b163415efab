"""Holds parsed cells between the pass that finds their types and the passes that read them."""

import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from tempfile import TemporaryFile

import pyarrow as pa

# For so little, it costs more to set up compression or threads than they save.
_FEW_BYTES = 1 << 12
_READING = pa.ipc.IpcReadOptions(use_threads=False)


@dataclass(frozen=True)
class SpooledRows:
    """Some rows in the spool, with the offset and length of each column."""

    rows: int
    places: dict[str, tuple[int, int]]


class Spool:
    """A file without a name, so that not even a killed process leaves excluded columns behind."""

    def __init__(self) -> None:
        self._file = TemporaryFile(prefix="graphingest-")  # noqa: SIM115

    def close(self) -> None:
        """Free the space."""
        self._file.close()

    def hold(self, table: pa.Table) -> SpooledRows:
        """Keep a table of cells."""
        compression = "lz4" if table.get_total_buffer_size() > _FEW_BYTES else None
        places, options = {}, pa.ipc.IpcWriteOptions(compression=compression, use_threads=False)
        for at, name in enumerate(table.column_names):
            column, buffer = table.select([at]), pa.BufferOutputStream()
            with pa.ipc.new_stream(buffer, column.schema, options=options) as writer:
                writer.write_table(column)
            places[name] = self._file.tell(), self._file.write(buffer.getvalue())
        self._file.flush()
        return SpooledRows(len(table), places)

    def read(
        self, held: Sequence[SpooledRows], names: Collection[str]
    ) -> Iterator[tuple[int, dict[str, pa.Array]]]:
        """Each part's number of rows, and those of the named columns that it has."""
        for each in held:
            yield each.rows, {name: self._column(*each.places[name]) for name in names if name in each.places}

    def _column(self, offset: int, length: int) -> pa.Array:
        content = os.pread(self._file.fileno(), length, offset)
        return (
            pa.ipc.open_stream(content, options=_READING if length <= _FEW_BYTES else None)
            .read_all()[0]
            .combine_chunks()
        )
