"""What a query's process does for SQL, under the limits of any other query."""

import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import duckdb
import pyarrow as pa

from graphingest.errors import GraphingestError, QueryError, suggest
from graphingest.rdf.quotes import sql_identifier, sql_string
from graphingest.sparql.columnar.attempts import Attempt, Care, attempting
from graphingest.sparql.columnar.coverage import UntranslatableError
from graphingest.sparql.columnar.engine import Columnar, Output
from graphingest.sparql.columnar.tables import Tables
from graphingest.sparql.protocol import Answer, Explanation, Failure, GraphsRequest, Request
from graphingest.storage.engine import arrow_stream
from graphingest.tables.description import Table, fold
from graphingest.tables.guard import Reads, checked_reads
from graphingest.tables.schema import Schema

_BATCH_ROWS = 65_536
_MOST_STATEMENTS = 100
# A user's SQL can fail for reasons of its own, so the tables are right at the first attempt.
_CAREFUL = Attempt(Care.UNICODE | Care.SIGNED_ZERO)
_ANSWER = Answer("select", Explanation("columnar", "the query is SQL"))


@dataclass(frozen=True)
class _Statement:
    sql: str
    tables: Tables


class _Database:
    """The tables of the graphs that a request sees by default, and the latest statements on them."""

    def __init__(self, engine: Columnar, request: Request) -> None:
        self._engine = engine
        self._request = request
        self._translator = partial(engine.translator, request)
        self.statement = lru_cache(_MOST_STATEMENTS)(self._statement)

    @cached_property
    def schema(self) -> Schema:
        state = self._request.state
        keys = tuple(filter(None, map(state.graphs.get, self._request.default_graphs)))
        found = self._engine.fetch(GraphsRequest(keys, classes=True))
        definitions = {iri: each for contents in found for iri, each in contents.classes.items()}
        return Schema(self._translator().graph(), definitions, state.prefixes, self._translator)

    def _statement(self, sql: str, *, is_translated: bool, all_columns: bool) -> _Statement:
        reads = checked_reads(sql, self._engine.connection, is_translated=is_translated)
        translator = self._translator()
        if reads.lists_tables:
            return _Statement(_listing(self.schema.tables()), translator.algebra.tables)
        selects, names = [], []
        for number, (folded, name) in enumerate(reads.tables.items()):
            if ":" not in name and (table := self.schema.find(name)):  # No table has a colon.
                columns = _columns_read(table, reads, all_columns=all_columns)
                select = self.schema.select(table, columns, translator)
                selects.append(f'":{number}" AS NOT MATERIALIZED ({select})')
                body = f'FROM ":{number}"'
            elif folded in reads.defined:
                body = f"SELECT error({sql_string(f'there is no table {name} at this place')})"
            else:
                known = (each.name for each in self.schema.tables())
                hint = suggest(name, known) or "SHOW TABLES lists them."
                raise QueryError(f'There is no table "{name}".', hint)
            # Every name is defined here, so none can reach DuckDB's catalog, a copy in memory or a file.
            names.append(f"{sql_identifier(name)} AS NOT MATERIALIZED ({body})")
        definitions = f"WITH {', '.join(selects + names)} " if names else ""
        return _Statement(f"FROM ({definitions}FROM query({sql_string(sql)}))", translator.algebra.tables)


def _columns_read(table: Table, reads: Reads, *, all_columns: bool) -> set[str]:
    is_whole = all_columns or fold(table.name) in reads.whole
    return {each.name for each in table.columns if is_whole or fold(each.name) in reads.words}


def _listing(tables: list[Table]) -> str:
    def texts(values: Iterator[str]) -> str:
        return f"unnest([{', '.join(map(sql_string, values))}]::VARCHAR[])"

    columns = (", ".join(column.name for column in each.columns) for each in tables)
    return f"SELECT {texts(each.name for each in tables)} AS name, {texts(columns)} AS columns"


def answer(
    engine: Columnar, request: Request, output: Output, sql: str | Callable[[], str] | None
) -> Answer | Failure:
    """Write the result of some SQL as an Arrow stream. Without any, write the tables, pickled."""
    key = _Database, *map(request.state.graphs.get, request.default_graphs)
    try:
        with engine.memory.engine.data.pinned(), attempting(_CAREFUL), _worded():
            database = engine.kept[key] = engine.kept.get(key) or _Database(engine, request)
            if sql is None:
                with output() as stream:
                    pickle.dump(database.schema.tables(), stream)
                return _ANSWER
            text = sql if isinstance(sql, str) else sql()
            statement = partial(database.statement, text, is_translated=callable(sql))
            try:
                _run(engine, statement(all_columns=False), output)
            except duckdb.BinderException:  # With all columns, the error can name the one that was meant.
                _run(engine, statement(all_columns=True), output)
    except GraphingestError as error:
        return Failure("failed", error=error)
    return _ANSWER


def _run(engine: Columnar, statement: _Statement, output: Output) -> None:
    engine.memory.note_use(statement.tables)
    while True:
        try:
            batches = arrow_stream(engine.connection, statement.tables.completed(statement.sql), _BATCH_ROWS)
            with output() as stream, pa.ipc.new_stream(stream, batches.schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
            return
        except (duckdb.Error, OSError) as error:  # Arrow's stream turns each error into an OSError.
            if not (str(error).startswith("Out of Memory") and engine.memory.forget(only_idle=False)):
                raise


@contextmanager
def _worded() -> Iterator[None]:
    """DuckDB's errors, without the lines that quote the SQL around the user's."""
    try:
        yield
    except UntranslatableError as error:
        raise QueryError(f"The tables cannot be read: {error}.") from None
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        kind, is_duckdb, message = re.split(r"\n+LINE \d+:", str(error))[0].partition(" Error: ")
        if kind == "Out of Memory":
            raise MemoryError from None
        if kind == "IO" or (isinstance(error, OSError) and not is_duckdb):
            raise OSError("a file of the data store cannot be read") from None
        cause, _, hint = (message or kind).partition("\n")
        raise QueryError(f"The query failed: {cause.rstrip('.!')}.", " ".join(hint.split())[:500]) from None
