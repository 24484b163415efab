"""Handles on graphmarts."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, Unpack

import sqlalchemy as sa

from graphingest import display
from graphingest.api import quality
from graphingest.api.checked import checked
from graphingest.api.context import Context, PathLike, Target
from graphingest.api.datasets import Dataset
from graphingest.api.editors import change_as_editor, require_steps
from graphingest.api.layers import Layers
from graphingest.api.listed import listed
from graphingest.api.saved_queries import SavedQueries
from graphingest.api.search import SearchResult, search
from graphingest.api.tables import Tables
from graphingest.errors import UsageError
from graphingest.graphmarts import origins
from graphingest.graphmarts.inputs import changes_since, definition_digest
from graphingest.graphmarts.origins import MergedEntity
from graphingest.options.declaration import given
from graphingest.options.reading import Layout, QueryOptions, SqlOptions
from graphingest.options.workspace import Activate, Afresh, GraphmartChanges, GraphmartOptions
from graphingest.quality.profiles.results import Profile
from graphingest.quality.validation.results import Validation
from graphingest.records import builds, graphmarts
from graphingest.records.build_results import Build
from graphingest.records.definitions import GraphmartDefinition
from graphingest.records.graphmarts import GraphmartRecord
from graphingest.records.sealed import build_for, may_see_steps
from graphingest.records.visibility import caller_of, member_of, unrestricted
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable, report_of
from graphingest.sparql.results import QueryResult
from graphingest.storage.faults import storage_faults
from graphingest.tables.results import SqlResult


@dataclass(frozen=True)
class GraphmartInfo(Reportable):
    """A graphmart. One that is active or stale has a `build`, and `reasons` say why it is stale."""

    name: str
    status: Literal["active", "stale", "inactive"]
    reasons: tuple[str, ...]
    graph: str
    namespace: str
    file: Path
    definition: GraphmartDefinition
    build: Build | None

    def is_defined_as(self, build: Build) -> bool:
        """Whether the layers and steps are still those that a build was made from."""
        return build.definition == definition_digest(self.definition)

    def _report(self) -> Report:
        return display.graphmarts.graphmart_report(self)


def _current_build(connection: sa.Connection, record: GraphmartRecord) -> Build | None:
    return builds.list_builds(connection, record.name, record.build)[0] if record.build else None


def _reasons(
    connection: sa.Connection, build: Build, record: GraphmartRecord, workspace: Path
) -> tuple[str, ...]:
    """Why a build is stale. A member who may not see its steps is told only that it is."""
    if not (member := member_of(connection)):
        return tuple(changes_since(connection, build, record, (workspace / record.file).parent))
    with unrestricted(connection):
        record = graphmarts.get_graphmart(connection, record.name)
        (build,) = builds.list_builds(connection, record.name, build.number)
        reasons = _reasons(connection, build, record, workspace)
    is_open = may_see_steps(member, record.definition) and build_for(member, build) is build
    return reasons if is_open or not reasons else ("what it is made from has changed",)


def _info(connection: sa.Connection, record: GraphmartRecord, workspace: Path) -> GraphmartInfo:
    file, own = workspace / record.file, record.namespace
    if not caller_of(connection).is_admin:  # Only admins are shown where things are.
        file = Path(file.name)
    build = _current_build(connection, record)
    reasons = _reasons(connection, build, record, workspace) if build else ()
    status: Literal["active", "stale", "inactive"] = "stale" if reasons else "active" if build else "inactive"
    return GraphmartInfo(
        record.name, status, reasons, own.default_edition, own.terms, file, record.definition, build
    )


class Graphmart(Reportable):
    """Layers that blend editions and derive more from them. Edits take effect at the next refresh."""

    def __init__(self, context: Context, name: str) -> None:
        self._context = context
        self.name = name
        self.layers = Layers(self._edit, self.info)
        self.saved_queries = SavedQueries(context, name)

    def __repr__(self) -> str:
        return f"<Graphmart {self.name}>"

    def info(self) -> GraphmartInfo:
        """The definition, the current build, and whether that is stale."""
        with self._context.reading() as connection:
            return _info(
                connection, graphmarts.get_graphmart(connection, self.name), self._context.folder.path
            )

    def sparql_url(self) -> str | None:
        """The address of the graphmart's SPARQL endpoint, or None if no server is running."""
        return self._context.sparql_url("graphmarts", self.name)

    @listed(display.graphmarts.build_list)
    def builds(self) -> list[Build]:
        """All builds, oldest first."""
        with self._context.reading() as connection:
            found = builds.list_builds(connection, graphmarts.get_graphmart(connection, self.name).name)
        if (caller := self._context.caller).is_admin:
            return found
        # Earlier reports can quote values that have since been hidden.
        found[:-1] = (each.without_quotes("An admin can see why.") for each in found[:-1])
        return [build_for(caller, each) for each in found]

    def require_steps(self) -> None:
        """Raise unless the caller may see and change the steps, as the workspace's owner always may."""
        with self._context.reading() as connection:
            name = graphmarts.get_graphmart(connection, self.name).name
            with unrestricted(connection):
                definition = graphmarts.get_graphmart(connection, name).definition
            require_steps(connection, self._context.caller, definition)

    @storage_faults()
    def _edit(self, change: Callable[[dict[str, Any]], object]) -> None:
        from graphingest.graphmarts.lifecycle import edit

        folder = self._context.folder
        allowed = change if folder.caller.is_admin else partial(change_as_editor, folder, self.name, change)
        edit(folder, self.name, allowed, self._context.progress)

    @checked
    def set(self, **changes: Unpack[GraphmartChanges]) -> None:
        """Change the settings that are given."""

        def change(values: dict[str, Any]) -> None:
            added = values.get("prefixes", {}) | dict(changes["prefixes"]) if changes["prefixes"] else None
            values.update(given({**changes, "prefixes": added}))

        self._edit(change)

    def activate(self) -> Build:
        """Build the graphmart, so that it answers queries. Raises BuildFailedError if a step fails."""
        return self._build(afresh=False, must_be_active=False)

    @checked
    def refresh(self, *, afresh: Afresh = False) -> Build:
        """Run the steps whose inputs have changed, or all if `afresh`. If one fails, the old build stays."""
        return self._build(afresh=afresh, must_be_active=True)

    @storage_faults()
    def _build(self, *, afresh: bool, must_be_active: bool) -> Build:
        from graphingest.editions.collector import exclusive_work
        from graphingest.graphmarts.builds import build_graphmart

        folder, progress = self._context.folder, self._context.progress
        with exclusive_work(folder, progress):
            with folder.transaction() as connection:
                if must_be_active:
                    graphmarts.require_active(graphmarts.get_graphmart(connection, self.name))
            return build_graphmart(folder, self.name, progress, afresh=afresh)

    @storage_faults()
    def deactivate(self) -> None:
        """Drop the build and free its files. The definition stays."""
        from graphingest.graphmarts.lifecycle import deactivate

        deactivate(self._context.folder, self.name, self._context.progress)

    @checked
    def query(self, query: str, **options: Unpack[QueryOptions]) -> QueryResult:
        """Run a SPARQL query on the blend. Each layer is a named graph."""
        return self._context.query(query, self.name, **options)

    @checked
    def sql(self, sql: str, **options: Unpack[SqlOptions]) -> SqlResult:
        """Run a SELECT in DuckDB's dialect on the `tables` of the blend."""
        return self._context.sql(sql, self.name, **options)

    @property
    def tables(self) -> Tables:
        """The blend's classes as tables."""
        return Tables(self._context, self.name)

    def search(
        self, text: str, *, classes: str | Iterable[str] | None = None, limit: int = 20
    ) -> SearchResult:
        """Find entities by label, key or any text. `classes` leave only their instances."""
        return search(self._context, text, self.name, classes, limit)

    def origins(self, subject: str, predicate: str, value: str) -> list[str]:
        """The layers that have a triple, and those that a merge took it from. Terms are as in SPARQL."""
        from graphingest.graphmarts.updates import expanded
        from graphingest.sparql.faults import require_term

        triple = [*map(require_term, (subject, predicate, value))]
        with self._context.reading() as connection:
            record = graphmarts.get_graphmart(connection, self.name)
            build, prefixes = _current_build(connection, record), graphmarts.prefixes_of(connection, record)
        found, steps = origins.layers_with(triple, record.namespace, self.query), build.steps if build else ()
        if any(each.merge and each.layer in found for each in steps):
            merges = (each for *_, each in record.definition.steps() if each.kind == "merge")
            alike = (
                [expanded(n, prefixes) for n in names] for each in merges for names in each.same_properties
            )
            found |= origins.layers_merged_into(triple, alike, record.namespace, self.query)
        return [name for name in dict.fromkeys(each.layer for each in steps) if name in found]

    def entity(self, iri: str) -> MergedEntity:
        """The merged entity with this IRI or this member: where each value came from, and which have lost."""
        from graphingest.sparql.faults import require_term

        with self._context.reading() as connection:
            namespace = graphmarts.get_graphmart(connection, self.name).namespace
        return origins.merged_entity(require_term(iri), namespace, self.query)

    def profile(self, *, classes: str | Iterable[str] | None = None) -> Profile:
        """Statistics of the blend's classes, or of those named."""
        return quality.profile(self._context, self.name, classes)

    def validate(self, **options: Unpack[quality.ValidateOptions]) -> Validation:
        """Check the blend against its editions' generated shapes, or against others."""
        return quality.validate(self._context, self.name, **options)

    def export(
        self,
        output: Target,
        *,
        part: Literal["data", "model", "shapes", "tables"] = "data",
        format: str | None = None,
        layout: Layout | None = None,
    ) -> None:
        """Write the blend, its tables, or the models or shapes of its editions."""
        self._context.export(self.name, output, part, format, layout)

    def _report(self) -> Report:
        return report_of(self.info())


Named = str | Dataset | Graphmart


def name_of(given: Named) -> str:
    """A name as it is, or that of a dataset or a graphmart."""
    if not isinstance(given, Named):
        raise UsageError(
            f"A {type(given).__name__} does not name an edition.", 'Give one as "shop" or "shop@q3".'
        )
    return given if isinstance(given, str) else given.name


class Graphmarts(Reportable):
    """A workspace's graphmarts, by name."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getitem__(self, name: str) -> Graphmart:
        with self._context.reading() as connection:
            return Graphmart(self._context, graphmarts.get_graphmart(connection, name).name)

    def __iter__(self) -> Iterator[Graphmart]:
        return (Graphmart(self._context, name) for name in self._names())

    def __contains__(self, name: object) -> bool:
        return name in self._names()

    def _names(self) -> tuple[str, ...]:
        if not self._context.folder.exists:
            return ()
        with self._context.reading() as connection:
            return tuple(each.name for each in graphmarts.list_graphmarts(connection))

    @storage_faults()
    @checked
    def create(
        self,
        name: str,
        editions: str | Dataset | Iterable[str | Dataset] = (),
        **options: Unpack[GraphmartOptions],
    ) -> Graphmart:
        """Make a graphmart with a layer for each edition."""
        from graphingest.graphmarts.lifecycle import create

        named = [editions] if isinstance(editions, str | Dataset) else editions
        loaded, context = [name_of(each) for each in named], self._context
        file, follows = (
            Path(options["file"]) if options["file"] else None,
            bool(options["refresh_on_publish"]),
        )
        create(context.folder, name, loaded, file, follows, context.progress)
        return self._made(name, options["activate"])

    @storage_faults()
    @checked
    def apply(self, file: PathLike, *, activate: Activate = True) -> Graphmart:
        """Make or update a graphmart from a TOML file, and build it. Later edits are written to that file."""
        from graphingest.graphmarts.lifecycle import apply

        return self._made(apply(self._context.folder, Path(file), self._context.progress), activate)

    def _made(self, name: str, activate: bool) -> Graphmart:
        graphmart = Graphmart(self._context, name)
        if activate:
            graphmart.activate()
        return graphmart

    @storage_faults()
    def remove(self, name: str) -> None:
        """Delete a graphmart with its builds and saved queries. No edition changes."""
        from graphingest.graphmarts.lifecycle import remove

        remove(self._context.folder, name, self._context.progress)

    @listed(display.graphmarts.graphmart_list)
    def list(self) -> list[GraphmartInfo]:
        """All graphmarts."""
        if not self._context.folder.exists:
            return []
        with self._context.reading() as connection:
            return [
                _info(connection, each, self._context.folder.path)
                for each in graphmarts.list_graphmarts(connection)
            ]

    def _report(self) -> Report:
        return report_of(self.list())
