"""The commands that read editions: query and export."""

import sys
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

from typer import Argument, Option

from graphingest.cli.application import Invocation, app, command
from graphingest.cli.output import Number, print_table
from graphingest.cli.reports import print_notes
from graphingest.errors import UsageError

if TYPE_CHECKING:
    from graphingest.api import QueryResult, SavedQueries

_NUMBERS = tuple(
    f"http://www.w3.org/2001/XMLSchema#{name}" for name in ("integer", "decimal", "double", "float")
)
Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Write to this file, in the format of its extension."),
]
QueryText = Annotated[str | None, Argument(metavar="[QUERY]", help="A SPARQL query.")]
QueryFile = Annotated[
    Path | None,
    Option("--file", "-f", metavar="FILE", help="Read the query from a file, or - for standard input."),
]


class Engine(StrEnum):
    """What answers a query."""

    AUTO = "auto"
    OXIGRAPH = "oxigraph"
    COLUMNAR = "columnar"


class Part(StrEnum):
    """The parts of an edition."""

    DATA = "data"
    MODEL = "model"
    MAPPING = "mapping"
    SHAPES = "shapes"


@command(app, "query")
def query(
    call: Invocation,
    text: QueryText = None,
    file: QueryFile = None,
    saved: Annotated[
        str | None, Option("--saved", metavar="NAME", help="Run a saved query of the dataset or graphmart.")
    ] = None,
    graphmart: Annotated[
        str | None, Option("--graphmart", metavar="NAME", help="Query this graphmart's blend.")
    ] = None,
    dataset: Annotated[
        str | None,
        Option("--dataset", metavar="EDITION", help="The default graph. Default: all Default Editions."),
    ] = None,
    format: Annotated[
        str | None,
        Option("--format", metavar="FORMAT", help="table, csv, tsv, json, xml, parquet, turtle or nt."),
    ] = None,
    output: Output = None,
    timeout: Annotated[
        float | None,
        Option("--timeout", metavar="SECONDS", help="The time limit. Default: the workspace's, 60."),
    ] = None,
    engine: Annotated[
        Engine, Option("--engine", metavar="ENGINE", help="auto, oxigraph, or columnar (SQL on the Parquet).")
    ] = Engine.AUTO,
    explain: Annotated[
        bool, Option("--explain", help="Also print which engine ran, why, and the SQL, to standard error.")
    ] = False,
) -> None:
    """Run a SPARQL SELECT, ASK, CONSTRUCT or DESCRIBE query.

    `:` stands for the dataset's model, each dataset has a prefix of its own, and the usual prefixes need no
    declaration. A result is printed only when it is whole. Updates and SERVICE are refused.
    """
    if dataset and graphmart:
        raise UsageError("Give either --dataset or --graphmart.")
    dataset = call.workspace.graphmarts[graphmart].name if graphmart else dataset
    if saved and (text or file or not dataset):
        raise UsageError("--saved goes with --dataset or --graphmart, and with no other query.")
    sparql = (
        queries_of(call, f"{dataset}".partition("@")[0])[saved].sparql if saved else given_query(text, file)
    )
    if format == "parquet" and output is None and sys.stdout.isatty():
        raise UsageError("Parquet is not text.", "Give a file with -o.")
    result = call.workspace.query(sparql, dataset=dataset, timeout=timeout, engine=engine.value)
    if explain:
        how = result.explanation
        print(
            f"Engine: {how.engine}, because {how.reason}.",
            *filter(None, [how.sql]),
            sep="\n",
            file=sys.stderr,
        )
    print_notes(result.notes)
    if format is None and output is None:
        format = "json" if call.json else "turtle" if result.form == "graph" else "table"
    if format != "table":
        result.write(output or sys.stdout.buffer, format)
    elif output:
        with output.open("w", encoding="utf-8") as stream:
            _print_result(result, stream)
    else:
        _print_result(result, sys.stdout)


def queries_of(call: Invocation, owner: str) -> "SavedQueries":
    """The saved queries of a dataset or a graphmart."""
    workspace = call.workspace
    return (
        workspace.graphmarts[owner] if owner in workspace.graphmarts else workspace.datasets[owner]
    ).queries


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


def _print_result(result: "QueryResult", stream: IO[str]) -> None:
    if result.form == "ask":
        print(str(bool(result)).lower(), file=stream)
        return
    solutions = result.solutions()
    names = {iri: name for name, iri in sorted(result.prefixes.items(), key=lambda entry: -len(entry[0]))}
    headers = [variable.value for variable in solutions.variables]
    print_table(headers, ([_term(term, names) for term in solution] for solution in solutions), stream)


def _term(term: object, prefixes: Mapping[str, str]) -> str | None:
    from pyoxigraph import Literal, NamedNode

    if isinstance(term, Literal):
        if term.datatype.value in _NUMBERS:
            return Number(term.value)
        return f"{term.value}@{term.language}" if term.language else term.value
    if isinstance(term, NamedNode):
        cut = max(term.value.rfind("#"), term.value.rfind("/")) + 1
        if (prefix := prefixes.get(term.value[:cut])) is not None:
            return f"{prefix}:{term.value[cut:]}"
    return None if term is None else str(term)


@command(app, "export")
def export(
    call: Invocation,
    edition: Annotated[
        str, Argument(metavar="EDITION", help="DATASET, DATASET@NAME, DATASET@run:NUMBER or a graphmart.")
    ],
    part: Annotated[
        Part, Option(metavar="PART", help="data, model (OWL), mapping (R2RML) or shapes (SHACL).")
    ] = Part.DATA,
    format: Annotated[
        str | None, Option("--format", metavar="FORMAT", help="nt, nq, turtle, trig, xml or jsonld.")
    ] = None,
    output: Output = None,
) -> None:
    """Write an edition's data, model, mapping or shapes.

    Data comes as N-Triples and the rest as Turtle, unless a format is given. A name that ends in .gz is
    compressed.
    """
    format = format or ("jsonld" if call.json and not output else None)
    call.workspace.export(edition, output or sys.stdout.buffer, part=part.value, format=format)
    if call.json and output:
        call.show({"edition": edition, "part": part.value, "file": output}, lambda: None)
