import io
import os
import re
import subprocess

import pytest
from werkzeug.exceptions import TooManyRequests

import graphingest
from graphingest.web.routes import Action, ViewRoute
from graphingest.web.security.throttle import Throttle
from tests.support.web import web_client
from tests.web import example_routes

PASSWORD = "correct horse"
HTML = {"Accept": "text/html"}
CANCEL = "/operations/x/cancel"
ASK = "/sparql?query=ASK{}"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """A workspace with an account and tokens, whose last run failed with an error that names the source."""
    folder = tmp_path_factory.mktemp("guarded")
    (source := folder / "hush-hush").mkdir()
    (source / "t.csv").write_text("id,name\n1,a\n")
    with graphingest.open(folder / "workspace") as workspace:
        dataset = workspace.ingest(source, name="db").dataset
        workspace.graphmarts.create("mart", ["db"])
        (source / "t.csv").unlink()
        with pytest.raises(graphingest.GraphingestError, match="hush-hush"):
            dataset.publish()
        workspace.access.add_account("ada", PASSWORD, role="admin")
        tokens = {role: workspace.access.add_token(role, role=role) for role in ("reader", "admin")}
        yield workspace, {role: {"Authorization": f"Bearer {token}"} for role, token in tokens.items()}


@pytest.fixture(scope="module")
def closed_app(guarded):
    with web_client(guarded[0]) as client:
        yield client.application


@pytest.fixture
def closed(closed_app):
    return closed_app.test_client()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with web_client(graphingest.open(tmp_path_factory.mktemp("open")), max_upload_mb=12) as opened:
        opened.application.register_blueprint(example_routes.routes)
        yield opened


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((each, 200) for each in ("localhost:1", "127.0.0.1", "[::1]:80", "LOCALHOST")),
        *(
            (each, 400)
            for each in ("evil.example", "localhost.evil.example", "a@localhost", "10.0.0.1", "localhost/x")
        ),
    ],
)
def test_only_loopback_names_are_answered(client, host, status):
    assert client.get("/healthz", environ_overrides={"HTTP_HOST": host}).status_code == status


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://localhost:81"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_other_sites_and_unknown_proxies_are_refused(client, headers):
    assert client.post(f"/api{CANCEL}", json={}, headers=headers).status_code == 403
    assert client.get(ASK, headers=headers).status_code == 403


def test_another_site_may_link_to_a_page(client):
    response = client.get(
        "/api/operations", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    )
    assert response.status_code == 200
    assert response.headers["Content-Security-Policy"].startswith("default-src 'self';")


def test_a_form_needs_its_token(client):
    assert client.post("/things/a/set", data={"size": 1}).status_code == 403
    with client.session_transaction() as session:
        session["csrf_token"] = "right"
    assert client.post("/things/a/set", data={"size": 1, "csrf_token": "wröng"}).status_code == 403
    form = {"size": 1, "csrf_token": "right"}
    assert client.post("/things/a/set", data=form, headers={"Origin": "http://localhost"}).status_code == 303


def test_requests_have_a_limit_and_uploads_a_higher_one(client):
    def upload(megabytes):
        return client.post(
            "/api/things/a/set", data={"size": 10, "files": (io.BytesIO(bytes(megabytes << 20)), "x")}
        )

    assert (
        client.post("/sparql", data=bytes(11 << 20), content_type="application/sparql-query").status_code
        == 413
    )
    assert (upload(11).json["cause"], upload(13).status_code) == ("Too <big>.", 413)


@pytest.mark.parametrize(
    "settings",
    [{"host": "0.0.0.0"}, {"host": ""}, {"public_url": "https://a.example"}, {"allowed_hosts": ("a",)}],
)
def test_no_app_for_other_machines_without_credentials(workspace, settings):
    with (
        pytest.raises(graphingest.UsageError, match="no account or token"),
        web_client(workspace, **settings),
    ):
        pass


def test_credentials_hold_at_once_and_removing_the_last_opens_nothing(workspace):
    with web_client(workspace) as client:
        headers = {"Authorization": f"Bearer {workspace.access.add_token('robot')}"}
        assert (client.get("/metrics").status_code, client.get("/metrics", headers=headers).status_code) == (
            401,
            200,
        )
        workspace.access.remove("robot")
        assert (client.get("/metrics").status_code, client.get("/metrics", headers=headers).status_code) == (
            401,
            401,
        )


def test_only_hashes_are_stored(guarded):
    workspace, headers = guarded
    stored = workspace.path / "accounts.json"
    assert stored.stat().st_mode & 0o777 == 0o600
    assert (
        PASSWORD not in stored.read_text() and headers["admin"]["Authorization"][7:] not in stored.read_text()
    )


def urls(app):
    """Each rule with its view, for the dataset and the graphmart."""
    for rule in app.url_map.iter_rules():
        for kind, name in (("datasets", "db"), ("graphmarts", "mart")):
            path = re.sub(r"<any[^>]*:kind>", kind, rule.rule).replace("<name>", name)
            path = re.sub(r"<any\((\w+)[^>]*>", r"\1", path)
            yield re.sub(r"<[^>]*>", "1", path), rule, app.view_functions[rule.endpoint]


def test_nothing_else_is_open_without_credentials(closed):
    passed = {
        rule.endpoint
        for path, rule, _ in urls(closed.application)
        if closed.open(path, method="GET" if "GET" in rule.methods else "POST").status_code != 401
    }
    assert passed == {
        "static",
        "service.health",
        "access.sign_in",
        "access.sign_out",
        "access.stop_viewing",
        "access.to_provider",
        "access.from_provider",
    }


def test_a_reader_changes_nothing_and_learns_no_location(closed, guarded):
    workspace, headers = guarded
    everything = "/sparql?query=SELECT * { GRAPH ?g { ?s ?p ?o } }"
    assert "catalog" in (seen := closed.get(everything, headers=headers["reader"]).text)
    assert "hush-hush" not in seen
    for path, rule, view in urls(closed.application):
        if isinstance(view, Action) and view.role != "member":
            assert closed.post(path, json={}, headers=headers["reader"]).status_code == 403, path
        elif isinstance(view, ViewRoute):
            response = closed.get(path, headers=headers["reader"] | HTML)
            assert (response.status_code == 403) == (view.role in ("editor", "admin")), rule
            assert b"hush-hush" not in response.data and bytes(workspace.path) not in response.data, path
    assert closed.get("/api/operations", headers=headers["admin"]).status_code == 200


def test_a_reader_is_not_told_what_an_error_quotes(guarded):
    workspace, headers = guarded
    with web_client(workspace) as client:
        client.application.register_blueprint(example_routes.routes)
        told = {role: client.get("/api/broken", headers=own).text for role, own in headers.items()}
    assert "/srv/hush-hush" in told["admin"] and "hush" not in told["reader"]


def test_signing_in_and_out(closed):
    address = closed.get("/operations?a=b", headers=HTML).location
    assert 'name="password"' in closed.page(address)
    assert "is wrong" in closed.submit(address, name="ada", password="not this one").text
    with closed.session_transaction() as session:
        form = {"name": "ada", "password": PASSWORD, "csrf_token": session["csrf_token"]}
    assert closed.post(address, data=form).location == "/operations?a=b"
    assert "Sign out" in closed.page("/operations/missing/page", 404)
    assert closed.post(f"/api{CANCEL}", json={}).status_code == 404
    assert closed.post(f"/api{CANCEL}", data={}).status_code == 403
    name = closed.application.config["SESSION_COOKIE_NAME"]
    cookie = closed.get_cookie(name)
    assert (cookie.http_only, cookie.same_site) == (True, "Lax")
    closed.submit("/sign-out")
    closed.set_cookie(name, cookie.value)
    assert closed.get("/api/operations").status_code == 401


@pytest.mark.parametrize(
    "target", ["//evil.example", "/\\evil.example", "https://evil.example", "/\t/evil.example"]
)
def test_signing_in_leads_to_no_other_site(client, target):
    assert client.get("/sign-in", query_string={"next": target}).location == "/"


def test_basic_authentication_is_throttled(closed, guarded):
    def status(password, address):
        return closed.get(
            "/metrics", auth=("ada", password), environ_base={"REMOTE_ADDR": address}
        ).status_code

    assert [status(f"guess {n}", "192.0.2.1") for n in range(6)] == [401] * 5 + [429]
    assert (status(PASSWORD, "192.0.2.1"), status(PASSWORD, "192.0.2.2")) == (429, 200)
    assert status(guarded[1]["reader"]["Authorization"][7:], "192.0.2.1") == 200


@pytest.mark.parametrize(
    ("attempt", "most"), [(lambda n: ("a", str(n)), 25), (lambda n: (str(n), "ada"), 50)]
)
def test_the_throttle_counts_addresses_and_names_for_five_minutes(attempt, most):
    now = [0]
    throttle = Throttle(lambda: now[0])
    for number in range(most):
        throttle.check(*attempt(number))
        throttle.count_failure(*attempt(number))
    with pytest.raises(TooManyRequests, match="300 seconds"):
        throttle.check(*attempt(most))
    now[0] = 300
    throttle.check(*attempt(most))


@pytest.mark.parametrize("prefix", ["", "/graph"])
def test_behind_a_tls_proxy(guarded, prefix):
    workspace, headers = guarded
    proxied = {"Origin": "https://data.example", "X-Forwarded-For": "192.0.2.1"}
    with web_client(workspace, public_url="https://data.example/graph/") as client:
        described = client.get(f"{prefix}/sparql", headers=headers["reader"] | proxied)
        assert "<https://data.example/graph/sparql>" in described.text
        assert "Strict-Transport-Security" in described.headers
        assert client.get(f"{prefix}/operations", headers=HTML).location == "/graph/sign-in?next=/operations"
        assert (
            "Secure"
            in client.get(f"{prefix}/sign-in", headers={"Host": "data.example"}).headers["Set-Cookie"]
        )
        assert (
            client.get(ASK, headers=headers["reader"] | {"Origin": "http://data.example"}).status_code == 403
        )


def test_the_commands(cli, workspace):
    cli("access", "add-account", "ada", "--role", "admin", input=f"{PASSWORD}\n")
    assert workspace.access.check_password("ada", PASSWORD).credential.role == "admin"
    token = cli("access", "add-token", "robot").stdout.strip()
    assert workspace.access.check_token(token).credential.role == "reader"
    assert re.search(r"ada +account +admin.*\nrobot +token +reader", cli("access", "list").stdout)
    with pytest.raises(graphingest.ConflictError):
        workspace.access.add_token("ada")
    with pytest.raises(graphingest.UsageError, match="10 to"):
        workspace.access.add_account("bob", "short")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")
def test_without_accounts_only_the_servers_own_user_is_answered(workspace, server_url):
    def status(user, *headers):
        request = "\\r\\n".join(["GET /api/sources HTTP/1.0", *headers, "", ""])
        script = (
            f"exec 3<>/dev/tcp/127.0.0.1/{server_url.rpartition(':')[2]}; printf '{request}' >&3; cat <&3"
        )
        return subprocess.check_output(["bash", "-c", script], user=user, cwd="/", text=True).split()[1]

    assert (status("root"), status("nobody")) == ("200", "403")
    token = workspace.access.add_token("colleague", role="admin")
    assert status("nobody", f"Authorization: Bearer {token}") == "200"
