"""The `source` commands that come before an ingest: test, add, upload, look and choose."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from graphingest.cli import options
from graphingest.cli.application import Invocation, command
from graphingest.cli.listing import Name, as_pairs
from graphingest.cli.output import counted, note, print_table, printable
from graphingest.cli.sources import sources
from graphingest.errors import UsageError


@command(sources, "test")
def try_source(call: Invocation, source: options.Source, file_options: options.FileOptions = None) -> None:
    """Check that a location or a known source can be opened. Nothing is recorded."""
    found = call.workspace.sources.test(source, options=as_pairs(file_options, "--option", "NAME=VALUE"))
    holds = (
        f"{counted(len(found.schemas), 'schema')}, with {counted(found.tables, 'table')} in the default one"
    )
    call.show(found, lambda: print(printable(f"Opened {found.location}: {holds}.")))


@command(sources, "add")
def add_source(
    call: Invocation,
    source: options.Source,
    name: options.SourceName = None,
    schemas: options.Schemas = None,
    tables: options.Tables = None,
    exclude_tables: options.ExcludeTables = None,
    file_options: options.FileOptions = None,
) -> None:
    """Record a source and its schemas, without ingesting it."""
    added = call.workspace.sources.add(
        source,
        name=name,
        options=as_pairs(file_options, "--option", "NAME=VALUE"),
        schemas=schemas,
        tables=tables,
        exclude_tables=exclude_tables,
    )
    _show_taken(call, added.name)


@command(sources, "upload")
def upload_files(
    call: Invocation,
    name: Name,
    files: Annotated[
        list[Path] | None, Argument(metavar="FILE...", help="Data files, or one SQLite file.")
    ] = None,
    remove: Annotated[
        list[str] | None, Option("--remove", metavar="FILE", help="An earlier upload to delete. Repeatable.")
    ] = None,
    file_options: options.FileOptions = None,
) -> None:
    """Copy files into the workspace as a new source, or add them to its uploads.

    A file replaces the one with its name. If the files cannot be read, the source stays as it was.
    """
    given = as_pairs(file_options, "--option", "NAME=VALUE")
    call.workspace.sources.upload(name, *files or (), remove=remove or (), options=given)
    _show_taken(call, name)


@command(sources, "tables")
def list_tables(
    call: Invocation,
    name: Name,
    schema: Annotated[str | None, Option("--schema", metavar="NAME", help="Default: all.")] = None,
) -> None:
    """List the tables and views that a source has now, and which of them are selected."""
    found = call.workspace.sources[name].tables(schema)
    call.show(
        found,
        lambda: print_table(["table", "kind", "selected"], ((t.label, t.kind, t.selected) for t in found)),
    )


@command(sources, "sample")
def sample_rows(
    call: Invocation,
    name: Name,
    table: Annotated[str, Argument(metavar="TABLE")],
    rows: Annotated[int, Option("--rows", metavar="N", help="How many.")] = 20,
) -> None:
    """Show a table's first rows. What is excluded, dropped, masked or filtered out is not read."""
    found = call.workspace.sources[name].sample(table, rows=rows)

    def as_text() -> None:
        if found.sampled:
            print_table([*map(printable, found.sampled)], found.rows)
        if not found.table.selected:
            note(f"Table {table} is not selected, so it is not read.")
        elif left := [each.name for each in found.columns if each.name not in found.sampled]:
            note(f"Not read: {', '.join(left)}.")

    call.show(found, as_text)


@command(sources, "select")
def select(
    call: Invocation,
    name: Name,
    schemas: options.Schemas = None,
    tables: options.Tables = None,
    exclude_tables: options.ExcludeTables = None,
    columns: options.Columns = None,
    exclude_columns: options.ExcludeColumns = None,
    queries: options.Queries = None,
    all_tables: Annotated[
        bool, Option("--all-tables", help="Take all tables, and --table only adds views.")
    ] = False,
) -> None:
    """Replace a source's selection with these patterns. Its datasets take that in at their next ingest."""
    if not any((schemas, tables, exclude_tables, columns, exclude_columns, queries, all_tables)):
        raise UsageError("No pattern is given.", "To take everything again, give --all-tables.")
    call.workspace.sources[name].select(
        all_tables=all_tables or None,
        schemas=schemas,
        tables=tables,
        exclude_tables=exclude_tables,
        columns=columns,
        exclude_columns=exclude_columns,
        queries=as_pairs(queries, "--query", "'big=SELECT ...'"),
    )
    _show_taken(call, name)


@command(sources, "choose")
def choose(
    call: Invocation,
    name: Name,
    take: Annotated[
        list[str] | None, Option("--take", metavar="NAME", help="One to read. Repeatable.")
    ] = None,
    leave: Annotated[
        list[str] | None, Option("--leave", metavar="NAME", help="One not to read. Repeatable.")
    ] = None,
    table: Annotated[
        str | None, Option("--in", metavar="TABLE", help="The names are this table's columns.")
    ] = None,
) -> None:
    """Take or leave single tables, or columns of one. The rest of the selection stays."""
    source, wanted = (
        call.workspace.sources[name],
        dict.fromkeys(take or (), True) | dict.fromkeys(leave or (), False),
    )
    if not wanted:
        raise UsageError("There is nothing to choose.", "Give --take or --leave.")
    source.choose_columns(table, wanted) if table else source.choose_tables(wanted)
    _show_taken(call, name)


def _show_taken(call: Invocation, name: str) -> None:
    source = call.workspace.sources[name]
    tables = counted(sum(len(each.schema.tables) for each in source.schemas()), "table")
    call.show(
        source.info(), lambda: print(f"Source {name} has {tables} selected. Run `graphingest ingest {name}`.")
    )
