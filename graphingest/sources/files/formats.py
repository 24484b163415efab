"""What an ingest records about files, so that later files are read in the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from pydantic import ConfigDict, with_config

from graphingest.rdf.datatypes import Kind, ValueType
from graphingest.sources.documents.nests import Nest, NestedKey
from graphingest.sources.schema import Column

CONVENTIONS = {"dmy": "day first", "mdy": "month first", "point": "decimal point", "comma": "decimal comma"}
_strict = with_config(ConfigDict(extra="forbid"))


@_strict
@dataclass(frozen=True)
class ColumnFormat:
    """How a column is written. It has no `type` while it is empty, or while the option `undecided` is needed.

    `convention` is its date order or decimal mark. An `optional` column is not in all of its table's files.
    `separators` are those of the files that proved its decimal mark. Its numbers may have a `currency`.
    With `brackets`, `(8)` and `8-` are negative. With `serials`, dates may be a spreadsheet's numbers.
    """

    type: Kind | None = None
    convention: str | None = None
    undecided: str | None = None
    precision: int | None = None
    scale: int | None = None
    zoned: bool = False
    optional: bool = False
    separators: str | None = None
    currency: str | None = None
    brackets: bool = False
    serials: bool = False
    is_array: bool = False

    @property
    def value_type(self) -> ValueType:
        """The type in which the values are read, also those in an array."""
        return ValueType(self.type or Kind.STRING, self.precision, self.scale, self.zoned)

    @property
    def declared(self) -> str:
        """The format in words, in the place of a database's declared type."""
        details = ", ".join(filter(None, (CONVENTIONS.get(self.convention or ""), self.currency)))
        single = f"{self.type} ({details})" if self.type and details else str(self.type or "")
        return f"{single}[]" if self.is_array else single

    def column(self, name: str) -> Column:
        """A column of this format. An array is read as JSON text."""
        if self.is_array:
            return Column(name, self.declared, ValueType(Kind.STRING), elements=self.value_type)
        return Column(name, self.declared, self.value_type, untyped=self.type is None)


def with_arrays(formats: Mapping[str, ColumnFormat], nest: Nest) -> dict[str, ColumnFormat]:
    """A table's formats, with those of its arrays of values marked as such."""
    arrays = {name for name, each in nest.fields.items() if each.form == "values"}
    return {name: replace(each, is_array=name in arrays) for name, each in formats.items()}


@_strict
@dataclass(frozen=True)
class Formats:
    """`names` has the table's name for each file or sheet, and `tables` the formats of its columns.

    A source that `writes_null` has an unquoted NULL for a missing value in any column. `nests` say how the
    files that have nested values lie in tables, and `nested_keys` what tells the rows of those apart.
    """

    names: dict[str, str] = field(default_factory=dict)
    tables: dict[str, dict[str, ColumnFormat]] = field(default_factory=dict)
    writes_null: bool = False
    nests: dict[str, Nest] = field(default_factory=dict)
    nested_keys: dict[str, NestedKey] = field(default_factory=dict)


@dataclass(frozen=True)
class Layout:
    """What was found about one file. Lines count from 1, and a `header_line` of 0 means there is none."""

    encoding: str | None = None
    separator: str | None = None
    quoting: str | None = None
    header_line: int | None = None
    header_rows: int | None = None
    footer_rows: int | None = None


@dataclass(frozen=True)
class FileInfo:
    """One file or sheet of a table. Its `fingerprint` changes when reading it could give other rows."""

    name: str
    format: str
    fingerprint: str
    rows: int
    rejected: int
    layout: Layout


@dataclass(frozen=True)
class FileTableInfo:
    """How a table's files are read. `error` says why they cannot be."""

    table: str
    files: tuple[FileInfo, ...]
    columns: dict[str, ColumnFormat]
    error: str | None = None
