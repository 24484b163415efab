"""Decides a dataset's jobs from its source: generated ones, or those of the user's own mapping."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

from graphingest.errors import MappingError
from graphingest.mapping.r2rml.document import TriplesMap
from graphingest.mapping.r2rml.resolution import resolve_mapping
from graphingest.mapping.rules import in_one_graph
from graphingest.model.description import Job
from graphingest.model.generation import generate_jobs, without_columns, without_links
from graphingest.records.datasets import Pipeline
from graphingest.sources.databases.base import Database
from graphingest.sources.reflection import Reflection, reflect
from graphingest.sources.selection import Selection, matches

MAX_DOCUMENT_BYTES = 100 << 20


@dataclass(frozen=True)
class Plan:
    """A pipeline as an ingest would leave it. `reflection` is None for a user's mapping."""

    pipeline: Pipeline
    reflection: Reflection | None
    notes: tuple[str, ...]


def plan_generated(current: Pipeline, database: Database, selection: Selection, new: Selection) -> Plan:
    """A job for each selected table. The job of a table that has gone is kept, with its data."""
    reflection = reflect(database, selection, new, [job.table for job in current.jobs.values()])
    namespace, names, default = (
        current.vocabulary.namespace,
        deepcopy(current.names),
        reflection.default_schema,
    )
    # A job that was removed comes back when its table is asked for again.
    asked_for = {
        names.job_of(table.id)
        for table in reflection.tables
        if any(matches(pattern, (table.schema or default, table.name)) for pattern in new.tables)
    }
    removed = tuple(name for name in current.settings.removed_jobs if name not in asked_for)
    tables = [table for table in reflection.tables if names.job_of(table.id) not in removed]
    jobs = {job.name: job for job in generate_jobs(tables, names, namespace)}
    gone = {}
    for name, job in current.jobs.items():
        table = job.table
        if table.id not in reflection.existing and not selection.excludes_table(
            table.schema or default, table.name
        ):
            excluded = {
                column for column in table.by_name if selection.excludes_column(table, column, default)
            }
            # Rows cannot be given new IRIs without their table, so excluding the key takes the whole job.
            if not excluded & set(job.mapping.extraction.identity):
                gone[name] = without_columns(job, excluded, namespace)
    dropped = current.jobs.keys() - jobs.keys() - gone.keys()
    jobs |= {name: without_links(job, dropped, namespace) for name, job in gone.items()}
    notes = [
        f"The table of job {name} is gone. Its last data stays until `graphingest job remove`."
        for name in gone
    ]
    settings = current.settings.changed(removed_jobs=removed)
    pipeline = replace(
        current, settings=settings, names=names, jobs=dict(sorted(jobs.items())), gone=frozenset(gone)
    )
    return Plan(pipeline, reflection, (*reflection.notes, *notes))


def plan_mapped(current: Pipeline, database: Database, maps: Sequence[TriplesMap]) -> Plan:
    """A job for each logical table. An edition is one graph without blank nodes, so the rules are made so."""
    namespace, removed = current.vocabulary.namespace, set(current.settings.removed_jobs)
    earlier_names = {job.table.query: name for name, job in current.jobs.items() if job.table.query}
    resolved = resolve_mapping(maps, database, earlier_names)
    mappings = [mapping for mapping in resolved if removed.isdisjoint((mapping.name, *mapping.follows))]
    jobs = (Job(replace(each, rules=in_one_graph(each.rules, namespace.blank_nodes))) for each in mappings)
    pipeline = replace(
        current, jobs={job.name: without_links(job, removed, namespace) for job in jobs}, gone=frozenset()
    )
    has_graphs = any(rule.graph for mapping in mappings for rule in mapping.rules)
    note = "An edition is one graph, so the triples of the mapping's named graphs are all published in it."
    return Plan(pipeline, None, (note,) if has_graphs else ())


def read_document(path: Path, noun: str) -> str:
    """The text of a user's Turtle file, which is UTF-8 by definition."""
    try:
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise MappingError(
                f"The {noun} {path} is larger than {MAX_DOCUMENT_BYTES >> 20} MB.", "Check the path."
            )
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise MappingError(f"The {noun} {path} is not UTF-8 text.", "Save it as Turtle in UTF-8.") from None
    except OSError as error:
        raise MappingError(f"Cannot read the {noun} {path}: {error.strerror}.", "Check the path.") from None
