"""What the readers of JSON and XML have in common: decoding, the limits, and their errors."""

import codecs
from collections.abc import Iterator
from typing import IO

from graphingest.errors import SourceError

MAX_DEPTH = 64
# A record is held whole, as Python objects that take about ten times as much.
MAX_RECORD_CHARACTERS = 64 << 20
CHUNK_SIZE = 1 << 20


def broken(name: str, line: int, cause: str) -> SourceError:
    """The error for a document that cannot be parsed."""
    return SourceError(f"{name}, line {line}: {cause}.", "Mend the file, or check that it is complete.")


def too_deep(name: str, line: int) -> SourceError:
    """The error for nesting past the limit."""
    return SourceError(
        f"{name}, line {line}: the document is nested more than {MAX_DEPTH} deep, which is the limit."
    )


def too_large(name: str, line: int) -> SourceError:
    """The error for a record past the limit."""
    return SourceError(
        f"{name}, line {line}: one record has over {MAX_RECORD_CHARACTERS >> 20} MB, which is the limit."
    )


def text_chunks(start: bytes, stream: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    """The text of `start` and of the rest of the stream, without a byte order mark."""
    decoder = codecs.getincrementaldecoder("utf-8-sig" if encoding == "utf-8" else encoding)()
    content, line = start, 1
    try:
        while content:
            if text := decoder.decode(content):
                yield text
            line += text.count("\n")
            content = stream.read(CHUNK_SIZE)
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        raise broken(name, line, f"it is not text in the encoding {encoding}") from None
