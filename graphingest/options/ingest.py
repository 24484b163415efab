"""The options that say what is read from a source, and how it is modelled."""

from collections.abc import Mapping
from typing import Annotated, Literal, TypedDict

from graphingest.options.declaration import Names, Option, PathLike
from graphingest.options.publish import Cluster, DeferStore

OnTypeMismatch = Literal["merge", "new-property"]

BaseIri = Annotated[
    str | None, Option("What the IRIs of classes and rows begin with.", "IRI", label="Base IRI")
]
MappingFile = Annotated[
    PathLike | None, Option("Your own mapping: R2RML or RML in Turtle, or YARRRML.", "FILE")
]
RDF_FORMATS = ("nt", "nq", "turtle", "trig", "xml", "jsonld")
RdfFormat = Annotated[
    str | None, Option(f"One of {', '.join(RDF_FORMATS)}.", "FORMAT", completes="rdf_formats")
]
FileOptions = Annotated[
    Mapping[str, object] | None,
    Option(
        "For files, where what is inferred is wrong: format, files, encoding, separator, quoting, "
        "header-line, header-rows, footer-rows, missing, type, date-order, decimal-mark, max-rejected or "
        "max-unpacked-mb. For PostgreSQL: TABLE.rows=visible, if only the rows that row-level security shows "
        "are meant. The value auto takes one away.",
        "[TABLE.[COLUMN.]]NAME=VALUE",
        label="Options",
        example="orders.placed.date-order=dmy",
    ),
]
TypePolicy = Annotated[
    OnTypeMismatch | None,
    Option(
        "Merged types give the property the narrowest type that holds both. Otherwise it keeps its type, and "
        "the column fills a new one.",
        "POLICY",
        label="When a column's type no longer matches its property",
        default="merge",
        choices={"merge": "Merge the types", "new-property": "Create a new property"},
    ),
]


class Patterns(TypedDict, total=False):
    """What to read from a source. Each is one pattern or several, and an exclusion wins."""

    schemas: Annotated[Names, Option("Schemas to read in place of the default.", "PATTERN", label="Schemas")]
    tables: Annotated[
        Names, Option("Tables or views to read. Default: all tables.", "PATTERN", label="Tables and views")
    ]
    exclude_tables: Annotated[
        Names, Option("Tables never to read.", "PATTERN", label="Excluded tables", example="tmp_*")
    ]
    columns: Annotated[
        Names,
        Option("Columns to read, as TABLE.COLUMN. Default: all.", "PATTERN", label="Only these columns"),
    ]
    exclude_columns: Annotated[
        Names, Option("Columns never to read.", "PATTERN", label="Excluded columns", example="*.email")
    ]
    queries: Annotated[
        Mapping[str, str] | None,
        Option("A table that a SELECT defines.", "NAME=SQL", label="Queries", flags="--query"),
    ]


class SelectOptions(Patterns, total=False):
    """The options of `source select`."""

    default_schema: Annotated[
        bool | None,
        Option(
            "Take it beside the named ones. Default: only if none is named.", label="Read the default schema"
        ),
    ]
    all_tables: Annotated[
        bool | None,
        Option(
            "Take new tables too, so that patterns only add views. Default: only if no table is named.",
            label="Read all tables of these schemas",
        ),
    ]


class SourceOptions(Patterns, total=False):
    """The options of `source add`, which `ingest` and `convert` share."""

    name: Annotated[
        str | None, Option("The source's name. Default: the file's or database's.", "NAME", label="Name")
    ]
    options: FileOptions


class ConvertOptions(SourceOptions, total=False):
    """The options of `convert`."""

    mapping: MappingFile
    direct: Annotated[bool, Option("Use the W3C Direct Mapping.", default=False)]
    base_iri: BaseIri
    format: RdfFormat
    cluster: Cluster
    scratch: Annotated[
        PathLike | None,
        Option("Where a cluster's workers put files. Default: beside the output.", "FOLDER|URL"),
    ]


StoreLoading = Literal["auto", "always", "on-demand", "never"]


class StoreOptions(TypedDict, total=False):
    """The setting of a dataset that says when the graph store takes in its editions."""

    graph_store: Annotated[
        StoreLoading | None,
        Option(
            "When editions are loaded into Oxigraph, which few queries need. With auto, a command waits for "
            "a change of up to a million triples, and a server or scheduler loads a larger one.",
            "WHEN",
            label="Load the graph store",
            default="auto",
            choices={
                "auto": "At once, or in the background if the change is large",
                "always": "Always at once",
                "on-demand": "When a query needs it",
                "never": "Never",
            },
        ),
    ]


class LastingOptions(StoreOptions, TypedDict, total=False):
    """The settings of a dataset that an ingest can give too."""

    base_iri: BaseIri
    on_type_mismatch: TypePolicy
    ntriples: Annotated[bool | None, Option("Whether runs also write N-Triples files.", default=True)]
    fail_on_breaking: Annotated[
        bool | None, Option("Whether a change that can break a query stops an ingest.")
    ]


class ModelOptions(LastingOptions, total=False):
    """How an ingest models its source."""

    mapping: MappingFile
    model: Annotated[PathLike | None, Option("Your own ontology.", "FILE")]
    renames: Annotated[
        Mapping[str, str] | None,
        Option(
            "A table or TABLE.COLUMN has a new name, and keeps its IRIs.",
            "OLD=NEW",
            label="Renamed tables and columns",
            example="customer.mail=email",
        ),
    ]
    merge_rows: Annotated[
        bool | None,
        Option(
            "Whether a further source's rows join those of the same class that have their keys.",
            label="Merge rows with another source's",
        ),
    ]
    regenerate_model: Annotated[
        bool,
        Option(
            "This once, leave only what this source has now in the model. Otherwise it is kept and added to.",
            label="Regenerate Entire Model",
            default=False,
        ),
    ]
    regenerate_mappings: Annotated[
        bool,
        Option(
            "This once, leave only this ingest's mappings, jobs and data. Otherwise the others stay.",
            label="Regenerate Mappings and Jobs",
            default=False,
        ),
    ]


class AcceptOptions(TypedDict, total=False):
    """How far to go once a plan is made."""

    allow_breaking: Annotated[
        bool, Option("Accept breaking changes this once.", label="Accept breaking changes", default=False)
    ]
    dry_run: Annotated[bool, Option("Give the plan and change nothing.", default=False)]
    publish: Annotated[
        bool, Option("Whether to go on after the model and mappings.", label="Publish", default=True)
    ]


DatasetName = Annotated[
    str | None,
    Option(
        "The dataset to make or to add to. Default: the source's.",
        "NAME",
        label="Dataset",
        completes="datasets",
    ),
]


class IngestKeywords(SourceOptions, ModelOptions, AcceptOptions, total=False):
    """The options of `ingest`, apart from the dataset, which Python can also give as a handle."""

    defer_store: DeferStore
    cluster: Cluster
    expected_plan: Annotated[
        str | None, Option("Refuse any plan but the one with this digest, which a dry run gives.", "DIGEST")
    ]


class ApplyOptions(AcceptOptions, total=False):
    """The options of `apply`."""

    dataset: Annotated[str | None, Option("Another name than the one in the file.", "NAME")]
    locations: Annotated[
        Mapping[str, PathLike] | None, Option("Where a source is in this workspace.", "NAME=SOURCE")
    ]
