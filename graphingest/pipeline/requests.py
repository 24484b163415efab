"""What ingest and convert are asked to do, and what they report."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from graphingest.pipeline.plans import Plan
from graphingest.records.runs import Run
from graphingest.sources.selection import Selection
from graphingest.storage.misfits import Misfits
from graphingest.storage.output import Output


@dataclass(frozen=True)
class Proceeding:
    """How far to go once the plan is made."""

    dry_run: bool = False
    allow_breaking: bool = False
    publish: bool = True


@dataclass(frozen=True)
class IngestRequest:
    """The options of one ingest. What is left out stays as the previous ingest had it."""

    source: str | os.PathLike[str]
    name: str | None
    dataset: str | None
    selection: Selection
    settings: Mapping[str, object]
    mapping: Path | None
    model: Path | None
    merge_rows: bool | None
    regenerate_model: bool
    regenerate_mappings: bool
    renames: Mapping[str, str]
    proceeding: Proceeding


@dataclass(frozen=True)
class Ingested:
    """What an ingest did. `run` is None if it did not publish."""

    sources: tuple[str, ...]
    plan: Plan
    run: Run | None


@dataclass(frozen=True)
class ConvertRequest:
    """What to convert, with which mapping: the user's, the W3C Direct Mapping, or else the generated one."""

    source: str | os.PathLike[str]
    output: Output
    format: str | None
    name: str | None
    selection: Selection
    base_iri: str | None
    mapping: Path | None
    direct: bool


@dataclass(frozen=True)
class Converted:
    """What a conversion wrote."""

    rows: int
    triples: int
    notes: tuple[str, ...]
    misfits: tuple[Misfits, ...]
