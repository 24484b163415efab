import http.client
import json
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from urllib.parse import urlencode, urlsplit

import psutil
import pytest
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

import graphingest
from graphingest.sparql.limits import QueryLimits, QueryQueue
from graphingest.storage.locks import exclusive_lock
from graphingest.web.listener import start_compacting
from graphingest.web.routes import Route
from tests.support.graphs import FOR_OXIGRAPH
from tests.support.web import live_server, web_client

NUMBERS = " ".join(map(str, range(300)))
VALUES = [f"VALUES ?{name} {{ {NUMBERS} }}" for name in "abcde"]
RUNAWAY = f"SELECT (SUM(STRLEN(SHA512(STR(?a + ?b + ?c + ?d + ?e)))) AS ?n) {{ {' '.join(VALUES)} }}"
NAMES = "SELECT ?name { ?row :T.name ?name }"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    (path := tmp_path_factory.mktemp("serving") / "t.csv").write_text("id,name\n1,a\n")
    return path


@pytest.fixture(scope="module")
def workspace(source):
    with graphingest.open(source.with_name("workspace")) as opened:
        opened.ingest(source)
        yield opened


def send(url, path, query=None):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.request("GET", f"{path}?{urlencode({'query': query})}" if query else path)
    return connection


def get(url, path, query=None):
    with closing(send(url, path, query)) as connection:
        response = connection.getresponse()
        return response.status, response.read().decode()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def await_running(url, count):
    until(lambda: f"graphingest_queries_running {count}.0" in get(url, "/metrics")[1])


def test_as_many_queries_wait_for_the_graph_store_as_may_run_and_queue(source, tmp_path):
    query = f"SELECT ?name {{ ?row :T.name ?name {FOR_OXIGRAPH} }}"
    with graphingest.open(tmp_path) as deferred, ThreadPoolExecutor(34) as pool:
        deferred.ingest(source, defer_store=True)
        (store := tmp_path / "store").mkdir(exist_ok=True)
        with live_server(deferred, max_queries=1) as url:
            assert get(url, "/sparql", NAMES)[0] == 200
            with exclusive_lock(store):
                answers = [pool.submit(get, url, "/sparql", query) for _ in range(34)]
                assert next(as_completed(answers)).result()[0] == 503
                assert get(url, "/healthz")[0] == 200
            assert sorted(each.result()[0] for each in answers) == [200] * 33 + [503]


def test_runaways_leave_room_until_they_fill_it_and_end_with_their_clients(workspace):
    with live_server(workspace, max_queries=2) as url:
        first = send(url, "/sparql", RUNAWAY)
        await_running(url, 1)
        assert get(url, "/sparql", "ASK {}")[0] == 200
        second = send(url, "/sparql", RUNAWAY)
        await_running(url, 2)
        with ThreadPoolExecutor(40) as pool:
            assert {status for status, _ in pool.map(lambda _: get(url, "/sparql", "ASK {}"), range(40))} == {
                503
            }
        assert get(url, "/healthz")[0] == 200
        first.close()
        second.close()
        await_running(url, 0)


@pytest.mark.parametrize(
    ("limit", "status", "words"),
    [({"query_timeout": 0.2}, 504, "time"), ({"query_memory_mb": 1}, 422, "memory")],
)
def test_a_query_is_stopped_at_the_workspace_s_limits(workspace, client, limit, status, words):
    workspace.set(**limit)
    response = client.post("/sparql", data={"query": RUNAWAY})
    workspace.set(query_timeout=60, query_memory_mb=2048)
    assert (response.status_code, f"{words} limit" in response.text) == (status, True)


def test_a_large_result_comes_whole_or_not_at_all(workspace):
    pairs = f"SELECT ?a ?b {{ {VALUES[0]} {VALUES[1]} }}"
    with live_server(workspace, max_result_mb=2) as url:
        status, text = get(url, "/sparql", f"{pairs} LIMIT 10000")
        assert (status, len(text) > 1 << 20, len(json.loads(text)["results"]["bindings"])) == (
            200,
            True,
            10000,
        )
        for query in (pairs, f"SELECT * {{ {' '.join(VALUES)} {FOR_OXIGRAPH} }}"):
            status, text = get(url, "/sparql", query)
            assert (status, "limit of 2 MB" in text) == (422, True)


def test_only_an_admin_s_large_body_is_received(tmp_path):
    workspace = graphingest.open(tmp_path)
    admin, reader = (workspace.access.add_token(role, role=role) for role in ("admin", "reader"))

    def first_answer(token, megabytes):
        with socket.create_connection((url.hostname, url.port)) as sent, sent.makefile("rb") as answer:
            sent.sendall(
                f"POST /api/add-source/upload HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
                f"Expect: 100-continue\r\nContent-Length: {megabytes << 20}\r\n\r\n".encode()
            )
            return int(answer.readline().split()[1])

    with live_server(workspace, max_upload_mb=20) as address:
        url = urlsplit(address)
        assert [first_answer(each, 20) for each in (admin, reader, "wrong")] == [100, 413, 413]
        assert (first_answer(reader, 10), first_answer(admin, 21)) == (100, 413)


def test_a_full_queue_refuses_and_a_moving_one_serves():
    turns = QueryQueue(QueryLimits(running=1, waiting=1))

    def take():
        with turns.turn():
            return turns.running

    with ThreadPoolExecutor(1) as pool:
        with turns.turn():
            waiting = pool.submit(take)
            until(lambda: turns.waiting)
            with pytest.raises(graphingest.BusyError):
                take()
        assert (waiting.result(), turns.running) == (1, 0)


def test_the_store_is_compacted_when_idle_and_only_once(client):
    server = client.application.extensions["graphingest"]
    assert server.workspace.can_use_compacting()
    start_compacting(server, idle_seconds=0.01)
    until(lambda: [each for each in server.operations.list() if each.ended])
    assert [each.status for each in server.operations.list()] == ["succeeded"]
    assert not server.workspace.can_use_compacting()


def test_metrics(client):
    client.get("/sparql?query=wrong")
    families = text_string_to_metric_families(client.get("/metrics").text)
    samples = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert samples["graphingest_requests_total", "400", "sparql.query"] == 1
    assert samples["graphingest_dataset_triples", "t"] == 4


def test_health_fails_with_the_records(tmp_path):
    with web_client(graphingest.open(tmp_path)) as client:
        assert client.get("/healthz").json == {"status": "ok"}
        (tmp_path / "records.sqlite").write_text("This is no database. " * 100)
        assert client.get("/healthz").status_code == 503


def test_the_openapi_document_is_valid_and_whole(client):
    validate(document := client.get("/api/openapi.json").json)
    described = [
        each for path, item in document["paths"].items() if path.startswith("/api/") for each in item.values()
    ]
    views = client.application.view_functions
    rules = [
        each for each in client.application.url_map.iter_rules() if isinstance(views[each.endpoint], Route)
    ]
    assert len(described) == sum(each.rule.startswith("/api/") for each in rules)
    assert all(each["summary"] for each in described)
    success = document["paths"]["/api/operations/{id}"]["get"]["responses"]["200"]
    assert success["content"]["application/json"]["schema"]["$ref"].endswith("/OperationStatus")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_serves_new_publishes_and_stops_cleanly(workspace, source, stop):
    command = [
        sys.executable,
        "-m",
        "graphingest",
        "--workspace",
        workspace.path,
        "serve",
        "--port=0",
        "--max-queries=1",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:") and stop.name not in get(url, "/sparql", NAMES)[1]
            source.write_text(f"id,name\n1,{stop.name}\n")
            workspace.datasets["t"].publish()
            assert stop.name in get(url, "/sparql", NAMES)[1]
            assert workspace.datasets["t"].sparql_url() == f"{url}/datasets/t/sparql"
            until(workspace.tasks.has_scheduler)
            with closing(send(url, "/sparql", RUNAWAY)) as runaway:
                await_running(url, 1)
                children = psutil.Process(process.pid).children(recursive=True)
                process.send_signal(stop)
                assert runaway.getresponse().status == 503
            assert (process.wait(30), process.stderr.read()) == (0, "Stopping.\n")
            assert workspace.datasets["t"].sparql_url() is None
            assert children and not any(each.is_running() for each in children)
        finally:
            process.kill()
