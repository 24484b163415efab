"""The catalog's facts about each dataset. The commands and the catalog graph both show these."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

import sqlalchemy as sa

from graphingest.pipelines.settings import About
from graphingest.rdf.edition_names import EditionName
from graphingest.rdf.namespaces import shortened
from graphingest.records import tables
from graphingest.records.database import from_json, to_json
from graphingest.records.visibility import member_of
from graphingest.reports.reportable import Reportable

_SUMMARY_CLASSES = 7


@dataclass(frozen=True)
class ColumnFacts:
    """A source's column that a property is made from."""

    source: str
    table: str
    column: str
    job: str


@dataclass(frozen=True)
class TermFacts:
    """A class with its number of instances, or a property with its number of triples and its columns."""

    iri: str
    count: int
    label: str | None = None
    columns: tuple[ColumnFacts, ...] = ()


@dataclass(frozen=True)
class JobFacts:
    """Where a part of an edition came from. An imported one has no source."""

    job: str
    source: str
    table: str
    run: int
    rows: int
    schema: str = ""
    schema_version: int | None = None


@dataclass(frozen=True)
class InputFacts:
    """An edition that a graphmart was built from, as the run `run` left it unless it is a saved one."""

    name: str
    iri: str
    run: int | None


@dataclass(frozen=True)
class EditionFacts:
    """An edition. `run` is the one that last changed it, and None for a saved one.

    A graphmart's current build has `layers`, with their triples, and `inputs`.
    """

    name: str
    iri: str
    issued: datetime
    triples: int
    parquet_bytes: int
    run: int | None = None
    description: str = ""
    classes: tuple[TermFacts, ...] = ()
    properties: tuple[TermFacts, ...] = ()
    jobs: tuple[JobFacts, ...] = ()
    layers: tuple[TermFacts, ...] = ()
    inputs: tuple[InputFacts, ...] = ()


@dataclass(frozen=True)
class CatalogEntry(Reportable):
    """A dataset or a graphmart, named `iri` in the graph `catalog`. Its Default Edition comes first."""

    name: str
    iri: str
    catalog: str
    about: About
    editions: tuple[EditionFacts, ...] = ()
    kind: Literal["dataset", "graphmart"] = "dataset"

    @property
    def title(self) -> str:
        """The title that the user gave, or else the name."""
        return self.about.title or self.name

    def short(self, iri: str) -> str:
        """An IRI as a query on the dataset would write it."""
        return shortened(iri, f"{self.iri}model#")

    def edition(self, name: str = "default") -> EditionFacts | None:
        """The edition with this name."""
        return next((each for each in self.editions if each.name == name), None)

    def with_edition(self, name: str, facts: EditionFacts | None) -> "CatalogEntry":
        """The entry with other facts, or none, in place of an edition's."""
        editions = [*(each for each in self.editions if each.name != name), *filter(None, [facts])]
        return replace(self, editions=tuple(sorted(editions, key=lambda e: (e.name != "default", e.name))))


@dataclass(frozen=True)
class LaggingEntry:
    """An entry as the graph store holds it, and as it now is, with its stored `document`."""

    name: str
    held: CatalogEntry | None
    wanted: CatalogEntry | None
    document: str | None


def load_entry(connection: sa.Connection, dataset: str) -> CatalogEntry | None:
    """A dataset's entry. It has none until it is published or described."""
    document = connection.scalar(
        sa.select(tables.catalog.c.document).where(tables.catalog.c.dataset == dataset)
    )
    return None if document is None else _entry(connection, document)


def _entry(connection: sa.Connection, document: str) -> CatalogEntry:
    """Of a graphmart, a member gets the terms that have triples, and only those inputs that are granted."""
    entry = from_json(CatalogEntry, document)
    if entry.kind != "graphmart" or not (member := member_of(connection)):
        return entry
    sealed = (
        EditionFacts(
            each.name,
            each.iri,
            each.issued,
            each.triples,
            0,  # The files also hold what is hidden.
            classes=tuple(term for term in each.classes if term.count),
            properties=tuple(term for term in each.properties if term.count),
            inputs=tuple(one for one in each.inputs if member.may_read(EditionName.of(one.name).owner)),
        )
        for each in entry.editions
    )
    return replace(entry, editions=tuple(sealed))


def load_entries(connection: sa.Connection, *, whole: bool) -> list[CatalogEntry]:
    """All entries by name. Unless they are `whole`, they have no properties or jobs, and few classes."""
    own = tables.catalog.c
    query = sa.select(own.document if whole else own.summary).order_by(own.dataset)
    return [_entry(connection, document) for document in connection.scalars(query)]


def catalog_iri(connection: sa.Connection) -> str | None:
    """The IRI of the catalog graph, which stays for as long as it has any entry."""
    summary = connection.scalar(sa.select(tables.catalog.c.summary).limit(1))
    return None if summary is None else from_json(CatalogEntry, summary).catalog


def save_entry(connection: sa.Connection, entry: CatalogEntry, words: Iterable[str]) -> None:
    """Add or replace an entry, with the texts that a search looks in."""
    _note_lag(connection, entry.name, entry.catalog)
    summary = replace(entry, editions=tuple(map(_summarised, entry.editions)))
    row = {"summary": to_json(summary), "words": "\n".join(dict.fromkeys(words)), "document": to_json(entry)}
    connection.execute(tables.catalog.insert().prefix_with("OR REPLACE"), {"dataset": entry.name, **row})


def _summarised(facts: EditionFacts) -> EditionFacts:
    filled = (TermFacts(each.iri, each.count) for each in facts.classes if each.count)
    largest = (
        sorted(filled, key=lambda each: -each.count)[:_SUMMARY_CLASSES] if facts.name == "default" else []
    )
    return replace(facts, classes=tuple(largest), properties=(), jobs=())


def delete_entry(connection: sa.Connection, name: str) -> None:
    """Forget an entry."""
    if entry := load_entry(connection, name):
        _note_lag(connection, name, entry.catalog)
        connection.execute(tables.catalog.delete().filter_by(dataset=name))


def _note_lag(connection: sa.Connection, name: str, catalog: str) -> None:
    """Keep the entry that the graph store holds, before its first change since then."""
    held = sa.select(tables.catalog.c.document).filter_by(dataset=name).scalar_subquery()
    insert = tables.lagging_entries.insert().prefix_with("OR IGNORE")
    connection.execute(insert.values(name=name, catalog=catalog, document=held))


def lagging_entries(connection: sa.Connection) -> list[LaggingEntry]:
    """The entries that have changed since the graph store took them in."""
    own, now = tables.lagging_entries.c, tables.catalog.c
    query = sa.select(own.name, own.document, now.document).outerjoin(tables.catalog, now.dataset == own.name)

    def entry(document: str | None) -> CatalogEntry | None:
        return from_json(CatalogEntry, document) if document else None

    return [LaggingEntry(name, entry(old), entry(new), new) for name, old, new in connection.execute(query)]


def lagging_catalogs(connection: sa.Connection) -> set[str]:
    """The catalog graph's IRI if the graph store is behind on it, with any earlier one that it holds."""
    held = set(connection.scalars(sa.select(tables.lagging_entries.c.catalog).distinct()))
    is_stored = connection.scalar(sa.select(tables.workspace.c.generation)) is not None
    return set() if is_stored and not held else {*held, *filter(None, [catalog_iri(connection)])}


def indexed_entries(connection: sa.Connection) -> list[CatalogEntry]:
    """The entries as the graph store last took them in."""
    entries = {each.name: each for each in load_entries(connection, whole=True)}
    return [
        *filter(None, (entries | {each.name: each.held for each in lagging_entries(connection)}).values())
    ]


def mark_indexed(connection: sa.Connection, entries: Iterable[LaggingEntry]) -> None:
    """Record that the graph store has these entries. One that has changed again meanwhile still lags."""
    lagging = tables.lagging_entries
    for each in entries:
        now = connection.scalar(sa.select(tables.catalog.c.document).filter_by(dataset=each.name))
        if now == each.document:
            connection.execute(lagging.delete().filter_by(name=each.name))
        else:
            values = {"document": each.document} | ({"catalog": each.wanted.catalog} if each.wanted else {})
            connection.execute(lagging.update().filter_by(name=each.name).values(values))


def datasets_with(connection: sa.Connection, words: Sequence[str]) -> list[str]:
    """The datasets whose texts have all these words."""
    own = tables.catalog.c
    query = sa.select(own.dataset).where(*(sa.func.instr(own.words, word) > 0 for word in words))
    return list(connection.scalars(query.order_by(own.dataset)))
