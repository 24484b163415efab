"""The `saved-query` commands."""

from typing import Annotated

from typer import Option

from graphingest.cli import arguments
from graphingest.cli.application import Invocation, command, group
from graphingest.cli.query import QueryFile, QueryText, given_query
from graphingest.cli.removal import show_removed

saved = group("saved-query", "Named queries of a dataset or a graphmart. Run one with `query --saved`.")


@command(saved, "save")
def save_query(
    call: Invocation,
    owner: arguments.Owner,
    name: arguments.Name,
    text: QueryText = None,
    file: QueryFile = None,
    description: Annotated[str, Option(metavar="TEXT", help="What it answers.")] = "",
) -> None:
    """Add or replace a saved query. `ingest --dry-run` names those that a change would break.

    A comment such as `#+ $country: string = "France"` declares a parameter.
    """
    query = call.workspace.saved_queries(owner).save(name, given_query(text, file), description=description)
    call.show(query, f"Saved query {name} of {owner}.")


@command(saved, "list")
def list_queries(call: Invocation, owner: arguments.Owner) -> None:
    """List the saved queries of a dataset or a graphmart."""
    call.show(call.workspace.saved_queries(owner).list())


@command(saved, "show")
def show_query(call: Invocation, owner: arguments.Owner, name: arguments.SavedQuery) -> None:
    """Print a saved query."""
    call.show(call.workspace.saved_queries(owner)[name])


@command(saved, "remove")
def remove_query(call: Invocation, owner: arguments.Owner, name: arguments.SavedQuery) -> None:
    """Delete a saved query."""
    call.workspace.saved_queries(owner).remove(name)
    show_removed(call, "query", name)
