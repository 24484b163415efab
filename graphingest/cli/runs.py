"""The `run` commands."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from graphingest.cli.application import Invocation, command, group
from graphingest.cli.listing import RunNumber, Yes, confirm, show_list, show_removed
from graphingest.cli.output import counted, note, print_fields, printable
from graphingest.cli.reports import describe_change, print_jobs, print_notes, report_run

if TYPE_CHECKING:
    from graphingest.api import Run

AnyRun = Annotated[int | None, Argument(metavar="[NUMBER]", help="Default: the newest.")]

runs = group("run", "Publishings, past and running.")


@command(runs, "list")
def list_runs(call: Invocation, dataset: Annotated[str | None, Argument(metavar="[DATASET]")] = None) -> None:
    """List the runs of all datasets or of one."""
    found = (call.workspace.runs if dataset is None else call.workspace.datasets[dataset].runs).list()
    rows = (
        (str(r.number), r.dataset, _status(r), r.started_at, r.seconds, r.added, r.removed) for r in found
    )
    show_list(call, found, ["run", "dataset", "status", "started", "seconds", "added", "removed"], rows)


@command(runs, "show")
def show_run(call: Invocation, number: RunNumber) -> None:
    """Show what a run and each of its jobs did, and where its files are."""
    _show(call, call.workspace.runs[number])


def _status(run: "Run") -> str:
    return f"{run.status} (expired)" if run.expired else run.status


def _show(call: Invocation, run: "Run") -> None:
    folder = None if run.added is None else f"{call.workspace.data_store.info().data_files}/{run.folder}"

    def as_text() -> None:
        change = folder and describe_change(run)
        fields = {
            "run": str(run.number),
            "dataset": run.dataset,
            "status": _status(run),
            "started": run.started_at,
        }
        print_fields(
            {
                **fields,
                "seconds": run.seconds,
                "change": change,
                "folder": None if run.expired else folder,
                "load asked": run.request.load,
                "resumes": run.request.resumes,
                "doing": run.activity and _doing(run),
            }
        )
        print()
        print_jobs(run)
        for job in (each for each in run.jobs if each.cursor_after):
            print(
                printable(
                    f"The cursor of {job.job} went from {job.cursor_before or 'none'} to {job.cursor_after}."
                )
            )
        errors = (
            [run.error]
            if run.error
            else [f"Job {job.job} failed: {job.error}" for job in run.jobs if job.error]
        )
        for line in "\n\n".join(["", *errors]).splitlines()[1:]:
            print(printable(line))
        print_notes(run.notes, (each for job in run.jobs for each in job.misfits))

    call.show({**vars(run), "folder": folder}, as_text)


def _doing(run: "Run") -> str:
    assert run.activity
    task = run.activity
    count = f": {task.done:,}{f' of {task.total:,}' if task.total else ''} {task.unit}" if task.unit else ""
    return f"{task.task}{count} ({len(task.jobs_read)} of {counted(len(run.request.jobs), 'job')} read)"


def _number(call: Invocation, number: int | None) -> int:
    return call.workspace.runs.last().number if number is None else number


@command(runs, "watch")
def watch_run(call: Invocation, number: AnyRun = None) -> None:
    """Follow a run from another terminal until it ends. The exit code is 1 unless it succeeds."""
    for run in call.workspace.runs.watch(_number(call, number)):
        if run.activity:
            note(_doing(run))
    _show(call, run)
    if run.status != "succeeded":
        raise typer.Exit(1)


@command(runs, "cancel")
def cancel_run(call: Invocation, number: AnyRun = None) -> None:
    """Stop a run. The Default Edition stays as it is."""
    run = call.workspace.runs.cancel(_number(call, number))
    outcome = "was cancelled" if run.status == "cancelled" else f"ended first: {run.status}"
    call.show(run, lambda: print(f"Run {run.number} {outcome}."))


@command(runs, "resume")
def resume_run(call: Invocation, number: AnyRun = None) -> None:
    """Run only the jobs that a run failed or did not finish."""
    report_run(call, lambda: call.workspace.runs.resume(_number(call, number)))


@command(runs, "remove")
def remove_run(call: Invocation, number: RunNumber, yes: Yes = False) -> None:
    """Delete a past run. Files that other runs' editions use are spared."""
    confirm(yes, f"Delete run {number} of {call.workspace.runs[number].dataset}?")
    call.workspace.runs.remove(number)
    show_removed(call, "run", number)
