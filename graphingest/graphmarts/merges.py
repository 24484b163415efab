"""Makes one entity of each group of linked nodes, and settles the values on which its members disagree."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphingest.errors import NotFoundError
from graphingest.graphmarts.entities import Register, linked_groups, merged_members
from graphingest.graphmarts.origins import DERIVED_FROM, entity_start
from graphingest.graphmarts.restatements import LABELS
from graphingest.graphmarts.statements import (
    COLUMNS,
    by_value,
    in_batches,
    normalised,
    rules_naming,
    same_statement,
    sql_list,
    too_many,
    values_sql,
)
from graphingest.graphmarts.terms import require_known
from graphingest.graphmarts.updates import expanded
from graphingest.graphmarts.work import StepWork
from graphingest.graphs.blends import Blend, rules_of
from graphingest.graphs.rdf_files import NO_STATEMENTS
from graphingest.model.classes import classes_of
from graphingest.model.ontologies import read_ontology
from graphingest.quality.triples import Nodes, TripleQueries
from graphingest.rdf.documents import TYPE
from graphingest.rdf.namespaces import OWL, XSD
from graphingest.rdf.overlap import WHOLE
from graphingest.rdf.quotes import sql_string
from graphingest.records.build_results import EXAMPLES, Conflict, MergeReport
from graphingest.records.definitions import MergeStep
from graphingest.storage.engine import Engine

_NUMBERS = sql_list(XSD + name for name in ("integer", "decimal", "double"))


@dataclass(frozen=True)
class Merged:
    """Tables of `members` with their entities, of the statements `taken` with their `layer`, and of those
    `given` in their place. For the properties `several`, some entity has more than one value.
    """

    members: str
    taken: str
    given: str
    several: frozenset[str]
    report: MergeReport
    notes: tuple[str, ...]


class Merge:
    """One merge step. It reads links from the layers that the step reads, and acts on all layers so far."""

    def __init__(self, step: MergeStep, work: StepWork, engine: Engine) -> None:
        self._step = step
        self._work = work
        self._blend = work.blend
        self._engine = engine
        self._triples = TripleQueries(rules_of(work.blend.portions), engine)
        self._start = entity_start(work.blend.namespace)
        self._notes: list[str] = []
        self._is_single: dict[str, bool] = {}
        for portion in work.blend.portions:
            classes = classes_of((each.job for each in portion.components), ())
            for each in (each for definition in classes for each in definition.properties):
                self._is_single[each.iri] = each.single and self._is_single.get(each.iri, True)
            if any(each.label_from for each in classes):
                self._is_single |= dict.fromkeys(LABELS, True)
        self._predicates = self._triples.predicates(Nodes(self._triples.subjects(self._triples.rules).sql))
        known = {*self._is_single, *work.named, *self._predicates, OWL + "sameAs"}

        def iris(names: Sequence[str]) -> list[str]:
            return [require_known(n, expanded(n, work.blend.prefixes), known, "property") for n in names]

        self._links, self._recency, self._kept = map(iris, (step.links, step.recency, step.keep_all))
        # Properties that mean the same are settled together, as one field.
        self._fields = {iri: own[0] for own in map(iris, step.same_properties) for iri in own}
        self._ranks = _source_ranks(work.blend, step.sources)

    def run(self) -> Merged:
        """Work out the merge. The blend is not changed yet."""
        members = self._members()
        taken = self._taken(members)
        moved, _ = self._engine.materialize(
            f"FROM ({_repointed(taken, members, self._start)}) "
            f"WHERE NOT (predicate IN {sql_list(self._links)} AND datatype = '' AND subject = value)"
        )
        offers = self._offers(moved)
        given = self._given(moved, offers, members)
        several = self._engine.rows(
            f"SELECT DISTINCT predicate FROM {given} WHERE starts_with(subject, {sql_string(self._start)}) "
            "GROUP BY subject, predicate HAVING count(*) > 1"
        )
        report = self._report(members, taken, offers)
        return Merged(members, taken, given, frozenset(p for (p,) in several), report, tuple(self._notes))

    def _members(self) -> str:
        engine, earlier = self._engine, merged_members(self._blend.portions, self._engine)
        read = TripleQueries(rules_of(self._blend.only(self._work.reads).portions), engine)
        stated = read.sql(dict.fromkeys(rule for iri in self._links for rule in read.rules.giving(iri)))
        # An ontology may say that two of its terms are the same, which is for an infer step.
        terms = sql_list([*self._triples.classes(), *self._predicates])
        links, count = engine.materialize(
            f"SELECT subject, value FROM ({stated}) WHERE predicate IN {sql_list(self._links)} "
            f"AND datatype = '' AND subject <> value AND subject NOT IN {terms} AND value NOT IN {terms}"
        )
        if not count:
            self._notes.append(f"Nothing is linked by {', '.join(self._step.links)}, so nothing was merged.")
        engine.rows(
            f"INSERT INTO {links} SELECT member, entity FROM {earlier} WHERE member <> entity "
            f"AND member IN (SELECT unnest([subject, value]) FROM {links})"
        )
        register = Register(self._work.register, self._start, engine)
        members = register.name(linked_groups(links, engine), earlier)
        if self._work.is_last_merge:
            subjects = self._triples.subjects(self._triples.rules).sql
            register.retire(f"FROM {members} UNION ALL FROM {earlier}", subjects)
        register.save()
        return members

    def _taken(self, members: str) -> str:
        """The statements that name a member, each with its `layer` and the `rank` of its source."""
        engine, nodes, count = self._engine, f"SELECT member FROM {members}", 0
        table, _ = engine.materialize(f"SELECT *, '' AS layer, 0 AS rank FROM ({NO_STATEMENTS})")
        for portion, rank in zip(self._blend.portions, self._ranks, strict=True):
            for batch in in_batches(rules_naming(rules_of([portion]), nodes, engine)):
                count += engine.number(
                    f"INSERT INTO {table} SELECT {COLUMNS}, {sql_string(portion.layer)}, {rank} "
                    f"FROM ({self._triples.sql(batch)}) "
                    f"WHERE subject IN ({nodes}) OR (datatype = '' AND value IN ({nodes}))"
                )
                if count > self._step.max_triples:
                    raise too_many(self._step.max_triples)
        return table

    def _offers(self, moved: str) -> str:
        """The members' values. Each has a `field`, a `key` that equal values share, and its source's `place`.

        Texts in different languages do not compete.
        """
        own, fields = f"(FROM {moved} WHERE member IS NOT NULL)", self._fields
        several = {fields.get(iri, iri) for iri in self._many_valued(own)}
        text, datatype = by_value("value", "datatype")
        places = (
            "SELECT member, rank, row_number() OVER (ORDER BY time DESC NULLS LAST, rank, length(member), "
            f"member) AS place FROM (SELECT DISTINCT member, rank FROM {own}) "
            f"LEFT JOIN {self._times(own)} USING (member, rank)"
        )
        return self._engine.materialize(
            "SELECT subject, predicate, value, datatype, place, coalesce(f.field, predicate) AS field, "
            "if(starts_with(datatype, '@'), datatype, '') AS language, "
            f"concat(if({datatype} IN {_NUMBERS}, '1', {datatype}), ' ', {text}) AS key, "
            f"coalesce(f.field, predicate) IN {sql_list(several)} AS is_many_valued "
            f"FROM {own} JOIN ({places}) USING (member, rank) "
            f"LEFT JOIN {values_sql(fields.items(), 'f', 'predicate, field')} USING (predicate)"
        )[0]

    def _many_valued(self, own: str) -> set[str]:
        """The models say which properties are. Of any other, one subject with several values does."""
        found = {TYPE, DERIVED_FROM, *self._kept, *(iri for iri, one in self._is_single.items() if not one)}
        used = {iri for (iri,) in self._engine.rows(f"SELECT DISTINCT predicate FROM {own}")}
        unknown = used - found - self._is_single.keys()
        rules = dict.fromkeys(rule for iri in unknown for rule in self._triples.rules.giving(iri))
        several = self._engine.rows(
            f"SELECT DISTINCT predicate FROM ({normalised(self._triples.sql(rules))}) "
            f"WHERE predicate IN {sql_list(unknown)} GROUP BY subject, predicate, "
            "if(starts_with(datatype, '@'), datatype, '') HAVING min(hash(value)) <> max(hash(value))"
        )
        return found | {iri for (iri,) in several}

    def _times(self, own: str) -> str:
        """A table with the `time` of each member in each source. One without a zone counts as UTC."""
        zoned = "regexp_matches(value, '[T ][0-9:.]+(Z|[+-][0-9:]+)$')"
        moment = "epoch_us(TRY_CAST(value AS {}))".format
        seconds = f"if({zoned}, {moment('TIMESTAMPTZ')}, {moment('TIMESTAMP')}) * 0.000001"
        time = f"coalesce(TRY_CAST(value AS DECIMAL(38, 6)), {seconds})"
        recency = self._recency if self._step.conflicts == "newest" else []
        table, _ = self._engine.materialize(
            f"SELECT member, rank, max({time}) AS time FROM {own} WHERE predicate IN {sql_list(recency)} "
            "GROUP BY ALL"
        )
        undated = self._engine.number(
            f"SELECT count(DISTINCT member) FROM {own} "
            f"WHERE member NOT IN (SELECT member FROM {table} WHERE time IS NOT NULL)"
        )
        if recency and undated:
            self._notes.append(
                f"Members without a date, time or number in recency count as oldest: {undated:,}."
            )
        return table

    def _given(self, moved: str, offers: str, members: str) -> str:
        engine = self._engine
        wins = (
            "true"
            if self._step.conflicts == "all"
            else "is_many_valued OR place = min(place) OVER (PARTITION BY subject, field, language)"
        )
        winners = (
            "SELECT subject, field, arg_min(value, (place, value, datatype)) AS value, "
            "arg_min(datatype, (place, value, datatype)) AS datatype "
            f"FROM (FROM (SELECT *, {wins} AS wins FROM {offers}) WHERE wins) GROUP BY subject, field, key"
        )
        # A value fills the gap of each member that could have had it, under that member's own property.
        starts = (
            (field, iri, each.rule.subject.beginning[1:].removesuffix(WHOLE))
            for iri, field in self._fields.items()
            for each in self._triples.rules.naming(iri)
        )
        properties = (
            f"SELECT subject, field, predicate FROM {offers} UNION SELECT entity, field, predicate "
            f"FROM {members} JOIN {values_sql(set(starts), 's', 'field, predicate, start')} "
            "ON starts_with(member, start)"
        )
        table, _ = engine.materialize(
            f"SELECT {COLUMNS} FROM ({winners}) JOIN ({properties}) USING (subject, field) "
            f"UNION ALL SELECT {COLUMNS} FROM {moved} WHERE member IS NULL "
            f"UNION ALL SELECT entity, '{DERIVED_FROM}', member, '' FROM {members} "
            f"WHERE NOT starts_with(member, {sql_string(self._start)})"
        )
        # A link that has lost goes in both directions.
        lost = f"FROM {offers} ANTI JOIN {table} USING ({COLUMNS}) WHERE datatype = ''"
        inverses = values_sql(self._inverses(), "i", "predicate, inverse")
        engine.rows(
            f"DELETE FROM {table} t USING (FROM ({lost}) JOIN {inverses} USING (predicate)) l "
            "WHERE (t.subject, t.predicate, t.value, t.datatype) = (l.value, l.inverse, l.subject, '')"
        )
        return table

    def _inverses(self) -> set[tuple[str, str]]:
        model = read_ontology(self._blend.document("model"), self._blend.namespace).triples
        stated = (each for each in model if each.predicate.value == OWL + "inverseOf")
        pairs = {(str(each.subject)[1:-1], str(each.object)[1:-1]) for each in stated}
        return pairs | {(second, first) for first, second in pairs}

    def _report(self, members: str, taken: str, offers: str) -> MergeReport:
        """It names entities and quotes no value, so a later step that hides one need not look here."""
        rows, order = self._engine.rows, "(length(subject), subject)"
        disputed = (
            f"SELECT DISTINCT subject, field FROM {offers} WHERE NOT is_many_valued "
            "GROUP BY subject, field, language HAVING min(key) <> max(key)"
        )
        conflicts = rows(
            f"SELECT field, count(*), arg_min(subject, {order}, {EXAMPLES}) FROM ({disputed}) "
            "GROUP BY field ORDER BY 2 DESC, 1"
        )
        sizes = f"(SELECT entity AS subject, count(*) AS size FROM {members} GROUP BY 1)"
        is_large = f"size > {self._step.large_group}"
        ((entities, count, large),) = rows(f"SELECT count(*), sum(size), count_if({is_large}) FROM {sizes}")
        largest = rows(f"FROM {sizes} WHERE {is_large} ORDER BY size DESC, {order} LIMIT {EXAMPLES}")
        layers = {name for (name,) in rows(f"SELECT DISTINCT layer FROM {taken}")}
        return MergeReport(
            entities,
            count or 0,
            tuple(name for name in self._blend.layers if name in layers),
            tuple(Conflict(field, number, tuple(examples)) for field, number, examples in conflicts),
            large or 0,
            dict(largest),
        )


def _source_ranks(blend: Blend, sources: Sequence[str]) -> list[int]:
    """Each portion's place among the sources. An earlier merge has that of the first that it took from."""
    names = [
        {each.layer, *([each.vocabulary.namespace.dataset] if each.vocabulary else [])}
        for each in blend.portions
    ]
    for name in sources:
        if not any(name in own for own in names):
            known = sorted(set().union(*names))
            raise NotFoundError(f'No layer or dataset so far is named "{name}".', name=name, known=known)
    ranks: list[int] = []
    for place, (portion, own) in enumerate(zip(blend.portions, names, strict=True)):
        chosen = next((number for number, name in enumerate(sources) if name in own), len(sources))
        taken = {each.layer for each in portion.unmerged}
        inherited = (rank for rank, each in zip(ranks, blend.portions, strict=False) if each.layer in taken)
        ranks.append(min([chosen * len(names) + place, *inherited]))
    return ranks


def _repointed(statements: str, members: str, start: str) -> str:
    """The statements with entities in the place of members, and the `member` that a subject was, if any."""
    names_member = f"t.predicate = '{DERIVED_FROM}' AND starts_with(t.subject, {sql_string(start)})"
    is_link = f"t.datatype = '' AND NOT ({names_member})"
    return (
        "SELECT t.* REPLACE (coalesce(s.entity, t.subject) AS subject, "
        f"coalesce(o.entity, t.value) AS value), s.member FROM {statements} t "
        f"LEFT JOIN {members} s ON s.member = t.subject "
        f"LEFT JOIN {members} o ON o.member = if({is_link}, t.value, NULL)"
    )


def unmerged_behind(hidden: str, blend: Blend, engine: Engine) -> str:
    """A table of the `hidden` statements, with the unmerged ones that would still tell what they said.

    Those are the members' own, and the values that had lost to them. `blend` is already without the hidden.
    """
    unmerged = TripleQueries(rules_of(taken for each in blend.portions for taken in each.unmerged), engine)
    shown = TripleQueries(rules_of(blend.portions), engine)
    predicates = [iri for (iri,) in engine.rows(f"SELECT DISTINCT predicate FROM {hidden}")]
    originals, remaining = (
        each.sql(dict.fromkeys(rule for iri in predicates for rule in each.rules.giving(iri)))
        for each in (unmerged, shown)
    )
    moved = _repointed(
        f"(SELECT *, subject AS own_subject, value AS own_value FROM ({originals}))",
        merged_members(blend.portions, engine),
        entity_start(blend.namespace),
    )
    return engine.materialize(
        f"SELECT {COLUMNS} FROM {hidden} UNION ALL SELECT own_subject, predicate, own_value, datatype "
        f"FROM (FROM ({moved}) SEMI JOIN {hidden} USING (subject, predicate)) a "
        f"ANTI JOIN ({normalised(remaining)}) b ON {same_statement('a', 'b')}"
    )[0]
