"""A workspace that several teams share. All that no member may learn has the word SECRET in it."""

import sqlite3
from contextlib import closing, suppress

import graphingest

SECRET = "classified"
BASE = "https://graphingest.example"
SCRIPTS = {
    "shop": """
        CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT, city TEXT, tier TEXT);
        INSERT INTO customer VALUES (1, 'Ada', 'Paris', 'classified-tier'), (2, 'Bob', 'Rome', 'gold'), (3, 'Cy', 'Oslo', 'gold');
    """,
    "atlas": "CREATE TABLE place (id INTEGER PRIMARY KEY, name TEXT); INSERT INTO place VALUES (1, 'Paris');",
    # Only the graphmart `clean` is granted of this one.
    "crm": """
        CREATE TABLE classified_ledger (id INTEGER PRIMARY KEY, classified_sum INTEGER, classified_empty TEXT);
        CREATE TABLE account (
            id INTEGER PRIMARY KEY, name TEXT NOT NULL, classified_note TEXT, level INTEGER, classified_null TEXT,
            classified_ledger_id INTEGER REFERENCES classified_ledger
        );
        INSERT INTO classified_ledger VALUES (1, 987654321, NULL);
        INSERT INTO account VALUES (1, 'Acme', 'classified-1', 1, NULL, 1), (2, 'Acme', 'classified-2', 'classified-misfit', NULL, 1),
            (3, 'A classified client', 'classified-3', 987654321, NULL, NULL), (4, 'Zenith', NULL, 2, NULL, NULL);
    """,
    SECRET: """
        CREATE TABLE classified_table (id INTEGER PRIMARY KEY, classified_column TEXT, name TEXT);
        INSERT INTO classified_table VALUES (1, 'classified-value', 'Ada');
    """,
}
HIDING = [
    "DELETE { ?s ?p ?o } WHERE { ?s a crm:ClassifiedLedger ; ?p ?o }",
    "DELETE WHERE { ?s crm:Account.classifiedNote ?o }",
    "DELETE WHERE { ?s crm:Account.classifiedLedger ?o }",
    "DELETE WHERE { ?s crm:Account.classifiedLedgerId ?o }",
    'DELETE { ?s ?p ?o } WHERE { ?s crm:Account.name "A classified client" ; ?p ?o }',
]
# Each caller's role, and grants.
CALLERS = {
    "newcomer": ("member", {}),
    "analyst": ("member", {"clean": "reader"}),  # And `shop`, through a group.
    "steward": ("member", {"shop": "editor", "clean": "editor", "own": "editor"}),
    "reader": ("reader", {}),
    "admin": ("admin", {}),
}


def build(folder):
    """Gives the workspace, and the headers of each caller."""
    workspace = graphingest.open(folder / "workspace")
    (sources := folder / f"{SECRET}-sources").mkdir()
    for name, script in SCRIPTS.items():
        with closing(sqlite3.connect(sources / f"{name}.sqlite")) as db:
            db.executescript(script)
        workspace.ingest(sources / f"{name}.sqlite")
    shop, vault = workspace.datasets["shop"], workspace.datasets[SECRET]
    shop.editions.save("exposed")
    shop.jobs.set("customer", replace=[("tier", "classified-tier", "none")], drop="tier")
    shop.publish()
    shop.editions.save("q3")
    vault.editions.save(f"{SECRET}-edition")
    vault.saved_queries.save(f"{SECRET}-query", "ASK {}")
    workspace.catalog.set(SECRET, title=f"{SECRET} title", tags=[f"{SECRET}-tag"], owner=f"{SECRET} owner")
    workspace.datasets["crm"].model.add_axiom(":Account rdfs:seeAlso :ClassifiedLedger")
    workspace.datasets["crm"].publish()

    workspace.graphmarts.create(f"{SECRET}-mart", ["shop", "shop@q3", SECRET], refresh_on_publish=True)
    workspace.graphmarts.create("own", ["shop"])
    clean = workspace.graphmarts.create("clean", ["crm"], activate=False)
    clean.layers.add(layer := f"{SECRET}-layer")
    clean.layers.add_step(layer, "sparql", sparql=" ; ".join(HIDING))
    same = f"INSERT {{ <{BASE}/crm/Account/1> owl:sameAs <{BASE}/crm/Account/2> }} WHERE {{}}"
    clean.layers.add_step(layer, "sparql", sparql=same)
    clean.layers.add_step(layer, "merge")  # The misfit loses, and stays in a graph of unmerged triples.
    clean.activate()
    clean.layers.add_step(layer, "sparql", sparql="DELETE WHERE { ?s crm:Account.classifiedNote ?o }")
    with suppress(graphingest.GraphingestError):  # It hides nothing, so there is a failed build.
        clean.refresh()
    workspace.store.sync()
    with (
        closing(sqlite3.connect(sources / "shop.sqlite")) as db,
        db,
    ):  # The next publish refreshes a graphmart.
        db.execute("INSERT INTO customer VALUES (4, 'Di', 'Bern', 'classified-tier')")

    access, headers = workspace.access, {"public": {}}
    for name, (role, grants) in CALLERS.items():
        headers[name] = {"Authorization": f"Bearer {access.add_token(name, role=role)}"}
        for target, granted in grants.items():
            access.grant(name, target, role=granted)
    access.add_token(f"{SECRET}-token", role="member")
    access.add_group("sales", members=["analyst", f"{SECRET}-token"])
    access.grant("sales", "shop")
    access.grant("public", "atlas")
    return workspace, headers
