"""The audit log, as a page and as a file."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, Unpack

from pydantic import Field

from graphingest.api import Event, Workspace
from graphingest.options.access import AuditFilter
from graphingest.web.manage.pages import PAGE_SIZE
from graphingest.web.responses import Download
from graphingest.web.routes import Routes

routes = Routes("audit")
_MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}


@dataclass(frozen=True)
class Events:
    """Events, newest first. If there are earlier ones, `before` is the parameter that gives them."""

    events: list[Event]
    before: int | None


@routes.view("/audit", "manage/audit.html")
def events(
    workspace: Workspace,
    before: Annotated[int, Field(ge=1, le=2**62)] | None = None,
    **chosen: Unpack[AuditFilter],
) -> Events:
    """Who changed, granted, exported or queried what, and when."""
    found = workspace.audit.list(limit=PAGE_SIZE + 1, before=before, **chosen)
    return Events(found[:PAGE_SIZE], found[PAGE_SIZE - 1].number if len(found) > PAGE_SIZE else None)


@routes.view("/audit/export")
def export(
    workspace: Workspace, format: Literal["jsonl", "csv"] = "jsonl", **chosen: Unpack[AuditFilter]
) -> Download:
    """All the events that are chosen, as a file."""
    write = partial(workspace.audit.export, format=format, **chosen)
    return Download(f"audit.{format}", _MEDIA_TYPES[format], write)
