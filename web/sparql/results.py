"""A query's result in the format that the client asks for."""

import io
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any

from flask import Response, request
from werkzeug.datastructures import MIMEAccept
from werkzeug.exceptions import NotAcceptable
from werkzeug.http import parse_accept_header

from graphingest.api import BusyError, QueryResult, UsageError
from graphingest.web.responses import whole_response, with_notes
from graphingest.web.state import current_workspace

_PARQUET = "application/vnd.apache.parquet"
# Each format's own type comes before its aliases, and the first is the default.
TABLE_TYPES = {
    "application/sparql-results+json": "json",
    "application/sparql-results+xml": "xml",
    "text/csv": "sparql-csv",
    "text/tab-separated-values": "sparql-tsv",
    _PARQUET: "parquet",
    "application/json": "json",
    "application/xml": "xml",
    "text/xml": "xml",
}
GRAPH_TYPES = {
    "text/turtle": "turtle",
    "application/n-triples": "nt",
    "application/ld+json": "jsonld",
    "application/rdf+xml": "xml",
    "application/n-quads": "nq",
    "application/trig": "trig",
    "text/csv": "sparql-csv",
    "text/tab-separated-values": "sparql-tsv",
    _PARQUET: "parquet",
    "application/json": "jsonld",
    "text/n3": "turtle",
    "text/plain": "nt",
}
SPREADSHEETS = {"csv": "text/csv", "tsv": "text/tab-separated-values"}
TABLE_FILES = {"csv": "text/csv", "parquet": _PARQUET}
_PARQUET_WAIT_SECONDS = 10
_making_parquet = threading.Lock()


def respond(result: QueryResult, download: str | None = None) -> Response:
    """The result by Accept, or as a file in the format `download`."""
    is_graph = result.form == "graph"
    types = GRAPH_TYPES if is_graph else TABLE_TYPES
    media_type = (
        _type_of(download, types) if download else _negotiated(request.headers.get("Accept", ""), is_graph)
    )
    format = types[media_type]

    def write(stream: IO[bytes]) -> None:
        limited: Any = LimitedStream(stream)
        if download in SPREADSHEETS:
            result.write_spreadsheet(limited, "csv" if download == "csv" else "tsv")
        elif format == "parquet":
            with _parquet_turn():
                result.write(limited, format)
        else:
            result.write(limited, format)

    response = whole_response(write, media_type)
    response.headers["Vary"] = "Accept"
    if download:
        name = format.removeprefix("sparql-")
        extension = {"turtle": "ttl", "xml": "rdf" if is_graph else "xml"}.get(name, name)
        response.headers["Content-Disposition"] = f"attachment; filename=result.{extension}"
    return with_notes(result.notes, response)


@contextmanager
def _parquet_turn() -> Iterator[None]:
    """A column's type depends on all its values, so the table is in the server's memory. Only one may be."""
    if not _making_parquet.acquire(timeout=_PARQUET_WAIT_SECONDS):
        raise BusyError("The server is writing another result as Parquet.", "Try again in a moment.")
    try:
        yield
    finally:
        _making_parquet.release()


def _type_of(download: str, types: Mapping[str, str]) -> str:
    if download in SPREADSHEETS:
        return SPREADSHEETS[download]
    wanted = "jsonld" if download == "json" and types is GRAPH_TYPES else download
    if media_type := next((each for each, format in types.items() if format == wanted), None):
        return media_type
    raise UsageError(
        f'This result cannot be downloaded as "{download}".',
        f"Use one of: {', '.join(dict.fromkeys([*SPREADSHEETS, *types.values()]))}.",
    )


@lru_cache(100)
def _negotiated(header: str, is_graph: bool) -> str:
    types = list(GRAPH_TYPES if is_graph else TABLE_TYPES)
    if not header.strip():
        return types[0]
    header = header.replace("q=.", "q=0.")  # Java's default has `*/*; q=.2`, which Werkzeug would drop.
    # Parameters such as charset and profile would keep a type from matching.
    wanted = MIMEAccept([(name.partition(";")[0], quality) for name, quality in parse_accept_header(header)])
    if best := wanted.best_match(types):
        return best
    raise NotAcceptable(f"This result is available as {', '.join(types)}.")


class LimitedStream(io.RawIOBase):
    """A result can be several times as large in the client's format as it was in the engine's."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._limits = current_workspace().limits

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._stream.tell()

    def write(self, data: Any) -> int:
        written = self._stream.write(data)
        self._limits.require_size(self._stream.tell())
        return written
