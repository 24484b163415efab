"""Turns the user's load rules into what is done to each job's table. Linked columns are treated alike."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from graphingest.errors import UsageError
from graphingest.mapping.tables import TableMapping
from graphingest.model.bindings import Binding
from graphingest.sources.load_rules import LoadRules, rules_for, selects
from graphingest.sources.schema import Column, Incremental, Table, Treatment
from graphingest.sources.selection import matches
from graphingest.storage.transforms import Transform
from graphingest.terms.datatypes import Kind

JobColumn = tuple[str, str]
_CURSOR_KINDS = (Kind.INTEGER, Kind.DECIMAL, Kind.DOUBLE, Kind.DATE, Kind.DATETIME)
_NAMES_A_CHANGE = re.compile(
    "(?i)modif|updat|chang|edit|version|revis|touch|sync|mtime|rowver|lsn|scn|^ver$|^rev$"
)
_NAMES_AN_EVENT = re.compile(
    "(?i)creat|insert|added|order|placed|issued|born|regist|open|receiv|logged|occur|event|start|sent|paid|ship|sold"
)


@dataclass(frozen=True)
class Target:
    """A job's whole table, and each column that may be read with all the names that it has had."""

    table: Table
    spellings: Mapping[str, Sequence[str]]

    def find(self, name: str) -> Column | None:
        """The column that a name means."""
        found = (
            [name]
            if name in self.spellings
            else [c for c, each in self.spellings.items() if selects([name], each)]
        )
        return self.table.by_name[found[0]] if found else None


def targets_of(bindings: Mapping[str, Binding], mappings: Mapping[str, TableMapping]) -> dict[str, Target]:
    """The target of each job. `mappings` are those of the jobs that have no binding."""
    targets = {}
    for name, mapping in (*mappings.items(), *((name, each.replacement) for name, each in bindings.items())):
        if mapping:
            whole = mapping.whole or mapping.extraction.table
            targets[name] = Target(whole, {column: (column,) for column in whole.by_name})
        else:
            slots = bindings[name].slots
            targets[name] = Target(
                bindings[name].table, {s.column: s.spellings or (s.column,) for s in slots}
            )
    return targets


def treatments_of(
    rules: Mapping[str, LoadRules], bindings: Mapping[str, Binding], mappings: Mapping[str, TableMapping]
) -> dict[str, Treatment]:
    """What the rules mean for each job."""
    if not rules:
        return defaultdict(Treatment)
    targets = targets_of(bindings, mappings)
    resolved = {name: rules_for(name, target.table.name, rules) for name, target in targets.items()}
    transforms = {
        (name, column): transform
        for name, target in targets.items()
        for column, spellings in target.spellings.items()
        if (transform := _transform(resolved[name], spellings, target.table.by_name[column].type.kind))
    }
    by_job = defaultdict(list)
    for (name, column), transform in sorted(_shared(transforms, bindings, mappings).items()):
        by_job[name].append(replace(transform, column=column))
    treatments = {name: _treatment(resolved[name], target, by_job[name]) for name, target in targets.items()}
    _require_no_bypass(targets, treatments)
    return treatments


def _transform(rules: LoadRules, spellings: Sequence[str], kind: Kind) -> Transform | None:
    transform = Transform("", mask=selects(rules.mask, spellings))
    if kind is Kind.STRING:
        pairs = {old: new for column, old, new in rules.replace if selects([column], spellings)}
        transform = replace(
            transform,
            trim=selects(rules.trim, spellings),
            replacements=tuple((old, new) for old, new in pairs.items() if old != new),
            case="upper"
            if selects(rules.upper, spellings)
            else "lower"
            if selects(rules.lower, spellings)
            else None,
        )
    return transform if transform != Transform("") else None


def _joined_columns(
    bindings: Mapping[str, Binding], mappings: Mapping[str, TableMapping]
) -> Iterator[tuple[JobColumn, JobColumn]]:
    for binding in bindings.values():
        for link in binding.links:
            parent = bindings[link.parent].by_member if link.parent in bindings else {}
            for own, read, member in zip(
                link.foreign_key.columns, link.columns, link.parent_members, strict=True
            ):
                if member in parent:
                    yield from (
                        ((binding.job, n), (link.parent, parent[member].column)) for n in (own, read.name)
                    )
    for mapping in filter(None, (*mappings.values(), *(each.replacement for each in bindings.values()))):
        for rule in mapping.rules:
            if rule.join:
                yield from (
                    ((rule.table, own), (rule.join.table, other)) for own, other in rule.join.conditions
                )


def _shared(
    transforms: Mapping[JobColumn, Transform],
    bindings: Mapping[str, Binding],
    mappings: Mapping[str, TableMapping],
) -> dict[JobColumn, Transform]:
    """Linked columns all get the transforms of each, or links would miss and a mask would leak."""
    neighbours = defaultdict(list)
    for one, other in _joined_columns(bindings, mappings) if transforms else ():
        neighbours[one].append(other)
        neighbours[other].append(one)
    shared: dict[JobColumn, Transform] = {}
    for start in (each for each in sorted(transforms) if each not in shared):
        group, waiting = {start}, [start]
        while waiting:
            waiting += (new := set(neighbours[waiting.pop()]) - group)
            group |= new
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


def _treatment(rules: LoadRules, target: Target, transforms: Sequence[Transform]) -> Treatment:
    dropped = tuple(
        column for column, spellings in target.spellings.items() if selects(rules.drop, spellings)
    )
    kinds = {name: column.type.kind for name, column in target.table.by_name.items()}
    applicable = (
        each for each in transforms if each.mask or kinds.get(each.column, Kind.STRING) is Kind.STRING
    )
    treatment = Treatment(
        rules.filter or "",
        dropped,
        tuple(each for each in applicable if each.column not in dropped),
        rules.on_misfit == "reject",
        rules.max_misfits or ("0" if rules.on_misfit == "fail" else ""),
    )
    cursor = target.find(rules.cursor) if rules.cursor else None
    if cursor is None or cursor.type.kind not in _CURSOR_KINDS or cursor.name in treatment.hidden:
        return replace(treatment, incremental=Incremental(None, rules.mode) if rules.mode else None)
    shows_updates = rules.compare == "cursor" if rules.compare else _shows_updates(cursor, target.table)
    return replace(
        treatment, incremental=Incremental(cursor.name, rules.mode, rules.look_back, shows_updates)
    )


def _shows_updates(cursor: Column, table: Table) -> bool:
    """Whether an update can be expected to move the cursor. In doubt, whole rows are compared."""
    if cursor.name in table.primary_key:
        return False
    is_plain_time = cursor.type.kind is Kind.DATETIME and not _NAMES_AN_EVENT.search(cursor.name)
    return is_plain_time or bool(_NAMES_A_CHANGE.search(cursor.name))


def _require_no_bypass(targets: Mapping[str, Target], treatments: Mapping[str, Treatment]) -> None:
    """A query could read a hidden column under another name."""
    hidden = [(targets[job].table, c) for job, each in treatments.items() for c in sorted(each.hidden)]
    for name, target in targets.items():
        words = set(re.findall(r"\w+", (target.table.query or "").casefold()))
        for table, column in hidden if words else ():
            if table is target.table or not words.issuperset(re.findall(r"\w+", table.name.casefold())):
                continue
            outputs = [each for each in target.table.by_name if matches(column, (each,))]
            is_named = words.issuperset(re.findall(r"\w+", column.casefold()))
            if not treatments[name].hidden.issuperset(outputs) or (is_named and not outputs):
                raise UsageError(
                    f"The query of job {name} reads {table.label}.{column}, which a rule drops or masks.",
                    f"Take it out of the query, or select it as {column} and give that job the rule too.",
                )
