"""The plan for an erasure."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from graphingest.model.erasures import Erasure, target_of
from graphingest.upkeep.erasing.history import History
from graphingest.upkeep.erasing.holdings import Holding
from graphingest.upkeep.erasing.reports import Erased


@dataclass(frozen=True)
class Cut:
    """`jobs` hold some of what is erased, in the files `holdings`. `dropped` has the columns each loses."""

    erasure: Erasure
    jobs: frozenset[str]
    holdings: list[Holding]
    report: Erased
    dropped: dict[str, set[str]] = field(default_factory=dict)


def blank_erasure(history: History) -> Erasure:
    """An erasure of nothing yet from the job's table."""
    job, now = history.job, datetime.now(UTC).replace(microsecond=0)
    return Erasure(job.name, job.source, target_of(job).table.id, now)
