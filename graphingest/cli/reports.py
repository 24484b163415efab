"""Runs and jobs as text."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from graphingest.cli.output import counted, note, print_table

if TYPE_CHECKING:
    from graphingest.api import JobRun, Misfits, Run


def job_status(job: "JobRun") -> str:
    """The status, with a word on a job that found nothing new."""
    return "succeeded (unchanged)" if job.status == "succeeded" and not job.changed else job.status


def print_jobs(run: "Run") -> None:
    """What each job of a run did."""
    rows = ((job.job, job_status(job), job.rows, job.triples, float(job.seconds)) for job in run.jobs)
    print_table(["job", "status", "rows", "triples", "seconds"], rows)


def describe_change(run: "Run") -> str:
    """How a run changed the Default Edition."""
    if not run.added and not run.removed:
        return "no triple changed"
    return f"{counted(run.added or 0, 'triple')} added, {run.removed or 0:,} removed"


def print_notes(notes: Iterable[str], misfits: Iterable["Misfits"] = ()) -> None:
    """Tell what was left out, and which values were kept as text."""
    for text in (*notes, *map(str, misfits)):
        note(f"Note: {text}")
