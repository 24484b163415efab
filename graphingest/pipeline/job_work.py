"""The work of a run's jobs: reading rows, and making the components of the next edition from them."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from graphingest.errors import DataError, SourceError
from graphingest.graphs.components import Component
from graphingest.mapping.data_errors import require_valid_terms
from graphingest.mapping.relations import bind
from graphingest.mapping.statements import compile_rules, count_lines
from graphingest.model.description import Job
from graphingest.model.generation import without_links
from graphingest.pipeline.joins import rowsets_for, with_old_joins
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
            loaded = {
                name: with_old_joins(jobs[name], self._previous.get(name), rows) for name in self._loaded
            }
            for name, job in loaded.items():
                with self._attempt(name):
                    self._validate(job, rows)
        for name, job in loaded.items():
            with self._attempt(name):
                self._made[name] = self._component(self._linkable(job), rows)
        for name, old in kept.items():
            if relinked := self._relinked(old, rows):
                with self._attempt(name):
                    self._validate(relinked, rows)
                    self._made[name] = self._component(relinked, rows)
        return tuple(component for _, component in sorted((kept | self._made).items()))

    def _validate(self, job: Job, rows: Mapping[str, Rowset]) -> None:
        require_valid_terms(bind(job.mapping.rules, rowsets_for(job, rows)), self._engine)

    def _rekeyed(self, names: Iterable[str]) -> set[str]:
        """Those of the jobs whose published rows have other IRIs than the pipeline now gives them."""
        jobs = self._pipeline.jobs
        return {
            name
            for name in names
            if name in jobs
            and name in self._previous
            and _identity(self._previous[name].job) != _identity(jobs[name])
        }

    def _linkable(self, job: Job) -> Job:
        """The job without links that would miss their rows, because the parent still has its old IRIs."""
        if not (waiting := self._rekeyed(job.parents - self._loaded.keys())):
            return job
        self._note_missing_links(job, waiting)
        return without_links(job, waiting, self._pipeline.vocabulary.namespace)

    def _note_missing_links(self, job: Job, parents: set[str]) -> None:
        self.notes.append(
            f"Job {job.name} has no links to {', '.join(sorted(parents))} until that is published."
        )

    def _relinked(self, old: Component, rows: Mapping[str, Rowset]) -> Job | None:
        """The job to reissue a component with, if its links or its exclusions have moved. Else None."""
        current = self._pipeline.jobs[old.job.name]
        moved = old.job.parents - self._pipeline.jobs.keys()
        moved |= self._rekeyed((old.job.parents | current.parents) & self._loaded.keys())
        is_narrowed = current.name in self._pipeline.gone and current != old.job
        if not moved and not is_narrowed and rowsets_for(old.job, rows) == old.rowsets:
            return None
        if _identity(current) == _identity(old.job) and set(current.table.columns) <= set(
            old.job.table.columns
        ):
            return self._linkable(current)
        return without_links(old.job, moved, self._pipeline.vocabulary.namespace)

    def _component(self, job: Job, rows: Mapping[str, Rowset]) -> Component:
        rowsets, old = rowsets_for(job, rows), self._previous.get(job.name)
        if missing := job.mapping.joined - rowsets.keys():
            self._note_missing_links(job, missing)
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


def _identity(job: Job) -> tuple[str, ...]:
    return job.mapping.extraction.identity
