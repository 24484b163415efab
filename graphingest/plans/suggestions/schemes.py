"""Suggests SKOS concept schemes: for the rows of a lookup table, and for the values of an enum."""

import re
from collections.abc import Iterator

from graphingest.plans.suggestions import Suggestion
from graphingest.plans.suggestions.evidence import Evidence, Field, Subject, listed, quoted
from graphingest.plurals import counted
from graphingest.rdf.datatypes import Kind
from graphingest.sources.keys.names import singular
from graphingest.sources.schema import Condition

# The last word of a table or a column whose values sort other things into groups.
CLASSIFIERS = """
    category class classification genre grade kind level method mode priority rating reason role segment
    severity stage status style subcategory subtype tag tier topic type unit
""".split()  # noqa: SIM905
# Rows of these are things in their own right, even if a name is all that is known of them.
_THINGS = """
    account actor album article artist author book city client company customer director document employee
    event film item manufacturer member movie order organisation organization owner person player playlist
    post product project publisher shipper staff store student supplier teacher team user vendor
""".split()  # noqa: SIM905
# What a lookup table may have beside its key and its label.
_ANNOTATIONS = re.compile(
    "description|desc|definition|comment|note|remark|code|abbreviation|abbr|slug|symbol|icon|colou?r|name|label"
    "|order|position|rank|sequence|active|enabled|default|guid|uuid|version|iso"
    "|creat(ed|ion)|updated?|modified|changed|deleted"
)
_MOST_CONCEPTS = 1000
_MOST_VALUES = 30
_LEAST_USES = 3
_FLAGS = {"y", "n", "yes", "no", "t", "f", "true", "false", "0", "1", ""}
# The pattern that stands for a list under a collation.
_LIST_PATTERN = re.compile(r"\^\([^()\[\]*+?]*\|[^()\[\]*+?]*\)( \*)?\$")


def scheme_suggestions(evidence: Evidence) -> Iterator[Suggestion]:
    """The lookup tables, and the columns with a short list of values."""
    for subject in evidence.subjects.values():
        if reasons := _lookup_table(evidence, subject):
            summary = "Make its rows the concepts of a SKOS scheme."
            yield Suggestion("scheme", subject.id, {"scheme": True}, summary, reasons)
        for field in subject.fields:
            is_free = field.is_open and field.is_text and not field.is_in_key and not field.edit.iri
            if is_free and (reasons := _enum(evidence, subject, field)):
                summary = "Make its values the concepts of a SKOS scheme."
                yield Suggestion("scheme", field.term, {"scheme": True}, summary, reasons)


def _label(subject: Subject) -> Field | None:
    names = subject.definition.label_from
    return next((each for each in subject.fields if (each.described.id,) == names), None)


def _is_bare(subject: Subject) -> bool:
    """Whether a table has a label for each key, and says little else."""
    label = _label(subject)
    others = (each for each in subject.fields if each is not label and not each.is_in_key)
    return bool(label and subject.noun[-1] not in _THINGS) and all(
        each.column.type.kind is Kind.BINARY or any(_ANNOTATIONS.fullmatch(singular(w)) for w in each.words)
        for each in others
    )


def _lookup_table(evidence: Evidence, subject: Subject) -> tuple[str, ...]:
    referrers, label, rows = evidence.referrers[subject.id], _label(subject), evidence.count(subject)
    if subject.edit.scheme or subject.edit.subclass_of or not (label and referrers and _is_bare(subject)):
        return ()
    # It may belong to a broader concept, as a subcategory does.
    if any(
        not _is_bare(parent) or subject.binding.is_identified_by(link)
        for link, parent in evidence.links(subject)
    ):
        return ()
    uses = sum(evidence.count(each) or 0 for each in referrers)
    is_reused = bool(rows and uses >= _LEAST_USES * rows)
    if (rows or 0) > _MOST_CONCEPTS or not (is_reused or set(subject.noun) & set(CLASSIFIERS)):
        return ()
    tables = listed(each.binding.table.label for each in referrers)
    reasons = [
        f"{subject.binding.table.label} has little more than a key and the label {label.column.name}.",
        f"It is referred to by {tables}"
        + f", with {counted(uses, 'row')} for its {rows or 0:,}" * bool(uses)
        + ".",
    ]
    if counts := evidence.counts(label, _MOST_CONCEPTS):
        reasons.append(f"Its labels are {listed(map(quoted, counts.values))}.")
    return tuple(reasons)


def _is_list(condition: Condition | None) -> bool:
    if condition and condition.parameter == "pattern":
        return bool(_LIST_PATTERN.match(condition.values[0]))
    return bool(condition and condition.parameter == "in" and len(condition.values) > 1)


def _enum(evidence: Evidence, subject: Subject, field: Field) -> tuple[str, ...]:
    own = (each.condition for each in subject.definition.constraints if each.columns == (field.described.id,))
    declared = next(filter(_is_list, own), None)
    is_named = bool(field.words) and singular(field.words[-1]) in CLASSIFIERS
    if field is _label(subject) or not (declared or is_named or field.described.split):
        return ()
    counts = evidence.counts(field, _MOST_CONCEPTS if declared else _MOST_VALUES)
    allowed = declared.values if declared and declared.parameter == "in" else ()
    if (values := allowed or (counts.values if counts else ())) and {v.lower() for v in values} <= _FLAGS:
        return ()
    if declared:
        shown = f": {listed(map(quoted, filter(None, allowed)))}" * bool(allowed)
        return f"The database allows only a list of values{shown}.", *([str(counts)] if counts else ())
    if not counts or len(counts.values) < 2 or counts.total < _LEAST_USES * len(counts.values):
        return ()
    reason = f"The name {field.column.name} speaks of groups." if is_named else "The column holds lists."
    return reason, str(counts)
