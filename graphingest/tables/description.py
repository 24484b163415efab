"""What callers are told of a graph's tables."""

import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count

from graphingest.reports.reportable import Reportable

IRI = "iri"
LABEL = "label"
_SMALL = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def fold(name: str) -> str:
    """A name as DuckDB compares it, for which only the case of ASCII letters does not count."""
    return name.translate(_SMALL)


def take(candidates: Sequence[str], taken: set[str]) -> str:
    """The first candidate that is free in any case, or else the last with a number."""
    numbered: Iterator[str] = (f"{candidates[-1]}_{number}" for number in count(2))
    name = next(each for each in chain(candidates, numbered) if each.lower() not in taken)
    taken.add(name.lower())
    return name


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

    An instance may also be a row of the tables `overlaps`. A class that `is_declared` is in a model.
    """

    name: str
    iri: str
    columns: tuple[TableColumn, ...]
    comment: str | None = None
    parent: str | None = None
    overlaps: tuple[str, ...] = ()
    is_declared: bool = False

    @property
    def key(self) -> tuple[str, ...]:
        """The primary key. A table of values has none, since two terms can have the same text."""
        return () if self.parent else (IRI,)
