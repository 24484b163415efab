"""Nested rows that are named by their positions, which shift. Erasures know them by parent and content."""

from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa

from graphingest.policy.columns import target_of
from graphingest.storage.engine import Engine
from graphingest.storage.row_matchers import RowMatcher, lexical_of, merged
from graphingest.storage.rowset_writer import rows_per_batch
from graphingest.storage.rowsets import rowset_sql
from graphingest.upkeep.erasure.history import History


def content_matchers(history: History, asked: RowMatcher, engine: Engine) -> tuple[RowMatcher, ...]:
    """Matchers for all that the published rows at some positions have, apart from those positions."""
    table = target_of(history.job).table
    names = asked.columns_in(table.by_name) or ()
    if not (table.has_shifting_key and table.positions.intersection(names)):
        return ()
    copies = {own for each in table.nested_in for own, _ in each.copies}
    return merged(
        replace(asked, columns=tuple(map(history.column_names, row)), digests=frozenset()).catching(
            [list(row.values())]
        )
        for row in _published_rows(history, asked, engine)
        if row.keys() - copies
    )


def _published_rows(history: History, asked: RowMatcher, engine: Engine) -> Iterator[dict[str, str]]:
    """The values of each caught row. A matcher catches no NULL, so those are left out."""
    for component in (each for each in history.published if each.job.name == history.job.name):
        rows, table = component.rows, target_of(component.job).table
        key = [rows.by_name[name] for name in asked.columns_in(rows.by_name) or ()]
        names = [name for name in table.by_name if name in rows.by_name and name not in table.positions]
        sql = f"FROM {rowset_sql(rows, engine)} r"
        for batch in map(pa.table, engine.batches(sql, rows_per_batch(len(names) + 1)) if key else ()):
            if len(caught := batch.filter(asked.catches(batch, key, engine))):
                texts = (lexical_of(rows.by_name[name], caught.column_names) for name in names)
                for row in zip(*(engine.evaluate(each, caught).to_pylist() for each in texts), strict=True):
                    yield {name: text for name, text in zip(names, row, strict=True) if text is not None}
