import gzip
from contextlib import nullcontext

import pytest
from pyoxigraph import RdfFormat, Store

from graphingest import BuildFailedError
from tests.support.graphs import BASE, exported, files_under, quads, scalar

COUNT = "SELECT (COUNT(*) AS ?n) {{ {} }}"
EVERYTHING = "SELECT ?s ?p ?o { ?s ?p ?o }"


def rows(result):
    return sorted(str(tuple(row)) for row in result.solutions())


def assert_is_consistent(mart):
    """Both engines and the export give the same triples, each once."""
    store = Store()
    store.extend(written := quads(exported(mart)))
    expected = sorted(str(tuple(quad.triple)) for quad in store)
    assert len(written) == mart.info().build.triples
    assert rows(mart.query(EVERYTHING)) == rows(mart.query(EVERYTHING, engine="oxigraph")) == expected


def test_editions_blend_with_each_triple_once_and_no_copy(workspace, shop, shop_file, crm):
    shop.editions.save("q3")
    shop_file.run("UPDATE category SET name = 'Renamed' WHERE id = 1")
    shop.publish()
    before = files_under(workspace.path / "data")
    mart = workspace.graphmarts.create("mart", ["shop", "shop@q3", "crm"])
    assert files_under(workspace.path / "data") == before
    assert scalar(mart, COUNT.format("?s ?p ?o")) == shop.info().triples + 2 + crm.info().triples
    category = f"<{BASE}shop/Category/1>"
    assert mart.origins(category, "a", "shop:Category") == ["shop", "shop-q3"]
    assert mart.origins(category, "shop:Category.name", "'Renamed'") == ["shop"]
    by_layer = "SELECT ?g (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o } } GROUP BY ?g"
    assert rows(mart.query(by_layer, engine="columnar")) == rows(mart.query(by_layer, engine="oxigraph"))
    assert_is_consistent(mart)


@pytest.mark.parametrize("is_imported", [False, True])
def test_some_classes_of_an_edition(workspace, shop, tmp_path, is_imported):
    if is_imported:
        shop.export(tmp_path / "copy.nt")
        workspace.datasets.import_files(tmp_path / "copy.nt")
    mart = workspace.graphmarts.create("mart")
    mart.layers.add("some")
    mart.layers.add_step(
        "some",
        "edition",
        edition="copy" if is_imported else "shop",
        classes=["shop:Category", "shop:Supplier"],
    )
    mart.refresh()
    wanted = "SELECT ?s ?p ?o { ?s a ?class ; ?p ?o FILTER (?class IN (:Category, :Supplier)) }"
    assert rows(mart.query(EVERYTHING)) == rows(shop.query(wanted))
    assert_is_consistent(mart)
    mart.layers.set_step("some", 1, max_triples=3)
    with pytest.raises(BuildFailedError, match="limit of 3 triples") if is_imported else nullcontext():
        mart.refresh()


def test_a_file_keeps_every_kind_of_term(of_turtle, tmp_path):
    mart = of_turtle(
        r"""ex:a ex:n 1, -20 ; ex:d 1.5, 0.125 ; ex:f 1e21, "NaN"^^xsd:double ; ex:i "7"^^xsd:int ; ex:bad "x"^^xsd:integer, 2 ;
            ex:t "a\n\"é\u0000", "b"@en, "" ; ex:at "2020-01-02T03:04:05Z"^^xsd:dateTime ; ex:year "2020"^^xsd:gYear ;
            ex:zoned "2020-01-02T03:04:05+02:00"^^xsd:dateTime ; ex:on "2020-01-02"^^xsd:date ; ex:is true ;
            ex:big 123456789012345678901234567890 ; ex:to ex:a, ex:ab, <urn:é>, [ a ex:Blank ] ."""
    )
    assert_is_consistent(mart)
    given = Store()
    given.load(path=tmp_path / "data.ttl")
    literals = "SELECT ?s ?p ?o { ?s ?p ?o FILTER isLiteral(?o) }"
    assert rows(mart.query(literals)) == sorted(str(tuple(row)) for row in given.query(literals))


def test_derived_triples_join_on_keys_and_keep_their_types(mart, derive, shop):
    total = "SELECT ?o (SUM(?n * ?price) AS ?total) { [] shop:OrderLine.order ?o ; shop:OrderLine.quantity ?n ; shop:OrderLine.unitPrice ?price } GROUP BY ?o"
    assert (
        derive("sparql", sparql=f"CONSTRUCT {{ ?o :total ?total ; a :Priced }} {{ {total} }}").triples == 200
    )
    result = mart.query("SELECT ?o ?total { ?o a :Priced ; :total ?total ; shop:Orders.status ?status }")
    assert rows(result) == rows(shop.query(total))
    assert "regexp" not in result.explanation.sql and result.explanation.sql.count(BASE) == 1
    assert_is_consistent(mart)


@pytest.mark.parametrize(
    "update",
    [
        "DELETE WHERE { ?c shop:Customer.creditLimit ?limit }",
        f"DELETE WHERE {{ <{BASE}shop/Customer/1> ?p ?o }}",
        "DELETE { ?o shop:Orders.customer ?c } WHERE { ?o shop:Orders.customer ?c ; shop:Orders.status 'open' }",
        "DELETE { ?p shop:Product.unitPrice ?old } INSERT { ?p shop:Product.unitPrice ?new } WHERE { ?p shop:Product.unitPrice ?old FILTER (?old > 20) BIND (?old * 2 AS ?new) }",
        f"PREFIX e: <urn:> INSERT DATA {{ e:a e:p 1.50, ';' }} ; # two\nDELETE DATA {{ e:a e:p 1.5 . <{BASE}shop/Category/2> a shop:Category }} ;",
        "DELETE { ?e ?p ?o } WHERE { ?e shop:Employee.reportsToEmployee/shop:Employee.reportsToEmployee+ ?boss ; ?p ?o }",
        "DELETE WHERE { ?s a shop:Orders } ; DELETE { ?s ?p 'open' } WHERE { ?s ?p 'open' } ; DELETE WHERE { ?s shop:Orders.status 'shipped' }",
    ],
)
def test_an_update_does_to_the_blend_what_it_would_to_a_store(mart, derive, shop, update):
    before, store = exported(shop), Store()
    store.load(before, RdfFormat.N_TRIPLES)
    size = len(store)
    store.update(update, prefixes={"shop": f"{BASE}shop/model#"})
    report = derive("sparql", sparql=update)
    assert rows(mart.query(EVERYTHING)) == sorted(str(tuple(quad.triple)) for quad in store)
    assert report.hidden > 0 and size + report.triples - report.hidden == len(store)
    assert quads(exported(shop)) == quads(before)
    assert_is_consistent(mart)


def test_hiding_goes_by_value_and_reaches_joined_links(workspace, sqlite, ingest):
    ingest(
        sqlite,
        """CREATE TABLE team (id INTEGER PRIMARY KEY, code TEXT UNIQUE);
           CREATE TABLE t (id INTEGER PRIMARY KEY, x DOUBLE, code TEXT REFERENCES team (code));
           INSERT INTO team VALUES (1, 'a'), (2, 'b'); INSERT INTO t VALUES (1, 32.38, 'a'), (2, 100, 'b'), (3, 'n/a', 'b')""",
    )
    mart = workspace.graphmarts.create("mart", "db")
    mart.layers.add_step(
        "db", "sparql", sparql="DELETE { ?s ?p ?o } WHERE { ?s db:T.id ?id ; ?p ?o FILTER (?id != 2) }"
    )
    mart.refresh()
    assert scalar(mart, "SELECT (COUNT(DISTINCT ?s) AS ?n) { ?s ?p ?o }") == 3
    assert scalar(mart, "SELECT ?code { ?s db:T.x 100e0 ; db:T.team/db:Team.code ?code }") == "b"
    assert_is_consistent(mart)


def test_hidden_rows_stay_one_scan(mart, derive):
    derive("sparql", sparql="DELETE WHERE { ?l shop:OrderLine.quantity 2 ; shop:OrderLine.unitPrice ?price }")
    result = mart.query(
        "SELECT * { ?l shop:OrderLine.quantity ?n ; shop:OrderLine.unitPrice ?p ; shop:OrderLine.order ?o }"
    )
    assert result.explanation.sql.count("read_parquet") == 1 and 2 not in [row["n"] for row in result]


def test_a_step_sees_only_the_layers_that_it_reads(mart, derive):
    count = "INSERT {{ :{0} :saw ?n }} WHERE {{ SELECT (COUNT(*) AS ?n) {{ ?s ?p ?o }} }}".format
    derive("sparql", sparql=count("all"))
    derive("sparql", sparql=count("own"), reads="own")
    derive("sparql", sparql=count("named"), reads=["shop"])
    seen = {row["s"].partition("#")[2]: row["n"] for row in mart.query("SELECT * { ?s :saw ?n }")}
    assert seen == {"all": 3526, "own": 1, "named": 3526}


def test_parameters_stay_terms(mart, derive):
    awkward = '" } ; DELETE WHERE { ?s ?p ?o } # $x'
    parameters = [{"x": awkward, "c": {"iri": "shop:Category"}}, {"x": 2.5, "c": {"iri": "shop:Supplier"}}]
    derive("sparql", sparql="INSERT { ?s :tag $x ; :note '$x' } WHERE { ?s a $c }", parameters=parameters)
    tags = mart.query("SELECT ?x (COUNT(*) AS ?n) { ?s :tag ?x ; :note '$x' } GROUP BY ?x")
    assert {row["x"]: row["n"] for row in tags} == {awkward: 5, "2.5": 8}


def test_parameters_from_a_query(mart, derive, shop_file):
    report = derive(
        "sparql",
        sparql="CONSTRUCT { ?p :dearestIn $category } { SELECT ?p { ?p shop:Product.category $category ; shop:Product.unitPrice ?price } ORDER BY DESC(?price) LIMIT 1 }",
        parameters_query="SELECT ?category { { ?category a shop:Category } UNION {} }",
    )
    found = mart.query("SELECT ?price { ?p :dearestIn ?c ; shop:Product.unitPrice ?price }")
    expected = shop_file.rows("SELECT max(unit_price) FROM product GROUP BY category_id")
    assert sorted(float(row["price"]) for row in found) == sorted(price for (price,) in expected)
    assert "skipped: 1" in report.notes[0]


def test_blank_nodes_of_two_steps_differ(mart, derive):
    for name in ("a", "b"):
        derive("sparql", sparql=f"INSERT {{ ?c :{name} [ a :Extra ] }} WHERE {{ ?c a shop:Category }}")
    assert scalar(mart, COUNT.format("?x a :Extra")) == 10


PEOPLE = """
ex:l1 a ex:L ; ex:v "7" . ex:l2 a ex:L ; ex:v "two" . ex:l3 a ex:L ; ex:v "two" . ex:l4 a ex:L ; ex:v "many" .
ex:l5 a ex:L ; ex:v " Straße-É  x" . ex:l6 a ex:L ; ex:v "" . ex:l7 a ex:L .
ex:r1 a ex:R ; ex:w 7 . ex:r2 a ex:R ; ex:w "two"@en . ex:r3 a ex:R ; ex:w "many" . ex:r4 a ex:R ; ex:w "many" .
ex:r5 a ex:R ; ex:w "STRASSE E x" . ex:r6 a ex:R ; ex:w "" .
"""


@pytest.mark.parametrize(
    ("settings", "pairs", "left", "right"),
    [
        ({}, "11", (1, 3, 3), (1, 3, 2)),
        ({"normalise": ["case", "accents", "punctuation"]}, "11 55", (2, 3, 2), (2, 3, 1)),
        ({"matches": "many-to-one"}, "11 22 32", (3, 1, 3), (2, 2, 2)),
        ({"matches": "one-to-many"}, "11 43 44", (2, 2, 3), (3, 1, 2)),
        ({"matches": "many-to-many"}, "11 22 32 43 44", (4, 0, 3), (4, 0, 2)),
        ({"to_class": "ex:L", "to_values": ["ex:v"]}, "23 32", (2, 0, 5), (2, 0, 5)),
    ],
)
def test_links(of_turtle, settings, pairs, left, right):
    step = {
        "kind": "link",
        "property": ":is",
        "from_class": "ex:L",
        "from_values": ["ex:v"],
        "to_class": "ex:R",
        "to_values": ["ex:w"],
        "ambiguous_class": ":Ambiguous",
        "unmatched_class": ":Unmatched",
    }
    mart = of_turtle(PEOPLE, step | settings)
    assert (
        sorted(row["a"][-1] + row["b"][-1] for row in mart.query("SELECT * { ?a :is ?b }")) == pairs.split()
    )
    sides = mart.info().build.steps[-1].sides
    assert [(each.linked, each.ambiguous, each.unmatched) for each in sides] == [left, right]
    assert "http://example.com/l7" in sides[0].unmatched_examples
    for name in ("ambiguous", "unmatched"):
        marked = {row["s"] for row in mart.query(f"SELECT ?s {{ ?s a :{name.title()} }}")}
        assert marked == {iri for side in sides for iri in getattr(side, f"{name}_examples")}


def test_a_link_on_a_misspelt_property_names_the_right_one(derive):
    names = {"from_class": "shop:Customer", "to_class": "shop:Supplier", "to_values": "shop:Supplier.name"}
    with pytest.raises(BuildFailedError, match='Did you mean "shop:Customer.name"'):
        derive("link", property=":is", from_values="shop:Customer.nme", **names)


def test_validation_warns_or_stops(mart, derive, tmp_path):
    assert derive("validate").notes == ()
    derive("sparql", sparql=f"INSERT DATA {{ <{BASE}shop/Category/1> shop:Category.name 'Other' }}")
    assert "Violations: 1" in derive("validate", on_violation="warn").notes[0]
    assert [(each.path, each.constraint) for each in mart.validate().findings] == [
        ("shop:Category.name", "maxCount")
    ]
    mart.layers.add_step("own", "export", file=tmp_path / "early.nt", position=1)
    with pytest.raises(BuildFailedError, match=r"(?s)Step 5 \(validate\).*Category/1"):
        derive("validate")
    assert not (tmp_path / "early.nt").exists()


@pytest.mark.parametrize("is_imported", [False, True])
def test_hiding_a_required_property_leaves_the_graphmart_valid(
    workspace, shop, mart, derive, tmp_path, is_imported
):
    if is_imported:
        workspace.export_edition("shop", tmp_path / "shop.zip")
        workspace.datasets.import_files(tmp_path / "shop.zip", name="copy")
        mart.layers.set_step("shop", 1, edition="copy")
    derive("sparql", sparql=f"DELETE WHERE {{ <{BASE}shop/Category/1> shop:Category.name ?name }}")
    derive("sparql", sparql="DELETE WHERE { ?order shop:Orders.customer ?customer }")
    assert derive("validate").notes == () and mart.validate().conforms
    derive("sparql", sparql="INSERT DATA { :new a shop:Orders }")
    missing = {each.path.rpartition(".")[2].rstrip(">") for each in mart.validate().findings}
    assert "status" in missing and "customer" not in missing


@pytest.mark.parametrize(
    "settings",
    [
        {"sparql": "DELETE WHERE { ?o shop:Orders.status 'opne' }"},
        {"sparql": "DELETE WHERE { ?o shop:Orders.status 'open' } ; DELETE DATA { :a :b :c }"},
        {"sparql": "DELETE WHERE { $o ?p ?v }", "parameters_query": "SELECT ?o { ?o a :None }"},
    ],
)
def test_a_delete_that_hides_nothing_fails_the_build(mart, derive, settings):
    with pytest.raises(BuildFailedError, match="hides nothing"):
        derive("sparql", **settings)
    mart.layers.set_step("own", 1, may_hide_nothing=True)
    assert mart.refresh().status == "succeeded"


def test_export_writes_what_it_reads(mart, derive, tmp_path):
    derive("sparql", sparql="INSERT DATA { :a :b :c }")
    path = tmp_path / "own.nt.gz"
    assert derive("export", file=path, reads="own").triples == 1
    assert mart.refresh().steps[-1].status == "reused"
    path.write_text("other")
    assert mart.refresh().steps[-1].status == "built"
    assert len(quads(gzip.decompress(path.read_bytes()))) == 1


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {
                "sparql": "CONSTRUCT { ?a :p ?n } { SELECT ?a (SUM(STRLEN(CONCAT(STR(?d), STR(?g), STR(?j)))) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l } GROUP BY ?a }",
                "timeout": 1,
            },
            "time limit of 1 seconds",
        ),
        (
            {"sparql": "CONSTRUCT { ?a :p ?b } { ?a a shop:Orders . ?b a shop:Orders }", "max_triples": 500},
            "limit of 500 triples",
        ),
    ],
)
def test_a_step_that_runs_away_is_stopped(mart, derive, workspace, settings, message):
    with pytest.raises(BuildFailedError, match=message):
        derive("sparql", **settings)
    assert scalar(mart, COUNT.format("?s ?p ?o")) == 3526
    assert not files_under(workspace.path / "scratch")


ODD = """ex:a ex:p "PT24H"^^xsd:duration, "PT90M"^^xsd:dayTimeDuration, "2024-01-01T24:00:00"^^xsd:dateTime, "1.50"^^xsd:float,
         "01"^^xsd:int, "+.50"^^xsd:decimal, "1"^^xsd:boolean, "10:00:00.50+00:00"^^xsd:time, "1E2"^^xsd:double ."""


def test_a_copy_of_an_oddly_spelt_value_is_the_same_triple(of_turtle):
    mart = of_turtle(
        ODD.replace('"01"^^xsd:int,', ""), {"kind": "sparql", "sparql": "CONSTRUCT WHERE { ?s ?p ?o }"}
    )
    assert mart.info().build.triples == 8


@pytest.mark.parametrize("is_imported", [False, True])
def test_oddly_spelt_values_can_be_hidden(of_turtle, workspace, tmp_path, is_imported):
    mart = of_turtle(ODD, {"kind": "sparql", "sparql": "DELETE WHERE { ?s ex:p ?o }"})
    if is_imported:
        workspace.datasets.import_files(tmp_path / "data.ttl")
        mart.layers.add_step("data", "edition", edition="data")
        mart.layers.remove_step("data", 1)
        mart.refresh()
    assert (mart.info().build.steps[-1].hidden, exported(mart)) == (9, b"")


def test_a_rename_does_not_expose_what_was_hidden(mart, derive, shop):
    derive("sparql", sparql="DELETE WHERE { ?c shop:Customer.creditLimit ?limit }")
    mart.set(refresh_on_publish=True)
    assert "Step 1 (sparql)" in shop.model.set("Customer.creditLimit", name="limit").dependents[0]
    assert "deletes by shop:Customer.creditLimit, which no edition has" in shop.publish().notes[-1]
    assert not mart.query("ASK { ?c shop:Customer.limit|shop:Customer.creditLimit ?limit }")


@pytest.mark.parametrize(
    ("left", "right", "is_linked"),
    [
        ("7", "7e0", True),
        ('"Łódź"', '"lodz"', True),
        ('"ΟΔΟΣ"', '"οδός"', True),
        ('"かき"', '"かぎ"', False),
        ('"काम"', '"कम"', False),
    ],
)
def test_what_normalising_takes_for_the_same(of_turtle, left, right, is_linked):
    step = {
        "kind": "link",
        "property": ":is",
        "from_class": "ex:L",
        "from_values": ["ex:v"],
        "to_class": "ex:R",
        "to_values": ["ex:v"],
    }
    mart = of_turtle(
        f"ex:a a ex:L ; ex:v {left} . ex:b a ex:R ; ex:v {right} .", step | {"normalise": ["case", "accents"]}
    )
    assert bool(mart.query("ASK { ?a :is ?b }")) == is_linked
