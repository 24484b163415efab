"""The endpoints of all Default Editions, of each dataset and of each graphmart."""

from collections.abc import Callable
from typing import NoReturn
from urllib.parse import urlencode

from flask import Blueprint, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import MethodNotAllowed

from graphingest.api import NotFoundError, QueryError, UsageError
from graphingest.api.serving import ChosenGraphs, VisibleGraphs
from graphingest.web.responses import wants_page
from graphingest.web.security import open_to
from graphingest.web.sparql.description import describe
from graphingest.web.sparql.results import respond
from graphingest.web.state import current_workspace

routes = Blueprint("sparql", __name__)
_NO_UPDATES = "Updates are refused: an edition changes only by publishing."
_ALL_TRIPLES = "CONSTRUCT { ?s ?p ?o } WHERE { ?s ?p ?o }"
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")
Endpoint = Callable[..., ResponseReturnValue]


def _endpoint(last: str, *methods: str) -> Callable[[Endpoint], Endpoint]:
    def add(view: Endpoint) -> Endpoint:
        for rule in (f"/{last}", f"/<any(datasets,graphmarts):kind>/<name>/{last}"):
            routes.add_url_rule(rule, view_func=open_to("reader")(view), methods=methods)
        return view

    return add


@_endpoint("sparql", "GET", "POST")
def query(kind: str | None = None, name: str | None = None) -> ResponseReturnValue:
    """Answer a query. Without one, describe the service, or send a browser to the editor."""
    parameters = _parameters()
    dataset, queries = _dataset(kind, name, parameters), parameters.getlist("query")
    if not queries and request.method != "POST":
        if wants_page():
            return redirect(f"{request.script_root}/query?{urlencode({'on': dataset or ''})}", 303)
        address = url_for(".query", kind=kind, name=dataset, _external=True)
        return describe(address, _graphs_if_published(dataset))
    if len(queries) != 1:
        raise UsageError(f"The request has {len(queries)} queries.", "Send one, as the parameter `query`.")
    default, named = (
        tuple(dict.fromkeys(filter(None, parameters.getlist(f"{each}-graph-uri"))))
        for each in ("default", "named")
    )
    graphs = ChosenGraphs(default, named) if default or named else None
    return respond(current_workspace().query_graphs(queries[0], dataset, graphs), parameters.get("download"))


@_endpoint("store", "GET", "POST", "PUT", "PATCH", "DELETE")
def graph(kind: str | None = None, name: str | None = None) -> ResponseReturnValue:
    """Give the triples of the graph `graph`, or of the `default` one."""
    if request.method not in ("GET", "HEAD"):
        raise MethodNotAllowed(["GET", "HEAD"], _NO_UPDATES)
    workspace, iris = current_workspace(), tuple(request.args.getlist("graph"))
    if len(iris) + ("default" in request.args) != 1:
        raise UsageError("The request must name one graph.", "Add ?graph=IRI or ?default.")
    dataset, chosen = _dataset(kind, name, request.args), ChosenGraphs(iris) if iris else None
    visible = _graphs_if_published(dataset)
    if iris and iris[0] not in (known := (*visible.default, *visible.named)):
        raise NotFoundError(f"There is no graph <{iris[0]}> here.", name=iris[0], known=known)
    return respond(workspace.query_graphs(_ALL_TRIPLES, dataset, chosen), request.args.get("download"))


def _parameters() -> MultiDict[str, str]:
    """Those of the URL, and of a form or a query that is posted (SPARQL 1.1 Protocol, 2.1)."""
    parameters = MultiDict(request.args)
    if request.method == "POST":
        if request.mimetype == "application/sparql-query":
            parameters.add("query", _body())
        elif request.mimetype in _FORMS:
            parameters.update(request.form)
        elif request.mimetype == "application/sparql-update":
            _refuse_update()
        else:
            abort(415, f"Post a query as application/sparql-query or {_FORMS[0]}.")
    if "update" in parameters:
        _refuse_update()
    return parameters


def _body() -> str:
    try:
        if request.mimetype_params.get("charset", "utf-8").lower() in ("utf-8", "utf8", "us-ascii"):
            return request.get_data().decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise UsageError("The query is not UTF-8 text.")


def _refuse_update() -> NoReturn:
    abort(403, _NO_UPDATES)


def _dataset(kind: str | None, name: str | None, parameters: MultiDict[str, str]) -> str | None:
    """The edition or graphmart that the URL means."""
    edition = parameters.get("edition")
    if edition and (kind != "datasets" or "@" in (name or "")):
        raise UsageError("An edition can be chosen only once, and only at /datasets/NAME.")
    if name is None:
        return None
    workspace = current_workspace()
    if workspace.is_graphmart(name) != (kind == "graphmarts"):
        (workspace.graphmarts if kind == "graphmarts" else workspace.datasets)[
            name
        ]  # Raises, with near names.
    return f"{name}@{edition}" if edition else name


def _graphs_if_published(dataset: str | None) -> VisibleGraphs:
    try:
        return current_workspace().visible_graphs(dataset)
    except QueryError:
        return VisibleGraphs((), ())
