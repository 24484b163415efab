import json
import re
from html import unescape
from urllib.parse import quote

import pytest
from pyoxigraph import RdfFormat, parse

from tests.support.web import web_client
from tests.web.browse.conftest import MARKUP

SHOP = "https://graphingest.example/shop/"
TABS = ["", "/model", "/instances", "/lineage", "/downloads"]


def links(html):
    return [unescape(each) for each in re.findall(r' (?:href|src|action)="([^"]*)"', html)]


def test_an_empty_workspace_says_what_to_do(client):
    assert "Add a source" in client.page("/")
    assert "There is no graphmart yet" in client.page("/graphmarts")
    assert "SELECT ?class" in client.page("/query")
    assert "There is no dataset or graphmart" in client.page("/datasets/shop", 404)


def test_a_search_leads_to_the_property_that_a_column_fills(site):
    html = site.page("/?q=credit_limit&kind=dataset")
    assert "Coffee shop" in html and "depot" not in html
    [hit] = {each for each in links(html) if each.startswith("/resource")}
    assert site.get(hit).location.endswith("#Customer.creditLimit")
    assert 'id="Customer.creditLimit"' in site.page(hit)


@pytest.mark.parametrize(
    "owner", ["/datasets/shop{}?edition=run:1", "/datasets/people{}", "/graphmarts/blend{}"]
)
def test_every_tab_has_a_page_and_a_json_twin(site, owner):
    for tab in TABS + ["/editions", "/history"] * owner.startswith("/datasets"):
        assert 'aria-current="page"' in site.page(owner.format(tab))
        assert site.get("/api" + owner.format(tab)).json["frame"]["listing"]["health"] == "healthy"


def test_an_unpublished_dataset_says_what_to_do(site):
    assert "Publish its pipeline" in site.page("/datasets/draft")


@pytest.mark.parametrize(
    "url",
    [
        "/",
        "/datasets/people",
        "/datasets/people/instances",
        "/resource?iri=http://example.org/ann",
        "/resource?iri=http://example.org/bo",
        "/resource?iri=javascript:alert(1)",
        "/query?on=people&query=" + quote(f"SELECT * {{ ?s ?p ?o }} #</textarea>{MARKUP}"),
        "/?q=" + quote(MARKUP),
    ],
)
def test_data_stays_text(site, url):
    html = site.page(url)
    assert "&lt;img src=x" in html and "<img src=x" not in html
    assert all(each.startswith(("/", "#", "http://localhost/")) for each in links(html))


def test_the_markup_describes_the_dataset(site):
    markup = json.loads(re.search(r'ld\+json">(.*?)</script>', site.page("/datasets/people"))[1])
    assert (markup["@type"], markup["name"]) == ("Dataset", MARKUP)
    assert len(list(parse(site.get(markup["distribution"]["contentUrl"]).data, RdfFormat.N_TRIPLES))) == 7


@pytest.mark.parametrize(
    "format", [RdfFormat.TURTLE, RdfFormat.N_TRIPLES, RdfFormat.JSON_LD, RdfFormat.RDF_XML]
)
@pytest.mark.parametrize(
    ("name", "value"), [("Customer/1", "Lille"), ("model#Customer.city", "city"), ("", "Coffee shop")]
)
def test_entities_and_terms_answer_with_rdf(site, format, name, value):
    response = site.get("/resource", query_string={"iri": SHOP + name}, headers={"Accept": format.media_type})
    assert response.mimetype == format.media_type and "Accept" in response.vary
    assert (SHOP + name, value) in {
        (each.subject.value, each.object.value) for each in parse(response.data, format)
    }


def test_iris_under_the_servers_address_are_its_paths(site):
    shelf, turtle = "/depot/Bin/a%2F%C3%A9%20b", {"Accept": "text/turtle"}
    assert "<h1>Top shelf</h1>" in site.page(shelf)
    assert "<http://localhost/depot/Bin/a%2Fé%20b>" in site.get(shelf, headers=turtle).text
    assert "Part.weight" in site.get("/depot/model", headers=turtle).text
    assert 'id="Part.weight"' in site.page("/depot/model")
    assert site.get(shelf, headers={"Accept": "image/png"}).status_code == 406
    site.page("/depot/Bin/none", 404)
    site.page("/nothing", 404)


@pytest.mark.parametrize("on", ["", "&on=shop"])
def test_an_iri_from_elsewhere_has_a_page_too(site, on):
    assert "Open it on the web" in site.page(f"/resource?iri=https://example.org/other{on}")
    site.page(f"/resource?iri={SHOP}Customer/999{on}", 404)


def test_the_rest_of_a_hubs_links_are_paged(site):
    [more] = [each for each in links(site.page("/depot/Bin/a%2F%C3%A9%20b")) if "via=" in each]
    assert "376–400 of 400" in site.page(f"{more}&page=16")


def finished(site, url):
    while (result := site.get(f"/api{url}{'&' if '?' in url else '?'}wait=10").json)["activity"]:
        pass
    return result


def test_slow_results_come_later_and_are_kept(site):
    assert 'http-equiv="refresh"' in site.page("/datasets/depot/validation")
    assert finished(site, "/datasets/depot/validation")["validation"]["findings"][0]["count"] == 1
    assert ">Failed<" in (html := site.page("/datasets/depot/validation")) and ">Part/401<" in html
    assert 'http-equiv="refresh"' not in html
    assert "See the findings" in site.page("/datasets/depot")


def test_editions_are_compared(site):
    url = "/datasets/shop/compare?old=shop@q3&new=shop"
    assert finished(site, url)["difference"]["added"] == 1
    assert re.search("<del>.*Lyon.*</del>.*<ins>.*Lille", site.page(url), re.DOTALL)


def test_a_cut_result_says_so(site):
    def page(limit):
        return site.page(f"/query?on=depot&rows=5&query=SELECT * {{ ?s a :Part }} LIMIT {limit}")

    assert "The first 5 rows" in page(6) and "longer than this page shows" in page(6)
    assert "5 rows" in page(5) and "The first" not in page(5)


def test_a_malformed_query_stays_in_the_editor_with_its_fault(site):
    assert re.search(
        'SELEKT 1</textarea>.*role="alert"', site.page("/query?on=shop&query=SELEKT 1"), re.DOTALL
    )
    assert site.get("/api/query?on=shop&query=SELEKT 1").status_code == 400


def test_a_query_on_all_datasets_is_completed_with_their_prefixes(site):
    assert {"text": "shop:Customer.city", "detail": "xsd:string"} in site.get("/api/query/terms").json


def test_the_description_is_edited(site, library):
    response = site.submit("/datasets/depot/describe", title="", description="Parts", tags="a, b,")
    assert "The description is saved" in response.text
    assert (library.catalog["depot"].about.description, library.catalog["depot"].about.tags) == (
        "Parts",
        ("a", "b"),
    )


def test_a_reader_is_shown_only_what_is_published(library):
    token = library.access.add_token("visitor", role="reader")
    try:
        with web_client(library) as client:
            client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {token}"
            assert "draft" not in client.page("/") and "Add a source" not in client.page("/")
            assert "Did you mean" not in client.page("/datasets/draf", 404)
            client.page("/datasets/draft/history", 404)
            client.page("/datasets/shop/downloads/mapping", 403)
            assert "Top shelf" in client.page("/depot/Bin/a%2F%C3%A9%20b")
            counted = client.get("/api/query?on=depot&query=SELECT (SUM(?w) AS ?n) { ?s :Part.weight ?w }")
            assert counted.json["answer"]["explanation"]["engine"] == "columnar"
            assert str(library.path) not in counted.text
    finally:
        library.access.remove("visitor")
