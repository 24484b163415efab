"""Translates YARRRML to RML in the earlier vocabulary, as YARRRML's own parser does."""

import re
from collections.abc import Iterator
from itertools import groupby, product
from typing import Any
from urllib.parse import quote

from pyoxigraph import Literal, NamedNode

from graphingest.errors import MappingError, suggest
from graphingest.mapping.r2rml.graph import EARLIER_RML, FNML, RML
from graphingest.mapping.rml.functions import GREL, IDLAB, MORPH
from graphingest.mapping.rml.logical_sources import CSVW, D2RQ
from graphingest.mapping.rml.yaml_text import read_yaml, template_parts
from graphingest.mapping.rules import Reference
from graphingest.mapping.templates import Parts, format_template
from graphingest.rdf.documents import TYPE, Resource, Value, text, to_turtle
from graphingest.rdf.iris import is_absolute_iri
from graphingest.rdf.namespaces import RDF, RR, STANDARD_PREFIXES
from graphingest.sources.location import Location

_QL = "http://semweb.mmlab.be/ns/ql#"
_FNO = "https://w3id.org/function/ontology#"
_MAPS = "https://graphingest.example/mapping#"
_WRITTEN = {"rr": RR, "rml": EARLIER_RML, "core": RML, "ql": _QL, "fnml": FNML, "fno": _FNO, "map": _MAPS}
# YARRRML has those of RDFa's initial context without a declaration. Engines add those of their functions.
_PREDEFINED = {name: iri for name, iri in STANDARD_PREFIXES.items() if name not in ("gi", "sh")} | {
    "as": "https://www.w3.org/ns/activitystreams#",
    "cc": "http://creativecommons.org/ns#",
    "dc": "http://purl.org/dc/terms/",
    "dc11": "http://purl.org/dc/elements/1.1/",
    "dqv": "http://www.w3.org/ns/dqv#",
    "gr": "http://purl.org/goodrelations/v1#",
    "ldp": "http://www.w3.org/ns/ldp#",
    "oa": "http://www.w3.org/ns/oa#",
    "org": "http://www.w3.org/ns/org#",
    "qb": "http://purl.org/linked-data/cube#",
    "schema": "http://schema.org/",
    "sioc": "http://rdfs.org/sioc/ns#",
    "skosxl": "http://www.w3.org/2008/05/skos-xl#",
    "sosa": "http://www.w3.org/ns/sosa/",
    "ssn": "http://www.w3.org/ns/ssn/",
    "time": "http://www.w3.org/2006/time#",
    "vcard": "http://www.w3.org/2006/vcard/ns#",
    "grel": GREL,
    "idlab-fn": IDLAB,
    "morph-kgc": MORPH,
}
# The keys of each kind of entry, each with its shortcuts. Targets and descriptions are passed over.
_TERM = "value v, type, function f fn, parameters pms, targets target t"
_KEYS = {
    "document": "base, prefixes, external, sources source s, mappings mapping m",
    "mapping": "sources source, subjects subject s, predicateobjects predicateobject po, graphs graph g, "
    "conditions condition c, targets target t",
    "source": "access, referenceFormulation, iterator, delimiter, encoding, query, table, queryFormulation, "
    "type, credentials, contentType, operationType, security",
    "predicate-object entry": "predicates predicate p, objects object o, graphs graph g, "
    "conditions condition c",
    "term": f"{_TERM}, datatype, language, mapping, conditions condition c",
    "parameter": "parameter pm, value v, type, from",
}
_TERM_TYPES = {"iri": "IRI", "literal": "Literal", "blank": "BlankNode", "blanknode": "BlankNode"}
_FORMULATIONS = {"csv": "CSV", "jsonpath": "JSONPath", "xpath": "XPath"}
_SUFFIX = re.compile(r"(.*)~(iri|literal|blanknode|blank)\s*", re.DOTALL)
_CALL = re.compile(r"(?P<function>[^\s(]+)\((?P<arguments>.*)\)", re.DOTALL)
_ARGUMENT = re.compile(r'\s*([^\s=,]+)\s*=\s*(?:"([^"]*)"\s*|((?:\([^()]*\)|[^,(])*))(?:,|$)')

Entry = dict[str, Any]
Statements = list[tuple[str, Value | None]]


def to_rml(yarrrml: str) -> str:
    """A YARRRML document as Turtle."""
    try:
        return _Translator(read_yaml(yarrrml)).turtle()
    except RecursionError:
        raise MappingError("The mapping is nested too deeply.") from None


def _several(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _blank(*statements: tuple[str, Value | None]) -> Resource:
    return Resource(None, statements)


class _Translator:
    def __init__(self, document: Any) -> None:
        self._place = "The mapping"
        # Other keys at the top hold anchors, or notes.
        known = re.findall(r"\w+", _KEYS["document"])
        own = {key: value for key, value in self._dictionary(document, "it").items() if key in known}
        self._document = self._entry(own, "document")
        declared, external = (
            self._dictionary(self._document.get(key), key) for key in ("prefixes", "external")
        )
        self._prefixes = _PREDEFINED | {name: self._text(iri, "a prefix") for name, iri in declared.items()}
        self._external = {f"_{name}": self._text(value, name) for name, value in external.items()}
        self._named_sources = self._dictionary(self._document.get("sources"), "sources")
        self._iris: dict[str, list[str]] = {}
        self._mappings: dict[str, Entry] = {}
        for name, entry in self._dictionary(self._document.get("mappings"), "mappings").items():
            self._place = f"Mapping {name}"
            self._mappings[name] = self._entry(entry, "mapping")

    def turtle(self) -> str:
        if not self._mappings:
            raise MappingError("The mapping has no entry under mappings.")
        parts = {name: self._triples_maps(name) for name in self._mappings}
        self._iris = {
            name: [_MAPS + quote(name, safe="") + f"_{at + 1}" * (at > 0) for at in range(len(own))]
            for name, own in parts.items()
        }
        resources = []
        for name, own in parts.items():
            self._place = f"Mapping {name}"
            pairs = [self._pair(each) for each in _several(self._mappings[name].get("predicateobjects"))]
            rest = [(RR + "predicateObjectMap", each) for each in pairs]
            resources += [
                Resource(iri, [*each, *rest]) for iri, each in zip(self._iris[name], own, strict=True)
            ]
        base = f"@base {self._iri(self._document['base'])} .\n" if self._document.get("base") else ""
        return base + to_turtle(resources, _WRITTEN)

    # Shapes of entries

    def _fault(self, problem: str, hint: str = "") -> MappingError:
        return MappingError(f"{self._place}: {problem}", hint)

    def _dictionary(self, value: Any, what: str) -> Entry:
        if value and not isinstance(value, dict):
            raise self._fault(f"{what} must have keys with values, and not be {str(value)[:60]!r}.")
        return value or {}

    def _text(self, value: Any, what: str) -> str:
        if not isinstance(value, str):
            raise self._fault(f"{what} must be a text, not {str(value)[:60]}.")
        return value

    def _entry(self, value: Any, kind: str) -> Entry:
        """The entry under the full names of its keys. An unknown one would drop triples silently."""
        full = {name: own.split()[0] for own in _KEYS[kind].split(", ") for name in own.split()}
        entry: Entry = {}
        for key, each in self._dictionary(value, f"a {kind}").items():
            if key not in full:
                raise self._fault(f"a {kind} cannot have the key {key}.", suggest(key, full))
            if full[key] in entry:
                raise self._fault(f"a {kind} has its {full[key]} twice.")
            entry[full[key]] = each
        return entry

    # Texts

    def _parts(self, written: Any) -> Parts:
        """A text's references and fixed pieces, with its prefix and its external references filled in."""
        prefix, colon, rest = self._text(written, "a value").partition(":")
        is_prefixed = colon and prefix in self._prefixes and not rest.startswith((" ", "//"))
        pieces: list[str | Reference] = [self._prefixes[prefix]] if is_prefixed else []
        for each in template_parts(rest if is_prefixed else written):
            if isinstance(each, Reference):
                each = self._external.get(each.column, Reference(re.sub(r"^\\_", "_", each.column)))
            pieces.append(each)
        runs = groupby(pieces, key=lambda each: isinstance(each, str))
        return tuple(part for is_text, run in runs for part in (["".join(map(str, run))] if is_text else run))

    def _fixed(self, written: Any) -> str:
        parts = self._parts(written)
        return "".join(each if isinstance(each, str) else f"$({each.column})" for each in parts)

    def _iri(self, written: Any) -> NamedNode:
        if not is_absolute_iri(iri := self._fixed(written).strip()):
            raise self._fault(f'"{iri}" is not a valid IRI.')
        self._require_prefix(iri)
        return NamedNode(iri)

    def _require_prefix(self, start: str) -> None:
        """`ex:Person` would pass for an IRI with the scheme `ex`."""
        found = re.match(r"([A-Za-z][\w.-]*):(?!/)", start)
        if found and found[1].lower() not in (
            "urn",
            "mailto",
            "tel",
            "tag",
            "did",
            "doi",
            "geo",
            "info",
            "data",
        ):
            raise self._fault(f"the prefix {found[1]} is not declared.", "Add it under prefixes.")

    def _expression(self, written: Any, *, is_iri: bool) -> tuple[str, Value]:
        parts = self._parts(written)
        if is_iri and parts and isinstance(parts[0], str):
            self._require_prefix(parts[0])
        if len(parts) == 1 and isinstance(parts[0], Reference):
            return EARLIER_RML + "reference", Literal(parts[0].column)
        fixed = "".join(map(str, parts))
        if any(isinstance(each, Reference) for each in parts) or (is_iri and not is_absolute_iri(fixed)):
            return RR + "template", Literal(format_template(parts))
        return RR + "constant", NamedNode(fixed) if is_iri else Literal(fixed)

    # Sources

    def _triples_maps(self, name: str) -> list[Statements]:
        """The start of a triples map for each source and subject."""
        self._place, mapping = f"Mapping {name}", self._mappings[name]
        if not (sources := list(self._sources(mapping.get("sources")))):
            raise self._fault("it has no sources.")
        if "subjects" in mapping and not mapping["subjects"]:
            raise self._fault("its subjects are empty.", "For blank nodes, leave the key out.")
        graphs = self._graphs(mapping)
        subjects = [self._term(each, "iri") for each in _several(mapping.get("subjects"))] or [
            {"type": "blank"}
        ]
        maps = [_blank(*self._term_map(each, mapping.get("conditions")), *graphs) for each in subjects]
        return [
            [(EARLIER_RML + "logicalSource", source), (RR + "subjectMap", subject)]
            for source, subject in product(sources, maps)
        ]

    def _sources(self, given: Any) -> Iterator[Resource]:
        listed = _several(given)
        if len(listed) == 2 and "~" in listed[0] and isinstance(listed[1], str) and "~" not in listed[1]:
            listed = [listed]
        for each in listed:
            if isinstance(each, str) and not re.search("[~.]", each) and each not in self._named_sources:
                raise self._fault(f"there is no source {each}.", suggest(each, self._named_sources))
            source = self._named_sources.get(each, each) if isinstance(each, str) else each
            if not isinstance(source, dict):
                first, *iterator = _several(source) or [""]
                access, tilde, formulation = self._text(first, "a source").rpartition("~")
                source = (
                    {"access": access, "referenceFormulation": formulation} if tilde else {"access": first}
                )
                source |= {"iterator": iterator[0]} if iterator else {}
            yield self._source(self._entry(source, "source"))

    def _source(self, entry: Entry) -> Resource:
        def given(key: str) -> str:
            written = self._text(entry.get(key, ""), key)
            return re.sub(r"\$\((_[^)]*)\)", lambda found: self._external.get(found[1], found[0]), written)

        source: Value | None = text(given("access"))
        if given("query") or given("table"):
            return _blank(
                (
                    EARLIER_RML + "source",
                    source
                    and _blank(
                        (D2RQ + "jdbcDSN", text(Location(given("access").removeprefix("jdbc:")).text))
                    ),
                ),
                (EARLIER_RML + "query", text(given("query"))),
                (RR + "tableName", text(given("table"))),
            )
        if dialect := [(CSVW + key, text(given(key))) for key in ("delimiter", "encoding") if given(key)]:
            source = _blank((CSVW + "url", source), (CSVW + "dialect", _blank(*dialect)))
        name = given("referenceFormulation").strip()
        formulation = NamedNode(_QL + _FORMULATIONS.get(name.lower(), quote(name, safe=""))) if name else None
        return _blank(
            (EARLIER_RML + "source", source),
            (EARLIER_RML + "referenceFormulation", formulation),
            (EARLIER_RML + "iterator", text(given("iterator"))),
        )

    # Terms

    def _term(self, given: Any, usual: str) -> Entry:
        """A term in its long form. `usual` is its type unless it has one."""
        if isinstance(given, list) and given:
            return self._term(given[0], usual) | self._tag(given[1:])
        entry = self._entry(given if isinstance(given, dict) else {"value": given}, "term")
        if isinstance(entry.get("value"), dict):
            entry = self._entry(entry.pop("value"), "term") | entry
        if isinstance(entry.get("value"), str) and (typed := _SUFFIX.fullmatch(entry["value"])):
            entry |= {"value": typed[1], "type": typed[2]}
        entry["type"] = self._text(entry.get("type", usual), "a type").lower()
        if entry["type"] not in _TERM_TYPES:
            raise self._fault(f"there is no type {entry['type']}.", "Use iri, literal or blank.")
        return entry

    def _tag(self, rest: list[Any]) -> Entry:
        if not rest:
            return {}
        written = self._text(rest[0], "a datatype or a language")
        return (
            {"language": written.removesuffix("~lang")}
            if written.endswith("~lang")
            else {"datatype": written}
        )

    def _term_map(self, term: Entry, conditions: Any = None) -> Statements:
        kind = RR + "termType", NamedNode(RR + _TERM_TYPES[term["type"]])
        own: Statements = []
        if "function" in term:
            own = [self._call(term)]
        elif "value" in term:
            own = [self._expression(term["value"], is_iri=term["type"] == "iri")]
        for condition in (*_several(term.get("conditions")), *_several(conditions)):
            test = _blank(self._call(self._entry(condition, "term")))
            arguments = [(IDLAB + "strBoolean", test), (IDLAB + "str", _blank(*own, kind))]
            own = [_function_value(NamedNode(IDLAB + "trueCondition"), arguments)]
        return [*own, kind, *self._tags(term)]

    def _tags(self, term: Entry) -> Statements:
        own: Statements = []
        if language := term.get("language"):
            written = self._term(language, "literal")
            own.append((EARLIER_RML + "languageMap", _blank(*self._term_map(written))))
        if datatype := term.get("datatype"):
            name, value = self._expression(datatype, is_iri=True)
            if name != RR + "constant":
                own.append((RML + "datatypeMap", _blank((name, value))))
            elif not (language and value == NamedNode(RDF + "langString")):
                own.append((RR + "datatype", value))
        return own

    def _graphs(self, entry: Entry) -> Statements:
        graphs = (self._term(each, "iri") for each in _several(entry.get("graphs")))
        return [(RR + "graphMap", _blank(*self._term_map(each))) for each in graphs]

    def _pair(self, given: Any) -> Resource:
        tag: Entry = {}
        if isinstance(given, list):
            if not 2 <= len(given) <= 3:
                raise self._fault(
                    f"{given} must be a predicate, an object, and perhaps a datatype or a language."
                )
            given, tag = {"p": given[0], "o": given[1]}, self._tag(given[2:])
        entry = self._entry(given, "predicate-object entry")
        predicates = [
            self._term(TYPE if each == "a" else each, "iri") for each in _several(entry.get("predicates"))
        ]
        is_class = any(self._fixed(each.get("value", "")) == TYPE for each in predicates)
        written = entry.get("objects")
        objects = [
            self._term(each, "iri" if is_class else "literal")
            for each in _several([written] if written == "" else written)
        ]
        conditions, maps = _several(entry.get("conditions")), list[Resource]()
        is_link = any("mapping" in each for each in objects)
        if (
            is_link
            and not any("conditions" in each for each in objects)
            and all(map(self._is_join, conditions))
        ):
            objects, conditions = [each | {"conditions": conditions} for each in objects], []
        for each in objects:
            if "mapping" in each:
                maps += self._links(each)
            else:
                maps.append(_blank(*self._term_map(tag | each, None if is_link else conditions)))
        return _blank(
            *((RR + "predicateMap", _blank(*self._term_map(p, is_link and conditions))) for p in predicates),
            *((RR + "objectMap", each) for each in maps),
            *self._graphs(entry),
        )

    # Functions and joins

    def _is_join(self, condition: Any) -> bool:
        return self._entry(condition, "term").get("function") == "equal"

    def _arguments(self, call: Entry) -> tuple[str, list[Entry]]:
        """The function, and each of its parameters in the long form."""
        function = self._text(call.get("function"), "a function").strip()
        listed = _several(call.get("parameters"))
        if inline := _CALL.fullmatch(function):
            function, prefix = inline["function"], inline["function"].partition(":")[0] + ":"
            found = list(_ARGUMENT.finditer(inline["arguments"]))
            if "".join(each[0] for each in found).strip() != inline["arguments"].strip():
                raise self._fault(f"the arguments of {inline[0]} must each be NAME = VALUE.")
            listed = [
                [prefix * (":" not in name and function != "equal") + name, quoted or (bare or "").strip()]
                for name, quoted, bare in (each.groups() for each in found)
            ]
        keys = ("parameter", "value", "from")
        entries = (dict(zip(keys, each, strict=False)) if isinstance(each, list) else each for each in listed)
        return function, [self._entry(each, "parameter") for each in entries]

    def _argument(self, argument: Entry) -> Resource:
        term = {key: value for key, value in argument.items() if key in ("value", "type")}
        return _blank(*self._term_map(self._term(term, "literal")))

    def _call(self, call: Entry) -> tuple[str, Value]:
        function, arguments = self._arguments(call)
        names = {"str1": GREL + "valueParameter", "str2": GREL + "valueParameter2"}
        pairs = []
        for each in arguments:
            name = self._text(each.get("parameter"), "a parameter")
            pairs.append((names.get(name) or self._iri(name).value, self._argument(each)))
        return _function_value(
            self._iri(IDLAB + function if function in ("equal", "notEqual") else function), pairs
        )

    def _links(self, term: Entry) -> Iterator[Resource]:
        conditions = [
            (RR + "joinCondition", self._join(each)) for each in self._all_of(term.get("conditions"))
        ]
        for name in _several(term["mapping"]):
            if self._text(name, "a mapping's name") not in self._iris:
                raise self._fault(f"there is no mapping {name}.", suggest(name, self._iris))
            yield from (
                _blank((RR + "parentTriplesMap", NamedNode(iri)), *conditions) for iri in self._iris[name]
            )

    def _all_of(self, conditions: Any) -> Iterator[Any]:
        for condition in _several(conditions):
            function, arguments = self._arguments(self._entry(condition, "term"))
            if function.endswith("boolean_and"):
                yield from self._all_of([each.get("value") for each in arguments])
            else:
                yield condition

    def _join(self, condition: Any) -> Resource:
        function, arguments = self._arguments(self._entry(condition, "term"))
        if re.split("[:#/]", function)[-1] != "equal" or len(arguments) != 2:
            raise self._fault(
                f"a join can only test that two values are equal, and this one calls {function}."
            )
        if all(each.get("parameter") in ("str1", "str2") for each in arguments):
            arguments.sort(key=lambda each: each["parameter"])
        first, second = map(self._side, arguments)
        if first == "o" or second == "s":
            arguments.reverse()
        if first and first == second:
            raise self._fault("a join must compare a value of the subject (s) with one of the object (o).")
        sides: Statements = []
        for name, argument in zip(("child", "parent"), map(self._argument, arguments), strict=True):
            (how, value), *_ = argument.statements
            sides.append(
                (RR + name, value) if how == EARLIER_RML + "reference" else (f"{RML}{name}Map", argument)
            )
        return _blank(*sides)

    def _side(self, argument: Entry) -> str:
        """`s` or `o` if a parameter, or one within it, says whose value it is."""
        if isinstance(value := argument.get("value"), dict) and "from" not in argument:
            inner = self._entry(value, "term")
            return max(map(self._side, self._arguments(inner)[1] if "function" in inner else ()), default="")
        return self._text(argument.get("from", ""), "from")[:1]


def _function_value(function: NamedNode, arguments: list[tuple[str, Resource]]) -> tuple[str, Value]:
    pairs = [_blank((RR + "predicate", NamedNode(_FNO + "executes")), (RR + "object", function))]
    pairs += [
        _blank((RR + "predicate", NamedNode(name)), (RR + "objectMap", each)) for name, each in arguments
    ]
    return FNML + "functionValue", _blank(*((RR + "predicateObjectMap", each) for each in pairs))
