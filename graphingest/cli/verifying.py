"""The `verify` command."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from graphingest.cli.application import Invocation, app, command
from graphingest.cli.listing import Dataset
from graphingest.cli.output import counted, print_table, printable
from graphingest.cli.reports import print_notes

if TYPE_CHECKING:
    from graphingest.api import TableCheck, Verification


@command(app, "verify")
def verify(
    call: Invocation,
    dataset: Dataset,
    keys: Annotated[
        int, Option(metavar="NUMBER", min=0, help="How many differing keys to name per table.")
    ] = 10,
) -> None:
    """Prove that the Default Edition equals its sources.

    It compares each table's rows, and the graph store with the data store. It changes nothing. The exit code
    is 1 on any difference.
    """
    result = call.workspace.datasets[dataset].verify(keys=keys)
    tables = [{**vars(each), "agrees": each.agrees} for each in result.tables]
    call.show({**vars(result), "tables": tables, "agrees": result.agrees}, lambda: _print(result))
    print_notes(result.notes)
    if not result.agrees:
        raise typer.Exit(1)


def _print(result: "Verification") -> None:
    rows = (
        (
            t.job,
            t.source_rows,
            t.edition_rows,
            t.rejected,
            t.source_checksum,
            t.edition_checksum,
            "equal" if t.agrees else "DIFFERS",
        )
        for t in result.tables
    )
    print_table(
        ["job", "accepted rows", "edition rows", "rejected", "source checksum", "edition checksum", "result"],
        rows,
    )
    print()
    for line in (*(line for table in result.tables for line in _differences(table)), *result.damaged):
        print(printable(line))
    if result.store_missing or result.store_extra:
        print(
            f"The graph store lacks {counted(result.store_missing, 'triple')} "
            f"and has {result.store_extra:,} others. "
            "Run `graphingest store rebuild`."
        )
    elif not result.damaged:
        print(f"The graph store agrees with the data store on all {counted(result.triples, 'triple')}.")
    rejected = sum(each.rejected for each in result.tables)
    verdict = f"{'equals' if result.agrees else 'is not proved equal to'} its source"
    apart = f", apart from {counted(rejected, 'rejected row')}" if rejected and result.agrees else ""
    print(f"The Default Edition of {result.dataset} {verdict}{apart}.")


def _differences(table: "TableCheck") -> list[str]:
    kinds = (
        ("only in the source", table.missing, table.missing_keys),
        ("only in the edition", table.extra, table.extra_keys),
        ("with other values", table.changed, table.changed_keys),
    )
    lines = [
        f"{counted(count, 'row')} {where}: {', '.join([*keys, '...'] if count > len(keys) else keys)}"
        for where, count, keys in kinds
        if count
    ]
    return [f"{table.job}: {line}" for line in filter(None, (table.fault, *lines))]
