"""Runs, past and going on, whichever process started them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from graphingest.api import JobRun, Run, RunSummary, Workspace
from graphingest.web.manage.pages import PAGE_SIZE, Paged, paged
from graphingest.web.manage.pipelines import to_run
from graphingest.web.routes import Routes
from graphingest.web.targets import of_run

routes = Routes("runs")


@dataclass(frozen=True)
class RunsPage:
    """Runs, newest first. If there are earlier ones, `before` is the parameter that gives them."""

    runs: Sequence[RunSummary]
    before: int | None


@dataclass(frozen=True)
class RunReport:
    """A run with a page of its jobs, failed ones first. It `is_current` if it made the Default Edition."""

    run: Run
    jobs: Paged[JobRun]
    is_current: bool
    sources: tuple[str, ...]
    notes: tuple[str, ...]


@routes.view("/runs", "manage/runs.html")
def runs(
    workspace: Workspace,
    dataset: str | None = None,
    before: Annotated[int, Field(ge=1, lt=2**63)] | None = None,
) -> RunsPage:
    """The newest runs, of all datasets or of one."""
    found = (workspace.datasets[dataset] if dataset else workspace).runs.recent(PAGE_SIZE + 1, before=before)
    return RunsPage(found[:PAGE_SIZE], found[PAGE_SIZE - 1].number if len(found) > PAGE_SIZE else None)


@routes.view("/runs/<int:number>", "manage/run.html", editors_of=of_run)
def run(workspace: Workspace, number: int, page: int = 1) -> RunReport:
    """What a run and each of its jobs did, or what it is doing."""
    found = workspace.runs[number]
    jobs = paged(sorted(found.jobs, key=lambda each: each.status != "failed"), page)
    dataset = workspace.datasets[found.dataset].info()
    return RunReport(replace(found, jobs=()), jobs, dataset.run == number, dataset.sources, found.all_notes)


@routes.action("/runs/<int:number>/cancel", page=".run", editors_of=of_run)
def cancel(workspace: Workspace, number: int) -> Run:
    """Stop a run, and give it as it has ended."""
    return workspace.runs.cancel(number)


def _newest_run(workspace: Workspace, number: int) -> object:
    return workspace.datasets[workspace.runs[number].dataset].runs.recent(1)[0].number


@routes.action(
    "/runs/<int:number>/resume",
    page=".run",
    then=to_run,
    operation="Resume run {number}",
    subject=_newest_run,
    editors_of=of_run,
)
def resume(workspace: Workspace, number: int) -> Run:
    """Run only the jobs that this run failed or did not finish."""
    return workspace.runs.resume(number)
