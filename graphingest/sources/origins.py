"""What the columns of views and queries are made of, so that a hidden value is hidden in them too."""

from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from graphingest.sources.schema import Table, TableId

if TYPE_CHECKING:
    from graphingest.sources.lineage import Lineage
    from graphingest.sources.opened import OpenSource

Origin = tuple[TableId, str]
# Pairs of a column and one that its values come from.
MadeOf = tuple[tuple[str, Origin], ...]
# The origin of a view's columns if its definition cannot be read.
UNKNOWN: Origin = (None, ""), ""


def tracer(source: "OpenSource") -> Callable[[Table], MadeOf]:
    """Gives what a table is made of. The SQL parser is loaded only for a view or a query."""

    @cache
    def lineage() -> "Lineage":
        from graphingest.sources.lineage import Lineage

        return Lineage(source)

    return lambda table: lineage().of(table) if table.query or table.is_view else ()
