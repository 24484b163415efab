"""The public API. The command line, like any other front end, uses only this."""

from graphingest.api.datasets import Dataset, Datasets
from graphingest.api.jobs import Jobs, JobsFailedError, Runs
from graphingest.api.models import Model, ModelInfo
from graphingest.api.sources import Source, Sources
from graphingest.api.store import Store
from graphingest.api.workspace import IngestResult, Workspace, convert, open
from graphingest.changes import Change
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
from graphingest.model.edit_reports import EditInfo
from graphingest.pipeline.plans import BreakingChangeError, Plan
from graphingest.pipeline.requests import Converted
from graphingest.progress import Progress
from graphingest.query.results import QueryResult
from graphingest.records.datasets import DatasetInfo, JobInfo
from graphingest.records.models import ModelVersion
from graphingest.records.runs import JobRun, Run
from graphingest.records.settings import DatasetSettings, WorkspaceSettings
from graphingest.records.sources import SchemaVersion, SourceInfo
from graphingest.storage.misfits import Misfits

__all__ = [
    "BreakingChangeError",
    "BusyError",
    "Change",
    "ConflictError",
    "Converted",
    "DataError",
    "Dataset",
    "DatasetInfo",
    "DatasetSettings",
    "Datasets",
    "EditInfo",
    "GraphingestError",
    "IngestResult",
    "JobInfo",
    "JobRun",
    "Jobs",
    "JobsFailedError",
    "MappingError",
    "Misfits",
    "Model",
    "ModelInfo",
    "ModelVersion",
    "NotFoundError",
    "Plan",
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
