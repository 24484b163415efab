"""The one description of a dataset from which its OWL, SHACL, R2RML and rules all come."""

from dataclasses import dataclass

from graphingest.mapping.rules import Join, Reference, TermKind, TermMap
from graphingest.mapping.tables import TableMapping
from graphingest.sources.schema import Column, ForeignKey, Table
from graphingest.storage.rowsets import ROW_IDENTITY


@dataclass(frozen=True)
class Namespace:
    """The IRIs of one dataset."""

    base: str
    dataset: str

    @property
    def root(self) -> str:
        """What all the dataset's IRIs begin with."""
        return f"{self.base}{self.dataset}/"

    @property
    def ontology(self) -> str:
        """The IRI of the model."""
        return f"{self.root}model"

    @property
    def terms(self) -> str:
        """What classes and properties begin with."""
        return f"{self.ontology}#"

    @property
    def shapes(self) -> str:
        """What SHACL shapes begin with."""
        return f"{self.root}shapes#"

    @property
    def triples_maps(self) -> str:
        """What R2RML triples maps begin with."""
        return f"{self.root}mapping#"

    @property
    def blank_nodes(self) -> str:
        """What the IRIs that stand for blank nodes begin with (RDF 1.1 Concepts, 3.5)."""
        return f"{self.root}.well-known/genid/"

    @property
    def default_edition(self) -> str:
        """The graph of the Default Edition."""
        return f"{self.root}edition/default"

    def row(self, class_name: str, key: tuple[str, ...]) -> TermMap:
        """The template for the rows of a class."""
        parts: list[str | Reference] = []
        for column in key:
            parts += ["/" if parts else f"{self.root}{class_name}/", Reference(column)]
        return TermMap(TermKind.IRI, tuple(parts), is_template=True)


@dataclass(frozen=True)
class Property:
    """The datatype property of a column. `name` is the local name, such as `Customer.city`."""

    name: str
    column: Column


@dataclass(frozen=True)
class Link:
    """The object property of a foreign key. `join` pairs the stored columns with the parent job's."""

    name: str
    foreign_key: ForeignKey
    join: Join
    parent_class: str
    parent_key: tuple[str, ...]
    required: bool
    single: bool


@dataclass(frozen=True)
class ClassDefinition:
    """The class of a table. `key` names the columns that its rows' IRIs are made from."""

    name: str
    label: str
    comment: str | None
    key: tuple[str, ...]
    unique_keys: tuple[tuple[str, ...], ...]
    properties: tuple[Property, ...]
    links: tuple[Link, ...]

    @property
    def is_keyless(self) -> bool:
        """Whether rows are told apart by a digest of their values."""
        return self.key == (ROW_IDENTITY,)

    def key_properties(self) -> list[list[str]]:
        """The names of the properties of each primary or unique key."""
        names = {each.column.name: each.name for each in self.properties}
        return [[names[column] for column in key] for key in self.unique_keys]


@dataclass(frozen=True)
class Job:
    """One job of a pipeline. A job from a user's own mapping has no class definition."""

    mapping: TableMapping
    definition: ClassDefinition | None = None

    @property
    def name(self) -> str:
        """The job's name, which rules also use for its table."""
        return self.mapping.name

    @property
    def table(self) -> Table:
        """The table, with the columns that are read."""
        return self.mapping.extraction.table

    @property
    def parents(self) -> set[str]:
        """The jobs whose rows this one links to."""
        links = self.definition.links if self.definition else ()
        return self.mapping.joined | {link.join.table for link in links} - {self.name}


@dataclass(frozen=True)
class Vocabulary:
    """A dataset's names, with the user's own R2RML and ontology where it has them, as Turtle.

    `mapping_base` is the base IRI that the user gave for the mapping, which outranks the mapping's own.
    """

    namespace: Namespace
    mapping: str | None = None
    model: str | None = None
    mapping_base: str | None = None
