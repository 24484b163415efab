"""The list of sources, and adding one by its connection, its location or its files."""

import re
import shutil
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Annotated, Literal
from urllib.parse import quote

from flask import Response, make_response, request, url_for
from pydantic import BaseModel, ConfigDict, Field, SecretStr

from graphingest.api import ConflictError, Connection, SchemaVersion, SourceInfo, UsageError, Workspace
from graphingest.options.ingest import FileOptions
from graphingest.web.field_types import Name
from graphingest.web.manage.pages import Paged, paged
from graphingest.web.operations import Arguments, Origin, start_operation, started
from graphingest.web.parameters import Location, Upload
from graphingest.web.routes import Routes
from graphingest.web.state import current_server, current_workspace

routes = Routes("sources")


class DatabaseAddress(BaseModel):
    """A database on a server, as an alternative to its URL."""

    model_config = ConfigDict(extra="forbid")

    system: Literal["postgresql", "mysql"]
    host: Annotated[str, Field(pattern=r"^([\w.-]+|\[[0-9a-fA-F:]+\])$")]
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    database: Annotated[str, Field(pattern=r"^[^/?@]+$")]
    user: str = ""


@dataclass(frozen=True)
class NewSource:
    """The way in which a source is to be added, and the server's folders and variables that it may use."""

    by: str
    folders: tuple[str, ...]
    variables: tuple[str, ...]


@dataclass(frozen=True)
class Reloaded:
    """The new snapshots of a source's schemas: one for each that has changed."""

    source: str
    versions: Sequence[SchemaVersion]


@routes.view("/sources", "manage/sources.html")
def sources(workspace: Workspace, search: str = "", page: int = 1) -> Paged[SourceInfo]:
    """The sources whose name or location has the text of `search`."""
    return paged(workspace.sources.list(), page, search, lambda each: f"{each.name} {each.location}")


@routes.view("/add-source", "manage/add_source.html")
def new(workspace: Workspace, by: Literal["upload", "database", "location"] = "upload") -> NewSource:
    """The form for a new source."""
    allowed = workspace.access.allowed()
    return NewSource(by, allowed.folders, allowed.variables)


def _location(location: SecretStr | None, server: DatabaseAddress | None, password: SecretStr | None) -> str:
    if location and not server:
        return location.get_secret_value().strip()
    if location or not server:
        raise UsageError("Give either a location, or a server and its database.")
    # ${VARIABLE} must stay as it is.
    secret = f":{quote(password.get_secret_value(), safe='${}')}" if password else ""
    login = f"{quote(server.user, safe='${}')}{secret}@" if server.user or secret else ""
    return (
        f"{server.system}://{login}{server.host}{f':{server.port}' if server.port else ''}/{server.database}"
    )


def _form_again(*_: object) -> str:
    """The form with what was entered, apart from what may hold a password."""
    public = {
        key: value for key, value in request.values.items() if key.startswith(("by", "name", "server."))
    }
    return url_for(".new", **public)  # type: ignore[arg-type]


@routes.action(
    "/add-source/test",
    page=".new",
    then=_form_again,
    message="Connected to {result.location}.",
    repeatable=True,
)
def test_connection(
    workspace: Workspace,
    location: Location | None = None,
    server: DatabaseAddress | None = None,
    password: SecretStr | None = None,
    options: FileOptions = None,
) -> Connection:
    """Open a URL, a path, or a `server` with its `password`. Nothing is recorded."""
    return workspace.sources.test(_location(location, server, password), options=options)


def to_source(source: SourceInfo, _: Arguments) -> str:
    """The page of the source that an action has given."""
    return url_for("source_tables.tables", name=source.name)


@routes.action("/add-source", page=".new")
def add(
    workspace: Workspace,
    name: Name | None = None,
    location: Location | None = None,
    server: DatabaseAddress | None = None,
    password: SecretStr | None = None,
    options: FileOptions = None,
) -> Response:
    """Test the connection, and then start an operation that records the source and its schemas."""
    place = _location(location, server, password)
    workspace.sources.test(place, options=options)
    _require_free(workspace, name)
    operation = start_operation(
        current_workspace(), "Add a source", _add, place=place, name=name, options=options
    )
    return make_response(started(operation, Origin("sources.add", _form_again(), {}, to_source)))


def _require_free(workspace: Workspace, name: str | None) -> None:
    if name and name in workspace.sources:
        raise ConflictError(f'There is already a source "{name}".', "Choose another name.")


def _add(workspace: Workspace, place: str, name: str | None, options: FileOptions) -> SourceInfo:
    return workspace.sources.add(place, name=name, options=options).info()


@routes.action("/add-source/upload", page=".new")
def add_uploaded(
    workspace: Workspace, files: list[Upload], name: Name | None = None, options: FileOptions = None
) -> Response:
    """Start an operation that makes a source of data files or one SQLite file, named after the first."""
    name = name or _named_after(files)
    _require_free(workspace, name)
    page = url_for("source_tables.tables", name=name)
    return start_upload(
        name,
        files,
        options,
        Origin("sources.add_uploaded", url_for(".new"), {}, lambda *_: page),
    )


def _named_after(files: Sequence[Upload]) -> str:
    first = (files[0].filename or "") if files else ""
    return "-".join(re.findall(r"\w+", Path(first.removesuffix(".gz")).stem))[:60] or "files"


def start_upload(name: str, files: Sequence[Upload], options: FileOptions, origin: Origin) -> Response:
    """Hand a request's files to an operation. Their copies are deleted however it ends."""
    if not files:
        raise UsageError("No file is chosen.", "Choose data files, or one SQLite file.")
    operations, folder = current_server().operations, Path(mkdtemp(prefix="graphingest-upload-"))
    with ExitStack() as cleanup:
        cleanup.callback(shutil.rmtree, folder)
        copies = [(each.filename or "", folder / str(number)) for number, each in enumerate(files)]
        for each, (_, copy) in zip(files, copies, strict=True):
            each.save(copy)
        operation = start_operation(
            current_workspace(), f"Upload to {name}", _upload, name=name, copies=copies, options=options
        )
        cleanup.callback(operations.wait, operation.id)
        threading.Thread(target=cleanup.pop_all().close).start()
    return make_response(started(operation, origin))


def _upload(
    workspace: Workspace, name: str, copies: list[tuple[str, Path]], options: FileOptions
) -> Reloaded:
    with ExitStack() as stack:
        files = [(given, stack.enter_context(copy.open("rb"))) for given, copy in copies]
        return Reloaded(name, workspace.sources.upload(name, *files, options=options))
