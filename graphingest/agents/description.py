"""Describes a model in a few kilobytes: all of it, or the part that a question is about."""

import json
import math
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Literal

from graphingest.api import Outline, QueryError, Table, TableColumn, Workspace

Language = Literal["sparql", "sql"]
MOST_BYTES = 5900
_REST_BYTES = 500  # For naming the classes that are left out.
_MOST_COLUMNS = 40
_MOST_LOOKED_INTO = 100  # Finding the tables of more classes in the data takes too long.
_MOST_LISTED = 6
_SAMPLE_ROWS = 5000
_SAMPLE_SECONDS = 20
_TYPES = {
    "BIGINT": "integer",
    "HUGEINT": "integer",
    "DECIMAL": "decimal",
    "DOUBLE": "double",
    "BOOLEAN": "boolean",
    "DATE": "date",
    "TIME": "time",
    "TIMESTAMP": "dateTime",
    "TIMESTAMPTZ": "dateTime",
    "BLOB": "binary",
}
_DERIVED_FROM = "http://www.w3.org/ns/prov#wasDerivedFrom"
_RANGED = ("integer", "decimal", "double", "date", "dateTime")
_LEGEND = (
    "Each line is: Class (instances): property type values; link→Class. Text has no type, "
    "a..b is a range, {…} are all the values, and * marks a property with several."
)
_LEGENDS = {
    "sparql": f"{_LEGEND} Write :Class and :Class.property unless another name follows =. "
    "No PREFIX is needed.",
    "sql": f"{_LEGEND} A class is a DuckDB table with the key iri, which links hold. "
    "A * property is the table Class_property(iri, property) unless another name follows =.",
}


def describe(workspace: Workspace, graph: str, question: str, language: Language) -> str:
    """The classes with their links, types, counts and typical values, and queries to start from."""
    model = _Model(workspace, graph, language)
    ranked = model.ranked(question)
    head, tail = [_LEGENDS[language]], [*model.saved_queries()]
    # The examples are not known until the classes are, so they have room set aside.
    room = MOST_BYTES - _size([*head, *tail]) - 2 * _REST_BYTES
    lines: dict[str, str] = {}
    for table in ranked:
        if (size := _size([line := model.line(table, question)])) > room and lines:
            break
        lines[table.name], room = _cut(line, room), room - size
    if rest := [each.name for each in ranked[len(lines) :]]:
        names = _cut(", ".join(rest), _REST_BYTES - 150)
        tail.append(
            f"Cut: {len(rest):,} more classes. Name one or its subject in `question` to see it: {names}"
        )
    text = [*head, *(lines[name] for name in sorted(lines)), *tail]
    for example in model.examples(ranked[: len(lines)]):
        if _size([*text, example := f"Example: {example}"]) <= MOST_BYTES:
            text.append(example)
    return "\n".join(text)


def _size(lines: Sequence[str]) -> int:
    return sum(len(each.encode()) + 1 for each in lines)


def _cut(text: str, size: int) -> str:
    return text if len(text.encode()) <= size else text.encode()[: size - 3].decode(errors="ignore") + "…"


def _stems(text: str) -> set[str]:
    """The words of a name or a sentence, without the endings of plurals."""
    words = re.findall(r"[^\W\d_]{2,}|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    return {re.sub("(?<=..)(ies|y|e?s|e)$", "", each) for each in words}


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _type(column: TableColumn) -> str:
    return _TYPES.get(re.split(r"\W", column.type)[0], "")


def _declared_tables(outline: Outline) -> Iterator[Table]:
    """The tables as the model leads one to expect them, without a look at the data."""
    own = {each.iri: re.sub(r"\W", "_", each.name.rpartition(":")[2]) for each in outline.classes}
    uses = Counter(map(str.lower, own.values()))
    names = {
        each.iri: own[each.iri] if uses[own[each.iri].lower()] == 1 else re.sub(r"\W", "_", each.name)
        for each in outline.classes
    }
    types = {kind: sql for sql, kind in _TYPES.items()} | {"hexBinary": "BLOB"}
    for owner in outline.classes:
        name, columns = names[owner.iri], []
        for each in (each for each in owner.properties if each.values or not each.deprecated):
            targets = tuple(filter(None, map(names.get, each.ranges)))
            kind = types.get("".join(each.ranges).rpartition("#")[2], "VARCHAR")
            word = re.sub(r"\W", "_", re.split("[:.]", each.name)[-1])
            column = TableColumn(word, kind, each.iri, each.comment, next(iter(targets), None), targets)
            if each.single:
                columns.append(column)
            else:
                yield Table(f"{name}_{word}", owner.iri, (column,), parent=name)
        yield Table(name, owner.iri, tuple(columns), owner.comment)


class _Model:
    """The tables of a graph, which have its classes and properties under the names of both languages."""

    def __init__(self, workspace: Workspace, graph: str, language: Language) -> None:
        self._workspace, self._graph, self._language = workspace, graph, language
        outline = (explored := workspace.explorer[graph]).outline()
        is_large = len(outline.classes) > _MOST_LOOKED_INTO
        tables = [*_declared_tables(outline)] if is_large else workspace.tables(graph).list()
        self._sampled_until: float | None = None
        self._written = explored.names.written
        self._counts = {each.iri: each.count for each in explored.facts.classes}
        self._classes = {each.name: each for each in tables if not each.parent}
        self._members: dict[str, list[tuple[TableColumn, Table]]] = defaultdict(list)
        self._neighbours: dict[str, set[str]] = defaultdict(set)
        # The members of a merge have IRIs like those of a class's instances, but are in no class any more.
        are_merged = any(
            each.property == _DERIVED_FROM and each.targets for table in tables for each in table.columns
        ) and not workspace.query(f"ASK {{ ?s <{_DERIVED_FROM}> ?o . ?o a ?class }}", dataset=graph)
        for table in tables:
            owner = table.parent or table.name
            columns = (
                replace(each, targets=(), references=None, comment="IRIs that join to no class")
                if are_merged and each.property == _DERIVED_FROM
                else each
                for each in table.columns
            )
            for column in (each for each in columns if each.property):
                self._members[owner].append((column, table))
                for target in column.targets:
                    self._neighbours[owner].add(target)
                    self._neighbours[target].add(owner)

    def ranked(self, question: str) -> list[Table]:
        """First the classes that have the question's rarer words, then those that link them."""
        asked, named, all_words = _stems(question), {}, {}
        for name, table in self._classes.items():
            texts = (f"{column.name} {column.comment or ''}" for column, _ in self._members[name])
            named[name] = _stems(name)
            all_words[name] = asked & _stems(" ".join([name, table.comment or "", *texts]))
        uses = Counter(word for words in all_words.values() for word in words)
        rarity = {word: math.log(1 + len(self._classes) / count) for word, count in uses.items()}
        own = {
            name: sum(rarity[w] * (1 + 4 / len(named[name]) if w in named[name] else 1) for w in words)
            for name, words in all_words.items()
        }
        best = sorted(own, key=lambda name: -own[name])[:5]

        def rank(name: str) -> tuple[float, int, int, str]:
            near = sum(own[each] for each in best if each in self._neighbours[name] and each != name)
            return -own[name] - near / 4, -len(self._neighbours[name]), -self._count(name), name

        return [self._classes[name] for name in sorted(self._classes, key=rank)]

    def _count(self, name: str) -> int:
        return self._counts.get(self._classes[name].iri, 0)

    def line(self, table: Table, question: str) -> str:
        """A class with its properties. Of very many, it has the links and those that the question names."""
        members, asked = self._members[table.name], _stems(question)
        if more := max(len(members) - _MOST_COLUMNS, 0):
            members = sorted(members, key=lambda m: (-len(asked & _stems(m[0].name)), not m[0].targets))
        values = self._values(table, [c for c, t in members[:_MOST_COLUMNS] if t is table and not c.targets])
        parts = []
        for column, holder in members[:_MOST_COLUMNS]:
            if holder is not table and not column.targets:
                values |= self._values(holder, [column])
            if self._written(column.property or "") == "rdfs:label" and values.get(column.name) == "":
                continue  # Every table has this column, also if its class has no labels.
            name = column.name + "*" * (holder is not table) + self._other_name(table, column, holder)
            about = f"({_cut(' '.join(column.comment.split()), 80)})" if column.comment else ""
            kind = "" if column.targets else _type(column)
            name += f"→{'|'.join(column.targets[:3])}" if column.targets else ""
            parts.append(" ".join(filter(None, [name, kind, values.get(column.name), about])))
        parts += [f"cut: {more} more properties"] * bool(more)
        written = self._written(table.iri)
        name = table.name + f"={written}" * (self._language == "sparql" and written != f":{table.name}")
        about = f", {_cut(' '.join(table.comment.split()), 120)}" if table.comment else ""
        return f"{name} ({self._count(table.name)}{about}): {'; '.join(parts)}"

    def _other_name(self, table: Table, column: TableColumn, holder: Table) -> str:
        if self._language == "sql":
            return "" if holder.name in (table.name, f"{table.name}_{column.name}") else f"={holder.name}"
        written = self._written(column.property or "")
        return "" if written == f"{self._written(table.iri)}.{column.name}" else f"={written}"

    def _values(self, table: Table, columns: Sequence[TableColumn]) -> dict[str, str]:
        """The range of each number and date, and all the values of a text or else its commonest."""
        found: dict[str, str] = {}
        name = _quoted(table.name)
        ranged = [each for each in columns if _type(each) in _RANGED]
        texts = [each for each in columns if not _type(each)]
        with suppress(QueryError):  # A table that is too slow for this is described without.
            if ranged:
                ends = (f"{end}({_quoted(c.name)})::VARCHAR" for c in ranged for end in ("min", "max"))
                cells = [each[0] for each in self._columns(f"SELECT {', '.join(ends)} FROM {name}")]
                for column, *pair in zip(ranged, cells[::2], cells[1::2], strict=True):
                    shown = (e[:10] if _type(column) == "dateTime" else e for e in filter(None, pair))
                    found[column.name] = "..".join(dict.fromkeys(shown))
            if texts:
                starts = ", ".join(f"left({_quoted(each.name)}, 100)" for each in texts)
                sample = self._columns(f"SELECT {starts} FROM {name} LIMIT {_SAMPLE_ROWS}")
                found |= {c.name: _typical(cells) for c, cells in zip(texts, sample, strict=True)}
        return found

    def _columns(self, sql: str) -> list[list[str | None]]:
        # The first query also loads the graph into its process, which a time-out would make it do again.
        timeout = None if self._sampled_until is None else self._sampled_until - time.monotonic()
        if timeout is not None and timeout <= 0:
            raise QueryError("The time for typical values is over.")
        try:
            result = self._workspace.sql(sql, dataset=self._graph, timeout=timeout)
        finally:
            self._sampled_until = self._sampled_until or time.monotonic() + _SAMPLE_SECONDS
        return [each.to_pylist() for each in result.to_arrow().columns]

    def saved_queries(self) -> Iterator[str]:
        """A line for each of the first few."""
        queries = self._workspace.saved_queries(self._graph.partition("@")[0]).list()
        for query in queries[:5]:
            typed = (
                f"{p.name}: {p.type}" + f" = {p.default}" * (p.default is not None) for p in query.parameters
            )
            yield _cut(
                f"Saved query {query.name}({', '.join(typed)}) {' '.join(query.description.split())}", 200
            )
        if queries[5:]:
            yield _cut(f"Other saved queries: {', '.join(each.name for each in queries[5:])}", 300)

    def examples(self, tables: Sequence[Table]) -> Iterator[str]:
        """A join that counts, and a listing."""
        shown = {each.name: each for each in tables if self._count(each.name)}
        own = {name: [c for c, t in self._members[name] if not t.parent] for name in shown}
        texts = {name: [c for c in own[name] if not c.targets and not _type(c)] for name in shown}
        links = ((n, c) for n in shown for c in own[n] if texts.get(c.references or ""))
        for name, link in islice(links, 1):
            target, text = link.references or "", texts[link.references or ""][0]
            if self._language == "sql":
                yield (
                    f"SELECT t.{_quoted(text.name)}, count(*) AS n FROM {_quoted(name)} s "
                    f"JOIN {_quoted(target)} t ON s.{_quoted(link.name)} = t.iri "
                    "GROUP BY t.iri, 1 ORDER BY n DESC LIMIT 10"
                )
            else:
                yield (
                    f"SELECT ?name (COUNT(*) AS ?n) {{ ?s {self._written(link.property or '')} ?t . "
                    f"?t {self._written(text.property or '')} ?name }} "
                    "GROUP BY ?t ?name ORDER BY DESC(?n) LIMIT 10"
                )
        for table in islice(shown.values(), 1):
            if self._language == "sql":
                yield f"SELECT * FROM {_quoted(table.name)} LIMIT 10"
            else:
                yield f'SELECT ?s {{ ?s gi:search "some words" ; a {self._written(table.iri)} }} LIMIT 10'


def _typical(cells: Sequence[str | None]) -> str:
    counts = Counter(filter(None, cells))
    ranked = sorted(counts, key=lambda each: (-counts[each], each))
    is_few = 1 < len(ranked) <= _MOST_LISTED and all(len(each) <= 24 for each in ranked)
    shown = ",".join(json.dumps(_cut(e, 27), ensure_ascii=False) for e in ranked[: None if is_few else 1])
    return f"{{{shown}}}" if is_few and len(cells) < _SAMPLE_ROWS else shown
