"""The `store` and `workspace` commands."""

from typing import Annotated

from typer import Option

from graphingest.cli.application import Invocation, command, group
from graphingest.cli.output import counted, print_fields

store = group("store", "The graph store, which is an index of the data store.")
workspace = group("workspace", "The workspace's settings.")


@command(store, "sync")
def sync_store(call: Invocation) -> None:
    """Load the editions that were published with --defer-store into the graph store."""
    names = call.workspace.store.sync()
    summary = (
        f"Loaded {', '.join(names)} into the graph store." if names else "The graph store is up to date."
    )
    call.show({"editions": names}, lambda: print(summary))


@command(store, "rebuild")
def rebuild_store(call: Invocation) -> None:
    """Recreate the graph store from the data store. No source is read."""
    triples = call.workspace.store.rebuild()
    call.show(
        {"triples": triples}, lambda: print(f"Rebuilt the graph store with {counted(triples, 'triple')}.")
    )


@command(store, "compact")
def compact_store(call: Invocation) -> None:
    """Merge the graph store's files, which makes queries faster."""
    triples = call.workspace.store.compact()
    call.show(
        {"triples": triples}, lambda: print(f"Compacted the graph store with {counted(triples, 'triple')}.")
    )


@command(workspace, "show")
def show_workspace(call: Invocation) -> None:
    """Show where the workspace is, and its settings."""
    _show_settings(call)


@command(workspace, "set")
def set_workspace(
    call: Invocation,
    base_iri: Annotated[
        str | None, Option(metavar="IRI", help="What the IRIs of new datasets begin with.")
    ] = None,
    query_timeout: Annotated[float | None, Option(metavar="SECONDS", help="When a query is stopped.")] = None,
    query_memory_mb: Annotated[
        int | None, Option(metavar="MB", help="How much memory a query may use.")
    ] = None,
    writer_wait: Annotated[
        float | None, Option(metavar="SECONDS", help="How long to wait for another writer.")
    ] = None,
    data_store: Annotated[
        str | None,
        Option(metavar="URL", help="Move the data files to a folder, s3:// or az://, or to local."),
    ] = None,
    cool_folder: Annotated[
        str | None, Option(metavar="FOLDER", help="Where files that go cool are kept, or none.")
    ] = None,
    cache_mb: Annotated[
        int | None, Option(metavar="MB", help="How much of a bucket's files is kept on this disk.")
    ] = None,
    adopt: Annotated[
        bool, Option("--adopt", help="Keep the data store of a workspace that has moved to another disk.")
    ] = False,
) -> None:
    """Change the workspace's settings."""
    call.workspace.data_store.set(data_store, cool_folder=cool_folder, cache_mb=cache_mb, adopt=adopt)
    call.workspace.set(
        base_iri=base_iri,
        query_timeout=query_timeout,
        query_memory_mb=query_memory_mb,
        writer_wait=writer_wait,
    )
    _show_settings(call)


def _show_settings(call: Invocation) -> None:
    fields = {
        "path": call.workspace.path,
        **dict(call.workspace.settings()),
        **vars(call.workspace.data_store.info()),
    }
    call.show(
        fields, lambda: print_fields({name.replace("_", "-"): str(value) for name, value in fields.items()})
    )
