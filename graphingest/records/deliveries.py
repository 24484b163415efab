"""The records of what has been delivered to the user's own triple stores."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from graphingest.errors import ConflictError
from graphingest.records import tables
from graphingest.records.database import from_json, to_json
from graphingest.records.tasks import task_by_id
from graphingest.reports.blocks import Report, notes
from graphingest.reports.reportable import Reportable

_own = tables.deliveries.c


@dataclass(frozen=True)
class Sent:
    """The edition of a run. Erasing rows from it leaves another number of `triples`.

    A graphmart, or an edition that is not the default one, has a `digest` in place of a run.
    """

    run: int
    triples: int
    digest: str = ""


@dataclass(frozen=True)
class Delivered:
    """What a remote graph holds: `whole`, and the first `done` triples of the change to `begun`.

    Without either, nothing is known of its contents. `dataset` can be a graphmart. `store`
    is a digest of the URL.
    """

    dataset: str
    store: str
    graph: str
    whole: Sent | None = None
    begun: Sent | None = None
    done: int = 0


@dataclass(frozen=True)
class Delivery(Reportable):
    """What was sent to `graph`. `counted` is what the store then had, or None if it answers no query."""

    graph: str
    added: int
    removed: int
    counted: int | None
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"Delivered {self.added:,} new and {self.removed:,} removed triples."

    def _report(self) -> Report:
        yield str(self)
        if self.counted is not None:
            yield f"The store counts {self.counted:,} in <{self.graph}>."
        yield from notes(self.notes)


def list_deliveries(connection: sa.Connection, task: int | None) -> list[Delivered]:
    """The graphs that a task has written to, or with None the `deliver` command."""
    query = sa.select(_own.document).where(_own.task == task).order_by(_own.graph)
    return [from_json(Delivered, document) for document in connection.scalars(query)]


def require_no_rival(connection: sa.Connection, task: int | None, state: Delivered) -> None:
    """Refuse a graph that another task delivers to. Each would build on what the other has since changed."""
    others = sa.select(tables.tasks.c.name, tables.tasks.c.source).join(tables.deliveries)
    rivals = others.where(_own.store == state.store, _own.graph == state.graph, _own.task != task)
    if rival := connection.execute(rivals).first():
        name, source = rival
        raise ConflictError(
            f"Task {name} of {source} already delivers to the graph <{state.graph}> of this store.",
            "It delivers every new edition, whichever task has published it. Let one task deliver.",
        )


def save_delivery(connection: sa.Connection, task: int | None, state: Delivered) -> None:
    """Record what a graph holds."""
    require_no_rival(connection, task, state)
    row = {"task": task, "store": state.store, "graph": state.graph, "dataset": state.dataset}
    connection.execute(
        tables.deliveries.insert().prefix_with("OR REPLACE"), row | {"document": to_json(state)}
    )


def delete_deliveries(connection: sa.Connection, task: int, dataset: str | None = None) -> None:
    """Forget where a task has delivered one dataset, or all."""
    which = sa.true() if dataset is None else _own.dataset == dataset
    connection.execute(tables.deliveries.delete().where(_own.task == task, which))


def distrust_deliveries(connection: sa.Connection, owners: Collection[str] | None = None) -> list[str]:
    """Have the remote graphs of some datasets and graphmarts, or of all, replaced at the next delivery.

    Gives what must run for that.
    """
    which = sa.true() if owners is None else _own.dataset.in_(owners)
    for row in (rows := connection.execute(tables.deliveries.select().where(which)).all()):
        save_delivery(connection, row.task, Delivered(row.dataset, row.store, row.graph))
    return sorted(
        {f"task {task_by_id(connection, r.task)}" if r.task else f"`deliver {r.dataset}`" for r in rows}
    )
