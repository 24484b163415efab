"""Chooses the graphs and prefixes that a query sees, and runs it on the current generation."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import SpooledTemporaryFile

import sqlalchemy as sa

from graphingest.errors import QueryError, UsageError, WorkspaceError, suggest
from graphingest.graphs.components import model_graph_iri
from graphingest.progress import Progress
from graphingest.query.results import QueryResult
from graphingest.query.text import QueryText, inspect_query
from graphingest.query.worker import Request
from graphingest.query.workers import Workers
from graphingest.records.catalog import catalog_iri
from graphingest.records.datasets import DatasetInfo, get_dataset, list_datasets
from graphingest.records.edition_names import find_edition
from graphingest.records.editions import (
    Generation,
    current_generation,
    default_edition,
    edition_graph,
    load_footprints,
)
from graphingest.records.folder import WorkspaceFolder, read_settings
from graphingest.terms.iris import is_absolute_iri
from graphingest.terms.namespaces import STANDARD_PREFIXES
from graphingest.terms.overlap import overlapping_groups

MAX_QUERY_CHARACTERS = 10_000_000
_SPOOL_BYTES = 16 << 20


def run_query(
    folder: WorkspaceFolder,
    workers: Workers,
    query: str,
    dataset: str | None,
    timeout: float | None,
    progress: Progress,
) -> QueryResult:
    """Answer a query from one generation, so that it sees each edition as one commit left it."""
    if len(query) > MAX_QUERY_CHARACTERS:
        raise QueryError(
            f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters.", "Split it into several."
        )
    if not query.strip():
        raise QueryError("The query is empty.", "Try: SELECT * { ?s ?p ?o } LIMIT 10")
    if timeout is not None and not timeout > 0:
        raise UsageError("The time limit must be more than 0 seconds.")
    tried = None
    while True:
        with folder.transaction() as connection:
            settings, generation = read_settings(connection), current_generation(connection)
            datasets = list_datasets(connection)
            one, past = (None, None) if dataset is None else _chosen_edition(connection, dataset)
            chosen, catalog = [one] if one else datasets, catalog_iri(connection)
            if generation.name is None or (all(each.run is None for each in chosen) and (one or not catalog)):
                raise QueryError(
                    "Nothing has been published yet.", f"Run `graphingest publish {dataset or 'DATASET'}`."
                )
            prefixes = STANDARD_PREFIXES | {each.prefix: each.namespace for each in datasets}
            prefixes |= {"": chosen[0].namespace} if len(chosen) == 1 else {}
            text = inspect_query(query, prefixes)
            default_graphs, named_graphs = _graphs(text, chosen)
            _require_disjoint(connection, default_graphs, generation)
        limit = timeout or settings.query_timeout
        store = folder.store / generation.name
        if one and past:
            store, own = _past_store(folder, one, past, progress), (one.graph, model_graph_iri(one.graph))
            named_graphs = (
                own if named_graphs is None else tuple(each for each in named_graphs if each in own)
            )
        request = Request(query, store, prefixes, default_graphs, named_graphs, limit)
        spool = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115  The result owns it.
        reply = workers.run(request, settings.query_memory_mb, spool)
        if reply.outcome in ("select", "ask", "graph"):
            seen = {
                *default_graphs,
                *(each.graph for each in chosen if named_graphs is None),
                *(named_graphs or ()),
            }
            current = [] if past else [each for each in datasets if each.graph in seen]
            notes = _notes(text, current, generation, [catalog or "", *(each.graph for each in chosen)])
            if past and text.names_graphs:
                notes += (f"In {dataset}, GRAPH and FROM see only that edition and its model.",)
            return QueryResult(reply.outcome, spool, prefixes, notes)
        spool.close()
        if reply.outcome == "malformed":
            raise _malformed(reply.message, query, text, datasets)
        if reply.outcome == "failed":
            raise QueryError(f"The query failed: {reply.message}")
        # A publish may have replaced the generation since the records were read.
        if generation.name == tried:
            raise WorkspaceError("The graph store is missing or damaged.", "Run `graphingest store rebuild`.")
        tried = generation.name


def _chosen_edition(connection: sa.Connection, name: str) -> tuple[DatasetInfo, int | None]:
    """The dataset as an edition of it has it, and that edition if the current generation does not hold it."""
    dataset, edition = find_edition(connection, name)
    info = get_dataset(connection, dataset)
    if edition is None or edition == default_edition(connection, dataset):
        return info, None
    iri, run = edition_graph(connection, edition)
    namespace = f"{iri.rpartition('edition/')[0]}model#"
    return replace(info, graph=iri, namespace=namespace, run=run or info.run), edition if run else None


def _past_store(folder: WorkspaceFolder, info: DatasetInfo, edition: int, progress: Progress) -> Path:
    if (path := folder.store / f"generation-of-run-{info.run}").is_dir():
        return path
    from graphingest.store.past import load_past

    return load_past(folder, info.name, edition, path, progress)


def _graphs(text: QueryText, chosen: Sequence[DatasetInfo]) -> tuple[tuple[str, ...], tuple[str, ...] | None]:
    if not text.default_graphs and not text.named_graphs:
        return tuple(each.graph for each in chosen if each.run is not None), None
    # An IRI that is not valid is a syntax error, which the parser reports.
    return tuple(filter(is_absolute_iri, text.default_graphs)), tuple(
        filter(is_absolute_iri, text.named_graphs)
    )


def _require_disjoint(connection: sa.Connection, graphs: Sequence[str], generation: Generation) -> None:
    """Oxigraph counts a triple once for each default graph that holds it."""
    if len(graphs) < 2:
        return
    involved = [
        each for each in generation.graphs if each.iri in graphs or model_graph_iri(each.iri) in graphs
    ]
    footprints = load_footprints(connection, involved)
    for group in overlapping_groups(
        (signature, iri) for iri in graphs for signature in footprints.get(iri, ())
    ):
        if len(sharing := sorted(set(group))) > 1:
            raise QueryError(
                f"The graphs <{sharing[0]}> and <{sharing[1]}> may share triples, which would count twice.",
                "Choose one with --dataset, or keep them apart with GRAPH.",
            )


def _notes(
    text: QueryText, seen: Sequence[DatasetInfo], generation: Generation, others: Sequence[str]
) -> tuple[str, ...]:
    stale = [
        f"Dataset {each.name} has older data for jobs whose last run failed (stale): "
        f"{', '.join(each.stale_jobs)}."
        for each in seen
        if each.stale_jobs
    ]
    known = [iri for each in generation.graphs for iri in (each.iri, model_graph_iri(each.iri))] + list(
        others
    )
    unknown = [iri for iri in (*text.default_graphs, *text.named_graphs) if iri not in known]
    return (*stale, *(f"There is no graph <{iri}>. {suggest(iri, known)}" for iri in unknown))


def _malformed(message: str, query: str, text: QueryText, datasets: Sequence[DatasetInfo]) -> QueryError:
    if text.is_update:
        return QueryError(
            "Updates are refused: an edition changes only by publishing.",
            "Use SELECT, ASK, CONSTRUCT or DESCRIBE.",
        )
    if text.calls_service:
        return QueryError(
            "SERVICE is refused: graphingest opens no connection for a query.",
            "Ingest that data as a dataset.",
        )
    if text.undeclared_prefixes:
        prefix, known = text.undeclared_prefixes[0], ", ".join(f"{each.prefix}:" for each in datasets[:10])
        hint = "Declare it with PREFIX" if prefix else "Choose a dataset with --dataset"
        return QueryError(
            f'The query uses the prefix "{prefix}:", which is not declared.',
            f"{hint}, or use one of: {known}",
        )
    if not (place := re.match(r"error at (\d+):(\d+): (.*)", message, re.DOTALL)):
        return QueryError(f"The query is not valid SPARQL: {message[:200]}")
    line, column = int(place[1]), int(place[2])
    # The parser reports the furthest point that any reading reached, and its list of expectations misleads.
    source = "".join(query.split("\n")[line - 1 : line]).replace("\t", " ").rstrip("\r")
    start = max(column - 60, 0)
    reasons = re.findall(r"(?:expected |, )([A-Z][a-z]*(?: [^,\[\"]+){3,})", place[3])
    return QueryError(
        f"The query is not valid SPARQL at line {line}, column {column}"
        + (f": {reasons[0]}" if reasons else "")
        + f"\n  {source[start : column + 30]}\n  {' ' * (column - 1 - start)}^",
        "Look for the fault at or shortly before the mark.",
    )
