"""A dataset's whole configuration as one TOML file: writing it, and making a dataset match it."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Literal

import sqlalchemy as sa
import tomli_w
from pydantic import Field, ValidationError

from graphingest.errors import ConflictError, NotFoundError, UsageError, without_passwords
from graphingest.model.edits import Edits
from graphingest.model.merging import merged_records
from graphingest.model.recorded import Recorded
from graphingest.pipeline.documents import read_document
from graphingest.pipeline.editing import require_fitting_edits, with_checked_edits
from graphingest.pipeline.ingesting import (
    Planned,
    carry_out,
    current_pipeline,
    planning_access,
    require_sole_reader,
)
from graphingest.pipeline.locations import NamedLocation, known_source
from graphingest.pipeline.planning import Once, plan_source
from graphingest.pipeline.requests import Ingested, Proceeding
from graphingest.pipeline.ruling import check_rules
from graphingest.pipeline.surveying import Feed
from graphingest.progress import Progress
from graphingest.records import sources
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.pipelines import Pipeline, load_pipeline
from graphingest.records.settings import DatasetSettings, Settings, checked_name
from graphingest.records.sources import SourceInfo
from graphingest.sources.location import Location
from graphingest.sources.selection import Selection, matches

_HEADER = """\
# A graphingest dataset. Make or update it with `graphingest apply FILE`.
# [recorded] holds the names that have been given, so that IRIs are the same in every workspace.

"""


class _Source(Selection):
    location: str


class _Configuration(Settings):
    format: Literal[1]
    dataset: str
    settings: DatasetSettings = DatasetSettings()
    sources: dict[str, _Source] = Field(min_length=1)
    edits: Edits = Edits()
    recorded: Recorded = Recorded()


def configuration_text(connection: sa.Connection, dataset: str) -> str:
    """The TOML for a dataset. A stored password becomes a `${VARIABLE}`."""
    pipeline, feeding = load_pipeline(connection, dataset), {}
    for name in pipeline.sources:
        source = sources.get_source(connection, name)
        location = Location(source.location).with_variables(re.sub(r"\W", "_", name, flags=re.ASCII).upper())
        feeding[name] = _Source(location=location, **dict(source.settings.selection))
    document = _Configuration(
        format=1,
        dataset=dataset,
        settings=pipeline.settings,
        sources=feeding,
        edits=pipeline.edits,
        recorded=pipeline.recorded,
    )
    values = document.model_dump(mode="json", exclude_defaults=True)
    for name, entry in feeding.items():
        explicit = {
            key: getattr(entry, key) for key, usual in _implied(entry).items() if getattr(entry, key) != usual
        }
        patterns = {
            key: value for key, value in values["sources"][name].items() if isinstance(value, list | dict)
        }
        values["sources"][name] = {"location": entry.location, **explicit, **patterns}
    # A string of several lines cannot hold a CR LF.
    return _HEADER + tomli_w.dumps(values, multiline_strings=r"\r\n" not in document.model_dump_json())


def _implied(selection: Selection) -> dict[str, bool]:
    """As on the command line, naming schemas or tables takes only those, unless the file says otherwise."""
    return {"default_schema": not selection.schemas, "all_tables": not selection.tables}


def apply_configuration(
    folder: WorkspaceFolder,
    path: Path,
    dataset: str | None,
    locations: Mapping[str, str],
    proceeding: Proceeding,
    progress: Progress,
) -> Ingested:
    """Give a dataset the file's settings, sources and edits, and ingest each source."""
    wanted = _read(path)
    for name in locations.keys() - wanted.sources.keys():
        raise NotFoundError(f'The file has no source "{name}".', name=name, known=wanted.sources)
    dataset = checked_name(dataset or wanted.dataset, "dataset")
    with ExitStack() as stack:
        opened = []
        for name, entry in wanted.sources.items():
            given = Location.parse(locations[name]) if name in locations else None
            source, selection = _located(
                folder, dataset, checked_name(name, "source"), entry, given, path.parent
            )
            opened.append((source, stack.enter_context(source.open()), selection))
        stack.enter_context(planning_access(folder, proceeding, progress))
        current = current_pipeline(folder, dataset)
        pipeline, planned = _configured(current, wanted), []
        for source, database, selection in opened:
            new = _unproven(folder, source.name, selection, wanted, database.default_schema)
            feed = Feed(source.name, database, selection, new)
            with progress.task(f"Reading the schema of {source.name}"):
                planned.append(Planned(source, database, plan_source(pipeline, feed, Once())))
            pipeline = planned[-1].draft.pipeline
        if not wanted.recorded.classes:
            require_fitting_edits(current, pipeline)
        else:
            check_rules(current, pipeline)
        return carry_out(folder, current, planned, proceeding, f"apply {path.name}", progress)


def _read(path: Path) -> _Configuration:
    try:
        return _Configuration.model_validate(tomllib.loads(read_document(path, "configuration")))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        fault = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise UsageError(f"{path} is not valid TOML: {fault}.", "Mend the file.") from None
    except ValidationError as error:
        first = error.errors()[0]
        fault = (
            "is not a known key"
            if first["type"].startswith(("extra", "unexpected"))
            else first["msg"].lower()
        )
        raise UsageError(
            without_passwords(
                f"{path} is not a dataset's configuration: {'.'.join(map(str, first['loc']))}: {fault}."
            ),
            "`graphingest dataset export NAME` writes one to start from.",
        ) from None


def _located(
    folder: WorkspaceFolder, dataset: str, name: str, entry: _Source, given: Location | None, beside: Path
) -> tuple[NamedLocation, Selection]:
    """Where to read a source, and its selection. One that does not move keeps its stored password."""
    location = given or Location.parse(entry.location, beside)
    selection = Selection.model_validate(
        _implied(entry) | entry.model_dump(exclude={"location"}, exclude_unset=True)
    )
    known: list[SourceInfo] = []
    if folder.exists:
        with folder.transaction() as connection:
            known = sources.list_sources(connection, name)
            if known and known[0].settings.selection != selection:
                require_sole_reader(connection, name, dataset)
    if known and Location(known[0].location).place == location.place:
        stays = NamedLocation(name, location, known[0].settings.default_schema)
        return stays if given else known_source(folder, known[0]), selection
    if known and (others := [each for each in known[0].datasets if each != dataset]):
        raise ConflictError(
            f"Source {name} is at {known[0].location} and feeds {others[0]}, so it is not moved.",
            f"Give --location {name}=SOURCE, or move it with `graphingest source set`.",
        )
    return NamedLocation(name, location), selection


def _unproven(
    folder: WorkspaceFolder, source: str, selection: Selection, wanted: _Configuration, default_schema: str
) -> Selection:
    """The patterns that must match something now, since a misspelt exclusion would leak.

    One that the workspace already has, or that matches a recorded name, may be left from an earlier schema.
    """
    if wanted.edits.mapping:
        return Selection()
    known = Selection()
    if folder.exists:
        with folder.transaction() as connection:
            known = next(
                (each.settings.selection for each in sources.list_sources(connection, source)), known
            )
    records = [each.tables[source] for each in wanted.recorded.classes.values() if source in each.tables]
    tables = [(schema or default_schema, name, each) for each in records for schema, name in each.ids]
    paths: dict[str, Sequence[tuple[str, ...]]] = {
        "schemas": [table[:1] for table in tables],
        "tables": [table[:2] for table in tables],
        "columns": [(schema, name, column) for schema, name, each in tables for column in each.columns],
    }
    unproven = {
        field: [
            pattern
            for pattern in getattr(selection, field)
            if pattern not in getattr(known, field)
            and not any(matches(pattern, path) for path in paths[field.removeprefix("exclude_")])
        ]
        for field in ("schemas", "tables", "exclude_tables", "columns", "exclude_columns")
    }
    queries = {name: sql for name, sql in selection.queries.items() if known.queries.get(name) != sql}
    return Selection.model_validate({**unproven, "queries": queries})


def _configured(current: Pipeline, wanted: _Configuration) -> Pipeline:
    jobs = {name: job for name, job in current.jobs.items() if job.source in wanted.sources}
    return with_checked_edits(
        replace(
            current,
            settings=wanted.settings.changed(base_iri=wanted.settings.base_iri or current.settings.base_iri),
            sources=tuple(wanted.sources),
            recorded=merged_records(current.recorded, wanted.recorded),
            edits=wanted.edits,
            jobs=jobs,
            gone={name: why for name, why in current.gone.items() if name in jobs},
        )
    )
