"""The handle for finding one's way in a workspace: from the catalog to an edition, and on to its entities."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cached_property, lru_cache, partial

from graphingest.api.context import Context
from graphingest.api.explored import Explored
from graphingest.api.graphmarts import Graphmarts
from graphingest.api.saved_queries import SavedQuery
from graphingest.catalog.explorer.editions import load
from graphingest.catalog.explorer.examples import CLASS_COUNTS, Example, catalog_example
from graphingest.catalog.explorer.outlines import ShortNames
from graphingest.catalog.explorer.values import iri_term
from graphingest.catalog.listings import Health, Listing, Listings, Order, narrow, read_listings
from graphingest.catalog.search import Hit, hits_in, matching_datasets
from graphingest.errors import NotFoundError
from graphingest.model.description import Namespace, Vocabulary
from graphingest.records.catalog import catalog_iri
from graphingest.records.past_editions import PastEdition, list_past
from graphingest.records.saved_queries import list_queries
from graphingest.storage.faults import storage_faults

_EDITIONS_KEPT = 64
_SURVEY_SECONDS = 5


class Explorer:
    """Index it by an edition, such as `shop` or `shop@q3`, or by a graphmart.

    What it reads is kept until the records change.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._state: _State | None = None
        # Finding where properties are used takes a scan, so that is kept for as long as the triples stay.
        self._survey = lru_cache(2 * _EDITIONS_KEPT)(partial(_survey, context))

    @storage_faults()
    def _current(self) -> "_State":
        folder = self._context.folder
        revision = folder.revision() if folder.exists else None
        if (state := self._state) is None or state.revision != revision:
            state = self._state = _State(self._context, revision, self._survey)
        return state

    @storage_faults()
    def __getitem__(self, edition: str) -> Explored:
        return self._current().explored(edition)

    def listing(self, name: str, *, unpublished: bool = True) -> Listing:
        """A dataset or a graphmart, with its size, freshness and health."""
        listings = self._current().listings
        if (found := listings.get(name)) and (unpublished or found.updated):
            return found
        known = (each.name for each in self.listings(unpublished=unpublished))
        raise NotFoundError(f'There is no dataset or graphmart "{name}".', name=name, known=known)

    def listings(self, *, unpublished: bool = True) -> list[Listing]:
        """All datasets and graphmarts by title, or only those that have data."""
        return [each for each in self._current().listings.values() if unpublished or each.updated]

    def find(
        self,
        text: str = "",
        facets: Mapping[str, Collection[str]] | None = None,
        *,
        order: Order = "name",
        unpublished: bool = True,
    ) -> Listings:
        """Those that have all the words, and in each facet one of the values, such as {"tag": ["sales"]}."""
        listings = self.listings(unpublished=unpublished)
        if text.strip() and listings:
            with self._context.reading() as connection:
                names = set(matching_datasets(connection, text))
            listings = [each for each in listings if each.name in names or each.name == text.strip()]
            listings.sort(
                key=lambda each: text.strip().casefold() not in f"{each.name} {each.title}".casefold()
            )
        return narrow(listings, facets or {}, order)

    def hits(self, text: str, names: Iterable[str]) -> dict[str, list[Hit]]:
        """Where the words are in each of these datasets, which `find` has found."""
        with self._context.reading() as connection:
            return {name: hits_in(connection, name, text) for name in names}

    def past_editions(self, dataset: str, *, skip: int = 0, limit: int = 50) -> tuple[int, list[PastEdition]]:
        """How many editions a dataset's runs have left, and some of them, newest first."""
        with self._context.reading() as connection:
            return list_past(connection, dataset, skip, limit)

    def examples(self) -> list[Example]:
        """Queries to start from, for all Default Editions together."""
        if not self._context.folder.exists:
            return [CLASS_COUNTS]
        with self._context.reading() as connection:
            return [CLASS_COUNTS, *map(catalog_example, filter(None, [catalog_iri(connection)]))]

    def saved_queries(self) -> list[SavedQuery]:
        """Those of all datasets and graphmarts that have data."""
        if not (owners := {each.name for each in self.listings(unpublished=False)}):
            return []
        with self._context.reading() as connection:
            return [SavedQuery.of(each) for each in list_queries(connection) if each.owner in owners]

    def shortener(self) -> Callable[[str], str]:
        """Shortens the IRIs of any dataset, to `shop/Customer/1` or `xsd:date`."""
        return ShortNames(Vocabulary(Namespace(self._context.folder.settings().base_iri, ""))).shown

    def locate(self, iri: str) -> str:
        """The edition or graphmart that an IRI belongs to, or else one that mentions it."""
        node, published = iri_term(iri), self.listings(unpublished=False)
        if owners := [each for each in published if iri.startswith(each.iri)]:
            return max(owners, key=lambda each: len(each.iri)).name
        for pattern in (f"{node} ?p ?o", f"?s ?p {node}") if published else ():
            query = f"SELECT DISTINCT ?g {{ GRAPH ?g {{ {pattern} }} }} ORDER BY ?g"
            graphs = [row[0].value for row in self._context.query(query, None, None, "auto").solutions()]
            for graph, each in ((graph, each) for graph in graphs for each in published):
                if graph.startswith(start := f"{each.iri}edition/"):
                    version = graph.removeprefix(start).partition("/")[0]
                    return each.name if version == "default" else f"{each.name}@{version}"
            for each in published:  # A blend has the IRIs of its inputs, which need not be granted.
                if each.kind == "graphmart" and self._context.query(
                    f"ASK {{ {pattern} }}", each.name, None, "auto"
                ):
                    return each.name
            if graphs:  # It is in the catalog, which every edition can read.
                return published[0].name
        raise NotFoundError(
            f"No dataset says anything about {node}.", "Search the catalog, or write a query."
        )


class _State:
    """What has been read of one revision of the records."""

    def __init__(
        self, context: Context, revision: object, survey: Callable[..., list[tuple[str, ...]]]
    ) -> None:
        self._context = context
        self.revision = revision

        @lru_cache(_EDITIONS_KEPT)
        def explored(name: str) -> Explored:
            loaded = load(context.folder, context.caller, name)
            return Explored(context, name, loaded, partial(survey, name, loaded.digest))

        self.explored = explored

    @cached_property
    def listings(self) -> dict[str, Listing]:
        if self.revision is None:
            return {}
        graphmarts: dict[str, tuple[Health, Iterable[str]]] = {
            each.name: (
                "healthy" if each.status == "active" else each.status,
                # Readers see these, so a file is named without its folder.
                [f"It is stale, since {reason.rpartition('/')[2]}." for reason in each.reasons],
            )
            for each in Graphmarts(self._context).list()
        }
        with self._context.reading() as connection:
            return read_listings(connection, graphmarts)


def _survey(context: Context, edition: str, digest: str, query: str) -> list[tuple[str, ...]]:
    """`digest` only tells the states of an edition apart."""
    solutions = context.query(query, edition, _SURVEY_SECONDS, "auto").solutions()
    return [tuple(getattr(term, "value", "") for term in row) for row in solutions]
