"""What an ingest or an edit does to a dataset, as a value that can be shown before it is carried out."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from graphingest.changes import Change
from graphingest.errors import ConflictError, GraphingestError, Message
from graphingest.graphs.blends import digest
from graphingest.mapping.templates import format_template
from graphingest.model.constraints import constraint_notes
from graphingest.model.description import Job
from graphingest.model.edit_reports import EditInfo, EditReport
from graphingest.model.ontologies import known_prefixes
from graphingest.model.versions import compare_models, paired
from graphingest.pipelines.pipeline import Pipeline
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.namespaces import STANDARD_PREFIXES
from graphingest.reports.reportable import Reportable
from graphingest.storage.rowsets import ROW_IDENTITY

_SHOWN = 10
_PLAIN_NUMBERS = (Kind.INTEGER, Kind.DECIMAL)


@dataclass(frozen=True)
class Plan(Reportable):
    """What becomes of each class, property, mapping and job. `notes` say what is left out or amiss.

    `dependents` name the saved queries and the steps of graphmarts that it can break.
    """

    dataset: str
    is_new: bool
    changes: tuple[Change, ...]
    notes: tuple[str, ...]
    dependents: tuple[str, ...] = ()

    @property
    def breaking(self) -> list[Change]:
        """The changes that can break a query."""
        return [change for change in self.changes if change.breaking]

    @property
    def differences(self) -> list[Change]:
        """The changes, without what is simply kept."""
        return [change for change in self.changes if not change.is_plain]

    @property
    def digest(self) -> str:
        """The same for plans that do the same. An ingest takes it as `expected_plan`."""
        return digest(self.dataset, self.is_new, self.changes)


class PlanChangedError(ConflictError):
    """`plan` is not the one that was expected, so nothing was done."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(
            f"Nothing was saved, because the source or {plan.dataset} has changed since the plan was made.",
            "Look at the new plan, and save that.",
        )
        self.plan = plan


class BreakingChangeError(GraphingestError):
    """`plan` has changes that can break queries, so nothing was done."""

    def __init__(self, plan: Plan) -> None:
        lines = [f"  {change}" for change in plan.breaking[:_SHOWN]]
        more = [f"  and {count:,} more"] if (count := len(plan.breaking) - _SHOWN) > 0 else []
        super().__init__(
            "\n".join(
                [
                    f"Nothing was changed, because this can break queries on {plan.dataset}:",
                    *lines,
                    *more,
                    *plan.dependents,
                ]
            ),
            Message("See the whole plan with {dry_run=}, and accept it with {allow_breaking=}."),
        )
        self.plan = plan


def report_edits(pipeline: Pipeline) -> list[EditInfo]:
    """The pipeline's edits, each with what is amiss."""
    if not (
        pipeline.edits.terms or pipeline.edits.jobs or pipeline.edits.axioms or pipeline.edits.ontologies
    ):
        return []
    bindings = (job.binding for job in pipeline.live.values() if job.binding)
    return list(EditReport(pipeline.recorded, pipeline.terms, pipeline.model, bindings))


def edit_notes(pipeline: Pipeline) -> list[str]:
    """A note on each edit that does not apply or does not fit."""
    return [edit.note for edit in report_edits(pipeline) if edit.note]


def make_plan(old: Pipeline, new: Pipeline, notes: Iterable[str] = ()) -> Plan:
    """The difference between two states of a dataset."""
    changes = compare_models(old.model, new.model)
    notes = (*notes, *constraint_notes(new.dataset, old.model.classes, new.model.classes))
    jobs = list(paired(old.jobs, new.jobs))
    changes += [_mapping_change(name, was, now, old, new) for name, was, now in jobs]
    changes += [_job_change(name, was, now, old, new) for name, was, now in jobs]
    return Plan(
        new.dataset, not old.sources, tuple(changes), (*notes, *_cautions(old, new), *edit_notes(new))
    )


def _cautions(old: Pipeline, new: Pipeline) -> Iterator[str]:
    """What a new edit does that the user may not have meant."""
    for name, edit in new.edits.jobs.items():
        if edit.subject and edit != old.edits.jobs.get(name) and (job := new.jobs.get(name)) and job.subject:
            for other in (each for each in new.jobs.values() if each is not job and each.subject):
                assert other.subject
                if other.subject.beginning == job.subject.beginning:
                    yield f"Rows of {name} and {other.name} that get the same IRI become one thing."
    before, after = (known_prefixes(each.edits.ontologies.values(), new.namespace) for each in (old, new))
    for prefix, usual in STANDARD_PREFIXES.items():
        if after[prefix] not in (usual, before[prefix]):
            yield f"In edits, {prefix}: is now <{after[prefix]}>. Queries must declare that too."


def _mapping_change(name: str, was: Job | None, now: Job | None, old: Pipeline, new: Pipeline) -> Change:
    if was is None or now is None:
        return Change("mapping", name, "removed" if was else "added")
    findings = list(_mapping_findings(was, now, old, new))
    if was.mapping.rules == now.mapping.rules and not findings:
        return Change("mapping", name, "kept")
    detail = "; ".join(text for text, _ in findings)
    return Change("mapping", name, "changed", detail, any(breaking for _, breaking in findings))


def _mapping_findings(was: Job, now: Job, old: Pipeline, new: Pipeline) -> Iterator[tuple[str, bool]]:
    before, after = _row_iris(was, old), _row_iris(now, new)
    if before != after:
        yield (
            f"rows were {before or 'named by your mapping'} and are {after or 'named by your mapping'}",
            True,
        )
    elif ROW_IDENTITY in now.mapping.extraction.identity and _read_members(was) != _read_members(now):
        yield "rows have no key, so other columns give them other IRIs", True
    if was.binding and now.binding:
        for member in sorted(_naming_members(was) & _naming_members(now)):
            (then,), (kind,) = (each.kinds((member,)) or () for each in (was.binding, now.binding))
            if then is not kind and (
                then not in _PLAIN_NUMBERS or kind not in (*_PLAIN_NUMBERS, Kind.STRING)
            ):
                yield f"{member} was xsd:{then} and is xsd:{kind}, which can change the IRIs of rows", True
            column = now.binding.by_member[member].column
            if _is_unpadded(now, column) != _is_unpadded(was, was.binding.by_member[member].column):
                yield f"the padding of {column} changes, which can change the IRIs of rows", True
        if was.binding.table.id != now.binding.table.id:
            yield f"table {was.binding.table.label} is now {now.binding.table.label}", False
        for member, slot in now.binding.by_member.items():
            if (earlier := was.binding.by_member.get(member, slot)).column != slot.column:
                yield f"column {earlier.column} is now {slot.column}", False


def _is_unpadded(job: Job, column: str) -> bool:
    return any(each.unpad for each in job.treatment.transforms if each.column == column)


def _naming_members(job: Job) -> set[str]:
    if job.binding is None or job.subject is None:
        return set()
    return _read_members(job) if job.is_keyless else job.binding.members_of(job.subject.columns)


def _read_members(job: Job) -> set[str]:
    slots = job.binding.slots if job.binding else ()
    return {slot.member for slot in slots if slot.column in job.table.by_name}


def _row_iris(job: Job, pipeline: Pipeline) -> str | None:
    """The subject template in the model's names, which stay when a column is renamed."""
    if job.binding is None or job.subject is None:
        return None
    members = {slot.column: slot.member for slot in job.binding.slots} | {ROW_IDENTITY: "digest"}
    template = format_template(job.subject.parts, lambda column: members.get(column, column))
    return template.removeprefix(pipeline.namespace.root)


def _job_change(name: str, was: Job | None, now: Job | None, old: Pipeline, new: Pipeline) -> Change:
    if was is None:
        return Change("job", name, "added")
    if now is None:
        return Change("job", name, "removed", "its data leaves the Default Edition", True)
    if gone := new.gone.get(name):
        return Change("job", name, "kept", f"{gone}: not run, its last data stays", name not in old.gone)
    if was.treatment != now.treatment:
        rows_differ = replace(was.treatment, incremental=None) != replace(now.treatment, incremental=None)
        return Change("job", name, "changed", str(now.treatment) or "no load rules", rows_differ)
    return Change("job", name, "changed", "run again") if name in old.gone else Change("job", name, "kept")
