"""Removing sources, datasets, jobs and runs, with whatever only they keep alive."""

from dataclasses import replace

import sqlalchemy as sa

from graphingest.errors import ConflictError
from graphingest.model.generation import without_links
from graphingest.pipeline.collector import exclusive_work
from graphingest.pipeline.maintenance import open_graph_store
from graphingest.pipeline.publishing import execute_run
from graphingest.progress import Progress
from graphingest.records import datasets, editions, runs, sources
from graphingest.records.files import request_sweeps_of
from graphingest.records.folder import WorkspaceFolder


def remove_source(folder: WorkspaceFolder, name: str, progress: Progress) -> None:
    """Forget a source that feeds no dataset, and its password."""
    with exclusive_work(folder, progress), folder.transaction(write=True) as connection:
        if fed := sources.get_source(connection, name).datasets:
            raise ConflictError(
                f"Source {name} feeds {', '.join(fed)}.", f"Run `graphingest dataset remove {fed[0]}` first."
            )
        sources.delete_source(connection, name)
        folder.set_secret(name, None)


def remove_dataset(folder: WorkspaceFolder, name: str, progress: Progress) -> None:
    """Remove a dataset's graphs, files and history."""
    with exclusive_work(folder, progress), open_graph_store(folder, progress) as store:
        with folder.transaction() as connection:
            edition = editions.default_edition(connection, datasets.get_dataset(connection, name).name)
        generation = None if edition is None else store.sync(store.load_edition(edition), None).generation
        with folder.transaction(write=True) as connection:
            request_sweeps_of(connection, name)
            datasets.delete_dataset(connection, name)
            if generation:
                editions.save_generation(connection, generation)


def remove_job(folder: WorkspaceFolder, dataset: str, name: str, progress: Progress) -> None:
    """Take a job out of its pipeline. A run that reads nothing takes its data out of the edition."""
    with exclusive_work(folder, progress):
        with folder.transaction() as connection:
            current = datasets.load_pipeline(connection, dataset)
            name = datasets.find_job(connection, dataset, name).name
            is_published = editions.default_edition(connection, dataset) is not None
        namespace = current.vocabulary.namespace
        pipeline = replace(
            current,
            settings=current.settings.changed(removed_jobs=(*current.settings.removed_jobs, name)),
            jobs={
                other: without_links(job, {name}, namespace)
                for other, job in current.jobs.items()
                if name not in (other, *job.mapping.follows)
            },
            gone=current.gone - {name},
        )
        if is_published:
            note = f"Job {name} was removed."
            execute_run(
                folder, pipeline, (), lambda work: work.notes.append(note), progress, save_pipeline=True
            )
        else:
            with folder.transaction(write=True) as connection:
                datasets.save_pipeline(connection, pipeline)


def remove_run(folder: WorkspaceFolder, number: int, progress: Progress) -> None:
    """Forget a run. Those of its files that other runs' editions use are spared."""
    with exclusive_work(folder, progress), folder.transaction(write=True) as connection:
        dataset = _require_past(connection, number)
        request_sweeps_of(connection, dataset)
        runs.delete_run(connection, number)
        editions.delete_unused_components(connection, dataset)


def _require_past(connection: sa.Connection, number: int) -> str:
    dataset = runs.get_run(connection, number).dataset
    if datasets.get_dataset(connection, dataset).run == number:
        raise ConflictError(
            f"Run {number} made the current Default Edition of {dataset}.",
            "Publish again first, or remove the dataset.",
        )
    return dataset
