"""Finds the dataset or graphmart that a request is about, so that its editors may make it."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from graphingest.api import EditionName, NotAllowedError, Workspace
from graphingest.api.served import require_editor
from graphingest.web.state import current_workspace, is_admin

# Takes the workspace and some of a route's parameters, by name, and gives the name of the target.
Target = Callable[..., str]


def named(workspace: Workspace, name: str) -> str:
    """The dataset or graphmart in the URL."""
    return name


def with_steps(workspace: Workspace, name: str) -> str:
    """The same for what shows or changes a graphmart's definition, which not all its editors may."""
    require_editor(current_workspace().caller, name)
    if name in workspace.graphmarts:
        workspace.graphmarts[name].require_steps()
    return name


def may_change(name: str) -> bool:
    """For templates: whether the current user passes `with_steps`."""
    try:
        return is_admin() or bool(with_steps(current_workspace(), name))
    except NotAllowedError:
        return False


def of_edition(workspace: Workspace, on: str) -> str:
    """The owner of an edition."""
    return EditionName.of(on).owner


def of_run(workspace: Workspace, number: int) -> str:
    """The dataset of a run."""
    return workspace.runs[number].dataset


def editable(target: Target, arguments: Mapping[str, Any]) -> str:
    """The name of the target, if the current user may edit it."""
    workspace, wanted = current_workspace(), inspect.signature(target).parameters
    name = target(workspace, **{key: value for key, value in arguments.items() if key in wanted})
    require_editor(workspace.caller, name)
    return name
