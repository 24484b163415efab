"""The handle on the tables of an edition or a graphmart."""

from collections.abc import Iterator

from graphingest import display
from graphingest.api.context import Context
from graphingest.api.listed import listed
from graphingest.errors import NotFoundError
from graphingest.rdf.quotes import sql_identifier
from graphingest.reports.blocks import Report
from graphingest.reports.reportable import Reportable, report_of
from graphingest.storage.faults import storage_faults
from graphingest.tables.description import Table
from graphingest.tables.queries import SqlQueries
from graphingest.tables.results import SqlResult


class Tables(Reportable):
    """A table for each class, and one for each property that has several values. Names are in any case."""

    def __init__(self, context: Context, edition: str | None) -> None:
        self._queries = SqlQueries(context.folder, context.queries, edition)

    def __getitem__(self, name: str) -> Table:
        tables = self.list()
        if found := next((each for each in tables if each.name.lower() == name.lower()), None):
            return found
        raise NotFoundError(f'There is no table "{name}".', name=name, known=(each.name for each in tables))

    def __iter__(self) -> Iterator[Table]:
        return iter(self.list())

    @listed(display.queries.table_list)
    @storage_faults()
    def list(self) -> list[Table]:
        """All tables, with their columns, types and links."""
        return self._queries.tables()

    @storage_faults()
    def rows(self, name: str) -> SqlResult:
        """All rows of one table."""
        return self._queries.run(f"FROM {sql_identifier(self[name].name)}")

    def _report(self) -> Report:
        return report_of(self.list())
