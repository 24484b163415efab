"""What the groups that list, show and remove things share."""

import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import typer
from typer import Argument, Option

from graphingest.cli.application import Invocation
from graphingest.cli.output import note, print_table, printable
from graphingest.errors import UsageError

Name = Annotated[str, Argument(metavar="NAME")]
Dataset = Annotated[str, Argument(metavar="DATASET")]
Graphmart = Annotated[str, Argument(metavar="GRAPHMART")]
Job = Annotated[str, Argument(metavar="JOB")]
RunNumber = Annotated[int, Argument(metavar="NUMBER")]
Yes = Annotated[
    bool, Option("--yes", "-y", help="Do not ask first. Nothing is asked when there is no terminal.")
]


def show_list(
    call: Invocation, items: Sequence[object], headers: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Print a list as a table, or say what to do if it is empty."""
    empty = f"Nothing to list in {call.workspace.path}. Start with `graphingest ingest SOURCE`."
    call.show(items, lambda: print_table(headers, rows) if items else note(empty))


def confirm(yes: bool, question: str) -> None:
    """Ask before deleting, if there is somebody to ask."""
    if not yes and sys.stdin.isatty():
        typer.confirm(question, abort=True, err=True)


def show_removed(call: Invocation, noun: str, name: str | int) -> None:
    """Say that something is gone."""
    call.show({"removed": noun, "name": name}, lambda: print(printable(f"Removed {noun} {name}.")))


def as_pairs(texts: Iterable[str] | None, option: str, form: str) -> dict[str, str]:
    """The two sides of each `A=B` that was given with an option."""
    pairs = [text.partition("=") for text in texts or ()]
    if not all(right for _, _, right in pairs):
        raise UsageError(f"{option} needs two sides.", f"Write it as {option} {form}.")
    return {left: right for left, _, right in pairs}
