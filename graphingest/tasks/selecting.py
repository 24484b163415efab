"""Which jobs of which datasets a task acts on."""

from collections.abc import Iterable

import sqlalchemy as sa

from graphingest.errors import NotFoundError
from graphingest.model.description import Job
from graphingest.records.pipelines import load_pipeline
from graphingest.records.sources import get_source
from graphingest.sources.selection import matches
from graphingest.tasks.settings import TaskSettings


def _names(job: Job, patterns: Iterable[str], default_schema: str) -> bool:
    path = job.table.schema or default_schema, job.table.name
    return any(pattern == job.name or matches(pattern, path) for pattern in patterns)


def is_selected(job: Job, settings: TaskSettings, default_schema: str) -> bool:
    """Whether a task takes this job of its source. An exclusion wins."""
    is_taken = not settings.tables or _names(job, settings.tables, default_schema)
    return is_taken and not _names(job, settings.exclude_tables, default_schema)


def select_jobs(connection: sa.Connection, source: str, settings: TaskSettings) -> dict[str, tuple[str, ...]]:
    """The jobs in each dataset. A pipeline has jobs only for the tables that the source selects."""
    info = get_source(connection, source)
    if settings.dataset and settings.dataset not in info.datasets:
        raise NotFoundError(
            f'Source {source} feeds no dataset "{settings.dataset}".',
            name=settings.dataset,
            known=info.datasets,
        )
    schema = info.settings.default_schema or ""
    # An ingest goes to the dataset that the source fed last, and so that one must stay the last.
    datasets = sorted(info.datasets, key=lambda name: name == info.settings.dataset)
    return {
        dataset: tuple(
            name
            for name, job in load_pipeline(connection, dataset).live.items()
            if job.source == source and is_selected(job, settings, schema)
        )
        for dataset in ([settings.dataset] if settings.dataset else datasets)
    }
