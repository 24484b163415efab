"""A run: its jobs' work, a new store generation, and the one commit that makes both the Default Edition."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Literal

from graphingest.errors import GraphingestError, SourceError, UsageError
from graphingest.graphs.components import Graph
from graphingest.graphs.measures import count_triples, footprints
from graphingest.model.description import Job
from graphingest.pipeline.collector import collect, exclusive_work
from graphingest.pipeline.describing import tied_jobs
from graphingest.pipeline.drift import find_drift
from graphingest.pipeline.job_work import JobWork
from graphingest.pipeline.locations import known_source
from graphingest.pipeline.maintenance import open_graph_store
from graphingest.pipeline.plans import edit_notes
from graphingest.pipeline.run_folder import write_description
from graphingest.progress import Progress
from graphingest.records import datasets, editions, runs
from graphingest.records.files import keep_files
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.pipelines import Pipeline, load_pipeline, save_pipeline
from graphingest.records.runs import JobRun, Run
from graphingest.records.sources import SourceInfo, get_source
from graphingest.storage.faults import storage_faults

OnFailure = Literal["keep", "exclude"]


def publish(
    folder: WorkspaceFolder, dataset: str, names: Sequence[str], on_failure: OnFailure, progress: Progress
) -> Run:
    """Run the named jobs, or all, with the mappings as they are."""
    with exclusive_work(folder, progress):
        with folder.transaction() as connection:
            pipeline = load_pipeline(connection, dataset)
            feeding = {name: get_source(connection, name) for name in pipeline.sources}
            chosen = [
                name if name in pipeline.jobs else datasets.find_job(connection, dataset, name).name
                for name in names
            ]
        for name in pipeline.gone.keys() & chosen:
            raise UsageError(
                f"The {pipeline.gone[name].split()[0]} of job {name} is gone.",
                "Its last data stays until `graphingest job remove`.",
            )

        def read(work: JobWork) -> None:
            tied = tied_jobs(pipeline, work.previous, chosen) if chosen else {}
            for needed, needing in tied.items():
                work.notes.append(
                    f"Job {needed} is run too, so that its links with {needing} reach their rows."
                )
            work.notes += edit_notes(pipeline)
            jobs = _with_followers(pipeline, [*chosen, *tied])
            for source in feeding.values():
                own = [job for job in jobs if job.source == source.name]
                try:
                    if own:
                        _read_source(folder, source, own, work, dataset)
                except SourceError as error:
                    if len(own) == len(jobs):
                        raise
                    work.failures |= {job.name: str(error) for job in own}

        jobs = _with_followers(pipeline, chosen)
        return execute_run(folder, pipeline, jobs, read, progress, drop_failed=on_failure == "exclude")


def _with_followers(pipeline: Pipeline, chosen: Collection[str]) -> list[Job]:
    wanted = set(chosen)
    return [job for name, job in pipeline.live.items() if not wanted or wanted & {name, *job.mapping.follows}]


def _read_source(
    folder: WorkspaceFolder, source: SourceInfo, jobs: Sequence[Job], work: JobWork, dataset: str
) -> None:
    arguments = source.name if source.settings.dataset == dataset else f"{source.name} --dataset {dataset}"
    with known_source(folder, source).open() as database:
        drift = find_drift(jobs, database, f"graphingest ingest {arguments}")
        work.failures |= drift.faults
        work.notes += drift.notes
        work.read(drift.runnable, database)


def execute_run(
    folder: WorkspaceFolder,
    pipeline: Pipeline,
    jobs: Sequence[Job],
    read: Callable[[JobWork], None],
    progress: Progress,
    *,
    drop_failed: bool = False,
    cause: str | None = None,
) -> Run:
    """Make the next Default Edition from what `read` loads. The caller is the workspace's writer.

    Given a `cause`, the same commit saves the pipeline.
    """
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
        iri, vocabulary = pipeline.namespace.default_edition, pipeline.vocabulary([c.job for c in components])
        new = Graph(iri, vocabulary, components, count_triples(components, store.engine))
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
            if cause:
                save_pipeline(connection, pipeline, cause)
            edition = editions.save_default_edition(connection, new, run.number, footprints(new))
            editions.save_generation(connection, synced.generation, {(old or new).iri: None, iri: edition})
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
