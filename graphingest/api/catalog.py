"""The handle on a workspace's catalog."""

import re
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Unpack

from graphingest import display
from graphingest.api.checked import checked
from graphingest.api.context import Context, Target
from graphingest.api.listed import listed
from graphingest.catalog.search import Hit, search
from graphingest.errors import NotFoundError, UsageError
from graphingest.options.datasets import AboutChanges
from graphingest.rdf.documents import merged, to_turtle
from graphingest.rdf.formats import RDF_FORMATS, choose_format
from graphingest.rdf.iris import is_absolute_iri
from graphingest.records import catalog, datasets, graphmarts
from graphingest.records.builds import load_contents
from graphingest.records.catalog import CatalogEntry, ColumnFacts
from graphingest.records.server_address import server_address
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable, report_of
from graphingest.storage.faults import storage_faults
from graphingest.storage.output import open_output


@dataclass(frozen=True)
class Lineage:
    """A property and a source's column that it is made from, with the job and the run that last did so."""

    property: str
    source: str
    table: str
    column: str
    job: str
    run: int


@dataclass(frozen=True)
class LastChange:
    """The run that last changed an entity. Unless that `is_exact`, it may have been a removed one."""

    entity: str
    run: int
    started_at: datetime
    is_exact: bool


class Catalog(Reportable):
    """The facts that the catalog graph has too. A dataset is in it once it is published or described."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getitem__(self, dataset: str) -> CatalogEntry:
        with self._context.reading() as connection:
            if entry := catalog.load_entry(connection, dataset):
                return entry
            datasets.get_dataset(connection, dataset)
        raise NotFoundError(
            f"Dataset {dataset} is not in the catalog yet.", f"Run `graphingest publish {dataset}`."
        )

    @listed(display.catalog.hit_list)
    def search(self, text: str, *, limit: int = 50) -> list[Hit]:
        """The datasets, editions, classes, properties and source columns that have all the words."""
        with self._context.reading() as connection:
            return search(connection, text, limit)

    @listed(display.catalog.lineage_list)
    def lineage(self, dataset: str, name: str) -> list[Lineage]:
        """From `Class.property` to its columns, or from `table.column` to its properties."""
        entry = self[dataset]
        edition = entry.edition()
        columns, prefixes = self._columns(entry)
        found: dict[str, list[Lineage]] = {}
        for term in edition.properties if edition else ():
            names = {
                f"{prefix}:{term.iri.removeprefix(start)}".removeprefix(":")
                for prefix, start in prefixes.items()
                if term.iri.startswith(start)
            } | {entry.short(term.iri).removeprefix(":"), term.iri}
            for each, run in columns.get(term.iri, ()):
                step = Lineage(term.iri, each.source, each.table, each.column, each.job, run)
                for known in {*names, f"{each.table}.{each.column}", f"{each.job}.{each.column}"}:
                    found.setdefault(known, []).append(step)
        wanted = name.removeprefix(":").removeprefix("<").removesuffix(">")
        alike = [
            step for known, steps in found.items() if known.casefold() == wanted.casefold() for step in steps
        ]
        if not alike:
            raise NotFoundError(f'No column of {dataset} is "{name}" or fills it.', name=wanted, known=found)
        return found.get(wanted) or list(dict.fromkeys(alike))

    def _columns(
        self, entry: CatalogEntry
    ) -> tuple[dict[str, list[tuple[ColumnFacts, int]]], dict[str, str]]:
        """Each property's columns with their runs, and the further prefixes that can name a property."""
        if entry.kind == "graphmart":
            from graphingest.graphmarts.lineage import blend_columns

            with self._context.reading() as connection:
                record = graphmarts.get_graphmart(connection, entry.name)
                contents = load_contents(connection, graphmarts.require_active(record))
            assert contents
            return blend_columns(contents), contents.prefixes
        if (edition := entry.edition()) is None:
            return {}, {}
        runs = {job.job: job.run for job in edition.jobs}
        return {
            term.iri: [(each, runs[each.job]) for each in term.columns] for term in edition.properties
        }, {}

    @storage_faults()
    def last_change(self, dataset: str, entity: str) -> LastChange:
        """The run that last changed an entity, given as its IRI or as `Customer/1`."""
        from graphingest.history.past_editions import last_change

        iri = entity.removeprefix("<").removesuffix(">")
        iri = iri if ":" in iri else self[dataset].iri + iri
        run, is_exact = last_change(self._context.folder, self._context.caller, dataset, iri)
        return LastChange(iri, run.number, run.started_at, is_exact)

    @storage_faults()
    @checked
    def set(self, dataset: str, **changes: Unpack[AboutChanges]) -> CatalogEntry:
        """Change what is given. An empty text takes a value away, and `tags` replace the earlier ones."""
        from graphingest.editions.catalog_changes import describe_dataset
        from graphingest.graphmarts.lifecycle import describe_graphmart

        if (tags := changes["tags"]) is not None:
            changes["tags"] = tuple(dict.fromkeys(filter(None, [tags] if isinstance(tags, str) else tags)))
        with self._context.reading() as connection:
            is_graphmart = graphmarts.list_graphmarts(connection, dataset)
        (describe_graphmart if is_graphmart else describe_dataset)(
            self._context.folder, dataset, changes, self._context.progress
        )
        return self[dataset]

    @storage_faults()
    def export(self, output: Target, *, format: str | None = None, dcat_ap: str | None = None) -> None:
        """Write the catalog graph or, given a server's URL as `dcat_ap`, DCAT-AP with its addresses."""
        from graphingest.catalog.dcat_ap import dcat_ap_resources, download_addresses
        from graphingest.catalog.description import PREFIXES, catalog_resources
        from graphingest.graphs.export import write_document

        format_name = choose_format(format, target := self._context.output(output), RDF_FORMATS, "turtle")
        if dcat_ap is not None and not (
            re.fullmatch("https?://[^?#@]+", dcat_ap) and is_absolute_iri(dcat_ap)
        ):
            raise UsageError("That is not a server's URL.", "Write it as https://data.example.com[/PATH].")
        with self._context.reading() as connection:
            entries = catalog.load_entries(connection, whole=not dcat_ap)
        iri = entries[0].catalog if entries else f"{self._context.folder.settings().base_iri}catalog"
        if dcat_ap:
            resources = dcat_ap_resources(dcat_ap.rstrip("/"), entries)
        else:
            server = server_address(self._context.folder.path)
            resources = chain(
                catalog_resources(iri, entries), download_addresses(server, entries) if server else ()
            )
        with open_output(target) as stream:
            write_document(to_turtle(merged(resources), PREFIXES), iri, stream, format_name)

    @listed(display.catalog.entry_list)
    def list(self) -> list[CatalogEntry]:
        """All entries. Here they have no properties or jobs, and only their largest few classes."""
        if not self._context.folder.exists:
            return []
        with self._context.reading() as connection:
            return catalog.load_entries(connection, whole=False)

    def _report(self) -> Report:
        return report_of(self.list())
