"""Tells for each edit whether it applies to the model as it is now, and agrees with the ontologies."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from pyoxigraph import NamedNode

from graphingest.errors import Message, UsageError
from graphingest.model.bindings import Binding
from graphingest.model.description import Property
from graphingest.model.edits import JobEdit, TermEdit
from graphingest.model.lookup import current_axiom
from graphingest.model.ontologies import Definitions, read_axioms
from graphingest.model.recorded import Recorded
from graphingest.model.terms import TAGGED_TEXT, Terms, is_pattern, matches_term
from graphingest.model.versions import ModelSnapshot
from graphingest.rdf.documents import TYPE
from graphingest.rdf.namespaces import XSD

_INTEGERS = (
    "integer long int short byte nonNegativeInteger positiveInteger nonPositiveInteger negativeInteger"
)
# The ranges that a column's values may be meant for. Whether each value lies within them is not known here.
_SUITABLE = {
    "integer": {
        "decimal",
        *_INTEGERS.split(),
        "unsignedLong",
        "unsignedInt",
        "unsignedShort",
        "unsignedByte",
    },
    "string": {"normalizedString", "token"},
    "dateTime": {"dateTimeStamp"},
}


@dataclass(frozen=True)
class EditInfo:
    """One edit. `idle` says why it has no effect now, and `fault` why it is wrong."""

    kind: Literal["class", "property", "job", "axiom", "ontology"]
    name: str
    values: dict[str, object]
    idle: str | None = None
    fault: str | None = None

    @property
    def note(self) -> str | None:
        """A sentence on what is amiss, if anything is."""
        subject = (
            f"The axiom `{self.name}`" if self.kind == "axiom" else f"The edit of {self.kind} {self.name}"
        )
        if self.fault:
            return f"{subject} does not fit: " + self.fault
        return self.idle and f"{subject} does not apply now, and is kept: {self.idle}"


class EditReport:
    """`bindings` are those of the jobs that are run."""

    def __init__(
        self, recorded: Recorded, terms: Terms, model: ModelSnapshot, bindings: Iterable[Binding]
    ) -> None:
        self._recorded = recorded
        self._terms = terms
        self._model = model
        self._definitions = Definitions.of(terms.edits.ontologies.values(), terms.namespace)
        self._jobs = {binding.job: binding for binding in bindings}
        self._feeding = defaultdict(list)
        for binding in self._jobs.values():
            self._feeding[binding.class_name].append(binding)
        self._properties = {f"{c.id}.{each.id}": each for c in model.classes for each in c.properties}

    def __iter__(self) -> Iterator[EditInfo]:
        edits = self._terms.edits
        for term, edit in edits.terms.items():
            kind: Literal["class", "property"] = "property" if "." in term else "class"
            values = edit.model_dump(mode="json", exclude_defaults=True)
            yield EditInfo(kind, term, values, self._idle_term(term, edit), self._term_fault(term, edit))
        for name, job in edits.jobs.items():
            yield EditInfo("job", name, job.model_dump(exclude_defaults=True), self._idle_job(name, job))
        yield from self._axioms()
        yield from (EditInfo("ontology", name, {}) for name in edits.ontologies)

    def _idle_term(self, term: str, edit: TermEdit) -> str | None:
        class_id, _, name = term.partition(".")
        if self._terms.edits.mapping:
            return "the dataset has a mapping of your own."
        if is_pattern(term):
            return None if self._matching(term) else "it matches nothing in the model."
        if not self._recorded.has(term):
            return "it is not in the model."
        if not (feeding := self._feeding[class_id]):
            return "no job that is run feeds its class."
        only_describes = edit.model_dump(exclude_defaults=True).keys() <= {"label", "comment"}
        if not only_describes and all(binding.replacement for binding in feeding):
            return f"job {feeding[0].job} has a mapping of your own."
        slots = (slot for binding in feeding for slot in binding.slots)
        filled = {each for slot in slots for each in (slot.property, slot.member if edit.ignored else "")}
        filled.update(link.name for binding in feeding for link in binding.links)
        filled.update(each.id for each in [self._properties.get(term)] if each and each.filled)
        if (
            edit.ignored
            and name in (links := self._recorded.classes[class_id].links)
            and links[name].inverse_of
        ):
            return None
        if missing := [
            each for each in edit.label_from or () if not any(each in b.by_member for b in feeding)
        ]:
            return f"no column that is read fills {missing[0]}."
        return "no column that is read fills it." if name and name not in filled else None

    def _matching(self, pattern: str) -> list[str]:
        terms = (
            f"{class_id}.{name}".removesuffix(".")
            for class_id, record in self._recorded.classes.items()
            for name in ("", *record.properties, *record.links)
        )
        return [term for term in terms if matches_term(pattern, term) and self._recorded.has(term)]

    def _idle_job(self, name: str, edit: JobEdit) -> str | None:
        if (binding := self._jobs.get(name)) is None:
            return "there is no such job to run."
        if binding.misfit:
            return binding.misfit.partition("\n")[0]
        if edit.subject and edit.mapping:
            return "its mapping takes the place of its subject template."
        try:
            if edit.subject:
                self._terms.edited_subject(binding, edit.subject)
        except UsageError as error:
            return f"{error.cause} Its rows have generated IRIs."
        return None

    def _term_fault(self, term: str, edit: TermEdit) -> str | None:
        class_id, _, name = term.partition(".")
        record = self._recorded.classes.get(class_id)
        link = record.links.get(name) if record else None
        if link and (edit.values or edit.subclasses):
            return "a link has no values to type, tag or map. Edit its column's property."
        if record and edit.inverse and not (link and link.members):
            return "only the link for a foreign key can be given an inverse."
        if edit.subclass_of and (fault := self._supertype_fault(class_id, edit.subclass_of)):
            return fault
        for iri in filter(None, (edit.iri, *edit.codes.values())):
            if fault := self._definitions.undefined(iri):
                return fault
        if not edit.iri or not (roles := self._definitions.roles.get(edit.iri)):
            return None
        shown = self._model.short(edit.iri)
        if not name:
            return None if "class" in roles else f"{shown} is a property, not a class."
        if roles == {"class"}:
            return f"{shown} is a class, not a property."
        described = self._properties.get(term)
        return self._value_fault(described, roles, shown) if described else None

    def _supertype_fault(self, class_id: str, wanted: str) -> str | None:
        parents = {each.job for each in self._feeding[wanted]}
        if not self._feeding[class_id] or any(
            link.parent in parents and binding.is_identified_by(link)
            for binding in self._feeding[class_id]
            for link in binding.links
        ):
            return None
        return Message(
            "no key of {} refers to {}. For an axiom alone, use {model add-axiom}.",
            class_id,
            wanted,
        )

    def _value_fault(self, described: Property, roles: set[str], shown: str) -> str | None:
        if described.is_link:
            return f"{shown} takes literals, not links." if roles == {"datatype property"} else None
        if roles == {"object property"}:
            return Message(
                "{} takes IRIs, not literals. Map the values with {codes=} or {iri_template=}.", shown
            )
        for wanted in sorted(self._definitions.ranges.get(described.iri, ())):
            if wanted.startswith((XSD, TAGGED_TEXT)) and not all(
                suits(own, wanted) for own in described.ranges
            ):
                takes, has = self._model.short(wanted), self._model.range_of(described)
                return Message("{} takes {}, not {}. See {type=} and {language=}.", shown, takes, has)
        return None

    def _axioms(self) -> Iterator[EditInfo]:
        edits, namespace = self._terms.edits, self._terms.namespace
        documents = {
            text: read_axioms(current_axiom(text, self._recorded, self._terms), namespace)
            for text in edits.axioms
        }
        triples = (triple for document in documents.values() for triple in document.triples)
        known = {
            t.subject.value for t in triples if t.predicate.value == TYPE and isinstance(t.subject, NamedNode)
        }
        known |= self._definitions.subjects | self._model.mapped.keys()
        known |= {namespace.terms + each.name for each in self._model.classes}
        known |= {namespace.terms + name for each in self._model.classes for name, _ in each.subclasses}
        known |= {each.iri for each in self._properties.values()}
        for text, document in documents.items():
            iris = [
                term.value for triple in document.triples for term in triple if isinstance(term, NamedNode)
            ]
            unknown = [iri for iri in iris if iri not in known]
            own = [self._model.short(iri) for iri in unknown if iri.startswith(namespace.terms)]
            fault = next(filter(None, map(self._definitions.undefined, unknown)), None)
            yield EditInfo("axiom", text, {}, f"the model has no {own[0]}." if own else None, fault)


def suits(own: str, wanted: str) -> bool:
    """Whether values of one datatype may be meant for a range."""
    return own == wanted or wanted.removeprefix(XSD) in _SUITABLE.get(own.removeprefix(XSD), ())
