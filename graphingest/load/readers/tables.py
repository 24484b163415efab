"""Finds the changes to a table or query that SQL can filter: by a cursor, by row versions, or by comparing.

The classes decide what is fetched. The functions after them compare rows, and are run as units of work.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

from graphingest.errors import DataError, SourceError
from graphingest.graphs.components import Component, Position
from graphingest.load.changes import Changes, changed_rows_sql
from graphingest.load.fetcher import FetchedRows, Fetcher
from graphingest.load.readers.base import ChangeReader
from graphingest.rdf.datatypes import Kind
from graphingest.records.database import from_json, to_json
from graphingest.sources.databases.row_versions import Watermark, written_since_sql
from graphingest.sources.extraction import KEYS_PER_QUERY, key_conditions
from graphingest.sources.load_rules import look_back_amount
from graphingest.sources.schema import Incremental
from graphingest.sources.shares import Conditions, LostSnapshotError
from graphingest.storage.cursors import CursorColumn, CursorValue
from graphingest.storage.engine import Engine
from graphingest.storage.increments import differing_sql
from graphingest.storage.rowset_writer import copy_rows
from graphingest.storage.rowsets import ColumnSql, Rowset, rowset_sql, same_key_sql

_MOST_KEYS = 20_000
_NOT_FOUND = "whole rows compared, as the changed ones were not found by key"
# The rows to fetch: their keys as text if they are few, and else a rowset of their keys and cursors.
_Wanted = list[tuple[str, ...]] | Rowset


class TableReader(ChangeReader):
    """Goes on from the greatest cursor value of the published rows, so it needs no position of its own."""

    @property
    def rule(self) -> Incremental | None:
        """Only a merge can do without a cursor."""
        rule = self._fetcher.job.treatment.incremental
        return rule if rule and (rule.cursor or rule.mode == "merge") else None

    def increments(self, old: Component, rule: Incremental) -> Iterator[Changes]:
        if rule.cursor and rule.mode == "append":
            yield self._new_rows(old, rule.cursor, rule.look_back)
        elif rule.cursor and rule.mode == "overwrite":
            yield self._latest_batch(old.rows, rule.cursor, rule.look_back)
        elif rule.cursor and rule.trusts_cursor and not self._fetcher.job.is_keyless:
            keys = self._fetcher.fetch_keys(rule.cursor)
            if fetched := self._fetch_by_cursor(keys, old.rows, rule.cursor, rule.look_back):
                yield self._merge_some(fetched, keys)
            yield self._merge_all(_NOT_FOUND)
        else:
            yield self._merge_all(None)

    def _new_rows(self, old: Component, cursor: str, look_back: str | None) -> Changes:
        """The changes of the mode `append`."""
        erased, remark = self._fetcher.erased, None
        if old.basis.has_rejects:  # A rejected row may have been mended anywhere before the cursor.
            remark = "all rows read, as some had been rejected"
        elif old.basis.erasures != erased.signature or erased.has_newcomers:
            remark = "all rows read, as erasures may have kept some out"
        start = None if remark else self._start(old.rows, cursor, look_back)
        return self._append(self._fetcher.fetch(self._since(cursor, start), (cursor, start)), remark)

    def _latest_batch(self, old: Rowset, cursor: str, look_back: str | None) -> Changes:
        """The changes of the mode `overwrite`."""
        fetcher, start = self._fetcher, self._start(old, cursor, look_back)
        fetched = fetcher.fetch(self._since(cursor, start), (cursor, start))
        # The rows at the old cursor value were read only to see whether any had joined them.
        has_moved = start == fetcher.newest(old) != fetcher.newest(fetched.rows)
        later = CursorColumn(fetched.rows, cursor, self._engine).since_sql(start, ">") if has_moved else None
        batch = self._run(_batch, fetched.rows, old, later, self._engine, f"{fetcher.stem}-latest")
        return replace(self._changes(fetched, "overwrite"), put=batch)

    def _start(self, old: Rowset, cursor: str, look_back: str | None) -> CursorValue | None:
        """The greatest cursor value of the published rows, less the look-back."""
        newest = self._fetcher.newest(old)
        if newest is None or not (amount := look_back_amount(look_back or "0")):
            return newest
        if isinstance(newest, datetime) and isinstance(amount, timedelta):
            return newest - amount if newest - datetime.min > amount else None
        if isinstance(newest, Decimal) and isinstance(amount, Decimal):
            return newest - amount
        raise DataError(
            f"the look-back {look_back} does not suit the cursor {cursor}.",
            "Give a time such as 2h for a timestamp, and a plain number for a number.",
        )

    def _since(self, cursor: str, start: CursorValue | None) -> Conditions:
        """A condition in the source's SQL for at least the rows from `start` on, and those with no cursor."""
        if start is None:
            return None
        column = self._fetcher.job.table.by_name[cursor]
        if isinstance(start, Decimal) and column.type.kind is Kind.DOUBLE:
            start -= abs(start) / 10**6  # A float may be a little less than its shortest spelling.
        return [self._fetcher.source.since_sql(column, start)]

    def _fetch_by_cursor(
        self, keys: Rowset, old: Rowset, cursor: str, look_back: str | None
    ) -> FetchedRows | None:
        """The rows whose cursor value has changed, is recent or is missing. None if some are not found."""
        recent = CursorColumn(keys, cursor, self._engine).since_sql(self._start(old, cursor, look_back))
        wanted, conditions = self._wanted(keys, old, recent)
        if isinstance(wanted, Rowset):
            conditions = self._since(cursor, self._run(CursorColumn(wanted, cursor, self._engine).oldest))
        return self._fetch_wanted(conditions, wanted)

    def _wanted(self, keys: Rowset, old: Rowset, recent: str) -> tuple[_Wanted, Conditions]:
        """The rows of `keys` that differ from the published ones, or meet the condition `recent`.

        If they are few, this also gives conditions that ask the source for them by key.
        """
        fetcher = self._fetcher
        find = partial(_find_changed, keys, old, recent, self._engine, f"{fetcher.stem}-wanted")
        if isinstance(wanted := self._run(find, self._most_keys(keys)), Rowset):
            return wanted, None
        key = [fetcher.job.table.by_name[name] for name in keys.keys[0]]
        conditions = key_conditions(fetcher.source, key, wanted)
        return (self._run(find, -1) if conditions is None else wanted), conditions

    def _most_keys(self, keys: Rowset) -> int:
        """How many rows may be asked for by key. None may if a rule changes the key's values."""
        job = self._fetcher.job
        if any(not each.only_unpads for each in filter(None, map(job.treatment.transform_of, keys.keys[0]))):
            return 0
        share = 0 if job.table.query or job.table.is_view else keys.rows // 20
        return min(max(KEYS_PER_QUERY, share), _MOST_KEYS)

    def _fetch_wanted(self, conditions: Conditions, wanted: _Wanted) -> FetchedRows | None:
        """The rows that meet the conditions, or None unless all the wanted ones are among them."""
        try:
            fetched = self._fetcher.fetch(conditions)
            # The source may spell or order a value differently, so the conditions are not trusted.
            if self._run(_covers, fetched, wanted, self._engine):
                return fetched
        except (SourceError, DataError) as error:
            if isinstance(error, LostSnapshotError) or not self._fetcher.source.is_connected():
                raise
        return None


class RowVersionReader(TableReader):
    """Merges the rows that PostgreSQL has written since the last load. Its position is a watermark."""

    def __init__(self, fetcher: Fetcher, old: Component | None, watermark: Watermark) -> None:
        super().__init__(fetcher, old)
        stored = old.basis.position.get("watermark") if old else None
        earlier = from_json(Watermark, json.dumps(stored)) if stored else None
        self._watermark = watermark
        self._written = written_since_sql(earlier, watermark)

    @property
    def position(self) -> Position:
        return {"watermark": json.loads(to_json(self._watermark))}

    def full(self) -> Changes:
        return replace(super().full(), may_keep_position=bool(self._written))

    def increments(self, old: Component, rule: Incremental) -> Iterator[Changes]:
        if not (written := self._written):
            yield self._merge_all(
                "whole rows compared, as row versions cannot be followed from the last load"
            )
            return
        keys = self._fetcher.fetch_keys(*self._watermark.unversioned)
        # A row can be due without having been written: a filter, a policy or an erasure has let it through.
        wanted, by_key = self._wanted(keys, old.rows, "false")
        unwritten = (f"({each}) AND NOT ({written})" for each in by_key or ())
        if fetched := self._fetch_wanted([written, *unwritten], wanted):
            yield replace(self._merge_some(fetched, keys), may_keep_position=not self._fetcher.rows_read)
        yield self._merge_all(_NOT_FOUND)


def _find_changed(
    keys: Rowset, old: Rowset, recent: str, engine: Engine, stem: str, most_keys: int
) -> _Wanted:
    recent = f"SELECT a.* FROM {rowset_sql(keys, engine)} a WHERE {recent}"
    table, count = engine.materialize(
        f"{differing_sql(keys, old, list(keys.by_name), engine)} UNION {recent}"
    )
    if count <= most_keys:
        return _keys_as_text(keys, table, engine)
    return copy_rows(keys, f"FROM {table}", engine, stem)


def _keys_as_text(rows: Rowset, relation: str, engine: Engine) -> list[tuple[str, ...]]:
    texts = ", ".join(ColumnSql(rows.by_name[name], "a").lexical for name in rows.keys[0])
    return engine.rows(f"SELECT {texts} FROM {relation} a")


def _covers(fetched: FetchedRows, wanted: _Wanted, engine: Engine) -> bool:
    """Whether there is a row for each key that is wanted."""
    sides = [(each, rowset_sql(each, engine)) for each in (fetched.rows, fetched.rejected) if each]
    if not isinstance(wanted, Rowset):
        return {key for side in sides for key in _keys_as_text(*side, engine)} >= set(wanted)
    found = (
        f"SELECT count(*) FROM {rowset_sql(wanted, engine)} a SEMI JOIN {relation} b "
        f"ON {same_key_sql(wanted, rows, wanted.keys[0])}"
        for rows, relation in sides
    )
    return sum(map(engine.number, found)) == wanted.rows


def _batch(rows: Rowset, old: Rowset, later: str | None, engine: Engine, stem: str) -> Rowset | None:
    """None if no row is new or has changed. Else the rows, or only such ones and those that meet `later`."""
    changed = changed_rows_sql(rows, old, engine)
    if not engine.rows(f"{changed} LIMIT 1"):
        return None
    if not later:
        return rows
    return copy_rows(rows, f"{changed} UNION FROM {rowset_sql(rows, engine)} a WHERE {later}", engine, stem)
