"""Runs translated queries on a DuckDB connection that can read only one workspace's data store."""

import secrets
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import IO, Any

import duckdb
import pyarrow as pa

from graphingest.errors import StorageError, UsageError, WorkspaceError
from graphingest.sparql.columnar.attempts import Attempt, attempting
from graphingest.sparql.columnar.blocks import Algebra
from graphingest.sparql.columnar.coverage import UntranslatableError
from graphingest.sparql.columnar.graphs import Fetch, Graphs
from graphingest.sparql.columnar.keyed import KeyedStatements, filled
from graphingest.sparql.columnar.mapped import Objects
from graphingest.sparql.columnar.patterns import PatternTranslator
from graphingest.sparql.columnar.python_calls import LOG_SETTINGS, calls_python, with_python_results
from graphingest.sparql.columnar.tables import Memory, Tables
from graphingest.sparql.columnar.terms import Term
from graphingest.sparql.columnar.translation import Translation, translate
from graphingest.sparql.columnar.triple_patterns import Matcher, RuleIndex
from graphingest.sparql.columnar.type_errors import TypeErrors
from graphingest.sparql.protocol import Answer, Explanation, Form, Request, WorkspaceState
from graphingest.sparql.syntax.tree import Node, Query
from graphingest.sparql.variables import variable_notes
from graphingest.storage.children import scratch_folder
from graphingest.storage.engine import Engine, arrow_stream, closed_connection
from graphingest.storage.files import DataStore
from graphingest.storage.lines import joined_texts

Output = Callable[[], AbstractContextManager[IO[bytes]]]
_FORMS: dict[str, Form] = {"SELECT": "select", "ASK": "ask", "CONSTRUCT": "graph", "DESCRIBE": "graph"}
_BATCH_ROWS = 65_536
# The rest of the limit is for the libraries, the batches on their way out and the allocator's slack.
_FIXED_MB, _LEAST_MB, _SHARE_OF_MEMORY = 200, 64, 0.6
_SHARE_FOR_COPIES = 0.5
_SPILL_PER_MEMORY = 10  # What does not fit goes to disk, which a runaway query must not fill.


class _LimitedEngine(Engine):
    def make_room(self, working_bytes: int) -> None:
        """The user's limit stands."""


@contextmanager
def _reading(data: DataStore) -> Iterator[None]:
    """Pin the files, and word whatever DuckDB cannot work out."""
    try:
        with data.pinned():
            yield
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except (WorkspaceError, StorageError, UsageError) as error:
        raise UntranslatableError(error.cause[0].lower() + error.cause[1:-1]) from None
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        kind, _, message = str(error).splitlines()[0].partition(" Error: ")
        if kind == "Out of Memory":
            raise MemoryError from None
        raise UntranslatableError(
            message if kind == "Invalid Input" else f"DuckDB stopped: {message or kind}"
        ) from None


class Columnar:
    """The columnar engine for one workspace. What others have `kept` in it lasts for one revision."""

    def __init__(self, state: WorkspaceState, fetch: Fetch) -> None:
        self._setup = state.data, state.memory_mb
        own_mb = max(int((state.memory_mb - _FIXED_MB) * _SHARE_OF_MEMORY), _LEAST_MB)
        self.connection = closed_connection(
            *state.data.local_folders,
            memory_limit=f"{own_mb}MiB",
            temp_directory=str(scratch_folder() / secrets.token_hex(4)),
            max_temp_directory_size=f"{own_mb * _SPILL_PER_MEMORY}MiB",
            parquet_metadata_cache=True,
            max_expression_depth=20_000,
            **LOG_SETTINGS,
        )
        self._engine = _LimitedEngine(self.connection, state.data)
        self.memory = Memory(self._engine, int(own_mb * _SHARE_FOR_COPIES) << 20)
        self._objects = Objects.of(self._engine)
        self.fetch = fetch
        self._graphs = Graphs(fetch, self._engine)
        self._keyed = KeyedStatements[Statement]()
        self.kept: dict[Hashable, Any] = {}

    def renewed(self, state: WorkspaceState) -> "Columnar | None":
        """The engine for another revision, if it can serve that. Only the copies of tables are kept."""
        if (state.data, state.memory_mb) != self._setup or self.memory.is_crowded:
            return None
        self._engine.drop_all()
        self._engine.copies.clear()
        self._objects, self._graphs = Objects.of(self._engine), Graphs(self.fetch, self._engine)
        self._keyed, self.kept = KeyedStatements(), {}
        return self

    def rest(self) -> None:
        """Free the memory of tables that no query has read for a while."""
        self.memory.forget(only_idle=True)

    def recognised(self, request: Request) -> "Statement | None":
        """The statement for a query that differs from earlier ones only in its keys, with those set."""
        graph = partial(self._graphs.merged, request, request.default_graphs)
        found = self._keyed.find(request, graph, partial(self.prepare, request))
        return found and found[0].with_keys(found[1])

    def translator(self, request: Request) -> PatternTranslator:
        """A translator for the patterns of one SQL statement on the request's graphs."""
        default = partial(self._graphs.merged, request, request.default_graphs)
        matcher = Matcher(self._objects, Algebra(Tables(self.memory)))
        return PatternTranslator(default, partial(self._graphs.named, request), matcher, TypeErrors())

    def prepare(
        self,
        request: Request,
        query: Query,
        variables: Sequence[str],
        parameters: Mapping[Node, Term] | None = None,
    ) -> "Statement":
        """Translate a query."""

        def default() -> RuleIndex:
            graph = self._graphs.merged(request, request.default_graphs)
            return graph.with_parameters(parameters) if parameters else graph

        named = partial(self._graphs.named, request)

        def translated(errors: TypeErrors) -> tuple[Translation, Tables]:
            matcher = Matcher(self._objects, Algebra(tables := Tables(self.memory)))
            return translate(query, variables, default, named, matcher, errors), tables

        return Statement(self.connection, query, self.memory, translated)


class Statement:
    """A query that is translated once, or again if it turns out to need more care."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        query: Query,
        memory: Memory,
        translated: Callable[[TypeErrors], tuple[Translation, Tables]],
    ) -> None:
        self._connection = connection
        self._query = query
        self._memory = memory
        self._translated = translated
        self._sql = ""
        self._keys: Mapping[str, str] = {}
        self._notes: tuple[str, ...] | None = None
        self._variable_notes = variable_notes(query)
        with _reading(memory.engine.data):
            self._plan(Attempt())

    def with_keys(self, keys: Mapping[str, str]) -> "Statement":
        """Set the SQL that stands for each of the statement's parameters, until they are set again."""
        self._keys, self._notes = keys, None
        return self

    def _plan(self, attempt: Attempt) -> None:
        try:
            with attempting(attempt):
                self._translation, self._tables = self._translated(errors := TypeErrors())
            self._attempt, self._errors = attempt, errors
        except duckdb.Error as error:  # A translation may run a part of the query.
            if not (careful := attempt.after(str(error))):
                raise
            self._plan(careful)

    def run(self, reason: str, output: Output, explain: Callable[[Explanation], None]) -> Answer:
        """Write the answer. `explain` is told of each SQL before it runs."""
        with _reading(self._memory.engine.data):
            self._memory.note_use(self._tables)
            unbound = self._answer(
                partial(self._write, output, lambda sql: explain(Explanation("columnar", reason, sql)))
            )
            if self._notes is None:  # The rows never change.
                self._notes = self._errors.notes(self._query, unbound, self._found)
        form = _FORMS[self._query.form]
        columns = self._translation.columns if form == "select" else None
        return Answer(
            form, Explanation("columnar", reason, self._sql), columns, (*self._variable_notes, *self._notes)
        )

    def _answer(self, write: Callable[..., set[str]]) -> set[str]:
        while True:
            try:
                if not calls_python(self._completed()):
                    return write()
                # Each round must make the same calls, so NOW and the random functions stand still.
                self._plan(replace(self._attempt, moment=datetime.now(UTC).replace(tzinfo=None).isoformat()))
                return with_python_results(self._connection, write)
            except (duckdb.Error, OSError) as error:  # Arrow's stream turns each error into an OSError.
                is_freed = str(error).startswith("Out of Memory") and self._memory.forget(only_idle=False)
                if careful := self._attempt.after(str(error)):
                    self._plan(careful)
                elif not is_freed:
                    raise

    def _completed(self, sql: str | None = None) -> str:
        return filled(self._tables.completed(sql or self._translation.sql), self._keys)

    def _write(
        self, output: Output, announce: Callable[[str], None], check: Callable[[], None] = lambda: None
    ) -> set[str]:
        """Gives the variables that are unbound in some row. If `check` raises, the output is void."""
        self._sql = self._completed()
        announce(self._sql)
        batches = arrow_stream(self._connection, self._sql, _BATCH_ROWS)
        unbound: set[str] = set()
        with output() as stream:
            if self._query.form != "SELECT":
                stream.writelines(joined_texts(batch[0]) for batch in batches)
            else:
                with pa.ipc.new_stream(stream, batches.schema) as writer:
                    for batch in batches:
                        writer.write_batch(batch)
                        unbound |= self._translation.unbound_in(batch)
            check()
        return unbound

    def _found(self, sql: str) -> list[tuple[Any, ...]]:
        """The rows for a note, which is not worth a failure or a second attempt."""
        with suppress(duckdb.Error):
            if not calls_python(sql := self._completed(sql)):
                return self._memory.engine.rows(sql)
        return []
