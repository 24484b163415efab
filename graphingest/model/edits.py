"""What a user has changed in a dataset's model and mappings. It is stored apart from what is generated."""

from collections.abc import Collection

from pydantic import BaseModel, ConfigDict, Field, field_validator

from graphingest.rdf.datatypes import Kind
from graphingest.rdf.namespaces import XSD


class _Document(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class TermEdit(_Document):
    """The changes to one class or property.

    `name` replaces the generated name. `iri` is an external term: it replaces a property, and is a
    further type for a class. A column's values get one of `type` (a kind, or the IRI of another datatype),
    `language`, `codes` (an IRI for each value), `iri_template` (an IRI with the value in place of `{}`) and
    `scheme`, after they are `split`. `subclasses` names the subclass that each value puts its row in.
    `subclass_of` and `label_from` hold generated names.
    """

    name: str | None = None
    iri: str | None = None
    label: str | None = None
    comment: str | None = None
    type: Kind | str | None = Field(None, union_mode="left_to_right")
    language: str | None = None
    codes: dict[str, str] = {}
    iri_template: str | None = None
    ignored: bool | None = None
    split: str | None = None
    scheme: bool = False
    subclasses: dict[str, str] = {}
    inverse: str | None = None
    subclass_of: str | None = None
    label_from: tuple[str, ...] | None = None

    @property
    def kind(self) -> Kind | None:
        """The `type`, if it is one that a column can have."""
        return self.type if isinstance(self.type, Kind) else None

    @property
    def datatype(self) -> str | None:
        """The `type`, if it is any other."""
        return None if self.kind else self.type

    @property
    def values(self) -> dict[str, object]:
        """The fields that change a column's values."""
        return {name: value for name in (*VALUE_FIELDS, "split") if (value := getattr(self, name))}

    def over(self, other: "TermEdit") -> "TermEdit":
        """This edit, with what it leaves open taken from another."""
        own = {name: value for name, value in self if value != getattr(NO_EDIT, name)}
        return other.without_values(own).model_copy(update=own)

    def without_values(self, given: Collection[str]) -> "TermEdit":
        """The edit before these fields are set. One of `VALUE_FIELDS` takes the place of another."""
        replaced = VALUE_FIELDS if set(given).intersection(VALUE_FIELDS) else ()
        return self.model_copy(update={name: getattr(NO_EDIT, name) for name in replaced})

    @field_validator("type", mode="before")
    @classmethod
    def _any_spelling(cls, given: object) -> object:
        name = str(given).removeprefix(XSD).removeprefix("xsd:").casefold()
        return next((kind for kind in Kind if kind.casefold() == name), given)


class JobEdit(_Document):
    """A template for the IRIs of a job's rows, or R2RML that replaces its whole mapping."""

    subject: str | None = None
    mapping: str | None = None


class Edits(_Document):
    """`terms` go by their generated names, such as `Customer.name`, or by a pattern such as `*.name`.

    `axioms` and `ontologies` are Turtle. `mapping` is R2RML for the whole dataset, in place of generated
    jobs. `mapping_base` is the base IRI that the user gave for it, which outranks its own. An imported
    dataset has the `shapes` that came with it.
    """

    terms: dict[str, TermEdit] = {}
    jobs: dict[str, JobEdit] = {}
    axioms: tuple[str, ...] = ()
    ontologies: dict[str, str] = {}
    mapping: str | None = None
    mapping_base: str | None = None
    shapes: str | None = None


NO_EDIT = TermEdit.model_construct()
VALUE_FIELDS = ("type", "language", "codes", "iri_template", "scheme")
