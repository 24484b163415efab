"""Who reads a graph."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Caller:
    """Callers who are equal see the same, so this can be part of a cache's key.

    A member reads only the datasets and graphmarts that are `granted`. For other callers that is None.
    """

    is_admin: bool
    granted: frozenset[str] | None = None
    editable: frozenset[str] = frozenset()

    @property
    def is_member(self) -> bool:
        """Whether only what is granted exists for this caller."""
        return self.granted is not None

    def may_read(self, name: str) -> bool:
        """Whether the dataset or graphmart with this name exists for the caller."""
        return self.granted is None or name in self.granted

    def may_edit(self, name: str) -> bool:
        """Whether the caller may publish and change it."""
        return self.is_admin or name in self.editable


ADMIN = Caller(is_admin=True)  # So is whoever can open the workspace's folder.
READER = Caller(is_admin=False)
