"""The command line. Libraries are imported inside the commands, so that `--help` is quick."""

import atexit
import gc
import io
import sys

# Each module registers its commands.
from graphingest.cli import (  # noqa: F401
    access,
    agents,
    audit,
    backups,
    catalog,
    datasets,
    delivery,
    editions,
    erase,
    explorer,
    graphmarts,
    ingest,
    jobs,
    keys,
    layers,
    models,
    publish,
    quality,
    query,
    runs,
    saved_queries,
    search,
    serve,
    source_setup,
    sources,
    tasks,
    upkeep,
)
from graphingest.cli.application import app, keep_only
from graphingest.cli.completion import finish_zsh_script, rejoin_editions
from graphingest.cli.head_start import start_child_for
from graphingest.cli.interrupts import exit_soon_after_interrupt

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    """Run the command in `sys.argv`."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Results are UTF-8 in every format, whatever the locale.
    # Imports make many objects and no garbage, and searching them is a seventh of a short command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    exit_soon_after_interrupt()
    start_child_for(sys.argv[1:])
    rejoin_editions()
    if "--install-completion" in sys.argv:
        atexit.register(finish_zsh_script)
    if len(sys.argv) > 1:
        keep_only(sys.argv[1])
    app(prog_name="graphingest")
