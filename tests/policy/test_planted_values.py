"""Plants unique values, applies random rules and operations, and searches all that a reader can get."""

import io
import itertools
import random
import re
import zipfile
from contextlib import suppress

from graphingest import ConflictError, NotFoundError
from tests.support.graphs import BASE, FOR_OXIGRAPH, exported
from tests.support.web import web_client

COLUMNS = ("email", "ssn", "phone")
ROWS = (1, 2, 3)
PLANTED = re.compile(r"zq([a-z]+)(\d)v\d+x")
FIRST = """
CREATE TABLE person (id int PRIMARY KEY, rank int, email text, ssn text, phone text, user_pass text, memo text,
    email_key text AS (lower(email)) STORED, whole text AS (email_key || ssn));
CREATE TABLE pay (id int PRIMARY KEY, person_id int REFERENCES person, wage text);
CREATE VIEW card AS SELECT id AS n, email AS a, upper(ssn) AS b, user_pass AS c, memo AS d FROM person;
CREATE VIEW slip AS SELECT wage AS a, phone AS b, n FROM pay JOIN person p ON p.id = person_id JOIN card ON n = p.id;
"""
QUERIES = {"contact": "SELECT id AS n, phone AS a, whole AS b FROM person"}
ALL_TRIPLES = "SELECT * { { ?s ?p ?o } UNION { GRAPH ?g { ?s ?p ?o } } }"


class World:
    """A dataset under random changes, with a plain account of what must be hidden."""

    def __init__(self, workspace, first, second, seed):
        self.workspace, self.first, self.random = workspace, first, random.Random(seed)
        self.numbers = itertools.count(1)
        self.hidden_columns, self.hidden_rows = {"pass", "hash"}, set()
        self.editions, self.graphmarts, self.done = ["db"], [], []
        first.run(FIRST)
        for row in ROWS:
            first.run(
                f"INSERT INTO person (id, rank) VALUES ({row}, {row}); INSERT INTO pay VALUES ({row}, {row}, 'zqwage0v{row}x')"
            )
        self.change_source()
        second.run(
            "CREATE TABLE person (id int PRIMARY KEY, email text); INSERT INTO person VALUES (9, 'zqemail9v0x')"
        )
        self.dataset = workspace.ingest(first.url, name="db", tables="*", queries=QUERIES).dataset
        workspace.ingest(second.url, name="other", dataset="db")
        self.editions += ["db@run:1", "db@run:2"]
        self.save()
        self.blend()

    def change_source(self):
        version = next(self.numbers)
        planted = ", ".join(f"{each} = 'zq{each}' || id || 'v{version}x'" for each in COLUMNS)
        self.first.run(
            f"UPDATE person SET {planted}, user_pass = 'zqpass0v{version}x', memo = '$2b$12$zqhash0v{version}x{'a' * 40}'"
        )

    def _column(self):
        column = self.random.choice(sorted(set(COLUMNS) - self.hidden_columns) or [None])
        self.hidden_columns |= {column} - {None}
        return column

    def mask(self):
        self.dataset.jobs.set("person", mask=self._column())

    def drop(self):
        self.dataset.jobs.set("person", drop=self._column())

    def untick_column(self):
        self.workspace.sources["db"].choose_columns("person", leave=self._column() or ())

    def exclude_column(self):
        if column := self._column():
            self.workspace.ingest("db", exclude_columns=f"person.{column}", publish=False)

    def erase_column(self):
        if column := self._column():
            self.dataset.erase("person", column=column)

    def untick_table(self):
        self.workspace.sources["db"].choose_tables(leave="pay")
        self.hidden_columns.add("wage")

    def filter(self):
        self.dataset.jobs.set("person", filter="rank <> 2")
        self.hidden_rows.add("2")

    def erase_row(self):
        self.dataset.erase("person", key=3)
        self.hidden_rows.add("3")

    def publish(self):
        options = self.random.choice(
            [{}, {"load": "incremental"}, {"jobs": "contact"}, {"defer_store": True}]
        )
        self.editions.append(f"db@run:{self.dataset.publish(**options).number}")

    def save(self):
        with suppress(ConflictError):
            self.dataset.editions.save(
                name := f"s{next(self.numbers)}", defer_store=self.random.random() < 0.3
            )
            self.editions.append(f"db@{name}")

    def roll_back(self):
        with suppress(ConflictError, NotFoundError):
            self.dataset.editions.rollback(self.random.choice(self.editions[1:]).partition("@")[2])

    def blend(self):
        name = f"m{next(self.numbers)}"
        self.workspace.graphmarts.create(
            name, self.random.choice([each for each in self.editions if ":" not in each])
        )
        self.graphmarts.append(name)

    def run(self):
        hiding = [self.mask, self.drop, self.untick_column, self.exclude_column, self.erase_column]
        hiding += [self.untick_table, self.filter, self.erase_row]
        others = [self.change_source, self.publish, self.save, self.roll_back, self.blend]
        steps = self.random.sample(hiding, 3) + self.random.choices(others, k=5)
        self.random.shuffle(steps)
        for step in (*steps, self.publish, self.roll_back):
            self.done.append(step.__name__)
            step()

    def leaks(self, text):
        found = PLANTED.finditer(text.lower())
        return {each[0] for each in found if each[1] in self.hidden_columns or each[2] in self.hidden_rows}


def requests(app, world):
    """A request for every route, with each edition and graphmart wherever one can be named."""
    person, names = f"{BASE}db/Person/2", [*world.editions, *world.graphmarts]
    graphs = [f"{BASE}db/edition/{each.partition('@')[2] or 'default'}" for each in world.editions]
    queries = [
        ALL_TRIPLES,
        "SELECT * { GRAPH ?g { ?s ?p ?o } }",
        f"SELECT * {{ GRAPH ?g {{ ?s ?p ?o }} {FOR_OXIGRAPH} }}",
    ]
    named = [f"SELECT * FROM <{each}> {{ ?s ?p ?o }}" for each in graphs]
    named += [f"SELECT * {{ GRAPH <{each}> {{ ?s ?p ?o {FOR_OXIGRAPH} }} }}" for each in graphs]
    for rule, on in itertools.product(app.url_map.iter_rules(), names):
        name, _, edition = on.partition("@")
        kind = "datasets" if name == "db" else "graphmarts"
        path = {"kind": kind, "name": name, "part": "data", "job": "person", "table": "person", "number": 1}
        path |= {"table": "Person", "format": "csv"} if "format" in rule.arguments else {}
        page = {"edition": edition, "on": on, "old": on, "new": "db", "iri": person, "wait": 10, "q": "zq"}
        view = app.view_functions[rule.endpoint]
        if rule.endpoint.startswith("sparql."):
            everywhere = on == "db" and "name" not in rule.arguments
            asked = [{"query": each} for each in (*queries, *named * everywhere)] + [{"default": ""}]
            asked += [{key: each, "query": ALL_TRIPLES} for each in graphs * everywhere
                      for key in ("graph", "default-graph-uri", "named-graph-uri")]  # fmt: skip
            path["name"] = on
        else:
            known = getattr(view, "parameters", ())
            asked = [
                {k: v for k, v in (page | {"query": ALL_TRIPLES, "of": "Person"}).items() if v and k in known}
            ]
        url = rule.build({each: path.get(each, 1) for each in rule.arguments})[1]
        yield from (
            (min(rule.methods - {"HEAD", "OPTIONS"}, key="GET".__ne__), url, tuple(each.items()))
            for each in asked
        )


def all_text(response):
    if response.mimetype == "application/zip":
        with zipfile.ZipFile(io.BytesIO(response.data)) as archive:
            return str([archive.read(each) for each in archive.namelist()])
    return response.data.decode(errors="replace") + str(response.headers)


def pytest_generate_tests(metafunc):
    first = 100 * metafunc.config.getoption("--fault-seed")
    metafunc.parametrize(
        "seed", range(first, first + (40 if metafunc.config.getoption("--all-faults") else 2))
    )


def test_a_reader_finds_no_hidden_value_on_any_route(workspace, new_sqlite, seed):
    world = World(workspace, new_sqlite(), new_sqlite(), seed)
    world.run()
    token = {"Authorization": f"Bearer {workspace.access.add_token('reader')}"}
    seen = set()
    with web_client(workspace) as client:
        for method, url, arguments in dict.fromkeys(requests(client.application, world)):
            response = client.open(url, method=method, query_string=dict(arguments), headers=token)
            assert response.status_code < 500, (world.done, url, arguments, response.text)
            text = all_text(response)
            assert not world.leaks(text), (world.done, url, arguments)
            seen |= {each[0] for each in PLANTED.finditer(text.lower())}
    # The search does reach the data, and no more is hidden than was asked for.
    published = {each[0] for each in PLANTED.finditer(exported(world.dataset).decode().lower())}
    kept = {(column, str(row)) for column in set(COLUMNS) - world.hidden_columns for row in ROWS}
    assert {each for each in kept if each[1] not in world.hidden_rows} <= {
        PLANTED.match(v).groups() for v in published
    }
    assert seen >= published
