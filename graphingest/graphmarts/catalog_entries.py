"""A graphmart's entry in the catalog."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from graphingest.editions.catalog_changes import EntryChange
from graphingest.graphs.blends import Blend, components_of, layer_iri, rules_of
from graphingest.graphs.measures import count_partitions
from graphingest.mapping.relations import BoundRule, rule_groups
from graphingest.records import catalog
from graphingest.records.build_results import Build
from graphingest.records.catalog import CatalogEntry, EditionFacts, InputFacts, TermFacts
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.graphmarts import GraphmartRecord
from graphingest.storage.engine import Engine

Counts = tuple[Counter[str], Counter[str]]


def describe_build(build: Build, blend: Blend, engine: Engine) -> EditionFacts:
    """The catalog's facts about a blend, with the editions that it was made from."""

    @cache  # Most groups of the whole blend are those of one layer.
    def of_group(rules: frozenset[BoundRule]) -> Counts:
        return count_partitions(rules, engine)

    def counts(part: Blend) -> Counts:
        classes, properties = Counter[str](), Counter[str]()
        for group in rule_groups(rules_of(part.portions)):
            of_classes, of_properties = of_group(frozenset(group))
            classes.update(of_classes)
            properties.update(of_properties)
        return classes, properties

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
