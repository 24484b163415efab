"""The `source files` command."""

from typing import TYPE_CHECKING

from graphingest.cli.application import Invocation, command
from graphingest.cli.listing import Name
from graphingest.cli.output import print_table, printable
from graphingest.cli.sources import sources

if TYPE_CHECKING:
    from graphingest.api import FileTableInfo


@command(sources, "files")
def source_files(call: Invocation, name: Name) -> None:
    """Show how a source's files are read: what is found in each, and the formats of the columns.

    Each setting can be overridden with --option.
    """
    tables = call.workspace.sources[name].files()

    def as_text() -> None:
        for table in tables:
            _print_files(table)

    call.show(tables, as_text)


def _print_files(table: "FileTableInfo") -> None:
    print(f"Table {printable(table.table)}\n")
    if table.error:
        print(printable(table.error))
    else:
        settings = ["encoding", "separator", "quoting", "header-line", "header-rows", "footer-rows"]
        rows = ((f.name, f.format, f.rows, f.rejected, *vars(f.layout).values()) for f in table.files)
        print_table(["file", "format", "rows", "rejected", *settings], rows)
    print()
    columns = (
        (name, each.declared or (f"string (needs {each.undecided})" if each.undecided else "string (empty)"))
        for name, each in table.columns.items()
    )
    print_table(["column", "type"], columns)
    print()
