"""The columnar engine's Arrow result as SPARQL TSV, from which Oxigraph writes the other formats."""

import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.query.arrow import column_arrays
from graphingest.query.protocol import Column
from graphingest.storage.lines import joined_texts
from graphingest.terms.datatypes import Kind

_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}


class TsvStream(io.RawIOBase):
    """Renders one batch at a time, as it is read."""

    def __init__(self, batches: Iterable[pa.RecordBatch], columns: Sequence[Column]) -> None:
        self._pieces: Iterator[pa.Buffer] = (_lines(batch, columns) for batch in batches if len(batch))
        self._piece = io.BytesIO(("\t".join(f"?{each.name}" for each in columns) + "\n").encode())

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._piece.readinto(buffer)) and (piece := next(self._pieces, None)):
            self._piece = io.BytesIO(piece)
        return count


def _lines(batch: pa.RecordBatch, columns: Sequence[Column]) -> pa.Buffer:
    if not columns:
        return pa.py_buffer(b"\n" * len(batch))
    cells = (_terms(*each).fill_null("") for each in column_arrays(batch, columns))
    return joined_texts(pc.binary_join_element_wise(pc.binary_join_element_wise(*cells, "\t"), "\n", ""))


def _terms(column: Column, texts: pa.Array, which: pa.Array | None) -> pa.Array:
    if pc.any(pc.match_substring_regex(texts, r'[\\"\n\r\t]')).as_py():
        for character, escape in _ESCAPES.items():
            texts = pc.replace_substring(texts, character, escape)
    marks = [_marks(each) for each in column.datatypes or [""]]
    before, after = (
        marks[0] if which is None else (pa.array(each).take(which) for each in zip(*marks, strict=True))
    )
    return pc.binary_join_element_wise(before, texts, after, "")


def _marks(datatype: str) -> tuple[str, str]:
    if not datatype:
        return "<", ">"
    return '"', '"' + (
        "" if datatype == Kind.STRING.datatype else datatype if datatype[0] == "@" else f"^^<{datatype}>"
    )
