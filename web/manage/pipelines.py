"""Datasets' pipelines, and publishing their jobs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from flask import url_for
from pydantic import AfterValidator, Field

from graphingest.api import DatasetInfo, JobInfo, Run, RunSummary, UsageError, Workspace, rules_for
from graphingest.web.manage.paging import Paged, paged
from graphingest.web.routing import Arguments, Routes

routes = Routes("pipelines")
_RUNS_SHOWN = 5
Load = Literal["full", "incremental"]


@dataclass(frozen=True)
class Pipelines:
    """Datasets, and the last run of each by its name."""

    datasets: Paged[DatasetInfo]
    last_runs: dict[str, RunSummary]


@dataclass(frozen=True)
class Pipeline:
    """A dataset's jobs, how many are in each state, and its newest runs.

    `increments` has the mode and cursor of each job that can be loaded incrementally.
    """

    dataset: DatasetInfo
    jobs: Paged[JobInfo]
    states: dict[str, int]
    increments: dict[str, str]
    runs: Sequence[RunSummary]
    running: Run | None


@routes.view("/pipelines", "manage/pipelines.html")
def pipelines(workspace: Workspace, search: str = "", page: int = 1) -> Pipelines:
    """The datasets whose name has the text of `search`, with their last runs."""
    found = paged(workspace.datasets.list(), page, search, lambda each: each.name)
    return Pipelines(found, workspace.runs.last_of([each.name for each in found.items]))


@routes.view("/pipelines/<name>", "manage/pipeline.html")
def pipeline(workspace: Workspace, name: str, search: str = "", page: int = 1) -> Pipeline:
    """A dataset's jobs whose name or state has the text of `search`, and the run that is going on."""
    dataset = workspace.datasets[name]
    info, jobs, runs = dataset.info(), dataset.jobs.list(), dataset.runs.recent(_RUNS_SHOWN)
    found = paged(jobs, page, search, lambda each: f"{each.name} {each.state}")
    ruled = {
        job.name: rules_for(job.name, job.table.rpartition(".")[2], info.settings.rules)
        for job in found.items
    }
    increments = {
        job: (rules.mode or "merge") + (f" by {rules.cursor}" if rules.cursor else "")
        for job, rules in ruled.items()
        if rules.cursor or rules.mode
    }
    running = dataset.runs[runs[0].number] if runs and runs[0].status == "running" else None
    return Pipeline(info, found, dict(Counter(job.state for job in jobs)), increments, runs, running)


def to_run(run: Run, _: Arguments) -> str:
    """The page of the run that an action has made."""
    return url_for("runs.run", number=run.number)


def _at_least_one(jobs: list[str] | None) -> list[str]:
    if not jobs:
        raise UsageError("No job is chosen.", "Tick the jobs to publish, or choose Publish All.")
    return jobs


@routes.action("/pipelines/<name>/publish", page=".pipeline", then=to_run, operation="Publish {name}")
def publish(
    workspace: Workspace,
    name: str,
    jobs: Annotated[list[str] | None, AfterValidator(_at_least_one), Field(validate_default=True)] = None,
    load: Load = "full",
) -> Run:
    """Run the jobs named. The others keep their data."""
    return workspace.datasets[name].publish(jobs, load=load)


@routes.action("/pipelines/<name>/publish-all", page=".pipeline", then=to_run, operation="Publish {name}")
def publish_all(workspace: Workspace, name: str, load: Load = "full") -> Run:
    """Run all jobs."""
    return workspace.datasets[name].publish(load=load)


@routes.action(
    "/pipelines/<name>/remove",
    page=".pipeline",
    then=lambda *_: url_for("pipelines.pipelines"),
    operation="Remove dataset {name}",
)
def remove(workspace: Workspace, name: str) -> None:
    """Delete a dataset with its graphs, files and history. Its source stays."""
    workspace.datasets.remove(name)
