"""The handle on the saved queries of a dataset or a graphmart."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Unpack

from graphingest import display
from graphingest.api.checked import checked
from graphingest.api.context import Context
from graphingest.api.listed import listed
from graphingest.options.reading import QueryOptions
from graphingest.pipelines.settings import checked_name
from graphingest.records import datasets, graphmarts, saved_queries
from graphingest.records.saved_queries import StoredQuery
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable, report_of
from graphingest.sparql.faults import checked_query
from graphingest.sparql.parameters import QueryParameter, parameters_of, with_values
from graphingest.sparql.results import QueryResult
from graphingest.sparql.syntax.outline import outline

_UNSTEADY = frozenset(["GRAPH", "FROM", "NOW", "RAND", "UUID", "STRUUID"])


@dataclass(frozen=True)
class SavedQuery(StoredQuery, Reportable):
    """A named query of the dataset or graphmart `owner`, with the `parameters` that its text declares."""

    parameters: tuple[QueryParameter, ...] = ()

    @classmethod
    def of(cls, stored: StoredQuery) -> "SavedQuery":
        """The query that the records have."""
        return cls(**vars(stored), parameters=parameters_of(stored.sparql))

    @property
    def is_steady(self) -> bool:
        """Whether its answer depends only on its edition and its parameters."""
        return _UNSTEADY.isdisjoint(outline(self.sparql, {}).keywords)

    def with_values(self, parameters: Mapping[str, object]) -> str:
        """The SPARQL with these values, and the defaults for the others."""
        return with_values(self.sparql, parameters)

    def _report(self) -> Report:
        return display.queries.saved_query_text(self)


class SavedQueries(Reportable):
    """Named queries, which `ingest --dry-run` checks against a change."""

    def __init__(self, context: Context, owner: str) -> None:
        self._context = context
        self._owner = owner

    def __getitem__(self, name: str) -> SavedQuery:
        with self._context.reading() as connection:
            return SavedQuery.of(saved_queries.get_query(connection, self._owner, name))

    def save(self, name: str, sparql: str, *, description: str = "") -> SavedQuery:
        """Add or replace a query. One that is not well formed is refused.

        A comment such as `#+ $country: string = "France"` declares a parameter.
        """
        stored = StoredQuery(self._owner, checked_name(name, "query"), sparql, description)
        query = SavedQuery.of(stored)
        with self._context.reading() as connection:  # Unlike a writer's, it has only the caller's prefixes.
            if found := graphmarts.list_graphmarts(connection, self._owner):
                prefixes = graphmarts.prefixes_of(connection, found[0])
            else:
                own = datasets.get_dataset(connection, self._owner).namespace
                prefixes = datasets.all_prefixes(connection) | {"": own}
        checked_query(query.with_values({each.name: each.example for each in query.parameters}), prefixes)
        with self._context.editing() as connection:
            if not graphmarts.list_graphmarts(connection, self._owner):
                datasets.get_dataset(connection, self._owner)  # It may have been removed meanwhile.
            saved_queries.save_query(connection, stored)
        return query

    @checked
    def run(
        self, name: str, *, parameters: Mapping[str, object] | None = None, **options: Unpack[QueryOptions]
    ) -> QueryResult:
        """Run a query on its dataset's Default Edition, or on its graphmart."""
        return self._context.query(self[name].with_values(parameters or {}), self._owner, **options)

    def remove(self, name: str) -> None:
        """Delete a query."""
        with self._context.editing() as connection:
            saved_queries.delete_queries(
                connection, self._owner, saved_queries.get_query(connection, self._owner, name).name
            )

    @listed(display.queries.saved_query_list)
    def list(self) -> list[SavedQuery]:
        """All of them, by name."""
        with self._context.reading() as connection:
            return [*map(SavedQuery.of, saved_queries.list_queries(connection, self._owner))]

    def _report(self) -> Report:
        return report_of(self.list())
