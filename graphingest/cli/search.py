"""The `search` command."""

from typing import Annotated

from typer import Argument, Option

from graphingest.cli import completion
from graphingest.cli.application import Invocation, app, command


@command(app, "search")
def search(
    call: Invocation,
    words: Annotated[list[str], Argument(metavar="TEXT...", help="Words, in any order.")],
    dataset: Annotated[
        str | None,
        Option(
            metavar="EDITION",
            help="Search this edition. Default: all Default Editions.",
            autocompletion=completion.editions,
        ),
    ] = None,
    graphmart: Annotated[
        str | None,
        Option(metavar="NAME", help="Search this graphmart's blend.", autocompletion=completion.graphmarts),
    ] = None,
    classes: Annotated[
        list[str] | None, Option("--class", metavar="CLASS", help="Only its instances. Repeatable.")
    ] = None,
    limit: Annotated[int, Option(metavar="NUMBER", help="How many of the best to show.")] = 20,
) -> None:
    """Find entities by label, key or any text, with the best first.

    Case and accents do not matter, and a word can be only begun or have one typo. The first search after a
    publish indexes the tables that have changed.
    """
    found = call.workspace.search(
        " ".join(words), dataset=dataset, graphmart=graphmart, classes=classes or None, limit=limit
    )
    call.show(found)
