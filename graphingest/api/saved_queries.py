"""The handle on the saved queries of a dataset or a graphmart."""

from typing import Unpack

from graphingest import display
from graphingest.api.checked import checked
from graphingest.api.context import Context
from graphingest.api.listed import listed
from graphingest.options.reading import QueryOptions
from graphingest.pipelines.settings import checked_name
from graphingest.records import datasets, graphmarts, saved_queries
from graphingest.records.saved_queries import SavedQuery
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable, report_of
from graphingest.sparql.faults import checked_query
from graphingest.sparql.results import QueryResult


class SavedQueries(Reportable):
    """Named queries, which `ingest --dry-run` checks against a change."""

    def __init__(self, context: Context, owner: str) -> None:
        self._context = context
        self._owner = owner

    def __getitem__(self, name: str) -> SavedQuery:
        with self._context.reading() as connection:
            return saved_queries.get_query(connection, self._owner, name)

    def save(self, name: str, sparql: str, *, description: str = "") -> SavedQuery:
        """Add or replace a query. One that is not well formed is refused."""
        query = SavedQuery(self._owner, checked_name(name, "query"), sparql, description)
        with self._context.reading() as connection:  # Unlike a writer's, it has only the caller's prefixes.
            if found := graphmarts.list_graphmarts(connection, self._owner):
                prefixes = graphmarts.prefixes_of(connection, found[0])
            else:
                own = datasets.get_dataset(connection, self._owner).namespace
                prefixes = datasets.all_prefixes(connection) | {"": own}
        checked_query(sparql, prefixes)
        with self._context.editing() as connection:
            if not graphmarts.list_graphmarts(connection, self._owner):
                datasets.get_dataset(connection, self._owner)  # It may have been removed meanwhile.
            saved_queries.save_query(connection, query)
        return query

    @checked
    def run(self, name: str, **options: Unpack[QueryOptions]) -> QueryResult:
        """Run a query on its dataset's Default Edition, or on its graphmart."""
        return self._context.query(self[name].sparql, self._owner, **options)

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
            return saved_queries.list_queries(connection, self._owner)

    def _report(self) -> Report:
        return report_of(self.list())
