"""The settings documents, which commands and the API edit."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from pydantic import NonNegativeFloat as Seconds

from graphingest.errors import UsageError, without_passwords
from graphingest.options.declaration import keywords_in
from graphingest.options.ingest import LastingOptions, OnTypeMismatch, StoreLoading
from graphingest.options.requirements import requirement_in
from graphingest.rdf.iris import is_absolute_iri
from graphingest.reports.reportable import Reportable
from graphingest.sources.files.formats import Formats
from graphingest.sources.keys.recorded import Keys
from graphingest.sources.load_rules import LoadRules, Threshold
from graphingest.sources.logical.description import SourceTable
from graphingest.sources.selection import Selection

DEFAULT_BASE_IRI = "https://graphingest.example/"
Document = TypeVar("Document", bound=BaseModel)
# An argument that is not UTF-8 arrives with characters that cannot be encoded.
_Text = Annotated[str, AfterValidator(lambda text: text.encode().decode())]
BaseIri = Annotated[str, AfterValidator(lambda iri: checked_base(iri))]


class Settings(BaseModel):
    """An immutable document whose changes are validated."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def changed(self, **values: Any) -> Self:
        """A copy with the values that are not None."""
        given = validated(type(self), {name: value for name, value in values.items() if value is not None})
        return self.model_copy(update={name: getattr(given, name) for name in given.model_fields_set})


def validated(kind: type[Document], values: Mapping[str, object]) -> Document:
    """The document with these values. Raises UsageError if one is not valid."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UsageError(f"The setting {fault['loc'][0]} {requirement_in(fault)}.") from None


def declared_field(group: type, name: str, parse: Callable[[Any], object] = lambda default: default) -> Any:
    """A field with the default, the limits and the help of an option."""
    option = keywords_in(group)[name].option
    return Field(parse(option.default), description=option.help, ge=option.least, le=option.most)


class WorkspaceSettings(Settings):
    """`base_iri` is for datasets made from now on. Times are in seconds."""

    base_iri: BaseIri = DEFAULT_BASE_IRI
    query_timeout: PositiveFloat = 60
    query_memory_mb: PositiveInt = 2048
    writer_wait: Seconds = 600


class SourceSettings(Settings):
    """What is read from a source, the schema that unqualified names mean, and the dataset it last fed.

    `declared_place` is where a configuration file said that it was, when that was last applied.
    `options` are the user's for files, and `formats` what the last ingest found in them. Files that are read
    by an RML mapping have its `logical_tables` instead.
    """

    selection: Selection = Selection()
    default_schema: str | None = None
    dataset: str | None = None
    declared_place: str | None = None
    confined: bool = False  # Its location was given through the web.
    options: dict[str, str] = {}
    formats: Formats = Formats()
    keys: Keys = ()
    logical_tables: tuple[SourceTable, ...] | None = None


class About(Settings):
    """What the user says of a dataset in the catalog. `licence` is an IRI or a name."""

    title: _Text = ""
    description: _Text = ""
    tags: tuple[_Text, ...] = ()
    owner: _Text = ""
    licence: _Text = ""


class DatasetSettings(Settings, Reportable):
    """`base_iri` is for the next edition. `removed_jobs` stay out of the pipeline at the next ingest.

    The rows of `merged_sources` get the IRIs that the first source's rows have for the same keys. `rules` go
    by job or pattern. Masks use the key in the variable `mask_key_variable`, or else the workspace's.
    `shapes` is the user's own SHACL, in Turtle, which validation adds to the generated shapes. Without
    `one_snapshot`, large tables are read in ranges even if those cannot be shown one state of the source.
    """

    base_iri: BaseIri = ""
    ntriples: bool = declared_field(LastingOptions, "ntriples")
    graph_store: StoreLoading = declared_field(LastingOptions, "graph_store")
    one_snapshot: bool = True
    on_type_mismatch: OnTypeMismatch = declared_field(LastingOptions, "on_type_mismatch")
    fail_on_breaking: bool = False
    merged_sources: tuple[str, ...] = ()
    removed_jobs: tuple[str, ...] = ()
    mask_key_variable: str = ""
    require_valid: bool = False
    shapes: str = ""
    max_lost_rows: Threshold = ""
    rules: dict[str, LoadRules] = {}
    about: About = About.model_construct()

    @model_validator(mode="before")
    @classmethod
    def _read_defer_store(cls, values: Any) -> Any:
        """`defer_store` is short for two values of `graph_store`. Older records and files have only it."""
        if not isinstance(values, dict) or not isinstance(defers := values.get("defer_store"), bool):
            return values
        others = {name: value for name, value in values.items() if name != "defer_store"}
        return {"graph_store": "on-demand" if defers else "auto"} | others


def with_final_slash(iri: str) -> str:
    """The IRI with a slash added, unless a name can follow it as it is."""
    return iri if iri.endswith(("/", ":", "#")) else f"{iri}/"


def checked_base(iri: str) -> str:
    """A base IRI that names can follow."""
    base = with_final_slash(iri)
    if "?" in base or not is_absolute_iri(f"{base}name/model#Term"):
        raise UsageError(
            f'"{iri}" cannot be a base IRI.',
            "Give an absolute IRI without ? or #, such as https://data.example.com/.",
        )
    return base


def checked_name(name: str, noun: str) -> str:
    """The name of a source or dataset, which goes into IRIs and folder names as it is."""
    if not re.fullmatch(r"\w[\w.-]{0,59}", name) or not is_absolute_iri(f"name:{name}"):
        raise UsageError(
            f'"{without_passwords(name)}" cannot be the name of a {noun}.',
            "Use up to 60 letters, digits, underscores, dots and hyphens.",
        )
    return name
