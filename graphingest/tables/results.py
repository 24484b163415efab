"""The result of SQL, which keeps its column types and has the formats of any other query."""

import io
import json
import os
import re
from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

from graphingest.rdf.datatypes import Kind
from graphingest.rdf.formats import RESULT_FORMATS, choose_format
from graphingest.sparql.protocol import Answer, ResultColumn
from graphingest.sparql.results import QueryResult
from graphingest.storage.faults import storage_faults
from graphingest.storage.output import Output, open_output

if TYPE_CHECKING:
    import pyarrow as pa

_GROUP_ROWS = 1 << 17
# With more, Arrow writes small numbers as 1E-7, and most places are only padding.
_PLAIN_PLACES = 6
_VARIABLE = re.compile(
    "[0-9A-Za-z_\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02ff\u0370-\u037d\u037f-\u1fff\u3001-\ud7ff]+"
)


class SqlResult(QueryResult):
    """A complete result of SQL. In SPARQL's formats, a column such as `sum(total)` is named `sum_total`."""

    def __init__(
        self,
        answer: Answer,
        spool: IO[bytes],
        notes: tuple[str, ...],
        checked_output: Callable[[str | os.PathLike[str] | IO[bytes]], Output],
    ) -> None:
        super().__init__(answer, spool, {}, notes, checked_output)
        self.schema: pa.Schema = self.batches().schema
        names = _variables(self.schema.names)
        self._columns = tuple(
            ResultColumn(name, (kind_of(each.type).datatype,))
            for name, each in zip(names, self.schema, strict=True)
        )

    @property
    def headers(self) -> list[str]:
        """The names of the columns, as the SQL has them."""
        return [*self.schema.names]

    def batches(self) -> "pa.RecordBatchReader":
        """The rows in pieces, which need not all be in memory."""
        return super()._batches()

    def to_arrow(self) -> "pa.Table":
        """A table with the types that the SQL gives."""
        return self.batches().read_all()

    def write(self, output: str | os.PathLike[str] | IO[bytes], format: str | None = None) -> None:
        """Write to a file or a binary stream. Without a format, a file's extension decides.

        In "csv" and "tsv", a text that a spreadsheet would run begins with `'`, and `notes` then say so.
        "sparql-csv" and "sparql-tsv" change nothing.
        """
        with storage_faults():
            target = self._checked_output(output)
            name = choose_format(format, target, [*RESULT_FORMATS, "parquet"], "csv")
            with open_output(target) as stream:
                if name == "parquet":
                    self._write_parquet(stream)
                elif name in ("csv", "sparql-csv"):
                    names = (
                        re.sub(r"^(?=[-+=@])", "'", n) if name == "csv" else n for n in self.schema.names
                    )
                    stream.write((",".join(map(_csv_field, names)) + "\r\n").encode())
                    super().write(_WithoutHeader(stream), name)  # type: ignore[arg-type]
                else:
                    super().write(stream, name)

    def _write_parquet(self, stream: IO[bytes]) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        schema = pa.schema(
            each.with_type(pa.string()) if _is_odd(each.type) else each for each in self.schema
        )
        with pq.ParquetWriter(stream, schema, compression="zstd") as writer:
            waiting: list[pa.RecordBatch] = []
            for batch in self.batches():
                arrays = [texts_of(each) if _is_odd(each.type) else each for each in batch.columns]
                waiting.append(pa.record_batch(arrays, schema=schema))
                if sum(map(len, waiting)) >= _GROUP_ROWS:
                    writer.write_table(pa.Table.from_batches(waiting))
                    waiting = []
            if waiting:
                writer.write_table(pa.Table.from_batches(waiting))

    def _batches(self) -> "pa.RecordBatchReader":
        return self.texts()

    @property
    def kinds(self) -> list[str]:
        """The local name of each column's XSD datatype, such as "integer"."""
        return [kind_of(each.type).value for each in self.schema]

    def texts(self) -> "pa.RecordBatchReader":
        """The rows as the lexical forms of their `kinds`."""
        import pyarrow as pa

        schema = pa.schema((name, pa.string()) for name in self.schema.names)
        texts = (pa.record_batch([*map(texts_of, each.columns)], schema=schema) for each in self.batches())
        return pa.RecordBatchReader.from_batches(schema, texts)


class _WithoutHeader(io.RawIOBase):
    """Passes on what follows the first line."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._is_past = False

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        rest = data
        if not self._is_past:
            _, end, rest = bytes(data).partition(b"\n")
            self._is_past = bool(end)
        self._stream.write(rest)
        return len(data)


def _csv_field(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\r\n]', text) else text


def _variables(names: list[str]) -> list[str]:
    """Different names of SPARQL variables."""
    found: dict[str, None] = {}
    for name in names:
        word = name if _VARIABLE.fullmatch(name) else "_".join(_VARIABLE.findall(name)) or "column"
        while word in found:
            word += "_"
        found[word] = None
    return list(found)


def _is_odd(type: "pa.DataType") -> bool:
    """Whether Parquet lacks the type."""
    import pyarrow as pa

    return bool(pa.types.is_interval(type) or pa.types.is_union(type))


def kind_of(type: "pa.DataType") -> Kind:
    """The kind of an Arrow type's values. What XSD lacks is text."""
    from pyarrow import types

    if types.is_decimal(type):
        return Kind.DECIMAL if type.scale else Kind.INTEGER
    tests = {
        Kind.INTEGER: types.is_integer,
        Kind.DOUBLE: types.is_floating,
        Kind.BOOLEAN: types.is_boolean,
        Kind.DATE: types.is_date,
        Kind.TIME: types.is_time,
        Kind.DATETIME: types.is_timestamp,
        Kind.BINARY: types.is_binary,
    }
    return next((kind for kind, test in tests.items() if test(type)), Kind.STRING)


def texts_of(values: "pa.Array") -> "pa.Array":
    """The lexical forms of values. A list or a struct is JSON, and an interval an ISO 8601 duration."""
    import pyarrow as pa
    import pyarrow.compute as pc

    kind = kind_of(values.type)
    spell: Callable[[Any], str] | None = None
    if kind is Kind.BINARY:
        spell = _hexadecimal
    elif pa.types.is_interval(values.type):
        spell = _duration
    elif pa.types.is_nested(values.type):
        spell = _json
    if spell:
        return pa.array([None if each is None else spell(each) for each in values.to_pylist()], pa.string())
    texts = values.cast(pa.string())
    if kind is Kind.DECIMAL and values.type.scale > _PLAIN_PLACES:
        if pc.any(is_small := pc.match_substring(texts, "E").fill_null(False)).as_py():
            plain = [f"{each:f}" for each in values.filter(is_small).to_pylist()]
            texts = pc.replace_with_mask(texts, is_small, pa.array(plain, pa.string()))
        return pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".")
    if kind is Kind.DOUBLE:
        return pc.replace_substring(pc.replace_substring(texts, "inf", "INF"), "nan", "NaN")
    if kind in (Kind.TIME, Kind.DATETIME):
        texts = pc.replace_substring_regex(texts, r"(?:\.0+|(\.[0-9]*[1-9])0*)(Z?)$", r"\1\2")
        return pc.replace_substring(texts, " ", "T")
    return texts


def _hexadecimal(value: bytes) -> str:
    return value.hex().upper()


def _duration(value: Any) -> str:
    seconds = f"{value.nanoseconds / 1e9:.6f}".rstrip("0").rstrip(".")
    return f"P{value.months}M{value.days}DT{seconds}S"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
