"""Has a query's process describe a graph's tables, or run SQL on them."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING

from graphingest.errors import Message, QueryError, UsageError, WorkspaceError
from graphingest.records.folder import WorkspaceFolder, read_settings
from graphingest.records.outputs import checked_output
from graphingest.sparql.contents import load_contents
from graphingest.sparql.protocol import Answer, Failure, Request, WorkspaceState
from graphingest.sparql.queries import MAX_QUERY_CHARACTERS, Queries
from graphingest.sparql.scope import Scope
from graphingest.tables.description import Table
from graphingest.tables.results import SqlResult

if TYPE_CHECKING:
    from graphingest.sparql.columnar.engine import Columnar, Output

Sql = str | Callable[[], str]
_SPOOL_BYTES = 16 << 20


def _work(engine: "Columnar", request: Request, output: "Output", *, sql: Sql | None) -> Answer | Failure:
    from graphingest.tables.work import answer  # Only the query's process loads DuckDB.

    return answer(engine, request, output, sql)


@dataclass(frozen=True)
class SqlQueries:
    """The tables of an edition or a graphmart, or with None of all Default Editions, for one caller.

    With a `scope`, all calls see the edition as that has it.
    """

    folder: WorkspaceFolder
    queries: Queries
    edition: str | None
    scope: Scope | None = None

    def without_tables(self) -> "SqlQueries":
        """For SQL that reads no graph, which a caller who may read none can also run."""
        with self.folder.transaction() as connection:
            settings = read_settings(connection)
        caller, revision, memory = self.queries.caller, self.folder.revision(), settings.query_memory_mb
        state = WorkspaceState(caller, revision, None, self.folder.data, None, {}, frozenset(), {}, memory)
        return replace(self, scope=Scope(state, settings.query_timeout, (), [], {}))

    def tables(self, timeout: float | None = None) -> list[Table]:
        """All tables, by name."""
        with self._ask(None, timeout)[1] as spool:
            spool.seek(0)
            tables: list[Table] = pickle.load(spool)
        return tables

    def run(self, sql: Sql, timeout: float | None = None) -> SqlResult:
        """The whole result of one SELECT. A function that gives its text is called in the query's process."""
        if isinstance(sql, str) and not sql.strip():
            raise QueryError("The query is empty.", "Try: SHOW TABLES")
        if isinstance(sql, str) and len(sql) > MAX_QUERY_CHARACTERS:
            raise QueryError(f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters.")
        if timeout is not None and not timeout > 0:
            raise UsageError("The time limit must be more than 0 seconds.")
        answer, spool, scope = self._ask(sql, timeout)
        notes = tuple(note for iri, note in scope.warnings.items() if iri in scope.default)
        return SqlResult(answer, spool, notes, partial(checked_output, self.folder))

    def _ask(self, sql: Sql | None, timeout: float | None) -> tuple[Answer, IO[bytes], Scope]:
        while True:
            scope = self.scope or self.queries.scope(self.edition)
            graphs = tuple(filter(scope.visible.__contains__, scope.default))
            seconds, work = self.queries.time_limit(scope, timeout), partial(_work, sql=sql)
            request = Request("", "columnar", scope.state, graphs, (), seconds, work=work)
            spool = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115  The caller owns it.
            reply = self.queries.workers.run(request, partial(load_contents, self.folder), spool)
            if isinstance(reply, Answer):
                return reply, spool, scope
            spool.close()
            # A publish may have replaced the files just now.
            if self.scope or self.folder.revision() == scope.state.revision:
                if reply.kind == "unreadable":
                    raise WorkspaceError(
                        f"The tables cannot be read: {reply.message}.", Message("Run {store check}.")
                    )
                raise reply.error or QueryError(f"The query failed: {reply.message}.")
