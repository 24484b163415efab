"""Reads some or all of a job's rows from a snapshot, and treats them as the job's rules say."""

import hashlib
import itertools
from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from graphingest.errors import DataError
from graphingest.mapping.data_errors import report_misfits, typed_columns
from graphingest.model.description import Job
from graphingest.model.erasures import Erasure
from graphingest.pipeline.sifting import Sifter
from graphingest.progress import Advance
from graphingest.sources.extraction import extract
from graphingest.sources.opened import OpenSource, Reader
from graphingest.sources.schema import Table
from graphingest.sources.selection import with_columns
from graphingest.storage.conversions import with_conversions
from graphingest.storage.cursors import Cursor, Position
from graphingest.storage.engine import Engine
from graphingest.storage.files import StoredFile
from graphingest.storage.rejects import misfit_sql, write_rejects
from graphingest.storage.rowsets import ColumnSql, Rowset, rowset_sql, same_key_sql
from graphingest.storage.writing import Batch, copy_rows
from graphingest.terms.datatypes import Kind

# SQLite nests each OR one level deeper, and allows a thousand levels.
_KEYS_PER_QUERY = 500
_MOST_KEYS = 20_000


def digest(value: bytes) -> str:
    """A short text that tells whether a value is still the same, without giving it away."""
    return hashlib.sha256(value).hexdigest()[:16] if value else ""


@dataclass(frozen=True)
class Fetched:
    """Rows from the source, apart from those that are `rejected` for a value that does not fit."""

    rows: Rowset
    rejected: Rowset | None = None

    @property
    def rejected_rows(self) -> int:
        """How many rows are rejected."""
        return self.rejected.rows if self.rejected else 0

    def covers(self, pairs: Rowset, wanted: str, count: int, engine: Engine) -> bool:
        """Whether there is a row for each of the `count` keys in `wanted`, a part of `pairs`."""
        found = (
            f"SELECT count(*) FROM {wanted} a SEMI JOIN {rowset_sql(each, engine)} b "
            f"ON {same_key_sql(pairs, each, pairs.keys[0])}"
            for each in filter(None, (self.rows, self.rejected))
        )
        return sum(map(engine.number, found)) == count


class Fetcher:
    """The files that it writes have keys that begin with `stem`. `rows_read` counts whole rows only."""

    def __init__(
        self,
        job: Job,
        database: OpenSource,
        read: Reader,
        mask_key: bytes,
        engine: Engine,
        stem: str,
        advance: Advance,
        erasures: Sequence[Erasure] = (),
    ) -> None:
        self.job = job
        self.database = database
        self.engine = engine
        self.stem = stem
        self.rows_read = 0
        self.sifter = Sifter(job, erasures, mask_key, engine)
        self._read = self.sifter.wrap(read)
        self._newest: dict[str, Position | None] = {}
        self._mask_key = mask_key
        self._advance = advance
        self._stems = itertools.chain([stem], (f"{stem}-step{number}" for number in itertools.count(1)))

    @property
    def origin(self) -> str:
        """What changes when the source moves."""
        return digest(self.database.location.place.encode())

    @property
    def mask(self) -> str:
        """What changes with the key of the job's masks."""
        return digest(self._mask_key)

    @cached_property
    def fingerprint(self) -> str | None:
        """What stays the same while the job's files and erasures do, if it reads files."""
        own = self.database.fingerprint(self.job.mapping.extraction)
        return own and own + self.sifter.signature

    @cached_property
    def files(self) -> dict[str, str]:
        """The same for each of those files, by name."""
        return self.database.file_fingerprints(self.job.table)

    def note_newest(self, rows: Rowset, position: Position | None) -> None:
        """Spare `newest` a query."""
        self._newest[rows.id] = position

    def newest(self, rows: Rowset) -> Position | None:
        """The greatest cursor value, if the job has a cursor and the rows have it with its present type."""
        rule = self.job.treatment.incremental
        name = (rule and rule.cursor) or ""
        if name not in rows.by_name or rows.by_name[name].type != self.job.table.by_name[name].type:
            return None
        if rows.id not in self._newest:
            self._newest[rows.id] = Cursor(rows, name, self.engine).newest()
        return self._newest[rows.id]

    def fetch(
        self,
        conditions: Sequence[str] | None = None,
        exactly: Callable[[Rowset], str] | None = None,
        files: Collection[str] | None = None,
    ) -> Fetched:
        """All rows, those of some `files`, or those that meet one of the `conditions` and then `exactly`."""
        readers = [self._read]
        if files is not None:
            parts = zip(self.files, self.database.parts(self.job.table), strict=True)
            readers = [self.sifter.wrap(part) for name, part in parts if name in files]

        def read(table: Table) -> Generator[Batch, None, None]:
            for each in [table] if conditions is None else map(table.filtered, conditions):
                for reader in readers:
                    yield from reader(each)

        mapping, engine = self.job.mapping, self.engine
        rows = extract(mapping.extraction, read, engine, next(self._stems), self._advance, self._mask_key)
        self.rows_read += rows.rows
        if exactly:
            rows = self._where(rows, exactly(rows))
        rows = with_conversions(rows, mapping.conversions, engine, next(self._stems))
        if self.job.treatment.rejects and (misfit := misfit_sql(rows, typed_columns(mapping, rows))):
            return Fetched(self._where(rows, f"NOT ({misfit})"), self._where(rows, misfit))
        return Fetched(rows)

    def fetch_keys(self, cursor: str) -> Rowset:
        """Each row's key and cursor. A parent's spelling of a key can change behind the cursor's back."""
        extraction = self.job.mapping.extraction
        lookups = (column.name for column in extraction.table.columns if column.lookup)
        table = with_columns(extraction.table, [*extraction.identity, cursor, *lookups])
        # The keys are not verified here. Counting the rows afterwards finds a repeated one more cheaply.
        narrow = replace(extraction, table=replace(table, primary_key=(), unique_keys=()), identity=())
        pairs = extract(narrow, self._read, self.engine, f"{self.stem}-keys", self._advance, self._mask_key)
        return replace(pairs, keys=(extraction.identity,))

    def copy(self, rows: Rowset, sql: str) -> Rowset:
        """A rowset of those of the rows that a query gives."""
        return copy_rows(rows, sql, self.engine, next(self._stems))

    def _where(self, rows: Rowset, condition: str) -> Rowset:
        return self.copy(rows, f"FROM {rowset_sql(rows, self.engine)} a WHERE {condition}")

    def since(self, position: Position | None) -> list[str] | None:
        """A condition that at least the rows from this cursor value on meet, and those without a value."""
        rule = self.job.treatment.incremental
        if position is None or rule is None or rule.cursor is None:
            return None
        if isinstance(position, Decimal) and self.job.table.by_name[rule.cursor].type.kind is Kind.DOUBLE:
            position -= abs(position) / 10**6  # A float may be a little less than its shortest spelling.
        return [self.database.since_sql(self.job.table.by_name[rule.cursor], position)]

    def key_conditions(self, pairs: Rowset, wanted: str, count: int) -> list[str] | None:
        """Conditions for the keys in the table `wanted`, if they are few and not transformed."""
        table, key = self.job.table, pairs.keys[0]
        limit = _KEYS_PER_QUERY if table.query or table.is_view else max(_KEYS_PER_QUERY, pairs.rows // 20)
        if count and (count > min(limit, _MOST_KEYS) or any(map(self.job.treatment.transform_of, key))):
            return None
        texts = ", ".join(ColumnSql(pairs.by_name[name], "a").lexical for name in key)
        keys, columns = (
            self.engine.rows(f"SELECT {texts} FROM {wanted} a"),
            [table.by_name[name] for name in key],
        )
        chunks = (keys[at : at + _KEYS_PER_QUERY] for at in range(0, count, _KEYS_PER_QUERY))
        conditions = [self.database.keys_sql(columns, chunk) for chunk in chunks]
        return None if None in conditions else list(filter(None, conditions))

    def settle_misfits(self, rows: Rowset, fetched: Fetched) -> StoredFile | None:
        """Fail if too many of the table's rows have values that do not fit. Else write the rejected ones."""
        mapping, rejected, limit = self.job.mapping, fetched.rejected, self.job.treatment.max_misfits
        if limit and (misfit := misfit_sql(rejected or rows, typed_columns(mapping, rejected or rows))):
            count = self.engine.number(
                f"SELECT count(*) FROM {rowset_sql(rejected or rows, self.engine)} a WHERE {misfit}"
            )
            total = rows.rows + fetched.rejected_rows
            if count > (Decimal(limit[:-1]) * total / 100 if limit.endswith("%") else int(limit)):
                first = report_misfits(mapping, rejected or rows, self.engine)[0]
                raise DataError(
                    f"values do not fit in {count:,} of {total:,} rows, and the limit is {limit}. "
                    f"{first.table}.{first.column} should be {first.expected}: {first.shown}.",
                    "Mend the rows, or see --on-misfit and --max-misfits of `graphingest job set`.",
                )
        if rejected is None:
            return None
        return write_rejects(
            rejected, typed_columns(mapping, rejected), self.engine, f"{self.stem}-rejects.parquet"
        )
