"""The records of what keeps each file of the data store alive."""

from collections.abc import Iterable

import sqlalchemy as sa

from graphingest.records import tables
from graphingest.storage.files import StoredFile


def keep_files(connection: sa.Connection, files: Iterable[StoredFile], **owner: int) -> None:
    """Record that a `run`, a `component` or a `build` keeps these files alive."""
    if rows := [{"key": file.key, **owner} for file in files]:
        connection.execute(tables.files.insert(), rows)


def request_sweep(connection: sa.Connection, folder: str) -> None:
    """Note that a folder of the data store may come to hold files that nothing keeps alive."""
    connection.execute(tables.sweeps.insert().prefix_with("OR IGNORE"), {"folder": folder})


def files_to_keep(connection: sa.Connection) -> dict[str, set[str]]:
    """For each folder that awaits a sweep, the keys of the files in it that must stay."""
    key = tables.files.c.key
    return {
        # "0" is the character after "/", so this range is the folder's contents.
        folder: set(connection.scalars(sa.select(key).where(key > f"{folder}/", key < f"{folder}0")))
        for folder in connection.scalars(sa.select(tables.sweeps.c.folder)).all()
    }


def finish_sweeps(connection: sa.Connection) -> None:
    """Note that every folder has been swept."""
    connection.execute(tables.sweeps.delete())


def request_sweeps_of(connection: sa.Connection, dataset: str) -> None:
    """Request a sweep of every folder in which the dataset has files."""
    own = tables.files.c
    by_run = sa.select(own.key).join(tables.runs).where(tables.runs.c.dataset == dataset)
    by_component = sa.select(own.key).join(tables.components).where(tables.components.c.dataset == dataset)
    for folder in {key.partition("/")[0] for key in connection.scalars(by_run.union(by_component))}:
        request_sweep(connection, folder)
