"""Copies the records as one commit left them, and the files that they name, wherever those are stored."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa

from graphingest.errors import BusyError, Message, StorageError
from graphingest.location import RECORDS_FILE
from graphingest.progress import Progress
from graphingest.records import tables
from graphingest.records.access import ACCOUNTS_FILES
from graphingest.records.audit import AUDIT_FILE, AuditLog
from graphingest.records.database import to_json
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.graphmarts import list_graphmarts
from graphingest.records.outputs import require_harmless
from graphingest.records.secrets import SECRETS_FILE
from graphingest.storage.confinement import ALLOWED_FILE
from graphingest.storage.files import DataStore, StoredFile
from graphingest.storage.places import Folder, durable_file, force_to_disk
from graphingest.upkeep.backups import folders
from graphingest.upkeep.backups.folders import CONTENTS, Manifest
from graphingest.upkeep.findings import Backup
from graphingest.upkeep.inventory import Item, require_sound, take_inventory

_ATTEMPTS = 10
_USERS_FOLDERS = ("graphmarts", "uploads")


def make_backup(folder: WorkspaceFolder, target: Path, passwords: bool, progress: Progress) -> Backup:
    """No writer is waited for or held up, but for the moment in which the records are copied."""
    folder.require()
    require_harmless(folder, target)
    with folders.claimed(target, folders.UNFINISHED):
        (target / folders.UNFINISHED).touch()
        folders.delete(contents := target / CONTENTS)
        contents.mkdir(mode=0o700)
        try:
            manifest = _fill(folder, contents, passwords, progress)
        except BaseException:
            folders.delete(contents)
            (target / folders.UNFINISHED).unlink()
            raise
        _write_private(target / folders.UNFINISHED, to_json(manifest))
        (target / folders.UNFINISHED).replace(target / folders.MANIFEST)
        force_to_disk(target, target.parent)
    has_secrets = any(each.key == SECRETS_FILE for each in manifest.files)
    return manifest.report(
        target, *[f"It has {SECRETS_FILE}, which only you can read. Keep it so."] * has_secrets
    )


def _fill(folder: WorkspaceFolder, contents: Path, passwords: bool, progress: Progress) -> Manifest:
    data, copy = folder.data, DataStore(contents)
    with data.pinned():
        made_at, items = _snapshot(folder, contents)
        files = []
        known = [each.file for each in items if each.file]
        with progress.task("Copying the data files", "bytes", sum(each.size for each in known)) as advance:
            for file in known:
                data.copy_to(file, contents / "data" / file.key)
                files.append(StoredFile(f"data/{file.key}", file.size, file.sha256))
                advance(file.size)
    others = [RECORDS_FILE, *(f"data/{each.key}" for each in items if not each.file)]
    for name in _users_files(folder, WorkspaceFolder(contents)):
        with suppress(FileNotFoundError):  # It may have been removed since it was listed.
            Folder(contents).put(name, folder.path / name)
            others.append(name)
    # Hashes go along even without passwords, since a server that has no account asks for none.
    for name in (each for each in (*ACCOUNTS_FILES, ALLOWED_FILE) if (folder.path / each).exists()):
        _write_private(contents / name, (folder.path / name).read_text(encoding="utf-8"))
        others.append(name)
    if (log := AuditLog(folder.path)).path.exists():
        log.copy_to(contents / AUDIT_FILE)
        others.append(AUDIT_FILE)
    if secrets := folder.secrets.portable(passwords=passwords):
        _write_private(contents / SECRETS_FILE, json.dumps(secrets, indent=2), insist=passwords)
        others.append(SECRETS_FILE)
    return Manifest(folders.FORMAT, made_at, (*map(copy.seal, others), *files))


def _snapshot(folder: WorkspaceFolder, contents: Path) -> tuple[datetime, list[Item]]:
    """Copy the records, and the runs' manifests and documents, which a clean-up may write anew."""
    for _ in range(_ATTEMPTS):
        made_at = datetime.now(UTC).replace(microsecond=0)
        with folder.transaction() as connection, closing(sqlite3.connect(contents / RECORDS_FILE)) as copy:
            kept = _kept_by_components(connection)
            original = connection.connection.driver_connection
            assert original
            original.backup(copy)
        with WorkspaceFolder(contents).transaction() as connection:
            require_sound(connection)
            items = list(take_inventory(connection).values())
        for item in (each for each in items if not each.file):
            folder.data.copy_to(item.key, contents / "data" / item.key)
        with folder.transaction() as connection:
            if kept <= _kept_by_components(connection):  # Then no manifest names files that the copy lacks.
                return made_at, items
        folders.delete(contents / "data")
    raise BusyError(
        "Clean-ups keep changing the workspace's history.", "Make the backup when they have ended."
    )


def _kept_by_components(connection: sa.Connection) -> set[tuple[str, int]]:
    own = tables.files.c
    rows = connection.execute(sa.select(own.key, own.component).where(own.component.is_not(None)))
    return {(key, component) for key, component in rows}


def _users_files(folder: WorkspaceFolder, copy: WorkspaceFolder) -> Iterator[str]:
    """Uploads, and the files of graphmarts that lie in the workspace."""
    with copy.transaction() as connection:
        definitions = [each.file for each in list_graphmarts(connection) if not Path(each.file).is_absolute()]
    found = (path for name in _USERS_FOLDERS for path in (folder.path / name).rglob("*") if path.is_file())
    yield from sorted({*definitions, *(path.relative_to(folder.path).as_posix() for path in found)})


def _write_private(path: Path, text: str, *, insist: bool = False) -> None:
    with durable_file(path, private=True) as file:
        if insist and os.fstat(file.fileno()).st_mode & 0o077:
            raise StorageError(
                f"The file system of {path.parent} cannot keep passwords from other users.",
                Message("Choose another place, or leave out {passwords=}."),
            )
        file.write(text.encode())
