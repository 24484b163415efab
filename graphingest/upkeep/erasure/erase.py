"""Erase, and lift an erasure. Whatever follows the commit can be done again, which completes a killed one."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import sqlalchemy as sa

from graphingest.editions.collector import collect, exclusive_work
from graphingest.errors import BusyError, ConflictError, GraphingestError, Message, NotFoundError, Remedy
from graphingest.graphmarts.builds import build_graphmart
from graphingest.index.catch_up import behind_after, locked_index
from graphingest.policy.columns import target_of
from graphingest.policy.erasures import Erasure
from graphingest.progress import Progress
from graphingest.records import datasets, erasures, graphmarts
from graphingest.records.audit import AuditLog
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.pipelines import load_pipeline
from graphingest.records.store_loading import quick_to_reload
from graphingest.storage.engine import Engine, open_engine
from graphingest.storage.faults import storage_faults
from graphingest.upkeep.erasure.columns import plan_column
from graphingest.upkeep.erasure.commit import commit_cut, update_jobs
from graphingest.upkeep.erasure.cuts import ErasurePlan
from graphingest.upkeep.erasure.history import History
from graphingest.upkeep.erasure.keys import as_in_source
from graphingest.upkeep.erasure.reports import Erased, EraseRequest, Key
from graphingest.upkeep.erasure.rows import lifted_for_keys, plan_rows
from graphingest.upkeep.erasure.uploads import require_clean_uploads

_ELSEWHERE = "The source itself, and backups and exports that were made earlier, are not changed."


def preview(folder: WorkspaceFolder, request: EraseRequest, progress: Progress) -> Erased:
    """What `erase` would do. Nothing is changed, and no writer is waited for."""
    folder.require()
    with folder.data.pinned(), open_engine(folder.data) as engine:
        return _plan(folder, request, b"", engine, progress)[1].report


def erase(folder: WorkspaceFolder, request: EraseRequest, progress: Progress) -> Erased:
    """Returns only once no file of the workspace holds what was erased."""
    with exclusive_work(folder, progress):
        with open_engine(folder.data, folder.scratch) as engine:
            history, cut = _plan(folder, request, folder.mask_key(""), engine, progress)
            with progress.task("Looking at the source"):
                cut = replace(cut, erasure=as_in_source(folder, history.pipeline, cut.erasure, engine))
            number, deliverers, indexed = commit_cut(folder, history, cut, engine, progress)
        notes = []
        try:
            with storage_faults(), locked_index(folder, progress) as index:
                index.catch_up(quick_to_reload(folder, indexed, progress))
        except GraphingestError as error:
            notes.append(str(behind_after("No edition has the values", error)))
        notes += _finish(folder, request.dataset, progress)
    notes += [f"The store that {name} delivers to has it until that runs again." for name in deliverers]
    return replace(cut.report, number=number, remains=(*notes, *cut.report.remains))


def lift(
    folder: WorkspaceFolder,
    dataset: str,
    number: int,
    keys: tuple[Key, ...],
    by: tuple[str, ...],
    progress: Progress,
) -> None:
    """Let later loads bring back what an erasure took or, given `keys`, the new rows that have those."""
    with folder.writing(progress), folder.transaction(write=True) as connection:
        found = [each for each in load_pipeline(connection, dataset).erasures if each.number == number]
        if not found:
            raise NotFoundError(
                f"Dataset {dataset} has no erasure {number}.",
                Message("See {}.", Remedy("erasure list", dataset)),
            )
        if not found[0].finished:
            raise ConflictError(f"Erasure {number} is unfinished.", Message("Run its {erase} again first."))
        if not keys:
            erasures.delete_erasure(connection, number)
            update_jobs(connection, dataset, found[0], f"erasure lift {number}")
            return
        history = History.of(connection, dataset, found[0].job)
        request = EraseRequest(dataset, found[0].job, keys, by)
        with open_engine(folder.data) as engine:
            for each in lifted_for_keys(
                history, found[0].as_of(history.job), request, _mask_key(folder, history), engine
            ):
                erasures.save_erasure(connection, dataset, each)


def _plan(
    folder: WorkspaceFolder, request: EraseRequest, secret: bytes, engine: Engine, progress: Progress
) -> tuple[History, ErasurePlan]:
    with folder.transaction() as connection:
        history = History.of(connection, request.dataset, request.table)
    mask_key = _mask_key(folder, history)
    with progress.task("Searching all versions"):
        if request.column is not None:
            cut = plan_column(history, request.column, engine.data)
        else:
            cut = plan_rows(history, request, mask_key, secret, engine)
        require_clean_uploads(folder, history.job, cut.erasure, mask_key, engine)
        affected = [each for each in cut.row_files if each.is_affected(engine)]
    with folder.transaction() as connection:
        remains = (
            *cut.report.remains,
            *_other_datasets(connection, request.dataset, cut.erasure),
            _ELSEWHERE,
        )
        current = graphmarts.current_builds(connection)
        loading = tuple(build.graphmart for build in current if build.has_loaded(request.dataset))
    if cut.report.referring:
        remains = ("The rows that refer to an erased one keep its key, in their values and links.", *remains)
    report = replace(cut.report, files=len(affected), graphmarts=loading, remains=remains)
    return history, replace(cut, row_files=affected, report=report)


def _mask_key(folder: WorkspaceFolder, history: History) -> Callable[[], bytes]:
    return cache(partial(folder.mask_key, history.pipeline.settings.mask_key_variable))


def _other_datasets(connection: sa.Connection, dataset: str, erasure: Erasure) -> Iterator[str]:
    for other in datasets.list_datasets(connection):
        if not other.sources:
            yield f"Dataset {other.name} is imported RDF, and is not searched. Remove it if it is a copy."
        elif other.name != dataset:
            for job in load_pipeline(connection, other.name).jobs.values():
                # One database can be two sources, so the table's name decides.
                if job.source and target_of(job).table.id == erasure.table:
                    certainty = "the same table" if job.source == erasure.source else "a table of that name"
                    yield f"Dataset {other.name} reads {certainty}, in job {job.name}. Erase there too."


def _finish(folder: WorkspaceFolder, dataset: str, progress: Progress) -> list[str]:
    """Complete the dataset's unfinished erasures. Gives a note on each graphmart that could not be built."""
    with folder.transaction() as connection:
        unfinished = [each for each in erasures.load_erasures(connection, dataset) if not each.finished]
        blends = graphmarts.list_graphmarts(connection)
        inactive = {each.name for each in blends if not each.build}
        names = [each.name for each in datasets.list_datasets(connection)] + [each.name for each in blends]
    for each in unfinished:
        folder.summaries(each.source).unlink(missing_ok=True)
    for log in folder.tasks.glob("execution-*/log"):  # That of a task which died goes into the records later.
        log.unlink(missing_ok=True)
    AuditLog(folder.path).erase_texts(names)
    notes = []
    for name in sorted(inactive & {name for each in unfinished for name in each.graphmarts}):
        try:
            with storage_faults():
                build_graphmart(folder, name, progress)
        except GraphingestError as error:
            notes.append(
                f"Graphmart {name} is not active, and its exported files are the old ones. {error.cause}"
            )
    with progress.task("Deleting the old files, once nothing reads them"):
        is_tidy = collect(folder, patience=folder.settings().writer_wait)
    if not is_tidy:
        raise BusyError(
            "The erasure is unfinished: no edition has the values, but old files with them are still in use "
            "or could not be deleted.",
            "Run the same command again when the queries, exports and backups now running have ended.",
        )
    with folder.transaction(write=True) as connection:
        for each in unfinished:
            erasures.save_erasure(connection, dataset, replace(each, finished=True, graphmarts=()))
    return notes
