"""Starts the child process that a command will need, so that it imports its libraries while this one does."""

from collections.abc import Sequence

_STEPS, _QUERIES = "graphingest.graphmarts.process", "graphingest.sparql.worker"
_CHILDREN: dict[tuple[str, ...], str] = {
    ("query",): _QUERIES,
    ("sql",): _QUERIES,
    **{("graphmart", verb): _STEPS for verb in ("apply", "activate", "refresh")},
}


def start_child_for(arguments: Sequence[str]) -> None:
    """Start the child of the command with these arguments, if it has one. It ends with this process."""
    for words, module in _CHILDREN.items():
        if tuple(arguments[: len(words)]) == words and not {"--help", "-h"} & {*arguments}:
            from graphingest.storage.children import Child

            Child(f"{module}:serve").rest()
