"""Plans the erasure of rows: which matchers catch them, under every key that the table has had."""

import secrets
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import replace
from itertools import product
from urllib.parse import unquote

import pyarrow as pa

from graphingest.errors import ConflictError, Message, NotFoundError, Remedy, UsageError
from graphingest.plurals import counted
from graphingest.policy.columns import target_of
from graphingest.policy.erased_keys import ErasedKeys
from graphingest.policy.erasures import Erasure, key_of
from graphingest.rdf.datatypes import NUMBERS, Kind, ValueType
from graphingest.rdf.lexical import canonical, lexical_sql
from graphingest.storage.engine import Engine
from graphingest.storage.row_matchers import Names, RowMatcher, lenient_sql, merged, short_digest
from graphingest.storage.rowsets import ROW_IDENTITY, ColumnSql, rowset_sql
from graphingest.storage.transforms import transformed
from graphingest.storage.typed_values import Values, fit
from graphingest.upkeep.erasure.cuts import ErasurePlan, blank_erasure
from graphingest.upkeep.erasure.history import History
from graphingest.upkeep.erasure.keys import KeyMarker, inherited_keys
from graphingest.upkeep.erasure.positions import content_matchers
from graphingest.upkeep.erasure.records import record_key, remains_of_records, varies_in_records
from graphingest.upkeep.erasure.references import referring_rows
from graphingest.upkeep.erasure.reports import Erased, EraseRequest, Key
from graphingest.upkeep.erasure.row_files import RowFile
from graphingest.upkeep.erasure.views import repeating_views

_LISTED = 10
_Spellings = list[set[tuple[str, ...]]]


def plan_rows(
    history: History, request: EraseRequest, mask_key: Callable[[], bytes], secret: bytes, engine: Engine
) -> ErasurePlan:
    """Find the rows in every file. Nothing is written. `secret` is the one for their marks."""
    asked, keys, spellings = _asked(history, request, mask_key, engine)
    repeated = next((e for e in history.erasures if e.matchers[:1] == (asked,)), None)
    erasure = repeated or replace(blank_erasure(history), matchers=(asked,), keys=len(keys))
    views = {*erasure.views, *repeating_views(history, erasure, engine)}
    own = (job for job in history.jobs if job.source == erasure.source)
    heirs = {job.name for job in own if erasure.table in target_of(job).table.inherits}
    erasure = replace(erasure, views=tuple(sorted(views)), heirs=tuple(sorted(heirs)))
    erasure = _with_earlier_keys(history, erasure, request)
    record = record_key(history, engine)
    search = _Search(history, erasure.sparing(erasure.erased_keys.reused), record, engine)
    known = search.matcher_on(asked.columns).digests.union(
        *(s.digests for e in history.erasures for s in e.matchers if s.columns == asked.columns)
    )
    if not request.even_if_absent and (absent := _unknown(asked, keys, spellings, known)):
        raise NotFoundError(
            f"No stored row of {erasure.job} has {absent}. Nothing was erased.",
            Message(
                "Check the key, or add {even_if_absent=} to clear its traces and keep it out of later loads."
            ),
        )
    matchers = merged([*erasure.matchers, *search.follow_records(), *search.follow_keys()])
    lenient = map(search.lenient, matchers)
    given = replace(asked, is_lenient=True).catching(keys)
    respellings = (each for each in (given, *lenient) if _ignores_case(history, each, engine))
    matchers = merged([*matchers, *respellings])
    contents = content_matchers(history, erasure.sparing(erasure.erased_keys.reused).matchers[0], engine)
    search.follow_contents(contents)
    erasure = replace(erasure, matchers=merged([*matchers, *contents]))
    own_key = mask_key() if history.job.treatment.masked else b""
    given_keys = spellings if asked.columns == erasure.erased_keys.columns else ()
    marked = KeyMarker(history, erasure, secret, own_key, engine).erased_keys(given_keys, search.row_files)
    erasure = replace(erasure, erased_keys=marked)
    found = [each.caught for each in search.row_files if each.caught is not None]
    own = (job for job in history.jobs if job.name in search.jobs)
    nested = {
        job.name for job in own if any(x.table == erasure.table for x in target_of(job).table.nested_in)
    }
    report = Erased(
        request.dataset,
        erasure.job,
        asked.names,
        len(keys),
        sum(map(len, found)),
        tuple(sorted(search.views - nested)),
        nested=tuple(sorted(nested)),
    )
    report = replace(
        report,
        heirs=tuple(name for name in erasure.heirs if name in search.jobs),
        referring=tuple(referring_rows(history, erasure.sparing(marked.reused), search.matcher_on, engine)),
        remains=(
            *_spared(erasure),
            *remains_of_records(history, record, asked.names),
            *_out_of_reach(history, erasure, search.jobs, mask_key),
        ),
    )
    return ErasurePlan(erasure, search.jobs, search.row_files, report)


def lifted_for_keys(
    history: History, erasure: Erasure, request: EraseRequest, mask_key: Callable[[], bytes], engine: Engine
) -> Iterator[Erasure]:
    """The job's erasures that change when the rows which now have the keys of a request are new ones."""
    if not erasure.matchers:
        raise UsageError(
            f"Erasure {erasure.number} is of a column, and has no keys.", Message("Leave out {key=}.")
        )
    if not erasure.follows_keys:
        raise ConflictError(
            f"No load has yet seen what the source has under the keys of erasure {erasure.number}.",
            Message("Run {} first.", Remedy("publish", request.dataset)),
        )
    asked, keys, spellings = _asked(history, request, mask_key, engine)
    own = {digest for each in erasure.matchers if each.columns == asked.columns for digest in each.digests}
    if unknown := _unknown(asked, keys, spellings, own):
        raise NotFoundError(
            f"Erasure {erasure.number} has no {unknown}.",
            Message("Check the key. If it is not the table's own, name its columns with {by=}."),
        )
    for each in history.erasures:
        known = each.erased_keys
        if known.columns == asked.columns:
            if any(key.state == "erased" and key.marks and key.digests & asked.digests for key in known.keys):
                raise ConflictError(
                    f"The row that was last seen under that key is the one that erasure {each.number} took.",
                    Message(
                        "Publish if another has come since. To let the erased rows back in, leave out {key=}."
                    ),
                )
            lifted = (key.lifted() if key.digests & asked.digests else key for key in known.keys)
            changed = replace(each, erased_keys=replace(known, keys=tuple(lifted)))
        elif each.matchers and each.matchers[0].columns == asked.columns:
            lenient = replace(asked, is_lenient=True).catching(keys).digests
            changed = replace(each, released=each.released | (asked.digests | lenient) & own)
        else:
            continue
        if changed != each:
            yield replace(changed, revision=each.revision + 1)


def _asked(
    history: History, request: EraseRequest, mask_key: Callable[[], bytes], engine: Engine
) -> tuple[RowMatcher, list[tuple[str, ...]], _Spellings]:
    """A matcher for the keys of a request, those keys, and the spellings of each."""
    # One salt for a dataset lets a load hash each row once, however many erasures there are.
    salt = next(
        (matcher.salt for each in history.pipeline.erasures for matcher in each.matchers),
        secrets.token_hex(16),
    )
    asked = RowMatcher(tuple(map(history.column_names, request.by or _key_of(history))), salt)
    keys = list(dict.fromkeys(_parts(key, asked.names) for key in request.keys))
    spellings = _spellings(history, asked.columns, keys, mask_key, engine)
    return asked.catching(spelt for each in spellings for spelt in each), keys, spellings


def _unknown(
    asked: RowMatcher, keys: Sequence[tuple[str, ...]], spellings: _Spellings, known: Set[str]
) -> str:
    """Words for the keys that have none of the `known` digests, if there are any."""
    absent = [k for k, each in zip(keys, spellings, strict=True) if not asked.catching(each).digests & known]
    return f"{'/'.join(asked.names)} {_listed(['/'.join(k) for k in absent])}" if absent else ""


def _with_earlier_keys(history: History, erasure: Erasure, request: EraseRequest) -> Erasure:
    """The erasure with what is known of its keys so far. Values that are named with --by mean a person."""
    if not erasure.follows_keys:
        key = tuple(map(history.column_names, key_of(history.job)))
        is_named = request.by and key == erasure.matchers[0].columns
        erasure = replace(erasure, erased_keys=ErasedKeys(() if is_named else key), follows_keys=True)
    known = inherited_keys(history, erasure)
    if request.reused:
        known = replace(known, keys=tuple(each.confirmed() for each in known.keys))
        erasure = replace(erasure, released=frozenset(), revision=erasure.revision + 1)
    return replace(erasure, erased_keys=known)


def _spared(erasure: Erasure) -> Iterator[str]:
    if reused := sum(each.state == "new" for each in erasure.erased_keys.keys):
        yield Message(
            "New rows have taken {}, and stay. To erase them, add {reused=}.", counted(reused, "erased key")
        )
    if erasure.released:
        yield Message("The rows that {erasure lift key=} has let in stay. To erase them, add {reused=}.")


class _Search:
    """The files of the `jobs` that hold rows of the erasure's table, each with the rows that are caught."""

    def __init__(self, history: History, erasure: Erasure, record: Sequence[str], engine: Engine) -> None:
        self._history = history
        self._record = replace(erasure.matchers[0], columns=tuple((name,) for name in record))
        self._erasure = erasure
        self._engine = engine
        key = replace(erasure.matchers[0], columns=erasure.erased_keys.columns)
        self.jobs = frozenset(
            [*self._located(erasure.matchers[0]), *self._located(key), *self._located(self._record)]
        )
        self.views = {
            job.name
            for job in history.jobs
            if job.name in self.jobs and job.name != erasure.job and erasure.may_be_read_by(target_of(job))
        }
        self.row_files = history.row_files(self.jobs, engine.data)
        for matcher in (
            each for each in erasure.matchers if not each.is_lenient
        ):  # Those are for later loads.
            self._apply(matcher, self.row_files)

    def _located(self, matcher: RowMatcher) -> dict[str, RowMatcher]:
        found = ((job.name, self._erasure.located(matcher, job)) for job in self._history.jobs)
        return {name: each for name, each in found if each}

    def _apply(self, matcher: RowMatcher, row_files: Sequence[RowFile]) -> None:
        located = self._located(matcher)
        for row_file in row_files:
            own = located.get(row_file.job)
            if (
                own
                and own.columns_in(row_file.columns)
                and not any(_includes(s, own) for s in row_file.matchers)
            ):
                row_file.matchers.append(own)
                row_file.search(self._engine)

    def matcher_on(self, columns: tuple[Names, ...]) -> RowMatcher:
        """A matcher for what the caught rows have in some columns."""
        return RowMatcher(columns, self._erasure.matchers[0].salt).catching(self._caught_values(columns))

    def lenient(self, matcher: RowMatcher) -> RowMatcher:
        """A lenient matcher for the stored values that one catches, but not for their rows' other ones."""
        values = self._caught_values(matcher.columns)
        own = (each for each in values if matcher.catching([each]).digests <= matcher.digests)
        return replace(matcher, is_lenient=True).catching(own)

    def _caught_values(self, columns: tuple[Names, ...]) -> Iterator[tuple[str, ...]]:
        located = self._located(RowMatcher(columns, ""))
        for row_file in (each for each in self.row_files if each.job in located):
            yield from row_file.caught_values(located[row_file.job], self._engine)

    def follow_records(self) -> list[RowMatcher]:
        """Catch the other rows of a document's caught records, and those of the records within them.

        Gives the matcher for their key, if what was asked for would not keep all that out of later loads.
        """
        asked, key = self._erasure.matchers[0], self._record
        if not key.columns or key.columns == asked.columns:
            return []
        matcher = self.matcher_on(key.columns)
        self._apply(matcher, self.row_files)
        is_enough = self._located(asked).keys() >= self._located(key).keys() and not varies_in_records(
            self._history, key.names, asked.names, self._engine
        )
        return [] if is_enough or not matcher.digests else [matcher]

    def follow_contents(self, matchers: Sequence[RowMatcher]) -> None:
        """Catch nested rows at the positions that they had in other editions, with the rows within them."""
        history, key = self._history, RowMatcher(self._erasure.erased_keys.columns, self._record.salt)
        for row_file in (each for each in self.row_files if matchers and each.job == history.job.name):
            for matcher in matchers:
                self._apply(matcher, [row_file])
            editions = (each.components for each in history.editions.values())
            beside = {number for each in editions if each & row_file.components for number in each}
            others = [x for x in self.row_files if x.job != row_file.job and x.components & beside]
            self._apply(key.catching(row_file.caught_values(key, self._engine)), others)

    def follow_keys(self) -> list[RowMatcher]:
        """Catch the other versions of the caught rows too. Gives the matcher for the table's present key.

        They may differ in the columns asked for, or lack them, and a deleted row has left only its key.
        """
        history, keyed = self._history, dict[tuple[Names, ...], list[RowFile]]()
        for row_file in (each for each in self.row_files if each.job == history.job.name):
            for key in row_file.keys:
                names = tuple((name,) if name == ROW_IDENTITY else history.column_names(name) for name in key)
                keyed.setdefault(names, []).append(row_file)
        searched = [each for each in self.row_files if each.matchers]
        views = [each for each in self.row_files if each.job != history.job.name]
        matchers = {columns: self.matcher_on(columns) for columns in keyed}
        for columns, matcher in matchers.items():
            is_known = any(matcher.columns_in(each.columns) for each in searched)
            # A keyless row's identity changes with its columns, so it finds nothing in a file that lacks one.
            is_stable = columns != ((ROW_IDENTITY,),)
            self._apply(
                matcher, [each for each in keyed[columns] if each.matchers or (is_known and is_stable)]
            )
            self._apply(matcher, views if is_stable else ())
        self._require_searched()
        present = () if history.job.is_keyless else history.job.mapping.extraction.identity
        return [each for each in matchers.values() if each.digests and each.columns_in(present) == present]

    def _require_searched(self) -> None:
        unsearched = [each for each in self.row_files if not each.matchers]
        if components := {number for each in unsearched for number in each.components}:
            editions = [each for each in self._history.editions.values() if each.components & components]
            runs = sorted(each.run for each in editions if each.run)
            places = [*[f"run {_listed(runs)}"] * bool(runs), *(u for each in editions for u in each.users)]
            raise ConflictError(
                f"The rows of {next(each.job for each in unsearched if each.components)} lack the columns "
                f"that tell which to erase, in {' and '.join(dict.fromkeys(places))}. Nothing was erased.",
                Message("Name other columns with {by=}. Or publish the table with those columns, ")
                + Message("and delete the rest with {run remove} and {edition remove}."),
            )
        for row_file in (each for each in unsearched if each.is_rejects):
            row_file.columns.clear()


def _ignores_case(history: History, matcher: RowMatcher, engine: Engine) -> bool:
    """Whether the matcher's columns have text, and no two published rows differ only in its spelling."""
    for rows in (each.rows for each in history.published if each.job.name == history.job.name):
        columns = [rows.by_name[name] for name in matcher.columns_in(rows.by_name) or ()]
        if any(each.type.kind is Kind.STRING for each in columns):
            texts = [ColumnSql(each, "r").lexical for each in columns]
            exact, lenient = (
                f"count(DISTINCT [{', '.join(each)}])" for each in (texts, map(lenient_sql, texts))
            )
            return not engine.number(f"SELECT {exact} - {lenient} FROM {rowset_sql(rows, engine)} r")
    return False


def _includes(matcher: RowMatcher, other: RowMatcher) -> bool:
    return matcher.columns == other.columns and matcher.digests >= other.digests


def _key_of(history: History) -> tuple[str, ...]:
    """A record's digest is no key for this: it changes with any edit, and the row would then be back."""
    job, table = history.job, target_of(history.job).table
    tables = {each.id: each for each in (target_of(j).table for j in history.jobs if j.source == job.source)}
    digests = {each.name for each in table.columns if each.digest_of} | {
        own
        for outer in table.nested_in
        for own, theirs in outer.copies
        if outer.table in tables and (column := tables[outer.table].by_name.get(theirs)) and column.digest_of
    }
    if (key := key_of(job)) and digests.isdisjoint(key):
        return key
    raise UsageError(
        f"Job {job.name} has no key.",
        Message("Name the column that tells the rows with {}.", Remedy(by="COLUMN")),
    )


def _parts(key: Key, by: Sequence[str]) -> tuple[str, ...]:
    """A key of several columns is written as in a row's IRI."""
    if isinstance(key, str):
        key = [key] if len(by) == 1 else [unquote(part) for part in key.split("/")]
    if len(key) != len(by):
        raise UsageError(
            f"The key {'/'.join(key)} does not have one part for each of {', '.join(by)}.",
            "Join the parts with /, and write a slash within a part as %2F.",
        )
    if any(part != part.encode(errors="replace").decode() for part in key):
        raise UsageError("A key is not valid UTF-8.")
    return tuple(key)


def _spellings(
    history: History,
    columns: Sequence[Names],
    keys: Sequence[tuple[str, ...]],
    mask_key: Callable[[], bytes],
    engine: Engine,
) -> _Spellings:
    """For each key, how it is stored under every type and every rule that its columns have had."""
    forms = []
    for position, names in enumerate(columns):
        given = [key[position] for key in keys]
        variants = [given]
        versions = [
            (column, job.treatment.transform_of(name))
            for job in history.jobs
            for name, column in target_of(job).table.by_name.items()
            if job.name == history.job.name and name in names
        ]
        widths = {column.length or 0 for column, _ in versions if column.form == "padded"}
        variants += [[text.ljust(width) for text in given] for width in widths]
        for value_type, transform in {(column.type, transform) for column, transform in versions}:
            variants.append(texts := [canonical(text, value_type.kind) or text for text in given])
            if value_type.kind in NUMBERS:  # Any of them may be widened to a double later.
                variants.append(_as_doubles(texts, engine))
            if transform:
                secret = mask_key() if transform.mask else b""
                for width in {0, *widths}:
                    batch = [Values(pa.array([text.ljust(width) for text in texts]))]
                    (values,) = transformed(batch, {"": value_type}, [transform], secret, engine)
                    variants.append(values.values.to_pylist())
        forms.append([set(each) for each in zip(*variants, strict=True)])
    return [set(product(*parts)) for parts in zip(*forms, strict=True)]


def _as_doubles(texts: list[str], engine: Engine) -> list[str]:
    double = ValueType(Kind.DOUBLE)
    numbers = pa.table({"number": fit(Values(pa.array(texts)), double).values})
    spelt = engine.evaluate(lexical_sql("r.number", double), numbers).to_pylist()
    return [each or text for each, text in zip(spelt, texts, strict=True)]


def _out_of_reach(
    history: History, erasure: Erasure, searched: frozenset[str], mask_key: Callable[[], bytes]
) -> Iterator[str]:
    own, others = history.job.binding, {job.name: job for job in history.jobs if job.name not in searched}
    for name, job in others.items():
        if erasure.may_be_read_by(target := target_of(job)) or erasure.job in job.mapping.follows:
            kind = "view" if target.table.is_view else "query"
            yield Message(
                "Job {} is a {} that may repeat the rows. If it does, erase there with {by=}.", name, kind
            )
        elif own and job.binding and job.binding.class_name == own.class_name:
            yield f"Job {name} feeds the same class from another source, and is not erased from."
    names = {name for each in erasure.matchers[0].columns for name in each}
    masked = (
        c for c in history.components.values() if c.job.name in searched and c.job.treatment.masked & names
    )
    if runs := sorted({each.run for each in masked if each.basis.mask != short_digest(mask_key())}):
        yield f"Run {_listed(runs)} had another mask key. Erase its rows by their masked key too."


def _listed(items: Sequence[object]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(map(str, items[:_LISTED])) + more
