"""The Python call for each command, and the keyword for each option."""

import re

_HANDLES = {
    "access": "workspace.access",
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
_OWN_HANDLES = ("dataset", "graphmart", "source", "task")
_VERBS_OF_COLLECTIONS = ("list", "add", "create", "apply", "test", "upload", "remove")
# Some of a command's options may belong to a further call.
_OTHERS = {
    "publish": ["dataset.publish()"],
    "verify": ["dataset.verify()"],
    "erase": ["dataset.erase()"],
    "query": ["workspace.query()", "result.write()", "dataset.saved_queries.run()"],
    "diff": ["workspace.diff()", "workspace.patch()"],
    "serve": ["graphingest.serve()"],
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
    "source keys": ["source.keys()", "source.change_keys()"],
    "task add": ["source.tasks.add()"],
    "task remove": ["task.remove()"],
    "task run": ["task.run()", "task.resend()"],
    "workspace show": ["workspace.settings()", "workspace.data_store.info()"],
    "workspace set": ["workspace.set()", "workspace.data_store.set()"],
}
_REPEATED = re.compile(
    "allowed_host|class|code|edition|facet|folder|location|option|prefix|query|rename|schema|tag|variable|"
    "(exclude_|remove_)?(column|job|table)"
)
_ALSO_SINGLE = ("--column", "--location")
_NOUNS = "|".join(sorted([*_HANDLES, "graphmart step"], reverse=True))
_IN_BACKTICKS = re.compile(rf"`(?:graphingest )?((?:{_NOUNS}) [a-z][a-z-]*|(?<=graphingest )[a-z-]+)[^`]*`")
_OPTION = re.compile(r"(?<![\w-])--(?!help|debug)[a-z][a-z-]*+(?! options)")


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


def keywords_of(option: str) -> list[str]:
    """The keyword for an option. One that some commands let repeat also has a plural."""
    name = option.removeprefix("--").removeprefix("no-").replace("-", "_")
    plural = re.sub("y$", "ie", name) + ("es" if name.endswith(("s", "x")) else "s")
    return [name, plural] if _REPEATED.fullmatch(name) else [name]


def commands_in(text: str) -> list[str]:
    """The commands that a message names."""
    return [*dict.fromkeys(_IN_BACKTICKS.findall(text))]


def options_in(text: str) -> list[str]:
    """The options that a message names."""
    return [*dict.fromkeys(_OPTION.findall(text))]


def in_python(text: str) -> list[str]:
    """A sentence that translates the commands and options in a message, if it has any."""
    meanings = [f"`{command}` is {' or '.join(calls_of(command))}" for command in commands_in(text)]
    for option in options_in(text):
        value = "False" if option.startswith("--no-") else ""
        keywords = keywords_of(option)[0 if option in _ALSO_SINGLE else -1 :]
        meaning = " or ".join(f"`{keyword}={value}`" for keyword in keywords)
        meanings.append(f"{option} is {'graphingest.open(path)' if option == '--workspace' else meaning}")
    return [f"In Python, {'; '.join(meanings)}."] if meanings else []
