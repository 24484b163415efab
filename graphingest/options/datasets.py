"""The options that change a dataset: its settings, load rules, terms and erasures."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, TypedDict

from graphingest.options.declaration import Names, Option, PathLike
from graphingest.options.ingest import LastingOptions
from graphingest.options.publish import DeferStore

Mode = Literal["merge", "append", "overwrite"]
Compare = Literal["cursor", "rows"]
OnMisfit = Literal["keep", "reject", "fail"]


class DatasetChanges(LastingOptions, total=False):
    """The options of `dataset set`."""

    defer_store: Annotated[bool | None, Option("Short for loading the graph store on-demand, or else auto.")]
    one_snapshot: Annotated[
        bool | None,
        Option("Whether all rows must show one state of the source. If not, large tables are always split."),
    ]
    mask_key_variable: Annotated[
        str | None, Option("The environment variable with the key for masks, or ''.", "NAME")
    ]
    require_valid: Annotated[bool | None, Option("Whether a run must pass validation to be published.")]
    shapes: Annotated[
        PathLike | None, Option("SHACL shapes that validation adds to the generated ones, or ''.", "FILE")
    ]
    max_lost_rows: Annotated[
        int | str | None, Option("The rows that a job may lose in a run: 100, 5%, or '' for any.", "LIMIT")
    ]


class RowRules(TypedDict, total=False):
    """The load rules that are about a job's rows."""

    cursor: Annotated[
        str | None,
        Option("A number or timestamp that grows, from which increments are read.", "COLUMN", label="Cursor"),
    ]
    mode: Annotated[
        Mode | None,
        Option(
            "Merge takes in new, changed and deleted rows, append only adds rows, and overwrite keeps only "
            "the latest batch.",
            "MODE",
            label="Mode",
            default="merge",
        ),
    ]
    look_back: Annotated[
        str | float | None,
        Option("How far before the cursor to read again, such as 2h or 1000.", "AMOUNT", label="Look-back"),
    ]
    filter: Annotated[
        str | None,
        Option("A condition in the source's SQL. Other rows are never read.", "SQL", label="Row filter"),
    ]
    compare: Annotated[
        Compare | None,
        Option(
            "Whether a merge trusts the cursor alone, or always reads whole rows.",
            "WHAT",
            label="Find updates by",
            choices={"cursor": "The cursor alone", "rows": "Comparing whole rows"},
        ),
    ]
    on_misfit: Annotated[
        OnMisfit | None,
        Option(
            "Whether a value of the wrong type is kept as text, has its row rejected, or fails the job.",
            "ACTION",
            label="A value that does not fit",
            choices={"keep": "Is kept as text", "reject": "Has its row set aside", "fail": "Fails the job"},
        ),
    ]
    max_misfits: Annotated[
        str | int | None,
        Option(
            "With more misfit rows than this, such as 5%, the job fails.", "N|P%", label="Most misfit rows"
        ),
    ]


class RuleChanges(RowRules, total=False):
    """All load rules. A column is given by its name or by a pattern."""

    drop: Annotated[Names, Option("Never read this column.", "COLUMN")]
    trim: Annotated[Names, Option("Strip white space from the ends of its values.", "COLUMN")]
    upper: Annotated[Names, Option("Put its values in capitals.", "COLUMN")]
    lower: Annotated[Names, Option("Put its values in small letters.", "COLUMN")]
    mask: Annotated[Names, Option("Replace each of its values with a keyed hash.", "COLUMN")]
    replace: Annotated[
        Iterable[tuple[str, str, str]] | None, Option("Replace a text within values.", "COLUMN:OLD=NEW")
    ]


class JobChanges(RuleChanges, total=False):
    """The options of `job set`."""

    subject: Annotated[str | None, Option("The IRIs of the rows, such as 'customer/{email}'.", "TEMPLATE")]
    mapping: Annotated[PathLike | None, Option("R2RML that replaces the job's whole mapping.", "FILE")]


class TermChanges(TypedDict, total=False):
    """The options of `model set`."""

    name: Annotated[str | None, Option("Another name in this model.", "NAME")]
    iri: Annotated[
        str | None, Option("An external term: replaces a property, and adds a type to a class.", "IRI")
    ]
    label: Annotated[str | None, Option("Its rdfs:label.", "TEXT")]
    comment: Annotated[str | None, Option("Its rdfs:comment.", "TEXT")]
    type: Annotated[
        str | None,
        Option("The values' datatype: one of XSD's, such as integer or gYear, or any IRI.", "TYPE"),
    ]
    language: Annotated[str | None, Option("A language tag for the values.", "TAG")]
    codes: Annotated[Mapping[str, str] | None, Option("The IRI for a value.", "VALUE=IRI")]
    iri_template: Annotated[
        str | None, Option("An IRI for every value, which goes in place of {}.", "TEMPLATE")
    ]
    split: Annotated[str | None, Option("Publish each part between these separators as a value.", "TEXT")]
    scheme: Annotated[bool | None, Option("Whether the rows or the values are SKOS concepts.")]
    subclasses: Annotated[
        Mapping[str, str] | None,
        Option("The subclass for the rows that have a value.", "VALUE=NAME", flags="--subclass"),
    ]
    inverse: Annotated[str | None, Option("The name of a link that leads back.", "NAME")]
    subclass_of: Annotated[
        str | None, Option("The class that the key refers to. The rows become its rows.", "CLASS")
    ]
    label_from: Annotated[Names | None, Option('A property that labels the rows, or "none".', "PROPERTY")]
    ignored: Annotated[bool | None, Option("Whether to leave the property out.")]


Description = Annotated[str | None, Option("What the edition is for.", "TEXT", label="Description")]


class EditionOptions(TypedDict, total=False):
    """The options of `edition save`, apart from the origin."""

    description: Description
    jobs: Annotated[Names, Option("Take only these jobs.", "JOB[@run:NUMBER]")]
    defer_store: DeferStore


class EditionChanges(TypedDict, total=False):
    """The options of `edition edit`."""

    new_name: Annotated[str | None, Option("Another name.", "NAME", label="Name")]
    description: Description
    jobs: Annotated[
        Names, Option("Add or replace a job, by default from the Default Edition.", "JOB[@run:NUMBER]")
    ]
    remove_jobs: Annotated[Names, Option("Take a job out.", "JOB")]


class AboutChanges(TypedDict, total=False):
    """The options of `catalog set`."""

    title: Annotated[str | None, Option("Default: the dataset's name.", "TEXT", label="Title")]
    description: Annotated[str | None, Option("What it holds.", "TEXT", label="Description")]
    tags: Annotated[Names, Option("In place of the earlier tags.", "TAG", label="Tags")]
    owner: Annotated[str | None, Option("Who answers for it.", "NAME", label="Owner")]
    licence: Annotated[
        str | None, Option("Its terms of use.", "IRI|NAME", label="Licence", flags="--licence --license")
    ]


KeyColumns = Annotated[Names, Option("The column that the keys are for, if not the table's key.", "COLUMN")]


class EraseOptions(TypedDict, total=False):
    """The options of `erase`, apart from the keys."""

    by: KeyColumns
    column: Annotated[str | None, Option("The column to erase.", "COLUMN")]
    even_if_absent: Annotated[bool, Option("Accept a key that no stored row has.", default=False)]
    reused: Annotated[
        bool, Option("Also erase new rows that have taken keys which were erased before.", default=False)
    ]
    dry_run: Annotated[bool, Option("Show what would be erased.", default=False)]
