"""The whole answer to a query, in each form that users ask for."""

import io
import os
import shutil
import weakref
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, count
from typing import IO, TYPE_CHECKING, Any, Literal

from pyoxigraph import (
    QueryBoolean,
    QueryResultsFormat,
    QuerySolutions,
    RdfFormat,
    parse,
    parse_query_results,
    serialize,
)

from graphingest.errors import UsageError
from graphingest.rdf.formats import RDF_FORMATS, RESULT_FORMATS, choose_format
from graphingest.rdf.xml import guarded
from graphingest.reports.reportable import Reportable
from graphingest.sparql.pieces import Pieces
from graphingest.sparql.protocol import Answer
from graphingest.sparql.spreadsheets import without_formulas, write_spreadsheet
from graphingest.storage.faults import storage_faults
from graphingest.storage.output import Output, as_output, open_output

if TYPE_CHECKING:
    import pyarrow as pa

_PIECE_BYTES = 1 << 18
# Python reads this much sooner than Arrow compiles its patterns.
_FEW_BYTES = 1 << 14
_TABULAR_FORMATS = [*RESULT_FORMATS, "parquet"]
_GRAPH_FORMATS = ["turtle", "nt", "nq", "trig", "jsonld", *_TABULAR_FORMATS]
_FORMULAS = (
    "Texts that a spreadsheet would run as formulas have a ' in front. "
    "The formats sparql-csv and sparql-tsv leave them as they are."
)


def _solutions(tsv: IO[bytes]) -> QuerySolutions:
    solutions = parse_query_results(tsv, QueryResultsFormat.TSV)
    assert isinstance(solutions, QuerySolutions)
    return solutions


class QueryResult(Reportable):
    """A complete result. `form` is "select", "ask" or "graph", and `notes` name any stale jobs.

    `explanation` says which engine ran and why. As a table, a graph has the columns subject, predicate and
    object, and an ASK the column boolean.
    """

    def __init__(
        self,
        answer: Answer,
        spool: IO[bytes],
        prefixes: Mapping[str, str],
        notes: tuple[str, ...],
        checked_output: Callable[[str | os.PathLike[str] | IO[bytes]], Output] = as_output,
    ) -> None:
        self._checked_output = checked_output
        self.form = answer.form
        self.explanation = answer.explanation
        self._columns = answer.columns
        self.prefixes = dict(prefixes)
        self.notes = notes
        self._spool = spool
        weakref.finalize(self, spool.close)

    def __bool__(self) -> bool:
        """The answer to an ASK, or else whether there is any row."""
        if self.form == "ask":
            return self._rewound().read().strip() == b"true"
        if self._columns is not None:
            return any(map(len, self._batches()))
        return next(iter(self.solutions()), None) is not None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Each row as a dictionary of Python values."""
        return (row for batch in self.to_arrow().to_batches(4096) for row in batch.to_pylist())

    def to_arrow(self) -> "pa.Table":
        """A table whose columns are typed where all their values share a datatype, and text otherwise."""
        from graphingest.sparql.arrow import columns_to_arrow, solutions_to_arrow, tsv_to_arrow

        if self._columns is not None:
            return columns_to_arrow(self._batches().read_all(), self._columns)
        tsv = self._tsv().read()
        if len(tsv) < _FEW_BYTES and tsv.startswith(b"?") and b"<<" not in tsv:
            return solutions_to_arrow(_solutions(io.BytesIO(tsv)))
        return tsv_to_arrow(tsv)

    @property
    def headers(self) -> list[str]:
        """The names of the columns."""
        return [variable.value for variable in self.solutions().variables]

    def solutions(self) -> QuerySolutions:
        """The rows as RDF terms, with their datatypes and languages."""
        return _solutions(self._tsv())

    def write(self, output: str | os.PathLike[str] | IO[bytes], format: str | None = None) -> None:
        """Write to a file or a binary stream. Without a format, a file's extension decides.

        In "csv" and "tsv", a text that a spreadsheet would run begins with `'`, and `notes` then say so.
        "sparql-csv" and "sparql-tsv" change nothing.
        """
        with storage_faults():
            target = self._checked_output(output)
        is_graph = self.form == "graph"
        if not is_graph and format in ("turtle", "nt"):
            raise UsageError(
                f"Only CONSTRUCT and DESCRIBE give {format}.", f"Use one of: {', '.join(_TABULAR_FORMATS)}."
            )
        name = choose_format(
            format, target, _GRAPH_FORMATS if is_graph else _TABULAR_FORMATS, "turtle" if is_graph else "csv"
        )
        name = "jsonld" if is_graph and name == "json" else name
        with storage_faults(), open_output(target) as stream:
            if name == "parquet":
                import pyarrow.parquet as pq

                pq.write_table(self.to_arrow(), stream, compression="zstd")
            elif name == ("nt" if is_graph else "sparql-tsv") and self._columns is None:
                shutil.copyfileobj(self._rewound(), stream)
            elif name == "sparql-csv" and self._columns is not None:
                from graphingest.sparql.delimited import csv_pieces

                stream.writelines(csv_pieces(self._batches(), self._columns))
            elif is_graph and name in RDF_FORMATS:
                prefixes = self._prefixes_in_use()
                serialize(
                    parse(self._rewound(), RdfFormat.N_TRIPLES),
                    guarded(stream, name),
                    RDF_FORMATS[name],
                    prefixes=prefixes,
                )
            else:
                tsv = self._harmless_tsv if name in ("csv", "tsv") else self._tsv
                source = self._rewound() if self.form == "ask" else tsv()
                parsed: QuerySolutions | QueryBoolean = parse_query_results(source, QueryResultsFormat.TSV)
                parsed.serialize(guarded(stream, name), RESULT_FORMATS[name])

    def write_spreadsheet(
        self, output: str | os.PathLike[str] | IO[bytes], format: Literal["csv", "tsv"] | None = None
    ) -> None:
        """Write bare values for people. A text that a spreadsheet would run as a formula begins with `'`."""
        with storage_faults():
            target = self._checked_output(output)
            name = choose_format(format, target, ("csv", "tsv"), "csv")
            with open_output(target) as stream:
                write_spreadsheet(_solutions(self._harmless_tsv()), stream, name)

    def _harmless_tsv(self) -> IO[bytes]:
        def note() -> None:
            self.notes = tuple(dict.fromkeys([*self.notes, _FORMULAS]))

        return io.BufferedReader(Pieces(without_formulas(self._tsv(), note)))

    def _rewound(self) -> IO[bytes]:
        if self._spool.seek(0, os.SEEK_END) > _PIECE_BYTES:
            return io.BufferedReader(Pieces(self._pieces()))
        self._spool.seek(0)
        return io.BytesIO(self._spool.read())

    def _pieces(self) -> Iterator[bytes]:
        """Each reading has a position of its own, and keeps the result from being closed."""
        for position in count(0, _PIECE_BYTES):
            self._spool.seek(position)
            if not (piece := self._spool.read(_PIECE_BYTES)):
                return
            yield piece

    def _batches(self) -> "pa.RecordBatchReader":
        import pyarrow as pa

        return pa.ipc.open_stream(pa.PythonFile(self._rewound(), "r"))

    def _tsv(self) -> IO[bytes]:
        if self._columns is not None:
            from graphingest.sparql.delimited import tsv_pieces

            return io.BufferedReader(Pieces(tsv_pieces(self._batches(), self._columns)))
        if self.form == "select":
            return self._rewound()
        if self.form == "ask":
            return io.BytesIO(b"?boolean\n" + self._rewound().read().strip() + b"\n")
        rows = (line.removesuffix(b" .\n").replace(b" ", b"\t", 2) + b"\n" for line in self._rewound())
        return io.BufferedReader(Pieces(chain([b"?subject\t?predicate\t?object\n"], rows)))

    def _prefixes_in_use(self) -> dict[str, str]:
        start = self._rewound().read(1 << 20)
        shortest = {
            iri: name for name, iri in sorted(self.prefixes.items(), key=lambda entry: -len(entry[0]))
        }
        return {name: iri for iri, name in shortest.items() if f"<{iri}".encode() in start}
