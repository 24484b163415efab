import io
import os
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from jinja2 import ChoiceLoader, DictLoader

from tests.web import example_routes


@pytest.fixture
def client(client):
    app = client.application
    app.register_blueprint(example_routes.routes)
    app.jinja_env.loader = ChoiceLoader([DictLoader(example_routes.TEMPLATES), app.jinja_env.loader])
    return client


def test_a_view_is_a_page_and_json(client):
    assert client.page("/things/<b>").startswith("&lt;b&gt;|")
    assert client.get("/api/things/a?size=3").json == {"name": "a", "size": 3}
    refused = client.get("/api/things/a?size=x")
    assert (refused.status_code, list(refused.json["fields"])) == (400, ["size"])


def test_a_download_has_its_length(client):
    response = client.get("/things/a.txt/file")
    assert (response.data, response.content_length) == (b"whole", 5)


def test_a_form_and_json_give_the_same_arguments(client):
    form = {
        "size": "2",
        "schema": "",
        "title": "",
        "tags": ["a", "b"],
        "options.t.x": "1",
        "on": ["true", "false"],
    }
    body = {"size": 2, "title": "", "tags": ["a", "b"], "options": {"t.x": 1}, "on": False}
    expected = [2, None, "", ["a", "b"], {"t.x": 1}, False, []]
    assert client.post("/api/things/a/set", data=form).json == expected
    assert client.post("/api/things/a/set", json=body).json == expected
    uploaded = client.post("/api/things/a/set", data={"size": 1, "files": (io.BytesIO(b"x"), "x.csv")})
    assert uploaded.json[-1] == ["x"]


def test_the_api_ignores_nothing_that_it_is_sent(client):
    def status(url, **options):
        return client.post(f"/api/things/a/{url}", **options).status_code

    as_form = client.post("/api/things/a/work", data="{}", content_type="application/x-www-form-urlencoded")
    assert (as_form.status_code, "application/json" in as_form.json["hint"]) == (400, True)
    assert status("work", data="{}") == 415
    assert status("set", data={"size": 1, "sise": 2}) == status("set?on=true", json={"size": 1}) == 400
    assert list(client.get("/api/things/a?sise=3").json["fields"]) == ["sise"]
    assert client.get("/things/a?sise=3").status_code == 200


@pytest.mark.parametrize(
    "body",
    ['{"size": 1, "sise": 2}', "[1]", "{", "{}", '{"size": 1, "title": "\\ud800"}', "[" * 5000],
    ids=lambda body: body[:30],
)
def test_wrong_json_is_refused(client, body):
    assert client.post("/api/things/a/set", data=body, content_type="application/json").status_code == 400


def test_a_refused_form_comes_back_with_its_values_and_no_password(client):
    assert "Set a." in client.submit("/things/a/set", size=1).text
    refused = client.submit(
        "/things/a/set", size=10, title="kept", password="hunter2", schema="x://u:hunter2@h"
    )
    assert refused.status_code == 409
    assert "Too &lt;big&gt;." in refused.text and "kept" in refused.text
    assert "hunter2" not in refused.text


def test_an_operation_runs_apart_at_a_lower_priority(client):
    started = client.post("/api/things/a/work")
    assert (started.status_code, started.location) == (202, started.json["url"])
    status = client.finish(started)
    assert (status["title"], status["notes"], status["next"]) == ("Work on a", ["Begun."], "/things/a")
    assert status["result"] == min(os.nice(0) + 10, 19)


def test_an_operation_reports_its_error(client, shop):
    status = client.finish(client.post("/api/things/wrong/work"))
    assert (status["status"], status["problem"]["kind"]) == ("failed", "NotFoundError")


def test_an_operation_shows_progress_and_is_cancelled(client):
    url = client.post("/api/things/endless/work").json["url"]
    while not (status := client.get(f"{url}?wait=0.1").json)["activity"]["done"]:
        assert status["status"] == "running"
    with ThreadPoolExecutor(13) as pool:
        waits = [pool.submit(client.application.test_client().get, f"{url}?wait=30") for _ in range(13)]
        assert next(as_completed(waits)).result().status_code == 503
        assert client.post(f"{url}/cancel").json["status"] == "cancelled"
    assert sorted(each.result().status_code for each in waits) == [200] * 12 + [503]
