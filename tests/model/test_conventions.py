"""What a generated model has beyond the tables: labels, direct links, elements, typed texts and subclasses."""

import pytest
from pyoxigraph import RdfFormat

from graphingest.model.labels import label_columns
from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.sources.schema import Column, Table
from tests.support.graphs import converted, exported, quads, scalar, subjects, values
from tests.support.models import (
    OWL,
    assert_documents_agree,
    differences,
    objects,
    pairs,
    published_axioms,
)

FILMS = """
CREATE TABLE film (id int PRIMARY KEY, title varchar(40) NOT NULL UNIQUE, secret varchar(9));
CREATE TABLE actor (id int PRIMARY KEY, first_name varchar(20), last_name varchar(20), title varchar(9));
CREATE TABLE film_actor (actor_id int, film_id int, last_update timestamp NULL, PRIMARY KEY (actor_id, film_id),
  FOREIGN KEY (actor_id) REFERENCES actor (id), FOREIGN KEY (film_id) REFERENCES film (id));
INSERT INTO film VALUES (1, 'Alien', 'a'), (2, 'Brazil', 'b');
INSERT INTO actor VALUES (1, 'Ian', 'Holm', 'Sir'), (2, NULL, 'Weaver', NULL), (3, NULL, NULL, NULL);
INSERT INTO film_actor VALUES (1, 1, NULL), (1, 2, NULL), (2, 1, NULL);
"""
CAST = "?f rdfs:label ?a ; :Film.actor/rdfs:label ?b"
ROLES = "?x rdfs:label ?b ; :Actor.film/rdfs:label ?a"
ALL_ROLES = [("Alien", "Ian Holm"), ("Alien", "Weaver"), ("Brazil", "Ian Holm")]


@pytest.fixture
def films(ingest, sqlite):
    return ingest(sqlite, FILMS)


@pytest.mark.parametrize(
    ("table", "columns", "chosen"),
    [
        ("employees", "Title FirstName LastName", "FirstName LastName"),
        ("customers", "ContactName CompanyName ContactTitle", "CompanyName"),
        ("categories", "Description CategoryName", "CategoryName"),
        ("city", "district city", "city"),
        ("territories", "TerritoryDescription", "TerritoryDescription"),
        ("part", "p_brand p_name p_type", "p_name"),
        ("dim_product", "brand_name product_name", "product_name"),
        ("emp", "job ename", "ename"),
        ("routes", "route_desc route_short_name route_long_name", "route_long_name"),
        ("kunde", "name vorname", "vorname name"),
        ("client", "nom prenom", "prenom nom"),
        ("users", "first_name name login", "name"),
        ("superhero", "full_name superhero_name", "superhero_name"),
        ("superpowers", "power_name", "power_name"),
        ("order_status", "status_value", "status_value"),
        ("membership", "ship_name", ""),
        ("orders", "ShipName ShipCity", ""),
        ("customer_orders", "customer_name note", ""),
        ("payments", "description last", ""),
    ],
)
def test_the_label_is_a_name_or_title_of_the_rows_own(table, columns, chosen):
    texts = tuple(Column(name, "text", ValueType(Kind.STRING)) for name in columns.split())
    assert label_columns(Table(None, table, texts)) == tuple(chosen.split())


def test_rows_are_labelled_and_joined_directly(ingest, database):
    films = ingest(database, FILMS)
    assert objects(films, "label") == {
        "Film/1": ["Alien"],
        "Film/2": ["Brazil"],
        "Actor/1": ["Ian Holm"],
        "Actor/2": ["Weaver"],
    }
    assert pairs(films, CAST) == pairs(films, ROLES) == ALL_ROLES
    assert published_axioms(films, "Film.actor")["inverseOf"] == "Actor.film"
    assert len(subjects(films, "FilmActor")) == 3
    assert_documents_agree(films, database)


def test_a_label_is_chosen_once_and_can_be_edited(films, ingest, sqlite):
    ingest(sqlite, "ALTER TABLE film ADD COLUMN name text; UPDATE film SET name = 'other'")
    assert objects(films, "label")["Film/1"] == ["Alien"]
    plan = films.model.set("Film", label_from=["name", "id"])
    assert [each.detail for each in plan.breaking] == ["labelled by name and id"]
    films.model.set("actor", label_from=["none"])
    films.publish()
    assert objects(films, "label") == {"Film/1": ["other 1"], "Film/2": ["other 2"]}


def test_a_label_shows_nothing_that_is_hidden(films):
    films.jobs.set("actor", mask=["first_name"])
    films.model.set("Film.title", ignored=True)
    films.publish()
    assert objects(films, "label") == {"Actor/1": ["Holm"], "Actor/2": ["Weaver"]}
    films.erase("actor", column="last_name")
    assert b"Holm" not in exported(films) and b"Weaver" not in exported(films)


def test_direct_links_follow_filters_templates_increments_and_erasures(films, sqlite):
    films.jobs.set("film", subject="films/{title}", filter="id < 3")
    films.jobs.set("actor", filter="id <> 2")
    films.jobs.set("film_actor", mode="merge")
    films.publish()
    assert objects(films, "Film.actor") == {"films/Alien": ["Actor/1"], "films/Brazil": ["Actor/1"]}
    assert_documents_agree(films, sqlite)
    sqlite.run("DELETE FROM film_actor WHERE film_id = 2; INSERT INTO film_actor VALUES (3, 2, NULL)")
    films.publish(load="incremental")
    assert objects(films, "Actor.film") == {"Actor/1": ["films/Alien"], "Actor/3": ["films/Brazil"]}
    sqlite.run("UPDATE film SET title = 'Aliens' WHERE id = 1")
    films.publish(jobs=["film"])
    assert objects(films, "Film.actor") == {"films/Aliens": ["Actor/1"], "films/Brazil": ["Actor/3"]}
    films.erase("actor", key=["3"])
    assert objects(films, "Film.actor") == {"films/Aliens": ["Actor/1"]}


def test_only_a_table_that_says_nothing_else_gives_direct_links(ingest, sqlite):
    dataset = ingest(
        sqlite,
        """CREATE TABLE shop (id int PRIMARY KEY); CREATE TABLE item (id int PRIMARY KEY, shop text);
        CREATE TABLE line (shop_id int REFERENCES shop, item_id int REFERENCES item, quantity int);
        CREATE TABLE copy (id int PRIMARY KEY, shop_id int REFERENCES shop, item_id int REFERENCES item);
        CREATE TABLE loan (id int PRIMARY KEY, copy_id int REFERENCES copy);
        CREATE TABLE offer (id int PRIMARY KEY, shop_id int REFERENCES shop, item_id int REFERENCES item, created_at text);
        CREATE TABLE kit (item_id int REFERENCES item, part_id int REFERENCES item);
        INSERT INTO item VALUES (1, NULL), (2, NULL); INSERT INTO kit VALUES (1, 2), (1, 2), (1, NULL)""",
    )
    model = quads(exported(dataset, "model"), RdfFormat.TURTLE)
    inverses = {q.subject.value.partition("#")[2] for q in model if q.predicate.value == OWL + "inverseOf"}
    assert inverses == {"Shop.item", "Item.shopViaOffer", "Item.part", "Item.partOf"}
    assert objects(dataset, "Item.partOf") == {"Item/2": ["Item/1"]}


def test_direct_links_have_telling_names_and_stay(ingest, sqlite):
    dataset = ingest(
        sqlite,
        """CREATE TABLE river (name text PRIMARY KEY); CREATE TABLE area (id int PRIMARY KEY); CREATE TABLE author (id int PRIMARY KEY);
        CREATE TABLE source (river REFERENCES river, area REFERENCES area);
        CREATE TABLE mouth (river REFERENCES river, area REFERENCES area);
        CREATE TABLE au_river (au_id int REFERENCES author, river text REFERENCES river);
        INSERT INTO river VALUES ('Po'); INSERT INTO author VALUES (1); INSERT INTO au_river VALUES (1, 'Po')""",
    )
    river = next(each for each in dataset.model.info().classes if each.id == "River")
    assert {each.id for each in river.properties} == {"name", "areaViaSource", "areaViaMouth", "author"}
    assert objects(dataset, "label") == {"River/Po": ["Po"]}
    ingest(sqlite, "ALTER TABLE au_river ADD COLUMN pages int")
    assert objects(dataset, "Author.river") == {"Author/1": ["River/Po"]}


def test_a_films_page_names_its_actors_once(films, workspace):
    page = workspace.explorer["db"].entity("Film/1")
    cast = next(each for each in page.properties if each.name == "actor")
    assert page.label == "Alien" and [each.label for each in cast.values] == ["Ian Holm", "Weaver"]
    assert [each.name for each in page.incoming] == ["FilmActor.film"]


def test_arrays_give_a_typed_triple_for_each_element(ingest, postgresql):
    dataset = ingest(
        postgresql,
        r"""CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE DOMAIN score AS numeric(30, 3); CREATE DOMAIN tags AS text[];
        CREATE TABLE t (id int PRIMARY KEY, tags tags NOT NULL, n int8[], s score[], m mood[], b bool[], c char(3)[],
          d timestamptz[], f float8[], x bytea[], i interval[]);
        INSERT INTO t VALUES (1, ARRAY['a, b', 'NULL', NULL, '', 'q"\', E'l\n{}', 'a, b'], '[0:1][1:2]={{1,9007199254740993},{3,NULL}}',
          '{12345678901234567890.100}', '{glad}', '{t,f}', '{a}', '{"2020-01-02 03:04:05+01"}', '{1.5,Infinity}', '{"\\x00ff"}', '{"-1 day"}'),
          (2, '{}', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)""",
    )
    expected = {
        "tags": ["", "NULL", "a, b", "l\n{}", 'q"\\'],
        "n": [("1", "integer"), ("3", "integer"), ("9007199254740993", "integer")],
        "s": [("12345678901234567890.1", "decimal")],
        "m": ["glad"],
        "b": [("false", "boolean"), ("true", "boolean")],
        "c": ["a"],
        "d": [("2020-01-02T02:04:05Z", "dateTime")],
        "f": [("1.5E0", "double"), ("INF", "double")],
        "x": [("00FF", "hexBinary")],
        "i": [("-P1D", "duration")],
    }
    assert {name: objects(dataset, f"T.{name}") for name in expected} == {
        name: {"T/1": each} for name, each in expected.items()
    }
    assert scalar(dataset, "SELECT (SUM(?n) AS ?sum) { ?t :T.n ?n ; :T.m 'glad' }") == 9007199254740997
    assert_documents_agree(dataset, postgresql)


def test_elements_follow_increments_and_keep_what_does_not_fit(ingest, postgresql):
    dataset = ingest(
        postgresql,
        "CREATE TABLE t (id int PRIMARY KEY, d date[]); INSERT INTO t VALUES (1, '{2020-01-01,2020-01-02}'), (2, '{2021-01-01}')",
    )
    dataset.jobs.set("t", mode="merge")
    dataset.publish()
    postgresql.run("UPDATE t SET d = '{2020-01-02,infinity}' WHERE id = 1")
    run = dataset.publish(load="incremental")
    assert (run.added, run.removed) == (1, 1)
    assert objects(dataset, "T.d") == {
        "T/1": [("2020-01-02", "date"), "infinity"],
        "T/2": [("2021-01-01", "date")],
    }
    assert [(each.column, each.expected) for each in run.jobs[0].misfits] == [("d", "xsd:date")]
    assert len(list(dataset.query("SELECT ?d { ?t :T.d ?d }", engine="columnar"))) == 3


def test_sets_and_geometry_of_mariadb(ingest, mariadb):
    dataset = ingest(
        mariadb,
        """CREATE TABLE t (id int PRIMARY KEY, s SET('x y', 'z') NOT NULL, g geometry);
        INSERT INTO t VALUES (1, 'x y,z', ST_GeomFromText('POINT(1.5 2)', 4326)), (2, '', ST_GeomFromText('POINT(3 4)', 3857))""",
    )
    assert objects(dataset, "T.s") == {"T/1": ["x y", "z"]}
    assert {key: text for key, (text, _) in values(dataset, "T.g").items()} == {
        "1": "POINT(1.5 2)",
        "2": "<http://www.opengis.net/def/crs/EPSG/0/3857> POINT(3 4)",
    }
    assert_documents_agree(dataset, mariadb)


def test_intervals_are_durations_and_shapes_are_wkt(ingest, postgresql):
    dataset = ingest(
        postgresql,
        """CREATE TABLE t (id int PRIMARY KEY, i interval, p point, l lseg, o path, g polygon, b box);
        INSERT INTO t VALUES (1, '1 year 2 days 03:00:04.5', '(1.5,-2)', '((0,0),(1,1))', '((0,0),(1,1),(2,0))', '((0,0),(1,1),(2,0))', '((0,1),(2,3))');
        INSERT INTO t (id, i) VALUES (2, '-1 day -04:05'), (3, '0')""",
    )
    assert values(dataset, "T.i") == {
        "1": ("P1Y2DT3H4.5S", "duration"),
        "2": ("-P1DT4H5M", "duration"),
        "3": ("PT0S", "duration"),
    }
    shapes = [values(dataset, f"T.{name}")["1"] for name in "plogb"]
    assert {datatype for _, datatype in shapes} == {"http://www.opengis.net/ont/geosparql#wktLiteral"}
    assert [text for text, _ in shapes] == [
        *("POINT(1.5 -2)", "LINESTRING(0 0,1 1)", "LINESTRING(0 0,1 1,2 0,0 0)"),
        *("POLYGON((0 0,1 1,2 0,0 0))", "POLYGON((0 1,2 1,2 3,0 3,0 1))"),
    ]
    assert_documents_agree(dataset, postgresql)
    postgresql.run("UPDATE t SET i = '1 month -1 day' WHERE id = 3")  # XSD has no such duration.
    assert [each.expected for each in dataset.publish().jobs[0].misfits] == ["xsd:duration"]
    assert values(dataset, "T.i")["3"] == "P1M-1D"
    assert len(list(dataset.query("SELECT * { ?t :T.i ?i FILTER (datatype(?i) = xsd:duration) }"))) == 2


PADDED = """
CREATE TABLE language (code char(4) PRIMARY KEY, name char(20) NOT NULL); INSERT INTO language VALUES ('en', ' English'), ('fr', 'French');
CREATE TABLE film (id int PRIMARY KEY, language_code varchar(9) REFERENCES language); INSERT INTO film VALUES (1, 'en'), (2, 'fr ');
"""


def test_padding_is_no_part_of_a_value_except_by_the_standards(ingest, postgresql):
    dataset = ingest(postgresql, PADDED)
    assert values(dataset, "Language.name") == {"en": " English", "fr": "French"}
    assert values(dataset, "Film.language") == {"1": "Language/en", "2": "Language/fr"}
    assert_documents_agree(dataset, postgresql)
    assert b'"French              "' in converted(postgresql.url, direct=True)


def test_a_dataset_without_these_conventions_gets_them_through_a_plan(
    ingest, postgresql, workspace, monkeypatch
):
    with monkeypatch.context() as earlier:  # As a dataset of format 1 was bound.
        earlier.setattr("graphingest.sources.databases.postgresql_catalog._FORMS", {})
        earlier.setattr("graphingest.model.evolution.label_columns", lambda _: ())
        dataset = ingest(postgresql, PADDED + "INSERT INTO language VALUES ('la', 'Latin')")
        dataset.erase("language", key=["la  "])
    dataset.publish()
    dataset.editions.save("before")
    assert subjects(dataset, "Language") == ["Language/en%20%20", "Language/fr%20%20"]
    plan = workspace.ingest(postgresql.url, name="db", dry_run=True).plan
    assert differences(plan) >= {
        "class :Language changed",
        "job language changed!",
        "mapping language changed!",
    }
    ingest(postgresql)
    assert subjects(dataset, "Language") == ["Language/en", "Language/fr"]
    dataset.erase("language", key=["fr"])
    assert (
        scalar(workspace, "SELECT ?name { ?l :Language.name ?name }", dataset="db@before").strip()
        == "English"
    )


def test_inheriting_rows_answer_to_their_ancestors(ingest, postgresql):
    dataset = ingest(
        postgresql,
        """CREATE TABLE country (id int PRIMARY KEY); INSERT INTO country VALUES (1);
        CREATE TABLE city (id int PRIMARY KEY, name text NOT NULL, people int, country_id int NOT NULL REFERENCES country);
        CREATE TABLE capital (state text, PRIMARY KEY (id)) INHERITS (city);
        CREATE TABLE old_capital (until int, PRIMARY KEY (id)) INHERITS (capital);
        INSERT INTO city VALUES (1, 'Graz', 3, 1); INSERT INTO capital VALUES (1, 'Wien', 20, 1, 'AT');
        INSERT INTO old_capital VALUES (2, 'Bonn', 4, 9, 'DE', 1990)""",
    )
    for name in ("city", "capital"):
        asked = f"SELECT (SUM(?n) AS ?sum) {{ ?c a :{name.title()} ; :{name.title()}.people ?n }}"
        assert [(scalar(dataset, asked),)] == postgresql.rows(f"SELECT sum(people) FROM {name}")
    assert objects(dataset, "City.country") == {"Capital/1": ["Country/1"], "City/1": ["Country/1"]}
    assert published_axioms(dataset, "Capital.name")["subPropertyOf"] == "City.name"
    parents = "GRAPH ?g { ?a rdfs:subClassOf ?b FILTER isIRI(?b) }"
    assert [tuple(str(each).partition("#")[2] for each in pair) for pair in pairs(dataset, parents)] == [
        ("Capital", "City"),
        ("OldCapital", "Capital"),
    ]
    assert dataset.validate().conforms
    dataset.model.set("City.people", ignored=True)
    dataset.model.set("OldCapital.people", ignored=False)
    dataset.publish()
    assert exported(dataset).count(b".people") == 1 and values(dataset, "OldCapital.people")
    assert dataset.erase("city", key="Graz", by=["name"]).heirs == ("capital", "old_capital")
    assert subjects(dataset, "City") == ["Capital/1", "OldCapital/2"]  # Wien has the key that Graz had.
    dataset.erase("city", key=2)
    dataset.publish()
    assert subjects(dataset, "City") == ["Capital/1"] and b"Bonn" not in exported(dataset)
    dataset.jobs.set("city", mask=["name"])
    dataset.publish()
    assert b"Wien" not in exported(dataset)
