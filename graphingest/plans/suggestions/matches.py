"""Suggests terms of the imported ontologies for classes and properties, by name, type and links."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from graphingest.model.description import ClassDefinition, Property
from graphingest.model.edit_reports import suits
from graphingest.model.ontologies import known_prefixes, namespace_of
from graphingest.model.terms import ANY_RESOURCE
from graphingest.plans.suggestions import Suggestion
from graphingest.plans.suggestions.evidence import Evidence, Subject, listed
from graphingest.plans.suggestions.ontology import ANYTHING, ExternalTerm, Ontology
from graphingest.plans.suggestions.subtypes import lineage
from graphingest.rdf.namespaces import RDFS, XSD
from graphingest.sources.keys.names import singular

# What databases call the things for which the common vocabularies have other words.
_SYNONYMS = {
    "first name": ["given name"],
    "forename": ["given name"],
    "middle name": ["additional name"],
    "last name": ["family name"],
    "surname": ["family name"],
    "date of birth": ["birth date"],
    "dob": ["birth date"],
    "phone": ["telephone"],
    "phone number": ["telephone", "phone"],
    "fax": ["fax number"],
    "email": ["mbox"],
    "email address": ["email", "mbox"],
    "website": ["url", "homepage"],
    "zip": ["postal code"],
    "zip code": ["postal code"],
    "postcode": ["postal code"],
    "address": ["street address"],
    "address line 1": ["street address"],
    "street": ["street address"],
    "city": ["address locality"],
    "created at": ["date created", "created"],
    "create date": ["date created", "created"],
    "updated at": ["date modified", "modified"],
    "modified date": ["date modified", "modified"],
    "last update": ["date modified", "modified"],
    "film": ["movie"],
    "company": ["organization"],
}
# The datatypes of schema.org, each with those of XSD that it stands for.
_DATATYPES = {
    "Text": ("string", "langString"),
    "URL": ("anyURI",),
    "Number": ("integer", "decimal", "double"),
    "Float": ("decimal", "double"),
    **{name: (name[0].lower() + name[1:],) for name in ("Integer", "Boolean", "Date", "DateTime", "Time")},
    "Duration": ("duration",),
}
_VERBS = (("has",), ("is",), ("in",), ("by",))
_LEAST_SUPPORT = 3


@dataclass(frozen=True)
class _Member:
    """A property of the model, with the terms that are named like it. A link has its `target` class."""

    described: Property
    target: str | None
    candidates: tuple[ExternalTerm, ...]


def _key(parts: Sequence[str]) -> str:
    return "".join(map(singular, parts))


class Matcher:
    """Matches classes first, since a property must suit the class that has it and the one it leads to."""

    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        namespace, texts = evidence.pipeline.namespace, evidence.terms.edits.ontologies.values()
        self._ontology = Ontology(texts, namespace)
        self._prefixes = {iri: name for name, iri in known_prefixes(texts, namespace).items()}
        self._classes: dict[str, list[str]] = defaultdict(list)
        self._heads: dict[str, list[str]] = defaultdict(list)
        self._properties: dict[str, list[ExternalTerm]] = defaultdict(list)
        for term in self._ontology.classes.values():
            for parts in self._names(term):
                self._classes[_key(parts)].append(term.iri)
                self._heads[_key(parts[-1:])].append(term.iri)
        for term in self._ontology.properties:
            for parts in self._names(term):
                self._properties[_key(parts)].append(term)
                if parts[:1] in _VERBS:  # `hasAuthor` is also an `author`.
                    self._properties[_key(parts[1:])].append(term)
        # The properties whose match could not take their values as IRIs.
        self.taking_only_literals: set[str] = set()

    def _names(self, term: ExternalTerm) -> list[tuple[str, ...]]:
        return list(dict.fromkeys(filter(None, map(self._evidence.splitter.words, term.names))))

    def _short(self, iri: str) -> str:
        prefix = self._prefixes.get(start := namespace_of(iri))
        return f"{prefix}:{iri.removeprefix(start)}" if prefix else f"<{iri}>"

    def suggestions(self, supertypes: Mapping[str, str]) -> Iterator[Suggestion]:
        """The matches for the terms that have no external IRI yet."""
        if not (self._classes or self._properties):
            return
        subjects = self._evidence.subjects
        classes = {self._evidence.terms.class_iri(name): name for name in subjects}
        definitions = (each for each in self._evidence.pipeline.model.classes if each.id in subjects)
        members = {each.id: list(self._members(each, classes)) for each in definitions}
        matched = {name: each.edit.iri for name, each in subjects.items() if each.edit.iri}
        for name, subject in subjects.items():
            if name not in matched and (found := self._class_match(subject, members[name])):
                matched[name] = found.edit["iri"]
                yield found
        for name, subject in subjects.items():
            if name not in matched and (found := self._match_by_link(subject, members, matched)):
                matched[name] = found.edit["iri"]
                yield found
        # A class and its supertype have the same rows, which would get two values for one property.
        used = {name: {each.described.iri for each in own} for name, own in members.items()}
        lines = {name: lineage(name, supertypes) for name in subjects}
        for name in sorted(subjects, key=lambda each: len(lines[each])):
            used[name].update(iri for above in lines[name][1:] for iri in used.get(above, ()))
            yield from self._property_matches(subjects[name], members[name], matched, used[name])

    def _members(self, definition: ClassDefinition, classes: Mapping[str, str]) -> Iterator[_Member]:
        """`classes` has the name of each class by its IRI."""
        subject = self._evidence.subjects[definition.id]
        fields = {each.described.id: each for each in subject.fields}
        for each in (described for described in definition.properties if described.filled):
            field = fields.get(each.id)
            # The key behind a link says nothing that the link does not, and a hash means nothing.
            if field and (field.is_masked or (field.is_in_key and each.id not in definition.label_from)):
                continue
            parts = self._evidence.splitter.words(each.id)
            size = next(
                (n for n in range(len(parts) - 1, 0, -1) if _key(parts[:n]) == _key(subject.noun[-n:])), 0
            )
            names = [" ".join(parts), " ".join(parts[size:])]
            names += [synonym for name in names for synonym in _SYNONYMS.get(name, ())]
            names += ["name"] * (definition.label_from == (each.id,) and "address" not in parts)
            terms = (term for name in names for term in self._properties.get(_key(name.split()), ()))
            fitting = dict.fromkeys(term for term in terms if self._takes(term, each))
            yield _Member(each, classes.get(each.ranges[0]) if each.ranges else None, tuple(fitting))

    def _takes(self, term: ExternalTerm, described: Property) -> bool:
        """Whether a term takes values of a property's type. Where a link leads is looked at later."""
        if described.is_link:
            takes_urls = any(_datatype_name(each) == "URL" for each in term.ranges)
            is_plain_iri = described.ranges == (ANY_RESOURCE,)
            return "datatype property" not in term.roles and (
                self._takes_iris(term) or (is_plain_iri and takes_urls)
            )
        if "object property" in term.roles or not described.ranges:
            return False
        wanted = [each for each in term.ranges if each.startswith(XSD)]
        return all(
            all(suits(own, each) for each in wanted)
            and (
                bool(wanted)
                or term.ranges <= {RDFS + "Literal"}
                or any(_local(own) in _DATATYPES.get(_datatype_name(each), ()) for each in term.ranges)
            )
            for own in described.ranges
        )

    @staticmethod
    def _takes_iris(term: ExternalTerm) -> bool:
        literals = (r.startswith(XSD) or r == RDFS + "Literal" or _datatype_name(r) for r in term.ranges)
        return "datatype property" not in term.roles and not (term.ranges and all(literals))

    def _is_for(self, term: ExternalTerm, class_iri: str | None) -> bool:
        """Whether instances of a class, or of no known class, may have a property."""
        above = self._ontology.ancestors(class_iri) if class_iri else frozenset()
        return not term.domains or not term.domains.isdisjoint(above | ANYTHING)

    def _support(self, iri: str, members: Sequence[_Member], *, own_only: bool) -> list[str]:
        """The properties that a class has too, apart from those that anything may have."""
        classes = frozenset({iri}) if own_only else self._ontology.ancestors(iri) - ANYTHING
        return [m.described.id for m in members if any(each.domains & classes for each in m.candidates)]

    def _class_match(self, subject: Subject, members: Sequence[_Member]) -> Suggestion | None:
        """By its name, or else by the last word of its name and a property, or else by properties alone."""
        noun = " ".join(subject.noun)
        names = [noun, *_SYNONYMS.get(noun, ())]
        domains = Counter(d for m in members for d in {d for each in m.candidates for d in each.domains})
        ways = [
            (
                [iri for name in names for iri in self._classes.get(_key(name.split()), ())],
                0,
                "The names agree.",
            ),
            (self._heads.get(_key(subject.noun), []), 1, f'Both names end in "{noun}".'),
            (self._classes.get(_key(subject.noun[-1:]), []), 2, f'Both names end in "{subject.noun[-1]}".'),
            (sorted(domains.keys() & self._ontology.classes.keys() - ANYTHING), _LEAST_SUPPORT, ""),
        ]
        for iris, least, reason in ways:
            support = {
                iri: self._support(iri, members, own_only=least in (1, _LEAST_SUPPORT)) for iri in iris
            }
            if not reason and self._is_person(subject):
                least = len(subject.definition.label_from)
            ranked = sorted(support, key=lambda iri: -len(support[iri]))
            is_tie = len(ranked) > 1 and len(support[ranked[0]]) == len(support[ranked[1]])
            if ranked and len(support[iri := ranked[0]]) >= least and not (is_tie and least):
                shared = [f"It has properties for {listed(support[iri])}."] * bool(support[iri])
                return self._class_suggestion(subject, iri, (*filter(None, [reason]), *shared))
        return None

    @staticmethod
    def _is_person(subject: Subject) -> bool:
        """Whether the rows go by a first and a last name."""
        return len(subject.definition.label_from) == 2

    def _match_by_link(
        self, subject: Subject, members: Mapping[str, Sequence[_Member]], matched: Mapping[str, str]
    ) -> Suggestion | None:
        """The one class that the matches of the links to this one lead to."""
        links = {
            (f"{name}.{member.described.id}", term): term.ranges
            for name, iri in matched.items()
            for member in members[name]
            for term in member.candidates
            if member.target == subject.id and term.domains and self._is_for(term, iri)
        }
        ranges = frozenset().union(*links.values()) - ANYTHING
        if len(ranges) != 1 or (iri := min(ranges)) not in self._ontology.classes:
            return None
        name, term = next(iter(links))
        reason = f"{self._evidence.name(name)} leads to it, as {self._short(term.iri)} does to that class."
        return self._class_suggestion(subject, iri, (reason,))

    def _class_suggestion(self, subject: Subject, iri: str, reasons: tuple[str, ...]) -> Suggestion:
        summary = f"Make its rows instances of {self._short(iri)} too."
        return Suggestion("match", subject.id, {"iri": iri}, summary, reasons)

    def _property_matches(
        self, subject: Subject, members: Sequence[_Member], matched: Mapping[str, str], used: set[str]
    ) -> Iterator[Suggestion]:
        own = matched.get(subject.id)
        for member in members:
            described, target = member.described, matched.get(member.target or "")
            if self._evidence.terms.edit(subject.id, described.id).iri:
                continue
            named = [
                t for t in member.candidates if self._is_for(t, own) and self._leads_to(t, member, target)
            ]
            is_only_link = sum(each.target == member.target for each in members) == 1
            fitting = named or (self._only_between(own, target) if is_only_link else [])
            if term := next((each for each in fitting if each.iri not in used), None):
                used.add(term.iri)
                name = f"{subject.id}.{described.id}"
                if not self._takes_iris(term):
                    self.taking_only_literals.add(name)
                reason = (
                    f"{described.id} is named like {_local(term.iri)}, or means the same."
                    if named
                    else "On both sides, it is the only link between the two classes."
                )
                reasons = reason, *self._reasons(term, member, own, target)
                yield Suggestion(
                    "match", name, {"iri": term.iri}, f"Publish it as {self._short(term.iri)}.", reasons
                )

    def _only_between(self, domain: str | None, target: str | None) -> list[ExternalTerm]:
        """The one property that can lead from one class to the other, if it is meant for just these."""
        if not (domain and target):
            return []
        above = self._ontology.ancestors(target)
        found = [
            t for t in self._ontology.properties if t.ranges & above and self._is_for(t, domain) and t.domains
        ]
        return [
            each for each in found if len(found) == 1 and domain in each.domains and target in each.ranges
        ]

    def _leads_to(self, term: ExternalTerm, member: _Member, target: str | None) -> bool:
        if not member.target:
            return True
        above = self._ontology.ancestors(target) if target else frozenset()
        return not term.ranges or not term.ranges.isdisjoint(above | ANYTHING)

    def _reasons(
        self, term: ExternalTerm, member: _Member, own: str | None, target: str | None
    ) -> tuple[str, ...]:
        reasons = []
        if own and term.domains - ANYTHING:
            reasons.append(f"It is for {self._short(own)}, which matches the class.")
        if target and term.ranges:
            name = self._evidence.name(member.target or "")
            reasons.append(f"It leads to {self._short(target)}, which matches {name}.")
        elif term.ranges and not member.described.is_link:
            has = self._evidence.pipeline.model.range_of(member.described)
            reasons.append(
                f"It takes {listed(map(self._short, sorted(term.ranges)))}, and the values are {has}."
            )
        return tuple(reasons)


def _local(iri: str) -> str:
    return iri.removeprefix(namespace_of(iri))


def _datatype_name(iri: str) -> str:
    """The local name of one of schema.org's datatypes, or else ""."""
    return _local(iri) if "//schema.org/" in iri and _local(iri) in _DATATYPES else ""
