"""No output overwrites a source, an input or a file of the workspace."""

import io
import os
import zipfile
from pathlib import Path

import pytest

import graphingest
from graphingest.errors import GraphingestError, UsageError
from tests.support import servers

QUERY = "SELECT * { ?s ?p ?o } LIMIT 1"
ROWS = "id,name\n1,Ann\n2,Bob\n"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with sources of each kind, links to them, and a workspace whose data store is outside it."""
    home = tmp_path_factory.mktemp("outputs")
    for name in ("one.csv", "folder/a.csv", "tree/2024/day-1.csv", "elsewhere.csv", "odd.nt"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(ROWS)
    servers.sqlite_database(home / "db.sqlite").run(
        "CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES (1)"
    )
    (home / "folder/b.csv").symlink_to(home / "elsewhere.csv")
    workspace = graphingest.open(home / "workspace")
    workspace.data_store.set(home / "hot", cool_folder=home / "cool")
    workspace.ingest(home / "one.csv")
    for name in ("db.sqlite", "folder", "tree/**/day-*.csv"):
        workspace.sources.add(home / name)
    workspace.sources.add(home / "odd.nt", options={"format": "csv"})
    workspace.graphmarts.create("mart", ["one"], file=home / "mart.toml")
    (home / "link.csv").symlink_to(home / "one.csv")
    (home / "linked").symlink_to(home / "workspace")
    os.link(home / "folder/a.csv", home / "hard.csv")
    os.link(home / "workspace/records.sqlite", home / "hard.sqlite")
    return home


@pytest.fixture
def workspace(home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("GRAPHINGEST_WORKSPACE", str(home / "workspace"))
    return graphingest.open()


def content(path):
    return path.read_bytes() if path.exists() else None


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("one.csv", "is a file of source one"),
        ("link.csv", "is a file of source one"),
        ("folder/../one.csv", "is a file of source one"),
        ("odd.nt", "is a file of source odd"),
        ("folder/a.csv", "is a file of source folder"),
        ("hard.csv", "is a file of source folder"),
        ("elsewhere.csv", "is a file of source folder"),
        ("folder/new.csv", "would become a file of source folder"),
        ("tree/2024/day-1.csv", "is a file of source day"),
        ("tree/day-2.csv", "would become a file of source day"),
        ("db.sqlite", "is a file of source db"),
        ("db.sqlite-wal", "a file of source db"),
        ("db.sqlite-journal", "a file of source db"),
        ("workspace/records.sqlite", "inside the workspace"),
        ("workspace/accounts.json", "inside the workspace"),
        ("linked/records.sqlite", "inside the workspace"),
        ("hard.sqlite", "hard link to a file of the workspace"),
        ("mart.toml", "file of graphmart mart"),
    ],
)
def test_a_path_that_is_in_use_is_refused(workspace, name, reason):
    before = content(Path(name))
    with pytest.raises(UsageError, match=reason):
        workspace.export("one", name, format="nt")
    assert content(Path(name)) == before


def test_a_data_store_outside_the_workspace_is_refused(workspace):
    info = workspace.data_store.info()
    for path in (next(Path("hot").rglob("*.parquet")), Path(info.cool_files, "new.nt")):
        with pytest.raises(UsageError, match="inside the workspace's data store"):
            workspace.export("one", path, format="nt")
    with pytest.raises(UsageError, match="inside the workspace's data store"):
        workspace.backup(Path(info.cool_files, "backup"))


@pytest.mark.parametrize(
    "name", ["out.csv", "folder/out.nt", "tree/2024/sum.csv", "hot/out.nt", "workspace.nt"]
)
def test_any_other_path_is_written_and_replaced(workspace, name):
    Path(name).write_text("old")
    workspace.export("one", name, format="nt")
    assert '"Ann"' in Path(name).read_text()


WRITERS = {
    "query": lambda w, path: w.query(QUERY).write(path),
    "spreadsheet": lambda w, path: w.query(QUERY).write_spreadsheet(path),
    "export": lambda w, path: w.datasets["one"].export(path, format="nt"),
    "model": lambda w, path: w.datasets["one"].model.export(path, format="nt"),
    "graphmart": lambda w, path: w.graphmarts["mart"].export(path, format="nt"),
    "catalog": lambda w, path: w.catalog.export(path, format="nt"),
    "configuration": lambda w, path: w.datasets["one"].export_configuration(path),
    "edition": lambda w, path: w.export_edition("one", path),
    "patch": lambda w, path: w.patch("one", "one", path, format="rdf-patch"),
    "report": lambda w, path: w.validate("one", report=path, format="nt"),
    "rejects": lambda w, path: w.datasets["one"].jobs.export_rejects("one", path),
    "entity": lambda w, path: w.explorer["one"].describe("One/1", path, format="nt"),
    "convert": lambda w, path: w.convert("db.sqlite", path, format="nt"),
    "backup": lambda w, path: w.backup(path),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_every_writer_is_checked(workspace, writer):
    with pytest.raises(UsageError, match="is a file of source one"):
        WRITERS[writer](workspace, "one.csv")
    assert Path("one.csv").read_text() == ROWS


def test_the_inputs_of_a_call_are_refused(workspace, tmp_path):
    (own := tmp_path / "own.ttl").write_text("# mine")
    (rows := tmp_path / "rows.csv").write_text(ROWS)
    for call in (
        lambda: workspace.validate("one", shapes=own, report=own),
        lambda: workspace.convert("db.sqlite", own, mapping=own),
        lambda: workspace.convert(tmp_path, rows, format="nt"),
    ):
        with pytest.raises(UsageError, match="is an input"):
            call()
    assert (own.read_text(), rows.read_text()) == ("# mine", ROWS)


def test_the_query_command_checks_its_file_and_its_table(workspace, home, cli, tmp_path):
    (tmp_path / "q.rq").write_text(QUERY)
    assert "is an input" in cli("query", "-f", "q.rq", "--format", "csv", "-o", "q.rq", code=2).stderr
    assert "source one" in cli("query", QUERY, "--format", "table", "-o", home / "one.csv", code=2).stderr


def test_an_export_step_is_checked_when_it_is_added_and_when_it_runs(workspace, tmp_path):
    mart = workspace.graphmarts.create("exporting", ["one"])
    with pytest.raises(UsageError, match="source odd"):
        mart.layers.add_step("one", "export", file="odd.nt")
    with pytest.raises(UsageError, match="inside the workspace"):
        workspace.graphmarts.create("other", ["one"], file="workspace/allowed.json")
    mart.layers.add_step("one", "export", file=(later := tmp_path / "later.nt"))
    later.unlink(missing_ok=True)
    later.symlink_to(Path("one.csv").absolute())
    with pytest.raises(GraphingestError, match="source one"):
        mart.refresh()
    assert Path("one.csv").read_text() == ROWS


def test_what_a_graphmart_reads_is_written_only_by_the_step_that_exports_it(workspace, tmp_path):
    triple = "<urn:a> <urn:b> 1 ."
    reader = workspace.graphmarts.create("reader", ["one"], file=tmp_path / "reader.toml", activate=False)
    writer = workspace.graphmarts.create("writer", ["one"], activate=False)
    writer.layers.add_step("one", "export", file=tmp_path / "passed.ttl")
    for name in ("onto.ttl", "shapes.ttl", "passed.ttl"):
        (tmp_path / name).write_text(triple)
    reader.layers.add_step("one", "file", file=tmp_path / "onto.ttl")
    reader.layers.add_step("one", "validate", shapes=tmp_path / "shapes.ttl")
    reader.layers.add_step("one", "file", file=tmp_path / "passed.ttl")
    reader.layers.disable("one")
    for number, name in enumerate(("onto.ttl", "shapes.ttl", "passed.ttl"), 2):
        with pytest.raises(UsageError, match=f"input of step {number} of layer one in graphmart reader"):
            workspace.export("one", tmp_path / name)
        assert (tmp_path / name).read_text() == triple
    with pytest.raises(UsageError, match="input of step 2"):
        writer.layers.add_step("one", "export", file=tmp_path / "onto.ttl")
    writer.activate()
    assert '"Ann"' in (tmp_path / "passed.ttl").read_text()
    for name in ("reader", "writer"):
        workspace.graphmarts.remove(name)


@pytest.mark.parametrize("mode", ["ab", "wb"])
def test_an_open_file_keeps_what_is_written_before_and_after(workspace, tmp_path, mode):
    with (tmp_path / "my.log").open(mode, buffering=0) as log:
        (link := tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")  # As /dev/stdout is.
        log.write(b"earlier\n")
        workspace.query("SELECT (1 AS ?n) {}").write(link, "csv")
        log.write(b"later\n")
    assert (tmp_path / "my.log").read_text() == "earlier\nn\n1\nlater\n"


def test_an_archive_is_whole_in_a_file_that_is_open_for_appending(workspace, tmp_path):
    with (tmp_path / "all.zip").open("ab") as file:
        workspace.export_edition("one", f"/dev/fd/{file.fileno()}")
    with zipfile.ZipFile(tmp_path / "all.zip") as archive:
        assert archive.namelist() and archive.testzip() is None


def test_a_spreadsheet_goes_to_a_path_or_a_stream(workspace, tmp_path):
    result = workspace.query("SELECT (1 AS ?a) (2 AS ?b) {}")
    result.write_spreadsheet(str(tmp_path / "x.csv"))
    result.write_spreadsheet(tmp_path / "x.tsv")
    result.write_spreadsheet(stream := io.BytesIO())
    assert content(tmp_path / "x.csv") == stream.getvalue() == '"a","b"\r\n"1","2"\r\n'.encode("utf-8-sig")
    assert content(tmp_path / "x.tsv") == stream.getvalue().replace(b",", b"\t")
