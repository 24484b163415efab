"""Looks at a source as it is now: whether it answers, its tables, and a table's first rows."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from itertools import chain, islice

from graphingest.errors import NotFoundError
from graphingest.pipeline.locations import NamedLocation, load_source
from graphingest.pipeline.views import ColumnView, Connection, ListedTable, TableView
from graphingest.records import datasets, sources
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.pipelines import load_pipeline
from graphingest.sources.keys.recorded import apply_keys
from graphingest.sources.load_rules import rules_for, selects
from graphingest.sources.opened import OpenSource
from graphingest.sources.reflection import selected_names
from graphingest.sources.schema import Table, table_label
from graphingest.sources.selection import Selection, is_credential, with_columns
from graphingest.storage.fitting import Values
from graphingest.storage.writing import Batch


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
        listing, own = opened.list_tables(each), opened.relative(each)
        taken = set(selected_names(selection, each, default, listing))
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
    for each in (each for each in listed if label in (each.label, f"{each.schema}.{each.name}")):
        opened.learn()
        if each.kind == "query":
            return each, opened.describe_query(each.name, selection.queries[each.name].strip().rstrip(";"))
        return each, opened.describe(each.schema, [each.name])[0]
    raise NotFoundError(f'The source has no table "{label}".', name=label, known=(t.label for t in listed))


def view_table(folder: WorkspaceFolder, name: str, label: str, rows: int) -> TableView:
    """A table's columns and first rows. What is excluded, dropped or masked is not read."""
    source = load_source(folder, name)
    selection = source.settings.selection
    with source.open(remember=False) as opened:
        listed, table = find_table(opened, selection, label)
        (table,) = apply_keys([table], opened.keys, [])
        selected = selection.narrow(table, opened.default_schema, []).by_name
        hidden, filters = _treated(folder, name, table)
        shown = with_columns(table, selected.keys() - hidden if listed.selected else ())
        for condition in filters:
            shown = shown.filtered(condition)
        sample = _first_rows(opened, shown, rows) if rows and shown.columns else []
    columns = tuple(
        ColumnView(
            each.name,
            each.declared,
            str(each.type.kind),
            each.nullable,
            each.comment,
            each.name in table.primary_key,
            each.name in selected,
            hidden.get(each.name) or ("credential" if is_credential(each.name) else None),
        )
        for each in table.columns
    )
    return TableView(listed, table.comment, columns, tuple(shown.by_name), tuple(sample))


def _treated(folder: WorkspaceFolder, source: str, table: Table) -> tuple[dict[str, str], list[str]]:
    """The columns that the load rules of any dataset hide, each with how, and their conditions on rows."""
    with folder.transaction() as connection:
        fed = sources.get_source(connection, source).datasets
        ruled = (name for name in fed if datasets.get_dataset(connection, name).settings.rules)
        pipelines = [load_pipeline(connection, name) for name in ruled]
    hidden, filters = dict[str, str](), list[str]()
    for pipeline in pipelines:
        jobs = [job for job in pipeline.jobs.values() if job.source == source]
        own = [job for job in jobs if job.table.id == table.id and not job.table.query]
        rules = rules_for(own[0].name if own else table.label, table.name, pipeline.settings.rules)
        filters += filter(None, [rules.filter, *(job.treatment.row_filter for job in own)])
        # What a table without a job repeats is not worked out yet, so it hides what any job hides.
        treatments = [job.treatment for job in own or jobs]
        secret = {(job.table.id, column) for job in jobs for column in job.treatment.hidden}
        for key in table.foreign_keys:
            pairs = zip(key.columns, key.parent_columns, strict=True)
            hidden |= {column: "masked" for column, referred in pairs if (key.parent, referred) in secret}
        for how, patterns in (
            ("masked", (*rules.mask, *(column for each in treatments for column in each.masked))),
            ("dropped", (*rules.drop, *(column for each in treatments for column in each.dropped))),
        ):
            hidden |= {column: how for column in table.by_name if selects(patterns, [column])}
    return hidden, list(dict.fromkeys(filters))


def _first_rows(opened: OpenSource, table: Table, rows: int) -> list[tuple[str | None, ...]]:
    def of_batch(batch: Batch) -> Iterator[tuple[str | None, ...]]:
        return zip(*(_texts(values, rows) for values in batch), strict=True)

    with opened.snapshot() as read, closing(read(opened.head(table, rows))) as batches:
        return list(islice(chain.from_iterable(map(of_batch, batches)), rows))


def _texts(values: Values, rows: int) -> Sequence[str | None]:
    parts = (
        part.slice(0, rows).to_pylist()
        for part in (values.values, values.exact, values.misfits)
        if part is not None
    )
    return [next((_text(each) for each in row if each is not None), None) for row in zip(*parts, strict=True)]


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.hex().upper()
    if isinstance(value, Decimal):
        return f"{value:f}"
    return str(value).lower() if isinstance(value, bool) else str(value)
