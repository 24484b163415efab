"""OpenID Connect, against a real provider on loopback."""

import threading
import time
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from flask import request
from joserfc import jwt
from joserfc.jwk import OctKey, RSAKey
from werkzeug.serving import make_server

from tests.support.web import live_server, web_client
from tests.web.test_access import bearer, template, workspace  # noqa: F401

mock = pytest.importorskip("oidc_provider_mock")
# The provider itself uses parts of Authlib that are to go.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:(authlib|oidc_provider_mock).*")
USERS = {"ada": {"email": "ada@example.com", "groups": ["sales", "other"]}, "eve": {"email": "robot"}}
MART = "/api/graphmarts/mart"


class Provider:
    """The mock on a port that stays. It has a new key at each start, unless a test's own `key` stands in."""

    def __init__(self):
        self.port, self.server, self.key, self.id_token, self.introspected = 0, None, None, None, None

    def start(self):
        app = mock.app(
            require_nonce=True, user_claims=[mock.User(sub=name, claims=own) for name, own in USERS.items()]
        )
        app.after_request(self._amend)
        app.add_url_rule(
            "/introspect", "introspect", lambda: self.introspected[request.form["token"]], methods=["POST"]
        )
        self.server = make_server("127.0.0.1", self.port, app, threaded=True)
        self.port, self.url = self.server.port, f"http://127.0.0.1:{self.server.port}"
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()

    def _amend(self, response):
        if not response.is_json:
            return response
        body = response.json
        if "keys" in body and self.key:
            body["keys"].append(self.key.as_dict(private=False))
        if "id_token" in body and self.id_token:
            body["id_token"] = self.id_token(body["id_token"])
        if "issuer" in body and self.introspected:
            body["introspection_endpoint"] = f"{self.url}/introspect"
        return response.__class__(
            requests.compat.json.dumps(body), response.status_code, mimetype="application/json"
        )

    def signed(self, key=None, **changes):
        claims = {
            "iss": self.url,
            "aud": "graph",
            "sub": "ada",
            "iat": int(time.time()),
            "exp": int(time.time()) + 60,
        }
        key = key or self.key
        header = {"alg": "HS256" if isinstance(key, OctKey) else "RS256", "kid": key.kid}
        return jwt.encode(
            header, {k: v for k, v in (claims | USERS["ada"] | changes).items() if v is not None}, key
        )

    def answer(self, address, user):
        """Where the provider sends a browser back to."""
        return requests.post(address, data={"sub": user}, allow_redirects=False).headers["Location"]


@pytest.fixture(scope="module")
def keys():
    return [RSAKey.generate_key(2048, auto_kid=True) for _ in range(2)]


@pytest.fixture(scope="module")
def running():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")  # For the provider's side.
        (provider := Provider()).start()
        yield provider
        provider.stop()


@pytest.fixture
def provider(running, workspace, keys):  # noqa: F811
    running.key, running.id_token, running.introspected = keys[0], None, None
    workspace.access.set_provider(running.url, "graph", "hunter2")
    workspace.access.add_group("sales")
    workspace.access.grant("sales", "mart")
    return running


def sign_in(client, provider, user="ada"):
    return client.get(provider.answer(client.get(f"/sign-in/provider?next={MART}").location, user))


def test_groups_come_from_the_claim_and_nothing_from_a_name(provider, workspace, client):  # noqa: F811
    assert sign_in(client, provider).location == MART
    assert (client.get(MART).status_code, client.get("/api/datasets/staff").status_code) == (200, 404)
    assert workspace.audit.list(action="sign-in")[0].who == "ada@example.com"
    workspace.access.set("sales", claim="/elsewhere")
    assert client.get(MART).status_code == 404
    workspace.access.add_token("robot", role="admin")
    workspace.access.grant("robot", "mart")
    sign_in(client, provider, "eve")
    assert (client.get("/api/account").json["role"], client.get(MART).status_code) == ("member", 404)
    workspace.access.remove_provider()
    assert client.get("/api/account").status_code == 401
    assert not [each for each in workspace.path.glob("*.*") if b"hunter2" in each.read_bytes()]


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(provider, client):
    address = client.get("/sign-in/provider").location
    assert parse_qs(urlsplit(address).query)["code_challenge_method"] == ["S256"]
    answer, cookie = (
        provider.answer(address, "ada"),
        client.get_cookie(client.application.config["SESSION_COOKIE_NAME"]),
    )
    thief = client.application.test_client()
    assert [each.get(answer).status_code for each in (thief, client, client)] == [403, 303, 403]
    thief.set_cookie(cookie.key, cookie.value)
    assert (thief.get(answer).status_code, thief.get(MART).status_code) == (403, 401)


def test_a_wrong_expired_or_replayed_id_token_is_refused(provider, client, keys):
    seen = []
    provider.id_token = lambda token: seen.append(token) or token
    assert sign_in(client, provider).status_code == 303

    def status(key=None, **changes):
        browser = client.application.test_client()
        address = browser.get("/sign-in/provider").location
        claims = {"nonce": parse_qs(urlsplit(address).query)["nonce"][0]} | changes
        provider.id_token = lambda _: claims.get("token") or provider.signed(key, **claims)
        return browser.get(provider.answer(address, "ada")).status_code, browser.get(MART).status_code

    assert status() == (303, 200)
    wrong = [
        {"token": seen[0]},
        {"token": "nonsense"},
        {"nonce": None},
        {"exp": 1},
        {"aud": "other"},
        {"iss": "https://other.example"},
        {"key": keys[1]},
    ]
    assert [status(**each) for each in wrong] == [(403, 401)] * len(wrong)


def test_signed_access_tokens(provider, client, keys):
    def status(token):
        return client.get(MART, headers=bearer(token)).status_code

    assert (status(provider.signed()), status(provider.signed(groups=[]))) == (200, 404)
    head, body, _ = provider.signed().split(".")
    wrong = [
        *(
            provider.signed(**each)
            for each in ({"exp": 1}, {"exp": None}, {"aud": "other"}, {"aud": ["x", "y"]}, {"sub": None})
        ),
        provider.signed(iss="https://other.example"),
        provider.signed(nonce="of an ID token"),
        provider.signed(OctKey.generate_key(auto_kid=True)),
        f"{head}.{body}.{provider.signed(sub='eve').split('.')[2]}",
        f"eyJhbGciOiJub25lIn0.{body}.",
        "eyJ.x.y",
    ]
    assert [status(each) for each in wrong] == [401] * len(wrong)


def test_opaque_access_tokens(provider, workspace, client):  # noqa: F811
    address = client.get("/sign-in/provider").location
    form = {"grant_type": "authorization_code", "redirect_uri": "http://localhost/sign-in/callback"}
    code = parse_qs(urlsplit(provider.answer(address, "ada")).query)["code"][0]
    token = requests.post(f"{provider.url}/oauth2/token", form | {"code": code}, auth=("graph", "x")).json()[
        "access_token"
    ]
    assert "--any-client" in client.get(MART, headers=bearer(token)).text
    workspace.access.set_provider(provider.url, "graph", "hunter2", any_client=True)
    assert [client.get(MART, headers=bearer(each)).status_code for each in (token, token[1:])] == [200, 401]
    good = {"active": True, "client_id": "graph", "sub": "ada", "groups": ["sales"]}
    provider.introspected = {
        "good": good,
        "over": good | {"active": False},
        "foreign": good | {"client_id": "x"},
    }
    workspace.access.set_provider(provider.url, "graph", "hunter2")
    assert [client.get(MART, headers=bearer(each)).status_code for each in provider.introspected] == [
        200,
        401,
        401,
    ]


def test_a_provider_that_is_down_and_comes_back_with_other_keys(provider, workspace, client, keys):  # noqa: F811
    own, other = bearer(workspace.access.add_token("robot")), client.application.test_client()
    sign_in(client, provider)
    answer = provider.answer(other.get("/sign-in/provider").location, "ada")
    provider.stop()
    try:
        assert (down := other.get(answer)).status_code == 503 and 'name="password"' in down.text
        assert [
            client.get(MART, headers=each).status_code for each in ({}, own, bearer(provider.signed()))
        ] == [200] * 3
        assert other.get("/sign-in/provider").status_code == 503
        with web_client(workspace) as restarted:
            assert restarted.get("/sign-in/provider").status_code == 503
            assert restarted.get(MART, headers=bearer(provider.signed())).status_code == 503
    finally:
        provider.key = keys[1]
        provider.start()
    assert client.get(MART, headers=bearer(provider.signed())).status_code == 200
    assert client.get(MART, headers=bearer(provider.signed(keys[0], jti="new"))).status_code == 401
    assert sign_in(other, provider).status_code == 303


def test_two_tabs_sign_in_at_the_provider_and_return_to_their_pages(provider, workspace, chromium):  # noqa: F811
    with (
        live_server(workspace) as url,
        chromium.new_context(base_url=url.replace("127.0.0.1", "localhost")) as context,
    ):
        context.route(
            lambda address: urlsplit(address).hostname not in ("127.0.0.1", "localhost"),
            lambda route: route.abort(),
        )
        tabs = {path: context.new_page() for path in ("/graphmarts/mart/model", "/account")}
        for path, tab in tabs.items():
            tab.goto(path)
            tab.get_by_role("link", name="Sign in with").click()
        for path, tab in tabs.items():
            tab.get_by_role("button", name="ada", exact=True).click()
            tab.wait_for_url(f"**{path}")
            assert "ada@example.com" in tab.locator(".masthead").inner_text()
