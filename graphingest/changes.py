"""One line of a difference between two schemas, models or pipelines."""

from dataclasses import dataclass
from typing import Literal

Action = Literal["added", "kept", "changed", "widened", "deprecated", "removed"]


@dataclass(frozen=True)
class Change:
    """What happens to one thing, such as a class or a column. A `breaking` change can break a query.

    `term` is the generated name of a class or property, which stays when the user renames it.
    """

    kind: str
    name: str
    action: Action
    detail: str = ""
    breaking: bool = False
    term: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether the thing simply stays as it is."""
        return self.action == "kept" and not self.breaking

    def __str__(self) -> str:
        return f"{self.kind} {self.name} {self.action}" + (f" ({self.detail})" if self.detail else "")
