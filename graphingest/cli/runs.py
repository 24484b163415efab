"""The `run` commands."""

from typing import Annotated

from typer import Argument

from graphingest.cli.application import Invocation, command, group
from graphingest.cli.listing import RunNumber, Yes, confirm, show_list, show_removed
from graphingest.cli.output import print_fields, printable
from graphingest.cli.reports import describe_change, print_jobs, print_notes

runs = group("run", "Past publishings.")


@command(runs, "list")
def list_runs(call: Invocation, dataset: Annotated[str | None, Argument(metavar="[DATASET]")] = None) -> None:
    """List the runs of all datasets or of one."""
    found = (call.workspace.runs if dataset is None else call.workspace.datasets[dataset].runs).list()
    rows = ((str(r.number), r.dataset, r.status, r.started_at, r.seconds, r.added, r.removed) for r in found)
    show_list(call, found, ["run", "dataset", "status", "started", "seconds", "added", "removed"], rows)


@command(runs, "show")
def show_run(call: Invocation, number: RunNumber) -> None:
    """Show what a run and each of its jobs did, and where its files are."""
    run = call.workspace.runs[number]
    folder = None if run.added is None else call.workspace.path / "data" / run.folder

    def as_text() -> None:
        change = folder and describe_change(run)
        fields = {"run": str(number), "dataset": run.dataset, "status": run.status, "started": run.started_at}
        print_fields({**fields, "seconds": run.seconds, "change": change, "folder": folder})
        print()
        print_jobs(run)
        errors = (
            [run.error]
            if run.error
            else [f"Job {job.job} failed: {job.error}" for job in run.jobs if job.error]
        )
        for line in "\n\n".join(["", *errors]).splitlines()[1:]:
            print(printable(line))
        print_notes(run.notes, (each for job in run.jobs for each in job.misfits))

    call.show({**vars(run), "folder": folder}, as_text)


@command(runs, "remove")
def remove_run(call: Invocation, number: RunNumber, yes: Yes = False) -> None:
    """Delete a past run. Files that other runs' editions use are spared."""
    confirm(yes, f"Delete run {number} of {call.workspace.runs[number].dataset}?")
    call.workspace.runs.remove(number)
    show_removed(call, "run", number)
