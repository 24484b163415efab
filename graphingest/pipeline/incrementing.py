"""The three modes of an incremental load, for tables with a cursor and for tables in files."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from decimal import Decimal

from graphingest.errors import DataError, SourceError
from graphingest.graphs.components import Component
from graphingest.pipeline.fetching import Fetched, Fetcher
from graphingest.sources.load_rules import look_back_amount
from graphingest.sources.schema import Incremental
from graphingest.storage.conversions import as_read
from graphingest.storage.cursors import Cursor, Position
from graphingest.storage.increments import RowCounts, count_changes, differing_sql, keyed_sql, with_increment
from graphingest.storage.rowsets import Rowset, rowset_sql

Outcome = tuple[Rowset, RowCounts, Fetched]


class CursorIncrement:
    """Each mode gives the next rows, their counts, and what was fetched. `remark` explains more reading."""

    def __init__(self, fetcher: Fetcher, old: Component, rule: Incremental) -> None:
        self._fetcher = fetcher
        self._engine = fetcher.engine
        self._old = old.rows
        self._has_rejects = old.basis.has_rejects
        self._rule = rule
        self.remark: str | None = None

    def _cursor(self, rows: Rowset) -> Cursor:
        assert self._rule.cursor
        return Cursor(rows, self._rule.cursor, self._engine)

    def _start(self) -> Position | None:
        """The newest stored position, less the look-back."""
        newest = self._fetcher.newest(self._old)
        if newest is None or not (amount := look_back_amount(self._rule.look_back or "0")):
            return newest
        if isinstance(newest, datetime) and isinstance(amount, timedelta):
            return newest - amount if newest - datetime.min > amount else None
        if isinstance(newest, Decimal) and isinstance(amount, Decimal):
            return newest - amount
        raise DataError(
            f"the look-back {self._rule.look_back} does not suit the cursor {self._rule.cursor}.",
            "Give a time such as 2h for a timestamp, and a plain number for a number.",
        )

    def _apply(self, fetched: Fetched, changed: str, deleted: Sequence[str] = ()) -> Outcome:
        gone = " UNION ALL ".join(deleted) or None
        return *with_increment(
            self._old, fetched.rows, changed, gone, self._engine, self._fetcher.stem
        ), fetched

    def _differing(self, rows: Rowset) -> str:
        return differing_sql(rows, self._old, list(as_read(rows).by_name), self._engine)

    def merge(self) -> Outcome:
        """Apply inserts, updates and deletes."""
        self.remark = "whole rows compared, as no cursor shows the updates"
        if self._rule.cursor and self._rule.shows_updates and not self._fetcher.job.is_keyless:
            pairs = self._fetcher.fetch_keys(self._rule.cursor)
            if fetched := self._fetch_changed(pairs):
                rows, counts, _ = self._merged(fetched, pairs)
                if rows.rows + fetched.rejected_rows == pairs.rows:
                    self.remark = None
                    if not fetched.rejected:
                        self._fetcher.note_newest(rows, self._fetcher.newest(pairs))
                    return rows, counts, fetched
            self.remark = "whole rows compared, as the changed ones were not found by key"
        fetched = self._fetcher.fetch()
        return self._merged(fetched, fetched.rows)

    def _merged(self, fetched: Fetched, present: Rowset) -> Outcome:
        deleted = [keyed_sql(self._old, present, self._engine, present=False)]
        if fetched.rejected:
            deleted.append(keyed_sql(self._old, fetched.rejected, self._engine, present=True))
        return self._apply(fetched, self._differing(fetched.rows), deleted)

    def _fetch_changed(self, pairs: Rowset) -> Fetched | None:
        """The rows whose pair differs and those at the newest or no cursor value, if they are found."""
        cursor, differing = (
            self._cursor(pairs),
            differing_sql(pairs, self._old, list(pairs.by_name), self._engine),
        )
        recent = (
            f"SELECT a.* FROM {rowset_sql(pairs, self._engine)} a WHERE {cursor.since_sql(self._start())}"
        )
        wanted, count = self._engine.materialize(f"{differing} UNION {recent}")
        narrow = self._fetcher.key_conditions(pairs, wanted, count)
        try:
            fetched = self._fetcher.fetch(
                self._fetcher.since(cursor.oldest(wanted)) if narrow is None else narrow
            )
            # The source may spell or order a value differently, so the conditions are not trusted.
            if fetched.covers(pairs, wanted, count, self._engine):
                return fetched
        except (SourceError, DataError):
            if not self._fetcher.database.is_connected():
                raise
        return None

    def _window(self, start: Position | None) -> Fetched:
        return self._fetcher.fetch(
            self._fetcher.since(start), lambda rows: self._cursor(rows).since_sql(start)
        )

    def append(self) -> Outcome:
        """Add the rows that are new."""
        # A rejected row may have been mended anywhere before the cursor.
        self.remark = "all rows read, as some had been rejected" if self._has_rejects else None
        fetched = self._window(None if self._has_rejects else self._start())
        return self._apply(fetched, keyed_sql(fetched.rows, self._old, self._engine, present=False))

    def overwrite(self) -> Outcome:
        """Leave only the latest batch."""
        fetched = self._window(start := self._start())
        batch, news = fetched.rows, self._differing(fetched.rows)
        if not self._engine.rows(f"{news} LIMIT 1"):
            return self._old, RowCounts(), fetched
        # The rows at the old cursor value were read only to see whether any had joined them.
        if start == self._fetcher.newest(self._old) != self._fetcher.newest(batch):
            later = (
                f"FROM {rowset_sql(batch, self._engine)} a WHERE {self._cursor(batch).since_sql(start, '>')}"
            )
            batch = self._fetcher.copy(batch, f"{news} UNION {later}")
        return batch, count_changes(as_read(self._old), as_read(batch), self._engine), fetched


class FileIncrement(CursorIncrement):
    """The increment is the files that are new or have changed."""

    def __init__(self, fetcher: Fetcher, old: Component, rule: Incremental) -> None:
        super().__init__(fetcher, old, rule)
        before, now = old.basis.files, fetcher.files
        self._changed = [name for name, fingerprint in now.items() if before.get(name) != fingerprint]
        self._has_only_grown = before.items() <= now.items()
        self._unchanged: Outcome = old.rows, RowCounts(), Fetched(old.rows)

    def _new_rows(self, fetched: Fetched) -> Outcome:
        return self._apply(fetched, keyed_sql(fetched.rows, self._old, self._engine, present=False))

    def merge(self) -> Outcome:
        if self._has_only_grown and not self._has_rejects:
            if not self._changed:
                return self._unchanged
            fetched = self._fetcher.fetch(files=self._changed)
            # A key that an earlier file has too is left to a reading of them all, which explains the fault.
            if not self._engine.rows(
                f"{keyed_sql(fetched.rows, self._old, self._engine, present=True)} LIMIT 1"
            ):
                return self._new_rows(fetched)
        self.remark = "all files compared, as an earlier one has changed, gone or had rows rejected"
        fetched = self._fetcher.fetch()
        return self._merged(fetched, fetched.rows)

    def append(self) -> Outcome:
        if not self._changed and not self._has_rejects:
            return self._unchanged
        # Equal rows without a key are numbered across all files.
        needs_all = self._has_rejects or self._fetcher.job.is_keyless
        return self._new_rows(self._fetcher.fetch(files=None if needs_all else self._changed))

    def overwrite(self) -> Outcome:
        if not self._changed:
            return self._unchanged
        fetched = self._fetcher.fetch(files=self._changed)
        return fetched.rows, count_changes(as_read(self._old), as_read(fetched.rows), self._engine), fetched
