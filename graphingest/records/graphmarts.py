"""The records of graphmarts. A graphmart and a dataset cannot have the same name."""

from base64 import b64decode, b64encode
from dataclasses import dataclass, replace

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from graphingest.errors import ConflictError, Message, NotFoundError, Remedy, UsageError
from graphingest.graphs.blends import Blend
from graphingest.model.description import Namespace
from graphingest.rdf.edition_names import EditionName
from graphingest.records import tables
from graphingest.records.build_results import Build
from graphingest.records.builds import list_builds, load_contents
from graphingest.records.database import from_json, to_json
from graphingest.records.datasets import all_prefixes
from graphingest.records.definitions import EditionStep, GraphmartDefinition
from graphingest.records.sealed import may_see_steps, sealed_definition
from graphingest.records.visibility import caller_of, member_of


@dataclass(frozen=True)
class GraphmartRecord:
    """`file` is the TOML file, from the workspace. An active one has a `build`, and a `blend` digest.

    `confined` are those of its steps' files that were named through the web.
    """

    definition: GraphmartDefinition
    file: str
    namespace: Namespace
    build: int | None = None
    blend: str | None = None
    confined: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The graphmart's name."""
        return self.definition.name

    def loads(self, dataset: str, version: str | None = None) -> bool:
        """Whether a step loads an edition of the dataset, or the one with this name."""
        steps = (
            step for *_, step in self.definition.steps(enabled_only=False) if isinstance(step, EditionStep)
        )
        named = (EditionName.of(step.edition) for step in steps)
        return any(name == dataset and version in (None, own) for name, own in named)


@dataclass(frozen=True)
class _Document:
    definition: GraphmartDefinition
    confined: tuple[str, ...]


def list_graphmarts(connection: sa.Connection, name: str | None = None) -> list[GraphmartRecord]:
    """All graphmarts, or the one with this name if there is one."""
    query = tables.graphmarts.select().order_by(tables.graphmarts.c.name)
    found = [
        GraphmartRecord(
            document.definition,
            row.file,
            Namespace(row.base_iri, row.name),
            row.build,
            row.blend,
            document.confined,
        )
        for row in connection.execute(query if name is None else query.filter_by(name=name))
        for document in [from_json(_Document, row.definition)]
    ]
    member = member_of(connection)
    return [
        replace(each, definition=sealed_definition(each.definition), file="", confined=())
        if member and not may_see_steps(member, each.definition)
        else each
        for each in found
    ]


def get_graphmart(connection: sa.Connection, name: str) -> GraphmartRecord:
    """The graphmart with this name."""
    if found := list_graphmarts(connection, name):
        return found[0]
    known = connection.scalars(sa.select(tables.graphmarts.c.name)).all()
    hint = (
        "" if known else Message("Make one with {}.", Remedy("graphmart create NAME", editions=["EDITION"]))
    )
    raise NotFoundError(f'There is no graphmart "{name}".', hint, name=name, known=known)


def current_builds(connection: sa.Connection) -> list[Build]:
    """The build of each active graphmart."""
    active = (each for each in list_graphmarts(connection) if each.build)
    return [build for each in active for build in list_builds(connection, each.name, each.build)]


def current_blends(connection: sa.Connection) -> list[str]:
    """The digests of what the active graphmarts hold."""
    return list(filter(None, connection.scalars(sa.select(tables.graphmarts.c.blend))))


def blend_store_name(digest: str) -> str:
    """What the folders of a blend's own graph stores begin with."""
    return f"generation-of-blend-{digest}"


def save_graphmart(connection: sa.Connection, record: GraphmartRecord) -> None:
    """Add a graphmart, or replace its definition."""
    values = {"definition": to_json(_Document(record.definition, record.confined)), "file": record.file}
    new = insert(tables.graphmarts).values(name=record.name, base_iri=record.namespace.base, **values)
    connection.execute(new.on_conflict_do_update(["name"], set_=values))


def load_register(connection: sa.Connection, name: str) -> bytes:
    """The file with the numbers of a graphmart's merged entities. It is empty before the first merge."""
    own = tables.entity_registers.c
    return b64decode(connection.scalar(sa.select(own.parquet).where(own.graphmart == name)) or "")


def save_register(connection: sa.Connection, name: str, file: bytes) -> None:
    """Keep that file for the next build."""
    values = {"parquet": b64encode(file).decode()}
    new = insert(tables.entity_registers).values(graphmart=name, **values)
    connection.execute(new.on_conflict_do_update(["graphmart"], set_=values))


def require_active(record: GraphmartRecord) -> int:
    """The number of the graphmart's current build."""
    if record.build is None:
        raise UsageError(
            f"Graphmart {record.name} is not active.",
            Message("Run {}.", Remedy("graphmart activate", record.name)),
        )
    return record.build


def find_blend(connection: sa.Connection, name: str) -> tuple[Blend, int] | None:
    """A graphmart's blend and the number of its triples, or None if the name is not a graphmart's."""
    for record in list_graphmarts(connection, name):
        if contents := load_contents(connection, number := require_active(record)):
            return contents.blend, list_builds(connection, name, number)[0].triples or 0
    return None


def prefixes_of(connection: sa.Connection, record: GraphmartRecord) -> dict[str, str]:
    """The prefixes of a graphmart's steps and queries. `:` is for its own terms."""
    prefixes = all_prefixes(connection)
    if member_of(connection) and (contents := load_contents(connection, record.build)):
        prefixes = contents.prefixes | prefixes  # The blend has terms of datasets that are not granted.
    return prefixes | {"": record.namespace.terms} | record.definition.prefixes


def require_unused(connection: sa.Connection, dataset: str, version: str | None = None) -> None:
    """Raise if a graphmart loads an edition of the dataset, or the one with this name."""
    for record in list_graphmarts(connection):
        if record.loads(dataset, version):
            caller = caller_of(connection)
            which = f"Graphmart {record.name}" if caller.may_read(record.name) else "A graphmart"
            raise ConflictError(
                f"{which} loads {dataset}{f'@{version}' if version else ''}.",
                "Remove that step, or the graphmart, first."
                if caller.is_admin
                else "It can go once that step is removed, which an admin can do.",
            )
