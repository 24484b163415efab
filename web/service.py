"""What the server says of itself: its health, its metrics and its OpenAPI document."""

import time
from collections.abc import Iterator

from flask import Blueprint, Flask, Response, current_app, g, request
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from graphingest.api import GraphingestError
from graphingest.api.served import ServedWorkspace
from graphingest.web.openapi import openapi_document
from graphingest.web.responses import json_response
from graphingest.web.security import open_to
from graphingest.web.sparql.openapi import saved_query_paths
from graphingest.web.state import Server, current_workspace

routes = Blueprint("service", __name__)
_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 5, 30)


@routes.get("/healthz")
@open_to(None)
def health() -> Response:
    """200 if the records can be read. It needs no credentials, and so tells nothing else."""
    try:
        current_workspace().settings()
    except GraphingestError as error:
        current_app.logger.error("The health check failed: %s", error.cause)
        return json_response({"status": "failing"}, 503)
    return json_response({"status": "ok"})


@routes.get("/metrics")
@open_to("reader")
def metrics() -> Response:
    """The metrics in the text format of Prometheus. A member gets only those of the datasets granted."""
    workspace = current_workspace()
    text = b"" if workspace.caller.is_member else generate_latest(current_app.extensions["metrics"])
    return Response(text + generate_latest(_Datasets(workspace)), content_type=CONTENT_TYPE_LATEST)


@routes.get("/api/openapi.json")
@open_to("reader")
def openapi() -> Response:
    """The description of the JSON API, the SPARQL endpoints and the saved queries."""
    kept = current_app.extensions
    if "openapi" not in kept:
        kept["openapi"] = openapi_document(current_app, request.script_root or "/")
    # Saved queries change, and each caller has those of what is granted.
    paths = kept["openapi"]["paths"] | saved_query_paths(current_workspace())
    return json_response(kept["openapi"] | {"paths": paths})


def measure(app: Flask, server: Server) -> None:
    """Count and time an app's requests. Labels name views, and never what a client sent."""
    registry = app.extensions["metrics"] = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_State(server.workspace))
    count = Counter("graphingest_requests", "Requests answered.", ["view", "status"], registry=registry)
    seconds = Histogram(
        "graphingest_request_seconds",
        "Time until the response.",
        ["view"],
        buckets=_SECONDS,
        registry=registry,
    )

    @app.before_request
    def begin() -> None:
        g.began = time.monotonic()

    @app.after_request
    def end(response: Response) -> Response:
        now, view = time.monotonic(), request.endpoint or "none"
        count.labels(view, response.status_code).inc()
        seconds.labels(view).observe(now - g.get("began", now))
        if not view.startswith("service."):
            server.last_used = now
        return response


class _State(Collector):
    """What the server is doing at the time of a scrape."""

    def __init__(self, workspace: ServedWorkspace) -> None:
        self._workspace = workspace

    def collect(self) -> Iterator[Metric]:
        running, waiting = self._workspace.query_load()
        operations = sum(each.status == "running" for each in self._workspace.operations.list())
        yield GaugeMetricFamily("graphingest_queries_running", "Queries in a worker.", running)
        yield GaugeMetricFamily("graphingest_queries_waiting", "Queries that wait for a worker.", waiting)
        yield GaugeMetricFamily("graphingest_operations_running", "Long work started here.", operations)


class _Datasets(Collector):
    """What a workspace holds at the time of a scrape."""

    def __init__(self, workspace: ServedWorkspace) -> None:
        self._workspace = workspace

    def collect(self) -> Iterator[Metric]:
        triples, stale, published = (
            GaugeMetricFamily(f"graphingest_dataset_{name}", description, labels=["dataset"])
            for name, description in (
                ("triples", "Triples in the Default Edition."),
                ("stale_jobs", "Jobs whose last run failed, and whose data is older."),
                ("published_timestamp_seconds", "When the Default Edition was last published."),
            )
        )
        for dataset in self._workspace.datasets.list():
            triples.add_metric([dataset.name], dataset.triples)
            stale.add_metric([dataset.name], len(dataset.stale_jobs))
        for entry in self._workspace.catalog.list():
            if edition := entry.edition():
                published.add_metric([entry.name], edition.issued.timestamp())
        yield from (triples, stale, published)
