"""What the tests of storage management share."""

import hashlib
import io
import json

from graphingest import NotFoundError

TABLE = """
    CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER, note TEXT, modified INTEGER);
    WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 200)
    INSERT INTO t SELECT i, i, hex(randomblob(8)), -i FROM s;
    CREATE TABLE u (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO u VALUES (1, 0)
"""


def change(database, step):
    """Insert, update and delete. One row changes every time, and a deleted key comes back."""
    database.run(f"""
        UPDATE t SET n = n + 1, modified = {step} WHERE id IN (100, {100 + step});
        DELETE FROM t WHERE id = {step};
        INSERT OR REPLACE INTO t VALUES ({1000 + step}, 0, 'new', {step}), ({step - 2}, NULL, 'back', {step})
    """)


def load(dataset, database, loads):
    """One run for each letter: f for a full load, i for an increment."""
    for letter in loads:
        change(database, dataset.runs.last().number)
        dataset.publish(load="full" if letter == "f" else "incremental")


def triples(workspace, edition):
    workspace.export(edition, stream := io.BytesIO())
    return sorted(stream.getvalue().splitlines())


def all_editions(workspace):
    """The triples of every edition of `db` that can be read, by name."""
    found, dataset = {}, workspace.datasets["db"]
    for name in (*(f"run:{run.number}" for run in dataset.runs), *(each.name for each in dataset.editions)):
        try:
            found[name] = triples(workspace, f"db@{name}")
        except NotFoundError as error:
            assert "has expired" in str(error)
    return found


def assert_manifests_hold(workspace):
    """Each file that a manifest names is there, with its checksum."""
    manifests = list((workspace.path / "data").glob("*/manifest.json"))
    assert manifests
    for path in manifests:
        manifest = json.loads(path.read_text())
        entries = [
            manifest["model"],
            *(e for j in manifest["jobs"] for e in (*j["parquet"], *j["increments"], *j["ntriples"])),
        ]
        for entry in filter(None, entries):
            assert hashlib.sha256((path.parent / entry["path"]).read_bytes()).hexdigest() == entry["sha256"]


def clean(workspace, **settings):
    """Without compaction, unless it is asked for."""
    return workspace.store.clean(**{"compact": False} | settings)


def done(report, action):
    return [(each.job, each.subject) for each in report.actions if each.action == action and each.job]
