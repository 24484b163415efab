"""Takes the snapshot of a source that its selection asks for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from graphingest.errors import Message, NotFoundError, Remedy, SourceError, UsageError
from graphingest.sources.constraints.catalogs import with_constraints
from graphingest.sources.keys.recorded import apply_keys
from graphingest.sources.keys.unused import unused_key_notes
from graphingest.sources.opened import OpenSource
from graphingest.sources.schema import Schema, Table, TableId, table_label
from graphingest.sources.selection import Selection, is_pattern, matches, matches_any, spellings

_LISTED = 10


@dataclass(frozen=True)
class Reflection:
    """The schemas as they are recorded, and their tables narrowed to the columns that are read."""

    schemas: tuple[Schema, ...]
    tables: tuple[Table, ...]
    default_schema: str
    existing: frozenset[TableId]
    notes: tuple[str, ...]

    @cached_property
    def whole(self) -> dict[TableId, Table]:
        """The tables with all their columns."""
        return {table.id: table for schema in self.schemas for table in schema.tables}


def reflect(
    database: OpenSource,
    selection: Selection,
    new: Selection,
    published: Sequence[Table] = (),
    *,
    may_be_empty: bool = False,
) -> Reflection:
    """Read the source's catalog. Each pattern in `new` must match something, since a typo could leak data.

    An exclusion may also match a table that was `published` and has since left the source.
    """
    default, available = database.default_schema, database.schema_names()
    _require(new.schemas, [(name,) for name in available], "schema")
    listings = {
        name: listing_for(database, name, selection)
        for name in available
        if _is_read(selection, name, default)
    }
    notes: list[str] = []
    defined = _query_tables(database, selection, new, listings.get(default, {}), notes)
    listed = [(schema, table) for schema, listing in listings.items() for table in listing]
    listed += [(default, name) for name in selection.queries]
    _require(new.tables, listed, "table")
    _require(
        new.exclude_tables, listed + [(table.schema or default, table.name) for table in published], "table"
    )
    described = []
    for schema, listing in listings.items():
        described += database.describe(schema, tables_taken(database, selection, schema, listing))
    tables = database.settle([*described, *defined], selection, notes)
    tables = apply_keys(with_constraints(database.underlying, tables, notes), database.keys, notes)
    _require(new.columns, _column_paths(tables, default), "column")
    behind = _behind_views(database, tables, listings, new.exclude_columns)
    _require(new.exclude_columns, _column_paths([*tables, *published, *behind], default), "column")
    notes += _idle(new.exclude_tables, listed, "table")
    notes += _idle(new.exclude_columns, _column_paths(tables, default), "column")
    narrowed = [selection.narrow(table, default, notes) for table in tables]
    notes += inheritance_notes(selection, tables, default)
    notes += [
        f"No column of {table.label} is selected, so it is left out."
        for table, read in zip(tables, narrowed, strict=True)
        if not read.columns and not selection.excludes_whole(table, default)
    ]
    notes += unused_key_notes(tables, narrowed)
    others = [name for name in available if name not in listings]
    if not may_be_empty and not any(table.columns for table in narrowed):
        hint = Message("Choose one of its other schemas with {schemas=}: {}.", ", ".join(others))
        raise SourceError(
            f"The selection takes no table from {database.location.text}.",
            hint if others else Message("Check the patterns. A view is read only when {tables=} selects it."),
        )
    if others and not selection.schemas and database.schemas_belong_together:
        unread = ", ".join(others[:10])
        notes.append(Message("These schemas are not read: {}. Choose schemas with {schemas=}.", unread))
    schemas = (Schema(name, tuple(t for t in tables if (t.schema or default) == name)) for name in listings)
    existing = frozenset(
        (database.relative(schema), name) for schema, listing in listings.items() for name in listing
    ) | {table.id for table in defined}
    return Reflection(
        tuple(schemas), tuple(t for t in narrowed if t.columns), default, existing, tuple(notes)
    )


def inheritance_notes(selection: Selection, tables: Iterable[Table], default: str) -> Iterator[str]:
    """For each excluded table, a note on the selected ones that lose the columns which they have from it."""
    heirs = defaultdict(list)
    for table in tables:
        for ancestor in dict.fromkeys(selection.excluded_with_ancestors(table, default).values()):
            heirs[ancestor].append(table.label)
    for ancestor, labels in heirs.items():
        more = f" and {len(labels) - _LISTED:,} more" * (len(labels) > _LISTED)
        yield (
            f"{table_label(ancestor)} is excluded, so its columns are not read in its partitions "
            f"and inheriting tables either: {', '.join(labels[:_LISTED])}{more}. "
            + Message("To read one whole, add {}.", Remedy(tables=[labels[0]]))
        )


def _behind_views(
    database: OpenSource,
    tables: Sequence[Table],
    listings: Mapping[str, Collection[str]],
    patterns: Sequence[str],
) -> list[Table]:
    """The tables that patterns for columns name. One need not be selected for a view to show its columns."""
    if not any(each.is_view or each.query for each in tables):
        return []
    named = tuple(filter(None, (each.rpartition(".")[0] for each in patterns if not is_pattern(each))))
    return [
        table
        for schema, names in listings.items()
        for table in database.describe(schema, [name for name in names if matches_any(named, (schema, name))])
    ]


def _is_read(selection: Selection, schema: str, default: str) -> bool:
    """A qualified table pattern brings its schema along, and a query the default one."""
    return (
        selection.takes_schema(schema, default)
        or any(each.casefold().startswith(f"{schema}.".casefold()) for each in selection.tables)
        or bool(selection.queries and schema == default)
    )


def listing_for(database: OpenSource, schema: str, selection: Selection) -> dict[str, bool]:
    """A schema's listing, with the tables that are nested in those which are or may be selected."""
    listing = database.list_tables(schema)
    patterns = [each.casefold() for each in (*selection.tables, *selection.exclude_tables)]
    for name, is_view in list(listing.items()):
        is_named = any(f"{name}_".casefold() in each for each in patterns)
        if is_named or selection.takes_table(schema, name, on_request=is_view):
            listing |= dict.fromkeys(database.nested_tables(schema, name), is_view)
    return listing


def tables_taken(
    database: OpenSource, selection: Selection, schema: str, listing: Mapping[str, bool]
) -> list[str]:
    """The tables that the selection takes from a schema's listing. Nested ones go with what holds them."""
    default = database.default_schema
    is_chosen = selection.takes_schema(schema, default)
    listed = listing.items() if _is_read(selection, schema, default) else ()
    taken = {
        name
        for name, is_view in listed
        if selection.takes_table(schema, name, on_request=is_view or not is_chosen)
    }
    nested = {each for name in taken for each in database.nested_tables(schema, name)}
    return sorted(taken | {name for name in nested if not selection.excludes_table(schema, name)})


def _query_tables(
    database: OpenSource, selection: Selection, new: Selection, taken: Collection[str], notes: list[str]
) -> list[Table]:
    """The tables that queries define. An earlier query that no longer runs is like a table that has gone."""
    tables = []
    for name, query in selection.queries.items():
        if selection.excludes_table(database.default_schema, name):
            continue
        if name.casefold() in map(str.casefold, taken):
            raise UsageError(f"The source already has a table {name}.", "Give the query another name.")
        try:
            tables.append(database.describe_query(name, query.strip().rstrip(";")))
        except SourceError as error:
            if name in new.queries:
                raise SourceError(
                    f"The query {name} does not work. {error.cause}", "Give one SELECT statement."
                ) from None
            notes.append(f"The query {name} no longer works. {error.cause}")
            continue
        if len(tables[-1].by_name) < len(tables[-1].columns):
            raise UsageError(f"The query {name} gives two columns the same name.", "Rename one with AS.")
    return tables


def _column_paths(tables: Iterable[Table], default: str) -> list[tuple[str, str, str]]:
    return [
        (table.schema or default, table.name, name)
        for table in tables
        for column in table.columns
        for name in (column.name, *column.within)
    ] + [(e.table[0] or default, e.table[1], name) for t in tables for e in t.nested_in for name in e.fields]


def _idle(exclusions: Iterable[str], paths: Sequence[Sequence[str]], noun: str) -> list[str]:
    return [
        f"The exclusion '{pattern}' matches no {noun} yet."
        for pattern in filter(is_pattern, exclusions)
        if not any(matches(pattern, path) for path in paths)
    ]


def _require(patterns: Collection[str], paths: Sequence[Sequence[str]], noun: str) -> None:
    names = {spelling for path in paths for spelling in spellings(path)} if patterns else set()
    for pattern in patterns:
        # A wildcard may be there for what comes later. A plain name that matches nothing is a mistake.
        if not is_pattern(pattern) and pattern.casefold() not in names:
            known = (".".join(path[-pattern.count(".") - 1 :]) for path in paths)
            raise NotFoundError(f'The source has no {noun} "{pattern}" to select.', name=pattern, known=known)
