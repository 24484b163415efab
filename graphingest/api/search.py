"""Finding entities by their labels, keys and texts."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from graphingest import display
from graphingest.api.context import Context, as_tuple
from graphingest.errors import Message, Remedy, UsageError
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
    notes: tuple[str, ...] = ()

    def _report(self) -> Report:
        return display.queries.search_report(self)


@storage_faults()
def search(
    context: Context, text: str, edition: str | None, classes: str | Iterable[str] | None, limit: int
) -> SearchResult:
    """Search an edition or a graphmart, or with None all Default Editions."""
    if not 1 <= limit <= MOST_MATCHES:
        raise UsageError(f"The limit of a search must be from 1 to {MOST_MATCHES:,}.")
    found = context.queries.search(text, edition, limit, as_tuple(classes, "classes"))
    return SearchResult(found.total, tuple(found.matches), stale_notes(context, edition))


def stale_notes(context: Context, name: str | None) -> tuple[str, ...]:
    """A note if this names a graphmart that is stale."""
    if not (name and (scope := context.queries.scope(name)).is_graphmart):
        return ()
    # Finding out takes longer than a search. A commit brings a new scope, but a changed file does not.
    if (notes := scope.staleness.get(second := int(time.monotonic()))) is None:
        scope.staleness.clear()
        notes = scope.staleness[second] = _staleness(context, name)
    return notes


def _staleness(context: Context, name: str) -> tuple[str, ...]:
    from graphingest.api.graphmarts import Graphmart  # It imports this module.

    # Readers see these, so a file is named without its folder.
    reasons = " and ".join(each.rpartition("/")[2] for each in Graphmart(context, name).info().reasons)
    refresh = Remedy("graphmart refresh", name)
    return (Message("Graphmart {} is stale, since {}. Run {}.", name, reasons, refresh),) if reasons else ()
