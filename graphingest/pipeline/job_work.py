"""The work of a run's jobs: reading rows, and making the components of the next edition from them."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from graphingest.errors import DataError, SourceError
from graphingest.graphs.components import Component
from graphingest.mapping.data_errors import report_misfits, require_valid_terms
from graphingest.mapping.relations import bind
from graphingest.mapping.statements import compile_rules, count_lines
from graphingest.model.description import Job
from graphingest.pipeline.describing import describe_jobs, kept_components
from graphingest.pipeline.joins import rowsets_for
from graphingest.pipeline.run_folder import write_ntriples
from graphingest.progress import Progress
from graphingest.records.pipelines import Pipeline
from graphingest.records.runs import JobRun, Run
from graphingest.sources.databases.base import Database
from graphingest.sources.extraction import extract
from graphingest.storage.conversions import as_read, with_conversions
from graphingest.storage.engine import Engine
from graphingest.storage.files import plain_names
from graphingest.storage.inspection import same_rows
from graphingest.storage.rowsets import Conversion, Rowset


class JobWork:
    """Call `read`, then `components`. A job that fails is noted in `failures`, and the others go on."""

    def __init__(
        self, run: Run, pipeline: Pipeline, previous: Sequence[Component], engine: Engine, progress: Progress
    ) -> None:
        self._run = run
        self._pipeline = pipeline
        self._engine = engine
        self._progress = progress
        self.previous = {component.job.name: component for component in previous}
        names = {**pipeline.jobs, **self.previous}
        self._file_names = dict(zip(names, plain_names(names), strict=True))
        self._conversions: dict[tuple[str, tuple[Conversion, ...]], Rowset] = {}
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
        for name in (job.name for job in jobs if job.name in self._loaded):
            with self._attempt(name):
                rows = self._loaded[name]
                if (old := self.previous.get(name)) and same_rows(as_read(old.rows), rows, self._engine):
                    self._loaded[name] = old.rows

    def components(self, *, drop_failed: bool) -> tuple[Component, ...]:
        """The next edition's components: those just loaded, those reissued from stored rows, and the rest."""
        # A job that fails takes its new rows away from the jobs that link to them, which are then made again.
        failed = -1
        while failed != len(self.failures):
            failed = len(self.failures)
            left = {*self._loaded, *(self.failures if drop_failed else ())}
            kept = kept_components(self._pipeline, self.previous, left)
            rows = {name: component.rows for name, component in kept.items()} | self._loaded
            jobs = describe_jobs(self._pipeline, self.previous, rows, self._loaded)
            rows = {name: self._converted(job, rows[name]) for name, job in jobs.items()}
            for name in list(self._loaded):
                with self._attempt(name):
                    self._validate(jobs[name], rows)
        for name, job in jobs.items():
            old = kept.get(name)
            if old is None or old.job != job or old.rowsets != rowsets_for(job, rows):
                with self._attempt(name):
                    if old:
                        self._validate(job, rows)
                    self._made[name] = self._component(job, rows)
        return tuple(component for _, component in sorted((kept | self._made).items()))

    def _converted(self, job: Job, rows: Rowset) -> Rowset:
        key = rows.id, job.mapping.conversions
        if key not in self._conversions:
            stem = f"{self._run.folder}/parquet/{self._file_names[job.name]}-{len(self._conversions)}"
            self._conversions[key] = with_conversions(rows, job.mapping.conversions, self._engine, stem)
        return self._conversions[key]

    def _validate(self, job: Job, rows: Mapping[str, Rowset]) -> None:
        require_valid_terms(bind(job.mapping.rules, rowsets_for(job, rows)), self._engine)

    def _note_missing_links(self, job: Job, rowsets: Mapping[str, Rowset]) -> None:
        missing = job.mapping.joined - rowsets.keys()
        if job.binding and job.definition and (wanted := self._pipeline.jobs[job.name].definition):
            absent = {each.id for each in wanted.properties} - {each.id for each in job.definition.properties}
            missing |= {link.parent for link in job.binding.links if link.name in absent}
        if missing:
            self.notes.append(
                f"Job {job.name} has no links to {', '.join(sorted(missing))} until that is published."
            )

    def _component(self, job: Job, rows: Mapping[str, Rowset]) -> Component:
        rowsets, old = rowsets_for(job, rows), self.previous.get(job.name)
        self._note_missing_links(job, rowsets)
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
        misfits = report_misfits(job.mapping, rowsets[job.name], self._engine)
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
