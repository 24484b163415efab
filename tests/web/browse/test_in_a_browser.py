import pytest

from graphingest.web.app import create_app
from graphingest.web.design import VENDOR
from graphingest.web.listener import listening
from tests.support.web import live_server


@pytest.fixture(scope="module")
def url(library):
    with live_server(library) as address:
        yield address


@pytest.mark.skipif(not VENDOR.is_dir(), reason="the package was built without Node.js")
def test_from_the_catalog_to_an_entity_and_a_saved_query(open_page, url, library):
    page = open_page(url)
    page.goto("/")
    page.get_by_label("Finance").check()
    page.get_by_text("1 result", exact=True).wait_for()
    page.get_by_role("link", name="Coffee shop").click()
    page.locator(".diagram a", has_text="Customer").click()
    page.get_by_role("link", name="24 instances", exact=True).click()
    page.get_by_role("link", name="Customer/1", exact=True).click()
    page.get_by_role("heading", name="Café Lanterne Bleue").wait_for()

    page.goto("/datasets/depot/profile?of=Part")
    page.locator(".histogram").first.wait_for()  # The page refreshes until the profile is there.

    page.goto("/query?on=shop")
    page.locator(".CodeMirror .cm-keyword").first.click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("SELECT (MIN(?v) AS ?first) { ?c :city")
    page.locator(".CodeMirror-hint-active", has_text=":Customer.city").wait_for()
    page.keyboard.press("Enter")
    page.keyboard.type(" ?v FILTER (CONTAINS(?v, 'Lil')) }")
    page.keyboard.press("Control+Enter")
    page.get_by_role("cell", name="Lille").wait_for()
    assert "Customer.city" in page.url
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert download.value.path().read_text(encoding="utf-8-sig").split() == ['"first"', '"Lille"']

    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_label("Name").fill("lille")
    page.get_by_role("button", name="Save the query").click()
    page.get_by_role("link", name="lille").wait_for()
    assert "'Lil'" in library.datasets["shop"].saved_queries["lille"].sparql
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    page.get_by_text("The query lille is removed.").wait_for()


def test_without_scripts_on_a_narrow_screen(open_page, url):
    page = open_page(url, java_script_enabled=False, viewport={"width": 360, "height": 700})
    page.goto("/")
    page.get_by_role("searchbox").fill("weight")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="depot", exact=True).click()
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("link", name="Query").last.click()
    page.get_by_role("button", name="Run").click()
    page.get_by_role("cell", name="Top shelf").first.wait_for()


def test_without_the_libraries(open_page, library):
    app = create_app(library)
    app.config["HAS_LIBRARIES"] = False
    with listening(app) as address:
        page, asked = open_page(address), []
        page.on("request", lambda request: asked.append(request.url))
        page.goto("/graphmarts/blend")
        page.get_by_role("link", name="Query").last.click()
        page.wait_for_load_state()
        page.get_by_label("SPARQL query").fill("ASK { ?c a shop:Customer }")
        page.keyboard.press("Control+Enter")
        page.get_by_role("cell", name="true").wait_for()
        page.close()  # A file that it still loads would fail when the server stops.
    assert not [each for each in asked if "/vendor/" in each]
