"""The public API. The command line, like any other front end, uses only this."""

from graphingest.api.datasets import Dataset, Datasets, Jobs, JobsFailedError, Runs
from graphingest.api.sources import Source, Sources
from graphingest.api.store import Store
from graphingest.api.workspace import IngestResult, Workspace, convert, open
from graphingest.errors import (
    BusyError,
    ConflictError,
    DataError,
    GraphingestError,
    MappingError,
    NotFoundError,
    QueryError,
    SourceError,
    StorageError,
    UsageError,
    WorkspaceError,
)
from graphingest.pipeline.requests import Converted
from graphingest.progress import Progress
from graphingest.query.results import QueryResult
from graphingest.records.datasets import DatasetInfo, JobInfo
from graphingest.records.runs import JobRun, Run
from graphingest.records.settings import DatasetSettings, WorkspaceSettings
from graphingest.records.sources import SchemaVersion, SourceInfo
from graphingest.storage.misfits import Misfits

__all__ = [
    "BusyError",
    "ConflictError",
    "Converted",
    "DataError",
    "Dataset",
    "DatasetInfo",
    "DatasetSettings",
    "Datasets",
    "GraphingestError",
    "IngestResult",
    "JobInfo",
    "JobRun",
    "Jobs",
    "JobsFailedError",
    "MappingError",
    "Misfits",
    "NotFoundError",
    "Progress",
    "QueryError",
    "QueryResult",
    "Run",
    "Runs",
    "SchemaVersion",
    "Source",
    "SourceError",
    "SourceInfo",
    "Sources",
    "StorageError",
    "Store",
    "UsageError",
    "Workspace",
    "WorkspaceError",
    "WorkspaceSettings",
    "convert",
    "open",
]
