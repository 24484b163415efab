"""Finding entities by their labels, keys and texts."""

from collections.abc import Iterable
from dataclasses import dataclass

from graphingest import display
from graphingest.api.context import Context, as_tuple
from graphingest.errors import UsageError
from graphingest.index.text_shards import FoundEntity
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable
from graphingest.sparql.search import MOST_MATCHES
from graphingest.storage.faults import storage_faults


@dataclass(frozen=True)
class SearchResult(Reportable):
    """The best of the `total` entities that were found, with the best first."""

    total: int
    entities: tuple[FoundEntity, ...]

    def _report(self) -> Report:
        return display.queries.search_report(self)


@storage_faults()
def search(
    context: Context, text: str, edition: str | None, classes: str | Iterable[str] | None, limit: int
) -> SearchResult:
    """Search an edition or a graphmart, or with None all Default Editions."""
    if not 1 <= limit <= MOST_MATCHES:
        raise UsageError(f"The limit of a search must be from 1 to {MOST_MATCHES:,}.")
    names = [each.removeprefix(":") for each in as_tuple(classes, "classes")]
    found = context.queries.search(text, edition, limit, names)
    return SearchResult(found.total, tuple(found.matches))
