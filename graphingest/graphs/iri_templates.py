"""Finds the templates that a graph's IRIs were made from, so that they can be stored and joined as keys.

IRIs are divided into families by how they start. Where possible no start is the beginning of another, since
that is how queries and exports know that two rules never give the same term.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

from graphingest.mapping.rules import Reference, TermKind, TermMap
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.iris import SLOT_PATTERNS, UNRESERVED, iri_safe_sql
from graphingest.rdf.overlap import common_start
from graphingest.rdf.quotes import sql_string
from graphingest.storage.engine import Engine

# Fixed texts, and the kind of each slot between them.
Template = tuple["str | KeySlot", ...]
Part = TypeVar("Part")

_SAMPLE = 20_000
_LEAST_USES = 32
_MOST_FAMILIES, _MOST_SMALL_FAMILIES, _MOST_SLOTS = 48, 16, 4
_SEPARATORS = re.compile(f"([^{UNRESERVED}%]+)")
_NUMBER = "(?:0|[1-9][0-9]{0,17})"
_NUMBERED = re.compile(f"([^%]*[^0-9%]|){_NUMBER}([^0-9%]*)")
_DIRECTORY = re.compile(r".*[/#:]|")
_WITHOUT_HOST = re.compile(r"(?:[^:]*:/*)?")
# What can follow a start to make a longer one: a further segment, or the letters before a number.
_STEPS = re.compile(r"[^/#:]*[/#:]+"), re.compile(r"[^/#:0-9]*[/#:]+|[^/#:0-9%]+(?=[0-9]+(?:$|[/#:]))")


@dataclass(frozen=True)
class KeySlot:
    """A place in a template, for an integer or a text."""

    kind: Kind


@dataclass(frozen=True)
class Family:
    """The IRIs that begin with `start` and with no longer start.

    Each goes on as `template` says. An empty one leaves the start alone, and with None anything may follow.
    """

    start: str
    template: Template | None = None

    @property
    def slots(self) -> list[Kind]:
        """The kinds of the columns that hold an IRI."""
        if self.template is None:
            return [Kind.STRING]
        return [each.kind for each in self.template if isinstance(each, KeySlot)]

    def term_map(self, columns: Iterable[str]) -> TermMap:
        """The term map that makes the IRIs again."""
        names = iter(columns)
        rest = (KeySlot(Kind.STRING),) if self.template is None else self.template
        parts = [each if isinstance(each, str) else Reference(next(names)) for each in (self.start, *rest)]
        return TermMap(TermKind.IRI, _joined(parts), is_template=bool(self.template))

    def has_sql(self, iri: str) -> str:
        """A condition: the IRI belongs here, unless to a family with a longer start."""
        start = sql_string(self.start)
        return f"{iri} = {start}" if self.template == () else f"starts_with({iri}, {start})"

    def values_sql(self, rest: str) -> list[str]:
        """The value of each column, given what follows the start."""
        if self.template is None:
            return [rest]
        return [
            f"{text}::BIGINT" if kind is Kind.INTEGER else f"url_decode({text})"
            for kind, text in zip(self.slots, self._texts_sql(rest), strict=True)
        ]

    def fits_sql(self, rest: str) -> str:
        """A condition: the template gives this rest of an IRI exactly as it is spelt."""
        if self.template is None:
            return "true"
        pattern = "".join(
            re.escape(each) if isinstance(each, str) else SLOT_PATTERNS[each.kind] for each in self.template
        )
        escapes = [
            f"{iri_safe_sql(f'TRY(url_decode({text}))')} = {text}"
            for kind, text in zip(self.slots, self._texts_sql(rest), strict=True)
            if kind is Kind.STRING
        ]
        matches = f"regexp_full_match({rest}, {sql_string(pattern)})"
        if not escapes:
            return matches
        return f"({matches} AND if(contains({rest}, '%'), {' AND '.join(escapes)}, true))"

    def fallbacks(self) -> list["Family"]:
        """The family, and then forms of it that more IRIs fit. All fit the last."""
        if not self.template:
            return [self]
        spelt = "".join(each if isinstance(each, str) else "0" for each in self.template)
        if "%" in spelt:  # A slot might spell that escape in another way.
            return [self, Family(self.start)]
        pieces = enumerate(_SEPARATORS.split(spelt))
        texts = tuple(piece if place % 2 else KeySlot(Kind.STRING) for place, piece in pieces if piece)
        return list(dict.fromkeys([self, Family(self.start, texts), Family(self.start)]))

    def _texts_sql(self, rest: str) -> list[str]:
        """A slot ends where the next fixed text first occurs, as that has a character which no slot has."""
        template, texts = self.template or (), []
        for place, part in enumerate(template):
            if isinstance(part, KeySlot):
                after = template[place + 1 : place + 3]
                if len(after) == 2:
                    end = f"instr({rest}, {sql_string(str(after[0]))})"
                    texts.append(f"left({rest}, {end} - 1)")
                    rest = f"substr({rest}, {end})"
                else:
                    texts.append(f"left({rest}, -{len(str(after[0]))})" if after else rest)
            else:
                rest = f"substr({rest}, {len(part) + 1})"
        return texts


def find_families(statements: str, count: int, known: Sequence[Template], engine: Engine) -> list[Family]:
    """Families for most IRIs of `count` statements, in the order in which an IRI is to be tried on them.

    Their templates come from a sample, or from those that are `known`, so some IRIs may not fit.
    """
    # By their hash, the same statements give the same sample in any order.
    every = 1 << (count // _SAMPLE).bit_length()
    sample = (
        f"SELECT subject, if(datatype = '', value, NULL) AS value FROM {statements} "
        f"WHERE hash(subject, predicate, value) % {every} = 0 LIMIT {2 * _SAMPLE}"
    )
    families = _occurring(known, statements, engine)
    starts = tuple(each.start for each in families)
    uses = engine.rows(
        f"SELECT iri, count(*) FROM (SELECT unnest([subject, value]) AS iri FROM ({sample})) "
        f"WHERE iri <> '' AND {family_sql('iri', [Family(each) for each in starts])} = 0 GROUP BY iri"
    )
    others = Counter[str](dict(uses))
    found = [each for group in _apart(others, starts).items() for each in _divided(*group, others)]
    found.sort(key=lambda each: (-sum(map(others.__getitem__, each[1])), each[0]))
    families += (_family(*each) for each in found[:_MOST_FAMILIES])
    if families:
        families += _small_families(families, statements, engine)
    # The most used come first, but a start never before one that goes on from it.
    return sorted(families, key=lambda each: -sum(each.start.startswith(other.start) for other in families))


def family_sql(iri: str, families: Sequence[Family]) -> str:
    """The number of an IRI's family, from 1, or 0 if it has none."""
    cases = [f"WHEN {each.has_sql(iri)} THEN {number}" for number, each in enumerate(families, 1)]
    return f"CASE {' '.join(cases)} ELSE 0 END" if cases else "0"


def _occurring(known: Sequence[Template], statements: str, engine: Engine) -> list[Family]:
    """The known templates whose starts some of the IRIs have."""
    families = {first: Family(first, tuple(rest)) for first, *rest in known if isinstance(first, str)}
    if not families:
        return []
    iris = f"SELECT subject AS iri FROM {statements} UNION SELECT value FROM {statements} WHERE datatype = ''"
    found = engine.rows(
        f"SELECT start FROM (SELECT unnest([{', '.join(map(sql_string, families))}]) AS start) "
        f"SEMI JOIN (SELECT DISTINCT regexp_extract(iri, '^.*[/#:]') AS iri FROM ({iris})) "
        "ON starts_with(iri, regexp_extract(start, '^.*[/#:]')) ORDER BY start"
    )
    return [families[start] for (start,) in found[:_MOST_FAMILIES]]


def _apart(iris: Iterable[str], starts: Collection[str]) -> dict[str, list[str]]:
    """The IRIs by the shortest beginning that none of the starts has. One that has none is alone."""
    taken = {start[:length] for start in starts for length in range(len(start) + 1)}
    if not taken:
        return {"": list(iris)}
    groups = defaultdict(list)
    for iri in iris:
        start = next((iri[:length] for length in range(len(iri)) if iri[:length] not in taken), iri)
        groups[start].append(iri)
    return groups


def _divided(start: str, iris: list[str], uses: Counter[str]) -> list[tuple[str, list[str]]]:
    """The starts of the large families among IRIs that begin alike, each with its IRIs."""
    if len(iris) < 2 or sum(map(uses.__getitem__, iris)) < _LEAST_USES:
        return []
    start = _lengthened(start, iris)
    is_above_hosts = bool(_WITHOUT_HOST.fullmatch(start))
    whole = _family(start, iris)
    if is_above_hosts or Kind.STRING in whole.slots:
        best: list[tuple[str, list[str]]] = []
        tried: set[str] = set()
        for step in _STEPS:
            groups = defaultdict(list)
            for iri in iris:
                groups[_match(step, iri[len(start) :])].append(iri)
            groups.pop("", None)
            if groups.keys() != tried and (len(groups) <= _MOST_FAMILIES or is_above_hosts):
                tried = set(groups)
                parts = [each for key, own in groups.items() for each in _divided(start + key, own, uses)]
                best = max(best, parts, key=lambda found: sum(len(own) for _, own in found))
            # One template for all is better than a narrower one that leaves a few IRIs over.
            share = 1 if whole.template and len(best) == 1 else 0.9
            if sum(len(own) for _, own in best) >= share * len(iris):
                return best
        if is_above_hosts:
            return best
    return [(start, iris)]


def _small_families(families: Sequence[Family], statements: str, engine: Engine) -> list[Family]:
    """Families for the remaining subjects, whose one rule would else seem to overlap all the others."""
    rows = engine.rows(
        f"SELECT DISTINCT subject FROM {statements} WHERE {family_sql('subject', families)} = 0 "
        f"ORDER BY hash(subject) LIMIT {_SAMPLE}"
    )
    starts = [each.start for each in families]
    groups = _apart(sorted(iri for (iri,) in rows), starts).items()
    if len(groups) > _MOST_SMALL_FAMILIES:
        return []
    small = []
    for start, iris in groups:
        if any(each.startswith(start) for each in starts):
            small.append(Family(start, ()))
        else:
            family = _family(_lengthened(start, iris), iris)
            small.append(family if Kind.INTEGER in family.slots else replace(family, template=None))
    return small


def _lengthened(start: str, iris: Sequence[str]) -> str:
    """The start with the further segments that all the IRIs have."""
    return max(start, _match(_DIRECTORY, common_start(min(iris), max(iris))), key=len)


def _family(start: str, iris: Sequence[str]) -> Family:
    """The narrowest family of IRIs that have this start."""
    rests = [iri[len(start) :] for iri in iris]
    segments = [set(rests)]
    if _SEPARATORS.search("".join(rests)):
        split = list(map(_SEPARATORS.split, rests))
        if len({tuple(pieces[1::2]) for pieces in split}) > 1:
            return Family(start)
        segments = list(map(set, zip(*split, strict=True)))
    parts: list[str | KeySlot] = [start]
    for texts in segments:
        if len(texts) == 1:
            parts += texts
        elif fixed := _around_number(texts):
            parts += fixed[0], KeySlot(Kind.INTEGER), fixed[1]
        else:
            parts.append(KeySlot(Kind.STRING))
    first, *template = _joined(parts)
    family = Family(str(first), tuple(template))
    return family if 0 < len(family.slots) <= _MOST_SLOTS else Family(start)


def _around_number(texts: Collection[str]) -> tuple[str, ...] | None:
    """What stands before and after a number, if that is all in which the texts differ."""
    if not (first := _NUMBERED.fullmatch(next(iter(texts)))):
        return None
    pattern = re.compile(_NUMBER.join(map(re.escape, first.groups())))
    return first.groups() if all(map(pattern.fullmatch, texts)) else None


def _joined(parts: Iterable[Part]) -> tuple[Part, ...]:
    """The parts with neighbouring texts as one."""
    runs = groupby((each for each in parts if each != ""), key=lambda each: isinstance(each, str))
    return tuple(each for is_text, run in runs for each in (["".join(run)] if is_text else run))  # type: ignore[arg-type, misc]


def _match(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.match(text)
    return found[0] if found else ""
