"""A graphmart's entry in the catalog."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from graphingest.editions.catalog_changes import EntryChange
from graphingest.graphs.blends import Blend, components_of, layer_iri, rules_of
from graphingest.graphs.measures import count_partitions
from graphingest.mapping.relations import BoundRule, rule_groups
from graphingest.mapping.rules import TermKind
from graphingest.records import catalog
from graphingest.records.build_results import Build
from graphingest.records.catalog import CatalogEntry, EditionFacts, InputFacts, TermFacts
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.graphmarts import GraphmartRecord
from graphingest.storage.engine import Engine


class _Counter:
    """Counts the triples of a blend or a layer, by class and by property.

    The portions at the places `inferred` have no triple of an earlier one, which saves seeking repeats.
    """

    def __init__(self, blend: Blend, inferred: Collection[int], engine: Engine) -> None:
        self._places = {rule: n for n, each in enumerate(blend.portions) for rule in rules_of([each])}
        self._inferred = inferred
        self._engine = engine
        self._counted: dict[frozenset[BoundRule], tuple[Counter[str], Counter[str]]] = {}

    def counts(self, part: Blend) -> tuple[Counter[str], Counter[str]]:
        classes, properties = Counter[str](), Counter[str]()
        for group in self._groups(rules_of(part.portions)):
            if (key := frozenset(group)) not in self._counted:  # Most groups of a layer are the blend's too.
                self._counted[key] = count_partitions(group, self._engine)
            classes.update(self._counted[key][0])
            properties.update(self._counted[key][1])
        return classes, properties

    def _groups(self, rules: Iterable[BoundRule]) -> Iterator[list[BoundRule]]:
        for group in rule_groups(rules):
            last = max(map(self._places.__getitem__, group))
            earlier = [each for each in group if self._places[each] < last]
            latest = [each for each in group if self._places[each] == last]
            # An inferred literal can come to repeat a stated one when it gets its canonical spelling.
            are_links = all(each.rule.object.kind is TermKind.IRI for each in latest)
            if earlier and last in self._inferred and are_links:
                yield from (*self._groups(earlier), *rule_groups(latest))
            else:
                yield group


def describe_build(build: Build, blend: Blend, inferred: Collection[int], engine: Engine) -> EditionFacts:
    """The catalog's facts about a blend, with the editions that it was made from."""
    counts = _Counter(blend, inferred, engine).counts
    classes, properties = counts(blend)
    rowsets = (rows for each in components_of(blend.portions) for rows in each.rowsets.values())
    layers = (
        TermFacts(layer_iri(blend.namespace, name), counts(blend.only([name]))[1].total(), name)
        for name in blend.layers
    )
    return EditionFacts(
        "default",
        blend.iri,
        build.started_at,
        properties.total(),
        sum(file.size for file in {file for rows in rowsets for file in rows.all_files}),
        classes=tuple(TermFacts(*each) for each in sorted(classes.items())),
        properties=tuple(TermFacts(*each) for each in sorted(properties.items())),
        layers=tuple(layers),
        inputs=tuple(InputFacts(each.name, each.graph, each.run) for each in build.editions),
    )


def catalog_change(
    folder: WorkspaceFolder, record: GraphmartRecord, facts: Sequence[EditionFacts] | None = None
) -> EntryChange:
    """The entry with the definition's description and, if they are given, other facts."""
    with folder.transaction() as connection:
        old, iri = catalog.load_entry(connection, record.name), catalog.catalog_iri(connection)
    namespace, about = record.namespace, record.definition.about
    entry = old or CatalogEntry(
        record.name, namespace.root, iri or f"{namespace.base}catalog", about, kind="graphmart"
    )
    return EntryChange(
        old, replace(entry, about=about, editions=entry.editions if facts is None else tuple(facts))
    )
