"""ADBC without its DB-API layer, which turns Ctrl-C into an ordinary error and is slow to import."""

from collections.abc import Iterator

import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcDatabase, AdbcStatement


class ArrowConnection:
    """One connection in autocommit mode, on which the caller begins its own transaction."""

    def __init__(self, database: AdbcDatabase) -> None:
        self._database = database
        try:
            self._connection = AdbcConnection(database)
        except BaseException:
            database.close()
            raise

    def execute(self, sql: str) -> None:
        """Run a statement whose result is not needed."""
        with AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            statement.execute_update()

    def batches(self, sql: str, **options: str) -> Iterator[pa.RecordBatch]:
        """A query's result as a stream."""
        with AdbcStatement(self._connection) as statement:
            statement.set_options(**options)
            statement.set_sql_query(sql)
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
                yield from reader

    def close(self) -> None:
        """End the connection and its transaction."""
        self._connection.close()
        self._database.close()
