"""Changes a dataset's edits or settings, and with them its model and mappings. Nothing is published."""

from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace

from graphingest.errors import MappingError, Message, UsageError
from graphingest.model.edit_forms import checked_edits, reserve_names
from graphingest.model.edit_reports import EditInfo
from graphingest.model.edits import JobEdit
from graphingest.model.terms import is_pattern
from graphingest.pipelines.pipeline import Pipeline
from graphingest.plans.dependents import broken_by
from graphingest.plans.plans import Plan, make_plan, report_edits
from graphingest.plans.rule_checks import check_rules, check_with_sources, rule_notes
from graphingest.plans.user_mappings import plan_mapped, with_replacements
from graphingest.progress import Progress
from graphingest.records import sources
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.pipelines import load_pipeline, save_pipeline
from graphingest.source_setup.locations import known_source
from graphingest.views.exposed import policy_notes


def edit_dataset(
    folder: WorkspaceFolder,
    dataset: str,
    change: Callable[[Pipeline], Pipeline],
    cause: str,
    progress: Progress,
) -> Plan:
    """Save the edits and settings that `change` gives the pipeline, unless one of them is wrong."""
    with folder.writing(progress):
        with folder.transaction() as connection:
            old = load_pipeline(connection, dataset)
        new = _with_user_mappings(folder, old, with_checked_edits(change(old)))
        require_fitting_edits(old, new)
        check_with_sources(folder, old, new)
        with folder.transaction(write=True) as connection:
            save_pipeline(connection, new, cause)
            plan = make_plan(old, new, [*rule_notes(old, new), *policy_notes(connection, old, new)])
            return replace(plan, dependents=broken_by(connection, old, plan.changes))


def with_checked_edits(pipeline: Pipeline) -> Pipeline:
    """The pipeline with its edits spelt out and their names reserved. Its jobs are still the old ones."""
    edits, recorded = checked_edits(pipeline.edits, pipeline.namespace), deepcopy(pipeline.recorded)
    reserve_names(recorded, edits, pipeline.namespace)
    return replace(pipeline, edits=edits, recorded=recorded)


def require_fitting_edits(old: Pipeline, new: Pipeline) -> None:
    """Refuse an edit that is wrong when it is made. One that goes wrong later is kept."""
    check_rules(old, new)
    before = report_edits(old)
    for edit in _new_edits(before, report_edits(new)):
        if edit.fault or (edit.idle and (edit.kind == "axiom" or is_pattern(edit.name))):
            raise UsageError(Message("Nothing was changed: {}", edit.fault or edit.idle))
    for name, job in new.edits.jobs.items():
        if (binding := new.bindings.get(name)) and job != (earlier := old.edits.jobs.get(name, JobEdit())):
            if job.subject and job.subject != earlier.subject:
                new.terms.edited_subject(binding, job.subject)
            if binding.misfit and job.mapping != earlier.mapping:
                raise MappingError(binding.misfit, "Nothing was changed.")


def _new_edits(before: Iterable[EditInfo], after: Iterable[EditInfo]) -> list[EditInfo]:
    known = {(edit.kind, edit.name): edit for edit in before}
    return [
        edit
        for edit in after
        if (was := known.get((edit.kind, edit.name))) is None
        or (was.values != edit.values and was.fault != edit.fault)
    ]


def _with_user_mappings(folder: WorkspaceFolder, old: Pipeline, new: Pipeline) -> Pipeline:
    """The pipeline with its jobs made again. A source is opened only for new R2RML or a new base."""
    has_moved = old.namespace != new.namespace
    if new.edits.mapping and not has_moved:
        return new.regenerated({})
    stale = [
        binding
        for name, binding in new.bindings.items()
        if (mapping := new.edits.jobs.get(name, JobEdit()).mapping)
        != old.edits.jobs.get(name, JobEdit()).mapping
        or (mapping and has_moved)
    ]
    if gone := [each.job for each in stale if each.job in new.gone and not has_moved]:
        raise UsageError(
            f"Job {gone[0]} is not run, so its mapping cannot change.", "Ingest its table first."
        )
    for name in new.sources:
        own = [each for each in stale if each.source == name and each.job not in new.gone]
        if own or new.edits.mapping:
            with folder.transaction() as connection:
                source = sources.get_source(connection, name)
            with known_source(folder, source).open() as database:
                if new.edits.mapping:
                    return plan_mapped(new, name, database)[0]
                bindings, helpers = with_replacements(new, own, database)
            new = new.regenerated(new.bindings | bindings, helpers)
    return new.regenerated(new.bindings)
