"""Compiles a term map to DuckDB expressions: its value, its datatype, and its N-Triples form."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby

from graphingest.mapping.rules import Reference, TermKind, TermMap
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.iris import iri_safe_sql, is_absolute_iri_sql
from graphingest.rdf.lexical import positional_sql
from graphingest.rdf.namespaces import XSD
from graphingest.rdf.quotes import rdf_string, rdf_string_sql, sql_string
from graphingest.storage.rowsets import ROW_IDENTITY, ColumnSql

_NEVER_ESCAPED_IN_IRIS = {Kind.INTEGER, Kind.DECIMAL, Kind.DOUBLE, Kind.BOOLEAN, Kind.DATE, Kind.BINARY}
_WITH_EXPONENTS = {None, XSD + "double", XSD + "float", XSD + "string"}


@dataclass(frozen=True)
class Sql:
    """An expression among pieces of fixed text."""

    text: str


Pieces = list[str | Sql]
Columns = Callable[[str], ColumnSql]


def concat(pieces: Iterable[str | Sql]) -> str:
    """One expression for the pieces in a row. NULL counts as empty, so callers test for it."""
    arguments = []
    for is_text, run in groupby(pieces, key=lambda piece: isinstance(piece, str)):
        texts = [piece if isinstance(piece, str) else piece.text for piece in run]
        arguments += [sql_string("".join(texts))] if is_text else texts
    return arguments[0] if len(arguments) == 1 else f"concat({', '.join(arguments) or sql_string('')})"


def value_pieces(term: TermMap, columns: Columns) -> Pieces:
    """The IRI, the lexical form, or the text that identifies the blank node."""
    if term.spelling:
        return [Sql(columns(term.spelling).lexical)]
    if term.separator is not None:
        values = (f"nullif({columns(name).lexical}, '')" for name in term.columns)
        return [Sql(f"concat_ws({sql_string(term.separator)}, {', '.join(values)})")]
    pieces: Pieces = [
        Sql(_column_text(term, columns(part.column))) if isinstance(part, Reference) else part
        for part in term.parts
    ]
    if term.kind is TermKind.IRI and term.base:
        value = concat(pieces)
        resolved = f"{sql_string(term.base)} || {value}"
        return [Sql(f"CASE WHEN {is_absolute_iri_sql(value)} THEN {value} ELSE {resolved} END")]
    return pieces


def text_sql(term: TermMap, columns: Columns) -> str:
    """An expression for the IRI or lexical form of a term in an edition, where a blank node is an IRI."""
    if term.kind is TermKind.BLANK:
        return concat(ntriples_pieces(term, columns, [])[1:-1])
    return concat(value_pieces(term, columns))


def _column_text(term: TermMap, sql: ColumnSql) -> str:
    column = sql.column
    if term.kind is TermKind.IRI and term.is_template:
        is_safe = column.type.kind in _NEVER_ESCAPED_IN_IRIS and not column.misfits
        return sql.lexical if is_safe or column.name == ROW_IDENTITY else iri_safe_sql(sql.lexical)
    if column.type.kind is Kind.DOUBLE and term.datatype not in _WITH_EXPONENTS:
        # 30 is as much a lexical form of the double as 3.0E1, and the only one that xsd:decimal accepts.
        return f"coalesce({positional_sql(sql.value)}, {sql.lexical})"
    return sql.lexical


def datatype_sql(term: TermMap, columns: Columns) -> str:
    """An expression for a literal's datatype, or `@` and its language. It is empty for any other term."""
    if term.kind is not TermKind.LITERAL or term.language:
        return sql_string(f"@{term.language.lower()}" if term.language else "")
    if not term.keeps_misfits_as_text:
        return sql_string(term.datatype or Kind.STRING.datatype)
    source = columns(term.columns[0])
    own = sql_string(term.datatype or source.column.type.kind.datatype)
    plain = sql_string(Kind.STRING.datatype)
    return f"CASE WHEN {source.misfit} THEN {plain} ELSE {own} END" if source.column.misfits else own


def ntriples_pieces(term: TermMap, columns: Columns, graph: Pieces) -> Pieces:
    """The term as N-Triples writes it. A blank node belongs to its graph (R2RML 9.1)."""
    value = value_pieces(term, columns)
    if term.kind is TermKind.IRI:
        return ["<", *value, ">"]
    if term.kind is TermKind.BLANK:
        digest = Sql(f"md5({concat([*graph, ' ', *value])})")
        return ["<", term.base, digest, ">"] if term.base else ["_:b", digest]
    source = columns(term.columns[0]) if term.columns and not term.is_template else None
    quoted: Pieces
    if term.constant is not None:
        quoted = [rdf_string(term.constant)]
    elif source and source.column.type.kind is not Kind.STRING and not source.column.misfits:
        quoted = ['"', *value, '"']
    else:
        quoted = [Sql(rdf_string_sql(concat(value)))]
    if term.language:
        return [*quoted, f"@{term.language}"]
    datatype = term.datatype or (source.column.type.kind if source else Kind.STRING).datatype
    if datatype == Kind.STRING.datatype:
        return quoted
    if source and source.column.misfits and term.keeps_misfits_as_text:
        return [*quoted, Sql(f"CASE WHEN {source.misfit} THEN '' ELSE {sql_string(f'^^<{datatype}>')} END")]
    return [*quoted, f"^^<{datatype}>"]
