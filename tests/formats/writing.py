"""Writes a small workspace in the current format, with its source and its answers: `make fixture`.

Once a format has been released, its archive is never written again.
"""

import gzip
import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow.parquet as pq

import graphingest
from graphingest.records.tables import FORMAT_VERSION
from tests.formats.answers import FOLDER, SOURCE_VARIABLE, facts, triples
from tests.support.graphs import ROOT
from tests.support.servers import sqlite_database

_TABLES = """
    CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT, code TEXT UNIQUE, credit DECIMAL(8,2), since DATE);
    INSERT INTO customer VALUES (1, 'Café Bleu', 'a', 10.5, '2020-02-29'), (2, 'To be erased', 'b', NULL, NULL),
        (3, 'Dock "3"', 'c', 'unknown', '2021-01-01');
    CREATE TABLE sale (id INTEGER PRIMARY KEY, code TEXT REFERENCES customer (code), card TEXT, total REAL, modified INTEGER);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20)
    INSERT INTO sale SELECT i, 'a', 'card ' || i, i / 4.0, -i FROM n;
    CREATE TABLE note (text TEXT); INSERT INTO note VALUES ('twice'), ('twice')
"""
_TICKETS = "id,account,topic\n1,CAFE BLEU,invoice\n2,Nobody,delivery\n"


def _live(workspace, source):
    """Use each feature that leaves something in a workspace."""
    source.run(_TABLES)
    shop = workspace.ingest(f"sqlite:///${{{SOURCE_VARIABLE}}}", name="shop").dataset
    shop.jobs.set("sale", cursor="modified", mask="card")
    shop.model.set("Customer", label="Buyer")
    shop.model.set("Sale.total", name="amount")
    shop.model.add_axiom(":Customer rdfs:subClassOf foaf:Agent")
    source.run("ALTER TABLE customer ADD city TEXT; UPDATE customer SET city = 'Lyon' WHERE id = 1")
    workspace.ingest("shop")
    shop.editions.save("opening", description="Before any increment")
    nightly = workspace.tasks.add("nightly", "transfer", source="shop", cron="@daily", incremental=True)
    for step in (1, 2, 3):
        source.run(
            f"UPDATE sale SET total = 0, modified = {step} WHERE id = {step}; DELETE FROM sale WHERE id = 21 - {step}"
        )
        nightly.run()
        if step == 2:
            workspace.store.clean(keep_versions=1, roll_up=True)
    shop.saved_queries.save("names", "SELECT ?name { ?c :Customer.name ?name }")
    workspace.catalog.set("shop", title="The shop")
    workspace.sources.upload("crm", ("ticket.csv", io.BytesIO(_TICKETS.encode())))
    workspace.ingest("crm")
    mart = workspace.graphmarts.create("blend", ["shop", "crm"], activate=False)
    mart.layers.add("derived")
    sides = {
        "from_class": "crm:Ticket",
        "from_values": ["crm:Ticket.account"],
        "to_class": "shop:Customer",
        "to_values": ["shop:Customer.name"],
    }
    mart.layers.add_step("derived", "link", property=":customer", normalise=["case", "accents"], **sides)
    mart.layers.add_step("derived", "sparql", sparql="DELETE WHERE { ?c shop:Customer.city ?city }")
    mart.layers.add_step("derived", "infer")
    mart.activate()
    mart.saved_queries.save("topics", "SELECT ?topic { ?t :customer ?c ; crm:Ticket.topic ?topic }")
    shop.erase("customer", key=2)
    shop.validate()
    workspace.access.add_token("viewer")


def _contents(path):
    """A file's bytes, and what they hold in compressed form."""
    yield path.read_bytes()
    if path.suffix == ".gz":
        yield gzip.decompress(path.read_bytes())
    if path.suffix == ".parquet":
        yield str(pq.read_table(path).to_pydict()).encode()


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def write():
    with TemporaryDirectory() as name, graphingest.open(Path(name, "workspace")) as workspace:
        source = sqlite_database(Path(name, "shop.sqlite"))
        os.environ[SOURCE_VARIABLE] = source.url
        _live(workspace, source)
        names = [
            "shop",
            "crm",
            "blend",
            "shop@opening",
            *(f"{run.dataset}@run:{run.number}" for run in workspace.runs),
        ]
        answers = {
            "triples": {each: triples(workspace, each, "export") for each in names},
            "facts": facts(workspace),
        }
        workspace.store.clean()
        for log in workspace.path.glob("store/*/LOG*"):  # RocksDB's diary has paths, and is never read.
            log.unlink()
        for path in (each for each in Path(name).rglob("*") if each.is_file()):
            for trace in (name, str(ROOT), sys.prefix):
                assert not any(trace.encode() in each for each in _contents(path)), f"{path} has {trace}"
        with tarfile.open(FOLDER / f"format-{FORMAT_VERSION}.tar.xz", "w:xz") as archive:
            for part in sorted(Path(name).iterdir()):
                archive.add(part, part.name, filter=_anonymous)
    text = json.dumps(answers, indent=1, ensure_ascii=False)
    (FOLDER / f"format-{FORMAT_VERSION}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    # RocksDB puts the host's name into each table file, so the work is done in a namespace with another.
    script = f"import socket; socket.sethostname('fixture'); from {__spec__.name} import write; write()"
    sys.exit(subprocess.call(["unshare", "--map-root-user", "--uts", sys.executable, "-c", script]))
