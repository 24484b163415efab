"""A database whose JSON columns are taken apart into columns and tables, where the user asks for that.

An ingest reads all documents for their layout and types, and records those. A publish goes by the record.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Self, cast

from graphingest.errors import Message, Remedy, SourceError
from graphingest.rdf.datatypes import Kind
from graphingest.sources.databases.base import Database
from graphingest.sources.databases.json_rows import JsonLayout, JsonReading, JsonShare, is_in_json
from graphingest.sources.documents.nests import Nest
from graphingest.sources.documents.tables import NestedTables
from graphingest.sources.files.formats import Formats
from graphingest.sources.files.options import Options
from graphingest.sources.keys.probe import open_probe
from graphingest.sources.keys.recorded import Keys
from graphingest.sources.opened import Findings, OpenSource, Reader
from graphingest.sources.schema import Column, Table, TableId, table_label
from graphingest.sources.selection import Selection
from graphingest.sources.shares import Conditions, Share
from graphingest.storage.cursors import CursorValue


def with_json_columns(database: Database, name: str, recorded: Formats) -> OpenSource:
    """The database with its JSON columns taken apart, if its options or its last ingest say so."""
    is_asked = any(path.rpartition(".")[2] == "nested" for path in database.options)
    return cast(OpenSource, JsonColumns(database, name, recorded)) if is_asked or recorded.nests else database


def _opened(
    connect: Callable[[], Database], name: str, recorded: Formats, keys: Keys, options: Mapping[str, str]
) -> OpenSource:
    database = connect()
    database.keys, database.options = keys, options
    return with_json_columns(database, name, recorded)


class JsonColumns:
    """Stands in for a `Database`, and leaves to that whatever has nothing to do with the JSON columns."""

    _OWN = ("underlying", "_name", "_recorded", "_layouts", "_nested_keys", "_learning", "_read", "_notes")

    def __init__(self, database: Database, name: str, recorded: Formats) -> None:
        self.underlying, self._name, self._recorded = database, name, recorded
        self._layouts: dict[TableId, JsonLayout | None] = {}
        self._nested_keys = dict(recorded.nested_keys)
        self._learning: bool | None = None  # In an ingest, whether types only widen.
        self._notes: dict[str, list[str]] = {}
        self._read: Reader | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.underlying, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "planned":  # The tables to lock.
            value = [
                Table(each.schema, each.nested_in[0].table[1], ()) if each.nested_in else each
                for each in value
            ]
        object.__setattr__(self if name in self._OWN else self.underlying, name, value)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.underlying.__exit__()

    def opener(self) -> Callable[[], OpenSource]:
        """A picklable function that opens the source again."""
        database = self.underlying
        return partial(_opened, database.opener(), self._name, self.formats, database.keys, database.options)

    # Reflecting

    def learn(self, *, keep_types: bool = True) -> None:
        """Take the layouts that the documents have now."""
        if self._learning is None:
            self._layouts.clear()
        self._learning = keep_types

    @property
    def formats(self) -> Formats:
        """What to record for the source."""
        nests, tables = dict(self._recorded.nests), dict(self._recorded.tables)
        for (schema, name), layout in self._layouts.items():
            nests.pop(table_label((schema, name)), None)
            if layout:
                nests[table_label((schema, name))] = layout.nest
                tables |= {table_label((schema, each)): dict(own) for each, own in layout.formats.items()}
        return Formats(tables=tables, nests=nests, nested_keys=self._nested_keys)

    def _holders(self, schema: str) -> dict[str, str]:
        """Each nested table of a schema that is known so far, with the stored table that it comes from."""
        relative = self.underlying.relative(schema)
        return {
            name: nest.name
            for label, nest in self.formats.nests.items()
            if label == table_label((relative, nest.name))
            for name in list(nest.chains)[1:]
        }

    def list_tables(self, schema: str) -> dict[str, bool]:
        """The stored tables, and the nested ones that are known."""
        stored = self.underlying.list_tables(schema)
        return {name: stored[of] for name, of in self._holders(schema).items() if of in stored} | stored

    def nested_tables(self, schema: str, name: str) -> list[str]:
        """The tables whose rows lie within those of a table."""
        layout = self._layout(schema, self._holders(schema).get(name, name))
        return layout.nest.tables_within(name) if layout else []

    def describe(self, schema: str, names: Sequence[str]) -> list[Table]:
        """The named tables of a schema, in the order given."""
        holders = self._holders(schema)
        stored = list(dict.fromkeys(holders.get(name, name) for name in names))
        tables = dict(zip(stored, self.underlying.describe(schema, stored), strict=True))
        layouts = (self._layout(schema, of := holders.get(name, name), tables[of]) for name in names)
        return [
            self._chain(each, name)[-1] if each else tables[name]
            for each, name in zip(layouts, names, strict=True)
        ]

    def _nested(self, layout: JsonLayout) -> NestedTables:
        return NestedTables(
            layout.nest, layout.own, lambda: self.underlying.keys, self._nested_keys, self._name
        )

    def _chain(self, layout: JsonLayout, name: str) -> list[Table]:
        if name not in layout.nest.chains:
            raise SourceError(f"table {name} is no longer in the source.")
        chain = self._nested(layout).chain(name)
        if any(each.digest_of for each in chain[0].columns):
            raise SourceError(
                f"{chain[0].label} has no key, which the rows within its JSON need to refer to it.",
                Message(
                    "Take the option nested away, and give it one with {} first.",
                    Remedy("source keys", self._name),
                ),
            )
        return chain

    def _options(self, table: TableId) -> Options:
        """The options, whose scopes may name the table's schema."""
        prefix = f"{table[0] or self.underlying.default_schema}.".casefold()
        given = self.underlying.options.items()
        return Options({path.casefold().removeprefix(prefix): each for path, each in given}, table[1])

    def _layout(self, schema: str, name: str, stored: Table | None = None) -> JsonLayout | None:
        table = self.underlying.relative(schema), name
        recorded, options = self._recorded.nests.get(table_label(table)), self._options(table)
        is_asked = any(
            path == "nested" or path.startswith(f"{name.casefold()}.")
            for path in options.values
            if path.endswith("nested")
        )
        if table not in self._layouts and (recorded or (is_asked and self._learning is not None)):
            stored = stored or self.underlying.describe(schema, [name])[0]
            known = {
                each: self._recorded.tables.get(table_label((table[0], each)), {})
                for each in (recorded.chains if recorded else ())
            }
            if self._learning is None and recorded:
                self._layouts[table] = JsonLayout(stored, recorded, known, options)
            else:
                self._layouts[table] = self._learnt(
                    schema, JsonLayout(stored, recorded or Nest(name), known, options)
                )
        return self._layouts.get(table)

    def _learnt(self, schema: str, old: JsonLayout) -> JsonLayout | None:
        stored, options = old.stored, old.options
        own = Options(
            {path: each for path, each in options.values.items() if path.count(".") > 1}, stored.name
        )
        names = [
            each.name
            for each in stored.columns
            if each.type.kind is Kind.STRING
            and each.name not in stored.primary_key
            and (options if "json" in each.declared.lower() and not each.elements else own).get(
                "nested", each.name
            )
            == "tables"
        ]
        if not names:
            return None
        taken = [*self.underlying.list_tables(schema), *self._holders(schema)]
        with self.underlying.snapshot() as read:
            return old.learnt(names, read, taken, keep_types=bool(self._learning))

    def settle(self, tables: list[Table], selection: Selection, notes: list[str]) -> list[Table]:
        """Find what tells the rows of nested tables apart."""
        database = self.underlying
        plain = [each for each in tables if not self._layout_of(each)]
        roots = [layout.stored for each in tables if (layout := self._layout_of(each)) and not each.nested_in]
        settled = {each.id: each for each in database.settle([*plain, *roots], selection, notes)}
        folded = {each.id for each in roots} - settled.keys()  # Partitions, whose rows their table has.
        for table in settled.values():
            if layout := self._layout_of(table):
                self._layouts[table.id] = replace(layout, stored=table)
        tables = [each for each in tables if not each.nested_in or each.nested_in[0].table not in folded]
        if self._learning is not None:
            with open_probe(cast(OpenSource, self)) as probe:
                for table in sorted(
                    (each for each in tables if each.nested_in), key=lambda t: len(t.nested_in)
                ):
                    layout = cast(JsonLayout, self._layout_of(table))
                    read = selection.narrow(layout.own(table.name), database.default_schema, [])
                    if note := self._nested(layout).choose_key(table.name, read, probe):
                        self._notes.setdefault("", []).append(note)
            notes += self._notes.get("", ())
            if not any(self._layouts.values()) and "tables" in database.options.values():
                notes.append("The option nested names no JSON column of the tables that are read.")
        nested = [each for each in tables if each.nested_in]
        return [
            self._chain(layout, each.name)[-1] if (layout := self._layout_of(each)) else each
            for each in (*settled.values(), *nested)
        ]

    def _layout_of(self, table: Table) -> JsonLayout | None:
        if table.query:
            return None
        return self._layouts.get(table.nested_in[0].table if table.nested_in else table.id)

    # Reading

    def _reading(self, table: Table) -> JsonReading | None:
        if layout := self._layout_of(table):
            return JsonReading(
                layout, self._chain(layout, table.name), self._notes.setdefault(table.label, [])
            )
        if table.nested_in:
            raise SourceError(f"table {table.label} is no longer in the source.")
        return None

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        """A reader whose tables all show one state of the database."""
        for label, nest in self._recorded.nests.items() if self._learning is None else ():
            schema = label.removesuffix(nest.name).removesuffix(".") or self.underlying.default_schema
            if nest.name in self.underlying.list_tables(schema):
                self._layout(schema, nest.name)
        with self.underlying.snapshot() as stored:
            self._read = stored
            yield (
                lambda table: (
                    reading.read(stored, table) if (reading := self._reading(table)) else stored(table)
                )
            )

    def shares(
        self, read: Reader, table: Table, conditions: Conditions = None, files: Collection[str] | None = None
    ) -> Sequence[Share]:
        """Those of the stored table."""
        stored = self._read or read
        if not (reading := self._reading(table)):
            return self.underlying.shares(stored, table, conditions)
        outer, inner = (None, conditions) if table.nested_in else (conditions, None)
        shares = self.underlying.shares(stored, reading.stored_table(table), outer)
        return [JsonShare(each, reading, inner) for each in shares]

    def head(self, table: Table, rows: int) -> Table:
        """What to read when only the first rows are wanted."""
        return table if self._layout_of(table) else self.underlying.head(table, rows)

    def since_sql(self, column: Column, position: CursorValue) -> str:
        """A condition for the rows from a cursor value on. The database knows nothing of nested values."""
        return "1 = 1" if is_in_json(column) else self.underlying.since_sql(column, position)

    def keys_sql(self, columns: Sequence[Column], keys: Sequence[Sequence[str]]) -> str | None:
        """A condition for the rows with these keys, if one can be written."""
        return None if any(map(is_in_json, columns)) else self.underlying.keys_sql(columns, keys)

    def findings(self, table: Table) -> Findings:
        """The notes on a table that has been read."""
        found = self.underlying.findings(table)
        return replace(found, notes=(*found.notes, *dict.fromkeys(self._notes.get(table.label, ()))))
