"""Export: an edition's data, model, mapping or shapes, from the data store."""

from graphingest.errors import UsageError
from graphingest.graphs.export import in_named_graph, write_document, write_statements
from graphingest.model.documents import DOCUMENTS
from graphingest.progress import Progress
from graphingest.records import editions
from graphingest.records.edition_names import find_edition
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.pipelines import load_pipeline
from graphingest.storage.engine import open_engine
from graphingest.storage.locks import shared_lock
from graphingest.storage.output import Output, open_output
from graphingest.terms.formats import RDF_FORMATS, choose_format
from graphingest.terms.namespaces import STANDARD_PREFIXES


def export(
    folder: WorkspaceFolder,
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
        raise UsageError(f'There is no part "{part}".', f"Choose from: {', '.join(parts)}.")
    format_name = choose_format(format, output, RDF_FORMATS, "nt" if part == "data" else "turtle")
    folder.require()
    # The lock keeps the collector from the edition's files, should its run be removed meanwhile.
    with shared_lock(folder.data.root):
        with folder.transaction() as connection:
            dataset, edition = (name, None) if upcoming else find_edition(connection, name)
            if edition is None:
                pipeline = load_pipeline(connection, dataset)
                graph, jobs = None, pipeline.described_jobs
                vocabulary = pipeline.vocabulary(jobs)
            else:
                graph = editions.load_edition(connection, edition)
                vocabulary, jobs = graph.vocabulary, graph.jobs
        if part != "data":
            with open_output(output) as stream:
                write_document(
                    DOCUMENTS[part](vocabulary, jobs), vocabulary.namespace.ontology, stream, format_name
                )
            return
        if graph is None:
            raise UsageError(
                f"Dataset {dataset} has not been published yet.", f"Run `graphingest publish {dataset}`."
            )
        rules = (
            in_named_graph(graph.bound_rules, graph.iri)
            if format_name in ("nq", "trig")
            else graph.bound_rules
        )
        prefixes = {"": vocabulary.namespace.terms, "xsd": STANDARD_PREFIXES["xsd"]}
        with (
            open_engine(folder.data) as engine,
            open_output(output) as stream,
            progress.task(f"Exporting {name}", "triples", graph.triples) as advance,
        ):
            write_statements(rules, engine, stream, format_name, prefixes, advance)
