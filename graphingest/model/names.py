"""How names for classes and properties are made from a source's own."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import count

# What Turtle, SPARQL and XML all allow inside a name (PN_CHARS).
_NAME_CHARACTER = re.compile(
    "[A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u037d\u037f-\u1fff\u2070-\u218f\u2c00-\u2fef"
    "\u3001-\ud7ff\uf900-\ufdcf\ufdf0-\uffef]"
)


def words(name: str) -> list[str]:
    """The words of a name in any script, split at punctuation and at changes of case."""
    found = [""]
    text = unicodedata.normalize("NFC", name)
    for index, character in enumerate(text):
        category = unicodedata.category(character)[0]
        if (
            not _NAME_CHARACTER.match(character)
            or category not in "LMN"
            or (category == "M" and not found[-1])
        ):
            found.append("")
            continue
        before, after = found[-1][-1:], text[index + 1 : index + 2]
        if character.isupper() and (before.islower() or (before and after.islower())):
            found.append("")
        found[-1] += character
    return [word for word in found if word]


def _capitalized(parts: Iterable[str]) -> str:
    # Changing case can bring in characters that a name may not hold.
    return "".join(_NAME_CHARACTER.findall("".join(part.capitalize() for part in parts)))


def class_name(name: str) -> str:
    """The name that a table's class would get."""
    spelt = _capitalized(words(name)) or "Table"
    return f"_{spelt}" if spelt[0].isdigit() else spelt  # RDF/XML has no names that begin with a digit.


def member_name(parts: Sequence[str]) -> str:
    """The name that a property with these words would get."""
    return parts[0].lower() + _capitalized(parts[1:]) if parts else ""


def take(candidates: Sequence[str], taken: set[str]) -> str:
    """The first free candidate, or else the last with a number."""
    numbered = (f"{candidates[-1]}_{number}" for number in count(2))
    name = next((each for each in candidates if each not in taken), None) or next(
        n for n in numbered if n not in taken
    )
    taken.add(name)
    return name


def is_name(text: str) -> bool:
    """Whether a user's text can be the name of a class or property."""
    return bool(re.fullmatch(f"(?![0-9])(?:{_NAME_CHARACTER.pattern}|_)+", text))
