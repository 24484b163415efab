"""A mapping divided into the work on each of its logical tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from graphingest.mapping.rules import Rule
from graphingest.sources.schema import Extraction
from graphingest.storage.rowsets import Conversion


@dataclass(frozen=True)
class TableMapping:
    """What to read from one logical table, and the rules on it. Rules refer to it by `name`.

    A table that is the source's own join of two others `follows` them: it is read whenever either is.
    `conversions` are further columns that the rules read, which are made from the stored ones.
    """

    name: str
    extraction: Extraction
    rules: tuple[Rule, ...]
    follows: tuple[str, ...] = ()
    conversions: tuple[Conversion, ...] = ()

    @property
    def joined(self) -> set[str]:
        """The other logical tables whose rows the rules need."""
        return {rule.join.table for rule in self.rules if rule.join} - {self.name}

    def without(self, is_withheld: Callable[[str, str], bool]) -> "TableMapping":
        """The mapping without the rules that read a (table, column) of which this is true."""
        rules = (r for r in self.rules if not any(is_withheld(*read) for read in r.columns_by_table()))
        return replace(self, rules=tuple(rules))
