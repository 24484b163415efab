"""TLS, connections, other sites, the start-up token, and the catalog for harvesters."""

import http.client
import io
import socket
import ssl
import threading
from contextlib import ExitStack, closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
import rdflib
import requests
import trustme

import graphingest
from graphingest.records.server_address import announced
from tests.support.graphs import shared_data
from tests.support.web import live_server, web_client
from tests.web.test_access import bearer, template, workspace  # noqa: F401

ASK = {"query": "ASK { ?s ?p 'Ada' }"}


def test_beyond_loopback_plain_http_has_to_be_asked_for(workspace, monkeypatch):  # noqa: F811
    workspace.access.add_token("robot")
    with pytest.raises(graphingest.UsageError, match="unencrypted"), live_server(workspace, host="0.0.0.0"):
        pass
    bind = socket.create_server
    monkeypatch.setattr(socket, "create_server", lambda address, **_: bind(("127.0.0.1", address[1])))
    for settings in ({"plain_http": True}, {"public_url": "https://data.example"}):
        with live_server(workspace, host="0.0.0.0", **settings) as url:
            assert requests.get(f"{url}/healthz").status_code == 200


def test_tls(workspace, tmp_path):  # noqa: F811
    authority, files = trustme.CA(), {name: tmp_path / name for name in ("tls_cert", "tls_key")}
    issued, headers = authority.issue_cert("127.0.0.1"), bearer(workspace.access.add_token("robot"))
    authority.cert_pem.write_to_path(trusted := tmp_path / "authority.pem")
    issued.cert_chain_pems[0].write_to_path(files["tls_cert"])
    for key, words in ((None, "No such file"), (authority.private_key_pem, "do not belong together")):
        if key:
            key.write_to_path(files["tls_key"])
        with pytest.raises(graphingest.UsageError, match=words), live_server(workspace, **files):
            pass
    issued.private_key_pem.write_to_path(files["tls_key"])
    with live_server(workspace, **files) as url, socket.create_connection(("127.0.0.1", urlsplit(url).port)):
        own = headers | {"Origin": url}
        assert requests.post(f"{url}/sparql", ASK, headers=own, verify=trusted).json()["boolean"]
        assert "Secure" in requests.get(f"{url}/sign-in", verify=trusted).headers["Set-Cookie"]
        with pytest.raises(requests.ConnectionError):
            requests.get(url.replace("https", "http"))
        (old := ssl.create_default_context(cafile=trusted)).maximum_version = ssl.TLSVersion.TLSv1_2
        with closing(http.client.HTTPSConnection(urlsplit(url).netloc, context=old)) as connection:
            connection.request("GET", "/healthz")
            assert connection.getresponse().status == 200


def test_silent_connections_make_room_and_bodies_may_come_in_chunks(workspace, monkeypatch):  # noqa: F811
    monkeypatch.setattr("graphingest.web.connections.MOST_CONNECTIONS", 3)
    with live_server(workspace) as url, ExitStack() as stack:
        silent = [
            stack.enter_context(socket.create_connection(("127.0.0.1", urlsplit(url).port), 30))
            for _ in range(3)
        ]
        kind = {"Content-Type": "application/sparql-query"}
        assert requests.post(f"{url}/sparql", iter([b"ASK ", b"{}"]), headers=kind).json()["boolean"]
        assert silent[0].recv(1) == b""
        assert requests.get(f"{url}/sparql", {"query": "ASK {}" + " " * 100_000}).status_code == 200
        assert requests.post(f"{url}/sparql", bytes(11 << 20), headers=kind).status_code == 413


class _Blank(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_a_page_on_an_allowed_site_queries_with_a_token_and_never_with_a_cookie(workspace, chromium):  # noqa: F811
    token = workspace.access.add_token("robot")
    workspace.access.grant("public", "mart")
    fetch = """([url, options]) => fetch(url, {method: 'POST', body: new URLSearchParams({query: 'ASK {}'}), ...options})
        .then(answer => answer.status, () => 'blocked')"""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Blank) as site, ExitStack() as stack:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        stack.callback(site.shutdown)
        origin = f"http://127.0.0.1:{site.server_port}"
        url = stack.enter_context(live_server(workspace, allow_origins=(f"{origin}/",)))
        page = stack.enter_context(chromium.new_context()).new_page()
        page.goto(f"{url}/sign-in")
        page.fill("[name=password]", token)
        page.click("main button")
        cookie = {each["name"]: each["value"] for each in page.context.cookies()}
        statuses = [
            requests.get(f"{url}/datasets/staff/sparql", ASK, cookies=cookie, headers=each).status_code
            for each in ({}, {"Origin": origin})
        ]
        assert statuses == [200, 401]
        page.goto(origin)
        asked = [
            ("/graphmarts/mart/sparql", {}, 200),
            ("/datasets/staff/sparql", {}, 401),
            ("/datasets/staff/sparql", {"headers": bearer(token)}, 200),
            ("/datasets/staff/sparql", {"credentials": "include"}, "blocked"),
            ("/api/query/save", {"headers": bearer(token)}, "blocked"),
        ]
        assert [page.evaluate(fetch, [url + path, options]) for path, options, _ in asked] == [
            each[2] for each in asked
        ]
        page.goto(origin.replace("127.0.0.1", "localhost"))
        assert page.evaluate(fetch, [f"{url}/graphmarts/mart/sparql", {}]) == "blocked"


def test_no_other_site_is_taken_for_the_operator(workspace):  # noqa: F811
    with web_client(workspace, allow_origins=("*",)) as client:
        assert (
            client.get("/sparql", query_string=ASK, headers={"Origin": "https://any.example"}).status_code
            == 401
        )
    with (
        pytest.raises(graphingest.UsageError, match="not an origin"),
        web_client(workspace, allow_origins=("a.example/x",)),
    ):
        pass


def test_without_netlink_a_start_up_token_shows_who_runs_the_server(workspace, monkeypatch):  # noqa: F811
    monkeypatch.delattr(socket, "AF_NETLINK", raising=False)
    with (
        graphingest.serve(workspace, port=0, max_queries=1, scheduler=False) as url,
        requests.Session() as browser,
    ):
        token = workspace.access.startup_token()
        assert (workspace.path / "server.token").stat().st_mode & 0o777 == 0o600
        statuses = [
            requests.get(f"{url}/api/sources", headers=each).status_code
            for each in ({}, bearer("None"), bearer(token))
        ]
        assert statuses == [403, 403, 200]
        assert browser.get(f"{url}/?token=wrong").status_code == 403
        assert browser.get(f"{url}/?token={token}").url == f"{url}/"
        assert browser.get(f"{url}/sources").status_code == 200
        workspace.access.add_token("robot")
        assert browser.get(f"{url}/api/sources").status_code == 401
    assert workspace.access.startup_token() is None


@pytest.fixture
def harvested(workspace):  # noqa: F811
    """The client of a server behind a proxy, and its catalog as the public gets it."""
    workspace.catalog.set(
        "staff", tags=["people"], owner="HR", licence="https://creativecommons.org/licenses/by/4.0/"
    )
    workspace.graphmarts.create("inner", ["staff"])
    for name in ("staff", "mart"):
        workspace.access.grant("public", name)
    with web_client(workspace, public_url="https://data.example/graph") as client:
        answer = client.get("/dcat-ap", headers={"Accept": "application/rdf+xml"})
        yield client, rdflib.Graph().parse(data=answer.data, format="xml")


def test_each_address_in_the_harvested_catalog_gives_its_data(harvested):
    client, catalog = harvested
    downloads, endpoints = (
        [*map(str, catalog.objects(None, each))] for each in (rdflib.DCAT.accessURL, rdflib.DCAT.endpointURL)
    )
    assert (len(downloads), len(endpoints)) == (4, 2)
    for each in downloads:
        assert each.startswith("https://data.example/graph/") and '"Ada"' in client.get(each).text
    assert all(client.get(each, query_string=ASK).json["boolean"] for each in endpoints)


@pytest.mark.further_data
def test_the_harvested_catalog_has_the_official_shapes(harvested):
    import pyshacl

    shapes, catalog = rdflib.Graph(), harvested[1]
    for name in ("dcat-ap-SHACL.ttl", "ranges.ttl"):
        shapes.parse(shared_data("dcat-ap") / name)
    for shape, _, part in [*shapes.triples((None, rdflib.SH.property, None))]:
        if (part, rdflib.SH.path, None) not in shapes:  # They refer to a few that they do not define.
            shapes.remove((shape, rdflib.SH.property, part))
    conforms, _, report = pyshacl.validate(catalog, shacl_graph=shapes)
    assert conforms, report
    catalog.remove((None, rdflib.DCAT.accessURL, None))
    assert not pyshacl.validate(catalog, shacl_graph=shapes)[0]


def test_the_exported_catalog_has_only_addresses_that_download(workspace, client):  # noqa: F811
    def addresses():
        workspace.catalog.export(document := io.BytesIO())
        return [
            *map(str, rdflib.Graph().parse(data=document.getvalue()).objects(None, rdflib.DCAT.accessURL))
        ]

    workspace.datasets["staff"].editions.save("q3")
    assert addresses() == []
    with announced(workspace.path, "http://localhost", None):
        assert ['"Ada"' in client.get(each).text for each in addresses()] == [True] * 3
