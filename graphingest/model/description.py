"""The one description of a dataset from which its OWL, SHACL, R2RML and rules all come."""

from collections.abc import Collection
from dataclasses import dataclass

from graphingest.mapping.rules import TermMap
from graphingest.mapping.tables import TableMapping
from graphingest.model.bindings import Binding
from graphingest.rdf.namespaces import XSD, shortened
from graphingest.sources.schema import Constraint, Table, Treatment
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
        return self.edition("default")

    def edition(self, name: str) -> str:
        """The graph of a saved edition."""
        return f"{self.root}edition/{name}"


@dataclass(frozen=True)
class Property:
    """A datatype property or a link. `id` is its generated name within its class, whatever its IRI.

    `ranges` has several datatypes while jobs were published with different ones. If the values are the
    elements of a list, `split` has their separator, or `[]` for an array. It is a subproperty of `broader`.
    """

    id: str
    iri: str
    label: str
    ranges: tuple[str, ...]
    comment: str | None = None
    is_link: bool = False
    required: bool = False
    single: bool = True
    length: int | None = None
    filled: bool = True
    deprecated: bool = False
    split: str | None = None
    inverse: str | None = None
    broader: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()  # The subclasses that its values put a row in.


@dataclass(frozen=True)
class ClassDefinition:
    """A class. `id` is its generated name, and `external` a further type of its rows.

    `rows` is what their IRIs begin with. It is None if no generated mapping gives any, and nothing is then
    promised of them. `keys`, `constraints` and `label_from` list properties by `id`. `subclasses` pairs the
    name of each that a column gives with the column's values, and `schemes` the IRI of each concept scheme
    with its label.
    """

    id: str
    name: str
    label: str
    properties: tuple[Property, ...]
    comment: str | None = None
    external: str | None = None
    keys: tuple[tuple[str, ...], ...] = ()
    rows: str | None = None
    deprecated: bool = False
    constraints: tuple[Constraint, ...] = ()
    label_from: tuple[str, ...] = ()
    superclasses: tuple[str, ...] = ()
    subclasses: tuple[tuple[str, str], ...] = ()
    schemes: tuple[tuple[str, str], ...] = ()

    def key_properties(self) -> list[list[Property]]:
        """The properties of each primary or unique key."""
        by_id = {each.id: each for each in self.properties}
        return [[by_id[name] for name in key] for key in self.keys]


@dataclass(frozen=True)
class Job:
    """One job of a pipeline. A job that the user's own R2RML maps has no class definition.

    A job for a table has a `binding`, and `subject` gives its rows' IRIs. Another has its mapping as it is
    before the load rules, `untreated`, if they change it. One for imported RDF has no source, and each of its
    subjects has one of `beginnings`. `inverses` are the links that it gives other classes, each after their
    `id`.
    """

    source: str
    mapping: TableMapping
    definition: ClassDefinition | None = None
    binding: Binding | None = None
    subject: TermMap | None = None
    untreated: TableMapping | None = None
    beginnings: tuple[str, ...] = ()
    inverses: tuple[tuple[str, Property], ...] = ()

    @property
    def treatment(self) -> Treatment:
        """What the load rules do to the job's table."""
        return self.mapping.extraction.treatment

    @property
    def is_traced(self) -> bool:
        """Whether it is recorded where the values and rows of the job's table come from."""
        own = (self.binding and (self.binding.replacement or self.binding)) or self.untreated or self.mapping
        return own.row_sources is not None

    @property
    def is_keyless(self) -> bool:
        """Whether no column tells the rows apart."""
        return self.mapping.extraction.identity in ((), (ROW_IDENTITY,))

    @property
    def table_key(self) -> tuple[str, ...]:
        """The table's own key if it is read, whatever the rows are named by."""
        key = self.binding.key if self.binding else ()
        return key if self.table.by_name.keys() >= set(key) else ()

    @property
    def name(self) -> str:
        """The job's name, which rules also use for its table."""
        return self.mapping.name

    @property
    def table(self) -> Table:
        """The table, with the columns that are read."""
        return self.mapping.extraction.table

    def is_named_by(self, members: Collection[str]) -> bool:
        """Whether the IRIs of the rows show the value of one of these members."""
        slots = self.binding.slots if self.binding else ()
        named = self.subject.columns if self.subject else ()
        return any(slot.member in members and slot.column in named for slot in slots)


@dataclass(frozen=True)
class PublishedJob:
    """A job as one run has published it."""

    run: int
    job: Job


@dataclass(frozen=True)
class Vocabulary:
    """What describes an edition apart from its jobs. The user's own documents are Turtle.

    `unfilled` has the classes and properties of the model that none of the jobs fills. A blend has `prefixes`
    for the models of its editions.
    """

    namespace: Namespace
    unfilled: tuple[ClassDefinition, ...] = ()
    axioms: tuple[str, ...] = ()
    ontologies: tuple[str, ...] = ()
    mapping: str | None = None
    shapes: str | None = None
    prefixes: tuple[tuple[str, str], ...] = ()

    @property
    def export_prefixes(self) -> dict[str, str]:
        """The prefixes for writing the data."""
        return {"": self.namespace.terms, **dict(self.prefixes), "xsd": XSD}

    def short(self, iri: str) -> str:
        """An IRI as a query would write it."""
        known = (
            f"{name}:{iri.removeprefix(start)}" for name, start in self.prefixes if iri.startswith(start)
        )
        return next(known, None) or shortened(iri, self.namespace.terms)
