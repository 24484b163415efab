"""The handle on runs."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

import sqlalchemy as sa

from graphingest import display
from graphingest.api.activity import follow
from graphingest.api.context import Context
from graphingest.api.editors import run_for
from graphingest.api.listed import listed
from graphingest.errors import NotFoundError, UsageError
from graphingest.plans.plans import Plan
from graphingest.publish.failed_jobs import JobsFailedError
from graphingest.records import datasets, runs
from graphingest.records.activity import Signals
from graphingest.records.run_summaries import RunSummary, last_summaries, newest_summaries
from graphingest.records.runs import Run
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable, report_of
from graphingest.storage.faults import storage_faults


def require_success(run: Run, context: Context, plan: Plan | None = None) -> Run:
    """The run, unless a job of it failed."""
    if run.status != "succeeded":
        with context.reading() as connection:
            raise JobsFailedError(run, datasets.list_jobs(connection, run.dataset), plan)
    return run


class Runs(Reportable):
    """The runs of a workspace or of one dataset, by number."""

    def __init__(self, context: Context, dataset: str | None = None) -> None:
        self._context = context
        self._dataset = dataset

    def __getitem__(self, number: int) -> Run:
        with self._context.reading() as connection:
            return self._as_it_stands(runs.get_run(connection, number, self._dataset))

    def __iter__(self) -> Iterator[Run]:
        return iter(self.list())

    @listed(display.runs.run_list)
    def list(self) -> list[Run]:
        """All runs, oldest first."""
        if not self._context.folder.exists:
            return []
        with self._context.reading() as connection:
            return [self._as_it_stands(run) for run in runs.list_runs(connection, self._dataset)]

    def recent(self, limit: int = 50, *, before: int | None = None) -> Sequence[RunSummary]:
        """The newest runs, or the newest below the number `before`, without their jobs."""
        return self._summaries(lambda connection: newest_summaries(connection, self._dataset, limit, before))

    def last_of(self, datasets: Collection[str]) -> dict[str, RunSummary]:
        """The last run of each of these datasets that has one."""
        return {
            run.dataset: run
            for run in self._summaries(lambda connection: last_summaries(connection, datasets))
        }

    def _summaries(self, read: Callable[[sa.Connection], Sequence[RunSummary]]) -> Sequence[RunSummary]:
        if not self._context.folder.exists:
            return []
        with self._context.reading() as connection:
            found = read(connection)
        return [
            replace(run, status=self[run.number].status) if run.status == "running" else run for run in found
        ]

    def _as_it_stands(self, run: Run) -> Run:
        return run_for(self._context.caller, self._with_status(run))

    def _with_status(self, run: Run) -> Run:
        folder = self._context.folder
        if run.status != "running":
            return run
        if folder.has_writer():
            return replace(run, activity=Signals.of_run(folder, run.number).read_activity())
        with self._context.reading() as connection:  # It may have ended well in the meantime.
            run = runs.get_run(connection, run.number)
        return replace(run, status="interrupted") if run.status == "running" else run

    def last(self) -> Run:
        """The newest run."""
        with self._context.reading() as connection:
            number = runs.newest_run(connection, self._dataset)
        if number is None:
            raise NotFoundError("There is no run yet.", "Start one with `graphingest publish DATASET`.")
        return self[number]

    def watch(self, number: int) -> Iterator[Run]:
        """The run each time its activity changes, and last as it has ended."""
        return follow(lambda: self[number])

    @storage_faults()
    def cancel(self, number: int) -> Run:
        """Stop a run of any process, and give it as it has ended. It may just have got to its commit."""
        if (status := self[number].status) != "running":
            raise UsageError(f"Run {number} is not running: its status is {status}.")
        Signals.of_run(self._context.folder, number).request_cancel()
        *_, run = self.watch(number)
        return run

    @storage_faults()
    def resume(self, number: int) -> Run:
        """Start a run of only those jobs that this one failed or did not finish, with the same load."""
        from graphingest.publish.publish import resume

        context = self._context
        return require_success(resume(context.folder, self[number].number, context.progress), context)

    @storage_faults()
    def remove(self, number: int) -> None:
        """Forget a past run, and delete those of its files that no other edition uses."""
        from graphingest.history.removal import remove_run

        remove_run(self._context.folder, self[number].number, self._context.progress)

    def _report(self) -> Report:
        return report_of(self.list())
