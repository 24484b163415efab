"""A stream for a library to write lines to, which arrive as Arrow arrays."""

import io
import struct
from collections.abc import Callable
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

_BATCH_BYTES = 8 << 20


def split_lines(text: bytes) -> pa.Array:
    """The lines of a text that ends with a line end."""
    return pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()[:-1]


def line_batches(take: Callable[[pa.Array], None]) -> IO[bytes]:
    """A stream that passes on whole lines, a few megabytes at a time."""
    return io.BufferedWriter(_WholeLines(take), _BATCH_BYTES)


class _WholeLines(io.RawIOBase):
    def __init__(self, take: Callable[[pa.Array], None]) -> None:
        self._take = take
        self._rest = b""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        whole, end, self._rest = (self._rest + data).rpartition(b"\n")
        self._take(split_lines(whole + end))
        return len(data)


def joined_texts(texts: pa.Array) -> pa.Buffer:
    """The UTF-8 of texts that are not null, one after another, taken from Arrow's buffer without a copy."""
    texts = texts.cast(pa.large_string())
    _, offsets, data = texts.buffers()
    start, end = (struct.unpack_from("=q", offsets, 8 * (texts.offset + at))[0] for at in (0, len(texts)))
    return data.slice(start, end - start)
