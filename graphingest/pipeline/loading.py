"""Loads one job's rows: all of them, or an increment on top of those that are published."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal

from graphingest.errors import DataError, SourceError
from graphingest.graphs.components import Basis, Component
from graphingest.model.description import Job
from graphingest.pipeline.fetching import Fetched, Fetcher
from graphingest.pipeline.rejected_rows import with_unread_rows
from graphingest.records.runs import JobRun, Load
from graphingest.sources.load_rules import look_back_amount
from graphingest.sources.schema import Incremental
from graphingest.storage.conversions import as_read
from graphingest.storage.cursors import Cursor, Position, position_of, spelt
from graphingest.storage.increments import RowCounts, count_changes, differing_sql, keyed_sql, with_increment
from graphingest.storage.inspection import same_rows
from graphingest.storage.rowsets import Rowset, rowset_sql


@dataclass(frozen=True)
class Loaded:
    """A job's next rows, what later increments build on, and the record of how they were loaded."""

    job: Job
    rows: Rowset
    basis: Basis
    report: JobRun


def load(fetcher: Fetcher, old: Component | None, asked: Load, run: int) -> Loaded:
    """Load as asked, or in full if an increment could not be trusted."""
    job, rule = fetcher.job, fetcher.job.treatment.incremental
    if old and old.basis.cursor and rule and rule.cursor == old.basis.cursor[0]:
        fetcher.note_newest(old.rows, position_of(old.basis.cursor[1]))
    obstacle = _obstacle(fetcher, old) if asked == "incremental" else None
    report = JobRun(run, job.name, "succeeded", 0, load_asked=asked, load="full", reason=obstacle)
    if asked == "incremental" and old and rule and not obstacle:
        report = replace(report, load="incremental", mode=rule.mode or "merge")
        basis = replace(old.basis, rule=_signature(rule), fingerprint=None)
        increment = _Increment(fetcher, old, rule)
        rows, counts, fetched = {"append": increment.append, "overwrite": increment.overwrite}.get(
            rule.mode or "", increment.merge
        )()
        report = replace(report, reason=increment.remark)
    elif old and _is_unchanged(fetcher, old):
        fetched, rows, counts, basis = Fetched(old.rows), old.rows, RowCounts(), old.basis
    else:
        fetched = fetcher.fetch()
        rows, counts = _whole(fetched.rows, old, fetcher)
        basis = Basis(old.basis.version if old and rows is old.rows else run, fetcher.origin, fetcher.mask)
        basis = replace(basis, fingerprint=None if fetched.rejected else fetcher.fingerprint)
    unread = fetcher.database.findings(job.table).rejected
    rejects = with_unread_rows(
        fetcher.settle_misfits(rows, fetched), unread, fetcher.engine.data, fetcher.stem
    )
    report = replace(
        report,
        cursor_before=spelt(fetcher.newest(old.rows)) if old else None,
        cursor_after=spelt(fetcher.newest(rows)),
        read=fetcher.rows_read,
        rejected=len(unread) + fetched.rejected_rows,
        rejects=rejects,
        **vars(counts),
    )
    cursor = (rule.cursor, report.cursor_after) if rule and rule.cursor and report.cursor_after else None
    return Loaded(job, rows, replace(basis, cursor=cursor, has_rejects=bool(fetched.rejected)), report)


def _is_unchanged(fetcher: Fetcher, old: Component) -> bool:
    """Whether the published rows came from these very files, read in this very way."""
    if fetcher.fingerprint is None or old.job.mapping.conversions != fetcher.job.mapping.conversions:
        return False
    is_whole = old.rows.by_name.keys() >= fetcher.job.table.by_name.keys()
    return is_whole and (old.basis.fingerprint, old.basis.origin) == (fetcher.fingerprint, fetcher.origin)


def _whole(rows: Rowset, old: Component | None, fetcher: Fetcher) -> tuple[Rowset, RowCounts]:
    """Rows that have not changed keep their files, unless those are an earlier version's increments."""
    if old is None:
        return rows, RowCounts(rows.rows)
    if not old.rows.increments and same_rows(as_read(old.rows), as_read(rows), fetcher.engine):
        return old.rows, RowCounts()
    return rows, count_changes(as_read(old.rows), as_read(rows), fetcher.engine)


def _signature(rule: Incremental) -> str:
    return f"{rule.mode or 'merge'} {rule.cursor} {rule.shows_updates}"


def _obstacle(fetcher: Fetcher, old: Component | None) -> str | None:
    """Why the job cannot be loaded as an increment, if it cannot."""
    job, rule = fetcher.job, fetcher.job.treatment.incremental
    if rule is None:
        return "no rule"
    if job.is_keyless and not rule.mode:
        return "no key, and no mode chosen"
    if old is None:
        return "no basis yet"
    was, now = old.job.mapping, job.mapping
    whole = [(each.binding.table if each.binding else each.table) for each in (old.job, job)]
    changes = {
        "source moved": old.basis.origin != fetcher.origin,
        "filter changed": old.job.table.row_filter != job.table.row_filter,
        "rules changed": replace(old.job.treatment, incremental=None)
        != replace(job.treatment, incremental=None),
        "mask key changed": old.basis.mask != fetcher.mask,
        "incremental rule changed": old.basis.rule not in (None, _signature(rule)),
    }
    is_read_alike = (
        _shape(old.job) == _shape(job)
        and (was.extraction.identity, was.conversions) == (now.extraction.identity, now.conversions)
        and old.rows.by_name.keys() >= job.table.by_name.keys()
    )
    changes[
        "schema changed" if job.binding and whole[0] != whole[1] else "mapping changed"
    ] = not is_read_alike
    return next((reason for reason, holds in changes.items() if holds), None)


def _shape(job: Job) -> object:
    return (
        job.table.id,
        job.table.query,
        [(each.name, each.declared, each.type) for each in job.table.columns],
    )


class _Increment:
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

    def _apply(
        self, fetched: Fetched, changed: str, deleted: Sequence[str] = ()
    ) -> tuple[Rowset, RowCounts, Fetched]:
        gone = " UNION ALL ".join(deleted) or None
        return *with_increment(
            self._old, fetched.rows, changed, gone, self._engine, self._fetcher.stem
        ), fetched

    def _differing(self, rows: Rowset) -> str:
        return differing_sql(rows, self._old, list(as_read(rows).by_name), self._engine)

    def merge(self) -> tuple[Rowset, RowCounts, Fetched]:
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

    def _merged(self, fetched: Fetched, present: Rowset) -> tuple[Rowset, RowCounts, Fetched]:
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

    def append(self) -> tuple[Rowset, RowCounts, Fetched]:
        # A rejected row may have been mended anywhere before the cursor.
        self.remark = "all rows read, as some had been rejected" if self._has_rejects else None
        fetched = self._window(None if self._has_rejects else self._start())
        return self._apply(fetched, keyed_sql(fetched.rows, self._old, self._engine, present=False))

    def overwrite(self) -> tuple[Rowset, RowCounts, Fetched]:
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
