"""The IRIs of a dataset's rows, and the rules and properties for the links between them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from graphingest.errors import UsageError
from graphingest.mapping.links import link_rule
from graphingest.mapping.rules import Join, Rule, TermKind, TermMap, constant_iri, in_one_graph
from graphingest.model.bindings import Binding, BoundLink, Inverse
from graphingest.model.description import Job, Property
from graphingest.model.terms import Terms
from graphingest.storage.derived_rows import REFERRED
from graphingest.storage.rowsets import Rowset


@dataclass(frozen=True)
class StoredRows:
    """Rows that a job is limited to, and the job that they were read for."""

    rows: Rowset
    job: Job


class Linker:
    """Knows all of a dataset's bindings, since a link points at the IRIs that its parent's binding gives."""

    def __init__(
        self, bindings: Mapping[str, Binding], terms: Terms, stored: Mapping[str, StoredRows]
    ) -> None:
        self.bindings = bindings
        self.terms = terms
        self.stored = stored
        self._subjects: dict[str, TermMap | None] = {}
        self._referred: dict[str, set[str]] = defaultdict(set)
        for binding in bindings.values():
            for link in binding.links:
                self._referred[link.parent].update(link.parent_members)

    def subject(self, job: str) -> TermMap | None:
        """What gives a job's rows their IRIs."""
        if job not in self._subjects:
            self._subjects[job] = None  # Two classes that are each other's subclass end here.
            self._subjects[job] = self._subject(self.bindings[job])
        return self._subjects[job]

    def _subject(self, binding: Binding) -> TermMap | None:
        if binding.replacement:
            rules = in_one_graph(binding.replacement.rules[:1], self.terms.namespace.blank_nodes)
            return rules[0].subject if rules else None
        subject, edit = self.terms.generated_subject(binding), self.terms.edits.jobs.get(binding.job)
        if link := self.supertype_link(binding):
            own = replace(
                link, columns=tuple(binding.table.by_name[name] for name in link.foreign_key.columns)
            )
            subject = self._without_join(self.rule(binding, own, subject)) or subject
        if edit and edit.subject:
            with suppress(UsageError):  # It is reported with the other edits that no longer apply.
                subject = self.terms.edited_subject(binding, edit.subject)
        if (stored := self.stored.get(binding.job)) is None:
            return subject
        columns = [stored.rows.by_name.get(name) for name in subject.columns]
        fits = all(column and not column.nulls for column in columns) and stored.rows.is_key(subject.columns)
        return subject if fits else stored.job.subject

    @staticmethod
    def _without_join(rule: Rule | None) -> TermMap | None:
        """A link's object as a term on the row's own columns, if they spell it."""
        if rule and rule.join:
            rule = link_rule(rule.table, rule.subject, rule.predicate, rule.object, rule.join)
        return rule.object if rule and not (rule.join or rule.object.base) else None

    def supertype_link(self, binding: Binding) -> BoundLink | None:
        """The link from a key of the table to the class that the user says its rows also belong to."""
        wanted = self.terms.edit(binding.class_name).subclass_of
        found = (
            link
            for link in (binding.links if wanted else ())
            if (parent := self.bindings.get(link.parent)) and parent.class_name == wanted
            if binding.is_identified_by(link)
        )
        return next(found, None)

    def has(self, binding: Binding, *columns: str) -> bool:
        """Whether the job's rows have these columns."""
        stored = self.stored.get(binding.job)
        return stored is None or all(name in stored.rows.by_name for name in columns)

    def referred_columns(self, binding: Binding) -> list[str]:
        """The columns that other jobs' links refer to."""
        return [slot.column for slot in binding.slots if slot.member in self._referred[binding.job]]

    def rule(self, binding: Binding, link: BoundLink, subject: TermMap, class_id: str = "") -> Rule | None:
        """The link's rule, unless the parent has left the pipeline or a column for it is missing."""
        parent, own = self.bindings.get(link.parent), [column.name for column in link.columns]
        if parent is None or not parent.kinds(link.parent_members) or not self.has(binding, *own):
            return None
        if (target := self.subject(link.parent)) is None or not binding.is_treated_like(link, parent):
            return None
        referred = [parent.by_member[member].column for member in link.parent_members]
        predicate = constant_iri(self.terms.property_iri(class_id or binding.class_name, link.name))
        join = Join(link.parent, tuple(zip(own, referred, strict=True)))
        # A filter leaves rows out, and a user's template may be invalid for values that the parent lacks.
        if self._may_dangle(link) or (target.base and target.kind is TermKind.IRI):
            return Rule(binding.job, subject, predicate, target, join=join)
        return link_rule(binding.job, subject, predicate, target, join)

    def _may_dangle(self, link: BoundLink) -> bool:
        return bool(self.bindings[link.parent].treatment.row_filter or link.foreign_key.may_dangle)

    def property(self, binding: Binding, link: BoundLink) -> Property:
        """The link's property."""
        parent = self.bindings[link.parent]
        described = self.terms.link_property(
            binding.class_name, link.name, None if parent.replacement else parent.class_name
        )
        required = not any(binding.table.by_name[name].nullable for name in link.foreign_key.columns)
        return replace(described, required=required and not self._may_dangle(link), single=link.single)

    def inverses(self, binding: Binding, rules: Mapping[str, Rule]) -> Iterator[tuple[str, Property, Rule]]:
        """The links that a job gives other classes, each after its class. `rules` has its own, by name."""
        terms = self.terms
        links = {
            link.name: link
            for link in binding.links
            if link.name in rules and not self.bindings[link.parent].replacement
        }
        owners = {name: self.bindings[link.parent].class_name for name, link in links.items()}
        named = (Inverse(terms.edit(binding.class_name, name).inverse or "", name) for name in links)
        wanted = [
            each
            for each in dict.fromkeys([*binding.inverses, *named])
            if each.name and links.keys() >= {each.link, each.onward or each.link}
            if not terms.edit(owners[each.link], each.name).ignored
        ]
        direct = {
            each.link: terms.property_iri(owners[each.link], each.name) for each in wanted if each.onward
        }
        for each in wanted:
            back, owner = rules[each.link], owners[each.link]
            opposite = direct.get(each.onward) if each.onward else back.predicate.constant
            described = replace(
                terms.link_property(owner, each.name, owners.get(each.onward, binding.class_name)),
                single=not each.onward and binding.is_identified_by(links[each.link]),
                # Other classes may use a term of another vocabulary too, and this is not their inverse.
                inverse=opposite if opposite and opposite.startswith(terms.namespace.terms) else None,
            )
            subject = back.object.renamed(lambda name: REFERRED + name) if back.join else back.object
            onward = rules[each.onward] if each.onward else replace(back, object=back.subject, join=None)
            rule = replace(onward, subject=subject, predicate=constant_iri(described.iri), via=back.join)
            yield owner, described, rule
