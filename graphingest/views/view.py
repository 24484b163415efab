"""A view: an edition or a graphmart as one caller may see it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import sqlalchemy as sa

from graphingest.errors import UsageError
from graphingest.graphs.blends import Blend, Portion, components_of, digest
from graphingest.graphs.components import Graph
from graphingest.mapping.rule_sets import RuleSet
from graphingest.policy.callers import Caller
from graphingest.records.edition_names import load_named_edition
from graphingest.records.folder import WorkspaceFolder
from graphingest.records.graphmarts import find_blend
from graphingest.storage.confinement import NotAllowedError
from graphingest.views.exposed import require_nothing_exposed

if TYPE_CHECKING:
    from graphingest.storage.engine import Engine


@dataclass(frozen=True)
class View(Graph):
    """A graph whose rules `caller` may see. That of a graphmart has its `blend`."""

    caller: Caller
    blend: Blend | None = None

    @classmethod
    def of(cls, graph: Graph, caller: Caller) -> "View":
        """The view of an edition that the caller may read."""
        return cls(graph.iri, graph.vocabulary, graph.components, graph.triples, caller)

    @classmethod
    def of_blend(cls, blend: Blend, caller: Caller, triples: int = 0) -> "View":
        """The view of a blend that the caller may read."""
        return cls(blend.iri, blend.vocabulary, components_of(blend.portions), triples, caller, blend)

    @property
    def portions(self) -> tuple[Portion, ...]:
        """The parts that can each have a model. An edition is one."""
        return self.blend.portions if self.blend else (Portion("", self.components, self.vocabulary),)

    @cached_property
    def digest(self) -> str:
        """The key for whatever is kept of this view. It differs with the caller, triples or model."""
        return digest(self.caller, self.iri, [each.digest for each in self.portions])

    def graphs(self) -> dict[str, RuleSet]:
        """The rules by the IRI of their graph. A blend has a further graph for each layer."""
        return self.blend.graphs() if self.blend else {self.iri: self.rules}

    def document(self, part: str) -> str:
        """The "model", "shapes" or "mapping", in Turtle."""
        from graphingest.model.documents import DOCUMENTS

        if part == "mapping" and self.blend:
            raise UsageError("A graphmart has no mapping.", "Export those of its editions.")
        if part == "mapping" and not self.caller.is_admin:
            raise NotAllowedError("Only admins may see a mapping, since it can quote a source's SQL.")
        if self.blend:
            return self.blend.document(part, whole=False)
        return DOCUMENTS[part](self.vocabulary, self.jobs)


def open_view(connection: sa.Connection, caller: Caller, name: str) -> View:
    """The view of the edition or graphmart with this name."""
    if not (found := find_blend(connection, name)):
        return open_edition(connection, caller, name)
    require_nothing_exposed(connection, caller, name)
    return View.of_blend(found[0], caller, found[1])


def open_edition(connection: sa.Connection, caller: Caller, name: str) -> View:
    """The view of an edition such as `shop` or `shop@run:7`."""
    require_nothing_exposed(connection, caller, name)
    return View.of(load_named_edition(connection, name), caller)


@contextmanager
def reading_editions(
    folder: WorkspaceFolder, caller: Caller, *names: str
) -> Iterator[tuple[list[View], "Engine"]]:
    """Views of editions with an engine on their files, which the collector leaves alone meanwhile."""
    from graphingest.storage.engine import open_engine

    folder.require()
    with folder.data.pinned():
        with folder.transaction() as connection:
            views = [open_edition(connection, caller, name) for name in names]
        with open_engine(folder.data) as engine:
            yield views, engine
