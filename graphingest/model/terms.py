"""The names and IRIs that classes, properties and rows have once the user's edits are applied."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from graphingest.errors import UsageError, suggest
from graphingest.mapping.rules import Reference, TermKind, TermMap
from graphingest.mapping.templates import always_gives_iris, parse_template
from graphingest.model.bindings import Binding, Slot
from graphingest.model.description import Namespace, Property
from graphingest.model.edits import NO_EDIT, Edits, TermEdit
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.namespaces import OWL, RDF

ANY_RESOURCE = OWL + "Thing"
TAGGED_TEXT = RDF + "langString"
_WHOLE = ("{}", "mailto:{}", "tel:{}")


def is_pattern(term: str) -> bool:
    """Whether an edit is for many terms. No name has a star."""
    return "*" in term


def matches_term(pattern: str, term: str) -> bool:
    """Whether a pattern is for a term, whatever the case and the underscores: `*.last_update` is one too."""
    wanted, name = (re.sub(r"[\s_?\[\]-]", "", each).casefold() for each in (pattern, term))
    return ("." in wanted) == ("." in name) and fnmatchcase(name, wanted)


def unescaped_ends(template: str) -> tuple[str, str] | None:
    """What stands around a value that goes into its IRI as it is, as with `{+}` (RFC 6570, 3.2.3)."""
    start, place, end = (template.replace("{}", "{+}") if template in _WHOLE else template).partition("{+}")
    return (start, end) if place else None


@dataclass(frozen=True)
class Terms:
    """Classes and properties are given by their generated names.

    `inherited` has the parent's property for that of each inherited column.
    """

    namespace: Namespace
    edits: Edits
    inherited: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def _patterns(self) -> list[tuple[str, TermEdit]]:
        """The edits of patterns. One that spells out more comes later."""
        found = [pair for pair in self.edits.terms.items() if is_pattern(pair[0])]
        return sorted(found, key=lambda pair: len(pair[0].replace("*", "")))

    def edit(self, class_id: str, name: str = "") -> TermEdit:
        """The edit of a class or property, which may be empty.

        Its own outranks a pattern's, and both outrank what the parent's edit does to an inherited column.
        """
        term = f"{class_id}.{name}" if name else class_id
        own = self.edits.terms.get(term, NO_EDIT)
        for pattern, edit in reversed(self._patterns):
            own = own.over(edit) if matches_term(pattern, term) else own
        if parent := self.inherited.get(term):
            theirs = self.edit(*parent.split("."))
            own = own.over(NO_EDIT.model_copy(update={**theirs.values, "ignored": theirs.ignored}))
        return own

    def scheme_iri(self, class_id: str, name: str = "") -> str:
        """The IRI of the scheme for a class's rows or a property's values. An heir has its parent's."""
        parent = self.inherited.get(f"{class_id}.{name}", "").split(".")
        if any(parent) and self.edit(*parent).scheme:
            return self.scheme_iri(*parent)
        return self.own_scheme_iri(class_id, name)

    def own_scheme_iri(self, class_id: str, name: str = "") -> str:
        """The IRI of a scheme that is this term's own."""
        return f"{self.namespace.ontology}/{self.display_name(f'{class_id}.{name}' if name else class_id)}"

    def class_name(self, class_id: str) -> str:
        """The name of a class."""
        return self.edit(class_id).name or class_id

    def display_name(self, term: str) -> str:
        """A class or property under the names that it has now, such as `Client.fullName`."""
        class_id, dot, name = term.partition(".")
        return self.class_name(class_id) + dot + (name and (self.edit(class_id, name).name or name))

    def class_iri(self, class_id: str) -> str:
        """The IRI of a class. An external one only comes on top of this."""
        return self.namespace.terms + self.class_name(class_id)

    def property_iri(self, class_id: str, name: str) -> str:
        """The IRI of a property."""
        edit = self.edit(class_id, name)
        return edit.iri or f"{self.class_iri(class_id)}.{edit.name or name}"

    def is_ignored(self, class_id: str, slot: Slot) -> bool:
        """Whether the user ignores a column. That also holds for a property that a new type has given it."""
        return bool(self.edit(class_id, slot.member).ignored or self.edit(class_id, slot.property).ignored)

    def column_property(
        self, class_id: str, name: str, kind: Kind, label: str, comment: str | None
    ) -> Property:
        """The property for a column's values."""
        edit = self.edit(class_id, name)
        is_link = bool(edit.codes or edit.iri_template or edit.scheme)
        datatype = TAGGED_TEXT if edit.language else edit.datatype or (edit.kind or kind).datatype
        target = ANY_RESOURCE if is_link else datatype
        iri = self.property_iri(class_id, name)
        return Property(name, iri, edit.label or label, (target,), edit.comment or comment, is_link)

    def link_property(self, class_id: str, name: str, parent: str | None) -> Property:
        """The property for a foreign key to a class, or to rows of which no class is known."""
        edit, iri = self.edit(class_id, name), self.property_iri(class_id, name)
        target = self.class_iri(parent) if parent else ANY_RESOURCE
        return Property(name, iri, edit.label or edit.name or name, (target,), edit.comment, is_link=True)

    def generated_subject(self, binding: Binding) -> TermMap:
        """The template for a job's rows, unless the user gives another."""
        path = f"{binding.row_path}{self.class_name(binding.class_name)}{binding.key_suffix}/"
        parts: list[str | Reference] = []
        for column in binding.key:
            parts += ["/" if parts else self.namespace.root + path, Reference(column)]
        return TermMap(TermKind.IRI, tuple(parts), is_template=True)

    def edited_subject(self, binding: Binding, template: str) -> TermMap:
        """The user's template on the table's columns. Raises UsageError if it does not fit them."""

        def column(written: str) -> str:
            if (found := binding.find_column(written) or binding.find_column(written.strip('"'))) is None:
                known = (slot.column for slot in binding.slots)
                raise UsageError(
                    f'No column "{written}" of {binding.table.label} is read.', suggest(written, known)
                )
            return found

        subject = self.iri_template(template).renamed(column)
        if not subject.is_injective:
            raise UsageError(
                f"The template {template!r} could give two rows the same IRI.", "Put a / between its columns."
            )
        return subject

    def iri_template(self, template: str) -> TermMap:
        """A template for IRIs. One without a scheme is relative to the dataset's own IRIs."""
        start = "" if re.match("[A-Za-z][A-Za-z0-9+.-]*:", template) else self.namespace.root
        try:
            parts = parse_template(start + template.replace("{}", "{value}"))
        except ValueError:
            raise UsageError(f"The template {template!r} has a stray brace or backslash.") from None
        term = TermMap(TermKind.IRI, parts, is_template=True)
        if not term.columns or not always_gives_iris(parts):
            raise UsageError(
                f"The template {template!r} does not give an IRI for each value.",
                "Write it like https://example.com/country/{code}, with no spaces.",
            )
        return term
