"""Checks that edits are well formed, spells them in full, and reserves the names that they give."""

import re
from collections.abc import Mapping

from graphingest.errors import ConflictError, Message, UsageError, suggest
from graphingest.model.description import Namespace
from graphingest.model.edits import NO_EDIT, VALUE_FIELDS, Edits, JobEdit, TermEdit
from graphingest.model.names import is_name
from graphingest.model.ontologies import known_prefixes, read_axioms, with_prefixes
from graphingest.model.recorded import LinkRecord, Recorded
from graphingest.model.terms import TAGGED_TEXT, Terms, is_pattern, matches_term, unescaped_ends
from graphingest.rdf.datatypes import Kind, language_tag
from graphingest.rdf.documents import TYPE
from graphingest.rdf.iris import is_absolute_iri
from graphingest.rdf.namespaces import XSD
from graphingest.rdf.validity import XSD_NAMES

_SCHEMES_WITHOUT_SLASHES = ("urn", "tag", "mailto", "tel", "did", "geo", "doi", "info")
_COORDINATES = re.compile("geo:[-0-9{]")  # The scheme of RFC 5870, and not the prefix of GeoSPARQL.


def checked_edits(edits: Edits, namespace: Namespace) -> Edits:
    """The edits with prefixed names spelt out, and without those that change nothing."""
    prefixes, terms = known_prefixes(edits.ontologies.values(), namespace), Terms(namespace, edits)
    axioms = [with_prefixes(text, prefixes) for text in edits.axioms]
    for text in axioms:
        if not read_axioms(text, namespace).triples:
            raise UsageError("The axiom is empty.", "Write it like `:Customer rdfs:subClassOf foaf:Agent .`")
    checked = {name: _checked(name, edit, prefixes, terms) for name, edit in sorted(edits.terms.items())}
    # Not to be ignored is an edit only as an exception: to a pattern, or to the parent's property.
    ignoring = [
        name if is_pattern(name) else f"*.{name.partition('.')[2]}"
        for name, e in checked.items()
        if e.ignored
    ]
    for name, edit in checked.items():
        if (
            edit.ignored is False
            and not is_pattern(name)
            and not any(matches_term(each, name) for each in ignoring)
        ):
            checked[name] = edit.model_copy(update={"ignored": None})
    return edits.model_copy(
        update={
            "terms": {name: edit for name, edit in checked.items() if dict(edit) != dict(NO_EDIT)},
            "jobs": {name: edit for name, edit in sorted(edits.jobs.items()) if edit != JobEdit()},
            "axioms": tuple(dict.fromkeys(axioms)),
        }
    )


def _checked(term: str, edit: TermEdit, prefixes: Mapping[str, str], terms: Terms) -> TermEdit:
    _require_fitting_fields(term, edit)
    for name in (edit.name, edit.inverse, *edit.subclasses.values()):
        if name is not None and not is_name(name):
            raise UsageError(
                f'"{name}" cannot be a name.',
                Message(
                    "Use letters, digits and underscores, with no digit first. "
                    "For an external term, use {iri=}."
                ),
            )
    if edit.split == "":
        raise UsageError("The separator is empty.", "Give the text that stands between the values.")
    if edit.type is Kind.BINARY:
        raise UsageError(f"{term} cannot be made xsd:{edit.type}.", "Only a binary column has that type.")
    if (language := edit.language) is not None and (language := language_tag(language)) is None:
        raise UsageError(f'"{edit.language}" is not a language tag.', "Give one such as en or pt-BR.")
    iri = None if edit.iri is None else _expanded(edit.iri, prefixes)
    if iri and iri.startswith(terms.namespace.ontology):
        raise UsageError(
            f"{edit.iri} lies in the dataset's own model.", Message("To rename a term, use {name=}.")
        )
    if iri == TYPE and not (edit.codes or edit.iri_template):
        raise UsageError(
            "rdf:type takes classes, not literals.",
            Message("Map the values with {codes=} or {iri_template=}."),
        )
    if (template := edit.iri_template) is not None:
        template = _checked_template(template, prefixes, terms)
    codes = {code: _expanded(target, prefixes) for code, target in edit.codes.items()}
    datatype = _datatype(edit.datatype, prefixes) if edit.datatype is not None else edit.type
    return edit.model_copy(
        update={"iri": iri, "language": language, "iri_template": template, "codes": codes, "type": datatype}
    )


def _require_fitting_fields(term: str, edit: TermEdit) -> None:
    given = [name for name in VALUE_FIELDS if getattr(edit, name)]
    if "." not in term and (
        edit.values.keys() - {"scheme"} or edit.ignored or edit.inverse or edit.subclasses
    ):
        raise UsageError(
            f"{term} is a class, so it has no values to type, tag, map or ignore.",
            Message(
                "Name one of its properties, as {}.NAME. To leave out its table, use {exclude_tables=}.", term
            ),
        )
    if "." in term and (edit.subclass_of or edit.label_from is not None):
        raise UsageError(
            f"{term} is a property, so it has no superclass and no rows to label.", "Name its class."
        )
    if len(given) > 1:
        raise UsageError(f"{term} cannot have both {given[0]} and {given[1]}.", "Give one of them.")
    if is_pattern(term) and (
        edit.name or edit.inverse or edit.subclasses or edit.subclass_of or edit.label_from
    ):
        raise UsageError(
            f"{term} is a pattern, so it cannot give or take names.",
            Message("Edit each term. To give them all one property, use {iri=}."),
        )


def _checked_template(template: str, prefixes: Mapping[str, str], terms: Terms) -> str:
    prefix, colon, rest = template.partition(":")
    if colon and prefix in prefixes and not _COORDINATES.match(template):
        template = prefixes[prefix] + rest
    if template in ("{}", "{+}"):
        return "{}"
    parts = terms.iri_template(template).parts
    if sum(not isinstance(part, str) for part in parts) != 1:
        raise UsageError(f"The template {template!r} has several places.", "Write one {} for the value.")
    # A relative template moves with the dataset's base, which a stored IRI cannot.
    if (ends := unescaped_ends(template)) and ends[0] != parts[0]:
        raise UsageError(f"The template {template!r} has no scheme.", "With {+}, give the whole IRI.")
    return template


def _datatype(text: str, prefixes: Mapping[str, str]) -> str:
    iri = _expanded(text, prefixes) if ":" in text else XSD + text
    names = {name.casefold(): name for name in XSD_NAMES}
    if iri.startswith(XSD):
        if (name := names.get(iri.removeprefix(XSD).casefold())) is None:
            hint = suggest(iri.removeprefix(XSD), XSD_NAMES)
            raise UsageError(f'"{text}" is not a datatype.', f"{hint} Or give the IRI of one of your own.")
        return XSD + name
    if iri == TAGGED_TEXT:
        raise UsageError(f"{text} needs a language.", Message("Give one with {language=}."))
    return iri


def _expanded(text: str, prefixes: Mapping[str, str]) -> str:
    """The IRI for `schema:name`, `<https://...>` or `https://...`."""
    iri = text.removeprefix("<").removesuffix(">")
    if iri == text and (match := re.fullmatch("([^:/]*):(?!//)(.*)", text)):
        if match[1] in prefixes and not _COORDINATES.match(text):
            iri = prefixes[match[1]] + match[2]
        elif match[1] not in _SCHEMES_WITHOUT_SLASHES:
            hint = f"{suggest(match[1], filter(None, prefixes))} Or give the whole IRI."
            raise UsageError(f'The prefix "{match[1]}:" is not known.', hint)
    if not is_absolute_iri(iri):
        raise UsageError(f'"{text}" is not an IRI.', "Give a whole IRI, or a name such as schema:Person.")
    return iri


def reserve_names(recorded: Recorded, edits: Edits, namespace: Namespace) -> None:
    """Record the names that edits give. A name that any other term has ever had is refused."""
    for job in edits.jobs.values():
        path, slash, _ = (job.subject or "").removeprefix(namespace.root).partition("/")
        if slash and not set(path) & set(":{") and path not in recorded.class_names():
            recorded.subject_paths.append(path)
    for term, edit in edits.terms.items():
        class_id, dot, _ = term.partition(".")
        _reserve_further_names(recorded, term, edit)
        alias = f"{class_id}.{edit.name}" if dot else edit.name
        if edit.name is None or alias is None or term in (alias, recorded.aliases.get(alias)):
            continue
        if dot:
            taken = recorded.member_names(class_id) if class_id in recorded.classes else set()
        else:
            taken = recorded.class_names()
        if edit.name in taken or alias in recorded.aliases:
            raise _taken(edit.name)
        recorded.aliases[alias] = term


def _reserve_further_names(recorded: Recorded, term: str, edit: TermEdit) -> None:
    """The names of the subclasses and of the inverse link that a property's edit adds to the model."""
    class_id, _, member = term.partition(".")
    for name in edit.subclasses.values():
        if recorded.subclasses.get(name) != term and name in recorded.class_names():
            raise _taken(name)
        recorded.subclasses[name] = term
    record = recorded.classes.get(class_id)
    if edit.inverse and record and (link := record.links.get(member)) and link.members:
        parent, inverse = recorded.classes[link.parent], LinkRecord([], class_id, term)
        if parent.links.get(edit.inverse) != inverse and edit.inverse in recorded.member_names(link.parent):
            raise _taken(edit.inverse)
        parent.links[edit.inverse] = inverse
        parent.restore(edit.inverse)


def _taken(name: str) -> ConflictError:
    return ConflictError(
        f'The name "{name}" is taken, or has been, so queries would get other data under it.',
        "Choose another name.",
    )
