"""What running work is doing, and the request to cancel it. Both are files, so that no lock is needed."""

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


@dataclass(frozen=True)
class Signals:
    """The files, named `stem` with a suffix, through which other processes reach a run or an execution."""

    stem: Path

    @classmethod
    def of_run(cls, folder: WorkspaceFolder, run: int) -> "Signals":
        """A run's files."""
        return cls(folder.scratch / f"run-{run}")

    def write_activity(self, activity: Activity) -> None:
        """Replace what is shown of the work."""
        partial = self.stem.with_suffix(".partial")
        partial.write_text(to_json(activity), encoding="utf-8")
        partial.replace(self.stem.with_suffix(".json"))

    def read_activity(self) -> Activity:
        """What the work last said."""
        try:
            return from_json(Activity, self.stem.with_suffix(".json").read_text(encoding="utf-8"))
        except FileNotFoundError:
            return Activity()

    def request_cancel(self) -> None:
        """Ask the work to stop."""
        self.stem.with_suffix(".cancel").touch()

    def is_cancel_requested(self) -> bool:
        """Whether the work has been asked to stop."""
        return self.stem.with_suffix(".cancel").exists()
