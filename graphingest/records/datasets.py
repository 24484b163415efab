"""The records of datasets and of the jobs in their pipelines."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from graphingest.errors import NotFoundError
from graphingest.model.description import Job, Namespace, Vocabulary
from graphingest.model.names import Names
from graphingest.records import tables
from graphingest.records.database import from_json, to_json
from graphingest.records.settings import DatasetSettings
from graphingest.terms.namespaces import STANDARD_PREFIXES

JobState = Literal["published", "stale", "failed", "unpublished", "table gone"]


@dataclass(frozen=True)
class DatasetInfo:
    """A dataset and the size of its Default Edition. `run` made that edition, if there is one yet."""

    name: str
    source: str
    prefix: str
    namespace: str
    graph: str
    run: int | None
    triples: int
    stale_jobs: tuple[str, ...]
    settings: DatasetSettings


@dataclass(frozen=True)
class JobInfo:
    """A job. `run`, `rows` and `triples` describe its data in the Default Edition, if it has any."""

    name: str
    table: str
    class_name: str | None
    state: JobState
    run: int | None
    rows: int | None
    triples: int | None


@dataclass(frozen=True)
class Pipeline:
    """All that a run needs to know of a dataset. A job in `gone` has lost its table and is not run."""

    source: str
    vocabulary: Vocabulary
    settings: DatasetSettings
    names: Names
    jobs: dict[str, Job]
    gone: frozenset[str] = frozenset()

    @property
    def dataset(self) -> str:
        """The dataset's name."""
        return self.vocabulary.namespace.dataset


def _published_jobs() -> sa.Subquery:
    own, members, datasets = tables.components.c, tables.edition_components.c, tables.datasets.c
    query = sa.select(own.dataset, own.job, own.run, own.rows, own.triples)
    return query.where(members.edition == datasets.default_edition, members.component == own.id).subquery()


def list_datasets(connection: sa.Connection, name: str | None = None) -> list[DatasetInfo]:
    """All datasets, or the one with this name if there is one."""
    own, editions = tables.datasets.c, tables.editions.c
    query = sa.select(
        own.name, own.source, own.prefix, own.base_iri, own.settings, editions.run, editions.triples
    )
    query = query.outerjoin(tables.editions, editions.id == own.default_edition).order_by(own.name)
    failing = set(connection.scalars(sa.select(tables.jobs.c.dataset).where(tables.jobs.c.failed).distinct()))
    found = []
    for row in connection.execute(query if name is None else query.where(own.name == name)).all():
        namespace = Namespace(row.base_iri, row.name)
        stale = (
            [job.name for job in list_jobs(connection, row.name) if job.state == "stale"]
            if row.name in failing
            else []
        )
        settings = from_json(DatasetSettings, row.settings)
        found.append(
            DatasetInfo(
                row.name,
                row.source,
                row.prefix,
                namespace.terms,
                namespace.default_edition,
                row.run,
                row.triples or 0,
                tuple(stale),
                settings,
            )
        )
    return found


def get_dataset(connection: sa.Connection, name: str) -> DatasetInfo:
    """The dataset with this name."""
    if found := list_datasets(connection, name):
        return found[0]
    known = connection.scalars(sa.select(tables.datasets.c.name))
    raise NotFoundError(f'There is no dataset "{name}".', name=name, known=known)


def list_jobs(connection: sa.Connection, dataset: str) -> list[JobInfo]:
    """The dataset's jobs, by name."""
    own, published = tables.jobs.c, _published_jobs()
    query = (
        sa.select(own.name, own.table_label, own.class_name, own.gone, own.failed)
        .add_columns(published.c.run, published.c.rows, published.c.triples)
        .outerjoin(published, sa.and_(published.c.dataset == own.dataset, published.c.job == own.name))
    )

    def state(gone: bool, failed: bool, has_data: bool) -> JobState:
        if gone:
            return "table gone"
        if failed:
            return "stale" if has_data else "failed"
        return "published" if has_data else "unpublished"

    return [
        JobInfo(name, table, class_name, state(gone, failed, run is not None), run, rows, triples)
        for name, table, class_name, gone, failed, run, rows, triples in connection.execute(
            query.where(own.dataset == dataset).order_by(own.name)
        )
    ]


def find_job(connection: sa.Connection, dataset: str, name: str) -> JobInfo:
    """The job with this name or, if only one fits, with this table or class in any letter case."""
    jobs = list_jobs(connection, dataset)
    exact = [job for job in jobs if job.name == name]
    alike = [
        job
        for job in jobs
        if name.casefold() in {n.casefold() for n in (job.name, job.table, job.class_name) if n}
    ]
    if len(found := exact or alike) == 1:
        return found[0]
    raise NotFoundError(
        f'Dataset {dataset} has no job "{name}".', name=name, known=(job.name for job in jobs)
    )


def load_pipeline(connection: sa.Connection, dataset: str) -> Pipeline:
    """The dataset's pipeline."""
    info = get_dataset(connection, dataset)
    row = connection.execute(tables.datasets.select().where(tables.datasets.c.name == dataset)).one()
    own = tables.jobs.c
    jobs = connection.execute(tables.jobs.select().where(own.dataset == dataset).order_by(own.name)).all()
    return Pipeline(
        info.source,
        from_json(Vocabulary, row.vocabulary),
        info.settings,
        from_json(Names, row.names),
        {job.name: from_json(Job, job.document) for job in jobs},
        frozenset(job.name for job in jobs if job.gone),
    )


def save_pipeline(connection: sa.Connection, pipeline: Pipeline) -> None:
    """Add a dataset, or replace its model and jobs. Its editions and history stay."""
    name = pipeline.dataset
    values = {
        "settings": to_json(pipeline.settings),
        "vocabulary": to_json(pipeline.vocabulary),
        "names": to_json(pipeline.names),
    }
    prefix = _new_prefix(name, set(connection.scalars(sa.select(tables.datasets.c.prefix))))
    fixed = {
        "name": name,
        "source": pipeline.source,
        "prefix": prefix,
        "base_iri": pipeline.vocabulary.namespace.base,
    }
    connection.execute(
        insert(tables.datasets).values(**fixed, **values).on_conflict_do_update(["name"], set_=values)
    )
    own = tables.jobs.c
    failed = set(connection.scalars(sa.select(own.name).where(own.dataset == name, own.failed)))
    connection.execute(tables.jobs.delete().where(own.dataset == name))
    rows = [
        {
            "dataset": name,
            "name": job.name,
            "table_label": "(query)" if job.table.query else job.table.label,
            "class_name": job.definition and job.definition.name,
            "gone": job.name in pipeline.gone,
            "failed": job.name in failed,
            "document": to_json(job),
        }
        for job in pipeline.jobs.values()
    ]
    if rows:
        connection.execute(tables.jobs.insert(), rows)


def save_settings(connection: sa.Connection, dataset: str, settings: DatasetSettings) -> None:
    """Replace a dataset's settings."""
    connection.execute(
        tables.datasets.update().where(tables.datasets.c.name == dataset).values(settings=to_json(settings))
    )


def mark_jobs(connection: sa.Connection, dataset: str, outcomes: Iterable[tuple[str, bool]]) -> None:
    """Note for each (job, failed) how its last attempt went."""
    own = tables.jobs.c
    update = tables.jobs.update().where(own.dataset == dataset, own.name == sa.bindparam("job"))
    if rows := [{"job": job, "failed": failed} for job, failed in outcomes]:
        connection.execute(update, rows)


def delete_dataset(connection: sa.Connection, name: str) -> None:
    """Forget a dataset with its jobs, runs and editions."""
    connection.execute(tables.datasets.delete().where(tables.datasets.c.name == name))


def _new_prefix(dataset: str, taken: Collection[str]) -> str:
    """A legal SPARQL prefix close to the name, which shadows no other."""
    stem = re.sub(
        r"[^A-Za-z0-9_\-\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u02ff\u0370-\u1fff\u3001-\ud7ff]", "_", dataset
    )
    prefix = stem = stem if stem[0].isalpha() else f"d{stem}"
    number = 1
    while prefix in taken or prefix in STANDARD_PREFIXES:
        number += 1
        prefix = f"{stem}_{number}"
    return prefix
