"""From what a user calls a source to where it is, with any password kept out of the records."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import sqlalchemy as sa

from graphingest.errors import ConflictError, Message, Remedy, SourceError, UsageError, suggest_close
from graphingest.pipelines.settings import SourceSettings, checked_name
from graphingest.progress import Progress
from graphingest.records import sources
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.sources import SourceInfo
from graphingest.sources.databases import open_database
from graphingest.sources.databases.json_columns import JsonColumns, with_json_columns
from graphingest.sources.files.formats import Formats
from graphingest.sources.files.options import is_for_databases, is_for_files, with_options
from graphingest.sources.files.source import FileSetup, FileSource
from graphingest.sources.location import Location
from graphingest.sources.logical.source import MappedFiles
from graphingest.sources.opened import OpenSource
from graphingest.sources.selection_renames import to_schema
from graphingest.sources.uploads import recorded_location
from graphingest.storage.confinement import Confinement


@dataclass(frozen=True)
class NamedLocation:
    """A source that may or may not be recorded yet. `new_options` are still to be checked."""

    name: str
    location: Location
    default_schema: str | None = None
    settings: SourceSettings = field(default_factory=SourceSettings)
    summaries: Path | None = None
    new_options: tuple[str, ...] = ()

    @property
    def is_files(self) -> bool:
        """Whether the source is files. Any file is, once an option or a mapping gives its format."""
        has_format = "format" in self.settings.options or self.settings.logical_tables is not None
        return self.location.is_files or (has_format and "://" not in self.location.given)

    @property
    def is_mapped(self) -> bool:
        """Whether the source is files that an RML mapping reads."""
        return self.settings.logical_tables is not None and self.is_files

    def mapped(self, by_rml: bool) -> "NamedLocation":
        """The source for a mapping that names its files, or else for one that names tables."""
        tables = (self.settings.logical_tables or ()) if by_rml else None
        return replace(self, settings=self.settings.changed(logical_tables=tables))

    def with_options(self, changes: Mapping[str, object]) -> "NamedLocation":
        """The source with further options."""
        settings = self.settings.changed(options=with_options(self.settings.options, changes))
        changed = replace(self, settings=settings, new_options=tuple(with_options({}, changes)))
        for path in changed.new_options:
            if changed.is_files and is_for_databases(path):
                raise UsageError(f"The option {path} is for databases.", "Leave it out.")
            if not changed.is_files and is_for_files(path):
                raise UsageError(
                    f"The option {path} is for files, and {self.location.text} is taken for a database.",
                    Message(
                        "If it is a data file, add {} (or excel, parquet, json, xml).",
                        Remedy(options={"format": "csv"}),
                    ),
                )
        return changed

    def open(self, *, remember: bool = True) -> OpenSource:
        """Connect to the source. Unless it may `remember` what it finds in files, nothing is written."""
        self.location.checked()  # What a link or a pattern leads to can change.
        settings = self.settings
        opened: OpenSource
        if self.is_mapped:
            opened = MappedFiles(self.location, settings.logical_tables or (), settings.options)
        elif self.is_files:
            setup = FileSetup(self.name, settings.options, settings.formats, self.summaries, remember)
            opened = FileSource(self.location, setup, self.new_options)
        else:
            database = open_database(self.location, self.default_schema)
            database.options = settings.options
            opened = with_json_columns(database, self.name, settings.formats)
        opened.keys, opened.options = settings.keys, settings.options
        return opened

    def settings_after(self, opened: OpenSource) -> SourceSettings:
        """The settings with what an ingest has found in the open source."""
        formats = opened.formats if isinstance(opened, FileSource | JsonColumns) else Formats()
        tables = tuple(opened.tables.values()) if isinstance(opened, MappedFiles) else None
        return self.settings.changed(
            default_schema=opened.default_schema, formats=formats, keys=opened.keys, logical_tables=tables
        )


def resolve_source(
    folder: WorkspaceFolder, source: str | os.PathLike[str], name: str | None
) -> NamedLocation:
    """The known source with this name, or else the database at this URL or path."""
    if isinstance(source, str) and source.isprintable() and (named := find_source(folder, source)):
        if name not in (None, source):
            raise UsageError(
                f"{source} is already the name of a source.",
                Message("To name a dataset, use {}.", Remedy(dataset=name)),
            )
        return known_source(folder, named)
    known: dict[str, SourceInfo] = {}
    if folder.exists:
        with folder.transaction() as connection:
            known = {each.name: each for each in sources.list_sources(connection)}
    could_be_name = isinstance(source, str) and source.isidentifier() and not os.path.lexists(source)
    if could_be_name and (guess := suggest_close(str(source), known)):
        raise SourceError(f'There is no source or file "{source}".', guess)
    location = Location.parse(source)
    name = checked_name(location.default_name() if name is None else name, "source")
    is_known = name in known and Location(known[name].location).place == location.place
    settings = known[name].settings if is_known else SourceSettings()
    return NamedLocation(name, location, settings.default_schema, settings, folder.summaries(name))


def find_source(folder: WorkspaceFolder, name: str) -> SourceInfo | None:
    """The record of the source with this name, if there is one."""
    if not folder.exists:
        return None
    with folder.transaction() as connection:
        return next(iter(sources.list_sources(connection, name)), None)


def load_source(folder: WorkspaceFolder, name: str) -> NamedLocation:
    """The recorded source with this name."""
    with folder.transaction() as connection:
        return known_source(folder, sources.get_source(connection, name))


def known_source(folder: WorkspaceFolder, source: SourceInfo) -> NamedLocation:
    """A recorded source."""
    location, settings = _stored_location(folder, source), source.settings
    return NamedLocation(
        source.name, location, settings.default_schema, settings, folder.summaries(source.name)
    )


def _stored_location(folder: WorkspaceFolder, source: SourceInfo) -> Location:
    """A recorded source's location, with its password."""
    location = recorded_location(folder.path, source.name, source.location)
    confinement = Confinement(folder.path) if source.settings.confined else None
    if not location.has_secret:
        return replace(location, confinement=confinement)
    if (secret := folder.secrets.get(source.name)) is None or Location(secret).text != source.location:
        raise SourceError(
            f"The password of source {source.name} is not in this workspace.",
            Message("Give it with {}.", Remedy("source set", source.name, location="URL")),
        )
    return Location(secret, confinement=confinement)


def existing_settings(connection: sa.Connection, source: NamedLocation) -> SourceSettings | None:
    """The settings recorded under the source's name, which must not belong to another location."""
    if found := sources.list_sources(connection, source.name):
        known = found[0]
        if Location(known.location).place != source.location.place:
            raise ConflictError(
                f'The name "{source.name}" already belongs to {known.location}.',
                Message(
                    "Choose another with {name=}, or move the source: {}.",
                    Remedy("source set", source.name, location="SOURCE"),
                ),
            )
        return known.settings
    return None


def save_location(
    folder: WorkspaceFolder, connection: sa.Connection, source: NamedLocation, settings: SourceSettings
) -> None:
    """Record a source."""
    folder.secrets.put(source.name, source.location.given if source.location.has_secret else None)
    settings = settings.changed(confined=source.location.confinement is not None)
    sources.save_source(connection, source.name, source.location.text, settings)


def change_source(
    folder: WorkspaceFolder,
    name: str,
    location: Location | None,
    options: Mapping[str, object],
    progress: Progress,
) -> None:
    """Change a source's options or location, which must open. Its tables keep names and exclusions."""
    with folder.writing(progress):
        with folder.transaction() as connection:
            known = sources.get_source(connection, name)
        before, location = known.settings.default_schema, location or _stored_location(folder, known)
        stays = Location(known.location).place == location.place
        moved = NamedLocation(name, location, before if stays else None, known.settings).with_options(options)
        settings = moved.settings
        with moved.open() as database:
            after = database.default_schema
        if before and before != after:
            settings = settings.changed(
                selection=to_schema(settings.selection, before, after), default_schema=after
            )
        with folder.transaction(write=True) as connection:
            save_location(folder, connection, moved, settings)
