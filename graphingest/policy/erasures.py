"""What has been erased from a dataset, and where in its jobs' tables that lies."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Annotated

from pydantic import AliasChoices, Field

from graphingest.model.description import Job
from graphingest.policy.columns import JobColumn, Target, target_of
from graphingest.policy.erased_keys import ErasedKeys
from graphingest.sources.schema import TableId
from graphingest.storage.row_matchers import Names, RowMatcher


@dataclass(frozen=True)
class Erasure:
    """Rows of a job's table that `matchers` catch, or one `column` of it. It holds no value in clear.

    The jobs `views` were found to repeat the rows, and lose them too. `heirs` inherit from the table, and
    lose only what the user asked for, since a key does not hold across them.
    Until it is `finished`, old files may be left, and `graphmarts` wait to be built again.

    The first matcher has what the user asked for. The `released` digests of it no longer catch a row.
    `erased_keys` tells the rows from others that take their keys. Until an erasure `follows_keys`, that is
    still to be made. `revision` counts the changes that the user has made.
    """

    job: str
    source: str
    table: TableId
    made_at: datetime
    # Format 1 stores them under the second name.
    matchers: Annotated[
        tuple[RowMatcher, ...], Field(validation_alias=AliasChoices("matchers", "sieves"))
    ] = ()
    keys: int = 0
    views: tuple[str, ...] = ()
    column: Names = ()
    finished: bool = False
    graphmarts: tuple[str, ...] = ()
    number: int = 0
    erased_keys: ErasedKeys = field(default_factory=ErasedKeys)
    follows_keys: bool = False
    released: frozenset[str] = frozenset()
    revision: int = 0
    heirs: tuple[str, ...] = ()

    def covers(self, job: str, target: Target) -> bool:
        """Whether a job reads the table's very rows. A user's mapping may read it in several jobs."""
        is_alike = not target.table.query and target.table.id == self.table
        return (job in (self.job, *self.views, *self.heirs) or is_alike) and target.source in (
            "",
            self.source,
        )

    def names_in(self, job: str, target: Target, column: Names) -> Names:
        """What a job calls one of the table's columns: after any renames, in a view, or in a join."""
        if self.matchers and (copies := self._copies_in(target, column)):
            return copies
        if not self.covers(job, target):
            return tuple(own for own, table, name in target.origins if table == self.job and name in column)
        later = (each for each in target.spellings.values() if not set(each).isdisjoint(column))
        return tuple(dict.fromkeys(chain(column, *later)))

    def _copies_in(self, target: Target, column: Names) -> Names:
        """The names of a column's plain copy in a view or a query whose rows each show one of the table's."""
        shown = (
            each for each in target.row_sources if (target.source, each.table) == (self.source, self.table)
        )
        copies = [own for each in shown for own, original in each.copies if original in column]
        return tuple(name for own in copies[:1] for name in target.spellings.get(own, (own,)))

    def located(self, matcher: RowMatcher, job: Job) -> RowMatcher | None:
        """A matcher under the names that a job has for its columns, unless the job has nothing of them."""
        if job.name in self.heirs and matcher.columns != self.matchers[0].columns:
            return None
        target = target_of(job)
        columns = tuple(self.names_in(job.name, target, each) for each in matcher.columns)
        return replace(matcher, columns=columns) if columns and all(columns) else None

    def matchers_in(self, job: Job) -> list[RowMatcher]:
        """The matchers that apply to a job, under its names for their columns."""
        return [located for each in self.matchers if (located := self.located(each, job))]

    def owner_among(self, jobs: Iterable[Job]) -> Job | None:
        """The job that reads the table itself."""
        others = {*self.views, *self.heirs}
        owners = [job for job in jobs if job.name not in others and self.covers(job.name, target_of(job))]
        return min(owners, key=lambda job: job.name != self.job, default=None)

    def key_columns(self, owner: Job) -> tuple[Names, ...]:
        """The columns of the matchers for the key of its own table, if it has any."""
        key = key_of(owner)
        located = ((each, self.located(each, owner)) for each in self.matchers)
        return next((each.columns for each, own in located if own and own.columns_in(key) == key), ())

    def sparing(self, keys: frozenset[str]) -> "Erasure":
        """The erasure as matchers alone, which let through what is released and these digests of keys."""
        spared = {self.matchers[0].columns: self.released}
        spared[self.erased_keys.columns] = spared.get(self.erased_keys.columns, frozenset()) | keys
        matchers = (
            replace(each, digests=each.digests - spared.get(each.columns, set())) for each in self.matchers
        )
        return replace(self, matchers=tuple(matchers), erased_keys=ErasedKeys(self.erased_keys.columns))

    def as_of(self, job: Job) -> "Erasure":
        """The erasure under the names that its job's table now has, which only the job remembers."""
        target, keys = target_of(job), self.erased_keys
        renamed = partial(self.names_in, job.name, target)
        traits = (replace(each, column=renamed(each.column)) for each in keys.traits)
        return replace(
            self,
            erased_keys=replace(keys, columns=tuple(map(renamed, keys.columns)), traits=tuple(traits)),
            table=target.table.id,
            matchers=tuple(self.located(each, job) or each for each in self.matchers),
            column=renamed(self.column),
        )

    def may_be_read_by(self, target: Target) -> bool:
        """Whether a view or a query could repeat the table's values. What it is made of is not known."""
        if target.source not in ("", self.source) or target.origins:
            return False
        if self.matchers and any(table == self.table != target.table.id for _, (table, _) in target.made_of):
            return True
        return target.table.is_view or _words(target.table.query or "") >= _words(self.table[1])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def key_of(job: Job) -> tuple[str, ...]:
    """The columns by which a job's rows are erased unless others are named. There may be none."""
    return target_of(job).table.primary_key if job.is_keyless else job.mapping.extraction.identity


def erased_columns(erasures: Iterable[Erasure], targets: Mapping[str, Target]) -> set[JobColumn]:
    """The erased columns, and those of their names in the views and queries that may read them."""
    found = set()
    for erasure in (each for each in erasures if each.column):
        folded = {name.casefold() for name in erasure.column}
        for job, target in targets.items():
            names = erasure.names_in(job, target, erasure.column)
            if not names and erasure.may_be_read_by(target):
                names = tuple(name for name in target.table.by_name if name.casefold() in folded)
            found |= {(job, name) for name in names}
    return found
