"""The `saved-query` commands."""

from typing import Annotated

from typer import Argument, Option

from graphingest.cli.application import Invocation, command, group
from graphingest.cli.listing import Name, show_removed
from graphingest.cli.output import note, print_table, printable
from graphingest.cli.querying import QueryFile, QueryText, given_query, queries_of

saved = group("saved-query", "Named queries of a dataset or a graphmart. Run one with `query --saved`.")
Owner = Annotated[str, Argument(metavar="OWNER", help="A dataset or a graphmart.")]


@command(saved, "save")
def save_query(
    call: Invocation,
    owner: Owner,
    name: Name,
    text: QueryText = None,
    file: QueryFile = None,
    description: Annotated[str, Option(metavar="TEXT", help="What it answers.")] = "",
) -> None:
    """Add or replace a saved query. `ingest --dry-run` names those that a change would break."""
    query = queries_of(call, owner).save(name, given_query(text, file), description=description)
    call.show(query, lambda: print(f"Saved query {name} of {owner}."))


@command(saved, "list")
def list_queries(call: Invocation, owner: Owner) -> None:
    """List the saved queries of a dataset or a graphmart."""
    found = queries_of(call, owner).list()
    rows = ((each.name, each.description) for each in found)
    call.show(found, lambda: print_table(["query", "description"], rows) if found else note("There is none."))


@command(saved, "show")
def show_query(call: Invocation, owner: Owner, name: Name) -> None:
    """Print a saved query."""
    query = queries_of(call, owner)[name]
    call.show(query, lambda: print(*map(printable, query.sparql.expandtabs(4).splitlines()), sep="\n"))


@command(saved, "remove")
def remove_query(call: Invocation, owner: Owner, name: Name) -> None:
    """Delete a saved query."""
    queries_of(call, owner).remove(name)
    show_removed(call, "query", name)
