"""An edition's classes and properties, with their sizes and source columns."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from graphingest.errors import NotFoundError
from graphingest.model.classes import classes_of
from graphingest.model.description import ClassDefinition, Job, Vocabulary
from graphingest.rdf.documents import LABEL
from graphingest.rdf.namespaces import XSD, local_name
from graphingest.records.catalog import ColumnFacts, EditionFacts, TermFacts

NUMBER_TYPES = frozenset(XSD + name for name in ("integer", "decimal", "double", "float"))
_PREFIXED_NAME = re.compile(r"[\w-]*:\w([\w.-]*[\w-])?", re.ASCII)
_NAMES = ("preflabel", "fullname", "companyname", "lastname", "familyname", "surname", "title", "subject")


@dataclass(frozen=True)
class PropertyOutline:
    """A property of a class. `values` counts its triples."""

    iri: str
    name: str
    values: int
    ranges: tuple[str, ...] = ()
    is_link: bool = False
    comment: str | None = None
    is_key: bool = False
    required: bool = False
    single: bool = False
    deprecated: bool = False
    columns: tuple[ColumnFacts, ...] = ()
    inverse: str | None = None

    @cached_property
    def is_number(self) -> bool:
        """Whether its values are numbers."""
        return bool(self.ranges) and NUMBER_TYPES.issuperset(self.ranges)

    @property
    def is_text(self) -> bool:
        """Whether its values are strings."""
        return any(each.endswith((f"{XSD}string", "#langString")) for each in self.ranges)


@dataclass(frozen=True)
class ClassOutline:
    """A class. `also` is a further type of its instances, and `rows` what their IRIs begin with."""

    iri: str
    name: str
    instances: int
    properties: tuple[PropertyOutline, ...] = ()
    comment: str | None = None
    also: str | None = None
    rows: str | None = None
    deprecated: bool = False
    is_labelled: bool = False

    @cached_property
    def naming(self) -> PropertyOutline | None:
        """The property that names each instance. Where the model does not say, its own name tells."""
        if self.is_labelled:
            return PropertyOutline(LABEL, "rdfs:label", self.instances)
        texts = {_word(each.name): each for each in self.properties if each.is_text and each.values}
        own = _word(self.name)
        # A product has a `productName`, and TPC-H's parts a `p_name`. An order's `shipName` is not its own.
        after_class = (word for word in texts if word.endswith("name") and own.startswith(word[:-4][:5]))
        return next((texts[word] for word in ("label", "name", *after_class, *_NAMES) if word in texts), None)


def _word(name: str) -> str:
    return name.rpartition(":")[2].replace("_", "").lower()


@dataclass(frozen=True)
class Outline:
    """The classes of an edition or a graphmart, by name. Index it by a class's name or IRI.

    If it `is_partial`, the data was too large to find which classes have the properties that no model places.
    """

    edition: str
    classes: tuple[ClassOutline, ...]
    is_partial: bool = False

    def __getitem__(self, name: str) -> ClassOutline:
        if found := self.by_iri.get(name) or next((c for c in self.classes if c.name == name), None):
            return found
        known = (each.name for each in self.classes)
        raise NotFoundError(f'{self.edition} has no class "{name}".', name=name, known=known)

    @cached_property
    def by_iri(self) -> dict[str, ClassOutline]:
        """The classes, also by the further types of their instances."""
        return {c.also: c for c in self.classes if c.also} | {c.iri: c for c in self.classes}

    @cached_property
    def owners(self) -> dict[str, list[ClassOutline]]:
        """The classes that have each property."""
        found: dict[str, list[ClassOutline]] = {}
        for owner in self.classes:
            for each in owner.properties:
                found.setdefault(each.iri, []).append(owner)
        return found


@dataclass(frozen=True)
class ShortNames:
    """Shortens the IRIs of one edition."""

    vocabulary: Vocabulary

    def written(self, iri: str) -> str:
        """As a query may write it."""
        short = self.vocabulary.short(iri)
        return short if _PREFIXED_NAME.fullmatch(short) else f"<{iri}>"

    def shown(self, iri: str) -> str:
        """As a page shows it: `Customer`, `xsd:date` or `Customer/1`."""
        namespace = self.vocabulary.namespace
        if not (short := self.vocabulary.short(iri)).startswith("<"):
            return short.removeprefix(":") or iri
        return iri.removeprefix(namespace.root if iri.startswith(namespace.root) else namespace.base) or iri

    def term(self, iri: str) -> str:
        """A class or property, by its last part if it is from a vocabulary that has no prefix."""
        shown = self.shown(iri)
        return local_name(iri) if shown == iri else shown


def declared_outline(
    edition: str, models: Iterable[tuple[Vocabulary, list[Job]]], facts: EditionFacts, names: ShortNames
) -> Outline:
    """The classes that these models define, and without properties any others that have instances."""
    counts = {each.iri: each.count for each in facts.classes}
    terms = {each.iri: each for each in facts.properties}
    classes: dict[str, ClassOutline] = {}
    for vocabulary, jobs in models:
        feeds = {job.name: job.definition.id for job in jobs if job.definition}
        for each in classes_of(jobs, vocabulary.unfilled):
            iri = vocabulary.namespace.terms + each.name
            properties = tuple(_properties(each, iri, terms, feeds, names))
            details = each.comment, each.external, each.rows and each.rows.removeprefix("<"), each.deprecated
            classes[iri] = ClassOutline(
                iri,
                names.term(iri),
                counts.get(iri, 0),
                properties,
                *details,
                is_labelled=bool(each.label_from),
            )
    for iri in counts.keys() - classes.keys() - {each.also for each in classes.values()}:
        classes[iri] = ClassOutline(iri, names.term(iri), counts[iri])
    return Outline(edition, tuple(sorted(classes.values(), key=lambda c: (c.name.casefold(), c.iri))))


def _properties(
    owner: ClassDefinition, iri: str, terms: dict[str, TermFacts], feeds: dict[str, str], names: ShortNames
) -> Iterator[PropertyOutline]:
    key = owner.keys[0] if owner.keys else ()
    for each in {each.iri: each for each in owner.properties}.values():
        facts = terms.get(each.iri) or TermFacts(each.iri, 0)
        yield PropertyOutline(
            each.iri,
            names.term(each.iri).removeprefix(f"{names.term(iri)}."),
            facts.count,
            each.ranges,
            each.is_link,
            each.comment,
            each.id in key,
            each.required,
            each.single,
            each.deprecated,
            tuple(column for column in facts.columns if feeds.get(column.job, owner.id) == owner.id),
            each.inverse,
        )
