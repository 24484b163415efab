"""The MCP server, as the SDK's client uses it."""

import json
import os
import re

import anyio
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from graphingest import NotFoundError
from graphingest.agents import description, tools
from tests.support.graphs import BASE, load_sakila
from tests.support.web import live_server, web_client


def converse(server, *calls, **options):
    """The tools, and for each call whether it failed and its text."""

    async def run():
        async with Client(server, **options) as client:
            listed = (await client.list_tools()).tools
            results = [await client.call_tool(name, arguments) for name, arguments in calls]
        return listed, [(each.is_error, each.content[0].text) for each in results]

    return anyio.run(run)


def on_shop(tool, **arguments):
    return tool, {"graph": "shop", **arguments}


def test_each_tool_over_standard_input_and_output(workspace, shop, program):
    shop.saved_queries.save(
        "name",
        "#+ $id: integer\n#+ $most: integer = 1\nSELECT ?name { ?c :Customer.id $id ; :Customer.name ?name } LIMIT $most",
    )
    (name,) = [row["name"] for row in shop.saved_queries.run("name", parameters={"id": 1})]
    listed, (graphs, model, *answers, cut, wrong, update, file) = converse(
        StdioServerParameters(command=str(program), args=["mcp"], env=dict(os.environ)),
        ("list_graphs", {}),
        on_shop("describe_model"),
        on_shop("search", text=name.upper(), classes=["Customer"]),
        on_shop("show_entity", entity="Customer/1"),
        on_shop("sparql", query="SELECT ?name { ?c :Customer.name ?name }"),
        on_shop("sql", query="SELECT name FROM Customer"),
        on_shop("run_saved_query", name="name", parameters={"id": 1, "most": None}),
        on_shop("sparql", query="SELECT * { ?s ?p ?o }", limit=2),
        on_shop("sql", query="SELECT nme FROM Customer"),
        on_shop("sparql", query="DROP ALL"),
        on_shop("sql", query=f"FROM read_text('{workspace.path}/secrets.json')"),
    )
    assert len(listed) == 7 and all(each.annotations.read_only_hint for each in listed)
    assert json.loads(graphs[1].splitlines()[1])[:2] == ["shop", "dataset"]
    assert "customer→Customer" in model[1] and "Saved query name(id: integer, most: integer = 1)" in model[1]
    for failed, text in answers:
        assert not failed and text.startswith("Edition: shop@run:1\n") and f'"{name}"' in text
    assert len(lines := cut[1].splitlines()) == 5 and lines[-1].startswith("Cut after row 2")
    assert wrong[0] and '"name"' in wrong[1]
    assert update[0] and "Updates are refused" in update[1] and file[0]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_over_http_it_has_the_rights_of_its_token_and_is_audited(workspace, shop, mode):
    workspace.graphmarts.create("mart", editions=["shop"])
    token = workspace.access.add_token("agent", role="member")
    workspace.access.grant("agent", "mart")
    count = "SELECT count(*) AS n FROM Customer"
    with live_server(workspace) as url:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60)
        _, (graphs, granted, refused) = converse(
            streamable_http_client(f"{url}/mcp", http_client=http),
            ("list_graphs", {}),
            ("sql", {"graph": "mart", "query": count}),
            on_shop("sql", query=count),
            mode=mode,
        )
    assert "mart" in graphs[1] and "shop" not in graphs[1]
    assert re.fullmatch(r'Edition: mart, as built at \S+ \(build 1\)\n\["n"\]\n\[[1-9]\d*\]', granted[1])
    assert refused[0] and 'no dataset or graphmart "shop"' in refused[1]
    events = [(e.target, e.outcome, e.query) for e in workspace.audit.list() if e.who == "agent"]
    assert events[:2] == [("shop", "refused", count), ("mart", "done", count)]


def test_the_endpoint_has_the_guards_of_the_others(workspace, shop):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    with web_client(workspace) as client:
        accept = {"Accept": "application/json, text/event-stream"}
        assert client.post("/mcp", json=ping, headers=accept).json["result"] == {}
        assert (
            client.post("/mcp", json=ping, headers=accept | {"Origin": "http://other.example"}).status_code
            == 403
        )
        assert (
            client.post("/mcp", data="{", content_type="application/json", headers=accept).status_code == 400
        )
        assert client.get("/mcp").status_code == 405
        workspace.access.add_token("someone")
        assert client.post("/mcp", json=ping, headers=accept).status_code == 401


def test_long_values_and_results_are_cut_and_say_so(workspace, shop):
    text = tools.sql(workspace, "shop", "SELECT repeat('x', 1000) AS x FROM range(500)", limit=1000)
    assert len(text) < 20_200 and "(cut: 1,000 characters)" in text and "beyond 20 kB" in text


@pytest.mark.parametrize("language", ["sparql", "sql"])
def test_a_large_model_is_described_as_far_as_a_question_needs(
    workspace, sqlite, ingest, language, monkeypatch
):
    monkeypatch.setattr(description, "MOST_BYTES", 1800)
    monkeypatch.setattr(description, "_MOST_LOOKED_INTO", 10)
    others = "".join(f"CREATE TABLE other_{n} (id INTEGER PRIMARY KEY, remark TEXT);" for n in range(30))
    ingest(
        sqlite,
        f"""{others} CREATE TABLE port (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO port VALUES (1, 'Oslo');
        CREATE TABLE voyage (id INTEGER PRIMARY KEY, port_id INTEGER REFERENCES port, tons INTEGER);
        INSERT INTO voyage VALUES (1, 1, 5), (2, 1, 80);""",
        defer_store=True,
    )
    text = description.describe(workspace, "db", "Which voyages were the heaviest?", language)
    assert len(text.encode()) <= 1800 and "more classes" in text
    assert "tons integer 5..80" in text and 'name "Oslo"' in text
    examples = re.findall("Example: (.*)", text)
    assert "Oslo" in getattr(tools, language)(workspace, "db", examples[0])
    getattr(tools, language)(workspace, "db", examples[1])


def test_all_of_sakila_is_described_in_six_kilobytes(workspace, postgresql, ingest):
    load_sakila(postgresql)
    dataset = ingest(postgresql, defer_store=True)
    text = tools.describe_model(workspace, "db")
    assert len(text.encode()) < 6000 and 'rating {"PG-13","NC-17","R","PG","G"}' in text
    assert all(f"\n{each.name} (" in text for each in dataset.tables if not each.parent)


def test_what_is_said_of_a_graphmart_can_be_given_back(workspace, sqlite, ingest):
    db = ingest(
        sqlite,
        """CREATE TABLE a (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO a VALUES (1, 'Ann'), (2, 'Bo');
        CREATE TABLE b (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO b VALUES (1, 'Ann');""",
        defer_store=True,
    )
    mart = workspace.graphmarts.create("mart", "db", activate=False)
    mart.layers.add("one")
    sides = {"from_class": "db:A", "from_values": "db:A.name", "to_class": "db:B", "to_values": "db:B.name"}
    mart.layers.add_step("one", "link", property=":is", **sides)
    mart.layers.add_step("one", "merge", links=":is")
    mart.activate()
    answer = tools.search(workspace, "mart", "ann")
    cited, _, row = answer.removeprefix("Edition: ").splitlines()
    entity, _, classes, _ = json.loads(row)
    assert classes == "db:A db:B"
    assert tools.search(workspace, cited, "ann", classes.split()) == answer
    assert f"merged into <{entity}>" in tools.show_entity(workspace, cited, f"{BASE}db/A/1")
    model = tools.describe_model(workspace, cited, language="sql")
    assert "wasDerivedFrom" in model and "→" not in model.partition("\nA (")[2]
    with pytest.raises(NotFoundError, match='"mart"'):
        tools.sql(workspace, "mard", "SELECT 1")

    sqlite.run("DELETE FROM a WHERE id = 2")
    db.publish()
    assert "Note: Graphmart mart is stale, since db has moved on" in tools.search(workspace, cited, "ann")
    mart.refresh()
    with pytest.raises(NotFoundError, match="not the present build"):
        tools.search(workspace, cited, "ann")
