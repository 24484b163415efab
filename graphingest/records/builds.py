"""The records of the builds of graphmarts. Only a graphmart's current build keeps its contents."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal

import sqlalchemy as sa

from graphingest.errors import GraphingestError
from graphingest.graphs.blends import Blend, Portion
from graphingest.model.description import Namespace
from graphingest.records import tables
from graphingest.records.database import from_json, to_json
from graphingest.records.files import keep_files, request_sweep


@dataclass(frozen=True)
class LinkSide:
    """The instances of one class in a link step, with the first of those that were not linked."""

    linked: int
    ambiguous: int
    unmatched: int
    ambiguous_examples: tuple[str, ...]
    unmatched_examples: tuple[str, ...]


@dataclass(frozen=True)
class StepReport:
    """One step in one build. A "reused" one had the same inputs as before, and was not run.

    It gave `triples`, and `hidden` ones left the blend. A link step has its two `sides`.
    """

    layer: str
    number: int
    kind: str
    status: Literal["built", "reused", "failed"] = "built"
    triples: int = 0
    hidden: int = 0
    seconds: float = 0
    error: str | None = None
    notes: tuple[str, ...] = ()
    sides: tuple[LinkSide, ...] = ()


@dataclass(frozen=True)
class LoadedEdition:
    """An edition in a build. `run` made it, unless it is a saved one, and `digest` is of its contents."""

    name: str
    graph: str
    run: int | None
    digest: str


@dataclass(frozen=True)
class Build:
    """One refresh. `definition` and `files` are digests of what else it was made from."""

    number: int
    graphmart: str
    status: Literal["running", "succeeded", "failed", "interrupted"]
    started_at: datetime
    seconds: float | None = None
    triples: int | None = None
    error: str | None = None
    editions: tuple[LoadedEdition, ...] = ()
    steps: tuple[StepReport, ...] = ()
    definition: str = ""
    files: dict[str, str] = field(default_factory=dict)

    @property
    def folder(self) -> str:
        """The build's folder in the data store."""
        return f"build-{self.number:06}"


class BuildFailedError(GraphingestError):
    """A step of `build` failed, so the graphmart is as it was."""

    def __init__(self, build: Build, was_active: bool) -> None:
        state = "keeps its previous build" if was_active else "is not active"
        super().__init__(f"{build.error}", f"Graphmart {build.graphmart} {state}.")
        self.build = build


@dataclass(frozen=True)
class StepResult:
    """What a step did to the blend. `inputs` is a digest of the step and of all that it read.

    A DELETE has `replaced` portions, by their places in the blend.
    """

    inputs: str
    report: StepReport
    added: tuple[Portion, ...] = ()
    replaced: dict[int, Portion] = field(default_factory=dict)

    def applied(self, blend: Blend) -> Blend:
        """The blend after the step."""
        kept = (self.replaced.get(place, each) for place, each in enumerate(blend.portions))
        return replace(blend, portions=(*kept, *self.added))


@dataclass(frozen=True)
class Contents:
    """The results of a build's steps."""

    namespace: Namespace
    prefixes: dict[str, str]
    results: tuple[StepResult, ...]

    @property
    def blend(self) -> Blend:
        """What the steps have left."""
        blend = Blend(self.namespace, self.prefixes)
        for each in self.results:
            blend = each.applied(blend)
        return blend


def begin_build(connection: sa.Connection, graphmart: str) -> Build:
    """Record a build as running. If it never finishes, the collector removes its files."""
    build = Build(0, graphmart, "running", datetime.now(UTC).replace(microsecond=0))
    row = {"graphmart": graphmart, "status": build.status, "document": to_json(build)}
    build = replace(build, number=connection.execute(tables.builds.insert(), row).lastrowid)
    request_sweep(connection, build.folder)
    return build


def finish_build(connection: sa.Connection, build: Build, contents: Contents | None = None) -> None:
    """Record how a build ended. With its contents, it becomes the graphmart's current one."""
    row = {"status": build.status, "document": to_json(build), "contents": contents and to_json(contents)}
    if contents:
        portions = (p for each in contents.results for p in (*each.added, *each.replaced.values()))
        rowsets = (rows for each in portions for part in each.components for rows in part.rowsets.values())
        keep_files(connection, {file for rows in rowsets for file in rows.all_files}, build=build.number)
        release_build(connection, build.graphmart)
        current = tables.graphmarts.update().where(tables.graphmarts.c.name == build.graphmart)
        connection.execute(current.values(build=build.number, blend=contents.blend.digest))
    connection.execute(tables.builds.update().where(tables.builds.c.id == build.number).values(row))


def release_build(connection: sa.Connection, graphmart: str) -> None:
    """Leave a graphmart without a current build, and free the files that only it kept."""
    own, files = tables.graphmarts.c, tables.files.c
    if (number := connection.scalar(sa.select(own.build).where(own.name == graphmart))) is None:
        return
    keys = connection.scalars(tables.files.delete().where(files.build == number).returning(files.key)).all()
    is_kept = sa.select(sa.exists().where(files.key == sa.bindparam("key")))
    for folder in {key.partition("/")[0] for key in keys if not connection.scalar(is_kept, {"key": key})}:
        request_sweep(connection, folder)
    connection.execute(tables.builds.update().where(tables.builds.c.id == number).values(contents=None))
    connection.execute(tables.graphmarts.update().where(own.name == graphmart).values(build=None, blend=None))


def list_builds(connection: sa.Connection, graphmart: str, number: int | None = None) -> list[Build]:
    """A graphmart's builds, oldest first, or the one with this number."""
    own = tables.builds.c
    query = sa.select(own.id, own.status, own.document).where(own.graphmart == graphmart).order_by(own.id)
    rows = connection.execute(query if number is None else query.where(own.id == number))
    return [replace(from_json(Build, row.document), number=row.id, status=row.status) for row in rows]


def load_contents(connection: sa.Connection, number: int | None) -> Contents | None:
    """A build's contents, for as long as it is current."""
    document = connection.scalar(sa.select(tables.builds.c.contents).where(tables.builds.c.id == number))
    return from_json(Contents, document) if document else None
