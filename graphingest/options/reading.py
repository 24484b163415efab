"""The options of what only reads an edition."""

from typing import Annotated, Literal, TypedDict

from graphingest.options.declaration import Option

QueryEngine = Literal["auto", "oxigraph", "columnar"]
Layout = Literal["tables", "graph"]


class SqlOptions(TypedDict, total=False):
    """How any query is run."""

    timeout: Annotated[float | None, Option("The time limit. Default: the workspace's, 60.", "SECONDS")]


class QueryOptions(SqlOptions, total=False):
    """How a SPARQL query is run."""

    engine: Annotated[
        QueryEngine, Option("The columnar engine runs SQL on the Parquet.", "ENGINE", default="auto")
    ]
