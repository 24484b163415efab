"""Enters a command in the audit log, unless it only shows how things stand."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, cast

from graphingest.cli.output import note
from graphingest.errors import StorageError
from graphingest.options.access import AuditAction, Outcome

if TYPE_CHECKING:
    from graphingest.api import Workspace

# By a command's last word. Any other is a change.
_ACTIONS: dict[str, AuditAction | None] = {
    "query": "query",
    "sql": "query",
    **dict.fromkeys(["export", "deliver", "export-configuration", "backup", "rejects"], "export"),
    **dict.fromkeys(["instances", "entity", "sample", "diff", "profile", "validate"], "read"),
    **dict.fromkeys(["list", "show", "history", "versions", "edits", "builds", "log", "watch", "usage"]),
    **dict.fromkeys(["search", "find", "lineage", "origins", "check", "verify", "test", "convert"]),
    **dict.fromkeys(["serve", "mcp", "scheduler", "files", "tables", "restore"]),
}
_SELF_RECORDING = ("access ", "audit expire", "audit set")
_TARGETS = ("dataset", "graphmart", "edition", "owner", "source", "name")


@contextmanager
def audited(workspace: "Workspace", command: str, values: Mapping[str, object]) -> Iterator[None]:
    """Record the command when the block ends."""
    action = None if command.startswith(_SELF_RECORDING) else _ACTIONS.get(command.split()[-1], "change")
    if command == "search":  # Unlike the catalog's, it reads data. Its words are kept as a query's text is.
        action, values = (
            "query",
            {**values, "words": None, "text": " ".join(cast(list[str], values["words"]))},
        )
    outcome: Outcome = "failed"
    try:
        yield
        outcome = "done"
    finally:
        if action and not values.get("dry_run"):
            target = next((str(values[key]) for key in _TARGETS if values.get(key)), "")
            # A source can be given as a URL, which can hold a secret in many places.
            shown = {key: each for key, each in values.items() if each != target and "://" not in str(each)}
            owner, _, edition = ("" if "://" in target else target).partition("@")
            query = str(values.get("text") or "") if action == "query" else ""
            try:
                workspace.audit.record(
                    action,
                    command,
                    owner,
                    {**shown, "edition": edition or shown.get("edition")},
                    outcome,
                    query,
                )
            except StorageError as error:  # The command's own outcome stands.
                note(str(error))
