"""The settings documents, which commands and the API edit."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, ValidationError, field_validator
from pydantic import NonNegativeFloat as Seconds

from graphingest.errors import UsageError, without_passwords
from graphingest.sources.selection import Selection
from graphingest.terms.iris import is_absolute_iri

DEFAULT_BASE_IRI = "https://graphingest.example/"


class Settings(BaseModel):
    """An immutable document whose changes are validated."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def changed(self, **values: Any) -> Self:
        """A copy with the values that are not None."""
        try:
            return self.model_validate({**dict(self), **{k: v for k, v in values.items() if v is not None}})
        except ValidationError as error:
            fault = error.errors()[0]
            raise UsageError(f"The setting {fault['loc'][0]} is not valid: {fault['msg'].lower()}.") from None


class WorkspaceSettings(Settings):
    """`base_iri` is for datasets made from now on. Times are in seconds."""

    base_iri: str = DEFAULT_BASE_IRI
    query_timeout: PositiveFloat = 60
    query_memory_mb: PositiveInt = 2048
    writer_wait: Seconds = 600

    @field_validator("base_iri")
    @classmethod
    def _is_base(cls, iri: str) -> str:
        return checked_base(iri)


class SourceSettings(Settings):
    """What is read from a source, and the schema that unqualified names meant at its first ingest."""

    selection: Selection = Selection()
    default_schema: str | None = None


class DatasetSettings(Settings):
    """`removed_jobs` stay out of the pipeline when the source is ingested again."""

    ntriples: bool = True
    removed_jobs: tuple[str, ...] = ()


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
