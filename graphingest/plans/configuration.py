"""A dataset's whole configuration as one TOML file."""

import re
import tomllib
from pathlib import Path
from typing import Literal

import sqlalchemy as sa
import tomli_w
from pydantic import Field, ValidationError

from graphingest.errors import Message, Remedy, UsageError, without_passwords
from graphingest.model.edits import Edits
from graphingest.model.recorded import Recorded
from graphingest.pipelines.settings import DatasetSettings, Settings
from graphingest.plans.documents import read_document
from graphingest.records import sources
from graphingest.records.pipelines import load_pipeline
from graphingest.sources.files.formats import Formats
from graphingest.sources.keys.recorded import Keys
from graphingest.sources.location import Location
from graphingest.sources.selection import PATTERN_FIELDS, Selection, is_pattern, matches

_FAULTS = {
    ("extra", "unexpected"): "is not a known key",
    ("tuple", "list"): "must be a list",
    ("model", "dict", "dataclass"): "must be a table",
}
_HEADER = f"""\
# A graphingest dataset. Make or update it with {Remedy("apply FILE")}.
# [recorded] holds the names that have been given, so that IRIs are the same in every workspace.

"""


class SourceEntry(Selection):
    """A source. Its patterns must match something, apart from those in `may_match_nothing`."""

    location: str
    may_match_nothing: tuple[str, ...] = ()
    options: dict[str, str | int] = Field(default_factory=dict)
    keys: Keys = ()
    formats: Formats | None = None

    def selection(self) -> Selection:
        """What is read."""
        given = self.model_dump(include=set(Selection.model_fields), exclude_unset=True)
        for field in ("schemas", "tables", "columns"):
            if given.get(field) == ():
                raise UsageError(f"The list of {field} is empty.", "Leave it out to take all.")
        return Selection.model_validate(_implied(self) | given)


class Configuration(Settings):
    """The whole file."""

    format: Literal[1]
    dataset: str
    settings: DatasetSettings = DatasetSettings()
    sources: dict[str, SourceEntry] = Field(min_length=1)
    edits: Edits = Edits()
    recorded: Recorded = Recorded()


def configuration_text(connection: sa.Connection, dataset: str) -> str:
    """The TOML for a dataset. A stored password becomes a `${VARIABLE}`."""
    pipeline, feeding = load_pipeline(connection, dataset), {}
    if not pipeline.sources:
        raise UsageError(f"Dataset {dataset} is imported RDF.", Message("Pass it on with {edition export}."))
    for name in pipeline.sources:
        source = sources.get_source(connection, name)
        location = Location(source.location).with_variables(re.sub(r"\W", "_", name, flags=re.ASCII).upper())
        feeding[name] = SourceEntry(
            location=location,
            may_match_nothing=_unmatched(connection, source),
            options=dict(source.settings.options),
            keys=source.settings.keys,
            formats=source.settings.formats if source.settings.formats != Formats() else None,
            **dict(source.settings.selection),
        )
    document = Configuration(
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


def _unmatched(connection: sa.Connection, source: sources.SourceInfo) -> tuple[str, ...]:
    """The plain names that the snapshots do not have, such as an excluded column that was dropped."""
    schemas = [each.schema for each in sources.current_schemas(connection, source.name).values()]
    paths = [(s.name, table.name, column) for s in schemas for table in s.tables for column in table.by_name]
    depths = {"schemas": 1, "tables": 2, "columns": 3}
    return tuple(
        pattern
        for field in PATTERN_FIELDS
        for pattern in getattr(source.settings.selection, field)
        if not is_pattern(pattern)
        and not any(matches(pattern, p[: depths[field.removeprefix("exclude_")]]) for p in paths)
    )


def _implied(selection: Selection) -> dict[str, bool]:
    """As on the command line, naming schemas or tables takes only those, unless the file says otherwise."""
    return {"default_schema": not selection.schemas, "all_tables": not selection.tables}


def read_configuration(path: Path) -> Configuration:
    """The checked contents of a file."""
    try:
        return Configuration.model_validate(tomllib.loads(read_document(path, "configuration")))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        fault = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise UsageError(f"{path} is not valid TOML: {fault}.", "Mend the file.") from None
    except ValidationError as error:
        first = error.errors()[0]
        fault = next(
            (text for start, text in _FAULTS.items() if first["type"].startswith(start)), first["msg"].lower()
        )
        raise UsageError(
            without_passwords(
                f"{path} is not a dataset's configuration: {'.'.join(map(str, first['loc']))}: {fault}."
            ),
            Message("{dataset export-configuration NAME} writes one to start from."),
        ) from None
