"""The commands that read a source: ingest, publish and convert."""

import sys
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from graphingest.cli.application import Invocation, app, command
from graphingest.cli.output import counted, note
from graphingest.cli.reports import describe_change, print_jobs, print_notes

if TYPE_CHECKING:
    from graphingest.api import Run


def _patterns(name: str, description: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = Option(name, metavar="PATTERN", help=f"{description} Repeatable.")
    return option


Source = Annotated[
    str, Argument(metavar="SOURCE", help="A SQLAlchemy URL, a SQLite file, or a known source's name.")
]
Name = Annotated[
    str | None, Option("--name", metavar="NAME", help="The source's name. Default: the file's or database's.")
]
BaseIri = Annotated[str | None, Option("--base-iri", metavar="IRI", help="What IRIs begin with.")]
Mapping = Annotated[
    Path | None, Option("--mapping", metavar="FILE", help="Your own R2RML mapping, in Turtle.")
]
Schemas = Annotated[list[str] | None, _patterns("--schema", "Schemas to read in place of the default one.")]
Tables = Annotated[list[str] | None, _patterns("--table", "Tables or views to read. Default: all tables.")]
ExcludeTables = Annotated[list[str] | None, _patterns("--exclude-table", "Tables never to read.")]
Columns = Annotated[
    list[str] | None, _patterns("--column", "Columns to read, as TABLE.COLUMN. Default: all.")
]
ExcludeColumns = Annotated[list[str] | None, _patterns("--exclude-column", "Columns never to read.")]


class OnFailure(StrEnum):
    """What becomes of a failed job's older data."""

    KEEP = "keep"
    EXCLUDE = "exclude"


@command(app, "ingest")
def ingest(
    call: Invocation,
    source: Source,
    name: Name = None,
    dataset: Annotated[
        str | None, Option("--dataset", metavar="NAME", help="The dataset's name. Default: the source's.")
    ] = None,
    schemas: Schemas = None,
    tables: Tables = None,
    exclude_tables: ExcludeTables = None,
    columns: Columns = None,
    exclude_columns: ExcludeColumns = None,
    base_iri: BaseIri = None,
    mapping: Mapping = None,
    model: Annotated[
        Path | None, Option("--model", metavar="FILE", help="The ontology for --mapping, in Turtle.")
    ] = None,
    ntriples: Annotated[
        bool | None, Option("--ntriples/--no-ntriples", help="Whether runs also write N-Triples files.")
    ] = None,
    no_publish: Annotated[bool, Option("--no-publish", help="Stop after the model and mappings.")] = False,
) -> None:
    """Model a database and publish it as a graph.

    The source is only read, and in one snapshot. Run it again to take in a changed schema: earlier options
    stay, and names once given do not change. Write a password as ${VARIABLE} to keep it out of the workspace.
    """

    def work() -> "Run | None":
        result = call.workspace.ingest(
            source,
            name=name,
            dataset=dataset,
            base_iri=base_iri,
            mapping=mapping,
            model=model,
            ntriples=ntriples,
            publish=not no_publish,
            schemas=schemas,
            tables=tables,
            exclude_tables=exclude_tables,
            columns=columns,
            exclude_columns=exclude_columns,
        )
        if result.run is None:
            print_notes(result.notes)
            jobs, made = result.dataset.jobs.list(), result.dataset.name
            summary = (
                f"Dataset {made} has {counted(len(jobs), 'job')}. Run them with `graphingest publish {made}`."
            )
            call.show({"dataset": made, "jobs": jobs, "notes": result.notes}, lambda: print(summary))
        return result.run

    _report(call, work)


@command(app, "publish")
def publish(
    call: Invocation,
    dataset: Annotated[str, Argument(metavar="DATASET")],
    jobs: Annotated[
        list[str] | None, Option("--job", metavar="TABLE", help="Run only this job. Repeatable.")
    ] = None,
    on_failure: Annotated[
        OnFailure, Option(metavar="ACTION", help="keep (a failed job's older data) or exclude.")
    ] = OnFailure.KEEP,
) -> None:
    """Run a dataset's jobs and update its Default Edition.

    Only the difference goes to the graph store. Queries see the old edition or the new one, never a mix.
    If a job fails, the others are still published and the exit code is 1.
    """
    _report(call, lambda: call.workspace.datasets[dataset].publish(jobs, on_failure=on_failure.value))


def _report(call: Invocation, work: Callable[[], "Run | None"]) -> None:
    """Show the run that the work made, also when some of its jobs failed."""
    from graphingest.api import JobsFailedError

    def show(run: "Run") -> None:
        def as_text() -> None:
            info = call.workspace.datasets[run.dataset].info()
            print_jobs(run)
            print(f"\nRun {run.number}: {describe_change(run)} in {run.seconds:.1f} s.")
            print(f"The Default Edition <{info.graph}> has {counted(info.triples, 'triple')}.")

        call.show(run, as_text)
        sys.stdout.flush()
        print_notes(run.notes, (each for job in run.jobs for each in job.misfits))

    try:
        run = work()
    except JobsFailedError as error:
        show(error.run)
        raise
    if run:
        show(run)


@command(app, "convert")
def convert(
    call: Invocation,
    source: Source,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="The file to write, or - for standard output.")
    ],
    mapping: Mapping = None,
    direct: Annotated[bool, Option("--direct", help="Use the W3C Direct Mapping.")] = False,
    base_iri: BaseIri = None,
    name: Name = None,
    format: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="nt, nq, turtle, trig, xml or jsonld.")
    ] = None,
    schemas: Schemas = None,
    tables: Tables = None,
    exclude_tables: ExcludeTables = None,
    columns: Columns = None,
    exclude_columns: ExcludeColumns = None,
) -> None:
    """Write a database as one RDF file, with no workspace.

    The format follows the file's extension, and .gz compresses. The file holds each triple once, and appears
    whole or not at all.
    """
    result = call.workspace.convert(
        source,
        sys.stdout.buffer if output == "-" else output,
        mapping=mapping,
        direct=direct,
        name=name,
        base_iri=base_iri,
        format=format,
        schemas=schemas,
        tables=tables,
        exclude_tables=exclude_tables,
        columns=columns,
        exclude_columns=exclude_columns,
    )
    print_notes(result.notes, result.misfits)
    summary = f"Wrote {counted(result.triples, 'triple')} from {counted(result.rows, 'row')}"
    if output != "-":
        call.show(result, lambda: note(f"{summary} to {output}."))
