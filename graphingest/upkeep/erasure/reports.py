"""What an erasure is asked to do, and what it reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from graphingest.policy.erasures import Erasure
from graphingest.reports.reportable import Reportable

Key = str | Sequence[str]


@dataclass(frozen=True)
class EraseRequest:
    """The rows of a table that have `keys` in the columns `by`, by default in its key, or else a `column`.

    New rows that have taken keys which were erased before stay, unless `reused` is set.
    """

    dataset: str
    table: str
    keys: tuple[Key, ...] = ()
    by: tuple[str, ...] = ()
    column: str | None = None
    even_if_absent: bool = False
    reused: bool = False


@dataclass(frozen=True)
class Referring:
    """The keys of a job's rows in the Default Edition whose `columns` refer to an erased row."""

    job: str
    columns: tuple[str, ...]
    keys: tuple[str, ...]


@dataclass(frozen=True)
class Erased(Reportable):
    """What an erasure took or, without a `number`, would take: rows with `keys` in `by`, or `columns`.

    `row_versions` counts the stored copies of the rows, and `files` the Parquet files that are written anew.
    `views` are the jobs of views and queries that repeat the rows, and lose them too.
    `nested` are those of the tables that have rows within them, which go with them.
    `remains` has a sentence on each place that the erasure does not reach.
    """

    dataset: str
    job: str
    by: tuple[str, ...] = ()
    keys: int = 0
    row_versions: int = 0
    views: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    files: int = 0
    graphmarts: tuple[str, ...] = ()
    referring: tuple[Referring, ...] = ()
    remains: tuple[str, ...] = ()
    heirs: tuple[str, ...] = ()
    number: int | None = None
    nested: tuple[str, ...] = ()


@dataclass(frozen=True)
class ErasureInfo:
    """An erasure in force: of the rows with so many `keys` in the columns `by`, or of a `column`."""

    number: int
    job: str
    made_at: datetime
    finished: bool
    keys: int
    by: tuple[str, ...]
    column: str | None

    @classmethod
    def of(cls, erasure: Erasure) -> "ErasureInfo":
        """What may be shown of an erasure, which is not its digests."""
        by = tuple(names[-1] for matcher in erasure.matchers[:1] for names in matcher.columns)
        column = erasure.column[-1] if erasure.column else None
        return cls(erasure.number, erasure.job, erasure.made_at, erasure.finished, erasure.keys, by, column)
