"""A dataset's policy, and what it decides for each column and row that the jobs read."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache

from graphingest.policy.columns import (
    ANY_REASON,
    BY_USER,
    NO_REASON,
    ColumnGraph,
    Derivation,
    JobColumn,
    Reason,
    Target,
)
from graphingest.policy.erasures import Erasure, erased_columns
from graphingest.sources.credentials import TEXTS, is_credential
from graphingest.sources.load_rules import LoadRules, rules_for, selects
from graphingest.sources.origins import CALLED, UNKNOWN, Origin, RowSource
from graphingest.sources.schema import Column, Table, TableId, table_label
from graphingest.sources.selection import Selection

_NOT_ASKED_FOR = Reason.CREDENTIAL | Reason.UNSELECTED


@dataclass(frozen=True)
class SourceSelection:
    """A source's selection, with the schema that its unqualified names are in."""

    selection: Selection
    default_schema: str

    def covers(self, table: Table) -> bool:
        """Whether the table is selected."""
        return self.selection.covers(table, self.default_schema)

    def excludes(self, table: Table) -> bool:
        """Whether an exclusion takes all of the table."""
        return self.selection.excludes_whole(table, self.default_schema)

    def names(self, table: Table, column: str) -> bool:
        """Whether the user has asked for a column by its exact name."""
        return self.selection.names_column(table, column, self.default_schema)

    def unread(self, table: Table) -> dict[str, Reason]:
        """The columns of a table that are not read, each with the reasons."""
        selection, default = self.selection, self.default_schema
        inherited = selection.excluded_with_ancestors(table, default)
        reasons = dict.fromkeys(table.by_name if self.excludes(table) else inherited, Reason.TABLE_EXCLUDED)
        for name in table.by_name.keys() - selection.narrow(table, default, []).by_name.keys():
            if selection.excludes_column(table, name, default):
                own = Reason.EXCLUDED
            elif name in inherited:
                continue
            else:
                own = Reason.CREDENTIAL if is_credential(table.by_name[name], table) else Reason.UNSELECTED
            reasons[name] = reasons.get(name, NO_REASON) | own
        return reasons


@dataclass(frozen=True)
class Policy:
    """All that can hide something in a dataset: its load rules, its sources' selections, and its erasures."""

    rules: Mapping[str, LoadRules] = field(default_factory=dict)
    selections: Mapping[str, SourceSelection] = field(default_factory=dict)
    erasures: tuple[Erasure, ...] = ()
    # For a job, the latest run in which rows that it had published stopped meeting its filter.
    filter_exits: Mapping[str, int] = field(default_factory=dict)

    def deselects(self, source: str, table: Table) -> bool:
        """Whether a table with a generated mapping is no longer selected."""
        return source in self.selections and not self.selections[source].covers(table)


@dataclass(frozen=True)
class Cause:
    """Why a column is hidden that no rule names: for its own `reason`, or for that of an `origin`."""

    reason: Reason
    origin: Origin | None = None


class Decisions:
    """What a policy hides in the jobs of a graph. `dropped` and `masked` may give columns to start from.

    `rules` and `filters` have what holds for each job, and `causes` explain what no rule names.
    """

    def __init__(
        self,
        policy: Policy,
        graph: ColumnGraph,
        dropped: Collection[JobColumn] = (),
        masked: Collection[JobColumn] = (),
    ) -> None:
        self.graph = graph
        self.causes: dict[JobColumn, Cause] = {}
        self.policy = policy
        self._targets = graph.targets
        self._unread = cache(self._unread_columns)
        self._unknown = cache(lambda job: {each for each in self._targets[job].made_of if each[1] == UNKNOWN})
        self._table_filter = cache(self._filter_of_table)
        self._rules_by_name = cache(lambda table: rules_for(table_label(table), table[1], policy.rules))
        self.rules = self._resolved_rules()
        self.masked = {*masked, *self._named_by("mask")}
        self.dropped = {*dropped, *self._named_by("drop"), *erased_columns(policy.erasures, self._targets)}
        self.filters: dict[str, str] = {}
        # For each job, the tables whose filters hold for its rows.
        self._filtered_like: dict[str, set[TableId]] = {}
        for job in self._targets:
            self._drop_deselected(job)
            self._set_filter(job)
        self._spread()

    def excluded(self) -> set[JobColumn]:
        """The columns of the jobs' tables that an exclusion matches."""
        unread = ((job, self._unread(each.source, job)) for job, each in self._targets.items())
        return {(job, name) for job, own in unread for name, why in own.items() if Reason.EXCLUDED in why}

    def asked_for(self, job: str) -> tuple[str, ...]:
        """The columns that may hold credentials: those selected by name, or taken out of `--drop`."""
        target, own = self._targets[job], self.policy.selections.get(self._targets[job].source)
        is_naming = bool(own and (own.selection.columns or own.selection.restored_columns))
        return tuple(
            name
            for name in (target.spellings if is_naming or self.rules[job].drop else ())
            if target.table.by_name[name].type.kind in TEXTS
            and ((own and own.names(target.table, name)) or not self._follows(job, name, "drop"))
        )

    def _resolved_rules(self) -> dict[str, LoadRules]:
        rules, targets = self.policy.rules, self._targets
        if not rules:
            return dict.fromkeys(targets, LoadRules.model_construct())
        own = {name: rules_for(name, target.table.name, rules) for name, target in targets.items()}
        return {
            name: own[each.owner].overridden(rules.get(name, LoadRules())) if each.owner else own[name]
            for name, each in targets.items()
        }

    def _named_by(self, rule: str) -> Iterator[JobColumn]:
        for job, target in self._targets.items():
            yield from (
                (job, column)
                for column in _selected(self.rules[job], rule, target)
                if column not in target.traces
            )

    def _drop_deselected(self, job: str) -> None:
        """A job may have been made before its source's selection was changed."""
        target = self._targets[job]
        if target.is_generated or not target.table.query:
            followed = ANY_REASON if target.is_generated else BY_USER
            for column, reason in self._unread(target.source, job).items():
                if column in target.spellings and reason & followed:
                    self.causes[job, column] = Cause(reason & followed)

    def _unread_columns(self, source: str, job: str) -> dict[str, Reason]:
        selection = self.policy.selections.get(source)
        return selection.unread(self._targets[job].table) if selection else {}

    # Rows

    def _set_filter(self, job: str) -> None:
        """A job has its own filter, and those of the tables that it inherits from or shows rows of."""
        target = self._targets[job]
        inherited = [self._table_filter(target.source, each) for each in target.table.inherits]
        conditions = [self.rules[job].filter or "", *inherited]
        covered = self._filtered_like[job] = {target.table.id, *target.table.inherits}
        for each in target.row_sources:
            condition = self._table_filter(target.source, each.table)
            is_wanted = any(self._follows(job, own, "drop") for own, _ in each.copies)
            is_met = condition in conditions and self._means_the_same(target.source, each, condition)
            if condition and not is_met and each.filter_sql and is_wanted:
                conditions.append(condition.join(each.filter_sql))
            elif not is_met:
                continue
            covered |= {each.table, *self._ancestors(target.source, each.table)}
        self.filters[job] = _all_of(conditions)

    def _means_the_same(self, source: str, rows: RowSource, condition: str) -> bool:
        """Whether a view has, under their own names, all the columns of a table that a condition may name."""
        tables = [self._targets[each].table for each in self.graph.readers(source, rows.table)]
        named = {c for each in tables for c in each.by_name if c.casefold() in condition.casefold()}
        return bool(tables) and named <= {original for own, original in rows.copies if own == original}

    def _ancestors(self, source: str, table: TableId) -> list[TableId]:
        return [
            each for job in self.graph.readers(source, table) for each in self._targets[job].table.inherits
        ]

    def _filter_of_table(self, source: str, table: TableId) -> str:
        jobs = self.graph.readers(source, table)
        own = [self.rules[job] for job in jobs] or [self._rules_by_name(table)]
        inherited = (self._table_filter(source, each) for each in self._ancestors(source, table))
        return _all_of([*(each.filter or "" for each in own), *inherited])

    def _escapes_filter(self, job: str, source: str, table: TableId) -> bool:
        """Whether a job could show rows of a table that the table's filter keeps out."""
        if not (condition := self._table_filter(source, table)) or self._stands_for(job, source, table):
            return False
        covered = self._filtered_like[job]
        parents = covered.intersection(self._ancestors(source, table))
        return table not in covered and all(self._table_filter(source, each) != condition for each in parents)

    def _stands_for(self, job: str, source: str, table: TableId) -> bool:
        """Whether a query of the user's has taken the place of the table's job, and so has its filter."""
        return job == table_label(table) and not self.graph.readers(source, table)

    def _escapes_erasure(self, job: str, source: str, table: TableId) -> bool:
        """Whether a view or a query could show erased rows of a table that cannot be told among its own."""
        target = self._targets[job]
        return any(
            not any(all(each.names_in(job, target, c) for c in matcher.columns) for matcher in each.matchers)
            for each in self.policy.erasures
            if each.matchers and (each.source, each.table) == (source, table)
        )

    # Columns

    def _spread(self) -> None:
        """Hide whatever holds the values of a hidden column, until nothing more does."""
        deselected = set(self.causes)
        count = -1
        while count != len(self.masked) + len(self.dropped):
            count = len(self.masked) + len(self.dropped)
            for copy, original in self.graph.copies if count else ():
                if original in self.dropped:
                    self.dropped.add(copy)
                if copy in self.masked or original in self.masked:
                    self.masked |= {copy, original}
            for each in self.graph.derivations:
                if each.column not in self.dropped and each.column not in deselected:
                    self._follow(each)
        # These are added last, since a column that merely is not selected takes no foreign key along.
        self.dropped |= deselected

    def _follow(self, derivation: Derivation) -> None:
        (job, name), origin = derivation.column, derivation.origin
        if not (reasons := self._reasons(derivation) & derivation.reasons):
            return
        target = self._targets[job]
        selection = self.policy.selections.get(target.source)
        if selection and selection.names(target.table, name):
            reasons &= ~_NOT_ASKED_FOR
        reasons = Reason.MASKED if derivation.is_hash and reasons else reasons
        if (others := reasons & ~Reason.MASKED) and self._follows(job, name, "drop"):
            self.dropped.add(derivation.column)
            self.causes[derivation.column] = Cause(others, origin)
        elif Reason.MASKED in reasons and (job, name) not in self.masked and self._follows(job, name, "mask"):
            self.masked.add(derivation.column)
            self.causes.setdefault(derivation.column, Cause(Reason.MASKED, origin))

    def _follows(self, job: str, column: str, rule: str) -> bool:
        """Whether the user has not taken a column out of a rule with `!`."""
        spellings = self._targets[job].spellings.get(column, (column,))
        return selects(("*", *getattr(self.rules[job], rule)), spellings)

    def _reasons(self, derivation: Derivation) -> Reason:
        """Why the origin of a derivation is hidden, if it is."""
        (job, own), source, (table, name) = derivation.column, derivation.source, derivation.origin
        if derivation.origin == CALLED or ((own, UNKNOWN) in self._unknown(job) and self.is_vouched_for(job)):
            return NO_REASON
        if derivation.origin == UNKNOWN:
            return self._any_reason(source)
        readers, reasons = self.graph.readers(source, table), NO_REASON
        for reader in readers:
            reasons |= self._unread(source, reader).get(name, NO_REASON)
            reasons |= Reason.DROPPED if (reader, name) in self.dropped else NO_REASON
            reasons |= Reason.MASKED if (reader, name) in self.masked else NO_REASON
        is_recorded = any(name in self._targets[each].table.by_name for each in readers)
        if not is_recorded and (selection := self.policy.selections.get(source)):
            # Nothing is known of this column, so it is taken to have the type of its derivative.
            column = Column(name, "", self._targets[job].table.by_name[own].type)
            reasons |= selection.unread(Table(*table, (column,))).get(name, NO_REASON)
        if not any(name in self._targets[each].spellings for each in readers):
            for rules in [self.rules[each] for each in readers] or [self._rules_by_name(table)]:
                reasons |= Reason.DROPPED if selects(rules.drop, [name]) else NO_REASON
                reasons |= Reason.MASKED if selects(rules.mask, [name]) else NO_REASON
        if any(name in e.column and (e.source, e.table) == (source, table) for e in self.policy.erasures):
            reasons |= Reason.DROPPED
        if Reason.FILTERED in derivation.reasons:
            reasons |= Reason.FILTERED if self._escapes_filter(job, source, table) else NO_REASON
            reasons |= Reason.ROWS_ERASED if self._escapes_erasure(job, source, table) else NO_REASON
        return reasons

    def is_vouched_for(self, job: str) -> bool:
        """Whether the user has said with a `!` pattern which rules a job's columns need."""
        return any(each.startswith("!") for each in (*self.rules[job].mask, *self.rules[job].drop))

    def _any_reason(self, source: str) -> Reason:
        """What a view without a definition is hidden for: whatever its source hides."""
        jobs = {job for job, target in self._targets.items() if target.source == source}
        own = self.policy.selections.get(source)
        is_erased = any(each.source == source for each in self.policy.erasures)
        if is_erased or (own and (own.selection.exclude_columns or own.selection.exclude_tables)):
            return Reason.EXCLUDED
        reasons = Reason.DROPPED if any(job in jobs for job, _ in self.masked | self.dropped) else NO_REASON
        for job in jobs:
            reasons |= Reason.FILTERED if self.filters[job] and not self._targets[job].made_of else NO_REASON
            for each in self._unread(source, job).values():
                reasons |= each & ~Reason.UNSELECTED
        return reasons


def _selected(rules: LoadRules, rule: str, target: Target) -> list[str]:
    patterns = getattr(rules, rule)
    return [c for c, each in target.spellings.items() if selects(patterns, each)] if patterns else []


def _all_of(conditions: list[str]) -> str:
    """The line breaks end any comments."""
    given = list(dict.fromkeys(filter(None, conditions)))
    return " AND ".join(f"({each}\n)" for each in given) if len(given) > 1 else "".join(given)
