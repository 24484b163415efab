"""A column as a CHECK constraint sees it: its type, and how the database compares its values."""

from dataclasses import dataclass
from enum import Enum, auto

from graphingest.rdf.datatypes import ValueType


class InexpressibleError(Exception):
    """SHACL cannot state a condition. The message says why, and can follow "because"."""


class Collation(Enum):
    """Which texts a database takes for equal, apart from their letter case and trailing spaces."""

    EXACT = auto()
    EXACT_IN_ASCII = auto()  # It may ignore accents and control characters, and take ß for ss.
    UNKNOWN = auto()


@dataclass(frozen=True)
class Operand:
    """`collation` is None unless the column holds text. JSON and addresses are only published as text.

    `width` is the length to which the database pads a value before it matches a pattern. In a column that
    `is_doubtful`, it may compare values in another way than their type suggests.
    """

    name: str
    type: ValueType
    collation: Collation | None = None
    ignores_case: bool = False
    ignores_trailing_spaces: bool = False
    width: int | None = None
    is_doubtful: bool = False
