"""What an editor may change, and what an editor is shown of the work behind a dataset or a graphmart."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from graphingest.errors import DataError, GraphingestError
from graphingest.pipelines.settings import DatasetSettings
from graphingest.policy.callers import Caller
from graphingest.publish.failed_jobs import JobsFailedError
from graphingest.records.activity import Activity
from graphingest.records.build_results import Build, BuildFailedError
from graphingest.records.datasets import DatasetInfo
from graphingest.records.definitions import EditionStep, GraphmartDefinition, file_of, read_definition
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.graphmarts import get_graphmart
from graphingest.records.runs import JobRun, Run
from graphingest.records.sealed import build_for, may_see_steps
from graphingest.sources.load_rules import LoadRules
from graphingest.storage.confinement import NotAllowedError
from graphingest.views.exposed import require_nothing_exposed

_ASK_AN_ADMIN = "An admin can see why."


def require_editor(caller: Caller, target: str) -> None:
    """The refusal is the same whether or not the target exists."""
    if not caller.may_edit(target):
        raise NotAllowedError("This is for admins, and for the editors of the dataset or graphmart.")


def require_steps(connection: sa.Connection, caller: Caller, definition: GraphmartDefinition) -> None:
    """Raise unless the caller may read all that these steps load."""
    require_editor(caller, definition.name)
    if not may_see_steps(caller, definition):
        raise NotAllowedError(
            f"The steps of {definition.name} are only for editors who may also read all that they load.",
            "You can still refresh it and save queries. Ask an admin to change its steps.",
        )
    for *_, step in definition.steps(enabled_only=False):
        if isinstance(step, EditionStep):
            require_nothing_exposed(connection, caller, step.edition)


def change_as_editor(
    folder: WorkspaceFolder, name: str, change: Callable[[dict[str, Any]], object], values: dict[str, Any]
) -> None:
    """Change a graphmart's values. They are checked on the editor's own records, so no error names others."""
    from graphingest.graphmarts.checks import check_definition

    seen = folder.seen_by(caller := folder.caller)
    with seen.transaction() as connection:
        require_steps(connection, caller, before := read_definition(values))
        change(values)
        after, known = read_definition(values), [step for *_, step in before.steps(enabled_only=False)]
        if any(file_of(step) and step not in known for *_, step in after.steps(enabled_only=False)):
            raise NotAllowedError("Only admins can add or change a step that names a file.")
        record = replace(get_graphmart(connection, name), definition=after)
        check_definition(seen, connection, record, (folder.path / record.file).parent, before)
        require_steps(connection, caller, after)


def dataset_for(caller: Caller, info: DatasetInfo) -> DatasetInfo:
    """Load rules can quote what they hide, so others than admins learn only how jobs are loaded."""
    if caller.is_admin:
        return info
    own = info.settings
    rules = {
        job: LoadRules(mode=each.mode or "merge")
        for job, each in own.rules.items()
        if each.mode or each.cursor
    }
    shown = {name: getattr(own, name) for name in ("base_iri", "graph_store", "shapes", "about")}
    return replace(info, settings=DatasetSettings.model_construct(rules=rules, **shown))


def run_for(caller: Caller, run: Run) -> Run:
    """Only a run's counts, since its texts can name sources, graphmarts and unpublished values."""
    if caller.is_admin:
        return run
    jobs = tuple(
        JobRun(
            each.run,
            each.job,
            each.status,
            each.seconds,
            each.rows,
            each.triples,
            each.changed,
            each.error and _ASK_AN_ADMIN,
            load=each.load,
            mode=each.mode,
            inserted=each.inserted,
            updated=each.updated,
            deleted=each.deleted,
        )
        for each in run.jobs
    )
    return Run(
        run.number,
        run.dataset,
        run.status,
        run.started_at,
        replace(run.request, cluster=None),
        run.seconds,
        run.added,
        run.removed,
        run.error and f"It did not finish. {_ASK_AN_ADMIN}",
        jobs=jobs,
        activity=run.activity and Activity("Publishing", jobs_read=run.activity.jobs_read),
        expired=run.expired,
    )


def result_for(caller: Caller, result: object) -> object:
    """What a writer has made, which saw all records."""
    if isinstance(result, Run):
        return run_for(caller, result)
    return build_for(caller, result) if isinstance(result, Build) else result


def error_for(caller: Caller, error: GraphingestError) -> GraphingestError:
    """The same for the errors that carry a run or a build."""
    if isinstance(error, JobsFailedError):
        jobs = ", ".join(each.job for each in error.run.jobs if each.status == "failed")
        return DataError(f"These jobs of run {error.run.number} failed: {jobs}.", _ASK_AN_ADMIN)
    if isinstance(error, BuildFailedError):
        return DataError(build_for(caller, error.build).error or "", error.hint)
    return error
