import pytest
from pyoxigraph import Store

import graphingest
from tests.support.graphs import BASE, FOR_OXIGRAPH, assert_store_matches_export, scalar

COUNT = "SELECT (COUNT(*) AS ?n) { ?s a :Category }"
ADD = "INSERT INTO category (id, name) SELECT max(id) + 1, 'New ' || max(id) FROM category"


@pytest.fixture
def behind(shop, shop_file):
    """The shop with six categories, of which the store has five."""
    shop_file.run(ADD)
    run = shop.publish(defer_store=True)
    assert (run.added, run.removed, shop.info().in_store) == (4, 0, False)
    return shop


def test_a_first_ingest_answers_at_once_and_loads_on_need(cli, workspace, shop_file):
    assert "store sync" in cli("ingest", shop_file.url, "--defer-store").stdout
    shop = workspace.datasets["shop"]
    assert shop.query(f"ASK {{ <{BASE}shop/Category/1> a :Category }}").explanation.engine == "columnar"
    assert shop.query(f"ASK {{ GRAPH <{BASE}catalog> {{ ?d a dcat:Dataset }} }}")
    with pytest.raises(graphingest.QueryError, match="not valid SPARQL"):
        shop.query("DESCRIBE {")
    assert not shop.info().in_store
    assert shop.query(f"DESCRIBE <{BASE}shop/Category/1>") and not shop.info().in_store
    done = cli("query", f"DESCRIBE <{BASE}shop/Category/1> {{ {FOR_OXIGRAPH} }}")
    assert "Loading shop into the graph store" in done.stderr and "Category.name" in done.stdout
    assert shop.info().in_store and "up to date" in cli("store", "sync").stdout
    shop_file.run(ADD)
    cli("ingest", "shop")
    assert shop.info().in_store


@pytest.mark.parametrize(
    ("query", "engine"),
    [
        (COUNT, "oxigraph"),
        (f"SELECT (COUNT(DISTINCT ?s) AS ?n) {{ ?s :Category.name ?name {FOR_OXIGRAPH} }}", "auto"),
        ("SELECT (COUNT(*) AS ?n) { GRAPH ?g { ?s a ?c FILTER (?c = :Category) } }", "oxigraph"),
    ],
)
def test_no_query_sees_the_older_graph(behind, query, engine):
    assert scalar(behind, COUNT) == 6 and not behind.info().in_store
    assert scalar(behind, query, engine=engine) == 6 and behind.info().in_store


def test_the_model_graph_is_not_older_either(shop, shop_file, workspace):
    shop_file.run("CREATE TABLE extra (id INTEGER PRIMARY KEY)")
    workspace.ingest("shop", defer_store=True)
    query = f"ASK {{ GRAPH <{BASE}shop/edition/default/model> {{ :Extra a owl:Class }} }}"
    assert shop.query(query) and not shop.info().in_store
    assert shop.query(query, engine="oxigraph")


@pytest.mark.parametrize(
    "catch_up",
    [
        lambda workspace, shop: workspace.store.sync() == ["shop"],
        lambda workspace, shop: workspace.store.rebuild(),
        lambda workspace, shop: shop.publish().added == 0,
        lambda workspace, shop: shop.runs.remove(1) is None,
        lambda workspace, shop: shop.editions.rollback("run:1").removed == 4,
    ],
    ids=["sync", "rebuild", "publish", "run remove", "rollback"],
)
def test_ways_to_catch_up(workspace, behind, catch_up):
    assert catch_up(workspace, behind) and behind.info().in_store
    assert_store_matches_export(behind)


def test_the_setting_covers_runs_and_saved_editions(workspace, shop, shop_file):
    shop.set(defer_store=True)
    assert shop.publish() and shop.info().in_store  # Nothing has changed.
    for name in ("one", "two"):
        shop_file.run(ADD)
        shop.publish()
        shop.editions.save(name)
    shop.editions.remove("two")
    verified = shop.verify()
    assert verified and "behind" in verified.notes[0]
    assert scalar(workspace, COUNT, dataset="shop@run:3", engine="oxigraph") == 6
    assert scalar(workspace, COUNT, dataset="shop@one", engine="oxigraph") == 6
    assert workspace.store.sync() == ["shop"]
    shop_file.run(ADD)
    shop.publish(defer_store=False)
    assert_store_matches_export(shop)


def test_a_saved_edition_is_deferred_as_the_default_one_is_or_on_request(workspace, behind, cli):
    behind.editions.save("one")
    behind.editions.save("loaded", defer_store=False)
    behind.editions.rename("one", "two")
    assert sorted(workspace.store.sync()) == ["shop", "shop@two"]
    cli("edition", "save", "shop", "three", "--defer-store")
    assert scalar(workspace, COUNT, dataset="shop@three") == scalar(workspace, COUNT, dataset="shop@loaded")
    assert workspace.store.sync() == ["shop@three"]


def test_a_new_base_iri_leaves_no_old_graph(behind):
    behind.set(base_iri="https://other.example/")
    behind.publish(defer_store=True)
    graphs = behind.query("SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }")
    assert not any(row["g"].startswith(f"{BASE}shop") for row in graphs)


def test_removing_a_dataset_that_is_behind(workspace, behind, shop_file):
    workspace.ingest(shop_file.url, name="other", tables="category")
    workspace.datasets.remove("shop")
    assert not workspace.query(f"ASK {{ GRAPH <{BASE}shop/edition/default> {{ ?s ?p ?o }} }}")


def test_a_newly_masked_value_leaves_the_store_at_once(workspace, shop, shop_file):
    [(name,)] = shop_file.rows("SELECT max(name) FROM customer")
    shop.jobs.set("customer", mask=["name"])
    shop.publish(defer_store=True)
    (generation,) = (workspace.path / "store").iterdir()
    assert name not in str(list(Store.read_only(str(generation))))
    assert not shop.query(f'ASK {{ ?c ?p "{name}" }}', engine="oxigraph")
