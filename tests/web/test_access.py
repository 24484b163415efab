"""Grants, groups, expiry, passwords and sessions, by command, over HTTP and in a browser."""

import json
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

import graphingest
from graphingest.records.access import AccessFile
from tests.support.web import live_server, web_client

PASSWORD = "correct horse"
HTML = {"Accept": "text/html"}
NAMES = {"query": "SELECT ?name { ?row ?p ?name FILTER (?name = 'Ada') }"}


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    from werkzeug import security

    slow = security.generate_password_hash
    monkeypatch.setattr(security, "generate_password_hash", lambda text, _: slow(text, "scrypt:256:8:1"))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    (source := tmp_path_factory.mktemp("access") / "staff.csv").write_text("id,name\n1,Ada\n")
    workspace = graphingest.open(source.with_name("workspace"))
    workspace.ingest(source)
    workspace.graphmarts.create("mart", ["staff"])
    return workspace.path


@pytest.fixture
def workspace(workspace, template):
    shutil.copytree(template, workspace.path)
    return workspace


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def sign_in(client, name, password=PASSWORD):
    return client.submit("/sign-in", name=name, password=password)


def test_each_change_holds_at_once(workspace, client):
    access = workspace.access
    headers = bearer(access.add_token("robot", role="member"))

    def reads():
        answers = [
            client.get(f"{each}/sparql", query_string=NAMES, headers=headers)
            for each in ("", "/datasets/staff")
        ]
        listed = client.get("/api/catalog?kind=dataset", headers=headers).json["found"]["total"]
        (agreed,) = {*("Ada" in each.text for each in answers), bool(listed)}
        return agreed

    access.add_group("team")
    for change, expected in [
        (lambda: access.grant("team", "staff"), False),
        (lambda: access.set("team", members="robot"), True),
        (lambda: access.set("team", remove_members="robot"), False),
        (lambda: access.grant("public", "staff"), True),
        (lambda: access.revoke("public", "staff"), False),
        (lambda: access.set("robot", role="reader"), True),
        (lambda: access.set("robot", role="member"), False),
        (lambda: access.add_group("all", role="reader", members=["robot"]), True),
        (lambda: access.remove("all"), False),
        (lambda: access.grant("robot", "mart"), False),
    ]:
        change()
        assert reads() == expected


def test_a_grant_does_not_pass_to_whatever_takes_a_name(workspace):
    access = workspace.access
    for name in ("robot", "other"):
        access.add_token(name, role="member")
        access.grant(name, "mart")
    access.add_group("team", members=["robot"])
    access.remove("robot")
    access.add_token("robot", role="member")
    assert (access["robot"].grants, access["robot"].groups, len(access["other"].grants)) == ((), (), 1)
    workspace.graphmarts.remove("mart")
    workspace.graphmarts.create("mart", activate=False)
    assert access["other"].grants == () and access.grants() == []
    access.grant("robot", "mart")
    assert [each.name for each in access.grants()] == ["robot"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda access: access.grant("nobody", "staff"), "no account, token or group"),
        (lambda access: access.grant("public", "staf"), 'Did you mean "staff"'),
        (lambda access: access.grant("public", "staff@q3"), "covers all editions"),
        (lambda access: access.grant("public", "staff", role="editor"), "can only read"),
        (lambda access: access.revoke("public", "staff"), "is not granted"),
        (lambda access: access.add_token("Public"), "everybody"),
        (lambda access: access.add_token("robot", expires="2001-01-01"), "has passed"),
        (lambda access: access.add_token("robot", expires="99999999999w"), "not a time"),
        (lambda access: access.add_group("team", members=["nobody"]), "no account or token"),
    ],
)
def test_a_wrong_change_is_refused(workspace, call, words):
    with pytest.raises(graphingest.GraphingestError, match=words):
        call(workspace.access)
    assert workspace.access.list() == workspace.access.groups() == workspace.access.grants() == []


def test_a_token_expires_with_its_sessions(workspace, client, monkeypatch):
    token = workspace.access.add_token("robot", expires="2h")
    sign_in(client, "any", token)

    def statuses():
        return [client.get("/api/account", headers=each).status_code for each in (bearer(token), {})]

    assert statuses() == [200, 200]
    later = datetime.now(UTC) + timedelta(hours=3)
    monkeypatch.setattr("graphingest.records.access.datetime", type("Clock", (), {"now": lambda _: later}))
    assert statuses() == [401, 401]
    workspace.access.set("robot", expires="never")
    assert statuses()[0] == 200


def test_the_public_reads_only_what_is_public_and_is_asked_to_sign_in_for_the_rest(workspace):
    workspace.access.grant("public", "mart")
    with web_client(workspace, public_url="https://data.example") as client:
        assert "Ada" in client.get("/graphmarts/mart/sparql", query_string=NAMES).text
        assert (
            client.get("/graphmarts/mart/sparql", query_string=NAMES, headers=bearer("wrong")).status_code
            == 401
        )
        assert client.get("/datasets/staff/sparql", query_string=NAMES).status_code == 401
        assert client.get("/datasets/staff", headers=HTML).location == "/sign-in?next=/datasets/staff"
        assert client.get("/graphmarts/mart/model?of=None", headers=HTML).status_code == 404


def test_a_new_password_ends_the_other_sessions(workspace, client):
    workspace.access.add_account("ada", PASSWORD, role="member")
    other = client.application.test_client()
    for each in (client, other):
        sign_in(each, "ada")
    assert (
        "is wrong"
        in client.submit("/account/set-password", old_password="guess", password="a new password").text
    )
    assert (
        "is changed"
        in client.submit("/account/set-password", old_password=PASSWORD, password="a new password").text
    )
    assert [each.get("/api/account").status_code for each in (client, other)] == [200, 401]
    statuses = [
        other.get("/api/account", auth=("ada", each)).status_code for each in (PASSWORD, "a new password")
    ]
    assert statuses == [401, 200]


def test_a_session_and_its_forms_outlive_a_restart(workspace):
    workspace.access.add_account("ada", PASSWORD, role="admin")
    with web_client(workspace) as client:
        sign_in(client, "ada")
        cookie = client.get_cookie(client.application.config["SESSION_COOKIE_NAME"])
        with client.session_transaction() as session:
            id, form = session["id"], {"csrf_token": session["csrf_token"], "name": "team"}
    assert id.encode() not in (stored := workspace.path / "sessions.sqlite").read_bytes()
    assert stored.stat().st_mode & 0o777 == 0o600
    with web_client(workspace) as client:
        client.set_cookie(cookie.key, cookie.value)
        assert client.post("/access/add-group", data=form).location == "/access/names/team"


def test_a_form_that_is_sent_after_its_session_leads_back_to_its_page(workspace, client):
    workspace.access.add_account("ada", PASSWORD, role="admin")
    address = client.post(
        "/access/add-group", data={"form_page": "/access/groups?page=2"}, headers=HTML
    ).location
    assert client.submit(address, name="ada", password=PASSWORD).request.full_path == "/access/groups?page=2"


def test_admins_do_not_lock_themselves_out(workspace, client):
    assert "admin first" in client.post("/api/access/add-token", json={"name": "robot"}).text
    headers = bearer(
        client.post("/api/access/add-token", json={"name": "ada", "role": "admin"}).json["token"]
    )
    for verb, body in (("remove", {}), ("set", {"role": "member"})):
        assert "yourself" in client.post(f"/api/access/names/ada/{verb}", json=body, headers=headers).text


def test_an_editor_edits_publishes_and_saves(workspace, client):
    access = workspace.access
    headers, others = (bearer(access.add_token(name, role="member")) for name in ("editor", "other"))
    for name in ("editor", "other"):
        access.grant(name, "staff", role="editor")
    access.grant("editor", "mart", role="editor")

    def do(address, **body):
        response = client.post(f"/api{address}", json=body, headers=headers)
        if response.status_code == 202:
            assert client.get(response.location, headers=others).status_code == 404
            assert client.get(f"{response.location}?wait=30", headers=headers).json["problem"] is None
        assert response.status_code < 300, response.text

    do("/datasets/staff/model/set", term="Staff.name", new_name="called")
    do("/pipelines/staff/publish-all")
    do("/datasets/staff/editions", edition="q3")
    step = {"sparql": "INSERT { ?s :known ?o } WHERE { ?s staff:Staff.called ?o }"}
    do("/graphmarts/mart/layers/staff/step", kind="sparql", settings=step)
    do("/graphmarts/mart/refresh")
    do("/query/save", on="mart", name="known", sparql="ASK { ?s :known 'Ada' }")
    assert workspace.graphmarts["mart"].saved_queries.run("known")
    assert [each.name for each in workspace.datasets["staff"].editions] == ["q3"]
    assert client.get("/api/operations", headers=others).json == []
    access.revoke("editor", "staff")
    assert client.get("/api/graphmarts/mart/edit", headers=headers).status_code == 403


def test_the_commands(cli, workspace):
    cli("access", "add-account", "ada", "--role", "member", "--expires", "2100-01-01", input=f"{PASSWORD}\n")
    cli("access", "add-group", "team", "--member", "ada")
    cli("access", "grant", "team", "mart", "--role", "editor")
    cli("access", "grant", "ada", "mart")
    assert "can still read" in cli("access", "revoke", "ada", "mart").stderr
    shown = json.loads(cli("access", "show", "ada", "--json").stdout)
    assert shown["grants"] == [{"name": "team", "target": "mart", "role": "editor"}]
    cli("access", "set-password", "ada", input="another password\n")
    assert workspace.access.check_password("ada", "another password").credential.expires.year == 2100


def test_the_accounts_of_the_first_format_are_read(workspace):
    credential = {"name": "version", "kind": "token", "role": "admin", "created": "2026-01-01T00:00:00Z"}
    (workspace.path / "access.json").write_text(
        json.dumps({"version": {"credential": credential, "hash": "0"}})
    )
    assert workspace.access.credential("version")
    workspace.access.grant("version", "mart")
    assert not (workspace.path / "access.json").exists()
    assert AccessFile(workspace.path).read().credentials["version"].credential.role == "admin"


def test_an_admin_shares_a_graphmart_in_the_browser_from_two_tabs(workspace, open_page):
    expect = pytest.importorskip("playwright.sync_api").expect
    workspace.access.add_account("ada", PASSWORD, role="admin")

    def send(page, button, **fields):
        for label, value in fields.items():
            page.get_by_label(label, exact=True).locator("visible=true").fill(value)
        page.get_by_role("button", name=button, exact=True).locator("visible=true").last.click()

    with live_server(workspace) as url:
        page = open_page(url)
        page.goto("/access")
        page.context.clear_cookies()  # As if both tabs had been opened at once.
        (tab := page.context.new_page()).goto("/access/groups")
        for each in (page, tab):
            send(each, "Sign in", Name="ada", Password=PASSWORD)
        expect(tab).to_have_url(f"{url}/access/groups")
        tab.close()
        send(page, "Add an account")
        send(page, "Add the account", Name="bob", Password=PASSWORD)
        send(page, "Grant")
        send(page, "Grant", **{"Dataset or graphmart": "mart"})
        send(page, "View the site as bob")
        expect(page.locator(".listings h3, .listings h2")).to_have_text(["mart"])
        assert page.request.post("/api/access/add-group", data={"name": "team"}).status == 403
        send(page, "Stop viewing")
        send(page, "Revoke")
        expect(page.locator("main")).to_contain_text("Nothing is granted")
        page.goto("about:blank")


def test_a_member_with_only_a_graphmart_is_led_to_it(workspace, client):
    headers = bearer(workspace.access.add_token("robot", role="member"))
    workspace.access.grant("robot", "mart")

    def get(path, **arguments):
        return client.get(path, query_string=arguments, headers=headers)

    for refused, own, arguments in [
        (get("/sparql", **NAMES), "/graphmarts/mart/sparql", NAMES),
        (get("/api/search", q="Ada"), "/api/graphmarts/mart/search", {"q": "Ada"}),
    ]:
        assert refused.status_code == 400 and own in refused.text and "Ada" in get(own, **arguments).text
    (row,) = workspace.query("SELECT ?row { ?row ?p 'Ada' } LIMIT 1").solutions()
    assert "Ada" in get("/api/resource", iri=row[0].value).text
    assert get("/sparql", query="ASK { GRAPH ?g { ?s no:such ?o } }").text.endswith("with PREFIX.\n")
    blend = f"<{workspace.graphmarts['mart'].info().graph}>"
    for graph in ("?g", blend):
        answer = get("/sparql", query=f"ASK {{ GRAPH {graph} {{ ?s ?p 'Ada' }} }}")
        assert "/graphmarts/mart/sparql" in answer.headers["Graphingest-Notes"]
    assert get("/graphmarts/mart/sparql", query=f"ASK {{ GRAPH {blend} {{ ?s ?p 'Ada' }} }}").json["boolean"]


@pytest.mark.parametrize("engine", ["columnar", "oxigraph"])
def test_a_blend_is_a_named_graph_where_a_query_names_it(workspace, engine):
    mart = workspace.graphmarts["mart"]
    counts = [
        len([*mart.query(f"SELECT * {{ {pattern} }}", engine=engine)])
        for pattern in ("?s ?p ?o", f"GRAPH <{mart.info().graph}> {{ ?s ?p ?o }}")
    ]
    assert counts[0] == counts[1] > 0


def test_an_editor_is_shown_no_path_and_told_only_what_an_editor_can_do(workspace, client):
    headers = bearer(workspace.access.add_token("robot", role="member"))
    for name in ("staff", "mart"):
        workspace.access.grant("robot", name, role="editor")
    assert client.get("/api/graphmarts/mart/edit", headers=headers).json["graphmart"]["file"] == "mart.toml"
    missing = client.get("/api/runs/99", headers=headers)
    assert (missing.status_code, missing.json["hint"]) == (404, "")
    workspace.datasets["staff"].editions.save("q3")
    workspace.graphmarts.create("other", ["staff@q3"], activate=False)
    begun = client.post("/api/datasets/staff/editions/q3/remove", json={}, headers=headers)
    assert "which an admin can do" in client.get(f"{begun.location}?wait=30", headers=headers).text


def test_an_expired_token_is_told_so(workspace, client):
    token = workspace.access.add_token("robot")
    with AccessFile(workspace.path).editing() as listed:
        found = listed.credentials["robot"]
        ended = replace(found.credential, expires=datetime.now(UTC))
        listed.credentials["robot"] = replace(found, credential=ended)
    for sent in ({"headers": bearer(token)}, {"auth": ("any", token)}):
        answer = client.get("/sparql", **sent)
        assert answer.status_code == 401 and "expired" in answer.text
