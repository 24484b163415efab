"""Registers the report of each plain result, since those are defined in packages that know no display."""

from collections.abc import Callable
from typing import Any

from graphingest.catalog.explorer.entities import Entity
from graphingest.catalog.explorer.instances import Instances
from graphingest.catalog.listings import Listings
from graphingest.display import (
    catalog,
    changes,
    datasets,
    graphmarts,
    quality,
    queries,
    runs,
    sources,
    tasks,
    upkeep,
)
from graphingest.graphmarts.origins import MergedEntity
from graphingest.graphs.comparison import EditionDiff
from graphingest.pipelines.settings import DatasetSettings
from graphingest.plans.plans import Plan
from graphingest.plans.requests import Verification
from graphingest.quality.profiles.results import Profile
from graphingest.quality.validation.results import Validation
from graphingest.records.build_results import Build
from graphingest.records.catalog import CatalogEntry
from graphingest.records.datasets import DatasetInfo, JobInfo
from graphingest.records.executions import Execution
from graphingest.records.runs import Run
from graphingest.records.saved_editions import SavedEdition
from graphingest.records.sources import SourceInfo
from graphingest.records.storage_policy import StorageReport
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import described
from graphingest.source_setup.views import TableView
from graphingest.sparql.results import QueryResult
from graphingest.storage.confinement import Allowed
from graphingest.tables.description import Table as ClassTable
from graphingest.tasks.definitions import TaskInfo
from graphingest.upkeep.erasure.reports import Erased
from graphingest.upkeep.findings import StoreCheck
from graphingest.upkeep.sizes import Usage

_REPORTS: dict[type, Callable[[Any], Report]] = {
    Allowed: upkeep.allowed_report,
    Build: graphmarts.build_report,
    CatalogEntry: catalog.entry_report,
    DatasetInfo: datasets.dataset_fields,
    DatasetSettings: datasets.dataset_settings,
    EditionDiff: changes.edition_differences,
    Entity: catalog.entity_report,
    Erased: upkeep.erased_report,
    Execution: tasks.execution_report,
    Instances: catalog.instances_report,
    JobInfo: datasets.job_fields,
    Listings: catalog.listings_report,
    MergedEntity: graphmarts.entity_report,
    Plan: changes.edit_report,
    Profile: lambda profile: quality.profile_report(profile, brief=True),
    QueryResult: queries.result_report,
    Run: runs.run_details,
    SavedEdition: datasets.edition_report,
    ClassTable: queries.table_report,
    SourceInfo: sources.source_fields,
    StorageReport: upkeep.storage_report,
    StoreCheck: upkeep.check_report,
    TableView: sources.sample_report,
    TaskInfo: tasks.task_report,
    Usage: upkeep.usage_report,
    Validation: quality.validation_report,
    Verification: quality.verification_report,
}
for _kind, _report in _REPORTS.items():
    described.register(_kind, _report)
