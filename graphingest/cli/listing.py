"""What the groups that list, show and remove things share."""

import sys
from collections.abc import Iterable
from typing import Annotated

import typer
from typer import Option

from graphingest.cli.application import Invocation
from graphingest.cli.output import printable
from graphingest.errors import UsageError

Yes = Annotated[
    bool, Option("--yes", "-y", help="Do not ask first. Nothing is asked when there is no terminal.")
]


def confirm(yes: bool, question: str) -> None:
    """Ask before deleting, if there is somebody to ask."""
    if not yes and sys.stdin.isatty():
        typer.confirm(printable(question), abort=True, err=True)


def show_removed(call: Invocation, noun: str, name: str | int) -> None:
    """Say that something is gone."""
    call.show({"removed": noun, "name": name}, f"Removed {noun} {name}.")


def as_pairs(texts: Iterable[str] | None, option: str, form: str) -> dict[str, str]:
    """The two sides of each `A=B` that was given with an option."""
    pairs = [text.partition("=") for text in texts or ()]
    if not all(right for _, _, right in pairs):
        raise UsageError(f"{option} needs two sides.", f"Write it as {option} {form}.")
    if len(found := {left: right for left, _, right in pairs}) < len({*pairs}):
        left = next(left for left, _, right in pairs if found[left] != right)
        raise UsageError(f'{option} gives "{left}" two values.', "Leave one out.")
    return found


def as_options(texts: Iterable[str] | None) -> dict[str, str]:
    """What was given with --option."""
    return as_pairs(texts, "--option", "NAME=VALUE")


def as_queries(texts: Iterable[str] | None) -> dict[str, str]:
    """What was given with --query."""
    return as_pairs(texts, "--query", "'big=SELECT ...'")
