"""Suggests subclasses: for a table whose key is a foreign key, and for the values of a column of kinds."""

import re
from collections.abc import Iterator, Mapping

from graphingest.model.bindings import BoundLink
from graphingest.model.names import class_name, take, words
from graphingest.plans.suggestions import Suggestion
from graphingest.plans.suggestions.evidence import Counts, Evidence, Field, Subject, listed, quoted
from graphingest.plans.suggestions.schemes import CLASSIFIERS
from graphingest.rdf.datatypes import Kind
from graphingest.sources.keys.names import singular

# A table with such a name holds more about a row, and is no kind of it.
_PARTS = """
    address archive attribute audit backup bio config content credential data description detail ext
    extension extra history image info information log meta metadata password photo picture preference
    profile setting stat statistic status summary text token
""".split()  # noqa: SIM905
_KINDS = {"type", "kind", "subtype"}
_DISCRIMINATORS = {"discriminator", "dtype"}
# These name kinds only if the kinds have different columns.
_POSSIBLE_KINDS = {"category", "class", "role"}
_MOST_KINDS = 12
_LEAST_ROWS = 3
_TELLING_ROWS = 20
_NEARLY_ALL = 0.97
_MOST_WORDS = 4
_MOST_COMPARED = 30
_LEGEND = re.compile(r"\b(\w{1,3}) ?= ?([^\W\d_][^,;.=]*?)(?=\s*(?:[,;.]|$|\b\w{1,3} ?=))")


def subtype_suggestions(evidence: Evidence, supertypes: dict[str, str]) -> Iterator[Suggestion]:
    """The tables whose rows are each one row of another table. They are added to `supertypes`."""
    for subject in evidence.subjects.values():
        job_edit = evidence.terms.edits.jobs.get(subject.binding.job)
        if subject.edit.subclass_of or subject.noun[-1] in _PARTS or (job_edit and job_edit.subject):
            continue
        for link, parent in evidence.links(subject):
            is_likely = _is_subtype(subject, link, parent) and not _only_extends(evidence, subject, parent)
            if is_likely and subject.id not in lineage(parent.id, supertypes):
                supertypes[subject.id] = parent.id
                yield _subtype(evidence, subject, link, parent)
                break


def _is_subtype(subject: Subject, link: BoundLink, parent: Subject) -> bool:
    """A further unique key makes one only if the names agree: a store has one manager, and is none."""
    is_main_key = set(link.foreign_key.columns) == set(subject.binding.key)
    names_rows = set(link.foreign_key.parent_columns) == set(parent.binding.key)
    is_named_so = subject.noun[-1] == parent.noun[-1]
    return subject.binding.is_identified_by(link) and names_rows and (is_main_key or is_named_so)


def _only_extends(evidence: Evidence, subject: Subject, parent: Subject) -> bool:
    """A table with a row for nearly each of the parent's only adds columns, as a country's economy does."""
    own, all_rows = evidence.count(subject), evidence.count(parent)
    return bool(own and all_rows and all_rows >= _TELLING_ROWS and own > _NEARLY_ALL * all_rows)


def lineage(name: str, supertypes: Mapping[str, str]) -> list[str]:
    """A class, followed by those whose rows its own rows are."""
    line = [name]
    while (above := supertypes.get(line[-1])) and above not in line:
        line.append(above)
    return line


def _subtype(evidence: Evidence, subject: Subject, link: BoundLink, parent: Subject) -> Suggestion:
    tables, name = (subject.binding.table.label, parent.binding.table.label), evidence.name(parent.id)
    reasons = [
        f"The key ({', '.join(link.foreign_key.columns)}) of {tables[0]} is a foreign key to {tables[1]}."
    ]
    if (own := evidence.count(subject)) is not None and (all_rows := evidence.count(parent)) is not None:
        reasons.append(f"Rows: {own:,} in {tables[0]}, and {all_rows:,} in {tables[1]}.")
    summary = f"Make it a subclass of {name}. Its rows take the IRIs of those."
    return Suggestion("subtype", subject.id, {"subclass_of": parent.id}, summary, tuple(reasons))


def subclass_suggestions(evidence: Evidence, class_names: set[str]) -> Iterator[Suggestion]:
    """The columns that say what kind of thing a row is. The new names are added to `class_names`."""
    for subject in (each for each in evidence.subjects.values() if each.noun[-1] not in CLASSIFIERS):
        for field in (each for each in subject.fields if each.is_open and each.described.single):
            word = _kind_word(subject, field)
            counts = evidence.counts(field, _MOST_KINDS) if word and not field.is_in_key else None
            if not counts or len(counts.values) < 2 or counts.total < _LEAST_ROWS * len(counts.values):
                continue
            if not (labels := _labels(field, counts)):
                continue
            differences = list(_differences(evidence, subject, field, counts))
            if word in _POSSIBLE_KINDS and not differences:
                continue
            noun = () if word in _DISCRIMINATORS else subject.noun
            given = evidence.pipeline.recorded.subclasses
            taken = class_names - {name for name, term in given.items() if term == field.term}
            names = {each: take([each, each + subject.id], taken) for each in _names(labels, noun).values()}
            class_names |= taken
            subclasses = {value: names[name] for value, name in _names(labels, noun).items()}
            yield Suggestion(
                "subclasses",
                field.term,
                {"subclasses": subclasses},
                f"Put each row in a subclass by its value: {', '.join(names.values())}.",
                (f"The name {field.column.name} speaks of kinds.", str(counts), *differences),
            )


def _kind_word(subject: Subject, field: Field) -> str | None:
    """An order's `order_type` is its own kind, and its `payment_type` that of something else."""
    parts = field.words[:-1] if field.words[-1:] in (("code",), ("cd",)) else field.words
    if not parts or parts[-1] not in _KINDS | _DISCRIMINATORS | _POSSIBLE_KINDS:
        return None
    is_about_row = set(map(singular, parts[:-1])) <= {*subject.noun, "record", "row", "entity"}
    return parts[-1] if is_about_row else None


def _labels(field: Field, counts: Counts) -> dict[str, str]:
    """The words for each value: those of a legend in the comment, as in `S = Store`, or else its own."""
    comment = re.sub(r"\s*\([^)]*\)", "", field.described.comment or "")
    legend = dict(_LEGEND.findall(comment))
    labels = {value: legend.get(value, value) for value in sorted(counts.values) if value.strip()}
    are_words = all(
        0 < len(words(each)) <= _MOST_WORDS and len(each) > 2 and each[0].isalpha()
        for each in labels.values()
    )
    return labels if are_words and field.column.type.kind is not Kind.BOOLEAN else {}


def _names(labels: dict[str, str], noun: tuple[str, ...]) -> dict[str, str]:
    """Values that differ only in their spelling get one name."""
    return {
        value: class_name(
            " ".join([label, *(each for each in noun[-1:] if not label.lower().endswith(each))])
        )
        for value, label in labels.items()
    }


def _differences(evidence: Evidence, subject: Subject, field: Field, counts: Counts) -> Iterator[str]:
    """The columns that most rows of some kinds fill, and no row of the others."""
    kinds = evidence.literals(field)
    others = [each for each in subject.fields if each is not field and each.column.nullable]
    for other in others[:_MOST_COMPARED]:
        if not (values := evidence.literals(other)):
            continue
        filled = dict(
            evidence.query(
                f"SELECT value, count(*) FROM ({kinds}) SEMI JOIN ({values}) USING (subject) GROUP BY 1"
            )
        )
        lacking = sum(count for value, count in counts.values.items() if value not in filled)
        if (
            filled
            and lacking >= _LEAST_ROWS
            and all(2 * n > counts.values[value] for value, n in filled.items())
        ):
            yield f"Only rows with {listed(map(quoted, sorted(filled)))} have {other.column.name}."
