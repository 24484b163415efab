"""Translates the patterns of LIKE, GLOB, SIMILAR TO and REGEXP to XPath's, which SHACL uses.

Only syntax is written that means the same in Python and Java, since other validators match with those.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from graphingest.sources.constraints.operands import InexpressibleError

BEYOND_ASCII = "[^ -~]"
_ANY = r"[\s\S]"  # XPath's dot leaves out line breaks.
_ANY_TEXT = [_ANY, "*"]
_CONTROLS = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
# What these hold of ASCII. The rest depends on the server's locale.
_CLASSES = {
    r"\d": "0-9",
    r"\s": r" \t\n\r",
    r"\w": "A-Za-z0-9_",
    "[:alnum:]": "A-Za-z0-9",
    "[:alpha:]": "A-Za-z",
    "[:blank:]": r" \t",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:space:]": r" \t\n\r",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9A-Fa-f",
}
_QUANTIFIER = re.compile(r"(?:[*+?]|\{[0-9]{1,3}(?:,[0-9]{0,3})?\})\??")
_BRACKETS = r"\[\^?+\]?+(?:\[:\w+:\]|\\.|[^\]\\])*+\]"
_REGEX_TOKEN = re.compile(rf"{_BRACKETS}|\\.|\(\?.?|{_QUANTIFIER.pattern}|.", re.DOTALL)
_CLASS_ITEM = re.compile(r"(\[:\w+:\]|\\.|.)(?:-(\\.|.))?", re.DOTALL)
_GLOB_TOKEN = re.compile(r"\[\^?+\]?+[^\]]*+\]|.", re.DOTALL)
_STRUCTURE = {"(", "(?:", ")", "|", "^", "$"}


@dataclass(frozen=True)
class Pattern:
    """The pieces of a regular expression. One that is `ascii_only` is right only for printable ASCII."""

    pieces: tuple[str, ...]
    ascii_only: bool = False

    def __str__(self) -> str:
        return "".join(self.pieces)

    @property
    def takes_spaces(self) -> bool:
        """Whether a space can be part of a match."""
        atoms = (each for each in self.pieces if each not in _STRUCTURE and not _QUANTIFIER.fullmatch(each))
        return any(re.fullmatch(each, " ") for each in atoms)


def escaped(text: str, special: str = r"\|.?*+(){}[]^$") -> str:
    """The pattern for just this text."""
    return "".join("\\" + each if each in special else _CONTROLS.get(each, each) for each in text)


def from_like(text: str, escape: str) -> Pattern:
    """`escape` is empty if no character is one."""
    tokens = re.findall(f"(?s){re.escape(escape)}.|." if escape else "(?s).", text)
    wildcards = {"%": _ANY_TEXT, "_": [_ANY]}
    return _whole(wildcards.get(each) or [escaped(each[-1])] for each in tokens)


def from_glob(text: str) -> Pattern:
    """SQLite's GLOB has no escapes and no named classes."""

    def pieces(token: str) -> list[str]:
        if len(token) > 1:
            return [_brackets(token[0] + re.sub(r"[\\\[]", r"\\\g<0>", token[1:]))]
        return {"*": _ANY_TEXT, "?": [_ANY]}.get(token) or [escaped(token)]

    return _whole(map(pieces, _GLOB_TOKEN.findall(text)))


def _whole(parts: Iterable[list[str]]) -> Pattern:
    """A pattern that must match the whole text."""
    pieces = ["^", *(piece for each in parts for piece in each), "$"]
    if pieces[1:3] == _ANY_TEXT:
        del pieces[:3]
    if pieces[-3:-1] == _ANY_TEXT:
        del pieces[-3:]
    return Pattern(tuple(pieces))


def from_similar(text: str) -> Pattern:
    """PostgreSQL's SIMILAR TO, with a backslash as its escape."""
    changes = {"%": ".*", "_": ".", ".": r"\.", "^": r"\^", "$": r"\$"}
    return from_regex(f"^({''.join(changes.get(each, each) for each in _REGEX_TOKEN.findall(text))})$")


def from_regex(text: str) -> Pattern:
    """The syntax that PostgreSQL, PCRE and ICU have in common."""
    tokens = _REGEX_TOKEN.findall(text)
    pattern = Pattern(tuple(_regex_pieces(tokens)), any(map(_depends_on_locale, tokens)))
    try:
        re.compile(str(pattern))
    except re.error:
        raise _unknown(text) from None
    return pattern


def _regex_pieces(tokens: Iterable[str]) -> Iterator[str]:
    can_repeat = False
    for token in tokens:
        is_quantifier = bool(_QUANTIFIER.fullmatch(token))
        if token in _STRUCTURE or token == r"\d" or (is_quantifier and can_repeat):
            yield token.removesuffix("?:")
        elif is_quantifier or token.startswith(("(?", "{")) or token == "[":
            raise _unknown(token)
        elif token.lower() in _CLASSES:
            yield f"[{'^' * token.isupper()}{_CLASSES[token.lower()]}]"
        elif token.startswith("["):
            yield _brackets(token)
        else:
            yield _ANY if token == "." else escaped(_character(token))
        can_repeat = token == ")" or not (is_quantifier or token in _STRUCTURE)


def _depends_on_locale(token: str) -> bool:
    """XPath's own \\d has the digits of all scripts, so it is never narrower than a server's."""
    return token != r"\d" and bool(re.search(r"(?i)\\[dsw]|\[:", token))


def _brackets(token: str) -> str:
    opening = "[^" if token.startswith("[^") else "["
    inside = ""
    for low, high in _CLASS_ITEM.findall(token[len(opening) : -1]):
        # Some servers read these as collating elements, nested sets or operations on sets.
        if "[" in (low, high) or re.search("&&|--", token) or (low in _CLASSES and high):
            raise _unknown(token)
        ends = [_character(each) for each in (low, high) if each and low not in _CLASSES]
        if ends != sorted(ends):
            raise _unknown(token)
        inside += _CLASSES.get(low) or "-".join(escaped(each, r"\[]^-") for each in ends)
    return f"{opening}{inside}]"


def _character(token: str) -> str:
    """The one character that a token stands for."""
    controls = {spelt: character for character, spelt in _CONTROLS.items()}
    if len(token) > 1 and token not in controls and (token[0] != "\\" or token[1].isalnum()):
        raise _unknown(token)
    return controls.get(token, token[-1])


def _unknown(syntax: str) -> InexpressibleError:
    return InexpressibleError(f"the patterns of SHACL have nothing that means {syntax}")
