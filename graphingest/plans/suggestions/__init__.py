"""Edits that the schema and the data speak for, but that need a person's yes."""

from dataclasses import dataclass, field
from typing import Any, Literal

SuggestionKind = Literal["subtype", "subclasses", "scheme", "iri", "name", "match"]


@dataclass(frozen=True)
class Suggestion:
    """`edit` has the keywords of `model.set` for `term`, which is a generated name.

    `id` is made of the kind and the term, so it stays the same through renames and changes to the data.
    """

    id: str = field(init=False)
    kind: SuggestionKind
    term: str
    edit: dict[str, Any]
    summary: str
    evidence: tuple[str, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", f"{self.kind}:{self.term}")
