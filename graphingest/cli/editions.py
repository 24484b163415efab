"""The `edition` commands, and `diff`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from graphingest.cli.application import Invocation, app, command, group
from graphingest.cli.listing import Dataset, Name, Yes, confirm, show_removed
from graphingest.cli.output import counted, note, print_fields, print_table, printable
from graphingest.cli.reports import describe_change, print_changes

if TYPE_CHECKING:
    from graphingest.api import EditionDiff, SavedEdition

editions = group("edition", "Saved editions, and going back to an earlier one.")

NewName = Annotated[str, Argument(metavar="NEW_NAME")]
Description = Annotated[str | None, Option("--description", metavar="TEXT", help="What the edition is for.")]


def _show(call: Invocation, dataset: str, saved: "SavedEdition") -> None:
    def as_text() -> None:
        fields = {
            "edition": f"{dataset}@{saved.name}",
            "description": saved.description,
            "graph": f"<{saved.graph}>",
        }
        print_fields({**fields, "triples": saved.triples, "saved": saved.saved_at})
        print()
        print_table(["job", "data from run"], saved.jobs.items())

    call.show(saved, as_text)


@command(editions, "list")
def list_editions(call: Invocation, dataset: Dataset) -> None:
    """List a dataset's saved editions."""
    found = call.workspace.datasets[dataset].editions.list()
    rows = ((f"{dataset}@{e.name}", e.triples, len(e.jobs), e.saved_at, e.description) for e in found)
    empty = f"None is saved. Save one with `graphingest edition save {dataset} NAME`."
    call.show(
        found,
        lambda: (
            print_table(["edition", "triples", "jobs", "saved", "description"], rows)
            if found
            else note(empty)
        ),
    )


@command(editions, "show")
def show_edition(call: Invocation, dataset: Dataset, name: Name) -> None:
    """Show a saved edition and its jobs."""
    _show(call, dataset, call.workspace.datasets[dataset].editions[name])


@command(editions, "save")
def save_edition(
    call: Invocation,
    dataset: Dataset,
    name: Name,
    description: Description = None,
    origin: Annotated[
        str,
        Option(
            "--from", metavar="EDITION", help="A saved edition, or run:NUMBER. Default: the Default Edition."
        ),
    ] = "default",
    jobs: Annotated[
        list[str] | None,
        Option("--job", metavar="JOB[@run:NUMBER]", help="Take only these jobs. Repeatable."),
    ] = None,
) -> None:
    """Save an edition under a name, as a graph that no publish changes. No row is copied."""
    saved = call.workspace.datasets[dataset].editions.save(
        name, description=description, origin=origin, jobs=jobs
    )
    _show(call, dataset, saved)


@command(editions, "clone")
def clone_edition(
    call: Invocation, dataset: Dataset, name: Name, new_name: NewName, description: Description = None
) -> None:
    """Save a saved edition under another name too."""
    _show(
        call,
        dataset,
        call.workspace.datasets[dataset].editions.clone(name, new_name, description=description),
    )


@command(editions, "edit")
def edit_edition(
    call: Invocation,
    dataset: Dataset,
    name: Name,
    description: Description = None,
    jobs: Annotated[
        list[str] | None,
        Option(
            "--job",
            metavar="JOB[@run:NUMBER]",
            help="Add or replace a job, by default from the Default Edition.",
        ),
    ] = None,
    remove_jobs: Annotated[
        list[str] | None, Option("--remove-job", metavar="JOB", help="Take a job out.")
    ] = None,
) -> None:
    """Change a saved edition's description or jobs."""
    handle = call.workspace.datasets[dataset].editions
    _show(call, dataset, handle.edit(name, description=description, jobs=jobs, remove_jobs=remove_jobs))


@command(editions, "rename")
def rename_edition(call: Invocation, dataset: Dataset, name: Name, new_name: NewName) -> None:
    """Give a saved edition, and its graph, another name."""
    _show(call, dataset, call.workspace.datasets[dataset].editions.rename(name, new_name))


@command(editions, "remove")
def remove_edition(call: Invocation, dataset: Dataset, name: Name, yes: Yes = False) -> None:
    """Delete a saved edition."""
    handle = call.workspace.datasets[dataset].editions
    confirm(yes, f"Delete edition {dataset}@{handle[name].name}?")
    handle.remove(name)
    show_removed(call, "edition", name)


@command(editions, "rollback")
def roll_back(
    call: Invocation,
    dataset: Dataset,
    edition: Annotated[str, Argument(metavar="EDITION", help="A saved edition, or run:NUMBER.")],
) -> None:
    """Make an earlier state the Default Edition again, with its cursors."""
    run = call.workspace.datasets[dataset].editions.rollback(edition)
    call.show(run, lambda: print(printable(f"Run {run.number}: {describe_change(run)}. {run.notes[0]}")))


@command(editions, "export")
def export_edition(
    call: Invocation,
    edition: Annotated[str, Argument(metavar="EDITION")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The ZIP file to write.")],
) -> None:
    """Write an edition as one linked data set, for `dataset import` in another workspace."""
    call.workspace.export_edition(edition, output)
    call.show({"edition": edition, "file": output}, lambda: note(f"Wrote {edition} to {output}."))


@command(app, "diff")
def diff(
    call: Invocation,
    old: Annotated[str, Argument(metavar="EDITION")],
    new: Annotated[str, Argument(metavar="EDITION")],
    limit: Annotated[
        int,
        Option(metavar="NUMBER", min=0, help="How many entities to show for each class and kind of change."),
    ] = 5,
    format: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="Write a patch: rdf-patch or sparql-update.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write a patch to a .rdfp or .ru file.")
    ] = None,
    graph: Annotated[
        str | None,
        Option(metavar="IRI", help="The graph that the patch changes. Default: the default graph."),
    ] = None,
) -> None:
    """Show what changed from one edition to another, or write it as a patch for any store."""
    if format or output or graph:
        call.workspace.patch(old, new, output or sys.stdout.buffer, format=format, graph=graph)
    else:
        found = call.workspace.diff(old, new, limit=limit)
        call.show(found, lambda: _print_diff(found))


def _print_diff(found: "EditionDiff") -> None:
    if found.model:
        print_changes(found.model)
        print()
    if found.classes:
        rows = (
            (found.short(c.iri) if c.iri else "(none)", c.added, c.removed, c.changed) for c in found.classes
        )
        print_table(["class", "added", "removed", "changed"], rows)
        print()
    for entity in dict.fromkeys(entity for each in found.classes for entity in each.entities):
        print(printable(f"{entity.action} <{entity.iri}>"))
        for each in entity.values:
            sides = (", ".join(map(found.short_value, side)) for side in (each.old, each.new))
            shown = (
                " -> ".join(side or "(none)" for side in sides)
                if entity.action == "changed"
                else "".join(sides)
            )
            print(printable(f"    {found.short(each.property)}  {shown}"))
    print(f"{counted(found.added, 'triple')} added, {found.removed:,} removed.")
