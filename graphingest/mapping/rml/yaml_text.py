"""YAML as YARRRML's users write it, and the `$(reference)` templates in its texts."""

import re
from collections.abc import Hashable, Iterator
from typing import Any

import yaml

from graphingest.errors import MappingError
from graphingest.mapping.rules import Reference

MAX_VALUES = 1_000_000
# YARRRML's own parser lets these stand unquoted in `[ex:tag, $(tags[*])]`, which YAML does not. While the
# text is parsed, each is a character for private use.
_SPECIAL = "[]{},?"
_HIDING = {ord(each): 0x10FF00 + at for at, each in enumerate(_SPECIAL)}
_SHOWING = {hidden: own for own, hidden in _HIDING.items()}
_UNQUOTED = re.compile(
    r"\$\((?:\\.|[^()\\\n]|\((?:\\.|[^()\\\n])*+\))*+\)|(?<=\S)\?|(?<=[$\w])\.?\[(?:\*|\d+)\]"
)
_PART = re.compile(
    r"\$\((?P<reference>(?:\\.|[^()\\]|\((?:\\.|[^()\\]|\([^()]*+\))*+\))*+|(?:\\.|[^)\\])*+)\)"
    r"|\\(?P<escaped>[$():\\])|(?P<text>[^$\\]+|.)",
    re.DOTALL,
)


class _Loader(yaml.BaseLoader):
    """Gives only texts, lists and dictionaries, so `no` stays a language and no tag makes an object."""

    def __init__(self, stream: str) -> None:
        super().__init__(stream)
        own = {each: f"\\{each}" for each in "$():"}  # YARRRML's escapes also stand between double quotes.
        self.ESCAPE_REPLACEMENTS = self.ESCAPE_REPLACEMENTS | own  # type: ignore[misc]

    def construct_scalar(self, node: Any) -> str:
        return str(super().construct_scalar(node)).translate(_SHOWING)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Hashable, Any]:
        seen = set[str]()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        own = super().construct_mapping(node, deep)
        merged = own.pop("<<", [])
        for each in merged if isinstance(merged, list) else [merged]:
            own = (each if isinstance(each, dict) else {}) | own
        return own


def read_yaml(text: str) -> Any:
    """A document's value."""
    # Text that is copied from a web page is often indented with no-break spaces.
    text = re.sub(r"(?m)^[ \xa0]+", lambda found: " " * len(found[0]), text)
    try:
        document = yaml.load(_UNQUOTED.sub(lambda found: found[0].translate(_HIDING), text), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise MappingError(f"The mapping is not valid YAML: {line}{error.problem}.") from None
    except yaml.YAMLError as error:
        raise MappingError(f"The mapping is not valid YAML: {str(error).splitlines()[0]}.") from None
    except RecursionError:
        raise MappingError("The mapping is nested too deeply.") from None
    waiting, count = [document], 0
    while waiting:  # Aliases can make a short text stand for a vast document.
        value, count = waiting.pop(), count + 1
        waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if count > MAX_VALUES:
            raise MappingError(f"The mapping has over {MAX_VALUES:,} values, which is the limit.")
    return document


def template_parts(text: str) -> Iterator[str | Reference]:
    """The references in a text, and the pieces between them. An escaped character is a piece of its own."""
    for found in _PART.finditer(text):
        if found["reference"] is None:
            yield found["escaped"] or found["text"]
        else:
            yield Reference(re.sub(r"\\([()])", r"\1", found["reference"]))
