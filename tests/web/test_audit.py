import csv
import getpass
import io
import json
import time
from dataclasses import replace

import pytest

import graphingest
from graphingest.cli.output import print_report
from graphingest.reports.reportable import report_of
from tests.web.test_access import PASSWORD, bearer, quick_hashes, sign_in, template, workspace  # noqa: F401

ASK = "ASK { ?s ?p 'Ada' }"


def logged(workspace, client, **chosen):  # noqa: F811
    client.application.extensions["graphingest"].workspace.audit.log.flush()
    found = workspace.audit.list(**chosen)[::-1]
    return [(each.who, each.action, each.target, each.outcome) for each in found]


@pytest.fixture
def shared(workspace):  # noqa: F811
    """The workspace, and the headers of an admin and of a member."""
    access = workspace.access
    return (
        workspace,
        bearer(access.add_token("ada", role="admin")),
        bearer(access.add_token("bob", role="member")),
    )


def test_who_did_what_and_who_was_refused(shared, client):
    opened, ada, bob = shared
    client.get("/graphmarts/mart/sparql", query_string={"query": ASK}, headers=bob)
    client.post("/api/access/grant", json={"name": "bob", "target": "mart"}, headers=ada)
    client.post("/graphmarts/mart/sparql", data={"query": ASK}, headers=bob)
    client.get("/query", query_string={"on": "mart", "query": "ASK {"}, headers=bob)
    client.get("/graphmarts/mart/downloads/data", headers=bob)
    client.get("/graphmarts/mart", headers=bob)
    client.post("/api/graphmarts/mart/refresh", json={}, headers=bob)
    client.get("/sparql", headers=bearer("wrong"))
    client.get(
        client.post("/api/graphmarts/mart/refresh", json={}, headers=ada).location + "?wait=30", headers=ada
    )
    while not logged(opened, client, action="change", outcome="done"):
        time.sleep(0.01)
    assert logged(opened, client) == [
        (getpass.getuser(), "grant", "ada", "done"),
        (getpass.getuser(), "grant", "bob", "done"),
        ("bob", "query", "mart", "refused"),
        ("ada", "grant", "mart", "done"),
        ("bob", "query", "mart", "done"),
        ("bob", "query", "mart", "failed"),
        ("bob", "export", "mart", "done"),
        ("bob", "change", "mart", "refused"),
        ("unknown", "query", "", "refused"),
        ("ada", "change", "mart", "started"),
        ("ada", "change", "mart", "done"),
    ]
    (event,) = client.get("/api/audit?who=bob&action=query&outcome=done&since=1h", headers=ada).json["events"]
    assert (event["query"], event["via"], event["address"]) == (ASK, "token", "127.0.0.1")
    assert opened.audit.list(until="1h") == []


def test_the_log_holds_no_secret(shared, client):
    opened, ada, bob = shared
    token = bob["Authorization"][7:]
    client.post("/api/access/add-account", json={"name": "cy", "password": PASSWORD}, headers=ada)
    client.post("/api/add-source/test", json={"location": "sqlite://u:hunter2@/x?key=hunter2"}, headers=ada)
    client.get("/sparql", query_string={"query": f"ASK {{}} # {token} x://u:hunter2@h"}, headers=ada)
    sign_in(client, "hunter2", "hunter2")
    sign_in(client, "cy", "hunter2")
    sign_in(client, "cy")
    assert logged(opened, client, action="sign-in") == [
        ("unknown", "sign-in", "", "refused"),
        ("cy", "sign-in", "", "refused"),
        ("cy", "sign-in", "", "done"),
    ]
    stored = (opened.path / "audit.sqlite").read_bytes()
    assert b"add-source/test" in stored and not [
        each for each in ("hunter2", PASSWORD, token) if each.encode() in stored
    ]
    assert (opened.path / "audit.sqlite").stat().st_mode & 0o777 == 0o600


def test_erase_takes_the_text_of_queries_also_from_those_not_yet_written(shared, client):
    opened, ada, _ = shared
    for is_written in (True, False):
        client.get("/sparql", query_string={"query": ASK}, headers=ada)
        assert not is_written or logged(opened, client, action="query")
    opened.datasets["staff"].erase("staff", key=1)
    assert logged(opened, client, action="query") == [("ada", "query", "", "done")] * 2
    assert b"'Ada'" not in (opened.path / "audit.sqlite").read_bytes()


def test_commands_are_entered_and_the_log_is_exported_backed_up_and_expired(shared, cli, tmp_path):
    opened = shared[0]
    cli("query", "--dataset", "staff@default", ASK)
    cli("dataset", "list")
    cli("export", "=cmd", code=1)
    cli("audit", "export", "-o", "log.csv", "--action", "export", "--outcome", "failed")
    (row,) = csv.DictReader(io.StringIO((tmp_path / "log.csv").read_text()))
    assert (row["target"], row["via"]) == ("'=cmd", "local")
    events = [json.loads(line) for line in cli("audit", "export").stdout.splitlines()]
    assert [each["operation"] for each in events[:3]] == ["audit export", "export", "query"]
    assert (events[2]["target"], events[2]["query"]) == ("staff", ASK)
    opened.backup(tmp_path / "backup")
    (restored := graphingest.open(tmp_path / "restored")).restore(tmp_path / "backup")
    assert restored.audit.list() == opened.audit.list()
    assert "Deleted 6 events" in cli("audit", "expire", "2100-01-01").stderr
    assert "audit expire" in cli("audit", "list").stdout


def test_events_go_at_the_age_that_is_set(shared, monkeypatch):
    audit = shared[0].audit
    audit.set(keep="2d")
    for days, count in ((1, 4), (3, 0)):
        monkeypatch.setattr(
            "graphingest.records.audit.time",
            type("Clock", (), {"time": lambda days=days: time.time() + days * 86_400}),
        )
        audit.record("change", "publish", "staff", {})
        assert len(audit.list()) == count


def test_erase_takes_what_was_given_in_place_of_a_name(shared, client):
    opened, _, bob = shared
    opened.access.grant("bob", "mart")
    for is_written in (True, False):
        for path in ("/datasets/Ada", "/graphmarts/mart/tables/Ada.csv"):
            client.get(path, headers=bob)
        assert not is_written or logged(opened, client, target="Ada")
    opened.datasets["staff"].erase("staff", key=1)
    assert [each[2] for each in logged(opened, client, who="bob")][:2] == ["(erased)", "mart"]
    assert b"Ada" not in (opened.path / "audit.sqlite").read_bytes()
    assert opened.audit.list(who="bob")[0].operation == "/graphmarts/NAME/tables/TABLE.csv"


def test_an_error_that_an_erasure_quotes_keeps_its_lines(workspace):  # noqa: F811
    erased = workspace.datasets["staff"].erase("staff", key=1, dry_run=True)
    print_report(report_of(replace(erased, remains=("It failed:\nhere",))), shown := io.StringIO())
    assert shown.getvalue().endswith("  It failed:\n    here\n")
