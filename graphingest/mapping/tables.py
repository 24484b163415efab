"""A mapping divided into the work on each of its logical tables."""

from dataclasses import dataclass

from graphingest.mapping.rules import Rule
from graphingest.sources.schema import Extraction


@dataclass(frozen=True)
class TableMapping:
    """What to read from one logical table, and the rules on it. Rules refer to it by `name`.

    A table that is the source's own join of two others `follows` them: it is read whenever either is.
    """

    name: str
    extraction: Extraction
    rules: tuple[Rule, ...]
    follows: tuple[str, ...] = ()

    @property
    def joined(self) -> set[str]:
        """The other logical tables whose rows the rules need."""
        return {rule.join.table for rule in self.rules if rule.join} - {self.name}
