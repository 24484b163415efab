"""The SHACL form of a dataset's description."""

from pyoxigraph import Literal, NamedNode

from graphingest.model.description import ClassDefinition, Link, Namespace, Property
from graphingest.terms.documents import TYPE, Resource, text
from graphingest.terms.namespaces import SH

_ONE = Literal(1)


def class_shapes(definition: ClassDefinition, namespace: Namespace) -> list[Resource]:
    """A shape for the class, and one for the values of each key that is a single column."""
    keys = definition.key_properties()
    shape = Resource(
        namespace.shapes + definition.name,
        [
            (TYPE, NamedNode(SH + "NodeShape")),
            (SH + "targetClass", NamedNode(namespace.terms + definition.name)),
            *((SH + "property", _property_shape(each, namespace)) for each in definition.properties),
            *((SH + "property", _link_shape(each, namespace)) for each in definition.links),
            *((SH + "sparql", _composite_key(key, namespace)) for key in keys if len(key) > 1),
        ],
    )
    return [shape, *(_single_key(key[0], namespace) for key in keys if len(key) == 1)]


def _property_shape(described: Property, namespace: Namespace) -> Resource:
    column = described.column
    return Resource(
        None,
        [
            (SH + "path", NamedNode(namespace.terms + described.name)),
            (SH + "datatype", NamedNode(column.type.kind.datatype)),
            (SH + "minCount", None if column.nullable else _ONE),
            (SH + "maxCount", _ONE),
            (SH + "maxLength", None if column.length is None else Literal(column.length)),
        ],
    )


def _link_shape(link: Link, namespace: Namespace) -> Resource:
    return Resource(
        None,
        [
            (SH + "path", NamedNode(namespace.terms + link.name)),
            (SH + "class", NamedNode(namespace.terms + link.parent_class)),
            (SH + "minCount", _ONE if link.required else None),
            (SH + "maxCount", _ONE if link.single else None),
        ],
    )


def _single_key(name: str, namespace: Namespace) -> Resource:
    """Each value has one owner."""
    path = NamedNode(namespace.terms + name)
    owners = Resource(
        None, [(SH + "path", Resource(None, [(SH + "inversePath", path)])), (SH + "maxCount", _ONE)]
    )
    return Resource(
        namespace.shapes + name,
        [(TYPE, NamedNode(SH + "NodeShape")), (SH + "targetObjectsOf", path), (SH + "property", owners)],
    )


def _composite_key(names: list[str], namespace: Namespace) -> Resource:
    """SHACL Core cannot say that a combination of values is unique."""
    values = " ; ".join(f"<{namespace.terms}{name}> ?value{number}" for number, name in enumerate(names))
    query = f"SELECT $this WHERE {{ $this {values} . ?other {values} . FILTER (?other != $this) }}"
    message = f"Another row has the same {', '.join(names)}."
    return Resource(None, [(SH + "message", text(message)), (SH + "select", text(query))])
