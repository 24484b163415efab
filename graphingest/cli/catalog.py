"""The `catalog` commands."""

import sys
from typing import Annotated, Unpack

from typer import Argument, Option

from graphingest import display
from graphingest.cli import arguments, options
from graphingest.cli.application import Invocation, command, group
from graphingest.cli.output import note
from graphingest.errors import NotFoundError
from graphingest.options.datasets import AboutChanges

catalog = group("catalog", "What the datasets are, hold and come from. The catalog graph has the same facts.")


@command(catalog, "list")
def list_entries(call: Invocation) -> None:
    """List the datasets and graphmarts in the catalog."""
    call.show(call.workspace.catalog.list())


@command(catalog, "show")
def show_entry(call: Invocation, dataset: arguments.Owner) -> None:
    """Show a dataset's description, editions, classes, properties and origins."""
    call.show(call.workspace.catalog[dataset])


@command(catalog, "set")
def set_entry(call: Invocation, dataset: arguments.Owner, **changes: Unpack[AboutChanges]) -> None:
    """Describe a dataset. An empty value takes one away."""
    entry = call.workspace.catalog.set(dataset, **changes)
    call.show(entry.about, display.catalog.about_fields(entry))


@command(catalog, "search")
def search(
    call: Invocation,
    words: Annotated[list[str], Argument(metavar="WORD...")],
    limit: Annotated[int, Option(metavar="NUMBER", min=1, help="How many results to show.")] = 50,
) -> None:
    """Find datasets, editions, classes, properties and source columns."""
    hits = call.workspace.catalog.search(" ".join(words), limit=limit + 1)
    call.show(hits[:limit], display.catalog.hit_list(hits[:limit]))
    if len(hits) > limit:
        note(f"Only the first {limit:,} are shown. See --limit.")


@command(catalog, "lineage")
def show_lineage(
    call: Invocation,
    dataset: arguments.Owner,
    name: Annotated[
        str, Argument(metavar="NAME", help="Class.property, table.column, or a row such as Customer/1.")
    ],
) -> None:
    """Lead from a property to its source column or back, or from an entity to its last change."""
    try:
        steps = call.workspace.catalog.lineage(dataset, name)
    except NotFoundError:
        if "/" not in name and ":" not in name[1:]:
            raise
        last = call.workspace.catalog.last_change(dataset, name)
        when = f"{last.started_at.astimezone():%Y-%m-%d %H:%M}" + (
            "" if last.is_exact else ", or a removed one before it"
        )
        call.show(last, f"<{last.entity}> was last changed by run {last.run} ({when}).")
        return
    call.show(steps, display.catalog.lineage_list(steps, call.workspace.catalog[dataset].short))


@command(catalog, "export")
def export_catalog(
    call: Invocation,
    format: options.DocumentFormat = None,
    output: options.Output = None,
    dcat_ap: Annotated[
        str | None,
        Option(
            "--dcat-ap", metavar="URL", help="Write DCAT-AP, with the downloads of the server at this URL."
        ),
    ] = None,
) -> None:
    """Write the catalog as DCAT, VoID and PROV-O."""
    format = format or ("jsonld" if call.json and not output else None)
    call.workspace.catalog.export(output or sys.stdout.buffer, format=format, dcat_ap=dcat_ap)
