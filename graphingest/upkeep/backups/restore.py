"""Makes a new workspace from a backup. It keeps all its files in its own folder, and shares none."""

from pathlib import Path

from graphingest.editions.collector import exclusive_work
from graphingest.errors import Message, UsageError, WorkspaceError
from graphingest.index.catch_up import locked_index
from graphingest.location import RECORDS_FILE
from graphingest.progress import Progress
from graphingest.records import runs, tasks
from graphingest.records.access import ACCOUNTS_FILES
from graphingest.records.audit import AUDIT_FILE
from graphingest.records.deliveries import distrust_deliveries
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.secrets import SECRETS_FILE
from graphingest.records.store_loading import quick_to_reload
from graphingest.storage.files import DataStore
from graphingest.storage.places import force_to_disk
from graphingest.upkeep.backups import folders
from graphingest.upkeep.backups.folders import CONTENTS, Manifest
from graphingest.upkeep.findings import Backup

# The workspace is made in this folder of its own, and moved up when it is whole.
_STAGE = ".restoring"
_MADE_BY_A_WRITER = ("data", "store", "scratch", "tasks")


def verify_backup(backup: Path, progress: Progress) -> Backup:
    """Raise unless the backup is whole, and each of its files has its checksum."""
    manifest = folders.read_manifest(backup)
    _read(backup, manifest, None, progress)
    return manifest.report(backup)


def restore_backup(backup: Path, target: Path, keep_tasks: bool, progress: Progress) -> Backup:
    """The target is no workspace until the very last step."""
    manifest, stage = folders.read_manifest(backup), target / _STAGE
    if target.is_relative_to(backup):
        raise UsageError(f"{target} is inside the backup.", Message("Name another folder with {workspace=}."))
    with folders.claimed(target, _STAGE):
        stage.mkdir(mode=0o700, exist_ok=True)
        moved = {*_MADE_BY_A_WRITER, *(each.key.partition("/")[0] for each in manifest.files)}
        for leftover in (*stage.iterdir(), *(target / name for name in moved)):
            folders.delete(leftover)
        try:
            _read(backup, manifest, stage, progress)
            disabled = _make_usable(WorkspaceFolder(stage), keep_tasks, progress)
        except BaseException:
            folders.delete(stage)
            raise
        for part in sorted(stage.iterdir(), key=lambda each: each.name == RECORDS_FILE):
            part.rename(target / part.name)
        stage.rmdir()
        force_to_disk(target, target.parent)
    note = f"These tasks are disabled, in case the original still runs them: {', '.join(disabled)}."
    return manifest.report(backup, *[note] * bool(disabled))


def _read(backup: Path, manifest: Manifest, into: Path | None, progress: Progress) -> None:
    """Verify each file, and copy it if there is a folder to copy it `into`."""
    contents = DataStore(backup / CONTENTS)
    if not contents.root.is_dir():
        raise folders.damaged(backup, CONTENTS)
    with progress.task("Reading the backup", "bytes", sum(each.size for each in manifest.files)) as advance:
        for file in manifest.files:
            try:
                contents.copy_to(file, into / file.key) if into else contents.verify(file)
            except WorkspaceError:
                raise folders.damaged(backup, file.key) from None
            advance(file.size)
    listed = {each.key for each in manifest.files}
    if into:
        for name in listed & {SECRETS_FILE, *ACCOUNTS_FILES, AUDIT_FILE}:
            (into / name).chmod(0o600)
    if any(f"data/{key}" not in listed for key in WorkspaceFolder(into or contents.root).stored_keys()):
        raise folders.damaged(backup, folders.MANIFEST)


def _make_usable(folder: WorkspaceFolder, keep_tasks: bool, progress: Progress) -> list[str]:
    """Close what was running when the backup was made, and load the graph store. Gives the tasks disabled."""
    with folder.transaction(write=True) as connection:
        runs.mark_interrupted(connection)
        distrust_deliveries(connection)
        disabled = [] if keep_tasks else tasks.disable_all(connection)
    with exclusive_work(folder, progress), locked_index(folder, progress) as index:
        index.rebuild(quick_to_reload(folder, None, progress))
    return disabled
