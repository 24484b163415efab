"""Saving, composing, changing and rolling back a dataset's editions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from flask import url_for
from pydantic import Field, PositiveInt

from graphingest.api import DatasetInfo, Run, RunSummary, SavedEdition, Workspace
from graphingest.options.datasets import Description
from graphingest.web.field_types import Name
from graphingest.web.manage.pipelines import to_run
from graphingest.web.operations import Arguments
from graphingest.web.parameters import Clearable
from graphingest.web.routes import Routes
from graphingest.web.targets import named

routes = Routes("saving")
_RUNS_OFFERED = 50
_Runs = Annotated[dict[str, PositiveInt] | None, Field(title="From run")]


@dataclass(frozen=True)
class Composition:
    """What an edition can be made from. `jobs` has the run of each job's data in `origin`, where known."""

    dataset: DatasetInfo
    origin: str
    jobs: dict[str, int | None]
    saved: list[SavedEdition]
    runs: Sequence[RunSummary]
    edition: SavedEdition | None = None


@dataclass(frozen=True)
class Rollback:
    """The edition that would become the Default Edition."""

    dataset: DatasetInfo
    edition: str


def _composition(workspace: Workspace, name: str, origin: str, *, editing: bool = False) -> Composition:
    dataset = workspace.datasets[name]
    jobs = {job.name: job.run if origin == "default" else None for job in dataset.jobs if job.run}
    saved = None if origin == "default" or origin.startswith("run:") else dataset.editions[origin]
    if saved:
        jobs = (jobs if editing else {}) | saved.jobs
    runs = [run for run in dataset.runs.recent(_RUNS_OFFERED) if run.added is not None]
    return Composition(
        dataset.info(), origin, jobs, dataset.editions.list(), runs, saved if editing else None
    )


def _origin(workspace: Workspace, name: str, origin: str = "default") -> object:
    return _composition(workspace, name, origin).jobs


def _saved(workspace: Workspace, name: str, edition: str) -> object:
    return workspace.datasets[name].editions[edition]


def _current_run(workspace: Workspace, name: str) -> object:
    return workspace.datasets[name].info().run


def _to_editions(_: object, arguments: Arguments) -> str:
    return url_for("saving.save", name=arguments["name"])  # The list of editions has this address too.


@routes.view("/datasets/<name>/editions/new", "manage/edition.html", editors_of=named)
def new(workspace: Workspace, name: str, origin: str = "default") -> Composition:
    """The jobs and runs from which an edition can be saved."""
    return _composition(workspace, name, origin)


@routes.action(
    "/datasets/<name>/editions",
    page=".new",
    then=_to_editions,
    operation="Save {name}@{edition}",
    subject=_origin,
    editors_of=named,
)
def save(
    workspace: Workspace,
    name: str,
    edition: Name,
    description: Description = None,
    origin: str = "default",
    jobs: list[str] | None = None,
    runs: _Runs = None,
) -> SavedEdition:
    """Save `origin`, such as "run:7", or only these `jobs` of it. `runs` takes a job from another run."""
    offered, runs = list(_composition(workspace, name, origin).jobs), runs or {}
    taken = offered if jobs is None else jobs
    parts = [f"{job}@run:{runs[job]}" if job in runs else job for job in taken]
    is_whole = set(parts) == set(offered)
    return workspace.datasets[name].editions.save(
        edition, description=description, origin=origin, jobs=None if is_whole else parts
    )


@routes.view("/datasets/<name>/editions/<edition>/edit", "manage/edition.html", editors_of=named)
def edit(workspace: Workspace, name: str, edition: str) -> Composition:
    """A saved edition, with the jobs and runs that it could have."""
    return _composition(workspace, name, workspace.datasets[name].editions[edition].name, editing=True)


@routes.action(
    "/datasets/<name>/editions/<edition>/edit",
    page=".edit",
    then=_to_editions,
    operation="Change {name}@{edition}",
    subject=_saved,
    editors_of=named,
)
def change(
    workspace: Workspace,
    name: str,
    edition: str,
    new_name: Name | None = None,
    description: Clearable = None,
    jobs: list[str] | None = None,
    runs: _Runs = None,
) -> SavedEdition:
    """Rename or describe a saved edition, or set its `jobs`. A new job is from the Default Edition."""
    editions, runs = workspace.datasets[name].editions, runs or {}
    held = editions[edition].jobs
    taken = list(held) if jobs is None else jobs
    replaced = [
        f"{job}@run:{runs[job]}" if job in runs else job
        for job in taken
        if job not in held or runs.get(job, held[job]) != held[job]
    ]
    removed = held.keys() - set(taken)
    return editions.edit(
        edition,
        new_name=new_name,
        description=description,
        jobs=replaced or None,
        remove_jobs=removed or None,
    )


@routes.action(
    "/datasets/<name>/editions/<edition>/remove",
    page=".edit",
    then=_to_editions,
    operation="Remove {name}@{edition}",
    subject=_saved,
    editors_of=named,
)
def remove(workspace: Workspace, name: str, edition: str) -> None:
    """Delete a saved edition, and the files that nothing else uses."""
    workspace.datasets[name].editions.remove(edition)


@routes.view("/datasets/<name>/rollback", "manage/rollback.html", editors_of=named)
def ask_rollback(workspace: Workspace, name: str, edition: str = "") -> Rollback:
    """Asks whether to roll back to a saved edition, or to one such as "run:7"."""
    return Rollback(workspace.datasets[name].info(), edition)


@routes.action(
    "/datasets/<name>/rollback",
    page=".ask_rollback",
    then=to_run,
    operation="Roll {name} back to {edition}",
    subject=_current_run,
    editors_of=named,
)
def rollback(workspace: Workspace, name: str, edition: str) -> Run:
    """Make an earlier edition the Default Edition again. Its cursors come with it."""
    return workspace.datasets[name].editions.rollback(edition)
