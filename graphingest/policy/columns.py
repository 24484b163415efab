"""The columns that a dataset's jobs read, and which of them holds the values of which."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import cached_property
from itertools import permutations, product

from graphingest.mapping.tables import TableMapping
from graphingest.model.bindings import Binding
from graphingest.model.description import Job
from graphingest.model.names import words
from graphingest.model.terms import Terms
from graphingest.sources.load_rules import selects
from graphingest.sources.logical.description import TRACES
from graphingest.sources.origins import MadeOf, Origin, RowSource
from graphingest.sources.schema import Column, Table, TableId

JobColumn = tuple[str, str]


class Reason(Flag):
    """Why a column's values are kept out of the graph."""

    MASKED = auto()
    DROPPED = auto()
    EXCLUDED = auto()
    TABLE_EXCLUDED = auto()
    FILTERED = auto()
    ROWS_ERASED = auto()
    CREDENTIAL = auto()
    UNSELECTED = auto()


NO_REASON = Reason(0)
ANY_REASON = ~NO_REASON
BY_NAME = Reason.MASKED | Reason.DROPPED | Reason.EXCLUDED
_OF_COLUMNS = ANY_REASON & ~(Reason.FILTERED | Reason.ROWS_ERASED)
# A mapping of the user's own names what it reads, so it needs no selection and may ask for a credential.
BY_USER = BY_NAME | Reason.TABLE_EXCLUDED | Reason.FILTERED | Reason.ROWS_ERASED


@dataclass(frozen=True)
class Target:
    """A job's whole table, and each column that may be read with all the names that it has had.

    `owner` is the job whose rules it has below its own: the generated one for the same table.
    """

    source: str
    table: Table
    spellings: Mapping[str, Sequence[str]]
    owner: str | None = None
    origins: tuple[tuple[str, str, str], ...] = ()
    made_of: MadeOf = ()
    row_sources: tuple[RowSource, ...] = ()
    is_generated: bool = True

    @cached_property
    def traces(self) -> set[str]:
        """The columns that only filters and erasures read. They follow their origins, and no pattern."""
        return {each.name for each in self.table.columns if each.declared in TRACES}

    def find(self, name: str) -> Column | None:
        """The column that a name means."""
        found = (
            [name]
            if name in self.spellings
            else [c for c, each in self.spellings.items() if selects([name], each)]
        )
        return self.table.by_name[found[0]] if found else None


@dataclass(frozen=True)
class Derivation:
    """A job's `column` holds something of `origin` in `source`, and is hidden with it for these `reasons`.

    A digest that names rows `is_hash`: it is masked for any of them, so that links to its rows stay.
    """

    column: JobColumn
    source: str
    origin: Origin
    reasons: Reason
    is_hash: bool = False


def target_of(job: Job) -> Target:
    """A job's whole table, with the names that its columns have had."""
    return ColumnGraph.of([job]).targets[job.name]


def with_lineage(job: Job, made_of: MadeOf, row_sources: tuple[RowSource, ...]) -> Job:
    """The job with other origins for the table that it reads."""
    if job.binding and not job.binding.replacement:
        return replace(job, binding=replace(job.binding, made_of=made_of, row_sources=row_sources))
    own = (job.binding and job.binding.replacement) or job.untreated or job.mapping
    own = replace(own, made_of=made_of, row_sources=row_sources)
    return (
        replace(job, binding=replace(job.binding, replacement=own))
        if job.binding
        else replace(job, untreated=own)
    )


class ColumnGraph:
    """The jobs with `bindings`, and the `others`, which have mappings of the user's own.

    Given the model's `terms`, it also knows the columns that edits and mappings lead into one property.
    """

    def __init__(
        self, bindings: Mapping[str, Binding], others: Mapping[str, Job], terms: Terms | None = None
    ) -> None:
        self.terms = terms
        self._bindings = bindings
        self._mappings = {name: (job.source, job.untreated or job.mapping) for name, job in others.items()}
        self._mappings |= {name: (b.source, b.replacement) for name, b in bindings.items() if b.replacement}
        self._owners = {(each.source, each.table.id): name for name, each in bindings.items()}
        self.targets = {name: self._mapped_target(name, *each) for name, each in self._mappings.items()}
        self.targets |= {name: _bound_target(b) for name, b in bindings.items() if not b.replacement}

    @classmethod
    def of(cls, jobs: Iterable[Job], terms: Terms | None = None) -> "ColumnGraph":
        """The graph of these jobs. Of two with one name, the later counts."""
        by_name = {job.name: job for job in jobs}
        bindings = {name: job.binding for name, job in by_name.items() if job.binding}
        return cls(bindings, {name: job for name, job in by_name.items() if not job.binding}, terms)

    def _mapped_target(self, name: str, source: str, mapping: TableMapping) -> Target:
        whole, behind = mapping.whole or mapping.extraction.table, {own: c for own, _, c in mapping.origins}
        owner = None if whole.query else self._owners.get((source, whole.id))
        return Target(
            source,
            whole,
            {column: (behind.get(column, column),) for column in whole.by_name},
            None if owner == name else owner,
            mapping.origins,
            mapping.made_of,
            mapping.row_sources or (),
            is_generated=False,
        )

    def readers(self, source: str, table: TableId) -> Sequence[str]:
        """The jobs that read a table."""
        return self._readers.get((source, table), ())

    @cached_property
    def _readers(self) -> dict[tuple[str, TableId], list[str]]:
        readers = defaultdict(list)
        for name, target in self.targets.items():
            readers[target.source, target.table.id].append(name)
        return readers

    @cached_property
    def generated(self) -> set[str]:
        """The jobs whose mappings are generated."""
        return {name for name, binding in self._bindings.items() if not binding.replacement}

    @cached_property
    def copies(self) -> list[tuple[JobColumn, JobColumn]]:
        """Pairs of a column and one that it must stay equal to: by a foreign key, a join, or inheritance."""
        return list(self._copies())

    def _copies(self) -> Iterator[tuple[JobColumn, JobColumn]]:
        for name, target in self.targets.items():
            yield from (((name, own), (job, column)) for own, job, column in target.origins)
            inherited = ((c, (parent, c)) for parent in target.table.inherits for c in target.table.by_name)
            traced = (each for each in target.made_of if each[0] in target.traces)
            for own, (table, other) in (*_references(target.table), *inherited, *traced):
                yield from (((name, own), (job, other)) for job in self.readers(target.source, table))
        for binding in self._bindings.values():
            for link in binding.links:
                parent = self._bindings[link.parent].by_member if link.parent in self._bindings else {}
                for own, read, member in zip(
                    link.foreign_key.columns, link.columns, link.parent_members, strict=True
                ):
                    for name in (own, read.name) if member in parent else ():
                        yield (binding.job, name), (link.parent, parent[member].column)
        for rule in (rule for _, mapping in self._mappings.values() for rule in mapping.rules):
            if rule.join:
                for own, other in rule.join.conditions:
                    yield from product(self._inputs(rule.table, own), self._inputs(rule.join.table, other))

    def _inputs(self, job: str, column: str) -> list[JobColumn]:
        """A join on a function's value goes by the columns that the function reads."""
        names = self._mappings[job][1].inputs(column) if job in self._mappings else (column,)
        return [(job, name) for name in names]

    @cached_property
    def derivations(self) -> list[Derivation]:
        """Every way in which a column that may be read gets the values of another."""
        found = [each for name in self.targets for each in self._within_source(name)]
        found += self._across_sources()
        return [each for each in found if each.column[1] in self.targets[each.column[0]].spellings]

    def _within_source(self, job: str) -> Iterator[Derivation]:
        target = self.targets[job]
        source, followed = target.source, ANY_REASON if target.is_generated else BY_USER
        if not (target.table.query or target.table.is_view) and _has_nested_values(target.table):
            followed &= ~Reason.UNSELECTED  # The selection knows of nested fields, and has had its say.
        for digest in target.table.columns:
            for origin in digest.digest_of:
                yield Derivation((job, digest.name), source, origin, _OF_COLUMNS, is_hash=True)
        # Generated columns come last, so that a note blames what they are made of.
        for own, (table, column) in sorted(
            target.made_of, key=lambda each: self._is_derived(source, each[1])
        ):
            # Reading a table also reads those that inherit from it.
            for each in (table, *self._heirs.get((source, table), ())):
                yield Derivation((job, own), source, (each, column), followed)
        for own, origin in target.made_of if target.table.query or target.table.is_view else ():
            # A view can show a database's whole JSON column, of which some part is hidden.
            for part in self._parts.get((source, origin), ()):
                yield Derivation((job, own), source, part, followed)
        for own, origin in _references(target.table):
            yield Derivation((job, own), source, origin, followed & (BY_NAME | Reason.CREDENTIAL))
        if target.table.is_view:
            # What comes from a function or from outside the dataset may be a copy, and only its name tells.
            outside = {own for own, (table, _) in target.made_of if not self.readers(source, table)}
            traced = {own for own, _ in target.made_of} - outside
            for own in sorted(target.spellings.keys() - traced):
                for origin in self._namesakes.get((source, own.casefold()), ()):
                    yield Derivation((job, own), source, origin, BY_NAME)

    def _is_derived(self, source: str, origin: Origin) -> bool:
        return (source, origin) in self._derived

    @cached_property
    def _derived(self) -> set[tuple[str, Origin]]:
        return {
            (each.source, (each.table.id, own)) for each in self.targets.values() for own, _ in each.made_of
        }

    @cached_property
    def _parts(self) -> dict[tuple[str, Origin], list[Origin]]:
        """For each nested field, the columns that have its values."""
        parts = defaultdict(list)
        for each in (each for each in self.targets.values() if _has_nested_values(each.table)):
            for own, origin in each.made_of:
                readers = self.readers(each.source, origin[0])
                if not any(origin[1] in self.targets[job].table.by_name for job in readers):
                    parts[each.source, origin].append((each.table.id, own))
        return parts

    @cached_property
    def _heirs(self) -> dict[tuple[str, TableId], list[TableId]]:
        heirs = defaultdict(list)
        for target in self.targets.values():
            for parent in target.table.inherits:
                heirs[target.source, parent].append(target.table.id)
        return heirs

    @cached_property
    def _namesakes(self) -> dict[tuple[str, str], list[Origin]]:
        columns = defaultdict(list)
        for target in (each for each in self.targets.values() if not each.table.is_view):
            for name in target.table.by_name:
                columns[target.source, name.casefold()].append((target.table.id, name))
        return columns

    def _across_sources(self) -> Iterator[Derivation]:
        """Columns of several sources that feed one property of a class."""
        classes = defaultdict(list)
        for binding in self._bindings.values():
            classes[binding.class_name].append(binding)
        for feeding in (each for each in classes.values() if len(each) > 1):
            properties = defaultdict(set)
            for binding in feeding:
                for name, column in self._feeds(binding):
                    properties[name].add((binding.job, column))
            pairs = {pair for each in properties.values() for pair in permutations(each, 2)}
            for own, (job, column) in sorted(pair for pair in pairs if pair[0][0] != pair[1][0]):
                other = self.targets[job]
                yield Derivation(own, other.source, (other.table.id, column), BY_NAME)

    def _feeds(self, binding: Binding) -> Iterator[tuple[str, str]]:
        """Each column with the names of its property. One that is not read has only its own to go by."""
        slots = {slot.column: slot for slot in binding.slots}
        for column in self.targets[binding.job].table.by_name:
            slot = slots.get(column)
            for name in (column, slot.member, *slot.spellings) if slot else (column,):
                yield "".join(words(name)).casefold() or name, column
            if slot and self.terms:
                yield self.terms.property_iri(binding.class_name, slot.property), column
        for rule in binding.replacement.rules if binding.replacement else ():
            if rule.predicate.constant and not rule.join:
                yield from ((rule.predicate.constant, column) for column in rule.object.columns)


def _has_nested_values(table: Table) -> bool:
    return bool(table.nested_in) or any(each.within for each in table.columns)


def _bound_target(binding: Binding) -> Target:
    names = {slot.column: slot.spellings or (slot.column,) for slot in binding.slots}
    return Target(binding.source, binding.table, names, None, (), binding.made_of, binding.row_sources or ())


def _references(table: Table) -> Iterator[tuple[str, Origin]]:
    for key in table.foreign_keys:
        yield from ((own, (key.parent, c)) for own, c in zip(key.columns, key.parent_columns, strict=True))
