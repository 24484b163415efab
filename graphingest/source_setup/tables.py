"""Looks at a source as it is now: whether it answers, and which tables it has."""

import time

from graphingest.errors import NotFoundError
from graphingest.source_setup.locations import NamedLocation
from graphingest.source_setup.views import Connection, ListedTable
from graphingest.sources.opened import OpenSource
from graphingest.sources.reflection import listing_for, tables_taken
from graphingest.sources.schema import Table, table_label
from graphingest.sources.selection import Selection


def try_connection(source: NamedLocation) -> Connection:
    """Open the source, and count the tables of its default schema."""
    started = time.monotonic()
    with source.open(remember=False) as opened:
        schemas, default = opened.schema_names(), opened.default_schema
        tables = len(opened.list_tables(default)) if default in schemas else 0
    kind = "files" if source.is_files else source.location.url().get_backend_name()
    return Connection(source.location.text, kind, tuple(schemas), default, tables, time.monotonic() - started)


def list_tables(opened: OpenSource, selection: Selection, schema: str | None = None) -> list[ListedTable]:
    """The tables and views of one schema or of all, selected or not, and those that queries define."""
    available, default = opened.schema_names(), opened.default_schema
    if schema is not None and schema not in available:
        raise NotFoundError(f'The source has no schema "{schema}".', name=schema, known=available)
    listed = []
    for each in available if schema is None else [schema]:
        listing, own = listing_for(opened, each, selection), opened.relative(each)
        taken = set(tables_taken(opened, selection, each, listing))
        listed += [
            ListedTable(each, name, table_label((own, name)), "view" if is_view else "table", name in taken)
            for name, is_view in sorted(listing.items())
        ]
    queries = selection.queries if schema in (None, default) else {}
    return listed + [
        ListedTable(default, name, name, "query", not selection.excludes_table(default, name))
        for name in queries
    ]


def find_table(opened: OpenSource, selection: Selection, label: str) -> tuple[ListedTable, Table]:
    """The table that a label such as `orders` or `sales.orders` names, with all its columns."""
    default, available = opened.default_schema, opened.schema_names()
    schemas = (each for each in available if each == default or label.startswith(f"{each}."))
    listed = [table for each in schemas for table in list_tables(opened, selection, each)]
    found = next((each for each in listed if label in (each.label, f"{each.schema}.{each.name}")), None)
    if found is None:
        raise NotFoundError(
            f'The source has no table "{label}".', name=label, known=(t.label for t in listed)
        )
    opened.learn()
    if found.kind == "query":
        return found, opened.describe_query(found.name, selection.queries[found.name].strip().rstrip(";"))
    return found, opened.describe(found.schema, [found.name])[0]
