"""Where a workspace is."""

import os
from pathlib import Path

RECORDS_FILE = "records.sqlite"


def workspace_path(given: str | os.PathLike[str] | None) -> Path:
    """The folder that is given, else GRAPHINGEST_WORKSPACE, else ./graphingest-workspace."""
    return (
        Path(given or os.environ.get("GRAPHINGEST_WORKSPACE") or "graphingest-workspace")
        .expanduser()
        .resolve()
    )
