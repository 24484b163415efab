"""The `model` commands."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from graphingest.cli.application import Invocation, command, group
from graphingest.cli.listing import Dataset, as_pairs
from graphingest.cli.output import note, print_table, printable
from graphingest.cli.reports import count_changes, print_changes, show_edit
from graphingest.errors import UsageError

models = group("model", "A dataset's classes and properties: their versions, and your edits.")

Term = Annotated[str, Argument(metavar="TERM", help="Class, Class.property or table.column.")]


@command(models, "show")
def show_model(
    call: Invocation,
    dataset: Dataset,
    version: Annotated[int | None, Option(metavar="NUMBER", help="Default: the newest.")] = None,
) -> None:
    """List the classes and properties."""
    info = call.workspace.datasets[dataset].model.info(version)

    def short(iri: str | None) -> str:
        return info.short(iri) if iri else ""

    def as_text() -> None:
        rows = [(short(iri), "", short(kind), "") for iri, kind in info.mapped_terms.items()]
        for each in info.classes:
            rows.append((f":{each.name}", each.label, short(each.external), "deprecated" * each.deprecated))
            for member in each.properties:
                state = "deprecated" if member.deprecated else "" if member.filled else "not filled"
                rows.append(
                    (f"  {short(member.iri)}", member.label, " or ".join(map(short, member.ranges)), state)
                )
        print(f"Version {info.version} of <{info.namespace}>\n")
        print_table(["term", "label", "type", "state"], rows)

    call.show(info, as_text)


@command(models, "export")
def export_model(
    call: Invocation,
    dataset: Dataset,
    part: Annotated[str, Option("--part", metavar="PART", help="model, mapping or shapes.")] = "model",
    format: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="turtle, nt, xml or jsonld.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The file to write.")
    ] = None,
) -> None:
    """Write the model as it is now, with edits that are not published yet."""
    call.workspace.datasets[dataset].model.export(output or sys.stdout.buffer, part=part, format=format)


@command(models, "versions")
def list_versions(call: Invocation, dataset: Dataset) -> None:
    """List the model's versions."""
    found = call.workspace.datasets[dataset].model.versions()
    rows = ((each.version, each.made_at, each.cause, count_changes(each.changes)) for each in found)
    call.show(found, lambda: print_table(["version", "made", "by", "changes"], rows))


@command(models, "history")
def show_history(call: Invocation, dataset: Dataset, term: Term) -> None:
    """Show how a class or property has changed."""
    found = call.workspace.datasets[dataset].model.history(term)
    rows = ((v.version, v.made_at, v.cause, c.name, c.action, c.detail) for v in found for c in v.changes)
    call.show(found, lambda: print_table(["version", "made", "by", "name", "change", "detail"], rows))


@command(models, "diff")
def diff_models(
    call: Invocation,
    dataset: Dataset,
    old: Annotated[int | None, Argument(metavar="[OLD]", help="Default: the one before NEW.")] = None,
    new: Annotated[int | None, Argument(metavar="[NEW]", help="Default: the newest.")] = None,
) -> None:
    """Compare two versions of the model."""
    changes = call.workspace.datasets[dataset].model.diff(old, new)
    call.show(changes, lambda: print_changes(changes) if changes else print("The versions are the same."))


@command(models, "set")
def set_term(
    call: Invocation,
    dataset: Dataset,
    term: Term,
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Another name in this model.")] = None,
    iri: Annotated[
        str | None,
        Option(
            "--iri", metavar="IRI", help="An external term: replaces a property, and adds a type to a class."
        ),
    ] = None,
    label: Annotated[str | None, Option(metavar="TEXT", help="Its rdfs:label.")] = None,
    comment: Annotated[str | None, Option(metavar="TEXT", help="Its rdfs:comment.")] = None,
    type: Annotated[
        str | None,
        Option(
            "--type",
            metavar="TYPE",
            help="string, integer, decimal, double, boolean, date, time or dateTime.",
        ),
    ] = None,
    language: Annotated[str | None, Option(metavar="TAG", help="A language tag for the values.")] = None,
    codes: Annotated[
        list[str] | None, Option("--code", metavar="VALUE=IRI", help="The IRI for a value. Repeatable.")
    ] = None,
    iri_template: Annotated[
        str | None, Option(metavar="TEMPLATE", help="An IRI for every value, which goes in place of {}.")
    ] = None,
    ignored: Annotated[
        bool | None, Option("--ignore/--no-ignore", help="Whether to leave the property out.")
    ] = None,
) -> None:
    """Edit a class or property.

    The edit shows at the next publish, and stays when the source is ingested again.
    """
    plan = call.workspace.datasets[dataset].model.set(
        term,
        name=name,
        iri=iri,
        label=label,
        comment=comment,
        type=type,
        language=language,
        codes=as_pairs(codes, "--code", "VALUE=IRI") or None,
        iri_template=iri_template,
        ignored=ignored,
    )
    show_edit(call, plan)


@command(models, "reset")
def reset_term(
    call: Invocation,
    dataset: Dataset,
    term: Term,
    fields: Annotated[
        list[str] | None, Argument(metavar="[FIELD]...", help="Such as label or codes. Default: all.")
    ] = None,
) -> None:
    """Take back the edits of a class or property."""
    show_edit(call, call.workspace.datasets[dataset].model.reset(term, *fields or ()))


@command(models, "edits")
def list_edits(call: Invocation, dataset: Dataset) -> None:
    """List your edits, and whether each applies."""
    found = call.workspace.datasets[dataset].model.edits()

    def described(values: dict[str, object]) -> str:
        return ", ".join(key if key == "mapping" else f"{key} = {value}" for key, value in values.items())

    rows = (
        (each.kind, each.name, described(each.values), each.fault or each.idle or "applies") for each in found
    )
    empty = printable(f"The model of {dataset} has no edits. Make one with `graphingest model set`.")
    call.show(found, lambda: print_table(["kind", "name", "edit", "state"], rows) if found else note(empty))


@command(models, "import")
def import_ontology(
    call: Invocation,
    arguments: Annotated[
        list[str],
        Argument(metavar="[DATASET] FILE", help="The dataset may be left out if there is only one."),
    ],
    name: Annotated[str | None, Option("--name", metavar="NAME", help="Default: the file's.")] = None,
) -> None:
    """Load your own ontology, in Turtle, N-Triples or RDF/XML.

    It becomes part of the model, its prefixes can be used in edits, and edits are checked against it.
    """
    *named, file = arguments
    if len(candidates := named or [each.name for each in call.workspace.datasets.list()]) != 1:
        raise UsageError("Name one dataset and one file.", "Write: graphingest model import DATASET FILE")
    show_edit(call, call.workspace.datasets[candidates[0]].model.import_ontology(file, name=name))


@command(models, "axiom")
def add_axiom(call: Invocation, dataset: Dataset, turtle: Annotated[str, Argument(metavar="TURTLE")]) -> None:
    """Add statements to the model, such as ':Customer rdfs:subClassOf foaf:Agent'."""
    show_edit(call, call.workspace.datasets[dataset].model.add_axiom(turtle))


@command(models, "forget")
def forget(call: Invocation, dataset: Dataset, name: Annotated[str, Argument(metavar="NAME|TURTLE")]) -> None:
    """Remove an imported ontology or an axiom."""
    show_edit(call, call.workspace.datasets[dataset].model.forget(name))
