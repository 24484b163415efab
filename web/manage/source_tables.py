"""A source's schemas, tables and sample rows, the choice among them, and Reload Schema."""

import re
from dataclasses import dataclass
from typing import Literal

from flask import url_for

from graphingest.api import (
    ListedTable,
    SchemaVersion,
    Selection,
    SourceError,
    SourceInfo,
    TableView,
    Workspace,
)
from graphingest.web.auditing import audited
from graphingest.web.manage.pages import Paged, paged
from graphingest.web.manage.sources import Reloaded
from graphingest.web.operations import Arguments
from graphingest.web.problems import Problem, as_problem
from graphingest.web.routes import Routes

routes = Routes("source_tables")


@dataclass(frozen=True)
class Shape:
    """A selected table as the newest snapshot has it, with how many of its columns are read."""

    columns: int
    selected_columns: int
    primary_key: tuple[str, ...]
    foreign_keys: int


@dataclass(frozen=True)
class SourceTables:
    """The tables that one schema has now, and their `shapes` by label. One that is down has a `fault`."""

    source: SourceInfo
    schemas: tuple[str, ...] = ()
    schema: str = ""
    tables: Paged[ListedTable] | None = None
    selected: int = 0
    listed: int = 0
    shapes: dict[str, Shape] | None = None
    fault: Problem | None = None


@dataclass(frozen=True)
class SourceTable:
    """One table of a source."""

    source: SourceInfo
    view: TableView


@dataclass(frozen=True)
class SchemaHistory:
    """A source's snapshots, newest first."""

    source: SourceInfo
    versions: Paged[SchemaVersion]


@routes.view("/sources/<name>", "manage/source_tables.html")
def tables(
    workspace: Workspace, name: str, schema: str | None = None, search: str = "", page: int = 1
) -> SourceTables:
    """The tables and views of one of a source's schemas, and which of them are selected."""
    source = workspace.sources[name]
    info = source.info()
    try:
        connection = workspace.sources.test(name)
        shown = schema or (
            connection.default_schema
            if connection.default_schema in connection.schemas
            else connection.schemas[0]
        )
        listed = source.tables(shown)
    except SourceError as error:
        return SourceTables(info, fault=as_problem(error))
    found, selection = paged(listed, page, search, lambda each: each.name), info.settings.selection
    labels = {each.label for each in found.items if each.selected}
    shapes = {
        table.label: Shape(
            len(table.columns),
            len(selection.narrow(table, connection.default_schema, []).columns),
            table.primary_key,
            len(table.foreign_keys),
        )
        for version in source.schemas()
        for table in version.schema.tables
        if table.label in labels
    }
    return SourceTables(
        info, connection.schemas, shown, found, sum(each.selected for each in listed), len(listed), shapes
    )


def _table_patterns(workspace: Workspace, name: str) -> object:
    selection = workspace.sources[name].info().settings.selection
    return {field: value for field, value in selection if not field.endswith("columns")}


def _column_patterns(workspace: Workspace, name: str, table: str) -> object:
    """The patterns for columns, apart from those that plainly name another table."""
    selection, own = workspace.sources[name].info().settings.selection, table.rpartition(".")[2].casefold()
    return [
        (field, each)
        for field, patterns in selection
        if field.endswith("columns")
        for each in patterns
        if own in each.casefold() or not re.fullmatch(r"\w+(\.\w+)+", each)
    ]


def _to_schema(_: Selection, arguments: Arguments) -> str:
    return url_for("source_tables.tables", name=arguments["name"], schema=arguments["schema"])


@routes.action(
    "/sources/<name>/choose-tables",
    page=".tables",
    then=_to_schema,
    operation="Choose tables of {name}",
    subject=_table_patterns,
)
def choose_tables(
    workspace: Workspace,
    name: str,
    take: list[str] | None = None,
    leave: list[str] | None = None,
    schema: str | None = None,
    whole: Literal["take", "leave"] | None = None,
) -> Selection:
    """Take and leave tables by their labels; one in both lists is taken. `whole` is for all of `schema`."""
    source = workspace.sources[name]
    if whole:
        labels = [each.label for each in source.tables(schema)]
        take, leave = (labels, None) if whole == "take" else (None, labels)
    return source.choose_tables(take=take or (), leave=leave or ())


@routes.view("/sources/<name>/tables/<path:table>", "manage/source_table.html")
def table(workspace: Workspace, name: str, table: str, rows: int = 10) -> SourceTable:
    """A table's columns and first rows, without what is excluded, dropped, masked or filtered out."""
    audited("read")
    source = workspace.sources[name]
    return SourceTable(source.info(), source.sample(table, rows=rows))


@routes.action(
    "/sources/<name>/choose-columns",
    page=".table",
    operation="Choose columns of {table}",
    subject=_column_patterns,
)
def choose_columns(
    workspace: Workspace, name: str, table: str, take: list[str] | None = None, leave: list[str] | None = None
) -> Selection:
    """Take and leave columns of a table. One in both lists is taken."""
    return workspace.sources[name].choose_columns(table, take=take or (), leave=leave or ())


@routes.action(
    "/sources/<name>/reload", page=".tables", operation="Reload the schema of {name}", repeatable=True
)
def reload(workspace: Workspace, name: str, schemas: list[str] | None = None) -> Reloaded:
    """Read the source's schemas again. Gives a new snapshot of each that has changed."""
    return Reloaded(name, workspace.sources[name].reload(schemas))


@routes.view("/sources/<name>/history", "manage/source_history.html")
def history(workspace: Workspace, name: str, page: int = 1) -> SchemaHistory:
    """The snapshots of a source's schemas, and what changed in each."""
    source = workspace.sources[name]
    versions = sorted(source.history(), key=lambda each: (each.taken_at, each.version), reverse=True)
    return SchemaHistory(source.info(), paged(versions, page))
