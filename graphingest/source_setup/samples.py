"""A table's first rows. A sample never shows what the next ingest or publish would keep out of the graph."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from itertools import chain, islice

from graphingest.policy.decisions import Policy, SourceSelection
from graphingest.policy.samples import SampleLimits
from graphingest.records import sources
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.pipelines import load_pipeline
from graphingest.source_setup.locations import load_source
from graphingest.source_setup.tables import find_table
from graphingest.source_setup.views import ColumnView, TableView
from graphingest.sources.credential_values import suspects
from graphingest.sources.credentials import is_credential
from graphingest.sources.keys.recorded import apply_keys
from graphingest.sources.logical.description import TRACES
from graphingest.sources.opened import OpenSource
from graphingest.sources.schema import Column, Table
from graphingest.sources.selection import with_columns
from graphingest.sources.tracer import Tracer
from graphingest.sources.value_probes import columns_with_credentials
from graphingest.storage.rowset_writer import Batch
from graphingest.storage.typed_values import Values, fit

Row = tuple[str | None, ...]


def view_table(folder: WorkspaceFolder, name: str, label: str, rows: int) -> TableView:
    """A table's columns and first rows. What is excluded, dropped, masked or erased is not read."""
    source = load_source(folder, name)
    selection = source.settings.selection
    with source.open(remember=False) as opened:
        listed, table = find_table(opened, selection, label)
        (table,) = apply_keys([table], opened.keys, [])
        own = with_columns(table, (each.name for each in table.columns if each.declared not in TRACES))
        selected = selection.narrow(own, opened.default_schema, []).by_name
        limits = SampleLimits(name, table, Tracer(opened, selection))
        limits.add(Policy(selections={name: SourceSelection(selection, opened.default_schema)}), {})
        with folder.transaction() as connection:
            pipelines = [
                load_pipeline(connection, each) for each in sources.get_source(connection, name).datasets
            ]
        for pipeline in pipelines:
            limits.add(pipeline.policy, pipeline.jobs, pipeline.terms)
        has_sample = listed.selected and not limits.has_erased_rows
        shown = with_columns(table, selected.keys() - limits.hidden if has_sample else ())
        for condition in limits.filters:
            shown = shown.filtered(condition)
        probed = [(shown, suspects(table, shown.by_name))] if rows else []
        for _, column, _ in list(columns_with_credentials(opened, probed)):
            if not selection.names_column(table, column, opened.default_schema):
                limits.hidden[column] = "credential"
                shown = with_columns(shown, shown.by_name.keys() - {column})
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
            limits.hidden.get(each.name) or ("credential" if is_credential(each, table) else None),
        )
        for each in own.columns
    )
    return TableView(listed, table.comment, columns, tuple(shown.by_name), tuple(sample))


def _first_rows(opened: OpenSource, table: Table, rows: int) -> list[Row]:
    def of_batch(batch: Batch) -> Iterator[Row]:
        return zip(*(_texts(*pair, rows) for pair in zip(batch, table.columns, strict=True)), strict=True)

    with opened.snapshot() as read, closing(read(opened.head(table, rows))) as batches:
        return list(islice(chain.from_iterable(map(of_batch, batches)), rows))


def _texts(given: Values, column: Column, rows: int) -> Sequence[str | None]:
    values = fit(given, column.type)
    parts = (
        each[:rows].to_pylist() for each in (values.values, values.exact, values.misfits) if each is not None
    )
    return [next((_text(each) for each in row if each is not None), None) for row in zip(*parts, strict=True)]


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return value.hex().upper()
    if isinstance(value, Decimal):
        return re.sub(r"\.0+$|(\.\d*[1-9])0+$", r"\1", f"{value:f}")
    return str(value).lower() if isinstance(value, bool) else str(value)
