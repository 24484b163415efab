"""The `source keys` command."""

from typing import Annotated

from typer import Option

from graphingest import display
from graphingest.cli import arguments
from graphingest.cli.application import Invocation, command
from graphingest.cli.sources import sources


@command(sources, "keys")
def source_keys(
    call: Invocation,
    name: arguments.Source,
    accept: Annotated[
        list[str] | None,
        Option("--accept", metavar="KEY", help="A suggested key, a table's, or all. Repeatable."),
    ] = None,
    set: Annotated[
        list[str] | None, Option("--set", metavar="KEY", help="A key of your own. Repeatable.")
    ] = None,
    remove: Annotated[
        list[str] | None, Option("--remove", metavar="KEY", help="A key, or a table's. Repeatable.")
    ] = None,
    suggest: Annotated[bool, Option(help="Whether to read the source in search of likely keys.")] = True,
) -> None:
    """List a source's keys and the likely ones, with the evidence, or change them.

    KEY is TABLE.COLUMN[,COLUMN] for a primary key, and TABLE.COLUMN=PARENT.COLUMN for a foreign key. The
    source is only read. Datasets take a change in at their next ingest.
    """
    source = call.workspace.sources[name]
    if accept or set or remove:
        keys = source.change_keys(accept=accept, set=set, remove=remove)
        empty, advice = (
            "No key has changed.",
            ["", f"Saved. Run `graphingest ingest {name}` to take this in."],
        )
    else:
        keys = source.keys(suggest=suggest)
        empty, advice = "No key was found. Name one with --set TABLE.COLUMN.", []
        if any(key.status == "suggested" for key in keys):
            advice = ["", f"Take a suggestion with `graphingest source keys {name} --accept KEY`."]
    call.show(keys, [*display.sources.key_list(keys), *advice] if keys else empty)
