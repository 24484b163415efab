"""What the pages of one dataset or graphmart share: whose they are, which edition, and their addresses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

from flask import current_app, url_for
from pydantic import Field

from graphingest.api import EditionName, Explored, Listing, NotFoundError, Workspace
from graphingest.web.state import current_caller

OWNER = "/<any(datasets, graphmarts):kind>/<name>"
Kind = Literal["datasets", "graphmarts"]
PageNumber = Annotated[int, Field(ge=1, le=10**12)]
Item = TypeVar("Item")


@dataclass(frozen=True)
class Frame:
    """A dataset or a graphmart. `edition` is like `q3` or `run:7`, and None for the Default Edition."""

    listing: Listing
    edition: str | None = None

    @property
    def on(self) -> str:
        """The edition's full name."""
        return f"{self.listing.name}@{self.edition}" if self.edition else self.listing.name

    @property
    def endpoint(self) -> str:
        """The whole address at which the edition answers SPARQL."""
        return url_for("sparql.query", kind=f"{self.listing.kind}s", name=self.on, _external=True)

    def url(self, endpoint: str = "datasets.overview", **parameters: Any) -> str:
        """The address of another page of the same edition."""
        own: dict[str, Any] = {"name": self.listing.name, "edition": self.edition}
        if current_app.url_map.is_endpoint_expecting(endpoint, "kind"):
            own["kind"] = f"{self.listing.kind}s"
        return url_for(endpoint, **own | parameters)


@dataclass(frozen=True)
class Page(Generic[Item]):
    """Some of `total` items. Pages count from 1."""

    items: Sequence[Item]
    page: int
    size: int
    total: int


def page_of(items: Sequence[Item], page: int, size: int) -> Page[Item]:
    """One page of a list."""
    return Page(items[(page - 1) * size : page * size], page, size, len(items))


def frame_on(workspace: Workspace, on: str) -> Frame:
    """The frame for an edition's full name."""
    name, edition = EditionName.of(on)
    listing = workspace.explorer.listing(name, unpublished=current_caller().may_edit(name))
    return Frame(listing, None if edition == "default" else edition)


def frame_of(workspace: Workspace, kind: Kind, name: str, edition: str | None) -> Frame:
    """The frame for a page's path."""
    frame = frame_on(workspace, f"{name}@{edition or ''}")
    if f"{frame.listing.kind}s" != kind:
        raise NotFoundError(f"{name} is a {frame.listing.kind}.", f"Its page is {frame.url()}.")
    return frame


def explore(workspace: Workspace, kind: Kind, name: str, edition: str | None) -> tuple[Frame, Explored]:
    """The frame, and the edition in it."""
    frame = frame_of(workspace, kind, name, edition)
    return frame, workspace.explorer[frame.on]
