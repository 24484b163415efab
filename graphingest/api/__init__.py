"""The public API. The command line, like any other front end, uses only this."""

from graphingest.api.access import Access
from graphingest.api.audit import Audit
from graphingest.api.catalog import Catalog, LastChange, Lineage
from graphingest.api.data_store import DataStoreInfo, DataStoreSettings
from graphingest.api.datasets import Dataset, Datasets
from graphingest.api.editions import Editions
from graphingest.api.erasures import Erasures
from graphingest.api.explored import Explored
from graphingest.api.explorer import Explorer
from graphingest.api.graphmarts import Graphmart, GraphmartInfo, Graphmarts
from graphingest.api.jobs import Jobs
from graphingest.api.layers import Layers
from graphingest.api.models import Model, ModelInfo
from graphingest.api.operations import Operation, Operations
from graphingest.api.rights import Rights
from graphingest.api.runs import Runs
from graphingest.api.saved_queries import SavedQueries, SavedQuery
from graphingest.api.search import SearchResult
from graphingest.api.sources import Source, Sources
from graphingest.api.store import Store
from graphingest.api.tables import Tables
from graphingest.api.tasks import Task, TaskFailedError, Tasks
from graphingest.api.workspace import IngestResult, Workspace, convert, open
from graphingest.catalog.explorer.entities import Entity
from graphingest.catalog.explorer.examples import Example
from graphingest.catalog.explorer.instances import Instances
from graphingest.catalog.explorer.outlines import ClassOutline, Outline, PropertyOutline
from graphingest.catalog.explorer.values import Value, as_value
from graphingest.catalog.listings import Listing, Listings
from graphingest.catalog.search import Hit
from graphingest.changes import Change
from graphingest.display import results as _results  # noqa: F401  Notebooks can then show every result.
from graphingest.errors import (
    BusyError,
    CancelledError,
    ConflictError,
    DataError,
    GraphingestError,
    MappingError,
    NotFoundError,
    OutdatedError,
    QueryError,
    SourceError,
    StorageError,
    UsageError,
    WorkspaceError,
    without_passwords,
)
from graphingest.graphmarts.origins import MemberValue, MergedEntity
from graphingest.graphs.comparison import EditionDiff
from graphingest.index.text_shards import FoundEntity
from graphingest.model.edit_reports import EditInfo
from graphingest.options.ingest import OnTypeMismatch
from graphingest.options.publish import Load, OnFailure
from graphingest.options.tasks import Destinations
from graphingest.pipelines.settings import DatasetSettings, WorkspaceSettings
from graphingest.plans.plans import BreakingChangeError, Plan, PlanChangedError
from graphingest.plans.requests import Converted, TableCheck, Verification
from graphingest.plans.suggestions import Suggestion
from graphingest.progress import Progress
from graphingest.publish.failed_jobs import JobsFailedError
from graphingest.quality.profiles.results import (
    Bin,
    ClassProfile,
    Frequency,
    Profile,
    ProfileDifference,
    PropertyProfile,
)
from graphingest.quality.validation.results import Finding, RunRefusedError, Validation
from graphingest.rdf.edition_names import EditionName
from graphingest.records.access import Credential, Grant, Group, Provider
from graphingest.records.activity import Activity
from graphingest.records.audit import Event
from graphingest.records.build_results import (
    Build,
    BuildFailedError,
    Conflict,
    LinkSide,
    MergeReport,
    StepReport,
)
from graphingest.records.catalog import CatalogEntry, EditionFacts, JobFacts
from graphingest.records.datasets import DatasetInfo, JobInfo
from graphingest.records.definitions import GraphmartDefinition, Layer, Step
from graphingest.records.deliveries import Delivery
from graphingest.records.executions import Execution
from graphingest.records.models import ModelVersion
from graphingest.records.past_editions import PastEdition
from graphingest.records.run_summaries import RunSummary
from graphingest.records.runs import JobRun, Run
from graphingest.records.saved_editions import SavedEdition
from graphingest.records.sources import SchemaVersion, SourceInfo
from graphingest.records.storage_policy import StorageAction, StoragePolicy, StorageReport, spelt_size
from graphingest.source_setup.views import ColumnView, Connection, IngestOptions, ListedTable, TableView
from graphingest.sources.files.formats import FileInfo, FileTableInfo
from graphingest.sources.keys.recorded import Key
from graphingest.sources.load_rules import LoadRules, rules_for
from graphingest.sources.selection import Selection
from graphingest.sources.uploads import UploadedFile
from graphingest.sparql.limits import QueryLimitError, QueryTimeoutError
from graphingest.sparql.parameters import QueryParameter, with_values
from graphingest.sparql.protocol import Explanation
from graphingest.sparql.results import QueryResult
from graphingest.storage.confinement import Allowed, NotAllowedError
from graphingest.storage.executors import ClusterError
from graphingest.storage.misfits import Misfits
from graphingest.tables.description import Table, TableColumn
from graphingest.tables.results import SqlResult
from graphingest.tasks.definitions import DeliveryInfo, TaskInfo
from graphingest.tasks.lifecycle import TaskSkippedError
from graphingest.tasks.settings import TaskSettings
from graphingest.upkeep.erasure.reports import Erased, ErasureInfo, Referring
from graphingest.upkeep.findings import Backup, Damage, StoreCheck
from graphingest.upkeep.sizes import TableUsage, Usage

__all__ = [
    "Access",
    "Activity",
    "Allowed",
    "Audit",
    "Backup",
    "Bin",
    "BreakingChangeError",
    "Build",
    "BuildFailedError",
    "BusyError",
    "CancelledError",
    "Catalog",
    "CatalogEntry",
    "Change",
    "ClassOutline",
    "ClassProfile",
    "ClusterError",
    "ColumnView",
    "Conflict",
    "ConflictError",
    "Connection",
    "Converted",
    "Credential",
    "Damage",
    "DataError",
    "DataStoreInfo",
    "DataStoreSettings",
    "Dataset",
    "DatasetInfo",
    "DatasetSettings",
    "Datasets",
    "Delivery",
    "DeliveryInfo",
    "Destinations",
    "EditInfo",
    "EditionDiff",
    "EditionFacts",
    "EditionName",
    "Editions",
    "Entity",
    "Erased",
    "ErasureInfo",
    "Erasures",
    "Event",
    "Example",
    "Execution",
    "Explanation",
    "Explored",
    "Explorer",
    "FileInfo",
    "FileTableInfo",
    "Finding",
    "FoundEntity",
    "Frequency",
    "Grant",
    "GraphingestError",
    "Graphmart",
    "GraphmartDefinition",
    "GraphmartInfo",
    "Graphmarts",
    "Group",
    "Hit",
    "IngestOptions",
    "IngestResult",
    "Instances",
    "JobFacts",
    "JobInfo",
    "JobRun",
    "Jobs",
    "JobsFailedError",
    "Key",
    "LastChange",
    "Layer",
    "Layers",
    "Lineage",
    "LinkSide",
    "ListedTable",
    "Listing",
    "Listings",
    "Load",
    "LoadRules",
    "MappingError",
    "MemberValue",
    "MergeReport",
    "MergedEntity",
    "Misfits",
    "Model",
    "ModelInfo",
    "ModelVersion",
    "NotAllowedError",
    "NotFoundError",
    "OnFailure",
    "OnTypeMismatch",
    "Operation",
    "Operations",
    "OutdatedError",
    "Outline",
    "PastEdition",
    "Plan",
    "PlanChangedError",
    "Profile",
    "ProfileDifference",
    "Progress",
    "PropertyOutline",
    "PropertyProfile",
    "Provider",
    "QueryError",
    "QueryLimitError",
    "QueryParameter",
    "QueryResult",
    "QueryTimeoutError",
    "Referring",
    "Rights",
    "Run",
    "RunRefusedError",
    "RunSummary",
    "Runs",
    "SavedEdition",
    "SavedQueries",
    "SavedQuery",
    "SchemaVersion",
    "SearchResult",
    "Selection",
    "Source",
    "SourceError",
    "SourceInfo",
    "Sources",
    "SqlResult",
    "Step",
    "StepReport",
    "StorageAction",
    "StorageError",
    "StoragePolicy",
    "StorageReport",
    "Store",
    "StoreCheck",
    "Suggestion",
    "Table",
    "TableCheck",
    "TableColumn",
    "TableUsage",
    "TableView",
    "Tables",
    "Task",
    "TaskFailedError",
    "TaskInfo",
    "TaskSettings",
    "TaskSkippedError",
    "Tasks",
    "UploadedFile",
    "Usage",
    "UsageError",
    "Validation",
    "Value",
    "Verification",
    "Workspace",
    "WorkspaceError",
    "WorkspaceSettings",
    "as_value",
    "convert",
    "open",
    "rules_for",
    "spelt_size",
    "with_values",
    "without_passwords",
]
