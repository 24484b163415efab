"""Backups of a workspace."""

from pathlib import Path

from graphingest.api.context import Context, PathLike
from graphingest.storage.faults import storage_faults
from graphingest.upkeep.findings import Backup


class Backups:
    """A backup is a folder. It has all of a workspace but the graph store, which is loaded on restoring."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @storage_faults()
    def make(self, folder: PathLike, *, passwords: bool = True) -> Backup:
        """Copy the workspace, as it is now, into a new or empty folder. It can be in use meanwhile."""
        from graphingest.upkeep.backups.making import make_backup

        return make_backup(self._context.folder, _absolute(folder), passwords, self._context.progress)

    @storage_faults()
    def verify(self, folder: PathLike) -> Backup:
        """Raise WorkspaceError unless a backup is whole and undamaged."""
        from graphingest.upkeep.backups.restoring import verify_backup

        return verify_backup(_absolute(folder), self._context.progress)

    @storage_faults()
    def restore(self, folder: PathLike, *, keep_tasks: bool = False) -> Backup:
        """Make this workspace, which must not exist yet, from a backup.

        Unless `keep_tasks` is set, the tasks that run by themselves or deliver are disabled in it.
        """
        from graphingest.upkeep.backups.restoring import restore_backup

        return restore_backup(
            _absolute(folder), self._context.folder.path, keep_tasks, self._context.progress
        )


def _absolute(folder: PathLike) -> Path:
    return Path(folder).expanduser().resolve()
