"""What the pipeline needs of any source, be it a database or files."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Self

from graphingest.rdf.quotes import sql_identifier
from graphingest.sources.keys.recorded import Keys
from graphingest.sources.location import Location
from graphingest.sources.schema import Column, Extraction, Table
from graphingest.sources.selection import Selection
from graphingest.sources.shares import Conditions, Share
from graphingest.sources.shares import Reader as Reader
from graphingest.storage.cursors import CursorValue
from graphingest.storage.executors import Executor


@dataclass(frozen=True)
class RejectedRow:
    """A row that could not be read. `line` counts from 1, and `text` is the row as the file has it."""

    file: str
    line: int
    text: str
    reason: str


@dataclass(frozen=True)
class Findings:
    """The notes and the unreadable rows that came up while a table was read."""

    notes: tuple[str, ...] = ()
    rejected: tuple[RejectedRow, ...] = ()


class OpenSource(ABC):
    """A source that is open for reading. A new kind of source needs only the abstract methods.

    `keys` are those recorded for it, on top of any that it declares. Its rows are read by units of work on
    `executor`, which must all see one state of the source unless `one_snapshot` is off.
    """

    location: Location
    keys: Keys = ()
    options: Mapping[str, str] = {}  # What the user has given with --option.
    planned: Sequence[Table] = ()  # The tables that will be read, if known, so that they can be locked.
    executor = Executor(1)
    one_snapshot = True
    system_schemas: frozenset[str] = frozenset()
    schemas_belong_together = True
    ignores_case = False
    spelling: str | None = None  # SQL around a column that, with the column, tells all spellings apart.

    @property
    def underlying(self) -> "OpenSource":
        """The source without the tables and columns that are made of its JSON columns."""
        return self

    def __enter__(self) -> Self:
        return self

    @abstractmethod
    def __exit__(self, *_: object) -> None: ...

    @property
    @abstractmethod
    def default_schema(self) -> str:
        """The schema of unqualified names, or "" if there is none."""

    @property
    def dialect(self) -> str:
        """SQLAlchemy's name for the database that runs this source's SQL."""
        return "duckdb"

    @property
    def search_path(self) -> list[str]:
        """The schemas in which an unqualified name is looked for."""
        return [self.default_schema]

    @abstractmethod
    def schema_names(self) -> list[str]:
        """The schemas that can be selected."""

    def relative(self, schema: str | None) -> str | None:
        """A schema's name as tables record it: None for the default one, so that a source can move."""
        return None if schema == self.default_schema else schema

    @abstractmethod
    def list_tables(self, schema: str) -> dict[str, bool]:
        """Each table's name, and whether it is taken only on request, as views are."""

    def nested_tables(self, schema: str, name: str) -> list[str]:
        """The tables whose rows lie within those of a table. `list_tables` need not know them yet."""
        return []

    @abstractmethod
    def describe(self, schema: str, names: Sequence[str]) -> list[Table]:
        """The named tables of a schema, in the order given."""

    def learn(self, *, keep_types: bool = True) -> None:
        """Infer formats afresh instead of using the recorded ones. With `keep_types`, types only widen."""
        return

    def settle(self, tables: list[Table], selection: Selection, notes: list[str]) -> list[Table]:
        """The selected tables, corrected after a look at their rows and at how they relate."""
        return tables

    @abstractmethod
    def describe_query(self, name: str, query: str) -> Table:
        """The result of a SELECT statement as a table. Its columns may repeat a name."""

    def recover(self) -> None:
        """Be ready for more work after a query that failed."""
        return

    def is_connected(self) -> bool:
        """Whether the source still answers."""
        return True

    def reconnect(self) -> None:
        """Give up a lost connection and make a new one."""
        return

    def interrupt(self) -> None:
        """From another thread, end the reading of rows, if there is a way to."""
        return

    def since_sql(self, column: Column, position: CursorValue) -> str:
        """A condition for the rows from a cursor value on, and those with no valid one. It may match more."""
        return "1 = 1"

    def keys_sql(self, columns: Sequence[Column], keys: Sequence[Sequence[str]]) -> str | None:
        """A condition for the rows with these keys, if one can be written."""
        return None

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[Reader]:
        """A reader whose tables all show one state of the source."""

    def require_unspoiled(self) -> None:
        """Raise SpoiledSnapshotError if the open snapshot may have shown a change made after it began."""
        return

    @property
    @abstractmethod
    def is_divisible(self) -> bool:
        """Whether other threads and processes can read shares of a snapshot."""

    @abstractmethod
    def shares(
        self, read: Reader, table: Table, conditions: Conditions = None, files: Collection[str] | None = None
    ) -> Sequence[Share]:
        """Divide a table's rows into shares, each of which one unit of work reads.

        `read` is the open snapshot's reader, and `conditions` or `files` narrow the rows.
        A small table is one share. All are picklable if the executor is a cluster.
        """

    def opener(self) -> "Callable[[], OpenSource]":
        """A picklable function that opens the source again. A source that is not divisible needs one."""
        raise NotImplementedError

    @abstractmethod
    def require_access(self, executor: Executor) -> None:
        """Raise ClusterError unless all workers can read the source."""

    def head(self, table: Table, rows: int) -> Table:
        """What to read when only the table's first rows are wanted. It may have more."""
        return table

    def fingerprint(self, extraction: Extraction) -> str | None:
        """A text that stays the same while reading would give the same rows, if the source can tell."""
        return None

    def file_fingerprints(self, table: Table) -> dict[str, str]:
        """A fingerprint for each of the table's files, by name. It is empty if the table is not in files."""
        return {}

    def may_be_copies(self, table: Table) -> bool:
        """Whether each of the table's files could be a whole copy of it, and not a part."""
        return False

    def findings(self, table: Table) -> Findings:
        """The notes and the unreadable rows of a table that has been read."""
        return Findings()

    def quote(self, *names: str | None) -> str:
        """A qualified, delimited name. This is standard SQL, and a database overrides it with its own."""
        return ".".join(sql_identifier(name) for name in names if name is not None)

    def relation_sql(self, table: Table) -> str:
        """The table's name, or its query in parentheses."""
        return subquery(table.query) if table.query else self.quote(*table.id)

    def distinct_sql(self, table: Table, columns: Sequence[str]) -> str:
        """A relation with some columns of a table, without repeated rows if the source can tell those.

        DISTINCT alone would also drop a value that is spelt in another way than an equal one.
        """
        if self.spelling is None:
            return self.relation_sql(table)
        names = [f"s.{self.quote(name)}" for name in columns]
        select = self._select_distinct(names, [*map(self.spelling.format, names)])
        return f"({select} FROM {self.relation_sql(table)} s)"

    def _select_distinct(self, columns: Sequence[str], spellings: Sequence[str]) -> str:
        further = (f"{each} AS {self.quote(f':spelling{number}')}" for number, each in enumerate(spellings))
        return f"SELECT DISTINCT {', '.join([*columns, *further])}"


def subquery(query: str) -> str:
    """A user's SELECT statement in parentheses. The line break ends a comment on its last line."""
    return f"({query}\n)"
