"""The records of the builds of graphmarts. Only a graphmart's current build keeps its contents."""

from dataclasses import replace
from datetime import UTC, datetime

import sqlalchemy as sa

from graphingest.records import tables
from graphingest.records.build_results import Build, Contents
from graphingest.records.catalog import load_entry
from graphingest.records.database import from_json, to_json
from graphingest.records.files import folder_of, keep_files, request_sweep
from graphingest.records.sealed import build_for, sealed_contents
from graphingest.records.visibility import member_of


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
        keep_files(connection, contents.files, build=build.number)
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
    for folder in {folder_of(key) for key in keys if not connection.scalar(is_kept, {"key": key})}:
        request_sweep(connection, folder)
    connection.execute(tables.builds.update().where(tables.builds.c.id == number).values(contents=None))
    connection.execute(tables.graphmarts.update().where(own.name == graphmart).values(build=None, blend=None))


def clear_quotes(connection: sa.Connection, graphmart: str, dataset: str, notice: str) -> None:
    """Blank all that could quote a dataset's values in the reports of a graphmart that is not active."""
    for build in list_builds(connection, graphmart):
        if build.has_loaded(dataset):
            finish_build(connection, build.without_quotes(notice))


def forget_builds(connection: sa.Connection, keep: int) -> None:
    """Forget all but the last so many builds of each graphmart, and its current one."""
    own = tables.builds.c
    age = sa.func.row_number().over(partition_by=own.graphmart, order_by=own.id.desc()).label("age")
    ranked = sa.select(own.id, age).subquery()
    old = sa.select(ranked.c.id).where(ranked.c.age > keep)
    connection.execute(tables.builds.delete().where(own.id.in_(old), own.contents.is_(None)))


def list_builds(connection: sa.Connection, graphmart: str, number: int | None = None) -> list[Build]:
    """A graphmart's builds, oldest first, or the one with this number."""
    own = tables.builds.c
    query = sa.select(own.id, own.status, own.document).where(own.graphmart == graphmart).order_by(own.id)
    rows = connection.execute(query if number is None else query.where(own.id == number))
    found = [replace(from_json(Build, row.document), number=row.id, status=row.status) for row in rows]
    return [build_for(member, each) for each in found] if (member := member_of(connection)) else found


def load_contents(connection: sa.Connection, number: int | None) -> Contents | None:
    """A build's contents, for as long as it is current. A member gets them sealed."""
    document = connection.scalar(sa.select(tables.builds.c.contents).where(tables.builds.c.id == number))
    contents = from_json(Contents, document) if document else None
    if contents is None or not member_of(connection):
        return contents
    entry = load_entry(connection, contents.namespace.dataset)
    editions = entry.editions if entry else ()
    return sealed_contents(contents, {t.iri for each in editions for t in (*each.classes, *each.properties)})
