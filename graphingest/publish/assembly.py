"""The second part of a run: making the components of the next edition from new rows and stored ones."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from graphingest.graphs.components import Component
from graphingest.load.run_reader import RunReader
from graphingest.mapping.data_errors import report_misfits, require_valid_terms
from graphingest.mapping.relations import bind
from graphingest.mapping.rml.tags import waits_for_tags, with_tags
from graphingest.model.description import Job
from graphingest.pipelines.pipeline import Pipeline
from graphingest.plans.joins import rowsets_for
from graphingest.plans.next_edition import describe_jobs, kept_components
from graphingest.progress import Progress
from graphingest.publish.triple_files import count_statements, write_triples
from graphingest.records.runs import JobRun
from graphingest.storage.conversions import as_read, with_conversions
from graphingest.storage.engine import Engine
from graphingest.storage.rowsets import Conversion, Rowset


class Assembly:
    """Call `components`, then `outcomes`. A job that fails here joins the reading's failures."""

    def __init__(self, reading: RunReader, pipeline: Pipeline, engine: Engine, progress: Progress) -> None:
        self._reading = reading
        self._pipeline = pipeline
        self._engine = engine
        self._run = engine.executor.run
        self._progress = progress
        self._conversions: dict[tuple[str, tuple[Conversion, ...]], Rowset] = {}
        self._made: dict[str, Component] = {}
        self.exposures = pipeline.exposures(reading.previous.values())

    def components(self) -> tuple[Component, ...]:
        """The next edition's components: those just loaded, those reissued from stored rows, and the rest."""
        reading = self._reading
        # A job that fails takes its new rows away from the jobs that link to them, which are then made again.
        failed = -1
        while failed != len(reading.failures):
            failed = len(reading.failures)
            left = {
                *reading.loaded,
                *(name for name, each in self.exposures.items() if each.is_whole),
                *(reading.failures if reading.run.request.on_failure == "exclude" else ()),
            }
            kept = kept_components(self._pipeline, reading.previous, left)
            rows = {name: self._visible_rows(component) for name, component in kept.items()}
            rows |= {name: loaded.rows for name, loaded in reading.loaded.items()}
            jobs = describe_jobs(self._pipeline, reading.previous, rows, reading.loaded, self.exposures)
            jobs = {name: self._with_tags(job, rows[name]) for name, job in jobs.items()}
            rows = {name: self._converted(job, rows[name]) for name, job in jobs.items()}
            for further in (
                *(c.tables for c in kept.values()),
                *(j.further_tables for j in reading.loaded.values()),
            ):
                rows = further | rows
            self._engine.executor.each(
                partial(self._check, jobs, rows), list(reading.loaded), self._progress, "Checking"
            )

        reading.notes += [
            f"Job {name} has no data until it next succeeds, since it had {exposure}."
            for name, exposure in self.exposures.items()
            if exposure.is_whole and name in self._pipeline.live and name not in reading.loaded
        ]

        def make(name: str, progress: Progress) -> None:
            with reading.attempt(name):
                if name in kept:
                    self._validate(jobs[name], rows)
                self._made[name] = self._component(jobs[name], rows, progress)

        due = [
            name
            for name, job in jobs.items()
            if (old := kept.get(name)) is None or old.job != job or old.rowsets != rowsets_for(job, rows)
        ]
        due.sort(key=lambda name: -rows[name].rows)  # Small tables then fill the gaps at the end.
        self._engine.executor.each(make, due, self._progress, "Writing", "triples")
        return tuple(component for _, component in sorted((kept | self._made).items()))

    def _visible_rows(self, old: Component) -> Rowset:
        """A component's rows without what is newly hidden, so that no copy of them has it."""
        exposure = self.exposures.get(old.job.name)
        return old.rows.without(exposure.columns) if exposure else old.rows

    def _with_tags(self, job: Job, rows: Rowset) -> Job:
        if waits_for_tags(job.mapping):
            with self._reading.attempt(job.name):
                return replace(job, mapping=self._run(with_tags, job.mapping, rows, self._engine))
        return job

    def _converted(self, job: Job, rows: Rowset) -> Rowset:
        if not job.mapping.conversions:
            return as_read(rows)
        key = rows.id, job.mapping.conversions
        if key not in self._conversions:
            stem = f"{self._reading.stem('parquet', job.name)}-converted{len(self._conversions)}"
            self._conversions[key] = self._run(
                with_conversions, rows, job.mapping.conversions, self._engine, stem
            )
        return self._conversions[key]

    def _check(self, jobs: Mapping[str, Job], rows: Mapping[str, Rowset], name: str, _: Progress) -> None:
        with self._reading.attempt(name):
            self._validate(jobs[name], rows)

    def _validate(self, job: Job, rows: Mapping[str, Rowset]) -> None:
        if job.source:  # RDF allows the ill-typed literals that R2RML does not.
            self._run(require_valid_terms, bind(job.mapping.rules, rowsets_for(job, rows)), self._engine)

    def _note_missing_links(self, job: Job, rowsets: Mapping[str, Rowset]) -> None:
        missing = job.mapping.joined - rowsets.keys()
        if job.binding and job.definition and (wanted := self._pipeline.jobs[job.name].definition):
            absent = {each.id for each in wanted.properties} - {each.id for each in job.definition.properties}
            missing |= {link.parent for link in job.binding.links if link.name in absent}
        if missing:
            self._reading.notes.append(
                f"Job {job.name} has no links to {', '.join(sorted(missing))} until that is published."
            )

    def _component(self, job: Job, rows: Mapping[str, Rowset], progress: Progress) -> Component:
        run, rowsets = self._reading.run, rowsets_for(job, rows)
        old, loaded = self._reading.previous.get(job.name), self._reading.loaded.get(job.name)
        basis = (loaded or self._reading.previous[job.name]).basis
        self._note_missing_links(job, rowsets)
        # All of a table's triples would make an increment as large as the table.
        is_whole = (loaded.report.load if loaded else run.request.load) == "full"
        wants_ntriples = self._pipeline.settings.ntriples and is_whole
        if old and _gives_the_same(old, job, rowsets) and (old.ntriples or not wants_ntriples):
            is_same = (old.job, old.basis) == (job, basis)
            return old if is_same else replace(old, run=run.number, job=job, basis=basis)
        bound, own = bind(job.mapping.rules, rowsets), rowsets[job.name]
        if wants_ntriples:
            with progress.task(f"Writing {job.name}", "triples") as advance:
                stem = self._reading.stem("ntriples", job.name)
                ntriples, triples = write_triples(bound, stem, self._engine, advance)
        else:
            ntriples, triples = (), self._run(count_statements, bound, self._engine)
        has_misfits = any(column.misfits for column in own.columns)
        misfits = self._run(report_misfits, job.mapping, own, self._engine) if has_misfits else ()
        return Component(run.number, job, rowsets, triples, basis, misfits, ntriples)

    def outcomes(self) -> tuple[JobRun, ...]:
        """What each job that was worked on has done."""
        reading, outcomes = self._reading, {}
        for name, component in self._made.items():
            old, loaded = reading.previous.get(name), reading.loaded.get(name)
            outcomes[name] = replace(
                loaded.report if loaded else JobRun(reading.run.number, name, "reissued", 0),
                seconds=round(reading.seconds[name], 3),
                rows=component.row_count,
                triples=component.triples,
                changed=not (old and _gives_the_same(old, component.job, component.rowsets)),
                misfits=component.misfits,
            )
        outcomes |= {name: reading.failed(name) for name in reading.failures}
        return tuple(outcome for _, outcome in sorted(outcomes.items()))


def _gives_the_same(old: Component, job: Job, rowsets: Mapping[str, Rowset]) -> bool:
    return old.rowsets == rowsets and old.job.mapping.rules == job.mapping.rules
