"""Every form acts once, only on what its page showed, and keeps what was typed if it is refused."""

import io
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from werkzeug.datastructures import MultiDict

import graphingest
from graphingest.progress import Progress
from graphingest.records.folder import WorkspaceFolder
from graphingest.web import routes
from graphingest.web.design.refill import refill
from tests.web import test_manage
from tests.web.test_manage import _quick_operations  # noqa: F401

club, dataset = test_manage.club, test_manage.dataset
STEPS = [f"CONSTRUCT {{ :a :n {number} }} WHERE {{}}" for number in (1, 2, 3)]
CHANGED = "has been changed"
# These make something new, or go by a number that is never given twice.
WITHOUT_SUBJECT = "sources.test_connection sources.add sources.add_uploaded blending.create runs.cancel executions.cancel operations.cancel account.set_password rights.add_account rights.add_token rights.add_group rights.grant rights.revoke rights.view_as"


@pytest.fixture
def mart(workspace, dataset):
    mart = workspace.graphmarts.create("mart", "club", activate=False)
    mart.layers.add("more")
    for text in STEPS:
        mart.layers.add_step("more", "sparql", sparql=text)
    return mart


@pytest.fixture(params=[True, False], ids=["scripts", "no scripts"])
def page(request, server_url, open_page):
    page = open_page(server_url, java_script_enabled=request.param)
    page.context.set_default_timeout(20_000)
    yield page
    page.faults[:] = [each for each in page.faults if not re.search("status of 40[0349]", each)]


def steps(mart):
    return [step.sparql for step in mart.info().definition.layers[1].steps]


def form_on(client, url, action):
    """The address and the hidden fields of the first form on a page whose address matches."""
    return form_in(client.page(url), action)


def form_in(page, action):
    forms = re.findall(r'(?s)<form method="post" action="([^"]*)"(.*?)</form>', page)
    address, markup = next(each for each in forms if re.search(action, each[0]))
    return address.replace("&amp;", "&"), test_manage.hidden_fields(markup)


def send(client, form, **typed):
    return client.submit(form[0], **form[1] | typed)


def press(scope, name, role="button"):
    scope.get_by_role(role, name=name, exact=True).locator("visible=true").last.click()


def test_a_form_that_is_sent_twice_acts_once(client, mart, monkeypatch):
    form = form_on(client, "/graphmarts/mart/edit", "more/steps/1/remove")
    assert [send(client, form).text.count("Removed the step") for _ in range(2)] == [1, 1]
    adding = form_on(client, "/graphmarts/mart/layers/more/step", "step")
    with ThreadPoolExecutor(3) as pool:
        tabs = [client.application.test_client() for _ in range(3)]
        answers = pool.map(lambda tab: send(tab, adding, **{"settings.sparql": STEPS[0]}), tabs)
        assert [each.status_code for each in answers] == [200] * 3
    monkeypatch.setattr(routes, "_DOUBLE_CLICK_SECONDS", 0)
    assert "has been sent before" in send(tabs[0], adding, **{"settings.sparql": STEPS[0]}).text
    assert steps(mart) == [*STEPS[1:], STEPS[0]]
    send(client, adding, **{"settings.sparql": STEPS[1]})
    assert len(steps(mart)) == 4


def test_long_work_begins_once_and_again_only_after_a_failure(client, dataset, sqlite, monkeypatch):
    form = form_on(client, "/pipelines/club", "publish")
    assert len({client.finish(send(client, form, jobs="visit"))["id"] for _ in range(2)}) == 1
    monkeypatch.setattr(routes, "_DOUBLE_CLICK_SECONDS", 0)
    sqlite.run("ALTER TABLE person RENAME TO away")
    assert client.finish(send(client, form, jobs="person"))["status"] == "failed"
    sqlite.run("ALTER TABLE away RENAME TO person")
    assert client.finish(send(client, form, jobs="person"))["status"] == "succeeded"
    assert dataset.runs.last().number == 4


def test_a_step_is_found_wherever_it_has_gone(client, mart):
    removing = form_on(client, "/graphmarts/mart/edit", "more/steps/2/remove")
    again = form_on(client, "/graphmarts/mart/edit", "more/steps/2/remove")
    saving = form_on(client, "/graphmarts/mart/layers/more/step?number=3", "step")
    mart.layers.set_step("more", 3, position=1)
    send(client, saving, **{"settings.sparql": "CONSTRUCT { :a :n 4 } WHERE {}"})
    send(client, removing)
    assert send(client, again).status_code == 409
    assert steps(mart) == ["CONSTRUCT { :a :n 4 } WHERE {}", STEPS[0]]


def test_equal_steps_and_an_edited_file_do_not_mislead(client, mart):
    mart.layers.add_step("more", "sparql", sparql=STEPS[0], position=1)
    tabs = [form_on(client, "/graphmarts/mart/edit", "more/steps/1/remove") for _ in range(2)]
    assert [send(client, form).status_code for form in tabs] == [200, 409]
    form, file = form_on(client, "/graphmarts/mart/edit", "more/steps/1/remove"), mart.info().file
    file.write_text(file.read_text().replace(":n 1", ":n 5"))
    assert send(client, form).status_code == 409
    assert ":n 5" in file.read_text()


def test_a_step_that_was_edited_in_two_tabs_shows_both_and_is_saved_over(mart, page):
    theirs, mine = (f"CONSTRUCT {{ :a :n {number} }} WHERE {{}}" for number in (8, 9))
    for button, expected in [("Save over step 1", [mine]), ("Save as a new step", [theirs, mine])]:
        page.goto("/graphmarts/mart/layers/more/step?number=2")
        others = [each for number, each in enumerate(steps(mart), 1) if number != 2]
        mart.layers.set_step("more", 2, sparql=theirs, position=1)
        page.locator("textarea").first.fill(mine)
        press(page, "Save step")
        page.get_by_text(f"Saved: {theirs}").wait_for()
        assert page.locator("textarea").first.input_value() == mine
        press(page, button)
        page.get_by_text("Saved the step").wait_for()
        assert steps(mart) == [expected[0], *others, *expected[1:]]


def test_the_form_of_a_removed_step_never_turns_to_another(client, mart):
    form = form_on(client, "/graphmarts/mart/layers/more/step?number=1", "step")
    mart.layers.remove_step("more", 1)
    for text in ("not SPARQL", "not SPARQL either", STEPS[0]):
        answer = send(client, form, **{"settings.sparql": text})
        assert "Saved:" not in answer.text
        if answer.status_code != 200:
            form = form_in(answer.text, "step")
    assert steps(mart) == [*STEPS[1:], STEPS[0]]


def test_no_form_acts_on_a_task_that_has_taken_the_name_of_its_own(client, club, dataset):
    task, url = club.tasks.add("nightly"), "/tasks/club/nightly"
    forms = [form_on(client, url, action) for action in ("disable", "run", "remove")]
    forms.append(form_on(client, f"{url}/edit", "edit"))
    task.disable()
    forms.append(form_on(client, url, "enable"))
    task.remove()
    namesake = club.tasks.add("nightly")
    for form in forms:
        answer = send(client, form, **{"settings.kind": "transfer"})
        assert (answer.status_code, CHANGED in answer.text) == (409, True), form[0]
    assert namesake.info().settings.enabled and not namesake.history()


def test_a_graphmart_that_was_made_again_is_not_deactivated(client, workspace, dataset):
    workspace.graphmarts.create("mart", "club")
    form = form_on(client, "/graphmarts/mart/edit", "deactivate")
    workspace.graphmarts.remove("mart")
    namesake = workspace.graphmarts.create("mart", "club", refresh_on_publish=True)
    assert (send(client, form).status_code, namesake.info().status) == (409, "active")


def test_each_action_that_names_an_existing_thing_has_a_subject(client):
    views = client.application.view_functions.items()
    assert {name for name, view in views if isinstance(view, routes.Action) and not view.subjects} == {
        endpoint.replace(".", twin) for endpoint in WITHOUT_SUBJECT.split() for twin in (".", ".api_")
    }


def test_no_form_acts_on_what_has_taken_the_name_of_its_own(client, workspace, sqlite):
    def make():
        workspace.ingest(sqlite.url, name="again").dataset.saved_queries.save("all", "ASK {}")
        workspace.graphmarts.create("mart", "again").layers.add("more")

    sqlite.run("CREATE TABLE person (id INTEGER PRIMARY KEY, name TEXT)")
    make()
    shown = {
        "/graphmarts/mart/edit": ["refresh", "layers$", "steps/1/remove", "deactivate", "settings"],
        "/graphmarts/mart/layers/more/step": ["step"],
        "/graphmarts/mart": ["describe"],
        "/sources/again": ["reload", "choose-tables"],
        "/sources/again/keys": ["suggest-keys", "/keys"],
        "/sources/again/ingest": ["plan"],
        "/add-task?source=again": ["add-task"],
        "/pipelines/again": ["publish", "remove"],
        "/pipelines/again/jobs/person": ["remove-job", "column-rules"],
        "/query?on=again": ["save", "remove"],
    }
    forms = [form_on(client, url, action) for url, actions in shown.items() for action in actions]
    workspace.graphmarts.remove("mart")
    workspace.datasets.remove("again")
    workspace.sources.remove("again")
    make()
    typed = {
        "layer": "new",
        "name": "all",
        "sparql": "ASK {}",
        "jobs": "person",
        "rule": "mask",
        "column": "name",
    }
    for form in forms:
        answer = send(client, form, **typed)
        assert (answer.status_code, CHANGED in answer.text) == (409, True), form[0]
    assert client.get("/api/operations").json == []


def test_an_upload_replaces_no_file_that_its_page_did_not_show(client, workspace):
    workspace.sources.upload("files", ("a.csv", io.BytesIO(b"id\n1\n")))
    form = form_on(client, "/sources/files/settings", "uploads$")
    workspace.sources.upload("files", ("b.csv", io.BytesIO(b"id\n2\n")))
    assert send(client, form, files=(io.BytesIO(b"id\n3\n"), "b.csv")).status_code == 409


def test_each_form_is_refused_when_its_subject_has_changed(client, workspace, club, dataset, mart):
    task = club.tasks.add("nightly")
    dataset.editions.save("q3")
    dataset.jobs.set("person", mask="name")
    dataset.saved_queries.save("all", "ASK {}")
    shown = {
        "/graphmarts/mart/edit": [
            "more/move",
            "more/remove",
            "more/disable",
            "2/move",
            "settings",
            "t/remove",
            "activate",
            "layers$",
        ],
        "/tasks/club/nightly": ["run", "remove"],
        "/tasks/club/nightly/edit": ["edit"],
        "/pipelines/club": ["publish", "remove"],
        "/pipelines/club/jobs/person": ["row-rules", "clear"],
        "/datasets/club": ["describe"],
        "/datasets/club/editions/new": ["editions"],
        "/datasets/club/editions/q3/edit": ["edit", "remove"],
        "/datasets/club/rollback?edition=q3": ["rollback"],
        "/sources/club": ["choose-tables"],
        "/sources/club/tables/person": ["choose-columns"],
        "/sources/club/settings": ["select"],
        "/query?on=club": ["remove", "save"],
    }
    forms = [form_on(client, url, action) for url, actions in shown.items() for action in actions]
    mart.layers.add("last")
    mart.layers.remove_step("more", 1)
    mart.set(refresh_on_publish=True)
    task.set(load="full")
    dataset.jobs.set("person", mask="email", cursor="id", mode="append", filter="id > 0")
    dataset.publish()
    workspace.catalog.set("club", title="Club")
    dataset.editions.edit("q3", description="Autumn")
    club.choose_columns("person", leave=["changed"])
    club.choose_tables(leave=["visit"])
    dataset.saved_queries.save("all", "ASK { ?s ?p ?o }")
    for form in forms:
        answer = send(client, form, jobs="person", edition="q3", layer="new", name="all", sparql="ASK {}")
        assert (answer.status_code, CHANGED in answer.text) == (409, True), form[0]
    assert client.get("/api/operations").json == []


def test_a_change_to_something_else_refuses_no_form(client, club, dataset):
    columns = form_on(client, "/sources/club/tables/person", "choose-columns")
    rules = form_on(client, "/pipelines/club/jobs/person", "row-rules")
    club.choose_columns("visit", leave=["place"])
    dataset.jobs.set("person", mask="email")
    assert send(client, rules, **{"rules.cursor": "id"}).status_code == 200
    assert client.finish(send(client, columns, take=["id", "name"]))["status"] == "succeeded"


def test_an_operation_checks_its_subject_after_waiting_for_the_writer(client, workspace, club):
    first, second = (form_on(client, "/sources/club/tables/person", "choose-columns") for _ in range(2))
    with WorkspaceFolder(workspace.path).locked(Progress()):
        begun = [send(client, first, take=["id", "name"]), send(client, second, take=["id", "email"])]
    ended = [client.finish(each) for each in begun]
    assert sorted(each["status"] for each in ended) == ["failed", "succeeded"]
    assert [CHANGED in each["problem"]["cause"] for each in ended if each["problem"]] == [True]


def test_a_form_that_is_refused_for_any_reason_shows_what_has_been_saved_since(client, dataset):
    form, typed = (
        form_on(client, "/pipelines/club/jobs/person", "row-rules"),
        {"rules.mode": "wrong", "rules.filter": "id > 1"},
    )
    assert "Saved:" not in send(client, form, **typed).text
    dataset.jobs.set("person", filter="id < 9")
    page = send(client, form, **typed).text
    assert 'value="id &gt; 1"' in page and "Saved: id &lt; 9" in page


def test_what_was_typed_is_shown_when_its_page_has_gone(client, workspace, mart):
    form = form_on(client, "/graphmarts/mart/layers/more/step", "step")
    workspace.graphmarts.remove("mart")
    answer = send(client, form, **{"settings.sparql": "CONSTRUCT { <a> <b> 1 } WHERE {}"})
    assert (answer.status_code, "{ &lt;a&gt; &lt;b&gt; 1 }" in answer.text) == (404, True)


def test_a_refusal_leads_only_to_a_page_of_ours(client, club):
    for address in ("//other.example/tasks", "https://other.example/tasks", "/tasks/club/none/run"):
        answer = client.submit("/tasks/club/none/run", form_page=address)
        assert answer.history[0].location.startswith("/tasks/club/none?refused=")


@pytest.mark.parametrize(
    ("location", "is_kept"),
    [
        ("/no/such.csv", True),
        ("nosuch://me@db:1/x", True),
        ("nosuch://me:pw@db/x", False),
        ("me:pw@db", False),
    ],
)
def test_a_refused_location_is_kept_unless_it_could_hold_a_password(client, location, is_kept):
    page = client.submit("/add-source?by=location", location=location).text
    assert re.search('name="location" value="([^"]*)"', page)[1] == location * is_kept


@pytest.mark.parametrize(
    ("url", "action", "typed", "sentence"),
    [
        ("/datasets/club/editions/new", "editions", {"edition": "q3", "runs.person": "first"}, "“From run” for person must be a whole number."),
        ("/datasets/club/editions/new", "editions", {"edition": "q" * 61}, "“Name” must have at most 60 characters."),
        ("/add-task", "add-task", {"name": "t", "settings.retries": "21"}, "“Retries” must be at most 20."),
        ("/add-task?kind=storage", "add-task", {"name": "t", "storage.min_file_size": "lots"}, "“Smallest file” must be a size, such as 64MB."),
        ("/add-task?kind=storage", "add-task", {"name": "t", "storage.keep_runs": "5"}, "“Runs to keep” applies only together with “Versions of each table to keep”."),
        ("/sources/club/ingest", "plan", {"options.renames": "mail"}, "“Renamed tables and columns” is not valid: each line needs two sides"),
        ("/sources/club/settings", "select", {"new_queries": "SELECT 1"}, "“New queries” is not valid"),
        ("/pipelines/club/jobs/person", "column-rules", {"rule": "mask"}, "“Column or pattern” must be given."),
        ("/query?on=club&query=ASK{}", "query/save", {"name": "all"}, "“Query” must be given."),
    ],
)  # fmt: skip
def test_a_refusal_names_the_field_by_its_label(client, dataset, url, action, typed, sentence):
    answer = send(client, form_on(client, url, action), **typed)
    assert (answer.status_code, sentence in answer.text) == (400, True)
    assert f"<span>{re.match('“(.*?)”', sentence)[1]}</span>" in answer.text or "From run" in sentence
    assert all(re.search(rf'(value="|>\n){value}["<]', answer.text) for value in typed.values())


def test_json_names_a_field_by_its_key_and_has_no_option_without_a_label(client, dataset):
    refused = client.post("/api/pipelines/club/publish-all", json={"load": "half", "force": True})
    assert refused.json["fields"] == {
        "load": "load must be 'full' or 'incremental'.",
        "force": "force is not known here.",
    }


def test_typed_text_stays_text():
    typed = '</textarea>"><b>&amp;'
    markup = refill(
        '<input name="a" value="x"><textarea name="b">\n&lt;i></textarea>',
        MultiDict({"a": typed, "b": typed}),
        shows_saved=True,
    )
    assert markup.count("&lt;/textarea&gt;&#34;&gt;&lt;b&gt;&amp;amp;") == 2
    assert "Saved: &lt;i&gt;" in markup


def test_the_browser_names_a_full_load_and_what_follows_a_failure(client, dataset, sqlite):
    assert '"full" selected' in client.page("/pipelines/club")
    dataset.jobs.set("person", cursor="id", mode="append")
    assert '"incremental" selected' in client.page("/pipelines/club")
    sqlite.run("DELETE FROM person WHERE id = 2")
    assert client.finish(client.post("/api/pipelines/club/publish-all"))["status"] == "failed"
    sqlite.run("DROP TABLE visit")
    client.finish(client.submit("/pipelines/club/publish-all", load="full", on_failure="exclude"))
    assert [job.rows for job in dataset.jobs] == [1, None]


def test_saving_a_task_changes_only_what_was_changed(club, dataset, page):
    task = club.tasks.add("nightly", load="full", on_failure="exclude", timeout="", tables=["person", "v*"])
    task.set(cluster="tcp://127.0.0.1:1")
    before = task.info().settings
    page.goto("/tasks/club/nightly/edit")
    page.get_by_label("Load", exact=False).first.select_option("")
    press(page, "Save task")
    page.get_by_text("Saved.").wait_for()
    assert task.info().settings == before.without("load")


def test_double_clicks_and_older_tabs_in_a_browser(mart, page):
    def click_twice(button, milliseconds):
        button.hover()
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            page.wait_for_timeout(milliseconds)

    older = page.context.new_page()
    older.goto("/graphmarts/mart/layers/more/step?number=1")
    page.goto("/graphmarts/mart/edit")
    layer = page.get_by_label("Layer more", exact=True)
    layer.locator(".step").first.get_by_role("button", name="Remove").click()
    click_twice(page.locator("dialog:popover-open").get_by_role("button", name="Remove"), 10)
    page.get_by_text("Removed the step").wait_for()
    assert steps(mart) == STEPS[1:]
    page.goto("/graphmarts/mart/edit")
    click_twice(layer.get_by_role("button", name="Disable"), 300)
    layer.get_by_role("button", name="Enable").hover()
    assert not mart.info().definition.layers[1].enabled

    older.locator("textarea").first.fill(typed := "CONSTRUCT { :a :n 4 } WHERE {}")
    press(older, "Save step")
    older.get_by_text("changed or removed").wait_for()
    assert steps(mart) == STEPS[1:]
    press(older, "Save as a new step")
    older.get_by_text("Saved the step").wait_for()
    assert steps(mart) == [*STEPS[1:], typed]


def test_a_refused_run_is_not_sent_again(club, dataset, page):
    task = club.tasks.add("nightly", every="1d")
    page.goto("/tasks/club/nightly")
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    task.disable()
    press(page, "Run")
    page.get_by_text("is disabled").wait_for()
    task.enable()
    page.reload()
    assert (len(posts), task.history()) == (1, [])


def test_a_refused_edition_form_keeps_its_ticks(dataset, page):
    def assert_kept():
        assert page.get_by_label("Include person").is_visible()
        assert [page.get_by_label(f"Include {job}").is_checked() for job in ("person", "visit")] == [
            True,
            False,
        ]
        assert page.get_by_label("Name").input_value() == "q3"

    page.goto("/datasets/club/editions/new")
    page.get_by_label("Name").fill("q3")
    page.get_by_text("Compose it").click()
    page.get_by_label("Include visit").uncheck()
    page.get_by_label("Run of person").fill("first")
    press(page, "Save edition")
    page.get_by_role("alert").wait_for()
    assert_kept()
    page.get_by_label("Run of person").fill("9")
    press(page, "Save edition")
    press(page, "Back", "link")
    page.get_by_label("Name").wait_for()
    assert_kept()
    assert page.get_by_label("Run of person").input_value() == "9"


def test_a_form_that_has_outlived_its_session_keeps_its_text(mart, page):
    page.goto("/graphmarts/mart/layers/more/step")
    page.locator("textarea").first.fill(STEPS[0])
    page.context.clear_cookies()
    press(page, "Save step")
    page.get_by_text("had expired").wait_for()
    assert steps(mart) == STEPS
    press(page, "Save step")
    page.get_by_text("Saved the step").wait_for()
    assert steps(mart) == [*STEPS, STEPS[0]]


def test_the_end_of_a_run_leaves_the_ticks_on_its_pipelines_page(workspace, dataset, server_url, open_page):
    begun, ticked = threading.Event(), threading.Event()

    class Stalling(Progress):
        def task(self, description, *more):
            if description.startswith("Reading"):
                begun.set()
                ticked.wait(60)
            return super().task(description, *more)

    with graphingest.open(workspace.path, progress=Stalling()) as other, ThreadPoolExecutor() as pool:
        pool.submit(other.datasets["club"].publish)
        assert begun.wait(60)
        page = open_page(server_url)
        page.goto("/pipelines/club")
        page.get_by_label("Publish visit").check()
        assert 'http-equiv="refresh"' not in page.content()
        ticked.set()
    page.get_by_text("The work has ended").wait_for()
    assert page.get_by_label("Publish visit").is_checked()
