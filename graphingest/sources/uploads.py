"""Files that were uploaded for a source, and are kept in the workspace."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from graphingest.errors import UsageError
from graphingest.sources.files import paths
from graphingest.sources.location import Location

_SCHEME = "upload:"
_DATABASES = (".sqlite", ".sqlite3", ".db")
_MOST_BYTES_IN_A_NAME = 200


@dataclass(frozen=True)
class UploadedFile:
    """A file in the workspace that a source reads."""

    name: str
    bytes: int
    uploaded_at: datetime


@dataclass(frozen=True)
class Uploads(Location):
    """The uploaded files of a source. It is recorded as `upload:NAME`, so that the workspace can move."""

    folder: Path

    @classmethod
    def of(cls, workspace: Path, source: str) -> "Uploads":
        """Where a source's uploads are, if it has any."""
        return cls(_SCHEME + source, workspace / "uploads" / source)

    def files(self) -> list[UploadedFile]:
        """The files, by name."""
        found = ((each.name, each.stat()) for each in sorted(self.folder.glob("*")))
        return [UploadedFile(name, s.st_size, datetime.fromtimestamp(s.st_mtime, UTC)) for name, s in found]

    def _expanded(self) -> str:
        return str(next((each for each in self.folder.glob("*") if is_database(each.name)), self.folder))


def recorded_location(workspace: Path, source: str, text: str) -> Location:
    """The location that the records of a source name."""
    uploads = Uploads.of(workspace, source)
    return uploads if text == uploads.text else Location(text)


def is_database(name: str) -> bool:
    """Whether a file is named like a SQLite database."""
    return name.lower().endswith(_DATABASES)


def safe_name(given: str) -> str:
    """The name under which a file is kept: without folders, wildcards or control characters."""
    last = unicodedata.normalize("NFC", re.split(r"[/\\]", given)[-1])
    name = re.sub(r"[^\w .()+-]", "_", last).strip(". ")
    if not (is_database(name) or paths.file_format(Path(name))):
        raise UsageError(
            f'The format of "{name}" cannot be told from its name.',
            "Upload CSV, TSV, Excel, Parquet, JSON or XML files, or one SQLite file.",
        )
    if len(name.encode()) > _MOST_BYTES_IN_A_NAME:
        raise UsageError(f'The name "{name[:40]}…" is too long.', "Rename the file.")
    if is_database(name) or paths.is_table(Path(name)):
        return name
    # Such a file would be passed over in the folder, so it is kept under a name that is not.
    ending = paths.extension(Path(name))
    stem, _, packing = name.rpartition(name[name.lower().rindex(ending) :][: len(ending)])
    return stem + ".csv" + packing if ending == ".txt" else f"{stem.lstrip('_')}_upload{ending}{packing}"
