"""`store check` finds damage in every file, and says what it touches."""

import json
import sqlite3
from contextlib import closing

from pyoxigraph import Store

from graphingest.index.checksums import seal_generation
from tests.backups.conftest import flip_a_byte
from tests.support.graphs import files_under


def test_every_data_file_is_checked(used):
    names = files_under(used.path / "data")
    assert used.store.check().files == len(names)
    for name in names:
        content = (path := used.path / "data" / name).read_bytes()
        flip_a_byte(path, 0)
        assert [each.file for each in used.store.check().damage] == [f"data/{name}"]
        path.write_bytes(content)


def test_the_command_names_the_editions_and_fails(used, cli):
    (used.path / "data/run-000001/parquet/t-0.parquet").unlink()
    (damage,) = json.loads(cli("store", "check", "--json", code=1).stdout)["damage"]
    assert (damage["dataset"], damage["table"], damage["fault"]) == ("db", "t", "It is missing.")
    assert damage["editions"] == ["db@first", "db@run:1"]


def test_damage_in_any_index_of_the_graph_store_is_found(used):
    used.store.compact()
    (generation,) = (used.path / "store").iterdir()
    for table in generation.glob("*.sst"):
        content = table.read_bytes()
        flip_a_byte(table, 10)
        assert [each.advice for each in used.store.check().damage] == ["Run `graphingest store rebuild`."]
        table.write_bytes(content)
    store = Store(generation)
    store.update("DELETE WHERE { GRAPH <https://graphingest.example/db/edition/first> { ?s ?p 'b' } }")
    store.flush()
    del store
    seal_generation(generation, None)  # As if a writer had made the mistake.
    (damage,) = used.store.check().damage
    assert damage.editions == ("db@first",) and "lacks 2 " in damage.fault
    used.store.rebuild()
    assert used.store.check()


def test_damaged_records_are_found(used):
    path = used.path / "records.sqlite"
    content = path.read_bytes()
    for statement in ("UPDATE components SET document = '{}'", "DELETE FROM vocabularies", None):
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.execute(statement) if statement else path.write_bytes(content[: len(content) // 2])
        assert [each.file for each in used.store.check().damage] == ["records.sqlite"]
        path.write_bytes(content)
