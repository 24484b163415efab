"""What a dataset remembers of every class and property that it has had, so that no name changes its meaning.

A *member* is the name that a class gave to a column. It is also the name of that column's first property.
"""

from dataclasses import dataclass, field

from pydantic import ConfigDict, with_config

from graphingest.rdf.datatypes import Kind
from graphingest.sources.schema import TableId

# Stands for the class itself where its properties are listed by name.
CLASS = ""
_strict = with_config(ConfigDict(extra="forbid"))


@_strict
@dataclass
class KeyRecord:
    """A key that rows have been named by. `suffix` follows the class's name in their IRIs."""

    members: list[str]
    types: list[Kind]
    suffix: str = ""


@_strict
@dataclass
class TableRecord:
    """One source's table in a class. In `names` (schema, table) and in `keys`, the current one comes last.

    `columns` has the member for every spelling there has been, and `respelt` a member's spelling where it is
    no longer the first. `types` are the columns' own, and `uses` names a property other than the first.
    A `shelved` table was left out when the model was regenerated, and stays out until it is asked for.
    `label` has the members that label the rows.
    """

    job: str
    names: list[tuple[str, str]]
    keys: list[KeyRecord] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    respelt: dict[str, str] = field(default_factory=dict)
    types: dict[str, Kind] = field(default_factory=dict)
    uses: dict[str, str] = field(default_factory=dict)
    shelved: bool = False
    label: list[str] = field(default_factory=list)

    @property
    def ids(self) -> list[TableId]:
        """The table's names, with None for the default schema."""
        return [(schema or None, name) for schema, name in self.names]

    def call(self, table: TableId) -> None:
        """Make this the table's current name."""
        self.forget(table)
        self.names.append((table[0] or "", table[1]))

    def forget(self, table: TableId) -> None:
        """Give up a name, which belongs to another class."""
        self.names = [each for each in self.names if each != (table[0] or "", table[1])]

    def spellings(self) -> dict[str, list[str]]:
        """Each member's spellings, from the first on."""
        found: dict[str, list[str]] = {}
        for spelling, member in self.columns.items():
            found.setdefault(member, []).append(spelling)
        return found

    def current(self) -> dict[str, str]:
        """Each member's latest spelling."""
        return {member: self.respelt.get(member, each[0]) for member, each in self.spellings().items()}


@_strict
@dataclass
class LinkRecord:
    """A foreign key from these members to a class.

    A link without members leads back along another class's link `inverse_of`, and perhaps on along `onward`.
    """

    members: list[str]
    parent: str
    inverse_of: str = ""
    onward: str = ""


@_strict
@dataclass
class ClassRecord:
    """A class with its table in each source. `retired` lists what regenerating has taken out of the model.

    `variants` gives the member of each property that was added for another type.
    """

    tables: dict[str, TableRecord] = field(default_factory=dict)
    properties: dict[str, Kind] = field(default_factory=dict)
    variants: dict[str, str] = field(default_factory=dict)
    links: dict[str, LinkRecord] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)
    retired: list[str] = field(default_factory=list)

    @property
    def in_model(self) -> bool:
        """Whether the class is part of the current model."""
        return CLASS not in self.retired

    def restore(self, name: str) -> bool:
        """Put a name back into the model. Tells whether it was out."""
        if was_retired := name in self.retired:
            self.retired.remove(name)
        return was_retired


@_strict
@dataclass
class Recorded:
    """`row_paths` keeps each source's rows apart. `aliases` has the term for each name that a user gave.

    A term is written as it was generated: `Customer` or `Customer.name`. `subject_paths` are what the
    user's templates have put after the dataset's IRI. By source, `excluded` has the excluded tables that it
    had at the last ingest, and `guarded` those that are excluded only because they may be hidden ones.
    `subclasses` has the property whose values make each class that has no table.
    """

    row_paths: dict[str, str] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    subject_paths: list[str] = field(default_factory=list)
    excluded: dict[str, list[str]] = field(default_factory=dict)
    guarded: dict[str, list[str]] = field(default_factory=dict)
    subclasses: dict[str, str] = field(default_factory=dict)
    classes: dict[str, ClassRecord] = field(default_factory=dict)

    def class_names(self) -> set[str]:
        """All that a new class, or a source's part of a row's IRI, may not be called."""
        given = (name for name in self.aliases if "." not in name)
        paths = (path.removesuffix("/") for path in self.row_paths.values())
        return {
            *self.classes,
            *self.subclasses,
            *given,
            *paths,
            *self.subject_paths,
            "model",
            "shapes",
            "mapping",
            "edition",
        }

    def member_names(self, class_name: str) -> set[str]:
        """All that a new property of the class may not be called."""
        record, start = self.classes[class_name], f"{class_name}."
        given = (name.removeprefix(start) for name in self.aliases if name.startswith(start))
        return {*record.properties, *record.links, *given}

    def has(self, term: str) -> bool:
        """Whether a class or property is part of the current model."""
        class_name, _, name = term.partition(".")
        record = self.classes.get(class_name)
        if record is None or not record.in_model or name in record.retired:
            return False
        return term == class_name or name in record.properties or name in record.links
