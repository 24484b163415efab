"""The first part of a run: loading its jobs' rows, each source in one snapshot."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from graphingest.errors import DataError, SourceError
from graphingest.graphs.components import Component
from graphingest.model.description import Job
from graphingest.pipeline.control import RunControl
from graphingest.pipeline.fetching import Fetcher, digest
from graphingest.pipeline.loading import Loaded, load
from graphingest.pipeline.sifting import require_no_successor
from graphingest.records.pipelines import Pipeline
from graphingest.records.runs import JobRun, Run
from graphingest.sources.opened import OpenSource
from graphingest.storage.engine import Engine
from graphingest.storage.files import plain_names

# The seconds to wait before each new connection.
RETRY_WAITS = (0.5, 2, 8)


class Reading:
    """A job that fails is noted in `failures`, and the others go on."""

    def __init__(
        self,
        run: Run,
        pipeline: Pipeline,
        previous: Sequence[Component],
        mask_key: Callable[[], bytes],
        engine: Engine,
        control: RunControl,
    ) -> None:
        self.run = run
        self.previous = {component.job.name: component for component in previous}
        self.loaded: dict[str, Loaded] = {}
        self.failures: dict[str, str] = {}
        self.notes: list[str] = []
        self.seconds: dict[str, float] = defaultdict(float)
        self._mask_key = mask_key
        self._pipeline = pipeline
        self._engine = engine
        self._control = control
        names = {**pipeline.jobs, **self.previous}
        self._file_names = dict(zip(names, plain_names(names), strict=True))

    def stem(self, folder: str, job: str) -> str:
        """What the keys of a job's files in one of the run's folders begin with."""
        return f"{self.run.folder}/{folder}/{self._file_names[job]}"

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """Do part of a job's work."""
        start = time.perf_counter()
        try:
            yield
        except (SourceError, DataError) as error:
            self.failures[name] = str(error)
            self.loaded.pop(name, None)
        finally:
            self.seconds[name] += time.perf_counter() - start

    def _key_for(self, job: Job) -> bytes:
        return self._mask_key() if job.treatment.masked else b""

    def masked_otherwise(self, jobs: Iterable[Job]) -> list[str]:
        """Those of the jobs whose published masks are under another key than new ones would be."""
        published = ((job, self.previous[job.name].basis.mask) for job in jobs if job.name in self.previous)
        return [
            job.name
            for job, mask in published
            if mask and job.treatment.masked and mask != digest(self._key_for(job))
        ]

    def adopt(self, held: Mapping[str, Loaded], jobs: Sequence[Job]) -> None:
        """Take over the rows that a cancelled run had read for these very jobs."""
        for job in jobs:
            if (
                (loaded := held.get(job.name))
                and loaded.job == job
                and loaded.basis.mask == digest(self._key_for(job))
            ):
                self.notes.append(f"Job {job.name} has the rows that run {loaded.report.run} read.")
                self.loaded[job.name] = replace(loaded, report=replace(loaded.report, run=self.run.number))

    def read(self, jobs: Sequence[Job], database: OpenSource) -> None:
        """Load the jobs. When the connection drops, all begin again, so that they see one snapshot."""
        self._control.interrupt = database.interrupt
        try:
            lost = self._read_snapshot(jobs, database)
            for wait in RETRY_WAITS if lost else ():
                self._control.check(wait)
                self.notes.append(
                    f"The connection to {database.location.text} was lost, so it was read again."
                )
                try:
                    database.reconnect()
                except SourceError as error:
                    lost = error
                    continue
                if not (lost := self._read_snapshot(jobs, database)):
                    break
        finally:
            self._control.interrupt = None
        self._control.check()
        for job in jobs if lost else ():
            if job.name not in self.loaded:
                self.failures.setdefault(
                    job.name, f"{lost.cause if lost else ''} It was tried {len(RETRY_WAITS) + 1} times."
                )

    def _read_snapshot(self, jobs: Sequence[Job], database: OpenSource) -> SourceError | None:
        """Gives the error if the connection is lost."""
        for job in jobs:
            self.loaded.pop(job.name, None)
            self.failures.pop(job.name, None)
        try:
            with database.snapshot() as reader:
                for job in jobs:
                    with self.attempt(job.name), self._control.task(f"Reading {job.name}", "rows") as advance:
                        if self._pipeline.erasures and job.name not in self.previous:
                            require_no_successor(self._pipeline, job)
                        stem = self.stem("parquet", job.name)
                        fetcher = Fetcher(
                            job,
                            database,
                            reader,
                            self._key_for(job),
                            self._engine,
                            stem,
                            advance,
                            self._pipeline.erasures,
                        )
                        old = self.previous.get(job.name)
                        self.loaded[job.name] = load(fetcher, old, self.run.request.load, self.run.number)
                        self.notes += [n for n in database.findings(job.table).notes if n not in self.notes]
                    self._control.note_read(tuple(self.loaded))
                    if job.name in self.failures and not database.is_connected():
                        return SourceError(self.failures.pop(job.name).partition("\n")[0])
        except SourceError as error:
            if database.is_connected():
                raise
            return error
        return None

    def failed(self, name: str) -> JobRun:
        """The record of a job that has failed."""
        seconds, asked = round(self.seconds[name], 3), self.run.request.load
        return JobRun(self.run.number, name, "failed", seconds, error=self.failures[name], load_asked=asked)
