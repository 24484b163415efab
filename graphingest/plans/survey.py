"""Reads a source's schema for a dataset, and finds each table's class, with renames declared or suspected."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from graphingest.errors import Message, Remedy
from graphingest.model.bindings import Binding
from graphingest.model.members import known_classes, known_members
from graphingest.model.names import words
from graphingest.model.recorded import Recorded
from graphingest.model.renames import (
    read_renames,
    release_column_names,
    release_table_names,
    rename_columns,
    rename_tables,
)
from graphingest.policy.credentials import guarded_from_credentials
from graphingest.sources import selection_renames
from graphingest.sources.comparison import likely_column_renames, likely_table_renames
from graphingest.sources.keys import recorded as keys
from graphingest.sources.opened import OpenSource
from graphingest.sources.reflection import Reflection, reflect
from graphingest.sources.schema import Table, TableId, table_label
from graphingest.sources.selection import Selection, spellings

_FORMER = {"old", "bak", "backup", "copy", "orig", "original", "prev", "previous", "legacy", "tmp", "new"}


@dataclass(frozen=True)
class SelectedSource:
    """An open source with its selection. `new` has the patterns that were given just now."""

    name: str
    database: OpenSource
    selection: Selection
    new: Selection


@dataclass(frozen=True)
class Survey:
    """`classes` has the class of each table that the dataset knows, and `selection` follows the renames."""

    reflection: Reflection
    selection: Selection
    classes: dict[TableId, str]
    notes: tuple[str, ...]


def survey(
    feed: SelectedSource, recorded: Recorded, earlier: Mapping[str, Binding], given: Mapping[str, str]
) -> Survey:
    """`earlier` has the source's bindings by class. The `given` renames are written into `recorded`."""
    default, selection = feed.database.default_schema, feed.selection
    renames = read_renames(recorded, feed.name, given)
    for rename in renames:
        label = table_label(
            next((r.new_table for r in renames if r.old == rename.old and not r.column), rename.old)
        )
        before, after = (label, rename.new) if rename.column else (table_label(rename.old), label)
        feed.database.keys = keys.renamed(feed.database.keys, before, rename.column, after)
        if rename.column is None:
            if label in recorded.guarded.get(feed.name, ()):  # It is now known what the table is.
                others = tuple(each for each in selection.exclude_tables if each != label)
                selection = selection.model_copy(update={"exclude_tables": others})
            selection = selection_renames.to_renamed_table(selection, rename.old, rename.new_table, default)
    reflected, published = selection, [binding.table for binding in earlier.values()]
    reflection = reflect(feed.database, selection, feed.new, published)
    rename_tables(recorded, feed.name, renames, reflection.existing, {table.id for table in published})
    whole = reflection.whole
    for name, binding in earlier.items():
        release_table_names(recorded.classes[name].tables[feed.name], binding.table, reflection.existing)
    classes = known_classes(recorded, feed.name, list(whole.values()), reflection.existing)
    tables = {name: whole[table] for table, name in classes.items()}
    rename_columns(recorded, feed.name, renames, tables, {name: each.table for name, each in earlier.items()})
    for name in earlier.keys() & tables.keys():
        release_column_names(recorded.classes[name].tables[feed.name], earlier[name].table, tables[name])
    for rename in renames:
        if rename.column is not None:
            table = tables[rename.class_name]
            selection = selection_renames.to_renamed_column(
                selection, table, rename.column, rename.new, default
            )
    guesses = _Guesses(selection, default, feed.new)
    lost = [b for name, b in earlier.items() if name not in tables and b.table.id not in reflection.existing]
    added = [table for table in whole.values() if table.id not in classes]
    guesses.of_excluded(_left_source(recorded.excluded.get(feed.name, ()), reflection, feed.database), added)
    guesses.of_tables(lost, added)
    guesses.of_copies([each for each in earlier.values() if each not in lost], added)
    for name, binding in earlier.items():
        if name in tables:
            members = known_members(recorded.classes[name].tables[feed.name], tables[name].by_name)
            guesses.of_columns(binding, tables[name], members)
    read = {
        each.table.id: {slot.column for slot in each.slots}
        for each in earlier.values()
        if each.row_sources is not None
    }
    new = ((whole[t.id], t.by_name.keys() - read.get(t.id, set())) for t in reflection.tables)
    guesses.selection = guarded_from_credentials(guesses.selection, feed.database, new, guesses.notes)
    if guesses.selection != reflected:
        reflection = reflect(feed.database, guesses.selection, feed.new, published, may_be_empty=True)
    _record_exclusions(recorded, feed.name, reflection, guesses)
    return Survey(reflection, guesses.selection, classes, (*reflection.notes, *guesses.notes))


def _left_source(labels: Sequence[str], reflection: Reflection, database: OpenSource) -> list[str]:
    """Those of the tables that are gone. One in a schema that is no longer read is only out of sight."""
    present = {table_label(each).casefold() for each in reflection.existing}
    gone = [label for label in labels if label.casefold() not in present]
    unread = set(database.schema_names() if gone else ()) - {each.name for each in reflection.schemas}
    return [label for label in gone if (label.rpartition(".")[0] or reflection.default_schema) not in unread]


def _record_exclusions(recorded: Recorded, source: str, reflection: Reflection, guesses: "_Guesses") -> None:
    nested = (each for each in reflection.whole.values() if each.nested_in)
    within_excluded = {t.id for t in nested if guesses.selection.excludes_whole(t, reflection.default_schema)}
    excluded = sorted(
        table_label((schema, name))
        for schema, name in reflection.existing
        if guesses.selection.excludes_table(schema or reflection.default_schema, name)
        or (schema, name) in within_excluded
    )
    guarded = sorted({*recorded.guarded.get(source, ()), *guesses.guarded_tables}.intersection(excluded))
    for lists, labels in ((recorded.excluded, excluded), (recorded.guarded, guarded)):
        lists.pop(source, None)
        lists.update({source: labels} if labels else {})


class _Guesses:
    """A likely rename is only suggested. But what may be hidden data under a new name is not read."""

    def __init__(self, selection: Selection, default_schema: str, asked: Selection) -> None:
        self.selection = selection
        self.notes: list[str] = []
        self.guarded_tables: list[str] = []
        self._default = default_schema
        self._asked = asked

    def of_excluded(self, gone: Sequence[str], added: Sequence[Table]) -> None:
        """Nothing is known of an excluded table but its name, so any new one may be it."""
        for table in (each for each in added if gone and not each.query):
            self._withhold_table(table, f"{' or '.join(gone[:3])}, which was excluded and is gone")

    def of_tables(self, lost: Sequence[Binding], added: Sequence[Table]) -> None:
        for old, new in likely_table_renames([each.table for each in lost], added):
            self._suggest(f"Table {old.label}", old.label, new.label)
            if any(each.table is old and each.treatment.row_filter for each in lost):
                self._withhold_table(new, f"{old.label}, which has a filter")
            # Its hidden columns may have been renamed with it.
            if missing := sorted(
                next(self._hidden(each) for each in lost if each.table is old) - new.by_name.keys()
            ):
                for column in sorted(self._read(new) - old.by_name.keys()):
                    self._withhold(new, column, " or ".join(f"{old.label}.{name}" for name in missing))
        # A table can change too much to be recognised, so a hidden column is looked for in every new one.
        self._withhold_namesakes(lost, added)

    def of_copies(self, staying: Sequence[Binding], added: Sequence[Table]) -> None:
        """A table that was renamed may have been made again under its old name."""
        guarded = (
            {each.table: each for each in staying if self._hidden(each) or each.treatment.row_filter}
            if added
            else {}
        )
        stored = [each for each in added if not (each.is_view or each.query)]
        for old, new in likely_table_renames([*guarded], stored):
            if old.by_name.keys() <= new.by_name.keys() and old.id not in new.inherits:
                if guarded[old].treatment.row_filter:
                    self._withhold_table(new, f"a copy of {old.label}, which has a filter")
                self._withhold_namesakes([guarded[old]], [new])

    def _read(self, table: Table) -> set[str]:
        return set(self.selection.narrow(table, self._default, []).by_name)

    def _hidden(self, binding: Binding) -> set[str]:
        return binding.table.by_name.keys() - (self._read(binding.table) - binding.treatment.hidden)

    def _withhold_namesakes(self, bindings: Sequence[Binding], tables: Sequence[Table]) -> None:
        hidden = {
            c.casefold(): f"{each.table.label}.{c}" for each in bindings for c in sorted(self._hidden(each))
        }
        for table in tables if hidden else ():
            for column in sorted(self._read(table)):
                if suspected := hidden.get(column.casefold()):
                    self._withhold(table, column, suspected)

    def of_columns(self, old: Binding, new: Table, members: Mapping[str, str]) -> None:
        if old.table.columns == new.columns:
            return
        kept = {old.by_member[member].column for member in members.values() if member in old.by_member}
        before, after = ({name.casefold() for name in table.by_name} for table in (old.table, new))
        dropped = [c for c in old.table.columns if c.name not in kept and c.name.casefold() not in after]
        added = [c for c in new.columns if c.name not in members and c.name.casefold() not in before]
        was_read = {slot.column for slot in old.slots} - old.treatment.hidden
        hidden = [
            each.name
            for each in dropped
            if each.name not in was_read
            or self.selection.excludes_column(old.table, each.name, self._default)
        ]
        for was, now in likely_column_renames(old.table, new, dropped, added):
            if was.name not in hidden:
                self._suggest(f"Column {new.label}.{was.name}", f"{new.label}.{was.name}", now.name)
        # A column can change its name, type and place at once, so any new one may be a hidden one.
        read = self.selection.narrow(new, self._default, []).by_name
        for now in (each for each in added if hidden and each.name in read):
            self._withhold(new, now.name, " or ".join(f"{old.table.label}.{name}" for name in hidden))
        # A column that was renamed may have been added again under its old name, at the end.
        places, last = list(old.table.by_name), new.columns[-1].name
        for name in sorted(self._hidden(old) & new.by_name.keys()) if added and not hidden else ():
            for now in (each for each in added if each.name in read):
                has_its_place = name == last and new.columns.index(now) == places.index(name)
                if has_its_place or (
                    _words(now.name) > _words(name) and _words(now.name) - _words(name) <= _FORMER
                ):
                    self._withhold(new, now.name, f"{old.table.label}.{name}")

    def _suggest(self, subject: str, old: str, new: str) -> None:
        self.notes.append(
            f"{subject} may have been renamed to {new}. "
            + Message("To keep its IRIs, ingest with {}.", Remedy(renames={old: new}))
        )

    def _withhold_table(self, table: Table, suspected: str) -> None:
        names = spellings((table.schema or self._default, table.name))
        if not any(pattern.casefold() in names for pattern in self._asked.tables):
            self.selection = self.selection.extended(Selection(exclude_tables=(table.label,)))
            self.guarded_tables.append(table.label)
            self.notes.append(
                f"Table {table.label} may be {suspected}, so it is excluded. "
                + Message("To read it, add {}.", Remedy(tables=[table.label]))
            )

    def _withhold(self, table: Table, column: str, suspected: str) -> None:
        pattern = f"{table.label}.{column}"
        if pattern not in self._asked.columns:
            self.selection = self.selection.extended(Selection(guarded_columns=(pattern,)))
            self.notes.append(
                f"{pattern} may be {suspected}, which was hidden, so it is excluded. "
                + Message("To read it, add {}.", Remedy(columns=[pattern]))
            )


def _words(name: str) -> set[str]:
    return {each.casefold() for each in words(name)}
