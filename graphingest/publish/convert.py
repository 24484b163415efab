"""Convert: from a source to one RDF file, by the path that publishing takes but in a temporary data store."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from secrets import token_hex
from typing import IO

from graphingest.errors import Message, UsageError
from graphingest.graphs.export import write_chunks, write_statements
from graphingest.load.erased_rows import NO_ERASURES, ErasuresInForce
from graphingest.load.fetcher import Fetcher
from graphingest.load.snapshots import TableOutcome, in_snapshot
from graphingest.mapping.data_errors import report_misfits, require_valid_terms
from graphingest.mapping.direct import direct_mapping
from graphingest.mapping.r2rml.document import reads_files
from graphingest.mapping.r2rml.resolution import table_mappings
from graphingest.mapping.relations import BoundRule, bind
from graphingest.mapping.rml.tags import waits_for_tags, with_tags
from graphingest.mapping.rules import Rule, in_one_graph
from graphingest.mapping.tables import TableMapping
from graphingest.model.description import Job
from graphingest.model.edits import Edits
from graphingest.pipelines.pipeline import Pipeline
from graphingest.pipelines.settings import DatasetSettings, with_final_slash
from graphingest.plans.documents import read_mapping_file
from graphingest.plans.drafts import OneTimeOptions, plan_source
from graphingest.plans.requests import Converted, ConvertRequest
from graphingest.plans.survey import SelectedSource
from graphingest.policy.columns import ColumnGraph, JobColumn, target_of, with_lineage
from graphingest.policy.decisions import Decisions
from graphingest.policy.notes import hiding_notes
from graphingest.policy.treatments import treatments_of
from graphingest.progress import Advance, Progress
from graphingest.publish.executors import open_executor
from graphingest.publish.triple_files import stored_lines, write_triples
from graphingest.rdf.formats import RDF_FORMATS, choose_format
from graphingest.rdf.iris import is_absolute_iri
from graphingest.rdf.namespaces import STANDARD_PREFIXES
from graphingest.records import sources
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.outputs import belongs_to_source
from graphingest.records.pipelines import load_pipeline
from graphingest.source_setup.locations import NamedLocation, resolve_source
from graphingest.sources.logical.source import MappedFiles
from graphingest.sources.opened import OpenSource
from graphingest.sources.selection import Selection, with_columns
from graphingest.sources.shares import Reader
from graphingest.sources.tracer import Tracer
from graphingest.storage.clouds.addresses import Address, is_cloud_url
from graphingest.storage.clouds.buckets import Bucket
from graphingest.storage.conversions import with_conversions
from graphingest.storage.engine import Engine, open_engine
from graphingest.storage.files import DataStore
from graphingest.storage.misfits import Misfits
from graphingest.storage.output import open_output
from graphingest.storage.rowsets import Rowset


@dataclass(frozen=True)
class _Mapping:
    jobs: Sequence[Job]
    prefixes: dict[str, str]
    notes: tuple[str, ...] = ()
    mask_key_variable: str = ""
    erasures: ErasuresInForce = NO_ERASURES


@dataclass(frozen=True)
class _Read:
    rows: Rowset
    misfits: Sequence[Misfits]
    notes: Sequence[str]
    rules: Sequence[Rule]


def convert(folder: WorkspaceFolder, request: ConvertRequest, progress: Progress) -> Converted:
    """Write the source's graph. The workspace is only read, for a source's name, and need not exist."""
    format_name = choose_format(
        request.format, request.output, RDF_FORMATS, "nq" if request.mapping else "nt"
    )
    if request.mapping and (request.direct or request.selection != Selection()):
        raise UsageError(
            "A mapping of your own decides what is read.", Message("Leave out {direct=} and the patterns.")
        )
    if request.base_iri is not None and not is_absolute_iri(request.base_iri):
        raise UsageError(f'"{request.base_iri}" cannot be a base IRI.', "Give an absolute IRI.")
    source = resolve_source(folder, request.source, request.name)
    document = read_mapping_file(request.mapping) if request.mapping else None
    source = source if document is None else source.mapped(reads_files(document))
    source = source.with_options(request.options)
    if isinstance(output := request.output, Path) and belongs_to_source(
        output, source.location, source.settings
    ):
        raise _overwriting(output)
    with _converting_engine(request, progress) as engine:
        tables: dict[str, _Read] = {}

        def take(outcome: TableOutcome[_Read]) -> None:
            if isinstance(outcome.result, Exception):
                raise outcome.result
            tables[outcome.name] = outcome.result

        with source.open(remember=False) as database:
            database.require_access(engine.executor)
            database.executor = engine.executor
            database.learn()
            mapping = _choose_mapping(folder, request, source, database, document, format_name)
            if isinstance(output, Path) and isinstance(database, MappedFiles) and database.reads(output):
                raise _overwriting(output)
            steps = {}
            for number, job in enumerate(mapping.jobs):
                key = folder.mask_key(mapping.mask_key_variable) if job.treatment.masked else b""
                steps[job.name] = partial(_read, job, key, mapping.erasures, str(number))
            database.planned = [job.table for job in mapping.jobs]
            in_snapshot(database, steps, engine, progress, take)
        read = [tables[name] for name in steps]
        rowsets = {name: each.rows for name, each in tables.items()}
        # What a load rule hides in one table takes along the links to it from others.
        rules = [
            rule
            for each in read
            for rule in each.rules
            if all(column in rowsets[table].by_name for table, column in rule.columns_by_table())
        ]
        notes = tuple(dict.fromkeys([*mapping.notes, *(note for each in read for note in each.notes)]))
        engine.executor.run(require_valid_terms, bind(rules, rowsets), engine)
        if not RDF_FORMATS[format_name].supports_datasets and any(rule.graph for rule in rules):
            rules = list(in_one_graph(rules))
            notes += (
                f"The format {format_name} has no named graphs, so they are merged. "
                "To keep them, write .nq or .trig.",
            )
        with open_output(request.output) as stream, progress.task("Writing", "triples") as advance:
            write = _write_from_workers if engine.executor.is_remote else write_statements
            triples = write(bind(rules, rowsets), engine, stream, format_name, mapping.prefixes, advance)
    misfits = tuple(misfit for each in read for misfit in each.misfits)
    return Converted(sum(rows.rows for rows in rowsets.values()), triples, notes, misfits)


def _overwriting(output: Path) -> UsageError:
    return UsageError(f"{output} is an input of this conversion.", "Write to another place.")


@contextmanager
def _converting_engine(request: ConvertRequest, progress: Progress) -> Iterator[Engine]:
    if request.scratch and not request.cluster:
        raise UsageError(Message("{scratch=} is for a cluster."), Message("Leave it out, or add {cluster=}."))
    with open_executor(request.cluster, progress) as executor:
        if executor.is_remote:
            beside = request.output.absolute().parent if isinstance(request.output, Path) else Path.cwd()
            executor.share(_shared_store(request.scratch or str(beside)), f".graphingest-{token_hex(6)}")
        with executor.scratch() as data, open_engine(data, executor=executor) as engine:
            yield engine


def _shared_store(location: str) -> DataStore:
    if is_cloud_url(location):
        return DataStore(Path(), home=Bucket(Address.parse(location)))
    if not (path := Path(location).expanduser().resolve()).is_dir():
        raise UsageError(
            f"The folder {path} does not exist.", Message("Give {scratch=} a folder that workers can see.")
        )
    return DataStore(path)


def _read(
    job: Job,
    mask_key: bytes,
    erasures: ErasuresInForce,
    stem: str,
    database: OpenSource,
    read: Reader,
    engine: Engine,
    advance: Advance,
) -> _Read:
    fetcher = Fetcher(job, database, read, mask_key, engine, stem, advance, erasures)
    fetched = fetcher.fetch()
    fetcher.settle_misfits(fetched.rows, fetched.rejected)
    misfits = engine.executor.run(report_misfits, job.mapping, fetched.rows, engine)
    mapping, rows = job.mapping, fetched.rows
    if waits_for_tags(mapping):
        mapping = engine.executor.run(with_tags, mapping, rows, engine)
        rows = engine.executor.run(with_conversions, rows, mapping.conversions, engine, f"{stem}-tagged")
    return _Read(rows, misfits, _notes_on(database, mapping), mapping.rules)


def _write_from_workers(
    bound: Sequence[BoundRule],
    engine: Engine,
    output: IO[bytes],
    format_name: str,
    prefixes: Mapping[str, str],
    advance: Advance,
) -> int:
    """`write_statements`, with the lines made by units. Only this process can put them into one stream."""
    files, triples = write_triples(bound, "triples", engine, advance)
    write_chunks(stored_lines(files, engine.data), output, format_name, prefixes)
    return triples


def _notes_on(database: OpenSource, table: TableMapping) -> list[str]:
    """The notes on a table, with one for each rejected row, since there is no run to keep them in."""
    found = database.findings(table.extraction.table)
    return [*found.notes, *(f"Rejected {r.file}, line {r.line}: {r.reason}." for r in found.rejected)]


def _choose_mapping(
    folder: WorkspaceFolder,
    request: ConvertRequest,
    source: NamedLocation,
    database: OpenSource,
    document: str | None,
    format_name: str,
) -> _Mapping:
    base, prefixes = folder.settings().base_iri, {"xsd": STANDARD_PREFIXES["xsd"]}
    selection, pipeline = request.selection, Pipeline(source.name, DatasetSettings(base_iri=base))
    if folder.exists and source.name == request.source:
        # A known source keeps its selection, and the names and edits of the dataset that it last fed.
        with folder.transaction() as connection:
            known = sources.get_source(connection, source.name)
            selection = known.settings.selection.extended(selection)
            if known.settings.dataset in known.datasets:
                pipeline = load_pipeline(connection, known.settings.dataset)
            if source.is_mapped != (known.settings.logical_tables is not None) and _hides(pipeline):
                raise UsageError(
                    f"Dataset {pipeline.dataset} hides data of source {source.name}, and this mapping reads "
                    "its files in another way, for which those rules cannot hold.",
                    "To convert the files as they are, give their path.",
                )
    settings = pipeline.settings.changed(base_iri=request.base_iri)
    pipeline = replace(pipeline, settings=settings)
    if document is not None:
        base_iri = request.base_iri and with_final_slash(request.base_iri)
        mappings = table_mappings(
            document, database, base_iri, base, allows_spaces=format_name in ("nt", "nq")
        )
        jobs, notes = _under_policy(
            pipeline, [Job(source.name, each) for each in mappings], database, selection
        )
    else:
        if request.direct and pipeline.edits.mapping:
            pipeline = replace(pipeline, edits=Edits(), jobs={})
        draft = plan_source(
            pipeline, SelectedSource(source.name, database, selection, request.selection), OneTimeOptions()
        )
        pipeline, notes = draft.pipeline, draft.notes
        jobs = [job for job in pipeline.live.values() if job.source == source.name]
        if request.direct:
            jobs = _direct_jobs(source.name, jobs, settings.base_iri)
        else:
            prefixes |= {"": pipeline.namespace.terms}
    return _Mapping(jobs, prefixes, notes, settings.mask_key_variable, ErasuresInForce.of(folder, pipeline))


def _hides(pipeline: Pipeline) -> bool:
    decisions, selections = pipeline.decisions, (each.selection for each in pipeline.selections.values())
    is_hidden = decisions.dropped or decisions.masked or any(decisions.filters.values()) or pipeline.erasures
    return bool(is_hidden) or any(each.exclude_tables or each.exclude_columns for each in selections)


def _direct_jobs(source: str, generated: Sequence[Job], base: str) -> list[Job]:
    """The Direct Mapping of the columns and rows that generated jobs would read."""
    bindings = [job.binding.without_dropped() for job in generated if job.binding]
    tables = [with_columns(each.table, [slot.column for slot in each.slots]) for each in bindings]
    treatments = {
        each.table.id: replace(each.treatment.with_padding(), dropped=(), incremental=None)
        for each in bindings
    }
    mappings = direct_mapping([each for each in tables if each.columns], base)
    return [Job(source, each.treated(treatments[each.extraction.table.id])) for each in mappings]


def _under_policy(
    pipeline: Pipeline, jobs: list[Job], database: OpenSource, selection: Selection
) -> tuple[list[Job], tuple[str, ...]]:
    """The jobs of a mapping without what the source's dataset hides, and notes on that."""
    if not (pipeline.jobs and jobs):
        return jobs, ()
    tracer, today = Tracer(database, selection), pipeline.decisions
    wholes = ((job, target_of(job).table) for job in jobs)
    graph = ColumnGraph.of(with_lineage(job, tracer.made_of(t), tracer.row_sources(t)) for job, t in wholes)

    def own(hidden: set[JobColumn]) -> set[JobColumn]:
        targets = ((today.graph.targets[job], column) for job, column in hidden)
        return {
            (name, column) for each, column in targets for name in graph.readers(each.source, each.table.id)
        }

    decisions = Decisions(pipeline.policy, graph, own(today.dropped), own(today.masked))
    treatments = {name: replace(each, incremental=None) for name, each in treatments_of(decisions).items()}
    treated = [replace(job, mapping=job.mapping.treated(treatments[job.name])) for job in jobs]
    kept = (replace(j, mapping=j.mapping.without(lambda *read: read in decisions.dropped)) for j in treated)
    return list(kept), tuple(hiding_notes(pipeline.dataset, decisions, {}))
