"""The work of a run's jobs: reading rows, and making the components of the next edition from them."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from graphingest.errors import DataError, SourceError
from graphingest.graphs.components import Component
from graphingest.mapping.data_errors import require_valid_terms
from graphingest.mapping.relations import bind
from graphingest.mapping.statements import compile_rules, count_lines
from graphingest.model.description import Job
from graphingest.model.generation import without_links
from graphingest.pipeline.run_folder import write_ntriples
from graphingest.progress import Progress
from graphingest.records.datasets import Pipeline
from graphingest.records.runs import JobRun, Run
from graphingest.sources.databases.base import Database
from graphingest.sources.extraction import extract
from graphingest.storage.engine import Engine
from graphingest.storage.files import plain_names
from graphingest.storage.inspection import find_misfits, same_rows
from graphingest.storage.rowsets import Rowset


class JobWork:
    """Call `read`, then `components`. A job that fails is noted in `failures`, and the others go on."""

    def __init__(
        self, run: Run, pipeline: Pipeline, previous: Sequence[Component], engine: Engine, progress: Progress
    ) -> None:
        self._run = run
        self._pipeline = pipeline
        self._engine = engine
        self._progress = progress
        self._previous = {component.job.name: component for component in previous}
        self._file_names = dict(zip(pipeline.jobs, plain_names(pipeline.jobs), strict=True))
        self._loaded: dict[str, Rowset] = {}
        self._made: dict[str, Component] = {}
        self._seconds: dict[str, float] = defaultdict(float)
        self.failures: dict[str, str] = {}
        self.notes: list[str] = []

    @contextmanager
    def _attempt(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        except (SourceError, DataError) as error:
            self.failures[name] = str(error)
            self._loaded.pop(name, None)
        finally:
            self._seconds[name] += time.perf_counter() - start

    def read(self, jobs: Sequence[Job], database: Database) -> None:
        """Store the jobs' rows, all from one snapshot. Rows that have not changed keep their old files."""
        with database.snapshot() as reader:
            for job in jobs:
                with self._attempt(job.name), self._progress.task(f"Reading {job.name}", "rows") as advance:
                    stem = f"{self._run.folder}/parquet/{self._file_names[job.name]}"
                    self._loaded[job.name] = extract(
                        job.mapping.extraction, reader, self._engine, stem, advance
                    )
        for name, rows in self._loaded.items():
            with self._attempt(name):
                if (old := self._previous.get(name)) and same_rows(old.rows, rows, self._engine):
                    self._loaded[name] = old.rows

    def components(self, *, drop_failed: bool) -> tuple[Component, ...]:
        """The next edition's components: those just loaded, those linked anew, and those that stay."""
        jobs = self._pipeline.jobs
        # A job that fails takes its new rows away from the jobs that join them, which are then checked again.
        failed = -1
        while failed != len(self.failures):
            failed = len(self.failures)
            kept = {
                name: component
                for name, component in self._previous.items()
                if name in jobs and name not in self._loaded and not (drop_failed and name in self.failures)
            }
            rows = {name: component.rows for name, component in kept.items()} | self._loaded
            for name in list(self._loaded):
                with self._attempt(name):
                    require_valid_terms(
                        bind(jobs[name].mapping.rules, _rowsets(jobs[name], rows)), self._engine
                    )
        for name in self._loaded:
            with self._attempt(name):
                self._made[name] = self._component(jobs[name], rows)
        for name, old in kept.items():
            if job := self._relinked(old, rows):
                with self._attempt(name):
                    require_valid_terms(bind(job.mapping.rules, _rowsets(job, rows)), self._engine)
                    self._made[name] = self._component(job, rows)
        return tuple(component for _, component in sorted((kept | self._made).items()))

    def _relinked(self, old: Component, rows: Mapping[str, Rowset]) -> Job | None:
        """The job to reissue a component with, if a job that it links to has moved. Else None."""

        def identity(job: Job | None) -> tuple[str, ...] | None:
            return job.mapping.extraction.identity if job else None

        jobs = self._pipeline.jobs
        removed = old.job.parents - jobs.keys()
        rekeyed = any(
            name in self._previous and identity(self._previous[name].job) != identity(jobs[name])
            for name in old.job.parents & self._loaded.keys()
        )
        if not removed and not rekeyed and _rowsets(old.job, rows) == old.rowsets:
            return None
        current = jobs[old.job.name]
        if identity(current) == identity(old.job) and set(current.table.columns) <= set(
            old.job.table.columns
        ):
            return current
        return without_links(old.job, removed, self._pipeline.vocabulary.namespace)

    def _component(self, job: Job, rows: Mapping[str, Rowset]) -> Component:
        rowsets, old = _rowsets(job, rows), self._previous.get(job.name)
        if missing := job.mapping.joined - rowsets.keys():
            self.notes.append(
                f"Job {job.name} has no links to {', '.join(sorted(missing))} until that is published."
            )
        wants_ntriples = self._pipeline.settings.ntriples
        if (
            old
            and old.rowsets == rowsets
            and old.job.mapping.rules == job.mapping.rules
            and (old.ntriples or not wants_ntriples)
        ):
            return old if old.job == job else replace(old, run=self._run.number, job=job)
        parts = compile_rules(bind(job.mapping.rules, rowsets), self._engine)
        if wants_ntriples:
            with self._progress.task(f"Writing {job.name}", "triples") as advance:
                key = f"{self._run.folder}/ntriples/{self._file_names[job.name]}.nt.gz"
                ntriples, triples = write_ntriples(parts, key, self._engine, advance)
        else:
            ntriples, triples = None, count_lines(parts, self._engine)
        misfits = find_misfits(rowsets[job.name], job.table.label, self._engine)
        return Component(self._run.number, job, rowsets, triples, misfits, ntriples)

    def outcomes(self) -> tuple[JobRun, ...]:
        """What each job that was worked on has done."""
        number = self._run.number
        outcomes = {
            name: JobRun(
                number,
                name,
                "succeeded" if name in self._loaded else "reissued",
                round(self._seconds[name], 3),
                component.rows.rows,
                component.triples,
                changed=component.run == number,
                misfits=component.misfits,
            )
            for name, component in self._made.items()
        }
        for name, error in self.failures.items():
            outcomes[name] = JobRun(number, name, "failed", round(self._seconds[name], 3), error=error)
        return tuple(outcome for _, outcome in sorted(outcomes.items()))


def _rowsets(job: Job, rows: Mapping[str, Rowset]) -> dict[str, Rowset]:
    """The job's own rowset, and those of the jobs it joins that are stored with the columns it needs."""
    joins = (rule for rule in job.mapping.rules if rule.join)
    lacking = {
        table
        for rule in joins
        for table, column in rule.columns_by_table()
        if table not in rows or column not in rows[table].by_name
    }
    return {name: rows[name] for name in sorted({job.name, *job.mapping.joined} - lacking)}
