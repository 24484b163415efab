"""The `model` commands."""

import sys
from typing import Annotated, Literal, Unpack

from typer import Argument, Option

from graphingest import display
from graphingest.cli import arguments, options
from graphingest.cli.application import Invocation, command, group
from graphingest.cli.reports import show_edit
from graphingest.errors import UsageError
from graphingest.options.datasets import TermChanges

models = group("model", "A dataset's classes and properties, and your edits.")

Term = Annotated[str, Argument(metavar="TERM", help="Class, Class.property or table.column.")]


@command(models, "show")
def show_model(
    call: Invocation,
    dataset: arguments.Dataset,
    version: Annotated[int | None, Option(metavar="NUMBER", help="Default: the newest.")] = None,
) -> None:
    """List the classes and properties."""
    call.show(call.workspace.datasets[dataset].model.info(version))


@command(models, "export")
def export_model(
    call: Invocation,
    dataset: arguments.Dataset,
    part: Annotated[
        Literal["model", "mapping", "shapes"],
        Option("--part", metavar="PART", help="model, mapping or shapes."),
    ] = "model",
    format: options.DocumentFormat = None,
    output: options.Output = None,
) -> None:
    """Write the model as it is now, with edits that are not published yet."""
    call.workspace.datasets[dataset].model.export(output or sys.stdout.buffer, part=part, format=format)


@command(models, "versions")
def list_versions(call: Invocation, dataset: arguments.Dataset) -> None:
    """List the model's versions."""
    call.show(call.workspace.datasets[dataset].model.versions())


@command(models, "history")
def show_history(call: Invocation, dataset: arguments.Dataset, term: Term) -> None:
    """Show how a class or property has changed."""
    call.show(call.workspace.datasets[dataset].model.history(term))


@command(models, "diff")
def diff_models(
    call: Invocation,
    dataset: arguments.Dataset,
    old: Annotated[int | None, Argument(metavar="[OLD]", help="Default: the one before NEW.")] = None,
    new: Annotated[int | None, Argument(metavar="[NEW]", help="Default: the newest.")] = None,
) -> None:
    """Compare two versions of the model."""
    call.show(call.workspace.datasets[dataset].model.diff(old, new))


@command(models, "set")
def set_term(
    call: Invocation, dataset: arguments.Dataset, term: Term, **changes: Unpack[TermChanges]
) -> None:
    """Edit a class or property.

    The edit shows at the next publish, and stays when the source is ingested again.
    """
    show_edit(call, call.workspace.datasets[dataset].model.set(term, **changes))


@command(models, "reset")
def reset_term(
    call: Invocation,
    dataset: arguments.Dataset,
    term: Term,
    fields: Annotated[
        list[str] | None, Argument(metavar="[FIELD]...", help="Such as label or codes. Default: all.")
    ] = None,
) -> None:
    """Take back the edits of a class or property."""
    show_edit(call, call.workspace.datasets[dataset].model.reset(term, *fields or ()))


@command(models, "edits")
def list_edits(call: Invocation, dataset: arguments.Dataset) -> None:
    """List your edits, and whether each applies."""
    call.show(call.workspace.datasets[dataset].model.edits())


@command(models, "suggest")
def suggest_edits(
    call: Invocation,
    dataset: arguments.Dataset,
    ids: Annotated[
        list[str] | None,
        Argument(metavar="[ID]...", help="An id, a kind such as scheme, or a pattern. Default: all."),
    ] = None,
    accept: Annotated[bool, Option("--accept", help="Make ordinary edits of these suggestions.")] = False,
) -> None:
    """Propose edits, each with its evidence from the schema and the published data.

    The kinds are subtype, subclasses, scheme, iri, name and, once an ontology is imported, match.
    """
    model = call.workspace.datasets[dataset].model
    if accept:
        show_edit(call, model.accept(ids or None))
    else:
        found = model.suggest(ids or None)
        advice = [
            "",
            f"Take one with `graphingest model suggest {dataset} --accept ID`, or all without an ID.",
        ]
        call.show(found, [*display.changes.suggestion_list(found), *(advice if found else ())])


@command(models, "import")
def import_ontology(
    call: Invocation,
    words: Annotated[
        list[str],
        Argument(metavar="[DATASET] FILE", help="The dataset may be left out if there is only one."),
    ],
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Default: the file's.")] = None,
) -> None:
    """Load your own ontology, in Turtle, N-Triples or RDF/XML.

    It becomes part of the model, its prefixes can be used in edits, and edits are checked against it.
    """
    *named, file = words
    if len(candidates := named or [each.name for each in call.workspace.datasets.list()]) != 1:
        raise UsageError("Name one dataset and one file.", "Write: graphingest model import DATASET FILE")
    show_edit(call, call.workspace.datasets[candidates[0]].model.import_ontology(file, name=name))


@command(models, "add-axiom")
def add_axiom(
    call: Invocation, dataset: arguments.Dataset, turtle: Annotated[str, Argument(metavar="TURTLE")]
) -> None:
    """Add statements to the model, such as ':Customer rdfs:subClassOf foaf:Agent'."""
    show_edit(call, call.workspace.datasets[dataset].model.add_axiom(turtle))


@command(models, "forget")
def forget(
    call: Invocation, dataset: arguments.Dataset, name: Annotated[str, Argument(metavar="NAME|TURTLE")]
) -> None:
    """Remove an imported ontology or an axiom."""
    show_edit(call, call.workspace.datasets[dataset].model.forget(name))
