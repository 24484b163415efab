"""The `graphmart` commands."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from graphingest.cli.application import Invocation, command, group
from graphingest.cli.listing import Graphmart, Name, Yes, as_pairs, confirm, show_removed
from graphingest.cli.output import counted, note, print_fields, print_table, printable
from graphingest.cli.reports import print_notes

if TYPE_CHECKING:
    from graphingest.api import Build, GraphmartInfo

graphmarts = group("graphmart", "Blends of editions, with links and derived triples, for one purpose.")
NoActivate = Annotated[bool, Option("--no-activate", help="Save the definition, and build nothing yet.")]
_FOLLOW_HELP = "Whether it refreshes itself after each publish of an edition that it follows."
_NAMED = 3


def _print_steps(build: "Build") -> None:
    rows = (
        (s.layer, s.number, s.kind, s.status, s.triples, s.hidden or None, float(s.seconds))
        for s in build.steps
    )
    print_table(["layer", "step", "kind", "status", "triples", "hidden", "seconds"], rows)


def _notes(build: "Build") -> Iterator[str]:
    for step in build.steps:
        place = f"Layer {step.layer}, step {step.number}"
        yield from (f"{place}: {text}" for text in step.notes)
        for label, side in zip(("from_class", "to_class"), step.sides, strict=False):
            counts = [f"{side.linked:,} linked"]
            for word, count, examples in (
                ("ambiguous", side.ambiguous, side.ambiguous_examples),
                ("unmatched", side.unmatched, side.unmatched_examples),
            ):
                named = ", ".join([*(f"<{each}>" for each in examples[:_NAMED]), *["..."] * (count > _NAMED)])
                counts.append(f"{count:,} {word}" + f" ({named})" * bool(count))
            yield f"{place}, {label}: {', '.join(counts)}."


def _show_build(call: Invocation, build: "Build") -> None:
    def as_text() -> None:
        _print_steps(build)
        size = (
            ""
            if build.triples is None
            else f" Graphmart {build.graphmart} has {counted(build.triples, 'triple')}."
        )
        print(f"\nBuild {build.number} {build.status} in {build.seconds or 0:.1f} s.{size}")

    call.show(build, as_text)
    print_notes(_notes(build))


def _report(call: Invocation, work: Callable[[], "Build"]) -> None:
    from graphingest.api import BuildFailedError

    try:
        _show_build(call, work())
    except BuildFailedError as error:
        _show_build(call, error.build)
        raise


def show_saved(call: Invocation, name: str) -> None:
    """Say that a definition has been saved, and what to do next."""
    info = call.workspace.graphmarts[name].info()
    verb = {"inactive": "activate", "stale": "refresh"}.get(info.status)
    advice = f" Run `graphingest graphmart {verb} {name}` to build it." if verb else ""
    call.show(info, lambda: print(printable(f"Saved in {info.file}.{advice}")))


@command(graphmarts, "create")
def create(
    call: Invocation,
    name: Name,
    editions: Annotated[
        list[str] | None,
        Option("--edition", metavar="EDITION", help="shop, which it follows, or shop@q3. Repeatable."),
    ] = None,
    file: Annotated[
        Path | None,
        Option("--file", metavar="FILE", help="Where to keep its TOML. Default: in the workspace."),
    ] = None,
    refresh_on_publish: Annotated[bool, Option("--refresh-on-publish", help=_FOLLOW_HELP)] = False,
    no_activate: NoActivate = False,
) -> None:
    """Make a graphmart with a layer for each edition, and build it. No rows are copied."""
    made = call.workspace.graphmarts.create(
        name, editions or (), file=file, refresh_on_publish=refresh_on_publish, activate=False
    )
    show_saved(call, name) if no_activate else _report(call, made.activate)


@command(graphmarts, "apply")
def apply(
    call: Invocation, file: Annotated[Path, Argument(metavar="FILE")], no_activate: NoActivate = False
) -> None:
    """Make or update a graphmart from a TOML file, and build it. Later commands edit that file in place."""
    made = call.workspace.graphmarts.apply(file, activate=False)
    show_saved(call, made.name) if no_activate else _report(call, made.activate)


def _status(info: "GraphmartInfo") -> str:
    return f"{info.status}: {'; '.join(info.reasons)}" if info.reasons else info.status


@command(graphmarts, "list")
def list_graphmarts(call: Invocation) -> None:
    """List the graphmarts, and whether each is active or stale."""
    found = call.workspace.graphmarts.list()
    rows = (
        (
            e.name,
            len(e.definition.layers),
            e.build and e.build.triples,
            e.build and e.build.started_at,
            _status(e),
        )
        for e in found
    )
    headers, empty = ["graphmart", "layers", "triples", "built", "status"], "There is no graphmart yet."
    call.show(found, lambda: print_table(headers, rows) if found else note(empty))


@command(graphmarts, "show")
def show(call: Invocation, name: Graphmart) -> None:
    """Show a graphmart's state, layers and steps."""
    info = call.workspace.graphmarts[name].info()

    def as_text() -> None:
        loaded = (
            e.name + f" (run {e.run})" * bool(e.run) for e in (info.build.editions if info.build else ())
        )
        print_fields(
            {
                "graphmart": name,
                "status": _status(info),
                "graph": f"<{info.graph}>",
                "prefix": f": <{info.namespace}>",
                "SPARQL endpoint": call.workspace.graphmarts[name].sparql_url(),
                "file": info.file,
                "refresh on publish": info.definition.refresh_on_publish,
                "build": info.build and info.build.number,
                "triples": info.build and info.build.triples,
                "editions": ", ".join(loaded),
            }
        )
        rows: list[tuple[object, ...]] = []
        for layer in info.definition.layers:
            rows += [] if layer.steps else [(layer.name, layer.enabled, None, None, None)]
            for number, step in enumerate(layer.steps, 1):
                values = step.model_dump(mode="json", exclude_defaults=True, exclude={"kind"})
                summary = " ".join(", ".join(f"{key} {value}" for key, value in values.items()).split())
                rows.append(
                    (layer.name, layer.enabled, number, step.kind, summary[:79] + "…" * (len(summary) > 79))
                )
        print()
        print_table(["layer", "on", "step", "kind", "settings"], rows)

    call.show(info, as_text)


@command(graphmarts, "set")
def set_graphmart(
    call: Invocation,
    name: Graphmart,
    refresh_on_publish: Annotated[
        bool | None, Option("--refresh-on-publish/--no-refresh-on-publish", help=_FOLLOW_HELP)
    ] = None,
    prefixes: Annotated[
        list[str] | None,
        Option("--prefix", metavar="NAME=IRI", help="A prefix for steps and queries. Repeatable."),
    ] = None,
) -> None:
    """Change a graphmart's settings."""
    pairs = as_pairs(prefixes, "--prefix", "NAME=IRI")
    call.workspace.graphmarts[name].set(refresh_on_publish=refresh_on_publish, prefixes=pairs)
    show_saved(call, name)


@command(graphmarts, "activate")
def activate(call: Invocation, name: Graphmart) -> None:
    """Build a graphmart, so that it answers queries."""
    _report(call, call.workspace.graphmarts[name].activate)


@command(graphmarts, "refresh")
def refresh(
    call: Invocation,
    name: Graphmart,
    afresh: Annotated[
        bool, Option("--afresh", help="Run all steps, even those whose inputs are the same.")
    ] = False,
) -> None:
    """Run the steps whose inputs have changed.

    The old build answers until the new one is whole, and stays if a step fails.
    """
    _report(call, lambda: call.workspace.graphmarts[name].refresh(afresh=afresh))


@command(graphmarts, "deactivate")
def deactivate(call: Invocation, name: Graphmart) -> None:
    """Drop a graphmart's build and free its files. Its definition stays."""
    (graphmart := call.workspace.graphmarts[name]).deactivate()
    call.show(graphmart.info(), lambda: print(f"Graphmart {name} is inactive."))


@command(graphmarts, "builds")
def list_builds(
    call: Invocation,
    name: Graphmart,
    number: Annotated[int | None, Argument(metavar="[NUMBER]", help="Show the steps of this one.")] = None,
) -> None:
    """List a graphmart's builds, or show one."""
    from graphingest.api import NotFoundError

    found = {each.number: each for each in call.workspace.graphmarts[name].builds()}
    if number is None:
        rows = (
            (b.number, b.status, b.started_at, b.seconds, b.triples, b.error and b.error.partition("\n")[0])
            for b in found.values()
        )
        headers = ["build", "status", "started", "seconds", "triples", "error"]
        call.show([*found.values()], lambda: print_table(headers, rows))
    elif number in found:
        _show_build(call, found[number])
        print_notes(filter(None, [found[number].error]))
    else:
        raise NotFoundError(f"Graphmart {name} has no build {number}.", known=map(str, found))


@command(graphmarts, "origins")
def origins(
    call: Invocation,
    name: Graphmart,
    subject: Annotated[str, Argument(metavar="SUBJECT")],
    predicate: Annotated[str, Argument(metavar="PREDICATE")],
    value: Annotated[str, Argument(metavar="OBJECT")],
) -> None:
    """Name the layers that a triple comes from. Write its terms as in SPARQL."""
    found = call.workspace.graphmarts[name].origins(subject, predicate, value)
    call.show(found, lambda: print(*found, sep="\n") if found else note("No layer has that triple."))


@command(graphmarts, "remove")
def remove(call: Invocation, name: Graphmart, yes: Yes = False) -> None:
    """Delete a graphmart with its builds and saved queries. No edition changes."""
    confirm(yes, f"Remove graphmart {call.workspace.graphmarts[name].name}?")
    call.workspace.graphmarts.remove(name)
    show_removed(call, "graphmart", name)
