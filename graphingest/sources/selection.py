"""Which schemas, tables and columns of a source are read."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache

from pydantic import BaseModel, ConfigDict

from graphingest.errors import Message, Remedy
from graphingest.sources.credentials import is_credential, is_credential_name
from graphingest.sources.schema import Table, TableId

PATTERN_FIELDS = ("schemas", "tables", "exclude_tables", "columns", "exclude_columns")


class Selection(BaseModel):
    """Patterns with `*` and `?`, in any letter case. A name may be qualified: `sales.orders.total`.

    `default_schema` and `all_tables` (all but views) hold if the first ingest named no schema or no table,
    and later patterns add to them. `tables` takes whatever it matches, views included. `queries` has
    the SELECT statement of each table that the user defines in the default schema. `guarded_columns` are
    excluded because they hold credentials, or may be hidden columns under new names.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    default_schema: bool = True
    schemas: tuple[str, ...] = ()
    all_tables: bool = True
    tables: tuple[str, ...] = ()
    exclude_tables: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    exclude_columns: tuple[str, ...] = ()
    restored_columns: tuple[str, ...] = ()
    guarded_columns: tuple[str, ...] = ()
    queries: dict[str, str] = {}

    def extended(self, more: "Selection") -> "Selection":
        """This selection with further patterns. Including again exactly what was excluded lifts that."""

        def union(*groups: Iterable[str]) -> tuple[str, ...]:
            return tuple(dict.fromkeys(pattern for group in groups for pattern in group))

        lifted_columns = {*self.exclude_columns, *self.guarded_columns} & set(more.columns)
        return Selection(
            default_schema=self.default_schema,
            schemas=union(self.schemas, more.schemas),
            all_tables=self.all_tables,
            guarded_columns=union(
                (p for p in self.guarded_columns if p not in lifted_columns), more.guarded_columns
            ),
            queries=self.queries | more.queries,
            tables=union(self.tables, more.tables),
            exclude_tables=union(
                (p for p in self.exclude_tables if p not in (*more.tables, *more.queries)),
                more.exclude_tables,
            ),
            columns=union(self.columns, (p for p in more.columns if p not in lifted_columns)),
            restored_columns=union(self.restored_columns, sorted(lifted_columns)),
            exclude_columns=union(
                (p for p in self.exclude_columns if p not in lifted_columns), more.exclude_columns
            ),
        )

    def replaced(self, more: "Selection") -> "Selection":
        """Like `extended`, but schemas and tables that `more` names take the place of those named before."""
        update: dict[str, object] = {}
        if more.schemas:
            update |= {"default_schema": False, "schemas": more.schemas}
        if more.schemas or more.tables:
            update |= {"all_tables": not more.tables, "tables": more.tables}
        return self.extended(more).model_copy(update=update)

    def covers(self, table: Table, default_schema: str) -> bool:
        """Whether the table would be read if the source had it."""
        schema = table.schema or default_schema
        if table.query:
            return table.name in self.queries and not self.excludes_table(schema, table.name)
        is_chosen = self.takes_schema(schema, default_schema)
        is_taken = self.takes_table(schema, table.name, on_request=table.is_view or not is_chosen)
        is_taken |= any(matches_any(self.tables, (schema, each.table[1])) for each in table.nested_in)
        return is_taken and not self.excludes_whole(table, default_schema)

    def takes_schema(self, schema: str, default_schema: str) -> bool:
        """Whether the schema's tables are read without a pattern that names the schema."""
        return (self.default_schema and schema == default_schema) or matches_any(self.schemas, (schema,))

    def excludes_table(self, schema: str, table: str) -> bool:
        """Whether an exclude pattern matches the table."""
        return matches_any(self.exclude_tables, (schema, table))

    def excludes_whole(self, table: Table, default_schema: str) -> bool:
        """Whether the table is excluded, or has only columns of excluded tables, as a partition does."""
        inherited = self.excluded_with_ancestors(table, default_schema)
        is_emptied = bool(inherited) and len(inherited) == len(table.columns)
        return (
            is_emptied
            or self.excludes_table(table.schema or default_schema, table.name)
            or self._excludes_holder(table, default_schema)
        )

    def _excludes_holder(self, table: Table, default_schema: str) -> bool:
        """Whether a table's rows are nested in a table or a field that is excluded."""
        schema, patterns = table.schema or default_schema, self.exclude_columns + self.guarded_columns
        return any(
            self.excludes_table(schema, each.table[1])
            or any(matches_any(patterns, (schema, each.table[1], name)) for name in each.fields)
            for each in table.nested_in
        )

    def excluded_with_ancestors(self, table: Table, default_schema: str) -> dict[str, TableId]:
        """The columns that a table has from an excluded one, each with that. An exact name lifts this."""
        excluded = [
            each for each in table.inherits if self.excludes_table(each[0] or default_schema, each[1])
        ]
        path = table.schema or default_schema, table.name
        if not excluded or not _sorted_out(self.tables)[0].isdisjoint(spellings(path)):
            return {}
        return {
            name: ancestor
            for ancestor in excluded
            for name in table.by_name
            if (ancestor, name) not in table.not_inherited
            and not self.names_column(table, name, default_schema)
        }

    def takes_table(self, schema: str, table: str, *, on_request: bool) -> bool:
        """Whether the table is read. One that is taken only `on_request` needs a pattern of its own."""
        included = (self.all_tables and not on_request) or matches_any(self.tables, (schema, table))
        return included and not self.excludes_table(schema, table)

    def excludes_column(self, table: Table, column: str, default_schema: str) -> bool:
        """Whether an exclude pattern matches the column, in its table or in one that this inherits from."""
        patterns = self.exclude_columns + self.guarded_columns
        names = column, *(table.by_name[column].within if column in table.by_name else ())
        paths = (
            (schema or default_schema, of, name)
            for schema, of in (table.id, *table.inherits)
            for name in names
        )
        return bool(patterns) and any(matches_any(patterns, path) for path in paths)

    def names_column(self, table: Table, column: str, default_schema: str) -> bool:
        """Whether the user has asked for the column by its exact name, as a credential needs."""
        named = _sorted_out(self.columns + self.restored_columns)[0]
        path = table.schema or default_schema, table.name, column
        return bool(named) and not named.isdisjoint(spellings(path))

    def _passes_over(self, table: Table, schema: str) -> bool:
        """Whether the selected columns of a table leave out the field in which this one is nested."""
        for each in () if matches_any(self.tables, (schema, table.name)) else table.nested_in:
            parts = ((pattern, *pattern.rpartition(".")[::2]) for pattern in self.columns)
            own = [
                pattern
                for pattern, of, name in parts
                if of and matches(of, (schema, each.table[1])) and not is_credential_name(name)
            ]
            if own and not any(
                matches(p, (schema, each.table[1], name)) for p in own for name in each.fields
            ):
                return True
        return False

    def narrow(self, table: Table, default_schema: str, notes: list[str]) -> Table:
        """The table with only the columns that are read, and only the keys that lie within them."""
        schema = table.schema or default_schema
        paths = {column.name: (schema, table.name, column.name) for column in table.columns}
        # Naming a credential only lifts its guard. It would surprise if it also dropped the other columns.
        narrowing = [
            pattern
            for pattern in self.columns
            if (is_pattern(name := pattern.rpartition(".")[2]) or not _names_credential(name, table))
            and _addresses(pattern, schema, table)
        ]
        if self._excludes_holder(table, default_schema) or (
            not narrowing and self._passes_over(table, schema)
        ):
            return with_columns(table, ())
        kept, inherited = [], self.excluded_with_ancestors(table, default_schema)
        for name, path in paths.items():
            named = self.names_column(table, name, default_schema)
            own = [path, *((*path[:2], each) for each in table.by_name[name].within)]
            wanted = (*narrowing, *self.restored_columns)
            included = named or not narrowing or any(matches(p, each) for p in wanted for each in own)
            if not included or name in inherited or self.excludes_column(table, name, default_schema):
                continue
            if is_credential(table.by_name[name], table) and not named:
                notes.append(
                    f"{table.label}.{name} looks like a credential and is not read. "
                    + Message("To read it, add {}.", Remedy(columns=[f"{table.label}.{name}"]))
                )
            else:
                kept.append(name)
        return with_columns(table, kept)


def with_columns(table: Table, names: Iterable[str]) -> Table:
    """The table with only these columns and the keys that lie within them. Reading needs no constraints."""
    kept = set(names)
    return replace(
        table,
        columns=tuple(column for column in table.columns if column.name in kept),
        primary_key=table.primary_key if kept.issuperset(table.primary_key) else (),
        unique_keys=tuple(key for key in table.unique_keys if kept.issuperset(key)),
        foreign_keys=tuple(key for key in table.foreign_keys if kept.issuperset(key.columns)),
        constraints=(),
    )


def is_pattern(name: str) -> bool:
    """Whether a name has a wildcard."""
    return "*" in name or "?" in name


def matches(pattern: str, path: Sequence[str]) -> bool:
    """Whether a pattern matches a name. Each dot in the pattern may stand for one level of qualification."""
    folded = pattern.casefold().replace("[", "[[]")
    return any(fnmatchcase(spelling, folded) for spelling in spellings(path)[: pattern.count(".") + 1])


def matches_any(patterns: tuple[str, ...], path: Sequence[str]) -> bool:
    """Whether one of the patterns matches. Plain names are looked up, since there may be thousands."""
    plain, wildcards = _sorted_out(patterns)
    return not plain.isdisjoint(spellings(path)) or any(matches(pattern, path) for pattern in wildcards)


@lru_cache(maxsize=16)
def _sorted_out(patterns: tuple[str, ...]) -> tuple[frozenset[str], tuple[str, ...]]:
    wildcards = tuple(each for each in patterns if is_pattern(each))
    return frozenset(each.casefold() for each in {*patterns} - {*wildcards}), wildcards


def spellings(path: Sequence[str]) -> list[str]:
    """A name with ever more of its qualifiers, in small letters."""
    return [".".join(path[start:]).casefold() for start in reversed(range(len(path)))]


def _names_credential(name: str, table: Table) -> bool:
    own = (column for column in table.columns if column.name.casefold() == name.casefold())
    return is_credential_name(name) or any(is_credential(column, table) for column in own)


def _addresses(pattern: str, schema: str, table: Table) -> bool:
    """Whether a column pattern speaks of this table. One without a table speaks of those where it matches."""
    qualifier = pattern.rpartition(".")[0]
    if qualifier and matches(qualifier, (schema, table.name)):
        return True
    return any(matches(pattern, (schema, table.name, column.name)) for column in table.columns)
