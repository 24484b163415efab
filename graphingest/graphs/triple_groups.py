"""Sorts a set of statements into groups that one rule each can give, and finds how each can be stored."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from graphingest.graphs.iri_templates import Family, Template, family_sql, find_families
from graphingest.graphs.literal_columns import LiteralColumn, can_be_typed, survey_sql, surveyed_column
from graphingest.rdf.documents import TYPE
from graphingest.rdf.quotes import sql_string
from graphingest.storage.engine import Engine

# A pattern with a variable predicate reads every rule, so more would cost more than they save.
MOST_NAMED_RULES = 500
_MOST_CLASSES = 100
_MOST_BEGINNINGS = 200
# A statement's `code` has the number of its predicate and datatype, and then its terms' families.
_FAMILIES = 256
_SUBJECT_FAMILY, _OBJECT_FAMILY = f"code // {_FAMILIES} % {_FAMILIES}", f"code % {_FAMILIES}"
_NO_FAMILY = Family("")


@dataclass(frozen=True)
class TripleGroup:
    """The rows of `table` with one `code`, where `s` and `o` are what follows the start of a family.

    Without a `predicate` that is in the column `p`. A `class_iri` picks the rows with one object.
    """

    table: str
    code: int
    subject: Family
    predicate: str | None
    object: Family | LiteralColumn
    rows: int
    bytes: int
    class_iri: str | None = None
    is_single_valued: bool = False

    @property
    def condition(self) -> str:
        """What tells the group's rows from the table's others."""
        if self.class_iri is None or isinstance(self.object, LiteralColumn):
            return f"code = {self.code}"
        return f"code = {self.code} AND o = {sql_string(self.class_iri.removeprefix(self.object.start))}"


@dataclass(frozen=True)
class _Pair:
    """A predicate and a datatype. The pairs of one `unit` may give terms that a query takes for the same."""

    predicate: str
    datatype: str
    unit: int


class GroupedTriples:
    """`statements` is a FROM item with `subject`, `predicate`, `value` and `datatype`, and may repeat rows.

    The most used predicates get groups of their own. All others share a group for each datatype.
    """

    def __init__(self, statements: str, known: Sequence[Template], engine: Engine) -> None:
        self._statements = statements
        self._engine = engine
        count = engine.number(f"SELECT count(*) FROM {statements}")
        self._families = [_NO_FAMILY, *find_families(statements, count, known, engine)]
        self._pairs = self._most_used_pairs()
        self._table = self._coded()
        self._families = self._fitting_families()
        named = self._within_bound(self._named_groups())
        self.groups = self._typed(self._with_single_values(named))
        if sum(each.rows for each in named) < count:
            self.groups += self._remaining_groups(named)

    def beginnings(self) -> tuple[str, ...]:
        """A few texts that each subject begins with one of: namespaces, or else hosts, or else schemes."""
        starts = {each.subject.start for each in self.groups} - {""}
        for table in {each.table for each in self.groups if not each.subject.start}:
            codes = codes_sql(each for each in self.groups if each.table == table and not each.subject.start)
            for pattern in ("^.*[/#:]", "^[^:]*:(?://[^/]*/?)?[^/#:]*[/#:]?", "^[^:]*:", "^"):
                found = self._engine.rows(
                    f"SELECT DISTINCT regexp_extract(s, '{pattern}') FROM {table} WHERE {codes} "
                    f"LIMIT {_MOST_BEGINNINGS}"
                )
                if len(found) < _MOST_BEGINNINGS:
                    break
            starts.update(start for (start,) in found)
        return tuple(sorted(f"<{start}" for start in starts))

    def drop(self) -> None:
        """Free the groups' tables."""
        for table in {self._table, *(each.table for each in self.groups)}:
            self._engine.drop(table)

    def _most_used_pairs(self) -> list[_Pair]:
        units = self._engine.rows(
            "SELECT predicate, list(datatype ORDER BY datatype) FROM "
            f"(SELECT predicate, datatype, count(*) AS uses FROM {self._statements} GROUP BY ALL) "
            "GROUP BY predicate, if(datatype[1] IN ('', '@'), datatype, '^') "
            f"ORDER BY sum(uses) DESC, 1, 2 LIMIT {MOST_NAMED_RULES}"
        )
        return [
            _Pair(predicate, datatype, unit)
            for unit, (predicate, datatypes) in enumerate(units)
            if len(datatypes) <= _MOST_CLASSES
            for datatype in datatypes
        ]

    def _pairs_sql(self, numbers: Iterable[int]) -> str:
        rows = (
            f"({n}, {sql_string(p.predicate)}, {sql_string(p.datatype)})"
            for n in numbers
            for p in [self._pairs[n]]
        )
        return f"(VALUES {', '.join(rows) or '(0, NULL, NULL)'}) pairs (pair, predicate, datatype)"

    def _coded(self) -> str:
        """The statements as a table that is small, since it has numbers for the texts that repeat."""
        families, lengths = self._families[1:], [len(each.start) + 1 for each in self._families]
        numbered = (
            f"SELECT *, {family_sql('subject', families)} AS own, "
            f"if(datatype = '', {family_sql('value', families)}, 0) AS other FROM {self._statements}"
        )
        return self._engine.materialize(
            f"SELECT ((pair * {_FAMILIES} + own) * {_FAMILIES} + other)::INTEGER AS code, "
            f"substr(subject, {lengths}[own + 1]) AS s, "
            f"if(other = 0, value, substr(value, {lengths}[other + 1])) AS o "
            f"FROM ({numbered}) JOIN {self._pairs_sql(range(len(self._pairs)))} USING (predicate, datatype)"
        )[0]

    def _fitting_families(self) -> list[Family]:
        """Each family in the narrowest form that all its IRIs fit."""
        choices = [each.fallbacks() for each in self._families]
        cases = [
            f"WHEN {number} THEN CASE "
            + " ".join(f"WHEN {each.fits_sql('rest')} THEN {place}" for place, each in enumerate(forms))
            + " END"
            for number, forms in enumerate(choices)
            if len(forms) > 1
        ]
        sql = (
            f"SELECT family, max(CASE family {' '.join(cases)} ELSE 0 END) "
            f"FROM (SELECT {_SUBJECT_FAMILY} AS family, s AS rest FROM {self._table} "
            f"UNION ALL SELECT {_OBJECT_FAMILY}, o FROM {self._table}) GROUP BY family"
        )
        needed = dict(self._engine.rows(sql) if cases else ())
        return [forms[needed.get(number, 0)] for number, forms in enumerate(choices)]

    def _named_groups(self) -> list[TripleGroup]:
        """A group for each code, or for each class where the subjects of a family have only a few."""
        groups: list[TripleGroup] = []
        typing: dict[Family, list[TripleGroup]] = defaultdict(list)
        sizes = "count(*), sum(strlen(s) + strlen(o))"
        for code, rows, size in self._engine.rows(
            f"SELECT code, {sizes} FROM {self._table} GROUP BY 1 ORDER BY 1"
        ):
            pair = self._pair(code)
            subject, other = (self._families[n] for n in divmod(code % _FAMILIES**2, _FAMILIES))
            value = LiteralColumn(pair.datatype) if pair.datatype else other
            group = TripleGroup(self._table, code, subject, pair.predicate, value, rows, size)
            (typing[subject] if pair.predicate == TYPE and not pair.datatype else groups).append(group)
        room = MOST_NAMED_RULES // 2
        for own in sorted(typing.values(), key=lambda own: -sum(each.rows for each in own)):
            most, by_code = min(room, _MOST_CLASSES), {each.code: each for each in own}
            classes = self._engine.rows(
                f"SELECT code, o, {sizes} FROM {self._table} WHERE {codes_sql(own)} GROUP BY ALL "
                f"ORDER BY 1, 2 LIMIT {most + 1}"
            )
            if len(classes) > most:
                groups += own
                continue
            room -= len(classes)
            for code, rest, rows, size in classes:
                iri = self._families[code % _FAMILIES].start + rest
                groups.append(
                    replace(by_code[code], rows=rows, bytes=size, class_iri=iri, is_single_valued=True)
                )
        return groups

    def _pair(self, code: int) -> _Pair:
        return self._pairs[code // _FAMILIES**2]

    def _within_bound(self, groups: Sequence[TripleGroup]) -> list[TripleGroup]:
        by_unit = defaultdict(list)
        for each in groups:
            by_unit[self._pair(each.code).unit].append(each)
        kept: list[TripleGroup] = []
        for _, own in sorted(by_unit.items()):
            kept += own if len(kept) + len(own) <= MOST_NAMED_RULES else ()
        return kept

    def _typed(self, groups: Sequence[TripleGroup]) -> list[TripleGroup]:
        by_datatype = defaultdict(list)
        for each in groups:
            if isinstance(each.object, LiteralColumn) and can_be_typed(each.object.datatype):
                by_datatype[each.object.datatype].append(each)
        # Two spellings of a value are one term to a query, which a key on both columns would not say.
        single, columns = {each.code for each in groups if each.is_single_valued}, {}
        for datatype, own in by_datatype.items():
            values = f"SELECT DISTINCT code, o FROM {self._table} WHERE {codes_sql(own)}"
            surveys = self._engine.rows(
                f"SELECT code, {survey_sql('o', datatype)} FROM ({values}) GROUP BY 1"
            )
            for code, *seen in surveys:
                if not (column := surveyed_column(datatype, *seen)).needs_spelling or code in single:
                    columns[code] = column
        return [replace(each, object=columns.get(each.code, each.object)) for each in groups]

    def _with_single_values(self, groups: Sequence[TripleGroup]) -> list[TripleGroup]:
        """Hashes settle most groups. Texts are compared only where a statement seems to be repeated."""
        repeats = self._engine.rows(
            "SELECT code, bool_or(differ) FROM (SELECT code, min(hash(o)) <> max(hash(o)) AS differ "
            f"FROM {self._table} WHERE {codes_sql(each for each in groups if not each.class_iri)} "
            "GROUP BY code, hash(s) HAVING count(*) > 1) GROUP BY code"
        )
        several = {code for code, differ in repeats if differ}
        if doubtful := {code for code, _ in repeats} - several:
            rows = f"FROM {self._table} WHERE {codes_sql(each for each in groups if each.code in doubtful)}"
            found = self._engine.rows(
                f"SELECT DISTINCT code FROM (SELECT DISTINCT * {rows}) GROUP BY code, s HAVING count(*) > 1"
            )
            several.update(code for (code,) in found)
        return [replace(each, is_single_valued=each.code not in several) for each in groups]

    def _remaining_groups(self, named: Sequence[TripleGroup]) -> list[TripleGroup]:
        pairs = self._pairs_sql(sorted({each.code // _FAMILIES**2 for each in named}))
        rest = f"(FROM {self._statements} ANTI JOIN {pairs} USING (predicate, datatype))"
        sizes = self._engine.rows(
            "SELECT datatype, count(*), sum(strlen(subject) + strlen(predicate) + strlen(value)) "
            f"FROM {rest} GROUP BY 1 ORDER BY 1"
        )
        codes = ", ".join(f"({code}, {sql_string(each[0])})" for code, each in enumerate(sizes))
        table, _ = self._engine.materialize(
            "SELECT code, subject AS s, predicate AS p, value AS o "
            f"FROM {rest} JOIN (VALUES {codes}) codes (code, datatype) USING (datatype)"
        )
        return [
            TripleGroup(
                table, code, _NO_FAMILY, None, LiteralColumn(datatype) if datatype else _NO_FAMILY, rows, size
            )
            for code, (datatype, rows, size) in enumerate(sizes)
        ]


def codes_sql(groups: Iterable[TripleGroup]) -> str:
    """A condition that the rows of these groups meet."""
    return f"code IN ({', '.join(map(str, sorted({each.code for each in groups}))) or 'NULL'})"
