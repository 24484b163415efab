"""XML as the values that JSON has, so that one piece of code makes tables of both.

An element with only text is that text. Any other is an object of its attributes, whose names begin with `@`,
and of its children. Those that it has several of are an array.
"""

from collections.abc import Iterator, Sequence
from typing import IO, Any
from xml.etree.ElementTree import Element
from xml.sax.saxutils import escape, quoteattr

from graphingest.sources.documents.nests import label
from graphingest.sources.documents.runs import ELEMENT, MIXED, ORDER, TEXT, Place, Run
from graphingest.sources.documents.xml_reader import xml_runs

_INSTANCE = "{http://www.w3.org/2001/XMLSchema-instance}"
# These speak to a validator, and are no data.
_DIRECTIONS = {f"{_INSTANCE}{name}" for name in ("nil", "schemaLocation", "noNamespaceSchemaLocation")}
_XML = "{http://www.w3.org/XML/1998/namespace}"
# An element is read in runs once it has been unfinished after so many pieces of the file.
_PIECES_BEFORE_OPENING = 16
_SPACE = " \t\r\n"


def value_of(element: Element) -> Any:
    """The element's value. The space around a text is layout, and is dropped."""
    attributes, text = element.items(), element.text
    own = text.strip(_SPACE) if text else ""
    value: dict[Any, Any] = {f"@{name}": each for name, each in attributes if name not in _DIRECTIONS}
    if len(element):
        is_mixed = bool(own and text and text.endswith(" ") and "\n" not in text[len(text.rstrip()) :])
        last, is_interleaved = "", False
        for child in element:
            inner = value_of(child) if len(child) or child.keys() else (child.text or "").strip(_SPACE)
            if (tag := child.tag) not in value:
                value[tag] = inner
            else:
                is_interleaved |= tag != last
                if type(value[tag]) is list:
                    value[tag].append(inner)
                else:
                    value[tag] = [value[tag], inner]
            last = tag
            if (tail := child.tail) and (tail := tail.strip(_SPACE)):
                own, is_mixed = f"{own} {tail}" if own else tail, True
        value[ELEMENT] = element
        if is_interleaved and not is_mixed:
            value[ORDER] = " ".join(label(child.tag) for child in element)
        if is_mixed:
            value[MIXED] = True
    if value and own:
        value[TEXT] = own
    return value or own


def prose_of(value: Any) -> Any:
    """All the text in an element, in the order in which it is read."""
    if not isinstance(value, dict):
        return value
    return "".join(value[ELEMENT].itertext()).strip(_SPACE) if ELEMENT in value else value.get(TEXT)


def markup_of(value: Any) -> str | None:
    """An element's content as XML, if it has children."""
    if not (isinstance(value, dict) and ELEMENT in value):
        return None
    return _content(value[ELEMENT], "").strip(_SPACE)


def _content(element: Element, namespace: str) -> str:
    """ElementTree's own writer would make up prefixes such as `ns0` for all elements."""
    parts = [escape(element.text or "")]
    for child in element:
        own, _, name = child.tag.removeprefix("{").rpartition("}")
        start = [name, *[f"xmlns={quoteattr(own)}"] * (own != namespace)]
        for number, (key, text) in enumerate(child.items()):
            other, _, local = key.replace(_XML, "xml:").removeprefix("{").rpartition("}")
            declared = f"xmlns:n{number}={quoteattr(other)} n{number}:" if other else ""
            start.append(f"{declared}{local}={quoteattr(text)}")
        content = _content(child, own)
        parts += f"<{' '.join(start)}", f">{content}</{name}>" if content else "/>", escape(child.tail or "")
    return "".join(parts)


class XmlValues:
    """One document in runs. Reading it gives the tag of its `root`, and the `prefixes` of its namespaces."""

    def __init__(self, stream: IO[bytes], name: str, encoding: str | None = None) -> None:
        self._runs = xml_runs(stream, name, self._may_open, encoding)
        # For each depth, the unfinished element and for how many pieces it has been that.
        self._waiting: dict[int, tuple[Element, int]] = {}
        # The elements that are read in runs, each with its own texts.
        self._opened: dict[Element, list[str]] = {}
        self.root, self.prefixes = "", dict[str, str]()

    def _may_open(self, elements: Sequence[Element]) -> bool:
        last = elements[-1]
        known, pieces = self._waiting.get(len(elements), (None, 0))
        self._waiting[len(elements)] = last, (pieces := pieces + 1 if known is last else 1)
        if pieces > _PIECES_BEFORE_OPENING and len(last):
            self._opened.setdefault(last, [])
        return last in self._opened

    def __iter__(self) -> Iterator[Run]:
        for run in self._runs:
            self.root, self.prefixes = (*run.ancestors, *run.elements)[0].tag, run.prefixes
            if run.ancestors:
                place: Place = (0, *(each.tag for each in run.ancestors[1:]))
                yield from self._children(place, run.ancestors[-1], run.elements, run.size)
            elif (root := run.elements[0]) in self._opened:
                yield from self._rest((0,), root)
            else:
                yield Run((), range(1), [value_of(root)], run.size)

    def _children(self, place: Place, parent: Element, children: list[Element], size: int) -> Iterator[Run]:
        """Only the first of them can have been read in runs."""
        self._opened[parent] += (each.tail for each in children if each.tail and not each.tail.isspace())
        if children and children[0] in self._opened:
            yield from self._rest((*place, children[0].tag), children[0])
            children = children[1:]
        # Even without values, this run sets one large element apart from the next of its name.
        yield Run(place, [each.tag for each in children], list(map(value_of, children)), size)

    def _rest(self, place: Place, element: Element) -> Iterator[Run]:
        yield from self._children(place, element, element[:], 0)
        bare = Element(element.tag, element.attrib)
        value = value_of(bare) or {}
        if own := " ".join(each.strip(_SPACE) for each in [element.text or "", *self._opened.pop(element)]):
            value[TEXT] = own.strip()
        yield Run(place, list(value), list(value.values()))
