"""The difference between two graphs for people, by class and entity, and for other stores, as a patch."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import IO

from graphingest.graphs.comparison import ClassChange, EntityChange, ValueChange
from graphingest.graphs.components import Graph
from graphingest.graphs.delta import Delta, Triples
from graphingest.mapping.relations import relation_of
from graphingest.mapping.statements import lines_sql, scans, stream_lines, triples_sql
from graphingest.mapping.term_sql import concat, ntriples_pieces
from graphingest.rdf.documents import TYPE
from graphingest.rdf.quotes import sql_string
from graphingest.storage.engine import Engine

_UPDATE_LINES = 5_000
_UPDATE_BYTES = 10**6  # With its frame, an operation stays under the 1 MiB that proxies often allow.
# IRIs hold no spaces, so a line's first two words are its subject and predicate.
_TERMS = (
    "split_part(line, ' ', 1) AS s, split_part(line, ' ', 2) AS p, "
    "rtrim(line[length(s) + length(p) + 3:], chr(10))[:-3] AS o"
)


def changes_by_class(
    old: Graph, new: Graph, change: Delta, limit: int | None, engine: Engine
) -> list[ClassChange]:
    """The entities that each class gained, lost and has with other values. Up to `limit` are listed."""
    sides = [
        f"SELECT {_TERMS}, {is_new} AS is_new FROM (SELECT unnest(string_split(text, chr(10))) AS line "
        f"FROM ({part.sql})) WHERE line <> ''"
        for is_new, triples in ((False, change.removed), (True, change.added))
        for part in triples.parts
    ]
    if not sides:
        return []
    changed = engine.materialize(sides[0])[0]
    for sql in sides[1:]:
        engine.rows(f"INSERT INTO {changed} {sql}")
    before, after = (_types_sql(graph, changed, engine) for graph in (old, new))
    entities = engine.materialize(
        "SELECT s, coalesce(o, '') AS class, CASE WHEN was AND now IS NULL THEN 'removed' "
        "WHEN now AND was IS NULL THEN 'added' ELSE 'changed' END AS action "
        f"FROM (SELECT DISTINCT s FROM {changed}) LEFT JOIN (FROM (SELECT *, true AS was FROM ({before})) "
        f"FULL JOIN (SELECT *, true AS now FROM ({after})) USING (s, o)) USING (s)"
    )[0]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for class_iri, action, count in engine.rows(
        f"SELECT class, action, count(*) FROM {entities} GROUP BY ALL"
    ):
        counts[class_iri][action] = count
    shown = _examples(entities, changed, limit, engine)
    return [
        ClassChange(iri[1:-1] or None, found["added"], found["removed"], found["changed"], tuple(shown[iri]))
        for iri, found in sorted(counts.items())
    ]


def _types_sql(graph: Graph, changed: str, engine: Engine) -> str:
    types = triples_sql(graph.rules.giving(TYPE), engine, TYPE)
    return (
        f"SELECT DISTINCT '<' || subject || '>' AS s, '<' || value || '>' AS o FROM ({types}) "
        f"WHERE datatype = '' AND '<' || subject || '>' IN (SELECT s FROM {changed})"
    )


def _examples(
    entities: str, changed: str, limit: int | None, engine: Engine
) -> dict[str, list[EntityChange]]:
    first = (
        ""
        if limit is None
        else f"QUALIFY row_number() OVER (PARTITION BY class, action ORDER BY length(s), s) <= {limit}"
    )
    rows = engine.rows(
        "SELECT class, action, s, p, list(o ORDER BY o) FILTER (NOT is_new), "
        "list(o ORDER BY o) FILTER (is_new) "
        f"FROM (FROM {entities} {first}) JOIN {changed} USING (s) "
        "GROUP BY class, action, s, p ORDER BY class, action, length(s), s, p"
    )
    shown = defaultdict(list)
    for (class_iri, action, subject), group in groupby(rows, lambda row: row[:3]):
        values = tuple(ValueChange(p[1:-1], tuple(was or ()), tuple(now or ())) for *_, p, was, now in group)
        shown[class_iri].append(EntityChange(subject[1:-1], action, values))
    return shown


def triples_about(graph: Graph, iri: str, engine: Engine) -> set[str]:
    """The lines of a graph that have this subject."""
    subject, found = f"<{iri}>", set[str]()
    for term in dict.fromkeys(each.rule.subject for each in graph.rules):
        if term.constant != iri and not subject.startswith(term.beginning):
            continue
        for scan in scans(each for each in graph.rules if each.rule.subject == term):
            relation = relation_of(scan, engine)
            condition = f"{concat(ntriples_pieces(term, relation.column, []))} = {sql_string(subject)}"
            narrowed = replace(relation, sql=f"(FROM {relation.sql} r WHERE {condition})")
            found.update(line for (line,) in engine.rows(lines_sql([each.rule for each in scan], narrowed)))
    return found


def write_rdf_patch(change: Delta, graph: str | None, engine: Engine, output: IO[bytes]) -> None:
    """Write one transaction of RDF Patch."""
    end = f" <{graph}> .\n".encode() if graph else b" .\n"
    output.write(b"TX .\n")
    for mark, triples in ((b"D ", change.removed), (b"A ", change.added), (b"A ", change.restated)):
        for lines in _texts(triples, engine):
            output.write(mark + lines[:-3].replace(b" .\n", end + mark) + end)
    output.write(b"TC .\n")


def write_sparql_update(change: Delta, graph: str | None, engine: Engine, output: IO[bytes]) -> None:
    """Write `update_operations` as one request."""
    for number, (operation, _) in enumerate(update_operations(change, graph, engine)):
        output.write(b";\n" + operation if number else operation)


def update_operations(change: Delta, graph: str | None, engine: Engine) -> Iterator[tuple[bytes, int]]:
    """DELETE DATA, then INSERT DATA operations of a size that stores accept, with their triples' count."""
    opening, closing = (f"GRAPH <{graph}> {{\n".encode(), b"}\n") if graph else (b"", b"")
    for verb, triples in (
        (b"DELETE", change.removed),
        (b"INSERT", change.added),
        (b"INSERT", change.restated),
    ):
        for lines in _batches(map(for_sparql, _texts(triples, engine))):
            yield b"%s DATA {\n%s%s\n%s}\n" % (verb, opening, b"\n".join(lines), closing), len(lines)


def _texts(triples: Triples, engine: Engine) -> Iterator[bytes]:
    return (chunk.data.to_pybytes() for chunk in stream_lines(triples.parts, engine))


def _batches(texts: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Lists of lines within both limits. A line that is longer goes alone."""
    batch: list[bytes] = []
    size = 0
    for line in (line for text in texts for line in text.split(b"\n")[:-1]):
        if batch and (len(batch) == _UPDATE_LINES or size + len(line) >= _UPDATE_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(line)
        size += len(line) + 1
    if batch:
        yield batch


def for_sparql(lines: bytes) -> bytes:
    """SPARQL 1.1 (19.2) replaces `\\u` before it parses, even after a backslash, so that `u` is escaped too.

    All escapes get eight digits, since some parsers take as many digits as there are.
    """

    def escaped(match: re.Match[bytes]) -> bytes:
        if match[1]:
            return rb"\\\U%08X" % match[1][0]
        return rb"\U0000" if match[0] == rb"\u" else match[0]

    return re.sub(rb"\\\\([uU])|\\.", escaped, lines)
