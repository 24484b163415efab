"""The Default Editions that a dataset's runs have left."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from graphingest.records import tables


@dataclass(frozen=True)
class PastEdition:
    """The Default Edition as a run left it. `added` and `removed` count the triples that the run changed."""

    run: int
    started_at: datetime
    status: str
    triples: int
    added: int | None
    removed: int | None


def list_past(
    connection: sa.Connection, dataset: str, skip: int, limit: int
) -> tuple[int, list[PastEdition]]:
    """How many there are, and some of them, newest first."""
    own, runs = tables.editions.c, tables.runs.c
    query = sa.select(runs.id, runs.started_at, runs.status, own.triples, runs.added, runs.removed).where(
        own.run == runs.id, own.dataset == dataset
    )
    total = connection.execute(sa.select(sa.func.count()).select_from(query.subquery())).scalar_one()
    rows = connection.execute(query.order_by(runs.id.desc()).offset(min(skip, total)).limit(limit))
    return total, [PastEdition(run, datetime.fromisoformat(at), *rest) for run, at, *rest in rows]
