"""Handles on datasets, their jobs and their runs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from graphingest.api.context import Context, Target, as_tuple
from graphingest.errors import GraphingestError, UsageError
from graphingest.query.results import QueryResult
from graphingest.records import datasets, runs
from graphingest.records.datasets import DatasetInfo, JobInfo
from graphingest.records.runs import JobRun, Run
from graphingest.records.settings import DatasetSettings
from graphingest.storage.faults import storage_faults

Part = Literal["data", "model", "mapping", "shapes"]


class JobsFailedError(GraphingestError):
    """Some jobs of `run` failed. The others have been published."""

    def __init__(self, run: Run, jobs: Iterable[JobInfo]) -> None:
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


class Dataset:
    """A model, its mappings, its pipeline and its editions."""

    def __init__(self, context: Context, name: str) -> None:
        self._context = context
        self.name = name
        self.jobs = Jobs(context, name)
        self.runs = Runs(context, name)

    def __repr__(self) -> str:
        return f"<Dataset {self.name}>"

    def info(self) -> DatasetInfo:
        """The dataset's names and settings, and the state of its Default Edition."""
        with self._context.reading() as connection:
            return datasets.get_dataset(connection, self.name)

    def set(self, *, ntriples: bool | None = None) -> DatasetSettings:
        """Change the settings that are given. `ntriples` is whether runs write gzipped N-Triples."""
        with self._context.editing() as connection:
            settings = datasets.get_dataset(connection, self.name).settings.changed(ntriples=ntriples)
            datasets.save_settings(connection, self.name, settings)
        return settings

    @storage_faults()
    def publish(
        self, jobs: str | Iterable[str] | None = None, *, on_failure: Literal["keep", "exclude"] = "keep"
    ) -> Run:
        """Run all jobs, or those named, and send the difference to the store.

        If some fail, the others are published and JobsFailedError is raised. A failed job's older data
        stays in the Default Edition, unless `on_failure` is "exclude".
        """
        from graphingest.pipeline.publishing import publish

        if on_failure not in ("keep", "exclude"):
            raise UsageError(f'on_failure cannot be "{on_failure}".', 'Give "keep" or "exclude".')
        run = publish(
            self._context.folder, self.name, as_tuple(jobs, "jobs"), on_failure, self._context.progress
        )
        return require_success(run, self)

    def query(self, query: str, *, timeout: float | None = None) -> QueryResult:
        """Run a SPARQL query on the Default Edition. `:` stands for this dataset's model."""
        return self._context.query(query, self.name, timeout)

    def export(self, output: Target, *, part: Part = "data", format: str | None = None) -> None:
        """Write a part of the Default Edition to a file or a binary stream."""
        self._context.export(self.name, output, part, format)


def require_success(run: Run, dataset: Dataset) -> Run:
    """The run, unless a job of it failed."""
    if run.status != "succeeded":
        raise JobsFailedError(run, dataset.jobs)
    return run


class Datasets:
    """A workspace's datasets, by name."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getitem__(self, name: str) -> Dataset:
        return Dataset(self._context, Dataset(self._context, name).info().name)

    def __iter__(self) -> Iterator[Dataset]:
        return (Dataset(self._context, info.name) for info in self.list())

    def __contains__(self, name: object) -> bool:
        return any(info.name == name for info in self.list())

    def list(self) -> list[DatasetInfo]:
        """All datasets."""
        if not self._context.folder.exists:
            return []
        with self._context.reading() as connection:
            return datasets.list_datasets(connection)

    @storage_faults()
    def remove(self, name: str) -> None:
        """Delete a dataset with its graphs, files and history. Its source stays."""
        from graphingest.pipeline.removal import remove_dataset

        remove_dataset(self._context.folder, name, self._context.progress)
