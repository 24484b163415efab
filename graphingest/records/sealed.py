"""A graphmart as a member gets it: its blend, and nothing of what it was made from or of what it hides.

Descriptions are made anew from the fields that may be shown, so that a field added later is left out.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from pyoxigraph import Literal, NamedNode

from graphingest.graphs.blends import Portion
from graphingest.graphs.components import Component
from graphingest.mapping.rules import Rule
from graphingest.model.description import ClassDefinition, Property, Vocabulary
from graphingest.policy.callers import Caller
from graphingest.rdf.documents import TYPE
from graphingest.rdf.edition_names import EditionName
from graphingest.rdf.namespaces import STANDARD_PREFIXES
from graphingest.records.build_results import Build, Contents, StepReport, StepResult
from graphingest.records.definitions import EditionStep, FileStep, GraphmartDefinition

_STANDARD = tuple(STANDARD_PREFIXES.values())


def may_see_steps(caller: Caller, definition: GraphmartDefinition) -> bool:
    """Steps can quote what they hide, and whoever changes them can show it. So it takes all their inputs."""
    steps = [step for *_, step in definition.steps(enabled_only=False)]
    editions = (each.edition for each in steps if isinstance(each, EditionStep))
    has_files = any(isinstance(each, FileStep) for each in steps)
    return _may_see_beneath(caller, definition.name, editions, has_files)


def _may_see_beneath(caller: Caller, graphmart: str, editions: Iterable[str], has_files: bool) -> bool:
    """No grant covers a file on the server."""
    return caller.is_admin or (
        caller.may_edit(graphmart)
        and not has_files
        and all(caller.may_read(EditionName.of(each).owner) for each in editions)
    )


def sealed_definition(definition: GraphmartDefinition) -> GraphmartDefinition:
    """The definition without its layers."""
    return GraphmartDefinition(name=definition.name, about=definition.about, prefixes=definition.prefixes)


def build_for(caller: Caller, build: Build) -> Build:
    """The build without its inputs and reports, unless the caller may see the steps that it ran."""
    has_files = any(each.kind == "file" for each in build.steps)
    if _may_see_beneath(caller, build.graphmart, (each.name for each in build.editions), has_files):
        return build
    error = build.error and "A step failed. An admin can see why."
    return Build(
        build.number, build.graphmart, build.status, build.started_at, build.seconds, build.triples, error
    )


def sealed_contents(contents: Contents, terms: Collection[str]) -> Contents:
    """The same triples in one layer, with a model of only these classes and properties, which have some."""
    portions = (_portion(each, terms) for each in contents.blend.portions)
    prefixes = {
        name: start
        for name, start in contents.prefixes.items()
        if any(each.startswith(start) for each in terms)
    }
    result = StepResult(StepReport("", 1, ""), tuple(each for each in portions if each.components))
    return Contents(contents.namespace, prefixes, (result,))


def _portion(portion: Portion, terms: Collection[str]) -> Portion:
    vocabulary = portion.vocabulary
    start = vocabulary.namespace.terms if vocabulary else ""
    components = (_component(each, start, terms) for each in portion.components)
    kept = tuple(each for each in components if each.job.mapping.rules)
    return Portion("", kept, vocabulary and _vocabulary(vocabulary, terms))


def _component(component: Component, start: str, terms: Collection[str]) -> Component:
    job = component.job
    rules = tuple(each for each in job.mapping.rules if _may_give_triples(each, terms))
    is_shown = job.definition and start + job.definition.name in terms
    definition = _class(job.definition, terms) if job.definition and is_shown else None
    inverses = tuple((owner, _property(each, terms)) for owner, each in job.inverses if each.iri in terms)
    job = replace(job, mapping=replace(job.mapping, rules=rules), definition=definition, inverses=inverses)
    return replace(component, job=job, misfits=())


def _may_give_triples(rule: Rule, terms: Collection[str]) -> bool:
    named = rule.predicate.constant, rule.object.constant if rule.predicate.constant == TYPE else None
    return all(each in terms for each in named if each)


def _class(definition: ClassDefinition, terms: Collection[str]) -> ClassDefinition:
    properties = {each.id: _property(each, terms) for each in definition.properties if each.iri in terms}
    return ClassDefinition(
        definition.id,
        definition.name,
        definition.label,
        tuple(properties.values()),
        definition.comment,
        definition.external if definition.external in terms else None,
        tuple(key for key in definition.keys if properties.keys() >= set(key)),
        definition.rows,
        label_from=definition.label_from if properties.keys() >= set(definition.label_from) else (),
    )


def _property(one: Property, terms: Collection[str]) -> Property:
    ranges = tuple(iri for iri in one.ranges if iri in terms or not one.is_link)
    return Property(
        one.id, one.iri, one.label, ranges, one.comment, one.is_link, one.required, one.single, one.length
    )


def _vocabulary(vocabulary: Vocabulary, terms: Collection[str]) -> Vocabulary:
    """Of the user's own axioms and ontologies, only what is said of those terms, in those terms, stays."""
    from graphingest.model.ontologies import Document, read_axioms, read_ontology

    def is_shown(value: object) -> bool:
        is_known = isinstance(value, NamedNode) and (
            value.value in terms or value.value.startswith(_STANDARD)
        )
        return is_known or isinstance(value, Literal)

    namespace = vocabulary.namespace
    documents = [read_axioms(each, namespace) for each in vocabulary.axioms]
    documents += [read_ontology(each, namespace) for each in vocabulary.ontologies]
    triples = tuple(
        each
        for document in documents
        for each in document.triples
        if isinstance(each.subject, NamedNode) and each.subject.value in terms and is_shown(each.object)
    )
    return Vocabulary(namespace, ontologies=(Document(triples, {}).turtle(),) if triples else ())
