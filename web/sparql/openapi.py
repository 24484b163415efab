"""The OpenAPI entries of the SPARQL endpoints, whose parameters the W3C has named, and of saved queries."""

import math
from typing import Any
from urllib.parse import quote

from graphingest.api import QueryParameter, Workspace
from graphingest.web.sparql.results import GRAPH_TYPES, SPREADSHEETS, TABLE_FILES, TABLE_TYPES

_TEXT = {"type": "string"}
_IRIS = {"type": "array", "items": {"type": "string", "format": "iri"}}
_DOWNLOAD = {"enum": sorted({*SPREADSHEETS, *TABLE_TYPES.values(), *GRAPH_TYPES.values()})}
_OPTIONS = {"default-graph-uri": _IRIS, "named-graph-uri": _IRIS, "download": _DOWNLOAD}
_BODIES = {
    "application/sparql-query": {"schema": _TEXT},
    "application/x-www-form-urlencoded": {
        "schema": {"type": "object", "required": ["query"], "properties": {"query": _TEXT, **_OPTIONS}}
    },
}
_SCHEMAS: dict[str, dict[str, Any]] = {
    "string": _TEXT,
    "integer": {"type": "integer"},
    "decimal": {"type": "number"},
    "double": {"type": "number", "format": "double"},
    "boolean": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
    "dateTime": {"type": "string", "examples": ["2024-12-31T23:59:00"]},  # The format date-time needs a zone.
    "iri": {"type": "string", "format": "iri"},
}


def sparql_paths() -> dict[str, Any]:
    """The paths of queries, of graphs and of tables."""
    paths = {}
    for start in ("", "/datasets/{name}", "/graphmarts/{name}"):
        shared = [{"name": "name", "in": "path", "required": True, "schema": _TEXT}] if start else []
        shared += _in_query({"edition": _TEXT} if "datasets" in start else {})
        results = TABLE_TYPES | GRAPH_TYPES
        paths[f"{start}/sparql"] = {
            "parameters": shared + _in_query(_OPTIONS),
            "get": _operation("Answer a query, or describe the service.", results)
            | {"parameters": _in_query({"query": _TEXT})},
            "post": _operation("Answer a query.", results) | {"requestBody": {"content": _BODIES}},
        }
        paths[f"{start}/store"] = {
            "parameters": shared + _in_query({"graph": _TEXT, "default": _TEXT, "download": _DOWNLOAD}),
            "get": _operation("Give the triples of a named graph, or of the default one.", GRAPH_TYPES),
        }
        for extension, media_type in TABLE_FILES.items() if start else ():
            table = {"name": "table", "in": "path", "required": True, "schema": _TEXT}
            paths[f"{start}/tables/{{table}}.{extension}"] = {
                "parameters": [*shared, table, *_in_query({"exact": _TEXT} if extension == "csv" else {})],
                "get": _operation("Give all rows of a table.", {media_type: extension})
                | {"tags": ["tables"]},
            }
    return paths


def saved_query_paths(workspace: Workspace) -> dict[str, Any]:
    """A path for each saved query."""
    paths = {}
    for query in workspace.explorer.saved_queries():
        kind = workspace.explorer.listing(query.owner).kind
        shared = _in_query({"format": _DOWNLOAD} | ({"edition": _TEXT} if kind == "dataset" else {}))
        operation = _operation(query.description or f"Run {query.name}.", TABLE_TYPES | GRAPH_TYPES)
        operation["responses"]["200"]["headers"] = {"ETag": {"schema": _TEXT}}
        operation["responses"]["304"] = {"description": "The answer is still that of If-None-Match."}
        operation |= {
            "operationId": f"{query.owner}/{query.name}",
            "tags": ["saved_queries"],
            "parameters": [*map(_parameter, query.parameters), *shared],
        }
        paths[quote(f"/{kind}s/{query.owner}/queries/{query.name}")] = {"get": operation}
    return paths


def _parameter(declared: QueryParameter) -> dict[str, Any]:
    schema: dict[str, Any] = {**_SCHEMAS[declared.type]}
    if (text := declared.default) is not None:
        match schema["type"]:
            case "string":
                schema["default"] = text
            case "boolean":
                schema["default"] = text in ("true", "1")
            case _ if math.isfinite(float(text)):
                schema["default"] = int(text) if declared.type == "integer" else float(text)
    about = {"name": declared.name, "in": "query", "description": declared.description}
    return about | {"required": text is None, "schema": schema}


def _in_query(schemas: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"name": name, "in": "query", "schema": schema} for name, schema in schemas.items()]


def _operation(summary: str, media_types: dict[str, str]) -> dict[str, Any]:
    return {
        "summary": summary,
        "tags": ["sparql"],
        "x-role": "reader",
        "responses": {
            "200": {"description": "The whole result.", "content": {each: {} for each in media_types}},
            "default": {"description": "What went wrong, and what to do.", "content": {"text/plain": {}}},
        },
    }
