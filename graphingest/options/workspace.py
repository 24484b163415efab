"""The options of the workspace, its graphmarts and its server."""

from collections.abc import Mapping
from typing import Annotated, TypedDict

from graphingest.options.declaration import Names, Option, PathLike

Activate = Annotated[
    bool,
    Option("Whether to build it now, so that it answers queries.", label="Activate it now", default=True),
]
Afresh = Annotated[bool, Option("Run all steps, even those whose inputs are the same.", label="Afresh")]
RefreshOnPublish = Annotated[
    bool | None,
    Option(
        "Whether it refreshes itself after each publish of an edition that it follows.",
        label="Refresh after each publish",
    ),
]


DataStore = Annotated[
    PathLike | None, Option("Move the data files to a folder, s3:// or az://, or to local.", "URL")
]


class GraphmartOptions(TypedDict, total=False):
    """The options of `graphmart create`."""

    file: Annotated[PathLike | None, Option("Where to keep its TOML. Default: in the workspace.", "FILE")]
    refresh_on_publish: RefreshOnPublish
    activate: Activate


class GraphmartChanges(TypedDict, total=False):
    """The options of `graphmart set`."""

    refresh_on_publish: RefreshOnPublish
    prefixes: Annotated[
        Mapping[str, str] | None,
        Option(
            "A further prefix for steps and queries.",
            "NAME=IRI",
            label="Add prefixes",
            example="ex=https://example.com/",
            flags="--prefix",
        ),
    ]


class WorkspaceChanges(TypedDict, total=False):
    """The fields of `WorkspaceSettings`."""

    base_iri: Annotated[str | None, Option("What the IRIs of new datasets begin with.", "IRI")]
    query_timeout: Annotated[float | None, Option("When a query is stopped.", "SECONDS")]
    query_memory_mb: Annotated[int | None, Option("How much memory a query may use.", "MB")]
    writer_wait: Annotated[float | None, Option("How long to wait for another writer.", "SECONDS")]


class PlacementOptions(TypedDict, total=False):
    """How the data store is kept."""

    cool_folder: Annotated[PathLike | None, Option("Where files that go cool are kept, or none.", "FOLDER")]
    cache_mb: Annotated[int | None, Option("How much of a bucket's files is kept on this disk.", "MB")]
    adopt: Annotated[
        bool, Option("Keep the data store of a workspace that has moved to another disk.", default=False)
    ]


class ServeOptions(TypedDict, total=False):
    """The options of `serve`."""

    port: Annotated[int, Option("0 takes a free one.", "PORT", default=8642, least=0, most=65535)]
    host: Annotated[str, Option("The address to listen on.", "ADDRESS", default="127.0.0.1")]
    sql_port: Annotated[
        int | None,
        Option("Also let BI tools read the tables, by the MySQL protocol.", "PORT", least=1, most=65535),
    ]
    tls_cert: Annotated[
        PathLike | None, Option("Serve HTTPS with this chain of certificates, in PEM.", "FILE")
    ]
    tls_key: Annotated[PathLike | None, Option("Its private key, unless that is in the same file.", "FILE")]
    plain_http: Annotated[
        bool, Option("Listen beyond loopback although passwords and data travel unencrypted.", default=False)
    ]
    public_url: Annotated[str | None, Option("The address that users see, behind a proxy.", "URL")]
    proxy: Annotated[
        str,
        Option(
            "With a public URL, the proxy whose X-Forwarded-For is believed.", "ADDRESS", default="127.0.0.1"
        ),
    ]
    allowed_hosts: Annotated[Names, Option("A further name of this server.", "NAME")]
    allow_origins: Annotated[
        Names, Option("A site whose pages may query with a token, or query public data. * is any.", "URL")
    ]
    max_queries: Annotated[int, Option("Queries that run at once.", "N", default=8, least=1, most=256)]
    max_result_mb: Annotated[int, Option("The size of a query's result.", "MB", default=512, least=1)]
    max_upload_mb: Annotated[int, Option("The size of an upload.", "MB", default=1024, least=1)]
    scheduler: Annotated[bool, Option("Whether to run tasks, and load the graph store.", default=True)]
