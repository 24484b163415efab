"""The records of what keeps each file of the data store alive."""

from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert

from graphingest.records import tables
from graphingest.storage.files import StoredFile


def keep_files(connection: sa.Connection, files: Iterable[StoredFile], **owner: int) -> None:
    """Record that a `run`, a `component` or a `build` keeps these files alive."""
    if rows := [{"key": file.key, **owner} for file in files]:
        connection.execute(tables.files.insert(), rows)


def request_sweep(connection: sa.Connection, folder: str, *, outdated: bool = False) -> None:
    """Note that a folder of the data store may come to hold files that nothing keeps alive.

    If it is `outdated`, it is a run's, whose manifest no longer agrees with the records.
    """
    values = {"epoch": None} | ({"outdated": True} if outdated else {})
    new = insert(tables.sweeps).values(folder=folder, **values)
    connection.execute(new.on_conflict_do_update(["folder"], set_=values))


def folder_of(key: str) -> str:
    """The folder of a run or a build that a file lies in."""
    return key.partition("/")[0]


def release_files(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> None:
    """Let some owners stop keeping files alive, and have those files' folders swept."""
    keys = connection.scalars(tables.files.delete().where(*conditions).returning(tables.files.c.key))
    for folder in set(map(folder_of, keys)):
        request_sweep(connection, folder)


@dataclass(frozen=True)
class Sweep:
    """A folder that awaits a sweep, and the keys of the files in it that must stay.

    Only readers from before `epoch` can know of the others. Until that is set, any reader may.
    """

    folder: str
    keep: set[str]
    epoch: int | None
    outdated: bool


def pending_sweeps(connection: sa.Connection) -> list[Sweep]:
    """The sweeps that have been requested and not finished."""
    key = tables.files.c.key

    def kept(folder: str) -> set[str]:
        # "0" is the character after "/", so this range is the folder's contents.
        return set(connection.scalars(sa.select(key).where(key > f"{folder}/", key < f"{folder}0")))

    rows = connection.execute(tables.sweeps.select()).all()
    return [Sweep(row.folder, kept(row.folder), row.epoch, bool(row.outdated)) for row in rows]


def date_sweeps(connection: sa.Connection, epoch: int) -> None:
    """Note that an epoch has begun since the sweeps were requested."""
    connection.execute(tables.sweeps.update().where(tables.sweeps.c.epoch.is_(None)).values(epoch=epoch))


def finish_sweeps(connection: sa.Connection, folders: Iterable[str]) -> None:
    """Note that these folders have been swept."""
    if rows := [{"swept": each} for each in folders]:
        connection.execute(
            tables.sweeps.delete().where(tables.sweeps.c.folder == sa.bindparam("swept")), rows
        )


def request_sweeps_of(connection: sa.Connection, dataset: str) -> None:
    """Request a sweep of every folder in which the dataset has files."""
    own = tables.files.c
    by_run = sa.select(own.key).join(tables.runs).where(tables.runs.c.dataset == dataset)
    by_component = sa.select(own.key).join(tables.components).where(tables.components.c.dataset == dataset)
    for folder in set(map(folder_of, connection.scalars(by_run.union(by_component)))):
        request_sweep(connection, folder)
