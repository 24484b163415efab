"""Handles on datasets."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, Unpack

from graphingest import display
from graphingest.api import quality
from graphingest.api.checked import checked
from graphingest.api.context import Context, PathLike, Target, as_tuple
from graphingest.api.editions import Editions
from graphingest.api.editors import dataset_for
from graphingest.api.erasures import Erasures
from graphingest.api.jobs import Jobs
from graphingest.api.listed import listed
from graphingest.api.models import Model
from graphingest.api.runs import Runs, require_success
from graphingest.api.saved_queries import SavedQueries
from graphingest.api.search import SearchResult, search
from graphingest.api.tables import Tables
from graphingest.errors import UsageError
from graphingest.options.datasets import DatasetChanges
from graphingest.options.publish import JobNames, PublishOptions
from graphingest.options.reading import Layout, QueryOptions, SqlOptions
from graphingest.pipelines.pipeline import Pipeline
from graphingest.pipelines.settings import DatasetSettings
from graphingest.plans.requests import Verification
from graphingest.quality.profiles.results import Profile
from graphingest.quality.validation.results import Validation
from graphingest.records import datasets
from graphingest.records.datasets import DatasetInfo
from graphingest.records.runs import Run, RunRequest
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable, report_of
from graphingest.sparql.results import QueryResult
from graphingest.storage.confinement import given_path, given_variable
from graphingest.storage.executors import given_cluster
from graphingest.storage.faults import storage_faults
from graphingest.storage.output import open_output
from graphingest.tables.results import SqlResult

Part = Literal["data", "model", "mapping", "shapes", "tables"]


class Dataset(Reportable):
    """A model, its mappings, its pipeline and its editions."""

    def __init__(self, context: Context, name: str) -> None:
        self._context = context
        self.name = name
        self.model = Model(context, name)
        self.editions = Editions(context, name)
        self.jobs = Jobs(context, name)
        self.runs = Runs(context, name)
        self.saved_queries = SavedQueries(context, name)
        self.erasures = Erasures(context, name)
        self.erase = self.erasures.erase

    def __repr__(self) -> str:
        return f"<Dataset {self.name}>"

    def info(self) -> DatasetInfo:
        """The dataset's names and settings, and the state of its Default Edition."""
        with self._context.reading() as connection:
            return dataset_for(self._context.caller, datasets.get_dataset(connection, self.name))

    def sparql_url(self) -> str | None:
        """The address of the dataset's SPARQL endpoint, or None if no server is running."""
        return self._context.sparql_url("datasets", self.name)

    @checked
    def set(self, **changes: Unpack[DatasetChanges]) -> DatasetSettings:
        """Change the settings that are given. A new `base_iri` is for the next edition and those after it."""
        changes["shapes"] = quality.shapes_setting(self._context, self.name, changes["shapes"])
        changes["mask_key_variable"] = given_variable(changes["mask_key_variable"])

        def change(pipeline: Pipeline) -> Pipeline:
            settings = pipeline.settings.changed(**changes)
            mapping_base = pipeline.edits.mapping_base and settings.base_iri
            return replace(pipeline, settings=settings).edited(mapping_base=mapping_base)

        self._context.edit(self.name, "dataset set", change)
        return self.info().settings

    @storage_faults()
    def export_configuration(self, output: Target) -> None:
        """Write the sources, settings, edits and recorded names as TOML for `Workspace.apply`."""
        from graphingest.plans.configuration import configuration_text

        target = self._context.output(output)
        with self._context.reading() as connection, open_output(target) as stream:
            stream.write(configuration_text(connection, self.name).encode())

    @storage_faults()
    @checked
    def publish(self, jobs: JobNames = None, **options: Unpack[PublishOptions]) -> Run:
        """Run all jobs, or those named, and send the difference to the store. The load is full by default.

        If some jobs fail, the others are published and JobsFailedError is raised. A run that does not meet
        the dataset's requirements raises RunRefusedError and changes nothing.
        """
        from graphingest.publish.publish import publish

        given_cluster(options["cluster"])
        context, request = self._context, RunRequest.of(as_tuple(jobs, "jobs"), options)
        return require_success(publish(context.folder, self.name, request, context.progress), context)

    @storage_faults()
    def verify(self, *, keys: int = 10) -> Verification:
        """Compare the Default Edition with its sources and the store. Up to `keys` keys are named."""
        from graphingest.history.verify import verify

        return verify(self._context.folder, self.name, max(int(keys), 0), self._context.progress)

    def profile(self, *, classes: str | Iterable[str] | None = None) -> Profile:
        """Statistics of the Default Edition's classes, or of those named."""
        return quality.profile(self._context, self.name, classes)

    def validate(self, **options: Unpack[quality.ValidateOptions]) -> Validation:
        """Check the Default Edition against SHACL shapes. See `Workspace.validate`."""
        return quality.validate(self._context, self.name, **options)

    @checked
    def query(self, query: str, **options: Unpack[QueryOptions]) -> QueryResult:
        """Run a SPARQL query on the Default Edition. `:` stands for this dataset's model."""
        return self._context.query(query, self.name, **options)

    @checked
    def sql(self, sql: str, **options: Unpack[SqlOptions]) -> SqlResult:
        """Run a SELECT in DuckDB's dialect on the `tables` of the Default Edition."""
        return self._context.sql(sql, self.name, **options)

    @property
    def tables(self) -> Tables:
        """The Default Edition's classes as tables."""
        return Tables(self._context, self.name)

    def export(
        self, output: Target, *, part: Part = "data", format: str | None = None, layout: Layout | None = None
    ) -> None:
        """Write a part of the Default Edition to a file or a binary stream, or its tables to a folder."""
        self._context.export(self.name, output, part, format, layout)

    def search(
        self, text: str, *, classes: str | Iterable[str] | None = None, limit: int = 20
    ) -> SearchResult:
        """Find entities by label, key or any text. `classes` leave only their instances."""
        return search(self._context, text, self.name, classes, limit)

    def _report(self) -> Report:
        return display.datasets.dataset_report(self)


class Datasets(Reportable):
    """A workspace's datasets, by name."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getitem__(self, name: str) -> Dataset:
        return Dataset(self._context, Dataset(self._context, name).info().name)

    def __iter__(self) -> Iterator[Dataset]:
        return (Dataset(self._context, info.name) for info in self.list())

    def __contains__(self, name: object) -> bool:
        return any(info.name == name for info in self.list())

    @listed(display.datasets.dataset_list)
    def list(self) -> list[DatasetInfo]:
        """All datasets."""
        if not self._context.folder.exists:
            return []
        with self._context.reading() as connection:
            return [dataset_for(self._context.caller, each) for each in datasets.list_datasets(connection)]

    @storage_faults()
    def import_files(
        self, *files: PathLike, name: str | None = None, force: bool = False, defer_store: bool | None = None
    ) -> Dataset:
        """Make a dataset of an exported edition, or of RDF files. Importing again updates it."""
        from graphingest.history.exchange import import_dataset

        if not files:
            raise UsageError("No file is given to import.")
        paths = [given_path(Path(each)) for each in files]
        run = import_dataset(
            self._context.folder, paths, name, self._context.progress, force=force, defer_store=defer_store
        )
        return Dataset(self._context, run.dataset)

    @storage_faults()
    def remove(self, name: str) -> None:
        """Delete a dataset with its graphs, files and history. Its source stays."""
        from graphingest.history.removal import remove_dataset

        remove_dataset(self._context.folder, name, self._context.progress)

    def _report(self) -> Report:
        return report_of(self.list())
