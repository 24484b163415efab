"""What callers are told of a graph's tables."""

import string
from dataclasses import dataclass

from graphingest.reports.reportable import Reportable

IRI = "iri"
LABEL = "label"
_SMALL = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def fold(name: str) -> str:
    """A name as DuckDB compares it, for which only the case of ASCII letters does not count."""
    return name.translate(_SMALL)


@dataclass(frozen=True)
class TableColumn:
    """A column, whose `type` is DuckDB's. It has the values of `property`, or else IRIs or languages.

    The IRIs of a link may be those of rows of the tables `targets`. `references` is the one that it leads to.
    """

    name: str
    type: str
    property: str | None = None
    comment: str | None = None
    references: str | None = None
    targets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table(Reportable):
    """The instances of the class `iri`, or the values that those of the table `parent` have for one property.

    An instance may also be a row of the tables `overlaps`.
    """

    name: str
    iri: str
    columns: tuple[TableColumn, ...]
    comment: str | None = None
    parent: str | None = None
    overlaps: tuple[str, ...] = ()

    @property
    def key(self) -> tuple[str, ...]:
        """The primary key. A table of values has none, since two terms can have the same text."""
        return () if self.parent else (IRI,)
