"""The `source` commands."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Option

from graphingest.cli import options
from graphingest.cli.application import Invocation, command, group
from graphingest.cli.listing import Name, as_pairs, show_list, show_removed
from graphingest.cli.output import print_fields, print_table, printable
from graphingest.cli.reports import print_changes
from graphingest.errors import UsageError

if TYPE_CHECKING:
    from graphingest.api import SchemaVersion

sources = group("source", "The databases and files that feed datasets.")


@command(sources, "list")
def list_sources(call: Invocation) -> None:
    """List the sources."""
    found = call.workspace.sources.list()
    show_list(
        call,
        found,
        ["source", "location", "datasets"],
        ((s.name, s.location, ", ".join(s.datasets)) for s in found),
    )


@command(sources, "show")
def show_source(call: Invocation, name: Name) -> None:
    """Show a source's selection and the tables of its schemas."""
    source = call.workspace.sources[name]
    info, schemas, uploads, previous = (
        source.info(),
        source.schemas(),
        source.uploads(),
        source.ingest_options(),
    )

    def as_text() -> None:
        patterns = {
            key.replace("_", " "): ", ".join(value)
            for key, value in info.settings.selection
            if isinstance(value, tuple)
        }
        patterns |= {f"query {name}": sql for name, sql in info.settings.selection.queries.items()}
        if info.settings.selection.all_tables:
            patterns["tables"] = ", ".join(["(all but views)", *info.settings.selection.tables])
        patterns["options"] = ", ".join(f"{path}={value}" for path, value in info.settings.options.items())
        patterns["uploads"] = ", ".join(each.name for each in uploads)
        patterns["next ingest"] = f"into {previous.dataset}, on a type mismatch: {previous.on_type_mismatch}"
        print_fields(
            {"source": info.name, "location": info.location, "datasets": ", ".join(info.datasets), **patterns}
        )
        for each in schemas:
            print(f"\nSchema {printable(each.schema.name)}, version {each.version}")
            rows = (
                (
                    t.name,
                    "view" if t.is_view else "table",
                    len(t.columns),
                    ", ".join(t.primary_key),
                    len(t.foreign_keys),
                )
                for t in each.schema.tables
            )
            print_table(["name", "kind", "columns", "primary key", "foreign keys"], rows)
        if info.settings.formats.names:
            print(f"\n`graphingest source files {name}` shows how the files are read.")

    call.show({**vars(info), "schemas": schemas, "uploads": uploads, "ingest_options": previous}, as_text)


@command(sources, "reload")
def reload_source(
    call: Invocation,
    name: Name,
    schemas: Annotated[
        list[str] | None, Option("--schema", metavar="NAME", help="Default: all that are read. Repeatable.")
    ] = None,
) -> None:
    """Read a source's schemas again, and show what has changed.

    A schema that has changed gets a new version. Datasets take it in at their next ingest.
    """
    versions = call.workspace.sources[name].reload(schemas)

    def as_text() -> None:
        _print_versions(versions)
        advice = f"Run `graphingest ingest {name} --dry-run` to see what this does to the model."
        print(advice if versions else "No schema has changed.")

    call.show(versions, as_text)


@command(sources, "history")
def show_history(call: Invocation, name: Name) -> None:
    """Show the versions of a source's schemas, and what changed in each."""
    versions = call.workspace.sources[name].history()
    call.show(versions, lambda: _print_versions(versions))


def _print_versions(versions: Iterable["SchemaVersion"]) -> None:
    for each in versions:
        print(
            f"Schema {printable(each.schema.name)}, version {each.version}, "
            f"{each.taken_at.astimezone():%Y-%m-%d %H:%M}"
        )
        print_changes(each.changes)
        print()


@command(sources, "set")
def set_source(
    call: Invocation,
    name: Name,
    location: Annotated[
        str | None, Option("--location", metavar="SOURCE", help="The new URL, file, folder or glob.")
    ] = None,
    file_options: options.FileOptions = None,
) -> None:
    """Move a source, or change its password or file options. Names, IRIs and history stay."""
    if location is None and not file_options:
        raise UsageError("There is nothing to set.", "Give --location or --option.")
    source = call.workspace.sources[name]
    source.set(location=location, options=as_pairs(file_options, "--option", "NAME=VALUE"))
    info = source.info()
    advice = f" Run `graphingest ingest {name}` to take the options in." * bool(file_options)
    call.show(info, lambda: print(printable(f"Source {name} is now at {info.location}.{advice}")))


@command(sources, "remove")
def remove_source(call: Invocation, name: Name) -> None:
    """Forget a source that feeds no dataset, with its password and its uploaded files."""
    call.workspace.sources.remove(name)
    show_removed(call, "source", name)
