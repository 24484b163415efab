"""Handles on sources."""

from collections.abc import Iterable, Iterator, Mapping

from graphingest.api.context import Context, PathLike, as_tuple
from graphingest.records import sources
from graphingest.records.sources import SchemaVersion, SourceInfo
from graphingest.sources.files.formats import FileTableInfo
from graphingest.sources.keys.recorded import Key
from graphingest.sources.location import Location
from graphingest.storage.faults import storage_faults


class Source:
    """A database or a set of files, with a selection of its tables and columns."""

    def __init__(self, context: Context, name: str) -> None:
        self._context = context
        self.name = name

    def __repr__(self) -> str:
        return f"<Source {self.name}>"

    def info(self) -> SourceInfo:
        """The source's location, selection and datasets."""
        with self._context.reading() as connection:
            return sources.get_source(connection, self.name)

    def schemas(self) -> list[SchemaVersion]:
        """The newest snapshot of each schema."""
        with self._context.reading() as connection:
            return list(sources.current_schemas(connection, self.name).values())

    def history(self) -> list[SchemaVersion]:
        """Every snapshot, by schema and then oldest first."""
        with self._context.reading() as connection:
            return sources.schema_history(connection, self.name)

    @storage_faults()
    def reload(self, schemas: str | Iterable[str] | None = None) -> list[SchemaVersion]:
        """Read these schemas again, or all. Gives a new snapshot of each that has changed."""
        from graphingest.pipeline.reloading import reload_source

        return reload_source(
            self._context.folder, self.name, as_tuple(schemas, "schemas"), self._context.progress
        )

    @storage_faults()
    def set(self, *, location: PathLike | None = None, options: Mapping[str, object] | None = None) -> None:
        """Move the source, give it a new password, or change the options for its files. It must open."""
        from graphingest.pipeline.locations import change_source

        place = None if location is None else Location.parse(location)
        change_source(self._context.folder, self.name, place, options or {}, self._context.progress)

    @storage_faults()
    def files(self) -> list[FileTableInfo]:
        """How each table of a file source is read: what is found in each file, and the formats."""
        from graphingest.pipeline.source_keys import describe_files

        return describe_files(self._context.folder, self.name, self._context.progress)

    @storage_faults()
    def keys(self) -> list[Key]:
        """The keys in force and the suggested ones, with the evidence. This reads the likely columns."""
        from graphingest.pipeline.source_keys import list_keys

        return list_keys(self._context.folder, self.name, self._context.progress)

    @storage_faults()
    def change_keys(
        self,
        *,
        accept: str | Iterable[str] | None = None,
        set: str | Iterable[str] | None = None,
        remove: str | Iterable[str] | None = None,
    ) -> list[Key]:
        """Accept, set and remove keys, for the next ingest. Gives those that have changed.

        A key is "table.column,column" or "table.column=parent.column". `accept` and `remove` also take a
        table's name, or "all".
        """
        from graphingest.pipeline.source_keys import change_keys

        accepted, added, removed = (as_tuple(each or None, "keys") for each in (accept, set, remove))
        return change_keys(self._context.folder, self.name, accepted, added, removed, self._context.progress)


class Sources:
    """A workspace's sources, by name."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getitem__(self, name: str) -> Source:
        return Source(self._context, Source(self._context, name).info().name)

    def __iter__(self) -> Iterator[Source]:
        return (Source(self._context, info.name) for info in self.list())

    def __contains__(self, name: object) -> bool:
        return any(info.name == name for info in self.list())

    def list(self) -> list[SourceInfo]:
        """All sources."""
        if not self._context.folder.exists:
            return []
        with self._context.reading() as connection:
            return sources.list_sources(connection)

    @storage_faults()
    def remove(self, name: str) -> None:
        """Forget a source that feeds no dataset."""
        from graphingest.pipeline.removal import remove_source

        remove_source(self._context.folder, name, self._context.progress)
