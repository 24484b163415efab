"""Files written for the user: they appear whole or not at all."""

import io
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from isal import igzip

from graphingest.errors import StorageError, UsageError

Output = Path | IO[bytes]


def as_output(target: str | os.PathLike[str] | IO[bytes]) -> Output:
    """A path or a binary stream, however the caller gave it."""
    if isinstance(target, io.TextIOBase):
        raise UsageError(
            "The output is a text stream.", "Give a path, or a binary stream such as io.BytesIO."
        )
    return Path(target) if isinstance(target, str | os.PathLike) else target


@contextmanager
def open_output(output: Output) -> Iterator[IO[bytes]]:
    """A stream to the output. A name that ends in `.gz` is compressed."""
    if not isinstance(output, Path):
        yield output
    elif output.suffix.lower() == ".gz":
        with _whole_file(output) as file, gzipped(file) as packed:
            yield packed
    else:
        with _whole_file(output) as file:
            yield file


def gzipped(file: IO[bytes]) -> IO[bytes]:
    """A stream that compresses into the file, quickly, and to the same bytes for the same input."""
    return cast(IO[bytes], igzip.IGzipFile("", "wb", 1, file, mtime=0))  # type: ignore[no-untyped-call]


@contextmanager
def _whole_file(path: Path) -> Iterator[IO[bytes]]:
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    if not target.parent.is_dir():
        raise StorageError(f"The folder {path.parent} does not exist.", "Create it, or write elsewhere.")
    partial = target.with_name(f".graphingest-{secrets.token_hex(6)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
