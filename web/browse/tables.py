"""The address of each table, for data frames and spreadsheets."""

from dataclasses import dataclass
from typing import IO, Any

from flask import Response, request, url_for

from graphingest.api import TableColumn, Workspace
from graphingest.web.auditing import audited
from graphingest.web.browse.frames import OWNER, Kind, frame_of
from graphingest.web.responses import whole_response, with_notes
from graphingest.web.routes import Routes
from graphingest.web.security import open_to
from graphingest.web.sparql.results import TABLE_FILES, LimitedStream
from graphingest.web.state import current_workspace

routes = Routes("tables")


@dataclass(frozen=True)
class ListedTable:
    """A table, with its address in each format."""

    name: str
    columns: tuple[TableColumn, ...]
    urls: dict[str, str]


@routes.view(f"{OWNER}/tables", role="reader")
def tables(workspace: Workspace, kind: Kind, name: str, edition: str | None = None) -> list[ListedTable]:
    """The tables of an edition or a graphmart, with their columns."""
    frame = frame_of(workspace, kind, name, edition)
    owner: dict[str, Any] = {"kind": kind, "name": name, "edition": edition}
    return [
        ListedTable(
            each.name,
            each.columns,
            {format: url_for(".rows", table=each.name, format=format, **owner) for format in TABLE_FILES},
        )
        for each in workspace.tables(frame.on)
    ]


@routes.get(f"{OWNER}/tables/<table>.<any(csv,parquet):format>")
@open_to("reader")
def rows(kind: Kind, name: str, table: str, format: str) -> Response:
    """All rows of a table. In CSV, only with `exact` can a text begin as a spreadsheet's formula does."""
    edition, workspace = request.args.get("edition"), current_workspace()
    audited("export", f"{name}@{edition}" if edition else name)
    result = workspace.tables(frame_of(workspace, kind, name, edition).on).rows(table)

    def write(stream: IO[bytes]) -> None:
        limited: Any = LimitedStream(stream)
        result.write(limited, "sparql-csv" if format == "csv" and "exact" in request.args else format)

    response = whole_response(write, TABLE_FILES[format])
    return with_notes(result.notes, response)
