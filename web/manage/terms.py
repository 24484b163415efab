"""Editing the names and descriptions of a model's classes and properties."""

from typing import Annotated

from flask import url_for
from pydantic import Field

from graphingest.api import Workspace
from graphingest.options.declaration import given
from graphingest.web.routes import Routes
from graphingest.web.targets import named

routes = Routes("terms")


@routes.action(
    "/datasets/<name>/model/set",
    page="datasets.history",
    then=lambda _, arguments: url_for("datasets.model", kind="datasets", name=arguments["name"]),
    message="Saved. It shows after the next publish.",
    editors_of=named,
)
def change(
    workspace: Workspace,
    name: str,
    term: Annotated[str, Field(title="Class or property")],
    new_name: Annotated[str | None, Field(title="Name")] = None,
    iri: str | None = None,
    label: str | None = None,
    comment: str | None = None,
    language: str | None = None,
) -> None:
    """Edit a `term` such as `Customer` or `Customer.name`. What is left out stays as it is."""
    changes = {"name": new_name, "iri": iri, "label": label, "comment": comment, "language": language}
    workspace.datasets[name].model.set(term, **given(changes))
