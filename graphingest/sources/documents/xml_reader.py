"""Reads XML of any size in runs of elements. Nothing that a document refers to is ever opened."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from html.entities import name2codepoint
from itertools import chain
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser
from xml.parsers import expat

from graphingest.sources.documents import text as limits
from graphingest.sources.documents.text import MAX_DEPTH, broken, text_chunks, too_deep, too_large

MAX_ENTITY_CHARACTERS = 1000
# So few elements at a time are freed before the garbage collector has looked at them often.
_PIECE_SIZE = 1 << 16
_PROLOG_BYTES = 1 << 20
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.:-]+)""")
_QUOTED = r"""\s+(?:"[^"]*"|'[^']*')"""
_EXTERNAL_DTD = re.compile(rf"(<!DOCTYPE\s+[^\s\[>]+)(\s+(?:SYSTEM|PUBLIC{_QUOTED}){_QUOTED}\s*)(\[?)")
_REFERENCE = re.compile(r"&([^\s&;#]+);")
_OF_HTML = name2codepoint
_PREDEFINED = ("amp", "lt", "gt", "quot", "apos")
_CAUSES = {
    "no element found": "the document ends before it is complete",
    "unclosed token": "the document ends before it is complete",
    "mismatched tag": "an end tag does not match the element that is open",
    "not well-formed (invalid token)": "a character is not allowed here, such as a bare & or <",
    "junk after document element": "something follows the end of the root element",
    "unbound prefix": "a prefix has no namespace declared",
    "undefined entity": "an entity is not defined in the file itself, and no other file is read",
    "syntax error": "it is not XML",
}


@dataclass(frozen=True)
class Elements:
    """Consecutive complete children of the last of the `ancestors`, which begin with the root.

    The ancestors have their attributes, but not the children of earlier runs. `prefixes` has the first prefix
    that the document has given to each namespace so far. `size` is about how many characters they took.
    """

    ancestors: tuple[Element, ...]
    elements: list[Element]
    prefixes: dict[str, str]
    size: int = 0


class _Builder(TreeBuilder):
    def __init__(self) -> None:
        super().__init__()
        self.prefixes: dict[str, str] = {}

    def start_ns(self, prefix: str, namespace: str) -> None:
        self.prefixes.setdefault(namespace, prefix)


class _FoundError(Exception):
    """Stops a parser that has come to what was sought."""


def _encoding_of(start: bytes, name: str) -> str:
    """A byte order mark outweighs the declaration. The first bytes tell as much as they do for JSON."""
    found, declared = json.detect_encoding(start), _DECLARED_ENCODING.match(start)
    if found != "utf-8" or not declared:
        return found
    try:
        "".encode(given := declared[1].decode())
    except (LookupError, ValueError):
        raise broken(name, 1, f"the encoding {given} is not known") from None
    # A file whose declaration can be read as bytes is not in UTF-16, whatever its writer says.
    return found if (encoding := codecs.lookup(given).name).startswith(("utf-16", "utf-32")) else encoding


def _checked_prolog(text: str, name: str) -> str:
    """The start of a document, with the entities of HTML in the place of any DTD that it refers to.

    Those are what such a DTD usually defines. The parser would drop an unknown entity from an attribute
    without a word, as long as there is a DTD that it has not read.
    """
    parser, sizes = expat.ParserCreate("utf-8"), dict[str, int]()

    def require_short(what: str, size: int) -> None:
        if size > MAX_ENTITY_CHARACTERS:
            cause = f"{what} expands to over {MAX_ENTITY_CHARACTERS:,} characters, which is the limit"
            raise broken(name, parser.CurrentLineNumber, cause)

    def declare(entity: str, is_parameter: bool, value: str | None, *_: object) -> None:
        if value is not None and not is_parameter:
            inner = [
                each for each in _REFERENCE.findall(value) if each not in name2codepoint or each in sizes
            ]
            if later := [each for each in inner if each not in sizes and each not in _PREDEFINED]:
                cause = f"the entity {entity} uses {later[0]}, which is not defined before it in the file"
                raise broken(name, parser.CurrentLineNumber, cause)
            sizes[entity] = len(value) + sum(sizes.get(each, 0) for each in inner)
            require_short(f"the entity {entity}", sizes[entity])

    def declare_attribute(element: str, _name: str, _type: str, default: str | None, _required: int) -> None:
        require_short(f"a default attribute of {element}", len(default or ""))

    def stop(*_: object) -> None:
        raise _FoundError

    parser.EntityDeclHandler, parser.AttlistDeclHandler = declare, declare_attribute
    parser.StartElementHandler = stop
    try:
        parser.Parse(text.encode())
        raise broken(name, 1, "no element begins within the first megabyte")
    except expat.ExpatError:
        return text  # The error is reported when the document is read.
    except _FoundError:
        prolog = text.encode()[: parser.CurrentByteIndex].decode()
    unknown = (each for each in _OF_HTML if each not in sizes and each not in _PREDEFINED)
    entities = "".join(f'<!ENTITY {each} "&#{_OF_HTML[each]};">' for each in unknown)

    def replace(match: re.Match[str]) -> str:
        return match[1] + "\n" * match[2].count("\n") + f" [{entities}" + ("" if match[3] else "]")

    return _EXTERNAL_DTD.sub(replace, prolog) + text[len(prolog) :]


def _is_too_deep(elements: list[Element], depth: int) -> bool:
    """`depth` is that of the elements' parent."""
    while elements and depth < MAX_DEPTH:
        elements, depth = [child for each in elements if len(each) for child in each[:]], depth + 1
    return bool(elements)


def _last_elements(holder: Element) -> list[Element]:
    """The root, its last child, and so on. Only these can be incomplete."""
    found = [holder]
    while len(found[-1]) and len(found) <= MAX_DEPTH + 1:
        found.append(found[-1][-1])
    return found[1:]


def xml_runs(
    stream: IO[bytes], name: str, may_open: Callable[[Sequence[Element]], bool], encoding: str | None = None
) -> Iterator[Elements]:
    """All of a file, in its order. The last run has only the root. `name` is for messages.

    An element's children may be given in runs of their own if `may_open` allows that for it, given with its
    ancestors. It then comes later with the rest of its children.
    """
    start = stream.read(_PROLOG_BYTES)
    chunks = text_chunks(start, stream, name, encoding or _encoding_of(start, name))
    first = next(chunks, "")
    # People leave blank lines before the declaration, where XML allows none.
    skipped = first[: len(first) - len(first.lstrip())].count("\n")
    first = first.lstrip()
    if "<!DOCTYPE" in first or len(start) == _PROLOG_BYTES:
        first = _checked_prolog(first, name)
    builder = _Builder()
    holder, parser = builder.start("holder", {}), XMLParser(target=builder)
    line, held = 1 + skipped, 0

    def checked(ancestors: Sequence[Element], elements: list[Element]) -> Elements:
        if _is_too_deep(elements, len(ancestors)):
            raise too_deep(name, _line_past_depth(stream) or line)
        return Elements(tuple(ancestors), elements, builder.prefixes, held)

    try:
        for chunk in chain([first], chunks):
            for piece in (chunk[at : at + _PIECE_SIZE] for at in range(0, len(chunk), _PIECE_SIZE)):
                parser.feed(piece)
                line, held = line + piece.count("\n"), held + len(piece)
                if len(last := _last_elements(holder)) > MAX_DEPTH:
                    raise too_deep(name, _line_past_depth(stream) or line)
                for depth, parent in enumerate(last, 1):
                    if not may_open(last[:depth]):
                        break
                    if finished := parent[:-1]:
                        del parent[:-1]
                        yield checked(last[:depth], finished)
                        held = 0
                if held > limits.MAX_RECORD_CHARACTERS:
                    raise too_large(name, line)
        parser.close()
    except ParseError as error:
        said = str(error).rpartition(": line ")[0]
        cause = _CAUSES.get(said.partition(" &")[0], said)
        raise broken(name, error.position[0] + skipped, cause) from None
    yield checked((), holder[:])


def _line_past_depth(stream: IO[bytes]) -> int | None:
    """Elements do not know their lines, so the file is read again, if it can be."""
    parser, depth = expat.ParserCreate(), 0

    def change(by: int) -> Callable[..., None]:
        def handle(*_: Any) -> None:
            nonlocal depth
            if (depth := depth + by) > MAX_DEPTH:
                raise _FoundError

        return handle

    parser.StartElementHandler, parser.EndElementHandler = change(1), change(-1)
    with suppress(OSError, ValueError, expat.ExpatError):
        stream.seek(0)
        try:
            parser.ParseFile(stream)
        except _FoundError:
            return parser.CurrentLineNumber
    return None


def xml_records(
    stream: IO[bytes], name: str, path: Sequence[str], encoding: str | None = None
) -> Iterator[Elements]:
    """The elements at a path, in batches. `/shop/orders/*` is `("shop", "orders", "*")`.

    A step is a tag as ElementTree spells it (`{namespace}name`), `{*}name` for any namespace, or `*`.
    """

    def is_on_path(elements: Sequence[Element]) -> bool:
        return all(map(_matches, elements, path))

    def below(ancestors: tuple[Element, ...], elements: list[Element]) -> Iterator[Elements]:
        step = path[len(ancestors)]
        own = [each for each in elements if each.tag == step or _matches(each, step)]
        if len(ancestors) + 1 < len(path):
            for each in own:
                yield from below((*ancestors, each), each[:])
        elif own:
            yield Elements(ancestors, own, run.prefixes)

    for run in xml_runs(stream, name, lambda at: len(at) < len(path) or not is_on_path(at), encoding):
        if is_on_path(run.ancestors):
            yield from below(run.ancestors, run.elements)


def _matches(element: Element, step: str) -> bool:
    return step in ("*", element.tag, "{*}" + element.tag.rpartition("}")[2])
