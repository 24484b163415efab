"""A table's first rows. A sample never shows what the next ingest or publish would keep out of the graph."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from decimal import Decimal
from itertools import chain, islice

import sqlalchemy as sa

from graphingest.model.description import Job
from graphingest.model.treatments import Target
from graphingest.pipeline.sourcing.browsing import find_table
from graphingest.pipeline.sourcing.locations import load_source
from graphingest.pipeline.sourcing.views import ColumnView, TableView
from graphingest.records import datasets, sources, tables
from graphingest.records.database import from_json
from graphingest.records.erasures import load_erasures
from graphingest.records.folder import WorkspaceFolder
from graphingest.sources.keys.recorded import apply_keys
from graphingest.sources.load_rules import LoadRules, rules_for, selects
from graphingest.sources.opened import OpenSource
from graphingest.sources.origins import UNKNOWN, tracer
from graphingest.sources.schema import Column, Table
from graphingest.sources.selection import Selection, is_credential, with_columns
from graphingest.storage.fitting import Values, fit
from graphingest.storage.writing import Batch

Row = tuple[str | None, ...]


def view_table(folder: WorkspaceFolder, name: str, label: str, rows: int) -> TableView:
    """A table's columns and first rows. What is excluded, dropped, masked or erased is not read."""
    source = load_source(folder, name)
    selection = source.settings.selection
    with source.open(remember=False) as opened:
        listed, table = find_table(opened, selection, label)
        (table,) = apply_keys([table], opened.keys, [])
        selected = selection.narrow(table, opened.default_schema, []).by_name
        limits = _Limits(table, selection, opened)
        with folder.transaction() as connection:
            for dataset in sources.get_source(connection, name).datasets:
                limits.add_those_of(connection, dataset, name)
        has_sample = listed.selected and not limits.has_erased_rows
        shown = with_columns(table, selected.keys() - limits.hidden if has_sample else ())
        for condition in limits.filters:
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
            limits.hidden.get(each.name) or ("credential" if is_credential(each.name) else None),
        )
        for each in table.columns
    )
    return TableView(listed, table.comment, columns, tuple(shown.by_name), tuple(sample))


class _Limits:
    """The columns of a table that datasets hide, each with how, and their conditions on its rows."""

    def __init__(self, table: Table, selection: Selection, opened: OpenSource) -> None:
        self.hidden: dict[str, str] = {}
        self.filters: set[str] = set()
        self.has_erased_rows = False
        self._table, self._selection, self._default = table, selection, opened.default_schema
        self._trace = tracer(opened)

    def add_those_of(self, connection: sa.Connection, dataset: str, source: str) -> None:
        rules, table = datasets.get_dataset(connection, dataset).settings.rules, self._table
        erasures, target = load_erasures(connection, dataset), Target(source, table, {})
        for erasure in (each for each in erasures if each.sieves):
            self.has_erased_rows |= erasure.covers("", target) or erasure.may_be_read_by(target)
        if not (rules or erasures or self._selection.exclude_columns):
            return
        query = sa.select(tables.jobs.c.document).filter_by(dataset=dataset, source=source)
        if own := [
            from_json(Job, each) for each in connection.scalars(query.filter_by(table_label=table.label))
        ]:
            for job in own:
                self._obey(rules_for(job.name, table.name, rules), job)
                self.filters |= {job.treatment.row_filter} - {""}
                if self._secrets(job) - table.by_name.keys():  # One may be there under a new name.
                    self._withhold(table.by_name.keys() - _whole(job).by_name.keys())
            return
        # A table without a job hides what any job hides, and what is made of that.
        self._obey(rules_for(table.label, table.name, rules))
        made_of = self._trace(table)
        for job in (from_json(Job, each) for each in connection.scalars(query)):
            secrets = self._secrets(job)
            origins = {UNKNOWN, *((job.table.id, name) for name in secrets)} if secrets else set()
            self._withhold(own for own, origin in made_of if origin in origins)
            self._withhold([name for name in table.by_name if selects(secrets, [name])])
            for key in (each for each in table.foreign_keys if each.parent == job.table.id):
                self._withhold(key.columns if secrets.intersection(key.parent_columns) else ())

    def _obey(self, rules: LoadRules, job: Job | None = None) -> None:
        self.filters |= {rules.filter} if rules.filter else set()
        masked, dropped = (job.treatment.masked, job.treatment.dropped) if job else ((), ())
        for how, patterns in (("masked", (*rules.mask, *masked)), ("dropped", (*rules.drop, *dropped))):
            self.hidden |= {name: how for name in self._table.by_name if selects(patterns, [name])}

    def _secrets(self, job: Job) -> set[str]:
        whole = _whole(job)
        excluded = (c for c in whole.by_name if self._selection.excludes_column(whole, c, self._default))
        return {*job.treatment.hidden, *excluded}

    def _withhold(self, columns: Iterable[str]) -> None:
        self.hidden = dict.fromkeys(columns, "withheld") | self.hidden


def _whole(job: Job) -> Table:
    return job.binding.table if job.binding else job.table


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
