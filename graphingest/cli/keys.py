"""The `source keys` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

from graphingest.cli.application import Invocation, command
from graphingest.cli.listing import Name
from graphingest.cli.output import print_table
from graphingest.cli.sources import sources

if TYPE_CHECKING:
    from graphingest.api import Key


@command(sources, "keys")
def source_keys(
    call: Invocation,
    name: Name,
    accept: Annotated[
        list[str] | None,
        Option("--accept", metavar="KEY", help="A suggested key, a table's, or all. Repeatable."),
    ] = None,
    add: Annotated[
        list[str] | None, Option("--set", metavar="KEY", help="A key of your own. Repeatable.")
    ] = None,
    remove: Annotated[
        list[str] | None, Option("--remove", metavar="KEY", help="A key, or a table's. Repeatable.")
    ] = None,
) -> None:
    """List a source's keys and the likely ones, with the evidence, or change them.

    KEY is TABLE.COLUMN[,COLUMN] for a primary key, and TABLE.COLUMN=PARENT.COLUMN for a foreign key. The
    source is only read. Datasets take a change in at their next ingest.
    """
    source, is_change = call.workspace.sources[name], bool(accept or add or remove)
    keys = source.change_keys(accept=accept, set=add, remove=remove) if is_change else source.keys()

    def as_text() -> None:
        if not keys:
            print(
                "No key has changed." if is_change else "No key was found. Name one with --set TABLE.COLUMN."
            )
            return
        _print_keys(keys)
        if is_change:
            print(f"\nSaved. Run `graphingest ingest {name}` to take this in.")
        elif any(key.status == "suggested" for key in keys):
            print(f"\nTake a suggestion with `graphingest source keys {name} --accept KEY`.")

    call.show(keys, as_text)


def _print_keys(keys: Sequence["Key"]) -> None:
    rows = ((str(key), "foreign" if key.parent else "primary", key.status, key.evidence) for key in keys)
    print_table(["key", "kind", "status", "evidence"], rows)
