"""The endpoints of all Default Editions, of each dataset and of each graphmart."""

from collections.abc import Callable
from typing import NoReturn
from urllib.parse import parse_qsl, urlencode

from flask import Blueprint, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import MethodNotAllowed

from graphingest.api import NotFoundError, QueryError, UsageError
from graphingest.api.served import ChosenGraphs, Endpoint, VisibleGraphs
from graphingest.web.auditing import audited
from graphingest.web.parameters import FORM_TYPES
from graphingest.web.responses import wants_page
from graphingest.web.security import open_to
from graphingest.web.sparql.description import describe
from graphingest.web.sparql.results import respond
from graphingest.web.state import current_workspace

routes = Blueprint("sparql", __name__)
_NO_UPDATES = "Updates are refused: an edition changes only by publishing."
_READING = ("GET", "HEAD", "OPTIONS")
_ALL_TRIPLES = "CONSTRUCT { ?s ?p ?o } WHERE { ?s ?p ?o }"
_Handler = Callable[..., ResponseReturnValue]


def _endpoint(last: str, *methods: str) -> Callable[[_Handler], _Handler]:
    def add(view: _Handler) -> _Handler:
        for rule in (f"/{last}", f"/<any(datasets,graphmarts):kind>/<name>/{last}"):
            routes.add_url_rule(rule, view_func=open_to("reader")(view), methods=methods)
        return view

    return add


@_endpoint("sparql", "GET", "POST")
def query(kind: str | None = None, name: str | None = None) -> ResponseReturnValue:
    """Answer a query. Without one, describe the service, or send a browser to the editor."""
    parameters = _parameters()
    endpoint, queries = _meant(kind, name, parameters), parameters.getlist("query")
    if not queries and request.method != "POST":
        if wants_page():
            return redirect(f"{request.script_root}/query?{urlencode({'on': endpoint.name or ''})}", 303)
        address = url_for(".query", kind=kind, name=endpoint.name, _external=True)
        return describe(address, _graphs_if_published(endpoint))
    audited("query", endpoint.name or "", " ".join(queries))
    if len(queries) != 1:
        raise UsageError(f"The request has {len(queries)} queries.", "Send one, as the parameter `query`.")
    default, named = (
        tuple(dict.fromkeys(filter(None, parameters.getlist(f"{each}-graph-uri"))))
        for each in ("default", "named")
    )
    graphs = ChosenGraphs(default, named) if default or named else None
    return respond(current_workspace().query_graphs(queries[0], endpoint, graphs), parameters.get("download"))


@_endpoint("store", "GET", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
def graph(kind: str | None = None, name: str | None = None) -> ResponseReturnValue:
    """Give the triples of the graph `graph`, or of the `default` one."""
    if request.method == "OPTIONS":
        return "", {"Allow": ", ".join(_READING)}
    if request.method not in _READING:
        raise MethodNotAllowed(_READING, _NO_UPDATES)
    workspace, iris = current_workspace(), tuple(request.args.getlist("graph"))
    if len(iris) + ("default" in request.args) != 1:
        raise UsageError("The request must name one graph.", "Add ?graph=IRI or ?default.")
    endpoint, chosen = _meant(kind, name, request.args), ChosenGraphs(iris) if iris else None
    audited("export", endpoint.name or "", " ".join(iris))
    visible = _graphs_if_published(endpoint)
    if iris and iris[0] not in (known := (*visible.default, *visible.named)):
        raise NotFoundError(f"There is no graph <{iris[0]}> here.", name=iris[0], known=known)
    return respond(workspace.query_graphs(_ALL_TRIPLES, endpoint, chosen), request.args.get("download"))


def _parameters() -> MultiDict[str, str]:
    """Those of the URL, and of a form or a query that is posted (SPARQL 1.1 Protocol, 2.1)."""
    parameters = MultiDict(decoded(request.query_string))
    if request.method == "POST":
        if request.mimetype == "application/sparql-query":
            parameters.add("query", _body())
        elif request.mimetype == FORM_TYPES[0]:
            parameters.update(decoded(request.get_data()))
        elif request.mimetype in FORM_TYPES:
            parameters.update(request.form)
        elif request.mimetype == "application/sparql-update":
            _refuse_update()
        else:
            abort(415, f"Post a query as application/sparql-query or {FORM_TYPES[0]}.")
    if "update" in parameters:
        _refuse_update()
    return parameters


def decoded(form: bytes) -> list[tuple[str, str]]:
    """Flask would leave other encodings percent-encoded, and so change what the query asks."""
    try:
        return parse_qsl(form.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise UsageError("The query is not UTF-8 text.") from None


def _body() -> str:
    try:
        if request.mimetype_params.get("charset", "utf-8").lower() in ("utf-8", "utf8", "us-ascii"):
            return request.get_data().decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise UsageError("The query is not UTF-8 text.")


def _refuse_update() -> NoReturn:
    abort(403, _NO_UPDATES)


def _meant(kind: str | None, name: str | None, parameters: MultiDict[str, str]) -> Endpoint:
    """The edition or graphmart that the URL means."""
    edition = parameters.get("edition")
    if edition and (kind != "datasets" or "@" in (name or "")):
        raise UsageError("An edition can be chosen only once, and only at /datasets/NAME.")
    return Endpoint(f"{name}@{edition}" if edition else name, kind == "graphmarts")


def _graphs_if_published(endpoint: Endpoint) -> VisibleGraphs:
    try:
        return current_workspace().visible_graphs(endpoint)
    except QueryError:
        return VisibleGraphs((), ())
