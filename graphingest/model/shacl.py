"""The SHACL form of a dataset's description."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pyoxigraph import Literal, NamedNode

from graphingest.model.description import ClassDefinition, Namespace, Property
from graphingest.model.terms import ANY_RESOURCE, TAGGED_TEXT
from graphingest.rdf.datatypes import Kind
from graphingest.rdf.documents import TYPE, Resource, Value, text
from graphingest.rdf.namespaces import SH, XSD
from graphingest.sources.schema import Condition

_ONE = Literal(1)
_Statements = list[tuple[str, Value | None]]


def class_shapes(definition: ClassDefinition, namespace: Namespace) -> list[Resource]:
    """A shape for a class that has rows, and one for the values of each key that is a single column."""
    if definition.rows is None:
        return []
    own, keys = namespace.terms + definition.name, definition.key_properties()
    # Other classes may use a property of another vocabulary too, so all its values are not this key's.
    simple = [key for key in keys if len(key) == 1 and key[0].iri.startswith(namespace.terms)]
    filled = {each.iri: each for each in definition.properties if each.filled}
    shape = Resource(
        namespace.shapes + definition.name,
        [
            (TYPE, NamedNode(SH + "NodeShape")),
            (SH + "targetClass", NamedNode(own)),
            *((SH + "property", _property_shape(each)) for each in filled.values()),
            *((SH + "property", each) for each in _constraint_shapes(definition)),
            *((SH + "sparql", _key_query(key, own, namespace)) for key in keys if key not in simple),
        ],
    )
    return [shape, *(_single_key(key[0], namespace) for key in simple)]


def _value_constraint(target: str, is_link: bool) -> tuple[str, NamedNode]:
    if target == ANY_RESOURCE:
        return SH + "nodeKind", NamedNode(SH + "IRI")
    return SH + ("class" if is_link and not target.startswith((XSD, TAGGED_TEXT)) else "datatype"), NamedNode(
        target
    )


def _property_shape(described: Property) -> Resource:
    choices = [_value_constraint(each, described.is_link) for each in described.ranges]
    return Resource(
        None,
        [
            (SH + "path", NamedNode(described.iri)),
            choices[0] if len(choices) == 1 else (SH + "or", [Resource(None, [each]) for each in choices]),
            (SH + "minCount", _ONE if described.required else None),
            (SH + "maxCount", _ONE if described.single else None),
            (SH + "maxLength", None if described.length is None else Literal(described.length)),
        ],
    )


def _constraint_shapes(definition: ClassDefinition) -> Iterator[Resource]:
    """The shapes for enums and CHECK constraints. Those of a property share one, as far as SHACL allows."""
    by_id = {each.id: each for each in definition.properties}
    grouped: dict[tuple[Property, bool], list[_Statements]] = defaultdict(list)
    for each in definition.constraints:
        if each.condition:
            described, *others = (by_id[name] for name in each.columns)
            grouped[described, each.is_certain].append(
                [(SH + each.condition.parameter, NamedNode(others[0].iri))]
                if others
                else _statements(each.condition, described.ranges[0])
            )
    for (described, is_certain), conditions in grouped.items():
        path = SH + "path", NamedNode(described.iri)
        severity = SH + "severity", None if is_certain else NamedNode(SH + "Warning")
        yield from (Resource(None, [path, *each, severity]) for each in _packed(conditions))


def _packed(conditions: Iterable[_Statements]) -> list[_Statements]:
    """The statements in as few lists as have each parameter once."""
    packs: list[_Statements] = []
    for statements in conditions:
        if (pack := next((each for each in packs if statements[0][0] not in dict(each)), None)) is None:
            packs.append(pack := [])
        pack += statements
    return packs


def _statements(condition: Condition, datatype: str) -> _Statements:
    """What says a condition on the values of a datatype."""
    name, values = condition.parameter, condition.values
    if name == "pattern":
        return [(SH + name, Literal(values[0])), (SH + "flags", text(values[1]))]
    if name.endswith(("Length", "Count")):
        return [(SH + name, Literal(int(values[0])))]
    if values:
        literals = [_literal(each, datatype) for each in values]
        return [(SH + name, literals if name == "in" else literals[0])]
    if not condition.parts:  # No value meets it.
        return [(SH + "maxCount", Literal(0))]
    parts = [Resource(None, _statements(each, datatype)) for each in condition.parts]
    return [(SH + name, parts[0] if name == "not" else parts)]


def _literal(value: str, datatype: str) -> Literal:
    """A bound on integers may itself have a fraction."""
    is_fraction = datatype == Kind.INTEGER.datatype and "." in value
    return Literal(value, datatype=NamedNode(Kind.DECIMAL.datatype if is_fraction else datatype))


def _single_key(key: Property, namespace: Namespace) -> Resource:
    """Each value has one owner."""
    path = NamedNode(key.iri)
    owners = Resource(
        None, [(SH + "path", Resource(None, [(SH + "inversePath", path)])), (SH + "maxCount", _ONE)]
    )
    return Resource(
        namespace.shapes + key.iri.removeprefix(namespace.terms),
        [(TYPE, NamedNode(SH + "NodeShape")), (SH + "targetObjectsOf", path), (SH + "property", owners)],
    )


def key_select(key: Sequence[str], class_iri: str) -> str:
    """The query for the instances that share the values of these properties with another."""
    values = " ; ".join(f"<{iri}> ?value{number}" for number, iri in enumerate(key))
    other = f"?other {values} ; a <{class_iri}>"
    return f"SELECT $this WHERE {{ $this {values} . {other} . FILTER (?other != $this) }}"


def _key_query(key: Sequence[Property], class_iri: str, namespace: Namespace) -> Resource:
    """SHACL Core cannot say that a combination of values is unique within a class."""
    query = key_select([each.iri for each in key], class_iri)
    message = f"Another row has the same {', '.join(each.iri.removeprefix(namespace.terms) for each in key)}."
    return Resource(None, [(SH + "message", text(message)), (SH + "select", text(query))])
