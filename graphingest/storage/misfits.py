"""The report on values that do not fit their column's type."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MisfitExample:
    """A value that does not fit, with the key of its row."""

    key: str
    value: str


@dataclass(frozen=True)
class Misfits:
    """The values of one column that do not fit its type and were kept as text."""

    table: str
    column: str
    expected: str
    count: int
    examples: tuple[MisfitExample, ...]

    @property
    def shown(self) -> str:
        """The examples, with their keys."""
        return "; ".join(
            f"{each.value!r}" + (f" at key {each.key}" if each.key else "") for each in self.examples
        )

    def __str__(self) -> str:
        values = "1 value does" if self.count == 1 else f"{self.count:,} values do"
        return f"{self.table}.{self.column}: {values} not fit {self.expected}, kept as text ({self.shown})."
