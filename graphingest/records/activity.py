"""What a running run is doing, and the request to cancel it. Both are files, so that no lock is needed."""

from dataclasses import dataclass
from pathlib import Path

from graphingest.records.database import from_json, to_json
from graphingest.records.folder import WorkspaceFolder


@dataclass(frozen=True)
class Activity:
    """The current piece of work, with how many units of it are done, and the jobs that have been read."""

    task: str = "Starting"
    done: int = 0
    total: int | None = None
    unit: str = ""
    jobs_read: tuple[str, ...] = ()


def _path(folder: WorkspaceFolder, run: int, suffix: str) -> Path:
    return folder.scratch / f"run-{run}.{suffix}"


def write_activity(folder: WorkspaceFolder, run: int, activity: Activity) -> None:
    """Replace what is shown of a run."""
    partial = _path(folder, run, "partial")
    partial.write_text(to_json(activity), encoding="utf-8")
    partial.replace(_path(folder, run, "json"))


def read_activity(folder: WorkspaceFolder, run: int) -> Activity:
    """What a run last said."""
    try:
        return from_json(Activity, _path(folder, run, "json").read_text(encoding="utf-8"))
    except FileNotFoundError:
        return Activity()


def request_cancel(folder: WorkspaceFolder, run: int) -> None:
    """Ask a run to stop."""
    _path(folder, run, "cancel").touch()


def is_cancel_requested(folder: WorkspaceFolder, run: int) -> bool:
    """Whether a run has been asked to stop."""
    return _path(folder, run, "cancel").exists()
