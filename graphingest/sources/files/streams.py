"""A file's bytes and text, unpacked and within the limits."""

import errno
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import IO, Any

import pyarrow as pa
from isal import igzip, isal_zlib

from graphingest.errors import Message, Remedy, SourceError
from graphingest.sources.documents.nests import Nest
from graphingest.sources.files.options import Options
from graphingest.sources.files.partitions import Partition
from graphingest.sources.files.paths import SourcePath
from graphingest.sources.files.remote import RemotePath
from graphingest.storage.places import content_digest

MAX_COLUMNS = 2000
MAX_CELL_BYTES = 4 << 20
CHUNK_SIZE = 4 << 20
_MAX_PACKING = 200
_ALWAYS_UNPACKED_MB = 128
# How each kind of packed file begins, by Arrow's name for it.
_PACKINGS = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd",
    "bz2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    "lz4": rb"\x04\x22\x4d\x18",
}
# Hadoop's codecs frame their blocks in their own way, also that for LZ4.
_UNREAD_PACKINGS = {
    ".snappy": "Snappy",
    ".lz4": "Hadoop's LZ4",
    ".deflate": "Deflate",
    ".lzo": "LZO",
    ".xz": "XZ",
}


@dataclass(frozen=True)
class DataFile:
    """A file, or one sheet of it. `name` is its path within the source.

    `is_part` says that a tool such as Spark wrote it, and `is_hive_text` that it is in Hive's default format.
    A file with nested values has the `nest` that they are laid out in, and stands for one `table` of that.
    The options for parsing it are then those of its `group`, which is what its files are called together.
    """

    path: SourcePath
    name: str
    format: str
    sheet: str | None = None
    partition: Partition = ()
    is_part: bool = False
    is_hive_text: bool = False
    nest: Nest | None = None
    table: str = ""
    group: str = ""

    @property
    def is_document(self) -> bool:
        """Whether the file is JSON, JSON Lines or XML."""
        return self.format in ("json", "jsonl", "xml")

    @property
    def is_typed(self) -> bool:
        """Whether the file declares the types of its columns."""
        return self.format in ("parquet", "delta", "iceberg")

    @property
    def context(self) -> object:
        """What its rows depend on, beside its content and the options."""
        where = str(self.path) if self.format in ("delta", "iceberg") else self.partition
        return [where, self.nest and self.nest.digest, self.table] if self.nest or self.is_document else where

    def columns_of_folders(self, own: Iterable[str]) -> dict[str, str | None]:
        """The partition's columns, apart from those that the file has itself."""
        taken = {name.casefold() for name in own}
        return {name: text for name, text in self.partition if name.casefold() not in taken}

    @property
    def label(self) -> str:
        """The name for messages, which is unique within a table."""
        return f"{self.name} (sheet {self.sheet})" if self.sheet else self.name

    def on_sheet(self, sheet: str) -> "DataFile":
        """One sheet of this workbook."""
        return replace(self, sheet=sheet)

    def for_table(self, table: str) -> "DataFile":
        """Another table of the same nested values."""
        return replace(self, table=table)

    def digest(self) -> str:
        """The SHA-256 of the file. Its size and time can stay the same when it is replaced."""
        with faults(self), self.path.open("rb") as file:
            return content_digest(iter(partial(file.read, CHUNK_SIZE), b""))

    def state(self) -> tuple[int, ...]:
        """What changes when the file is written to. A download stays as it is."""
        if isinstance(self.path, RemotePath):
            return 0, self.path.entry.size
        with faults(self):
            found = self.path.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns


@contextmanager
def faults(file: DataFile, *kinds: type[Exception]) -> Iterator[None]:
    """Raise a failure to read the file, or one of `kinds`, as a SourceError that names it."""
    caught: tuple[Any, ...] = (OSError, EOFError, zlib.error, isal_zlib.error, *kinds)
    try:
        yield
    except caught as error:
        if getattr(error, "errno", None) == errno.ENOSPC:  # That is no fault of this file.
            raise
        raise SourceError(
            f"Cannot read {file.label}: {reason_of(error)}",
            "Check that the file is whole, and is what its name says.",
        ) from None


def reason_of(error: Exception, length: int = 200) -> str:
    """The start of a library's message."""
    return (getattr(error, "strerror", None) or str(error)).strip().partition("\n")[0][:length]


def require_width(file: DataFile, columns: int) -> None:
    """Refuse a file with too many columns."""
    if columns > MAX_COLUMNS:
        raise SourceError(f"{file.label} has more than {MAX_COLUMNS:,} columns, which is the limit.")


def require_unpacked_size(file: DataFile, size: int, options: Options) -> None:
    """Refuse a file that grows more than real data does."""
    given = options.number("max-unpacked-mb")
    limit = max(_ALWAYS_UNPACKED_MB, file.state()[1] * _MAX_PACKING >> 20) if given is None else given
    if size > limit << 20:
        raise SourceError(
            f"{file.name} unpacks to more than {limit:,} MB, which is the limit for it.",
            Message("If it really is that large, add {}.", Remedy(options={"max-unpacked-mb": "NUMBER"})),
        )


class _Unpacking(io.RawIOBase):
    def __init__(self, stream: IO[bytes], packing: str, file: DataFile, options: Options) -> None:
        self._stream = (
            igzip.IGzipFile(fileobj=stream)  # type: ignore[no-untyped-call]
            if packing == "gzip"
            else pa.CompressedInputStream(stream, packing)
        )
        self._file, self._options, self._size = file, options, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        self._size += count
        require_unpacked_size(self._file, self._size, self._options)
        return count


def packing_of(file: DataFile) -> str | None:
    """How the file is packed, whatever its name. It is refused if it cannot be unpacked."""
    with faults(file), file.path.open("rb") as stream:
        start = stream.read(10)
    found = next((name for name, pattern in _PACKINGS.items() if re.match(pattern, start)), None)
    unread = _UNREAD_PACKINGS.get(PurePath(file.path.name).suffix.lower())
    # Some writers name a Parquet file after the compression of its pages.
    if unread and start and not found and not start.startswith(b"PAR1"):
        raise SourceError(
            f"{file.label} is compressed with {unread}, which cannot be read.",
            "Unpack it, or write it with gzip, zstd or bzip2.",
        )
    return found


@contextmanager
def open_bytes(file: DataFile, options: Options) -> Iterator[IO[bytes]]:
    """The file's content."""
    packing = packing_of(file)
    with faults(file), file.path.open("rb") as stream:
        yield io.BufferedReader(_Unpacking(stream, packing, file, options), 1 << 20) if packing else stream


def unclear_encoding(cause: str, options: Options) -> SourceError:
    """The error for a file that cannot be decoded."""
    return SourceError(
        cause,
        Message("Name its encoding with {}, or save it as UTF-8.", options.advice("encoding", "NAME")),
    )


@contextmanager
def open_text(file: DataFile, encoding: str, options: Options) -> Iterator[io.TextIOWrapper]:
    """The file's text, without a byte order mark and with its line ends as they are."""
    with open_bytes(file, options) as stream:
        try:
            yield io.TextIOWrapper(stream, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")
        except UnicodeError:
            cause = f"{file.label} is not text in the encoding {encoding}, or mixes encodings."
            raise unclear_encoding(cause, options) from None


def line_chunks(text: io.TextIOWrapper, file: DataFile) -> Iterator[tuple[str, bool]]:
    """Runs of whole lines, each with whether it is the last. That one is long enough for any footnotes."""

    def read() -> str:
        chunk, rest = text.read(CHUNK_SIZE), text.readline(2 * MAX_CELL_BYTES)
        if len(rest) == 2 * MAX_CELL_BYTES:
            raise too_long(file)
        return chunk + rest

    chunk = read()
    while len(following := read()) >= CHUNK_SIZE:
        yield chunk, False
        chunk = following
    yield (chunk + following).removesuffix("\x1a"), True  # DOS programs end a file with Ctrl-Z.


def too_long(file: DataFile) -> SourceError:
    """The error for a cell past the limit."""
    return SourceError(
        f"{file.label} has a cell or row of over {MAX_CELL_BYTES >> 20} MB, which is the limit."
    )
