"""The `catalog` commands."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from graphingest.cli.application import Invocation, command, group
from graphingest.cli.listing import Dataset, show_list
from graphingest.cli.output import note, print_fields, print_table, printable
from graphingest.cli.querying import Output

if TYPE_CHECKING:
    from graphingest.api import CatalogEntry

catalog = group("catalog", "What the datasets are, hold and come from. The catalog graph has the same facts.")


@command(catalog, "list")
def list_entries(call: Invocation) -> None:
    """List the datasets and graphmarts in the catalog."""
    found = call.workspace.catalog.list()
    rows = (
        (
            e.name,
            e.kind,
            e.title,
            now and now.triples,
            now and now.issued,
            len(e.editions),
            e.about.owner,
            ", ".join(e.about.tags),
        )
        for e in found
        for now in [e.edition()]
    )
    show_list(
        call, found, ["name", "kind", "title", "triples", "modified", "editions", "owner", "tags"], rows
    )


def _print_about(entry: "CatalogEntry") -> None:
    about = {**dict(entry.about), "title": entry.title, "tags": ", ".join(entry.about.tags)}
    print_fields({entry.kind: entry.name, **about, "IRI": f"<{entry.iri}>", "catalog": f"<{entry.catalog}>"})


@command(catalog, "show")
def show_entry(call: Invocation, dataset: Dataset) -> None:
    """Show a dataset's description, editions, classes, properties and origins."""
    entry = call.workspace.catalog[dataset]

    def as_text() -> None:
        _print_about(entry)
        if (current := entry.edition()) is None:
            return
        tables: list[tuple[list[str], list[tuple[object, ...]]]] = [
            (
                ["edition", "triples", "issued", "description"],
                [(e.name, e.triples, e.issued, e.description) for e in entry.editions],
            ),
            (["class", "instances"], [(entry.short(each.iri), each.count) for each in current.classes]),
            (
                ["property", "triples", "columns"],
                [
                    (entry.short(p.iri), p.count, ", ".join(f"{c.table}.{c.column}" for c in p.columns))
                    for p in current.properties
                ],
            ),
            (
                ["job", "source", "table", "schema version", "run", "rows"],
                [(j.job, j.source, j.table, j.schema_version, j.run, j.rows) for j in current.jobs],
            ),
        ]
        tables += [
            (["layer", "triples"], [(each.label, each.count) for each in current.layers]),
            (["built from", "run"], [(each.name, each.run) for each in current.inputs]),
        ]
        for headers, rows in (each for each in tables if each[1]):
            print()
            print_table(headers, rows)

    call.show(entry, as_text)


@command(catalog, "set")
def set_entry(
    call: Invocation,
    dataset: Dataset,
    title: Annotated[str | None, Option(metavar="TEXT", help="Default: the dataset's name.")] = None,
    description: Annotated[str | None, Option(metavar="TEXT", help="What it holds.")] = None,
    tags: Annotated[
        list[str] | None, Option("--tag", metavar="TAG", help="In place of the earlier tags. Repeatable.")
    ] = None,
    owner: Annotated[str | None, Option(metavar="NAME", help="Who answers for it.")] = None,
    licence: Annotated[
        str | None, Option("--licence", "--license", metavar="IRI|NAME", help="Its terms of use.")
    ] = None,
) -> None:
    """Describe a dataset. An empty value takes one away."""
    entry = call.workspace.catalog.set(
        dataset, title=title, description=description, tags=tags, owner=owner, licence=licence
    )
    call.show(entry.about, lambda: _print_about(entry))


@command(catalog, "search")
def search(
    call: Invocation,
    words: Annotated[list[str], Argument(metavar="WORD...")],
    limit: Annotated[int, Option(metavar="NUMBER", min=1, help="How many results to show.")] = 50,
) -> None:
    """Find datasets, editions, classes, properties and source columns."""
    hits = call.workspace.catalog.search(" ".join(words), limit=limit + 1)
    rows = ((hit.dataset, hit.kind, hit.name, hit.detail) for hit in hits[:limit])
    call.show(
        hits[:limit],
        lambda: print_table(["dataset", "kind", "name", "detail"], rows) if hits else note("Nothing found."),
    )
    if len(hits) > limit:
        note(f"Only the first {limit:,} are shown. See --limit.")


@command(catalog, "lineage")
def show_lineage(
    call: Invocation,
    dataset: Dataset,
    name: Annotated[
        str, Argument(metavar="NAME", help="Class.property, table.column, or a row such as Customer/1.")
    ],
) -> None:
    """Lead from a property to its source column or back, or from an entity to its last change."""
    from graphingest.api import NotFoundError

    try:
        steps = call.workspace.catalog.lineage(dataset, name)
    except NotFoundError:
        if "/" not in name and ":" not in name[1:]:
            raise
        last = call.workspace.catalog.last_change(dataset, name)
        when = f"{last.started_at.astimezone():%Y-%m-%d %H:%M}" + (
            "" if last.is_exact else ", or a removed one before it"
        )
        call.show(
            last, lambda: print(printable(f"<{last.entity}> was last changed by run {last.run} ({when})."))
        )
        return
    entry = call.workspace.catalog[dataset]
    rows = ((entry.short(s.property), s.source, s.table, s.column, s.job, s.run) for s in steps)
    call.show(steps, lambda: print_table(["property", "source", "table", "column", "job", "run"], rows))


@command(catalog, "export")
def export_catalog(
    call: Invocation,
    format: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="turtle, nt, xml or jsonld.")
    ] = None,
    output: Output = None,
) -> None:
    """Write the catalog as DCAT, VoID and PROV-O."""
    format = format or ("jsonld" if call.json and not output else None)
    call.workspace.catalog.export(output or sys.stdout.buffer, format=format)
