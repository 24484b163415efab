import json
import shutil
import subprocess
import sys
import time

import psutil
import pytest

from graphingest import BuildFailedError, ConflictError, NotFoundError, QueryError, UsageError
from graphingest.storage.confinement import Confinement, confined
from tests.support.graphs import BASE, ROOT, exported, files_under, scalar
from tests.support.shapes import CATALOG_SHAPES, conforms

CATEGORIES = "SELECT (COUNT(*) AS ?n) { ?s a shop:Category }"
ADD = "INSERT INTO category (id, name) SELECT max(id) + 1, 'New ' || max(id) FROM category"
MARK = "INSERT { ?c a :Marked } WHERE { ?c a shop:Category }"


def statuses(build):
    return [each.status for each in build.steps]


def test_it_follows_a_default_edition_and_not_a_saved_one(workspace, shop, shop_file):
    shop.editions.save("q3")
    following, pinned = workspace.graphmarts.create("a", "shop"), workspace.graphmarts.create("b", "shop@q3")
    assert not shop.publish().notes and following.info().status == "active"
    shop_file.run(ADD)
    assert "Graphmart a is stale" in shop.publish().notes[0]
    assert (following.info().reasons, pinned.info().status) == (("shop has moved on",), "active")
    assert scalar(following, CATEGORIES) == 5
    assert [(each.name, each.run) for each in following.refresh().editions] == [("shop", 3)]
    assert (scalar(following, CATEGORIES), scalar(pinned, CATEGORIES)) == (6, 5)
    following.set(refresh_on_publish=True)
    shop.editions.rollback("q3")
    assert scalar(following, CATEGORIES) == 5 and following.info().status == "active"


def test_a_refresh_runs_only_what_has_other_inputs(workspace, shop, shop_file, crm):
    mart = workspace.graphmarts.create("mart", ["shop", "crm"], activate=False)
    for layer, reads, sparql in (
        ("marks", "shop", MARK),
        ("tickets", "crm", "INSERT { ?t a :Issue } WHERE { ?t a crm:Ticket }"),
        ("more", "marks", "INSERT { ?c a :Twice } WHERE { ?c a :Marked }"),
    ):
        mart.layers.add(layer)
        mart.layers.add_step(layer, "sparql", sparql=sparql, reads=reads)
    mart.activate()
    shop_file.run("UPDATE category SET name = 'Renamed' WHERE id = 1")
    shop.publish()
    assert statuses(mart.refresh()) == ["built", "reused", "built", "reused", "reused"]
    shop_file.run(ADD)
    shop.publish()
    assert statuses(mart.refresh()) == ["built", "reused", "built", "reused", "built"]
    assert scalar(mart, "SELECT (COUNT(*) AS ?n) { ?c a :Twice }") == 6
    assert set(statuses(mart.refresh(afresh=True))) == {"built"}


def test_a_changed_file_makes_it_stale(of_turtle, tmp_path):
    mart = of_turtle("ex:a ex:p 1 .")
    (tmp_path / "data.ttl").write_text("<urn:a> <urn:p> broken")
    assert mart.info().reasons == ("data.ttl has changed",)
    with pytest.raises(BuildFailedError, match="(?s)not valid Turtle.*keeps its previous build"):
        mart.refresh()
    assert scalar(mart, "SELECT ?o { ?s ?p ?o }") == 1
    assert [(each.status, statuses(each)) for each in mart.builds()] == [
        ("succeeded", ["built"]),
        ("failed", ["failed"]),
    ]


def test_an_export_cannot_overwrite_what_a_step_reads(of_turtle):
    with pytest.raises(UsageError, match="would overwrite"):
        of_turtle("ex:a ex:p 1 .", {"kind": "export", "file": "./data.ttl"})


def test_a_build_keeps_its_files_and_frees_them(workspace, mart, derive, shop, shop_file):
    derive("sparql", sparql=MARK)
    shop_file.run(ADD)
    shop.publish()
    shop.runs.remove(1)
    assert scalar(mart, "SELECT (COUNT(?name) AS ?n) { ?c a :Marked ; shop:Category.name+ ?name }") == 5
    assert scalar(mart, "SELECT (COUNT(*) AS ?n) { ?c a :Marked }", engine="oxigraph") == 5
    stores = {each.name for each in (workspace.path / "store").glob("*blend*")}
    shop.publish()
    assert stores and stores <= {each.name for each in (workspace.path / "store").iterdir()}
    mart.deactivate()
    left = files_under(workspace.path)
    assert not [
        name for name in left if "build-" in name or "blend" in name or "run-000001/parquet/category" in name
    ]
    for refused in (lambda: mart.query("ASK {}"), mart.refresh, mart.profile):
        with pytest.raises(UsageError, match="graphmart activate mart"):
            refused()
    mart.activate()
    assert scalar(mart, CATEGORIES) == 6


def test_the_old_build_answers_during_a_refresh_and_after_a_kill(workspace, mart):
    endless = (
        "INSERT { :a :n ?n } WHERE { SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l } }"
    )
    mart.layers.add_step("own", "sparql", sparql=MARK)
    mart.layers.add_step("own", "sparql", sparql=endless)
    with subprocess.Popen(
        [sys.executable, "-m", "graphingest", "graphmart", "refresh", "mart"]
    ) as refreshing:
        while not list((workspace.path / "data").glob("build-*/*.parquet")) and refreshing.poll() is None:
            time.sleep(0.02)
        assert not mart.query("ASK { ?c a :Marked }") and scalar(mart, CATEGORIES) == 5
        helpers = psutil.Process(refreshing.pid).children(recursive=True)
        refreshing.kill()
    _, alive = psutil.wait_procs(helpers, timeout=3)
    assert all(each.status() == "zombie" for each in alive)
    mart.layers.remove_step("own", 2)
    assert mart.builds()[-1].status == "interrupted" and not list((workspace.path / "data").glob("build-*"))


def test_layers_move_clone_and_switch_off(mart, derive):
    derive("sparql", sparql=MARK)
    mart.layers.clone("own", "copy")
    assert mart.info().reasons == ("its definition has changed",)
    mart.layers.move("own", 1)
    assert [(each.layer, each.triples) for each in mart.refresh().steps] == [
        ("own", 0),
        ("shop", 3526),
        ("copy", 5),
    ]
    mart.layers.disable("copy")
    assert mart.refresh().triples == 3526
    mart.layers.enable("copy")
    assert mart.refresh().triples == 3531
    both = f"SELECT (COUNT(*) AS ?n) FROM <{BASE}mart/layer/shop> FROM <{BASE}mart/layer/copy> {{ ?s ?p ?o }}"
    assert scalar(mart, both) == 3531 == next(iter(mart.query(both, engine="oxigraph")))["n"]
    with pytest.raises(QueryError, match="count twice"):
        mart.query(both.replace("layer/shop", "edition/default"), engine="oxigraph")


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("sparql", {"sparql": "INSERT { ?s ?p } WHERE {}"}, "not valid SPARQL"),
        ("sparql", {"sparql": "INSERT { ?s a no:X } WHERE {}"}, 'prefix "no:"'),
        ("sparql", {"sparql": "SELECT * {}"}, "not a whole CONSTRUCT"),
        ("sparql", {"sparql": "LOAD <urn:x>"}, "cannot use LOAD"),
        ("sparql", {"sparql": "CONSTRUCT {} { SERVICE <urn:x> {} }"}, "SERVICE is refused"),
        ("sparql", {"sparql": "INSERT DATA { :a :b $c }", "parameters": [{"d": 1}]}, r"\$c has no value"),
        ("sparql", {"sparql": MARK, "parameters_query": "ASK {}"}, "not a SELECT"),
        (
            "sparql",
            {"sparql": f"CONSTRUCT {{}} {{ GRAPH <{BASE}mart/layer/own> {{}} }}"},
            "layer own, which comes later",
        ),
        ("sparql", {"sparql": "DELETE WHERE { GRAPH ?g { ?s ?p ?o } }"}, "GRAPH cannot stand"),
        (
            "sparql",
            {"sparql": "DELETE { ?s a ?c } INSERT {} WHERE { SELECT * {} LIMIT 1 }"},
            "cannot use LIMIT",
        ),
        ("export", {"file": "out.foo"}, "tells no format"),
        ("edition", {"edition": "shpo"}, 'Did you mean "shop"'),
        ("edition", {"edition": "shop@q9"}, 'no edition "q9"'),
        ("edition", {"edition": "shop@run:1"}, "edition save"),
        ("edition", {"edition": "shop", "classes": "Custmer"}, 'Did you mean "Customer"'),
        ("infer", {"reads": ["own"]}, "layer own, which comes later"),
        ("infer", {"reads": ["nothing"]}, 'no layer "nothing"'),
        ("infer", {"timeuot": 1}, 'Did you mean "timeout"'),
        ("infer", {"timeout": 0}, "timeout must be more than 0"),
        ("guess", {}, "the kind must be one of"),
        ("file", {"file": "missing.ttl"}, "no file"),
        ("link", {"property": "same"}, "from_class must be given"),
    ],
)
def test_a_faulty_step_is_refused_when_it_is_saved(mart, kind, settings, message):
    before = mart.info().file.read_text()
    with pytest.raises(UsageError, match=message):
        mart.layers.add_step("shop", kind, **settings)
    assert mart.info().file.read_text() == before


def test_commands_edit_the_file_in_place(cli, shop, crm, tmp_path):
    path = tmp_path / "sales.toml"
    shutil.copy(ROOT / "sample_data" / "sales.toml", path)
    path.write_text(original := path.read_text().replace('kind = "infer"', 'kind = "infer"  # Last.'))
    assert json.loads(cli("graphmart", "apply", path, "--json").stdout)["status"] == "succeeded"
    cli("graphmart", "step", "add", "sales", "links", "export", "file=out.ttl", "reads=links")
    assert 'kind = "export"' in path.read_text()
    assert "stale: its definition" in cli("graphmart", "show", "sales").stdout
    cli("graphmart", "step", "remove", "sales", "links", "2")
    assert path.read_text().split() == original.split()
    assert (
        "from_class: 10 linked, 0 ambiguous, 4 unmatched" in cli("graphmart", "builds", "sales", "1").stderr
    )
    cli("graphmart", "remove", "sales")
    assert path.exists() and "no graphmart" in cli("graphmart", "list").stderr


def test_comments_stay_with_their_layers_and_steps(workspace, tmp_path):
    def layer(name, enabled="true", more=""):
        step = f'# Step of {name}\n[[layers.steps]]\nkind = "infer"  # Why\n{more}'
        return f'# About {name}\n\n# More\n[[layers]]\nname = "{name}"\nenabled = {enabled}  # Keep\n{step}\n'

    (path := tmp_path / "mart.toml").write_text('name = "mart"\n\n' + "".join(map(layer, "abc")))
    layers = workspace.graphmarts.apply(path, activate=False).layers
    layers.set_step("a", 1, timeout=5)
    layers.disable("c")
    layers.remove("b")
    layers.move("c", 1)
    expected = 'name = "mart"\n' + layer("c", "false") + layer("a", more="timeout = 5.0")
    assert path.read_text().split() == expected.split()


def test_what_it_loads_cannot_vanish_and_names_do_not_clash(workspace, shop, shop_file):
    shop.editions.save("q3")
    workspace.graphmarts.create("mart", "shop@q3")
    for refused in (
        lambda: workspace.datasets.remove("shop"),
        lambda: shop.editions.remove("q3"),
        lambda: shop.editions.rename("q3", "q4"),
        lambda: workspace.graphmarts.create("shop"),
        lambda: workspace.graphmarts.create("mart"),
        lambda: workspace.ingest(shop_file.url, name="mart"),
    ):
        with pytest.raises(ConflictError):
            refused()
    workspace.graphmarts.remove("mart")
    workspace.datasets.remove("shop")
    assert workspace.catalog.list() == [] and not files_under(workspace.path / "data")


def test_the_catalog_has_it_with_its_lineage(workspace, mart, derive):
    derive("sparql", sparql=MARK)
    workspace.catalog.set("mart", title="Marked goods", tags=["demo"])
    assert [(each.kind, each.name) for each in workspace.catalog.search("marked")] == [
        ("graphmart", "mart"),
        ("class", ":Marked"),
    ]
    lineage = """SELECT ?from ?layer ?n { GRAPH ?g { ?m a gi:Graphmart ; dcat:hasCurrentVersion [ prov:wasDerivedFrom ?from ;
                 prov:wasInfluencedBy/gi:number 1 ; void:subset [ rdfs:label ?layer ; void:triples ?n ] ] } } ORDER BY ?n"""
    source = f"{BASE}shop/edition/default"
    assert [tuple(row.values()) for row in workspace.query(lineage)] == [
        (source, "own", 5),
        (source, "shop", 3526),
    ]
    workspace.catalog.export(path := workspace.path.parent / "catalog.ttl")
    assert conforms(path.read_bytes(), CATALOG_SHAPES)
    profile = mart.profile()
    assert (profile["Marked"].instances, profile["shop:Category"]["shop:Category.name"].distinct) == (5, 5)
    assert b"owl:Class" in exported(mart, "model")


def test_saved_queries(cli, workspace, shop, mart):
    shop.saved_queries.save("count", CATEGORIES.replace("shop:", ":"), description="How many")
    cli("saved-query", "save", "mart", "count", CATEGORIES)
    assert [row["n"] for row in shop.saved_queries.run("count")] == [5]
    assert cli("query", "--graphmart", "mart", "--saved", "count", "--format", "csv").stdout.split() == [
        "n",
        "5",
    ]
    with pytest.raises(QueryError, match="not valid SPARQL"):
        shop.saved_queries.save("count", "SELECT {")
    shop.saved_queries.remove("count")
    with pytest.raises(NotFoundError):
        shop.saved_queries.run("count")
    workspace.graphmarts.remove("mart")
    assert workspace.graphmarts.create("mart").saved_queries.list() == []


def test_a_dry_run_names_what_a_change_would_break(cli, workspace, shop, shop_file, mart):
    shop.editions.save("q3")
    limits = "SELECT * { ?c shop:Customer.creditLimit ?limit }"
    workspace.graphmarts.create("pinned", "shop@q3").saved_queries.save("limits", limits)
    shop.saved_queries.save("limits", limits.replace("shop:", ":"))
    shop.saved_queries.save("safe", "SELECT * { ?c :Customer.name ?name } # :Customer.creditLimit")
    mart.saved_queries.save("limits", limits)
    mart.layers.add_step("own", "sparql", sparql=MARK)
    mart.layers.add_step(
        "own", "sparql", sparql=f"DELETE WHERE {{ ?c <{BASE}shop/model#Customer.creditLimit> 0 }}"
    )
    shop_file.run("ALTER TABLE customer DROP credit_limit")
    text = cli("ingest", "shop", "--dry-run").stdout
    assert [
        line.strip() for line in text.partition("This can break:")[2].splitlines() if " uses " in line
    ] == [
        f"{label} uses :Customer.creditLimit"
        for label in ("Query limits of shop", "Query limits of mart", "Step 2 (sparql) of layer own in mart")
    ]


def test_lineage_reaches_columns_through_editions_and_steps(workspace, derive):
    derive("sparql", sparql="INSERT { ?c :label ?name } WHERE { ?c shop:Category.name ?name }")
    derive("sparql", sparql="INSERT { ?c :caption ?label } WHERE { ?c :label ?label }")
    for name in ("shop:Category.name", ":caption"):
        (step,) = workspace.catalog.lineage("mart", name)
        assert (step.source, step.table, step.column, step.run) == ("shop", "category", "name", 1)
    filled = [each.property.partition("#")[2] for each in workspace.catalog.lineage("mart", "category.name")]
    assert sorted(filled) == ["Category.name", "caption", "label", "label"]  # Its own, and rdfs:label.


@pytest.mark.parametrize("rule", ["mask", "drop"])
def test_a_value_that_a_publish_hides_leaves_the_build_at_once(workspace, sqlite, ingest, tmp_path, rule):
    db = ingest(
        sqlite, "CREATE TABLE t (id INTEGER PRIMARY KEY, pin TEXT); INSERT INTO t VALUES (1, 'xyzzy')"
    )
    (path := tmp_path / "gone.ttl").write_text("<urn:a> <urn:p> 1 .")
    copying, failing = (workspace.graphmarts.create(name, "db") for name in ("copying", "failing"))
    copying.layers.add_step("db", "sparql", sparql="INSERT { ?s :copy ?o } WHERE { ?s ?p ?o }")
    copying.layers.add_step("db", "export", file=tmp_path / "out.nt")
    copying.refresh()
    failing.layers.add_step("db", "file", file=path)
    path.unlink()
    db.jobs.set("t", **{rule: "pin"})
    assert sum("now hidden" in each for each in db.publish().notes) == 2
    assert (copying.info().status, failing.info().status) == ("active", "inactive")
    assert not copying.query("ASK { ?s ?p 'xyzzy' }") and "xyzzy" not in (tmp_path / "out.nt").read_text()
    sqlite.run("INSERT INTO t VALUES (2, 'more')")
    assert "copying is stale" in db.publish().notes[-1]


def test_an_excluded_table_leaves_the_build_at_once(workspace, sqlite, ingest):
    ingest(sqlite, "CREATE TABLE t (n int); CREATE TABLE s (pin TEXT); INSERT INTO s VALUES ('xyzzy')")
    mart = workspace.graphmarts.create("mart", "db")
    ingest(sqlite, exclude_tables="s")
    assert not mart.query("ASK { ?s ?p 'xyzzy' }")


def test_the_commit_that_hides_a_value_also_drops_the_build(workspace, sqlite, ingest, monkeypatch):
    db = ingest(
        sqlite, "CREATE TABLE t (id INTEGER PRIMARY KEY, pin TEXT); INSERT INTO t VALUES (1, 'xyzzy')"
    )
    mart = workspace.graphmarts.create("mart", "db")
    catalogued = "ASK { GRAPH ?g { ?s ?p ?o FILTER CONTAINS(STR(?s), '/mart/layer/') } }"
    assert workspace.query(catalogued)
    db.jobs.set("t", mask="pin")
    monkeypatch.setattr("graphingest.publish.run._indexed", lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        db.publish()
    assert not db.query("ASK { ?s ?p 'xyzzy' }")
    with pytest.raises(UsageError, match="not active"):
        mart.query("ASK { ?s ?p 'xyzzy' }")
    assert not workspace.query(catalogued)


@pytest.mark.parametrize("kind", ["file", "export"])
def test_a_path_from_the_web_is_checked_at_each_build(workspace, tmp_path, kind):
    (allowed := tmp_path / "allowed").mkdir()
    for each in (path := allowed / "t.ttl", private := tmp_path / "private.ttl"):
        each.write_text("<urn:a> <urn:p> 1 .")
    workspace.access.allow(folders=[allowed])
    mart = workspace.graphmarts.create("mart", activate=False)
    mart.layers.add("own")
    mart.layers.add_step("own", "file", file=private)
    with confined(Confinement(workspace.path)):
        mart.layers.add_step("own", kind, file=path)
    mart.layers.add("later")
    path.unlink()
    path.symlink_to(private)
    with pytest.raises(BuildFailedError, match="Step 2 .* through the web"):
        mart.activate()
