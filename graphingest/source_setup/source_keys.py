"""Looks into a known source as it is now: how its files are read, and which keys it has or could have."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from graphingest.errors import Message, Remedy, UsageError
from graphingest.progress import Progress
from graphingest.records import sources
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.sources import SourceInfo
from graphingest.source_setup.locations import NamedLocation, known_source
from graphingest.sources.files.formats import FileTableInfo
from graphingest.sources.files.source import FileSource
from graphingest.sources.keys import changes
from graphingest.sources.keys.probe import Probe, open_probe
from graphingest.sources.keys.recorded import Key, Keys, apply_keys, with_key
from graphingest.sources.logical.source import MappedFiles
from graphingest.sources.reflection import listing_for, reflect, tables_taken
from graphingest.sources.schema import Table
from graphingest.sources.selection import Selection
from graphingest.sources.uploads import recorded_location


def _info(folder: WorkspaceFolder, name: str) -> SourceInfo:
    with folder.transaction() as connection:
        return sources.get_source(connection, name)


def describe_files(folder: WorkspaceFolder, name: str, progress: Progress) -> list[FileTableInfo]:
    """How each selected table is read."""
    info = _info(folder, name)
    if not (source := known_source(folder, info)).is_files:
        raise UsageError(f"Source {name} is a database.", Message("See {}.", Remedy("source show", name)))
    with source.open(remember=False) as files, progress.task("Reading the files"):
        assert isinstance(files, FileSource | MappedFiles)
        schema, selection = files.default_schema, info.settings.selection
        listing = listing_for(files, schema, selection)
        taken = tables_taken(files, selection, schema, listing)
        return [files.report(table) for table in listing if table in taken]


@contextmanager
def _examined(
    folder: WorkspaceFolder, info: SourceInfo, progress: Progress
) -> Iterator[tuple[Sequence[Table], Keys, Probe]]:
    with known_source(folder, info).open(remember=False) as source, progress.task("Looking for keys"):
        source.learn()  # Files that have not been ingested yet have no recorded columns.
        tables = reflect(source, info.settings.selection, Selection()).tables
        with open_probe(source) as probe:
            yield tables, source.keys, probe


def list_keys(folder: WorkspaceFolder, name: str, progress: Progress) -> list[Key]:
    """The keys in force, and then those that are suggested."""
    info = _info(folder, name)
    with _examined(folder, info, progress) as (tables, recorded, probe):
        return changes.keys_in_force(tables, recorded) + changes.suggestions(tables, recorded, probe)


def recorded_keys(folder: WorkspaceFolder, name: str) -> list[Key]:
    """The keys in force, going by the newest snapshots. A file declares none, so its others were adopted."""
    info = _info(folder, name)
    with folder.transaction() as connection:
        tables = [
            table
            for each in sources.current_schemas(connection, name).values()
            for table in each.schema.tables
        ]
    found = changes.keys_in_force(apply_keys(tables, info.settings.keys, []), info.settings.keys)
    is_files = NamedLocation(
        name, recorded_location(folder.path, name, info.location), settings=info.settings
    ).is_files
    return [replace(key, status="adopted") if is_files and key.status == "declared" else key for key in found]


def change_keys(
    folder: WorkspaceFolder,
    name: str,
    accept: Sequence[str],
    add: Sequence[str],
    remove: Sequence[str],
    progress: Progress,
) -> list[Key]:
    """Remove, accept and set keys, in that order. Gives those that were changed."""
    with folder.writing(progress):
        info = _info(folder, name)
        keys = info.settings.keys
        with _examined(folder, info, progress) as (tables, _, probe):
            # A recorded key whose column is gone is not in force, and can still be removed.
            held = [*changes.keys_in_force(tables, keys), *(key for key in keys if key.status != "removed")]
            for key in (each for text in remove for each in changes.chosen(text, held, "key")):
                keys = with_key(keys, replace(key, status="removed", evidence=""))
            offered = changes.suggestions(tables, keys, probe) if accept else []
            wanted = (each for text in accept for each in changes.chosen(text, offered, "suggested key"))
            # Of several primary keys for one table, the surest is the first.
            for key in reversed(list(wanted)):
                keys = changes.with_set(keys, key, tables, probe)
            for text in add:
                key = changes.parse_key(text, apply_keys(tables, keys, []))
                keys = changes.with_set(keys, key, tables, probe)
        with folder.transaction(write=True) as connection:
            sources.save_source(connection, name, info.location, info.settings.changed(keys=keys))
    return [key for key in keys if key not in info.settings.keys]
