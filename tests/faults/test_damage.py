"""A damaged file gives the right answer or an error that names it, and the advice leads to recovery."""

import shutil
from functools import partial

import pytest

from graphingest import GraphingestError
from tests.faults.operations import INCREMENTAL
from tests.faults.world import READERS, read

_NAMES = ("db", "db@first", "mart")


def _flipped(content, random):
    position = random.randrange(len(content))
    return (
        content[:position] + bytes([content[position] ^ 1 << random.randrange(8)]) + content[position + 1 :]
    )


_HARMS = {
    "flipped": _flipped,
    "cut short": lambda content, random: content[: random.randrange(len(content))],
    "emptied": lambda content, random: b"",
    "missing": lambda content, random: None,
}


def _replace(path, content):
    path.unlink(missing_ok=True)  # It may be a hard link.
    if content is not None:
        path.write_bytes(content)


def _errors(world, readers=READERS):
    """What reading raises. All that it does not raise for must be right."""
    found = []
    for name in _NAMES:
        for reader in readers:
            try:
                assert read(world.workspace, name, reader) == world.expected[name], (name, reader)
            except GraphingestError as error:
                found.append(str(error))
    return found


def _harms(random, count):
    return [each for _ in range(count) for each in random.sample(sorted(_HARMS), len(_HARMS))]


def test_data_files(world, random, rounds):
    world.perform(INCREMENTAL)
    assert not _errors(world)
    files = sorted((world.workspace.path / "data").rglob("*.parquet"))
    for harm in _harms(random, rounds(1, 15)):
        content = (path := random.choice(files)).read_bytes()
        _replace(path, _HARMS[harm](content, random))
        errors = _errors(world)
        assert errors and all(f"{path} is missing or damaged" in each for each in errors), (harm, errors)
        _replace(path, content)
    assert not _errors(world)


def test_the_graph_store(world, random, rounds):
    store = world.workspace.path / "store"
    for harm in _harms(random, rounds(1, 15)):
        assert not _errors(world, ["oxigraph"])
        kind = random.choice(["*.sst", "*.sst", "MANIFEST-*", "CURRENT", "checksums.json"])
        path = random.choice(sorted(store.glob(f"*/{kind}")))
        _replace(path, _HARMS[harm](path.read_bytes(), random))
        world.workspace.close()  # The query's process has the sound file open.
        errors = _errors(world, ["oxigraph"])
        assert all("graphingest store rebuild" in each for each in errors), (harm, path, errors)
        world.workspace.store.rebuild()
    assert not _errors(world, ["oxigraph"])


def test_a_damaged_string_does_not_pass_for_an_unbound_one(world):
    query = 'SELECT ?total { ?s :Sale.total ?total FILTER CONTAINS(STR(?s), "Sale") }'
    for path in world.workspace.path.glob("store/*/*.sst"):
        if b"id2str" in (content := path.read_bytes()):  # Oxigraph's table of strings.
            _replace(path, bytes(100) + content[100:])
    with pytest.raises(GraphingestError, match="graphingest store rebuild"):
        world.dataset.query(query, engine="oxigraph")
    world.perform(INCREMENTAL)  # A publish loads a damaged store afresh.
    assert not _errors(world, ["oxigraph"])


def test_lost_records_cost_no_file(world, random):
    files = sorted((world.workspace.path / "data").rglob("*"))
    content = (path := world.workspace.path / "records.sqlite").read_bytes()
    for harm in ("cut short", "emptied", "missing"):
        _replace(path, _HARMS[harm](content, random))
        errors = _errors(world)
        assert errors and all("records are damaged" in each for each in errors), errors
        for command in (
            world.workspace.store.clean,
            partial(world.workspace.ingest, world.source.database.url),
        ):
            with pytest.raises(GraphingestError, match="records are damaged"):
                command()
    assert sorted((world.workspace.path / "data").rglob("*")) == files


def test_a_changed_name_in_the_records(world, tmp_path):
    world.workspace.backup(tmp_path / "backup")
    content = (path := world.workspace.path / "records.sqlite").read_bytes()
    for name in (b"Sale.total", b"graphingest.example", b"urn:spent"):
        _replace(path, content.replace(name, name.upper()))
        errors = _errors(world)
        assert errors and all("records are damaged" in each for each in errors), (name, errors)
        assert not world.workspace.store.check()
    _replace(path, content.replace(b"REFERENCES", b"\xd2EFERENCES"))
    assert "records are damaged" in _errors(world, ["export"])[0]
    shutil.rmtree(world.workspace.path)
    world.workspace.restore(tmp_path / "backup")
    assert not _errors(world)


def test_without_a_backup_a_dataset_can_be_removed(world):
    other = world.workspace.ingest(world.source.database.url, name="db", dataset="other").dataset
    for path in (world.workspace.path / "data").glob("run-000001/parquet/*"):
        _replace(path, _flipped(path.read_bytes(), world.random))
    with pytest.raises(GraphingestError, match="missing or damaged"):
        world.dataset.publish()
    world.workspace.graphmarts.remove("mart")
    world.workspace.datasets.remove("db")
    graphs = world.workspace.query("SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }", engine="oxigraph")
    assert (
        not [row for row in graphs if "/db/" in row["g"]] and world.workspace.store.check() and other.verify()
    )
