"""Iterators and references in XPath 3.1. Plain paths are followed here, and others by a library.

A file is read in **units**: the smallest elements that hold all that the paths can look at.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from itertools import chain, groupby, islice, repeat
from operator import add, attrgetter
from typing import IO, Any
from xml.etree.ElementTree import Element, ElementTree

from graphingest.errors import DataError
from graphingest.sources.documents.xml_reader import Elements, xml_records, xml_runs
from graphingest.sources.logical.description import (
    Found,
    LogicalSource,
    Outer,
    SourceTable,
    outer_values,
    reference_of,
)

_XML = "http://www.w3.org/XML/1998/namespace"
_NOTHING = Element("nothing")
_NAME = r"(?:[^\W\d][\w.-]*:)?[^\W\d][\w.-]*"
_PLAIN = re.compile(
    rf"(?P<up>(?:\.\./)*)(?P<steps>(?:{_NAME}/)*)(?:@(?P<attribute>{_NAME})/|(?P<text>text\(\))/)?"
)
_STEPS = re.compile(rf"(?:/(?:{_NAME}|\*)(?=$|[/\[]))*")
_ANYWHERE = re.compile(rf"//({_NAME})(?=$|[/\[])")
_STRINGS = re.compile(r"'[^']*'|\"[^\"]*\"")
# What can look at more than an element's descendants and a known number of its ancestors.
_FAR = re.compile(
    r"(?:ancestor|preceding|following)[\w-]*::|\b(?:root|id|lang|path)\s*\(|(?:^|[\s(\[,|=<>])/"
)
_LEFT_OUT = """doc doc-available collection uri-collection json-doc parse-xml parse-xml-fragment
    unparsed-text unparsed-text-lines unparsed-text-available environment-variable
    available-environment-variables function function-lookup load-xquery-module transform"""
_BATCH_ELEMENTS = 500
_BY_POSITION = re.compile(r"\[(?!\s*(?:@|not\b|contains|starts-with)|[^\]]*[=<>])|\b(?:position|last)\s*\(")


@lru_cache(maxsize=4096)
def _plain(reference: str) -> re.Match[str] | None:
    return _PLAIN.fullmatch("" if reference == "." else f"{reference}/")


@cache
def _parser() -> Any:
    """XPath without what reaches past the document, or defines or looks up functions."""
    from elementpath.xpath31 import XPath31Parser

    class Parser(XPath31Parser):
        pass

    for name in _LEFT_OUT.split():
        Parser.unregister(name)
    return Parser


@lru_cache(maxsize=4096)
def _compiled(path: str, namespaces: tuple[tuple[str, str], ...]) -> Any:
    from elementpath import ElementPathError

    # A prefix that neither the mapping nor the file declares matches nothing.
    unknown = set(re.findall(r"([^\W\d][\w.-]*):(?:[^\W\d]|\*)", path)) - _parser().DEFAULT_NAMESPACES.keys()
    try:
        return _parser()({prefix: f"urn:{prefix}" for prefix in unknown} | dict(namespaces)).parse(path)
    except (ElementPathError, RecursionError) as error:
        raise ValueError(str(error).partition("\n")[0]) from None


def column_name(written: str, source: LogicalSource) -> str:
    """A path without a leading `./`. Raises ValueError if it is not valid."""
    name = re.sub(r"^(?:\./(?!/))+", "", written.strip())
    name = re.sub(rf"^((?:{_NAME}/)*{_NAME})(@{_NAME})$", r"\1/\2", name)  # As Morph-KGC allows.
    if not (_plain(name) or _STEPS.fullmatch(name)):
        _compiled(name, source.namespaces)
    return name


def names_on(written: str) -> list[str] | None:
    """The names of the elements and the attribute on a path, and its `..`, unless it may lead anywhere."""
    bare = re.sub(r"\[[^\[\]]*\]", "", written).removeprefix("/")
    return [s for s in bare.split("/") if s not in ("", ".", "text()")] if _plain(bare) or not bare else None


@dataclass(frozen=True)
class _Plan:
    """Units are at `steps`, or else `anywhere` under a name. `rest` leads from a unit to its records."""

    steps: tuple[str, ...]
    rest: str = ""
    anywhere: str = ""


def _plan(iterator: str, references: Collection[str]) -> _Plan:
    iterator = re.sub(r"^\.(?=/|$)", "", iterator) or "/*"
    if not iterator.startswith(("/", "(")):  # Engines start at the document, or at its root element.
        return _Plan(("*",), f"if (exists((/)/({iterator}))) then (/)/({iterator}) else /*/({iterator})")
    whole, start = _Plan(("*",), iterator), _ANYWHERE.match(iterator) or _STEPS.match(iterator)
    assert start
    rest = iterator[start.end() :]
    # The attributes of ancestors are at hand wherever the unit is.
    looking = [each for each in references if not re.fullmatch(rf"(?:\.\./)*@{_NAME}", each)]
    paths = [_STRINGS.sub("''", each) for each in (f".{rest}", *looking)]
    if not start[0] or "|" in paths[0] or any(map(_FAR.search, paths)):
        return whole
    own, *others = (each.count("..") + each.count("parent::") for each in paths)
    up = own + max(others, default=0)
    up = max(up, int(rest.startswith("[") and bool(_BY_POSITION.search(paths[0]))))
    if start.re is _ANYWHERE:
        return whole if up else _Plan((), rest and f".{rest}", start[1])
    steps = start[0].split("/")[1:]
    if up >= len(steps):
        return whole
    kept = len(steps) - up
    rest = "".join(f"/{step}" for step in steps[kept:]) + rest
    return _Plan(tuple(steps[:kept]), rest and f".{rest}")


def read_records(
    stream: IO[bytes],
    name: str,
    table: SourceTable,
    columns: Collection[str],
    outer: Outer,
    encoding: str | None,
) -> Iterator[tuple[int, dict[str, Found]]]:
    """Batches of records, each with its size and the values of the columns' references."""
    source, references = table.source, dict.fromkeys(map(reference_of, columns))
    plan = _plan(source.iterator, references)
    plans = {each: _plan(each.source.iterator, wanted) for each, wanted in outer.items()}
    may_open = partial(_is_above_units, [plan, *plans.values()])
    units = xml_runs(stream, name, may_open, encoding) if outer else _units(stream, name, encoding, plan)
    for _, level in groupby(units, key=lambda run: len(run.ancestors) if outer else 0):
        for runs in _gathered(level):
            batch, depth = _Batch(runs, source, name), len(runs[0].ancestors) + 1
            records = batch.records_from(depth, plan) if outer else batch.records(plan)
            found = {each: batch.found(records, each) for each in references}
            for other, wanted in outer.items():
                own = (
                    batch
                    if other.source.namespaces == source.namespaces
                    else _Batch(runs, other.source, name)
                )
                theirs = records if other == table else own.records_from(depth, plans[other])
                values = {each: own.found(theirs, each) for each in wanted}
                found |= outer_values(other, _holders(records, theirs), values)
            yield len(records), found


def _is_above_units(plans: Sequence[_Plan], path: Sequence[Element]) -> bool:
    """Whether the last element of a path is a unit of none of the plans."""

    def fits(step: str, element: Element) -> bool:
        return step.rpartition(":")[2] in ("*", element.tag.rpartition("}")[2])

    return not any(
        fits(each.anywhere, path[-1])
        if each.anywhere
        else len(each.steps) == len(path) and all(map(fits, each.steps, path))
        for each in plans
    )


def _units(stream: IO[bytes], name: str, encoding: str | None, plan: _Plan) -> Iterator[Elements]:
    """Units are found by their local names, since a file's prefixes are not known before it is read."""
    if not plan.anywhere:
        steps = [step if step == "*" else "{*}" + step.rpartition(":")[2] for step in plan.steps]
        return xml_records(stream, name, steps, encoding)
    local = plan.anywhere.rpartition(":")[2]
    return xml_runs(stream, name, lambda at: at[-1].tag.rpartition("}")[2] != local, encoding)


def _gathered(runs: Iterator[Elements]) -> Iterator[list[Elements]]:
    """A run ends with its parent, which may have only a few children."""
    waiting, count = list[Elements](), 0
    for run in runs:
        waiting.append(run)
        if (count := count + len(run.elements)) >= _BATCH_ELEMENTS or len(
            run.elements
        ) > _BATCH_ELEMENTS // 10:
            yield waiting
            waiting, count = [], 0
    if waiting:
        yield waiting


class _Batch:
    """Evaluates paths on some runs of units."""

    def __init__(self, runs: list[Elements], source: LogicalSource, file: str) -> None:
        self._runs, self._file = runs, file
        root = (*runs[0].ancestors, *runs[0].elements)[0]
        self._namespaces = {prefix: iri for iri, prefix in reversed(runs[0].prefixes.items())}
        defaults = [iri for iri, prefix in runs[0].prefixes.items() if not prefix]
        self._defaults = list(dict.fromkeys([*defaults, root.tag.rpartition("}")[0][1:]]))
        self._namespaces |= {"": self._defaults[0], "xml": _XML, **dict(source.namespaces)}

    def _tags(self, name: str) -> list[str]:
        """Mappings leave out the prefix of a file's default namespace, which XPath has no way to say."""
        prefix, _, local = name.rpartition(":")
        namespaces = [self._namespaces.get(prefix)] if prefix else self._defaults
        return [*(f"{{{each}}}{local}" for each in namespaces if each), *([] if prefix else [local])]

    def records(self, plan: _Plan) -> list[Element]:
        runs = self._runs
        for depth, step in enumerate(plan.steps[:-1]):
            tags = self._tags(step)
            runs = [run for run in runs if step == "*" or run.ancestors[depth].tag in tags]
        units = list(chain.from_iterable(run.elements for run in runs))
        tags = self._tags(plan.anywhere or plan.steps[-1])
        if plan.anywhere:
            units = [each for unit in units for tag in tags for each in unit.iter(tag)]
        elif plan.steps[-1] != "*":
            units = [each for each in units if each.tag in tags]
        if not plan.rest:
            return units
        if plan.rest.startswith("./") and _STEPS.fullmatch(plan.rest, 1) and "*" not in plan.rest:
            return [each for each in self._below(units, plan.rest[2:].split("/"))[0] if each is not _NOTHING]
        return [each for unit in units for each in self._select(plan.rest, unit)]

    def records_from(self, depth: int, plan: _Plan) -> list[Element]:
        """The records, if the runs have the elements at a depth that need not be that of the plan's units."""
        if plan.anywhere or depth == len(plan.steps):
            return self.records(plan)
        if depth > len(plan.steps):
            return []
        return self.records(_Plan(plan.steps[:depth], "/".join([".", *plan.steps[depth:]]) + plan.rest[1:]))

    def found(self, records: list[Element], reference: str) -> Found:
        """An element gives all the text in it. One without any is no value, as an empty cell is none."""
        if not (plain := _plain(reference)):
            return _several([list(map(_text, self._select(reference, each))) for each in records])
        for _ in range(plain["up"].count("/")):
            records = list(map(self._parents.get, records, repeat(_NOTHING)))
        elements, counts = self._below(records, plain["steps"].split("/")[:-1])
        texts: list[Any]
        if plain["text"]:
            nodes = [[each.text, *(child.tail for child in each)] for each in elements]
            return _several([list(chain(*own)) for own in _grouped(nodes, counts)])
        if name := plain["attribute"]:
            tag = (self._tags(name) or [name])[-1]
            texts = [each.get(tag) or None for each in elements]
        else:
            texts = list(map(_text if any(map(len, elements)) else attrgetter("text"), elements))
        return Found(texts) if counts is None else _several(_grouped(texts, counts))

    def _below(self, elements: list[Element], steps: list[str]) -> tuple[list[Element], list[int] | None]:
        """What the steps lead to, and how much from each element, unless that is always at most one."""
        counts = None
        for step in steps:
            tag, *others = self._tags(step) or [step]
            children = list(map(Element.findall, elements, repeat(tag)))
            for other in others:
                children = list(map(add, children, map(Element.findall, elements, repeat(other))))
            if counts is None and max(map(len, children), default=0) <= 1:
                elements = [each[0] if each else _NOTHING for each in children]
            else:
                counts = list(map(sum, _grouped(list(map(len, children)), counts)))
                elements = list(chain.from_iterable(children))
        return elements, counts

    @cached_property
    def _parents(self) -> dict[Element, Element]:
        parents: dict[Element, Element] = {}
        for run in self._runs:
            parents.update((child, each) for top in run.elements for each in top.iter() for child in each)
            parents.update(zip(run.ancestors[1:], run.ancestors, strict=False))
            parents.update((top, parent) for parent in run.ancestors[-1:] for top in run.elements)
        return parents

    @cached_property
    def _tree(self) -> Any:
        from elementpath import get_node_tree

        top = self._runs[0].elements[0]
        if self._runs[0].ancestors:
            top = Element("units")
            top.extend(each for run in self._runs for each in run.elements)
        return get_node_tree(ElementTree(top))

    def _select(self, path: str, item: Element) -> list[Element]:
        """What is no element, such as an attribute or a number, is given as one with that text."""
        from elementpath import DocumentNode, ElementNode, ElementPathError, XPathContext

        found = list[Any]()
        try:
            parsed = _compiled(path, tuple(self._namespaces.items()))
            for each in parsed.select(XPathContext(self._tree, item=self._tree.elements.get(item, item))):
                if isinstance(each, ElementNode | DocumentNode):
                    found.append((each.getroot() if isinstance(each, DocumentNode) else each).value)
                else:
                    found.append(Element("value"))
                    found[-1].text = parsed.string_value(each)
        except (ElementPathError, ValueError) as error:
            raise DataError(f"In {self._file}, the path {path} fails: {error}") from None
        return found


def _holders(records: list[Element], outer: list[Element]) -> list[int | None]:
    """For each record, the position of the nearest outer one that has it or, in another table, is it."""
    tags = {each.tag for each in records}
    positions = {
        inner: at
        for at, each in enumerate(outer)
        for tag in tags
        for inner in each.iter(tag)
        if inner is not each or outer is not records
    }
    return list(map(positions.get, records))


def _text(element: Element) -> str | None:
    return "".join(element.itertext()) or None


def _grouped(items: list[Any], counts: list[int] | None) -> list[list[Any]]:
    rest = iter(items)
    return [[each] for each in items] if counts is None else [list(islice(rest, count)) for count in counts]


def _several(texts: list[list[Any]]) -> Found:
    own = [list(filter(None, each)) for each in texts]
    return Found(list(chain.from_iterable(own)), list(map(len, own)))
