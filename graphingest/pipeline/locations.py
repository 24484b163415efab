"""From what a user calls a source to where it is, with any password kept out of the records."""

import os
from dataclasses import dataclass

import sqlalchemy as sa

from graphingest.errors import ConflictError, SourceError, UsageError, suggest
from graphingest.progress import Progress
from graphingest.records import sources
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.settings import SourceSettings, checked_name
from graphingest.records.sources import SourceInfo
from graphingest.sources.carrying import to_schema
from graphingest.sources.databases import open_database
from graphingest.sources.databases.base import Database
from graphingest.sources.location import Location


@dataclass(frozen=True)
class NamedLocation:
    """A source that may or may not be recorded yet."""

    name: str
    location: Location
    default_schema: str | None = None

    def open(self) -> Database:
        """Connect to the source."""
        return open_database(self.location, self.default_schema)


def resolve_source(
    folder: WorkspaceFolder, source: str | os.PathLike[str], name: str | None
) -> NamedLocation:
    """The known source with this name, or else the database at this URL or path."""
    known: dict[str, SourceInfo] = {}
    if folder.exists:
        with folder.transaction() as connection:
            known = {each.name: each for each in sources.list_sources(connection)}
    if isinstance(source, str) and source in known:
        if name not in (None, source):
            raise UsageError(
                f"{source} is already the name of a source.", f"To name a dataset, use --dataset {name}."
            )
        return known_source(folder, known[source])
    could_be_name = isinstance(source, str) and source.isidentifier() and not os.path.lexists(source)
    if could_be_name and (guess := suggest(str(source), known)).startswith("Did"):
        raise SourceError(f'There is no source or file "{source}".', guess)
    location = Location.parse(source)
    name = checked_name(location.default_name() if name is None else name, "source")
    return NamedLocation(name, location, known[name].settings.default_schema if name in known else None)


def known_source(folder: WorkspaceFolder, source: SourceInfo) -> NamedLocation:
    """A recorded source."""
    return NamedLocation(source.name, _stored_location(folder, source), source.settings.default_schema)


def _stored_location(folder: WorkspaceFolder, source: SourceInfo) -> Location:
    """A recorded source's location, with its password."""
    location = Location(source.location)
    if not location.has_secret:
        return location
    if (secret := folder.secret(source.name)) is None or Location(secret).text != source.location:
        raise SourceError(
            f"The password of source {source.name} is not in this workspace.",
            f"Give it with `graphingest source set {source.name} --location URL`.",
        )
    return Location(secret)


def existing_settings(connection: sa.Connection, source: NamedLocation) -> SourceSettings | None:
    """The settings recorded under the source's name, which must not belong to another location."""
    for known in sources.list_sources(connection, source.name):
        if Location(known.location).place != source.location.place:
            raise ConflictError(
                f'The name "{source.name}" already belongs to {known.location}.',
                f"Choose another with --name, or move the source: "
                f"`graphingest source set {source.name} --location SOURCE`.",
            )
        return known.settings
    return None


def save_location(
    folder: WorkspaceFolder, connection: sa.Connection, source: NamedLocation, settings: SourceSettings
) -> None:
    """Record a source."""
    folder.set_secret(source.name, source.location.given if source.location.has_secret else None)
    sources.save_source(connection, source.name, source.location.text, settings)


def move_source(folder: WorkspaceFolder, name: str, location: Location, progress: Progress) -> None:
    """Point a source at another location, which must open. Its tables keep their names and exclusions."""
    with folder.writing(progress):
        with folder.transaction() as connection:
            known = sources.get_source(connection, name)
        settings, before = known.settings, known.settings.default_schema
        moved = NamedLocation(
            name, location, before if Location(known.location).place == location.place else None
        )
        with moved.open() as database:
            after = database.default_schema
        if before and before != after:
            settings = settings.changed(
                selection=to_schema(settings.selection, before, after), default_schema=after
            )
        with folder.transaction(write=True) as connection:
            save_location(folder, connection, moved, settings)
