"""Reads RDF files into a rowset of terms, with the fixed mapping that gives their triples again."""

import codecs
import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePath
from typing import IO, Any
from xml.parsers import expat

import pyarrow as pa
from pyoxigraph import RdfFormat, parse, serialize

from graphingest.errors import DataError, UsageError
from graphingest.mapping.rules import Reference, Rule, TermKind, TermMap
from graphingest.mapping.tables import TableMapping
from graphingest.model.description import Job, Namespace
from graphingest.progress import Advance
from graphingest.sources.schema import Column, Extraction, Table
from graphingest.storage.engine import Engine
from graphingest.storage.fitting import Values
from graphingest.storage.lines import line_batches
from graphingest.storage.rowsets import Rowset
from graphingest.storage.writing import rows_per_batch, write_rowset
from graphingest.terms.datatypes import Kind, ValueType
from graphingest.terms.formats import RDF_FORMATS, choose_format
from graphingest.terms.quoting import sql_string

JOB = "triples"
MAX_KINDS = 2_000
_MOST_BEGINNINGS = 200
_TEXT = ValueType(Kind.STRING)


@dataclass(frozen=True)
class RdfFile:
    """A file by its name, which tells its format, and a way to open it."""

    name: str
    open: Callable[[], IO[Any]]


class StagedTriples:
    """The triples of some files, in a table of the engine. A file's blank nodes become IRIs of its own."""

    def __init__(
        self, files: Sequence[RdfFile], namespace: Namespace, engine: Engine, advance: Advance
    ) -> None:
        self._engine = engine
        self._table = engine.materialize("SELECT '' AS s, '' AS p, '' AS kind, '' AS o LIMIT 0")[0]
        for number, file in enumerate(files):
            terms = _terms_sql(f"{namespace.blank_nodes}{number}-")

            def take(lines: pa.Array, terms: str = terms) -> None:
                engine.append(self._table, terms, pa.table({"line": lines}))
                advance(len(lines))

            _read(file, namespace.root, take)
        self._kinds: list[str] = [
            kind for (kind,) in engine.rows(f"SELECT DISTINCT kind FROM {self._table} ORDER BY 1")
        ]
        if "<<" in self._kinds:
            raise DataError("The RDF has triple terms or annotations, which an edition cannot hold.")
        if len(self._kinds) > MAX_KINDS:
            raise DataError(f"The RDF has more than {MAX_KINDS:,} datatypes and languages.")

    def job(self) -> Job:
        """A rule for each kind of object, which has a column of its own."""
        columns = tuple(Column(name, "", _TEXT) for name in ("subject", "predicate", *self._kinds))
        subject, predicate = (TermMap(TermKind.IRI, (Reference(each.name),)) for each in columns[:2])
        rules = tuple(Rule(JOB, subject, predicate, _object(kind)) for kind in self._kinds)
        return Job(
            "", TableMapping(JOB, Extraction(Table(None, JOB, columns)), rules), beginnings=self._beginnings()
        )

    def _beginnings(self) -> tuple[str, ...]:
        """A few texts that each subject begins with one of: namespaces, or else hosts, or else schemes."""
        for pattern in ("^.*[/#:]", "^[^:]*:(?://[^/]*/?)?[^/#:]*[/#:]?", "^[^:]*:"):
            sql = (
                f"SELECT DISTINCT regexp_extract(s, '{pattern}') FROM {self._table} LIMIT {_MOST_BEGINNINGS}"
            )
            if len(found := self._engine.rows(sql)) < _MOST_BEGINNINGS:
                return tuple(sorted(f"<{start}" for (start,) in found))
        return ("<",)

    def store(self, stem: str) -> Rowset:
        """Write the rows for `job`."""
        engine, objects = (
            self._engine,
            "".join(f", if(kind = {sql_string(kind)}, o, NULL)" for kind in self._kinds),
        )
        longest = engine.number(f"SELECT avg(strlen(o)) FROM {self._table}") + 200 + 8 * len(self._kinds)
        batches = engine.batches(
            f"SELECT s, p{objects} FROM (SELECT DISTINCT * FROM {self._table})", rows_per_batch(longest)
        )
        values = ([Values(column.cast(pa.string())) for column in batch.columns] for batch in batches)
        return write_rowset(
            values, dict.fromkeys(("subject", "predicate", *self._kinds), _TEXT), engine.data, stem
        )


def _object(kind: str) -> TermMap:
    parts = (Reference(kind),)
    if kind == "iri":
        return TermMap(TermKind.IRI, parts)
    if kind.startswith("@"):
        return TermMap(TermKind.LITERAL, parts, language=kind[1:])
    return TermMap(TermKind.LITERAL, parts, datatype=kind[3:-1] if kind.startswith("^^") else None)


def _terms_sql(blank_nodes: str) -> str:
    """Outputs for a `line` of N-Triples: subject, predicate, the kind of its object, and that object."""

    def iri(term: str) -> str:
        return f"if({term}[1] = '<', {term}[2:-2], {sql_string(blank_nodes)} || md5({term}))"

    s, p, o = (
        "split_part(line, ' ', 1)",
        "split_part(line, ' ', 2)",
        "regexp_extract(line, '^\\S+ \\S+ (.*) \\.$', 1)",
    )
    suffix = f"regexp_extract({o}, '[^\"]*$')"
    kind = (
        f"CASE WHEN {o}[1] = '\"' THEN coalesce(nullif({suffix}, ''), 'text') "
        f"WHEN {o}[:2] = '<<' THEN '<<' ELSE 'iri' END"
    )
    # The escapes that Oxigraph writes are JSON's.
    text = f"json_extract_string(regexp_extract({o}, '^\".*\"'), '$')"
    return f"{iri(s)}, {p}[2:-2], {kind}, CASE WHEN {o}[1] = '\"' THEN {text} ELSE {iri(o)} END"


def _read(file: RdfFile, base: str, take: Callable[[pa.Array], None]) -> None:
    try:
        format = RDF_FORMATS[choose_format(None, PurePath(file.name), ("turtle", "nt", "xml"), "")]
    except UsageError:
        raise UsageError(
            f"{file.name} is not named as RDF is.", "Give .ttl, .nt, .rdf or .owl, gzipped or not."
        ) from None
    try:
        if format == RdfFormat.RDF_XML:
            with _opened(file) as stream:
                format = (
                    format
                    if stream.peek(64).lstrip().startswith((b"<?", b"<!", b"<rdf", b"<RDF"))
                    else RdfFormat.TURTLE
                )
                if format == RdfFormat.RDF_XML:
                    expat.ParserCreate().ParseFile(
                        stream
                    )  # Oxigraph takes a file that is cut off for a whole one.
        with _opened(file) as stream, line_batches(take) as output:
            serialize(parse(stream, format, base_iri=base), output, RdfFormat.N_TRIPLES)
    except (SyntaxError, expat.ExpatError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DataError(
            f"{file.name} is not valid {format.name}: {getattr(error, 'msg', error)}", "Mend the file."
        ) from None


@contextmanager
def _opened(file: RdfFile) -> Iterator[Any]:
    with file.open() as raw:
        stream: Any = gzip.GzipFile(fileobj=raw) if file.name.lower().endswith(".gz") else raw
        if stream.peek(3).startswith(codecs.BOM_UTF8):
            stream.read(3)
        yield stream
