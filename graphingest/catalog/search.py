"""Finds datasets, classes, properties and source columns by words."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from graphingest.records.catalog import CatalogEntry, datasets_with, load_entry
from graphingest.terms.documents import TYPE


@dataclass(frozen=True)
class Hit:
    """One thing that a search found. `detail` is a title, a label, or the property that a column fills."""

    dataset: str
    kind: Literal["dataset", "graphmart", "edition", "class", "property", "column"]
    name: str
    detail: str


def _folded(text: str) -> str:
    """`unit_price`, `unitPrice` and `Unit Price` are the same to a search."""
    return "".join(each for each in text.casefold() if each not in " _-\n")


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


def search(connection: sa.Connection, text: str, limit: int) -> list[Hit]:
    """What has all the words, by dataset. A dataset that has them only between its parts is a hit itself."""
    words, hits = list(filter(None, map(_folded, text.split()[:50]))), list[Hit]()
    for dataset in datasets_with(connection, words):
        if len(hits) >= limit:
            break
        if entry := load_entry(connection, dataset):
            candidates = list(_candidates(entry))
            hits += [hit for hit, own in candidates if all(w in _folded(own) for w in words)] or [
                candidates[0][0]
            ]
    return hits[:limit]
