"""SQL over the tables of a file source, for a user's queries and row filters. DuckDB runs it on copies."""

import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

import duckdb
import pyarrow as pa

from graphingest.errors import DataError, Message, Remedy, SourceError
from graphingest.rdf.quotes import sql_identifier
from graphingest.sources.documents.nests import outer_name, split_name
from graphingest.sources.files.nested import map_leaves
from graphingest.sources.files.typed import format_of, typed_values, with_infinities
from graphingest.sources.opened import Reader, subquery
from graphingest.sources.schema import ROW_MARKER, Column, Table
from graphingest.storage.engine import closed_connection
from graphingest.storage.rowset_writer import BATCH_ROWS, Batch
from graphingest.storage.typed_values import Values, arrow_type, fit

_ALL_COLUMNS = re.compile(r"(?i)(?:select|distinct|[,.])\s*\*|^\s*from\b|\bcolumns\s*\(")


def names_in(sql: str, names: Sequence[str]) -> list[str]:
    """Those of the names that a query has."""
    return [
        name for name in names if re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", sql.replace('""', '"'))
    ]


def _schema(table: Table) -> pa.Schema:
    return pa.schema((column.name, arrow_type(column.type)) for column in table.columns)


def _fitted(batch: Batch, table: Table) -> Batch:
    return [fit(values, column.type) for values, column in zip(batch, table.columns, strict=True)]


def _typed(fitted: Batch, table: Table) -> pa.Table:
    """SQL has no place for a value that does not fit its column, so it sees NULL."""
    return pa.Table.from_arrays([each.values for each in fitted], schema=_schema(table))


def _require_seen(unseen: pa.Array | None, table: Table, column: Column, noun: str) -> None:
    if unseen is not None and len(found := unseen.drop_null()):
        raise DataError(
            f"the {noun} cannot see {found[0].as_py()[:80]!r} in {table.name}.{column.name}, "
            f"which does not fit the type {column.declared}.",
            Message(
                "Mend the value, or ingest with {}.",
                Remedy(options={f"{table.name}.{column.name}.type": "string"}),
            ),
        )


def _whole(batch: Batch, table: Table, result: Table) -> pa.Table:
    """The typed rows, unless the query would then lose a value of a column that it may read."""
    query, fitted = result.query or "", _fitted(batch, table)
    for values, column in zip(fitted, table.columns, strict=True):
        if _ALL_COLUMNS.search(query) or names_in(query, [column.name]):
            _require_seen(values.misfits, table, column, "query")
            _require_seen(values.exact, table, column, "query")
    return _typed(fitted, table)


@contextmanager
def _connected(tables: Mapping[str, pa.Table]) -> Iterator[duckdb.DuckDBPyConnection]:
    with closed_connection() as connection:
        for name, table in tables.items():
            connection.register(name, table)
        try:
            yield connection
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise SourceError(f"Cannot run the query: {str(error).strip().splitlines()[0]}") from None


def _select(connection: duckdb.DuckDBPyConnection, sql: str) -> duckdb.DuckDBPyRelation:
    if [each.type for each in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
        raise SourceError("Cannot run the query: it is not one SELECT statement.")
    return connection.sql(sql)


def query_columns(query: str, tables: Sequence[Table]) -> list[Column]:
    """The columns of a query's result."""
    with _connected({table.name: _schema(table).empty_table() for table in tables}) as connection:
        relation = _select(connection, query)
        formats = map(format_of, relation.limit(0).to_arrow_table().schema.types)
        return [Column(n, f.declared, f.value_type) for n, f in zip(relation.columns, formats, strict=True)]


def run_query(result: Table, tables: Sequence[Table], read: Reader) -> Generator[Batch, None, None]:
    """The rows of a table that is a query on the others."""
    copies = {
        table.name: pa.concat_tables(
            [_schema(table).empty_table(), *(_whole(batch, table, result) for batch in read(table))]
        )
        for table in tables
    }
    with _connected(copies) as connection:
        sql = result.query or ""
        if result.row_filter:
            sql = f"FROM {subquery(sql)} t WHERE {result.row_filter}"
        relation = _select(connection, sql)
        for rows in relation.to_arrow_reader(BATCH_ROWS):
            yield [
                Values(pa.repeat(1, len(rows)))
                if column == ROW_MARKER
                else typed_values(map_leaves(rows[column.name], with_infinities), column.type)
                for column in result.columns
            ]


def for_filter(table: Table, chain: Sequence[Table]) -> Table:
    """The table with the further columns that its filter names, which need not be published.

    `chain` has the whole tables that hold its rows, and then the whole table itself.
    """
    *outer, whole = chain
    further = [whole.by_name[name] for name in names_in(table.row_filter or "", list(whole.by_name))]
    for each in (each for each in outer if names_in(table.row_filter or "", [each.name])):
        names = names_in(table.row_filter or "", list(each.by_name))
        further += (replace(each.by_name[name], name=outer_name(each.name, name)) for name in names)
    return replace(table, columns=(*table.columns, *(c for c in further if c.name not in table.by_name)))


def filtered(batches: Iterator[Batch], table: Table, condition: str) -> Iterator[Batch]:
    """The rows that meet a condition, with all their values, those that do not fit too.

    The condition may also select from the tables that hold these rows, as far as they come with them.
    """
    places: dict[str, dict[int, Column]] = {table.name: {}}
    for at, column in enumerate(table.columns):
        holder, name = split_name(column.name, table.name)
        if name.isprintable():
            places.setdefault(holder, {})[at] = replace(column, name=name)
    named = names_in(condition, [each.name for own in places.values() for each in own.values()])
    own_name = sql_identifier(":rows")
    with _connected({}) as connection:
        for batch in batches:
            for holder, own in places.items():
                seen = Table(None, holder, tuple(own.values()))
                fitted = _fitted([batch[at] for at in own], seen)
                for values, column in zip(fitted, seen.columns, strict=True):
                    # Such a value is valid, so to take it for NULL would drop rows that meet the condition.
                    _require_seen(values.exact if column.name in named else None, seen, column, "filter")
                rows = _typed(fitted, seen)
                if holder == table.name:
                    holder, rows = ":rows", rows.append_column(":row", pa.arange(0, len(rows)))
                connection.register(holder, rows)
            sql = f"SELECT {sql_identifier(':row')} FROM {own_name} t WHERE {condition}\nORDER BY 1"
            kept = _select(connection, sql).to_arrow_table()[0].combine_chunks()
            yield [
                Values(*(None if part is None else part.take(kept) for part in vars(values).values()))
                for values in batch
            ]
