"""What each kind of task does."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial, reduce

from graphingest.changes import Change
from graphingest.errors import (
    BusyError,
    CancelledError,
    GraphingestError,
    Message,
    Remedy,
    UsageError,
    edited,
)
from graphingest.load.control import Control
from graphingest.plans.plans import BreakingChangeError
from graphingest.plans.requests import IngestRequest, PlanOptions
from graphingest.plurals import counted
from graphingest.publish.failed_jobs import JobsFailedError
from graphingest.publish.ingest import ingest
from graphingest.publish.publish import publish
from graphingest.records.datasets import get_dataset, list_jobs
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.runs import Run, RunRequest
from graphingest.records.sources import SourceInfo, get_source
from graphingest.records.tasks import StoredTask
from graphingest.source_setup.registration import reload_source
from graphingest.storage.faults import storage_faults
from graphingest.tasks.chosen_jobs import absent_tables, is_selected, select_jobs
from graphingest.tasks.delivery import Destination, deliver
from graphingest.tasks.logs import LiveFolder
from graphingest.tasks.settings import TaskSettings
from graphingest.upkeep.cleanup import clean_storage


@dataclass
class TaskWork:
    """One execution's work, and what it has come to. A failure for one dataset does not stop the others."""

    folder: WorkspaceFolder
    task: StoredTask
    settings: TaskSettings
    live: LiveFolder
    control: Control
    results: list[str] = field(default_factory=list)
    errors: list[GraphingestError] = field(default_factory=list)
    runs: list[int] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)

    def carry_out(self) -> None:
        """Do what the task's kind says."""
        with self.folder.transaction() as connection:
            source = get_source(connection, self.task.source)
            jobs = select_jobs(connection, source, self.settings)
            if self.settings.kind == "transfer" and any(jobs.values()):
                self.errors += absent_tables(connection, source, self.settings, self.settings.tables)
        match self.settings.kind:
            case "metadata":
                self._import_metadata(list(jobs))
            case "transfer":
                self._transfer(jobs)
            case "storage":
                self._clean(source)

    @contextmanager
    def _step(self) -> Iterator[None]:
        try:
            with storage_faults():
                yield
        except (CancelledError, BusyError):
            raise
        except GraphingestError as error:
            self.errors.append(error)

    def _note(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.control.note("Note: " + note)

    def _import_metadata(self, datasets: list[str]) -> None:
        versions = reload_source(self.folder, self.task.source, (), self.control)
        self.changes += (change for version in versions for change in version.changes)
        for change in self.changes:
            self.live.write(f"{'Breaking change' if change.breaking else 'Change'}: {change}")
        count, breaking = len(self.changes), sum(each.breaking for each in self.changes)
        self.results.append(
            f"The schemas have {counted(count, 'change')}, {breaking:,} breaking."
            if count
            else "The schemas have not changed."
        )
        for dataset in datasets if self.settings.reingest else ():
            with self._step():
                self._reingest(dataset)

    def _reingest(self, dataset: str) -> None:
        """Ingest if the plan has differences. An earlier reload than this one may have found the change."""

        def request(proceeding: PlanOptions) -> IngestRequest:
            return IngestRequest(self.task.source, None, dataset, proceeding=proceeding)

        plan = ingest(self.folder, request(PlanOptions(dry_run=True)), self.control).plan
        if not plan.differences:
            self._note(plan.notes)
            return
        with self.folder.transaction() as connection:
            is_published = get_dataset(connection, dataset).run is not None
        try:
            done = ingest(
                self.folder, request(PlanOptions(publish=is_published, refuse_breaking=True)), self.control
            )
        except BreakingChangeError as error:
            command = Remedy("ingest", self.task.source, dataset=dataset, allow_breaking=True)
            self._note(error.plan.notes)
            error.hint = Message("To accept it, run {}.", command)
            raise
        for change in done.plan.differences:
            self.live.write(f"In {dataset}: {change}")
        self.results.append(f"Ingested into {dataset}.")
        if done.run:
            self._report(done.run)
        else:
            self._note(done.plan.notes)

    def _transfer(self, jobs: dict[str, tuple[str, ...]]) -> None:
        settings = self.settings
        if not any(jobs.values()):
            raise UsageError(
                f"Source {self.task.source} has no table in a dataset that this task selects.",
                "Ingest the source, or change the task's tables.",
            )
        if settings.graph and len(jobs) > 1:
            raise UsageError(
                f"The graph <{settings.graph}> can hold one dataset, and the source feeds {len(jobs)}.",
                Message("Choose one with {task set dataset=}."),
            )
        for dataset in filter(jobs.get, jobs):
            request = RunRequest.of(jobs[dataset], settings.run_options)
            with self._step():
                self._report(publish(self.folder, dataset, request, self.control))
            if settings.deliver_to:  # Even after a failure: the store may be behind the edition that stays.
                with self._step():
                    to = Destination.of_task(self.folder, self.task, settings)
                    self.results.append(str(deliver(self.folder, dataset, to, self.control)))

    def _report(self, run: Run) -> None:
        self.runs.append(run.number)
        for job in run.jobs:
            if job.status != "failed":
                load = f", {job.load} load" if job.load else ""
                reason = f" ({job.reason})" if job.reason else ""
                self.live.write(f"Job {job.job} {job.status}: {job.rows or 0:,} rows{load}{reason}.")
        # Nobody may be there to read a note, so these fail the execution, whose error ends the log.
        self.errors += map(GraphingestError, run.later_errors)
        without_errors = partial(reduce, str.removesuffix, run.later_errors)
        self._note(filter(None, (edited(each, without_errors) for each in run.all_notes)))
        if run.status != "succeeded":
            with self.folder.transaction() as connection:
                self.errors.append(JobsFailedError(run, list_jobs(connection, run.dataset)))
        change = f"added {run.added or 0:,} triples and removed {run.removed or 0:,}"
        self.results.append(f"Run {run.number} of {run.dataset} {change}.")

    def _clean(self, source: SourceInfo) -> None:
        settings = self.settings
        chosen = (
            partial(is_selected, source, settings) if settings.tables or settings.exclude_tables else None
        )
        report = clean_storage(
            self.folder,
            settings.storage,
            self.control,
            source=source.name,
            dataset=settings.dataset or None,
            chosen=chosen,
        )
        for action in report.actions:
            self.live.write(str(action))
        self._note(report.notes)
        self.results.append(report.summary)
