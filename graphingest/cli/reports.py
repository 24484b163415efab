"""Showing the runs and edits that several commands make."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from graphingest import display
from graphingest.cli.application import Invocation

if TYPE_CHECKING:
    from graphingest.api import Plan, Run


def show_run(call: Invocation, run: "Run", plan: "Plan | None" = None) -> None:
    """Show a run that has just ended."""
    report = display.runs.run_report(run, call.workspace.datasets[run.dataset].info(), plan)
    call.show({**vars(run), "changes": plan.differences} if plan else run, report)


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
    saved = [f"Saved. Run `graphingest publish {plan.dataset}` to make an edition with it."]
    report = [*display.changes.edit_report(plan), *(saved if plan.differences else ())]
    call.show({**vars(plan), "changes": plan.differences}, report)
