"""The handle on a dataset's jobs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from graphingest import display
from graphingest.api.checked import checked
from graphingest.api.context import Context, PathLike
from graphingest.api.listed import listed
from graphingest.errors import NotFoundError, UsageError, suggest
from graphingest.model.edits import JobEdit
from graphingest.options.datasets import JobChanges, RuleChanges
from graphingest.options.declaration import given
from graphingest.pipelines.pipeline import Pipeline
from graphingest.pipelines.settings import validated
from graphingest.plans.documents import read_mapping_file
from graphingest.plans.plans import Plan
from graphingest.records import datasets, runs
from graphingest.records.datasets import JobInfo
from graphingest.records.runs import JobRun
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable, report_of
from graphingest.sources.load_rules import LoadRules, rules_for
from graphingest.sources.selection import is_pattern
from graphingest.storage.faults import storage_faults
from graphingest.storage.files import StoredFile

if TYPE_CHECKING:
    import pyarrow as pa


class Jobs(Reportable):
    """A dataset's jobs, by the name of the job, its table or its class."""

    def __init__(self, context: Context, dataset: str) -> None:
        self._context = context
        self._dataset = dataset

    def __getitem__(self, name: str) -> JobInfo:
        with self._context.reading() as connection:
            return datasets.find_job(connection, self._dataset, name)

    def __iter__(self) -> Iterator[JobInfo]:
        return iter(self.list())

    @listed(display.runs.job_history)
    def history(self, name: str) -> list[JobRun]:
        """The job's part in each run, oldest first."""
        with self._context.reading() as connection:
            return runs.job_history(
                connection, self._dataset, datasets.find_job(connection, self._dataset, name).name
            )

    @listed(display.datasets.job_list)
    def list(self) -> list[JobInfo]:
        """All jobs."""
        with self._context.reading() as connection:
            return datasets.list_jobs(connection, self._dataset)

    def rules(self, name: str) -> LoadRules:
        """The load rules that hold for a job: its own on top of those of the patterns that match it."""
        with self._context.reading() as connection:
            job = datasets.find_job(connection, self._dataset, name)
            rules = datasets.get_dataset(connection, self._dataset).settings.rules
        return rules_for(job.name, job.table.rpartition(".")[2], rules)

    @checked
    def set(self, name: str, **changes: Unpack[JobChanges]) -> Plan:
        """Set load rules for a job, or for all that a pattern such as "*" matches, now and later.

        None leaves a rule as it is, and columns add up. `subject` and `mapping` are for a single job.
        """
        rules, subject, mapping = given(changes, RuleChanges), changes["subject"], changes["mapping"]
        if subject is not None and mapping is not None:
            raise UsageError("A mapping names its own rows.", "Give either a subject template or a mapping.")
        is_mapping = subject is not None or mapping is not None
        if not rules and not is_mapping:
            raise UsageError(f"Nothing is given to set for {name}.", "See `graphingest job set --help`.")
        if "replace" in rules:
            rules["replace"] = [*map(_replacement, rules["replace"])]
        job, more = (
            name if is_pattern(name) and not is_mapping else self[name].name,
            validated(LoadRules, rules),
        )
        text = None if mapping is None else read_mapping_file(Path(mapping))

        def change(pipeline: Pipeline) -> Pipeline:
            known = pipeline.settings.rules
            if rules:
                pipeline = _with_rules(pipeline, known | {job: known.get(job, LoadRules()).overridden(more)})
            return (
                _with_edit(pipeline, job, JobEdit(subject=subject, mapping=text)) if is_mapping else pipeline
            )

        return self._context.edit(self._dataset, f"job set {job}", change)

    def reset(self, name: str, *fields: str) -> Plan:
        """Take back these of the rules and edits of a job or a pattern, such as "cursor", or all of them."""
        known = {*LoadRules.model_fields, *JobEdit.model_fields}
        taken = {field.replace("-", "_") for field in fields} or known
        if unknown := taken - known:
            field = min(unknown)
            raise UsageError(f'A job has no setting "{field}".', suggest(field, known))

        def change(pipeline: Pipeline) -> Pipeline:
            rules, edits = dict(pipeline.settings.rules), dict(pipeline.edits.jobs)
            job = name if name in rules or name in edits else self[name].name
            rules[job] = LoadRules(**{k: v for k, v in rules.get(job, LoadRules()) if k not in taken})
            edits[job] = JobEdit(**{k: v for k, v in edits.get(job, JobEdit()) if k not in taken})
            return _with_rules(pipeline, rules).edited(jobs=edits)

        return self._context.edit(self._dataset, f"job reset {name}", change)

    @storage_faults()
    def rejects(self, name: str, *, run: int | None = None) -> "pa.Table":
        """The rows that a run, by default the job's last, has rejected: as text, after their `reason`."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        with (data := self._context.folder.data).pinned():
            file = self._rejects_file(name, run)
            return pq.read_table(data.path(file)) if file else pa.table({"reason": pa.array([], pa.string())})

    def _rejects_file(self, name: str, run: int | None) -> StoredFile | None:
        reports = [
            each for each in self.history(name) if each.status == "succeeded" and run in (None, each.run)
        ]
        if not reports:
            raise NotFoundError(f"Job {name} has not succeeded" + (f" in run {run}." if run else " yet."))
        if (last := reports[-1]).rejected and not last.rejects:
            raise NotFoundError(
                f"A clean-up of storage has deleted the rows that run {last.run} rejected.",
                "Leave out the run to see those of the last.",
            )
        return last.rejects

    @storage_faults()
    def export_rejects(self, name: str, output: PathLike, *, run: int | None = None) -> int:
        """Write `rejects` to a .csv or .parquet file. Gives the number of rows."""
        from graphingest.storage.table_files import write_texts

        self._context.output(output)
        write_texts(table := self.rejects(name, run=run), Path(output))
        return len(table)

    @storage_faults()
    def remove(self, name: str) -> None:
        """Take the job out of the pipeline, and its data and the links to it out of the Default Edition."""
        from graphingest.history.removal import remove_job

        remove_job(self._context.folder, self._dataset, name, self._context.progress)

    def _report(self) -> Report:
        return report_of(self.list())


def _with_rules(pipeline: Pipeline, rules: Mapping[str, LoadRules]) -> Pipeline:
    kept = {key: each for key, each in rules.items() if each.model_dump(exclude_defaults=True)}
    return replace(pipeline, settings=pipeline.settings.changed(rules=kept))


def _with_edit(pipeline: Pipeline, job: str, edit: JobEdit) -> Pipeline:
    if job not in pipeline.bindings:
        raise UsageError(f"Job {job} comes from a mapping of your own.", "Change that mapping.")
    if edit.subject is not None and pipeline.edits.jobs.get(job, JobEdit()).mapping:
        hint = "Change that mapping, or go back with `graphingest job reset`."
        raise UsageError(f"Job {job} has a mapping of your own, which names its rows.", hint)
    return pipeline.edited(jobs=pipeline.edits.jobs | {job: edit})


def _replacement(given: object) -> object:
    if not isinstance(given, tuple | list) or len(given) != 3:
        raise UsageError(
            "Each replacement is a column, a text and what takes its place.",
            'Write it as replace=[("phone", "(0)", "")].',
        )
    return given
