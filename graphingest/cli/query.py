"""The commands that read editions: query, sql and export."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Unpack

from typer import Argument, Option

from graphingest import display
from graphingest.cli import arguments, completion, options
from graphingest.cli.application import Invocation, app, command
from graphingest.cli.output import print_report
from graphingest.errors import UsageError
from graphingest.options.ingest import RdfFormat
from graphingest.options.reading import Layout, QueryOptions, SqlOptions
from graphingest.reports.blocks import notes

if TYPE_CHECKING:
    from graphingest.api import Explanation, QueryResult

QueryText = Annotated[str | None, Argument(metavar="[QUERY]", help="A SPARQL query.")]
QueryFile = Annotated[
    Path | None,
    Option("--file", "-f", metavar="FILE", help="Read the query from a file, or - for standard input."),
]
ChosenGraphmart = Annotated[
    str | None,
    Option(
        "--graphmart",
        metavar="NAME",
        help="Query this graphmart's blend.",
        autocompletion=completion.graphmarts,
    ),
]


@command(app, "query")
def query(
    call: Invocation,
    text: QueryText = None,
    file: QueryFile = None,
    saved: Annotated[
        str | None,
        Option(
            "--saved",
            metavar="NAME",
            help="Run a saved query of the dataset or graphmart.",
            autocompletion=completion.saved_queries,
        ),
    ] = None,
    parameters: Annotated[
        list[str] | None,
        Option("--parameter", "-p", metavar="NAME=VALUE", help="A value for the query's $NAME. Repeatable."),
    ] = None,
    graphmart: ChosenGraphmart = None,
    dataset: Annotated[
        str | None,
        Option(
            "--dataset",
            metavar="EDITION",
            help="The default graph. Default: all Default Editions.",
            autocompletion=completion.editions,
        ),
    ] = None,
    format: Annotated[
        str | None,
        options.format_option(
            "table", "csv", "tsv", "sparql-csv", "sparql-tsv", "json", "xml", "parquet", "turtle", "nt"
        ),
    ] = None,
    output: options.Output = None,
    explain: Annotated[
        bool, Option("--explain", help="First print the engine, why, and the SQL, to standard error.")
    ] = False,
    **how_run: Unpack[QueryOptions],
) -> None:
    """Run a SPARQL SELECT, ASK, CONSTRUCT or DESCRIBE query.

    `:` stands for the dataset's model, each dataset has a prefix of its own, and the usual prefixes need no
    declaration. A result is printed only when it is whole. Updates and SERVICE are refused.
    """
    from graphingest.api import EditionName

    owner = graphmart or EditionName.of(dataset or "").owner
    if saved and (text or file or not owner):
        raise UsageError("--saved goes with --dataset or --graphmart, and with no other query.")
    sparql = call.workspace.saved_queries(owner)[saved].sparql if saved else given_query(text, file)
    _check_output(call, format, output, file)
    result = call.workspace.query(
        sparql,
        dataset=dataset,
        graphmart=graphmart,
        parameters=_values(parameters or []),
        explain=_explain if explain else None,
        **how_run,
    )
    _print_result(call, result, format, output)


@command(app, "sql")
def sql(
    call: Invocation,
    text: Annotated[str | None, Argument(metavar="[QUERY]", help="A SELECT in DuckDB's dialect.")] = None,
    file: QueryFile = None,
    graphmart: ChosenGraphmart = None,
    dataset: Annotated[
        str | None,
        Option(
            "--dataset",
            metavar="EDITION",
            help="Query this edition. Default: all Default Editions.",
            autocompletion=completion.editions,
        ),
    ] = None,
    format: Annotated[
        str | None,
        options.format_option("table", "csv", "tsv", "sparql-csv", "sparql-tsv", "json", "xml", "parquet"),
    ] = None,
    output: options.Output = None,
    **how_run: Unpack[SqlOptions],
) -> None:
    """Run SQL on a graph, in which each class is a table.

    `SHOW TABLES` lists them, and `DESCRIBE Customer` gives the columns of one. A query can read these tables
    and nothing else. A result is printed only when it is whole.
    """
    select = given_query(text, file)
    _check_output(call, format, output, file)
    result = call.workspace.sql(select, dataset=dataset, graphmart=graphmart, **how_run)
    _print_result(call, result, format, output)


def _check_output(call: Invocation, format: str | None, output: Path | None, file: Path | None) -> None:
    if format == "parquet" and output is None and sys.stdout.isatty():
        raise UsageError("Parquet is not text.", "Give a file with -o.")
    if output:
        call.workspace.check_output(output, inputs=[file] if file and str(file) != "-" else [])


def _print_result(call: Invocation, result: "QueryResult", format: str | None, output: Path | None) -> None:
    if format is None and output is None:
        format = "json" if call.json else "turtle" if result.form == "graph" else "table"
    if format != "table":
        result.write(output or sys.stdout.buffer, format)
        print_report(notes(result.notes))
    elif output:
        with output.open("w", encoding="utf-8") as stream:
            print_report(display.queries.result_report(result), stream)
    else:
        print_report(display.queries.result_report(result))


def _values(pairs: list[str]) -> dict[str, str]:
    """Unlike the values of other options, one may be empty."""
    values = {name: value for name, equals, value in (each.partition("=") for each in pairs) if equals}
    if len(values) < len(pairs):
        raise UsageError(
            "Each --parameter needs a name of its own and a value.", "Write --parameter NAME=VALUE."
        )
    return values


def _explain(how: "Explanation") -> None:
    print(
        f"Engine: {how.engine}, because {how.reason}.",
        *filter(None, [how.sql]),
        sep="\n",
        file=sys.stderr,
        flush=True,
    )


def given_query(text: str | None, file: Path | None) -> str:
    """The query that was given as an argument or in a file."""
    if (text is None) == (file is None):
        raise UsageError("Give either a query or --file.")
    return read_query_file(file) if file else text or ""


def read_query_file(file: Path) -> str:
    """The text of a file, or of standard input for `-`."""
    try:
        return (sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"The query file {file} is not UTF-8 text.", "Save it in UTF-8.") from None
    except OSError as error:
        raise UsageError(f"Cannot read the query file {file}: {error.strerror}.") from None


@command(app, "export")
def export(
    call: Invocation,
    edition: arguments.Edition,
    part: Annotated[
        Literal["data", "model", "mapping", "shapes", "tables"],
        Option(metavar="PART", help="data, model (OWL), mapping (R2RML), shapes (SHACL) or tables."),
    ] = "data",
    format: RdfFormat = None,
    layout: Annotated[
        Layout | None,
        Option(
            "--layout", metavar="LAYOUT", help="Of tables: graph gives nodes and edges for Neo4j and Ladybug."
        ),
    ] = None,
    output: options.Output = None,
) -> None:
    """Write an edition's data, model, mapping, shapes or tables.

    Data comes as N-Triples and the rest as Turtle, unless a format is given. A name that ends in .gz is
    compressed. Tables go to a folder, in the format parquet, csv or sparql-csv.
    """
    format = format or ("jsonld" if call.json and not output else None)
    call.workspace.export(edition, output or sys.stdout.buffer, part=part, format=format, layout=layout)
    if call.json and output:
        call.show({"edition": edition, "part": part, "file": output}, ())
