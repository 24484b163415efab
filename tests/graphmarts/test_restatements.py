"""What a model says in several ways is hidden, and merged, as one fact."""

import pytest

from graphingest import BuildFailedError
from tests.graphmarts.test_steps import assert_is_consistent
from tests.support.graphs import exported, scalar

CINEMA = """
CREATE TABLE actor (id INTEGER PRIMARY KEY, first_name TEXT NOT NULL, last_name TEXT, code TEXT CHECK (code IS NOT NULL));
CREATE TABLE film (id INTEGER PRIMARY KEY, title TEXT);
CREATE TABLE film_actor (film_id INTEGER REFERENCES film, actor_id INTEGER REFERENCES actor, PRIMARY KEY (film_id, actor_id));
CREATE TABLE agent (id INTEGER PRIMARY KEY, name TEXT, code TEXT);
INSERT INTO actor VALUES (1, 'Annabel', 'Ash', 'a'), (2, 'Boris', 'Birch', 'b');
INSERT INTO film VALUES (1, 'Dawn'), (2, 'Dusk');
INSERT INTO film_actor VALUES (1, 1), (1, 2), (2, 1);
INSERT INTO agent VALUES (1, 'Miss Ash', 'a');
"""
LINK = {
    "property": "owl:sameAs",
    "from_class": "db:Agent",
    "from_values": "db:Agent.code",
    "to_class": "db:Actor",
    "to_values": "db:Actor.code",
}
NAMES = "DELETE WHERE { ?actor db:Actor.firstName ?name }"


@pytest.fixture
def build(workspace):
    def make(*steps):
        mart = workspace.graphmarts.create("mart", "db", activate=False)
        mart.layers.add("own")
        for kind, settings in steps:
            mart.layers.add_step("own", kind, **settings)
        mart.activate()
        return mart

    return make


@pytest.fixture
def cinema(ingest, sqlite):
    return ingest(sqlite, CINEMA)


def sparql(text):
    return "sparql", {"sparql": text}


def labels(mart, class_name="db:Actor"):
    return sorted(row["l"] for row in mart.query(f"SELECT ?l {{ [] a {class_name} ; rdfs:label ?l }}"))


def test_a_label_goes_with_a_value_that_it_is_made_from(cinema, build):
    mart = build(
        sparql("INSERT { ?a rdfs:label 'Lead' } WHERE { ?a db:Actor.id 1 }"),
        sparql("DELETE WHERE { ?a db:Actor.id 1 ; db:Actor.firstName ?name ; db:Actor.code ?code }"),
    )
    assert labels(mart) == ["Boris Birch", "Lead"]
    assert "rdfs:label" in mart.info().build.steps[-1].notes[0]
    assert mart.validate().conforms
    assert_is_consistent(mart)


def test_a_delete_that_misses_does_not_pass_for_the_label_that_it_would_take(cinema, build):
    with pytest.raises(BuildFailedError, match="hides nothing"):
        build(sparql("DELETE { ?a db:Actor.firstName 'Nobody' } WHERE { ?a a db:Actor }"))


@pytest.mark.parametrize("kind", ["merge", "infer"])
def test_a_label_also_goes_where_a_step_has_copied_it(cinema, build, kind):
    mart = build(("link", LINK), (kind, {}), sparql(NAMES))
    everywhere = mart.query("SELECT ?o { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }")
    texts = {str(row["o"]) for row in everywhere}
    assert "Miss Ash" in texts and not any("Annabel" in each or "Boris" in each for each in texts)


def test_an_entity_has_one_label_whatever_other_nodes_have(cinema, build):
    others = sparql("INSERT DATA { :other rdfs:label 'one', 'two' }")
    mart = build(others, ("link", LINK), ("merge", {}))
    assert labels(mart) == ["Annabel Ash", "Boris Birch"]


@pytest.mark.parametrize(
    "hidden",
    [
        "DELETE { ?row db:FilmActor.actor ?a } WHERE { ?row db:FilmActor.actor ?a . ?a db:Actor.id 1 }",
        "DELETE { ?row ?p ?o } WHERE { ?row db:FilmActor.actorId 1 ; ?p ?o }",
        "DELETE { ?film db:Film.actor ?a } WHERE { ?film db:Film.actor ?a . ?a db:Actor.id 1 }",
    ],
)
def test_a_link_goes_in_both_directions(cinema, build, hidden):
    mart = build(("link", LINK), ("merge", {}), sparql(hidden))
    for path in ("db:Film.actor", "^db:Actor.film"):
        found = mart.query(f"SELECT ?title ?id {{ [] db:Film.title ?title ; {path}/db:Actor.id ?id }}")
        assert list(found) == [{"title": "Dawn", "id": 2}]


@pytest.mark.parametrize("name", ["db:Capital.mayor", "db:City.mayor"])
def test_an_inherited_property_goes_under_both_names(ingest, postgresql, build, name):
    ingest(
        postgresql,
        "CREATE TABLE city (id int PRIMARY KEY, mayor text); "
        "CREATE TABLE capital (since int) INHERITS (city);"
        "INSERT INTO capital VALUES (1, 'Withheld')",
    )
    mart = build(sparql(f"DELETE WHERE {{ ?c {name} ?mayor }}"))
    assert "Withheld" not in str(exported(mart))
    assert scalar(mart, "SELECT ?id { [] db:City.id ?id }") == 1


def test_a_hidden_value_takes_its_subclass_and_its_last_concept(cinema, build):
    cinema.model.set("Actor.lastName", scheme=True, subclasses={"Ash": "Star"})
    cinema.publish()
    mart = build(sparql("DELETE WHERE { ?actor db:Actor.id 1 ; db:Actor.lastName ?name }"))
    assert scalar(mart, "SELECT ?name { [] a skos:Concept ; skos:prefLabel ?name }") == "Birch"
    assert b"#Star" in exported(cinema) and b"#Star" not in exported(mart)
    assert b"lastName/Ash" not in exported(mart)
