"""Looks at what a source now has under erased keys, so that a load keeps out just the rows that it must."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from graphingest.errors import DataError, Message, Remedy, SourceError
from graphingest.load.erased_row_filter import ErasedRowFilter, Hit, lexical_forms
from graphingest.model.description import Job
from graphingest.pipelines.pipeline import Pipeline
from graphingest.plurals import counted
from graphingest.policy.columns import target_of
from graphingest.policy.erased_keys import ErasedKey, ErasedKeys
from graphingest.policy.erasures import Erasure, key_of
from graphingest.policy.marks import Marks, Trait, marks_of, of_values, tags_of
from graphingest.progress import Advance
from graphingest.rdf.datatypes import Kind
from graphingest.records.folder import WorkspaceFolder
from graphingest.sources.extraction import in_shares, key_conditions
from graphingest.sources.opened import OpenSource, Reader
from graphingest.sources.schema import Column, Table
from graphingest.sources.shares import Conditions, Share
from graphingest.storage.engine import Engine
from graphingest.storage.row_matchers import Names, RowMatcher, merged, short_digest
from graphingest.storage.rowsets import DERIVED
from graphingest.storage.transforms import Transform

_MOST_TRAITS = 12
# An email address or a UUID is never given to another.
_PERSONAL_KEY = re.compile(r"\S+@\S+\.\S+|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


@dataclass(frozen=True)
class ErasuresInForce:
    """A dataset's erasures of rows. `owners` has the job of each one's table, by the erasure's number."""

    erasures: tuple[Erasure, ...] = ()
    owners: Mapping[int, Job] = field(default_factory=dict)
    secret: bytes = field(default=b"", repr=False)
    mask_key: bytes = field(default=b"", repr=False)

    @classmethod
    def of(cls, folder: WorkspaceFolder, pipeline: Pipeline) -> "ErasuresInForce":
        """Those of a pipeline, with the secrets that their marks need."""
        if not (erasures := tuple(each for each in pipeline.erasures if each.matchers)):
            return cls()
        owners = {e.number: job for e in erasures if (job := e.owner_among(pipeline.live.values()))}
        # Views know the table by its present name.
        erasures = tuple(e.as_of(owners[e.number]) if e.number in owners else e for e in erasures)
        is_masked = any(job.treatment.masked for job in owners.values())
        mask_key = folder.mask_key(pipeline.settings.mask_key_variable) if is_masked else b""
        return cls(erasures, owners, folder.mask_key(""), mask_key)

    def signature(self, job: Job) -> str:
        """A text that changes when an erasure of the job's rows is made, changed by the user or lifted."""
        return "".join(f" {each.number}.{each.revision}" for each in self.erasures if each.matchers_in(job))


NO_ERASURES = ErasuresInForce()


@dataclass(frozen=True)
class KeptOut:
    """How many of the source's rows erasures keep out, and the keys of those that may be new ones.

    A key that a rule hides is an empty text.
    """

    rows: int = 0
    doubtful_keys: tuple[str, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class _CaughtRow:
    """A row that some matcher catches. It has its lexical forms and their words by the tags of traits."""

    hits: frozenset[Hit]
    key: tuple[str | None, ...] = field(repr=False)
    values: Mapping[str, str] = field(repr=False)
    words: Mapping[str, Collection[str]] = field(repr=False)
    is_blanked: bool

    def marks(self, key: ErasedKey, secret: bytes) -> Marks:
        return marks_of(self.values, self.words, key.salt, secret)

    def digests_in(self, columns: tuple[str, ...] | None) -> set[str]:
        return {digest for names, digest in self.hits if names == columns}


class ErasedRows:
    """What the erasures mean for one job in one snapshot. The source is first read when that is needed."""

    def __init__(
        self, job: Job, in_force: ErasuresInForce, database: OpenSource, read: Reader, engine: Engine
    ) -> None:
        self._job = job
        self._in_force = in_force
        self._database = database
        self._read = read
        self._engine = engine
        self._caught: dict[tuple[str, str | None], list[_CaughtRow]] = {}
        self.erasures = [each for each in in_force.erasures if each.matchers_in(job)]
        self.signature = in_force.signature(job)

    @property
    def has_looked(self) -> bool:
        """Whether the source has been read."""
        return bool(self._caught)

    @cached_property
    def _judged(self) -> list[Erasure]:
        return [self._judge(each) for each in self.erasures]

    @property
    def changed(self) -> tuple[Erasure, ...]:
        """The erasures of the job's own table that more is now known about."""
        pairs = zip(self.erasures, self._judged, strict=True)
        return tuple(new for old, new in pairs if new != old and self._owns(old))

    @property
    def has_newcomers(self) -> bool:
        """Whether a row is let in that the last load kept out, or did not see."""
        pairs = zip(self.erasures, self._judged, strict=True)
        return any(new.erased_keys.digests("new") - old.erased_keys.digests("new") for old, new in pairs)

    @cached_property
    def _applied(self) -> list[Erasure]:
        return [each.sparing(self._new_keys(each)) for each in self._judged]

    def row_filter(self, mask_key: bytes) -> ErasedRowFilter:
        """What drops the rows that are to stay out."""
        return ErasedRowFilter(self._job, self._applied, mask_key, self._engine)

    def kept_out(self) -> KeptOut:
        """Count the rows that the job would have read."""
        held, certain = set[Hit](), set[Hit]()
        for judged, applied in zip(self._judged, self._applied, strict=True):
            own = _hits(applied.matchers_in(self._job), self._job)
            doubts = _hits((judged.located(each, self._job) for each in self._doubts(judged)), self._job)
            held, certain = held | own, certain | (own - doubts)
        rows = [row for row in self._rows(self._job, self._job.table) if not row.hits.isdisjoint(held)]
        is_shown = all(
            name in self._job.table.by_name and name not in self._job.treatment.hidden
            for name in self._key(self._job)
        )
        doubtful = ("/".join(map(str, row.key)) * is_shown for row in rows if row.hits.isdisjoint(certain))
        return KeptOut(len(rows), tuple(sorted(doubtful)))

    def doubt_note(self, dataset: str, rows: int) -> str:
        """What to tell the user of so many rows that may be new. It is recorded, so it names no key."""
        erasures = self._judged if self.has_looked else self.erasures
        doubting = [each for each in erasures if each.erased_keys.digests("doubtful")] or erasures
        number = doubting[0].number if len(doubting) == 1 else "NUMBER"
        is_by_parent = self.has_looked and self._parent_keys(doubting[0], self._job, "new")
        by = doubting[0].matchers[0].columns if is_by_parent else ()
        lift = Remedy("erasure lift", dataset, number, by=[n[-1] for n in by], key="VALUE" if by else "KEY")
        return (
            f"Job {self._job.name} kept out {counted(rows, 'row')} that may be new, under keys of erasure "
            f"{', '.join(str(each.number) for each in doubting)}. "
            + Message("{} names them. Let a new row in with {}. ", Remedy("verify", dataset), lift)
            + Message("If it is the erased one, erase it again with {reused=}.")
        )

    def _owns(self, erasure: Erasure) -> bool:
        owner = self._in_force.owners.get(erasure.number)
        return owner is not None and owner.name == self._job.name

    def _followed(self, erasure: Erasure) -> ErasedKeys:
        """The erasure's keys. One that was recorded without them gets them from its matchers."""
        owner = self._in_force.owners.get(erasure.number)
        if erasure.follows_keys or owner is None:
            return erasure.erased_keys
        columns = erasure.key_columns(owner)
        digests = {digest for each in erasure.matchers if each.columns == columns for digest in each.digests}
        traits = traits_of(owner, self._in_force.secret, self._in_force.mask_key)
        return ErasedKeys(
            columns, traits, tuple(ErasedKey(each, frozenset([each])) for each in sorted(digests))
        )

    def _judge(self, erasure: Erasure, *, with_later_rows: bool = True) -> Erasure:
        """The erasure with what its own table now has under each key. A filter hides no row from this."""
        if (owner := self._in_force.owners.get(erasure.number)) is None:
            return erasure
        owner = self._job if self._owns(erasure) else owner
        followed, whole = self._followed(erasure), target_of(owner).table
        erasure = replace(erasure, erased_keys=followed, follows_keys=True)
        if not (columns := _names(erasure, followed.columns, owner)):
            return erasure
        caught = self._rows(owner, replace(owner.table, row_filter=whole.row_filter))

        traits = {t.tag: t for each in self._in_force.erasures for t in self._followed(each).traits}

        contents = self._contents(erasure, owner) if whole.has_shifting_key else set()
        found = [row for row in caught if row.hits & contents]

        def judged(key: ErasedKey, rows: Sequence[_CaughtRow]) -> ErasedKey:
            if contents and rows:  # A position says nothing of which row has it.
                if any(row.hits & contents for row in rows):
                    return replace(key, state="erased")
                may_be_edited = len(found) < erasure.keys and key.state != "new"
                marks = (row.marks(key, self._in_force.secret) for row in rows)
                if may_be_edited and any(_resembles(each, key, traits) for each in marks):
                    return replace(key, state="doubtful")
                return replace(key, state="new", was_reused=True)
            is_personal = any(_PERSONAL_KEY.fullmatch(part or "") for row in rows for part in row.key)
            if is_personal and not key.is_lifted:
                return replace(key, state="erased")
            if rows and whole.by_name.keys() == set(columns) and not key.is_lifted:  # No value can tell.
                return replace(key, state="erased" if key.state == "erased" else "doubtful")
            after = key.after([row.marks(key, self._in_force.secret) for row in rows], traits)
            if after.state == "new" and key.state != "new" and any(row.is_blanked for row in rows):
                return replace(key, state="doubtful")
            return after

        keys = [judged(key, rows) for key, rows in _by_key(followed, caught, columns)]
        # A later row of the same person must stay out once it loses the value that they were named by.
        empty, later = RowMatcher(followed.columns, erasure.matchers[0].salt), set[str]()
        known = {digest for each in followed.keys for digest in each.digests}
        shifted = [row for row in found if not row.digests_in(columns) & known]
        for row in (
            shifted or self._later_rows(erasure, owner, caught)
            if with_later_rows and columns == self._key(owner)
            else ()
        ):
            (digest,) = empty.catching([[part or "" for part in row.key]]).digests
            later.add(digest)
            keys.append(judged(ErasedKey(digest, frozenset([digest]), was_reused=True), [row]))
        matchers = (
            merged([*erasure.matchers, replace(empty, digests=frozenset(later))])
            if later
            else erasure.matchers
        )
        return replace(erasure, matchers=matchers, erased_keys=replace(followed, keys=tuple(keys)))

    def _contents(self, erasure: Erasure, owner: Job) -> set[Hit]:
        """What catches the erased rows whatever their keys are."""
        others = (each for each in erasure.matchers if each.columns != erasure.erased_keys.columns)
        spared = erasure.released | self._parent_keys(erasure, owner, "new", "doubtful")
        hits = _hits((erasure.located(each, owner) for each in others), owner)
        return {hit for hit in hits if hit[1] not in spared}

    def _later_rows(self, erasure: Erasure, owner: Job, caught: Iterable[_CaughtRow]) -> list[_CaughtRow]:
        """The rows that have a value which was erased with --by, under a key that is not known yet."""
        asked, known = erasure.matchers[0], erasure.erased_keys
        if asked.columns == known.columns:
            return []
        named = asked.digests - erasure.released - self._parent_keys(erasure, owner, "new", "doubtful")
        by, key = (_names(erasure, each, owner) for each in (asked.columns, known.columns))
        followed = {digest for each in known.keys for digest in each.digests}
        return [row for row in caught if row.digests_in(by) & named and not row.digests_in(key) & followed]

    def _parent_keys(self, erasure: Erasure, job: Job, *states: str) -> frozenset[str]:
        """For an erasure by a foreign key, the digests of the parent's erased keys in some states."""
        asked, table = erasure.matchers[0], target_of(job).table
        own = _names(erasure, asked.columns, job) if asked.columns != erasure.erased_keys.columns else ()
        parents = {(erasure.source, key.parent) for key in table.foreign_keys if key.columns == own}
        return frozenset(
            digest
            for other in self._in_force.erasures
            if (other.source, other.table) in parents
            for digest in self._judge(other, with_later_rows=False).erased_keys.digests(*states)
        )

    def _new_keys(self, erasure: Erasure) -> frozenset[str]:
        """The digests of the keys that new rows have. A materialized view may still have the erased one."""
        new = erasure.erased_keys.digests("new")
        if not new or self._owns(erasure):
            return new
        columns = _names(erasure, erasure.erased_keys.columns, self._job)
        for key, rows in _by_key(erasure.erased_keys, self._rows(self._job, self._job.table), columns):
            if any(key.values & row.marks(key, self._in_force.secret) for row in rows):
                new -= key.digests
        return new

    def _doubts(self, erasure: Erasure) -> Iterable[RowMatcher]:
        """Matchers for the rows that may be new: by their own key, or as they refer to a reused one."""
        asked, known = erasure.matchers[0], erasure.erased_keys
        yield replace(asked, columns=known.columns, digests=known.digests("doubtful"))
        yield replace(asked, digests=self._parent_keys(erasure, self._job, "new"))

    def _rows(self, job: Job, table: Table) -> list[_CaughtRow]:
        """The rows of a job's table, whole or filtered, that any of the job's erasures catches."""
        if (job.name, table.row_filter) not in self._caught:
            self._caught[job.name, table.row_filter] = self._search(job, table)
        return self._caught[job.name, table.row_filter]

    def _key(self, job: Job) -> tuple[str, ...]:
        """The columns that name a job's rows. In a view they are those of the table that it repeats."""
        keys = (_names(each, self._followed(each).columns, job) for each in self._in_force.erasures)
        return next(filter(None, keys), tuple(n for n in key_of(job) if n in target_of(job).table.by_name))

    def _search(self, job: Job, table: Table) -> list[_CaughtRow]:
        """Only keys are read of all rows. The traits of those that are caught are then fetched by key."""
        in_force, whole = self._in_force, target_of(job).table.by_name
        if not (erasures := [each for each in in_force.erasures if each.matchers_in(job)]):
            return []
        bare = [replace(each, erased_keys=ErasedKeys()) for each in erasures]
        row_filter = ErasedRowFilter(job, bare, in_force.mask_key, self._engine)
        key = [whole[name] for name in self._key(job)]
        traits = [
            (trait, job.table.by_name[name])
            for erasure in erasures
            for trait in self._followed(erasure).traits
            if trait.secrets == _secrets(trait.transform, in_force.secret, in_force.mask_key)
            for name in erasure.names_in(job.name, target_of(job), trait.column)
            if name in job.table.by_name and job.table.by_name[name].type.kind is trait.kind
        ]

        def read(traits: Collection[tuple[Trait, Column]], conditions: Conditions) -> list[_CaughtRow]:
            find = partial(_caught_rows, row_filter, table, key, traits, in_force.mask_key, self._engine)
            found = in_shares(
                lambda shares: self._engine.executor.map([partial(find, each) for each in shares]),
                self._database,
                self._read,
                table,
                conditions,
            )
            return [row for rows in found for row in rows]

        if not (caught := read((), None)) or not traits or not key:
            return caught
        values = [[part or "" for part in each] for each in {row.key for row in caught}]
        if conditions := key_conditions(self._database, key, values):
            with suppress(SourceError, DataError):  # The source may spell a key differently.
                if len(rows := read(set(traits), conditions)) == len(caught):
                    return rows
        return read(set(traits), None)


def _resembles(row: Marks, key: ErasedKey, traits: Mapping[str, Trait]) -> bool:
    """Whether a row has the erased one's name or contact, or at least half of its values."""
    shared = tags_of(of_values(row & key.marks))
    is_named = any(traits[tag].is_name or traits[tag].is_identifying for tag in shared)
    return is_named or 0 < len(tags_of(of_values(key.marks))) <= 2 * len(shared)


def _caught_rows(
    row_filter: ErasedRowFilter,
    table: Table,
    key: Sequence[Column],
    traits: Collection[tuple[Trait, Column]],
    mask_key: bytes,
    engine: Engine,
    share: Share,
    advance: Advance,
) -> list[_CaughtRow]:
    rows = []
    wanted = replace(table, columns=tuple({c.name: c for c in (*key, *(c for _, c in traits))}.values()))
    with (
        engine.executor.interrupting(share.interrupt),
        closing(row_filter.caught(share.read, wanted)) as batches,
    ):
        for batch, hits in batches:
            advance(0)  # This notices a cancel.
            keys = [lexical_forms(batch[each.name], each.type, None, b"", engine) for each in key]
            values = {
                trait.tag: lexical_forms(batch[each.name], each.type, trait.transform, mask_key, engine)
                for trait, each in traits
            }
            # The source has the words that a mask takes away.
            masked = {trait.tag: each for trait, each in traits if trait.is_masked}
            clear = values | {
                t: lexical_forms(batch[c.name], c.type, None, b"", engine) for t, c in masked.items()
            }
            for at, own in enumerate(hits):
                texts = [(trait, text) for trait, _ in traits if (text := clear[trait.tag][at])]
                rows.append(
                    _CaughtRow(
                        own,
                        tuple(each[at] for each in keys),
                        {tag: text for tag, each in values.items() if (text := each[at])},
                        {trait.tag: trait.words_in(text) for trait, text in texts},
                        any(trait.is_blanked(text) for trait, text in texts),
                    )
                )
    return rows


def traits_of(job: Job, secret: bytes, mask_key: bytes) -> tuple[Trait, ...]:
    """The columns by which a job's rows are recognised: those that say who they are, texts, and others."""
    spellings, traits = target_of(job).spellings, []
    for column in job.table.columns:
        if column.name in key_of(job) or column.name.startswith(DERIVED) or column.type.kind is Kind.BOOLEAN:
            continue
        names, transform = (
            tuple(spellings.get(column.name, [column.name])),
            job.treatment.transform_of(column.name),
        )
        secrets = _secrets(transform, secret, mask_key)
        tag = short_digest(f"{names[0]} {column.type.kind} {transform!r} {secrets}".encode())[:6]
        traits.append(Trait(tag, names, column.type.kind, secrets, transform))
    traits.sort(key=lambda each: (not each.is_creation_time, not each.says_who, each.kind is not Kind.STRING))
    return tuple(traits[:_MOST_TRAITS])


def _secrets(transform: Transform | None, secret: bytes, mask_key: bytes) -> str:
    return short_digest(secret + mask_key if transform and transform.mask else secret)


def _names(erasure: Erasure, columns: tuple[Names, ...], job: Job) -> tuple[str, ...] | None:
    """What a job's table calls some columns of the erasure's."""
    located = erasure.located(RowMatcher(columns, ""), job)
    return located.columns_in(target_of(job).table.by_name) if located else None


def _hits(matchers: Iterable[RowMatcher | None], job: Job) -> set[Hit]:
    whole = target_of(job).table.by_name
    located = ((each.columns_in(whole), each.digests) for each in matchers if each)
    return {(names, digest) for names, digests in located if names for digest in digests}


def _by_key(
    followed: ErasedKeys, rows: Iterable[_CaughtRow], columns: tuple[str, ...] | None
) -> list[tuple[ErasedKey, list[_CaughtRow]]]:
    """Each erased key with the rows that have it."""
    by_digest = defaultdict(list)
    for row in rows:
        for digest in row.digests_in(columns):
            by_digest[digest].append(row)
    return [(key, [row for digest in key.digests for row in by_digest[digest]]) for key in followed.keys]
