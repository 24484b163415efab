"""The Python call for each command."""

from collections.abc import Mapping, Sequence

_HANDLES = {
    "access": "workspace.access",
    "audit": "workspace.audit",
    "catalog": "workspace.catalog",
    "dataset": "dataset",
    "edition": "dataset.editions",
    "erasure": "dataset.erasures",
    "explorer": "workspace.explorer[edition]",
    "graphmart": "graphmart",
    "graphmart layer": "graphmart.layers",
    "job": "dataset.jobs",
    "model": "dataset.model",
    "run": "workspace.runs",
    "saved-query": "dataset.saved_queries",
    "source": "source",
    "store": "workspace.store",
    "task": "task",
    "workspace": "workspace",
}
# How many of a command's arguments name its handle.
_OWN_HANDLES = {"dataset": 1, "graphmart": 1, "source": 1, "task": 2}
_VERBS_OF_COLLECTIONS = ("list", "add", "create", "apply", "test", "upload", "remove")
# Some of a command's options may belong to a further call.
_OTHERS = {
    "publish": ["dataset.publish()"],
    "verify": ["dataset.verify()"],
    "erase": ["dataset.erase()"],
    "query": ["workspace.query()", "result.write()", "dataset.saved_queries.run()"],
    "sql": ["workspace.sql()", "result.write()"],
    "diff": ["workspace.diff()", "workspace.patch()"],
    "serve": ["graphingest.serve()"],
    "mcp": ["graphingest.serve_mcp()"],
    "scheduler": ["workspace.tasks.scheduling()"],
    "catalog lineage": ["workspace.catalog.lineage()", "workspace.catalog.last_change()"],
    "dataset import": ["workspace.datasets.import_files()"],
    "edition export": ["workspace.export_edition()"],
    "explorer find": ["workspace.explorer.find()"],
    "graphmart step add": ["graphmart.layers.add_step()"],
    "graphmart step set": ["graphmart.layers.set_step()"],
    "graphmart step remove": ["graphmart.layers.remove_step()"],
    "job rejects": ["dataset.jobs.rejects()", "dataset.jobs.export_rejects()"],
    "model import": ["dataset.model.import_ontology()"],
    "model suggest": ["dataset.model.suggest()", "dataset.model.accept()"],
    "source keys": ["source.keys()", "source.change_keys()"],
    "task add": ["source.tasks.add()"],
    "task remove": ["task.remove()"],
    "task run": ["task.run()", "task.resend()"],
    "workspace show": ["workspace.settings()", "workspace.data_store.info()"],
    "workspace set": ["workspace.set()", "workspace.data_store.set()"],
}


def calls_of(command: str) -> list[str]:
    """What does a command's work in Python: `dataset.jobs.set()` for "job set"."""
    if command in _OTHERS:
        return _OTHERS[command]
    noun, _, verb = command.rpartition(" ")
    handle = _HANDLES.get(noun, "workspace")
    if verb == "show":
        return [f"{handle}.info()" if noun in (*_OWN_HANDLES, "model") else f"{handle}[...]"]
    if noun in _OWN_HANDLES and verb in _VERBS_OF_COLLECTIONS:
        handle = f"workspace.{noun}s"
    return [f"{handle}.{verb.replace('-', '_')}()"]


def python_call(command: str, arguments: Sequence[object], options: Mapping[str, object]) -> str:
    """A command, or options alone, as one writes it in Python. It is "" if only a terminal has it."""
    if "workspace" in options:
        return "graphingest.open(path)"
    if options.keys() & {"help", "debug", "json"}:
        return ""
    keywords = [f"{name}={'...' if value is None else repr(value)}" for name, value in options.items()]
    calls = []
    for call in calls_of(command) if command else ():
        handle, _, method = call.partition(".")
        given = [*map(repr, arguments)]
        if given and (count := _OWN_HANDLES.get(handle)):
            handle, given = f"workspace.{handle}s[{', '.join(given[:count])}]", given[count:]
        calls.append(f"{handle}.{method.removesuffix('()')}({', '.join([*given, *keywords])})")
    return " or ".join(calls) or f"`{', '.join(keywords)}`"
