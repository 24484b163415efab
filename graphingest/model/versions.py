"""A model at one time, and the difference between two."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from graphingest.changes import Action, Change
from graphingest.model.classes import classes_of
from graphingest.model.constraints import constraint_changes
from graphingest.model.description import ClassDefinition, Job, Namespace, Property, Vocabulary
from graphingest.model.ontologies import read_ontology
from graphingest.model.owl import named_terms, read_classes
from graphingest.rdf.datatypes import Kind, widest
from graphingest.rdf.namespaces import OWL, shortened

Value = TypeVar("Value")
# What happens, the words for it, and whether it can break a query.
Finding = tuple[Action, str, bool]
_KINDS: dict[tuple[str, ...], Kind] = {(kind.datatype,): kind for kind in Kind}


@dataclass(frozen=True)
class ModelSnapshot:
    """`ontologies` has a digest of each imported one, and `mapped` the type of each term that only the
    user's own mappings name.
    """

    namespace: Namespace | None
    classes: tuple[ClassDefinition, ...] = ()
    axioms: tuple[str, ...] = ()
    ontologies: dict[str, str] = field(default_factory=dict)
    mapped: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls, vocabulary: Vocabulary, jobs: Sequence[Job], ontologies: Mapping[str, str]
    ) -> "ModelSnapshot":
        """The model that describes these jobs."""
        classes = tuple(classes_of(jobs, vocabulary.unfilled))
        digests = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in ontologies.items()}
        mapped = named_terms(rule for job in jobs if not job.definition for rule in job.mapping.rules)
        return cls(vocabulary.namespace, classes, vocabulary.axioms, digests, mapped)

    @classmethod
    def declared_in(cls, vocabulary: Vocabulary) -> "ModelSnapshot":
        """The model of an imported dataset, which is only a document."""
        namespace = vocabulary.namespace
        documents = (read_ontology(text, namespace) for text in vocabulary.ontologies)
        return cls(namespace, tuple(read_classes(triple for each in documents for triple in each.triples)))

    def short(self, iri: str) -> str:
        """The IRI as a query would write it."""
        return shortened(iri, self.namespace.terms if self.namespace else None)

    def range_of(self, described: Property) -> str:
        """A property's type, as a query would write it."""
        return " or ".join(map(self.short, described.ranges))


def paired(
    old: Mapping[str, Value], new: Mapping[str, Value]
) -> Iterator[tuple[str, Value | None, Value | None]]:
    """Each name with what it has on either side: first the new side's, then those that have left."""
    return ((name, old.get(name), new.get(name)) for name in {**new, **old})


def compare_models(old: ModelSnapshot, new: ModelSnapshot) -> list[Change]:
    """What becomes of each class and property, and the other differences."""
    changes = []
    if old.namespace and new.namespace and old.namespace.base != new.namespace.base:
        changes.append(Change("base IRI", new.namespace.base, "changed", f"was {old.namespace.base}", True))
    comparison = _Comparison(old, new)
    for _, was, now in paired(*({each.id: each for each in model.classes} for model in (old, new))):
        changes += comparison.of_class(was, now)
    for iri, before, after in paired(old.mapped, new.mapped):
        kind, name = "class" if OWL + "Class" in (before, after) else "property", new.short(iri)
        if before != after:
            changes.append(Change(kind, name, _presence(before, after), "in your mapping", bool(before), iri))
    for name, before, after in paired(old.ontologies, new.ontologies):
        if before != after:
            changes.append(Change("ontology", name, _presence(before, after)))
    for text, before, after in paired(*({text: text for text in model.axioms} for model in (old, new))):
        if before != after:
            changes.append(Change("axiom", " ".join(text.split()), _presence(before, after)))
    return changes


def _presence(before: object, after: object) -> Action:
    return "added" if not before else "removed" if not after else "changed"


def _summary(kind: str, name: str, term: str, findings: Sequence[Finding]) -> Change:
    if not findings:
        return Change(kind, name, "kept", term=term)
    detail = "; ".join(text for _, text, _ in findings if text)
    return Change(kind, name, findings[0][0], detail, any(breaking for *_, breaking in findings), term)


@dataclass(frozen=True)
class _Comparison:
    old: ModelSnapshot
    new: ModelSnapshot

    def of_class(self, was: ClassDefinition | None, now: ClassDefinition | None) -> Iterator[Change]:
        either = now or was
        assert either
        yield _summary("class", f":{either.name}", either.id, list(self._class_findings(was, now)))
        sides = ({each.id: each for each in side.properties} if side else {} for side in (was, now))
        for name, before, after in paired(*sides):
            shown = self.new.short(after.iri) if after else self.old.short(before.iri) if before else ""
            findings = [] if before == after else list(self._property_findings(before, after))
            yield _summary("property", shown, f"{either.id}.{name}", findings)

    def _class_findings(self, was: ClassDefinition | None, now: ClassDefinition | None) -> Iterator[Finding]:
        if was is None or now is None:
            yield _presence(was, now), _labelling(now) if now and now.label_from else "", now is None
            return
        yield from _common_findings(was, now)
        if was.name != now.name:
            yield "changed", f"was :{was.name}", True
        if was.external != now.external:
            if was.external:
                yield "changed", f"no longer a {self.old.short(was.external)}", True
            if now.external:
                yield "changed", f"also a {self.new.short(now.external)}", False
        if was.label_from != now.label_from and now.rows is not None:
            yield "changed", _labelling(now), bool(was.label_from)
        for kind, before, after in (
            (
                "subclass of",
                {*map(self.old.short, was.superclasses)},
                {*map(self.new.short, now.superclasses)},
            ),
            (
                "superclass of",
                {f":{each[0]}" for each in was.subclasses},
                {f":{each[0]}" for each in now.subclasses},
            ),
        ):
            yield from (("changed", f"no longer a {kind} {name}", True) for name in sorted(before - after))
            yield from (("changed", f"{kind} {name}", False) for name in sorted(after - before))
        if dict(was.subclasses).keys() == dict(now.subclasses).keys() and was.subclasses != now.subclasses:
            yield "changed", "its subclasses have other values", True
        if was.keys != now.keys and now.rows is not None:
            yield "changed", "keys", False
        yield from (("changed", text, False) for text in constraint_changes(was, now))

    def _property_findings(self, was: Property | None, now: Property | None) -> Iterator[Finding]:
        if was is None or now is None:
            yield _presence(was, now), self.new.range_of(now) if now else "", now is None
            return
        before, after = self.old.range_of(was), self.new.range_of(now)
        if before != after and before and after:
            kinds = _KINDS.get(was.ranges), _KINDS.get(now.ranges)
            is_wider = kinds[0] and kinds[1] and widest(kinds[0], kinds[1]) is kinds[1]
            yield "widened" if is_wider else "changed", f"{before} to {after}", True
        yield from _common_findings(was, now)
        if (name := self.old.short(was.iri)) != self.new.short(now.iri):
            yield "changed", f"was {name}", True
        if was.filled != now.filled and was.deprecated == now.deprecated:
            yield "changed", "filled again" if now.filled else "no longer filled from its column", was.filled
        if was.filled and now.filled and was.split != now.split:
            parts = "element" if now.split == "[]" else f'part between "{now.split}"'
            yield "changed", f"a value for each {parts}" if now.split else "no longer split", True
        if was.inverse != now.inverse and now.inverse:
            yield "changed", f"inverse of {self.new.short(now.inverse)}", False
        if was.filled and now.filled:
            yield from _constraint_findings(was, now)


def _labelling(definition: ClassDefinition) -> str:
    return f"labelled by {' and '.join(definition.label_from)}" if definition.label_from else "not labelled"


def _common_findings(was: ClassDefinition | Property, now: ClassDefinition | Property) -> Iterator[Finding]:
    if was.deprecated != now.deprecated:
        yield ("deprecated", "", True) if now.deprecated else ("changed", "no longer deprecated", False)
    if was.label != now.label:
        yield "changed", f'label "{was.label}" to "{now.label}"', False
    if was.comment != now.comment:
        yield "changed", "comment", False


def _constraint_findings(was: Property, now: Property) -> Iterator[Finding]:
    if was.required != now.required:
        yield "changed", "now required" if now.required else "now optional", False
    if was.single != now.single:
        yield "changed", "now has one value at most" if now.single else "may now have several values", False
    if was.length != now.length and was.ranges == now.ranges:
        yield "changed", f"length {was.length or 'unlimited'} to {now.length or 'unlimited'}", False
