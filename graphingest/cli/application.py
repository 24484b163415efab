"""The root command, the options that every command takes, and how errors end a command."""

import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from graphingest import __version__
from graphingest.cli.auditing import audited
from graphingest.cli.interrupts import INTERRUPTED
from graphingest.cli.options import as_pairs, as_parameter
from graphingest.cli.output import note, print_json, print_report
from graphingest.errors import GraphingestError, UsageError
from graphingest.options.declaration import Keyword, keyword_of, spread
from graphingest.reports.blocks import Block, Note
from graphingest.reports.reportable import report_of

if TYPE_CHECKING:
    from graphingest.api import Workspace

_STYLE: dict[str, Any] = {
    "no_args_is_help": True,
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
    "context_settings": {"help_option_names": ["--help", "-h"], "max_content_width": 110},
}
WorkspaceOption = Annotated[
    Path | None,
    typer.Option(
        "--workspace",
        metavar="DIR",
        help="The workspace. Default: GRAPHINGEST_WORKSPACE, or ./graphingest-workspace.",
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
DebugOption = Annotated[bool, typer.Option("--debug", help="Show a traceback with an error.")]

_FIRST = (
    "ingest",
    "publish",
    "query",
    "sql",
    "export",
    "serve",
    "source",
    "dataset",
    "model",
    "job",
    "run",
    "edition",
)


class _Commands(TyperGroup):
    def list_commands(self, ctx: object) -> list[str]:
        """What a new user needs comes first, and the rest by name."""
        return [*_FIRST, *sorted(self.commands.keys() - {*_FIRST})]


app = typer.Typer(cls=_Commands, **_STYLE)


@dataclass(frozen=True)
class Invocation:
    """What a command gets from the options that all share."""

    workspace: "Workspace"
    json: bool

    def show(self, result: object, report: str | Note | Iterable[Block] | None = None) -> None:
        """Print a result as its usual report or the one given, or else as JSON with the report's notes."""
        blocks = (
            [report] if isinstance(report, str | Note) else report_of(result) if report is None else report
        )
        if self.json:
            print_json(result)
        print_report(block for block in blocks if isinstance(block, Note) or not self.json)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"graphingest {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    workspace: WorkspaceOption = None,
    json: JsonOption = False,
    debug: DebugOption = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn databases and files into a versioned knowledge graph.

    Start with: graphingest ingest SOURCE
    """
    context.obj = workspace, json, debug


def keep_only(name: str) -> None:
    """Drop all other commands, if this is the name of one, since Typer would prepare every option of each."""
    commands = [each for each in app.registered_commands if each.name == name]
    groups = [each for each in app.registered_groups if each.name == name]
    if commands or groups:
        app.registered_commands, app.registered_groups = commands, groups
    elif name in ("--help", "-h", "--version"):  # These need no more than the commands' names and help.
        for command in app.registered_commands:
            command.callback = lambda: None
        for subcommands in filter(None, (each.typer_instance for each in app.registered_groups)):
            subcommands.registered_commands = []


def group(name: str, description: str, parent: typer.Typer = app) -> typer.Typer:
    """A command with subcommands."""
    subcommands = typer.Typer(help=description, **_STYLE)
    parent.add_typer(subcommands, name=name)
    return subcommands


def command(parent: typer.Typer, name: str) -> Callable[[Callable[..., None]], None]:
    """Register a function whose first parameter is an Invocation, adding the shared options to its own.

    Its other parameters are Typer's, or are declared in `graphingest.options`.
    """

    def register(function: Callable[..., None]) -> None:
        parent.command(name, help=inspect.getdoc(function))(_Command(function))

    return register


class _Command:
    """A command as Typer calls it. Its parameters are made when Typer asks, so only for the one that runs."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self.__name__ = function.__name__

    @functools.cached_property
    def _own(self) -> list[tuple[inspect.Parameter, Keyword | None]]:
        parameters = spread(inspect.signature(self._function).parameters.values())[1:]
        return [(each, keyword_of(each.name, each.annotation)) for each in parameters]

    @functools.cached_property
    def __signature__(self) -> inspect.Signature:
        own = [as_parameter(keyword, each.default) if keyword else each for each, keyword in self._own]
        context, *shared, _ = inspect.signature(self.__call__).parameters.values()
        return inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in (context, *own, *shared)])

    @property
    def __annotations__(self) -> dict[str, Any]:  # type: ignore[override]
        return {name: each.annotation for name, each in self.__signature__.parameters.items()}

    def __call__(
        self,
        context: typer.Context,
        workspace: WorkspaceOption = None,
        json: JsonOption = False,
        debug: DebugOption = False,
        **values: Any,
    ) -> None:
        root_workspace, root_json, root_debug = context.obj
        work = functools.partial(self._run, context.command_path.partition(" ")[2], values)
        _invoke(work, workspace or root_workspace, json or root_json, debug or root_debug)

    def _run(self, name: str, values: dict[str, Any], call: Invocation) -> None:
        for _, keyword in self._own:
            if keyword and keyword.kind == "pairs" and (texts := values[keyword.name]):
                values[keyword.name] = as_pairs(texts, keyword.flags[0], keyword.option.metavar)
        with audited(call.workspace, name, values):
            self._function(call, **values)


def _invoke(function: Callable[[Invocation], None], path: Path | None, json: bool, debug: bool) -> None:
    from graphingest.api import Workspace
    from graphingest.cli.progress import TerminalProgress

    try:
        with Workspace(path, progress=TerminalProgress()) as workspace:
            function(Invocation(workspace, json))
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants. Python must not flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (typer.Exit, typer.Abort):
        raise
    except KeyboardInterrupt:
        note("Interrupted.")
        raise typer.Exit(INTERRUPTED) from None
    except Exception as error:
        if debug:
            raise
        if isinstance(error, GraphingestError):
            note(str(error))
        else:
            note(
                f"Unexpected {type(error).__name__}: {str(error)[:500]}\nRun again with --debug to see where."
            )
        raise typer.Exit(2 if isinstance(error, UsageError) else 1) from None
