"""Turns a policy's decisions and the other load rules into what is done to each job's table."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from graphingest.errors import Message, Remedy, UsageError
from graphingest.policy.columns import ColumnGraph, JobColumn
from graphingest.policy.decisions import Decisions
from graphingest.rdf.datatypes import Kind
from graphingest.sources.load_rules import LoadRules, selects
from graphingest.sources.origins import UNKNOWN
from graphingest.sources.schema import Incremental, Treatment
from graphingest.storage.transforms import Transform

_CURSOR_KINDS = (Kind.INTEGER, Kind.DECIMAL, Kind.DOUBLE, Kind.DATE, Kind.DATETIME)
_NO_CHANGE = Transform("")


def treatments_of(decisions: Decisions) -> dict[str, Treatment]:
    """What is done to each job's table. Linked columns are treated alike."""
    _require_no_bypass(decisions)
    graph = decisions.graph
    transforms = {
        (job, column): change
        for job, rules in decisions.rules.items()
        if rules.trim or rules.replace or rules.upper or rules.lower
        for column, spellings in graph.targets[job].spellings.items()
        if graph.targets[job].table.by_name[column].type.kind is Kind.STRING
        and column not in graph.targets[job].traces
        and (change := _change_to_text(rules, spellings)) != _NO_CHANGE
    }
    transforms |= {each: replace(transforms.get(each, _NO_CHANGE), mask=True) for each in decisions.masked}
    shared = _shared(transforms, graph.copies) if transforms else {}
    # A hash stays that of the stored value, since erasures may know their rows by it.
    for each in _padded(graph):
        if not (transform := shared.get(each, _NO_CHANGE)).mask:
            shared[each] = replace(transform, unpad=True)
    by_job = defaultdict(list)
    for (job, column), transform in sorted(shared.items()):
        by_job[job].append(replace(transform, column=column))
    return {job: _treatment(job, decisions, by_job[job]) for job in graph.targets}


def _padded(graph: ColumnGraph) -> set[JobColumn]:
    """The CHAR(n) columns and those linked to them, unless a user's R2RML reads one and so keeps it."""
    padded = [
        (job, column.name)
        for job, target in graph.targets.items()
        for column in target.table.columns
        if column.form == "padded" and not column.elements
    ]
    if not padded:
        return set()
    groups = _linked_groups(padded, graph.copies)
    return {each for group in groups if all(job in graph.generated for job, _ in group) for each in group}


def _linked_groups(
    columns: Iterable[JobColumn], copies: Sequence[tuple[JobColumn, JobColumn]]
) -> Iterator[set[JobColumn]]:
    """Each of the columns with all that are linked to it."""
    neighbours = defaultdict(list)
    for one, other in copies:
        neighbours[one].append(other)
        neighbours[other].append(one)
    seen: set[JobColumn] = set()
    for start in (each for each in columns if each not in seen):
        group, waiting = {start}, [start]
        while waiting:
            waiting += (new := set(neighbours[waiting.pop()]) - group)
            group |= new
        seen |= group
        yield group


def _change_to_text(rules: LoadRules, spellings: Sequence[str]) -> Transform:
    pairs = {old: new for column, old, new in rules.replace if selects([column], spellings)}
    return Transform(
        "",
        trim=selects(rules.trim, spellings),
        replacements=tuple((old, new) for old, new in pairs.items() if old != new),
        case="upper"
        if selects(rules.upper, spellings)
        else "lower"
        if selects(rules.lower, spellings)
        else None,
    )


def _shared(
    transforms: Mapping[JobColumn, Transform], copies: Sequence[tuple[JobColumn, JobColumn]]
) -> dict[JobColumn, Transform]:
    """Linked columns all get the transforms of each, or links would miss."""
    shared: dict[JobColumn, Transform] = {}
    for group in _linked_groups(sorted(transforms), copies):
        parts = [transforms[each] for each in sorted(group & transforms.keys())]
        common = Transform(
            "",
            any(each.trim for each in parts),
            tuple(dict.fromkeys(pair for each in parts for pair in each.replacements)),
            next((each.case for each in parts if each.case), None),
            any(each.mask for each in parts),
        )
        shared |= dict.fromkeys(group, common)
    return shared


def _treatment(job: str, decisions: Decisions, transforms: Sequence[Transform]) -> Treatment:
    rules, target = decisions.rules[job], decisions.graph.targets[job]
    dropped = tuple(each for each in target.spellings if (job, each) in decisions.dropped)
    kinds = {name: column.type.kind for name, column in target.table.by_name.items()}
    applicable = (
        each for each in transforms if each.mask or kinds.get(each.column, Kind.STRING) is Kind.STRING
    )
    treatment = Treatment(
        decisions.filters[job],
        dropped,
        tuple(each for each in applicable if each.column not in dropped),
        rules.on_misfit == "reject",
        rules.max_misfits or ("0" if rules.on_misfit == "fail" else ""),
    )
    cursor = target.find(rules.cursor) if rules.cursor else None
    if cursor is None or cursor.type.kind not in _CURSOR_KINDS or cursor.name in treatment.hidden:
        rule = Incremental(None, rules.mode, None, rules.compare) if rules.mode else None
    else:
        rule = Incremental(cursor.name, rules.mode, rules.look_back, rules.compare)
    return replace(treatment, incremental=rule)


def _require_no_bypass(decisions: Decisions) -> None:
    targets = decisions.graph.targets
    hiding = {targets[job].source for job, rules in decisions.rules.items() if rules.mask or rules.drop}
    for name, target in targets.items():
        if filtered := [job for _, job, _ in target.origins if decisions.filters.get(job)]:
            raise UsageError(
                f"The source makes the join {name} of your mapping, "
                f"so a filter on {filtered[0]} cannot hold for it.",
                "Put the condition into an rr:sqlQuery.",
            )
        is_unknown = any(UNKNOWN in each for each in target.made_of)
        if is_unknown and target.source in hiding and not decisions.is_vouched_for(name):
            raise UsageError(
                f"Job {name} reads a view whose definition the source does not show, "
                "so it may repeat what a rule hides.",
                Message("Grant SHOW VIEW and ingest again. Or first give that job {}, ", Remedy(mask=["!*"]))
                + "and then the rules that its columns need.",
            )
