"""Reads an RML logical source: a table or a query of the database that is given, or a file."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from pyoxigraph import Literal

from graphingest.mapping.r2rml.graph import Node, own_name
from graphingest.rdf.namespaces import local_name
from graphingest.sources.files.paths import PACKED
from graphingest.sources.logical import json_paths, xml_paths
from graphingest.sources.logical.description import Format, LogicalSource
from graphingest.sources.logical.lookup import parts_of

CSVW = "http://www.w3.org/ns/csvw#"
D2RQ = "http://www.wiwiss.fu-berlin.de/suhl/bizer/D2RQ/0.1#"
_DCAT = "http://www.w3.org/ns/dcat#"
_FORMULATIONS: dict[str, Format] = {"csv": "csv", "tsv": "csv", "jsonpath": "json", "json": "json"}
_FORMULATIONS |= {"xpath": "xml", "xml": "xml"}
_EXTENSIONS: dict[str, Format] = {".json": "json", ".jsonl": "json", ".geojson": "json", ".xml": "xml"}
_PATH_LANGUAGES = {"json": "JSONPath", "xml": "XPath"}


@dataclass(frozen=True)
class LogicalTable:
    """A table's name as written, a query, or a file. `database` is what the mapping would connect to."""

    name: str | None = None
    query: str | None = None
    file: LogicalSource | None = None
    database: str | None = None
    is_rml: bool = False


def read_logical_source(node: Node) -> LogicalTable:
    """What a logical source names. Its address, user and password are never used."""
    source, formulation, iterator = (
        node.one("source"),
        node.one("referenceFormulation"),
        node.text("iterator"),
    )
    kind = _formulation(formulation)
    name = iterator if kind == "sql2008table" else node.text("tableName")
    query = iterator if kind == "sql2008query" else node.text("query") or node.text("sqlQuery")
    if name or query:
        database = source.text(D2RQ + "jdbcDSN") if source else None
        return LogicalTable(None if query else name, query, database=database, is_rml=True)
    if source is None or (file := _file(source)) is None:
        raise node.fault(
            "its logical source names no file, table or query.",
            f"Give {node.spelt('source')} a file's path, or add a table's name or a query.",
        )
    if kind and kind not in _FORMULATIONS:
        assert formulation
        raise node.fault(
            f"the reference formulation {formulation.term} is not supported.",
            "Use CSV, JSONPath, XPath or SQL.",
        )
    suffixes = [each for each in PurePosixPath(parts_of(file)[-1].lower()).suffixes if each not in PACKED]
    format = _FORMULATIONS[kind] if kind else _EXTENSIONS.get("".join(suffixes[-1:]), "csv")
    if (packing := source.one("compression")) and re.search("(?i)[/#](zip|tar)", packing.term.value):
        raise node.fault(
            f"{file} is an archive, which cannot be read.", "Unpack it, or compress it with gzip."
        )
    dialect = source.one(CSVW + "dialect")
    encoding = source.one("encoding") or (dialect and dialect.one(CSVW + "encoding"))
    nulls = (each.term.value for each in (*source.all("null"), *source.all(CSVW + "null")))
    found = LogicalSource(
        file,
        format,
        "" if format == "csv" else (iterator or "").strip(),
        is_typed=format == "json" and node.graph.has_rooted_paths,
        namespaces=_namespaces(formulation),
        separator=dialect.text(CSVW + "delimiter") if dialect else None,
        encoding=local_name(encoding.term.value) if encoding else None,
        nulls=tuple(sorted(nulls)),
    )
    if found.iterator:
        column_for(node, found, found.iterator, "iterator")
    return LogicalTable(file=found, is_rml=True)


def column_for(node: Node, source: LogicalSource | None, written: str, noun: str = "reference") -> str:
    """The name of the column for a reference. A path must be valid."""
    if source is None or source.format == "csv":
        return written
    try:
        return (
            json_paths.column_name(written)
            if source.format == "json"
            else xml_paths.column_name(written, source)
        )
    except ValueError as error:
        raise node.fault(
            f"the {noun} {written} is not valid {_PATH_LANGUAGES[source.format]}: {error}."
        ) from None


def _formulation(node: Node | None) -> str:
    if node is None:
        return ""
    return (
        "xpath"
        if node.all("namespace")
        else (own_name(node.term.value) or local_name(node.term.value)).lower()
    )


def _file(source: Node) -> str | None:
    if isinstance(source.term, Literal):
        return source.term.value or None
    for holder in (source, *source.all(_DCAT + "distribution")):
        for name in ("path", CSVW + "url", _DCAT + "downloadURL", _DCAT + "accessURL"):
            if found := holder.one(name):
                return found.term.value
    return None


def _namespaces(formulation: Node | None) -> tuple[tuple[str, str], ...]:
    declared = formulation.all("namespace") if formulation else ()
    pairs = ((each.text("namespacePrefix"), each.one("namespaceURL")) for each in declared)
    return tuple(sorted((prefix or "", iri.term.value) for prefix, iri in pairs if iri))
