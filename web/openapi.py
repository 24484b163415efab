"""The OpenAPI document, made from the declared views and actions."""

import inspect
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import or_
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from flask import Flask
from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode
from werkzeug.routing import Rule
from werkzeug.wrappers import Response

from graphingest import __version__
from graphingest.web.operations import OperationStatus
from graphingest.web.problems import Problem
from graphingest.web.responses import Download
from graphingest.web.routes import Action, Route
from graphingest.web.sparql.openapi import sparql_paths

Json = dict[str, Any]
_PLACEHOLDER = re.compile(r"<(?:[^<>]*:)?(\w+)>")
_DESCRIPTION = (
    "Each page and form has a twin here. `x-role` says who may use it: `reader` whoever may read the data, "
    "`member` whoever is signed in, `editor` an editor of the target or an admin, and `admin` only those. "
    "Long work answers 202 with an operation, whose `url` gives its progress and at last its result."
)


def openapi_document(app: Flask, root: str) -> Json:
    """The document for an app at this address."""
    routes = list(_twins(app))
    inputs: list[tuple[object, JsonSchemaMode, TypeAdapter[Any]]] = [
        *((each, "serialization", TypeAdapter(each)) for each in (Problem, OperationStatus)),
        *((route, "validation", TypeAdapter(route.parameters.model)) for _, route in routes),
        *((route, "serialization", TypeAdapter(_result_type(route))) for _, route in routes),
    ]
    schemas, shared = TypeAdapter.json_schemas(inputs, ref_template="#/components/schemas/{model}")
    definitions, paths = shared["$defs"], defaultdict[str, Json](dict)
    # A function's parameters are spread over the path, the query and the body.
    parameters = {route: schemas[route, "validation"]["$ref"].rpartition("/")[2] for _, route in routes}
    for rule, route in routes:
        operation = _summary(rule, route) | _request(rule, route, definitions[parameters[route]])
        operation["responses"] = _responses(route, schemas)
        paths[_PLACEHOLDER.sub(r"{\1}", rule.rule)]["post" if isinstance(route, Action) else "get"] = (
            operation
        )
    return {
        "openapi": "3.1.0",
        "info": {"title": "graphingest", "version": __version__, "description": _DESCRIPTION},
        "servers": [{"url": root}],
        "security": [{"token": []}, {"account": []}, {}],
        "paths": sparql_paths() | dict(sorted(paths.items())),
        "components": {
            "schemas": {name: each for name, each in definitions.items() if name not in parameters.values()},
            "securitySchemes": {
                "token": {"type": "http", "scheme": "bearer"},
                "account": {"type": "http", "scheme": "basic"},
            },
        },
    }


def _twins(app: Flask) -> Iterator[tuple[Rule, Route]]:
    for rule in app.url_map.iter_rules():
        if rule.rule.startswith("/api/") and isinstance(route := app.view_functions[rule.endpoint], Route):
            yield rule, route


def _returned(route: Route) -> tuple[Any, ...]:
    hint = get_type_hints(route.function).get("return", Any)
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)


def _is_file(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Download | Response)


def _result_type(route: Route) -> Any:
    return reduce(or_, [each for each in _returned(route) if not _is_file(each)] or [Any])


def _summary(rule: Rule, route: Route) -> Json:
    summary, _, rest = (inspect.getdoc(route.function) or "").partition("\n\n")
    blueprint, _, name = rule.endpoint.partition(".api_")
    # A function may have several rules, which differ in their placeholders.
    identifier = "_".join([blueprint, name, *sorted(rule.arguments)])
    about = {"operationId": identifier, "tags": [blueprint], "summary": summary, "x-role": route.role}
    return about | ({"description": rest} if rest else {})


def _request(rule: Rule, route: Route, schema: Json) -> Json:
    fields, required = schema.get("properties", {}), schema.get("required", [])
    others = {name: each for name, each in fields.items() if name not in rule.arguments}
    listed = [
        {"name": name, "in": "path", "required": True, "schema": fields[name]}
        for name in _PLACEHOLDER.findall(rule.rule)
    ]
    if not isinstance(route, Action):
        listed += [
            {"name": name, "in": "query", "required": name in required, "schema": each}
            for name, each in others.items()
        ]
    if not isinstance(route, Action) or not others:
        return {"parameters": listed}
    needed = [name for name in required if name in others]
    body = {
        "schema": {"type": "object", "properties": others, "required": needed, "additionalProperties": False}
    }
    media_type = "multipart/form-data" if route.parameters.has_uploads else "application/json"
    return {"parameters": listed, "requestBody": {"required": bool(needed), "content": {media_type: body}}}


def _responses(route: Route, schemas: dict[tuple[object, JsonSchemaMode], Json]) -> Json:
    def json(description: str, key: object) -> Json:
        return {
            "description": description,
            "content": {"application/json": {"schema": schemas[key, "serialization"]}},
        }

    if isinstance(route, Action) and route.title:
        result = {"x-result": schemas[route, "serialization"]}
        success = {"202": json("The operation that has started.", OperationStatus) | result}
    elif all(map(_is_file, _returned(route))):
        success = {"200": {"description": "The content.", "content": {"*/*": {}}}}
    else:
        success = {"200": json("The result.", route)}
    return success | {"default": json("What went wrong, and what to do.", Problem)}
