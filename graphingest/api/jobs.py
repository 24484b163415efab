"""Handles on a dataset's jobs, and on runs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from graphingest.api.context import Context, PathLike
from graphingest.errors import GraphingestError, UsageError
from graphingest.model.edits import JobEdit
from graphingest.pipeline.documents import read_document
from graphingest.pipeline.plans import Plan
from graphingest.records import datasets, runs
from graphingest.records.datasets import JobInfo
from graphingest.records.pipelines import Pipeline
from graphingest.records.runs import JobRun, Run
from graphingest.storage.faults import storage_faults


class JobsFailedError(GraphingestError):
    """Some jobs of `run` failed. The others have been published. An ingest also gives its `plan`."""

    def __init__(self, run: Run, jobs: Iterable[JobInfo], plan: Plan | None = None) -> None:
        kept = {job.name: job.run for job in jobs}
        reports: list[str] = []
        for failed in (each for each in run.jobs if each.status == "failed"):
            cause, _, hint = (failed.error or "").partition("\n")
            number = kept.get(failed.job)
            data = f"keeps this job's data from run {number}" if number else "has no data of this job"
            reports += filter(
                None, [f"Job {failed.job} failed: {cause}", f"The Default Edition {data}.", hint]
            )
        super().__init__("\n".join(reports))
        self.run = run
        self.plan = plan


class Jobs:
    """A dataset's jobs, by the name of the job, its table or its class."""

    def __init__(self, context: Context, dataset: str) -> None:
        self._context = context
        self._dataset = dataset

    def __getitem__(self, name: str) -> JobInfo:
        with self._context.reading() as connection:
            return datasets.find_job(connection, self._dataset, name)

    def __iter__(self) -> Iterator[JobInfo]:
        return iter(self.list())

    def history(self, name: str) -> list[JobRun]:
        """The job's part in each run, oldest first."""
        with self._context.reading() as connection:
            return runs.job_history(
                connection, self._dataset, datasets.find_job(connection, self._dataset, name).name
            )

    def list(self) -> list[JobInfo]:
        """All jobs."""
        with self._context.reading() as connection:
            return datasets.list_jobs(connection, self._dataset)

    def set(self, name: str, *, subject: str | None = None, mapping: PathLike | None = None) -> Plan:
        """Give a job a template for its rows' IRIs, or an R2RML file that replaces its whole mapping."""
        if (subject is None) == (mapping is None):
            raise UsageError(
                "Give either a subject template or a mapping.", "See `graphingest job set --help`."
            )
        job, text = self[name].name, None if mapping is None else read_document(Path(mapping), "mapping")

        def change(pipeline: Pipeline) -> Pipeline:
            if job not in pipeline.bindings:
                raise UsageError(f"Job {job} comes from a mapping of your own.", "Change that mapping.")
            old = pipeline.edits.jobs.get(job, JobEdit())
            if subject is not None and old.mapping:
                hint = "Change that mapping, or go back with `graphingest job reset`."
                raise UsageError(f"Job {job} has a mapping of your own, which names its rows.", hint)
            return pipeline.edited(jobs=pipeline.edits.jobs | {job: JobEdit(subject=subject, mapping=text)})

        return self._context.edit(self._dataset, f"job set {job}", change)

    def reset(self, name: str) -> Plan:
        """Give a job its generated subject template and mapping again."""

        def change(pipeline: Pipeline) -> Pipeline:
            job = name if name in pipeline.edits.jobs else self[name].name
            return pipeline.edited(
                jobs={other: edit for other, edit in pipeline.edits.jobs.items() if other != job}
            )

        return self._context.edit(self._dataset, f"job reset {name}", change)

    @storage_faults()
    def remove(self, name: str) -> None:
        """Take the job out of the pipeline, and its data and the links to it out of the Default Edition."""
        from graphingest.pipeline.removal import remove_job

        remove_job(self._context.folder, self._dataset, name, self._context.progress)


class Runs:
    """The runs of a workspace or of one dataset, by number."""

    def __init__(self, context: Context, dataset: str | None = None) -> None:
        self._context = context
        self._dataset = dataset

    def __getitem__(self, number: int) -> Run:
        with self._context.reading() as connection:
            return self._as_it_stands(runs.get_run(connection, number, self._dataset))

    def __iter__(self) -> Iterator[Run]:
        return iter(self.list())

    def list(self) -> list[Run]:
        """All runs, oldest first."""
        if not self._context.folder.exists:
            return []
        with self._context.reading() as connection:
            return [self._as_it_stands(run) for run in runs.list_runs(connection, self._dataset)]

    def _as_it_stands(self, run: Run) -> Run:
        has_died = run.status == "running" and not self._context.folder.has_writer()
        return replace(run, status="interrupted") if has_died else run

    @storage_faults()
    def remove(self, number: int) -> None:
        """Forget a past run, and delete those of its files that no other edition uses."""
        from graphingest.pipeline.removal import remove_run

        remove_run(self._context.folder, self[number].number, self._context.progress)
