"""Datasets' pipelines, and publishing their jobs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Unpack

from flask import url_for
from pydantic import AfterValidator, Field

from graphingest.api import (
    DatasetInfo,
    DatasetSettings,
    JobInfo,
    Run,
    RunSummary,
    UsageError,
    Workspace,
    rules_for,
)
from graphingest.options.ingest import StoreOptions
from graphingest.options.publish import PublishOptions
from graphingest.web.manage.pages import Paged, paged
from graphingest.web.operations import Arguments
from graphingest.web.routes import Routes
from graphingest.web.targets import named

routes = Routes("pipelines")
_RUNS_SHOWN = 5


@dataclass(frozen=True)
class Pipelines:
    """Datasets, and the last run of each by its name."""

    datasets: Paged[DatasetInfo]
    last_runs: dict[str, RunSummary]


@dataclass(frozen=True)
class PipelinePage:
    """A dataset's jobs, how many are in each state, and its newest runs.

    `increments` has the mode and cursor of each job that can be loaded incrementally. `appending` names the
    jobs in append mode.
    """

    dataset: DatasetInfo
    jobs: Paged[JobInfo]
    states: dict[str, int]
    increments: dict[str, str]
    runs: Sequence[RunSummary]
    running: Run | None
    appending: list[str]


@routes.view("/pipelines", "manage/pipelines.html")
def pipelines(workspace: Workspace, search: str = "", page: int = 1) -> Pipelines:
    """The datasets whose name has the text of `search`, with their last runs."""
    found = paged(workspace.datasets.list(), page, search, lambda each: each.name)
    return Pipelines(found, workspace.runs.last_of([each.name for each in found.items]))


@routes.view("/pipelines/<name>", "manage/pipeline.html", editors_of=named)
def pipeline(workspace: Workspace, name: str, search: str = "", page: int = 1) -> PipelinePage:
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
    return PipelinePage(
        info,
        found,
        dict(Counter(job.state for job in jobs)),
        increments,
        runs,
        running,
        _appending(workspace, name),
    )


def _appending(workspace: Workspace, name: str) -> list[str]:
    """The jobs that a full load can take rows from, so that it must be chosen knowingly."""
    dataset = workspace.datasets[name]
    rules = dataset.info().settings.rules
    jobs = dataset.jobs.list() if any(each.mode == "append" for each in rules.values()) else []
    return [
        job.name for job in jobs if rules_for(job.name, job.table.rpartition(".")[2], rules).mode == "append"
    ]


def _contents(workspace: Workspace, name: str) -> object:
    dataset = workspace.datasets[name]
    return dataset.info().sources, [job.name for job in dataset.jobs], dataset.editions.list()


def to_run(run: Run, _: Arguments) -> str:
    """The page of the run that an action has made."""
    return url_for("runs.run", number=run.number)


def _at_least_one(jobs: list[str] | None) -> list[str]:
    if not jobs:
        raise UsageError("No job is chosen.", "Tick the jobs to publish, or choose Publish All.")
    return jobs


@routes.action(
    "/pipelines/<name>/publish",
    page=".pipeline",
    then=to_run,
    operation="Publish {name}",
    subject=_appending,
    editors_of=named,
)
def publish(
    workspace: Workspace,
    name: str,
    jobs: Annotated[list[str] | None, AfterValidator(_at_least_one), Field(validate_default=True)] = None,
    **options: Unpack[PublishOptions],
) -> Run:
    """Run the jobs named. The others keep their data."""
    return workspace.datasets[name].publish(jobs, **options)


@routes.action(
    "/pipelines/<name>/publish-all",
    page=".pipeline",
    then=to_run,
    operation="Publish {name}",
    subject=_appending,
    editors_of=named,
)
def publish_all(workspace: Workspace, name: str, **options: Unpack[PublishOptions]) -> Run:
    """Run all jobs."""
    return workspace.datasets[name].publish(**options)


@routes.action("/pipelines/<name>/settings", page=".pipeline", message="Saved. It holds from now on.")
def set_settings(workspace: Workspace, name: str, **options: Unpack[StoreOptions]) -> DatasetSettings:
    """Say when the dataset's editions are loaded into the graph store."""
    return workspace.datasets[name].set(**options)


@routes.action(
    "/pipelines/<name>/remove",
    page=".pipeline",
    then=lambda *_: url_for("pipelines.pipelines"),
    operation="Remove dataset {name}",
    subject=_contents,
)
def remove(workspace: Workspace, name: str) -> None:
    """Delete a dataset with its graphs, files and history. Its source stays."""
    workspace.datasets.remove(name)
