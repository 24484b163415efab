"""The `profile` and `validate` commands."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from graphingest.cli.application import Invocation, app, command
from graphingest.cli.output import counted, note, print_table, printable
from graphingest.cli.reports import print_notes

if TYPE_CHECKING:
    from graphingest.api import Bin, Frequency, Profile, ProfileDifference, PropertyProfile, Validation

Edition = Annotated[str, Argument(metavar="EDITION", help="A dataset, one of its editions, or a graphmart.")]
_CELL_CHARACTERS = 32
_SHOWN_COUNTS = 5


@command(app, "profile")
def profile(
    call: Invocation,
    edition: Edition,
    other: Annotated[
        str | None, Argument(metavar="[EDITION]", help="A later edition to compare it with.")
    ] = None,
    classes: Annotated[
        list[str] | None, Option("--class", metavar="NAME", help="Only this class. Repeatable.")
    ] = None,
    brief: Annotated[bool, Option("--brief", help="Print only the table of each class.")] = False,
) -> None:
    """Show statistics of an edition's classes, properties and links, or how they differ in another.

    Figures are exact unless they are marked as estimated. They are computed once and then kept.
    """
    found = call.workspace.profile(edition, classes=classes)
    if other is None:
        call.show(found, lambda: _print_profile(found, brief))
    else:
        differences = found.compare(call.workspace.profile(other, classes=classes))
        call.show(differences, lambda: _print_differences(differences, edition, other))


def _cut(text: str | None, length: int = _CELL_CHARACTERS) -> str | None:
    return text if text is None or len(text) <= length else f"{text[: length - 1]}…"


def _print_profile(found: "Profile", brief: bool) -> None:
    for each in found.classes:
        print(printable(f"{each.name}: {counted(each.instances, 'instance')}"), end="\n\n")
        rows = (
            (
                *(
                    p.name,
                    ", ".join(kind.value for kind in p.datatypes),
                    p.present,
                    p.missing,
                    p.empty,
                    p.distinct,
                ),
                *((None, None) if p.link else _range(p)),
            )
            for p in each.properties
        )
        print_table(
            ["property", "type", "present", "missing", "empty", "distinct", "minimum", "maximum"], rows
        )
        for member in () if brief else (p for p in each.properties if p.values):
            print(f"\n{printable(member.name)}")
            for label, measure, text in _details(member):
                mark = " (estimated)" if any(name.startswith(measure) for name in member.estimated) else ""
                print(printable(f"  {label:10} {text}{mark}"))
        print()
    if not found.classes:
        note(f"{found.edition} has no triples.")


def _range(member: "PropertyProfile") -> list[str | None]:
    mark = "~" if "minimum" in member.estimated else ""
    return [_cut(value and mark + value) for value in (member.minimum, member.maximum)]


def _details(member: "PropertyProfile") -> Iterator[tuple[str, str, str]]:
    """Lines with a label, and the start of the names of the figures that they show."""
    length = 100 if member.link else 40
    if member.distinct < member.values:
        yield "frequent", "most_frequent", _counts(member.most_frequent, length)
    yield "samples", "samples", ", ".join(repr(_cut(each, length)) for each in member.samples)
    if numbers := member.numbers:
        spread = "" if (s := numbers.standard_deviation) is None else f", standard deviation {s:.6g}"
        middle = f"mean {numbers.mean:.15g}, median {numbers.median}, mode {numbers.mode}"
        yield "numbers", "numbers.", f"sum {numbers.sum}, {middle}{spread}"
        yield "histogram", "numbers.histogram", _bins(numbers.histogram)
    if member.dates:
        yield "histogram", "dates.", _bins(member.dates.histogram)
    if text := member.text:
        yield (
            "lengths",
            "text.length",
            f"{text.min_length:,} to {text.max_length:,}, mean {text.mean_length:.1f}",
        )
        yield "patterns", "text.patterns", _counts(text.patterns, length + 1)
    if link := member.link:
        yield (
            "fan-out",
            "link.",
            f"{link.min_fan_out:,} to {link.max_fan_out:,}, mean {link.mean_fan_out:.2f}",
        )
        targets = counted(link.targets, "target")
        yield (
            "fan-in",
            "link.",
            f"{targets}, up to {link.max_fan_in:,} links each, mean {link.mean_fan_in:.2f}",
        )
        if link.dangling:
            lost = f"{counted(link.dangling, 'link')} to {counted(link.dangling_targets or 0, 'target')}"
            yield "dangling", "link.", f"{lost}: {', '.join(link.dangling_samples)}"
        else:
            yield "dangling", "link.", "none" if link.dangling == 0 else "not checked: the IRIs are external"


def _counts(counts: Sequence["Frequency"], length: int) -> str:
    return ", ".join(f"{_cut(each.value, length)!r} ({each.count:,})" for each in counts[:_SHOWN_COUNTS])


def _bins(bins: Iterable["Bin"]) -> str:
    return "from " + ", ".join(f"{each.start} ({each.count:,})" for each in bins)


def _print_differences(differences: Sequence["ProfileDifference"], old: str, new: str) -> None:
    def spelt(figure: object) -> str:
        if isinstance(figure, int | float):
            return f"{figure:,}" if isinstance(figure, int) else f"{figure:.15g}"
        return "-" if figure is None else str(figure)

    if not differences:
        print(printable(f"The profiles of {old} and {new} are the same."))
        return
    rows = []
    for each in differences:
        sides = [spelt(each.old), spelt(each.new)]
        if each.measure.endswith(("histogram", "most_frequent", "patterns")):  # Only the entries that differ.
            entries = [f"{side}, ".split("), ")[:-1] for side in sides]
            own = (", ".join(f"{e})" for e in a if e not in b) for a, b in (entries, entries[::-1]))
            sides = [
                text or ("no others" if found else "-") for text, found in zip(own, entries, strict=True)
            ]
        measure = each.measure + " (estimated)" * each.estimated
        rows.append((each.property or each.class_name, measure, *(_cut(side, 48) for side in sides)))
    print_table(["class or property", "measure", old, new], rows)


@command(app, "validate")
def validate(
    call: Invocation,
    edition: Edition,
    shapes: Annotated[
        list[Path] | None,
        Option("--shapes", metavar="FILE", help="SHACL shapes to use in place of the dataset's. Repeatable."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Also write the SHACL report to this file."),
    ] = None,
    format: Annotated[
        str | None,
        Option(
            "--format", metavar="FORMAT", help="turtle, nt, xml or jsonld. Without -o, print only the report."
        ),
    ] = None,
    examples: Annotated[
        int, Option(metavar="NUMBER", min=0, help="How many nodes to name for each constraint.")
    ] = 5,
) -> None:
    """Check an edition against its SHACL shapes, or against yours.

    The exit code is 1 if there is a violation, or if no node was checked. Warnings alone do not fail.
    """
    report = output or (sys.stdout.buffer if format else None)
    result = call.workspace.validate(edition, shapes=shapes, report=report, format=format, examples=examples)
    if format and not output:
        note(result.verdict)
    else:
        outcome = {"passed": result.passed, "conforms": result.conforms, "violations": result.violations}
        call.show({**vars(result), **outcome}, lambda: _print_validation(result))
    print_notes(result.notes)
    if not result.passed:
        raise typer.Exit(1)


def _print_validation(result: "Validation") -> None:
    if result.shapes:
        rows = ((each.shape, each.nodes, ", ".join(each.checked_by)) for each in result.shapes)
        print_table(["shape", "nodes", "checked by"], rows)
        print()
    for finding in result.findings:
        print(printable(f"{finding.severity} at {finding.title}"))
        for example in finding.examples:
            print(printable(f"    {example}"))
        print()
    print(result.verdict)
