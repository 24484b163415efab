"""Commands that write, clean up and back up at the same time, beside a server that is kept busy."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import graphingest
from tests.faults.operations import FULL, INCREMENTAL, REFRESH, REINGEST, STORAGE_TASKS
from tests.faults.world import READERS, read


@contextmanager
def _served(workspace):
    command = [sys.executable, "-m", "graphingest", "--workspace", workspace.path, "serve", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stderr.readline().split()[-1]
        finally:
            process.terminate()
        assert "Traceback" not in process.stderr.read()


def _ask(endpoint):
    query = urlencode({"query": "CONSTRUCT WHERE { ?s ?p ?o }"})
    with urlopen(Request(f"{endpoint}?{query}", headers={"Accept": "application/n-triples"})) as response:
        return sorted(response.read().decode().splitlines())


def test_every_answer_and_backup_is_of_one_edition(world, random, tmp_path):
    states = {"db": [world.source.triples()], "mart": [world.source.blended()]}
    stopped, path, backups = threading.Event(), world.workspace.path, []

    def keep_reading(name, reader):
        """No answer is older than the one before it."""
        position = answers = 0
        while not stopped.wait(0.05):
            position, answers = states[name].index(reader(), position), answers + 1
        return answers

    def keep_doing(operations):
        with graphingest.open(path) as workspace:
            while not stopped.wait(0.2):
                random.choice(operations).run(workspace)

    def keep_backing_up():
        while not stopped.wait(0.5):
            backups.append(graphingest.open(path).backup(tmp_path / f"backup-{len(backups)}").path)

    with _served(world.workspace) as url, ThreadPoolExecutor(7) as pool:
        readers = [
            pool.submit(keep_reading, "db", lambda: _ask(f"{url}/datasets/db/sparql")),
            pool.submit(keep_reading, "mart", lambda: _ask(f"{url}/graphmarts/mart/sparql")),
            pool.submit(keep_reading, "db", lambda: read(world.workspace, "db", random.choice(READERS))),
            pool.submit(keep_reading, "mart", lambda: read(world.workspace, "mart", random.choice(READERS))),
        ]
        others = [pool.submit(keep_doing, each) for each in (STORAGE_TASKS, [REFRESH])]
        others.append(pool.submit(keep_backing_up))
        try:
            for operation in (FULL, INCREMENTAL, REINGEST, INCREMENTAL) * 12:
                operation.change(world.source)
                states["db"].append(world.source.triples())
                states["mart"].append(world.source.blended())
                operation.run(world.workspace)
        finally:
            stopped.set()
        answers = [each.result() for each in readers]
        for each in others:
            each.result()
    print(f"{sum(answers)} answers, {len(backups)} backups")
    assert all(answers) and backups
    for backup in backups[:: len(backups) // 10 + 1]:
        restored = graphingest.open(backup.with_suffix(".restored"))
        restored.restore(backup)
        assert restored.store.check().damage == ()
        assert all(read(restored, name, "export") in states[name] for name in states)
    assert read(world.workspace, "db", "oxigraph") == states["db"][-1] and world.workspace.store.check()
