"""Plans, runs and jobs as text."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from graphingest.cli.application import Invocation
from graphingest.cli.output import counted, note, print_table

if TYPE_CHECKING:
    from graphingest.api import Change, JobRun, Misfits, Plan, Run

LOAD_HEADERS = ("load", "read", "inserted", "updated", "deleted", "rejected")


def job_status(job: "JobRun") -> str:
    """The status, with a word on a job that found nothing new."""
    return "succeeded (unchanged)" if job.status == "succeeded" and not job.changed else job.status


def load_cells(job: "JobRun") -> tuple[object, ...]:
    """How a job's rows were loaded, under `LOAD_HEADERS`."""
    return job.mode or job.load, job.read, job.inserted, job.updated, job.deleted, job.rejected


def print_jobs(run: "Run") -> None:
    """What each job of a run did."""
    rows = (
        (j.job, job_status(j), j.rows, j.triples, float(j.seconds), *load_cells(j), j.reason)
        for j in run.jobs
    )
    print_table(["job", "status", "rows", "triples", "seconds", *LOAD_HEADERS, "why"], rows)


def describe_change(run: "Run") -> str:
    """How a run changed the Default Edition."""
    if not run.added and not run.removed:
        return "no triple changed"
    return f"{counted(run.added or 0, 'triple')} added, {run.removed or 0:,} removed"


def print_notes(notes: Iterable[str], misfits: Iterable["Misfits"] = ()) -> None:
    """Tell what was left out, and which values were kept as text."""
    sys.stdout.flush()
    for text in (*notes, *map(str, misfits)):
        note(f"Note: {text}")


def print_changes(changes: Sequence["Change"]) -> None:
    """A table of changes, with those that can break a query marked."""
    rows = ((each.action, each.kind, each.name, "BREAKING" * each.breaking, each.detail) for each in changes)
    print_table(["change", "kind", "name", "queries", "detail"], rows)


def count_changes(changes: Sequence["Change"]) -> str:
    """How many changes there are of each kind."""
    counts = Counter(each.action for each in changes)
    breaking = sum(each.breaking for each in changes)
    summary = ", ".join(f"{count:,} {action}" for action, count in sorted(counts.items())) or "none"
    return f"{summary}; {breaking:,} breaking" if breaking else summary


def show_run(call: Invocation, run: "Run", plan: "Plan | None" = None) -> None:
    """Show a run, after what its ingest has changed in an existing dataset."""

    def as_text() -> None:
        if plan and plan.differences and not plan.is_new:
            print_changes(plan.differences)
            print()
        info = call.workspace.datasets[run.dataset].info()
        print_jobs(run)
        print(f"\nRun {run.number}: {describe_change(run)} in {run.seconds:.1f} s.")
        print(f"The Default Edition <{info.graph}> has {counted(info.triples, 'triple')}.")
        if info.run and not info.in_store:
            print("It answers from the Parquet. `graphingest store sync` loads it into the graph store.")

    call.show({**vars(run), "changes": plan.differences} if plan else run, as_text)
    rejecting = (
        f"Job {job.job} rejected {counted(job.rejected, 'row')}. "
        f"See `graphingest job rejects {run.dataset} {job.job}`."
        for job in run.jobs
        if job.rejected
    )
    broken = (f"{each}, which has changed." for each in (plan.dependents if plan else ()))
    print_notes((*run.notes, *broken, *rejecting), (each for job in run.jobs for each in job.misfits))


def report_run(call: Invocation, work: Callable[[], "Run"]) -> None:
    """Show the run that the work makes, also when some of its jobs fail."""
    from graphingest.api import JobsFailedError

    try:
        show_run(call, work())
    except JobsFailedError as error:
        show_run(call, error.run)
        raise


def show_edit(call: Invocation, plan: "Plan") -> None:
    """Show what an edit has changed."""

    def as_text() -> None:
        if not plan.differences:
            print("The model, the mappings and the jobs are as they were.")
            return
        print_changes(plan.differences)
        print(f"\nSaved. Run `graphingest publish {plan.dataset}` to make an edition with it.")

    call.show({**vars(plan), "changes": plan.differences}, as_text)
    print_notes((*plan.notes, *(f"{each}, which changes." for each in plan.dependents)))
