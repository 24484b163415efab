"""Ingest: registers or reloads a source, updates its dataset's model and mappings, and publishes."""

from dataclasses import replace

import sqlalchemy as sa
from pyoxigraph import NamedNode

from graphingest.errors import ConflictError, MappingError, UsageError
from graphingest.mapping.r2rml.document import read_mapping
from graphingest.model.description import Namespace, Vocabulary
from graphingest.model.documents import common_quads
from graphingest.model.names import Names
from graphingest.pipeline.collector import exclusive_work
from graphingest.pipeline.job_work import JobWork
from graphingest.pipeline.locations import existing_settings, resolve_source, save_location
from graphingest.pipeline.planning import Plan, plan_generated, plan_mapped, read_document
from graphingest.pipeline.publishing import execute_run
from graphingest.pipeline.requests import Ingested, IngestRequest
from graphingest.progress import Progress
from graphingest.records import datasets, sources
from graphingest.records.datasets import Pipeline
from graphingest.records.folder import WorkspaceFolder, read_settings
from graphingest.records.settings import (
    DatasetSettings,
    SourceSettings,
    checked_base,
    checked_name,
)
from graphingest.sources.databases.base import Database
from graphingest.sources.selection import Selection


def ingest(folder: WorkspaceFolder, request: IngestRequest, progress: Progress) -> Ingested:
    """Nothing is recorded, and no workspace is made, unless the source opens."""
    source = resolve_source(folder, request.source, request.name)
    base = request.base_iri and checked_base(request.base_iri)
    mapping = read_document(request.mapping, "mapping") if request.mapping else None
    model = read_document(request.model, "model") if request.model else None
    if request.dataset is not None:
        checked_name(request.dataset, "dataset")
    with source.open() as database, exclusive_work(folder, progress, create=True):
        with folder.transaction() as connection:
            known = existing_settings(connection, source)
            current = _current_pipeline(connection, source.name, request.dataset, base)
            selection = known.selection.extended(request.selection) if known else request.selection
            if known and selection != known.selection:
                _require_sole_reader(connection, source.name, current.dataset)
        current = _with_options(current, mapping, model, request.ntriples)
        with progress.task("Reading the schema"):
            plan = _plan(current, database, selection, request.selection, mapping is not None)
        pipeline = plan.pipeline
        with folder.transaction(write=True) as connection:
            save_location(
                folder,
                connection,
                source,
                SourceSettings(selection=selection, default_schema=database.default_schema),
            )
            if plan.reflection:
                sources.save_schemas(
                    connection, source.name, plan.reflection.schemas, plan.reflection.default_schema
                )
            datasets.save_pipeline(connection, pipeline)
        jobs = [job for name, job in pipeline.jobs.items() if name not in pipeline.gone]

        def read(work: JobWork) -> None:
            work.notes += plan.notes
            work.read(jobs, database)

        run = execute_run(folder, pipeline, jobs, read, progress) if request.publish else None
        return Ingested(source.name, pipeline.dataset, run.notes if run else plan.notes, run)


def _current_pipeline(
    connection: sa.Connection, source: str, dataset: str | None, base: str | None
) -> Pipeline:
    """The pipeline to update, which is empty for a new dataset."""
    if dataset is None:
        fed = [name for known in sources.list_sources(connection, source) for name in known.datasets]
        dataset = fed[0] if len(fed) == 1 else source
    if not datasets.list_datasets(connection, dataset):
        namespace = Namespace(base or read_settings(connection).base_iri, dataset)
        return Pipeline(source, Vocabulary(namespace, mapping_base=base), DatasetSettings(), Names(), {})
    current = datasets.load_pipeline(connection, dataset)
    if current.source != source:
        raise ConflictError(
            f"Dataset {dataset} is fed by the source {current.source}.", "Name another with --dataset."
        )
    if base not in (None, current.vocabulary.namespace.base):
        raise ConflictError(
            f"Dataset {dataset} has the base IRI {current.vocabulary.namespace.base}, which queries use.",
            "Make a new dataset with --dataset, or remove this one first.",
        )
    return current


def _require_sole_reader(connection: sa.Connection, source: str, dataset: str) -> None:
    """A selection belongs to its source, so changing it for one dataset would change others unseen."""
    for other in sources.get_source(connection, source).datasets:
        if other != dataset and datasets.load_pipeline(connection, other).vocabulary.mapping is None:
            raise ConflictError(
                f"The selection of source {source} also decides what dataset {other} holds.",
                "For a selection of its own, ingest the database again under another --name.",
            )


def _with_options(
    current: Pipeline, mapping: str | None, model: str | None, ntriples: bool | None
) -> Pipeline:
    vocabulary, settings = current.vocabulary, current.settings.changed(ntriples=ntriples)
    if mapping is not None:
        vocabulary, settings = replace(vocabulary, mapping=mapping), settings.changed(removed_jobs=())
    if model is not None:
        if vocabulary.mapping is None:
            raise UsageError(
                "--model describes the terms of your own mapping.", "Give that mapping with --mapping."
            )
        vocabulary = replace(vocabulary, model=model)
        common_quads(vocabulary, (), NamedNode(vocabulary.namespace.ontology))  # It must parse.
    return replace(current, vocabulary=vocabulary, settings=settings)


def _plan(
    current: Pipeline, database: Database, selection: Selection, new: Selection, is_new_mapping: bool
) -> Plan:
    if (mapping := current.vocabulary.mapping) is None:
        return plan_generated(current, database, selection, new)
    if new != Selection():
        raise UsageError(
            "A mapping of your own decides what is read.", "Leave out the schema, table and column patterns."
        )
    vocabulary = current.vocabulary
    try:
        return plan_mapped(
            current, database, read_mapping(mapping, vocabulary.mapping_base, vocabulary.namespace.base)
        )
    except MappingError as error:
        if is_new_mapping:
            raise
        hint = f"{error.hint} Edit your mapping to match the source, and give it again with --mapping."
        raise MappingError(error.cause, hint.strip()) from None
