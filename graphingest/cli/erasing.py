"""The `erase` and `erasure` commands."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from graphingest.cli.application import Invocation, app, command, group
from graphingest.cli.listing import Dataset, Yes, confirm
from graphingest.cli.output import counted, note, print_table, printable
from graphingest.errors import UsageError

if TYPE_CHECKING:
    from graphingest.api import Erased

erasure = group("erasure", "What has been erased, and is kept out of loads.")
_KEYS_SHOWN = 20


@command(app, "erase")
def erase(
    call: Invocation,
    dataset: Dataset,
    table: Annotated[str, Argument(metavar="TABLE")],
    key: Annotated[
        list[str] | None,
        Option(
            metavar="KEY", help="The key of a row, with / between the parts of a composite one. Repeatable."
        ),
    ] = None,
    keys_from: Annotated[
        Path | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="A UTF-8 file with one key on each line."),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="The column that --key is for, if not the table's key. Repeatable."),
    ] = None,
    column: Annotated[str | None, Option("--column", metavar="COLUMN", help="The column to erase.")] = None,
    even_if_absent: Annotated[
        bool, Option("--even-if-absent", help="Accept a key that no stored row has.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would be erased.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first. Needed without a terminal.")] = False,
) -> None:
    """Remove rows, or a column, from all history, and keep later loads from bringing them back.

    This cannot be undone. It succeeds only once no file of the workspace holds them. If it is cut short,
    run it again.
    """
    keys = [*(key or ()), *(_lines(keys_from) if keys_from else ())]
    handle = call.workspace.datasets[dataset].erasures
    act = partial(handle.erase, table, keys=keys, by=by or None, column=column, even_if_absent=even_if_absent)
    if not (dry_run or yes):
        plan = act(dry_run=True)
        note(_described(plan))
        if not sys.stdin.isatty():
            raise UsageError("Nothing was erased, since there is no terminal to ask on.", "Add --yes.")
        typer.confirm("Erase for good?", abort=True, err=True)
    result = act(dry_run=dry_run)
    call.show(result, lambda: print(_described(result)))


def _lines(path: Path) -> list[str]:
    try:
        return list(filter(None, path.read_text(encoding="utf-8-sig").split("\n")))
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text.") from None


def _described(result: "Erased") -> str:
    versions = counted(result.row_versions, "stored version")
    what = ", ".join(result.columns) or (
        f"the rows of {result.job} with {counted(result.keys, 'key')} in {', '.join(result.by)} ({versions})"
    )
    files = counted(result.files, "Parquet file")
    lines = [
        f"Erasure {result.number} took {what} from {result.dataset}, and rewrote {files}."
        if result.number
        else f"This would take {what} from all history of {result.dataset}, and rewrite {files}."
    ]
    if result.views:
        lines.append(f"Views and queries that repeat the rows, and lose them too: {', '.join(result.views)}.")
    if result.graphmarts:
        lines.append(f"Graphmarts that are built anew: {', '.join(result.graphmarts)}.")
    lines += ["Rows that refer to them:"] * bool(result.referring)
    for each in result.referring:
        more = f" and {len(each.keys) - _KEYS_SHOWN:,} more (see --json)" * (len(each.keys) > _KEYS_SHOWN)
        keys = ", ".join(each.keys[:_KEYS_SHOWN])
        lines.append(f"  {each.job}, by {', '.join(each.columns)}: {keys}{more}")
    lines += ["What remains:", *(f"  {each}" for each in result.remains)]
    return "\n".join(map(printable, lines))


@command(erasure, "list")
def list_erasures(call: Invocation, dataset: Dataset) -> None:
    """List a dataset's erasures. Their keys are not recorded."""
    found = call.workspace.datasets[dataset].erasures.list()
    rows = (
        (
            each.number,
            each.job,
            f"column {each.column}"
            if each.column
            else f"{counted(each.keys, 'key')} in {', '.join(each.by)}",
            each.made_at,
            "finished" if each.finished else "UNFINISHED: run the same erase again",
        )
        for each in found
    )
    headers = ["Number", "Job", "Erased", "Made", "State"]
    call.show(found, lambda: print_table(headers, rows) if found else note("Nothing has been erased."))


@command(erasure, "lift")
def lift_erasure(
    call: Invocation, dataset: Dataset, number: Annotated[int, Argument(metavar="NUMBER")], yes: Yes = False
) -> None:
    """Let the next full load bring back what an erasure took. History stays without it."""
    handle = call.workspace.datasets[dataset].erasures
    confirm(yes, f"Let loads of {dataset} bring back what erasure {number} took?")
    handle.lift(number)
    call.show({"lifted": number}, lambda: print(f"Lifted erasure {number}."))
