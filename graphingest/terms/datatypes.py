"""The kinds of value that a column can hold, and their XSD datatypes (R2RML 10.2)."""

from dataclasses import dataclass
from enum import StrEnum

from graphingest.terms.namespaces import XSD

SINGLE_PRECISION = 24


class Kind(StrEnum):
    """Each value is the local name of the XSD datatype."""

    STRING = "string"
    INTEGER = "integer"
    DECIMAL = "decimal"
    DOUBLE = "double"
    BOOLEAN = "boolean"
    DATE = "date"
    TIME = "time"
    DATETIME = "dateTime"
    BINARY = "hexBinary"

    @property
    def datatype(self) -> str:
        """The datatype's IRI."""
        return XSD + self.value


@dataclass(frozen=True)
class ValueType:
    """A kind with what decides its storage. Precision counts digits for decimals and bits for doubles."""

    kind: Kind
    precision: int | None = None
    scale: int | None = None
    zoned: bool = False
