"""Finds the columns that people know a table's rows by, from their names."""

import re
from collections.abc import Sequence

from graphingest.model.names import words
from graphingest.rdf.datatypes import Kind
from graphingest.sources.schema import Column, Table

_LABELS = ("label", "preflabel", "displayname", "fullname")
_NAMES = ("name", "nom", "nombre", "nome", "naam", "namn", "navn", "nazwa", "название", "名称", "名前")
_TITLES = ("title", "titel", "titre", "titulo", "título", "bezeichnung", "libelle", "libellé")
_FIRST_NAMES = (
    *("firstname", "givenname", "forename", "fname", "namefirst", "vorname", "prenom", "prénom"),
    *("voornaam", "nombre", "nombres", "nome", "first"),
)
_LAST_NAMES = (
    *("lastname", "familyname", "surname", "lname", "namelast", "nachname", "nom", "achternaam"),
    *("apellido", "apellidos", "cognome", "sobrenome", "last", "name"),
)
_OTHERS = ("companyname", "legalname", "longname", "shortname", "subject", "headline")
_LAST_RESORTS = ("username", "login")
_LONGEST_SUFFIX = 4  # A superpower is a power, but a membership is no ship.
# Words around the name of a table, and a number at its end, that do not say what its rows are.
_NOISE = re.compile("tbl|tb|dim|ref|lkp|lu|stg|vw|table|list|data|dataset|master|[0-9]+")


def label_columns(table: Table) -> tuple[str, ...]:
    """The column with the rows' name or title, or those with a person's first and last name, if any."""
    # A foreign key names another table's row, unless it is this one's key too.
    foreign = {name for key in table.foreign_keys if key.columns != table.primary_key for name in key.columns}
    texts = [each for each in table.columns if _is_text(each) and each.name not in foreign]
    start = _common_start(table.columns)
    spelt = {_folded(words(each.name)[start:]): each.name for each in reversed(texts)}
    nouns = _nouns(table)

    def own(ends: Sequence[str], *, bare: bool = True) -> list[str]:
        """The columns so called, also after the table: `productName`, but not an order's `shipName`."""
        return [
            column
            for end in ends
            for word, column in sorted(spelt.items(), key=lambda pair: len(pair[0]))
            if word.endswith(end) and (_abbreviates(word.removesuffix(end), nouns) or (bare and word == end))
        ]

    firsts, lasts = own(_FIRST_NAMES), own(_LAST_NAMES)
    person = next(((first, last) for first in firsts for last in lasts if first != last), ())
    like_table = [spelt[noun] for noun in nouns if noun in spelt]
    # Beside a first name, `name` is the surname in some languages, but more often the whole name.
    if person and not own(_LABELS) and (person[1] not in own(["name"]) or person[0] in own(["vorname"])):
        return person
    for columns in (
        own(_LABELS[:3]),
        own(_NAMES, bare=False) if "name" not in spelt else (),
        own(_LABELS),
        own(_NAMES),
        own(_LAST_NAMES[:3]),
        own(_TITLES),
        own(_OTHERS),
        like_table,
        own(["description", "desc", "value", "text"], bare=False),
        own(_LAST_RESORTS),
    ):
        if columns:
            return (columns[0],)
    return ()


def _is_text(column: Column) -> bool:
    is_plain = column.form in (None, "padded") and not column.elements
    return column.type.kind is Kind.STRING and is_plain and not re.search("(?i)json|xml", column.declared)


def _folded(parts: Sequence[str]) -> str:
    return "".join(parts).casefold()


def _common_start(columns: Sequence[Column]) -> int:
    """1 if all columns begin with one word, as in `c_name` and `c_address`, and else 0."""
    names = [words(each.name) for each in columns]
    has_prefix = len(names) > 2 and all(len(each) > 1 for each in names)
    return int(has_prefix and len({each[0].casefold() for each in names}) == 1)


def _nouns(table: Table) -> list[str]:
    """What one row may be called: the table's last word and its name, also in the singular, and its key's."""
    parts = [word for word in words(table.name) if not _NOISE.fullmatch(word.casefold())]
    nouns = [
        re.sub(plural, singular, name)
        for name in (_folded(parts[-1:]), _folded(parts))
        for plural, singular in (("$", ""), ("s$", ""), ("es$", ""), ("ies$", "y"))
    ]
    key = words(table.primary_key[0]) if len(table.primary_key) == 1 else []
    is_own = not any(each.columns == table.primary_key for each in table.foreign_keys)
    return [*nouns, *([_folded(key[:-1])] if key[1:] and is_own else [])]


def _abbreviates(start: str, nouns: Sequence[str]) -> bool:
    """Whether a column's first letters stand for the table: `ename`, `cust_name`, or `power_name`."""
    is_end = len(start) > _LONGEST_SUFFIX and any(noun.endswith(start) for noun in nouns[:4])
    return bool(start) and (start in nouns or nouns[0].startswith(start) or is_end)
