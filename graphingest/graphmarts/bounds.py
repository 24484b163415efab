"""Loosens the bounds that an edition's model and shapes set on a property, where a step has passed them."""

from collections.abc import Collection
from dataclasses import replace

from pyoxigraph import NamedNode

from graphingest.graphs.blends import Portion
from graphingest.graphs.components import Component
from graphingest.model.description import Property
from graphingest.model.ontologies import read_ontology
from graphingest.rdf.namespaces import SH
from graphingest.sources.schema import Constraint


def loosened(portion: Portion, optional: Collection[str] = (), several: Collection[str] = ()) -> Portion:
    """The portion with some properties no longer required, and others no longer limited to one value."""

    def of_property(each: Property) -> Property:
        required, single = each.required and each.iri not in optional, each.single and each.iri not in several
        return replace(each, required=required, single=single)

    def still_holds(constraint: Constraint, iris: list[str | None]) -> bool:
        """A comparison of two columns is true of each row, and not of the values of several rows."""
        requires = constraint.condition and constraint.condition.parameter == "minCount"
        return not any(each in (optional if requires else several if iris[1:] else ()) for each in iris)

    def of_component(component: Component) -> Component:
        if not (definition := component.job.definition):
            return component
        iris = {each.id: each.iri for each in definition.properties}
        constraints = (c for c in definition.constraints if still_holds(c, [iris.get(n) for n in c.columns]))
        properties = tuple(map(of_property, definition.properties))
        job = replace(
            component.job,
            definition=replace(definition, properties=properties, constraints=tuple(constraints)),
            inverses=tuple((owner, of_property(each)) for owner, each in component.job.inverses),
        )
        return replace(component, job=job)

    portion = replace(portion, components=tuple(map(of_component, portion.components)))
    if not (vocabulary := portion.vocabulary) or not vocabulary.shapes:
        return portion
    shapes = read_ontology(
        vocabulary.shapes, vocabulary.namespace
    )  # Those of an imported edition are a text.
    lifted = {
        (each.subject, SH + bound)
        for each in shapes.triples
        if each.predicate.value == SH + "path" and isinstance(each.object, NamedNode)
        for bound, iris in (("minCount", optional), ("maxCount", several))
        if each.object.value in iris
    }
    kept = tuple(each for each in shapes.triples if (each.subject, each.predicate.value) not in lifted)
    if kept == shapes.triples:
        return portion
    return replace(portion, vocabulary=replace(vocabulary, shapes=replace(shapes, triples=kept).turtle()))
