"""Where the values and rows of views, queries and generated columns come from, so that hiding can follow."""

from dataclasses import dataclass

from graphingest.sources.schema import TableId

Origin = tuple[TableId, str]
# Pairs of a column and one that its values come from.
MadeOf = tuple[tuple[str, Origin], ...]
# The origin of a view's columns if its definition cannot be read.
UNKNOWN: Origin = (None, ""), ""
# Among the origins of what a function of the user's gives, since that may read more than its text shows.
CALLED: Origin = (None, ""), "function"
# These enclose the filter of a table within that of one whose rows are nested in it.
FILTER_MARKS = "(/* its own filter */ ", "\n/* ends */)"


@dataclass(frozen=True)
class RowSource:
    """A table of which each row of a view or a query shows at most one row.

    `copies` pairs each column that is taken unchanged with the table's. If those include a key, a condition
    on the table becomes one on the view when it is put between the two parts of `filter_sql`.
    """

    table: TableId
    copies: tuple[tuple[str, str], ...]
    filter_sql: tuple[str, str] | None = None
