"""`kill -9` at random moments. Only a kill that meets a running operation counts."""

import os
import shutil
import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.faults.operations import FULL, OPERATIONS, REINGEST
from tests.faults.victims import forker
from tests.faults.world import read

_AFTER_A_WRITE_SECONDS = 0.05


def test_random_kills(world, random, rounds):
    idle = world.workspace.graphmarts.create("idle", activate=False)
    idle.layers.add("only")
    idle.layers.add_step("only", "sparql", sparql="INSERT DATA { <urn:a> <urn:b> 1 }")
    idle.activate()
    start = time.monotonic()
    world.perform(FULL)
    durations = {each.name: 1.5 * (time.monotonic() - start) for each in OPERATIONS}
    tally, groups = Counter(), set()
    with forker() as attempt:
        for _ in range(rounds(1, 64)):
            for operation in random.sample(OPERATIONS, len(OPERATIONS)):
                outcome, name = None, operation.name
                while outcome != "killed":
                    world.prepare(operation)
                    # Commits are brief, so every other kill is aimed at the moments around one.
                    writes, whole_group = random.choice([0, 0, 0, 1, 2, 2]), random.random() < 0.5
                    delay = (
                        random.random() ** 3 * _AFTER_A_WRITE_SECONDS
                        if writes
                        else random.random() * durations[name]
                    )
                    outcome, seconds, group = attempt(
                        world.workspace.path, operation, writes, delay, whole_group
                    )
                    assert outcome != "failed", f"{name} failed by itself"
                    groups.add(group)
                    # The range grows until it takes in the operation's end, however busy the machine is.
                    durations[name] = 1.1 * seconds if outcome == "done" else 1.03 * durations[name]
                    if outcome == "done":
                        world.expect_done(operation)
                        tally["ended before the kill"] += 1
                is_new = world.judge(operation)
                tally.update(["kills", name, "of the group" if whole_group else "of the parent alone"])
                tally["after the commit of a new edition or build"] += is_new
                # Otherwise the next victim meets the leftovers. A changed schema cannot be left to a publish.
                if operation is REINGEST or random.random() < 0.25:
                    world.finish(operation)
            print(dict(sorted(tally.items())), flush=True)
    world.assert_recovered()
    deadline = time.monotonic() + 10
    while orphans := list(_members(groups)):
        assert time.monotonic() < deadline, orphans
        time.sleep(0.1)


def test_a_half_deleted_store_of_a_past_run_is_not_read(world, monkeypatch):
    def stop_halfway(folder):
        (folder / "CURRENT").unlink(missing_ok=True)
        raise OSError

    world.perform(FULL)
    read(world.workspace, "db@run:1", "oxigraph")
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", stop_halfway)
        world.workspace.store.sync()
    assert read(world.workspace, "db@run:1", "oxigraph") == world.expected["db@run:1"]


def _members(groups):
    for process in psutil.process_iter():
        with suppress(ProcessLookupError, psutil.Error):
            if os.getpgid(process.pid) in groups and process.status() != psutil.STATUS_ZOMBIE:
                yield process
