"""Making a graphmart, building it, and arranging its layers."""

from dataclasses import dataclass
from typing import Unpack

from flask import request, url_for

from graphingest.api import Build, GraphmartDefinition, GraphmartInfo, StepReport, UsageError, Workspace
from graphingest.options.workspace import Afresh, GraphmartChanges, GraphmartOptions
from graphingest.web.field_types import Name
from graphingest.web.manage.pages import paged
from graphingest.web.operations import Arguments
from graphingest.web.routes import Routes
from graphingest.web.targets import may_change, named, with_steps

routes = Routes("blending")
_BUILDS_SHOWN = 10


@dataclass(frozen=True)
class EditionChoice:
    """An edition that a graphmart can load, named as `shop` or `shop@q3`."""

    name: str
    title: str
    triples: int


@dataclass(frozen=True)
class NewGraphmart:
    """The editions that are `picked`, and some others that match the search, out of `total`."""

    picked: list[EditionChoice]
    others: list[EditionChoice]
    total: int


@dataclass(frozen=True)
class Editor:
    """A graphmart and its newest builds, newest first.

    `reports` has what the last build said of each step, by layer and number, unless they were edited since.
    `step_ids` has the ids of each layer's steps.
    """

    graphmart: GraphmartInfo
    builds: list[Build]
    reports: dict[str, dict[int, StepReport]]
    step_ids: dict[str, list[str]]


def edition_choices(workspace: Workspace) -> list[EditionChoice]:
    """The Default Editions and the saved ones."""
    return [
        EditionChoice(
            entry.name if each.name == "default" else f"{entry.name}@{each.name}", entry.title, each.triples
        )
        for entry in workspace.catalog.list()
        if entry.kind == "dataset"
        for each in entry.editions
    ]


@routes.view("/add-graphmart", "manage/add_graphmart.html")
def new(workspace: Workspace, editions: list[str] | None = None, search: str = "") -> NewGraphmart:
    """The editions from which a graphmart can be made. Those in `editions` are picked."""
    choices, picked = edition_choices(workspace), set(editions or ())
    others = paged(
        (each for each in choices if each.name not in picked),
        1,
        search,
        lambda each: f"{each.name} {each.title}",
    )
    return NewGraphmart([each for each in choices if each.name in picked], others.items, others.total)


def to_editor(_: object, arguments: Arguments) -> str:
    """The editor of the graphmart that an action is about."""
    return url_for("blending.editor", name=arguments["name"])


@routes.action("/add-graphmart", page=".new", then=to_editor, operation="Make graphmart {name}")
def create(
    workspace: Workspace,
    name: Name,
    editions: list[str] | None = None,
    **options: Unpack[GraphmartOptions],
) -> GraphmartInfo:
    """Make a graphmart with a layer for each of the `editions`, and build it."""
    if not editions:
        raise UsageError("No edition is chosen.", "Tick at least one.")
    return workspace.graphmarts.create(name, editions, **options).info()


@routes.view("/graphmarts/<name>/edit", "manage/graphmart.html", editors_of=with_steps)
def editor(workspace: Workspace, name: str) -> Editor:
    """A graphmart's layers and steps, and its newest builds."""
    graphmart = workspace.graphmarts[name]
    info, builds = graphmart.info(), graphmart.builds()[::-1][:_BUILDS_SHOWN]
    reports: dict[str, dict[int, StepReport]] = {}
    for step in builds[0].steps if builds and info.is_defined_as(builds[0]) else ():
        reports.setdefault(step.layer, {})[step.number] = step
    return Editor(info, builds, reports, {each.name: each.step_ids() for each in info.definition.layers})


def _definition(workspace: Workspace, name: str) -> GraphmartDefinition:
    return workspace.graphmarts[name].info().definition


def _settings(workspace: Workspace, name: str) -> object:
    return _definition(workspace, name).model_dump(include={*GraphmartChanges.__annotations__})


def _layer_names(workspace: Workspace, name: str) -> object:
    return [each.name for each in _definition(workspace, name).layers]


def layer_steps(workspace: Workspace, name: str, layer: str) -> object:
    """The subject of a form that is about all of a layer's steps, or their order."""
    return [each.steps for each in _definition(workspace, name).layers if each.name == layer]


def _after_build(_: object, arguments: Arguments) -> str:
    name = arguments["name"]
    return (
        to_editor(_, arguments)
        if may_change(name)
        else url_for("datasets.overview", kind="graphmarts", name=name)
    )


@routes.action(
    "/graphmarts/<name>/activate",
    page=".editor",
    then=_after_build,
    operation="Activate {name}",
    subject=_definition,
    editors_of=named,
)
def activate(workspace: Workspace, name: str) -> Build:
    """Build the graphmart, so that it answers queries."""
    return workspace.graphmarts[name].activate()


@routes.action(
    "/graphmarts/<name>/refresh",
    page=".editor",
    then=_after_build,
    operation="Refresh {name}",
    subject=_definition,
    editors_of=named,
)
def refresh(workspace: Workspace, name: str, afresh: Afresh = False) -> Build:
    """Run the steps whose inputs have changed, or all if `afresh`. If one fails, the old build stays."""
    return workspace.graphmarts[name].refresh(afresh=afresh)


@routes.action(
    "/graphmarts/<name>/deactivate",
    page=".editor",
    message="{name} is no longer active.",
    subject=_definition,
)
def deactivate(workspace: Workspace, name: str) -> None:
    """Drop the build and free its files. The definition stays."""
    workspace.graphmarts[name].deactivate()


@routes.action(
    "/graphmarts/<name>/settings", page=".editor", message="Saved.", subject=_settings, editors_of=with_steps
)
def change(workspace: Workspace, name: str, **changes: Unpack[GraphmartChanges]) -> None:
    """Change the settings that are given."""
    workspace.graphmarts[name].set(**changes)


@routes.action(
    "/graphmarts/<name>/remove",
    page=".editor",
    then=lambda *_: f"{request.script_root}/graphmarts",
    message="Removed graphmart {name}.",
    subject=_definition,
)
def remove(workspace: Workspace, name: str) -> None:
    """Delete a graphmart with its builds and saved queries. No edition changes."""
    workspace.graphmarts.remove(name)


@routes.action("/graphmarts/<name>/layers", page=".editor", subject=_layer_names, editors_of=with_steps)
def add_layer(workspace: Workspace, name: str, layer: Name, clone: str | None = None) -> None:
    """Add an empty layer at the end, or a copy after the layer that `clone` names."""
    layers = workspace.graphmarts[name].layers
    layers.clone(clone, layer) if clone else layers.add(layer)


@routes.action(
    "/graphmarts/<name>/layers/<layer>/move", page=".editor", subject=_layer_names, editors_of=with_steps
)
def move_layer(workspace: Workspace, name: str, layer: str, position: int) -> None:
    """Put a layer in another place, counted from 1."""
    workspace.graphmarts[name].layers.move(layer, position)


@routes.action(
    "/graphmarts/<name>/layers/<layer>/enable", page=".editor", subject=layer_steps, editors_of=with_steps
)
def enable_layer(workspace: Workspace, name: str, layer: str) -> None:
    """Switch a layer on."""
    workspace.graphmarts[name].layers.enable(layer)


@routes.action(
    "/graphmarts/<name>/layers/<layer>/disable", page=".editor", subject=layer_steps, editors_of=with_steps
)
def disable_layer(workspace: Workspace, name: str, layer: str) -> None:
    """Switch a layer off, and keep its steps."""
    workspace.graphmarts[name].layers.disable(layer)


@routes.action(
    "/graphmarts/<name>/layers/<layer>/remove",
    page=".editor",
    message="Removed layer {layer}.",
    subject=layer_steps,
    editors_of=with_steps,
)
def remove_layer(workspace: Workspace, name: str, layer: str) -> None:
    """Remove a layer with its steps."""
    workspace.graphmarts[name].layers.remove(layer)
