"""Export: an edition's data, model, mapping or shapes, from the data store."""

import sqlalchemy as sa

from graphingest.errors import UsageError
from graphingest.graphs.export import write_document, write_graph
from graphingest.model.documents import DOCUMENTS
from graphingest.policy.callers import Caller
from graphingest.progress import Progress
from graphingest.rdf.edition_names import EditionName
from graphingest.rdf.formats import RDF_FORMATS, choose_format
from graphingest.records.edition_names import find_edition
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.graphmarts import list_graphmarts
from graphingest.records.pipelines import load_pipeline
from graphingest.storage.engine import open_engine
from graphingest.storage.output import Output, open_output
from graphingest.views.view import open_view


def export(
    folder: WorkspaceFolder,
    caller: Caller,
    name: str,
    output: Output,
    part: str,
    format: str | None,
    progress: Progress,
    *,
    upcoming: bool = False,
) -> None:
    """Write one part of an edition. If `upcoming`, or before the first publish, of the pipeline."""
    if part not in (parts := [*DOCUMENTS] if upcoming else ["data", *DOCUMENTS]):
        raise UsageError(
            f'There is no part "{part}".',
            f"Choose from: {', '.join(parts if upcoming else [*parts, 'tables'])}.",
        )
    format_name = choose_format(format, output, RDF_FORMATS, "nt" if part == "data" else "turtle")
    folder.require()
    # The lock keeps the collector from the edition's files, should its run be removed meanwhile.
    with folder.data.pinned():
        with folder.transaction() as connection:
            if upcoming or (part != "data" and caller.is_admin and _is_unpublished(connection, name)):
                pipeline = load_pipeline(connection, EditionName.of(name).owner)
                vocabulary = pipeline.vocabulary(jobs := pipeline.described_jobs)
                graph, document = None, (DOCUMENTS[part](vocabulary, jobs), vocabulary.namespace.ontology)
            else:
                graph = open_view(connection, caller, name)
        if graph and part != "data":
            document = graph.document(part), graph.iri if graph.blend else graph.vocabulary.namespace.ontology
        if graph is None or part != "data":
            with open_output(output) as stream:
                write_document(*document, stream, format_name)
            return
        with (
            open_engine(folder.data) as engine,
            open_output(output) as stream,
            progress.task(f"Exporting {name}", "triples", graph.triples) as advance,
        ):
            write_graph(graph, engine, stream, format_name, advance)


def _is_unpublished(connection: sa.Connection, name: str) -> bool:
    return not list_graphmarts(connection, name) and find_edition(connection, name)[1] is None
