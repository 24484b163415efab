"""A merge makes one entity of each group of linked nodes."""

from decimal import Decimal
from random import Random

import pytest

from graphingest import BuildFailedError, NotFoundError, UsageError
from tests.graphmarts.test_steps import assert_is_consistent
from tests.support.graphs import BASE, exported, load_sakila, scalar
from tests.support.traces import files_with

ENTITY = f"{BASE}mart/entity/"
EX = "http://example.com/"
SHOP = """
CREATE TABLE client (id INTEGER PRIMARY KEY, code TEXT, name TEXT NOT NULL, phone TEXT, changed TIMESTAMP);
CREATE TABLE sale (id INTEGER PRIMARY KEY, client_id INTEGER NOT NULL REFERENCES client, total INTEGER);
INSERT INTO client VALUES (1, 'a', 'Ann of the shop', NULL, '2024-01-01 10:00:00'),
  (2, 'b', 'Bo', 'shop-phone-of-bo-0002', '2024-06-01 10:00:00'), (3, 'c', 'Cy', NULL, NULL), (10, 'b', 'Bob', NULL, NULL);
INSERT INTO sale VALUES (1, 1, 10), (2, 2, 10), (3, 3, 5), (4, 10, 10);
"""
CRM = """
CREATE TABLE account (mail TEXT PRIMARY KEY, code TEXT, name TEXT NOT NULL, phone TEXT, seen DATE);
INSERT INTO account VALUES ('ann-at-example-dot-com', 'a', 'Ann of the CRM', 'crm-phone-of-ann-0001', '2024-03-01'),
  ('bo-at-example-dot-com', 'b', 'Bo', 'crm-phone-of-bo-00002', '2024-03-01');
"""
SAME = [["s:Client.name", "c:Account.name"], ["s:Client.phone", "c:Account.phone"]]


@pytest.fixture
def sources(workspace, new_sqlite):
    databases = {"s": new_sqlite(), "c": new_sqlite()}
    for (name, database), script in zip(databases.items(), (SHOP, CRM), strict=True):
        database.run(script)
        workspace.ingest(database.url, name=name)
    return databases


@pytest.fixture
def merged(workspace, sources):
    mart = workspace.graphmarts.create("mart", ["s", "c"], activate=False)
    mart.layers.add("one")
    sides = {"from_class": "s:Client", "from_values": "s:Client.code", "to_class": "c:Account"}
    mart.layers.add_step(
        "one", "link", property=":is", to_values="c:Account.code", matches="many-to-many", **sides
    )
    mart.layers.add_step("one", "merge", links=":is", same_properties=SAME, large_group=2)
    mart.activate()
    return mart


def said(mart, name):
    """The values of a property for the clients a and b."""
    rows = list(mart.query(f"SELECT ?code ?value {{ ?c s:Client.code ?code ; {name} ?value }}"))
    return ["|".join(sorted(row["value"] for row in rows if row["code"] == code)) for code in "ab"]


def groups(mart):
    found = {}
    for row in mart.query("SELECT * { ?entity prov:wasDerivedFrom ?member }"):
        found.setdefault(int(row["entity"].removeprefix(ENTITY)), set()).add(row["member"].removeprefix(EX))
    return found


def test_links_lead_to_the_entity_and_conflicts_are_settled(merged):
    totals = "SELECT ?name (SUM(?total) AS ?sum) { [] s:Sale.total ?total ; s:Sale.client/s:Client.name ?name } GROUP BY ?name"
    result = merged.query(totals, engine="columnar")
    assert {row["name"]: row["sum"] for row in result} == {"Ann of the shop": 10, "Bo": 20, "Cy": 5}
    assert said(merged, "c:Account.name") == ["Ann of the shop", "Bo"]
    assert said(merged, "s:Client.phone") == ["crm-phone-of-ann-0001", "shop-phone-of-bo-0002"]
    assert not merged.query("ASK { ?a :is ?b }") and merged.validate().conforms
    assert_is_consistent(merged)

    report = merged.info().build.steps[-1].merge
    assert (report.entities, report.members, report.large, report.largest) == (2, 5, 1, {f"{ENTITY}2": 3})
    conflicts = {each.property.partition("#")[2]: each.examples for each in report.conflicts}
    assert conflicts["Client.name"] == (f"{ENTITY}1", f"{ENTITY}2")
    assert conflicts["Client.phone"] == (f"{ENTITY}2",) and "Client.code" not in conflicts

    for settings, names in [
        ({"sources": "c"}, ["Ann of the CRM", "Bo"]),
        (
            {"sources": "", "conflicts": "newest", "recency": ["s:Client.changed", "c:Account.seen"]},
            ["Ann of the CRM", "Bo"],
        ),
        ({"conflicts": "all", "recency": ""}, ["Ann of the CRM|Ann of the shop", "Bo|Bob"]),
    ]:
        merged.layers.set_step("one", 2, **settings)
        merged.refresh()
        assert said(merged, "s:Client.name") == names
        assert said(merged, "s:Client.phone")[1].startswith("shop") == (settings.get("conflicts") == "newest")
    assert merged.validate().conforms


def test_each_value_keeps_its_origin_until_it_is_hidden(merged, cli):
    ann, account = f"{ENTITY}1", f"{BASE}c/Account/ann-at-example-dot-com"
    assert merged.origins(ann, "s:Client.phone", "'crm-phone-of-ann-0001'") == ["c", "one"]
    assert merged.origins(ann, "s:Client.name", "'Ann of the CRM'") == []
    assert merged.origins(f"{BASE}s/Sale/1", "s:Sale.client", ann) == ["s", "one"]
    assert merged.origins(ann, "a", "c:Account") == ["c", "one"]
    entity = merged.entity(account)
    assert entity == merged.entity(ann) and entity.members == (account, f"{BASE}s/Client/1")
    names = [(each.value, each.layer, each.kept) for each in entity.values if each.property.endswith(".name")]
    assert names == [('"Ann of the CRM"', "c", False), ('"Ann of the shop"', "s", True)]
    assert "Ann of the CRM" in cli("graphmart", "entity", "mart", ann).stdout
    with pytest.raises(NotFoundError, match="neither a merged entity nor a member"):
        merged.entity(f"{BASE}s/Client/3")

    phones = "SELECT DISTINCT ?phone { GRAPH ?g { ?s s:Client.phone|c:Account.phone ?phone } }"
    assert len(list(merged.query(phones))) == 3
    hide = "DELETE { ?c s:Client.phone ?a ; c:Account.phone ?b } WHERE { ?c s:Client.code 'b' ; s:Client.phone ?a ; c:Account.phone ?b }"
    merged.layers.add_step("one", "sparql", sparql=hide)
    merged.refresh()
    for engine in ("columnar", "oxigraph"):
        assert list(merged.query(phones, engine=engine)) == [{"phone": "crm-phone-of-ann-0001"}]


def test_masks_and_erasures_hold_and_leave_the_iris(workspace, merged, sources):
    def everything():
        return str([*merged.query("SELECT * { GRAPH ?g { ?s ?p ?o } }"), *merged.builds()])

    assert "crm-phone-of-bo" in everything()
    crm = workspace.datasets["c"]
    crm.jobs.set("account", mask="phone")
    crm.publish()
    assert "crm-phone" not in everything() and "bo-at-example" in everything()
    crm.erase("account", key="ann-at-example-dot-com")
    assert "Ann of the CRM" not in everything() and list(groups(merged)) == [2]
    assert not files_with(workspace.path, "ann-at-example-dot-com", "crm-phone-of-ann-0001")
    assert workspace.store.check().damage == ()


def test_an_entity_keeps_its_iri_from_build_to_build(of_turtle, tmp_path):
    def turtle(*linked):
        nodes = "".join(f"<{EX}{name}> a <{EX}T> ." for name in "abcdefgz" if name != gone)
        return nodes + "".join(f"<{EX}{a}> <{same_as}> <{EX}{b}> ." for a, b in linked)

    def rebuilt(*linked):
        (tmp_path / "data.ttl").write_text(turtle(*linked))
        mart.deactivate()
        mart.activate()
        return {number: "".join(sorted(members)) for number, members in groups(mart).items()}

    gone, same_as = "", "http://www.w3.org/2002/07/owl#sameAs"
    mart = of_turtle(turtle("cd", "ef", "fg"), {"kind": "merge"})
    assert rebuilt("ab", "cd", "ef", "fg") == {1: "cd", 2: "efg", 3: "ab"}
    assert rebuilt("cd", "de", "ef", "fg") == {2: "cdefg"}
    gone = "e"
    assert rebuilt("ab", "cd", "fg", "gz") == {1: "cd", 2: "fgz", 3: "ab"}
    assert rebuilt("ab", "cd", "fg", "ze") == {1: "cd", 2: "fg", 3: "ab", 4: "ez"}


def test_groups_are_those_of_the_links_and_a_later_merge_adds_to_them(of_turtle):
    random = Random(1)
    chain = random.sample(range(1000, 3000), 2000)
    pairs = [(random.randrange(300), random.randrange(300)) for _ in range(150)] + [*zip(chain, chain[1:])]  # noqa: B905, RUF007
    expected = []
    for pair in ({str(a), str(b)} for a, b in pairs if a != b):
        touched = [each for each in expected if each & pair]
        expected = [each for each in expected if not each & pair] + [pair.union(*touched)]
    turtle = "".join(f"ex:{a} ex:{'pq'[n % 2]} ex:{b} ." for n, (a, b) in enumerate(pairs))
    mart = of_turtle(turtle, {"kind": "merge", "links": ["ex:p"]}, {"kind": "merge", "links": ["ex:q"]})
    found = groups(mart)
    assert sorted(map(sorted, found.values())) == sorted(map(sorted, expected))
    mart.refresh(afresh=True)
    assert groups(mart) == found


def test_only_single_values_compete(of_turtle):
    mart = of_turtle(
        """ex:a owl:sameAs ex:b ; a ex:A ; ex:tag "x", "y" ; ex:name "A"@en ; ex:n 7 ; ex:size 1 ; ex:mail "a" ;
                ex:at "2024-01-01T10:00:00+05:00"^^xsd:dateTime .
           ex:b a ex:B ; ex:tag "z" ; ex:name "B"@en, "B"@fr ; ex:n 7.0 ; ex:size 2 ; ex:mail "b" ;
                ex:at "2024-01-01T06:00:00Z"^^xsd:dateTime .
           ex:A owl:sameAs ex:B .""",
        {"kind": "merge", "keep_all": ["ex:mail"], "conflicts": "newest", "recency": ["ex:at"]},
    )
    rows = mart.query(f"SELECT * {{ <{ENTITY}1> ?p ?o FILTER (?p NOT IN (prov:wasDerivedFrom, ex:at)) }}")
    found = sorted(str(row["o"]).partition("^^")[0].replace('"', "") for row in rows.solutions())
    assert found == ["2", "7", f"<{EX}A>", f"<{EX}B>", "B@en", "B@fr", "a", "b", "x", "y", "z"]
    conflicts = mart.info().build.steps[-1].merge.conflicts
    assert [each.property.removeprefix(EX) for each in conflicts] == ["at", "name", "size"]


def test_settings_that_cannot_work_are_named(mart, derive):
    for settings, message in [
        ({"conflicts": "newest"}, "Nothing tells which member is the newest"),
        ({"recency": "shop:Orders.id"}, "recency counts only"),
        ({"same_properties": ["rdfs:label :a", ":b rdfs:label"]}, "has rdfs:label twice"),
        ({"links": "nowhere:is"}, "known prefix"),
    ]:
        with pytest.raises(UsageError, match=message):
            derive("merge", **settings)
    before = sorted(exported(mart).splitlines())
    assert "nothing was merged" in derive("merge").notes[0] and sorted(exported(mart).splitlines()) == before
    for settings, name in [
        ({"sources": "shp"}, "shop"),
        ({"keep_all": "shop:Customer.nme"}, "shop:Customer.name"),
    ]:
        mart.layers.set_step("own", 1, **{"sources": ""} | settings)
        with pytest.raises(BuildFailedError, match=f'Did you mean "{name}"'):
            mart.refresh()


def test_counts_and_sums_of_sakila_equal_sqls(workspace, postgresql, sqlite):
    load_sakila(postgresql)
    customers = postgresql.rows("SELECT customer_id + 1000, lower(email) FROM customer")
    sqlite.run(
        "CREATE TABLE contact (id INTEGER PRIMARY KEY, email TEXT);"
        f"INSERT INTO contact VALUES {str(customers)[1:-1]}, {str([(n + 1000, e) for n, e in customers[:50]])[1:-1]}"
    )
    workspace.ingest(postgresql.url, name="sakila", tables=["customer", "payment*", "rental"])
    workspace.ingest(sqlite.url, name="crm")
    mart = workspace.graphmarts.create("mart", ["sakila", "crm"], activate=False)
    sides = {"from_class": "crm:Contact", "from_values": "crm:Contact.email", "to_class": "sakila:Customer"}
    mart.layers.add_step(
        "crm",
        "link",
        property="owl:sameAs",
        to_values="sakila:Customer.email",
        normalise="case",
        matches="many-to-one",
        **sides,
    )
    mart.layers.add_step("crm", "merge")
    mart.layers.add_step("crm", "infer")
    mart.activate()
    paid = "?p sakila:Payment.amount ?amount ; sakila:Payment.customer ?c . ?c a crm:Contact"
    assert scalar(mart, f"SELECT (SUM(?amount) AS ?n) {{ {paid} }}") == Decimal("67416.51")
    found = mart.query(
        f"SELECT ?id (COUNT(*) AS ?n) (SUM(?amount) AS ?sum) {{ {paid} ; sakila:Customer.customerId ?id }} GROUP BY ?id"
    )
    expected = postgresql.rows("SELECT customer_id, count(*), sum(amount) FROM payment GROUP BY 1 ORDER BY 1")
    assert sorted((row["id"], row["n"], row["sum"]) for row in found) == expected
    for pattern, table in [
        ("?c a sakila:Customer", "customer"),
        ("?r sakila:Rental.customer/crm:Contact.email ?e", "rental"),
    ]:
        assert [(scalar(mart, f"SELECT (COUNT(*) AS ?n) {{ {pattern} }}"),)] == postgresql.rows(
            f"SELECT count(*) FROM {table}"
        )
