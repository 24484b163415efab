"""A run: its jobs' work, a new store generation, and the one commit that makes both the Default Edition."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Literal

from graphingest.errors import GraphingestError, SourceError, UsageError
from graphingest.graphs.components import Graph
from graphingest.graphs.measures import count_triples, footprints
from graphingest.model.description import Job
from graphingest.pipeline.collector import collect, exclusive_work
from graphingest.pipeline.drift import find_drift
from graphingest.pipeline.job_work import JobWork
from graphingest.pipeline.locations import known_source
from graphingest.pipeline.maintenance import open_graph_store
from graphingest.pipeline.run_folder import write_description
from graphingest.progress import Progress
from graphingest.records import datasets, editions, runs
from graphingest.records.datasets import Pipeline
from graphingest.records.files import keep_files
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.runs import JobRun, Run
from graphingest.records.sources import current_schemas, get_source
from graphingest.storage.faults import storage_faults

OnFailure = Literal["keep", "exclude"]


def publish(
    folder: WorkspaceFolder, dataset: str, names: Sequence[str], on_failure: OnFailure, progress: Progress
) -> Run:
    """Run the named jobs, or all, with the mappings as they are."""
    with exclusive_work(folder, progress):
        with folder.transaction() as connection:
            pipeline = datasets.load_pipeline(connection, dataset)
            source = get_source(connection, pipeline.source)
            chosen = dict.fromkeys(
                name if name in pipeline.jobs else datasets.find_job(connection, dataset, name).name
                for name in names
            )
            schemas = current_schemas(connection, source.name).values()
        if gone := pipeline.gone & chosen.keys():
            raise UsageError(
                f"The table of job {min(gone)} is gone.",
                "Its last data stays until `graphingest job remove`.",
            )
        jobs = [
            job
            for name, job in pipeline.jobs.items()
            if name not in pipeline.gone and (not chosen or chosen.keys() & {name, *job.mapping.follows})
        ]
        recorded = {table.id: table for version in schemas for table in version.schema.tables}

        def read(work: JobWork) -> None:
            with known_source(folder, source).open() as database:
                drift = find_drift(
                    jobs,
                    recorded,
                    database,
                    source.name if source.name == dataset else f"{source.name} --dataset {dataset}",
                )
                work.failures |= drift.faults
                work.notes += drift.notes
                work.read(drift.runnable, database)

        return execute_run(folder, pipeline, jobs, read, progress, drop_failed=on_failure == "exclude")


def execute_run(
    folder: WorkspaceFolder,
    pipeline: Pipeline,
    jobs: Sequence[Job],
    read: Callable[[JobWork], None],
    progress: Progress,
    *,
    drop_failed: bool = False,
    save_pipeline: bool = False,
) -> Run:
    """Make the next Default Edition from what `read` loads. The caller is the workspace's writer."""
    start = time.perf_counter()
    with folder.transaction(write=True) as connection:
        run = runs.begin_run(connection, pipeline.dataset)
        edition = editions.default_edition(connection, pipeline.dataset)
        old = None if edition is None else editions.load_edition(connection, edition)
    with (
        _recording_failure(folder, run, jobs, start),
        storage_faults(),
        open_graph_store(folder, progress) as store,
    ):
        work = JobWork(run, pipeline, old.components if old else (), store.engine, progress)
        read(work)
        components = work.components(drop_failed=drop_failed)
        iri = pipeline.vocabulary.namespace.default_edition
        new = Graph(iri, pipeline.vocabulary, components, count_triples(components, store.engine))
        files = write_description(run, new, folder.data)
        synced = store.sync(old, new)
        outcomes = work.outcomes()
        succeeded = any(outcome.status == "succeeded" for outcome in outcomes)
        finished = replace(
            run,
            status="succeeded" if not work.failures else "partial" if succeeded else "failed",
            seconds=round(time.perf_counter() - start, 3),
            added=synced.added,
            removed=synced.removed,
            notes=tuple(work.notes),
            jobs=outcomes,
        )
        with folder.transaction(write=True) as connection:
            if save_pipeline:
                datasets.save_pipeline(connection, pipeline)
            edition = editions.save_default_edition(connection, new, run.number, footprints(new))
            editions.save_generation(connection, synced.generation, {iri: edition})
            keep_files(connection, files, run=run.number)
            runs.finish_run(connection, finished)
    return finished


@contextmanager
def _recording_failure(
    folder: WorkspaceFolder, run: Run, jobs: Sequence[Job], start: float
) -> Iterator[None]:
    """Record a run that ends without its commit. If even that fails, the run shows as interrupted."""
    try:
        yield
    except GraphingestError as error:
        seconds = round(time.perf_counter() - start, 3)
        # A source that cannot be reached fails each job, which leaves the data of each stale.
        failed = (
            JobRun(run.number, job.name, "failed", 0, error=str(error))
            for job in jobs
            if isinstance(error, SourceError)
        )
        with suppress(GraphingestError), storage_faults():
            collect(folder)
            with folder.transaction(write=True) as connection:
                runs.finish_run(
                    connection,
                    replace(run, status="failed", seconds=seconds, error=str(error), jobs=tuple(failed)),
                )
        raise
