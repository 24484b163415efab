"""Writes everything anew beside the old files, and then changes over to it in one commit."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import sqlalchemy as sa

from graphingest.catalog.facts import edition_facts
from graphingest.editions.catalog_changes import EntryChange
from graphingest.editions.withheld_terms import withhold_terms
from graphingest.graphmarts.catalog_entries import catalog_change
from graphingest.graphs.components import Component, Graph
from graphingest.graphs.measures import count_triples
from graphingest.index.catch_up import locked_index
from graphingest.policy.erasures import Erasure
from graphingest.progress import Progress
from graphingest.records import builds, datasets, editions, erasures, graphmarts, sources
from graphingest.records.components import replace_components
from graphingest.records.deliveries import distrust_deliveries
from graphingest.records.executions import blank_executions
from graphingest.records.files import request_sweeps_of
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.pipelines import load_pipeline, save_pipeline
from graphingest.records.runs import JobRun, Run
from graphingest.storage.engine import Engine
from graphingest.storage.files import StoredFile
from graphingest.upkeep.erasure.components import ComponentRewriter
from graphingest.upkeep.erasure.cuts import ErasurePlan
from graphingest.upkeep.erasure.history import History

ERASED = "The message has been erased, since it could quote erased values."


def commit_cut(
    folder: WorkspaceFolder, history: History, cut: ErasurePlan, engine: Engine, progress: Progress
) -> tuple[int, list[str], list[str]]:
    """The commit also discards the index. For the writer only.

    Gives the erasure's number, what has delivered the dataset, and the graphs that the index had.
    """
    dataset, token = history.pipeline.dataset, secrets.token_hex(4)
    with folder.transaction(write=True) as connection:
        request_sweeps_of(connection, dataset)  # Should this be killed, the new files are leftovers.
    copies = _copied(cut, token, engine, progress)
    with progress.task("Rewriting past editions"):
        remaking = ComponentRewriter(cut, copies, token, engine)
        components = {number: remaking.component(each) for number, each in history.components.items()}
        changed = {
            number: each for number, each in components.items() if each is not history.components[number]
        }
        parts = {
            edition: [components[number] for number in history.members(edition)]
            for edition, held in history.editions.items()
            if not changed.keys().isdisjoint(held.components)
        }
        triples = {edition: count_triples(own, engine) for edition, own in parts.items()}

    def load_edition(edition: int) -> Graph:
        with folder.transaction() as connection:
            graph = editions.load_edition(connection, edition)
        return replace(graph, components=tuple(parts[edition]), triples=triples[edition])

    entries = _catalog_changes(folder, dataset, cut.report.graphmarts, parts, load_edition, engine)
    with locked_index(folder, progress), folder.transaction(write=True) as connection:
        replace_components(connection, changed)
        erasures.save_sizes(connection, triples)
        erasures.save_cleared_runs(connection, cleared_runs(history, cut, components, copies), copies)
        _clear_graphmarts(connection, dataset, cut.report.graphmarts)
        # Any task may have refreshed a graphmart that blends the dataset, and logged its error.
        for source in sources.list_sources(connection):
            blank_executions(connection, source.name)
        # A graphmart's profile can lie with any of its inputs.
        for each in datasets.list_datasets(connection):
            request_sweeps_of(connection, each.name)
        for entry in entries:
            entry.save(connection)
        withhold_terms(connection, dataset)
        indexed = editions.discard_generation(connection)
        waiting = tuple(dict.fromkeys([*cut.erasure.graphmarts, *cut.report.graphmarts]))
        erasure = replace(cut.erasure, finished=False, graphmarts=waiting)
        number = erasures.save_erasure(connection, dataset, erasure)
        update_jobs(connection, dataset, erasure, f"erasure {number}")
        return number, distrust_deliveries(connection, [dataset, *waiting]), indexed


def update_jobs(connection: sa.Connection, dataset: str, erasure: Erasure, cause: str) -> None:
    """Make the dataset's jobs again, if an erasure that has just been saved or deleted is of a column."""
    if erasure.column:
        pipeline = load_pipeline(connection, dataset)
        save_pipeline(connection, pipeline.regenerated(pipeline.bindings), cause)


def _copied(cut: ErasurePlan, token: str, engine: Engine, progress: Progress) -> dict[str, StoredFile]:
    copies = {}
    with progress.task("Rewriting files", "files", len(cut.row_files)) as advance:
        for row_file in cut.row_files:
            copies[row_file.file.key] = row_file.rewrite(token, engine)
            advance(1)
    return copies


def _catalog_changes(
    folder: WorkspaceFolder,
    dataset: str,
    released: Sequence[str],
    changed: Mapping[int, Sequence[Component]],
    load_edition: Callable[[int], Graph],
    engine: Engine,
) -> list[EntryChange]:
    change = EntryChange.of(folder, dataset)
    with folder.transaction() as connection:
        current = [each for each in editions.current_editions(connection) if each.edition in changed]
        records = [graphmarts.get_graphmart(connection, name) for name in released]
    for each in current:
        if old := change.new.edition(each.name):
            schemas = {job.job: job.schema_version for job in old.jobs}
            facts = edition_facts(each.name, load_edition(each.edition), schemas, engine)
            facts = replace(facts, issued=old.issued, run=old.run, description=old.description)
            change = replace(change, new=change.new.with_edition(each.name, facts))
    return [*([change] if change.old else []), *(catalog_change(folder, each, ()) for each in records)]


def _clear_graphmarts(connection: sa.Connection, dataset: str, released: Sequence[str]) -> None:
    for name in released:
        builds.release_build(connection, name)
    for record in graphmarts.list_graphmarts(connection):
        builds.clear_quotes(connection, record.name, dataset, ERASED)


def cleared_runs(
    history: History, cut: ErasurePlan, components: Mapping[int, Component], copies: Mapping[str, StoredFile]
) -> list[Run]:
    """The dataset's runs, with only such examples and cursors as the new components have."""
    misfits = {old.misfits: components[number].misfits for number, old in history.components.items()}
    cursors = {(each.job.name, each.basis.cursor[1]) for each in components.values() if each.basis.cursor}

    def cleared(report: JobRun) -> JobRun:
        report = replace(report, error=report.error and ERASED)
        if report.job not in cut.jobs:
            return report
        before, after = (
            each if (report.job, each) in cursors else None
            for each in (report.cursor_before, report.cursor_after)
        )
        return replace(
            report,
            misfits=misfits.get(report.misfits, tuple(replace(m, examples=()) for m in report.misfits)),
            cursor_before=before,
            cursor_after=after,
            rejects=report.rejects and copies.get(report.rejects.key, report.rejects),
        )

    return [
        replace(run, error=run.error and ERASED, jobs=tuple(map(cleared, run.jobs))) for run in history.runs
    ]
