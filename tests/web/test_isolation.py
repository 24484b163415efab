"""Every route of the OpenAPI description, and generated queries, as each kind of caller.

The requests are made from the description, so a new route is walked without any change here.
"""

import io
import re
from itertools import product
from random import Random
from urllib.parse import quote

import pytest

import graphingest
from tests.sparql.generated.queries import Queries
from tests.support.graphs import FOR_OXIGRAPH
from tests.support.web import web_client
from tests.web import teams
from tests.web.teams import BASE, SECRET

MEMBERS = ["public", "newcomer", "analyst", "steward"]
LEAK = re.compile(f"{SECRET}|987,?654,?321", re.IGNORECASE)
ABSENT = "imaginable"  # Nothing has this name.
NEAR = "clasified"  # Suggestions would mend it.
EVERYTHING = "SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"
TARGETS = {"datasets": ["shop", "shop@exposed", "atlas", "crm"], "graphmarts": ["clean", "own"]}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    workspace, headers = teams.build(tmp_path_factory.mktemp("teams"))
    with web_client(workspace) as client:
        yield workspace, headers, client


def values_for(name, kind):
    """What parameters with these names get, in a request about one dataset or graphmart."""
    owner = name.partition("@")[0]
    return {
        **dict.fromkeys(["name", "on", "dataset", "target", "new"], name),
        "kind": kind,
        "old": f"{owner}@run:1",
        "iri": f"{BASE}/{'crm/Account/3' if owner == 'clean' else owner + '/Customer/1'}",
        "graph": f"{BASE}/{owner}/edition/default",
        "query": EVERYTHING,
        "sparql": f"ASK {{ ?s {owner}:Name ?o }}",
        "layer": "shop",
        "edition": "q3",
        "term": "Customer",
        "table": "Account" if owner == "clean" else "Customer",
        "wait": 10,
    }


def requests_of(document, path, method, name, kind):
    """Addresses and bodies for an operation: one for each value of an enumeration in its path."""
    operation, known = document["paths"][path][method], values_for(name, kind)
    parameters = [*document["paths"][path].get("parameters", ()), *operation.get("parameters", ())]
    content = operation.get("requestBody", {}).get("content", {})
    body = content.get("application/json", {}).get("schema", {})

    def choices(key, schema):
        if key in known and known[key] in schema.get("enum", [known[key]]):
            return [known[key]]
        return schema.get("enum") or [1 if schema.get("type") == "integer" else "x"]

    optional = {"on", "query", "wait", "graph", "dataset"}
    asked = {
        each["name"]: choices(each["name"], each["schema"])[0]
        for each in parameters
        if each["in"] == "query" and (each.get("required") or each["name"] in optional)
    }
    sent = {key: choices(key, body["properties"][key])[0] for key in body.get("required", ())}
    own = {each["name"]: choices(each["name"], each["schema"]) for each in parameters if each["in"] == "path"}
    for values in product(*own.values()):
        address = path.format(**{key: quote(str(each)) for key, each in zip(own, values, strict=True)})
        if "application/sparql-query" in content:
            yield address, {"data": {"query": EVERYTHING}}
        else:
            yield address, {"json": sent} if method == "post" else {"query_string": asked}


def operations(document, method):
    for path, item in document["paths"].items():
        kinds = [kind for kind in TARGETS if f"/{kind}/" in path] or [*TARGETS]
        if method in item:
            yield path, item[method]["x-role"], kinds


def answer(client, headers, method, address, options, accept="*/*"):
    """The status and all that is said, with the outcome if an operation was started."""
    response = client.open(address, method=method, headers=headers | {"Accept": accept}, **options)
    said = f"{response.headers} {response.get_data().decode(errors='replace')}"
    if response.status_code == 202:
        while (status := client.get(f"{response.location}?wait=30", headers=headers)).json[
            "status"
        ] == "running":
            said += status.text
        said += (
            status.text + client.get(response.location[4:], headers=headers | {"Accept": "text/html"}).text
        )
    assert response.status_code < 500, (address, said)
    return response.status_code, said


def walk(client, headers, document, method):
    """Each request that names no secret, with its answer."""
    for path, role, kinds in operations(document, method):
        names = [(name, kind) for kind in kinds for name in (*TARGETS[kind], NEAR)]
        made = (each for name, kind in names for each in requests_of(document, path, method, name, kind))
        distinct = [*{repr(each): each for each in made}.values()]
        for address, options in distinct[: 1 if role == "admin" else None]:
            status, said = answer(client, headers, method, address, options)
            if method == "get" and address.startswith("/api/") and role != "admin":
                page = "/" if address == "/api/catalog" else address[4:]
                said += answer(client, headers, method, page, options, "text/html")[1]
            yield address, role, status, said


def leaks(found):
    return [
        (address, said[max(m.start() - 80, 0) : m.end() + 40])
        for address, said in found
        if (m := LEAK.search(said))
    ]


@pytest.fixture(scope="module")
def document(world):
    _, headers, client = world
    whole = client.get("/api/openapi.json", headers=headers["admin"]).json
    # A saved query's path has its name, which a refusal repeats. Those have a test of their own.
    return whole | {"paths": {path: item for path, item in whole["paths"].items() if SECRET not in path}}


@pytest.mark.parametrize("caller", MEMBERS)
def test_no_page_shows_what_is_not_granted(world, document, caller):
    _, headers, client = world
    found = list(walk(client, headers[caller], document, "get"))
    assert leaks((address, said) for address, _, _, said in found) == []
    assert {status for _, role, status, _ in found if role == "admin"} == {401 if caller == "public" else 403}
    answered = {address for address, _, status, _ in found if status == 200}
    assert "/api/datasets/atlas/profile" in answered
    assert ("/graphmarts/clean/tables/Account.csv" in answered) == (caller in ("analyst", "steward"))
    for target in ("datasets/shop", "graphmarts/clean"):
        assert (f"/api/{target}/validation" in answered) == (caller in ("analyst", "steward"))
    assert ("/api/graphmarts/own/edit" in answered) == (caller == "steward")
    assert not [each for each in answered if "/crm" in each or each.endswith("clean/edit")]


@pytest.mark.parametrize(
    "address",
    [
        "/",
        "/metrics",
        "/api/openapi.json",
        "/dcat-ap",
        "/sparql",
        "/query/terms",
        "/query?on=*&query=ASK {?s clasified:x ?o}",
        "/?q=ledger",
        f"/datasets/{NEAR}",
        "/graphmarts/clean/model",
        "/graphmarts/clean/lineage",
        "/graphmarts/clean/downloads/shapes",
        "/datasets/shop/lineage",
        f"/graphmarts/clean/sparql?query={EVERYTHING}",
        f"/sparql?query=SELECT * FROM <{BASE}/{NEAR}/edition/default> {{ ?s ?p ?o }}",
        f"/resource?iri={BASE}/catalog",
    ],
)
def test_a_reader_finds_the_planted_words_where_members_do_not(world, address):
    _, headers, client = world
    accept = "*/*" if "sparql" in address else "text/html"
    said = {
        name: answer(client, headers[name], "get", address, {}, accept)[1] for name in ("reader", *MEMBERS)
    }
    assert [name for name in said if LEAK.search(said[name])] == ["reader"]


@pytest.mark.parametrize("caller", ["public", "steward"])
def test_a_hidden_name_is_answered_as_one_that_does_not_exist(world, document, caller):
    _, headers, client = world

    def answers(word, path, method, kind):
        name = word if kind == "datasets" else f"{word}-mart"
        for address, options in requests_of(document, path, method, name, kind):
            status, said = answer(client, headers[caller], method, address, options)
            yield (
                status,
                re.sub(r'"seconds":[^,]*|Set-Cookie.*|Content-Length.*', "", said).replace(word, "NAME"),
            )

    for method in ("get", "post"):
        for path, role, kinds in operations(document, method):
            for kind in kinds if role != "admin" and "{name}" in path else ():
                assert [*answers(SECRET, path, method, kind)] == [*answers(ABSENT, path, method, kind)], path


def test_a_search_does_not_confirm_a_hidden_word(world):
    _, headers, client = world

    def found(caller, word):
        page = client.get(f"/api/catalog?q={word}", headers=headers[caller]).json
        return [each["name"] for each in page["found"]["items"]]

    assert (found("analyst", "account"), found("analyst", "null"), found("analyst", "ledger")) == (
        ["clean"],
        [],
        [],
    )
    assert "clean" in found("reader", "null")


@pytest.mark.parametrize("engine", ["auto", "columnar", "oxigraph"])
def test_generated_queries_reach_nothing_else(world, engine):
    workspace, _, client = world
    served = client.application.extensions["graphingest"].workspace
    triples = [tuple(row) for row in workspace.query("SELECT ?s ?p ?o { ?s ?p ?o }").solutions()]
    graphs = [f"{BASE}/{each}/edition/default" for each in teams.SCRIPTS] + [
        f"{BASE}/catalog",
        f"{BASE}/clean/layer/crm/unmerged",
    ]
    generator = Queries(Random(engine), triples, graphs)
    random, answered = Random(1), 0
    for _ in range(40):
        query, caller = generator.query()[0], random.choice(["analyst", "steward", "newcomer"])
        seen = served.seen_by(workspace.access[caller].caller)
        target = {} if caller == "newcomer" else random.choice([{}, {"graphmart": "clean"}])
        # The admin's turn fills the workers' caches with the same query on all data.
        for asking in (served, seen):
            try:
                (result := asking.query(query, engine=engine, **target)).write(
                    said := io.BytesIO(), "sparql-tsv"
                )
                said = f"{said.getvalue().decode()} {result.notes}"
            except graphingest.QueryError as error:
                said = str(error)
        answered += said.count("\n") > 1
        words = re.findall(rf"(?i)[\w.-]*(?:{LEAK.pattern})[\w-]*", said)
        assert [word for word in words if word not in query] == [], query
    assert answered > 3


@pytest.mark.parametrize("engine", ["columnar", "oxigraph"])
@pytest.mark.parametrize(
    ("graphmart", "graph"),
    [
        (None, f"{SECRET}/edition/default"),
        (None, f"{SECRET}/edition/default/model"),
        (None, "crm/edition/default"),
        (None, "shop/edition/exposed"),
        ("clean", "clean/layer/crm"),
        ("clean", "clean/layer/crm/unmerged"),
    ],
)
def test_a_graph_that_is_not_granted_is_empty(world, engine, graphmart, graph):
    workspace, _, client = world
    served, iri = client.application.extensions["graphingest"].workspace, f"<{BASE}/{graph}>"
    seen = served.seen_by(workspace.access["analyst"].caller)
    for query in (
        "ASK FROM %s { ?s ?p ?o }",
        "ASK FROM NAMED %s { GRAPH ?g { ?s ?p ?o } }",
        "ASK { GRAPH %s { ?s ?p ?o } }",
    ):
        assert [
            bool(each.query(query % iri, graphmart=graphmart, engine=engine)) for each in (served, seen)
        ] == [True, False]


@pytest.mark.parametrize("endpoint", ["/sparql", "/graphmarts/clean/sparql"])
def test_oxigraph_is_not_asked_about_a_graph_that_it_holds_whole(world, endpoint):
    _, headers, client = world
    query = {"query": f"SELECT * {{ GRAPH ?g {{ ?s ?p ?o }} {FOR_OXIGRAPH} }}"}
    assert LEAK.search(client.post(endpoint, data=query, headers=headers["reader"]).text)
    refused = client.post(endpoint, data=query, headers=headers["analyst"])
    assert (refused.status_code, "only the columnar engine" in refused.text) == (400, True)


@pytest.mark.parametrize(
    ("kind", "settings", "words"),
    [
        ("edition", {"edition": "crm"}, 'no dataset "crm"'),
        ("edition", {"edition": NEAR}, "no dataset"),
        ("edition", {"edition": "shop@exposed"}, "only admins"),
        ("sparql", {"sparql": "INSERT { ?s a crm:Account } WHERE { ?s ?p ?o }"}, "crm"),
        ("merge", {"links": ["nothing:same"]}, "known prefix"),
        ("export", {"file": "/tmp/out.nt"}, "Only admins"),
        ("file", {"file": "/tmp/in.nt"}, "Only admins"),
    ],
)
def test_an_editor_s_steps_reach_no_other_data(world, kind, settings, words):
    workspace, headers, client = world
    before = workspace.graphmarts["own"].info().definition
    body = {"kind": kind, "settings": settings}
    refused = client.post("/api/graphmarts/own/layers/shop/step", json=body, headers=headers["steward"])
    assert words in refused.json["cause"] and not LEAK.search(refused.text)
    assert workspace.graphmarts["own"].info().definition == before


def others(workspace):
    """All that no member may change."""
    datasets = [workspace.datasets[name] for name in ("atlas", "crm", SECRET)]
    return (
        [
            (
                each.info().run,
                each.info().settings,
                each.editions.list(),
                each.saved_queries.list(),
                each.model.edits(),
            )
            for each in datasets
        ],
        [workspace.graphmarts[name].info().definition for name in ("clean", f"{SECRET}-mart")],
        workspace.datasets["shop"].info().settings.rules,
        (
            workspace.access.list(),
            workspace.access.groups(),
            workspace.access.grants(),
            workspace.sources.list(),
        ),
    )


# This comes last, since the editor's requests change the workspace.
@pytest.mark.parametrize("caller", ["public", "analyst", "reader", "steward"])
def test_only_an_editor_changes_anything_and_learns_nothing_by_it(world, document, caller):
    workspace, headers, client = world
    before, found = others(workspace), list(walk(client, headers[caller], document, "post"))
    done = {address for address, _, status, _ in found if status < 300 and address.startswith("/api/")}
    assert others(workspace) == before
    if caller == "steward":
        assert {"/api/pipelines/shop/publish-all", "/api/graphmarts/clean/refresh", "/api/query/save"} <= done
        assert workspace.runs.last().dataset == "shop" and any(
            LEAK.search(str(each.notes)) for each in workspace.runs
        )
        later = ["/api/operations", *(f"/api/runs/{run.number}" for run in workspace.runs)]
        found += [(each, "", *answer(client, headers[caller], "get", each, {})) for each in later]
    else:
        assert done == set()
    if caller != "reader":
        assert leaks((address, said) for address, _, _, said in found) == []


@pytest.mark.parametrize("member", [*MEMBERS, "admin"])
def test_a_search_finds_only_what_is_granted(world, member):
    _, headers, client = world
    addresses = ["/api/search", "/api/graphmarts/clean/search", "/api/datasets/shop@exposed/search"]
    said = "".join(client.get(f"{each}?q={NEAR}", headers=headers[member]).text for each in addresses)
    assert bool(LEAK.search(said)) == (member == "admin")
    if member == "analyst":
        assert "Zenith" in client.get(f"{addresses[1]}?q=zenit", headers=headers[member]).text


def test_a_saved_query_is_described_and_run_only_for_those_who_may_read_it(world):
    workspace, headers, client = world
    (saved := workspace.saved_queries(SECRET)).save("everything", EVERYTHING)
    address = f"/datasets/{SECRET}/queries/everything"
    for caller, status in (("admin", 200), ("analyst", 404)):
        assert client.get(address, headers=headers[caller]).status_code == status
        assert (address in client.get("/api/openapi.json", headers=headers[caller]).text) == (status == 200)
    saved.remove("everything")
