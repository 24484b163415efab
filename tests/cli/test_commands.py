import gzip
import json
import os
import pty
import subprocess
import sys
from importlib import import_module
from xml.etree import ElementTree

import psutil
import pytest
from pyoxigraph import DefaultGraph, parse

from graphingest import DataError
from graphingest.cli.head_start import start_child_for
from graphingest.storage.children import Child, stop_idle_children
from tests.support.graphs import ROOT, SHOP, exported, quads


def test_results_go_to_standard_output_and_notes_to_standard_error(cli, sqlite):
    sqlite.run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, secret TEXT); INSERT INTO t VALUES (7, 'n/a', 'x')"
    )
    done = cli("--json", "ingest", sqlite.url)
    assert json.loads(done.stdout)["jobs"][0]["triples"] == 3
    assert "t.secret looks like a credential" in done.stderr
    assert "t.n: 1 value does not fit xsd:integer, kept as text ('n/a' at key 7)" in done.stderr


def test_the_sample_query(cli, shop, shop_file):
    lines = cli("query", "--file", ROOT / "sample_data" / "top_customers.rq").stdout.splitlines()
    expected = shop_file.rows("""SELECT c.name, round(sum(l.quantity * l.unit_price), 2) FROM order_line l
        JOIN orders o ON o.id = l.order_id JOIN customer c ON c.id = o.customer_id
        WHERE o.status <> 'cancelled' GROUP BY c.id ORDER BY 2 DESC LIMIT 5""")
    assert [
        (name.strip(), float(total)) for name, total in (line.rsplit(" ", 1) for line in lines[2:])
    ] == expected


def test_data_cannot_drive_the_terminal(cli, shop):
    assert (
        "\\x1b[2J[bold]" in cli("query", "--file", "-", input=r'SELECT ("\u001b[2J[bold]" AS ?v) {}').stdout
    )


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("source list", "shop.sqlite"),
        ("source show shop", "order_line"),
        ("dataset list", "shop"),
        ("dataset show shop", "edition/default"),
        ("job list shop", "published"),
        ("job show shop orders", "succeeded"),
        ("run list shop", "succeeded"),
        ("run show 1", "run-000001"),
        ("workspace set --query-timeout 5", "5.0"),
        ("store rebuild", "526"),
        ("query ASK{}", "true"),
    ],
)
def test_each_command_has_a_text_and_a_json_form(cli, shop, command, expected):
    assert expected in cli(*command.split()).stdout
    assert expected in json.dumps(json.loads(cli(*command.split(), "--json").stdout))


def test_removing_everything(cli, shop, workspace):
    for command in ("job remove shop orders", "run remove 1", "dataset remove shop", "source remove shop"):
        assert cli(*command.split()).stdout.startswith("Removed")
    assert json.loads(cli("source", "list", "--json").stdout) == [] and not list(
        workspace.path.glob("data/*")
    )


def test_exit_codes(cli, shop, shop_file):
    cli("query", code=2)
    cli("export", "shop", "-o", "out.docx", code=2)
    cli("publish", code=2)
    assert 'Did you mean "shop"' in cli("publish", "shopp", code=1).stderr
    assert "Traceback" in cli("publish", "shopp", "--debug", code=1).stderr
    shop_file.run("DROP TABLE supplier")
    done = cli("publish", "shop", "--json", code=1)
    assert json.loads(done.stdout)["status"] == "partial" and "Job supplier failed" in done.stderr
    assert "(stale): supplier" in cli("query", "ASK {}").stderr


def test_export_in_every_format(shop, tmp_path):
    expected = {quad.triple for quad in quads(exported(shop))}
    for extension in ("nt", "nq", "ttl", "trig", "rdf", "jsonld"):
        shop.export(path := tmp_path / f"out.{extension}")
        found = list(parse(path=path))
        assert {quad.triple for quad in found} == expected
        assert isinstance(found[0].graph_name, DefaultGraph) == (extension not in ("nq", "trig"))


def test_convert_needs_no_workspace(cli, tmp_path):
    cli("convert", SHOP, "-o", "out.nt.gz")
    assert [path.name for path in tmp_path.iterdir()] == ["out.nt.gz"]
    assert quads(gzip.decompress((tmp_path / "out.nt.gz").read_bytes())) == quads(
        cli("convert", SHOP, "-o", "-").stdout
    )


def test_a_reader_that_stops_early_is_no_error(shop):
    done = subprocess.run(
        f"'{sys.executable}' -m graphingest export shop | head -1", shell=True, capture_output=True
    )
    assert (len(done.stdout.splitlines()), done.stderr) == (1, b"")


def test_help_loads_no_heavy_library():
    script = "import sys, graphingest.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"duckdb", "pyarrow", "sqlalchemy", "pydantic", "pyoxigraph"} & set(loaded)


@pytest.mark.parametrize(
    ("words", "module"), [("query", "sparql.worker"), ("graphmart refresh", "graphmarts.process")]
)
def test_a_child_that_got_a_head_start_is_the_one_that_is_used(words, module):
    stop_idle_children()
    start_child_for(words.split())
    started = {each.pid for each in psutil.Process().children()}
    child = Child.take(import_module(f"graphingest.{module}").serve)
    child.stop()
    assert child.process.pid in started


def test_long_work_shows_a_bar_on_a_terminal():
    script = """if True:
        import time
        from graphingest.cli.progress import TerminalProgress
        with TerminalProgress().task("Storing", "triples", 2000) as advance:
            advance(1000)
            time.sleep(2)
    """
    screen, terminal = pty.openpty()
    subprocess.run(
        [sys.executable, "-c", script], stderr=terminal, check=True, env=os.environ | {"TERM": "xterm"}
    )
    assert b"1,000 of 2,000 triples" in os.read(screen, 1 << 16)


def test_results_are_utf8_in_any_locale(cli, shop):
    environment = {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    assert "Café" in cli("query", "SELECT ?name { ?c :Customer.name ?name }", env=environment).stdout


def test_convert_does_not_overwrite_its_source(cli, shop_file):
    assert (
        "is an input" in cli("convert", "shop.sqlite", "--format", "nt", "-o", shop_file.url, code=2).stderr
    )


def test_xml_keeps_line_ends_and_refuses_what_it_cannot_hold(ingest, sqlite, tmp_path):
    dataset = ingest(
        sqlite, """CREATE TABLE "2020" ("1" TEXT); INSERT INTO "2020" VALUES ('a' || char(13, 10) || 'b')"""
    )
    writers = [dataset.export, lambda path: dataset.query("SELECT ?v { ?s :_2020.1 ?v }").write(path)]
    for write in writers:
        write(tmp_path / "out.xml")
        assert "a\r\nb" in ElementTree.parse(tmp_path / "out.xml").getroot().itertext()
    sqlite.run('UPDATE "2020" SET "1" = char(11)')
    dataset.publish()
    for write in writers:
        with pytest.raises(DataError, match="U\\+000B"):
            write(tmp_path / "bad.xml")
    assert not (tmp_path / "bad.xml").exists()
