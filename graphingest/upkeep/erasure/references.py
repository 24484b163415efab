"""Finds the rows that refer to those which are erased."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from graphingest.graphs.components import Component
from graphingest.model.description import Job
from graphingest.policy.columns import target_of
from graphingest.policy.erasures import Erasure
from graphingest.rdf.quotes import sql_identifier
from graphingest.storage.engine import Engine
from graphingest.storage.inspection import key_text_sql
from graphingest.storage.row_matchers import Names, RowMatcher, merged
from graphingest.storage.rowset_writer import rows_per_batch
from graphingest.storage.rowsets import DERIVED, rowset_sql
from graphingest.upkeep.erasure.history import History
from graphingest.upkeep.erasure.reports import Referring

_Columns = tuple[str, ...]


def referring_rows(
    history: History,
    erasure: Erasure,
    matcher_on: Callable[[tuple[Names, ...]], RowMatcher],
    engine: Engine,
) -> Iterator[Referring]:
    """Those in the Default Edition. `matcher_on` catches what the erased rows have in some columns."""
    for component in history.published:
        keys, columns = set[str](), dict[str, None]()
        for own, referred in _references(component.job, erasure):
            if component.rows.by_name.keys() >= set(own):
                # The erasure's own matchers still know the key when it is run again, and the rows have gone.
                values = merged([matcher_on(tuple(map(history.column_names, referred))), *erasure.matchers])[
                    0
                ]
                matcher = replace(values, columns=tuple((name,) for name in own))
                if found := set(_keys_caught(component, matcher, erasure, engine)):
                    keys |= found
                    columns |= dict.fromkeys(name for name in own if not name.startswith(DERIVED))
        if keys:
            yield Referring(
                component.job.name, tuple(columns), tuple(sorted(keys, key=lambda k: (len(k), k)))
            )


def _references(job: Job, erasure: Erasure) -> list[tuple[_Columns, _Columns]]:
    """Each set of the job's columns that refers to the erasure's table, with the columns referred to."""
    declared = target_of(job).table.foreign_keys if job.source == erasure.source else ()
    pairs = [(key.columns, key.parent_columns) for key in declared if key.parent == erasure.table]
    pairs += [
        (tuple(column.name for column in link.columns), link.foreign_key.parent_columns)
        for link in (job.binding.links if job.binding else ())
        if link.parent == erasure.job
    ]
    pairs += [
        (tuple(own for own, _ in join.conditions), tuple(other for _, other in join.conditions))
        for join in (rule.join for rule in job.mapping.rules)
        if join and join.table == erasure.job
    ]
    # The rows within an erased one go with it.
    within = {own for each in target_of(job).table.nested_in for own, _ in each.copies}
    return [pair for pair in dict.fromkeys(pairs) if not within.issuperset(pair[0])]


def _keys_caught(
    component: Component, matcher: RowMatcher, erasure: Erasure, engine: Engine
) -> Iterator[str]:
    """The keys of the rows that a matcher catches, unless they are erased themselves."""
    rows = component.rows
    located = filter(None, (erasure.located(each, component.job) for each in erasure.matchers))
    columns = {
        each: [rows.by_name[name] for name in names]
        for each in (matcher, *located)
        if (names := each.columns_in(rows.by_name))
    }
    fields = {field for own in columns.values() for column in own for field in column.fields}
    outputs = ", ".join([f'{key_text_sql(rows, "r")} AS ":key"', *map(sql_identifier, fields)])
    for batch in engine.batches(f"SELECT {outputs} FROM {rowset_sql(rows, engine)} r", rows_per_batch(1)):
        table = pa.table(batch)
        for each, own in columns.items():
            caught = each.catches(table, own, engine)
            table = table.filter(caught if each is matcher else pc.invert(caught))
        yield from table[":key"].to_pylist()
