"""Suggests publishing columns of web addresses, e-mail addresses and phone numbers as IRIs."""

from collections.abc import Iterator
from dataclasses import dataclass

from graphingest.plans.suggestions import Suggestion
from graphingest.plans.suggestions.evidence import Evidence, Field, quoted
from graphingest.plurals import counted

_SAMPLE = 1000
_LEAST_SHARE = 0.9
_HOST = r"[\pL\pN-]+(\.[\pL\pN-]+)*\.\pL{2,}"
_REST = r'[^\s<>"{}|\\^`]'


@dataclass(frozen=True)
class _Form:
    """If it has `words`, values of this form could be something else, and the column must have one."""

    noun: str
    template: str
    pattern: str
    words: tuple[str, ...] = ()


_FORMS = (
    _Form("URLs", "{}", f"(?i)((https?|s?ftp|s3)://|(urn|mailto):){_REST}+"),
    _Form("e-mail addresses", "mailto:{}", rf"[\pL\pN._%+''-]+@{_HOST}"),
    _Form("phone numbers", "tel:{}", r"\+[1-9][0-9-]{6,18}", ("phone", "telephone", "tel", "mobile", "fax")),
)


def iri_suggestions(evidence: Evidence) -> Iterator[Suggestion]:
    """The columns in which nearly all values have one of the forms."""
    for field in (each for subject in evidence.subjects.values() for each in subject.fields):
        if field.is_open and field.is_text and not field.edit.iri and (sql := evidence.literals(field)):
            yield from _of_field(evidence, field, f"SELECT value FROM ({sql}) WHERE value <> ''", sql)


def _of_field(evidence: Evidence, field: Field, filled: str, values: str) -> Iterator[Suggestion]:
    forms = [each for each in _FORMS if not each.words or set(each.words) & set(field.words)]
    tests = [f"regexp_full_match(value, '{each.pattern}')" for each in forms]
    # Most columns are ruled out by their first values.
    (seen,) = evidence.query(
        f"SELECT {', '.join(f'bool_or({t})' for t in tests)} FROM ({filled} LIMIT {_SAMPLE})"
    )
    for form, test, is_seen in zip(forms, tests, seen, strict=True):
        if not is_seen:
            continue
        ((total, empty, fitting, example),) = evidence.query(
            f"SELECT count(*), count(*) FILTER (value = ''), count(*) FILTER ({test}), "
            f"min(value) FILTER ({test}) FROM ({values})"
        )
        if fitting >= _LEAST_SHARE * (total - empty):
            rest = f" The other {counted(total - fitting, 'value')} may stay text, and be reported."
            yield Suggestion(
                "iri",
                field.term,
                {"iri_template": form.template},
                f"Publish the values as IRIs, by the template {form.template}.",
                (
                    f"{fitting:,} of its {total:,} values are {form.noun}, such as {quoted(example)}."
                    + rest * (fitting < total),
                ),
            )
            return
