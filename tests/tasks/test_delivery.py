"""Delivery to Oxigraph's server, through a listener that can refuse requests."""

import base64
import threading
from urllib.parse import quote

import pytest
from pyoxigraph import Store

from graphingest import ConflictError, GraphingestError, TaskFailedError, UsageError
from graphingest.records import deliveries
from graphingest.tasks import remote_graph
from tests.support.graphs import exported, quads

UPDATE = {"Content-Type": "application/sparql-update"}


@pytest.fixture
def task(tasks, listener, oxigraph, monkeypatch):
    monkeypatch.setattr(remote_graph, "_RETRY_SECONDS", (0, 0))
    oxigraph("/update", b"DROP ALL", UPDATE)
    listener.passes = 10**6

    def answer(request):
        listener.passes -= request.path == "/update" and b"malformed" not in request.body
        if listener.passes < 0:
            return 503, b"Not now"
        return oxigraph(
            request.path, request.body, {key: request.headers[key] for key in ("Content-Type", "Accept")}
        )

    listener.answer = answer
    task = tasks.add("push", "transfer")
    task.set_delivery(f"http://{listener.host}/update")
    return task


@pytest.fixture
def assert_delivered(db, oxigraph):
    def check(graph=None):
        _, remote = oxigraph(
            f"/store?graph={quote(graph or db.info().graph)}", None, {"Accept": "application/n-triples"}
        )
        (expected := Store()).extend(quads(exported(db)))
        assert quads(remote) == set(expected)

    return check


def updates(listener):
    return [each.body for each in listener.requests if each.body.startswith((b"INSERT", b"DELETE", b"DROP"))]


def fail_after(requests, task, listener):
    listener.passes = requests
    with pytest.raises(TaskFailedError, match="status 503. Not now"):
        task.run()
    listener.passes = 10**6


def test_only_differences_are_sent_whoever_published_them(
    task, db, sqlite, listener, oxigraph, assert_delivered
):
    task.set_delivery(f"http://{oxigraph.host}/update")
    sqlite.run("""INSERT INTO item VALUES (3, '"} ; é \\u0041 😀' || char(10, 13, 1))""")
    task.run()
    assert_delivered()
    sqlite.run("UPDATE item SET name = 'screw' WHERE id = 3")
    db.publish()
    sqlite.run("DELETE FROM tag")
    assert task.run().result.endswith("Delivered 2 new and 4 removed triples.")
    assert_delivered()
    assert task.info().delivery.delivered == {"db": db.info().run}
    oxigraph("/update", b"DROP ALL", UPDATE)
    task.resend()
    task.run()
    assert_delivered()


@pytest.mark.parametrize("passed", [1, 3])
def test_a_delivery_that_broke_off_is_caught_up(
    passed, task, sqlite, listener, monkeypatch, assert_delivered
):
    monkeypatch.setattr(remote_graph, "_MOST_BYTES", 1)
    fail_after(passed, task, listener)
    sqlite.run("DELETE FROM tag")
    task.run()
    assert_delivered()
    sqlite.run("UPDATE item SET name = upper(name)")
    fail_after(passed, task, listener)
    sqlite.run("UPDATE item SET name = lower(name)")  # The edition is again as it last arrived whole.
    listener.requests.clear()
    task.run()
    assert_delivered()
    assert not any(b"DROP" in each.body for each in listener.requests)


@pytest.mark.parametrize("removed", [0, 1], ids=["the whole one", "the one begun"])
def test_the_graph_is_replaced_when_a_delivered_run_is_gone(
    removed, task, db, sqlite, listener, assert_delivered
):
    (first,) = task.run().runs
    sqlite.run("UPDATE item SET name = upper(name); INSERT INTO tag VALUES (2)")
    fail_after(1, task, listener)
    sqlite.run("DELETE FROM item WHERE id = 1; UPDATE item SET name = 'bolt'")
    db.publish()
    db.runs.remove(first + removed)
    task.run()
    assert_delivered()


def test_the_graph_is_right_after_a_clean_up(task, tasks, db, sqlite, assert_delivered):
    task.run()
    sqlite.run("DELETE FROM item WHERE id = 1")
    db.publish()
    tasks.add("tidy", "storage", storage={"keep_versions": 1, "compact": False}).run()
    task.run()
    assert_delivered()


def test_a_roll_up_does_not_make_everything_be_sent_again(
    task, tasks, db, sqlite, listener, assert_delivered
):
    db.jobs.set("item", cursor="id")
    task.set(incremental=True)
    for key in range(3, 6):
        sqlite.run(f"INSERT INTO item VALUES ({key}, 'screw')")
        task.run()
    execution = tasks.add(
        "tidy", "storage", storage={"keep_versions": 1, "roll_up": True, "compact": False}
    ).run()
    assert "roll up db item" in tasks.log(execution.number)
    sqlite.run("INSERT INTO item VALUES (6, 'nail')")
    assert task.run().result.endswith("Delivered 4 new and 0 removed triples.")
    assert_delivered()


@pytest.mark.parametrize("while_sending", [False, True])
def test_an_erased_row_leaves_the_store(while_sending, task, db, folder, assert_delivered):
    task.run()
    with folder.transaction() as connection:
        (state,) = deliveries.list_deliveries(connection, 2)
    db.erase("item", key=2)
    if while_sending:  # A delivery that began before the erase records its state after it.
        with folder.transaction(write=True) as connection:
            deliveries.save_delivery(connection, 2, state)
    task.run()
    assert b"bolt" not in exported(db)
    assert_delivered()


def test_requests_are_bounded_and_none_is_sent_for_no_change(task, sqlite, listener, assert_delivered):
    sqlite.run("INSERT INTO item SELECT 10 + key, printf('%.*c', 400000, 'x') FROM json_each('[0,0,0,0,0]')")
    task.run()
    assert_delivered()
    assert 800_000 < max(len(each.body) for each in listener.requests) < 2**20
    listener.requests.clear()
    task.run()
    assert updates(listener) == []


def test_a_graph_has_one_writer_and_others_are_untouched(task, tasks, db, listener, assert_delivered):
    task.run()
    second = tasks.add("second", "transfer")
    second.set_delivery(f"http://{listener.host}/update")
    with pytest.raises(TaskFailedError, match="push of db already delivers"):
        second.run()
    second.set_delivery(f"http://{listener.host}/update", graph="urn:copy")
    second.set_delivery(f"http://ann:new-password@{listener.host}/update")
    second.run()
    assert_delivered("urn:copy")
    assert_delivered()


def test_a_named_graph_cannot_take_two_datasets(workspace, task, listener):
    task.set_delivery(f"http://{listener.host}/update", graph="urn:copy")
    workspace.ingest("db", dataset="copy", publish=False)
    with pytest.raises(TaskFailedError, match="--dataset"):
        task.run()
    assert listener.requests == []


@pytest.mark.parametrize(
    ("login", "token", "authorization"),
    [
        ("ann:s3cret%2F@", None, "Basic " + base64.b64encode(b"ann:s3cret/").decode()),
        ("ann:${STORE_KEY}@", None, "Basic " + base64.b64encode(b"ann:s3cret/@").decode()),
        ("", "s3cret", "Bearer s3cret"),
    ],
)
def test_credentials_are_sent_and_kept_secret(
    login, token, authorization, workspace, task, tasks, listener, monkeypatch
):
    monkeypatch.setenv("STORE_KEY", "s3cret/@")
    listener.answer = lambda request: (401, f"{request.path} {request.headers['Authorization']}".encode())
    task.set_delivery(f"http://{login}{listener.host}/update?key=s3cret2", token=token)
    with pytest.raises(TaskFailedError, match="status 401") as failure:
        task.run()
    request = listener.requests[-1]
    assert (request.path, request.headers["Authorization"]) == ("/update?key=s3cret2", authorization)
    told = f"{failure.value} {task.info()} {tasks.log(1)}"
    assert "s3cret" not in told and authorization not in told
    holders = [
        path for path in workspace.path.rglob("*") if path.is_file() and b"s3cret" in path.read_bytes()
    ]
    assert [(path.name, path.stat().st_mode & 0o777) for path in holders] == [("secrets.json", 0o600)]


def test_a_page_that_accepts_anything_is_not_taken_for_a_store(task, listener):
    listener.answer = lambda _: (200, b"<h1>Please log in</h1>")
    with pytest.raises(TaskFailedError, match="no SPARQL Update endpoint"):
        task.run()
    assert len(listener.requests) == 1 and task.info().delivery.delivered == {}


def test_a_store_that_hangs_does_not_outlast_a_cancel(task, tasks, listener):
    released, answered = threading.Event(), []

    def hang(_):
        tasks.cancel(task.info().running.number, wait=False)
        answered.append(released.wait(60))
        return 400, b""

    listener.answer = hang
    with pytest.raises(TaskFailedError, match="cancelled"):
        task.run()
    assert not answered
    released.set()


def test_bad_addresses_are_refused_without_being_repeated(task):
    for url in (
        "ftp://127.0.0.1/s3cret",
        "127.0.0.1/s3cret",
        "http://ann:s3cret/x@127.0.0.1/",
        "http://127.0.0.1/s3cret x",
    ):
        with pytest.raises(UsageError, match="not a valid") as refusal:
            task.set_delivery(url)
        assert "s3cret" not in str(refusal.value)


@pytest.fixture
def url(task, listener):
    return f"http://{listener.host}/update"


def test_the_command_delivers_a_graphmart_and_spares_a_graph_that_is_not_its_own(
    workspace, url, db, sqlite, oxigraph, listener, cli, assert_delivered
):
    mart = workspace.graphmarts.create("mart", editions=["db"])
    oxigraph("/update", b"INSERT DATA { GRAPH <urn:mart> { <urn:a> <urn:b> 1 } }", UPDATE)
    assert "--replace" in cli("deliver", "mart", "--to", url, "--graph", "urn:mart", code=1).stderr
    assert updates(listener) == []
    assert workspace.deliver(mart, to=url, graph="urn:mart", replace=True).counted == db.info().triples
    assert workspace.deliver(mart, to=url, graph="urn:mart").added == 0
    assert any("`deliver mart`" in each for each in db.erase("item", key=2).remains)
    workspace.deliver(mart, to=url, graph="urn:mart")
    assert_delivered("urn:mart")


def test_the_command_goes_on_where_it_broke_off(
    workspace, url, task, db, listener, monkeypatch, assert_delivered
):
    monkeypatch.setattr(remote_graph, "_MOST_BYTES", 1)
    listener.passes = 4
    with pytest.raises(GraphingestError, match="Not now"):
        workspace.deliver("db", to=url)
    listener.passes, listener.requests = 10**6, []
    workspace.deliver("db", to=url)
    assert len(updates(listener)) == db.info().triples - 3
    assert_delivered()
    task.run()
    with pytest.raises(ConflictError, match="push of db already delivers"):
        workspace.deliver("db", to=url)


def test_requests_shrink_and_are_repeated_until_the_store_takes_them(
    workspace, url, listener, assert_delivered
):
    passing, faults = listener.answer, [(503, b""), (500, b"Deadlock")]

    def answer(request):
        if request.body.startswith(b"INSERT") and (faults or request.body.count(b" .") > 2):
            return faults.pop() if faults else (413, b"")
        return passing(request)

    listener.answer = answer
    workspace.deliver("db", to=url)
    assert_delivered()
    listener.answer = lambda r: (400, b"SR341: no bolts") if b"bolt" in r.body else passing(r)
    with pytest.raises(GraphingestError, match="status 400. SR341: no bolts$"):
        workspace.deliver("db", to=url, replace=True)


def test_a_store_that_reports_what_it_has_not_done_is_mended(
    workspace, url, db, sqlite, listener, oxigraph, assert_delivered
):
    workspace.deliver("db", to=url)
    passing = listener.answer
    listener.answer = lambda r: (200, b"") if r.body.startswith(b"DELETE DATA") else passing(r)
    sqlite.run("UPDATE item SET name = 'screw' WHERE id = 2")
    db.publish()
    listener.requests.clear()
    workspace.deliver("db", to=url)
    assert_delivered()
    assert not any(b"DROP" in each or b"nut" in each for each in updates(listener))

    oxigraph("/update", b"DELETE WHERE { GRAPH ?g { ?s ?p 'nut' } }", UPDATE)
    workspace.deliver("db", to=url)
    assert_delivered()
    listener.answer = lambda r: (200, b"") if r.body.startswith(b"INSERT") else passing(r)
    with pytest.raises(GraphingestError, match="reported success, but counts 0"):
        workspace.deliver("db", to=url, replace=True)


def test_two_spellings_of_a_value_may_count_once(workspace, url, tmp_path):
    (file := tmp_path / "prices.ttl").write_text("<urn:a> <urn:price> 1.50, 1.5 .")
    assert workspace.datasets.import_files(file).info().triples == 2
    assert workspace.deliver("prices", to=url).counted == 1


@pytest.mark.parametrize("status", [302, 401, 404, 503])
def test_a_refusal_by_the_store_is_not_taken_for_a_graph_with_triples(workspace, url, listener, status):
    listener.answer = lambda _: (status, b"Not here")
    with pytest.raises(GraphingestError, match=f"status {status}. Not here") as refusal:
        workspace.deliver("db", to=url)
    assert "replace" not in str(refusal.value)


def test_a_stale_graphmart_is_delivered_with_a_note(workspace, url, db, sqlite):
    workspace.graphmarts.create("mart", "db")
    sqlite.run("DELETE FROM tag")
    db.publish()
    assert "mart is stale, since db has moved on" in workspace.deliver("mart", to=url).notes[0]
