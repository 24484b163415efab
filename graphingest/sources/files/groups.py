"""The tables that each group of files gives: one, or those in which its nested values are laid out.

Only parsing tells which those are. So a group is laid out when one of its tables is first asked for.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from graphingest.errors import Message, SourceError
from graphingest.sources.documents.layouts import Context, id_of
from graphingest.sources.documents.nests import Nest, names_along
from graphingest.sources.files.formats import Formats
from graphingest.sources.files.nested_tables import NestedFileTable, layout_of
from graphingest.sources.files.options import Options
from graphingest.sources.files.parser import Parser
from graphingest.sources.files.table_files import ListedFiles
from graphingest.sources.files.tables import FileTable
from graphingest.sources.files.text_parts import table_options
from graphingest.storage.executors import Executor


class FileGroups:
    """`listed` are the groups by name. With `is_one`, a group of one file will not come to have more."""

    def __init__(
        self,
        listed: Mapping[str, ListedFiles],
        options: Mapping[str, str],
        recorded: Formats,
        parser: Parser,
        is_one: bool,
    ) -> None:
        self._listed, self._options, self._recorded, self._parser = listed, options, recorded, parser
        self._is_one, self._is_learning = is_one, False
        self._nests: dict[str, Nest | None] = {}
        self._tables: dict[str, FileTable] = {}
        self._groups = {name: group for group in listed for name in self._known_names(group)}

    def learn(self) -> None:
        """Lay the groups out as an ingest does."""
        if not self._is_learning:
            self._is_learning, self._nests, self._tables = True, {}, {}

    def _known_names(self, group: str) -> list[str]:
        nest = self._nests.get(group, self._recorded.nests.get(group))
        return list(nest.chains) if nest else [group]

    def names(self, executor: Executor, also: Callable[[str], bool] = lambda _: False) -> dict[str, bool]:
        """Each table's name, and whether it is taken only on request.

        Outside an ingest, a known source has the tables that it had. Parquet files, which may be large and
        far away, are not opened for this unless their group is `also` wanted.
        """
        is_open = self._is_learning or not self._recorded.names
        documents = (name for name, each in self._listed.items() if each.files[0].is_document and is_open)
        self._lay_out([*documents, *filter(also, self._listed)], executor)
        return {
            name: each.hidden for group, each in self._listed.items() for name in self._known_names(group)
        }

    def is_hidden(self, name: str) -> bool:
        """Whether a table is taken only on request."""
        return self._listed[self._groups[name]].hidden

    def has_recorded_layout(self, name: str) -> bool:
        """Whether the last ingest laid out the group of a table."""
        return self._groups.get(name) in self._recorded.nests

    def lay_out(self, names: Iterable[str], executor: Executor) -> None:
        """Lay out the groups of some tables, which a cluster does side by side."""
        self._lay_out([self._groups[name] for name in names if name in self._groups], executor)

    def layout(self, name: str, executor: Executor) -> Nest | None:
        """The layout that a table is part of, if any."""
        self.lay_out([name], executor)
        return self._nests.get(self._groups.get(name, ""))

    def table(self, name: str, executor: Executor) -> FileTable | None:
        """The table with a name, if the files have it."""
        self.lay_out([name], executor)
        return self._tables.get(name)

    def tables_beside(self, name: str) -> dict[str, NestedFileTable]:
        """All tables of the layout that one is part of."""
        found = ((each, self._tables[each]) for each in self._known_names(self._groups[name]))
        return {name: each for name, each in found if isinstance(each, NestedFileTable)}

    def fields(self, name: str, executor: Executor) -> list[str]:
        """A table's columns, and the fields that hold them or its nested tables."""
        nest, table = self.layout(name, executor), self.table(name, executor)
        own = next((each for each in nest.walk() if each.name == name), None) if nest else None
        paths = [x.path for x in own.fields.values()] + [x.path for x in own.nested] if own else []
        return [*(table.counts if table else ()), *(each for path in paths for each in names_along(path))]

    def _lay_out(self, groups: Iterable[str], executor: Executor) -> None:
        new = {group: self._listed[group] for group in groups if group not in self._nests}
        options = {group: table_options(each.files, self._options, group) for group, each in new.items()}
        if executor.is_remote:
            surveyed = {
                file: options[group] for group, each in new.items() if each.may_nest for file in each.files
            }
            self._parser.survey(surveyed, executor)
        for group, each in new.items():
            fault = None
            try:
                nest = (
                    layout_of(each.files, self._parser, self._context(options[group]))
                    if each.may_nest
                    else None
                )
            except SourceError as error:  # It is raised when a table is read, and must not stop the others.
                nest, fault = self._recorded.nests.get(group), error
            self._nests[group] = nest
            for name in self._known_names(group):
                files, recorded = each.files, self._recorded.tables.get(name, {})
                if nest:
                    files = tuple(replace(file, nest=nest, table=name, group=group) for file in files)
                kind, own = NestedFileTable if nest else FileTable, replace(options[group], table=name)
                self._tables[name], self._groups[name] = kind(files, own, recorded, self._parser), group
                self._tables[name].fault = fault

    def _context(self, options: Options) -> Context:
        group, nests = options.table, self._recorded.nests
        files = self._listed[group].files
        others = [name for name, each in self._groups.items() if each != group]
        return Context(
            options,
            is_one_file=self._is_one
            and len(files) == 1
            and not (files[0].is_part or files[0].partition)
            and "*." not in self._listed[group].origin,
            recorded=nests.get(group),
            published=() if group in nests else self._recorded.tables.get(group, {}).keys(),
            taken=[*others, *self._listed, *self._recorded.tables],
            of_others=others,
            is_learning=self._is_learning,
        )

    def layouts(self, read: Collection[str]) -> dict[str, Nest]:
        """The layouts of the groups of which a table has been read."""
        return {group: nest for group in map(self._groups.__getitem__, read) if (nest := self._nests[group])}

    def new_tables(self, name: str) -> list[str]:
        """The tables beside one that the last ingest did not find."""
        group = self._groups.get(name, "")
        before = self._recorded.nests[group].chains if group in self._recorded.nests else [group]
        return [each for each in self._known_names(group) if each not in before]

    def _unlinked_ids(self, nest: Nest, read: Collection[str]) -> Iterator[str]:
        for table in (each for each in nest.walk() if each.name in read):
            for name, each in table.fields.items():
                if (
                    each.form == "values"
                    and id_of(name)
                    and name not in self._recorded.tables.get(table.name, ())
                ):
                    yield f"The ids in {table.name}.{name} are plain values. " + Message(
                        "To link them to the rows that they name, ingest with {}.",
                        Options({}, table.name).advice("nested", "tables", name),
                    )

    def notes(self, read: Collection[str]) -> Iterator[str]:
        """What is said once about a layout: where the records were found, and what stays text."""
        for group, nest in self.layouts(read).items():
            yield from self._unlinked_ids(nest, read)
            if group in self._recorded.nests:
                continue
            options = Options({}, group)
            if nest.role == "wrapper" and not Options(self._options, group).get("records"):
                lists = ", ".join(
                    f"{'.'.join(names_along(x.path)[-1:]) or 'its entries'} ({x.name})" for x in nest.nested
                )
                yield f"The records of {self._listed[group].files[0].name} are in {lists}. " + Message(
                    "If each document is one record, ingest with {}.", options.advice("records", "documents")
                )
            published = self._recorded.tables.get(group, {})
            kept = [name for name, each in nest.fields.items() if each.form == "json" and name in published]
            if kept and not Options(self._options, group).get("nested", kept[0]):
                yield (
                    f"In {group}, {', '.join(kept[:10])} stay JSON text, as they were published. "
                    + Message(
                        "To take them apart, see the plan for {} {dry_run=}.",
                        options.advice("nested", "tables"),
                    )
                )
