"""Finds datasets, classes, properties and source columns by words."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import sqlalchemy as sa

from graphingest.rdf.documents import TYPE
from graphingest.rdf.namespaces import local_name
from graphingest.records.catalog import CatalogEntry, datasets_with, load_entry
from graphingest.records.graphmarts import list_graphmarts
from graphingest.records.visibility import member_of


@dataclass(frozen=True)
class Hit:
    """One thing that a search found. `detail` is a title, a label, or the property that a column fills."""

    dataset: str
    kind: Literal["dataset", "graphmart", "edition", "class", "property", "column"]
    name: str
    detail: str

    @property
    def short_name(self) -> str:
        """Without the namespace of a term."""
        return local_name(self.name[1:-1]) if self.name.startswith("<") else self.name.removeprefix(":")


def _folded(text: str) -> str:
    """`unit_price`, `unitPrice` and `Unit Price` are the same to a search."""
    return text.casefold().replace(" ", "").replace("_", "").replace("-", "").replace("\n", "")


def _candidates(entry: CatalogEntry) -> Iterator[tuple[Hit, str]]:
    about = entry.about
    described = (entry.name, about.title, about.description, about.owner, about.licence, *about.tags)
    yield Hit(entry.name, entry.kind, entry.name, entry.title), "|".join(described)
    for edition in entry.editions:
        if edition.name != "default":
            yield (
                Hit(entry.name, "edition", edition.name, edition.description),
                f"{edition.name}|{edition.description}",
            )
    for edition in entry.editions[:1]:
        for term in edition.classes:
            name = entry.short(term.iri)
            yield Hit(entry.name, "class", name, term.label or ""), f"{name}|{term.label or ''}"
        for term in (each for each in edition.properties if each.iri != TYPE):
            name = entry.short(term.iri)
            yield Hit(entry.name, "property", name, term.label or ""), f"{name}|{term.label or ''}"
            for each in term.columns:
                yield Hit(entry.name, "column", column := f"{each.table}.{each.column}", name), column


def searchable_texts(entry: CatalogEntry) -> Iterator[str]:
    """All that a search looks in."""
    return (_folded(text) for _, text in _candidates(entry))


def _words(text: str) -> list[str]:
    return list(filter(None, map(_folded, text.split()[:50])))


def matching_datasets(connection: sa.Connection, text: str) -> list[str]:
    """The datasets that have all the words, in any of their parts."""
    names = datasets_with(connection, words := _words(text))
    if not member_of(connection):
        return names
    # The stored words of a graphmart are those of its whole entry, and a member gets less.
    graphmarts = {each.name for each in list_graphmarts(connection)}
    return [
        name for name in names if name not in graphmarts or _has_words(load_entry(connection, name), words)
    ]


def _has_words(entry: CatalogEntry | None, words: list[str]) -> bool:
    text = "\n".join(searchable_texts(entry)) if entry else ""
    return all(word in text for word in words)


def hits_in(connection: sa.Connection, dataset: str, text: str) -> list[Hit]:
    """The parts of a matching dataset that have all the words. If none has, it is a hit itself."""
    entry, words = load_entry(connection, dataset), _words(text)
    candidates = [(hit, _folded(own)) for hit, own in _candidates(entry)] if entry else []
    hits = [hit for hit, own in candidates if all(word in own for word in words)]
    return hits or [hit for hit, _ in candidates[:1]]


def search(connection: sa.Connection, text: str, limit: int) -> list[Hit]:
    """What has all the words, by dataset."""
    hits = (hit for name in matching_datasets(connection, text) for hit in hits_in(connection, name, text))
    return list(islice(hits, max(limit, 0)))
