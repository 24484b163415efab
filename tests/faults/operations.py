"""The commands that faults interrupt. Each takes a workspace, and can be run again."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tests.faults.source import Source


@dataclass(frozen=True)
class Operation:
    """`change` is made to the source first. A clean-up has work once its plan has the `action`."""

    name: str
    run: Callable
    change: Callable | None = None
    action: str = ""
    settings: dict | None = None


def _publish(load, workspace):
    workspace.datasets["db"].publish(load=load)


def _ingest(workspace):
    workspace.ingest("db")


def _refresh(workspace):
    workspace.graphmarts["mart"].refresh()


def _run_task(name, workspace):
    workspace.tasks["db", name].run()


def _storage_task(name, action, **settings):
    return Operation(name, partial(_run_task, name), action=action, settings={"compact": False} | settings)


FULL = Operation("full publish", partial(_publish, "full"), Source.change_rows)
INCREMENTAL = Operation("incremental publish", partial(_publish, "incremental"), Source.change_rows)
REINGEST = Operation("re-ingest", _ingest, Source.change_schema)
REFRESH = Operation("refresh", _refresh)
RETENTION = _storage_task("retention", "delete", keep_versions=2, keep_increments=3, keep_runs=20)
ROLL_UP = _storage_task("roll-up", "roll up", roll_up=True)
COOLING = _storage_task("cooling", "cool", keep_hot=1)
COMPACTION = _storage_task("compaction", "compact", compact=True)
STORAGE_TASKS = (RETENTION, ROLL_UP, COOLING, COMPACTION)
OPERATIONS = (FULL, INCREMENTAL, REINGEST, REFRESH, *STORAGE_TASKS)
