"""The command line. Libraries are imported inside the commands, so that `--help` is quick."""

# Each module registers its commands.
from graphingest.cli import datasets, publishing, querying, runs, sources, upkeep  # noqa: F401
from graphingest.cli.application import app


def main() -> None:
    """Run the command in `sys.argv`."""
    app(prog_name="graphingest")
