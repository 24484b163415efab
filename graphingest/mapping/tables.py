"""Table mappings, which generated mappings, R2RML and the Direct Mapping are all compiled to."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from graphingest.mapping.rules import Rule
from graphingest.sources.origins import MadeOf, RowSource
from graphingest.sources.schema import ROW_MARKER, UNTREATED, Extraction, Table, Treatment
from graphingest.sources.selection import with_columns
from graphingest.storage.rowsets import ROW_IDENTITY, Conversion


@dataclass(frozen=True)
class TableMapping:
    """What to read from one logical table, and the rules on it. Rules refer to it by `name`.

    A table that is the source's own join of two others `follows` them: it is read whenever either is.
    `conversions` are further columns that the rules read, which are made from the stored ones. A user's
    mapping also has the `whole` table. A join's `origins` give the table and column behind each column.
    """

    name: str
    extraction: Extraction
    rules: tuple[Rule, ...]
    follows: tuple[str, ...] = ()
    conversions: tuple[Conversion, ...] = ()
    whole: Table | None = None
    origins: tuple[tuple[str, str, str], ...] = ()
    made_of: MadeOf = ()
    row_sources: tuple[RowSource, ...] | None = None

    @property
    def joined(self) -> set[str]:
        """The other logical tables whose rows the rules need."""
        return {join.table for rule in self.rules for join in rule.joins} - {self.name}

    def without(self, is_withheld: Callable[[str, str], bool]) -> "TableMapping":
        """The mapping without the rules that read a (table, column) of which this is true."""
        gone = {
            (self.name, each.name)
            for each in self.conversions
            if any(is_withheld(self.name, c) for c in each.inputs)
        }
        rules = (r for r in self.rules if not any(c in gone or is_withheld(*c) for c in r.columns_by_table()))
        conversions = (each for each in self.conversions if (self.name, each.name) not in gone)
        return replace(self, rules=tuple(rules), conversions=tuple(conversions))

    def inputs(self, column: str) -> tuple[str, ...]:
        """The columns that are read for one, which may be converted."""
        return next((each.inputs for each in self.conversions if each.name == column), (column,))

    def treated(self, treatment: Treatment, whole: Table | None = None) -> "TableMapping":
        """The mapping without dropped columns, with the filter, and with what increments need read."""
        if treatment == UNTREATED:
            return self
        table, identity, rule = self.extraction.table, self.extraction.identity, treatment.incremental
        whole, dropped = whole or self.whole or table, set(treatment.dropped)
        if rule and not identity:
            identity = (dropped.isdisjoint(whole.primary_key) and whole.primary_key) or (
                (ROW_IDENTITY,) if rule.mode else ()
            )
        needed = dict.fromkeys([*identity, rule.cursor if rule else None])
        added = [
            whole.by_name[name] for name in needed if name in whole.by_name and name not in table.by_name
        ]
        table = with_columns(table, table.by_name.keys() - dropped)
        table = replace(table, columns=(*table.columns, *added) or (ROW_MARKER,))
        table = table.filtered(treatment.row_filter) if treatment.row_filter else table
        mapping = self.without(lambda name, column: name == self.name and column in dropped)
        return replace(
            mapping, extraction=replace(self.extraction, table=table, identity=identity, treatment=treatment)
        )
